"""Translates TensorFlow's ops into ONNX's. Each family of ops has a module, and translator.py says how to write one."""

from compiler.ir.entry import Format
from compiler.passes.driver import Gate, compiler_pass


@compiler_pass("translate", only=Format.TENSORFLOW)
def translate_tensorflow(gate: Gate) -> None:
    """Replaces each TensorFlow node with ONNX nodes that compute the same, in ONNX's channels-first order."""
    from compiler.passes.translate.families import all_rules  # ONNX models should not pay for this import

    gate.apply(all_rules())
