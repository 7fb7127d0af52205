"""Small files under the names that the docs' examples use for the reader's own."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

import passlens
from sample_models import cnn, training, transformer
from tests.support.pipeline_files import generator, repeat

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def write_users_files(folder):
    for name, module in {"model.onnx": transformer, "frozen.pb": cnn, "train.pb": training}.items():
        (folder / name).write_bytes(module.build())
    compilation = passlens.load(folder / "model.onnx").compile()
    for name in ("other.onnx", "quantized.onnx"):
        compilation.export(folder / name)
    result = compilation.run()
    result.save(folder / "out.npz")
    np.savez(folder / "in.npz", **result.inputs)
    np.savez(folder / "x.npz", x=np.ones(2, np.float32))
    (folder / "mine.py").write_text(examples("docs/plugins.md", "python")[0])
    (folder / "mine.json").write_text(examples("docs/tensorflow-export.md", "json")[0])
    (folder / "dsp.json").write_text(examples("docs/targets.md", "json")[0])
    (folder / "pipeline.json").write_text(json.dumps(repeat(generator(), 2)))
    (folder / "rows.json").write_text(json.dumps([{"column": "x", "rows": [1, 2, 3]}]))
    _write_tensorflows(folder)
    passlens.load(folder / "saved_model").compile().export(folder / "converted.onnx")


def _write_tensorflows(folder):
    import tensorflow as tf

    held = tf.Module()
    held.scale, x = tf.Variable([1.0, 2.0]), tf.TensorSpec([2], name="x")
    predict = tf.function(lambda x: {"y": x * held.scale}).get_concrete_function(x)
    train = tf.function(lambda x: {"scale": held.scale.assign_add(x)}).get_concrete_function(x)
    tf.saved_model.save(held, folder / "saved_model", {"serving_default": predict, "predict": predict, "train": train})
    shutil.copytree(folder / "saved_model", folder / "retrained")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        weight = tf.compat.v1.get_variable("weight", initializer=[1.0, 2.0])
        tf.add(tf.compat.v1.placeholder(tf.float32, [2], "x"), weight, "head/logits")
        session.run(weight.initializer)
        saver = tf.compat.v1.train.Saver()
        for step in (100, 200):
            saver.save(session, str(folder / "train/step"), step)
    shutil.copy(folder / "train/step-100.meta", folder / "graph.meta")
