"""Gives the commands damaged copies of our own files, in every format that we read.

    python -m tests.support.fuzzing FIRST COUNT

tries the cases with these numbers, under a cap on memory and time, and prints each that goes wrong.
"""

import faulthandler
import io
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import onnx
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

import passlens
import sample_models
from compiler.frontends.tensorflow.messages import new_message
from sample_models import cnn, custom, late_nan, lookup, loop, overflow, threshold, training, transformer
from tests.support.mutations import of_bytes, of_json, of_message, of_words
from tests.support.pipeline_files import built_in, generator, op, repeat
from viz.cli.main import main

ROOT = Path(sample_models.__file__).parents[1]
_MOST_BYTES, _MOST_SECONDS = 12 * 2**30, 60
_RUN, _DUMP = "run {} --max-iterations 200 --out out/y.npz", "dump {} --stage 0 --format dot --out out"
_ANY = [_RUN, f"{_RUN} --backend numpy", _DUMP, "export {} --out out/m.onnx", "passes {}"]
_STATEFUL = [*(f"{command} --init init" for command in _ANY), "state {}"]
_DATA = "data pipeline.json --sources sources.json --epochs 2 --rows 40"
_ONNX, _GRAPH = [of_message(onnx.ModelProto)] * 3 + [of_bytes], [of_message(GraphDef)] * 3 + [of_bytes]
_JSON = [of_json] * 3 + [of_words, of_bytes]
# Each file, with the ways to damage it and the commands that read it.
TARGETS = {
    **dict.fromkeys(["transformer.onnx", "loop.onnx", "overflow.onnx", "late_nan.onnx"], (_ONNX, _ANY)),
    "cnn.pb": (_GRAPH, _ANY),
    **dict.fromkeys(["threshold.pb", "lookup.pb", "training.pb"], (_GRAPH, _STATEFUL)),
    "threshold.pbtxt": ([of_words] * 3 + [of_bytes], _STATEFUL),
    "saved/saved_model.pb": (
        [of_message(type(new_message("SavedModel"))), of_bytes],
        [_RUN.format("saved"), "state saved"],
    ),
    "saved/variables/variables.index": ([of_bytes], [_RUN.format("saved")]),
    "saved/variables/variables.data-00000-of-00001": ([of_bytes], [_RUN.format("saved")]),
    "saved/assets/words.txt": ([of_words, of_bytes], [_RUN.format("saved")]),
    "saved.zip": ([of_bytes], [_RUN]),
    "first.meta": ([of_message(MetaGraphDef), of_bytes], [f"{_RUN} --checkpoint first --fetch y"]),
    "first": ([of_bytes], [f"{_RUN.format('first.meta')} --checkpoint first --fetch y"]),
    "inputs.npz": ([of_bytes], [_RUN.format("overflow.onnx") + " --inputs inputs.npz"]),
    "pipeline.json": (_JSON, [_DATA, f"{_DATA} --stand-ins", _DUMP]),
    "sources.json": (_JSON, [_DATA]),
    "mapping.json": (_JSON, ["export custom.onnx --to graphdef --mapping {} --out out/m.pb", "mapping --mapping {}"]),
    "target.json": (_JSON, [_RUN.format("overflow.onnx") + " --target-file {}"]),
    "times.json": (_JSON, ["lower overflow.onnx --backend onnxruntime,numpy --scheduler heft --times {}"]),
    "pins.json": (_JSON, ["lower overflow.onnx --pins {}"]),
    # No command reads the text form.
    **dict.fromkeys(["loop.txt", "threshold.txt"], ([of_words] * 3 + [of_bytes], [""])),
}


def write_samples(folder):
    import tensorflow as tf

    for module in (transformer, loop, overflow, late_nan, custom):
        (folder / f"{module.__name__.rpartition('.')[2]}.onnx").write_bytes(module.build())
    for module in (cnn, threshold, lookup, training):
        (folder / f"{module.__name__.rpartition('.')[2]}.pb").write_bytes(module.build())
    (folder / "threshold.pbtxt").write_text(text_format.MessageToString(GraphDef.FromString(threshold.build())))
    for name in ("loop", "threshold"):
        (folder / f"{name}.txt").write_text(passlens.to_text(passlens.load_sample(name).graph, weights=True))
    np.savez(folder / "inputs.npz", **passlens.load_sample("overflow").compile().run().inputs)
    shutil.copy(ROOT / "sample_models/custom.json", folder / "mapping.json")
    cast = op("Map", generator(), input_columns=["x"], operations=[built_in("TypeCast", data_type="float32")])
    documents = {
        "pipeline": op("Batch", op("Concat", repeat(op("Skip", generator(), count=1), 2), cast), batch_size=1),
        "sources": [{"column": "x", "rows": [1, 2, 3], "dtype": "float32"}, {"columns": ["x"], "rows": [[4], [5]]}],
        "target": json.loads((ROOT / "compiler/backends/targets/npu.json").read_text()) | {"name": "mine"},
        "times": {"version": 1, "onnxruntime": {"Add": {"0": [[12, 35], [24, 60]]}, "numpy": {"0": [[8, 12]]}}},
        "pins": {"version": 1, "nodes": {"amplify": "numpy"}, "scopes": {"norm": "npu"}, "op_types": {"Add": "numpy"}},
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1))
    (folder / "words.txt").write_text("one\t1\ntwo\t2\n")
    held = tf.Module()
    held.scale = tf.Variable([1.0, 2.0])
    held.words = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, 0, tf.int64, 1), -1
    )
    serve = tf.function(lambda x: {"y": x * held.scale, "id": held.words.lookup(tf.constant("two"))})
    tf.saved_model.save(held, str(folder / "saved"), serve.get_concrete_function(tf.TensorSpec([2], name="x")))
    shutil.make_archive(folder / "saved", "zip", folder / "saved")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        weight = tf.compat.v1.get_variable("weight", initializer=[1.0, 2.0])
        tf.add(tf.compat.v1.placeholder(tf.float32, [2], "x"), weight, "y")
        session.run(weight.initializer)
        tf.compat.v1.train.Saver(write_version=1).save(session, str(folder / "first"))


def outcome(name, command):
    """The exit status, and what was printed to stderr. The samples are in the current folder."""
    errors = io.StringIO()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(errors):
            if command:
                main(command.format(name).split())
            passlens.load(passlens.parse_graph(Path(name).read_text(errors="replace"))).compile().stage(-1)
    except SystemExit as exit_:
        return exit_.code, errors.getvalue()
    except passlens.PasslensError as error:
        return error.exit_status, str(error)
    return 0, ""


def try_case(number):
    """Its exit status, and what is wrong, if anything."""
    chance, name = random.Random(number), list(TARGETS)[number % len(TARGETS)]
    (damages, commands), file = TARGETS[name], Path(name)
    original, command = file.read_bytes(), chance.choice(commands)
    file.write_bytes(chance.choice(damages)(original, chance))
    try:
        status, errors = outcome(name, command)
    finally:
        file.write_bytes(original)
    written = [path.name for path in Path("out").glob("*")]
    problem = errors[-1500:] if status not in (0, 1, 2, 3) or "Traceback" in errors else ""
    if (status and "dump" not in command and written) or any(file.startswith(".") for file in written):
        problem = f"It failed, and left {written}."
    if status in (2, 3) and not errors.strip():
        problem = "It failed without a word."
    shutil.rmtree("out", ignore_errors=True)
    return status, problem and f"Case {number}, {command.format(name) or name}: {problem}"


def _work(folder, first, count):
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    with chdir(folder):
        for number in range(first, first + count):
            faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True, file=sys.__stderr__)
            print(json.dumps([number, *try_case(number)]), flush=True)


def _campaign(first, count):
    """A case that hangs or crashes ends its process, and the next one starts another."""
    statuses, end = Counter(), first + count
    with tempfile.TemporaryDirectory() as folder:
        write_samples(samples := Path(tempfile.mkdtemp(dir=folder)))
        while first < end:
            copy = shutil.copytree(samples, Path(folder, str(first)))
            command = [sys.executable, "-m", __spec__.name, str(first), str(end - first), str(copy)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
                for number, status, problem in map(json.loads, process.stdout):
                    statuses["wrong" if problem else status] += 1
                    print(problem, end="\n" * bool(problem), flush=True)
                    first = number + 1
            if first < end:
                print(f"Case {first} hung or crashed, with status {process.returncode}.", flush=True)
                statuses["wrong"], first = statuses["wrong"] + 1, first + 1
    print(f"Cases by exit status: {dict(statuses)}")
    sys.exit(bool(statuses["wrong"]))


if __name__ == "__main__":
    numbers = map(int, sys.argv[1:3])
    _work(sys.argv[3], *numbers) if sys.argv[3:] else _campaign(*numbers)
