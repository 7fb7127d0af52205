"""Moves a Pad into the `pads` of the convolution or pool that reads it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.node import Node
from compiler.passes.operands import integers, normalized_axes
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule


@rule("Conv")
def fuse_pad_into_conv(b: Rewriter, conv: Node) -> Outcome:
    """Conv(Pad(x, zeros)) -> Conv(x, pads)"""
    if (padding := _padding_before(b, conv)) is None:
        return None
    if padding.fill != 0:
        return Declined(f"{padding.node.name!r} pads with {padding.fill:g}, and Conv pads with 0")
    return _absorb(b, conv, padding)


@rule("AveragePool")
def fuse_pad_into_average_pool(b: Rewriter, pool: Node) -> Outcome:
    """AveragePool(Pad(x, zeros)) -> AveragePool(x, pads, count_include_pad=1)"""
    if (padding := _padding_before(b, pool)) is None:
        return None
    if padding.fill != 0:
        return Declined(f"{padding.node.name!r} pads with {padding.fill:g}, and AveragePool pads with 0")
    if any(pool.attrs.get("pads", ())) and not pool.attrs.get("count_include_pad"):
        return Declined(f"{pool.name!r} counts the zeros of {padding.node.name!r}, but not those of its own padding")
    _require_plain_windows(pool, padding)
    return _absorb(b, pool, padding, count_include_pad=1)


@rule("MaxPool")
def fuse_pad_into_max_pool(b: Rewriter, pool: Node) -> Outcome:
    """MaxPool(Pad(x, -inf)) -> MaxPool(x, pads)

    MaxPool ignores its own padding. So zeros can be fused only where they never win, which is after a Relu.
    """
    if (padding := _padding_before(b, pool)) is None:
        return None
    least = 0 if b.producer(padding.x, "Relu") else -np.inf
    if not padding.fill <= least:
        return Declined(f"{padding.node.name!r} pads with {padding.fill:g}, which could be the maximum of a window")
    if len(pool.outputs) > 1:
        return Declined(f"the indices that {pool.name!r} gives count the padding")
    _require_plain_windows(pool, padding)
    return _absorb(b, pool, padding)


@dataclass(frozen=True)
class _Padding:
    node: Node
    x: Value
    fill: float
    # The Pad's and the reader's own together: the start of each spatial axis, then the ends.
    pads: list[int]


def _padding_before(b: Rewriter, reader: Node) -> _Padding | None:
    """Raises Unsupported, which declines the rule, for a Pad that no `pads` attribute can express."""
    if (pad := b.producer(b.inputs(reader)[0], "Pad")) is None:
        return None
    x, given_fill, given_axes = b.inputs(pad)[0], b.optional(pad, 2), b.optional(pad, 3)
    if (mode := b.attrs(pad)["mode"]) != "constant":
        raise Unsupported(f"{pad.name!r} has the mode {mode!r}, and {reader.op} pads with a constant")
    if (auto_pad := b.attrs(reader)["auto_pad"]) not in ("NOTSET", "VALID"):
        raise Unsupported(f"{reader.name!r} works out its own padding ({auto_pad}) from the size of its input")
    rank, amounts = x.rank or 0, integers(b, b.optional(pad, 1))
    axes = normalized_axes(range(rank) if given_axes is None else integers(b, given_axes), rank)
    fill = np.zeros(1) if given_fill is None else b.array(given_fill)
    if not axes or amounts is None or len(amounts) != 2 * len(axes) or fill is None or fill.size != 1:
        raise Unsupported(f"it is not known before a run what {pad.name!r} adds")
    sides = np.zeros((2, rank), object)
    sides[:, axes] = [amounts[: len(axes)], amounts[len(axes) :]]
    if sides[:, :2].any():
        raise Unsupported(f"{pad.name!r} pads the batch or the channels")
    if min(amounts) < 0:
        raise Unsupported(f"{pad.name!r} crops, and {reader.op} cannot")
    added = sides[:, 2:].ravel().tolist()
    own = reader.attrs.get("pads", [0] * len(added))
    if len(own) != len(added) or (auto_pad == "VALID" and any(own)):
        return None
    if x.dtype is None or not x.dtype.is_float or (given_fill is not None and given_fill.dtype is not x.dtype):
        return None
    return _Padding(pad, x, float(fill.item()), [first + second for first, second in zip(added, own, strict=True)])


def _require_plain_windows(pool: Node, padding: _Padding) -> None:
    """Every window must hold an element of x, and none may hang over the padding's end."""
    if pool.attrs.get("ceil_mode") or any(step != 1 for step in pool.attrs.get("dilations", ())):
        raise Unsupported(f"{pool.name!r} has ceil_mode or dilations, whose windows depend on where the padding starts")
    if any(amount >= size for amount, size in zip(padding.pads, 2 * pool.attrs["kernel_shape"], strict=False)):
        raise Unsupported(f"a window of {pool.name!r} could hold nothing but padding")


def _absorb(b: Rewriter, reader: Node, padding: _Padding, **changes: Any) -> Value:
    b.because(f"{reader.name!r} can do the work of {padding.node.name!r} itself, with pads={padding.pads}.")
    attrs = {**reader.attrs, "auto_pad": None, "pads": padding.pads, **changes}
    return b.op(reader.op, padding.x, *b.inputs(reader)[1:], **attrs)
