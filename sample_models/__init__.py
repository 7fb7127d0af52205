"""Small models that each show one thing. Each module builds its model's bytes, so no file is shipped."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from compiler.errors import BadInput, listing
from compiler.model import Model, load

# Written in place of a path, as in `passlens ui sample:cnn`.
PREFIX = "sample:"


@dataclass(frozen=True)
class Sample:
    title: str
    file_name: str
    look_at: str


SAMPLES = {
    "cnn": Sample(
        "Small CNN (TensorFlow)",
        "cnn.pb",
        "Translation wraps each convolution in transposes: watch them sink and cancel, and the batch norms fold away.",
    ),
    "transformer": Sample(
        "Transformer block (ONNX)",
        "transformer.onnx",
        "Shape inference labels every edge, and then 'fuse' turns chains of arithmetic into layer norms and a GELU.",
    ),
    "loop": Sample(
        "Loop and branch (ONNX)",
        "loop.onnx",
        "Double-click the Loop to enter its body, where a function is inlined and an If runs in every iteration.",
    ),
}


def load_sample(name: str) -> Model:
    """One of the samples that come with passlens: "cnn", "transformer" or "loop"."""
    if name not in SAMPLES:
        raise BadInput(f"There is no sample named {name!r}. The samples are {listing(SAMPLES)}.")
    return load(import_module(f"{__name__}.{name}").build(), SAMPLES[name].file_name)


def load_path_or_sample(reference: str, checkpoint: str | Path | None = None, tags: Sequence[str] = ()) -> Model:
    if reference.startswith(PREFIX):
        return load_sample(reference.removeprefix(PREFIX))
    return load(reference, checkpoint=checkpoint, tags=tags)
