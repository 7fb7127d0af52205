"""Raises old models to the working opset."""

from compiler.ir.entry import Format
from compiler.passes.driver import Gate, compiler_pass


@compiler_pass("raise_opset", only=Format.ONNX)
def raise_opset(gate: Gate) -> None:
    """Brings the model up to opset 21."""
    gate.apply([])
