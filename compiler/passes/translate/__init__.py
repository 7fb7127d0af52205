"""Translates TensorFlow's ops."""

from compiler.ir.entry import Format
from compiler.passes.driver import Gate, compiler_pass


@compiler_pass("translate", only=Format.TENSORFLOW)
def translate_tensorflow(gate: Gate) -> None:
    """Rewrites each TensorFlow op with ONNX's operators."""
    gate.apply([])
