"""Translates TensorFlow's ops into ONNX's. Each family of ops has a module, and translator.py says how to write one."""

from compiler.inference.facts import Facts
from compiler.ir.entry import Format
from compiler.ir.node import Node
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.infer_shapes import infer_node


@compiler_pass("translate", only=Format.TENSORFLOW)
def translate_tensorflow(gate: Gate) -> None:
    """Replaces each TensorFlow node with ONNX nodes that compute the same, in ONNX's channels-first order."""
    from compiler.passes.translate.families import all_rules  # ONNX models should not pay for this import

    # The nodes that stand for reads and writes were built before the shapes of their inputs were known.
    untyped = {node.id for node in gate.graph.nodes.values() if node.domain != "tf"}

    def infer_if_untyped(node: Node) -> None:
        if node.id in untyped:
            facts = Facts(gate.graph)
            facts.infer(node)
            infer_node(gate, facts, node)

    gate.apply(all_rules(), before_each=infer_if_untyped)
