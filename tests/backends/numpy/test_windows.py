import numpy as np
import pytest

from compiler.backends.numpy.kernels import convolution
from tests.backends.numpy.one_node import assert_agrees, assert_same, f32, floats, grid, i64, integers, ours

SAME = ["SAME_UPPER", "SAME_LOWER"]


@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv(group):
    inputs = floats(2, 4, 9, 8), floats(8, 4 // group, 3, 2), floats(8)
    for attrs in grid(strides=[None, [2, 3]], dilations=[None, [2, 3]], pads=[None, [0, 3, 2, 1]]):
        assert_agrees("Conv", *inputs, group=group, **attrs)
    for attrs in grid(strides=[None, [2, 3], [5, 5]], auto_pad=[*SAME, "VALID"]):
        assert_agrees("Conv", *inputs, group=group, **attrs)


def test_conv_of_one_and_three_dimensions():
    assert_agrees("Conv", floats(2, 3, 20), floats(5, 3, 4), dilations=[3], pads=[4, 1])
    assert_agrees("Conv", floats(1, 2, 5, 6, 7), floats(3, 2, 2, 3, 1), strides=[2, 1, 3])


def test_conv_in_several_parts(monkeypatch):
    monkeypatch.setattr(convolution, "_UNFOLDED_ELEMENTS", 1000)
    assert_agrees("Conv", floats(2, 3, 11, 8), floats(4, 3, 3, 3), pads=[1, 1, 1, 1])


@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv_transpose(group):
    inputs = floats(2, 4, 5, 4), floats(4, 3, 3, 4), floats(3 * group)
    for attrs in grid(dilations=[None, [2, 3]], pads=[None, [0, 3, 2, 1]], output_padding=[None, [1, 2]]):
        assert_agrees("ConvTranspose", *inputs, group=group, strides=[2, 3], **attrs)
    for attrs in grid(auto_pad=[None, *SAME], output_shape=[None, [10, 12], [11, 13]]):
        assert_agrees("ConvTranspose", *inputs, group=group, strides=[2, 3], **attrs)
    assert_agrees("ConvTranspose", floats(1, 4, 9), floats(4, 2, 8), group=group, strides=[4], pads=[2, 2])


@pytest.mark.parametrize(
    ("op", "extra"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pools(op, extra):
    x = floats(2, 3, 9, 8)
    for attrs in grid(strides=[None, [2, 3]], dilations=[None, [2, 1]], pads=[None, [0, 1, 2, 1]], ceil_mode=[0, 1]):
        assert_agrees(op, x, kernel_shape=[3, 2], **attrs, **extra)
    for attrs in grid(strides=[None, [2, 3]], auto_pad=[*SAME, "VALID"]):
        assert_agrees(op, x, kernel_shape=[3, 2], **attrs, **extra)
    assert_agrees(op, floats(1, 2, 7), kernel_shape=[3], strides=[3], ceil_mode=1, **extra)
    assert_agrees(op, floats(1, 2, 4, 5, 3), kernel_shape=[2, 3, 2], **extra)


def test_max_pool_never_picks_padding():
    assert_agrees("MaxPool", np.full((1, 1, 3), -5, np.int8), kernel_shape=[2], pads=[1, 1], outputs=2)


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pools(op):
    assert_agrees(op, floats(2, 3, 4, 5))


def test_normalizations():
    x, scale, bias = floats(2, 6, 3, 4) + 5, floats(6), floats(6, seed=1)
    statistics = floats(6, seed=2), np.abs(floats(6, seed=3))
    for opset in (7, 9, 15):
        assert_agrees("BatchNormalization", x, scale, bias, *statistics, opset=opset, epsilon=0.01, momentum=0.5)
    assert_agrees("BatchNormalization", x, scale, bias, *statistics, outputs=3, training_mode=1, momentum=0.7)
    assert_agrees("InstanceNormalization", x, scale, bias)
    assert_agrees("GroupNormalization", x - 5, scale, bias, num_groups=3)
    assert_agrees("LayerNormalization", x - 5, floats(3, 4), floats(3, 4, seed=1), outputs=3, axis=2)
    assert_agrees("LayerNormalization", x - 5, floats(4))
    assert_agrees("SimplifiedLayerNormalization", x, floats(4))
    assert_agrees("RMSNormalization", x, floats(3, 4), opset=23, axis=-2)
    assert_agrees("MeanVarianceNormalization", x - 5, axes=[1, 3])
    assert_agrees("LRN", x, size=3, alpha=0.3, beta=0.6, bias=2.0)
    for attrs in grid(axis=[0, -1], p=[1, 2]):
        assert_agrees("LpNormalization", x, **attrs)


def test_lrn_of_even_size_looks_further_ahead_than_back():
    found = ours("LRN", f32([[[1], [2], [3]]]), size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert_same(found, [f32([[[1 / 5], [2 / 13], [3 / 9]]])])


TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
TARGETS = [
    (f32([1, 1, 2, 0.65]), None),
    (f32([1, 1, 1.8, 3]), None),
    (None, i64([2, 3, 1, 15])),
    (None, i64([2, 3, 9, 4])),
]


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize(
    "attrs",
    [
        *grid(mode=["nearest"], nearest_mode=["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        *grid(mode=["linear"], antialias=[0, 1]),
        *grid(mode=["cubic"], antialias=[0, 1], exclude_outside=[0, 1], cubic_coeff_a=[-0.5]),
    ],
    ids=str,
)
def test_resize(transformation, attrs):
    # With `sizes`, symmetric coordinates fall exactly on pixels, and ONNX Runtime's rounding picks a side by chance.
    has_ties = transformation == "half_pixel_symmetric" and attrs["mode"] == "nearest"
    for target in TARGETS[:2] if has_ties else TARGETS:
        assert_agrees(
            "Resize", floats(2, 3, 7, 10), None, *target, coordinate_transformation_mode=transformation, **attrs
        )


def test_resize_takes_a_scale_at_its_own_precision():
    attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for scale in (0.1, 0.3, 0.6, 0.7, 1.1):
        assert_agrees("Resize", floats(30), None, f32([scale]), **attrs)


def test_resize_picks_the_same_pixels_for_every_pair_of_sizes():
    for size in range(1, 24):
        for length in range(1, 30, 2):
            attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            assert_agrees("Resize", floats(size), None, None, i64([length]), **attrs)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_crops_and_keeps_aspect_ratios(mode):
    x = floats(1, 2, 6, 8)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    assert_agrees("Resize", x, f32([0, 0, -0.2, 0.3, 1, 1, 0.7, 1.4]), None, i64([1, 2, 4, 5]), mode=mode, **crop)
    for policy in ("not_larger", "not_smaller"):
        assert_agrees("Resize", x, None, None, i64([5, 11]), mode=mode, axes=[3, 2], keep_aspect_ratio_policy=policy)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode):
    for attrs in grid(padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1]):
        assert_agrees("GridSample", floats(2, 3, 4, 5), floats(2, 6, 7, 2) * 1.5, mode=mode, **attrs)
        if mode != "cubic":
            assert_agrees("GridSample", floats(1, 2, 3, 4, 5), floats(1, 2, 3, 4, 3), mode=mode, **attrs)


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 1), (2, 4)])
def test_deformable_convolution(group, offset_group):
    inputs = floats(2, 4, 6, 7), floats(6, 4 // group, 3, 2), floats(2, 12 * offset_group, 3, 6), floats(6)
    window = {
        "strides": [2, 1],
        "dilations": [1, 2],
        "pads": [1, 0, 0, 1],
        "group": group,
        "offset_group": offset_group,
    }
    for mask in (None, floats(2, 6 * offset_group, 3, 6)):
        assert_agrees("DeformConv", *inputs, mask, **window)


def test_regions_of_interest():
    x, rois = floats(2, 3, 9, 8), f32([[0, 0, 15, 17], [3, 4, 3.5, 9], [-6, 8, 22, 30]])
    modes = ["half_pixel", "output_half_pixel"]
    for attrs in grid(mode=["avg", "max"], sampling_ratio=[0, 2], coordinate_transformation_mode=modes):
        assert_agrees("RoiAlign", x, rois, i64([1, 0, 1]), output_height=2, output_width=3, spatial_scale=0.5, **attrs)
    assert_agrees("RoiAlign", x, rois, i64([1, 0, 1]), opset=10)
    assert_agrees("MaxRoiPool", x, np.hstack([f32([[1], [0], [1]]), rois]), pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("center_point_box", [0, 1])
def test_non_max_suppression(center_point_box):
    inputs = np.abs(floats(2, 40, 4)), floats(2, 3, 40)
    for limits in ([], [i64([9])], [i64([9]), f32([0.2])], [i64([99]), f32([0.4]), f32([0.1])]):
        assert_agrees("NonMaxSuppression", *inputs, *limits, center_point_box=center_point_box)


def test_ops_that_build_an_image():
    assert_agrees("Col2Im", floats(2, 8, 12), i64([5, 7]), i64([2, 2]), strides=[1, 2])
    assert_agrees(
        "Col2Im", floats(1, 6, 8), i64([2, 9]), i64([1, 3]), strides=[1, 2], dilations=[1, 2], pads=[0, 1, 0, 2]
    )
    for align_corners in (0, 1):
        assert_agrees("AffineGrid", floats(2, 2, 3), i64([2, 1, 4, 5]), align_corners=align_corners)
        assert_agrees("AffineGrid", floats(2, 3, 4), i64([2, 1, 3, 4, 5]), align_corners=align_corners)
    indices = integers(1, 1, 2, 2, low=0, high=4) + i64([[0, 4], [8, 12]])
    assert_agrees("MaxUnpool", floats(1, 1, 2, 2), indices, kernel_shape=[2, 2], strides=[2, 2])
