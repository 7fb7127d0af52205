"""The Scan of opset 8, which had a batch axis."""

from compiler.ir.builder import Value
from compiler.ir.node import Node
from compiler.ir.types import TensorType
from compiler.passes.raise_opset.rebuild import required
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, rule


@rule("Scan@8")
def scan_loses_its_batch_axis(b: Rewriter, node: Node) -> list[Value] | Declined:
    """Scan ran its body for each item of a batch. Now an outer Scan goes over the batch, and an inner one over time."""
    has_lengths = b.optional(node, 0) is not None
    batched, scanned = b.inputs(node), required(node, "num_scan_inputs")
    carried = len(batched) - has_lengths - scanned
    if "body" not in node.bodies or scanned < 1 or carried < 0:
        return Declined("its body or num_scan_inputs does not fit its inputs")
    attrs = {
        "body": b.graph.bodies[node.bodies["body"]],
        "num_scan_inputs": scanned,
        "scan_input_directions": node.attrs.get("directions") or None,
    }

    def whole_item(*inputs: Value) -> list[Value]:
        return b.node("Scan", inputs, attrs, outputs=len(node.outputs))

    def item_with_length(length: Value, *inputs: Value) -> list[Value]:
        end = b.op("Unsqueeze", length, [0])
        results = whole_item(*inputs[:carried], *(b.op("Slice", x, [0], end) for x in inputs[carried:]))
        pads = b.op("Concat", [0], b.op("Shape", inputs[-1], end=1) - end, axis=0)
        return [*results[:carried], *(b.op("Pad", stacked, pads, None, [0]) for stacked in results[carried:])]

    formals = {
        f"{node.name}_item{slot}": TensorType(x.dtype, x.shape and x.shape[1:]) for slot, x in enumerate(batched)
    }
    body = b.nested(item_with_length if has_lengths else whole_item, **formals)
    return b.node("Scan", batched, {"body": body, "num_scan_inputs": len(batched)}, outputs=len(node.outputs))


RULES = (scan_loses_its_batch_axis,)
