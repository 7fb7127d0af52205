from hypothesis import given
from hypothesis import strategies as st

from tests.support.tensorflow_cases import BFLOAT16, assert_translates, case, each, f32, fixed, floats, i32, ints

# No two axes have one size, so a wrong layout cannot pass.
IMAGE, PLANES = floats(2, 7, 10, 4), floats(2, 4, 7, 10)
VOLUME, VOLUME_PLANES = floats(2, 5, 6, 7, 3), floats(2, 3, 5, 6, 7)
FILTER, FILTER_3D, DEPTHWISE = floats(3, 2, 4, 6), floats(2, 3, 2, 3, 4), floats(3, 2, 4, 2)
ONES, UNEVEN = [1, 1, 1, 1], [1, 2, 3, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
NCHW = {"data_format": "NCHW", "strides": [1, 1, 2, 3], "padding": "SAME", "xla": True}
NCDHW = {"data_format": "NCDHW", "strides": [1, 1, 2, 1, 3], "padding": "SAME", "xla": True}
PADDINGS = ("SAME", "VALID")

CONVOLUTIONS = [
    *(
        case("Conv2D", IMAGE, fixed(FILTER), strides=s, padding=p)
        for s in (ONES, UNEVEN, [1, 2, 2, 1])
        for p in PADDINGS
    ),
    *(case("Conv2D", IMAGE, fixed(FILTER), strides=s, padding="SAME", dilations=UNEVEN) for s in (ONES, [1, 2, 2, 1])),
    case("Conv2D", IMAGE, FILTER, strides=UNEVEN, padding="SAME"),
    case("Conv2D", IMAGE, fixed(floats(1, 1, 4, 3)), strides=UNEVEN, padding="SAME"),
    case("Conv2D", IMAGE, fixed(FILTER), strides=UNEVEN, **EXPLICIT),
    case("Conv2D", IMAGE, fixed(floats(3, 2, 2, 6)), strides=ONES, padding="SAME", static_only=True),
    case("Conv2D", PLANES, fixed(FILTER), **NCHW),
    *(
        case("Conv2D", ints(1, 4, 5, 2, dtype=t), fixed(ints(2, 2, 2, 3, dtype=t)), strides=ONES, padding="SAME")
        for t in ("f2", "f8", BFLOAT16)
    ),
    *(case("Conv3D", VOLUME, fixed(FILTER_3D), strides=[1, 2, 1, 3, 1], padding=p) for p in PADDINGS),
    case("Conv3D", VOLUME, fixed(FILTER_3D), strides=[1] * 5, padding="SAME", dilations=[1, 2, 1, 3, 1], xla=True),
    case("Conv3D", VOLUME_PLANES, fixed(FILTER_3D), **NCDHW),
    case("Conv", IMAGE, fixed(floats(3, 2, 2, 6)), strides=UNEVEN, padding="SAME", groups=2, xla=True),
    case("Conv", floats(2, 3, 5, 6, 4), fixed(FILTER), strides=ONES, padding="VALID", batch_dims=2),
    *(case("DepthwiseConv2dNative", IMAGE, fixed(DEPTHWISE), strides=[1, 2, 2, 1], padding=p) for p in PADDINGS),
    case("DepthwiseConv2dNative", IMAGE, fixed(DEPTHWISE), strides=ONES, **EXPLICIT),
    case("DepthwiseConv2dNative", IMAGE, fixed(DEPTHWISE), strides=ONES, padding="SAME", dilations=UNEVEN, xla=True),
    case("DepthwiseConv2dNative", PLANES, fixed(DEPTHWISE), **{**NCHW, "strides": [1, 1, 2, 2]}),
]


def backprop(op, filters, gradient, sizes=(2, 7, 10, 4), **attrs):
    return case(op, list(sizes), fixed(filters), floats(*gradient), **attrs)


TRANSPOSED = [
    case("Conv2DBackpropFilter", IMAGE, [3, 2, 4, 6], floats(2, 4, 4, 6), strides=UNEVEN, padding="SAME"),
    case("Conv2DBackpropFilter", IMAGE, [3, 2, 4, 6], floats(2, 3, 3, 6), strides=UNEVEN, padding="VALID"),
    case(
        "Conv2DBackpropFilter",
        IMAGE,
        [3, 2, 4, 6],
        floats(2, 3, 7, 6),
        strides=ONES,
        padding="VALID",
        dilations=UNEVEN,
        xla=True,
    ),
    case(
        "Conv3DBackpropFilterV2",
        VOLUME,
        [2, 3, 2, 3, 4],
        floats(2, 3, 6, 3, 4),
        strides=[1, 2, 1, 3, 1],
        padding="SAME",
    ),
    backprop("Conv2DBackpropInput", FILTER, (2, 7, 10, 6), strides=ONES, padding="SAME"),
    backprop("Conv2DBackpropInput", FILTER, (2, 4, 4, 6), strides=UNEVEN, padding="SAME"),
    backprop("Conv2DBackpropInput", FILTER, (2, 4, 4, 6), (2, 8, 12, 4), strides=UNEVEN, padding="SAME"),
    backprop("Conv2DBackpropInput", FILTER, (2, 3, 3, 6), (2, 8, 10, 4), strides=UNEVEN, padding="VALID"),
    backprop("Conv2DBackpropInput", FILTER, (2, 4, 4, 6), (7, 10), strides=UNEVEN, padding="SAME"),
    backprop("Conv2DBackpropInput", FILTER, (2, 4, 5, 6), strides=UNEVEN, **EXPLICIT),
    backprop("Conv2DBackpropInput", FILTER, (2, 7, 10, 6), strides=ONES, padding="SAME", dilations=UNEVEN, xla=True),
    backprop("Conv2DBackpropInput", FILTER, (2, 6, 4, 4), (2, 4, 7, 10), **NCHW),
    backprop(
        "Conv2DBackpropInput",
        floats(3, 2, 2, 6),
        (2, 4, 4, 6),
        strides=UNEVEN,
        padding="SAME",
        xla=True,
        static_only=True,
    ),
    backprop("DepthwiseConv2dNativeBackpropInput", DEPTHWISE, (2, 4, 5, 8), strides=[1, 2, 2, 1], padding="SAME"),
    backprop(
        "Conv3DBackpropInputV2", FILTER_3D, (2, 3, 6, 3, 4), VOLUME.shape, strides=[1, 2, 1, 3, 1], padding="SAME"
    ),
    case(
        "Conv3DBackpropInput",
        VOLUME,
        fixed(FILTER_3D),
        floats(2, 4, 4, 6, 4),
        strides=[1] * 5,
        padding="VALID",
        producer=9,
    ),
]

# All below zero, so that padding with zeros would show in a maximum.
DARK = floats(2, 7, 10, 4, low=-3, high=-1)
WINDOWS = (([1, 3, 2, 1], ONES), ([1, 3, 4, 1], UNEVEN), ([1, 2, 2, 1], [1, 3, 4, 1]))
POOLS = [
    *(
        case(op, DARK, ksize=k, strides=s, padding=p)
        for op in ("MaxPool", "AvgPool")
        for k, s in WINDOWS
        for p in PADDINGS
    ),
    *(case(op, PLANES, ksize=[1, 1, 3, 4], **NCHW) for op in ("MaxPool", "AvgPool")),
    *(
        case(op, VOLUME, ksize=[1, 2, 3, 4, 1], strides=[1, 2, 1, 3, 1], padding="SAME")
        for op in ("MaxPool3D", "AvgPool3D")
    ),
    case("MaxPool3D", VOLUME_PLANES, ksize=[1, 1, 2, 3, 4], **NCDHW),
    case("MaxPool", DARK, ksize=[1, 3, 4, 1], strides=UNEVEN, **EXPLICIT),
    case("MaxPool", IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
    *(case("MaxPool", ints(1, 5, 4, 2, dtype=t), ksize=UNEVEN, strides=ONES, padding="SAME") for t in ("i1", "i4")),
    case("MaxPoolV2", DARK, fixed([1, 3, 4, 1]), fixed(UNEVEN), padding="SAME"),
    *(
        case(
            "MaxPoolWithArgmax", DARK, ksize=[1, 3, 4, 1], strides=UNEVEN, padding="SAME", include_batch_in_index=batch
        )
        for batch in (False, True)
    ),
    *(
        case("ExtractImagePatches", IMAGE, ksizes=[1, 3, 2, 1], strides=UNEVEN, rates=[1, 1, 2, 1], padding=p)
        for p in PADDINGS
    ),
    *(
        case("Dilation2D", DARK, fixed(floats(3, 2, 4)), strides=UNEVEN, rates=[1, 2, 1, 1], padding=p)
        for p in PADDINGS
    ),
]

STATISTICS = (floats(4), floats(4, seed=1), floats(4, seed=2), floats(4, low=0.001, high=0.1))
BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
NORMS = [
    *(
        case(op, IMAGE, *STATISTICS, is_training=training, outputs=3)
        for op in BATCH_NORMS
        for training in (False, True)
    ),
    case("FusedBatchNormV3", IMAGE, *STATISTICS[:2], floats(0), floats(0), epsilon=0.5, outputs=3),
    case("FusedBatchNormV3", IMAGE, *STATISTICS, exponential_avg_factor=0.25, outputs=3),
    *(
        case("FusedBatchNormV3", PLANES, *STATISTICS, is_training=training, data_format="NCHW", outputs=3)
        for training in (False, True)
    ),
    case("FusedBatchNormV3", floats(2, 3, 2, 5, 4), *STATISTICS, data_format="NDHWC", outputs=3),
    case("FusedBatchNormV3", (IMAGE * 300).astype("f2"), *STATISTICS, outputs=3),
    *(
        case(
            "BatchNormWithGlobalNormalization",
            IMAGE,
            *STATISTICS[2:],
            *STATISTICS[:2],
            variance_epsilon=0.01,
            scale_after_normalization=scaled,
            producer=8,
        )
        for scaled in (False, True)
    ),
    case("LRN", floats(2, 3, 4, 13)),
    case("LRN", floats(2, 3, 4, 7), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75),
]

CORNERS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
BOXES = f32([[0.1, 0.2, 0.8, 0.6], [0.9, 0.7, 0.3, 0.05], [-0.2, 0.5, 0.6, 1.3]])
RESIZES = [
    case("ResizeArea", floats(1, 2, 1, 1), [3, 2], align_corners=True),
    *(case("ResizeArea", IMAGE, size, **corners) for size in ([3, 23], [1, 5]) for corners in CORNERS[:2]),
    *(
        case("CropAndResize", IMAGE, BOXES, i32([1, 0, 1]), size, method=method, extrapolation_value=9.0)
        for size in ([4, 5], [1, 6])
        for method in ("bilinear", "nearest")
    ),
    *(
        case(op, IMAGE, size, **corners)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
        for size in ([14, 40], [13, 4], [1, 15])
        for corners in CORNERS
    ),
    # Here exact arithmetic would pick other pixels than f32 does.
    *(case("ResizeNearestNeighbor", floats(1, 26, 14, 1), [22, 46], **corners) for corners in CORNERS),
    *(
        case(op, ints(1, 3, 4, 2, low=0, high=255, dtype="u1"), [6, 8])
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
    ),
]

SPACE = [
    case("SpaceToDepth", floats(2, 4, 6, 3), block_size=2),
    case("DepthToSpace", floats(2, 3, 4, 18), block_size=3),
    case("SpaceToDepth", floats(2, 3, 4, 6), block_size=2, data_format="NCHW", xla=True),
    case("DepthToSpace", ints(2, 8, 3, 4), block_size=2, data_format="NCHW", xla=True),
    case("SpaceToBatchND", IMAGE, [2, 3], [[1, 0], [0, 2]]),
    case("SpaceToBatchND", floats(2, 6, 3), [3], [[0, 0]]),
    case("SpaceToBatchND", ints(2, 4), [2], [[1, 1]]),
    case("BatchToSpaceND", floats(12, 3, 4, 5), [2, 3], [[1, 0], [3, 2]]),
    case("BatchToSpaceND", floats(6, 2, 4), [3], [[0, 0]]),
    case("SpaceToBatch", IMAGE, [[1, 0], [2, 2]], block_size=2),
    case("BatchToSpace", floats(8, 3, 2, 5), [[1, 0], [0, 2]], block_size=2),
]


@each([*CONVOLUTIONS, *TRANSPOSED, *POOLS, *NORMS, *RESIZES, *SPACE])
def test_gives_tensorflows_answer(case):
    assert_translates(case)


def pairs(least, most):
    return st.lists(st.integers(least, most), min_size=2, max_size=2)


@given(pairs(4, 9), pairs(1, 4), pairs(1, 4), st.sampled_from(PADDINGS))
def test_any_window(size, kernel, strides, padding):
    x, filters = floats(1, *size, 2), fixed(floats(*kernel, 2, 3))
    window = {"strides": [1, *strides, 1], "padding": padding}
    forward = case("Conv2D", x, filters, **window)
    assert_translates(forward)
    assert_translates(case("Conv2DBackpropInput", list(x.shape), filters, forward.expected[0], **window))
    for op in ("MaxPool", "AvgPool"):
        assert_translates(case(op, x, ksize=[1, *kernel, 1], **window))
