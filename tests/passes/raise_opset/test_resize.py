import pytest
from onnx import parser

from compiler.errors import Unsupported
from tests.backends.numpy.one_node import assert_same, f32, floats, grid, i64, onnx_model, theirs
from tests.passes.raise_opset.raising import assert_model_raises, assert_raises, assert_stays_pinned, ops_of

IMAGE = floats(1, 2, 5, 7)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample(mode):
    scales = [1.0, 1.0, 2.0, 1.7]
    assert_raises("Upsample", IMAGE, opset=7, mode=mode, scales=scales)
    assert_raises("Upsample", IMAGE, f32(scales), opset=9, mode=mode)
    expected = theirs("Upsample", IMAGE, opset=7, mode=mode, scales=scales)
    first_mode = mode.replace("linear", "bilinear")
    assert_raises("Upsample", IMAGE, opset=1, mode=first_mode, height_scale=2.0, width_scale=1.7, expected=expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("scales", "nodes"), [("2.0, 1.7", 1), ("0.6, 0.75", 1), ("0.6, 1.7", 2)])
def test_the_first_resize(mode, scales, nodes):
    model = parser.parse_model(f"""
        <ir_version: 5, opset_import: ["": 10]>
        old (float[1,2,5,7] x) => (float[1,2,?,?] y) <float[4] scales = {{1, 1, {scales}}}> {{
            y = Resize<mode = "{mode}">(x, scales)
        }}""")
    assert ops_of(assert_model_raises(model, {"x": IMAGE})).count("Resize") == (nodes if mode == "nearest" else 1)
    assert_raises("Resize", IMAGE, f32([1, 1, *map(float, scales.split(","))]), opset=10, mode=mode)


@pytest.mark.parametrize(
    "attrs", grid(mode=["nearest", "cubic"], coordinate_transformation_mode=[None, "align_corners"]), ids=str
)
def test_resize_of_opset_11(attrs):
    assert_raises("Resize", IMAGE, f32([]), f32([]), i64([1, 2, 9, 4]), opset=11, **attrs)
    assert_raises("Resize", IMAGE, f32([]), f32([1, 1, 2, 0.5]), opset=12, **attrs)


def test_resize_with_tensorflows_nearest_pixels():
    inputs = IMAGE, f32([]), f32([]), i64([1, 2, 9, 4])
    attrs = {"opset": 11, "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    assert_raises("Resize", *inputs, nearest_mode="floor", **attrs)
    compilation = assert_stays_pinned("tf_half_pixel_for_nn", "Resize", *inputs, **attrs)
    feeds = onnx_model("Resize", *inputs)[1]
    for backend in ("numpy", "onnxruntime"):
        assert_same(list(compilation.run(feeds, backend=backend).outputs.values()), theirs("Resize", *inputs, **attrs))
    with pytest.raises(Unsupported, match="Resize@11"):
        compilation.to_onnx()
