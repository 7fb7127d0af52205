"""Folds the arithmetic that models do on shapes, as far as inference could follow it."""

import numpy as np

from compiler.inference.contents import is_whole
from compiler.ir.dtypes import DType
from compiler.ir.node import ABSENT, Node
from compiler.ir.ops import Effect, effect_of
from compiler.ir.tensor import Tensor
from compiler.passes.fold_constants.weights import describe
from compiler.passes.operands import same_size
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Outcome, rule


@rule()
def fold_known_value(b: Rewriter, node: Node) -> Outcome:
    """A size that inference has worked out in full, such as the Shape of a static tensor, becomes a weight."""
    outputs = [value for value in node.outputs if value != ABSENT]
    known = [b.facts.contents_of(value) for value in outputs]
    # Floats are left to `fold_constant_inputs`, which knows when to keep them.
    tensors = [Tensor.of(x) for x in known if x is not None and is_whole(x) and x.dtype.kind in "iub"]
    if not tensors or len(tensors) != len(node.outputs) or effect_of(b.graph, node) is not Effect.PURE:
        return None
    b.because(f"Whatever the inputs hold, {node.name!r} gives {describe(tensors[0])}.")
    return [b.constant(tensor) for tensor in tensors]


@rule("Reshape")
def fold_reshape_target(b: Rewriter, reshape: Node) -> Outcome:
    """Reshape(x, [batch, sequence, 12, 32]) -> Reshape(x, [0, 0, 12, 32])

    A size that x already has on the same axis is written as 0, which copies it. One other size may be written as -1,
    but only beside positive numbers, since it cannot be worked out for an empty tensor.
    """
    x, target = b.inputs(reshape)[0], b.optional(reshape, 1)
    contents = None if target is None else b.facts.contents_of(target.id)
    if target is None or contents is None or is_whole(contents) or contents.ndim != 1:
        return None
    sizes = contents.tolist()
    if reshape.attrs.get("allowzero") and 0 in sizes:
        return None
    own = [*(x.shape or ()), *[None] * len(sizes)]
    written = [
        size if isinstance(size, int) else 0 if same_size(size, own[i]) else None for i, size in enumerate(sizes)
    ]
    if None in written:
        if written.count(None) > 1 or None in sizes or any(size is not None and size <= 0 for size in written):
            return None
        written[written.index(None)] = -1
    b.because(f"{reshape.name!r} computes the shape [{', '.join(map(str, sizes))}], which can be written {written}.")
    return b.op("Reshape", x, b.constant(np.array(written), DType.INT64, name=f"{reshape.name}_shape"))
