"""Gives each conditional the small graph that wakes one of its branches."""

from dataclasses import replace
from typing import Any

from compiler.ir.control import (
    BRANCH_DONE,
    BRANCH_PIVOT,
    CASE,
    COND_GRAPH,
    GEN_INDEX_FOR_CASE,
    GEN_INDEX_FOR_IF,
    INNER_DATA,
    SWITCH_NOTIFY,
    WAIT_ANYONE,
    WATCHER_PLACEHOLDER,
    is_conditional,
)
from compiler.ir.dtypes import DType
from compiler.ir.node import Body, BodyId, Node, ValueId
from compiler.ir.types import UNKNOWN, TensorType, Type
from compiler.lowering.bookkeeping import add_bookkeeping, control_nodes
from compiler.lowering.control_checks import capture_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.passes.driver import Gate, has_bodies

_INDEX = TensorType(DType.INT32, ())


@lowering_pass("control_frames", capture_faults, has_work=has_bodies)
def control_frames(gate: Gate, context: Context) -> None:
    """Gives each If and Case a control frame: a SwitchNotify wakes one pivot, and WaitAnyone waits for its branch."""
    for node in control_nodes(gate.graph):
        if is_conditional(node):
            add_control_frame(gate, node)


def add_control_frame(gate: Gate, node: Node) -> None:
    """The selector becomes a branch number. For n branches, the frame CondGraph has 2n + 4 nodes.

    A branch runs between its BranchPivot and its BranchDone. None of these nodes computes anything.
    """
    labels = list(node.bodies)
    with gate.rewrite(add_control_frame, f"{node.name!r} wakes one of its {len(labels)} branches.", node) as graph:
        if node.op == CASE:
            op, reason = GEN_INDEX_FOR_CASE, f"an index out of range selects {labels[-1]}"
        else:
            op, reason = GEN_INDEX_FOR_IF, f"true selects branch 0, {labels[0]}, and false {labels[1]}"
        index = _value(gate, f"{node.name}_index", _INDEX)
        add_bookkeeping(gate, op, f"{node.name}_GenIndex", reason, node.parent, node, node.inputs[:1], [index])
        frame = Body(graph.new_id(), COND_GRAPH)
        graph.set_body(frame)
        _fill(gate, node, frame.id, labels)
        graph.set_node(replace(node, inputs=(index, *node.inputs[1:]), bodies={COND_GRAPH: frame.id, **node.bodies}))


def _fill(gate: Gate, node: Node, frame: BodyId, labels: list[str]) -> None:
    def add(op: str, reason: str, suffix: str = "", **parts: Any) -> Node:
        return add_bookkeeping(gate, op, f"{node.name}_{op.partition('::')[2]}{suffix}", reason, frame, node, **parts)

    selector = _value(gate, f"{node.name}_selector", _INDEX)
    watched, *signals = (_value(gate, f"{node.name}_wakes_{label}") for label in ("watcher", *labels))
    add(INNER_DATA, f"the selector is input 0 of {node.name!r}", outputs=[selector], attrs={"index": 0})
    notifies: dict[str, Any] = {
        "inputs": [selector],
        "outputs": [watched, *signals],
        "attrs": {"_request_watcher": True},
    }
    add(SWITCH_NOTIFY, "it wakes the pivot of the selected branch, and no other", **notifies)
    add(WATCHER_PLACEHOLDER, "it takes output 0 of the SwitchNotify, which belongs to no branch", inputs=[watched])
    done = []
    for number, (label, signal) in enumerate(zip(labels, signals, strict=True), 1):
        attrs = {"branch": number}
        pivot = add(BRANCH_PIVOT, f"{label} starts when this wakes", f"_{number}", inputs=[signal], attrs=attrs)
        done.append(
            add(BRANCH_DONE, f"it fires when {label} has ended", f"_{number}", attrs=attrs, after=[pivot.id]).id
        )
    add(WAIT_ANYONE, "after any one branch is done, the users of the outputs may run", after=done)


def _value(gate: Gate, name: str, type_: Type = UNKNOWN) -> ValueId:
    return gate.graph.new_value(gate.names.claim(name), type_)
