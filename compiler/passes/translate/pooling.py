"""Pools, and other ops that look at a window without weighing it."""

from collections.abc import Sequence
from functools import partial
from itertools import product as combinations

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, dtype_of, known_ints, like, lowest, require
from compiler.passes.translate.sizes import (
    TO_THE_END,
    Size,
    numbers,
    quotient,
    reshaped,
    size_of,
    sizes_of,
    vector,
)
from compiler.passes.translate.translator import Ints, Results, translates
from compiler.passes.translate.windows import NHWC, Layout, Window

# Each position in a patch costs a node.
_MOST_PATCH_POSITIONS = 4096


@translates("MaxPool", "MaxPool3D")
def max_pool(
    b: Rewriter,
    x: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Value:
    """ONNX's MaxPool, channels first. A window across channels takes the maximum of each group of them."""
    layout, dtype = Layout.of(data_format), dtype_of(x)
    if layout == NHWC and ksize == strides and len(ksize) == 4 and ksize[:3] == (1, 1, 1) and ksize[3] > 1:
        groups = [*(size_of(b, x, axis) for axis in range(3)), quotient(b, size_of(b, x, 3), ksize[3]), ksize[3]]
        return b.op("ReduceMax", reshaped(b, x, groups), [4], keepdims=0)
    window = Window.of(layout, layout.spatial("ksize", ksize), strides, padding, explicit=explicit_paddings)
    # ONNX pools no integers wider than a byte. A double holds those of up to four exactly.
    source = cast(b, x, DType.DOUBLE) if dtype.is_integer and dtype.numpy.itemsize in (2, 4) else x
    return cast(
        b, layout.from_onnx(b, window.slide(b, "MaxPool", layout.to_onnx(b, source), fill=lowest(source))), dtype
    )


@translates("MaxPoolV2")
def max_pool_v2(
    b: Rewriter, x: Value, ksize: Value, strides: Value, *, padding: str, data_format: str = "NHWC"
) -> Value:
    """MaxPool, with its window given as inputs."""
    kernel, steps = tuple(known_ints(b, ksize)), tuple(known_ints(b, strides))
    return max_pool(b, x, ksize=kernel, strides=steps, padding=padding, data_format=data_format)


@translates("MaxPoolWithArgmax")
def max_pool_with_argmax(
    b: Rewriter,
    x: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    Targmax: DType = DType.INT64,
    include_batch_in_index: bool = False,
) -> Results:
    """ONNX's MaxPool counts positions channels first, so they are counted again channels last."""
    source = NHWC.to_onnx(b, x)
    attrs = Window.of(NHWC, NHWC.spatial("ksize", ksize), strides, padding).onnx_attrs(b, source)
    if attrs is None:
        raise Unsupported("its padding depends on sizes that are not known; give inputs, so that they are")
    y, position = b.node("MaxPool", [source], attrs, outputs=2)
    _, depth, height, width = sizes_of(b, source)
    channels, area = vector(b, [depth]), vector(b, [height * width])
    plane = position / area
    index = b.op("Mod", position, area) * channels + b.op("Mod", plane, channels)
    if include_batch_in_index:
        index += plane / channels * (area * channels)
    return NHWC.from_onnx(b, y), cast(b, NHWC.from_onnx(b, index), Targmax)


@translates("AvgPool", "AvgPool3D")
def avg_pool(b: Rewriter, x: Value, *, ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC") -> Value:
    """ONNX's AveragePool, channels first. Neither counts the padding."""
    layout = Layout.of(data_format)
    window = Window.of(layout, layout.spatial("ksize", ksize), strides, padding)
    source = layout.to_onnx(b, x)
    y = window.slide(b, "AveragePool", source)
    if window.onnx_attrs(b, source) is None:  # a Pad made the padding, so it was counted
        y /= window.slide(b, "AveragePool", b.op("Expand", like(x, 1), b.op("Shape", source)))
    return layout.from_onnx(b, y)


@translates("ExtractImagePatches")
def extract_image_patches(b: Rewriter, x: Value, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Value:
    """One strided slice for each position in the patch, joined along the channels."""
    window = Window.of(NHWC, NHWC.spatial("ksizes", ksizes), strides, padding, rates)
    views = _views(b, window.padded(b, NHWC.to_onnx(b, x)), window)
    return NHWC.from_onnx(b, b.op("Concat", *views, axis=1))


@translates("Dilation2D")
def dilation(b: Rewriter, x: Value, filters: Value, *, strides: Ints, rates: Ints, padding: str) -> Value:
    """The maximum, over the positions in the window, of the input plus the filter."""
    if not dtype_of(x).is_float:
        raise Unsupported("only floats have a value that can stand for the padding")
    window = Window.of(NHWC, [size_of(b, filters, 0), size_of(b, filters, 1)], strides, padding, rates)
    views = _views(b, window.padded(b, NHWC.to_onnx(b, x), lowest(x)), window)
    height_at = partial(b.op, "Gather", reshaped(b, filters, [len(views), -1, 1, 1]))
    return NHWC.from_onnx(b, b.op("Max", *(view + height_at(index) for index, view in enumerate(views))))


def _views(b: Rewriter, padded: Value, window: Window) -> list[Value]:
    """For each position in the window, in row order, what it sees as the window slides."""
    kernel = numbers(window.kernel)
    if kernel is None or kernel[0] * kernel[1] > _MOST_PATCH_POSITIONS:
        raise Unsupported(f"its window must be known, and have at most {_MOST_PATCH_POSITIONS} positions")
    require(min(kernel) > 0, "its window is empty")
    views = []
    for position in combinations(*map(range, kernel)):
        starts = [offset * rate for offset, rate in zip(position, window.dilations, strict=True)]
        ends: Sequence[Size] = [
            (offset + 1 - size) * rate or TO_THE_END
            for offset, size, rate in zip(position, kernel, window.dilations, strict=True)
        ]
        views.append(b.op("Slice", padded, vector(b, starts), vector(b, ends), [2, 3], list(window.strides)))
    return views
