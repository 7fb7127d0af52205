"""Small models that each show one thing. Each module builds its model, so no file is shipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from compiler.errors import BadInput, listing
from compiler.export.tensorflow.mapping import OpMapping
from compiler.ir.entry import EntryPoint, Source
from compiler.model import Model, load
from compiler.plugins.loading import load_file

# Written in place of a path, as in `passlens ui sample:cnn`.
PREFIX = "sample:"


@dataclass(frozen=True)
class Sample:
    title: str
    file_name: str
    look_at: str
    # Where the page opens it from its list of samples.
    stage: str = "file"
    tab: str = "stage"
    # For when the user chooses none.
    backend: str = ""
    # Files, from this one's folder.
    mapping: str = ""
    plugin: str = ""
    is_pipeline: bool = False
    # Of a pipeline: the sample that it feeds, unless the user names a model.
    trains: str = ""


SAMPLES = {
    "cnn": Sample(
        "Small CNN (TensorFlow)",
        "cnn.pb",
        "Translation wraps each convolution in transposes: watch them sink and cancel, and the batch norms fold away.",
        stage="sink_transposes",
    ),
    "transformer": Sample(
        "Transformer block (ONNX)",
        "transformer.onnx",
        "Shape inference labels every edge, and then 'fuse' turns chains of arithmetic into layer norms and a GELU.",
        stage="fuse",
    ),
    "loop": Sample(
        "Loop and branch (ONNX)",
        "loop.onnx",
        "Double-click the Loop to enter its body, where a function is inlined and an If runs in every iteration.",
        stage="inline",
    ),
    "ownership": Sample(
        "Owned or borrowed (If)",
        "ownership",
        "Step through 'extend_lifetimes': one branch loses its guarder, and the other gains an IdentityAddr.",
        stage="extend_lifetimes",
    ),
    "conflict": Sample(
        "Chain conflict (If)",
        "conflict",
        "Output 0 is x or y, so 'chain_conflicts' adds PointFromInputs. With y on the npu, its placement is unknown.",
        stage="chain_conflicts",
        backend="npu",
    ),
    "case": Sample(
        "Three branches (Case)",
        "case",
        "The control frame has ten nodes. In 'extend_lifetimes', a buffer that is returned twice gains a reference.",
        stage="control_frames",
    ),
    "counter": Sample(
        "Counter (TensorFlow)",
        "counter.pb",
        "Two reads of one variable see different writes. In the Variables tab, click each read, and run a few times.",
        stage="variable_states",
        tab="variables",
    ),
    "race": Sample(
        "Race (TensorFlow)",
        "race.pb",
        "Two control edges are missing. The Variables tab names each hazard, and the edge that would cure it.",
        stage="variable_states",
        tab="variables",
    ),
    "threshold": Sample(
        "Variable in a loop (TensorFlow)",
        "threshold.pb",
        "A loop holds a conditional that adds to a variable. Click each, with the Variables tab open.",
        stage="variable_states",
        tab="variables",
    ),
    "lookup": Sample(
        "Lookup tables (TensorFlow)",
        "lookup.pb",
        "One table is filled by the initializer and freezes into constants. The other remembers what each run inserts.",
        stage="variable_states",
        tab="variables",
    ),
    "training": Sample(
        "Training step (TensorFlow)",
        "training.pb",
        "Set Runs to 30 and run: the Variables tab charts the loss as it falls, and the slope on its way to 3.",
        stage="variable_states",
        tab="run",
    ),
    "solve": Sample(
        "An op only TensorFlow runs",
        "solve.pb",
        "MatrixSolve has no translation. At 'choose_backends' it goes to TensorFlow, and the rest stays where it was.",
        stage="choose_backends",
    ),
    "custom": Sample(
        "Custom ops, mapped (ONNX)",
        "custom.onnx",
        "Its own mapping file turns two unknown ops into TensorFlow's. Click 'join', and read its NodeDef.",
        tab="node",
        mapping="custom.json",
    ),
    "overflow": Sample(
        "Float16 overflow (ONNX)",
        "overflow.onnx",
        "The output has NaNs. Find the first: it is an overflow in 'norm/square', and not the mask's earlier -inf.",
        tab="debug",
        backend="numpy",
    ),
    "late_nan": Sample(
        "A late NaN in a loop (ONNX)",
        "late_nan.onnx",
        "Tanks drain until one level falls below zero. Find the first NaN, and watch 'level' over the iterations.",
        tab="debug",
    ),
    "wrong_rule": Sample(
        "A plugin's wrong rule (ONNX)",
        "wrong_rule.onnx",
        "Its plugin adds the stage 'my_rules', where one of six rewrites changes the logits. Verify finds that one.",
        stage="my_rules",
        tab="check",
        plugin="plugins/my_rules.py",
    ),
    "regression": Sample(
        "Line fit with inputs (TensorFlow)",
        "regression.pb",
        "A training step whose points are inputs, in a batch of any size. The pipeline 'feed' trains it.",
        stage="variable_states",
        tab="variables",
    ),
    "two_branches": Sample(
        "Two branches (pipeline)",
        "two_branches",
        "The epochs are endless, so no generator can count its passes. Step through 'link_resets' to see five pairs.",
        stage="link_resets",
        is_pipeline=True,
    ),
    "finite": Sample(
        "All finite (pipeline)",
        "finite",
        "The generator knows its 12 passes, and has no reset ancestor. Set the epochs to -1, and the links appear.",
        stage="link_resets",
        tab="setup",
        is_pipeline=True,
    ),
    "feed": Sample(
        "Feeding a model (pipeline)",
        "feed",
        "Shuffled batches of points train a line fit, with one run for each batch. Watch the loss fall.",
        stage="link_resets",
        tab="feed",
        is_pipeline=True,
        trains="regression",
    ),
}


def load_sample(name: str) -> Model:
    """One of the samples that come with passlens, such as "cnn" or "transformer"."""
    if name not in SAMPLES:
        raise BadInput(f"There is no sample named {name!r}. The samples are {listing(SAMPLES, len(SAMPLES))}.")
    module = import_module(f"{__name__}.{name}")
    model = load(module.build(), SAMPLES[name].file_name)
    source = _as_saved_model(model.source, module.SIGNATURES) if hasattr(module, "SIGNATURES") else model.source
    source = replace(source, epochs=module.EPOCHS) if SAMPLES[name].is_pipeline else source
    mapping = OpMapping.read([Path(__file__).with_name(file)] if (file := SAMPLES[name].mapping) else [])
    plugins = [load_file(Path(__file__).parent / file)] if (file := SAMPLES[name].plugin) else []
    return Model(source, SAMPLES[name].backend, mapping, plugins)


def default_backend(reference: str) -> str:
    """Of a sample that needs one to make its point. Else it is empty."""
    return sample.backend if (sample := _named_by(reference)) else ""


def default_fed_model(reference: str) -> str:
    """Of a sample pipeline that trains a model, such as "sample:regression". Else it is empty."""
    return PREFIX + sample.trains if (sample := _named_by(reference)) and sample.trains else ""


def _named_by(reference: str) -> Sample | None:
    return SAMPLES.get(reference.removeprefix(PREFIX)) if reference.startswith(PREFIX) else None


def _as_saved_model(source: Source, outputs: Mapping[str, Mapping[str, str]]) -> Source:
    """With what a SavedModel would add to the graph: signatures, of which the first serves, and an initializer."""
    signatures = {
        key: EntryPoint(
            source.entry.feeds,
            {name: source.find_value(x) for name, x in fetches.items()},
            description=f"the signature {key!r}",
        )
        for key, fetches in outputs.items()
    }
    entry = next(iter(signatures.values()))
    return replace(source, entry=entry, signatures=signatures, initializers=(source.find_node("init"),))


def load_path_or_sample(reference: str, checkpoint: str | Path | None = None, tags: Sequence[str] = ()) -> Model:
    if reference.startswith(PREFIX):
        return load_sample(reference.removeprefix(PREFIX))
    return load(reference, checkpoint=checkpoint, tags=tags)
