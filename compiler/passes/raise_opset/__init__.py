"""Raises old models to the working opset.

The first rewrite sets the new opset, and pins each node that would change its meaning to the old one (`Softmax@11`).
Then one rule per change converts the pinned nodes. A node that no rule can convert rightly stays pinned.
"""

from dataclasses import replace

from compiler.errors import counted
from compiler.inference.facts import Facts
from compiler.ir.entry import Format
from compiler.ir.graph import OPSETS, WORKING_OPSET
from compiler.ir.node import CALLEE, Node
from compiler.passes.driver import Gate, compiler_pass
from compiler.passes.raise_opset import attributes, experimental, meanings, resize, scan
from compiler.passes.raise_opset.changes import has_changed, is_convertible
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Rule, rule

RULES: tuple[Rule, ...] = (*attributes.RULES, *meanings.RULES, *resize.RULES, *scan.RULES, *experimental.RULES)


@compiler_pass("raise_opset", only=Format.ONNX)
def raise_opset(gate: Gate) -> None:
    """Brings an older model up to opset 21, and rewrites each node whose op has changed since."""
    if "" not in gate.graph.opsets:
        return
    pin_changed_nodes(gate)
    new = gate.graph.opsets[""]
    ops = {node.op for node in gate.graph.nodes.values() if is_convertible(node, new)}
    rules = [replace(each, roots=roots) for each in RULES if (roots := frozenset(filter(each.applies_to, ops)))]
    if rules:
        gate.apply([infer_on_the_way, *rules], Facts(gate.graph))
    explained = {refusal.node for refusal in gate.refusals}
    for node in gate.graph.walk():
        if node.pinned_opset and node.id not in explained:
            gate.decline(pin_changed_nodes, node, f"no rule converts this {node.op_type} of opset {node.pinned_opset}")


def pin_changed_nodes(gate: Gate) -> None:
    """Sets the opset. A node that would mean something else there keeps its own, until a rule converts it."""
    old = gate.graph.opsets[""]
    new = max(old, WORKING_OPSET)
    moved = []
    for node in gate.graph.nodes.values():
        # Nodes from a function may have come with an opset of their own.
        version = node.pinned_opset or old
        if not node.domain and CALLEE not in node.bodies:
            op = f"{node.op_type}@{version}" if has_changed(node, version, new) else node.op_type
            if op != node.op:
                moved.append(replace(node, op=op))
    if moved or new != old:
        pinned = counted(sum(node.pinned_opset is not None for node in moved), "node")
        with gate.rewrite(pin_changed_nodes, f"Opset {old} becomes {new}, with {pinned} left to convert.") as graph:
            graph.put(OPSETS, "", new)
            for node in moved:
                graph.set_node(node)


@rule()
def infer_on_the_way(b: Rewriter, node: Node) -> None:
    """Rewrites nothing. Many old ops have no shape inference, so each node waits until those before it are raised."""
    b.facts.infer(node)
