"""Ops that move blocks of pixels into the channels or the batch, and back."""

from itertools import chain

from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import require, transposed
from compiler.passes.translate.sizes import Size, entries, product, quotient, reshaped, sizes_of, vector
from compiler.passes.translate.translator import translates
from compiler.passes.translate.windows import Layout


@translates("SpaceToDepth", "DepthToSpace")
def space_and_depth(b: Rewriter, x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    """ONNX has the same op, channels first. Both order the channels by row, column and then depth."""
    require(1 < block_size < 2**31, f"its block_size cannot be {block_size}")
    layout = Layout.of(data_format)
    return layout.from_onnx(b, b.op(b.root.op_type, layout.to_onnx(b, x), blocksize=block_size))


@translates("SpaceToBatchND")
def space_to_batch(b: Rewriter, x: Value, block_shape: Value, paddings: Value) -> Value:
    """Pads, splits each spatial axis into blocks, and moves the position within a block ahead of the batch."""
    sizes, block, befores, afters = _geometry(b, x, block_shape, paddings)
    count = len(block)
    batch, spatial, rest = sizes[0], sizes[1 : count + 1], sizes[count + 1 :]
    if any(amount != 0 for amount in (*befores, *afters)):
        x = b.op("Pad", x, vector(b, [0, *befores, *[0] * len(rest), 0, *afters, *[0] * len(rest)]))
    blocks = [quotient(b, spatial[axis] + (befores[axis] + afters[axis]), block[axis]) for axis in range(count)]
    x = reshaped(b, x, [batch, *chain(*zip(blocks, block, strict=True)), *rest])
    end = 2 * count + 1
    x = transposed(b, x, (*range(2, end, 2), 0, *range(1, end, 2), *range(end, end + len(rest))))
    return reshaped(b, x, [product([batch, *block]), *blocks, *rest])


@translates("BatchToSpaceND")
def batch_to_space(b: Rewriter, x: Value, block_shape: Value, crops: Value) -> Value:
    """Takes the position within a block out of the batch, merges it into its spatial axis, and crops."""
    sizes, block, befores, afters = _geometry(b, x, block_shape, crops)
    count = len(block)
    batch, blocks, rest = quotient(b, sizes[0], product(block)), sizes[1 : count + 1], sizes[count + 1 :]
    x = reshaped(b, x, [*block, batch, *blocks, *rest])
    end = 2 * count + 1
    pairs = zip(range(count + 1, end), range(count), strict=True)
    x = transposed(b, x, (count, *chain(*pairs), *range(end, end + len(rest))))
    spatial = [product(pair) for pair in zip(blocks, block, strict=True)]
    x = reshaped(b, x, [batch, *spatial, *rest])
    if all(amount == 0 for amount in (*befores, *afters)):
        return x
    ends = [size - after for size, after in zip(spatial, afters, strict=True)]
    return b.op("Slice", x, vector(b, befores), vector(b, ends), list(range(1, count + 1)))


@translates("SpaceToBatch", "BatchToSpace")
def space_and_batch_v1(b: Rewriter, x: Value, margins: Value, *, block_size: int) -> Value:
    """The ND op, with a square block."""
    general = space_to_batch if b.root.op_type == "SpaceToBatch" else batch_to_space
    return general(b, x, vector(b, [block_size, block_size]), margins)


def _geometry(
    b: Rewriter, x: Value, block_shape: Value, margins: Value
) -> tuple[list[Size], list[Size], list[Size], list[Size]]:
    sizes, block, amounts = sizes_of(b, x), entries(b, block_shape), entries(b, margins)
    fits = len(amounts) == 2 * len(block) and len(block) < len(sizes)
    require(fits, f"{block_shape.name!r} and {margins.name!r} do not fit {x.type}")
    return sizes, block, amounts[::2], amounts[1::2]
