"""Convolutions. TensorFlow's filters are [spatial..., in, out], and ONNX's are [out, in, spatial...]."""

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import chosen, int64, require, transposed
from compiler.passes.translate.sizes import Size, entries, numbers, product, reshaped, size_of, sizes_of, vector
from compiler.passes.translate.translator import Ints, translates
from compiler.passes.translate.windows import Layout, Window


@translates("Conv2D", "Conv3D")
def conv(
    b: Rewriter,
    x: Value,
    filters: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
) -> Value:
    """ONNX's Conv, channels first. A filter with fewer channels than the input makes it a grouped one."""
    layout = Layout.of(data_format)
    window = Window.of(layout, _kernel(b, filters, layout), strides, padding, dilations, explicit_paddings)
    return _convolved(b, x, filters, layout, window, _groups(b, size_of(b, x, layout.channel_axis), filters))


@translates("DepthwiseConv2dNative")
def depthwise_conv(
    b: Rewriter,
    x: Value,
    filters: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
) -> Value:
    """ONNX's Conv with one group for each input channel."""
    layout = Layout.of(data_format)
    window = Window.of(layout, _kernel(b, filters, layout), strides, padding, dilations, explicit_paddings)
    grouped, groups = _as_grouped(b, filters, size_of(b, x, layout.channel_axis))
    return _convolved(b, x, grouped, layout, window, groups)


@translates("Conv")
def general_conv(
    b: Rewriter,
    x: Value,
    filters: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "CHANNELS_LAST",
    dilations: Ints = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Value:
    """ONNX's Conv, with all batch axes merged into one."""
    require(len(strides) > 2 and batch_dims >= 0, "it has no spatial axes")
    layout = Layout(len(strides), chosen("data_format", data_format, {"CHANNELS_LAST": True, "CHANNELS_FIRST": False}))
    window = Window.of(layout, _kernel(b, filters, layout), strides, padding, dilations, explicit_paddings)
    if batch_dims == 1:
        return _convolved(b, x, filters, layout, window, groups)
    sizes = sizes_of(b, x)
    y = _convolved(
        b, reshaped(b, x, [product(sizes[:batch_dims]), *sizes[batch_dims:]]), filters, layout, window, groups
    )
    return reshaped(b, y, [*sizes[:batch_dims], *sizes_of(b, y)[1:]])


def _convolved(b: Rewriter, x: Value, filters: Value, layout: Layout, window: Window, groups: int) -> Value:
    source, weights = layout.to_onnx(b, x), _onnx_filters(b, filters, layout)
    return layout.from_onnx(b, window.slide(b, "Conv", source, weights, group=groups if groups != 1 else None))


@translates("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def conv_transpose(
    b: Rewriter,
    input_sizes: Value,
    filters: Value,
    x: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
) -> Value:
    """The gradient of a convolution for its input is ONNX's ConvTranspose, less the padding of that convolution."""
    layout = Layout.of(data_format)
    window = Window.of(layout, _kernel(b, filters, layout), strides, padding, dilations, explicit_paddings)
    sizes = entries(b, input_sizes)
    if len(sizes) == layout.rank - 2:
        spatial, channels = sizes, size_of(b, filters, -2)
    else:
        require(len(sizes) == layout.rank, f"{input_sizes.name!r} must have {layout.rank} entries")
        spatial, channels = [sizes[axis] for axis in layout.spatial_axes], sizes[layout.channel_axis]
    is_depthwise = b.root.op_type.startswith("Depthwise")
    filters, groups = _as_grouped(b, filters, channels) if is_depthwise else (filters, _groups(b, channels, filters))
    y = spread(b, layout.to_onnx(b, x), _onnx_filters(b, filters, layout), window, spatial, groups)
    y = layout.from_onnx(b, y)
    # Had the run more channels than the filter, one group would be wrong. The Reshape then fails.
    return y if isinstance(channels, int) else b.op("Reshape", y, int64(b, input_sizes), allowzero=1)


@translates("Conv3DBackpropInput")
def conv_transpose_v1(
    b: Rewriter, original: Value, filters: Value, x: Value, *, strides: Ints, padding: str, dilations: Ints = ()
) -> Value:
    """Conv3DBackpropInputV2, given the convolution's input and not just its shape."""
    sizes = b.op("Shape", original)
    return conv_transpose(
        b, sizes, filters, x, strides=strides, padding=padding, data_format="NDHWC", dilations=dilations
    )


@translates("Conv2DBackpropFilter", "Conv3DBackpropFilterV2")
def conv_filter_gradient(
    b: Rewriter,
    x: Value,
    filter_sizes: Value,
    gradient: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
) -> Value:
    """A Conv of the input with the gradient, in which batch and channels, and strides and dilations, swap roles."""
    layout, sizes = Layout.of(data_format), entries(b, filter_sizes)
    require(len(sizes) == layout.rank, f"{filter_sizes.name!r} must have {layout.rank} entries")
    window = Window.of(layout, sizes[:-2], strides, padding, dilations, explicit_paddings)
    spatial = list(range(2, layout.rank))
    source = transposed(b, window.padded(b, layout.to_onnx(b, x)), (1, 0, *spatial))
    weights = transposed(b, layout.to_onnx(b, gradient), (1, 0, *spatial))
    y = b.op("Conv", source, weights, strides=window.dilations, dilations=window.strides)
    y = b.op("Slice", y, [0] * len(spatial), vector(b, window.kernel), spatial)
    # The Reshape fails for a grouped convolution, for which this would be wrong.
    return reshaped(b, transposed(b, y, (*spatial, 0, 1)), sizes)


@translates("DepthwiseConv2dNativeBackpropFilter")
def depthwise_filter_gradient(
    b: Rewriter,
    x: Value,
    filter_sizes: Value,
    gradient: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
) -> Value:
    """A Conv of the input with the gradient, with one group for each channel, whose own channels are the batch."""
    layout, sizes = Layout.of(data_format), entries(b, filter_sizes)
    require(len(sizes) == layout.rank, f"{filter_sizes.name!r} must have {layout.rank} entries")
    if not isinstance(channels := sizes[2], int):
        raise Unsupported(f"ONNX needs the number of channels in {filter_sizes.name!r} as a constant")
    window = Window.of(layout, sizes[:2], strides, padding, dilations, explicit_paddings)
    source = transposed(b, window.padded(b, layout.to_onnx(b, x)), (1, 0, 2, 3))
    source = reshaped(b, source, [1, channels * size_of(b, source, 1), *sizes_of(b, source)[2:]])
    weights = transposed(b, layout.to_onnx(b, gradient), (1, 0, 2, 3))
    y = b.op("Conv", source, weights, strides=window.dilations, dilations=window.strides, group=channels)
    y = b.op("Slice", y, [0, 0], vector(b, window.kernel), [2, 3])
    return reshaped(b, transposed(b, y, (2, 3, 0, 1)), sizes)


def spread(b: Rewriter, x: Value, weights: Value, window: Window, target: list[Size], groups: int) -> Value:
    """Each element, times the weights, is added to all that its window covered. `target` is the result's sizes."""
    attrs = {**window.unpadded_attrs, "group": groups if groups != 1 else None}
    befores, afters = window.pads(b, target)
    if numbers([*target, *window.kernel]) is None:
        # The result is made too big, and cut to size.
        y = b.op("ConvTranspose", x, weights, output_padding=[stride - 1 for stride in window.strides], **attrs)
        ends = [before + size for before, size in zip(befores, target, strict=True)]
        return b.op("Slice", y, vector(b, befores), vector(b, ends), list(range(2, 2 + len(target))))
    overhangs = []
    for axis, stride in enumerate(window.strides):
        room = numbers([befores[axis] + target[axis] + afters[axis] - window.extent(axis), afters[axis]])
        assert room is not None
        given = size_of(b, x, 2 + axis)
        fits = not isinstance(given, int) or given == room[0] // stride + 1
        require(fits, f"a convolution of the sizes {target} would not give {x.type}")
        # The last window may end in the padding, or short of the input's end.
        overhangs.append(room[1] - room[0] % stride)
    pads = [*befores, *(max(overhang, 0) for overhang in overhangs)]
    unreached = [max(-overhang, 0) for overhang in overhangs]
    return b.op("ConvTranspose", x, weights, pads=pads, output_padding=unreached if any(unreached) else None, **attrs)


def _kernel(b: Rewriter, filters: Value, layout: Layout) -> list[Size]:
    require(
        filters.rank in (None, layout.rank), f"{filters.name!r} is {filters.type}, but must have {layout.rank} axes"
    )
    return [size_of(b, filters, axis) for axis in range(layout.rank - 2)]


def _onnx_filters(b: Rewriter, filters: Value, layout: Layout) -> Value:
    return transposed(b, filters, (layout.rank - 1, layout.rank - 2, *range(layout.rank - 2)))


def _groups(b: Rewriter, channels: Size, filters: Value) -> int:
    """Where it cannot be known, it is 1, and a run with other channels fails."""
    per_group = size_of(b, filters, -2)
    if not (isinstance(channels, int) and isinstance(per_group, int)):
        return 1
    require(per_group and channels % per_group == 0, f"{channels} channels do not fit a filter for {per_group}")
    return channels // per_group


def _as_grouped(b: Rewriter, filters: Value, channels: Size) -> tuple[Value, int]:
    """A depthwise filter [height, width, in, multiplier] as that of a grouped convolution."""
    height, width, inputs, multiplier = (size_of(b, filters, axis) for axis in range(4))
    groups = inputs if isinstance(inputs, int) else channels
    if not isinstance(groups, int):
        raise Unsupported(
            "ONNX needs the number of channels as a constant; give inputs, so that their shapes are known"
        )
    return reshaped(b, filters, [height, width, 1, groups * multiplier]), groups
