"""Cases in which a runtime, or an easy reading of a format, differs from ONNX's reference."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

import passlens
from compiler.export import onnx_model


def model(text, opset=21, **weights):
    made = parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> main {text}')
    made.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return made


BYTES = {"x": np.full((1, 64), 255, np.uint8)}
WEIGHTS = {"w": np.full((64, 2), 127, np.int8), "one": np.array(1, np.float32)}
INTEGERS = "(uint8[1,64] x) => (int32[1,2] y) { y = MatMulInteger(x, w) }"
DEQUANTIZED = """(uint8[1,64] x) => (float[1,2] y) {
    a = DequantizeLinear(x, one)
    b = DequantizeLinear(w, one)
    y = MatMul(a, b)
}"""


@pytest.mark.parametrize(("text", "backend"), [(INTEGERS, "onnxruntime"), (DEQUANTIZED, "openvino")])
def test_products_of_bytes_do_not_saturate(text, backend):
    result = passlens.load(model(text, **WEIGHTS)).compile(backend=backend).run(BYTES)
    assert result.outputs["y"].tolist() == [[64 * 255 * 127] * 2]


def test_weights_of_seven_bits_stay_on_onnxruntime():
    result = passlens.load(model(INTEGERS, w=np.full((64, 2), -64, np.int8))).compile().run(BYTES)
    assert (result.nodes_by_backend, result.outputs["y"][0, 0]) == ({"onnxruntime": 1}, -64 * 255 * 64)


def test_an_old_resize_that_grows_by_less_than_a_row_keeps_its_rows():
    text = "(float[1,1,7,10] x) => (float[1,1,7,7] y) { y = Resize(x, scales) }"
    old = model(text, 10, scales=np.float32([1, 1, 1.1, 0.7]))
    feeds = {"x": np.arange(70, dtype=np.float32).reshape(1, 1, 7, 10)}
    (wanted,) = onnxruntime.InferenceSession(old.SerializeToString()).run(None, feeds)
    np.testing.assert_array_equal(passlens.load(old).compile().run(feeds).outputs["y"], wanted)


def test_an_old_clip_of_doubles_has_the_bounds_of_floats():
    old, feeds = model("(double[1] x) => (double[1] y) { y = Clip(x) }", 6), {"x": np.array([1e300])}
    assert passlens.load(old).compile().run(feeds).outputs["y"] == ReferenceEvaluator(old).run(None, feeds)[0] < 1e39


def test_a_weight_that_is_an_input_takes_any_shape_that_it_declares():
    defaulted = model("(float[1] x, float[N] w) => (float[N] y) { y = Add(x, w) }", w=np.ones(3, np.float32))
    compilation, x = passlens.load(defaulted).compile(), np.ones(1, np.float32)
    assert compilation.run({"x": x}).outputs["y"].tolist() == [2, 2, 2]
    assert compilation.run({"x": x, "w": np.float32([4, 5])}).outputs["y"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("dtype", "length", "wanted"),
    [(TensorProto.FLOAT, 16, None), (TensorProto.BFLOAT16, 0, [0, 2]), (TensorProto.INT4, 0, [0, 0])],
)
def test_external_data_has_the_length_of_its_type(dtype, length, wanted, tmp_path):
    (tmp_path / "data").write_bytes(bytes([0, 0, 0, 0x40]) * 4)
    made = model("() => (float[2] y) { y = Cast<to=1>(w) }")
    weight = made.graph.initializer.add(name="w", data_type=dtype, dims=[2], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="data")
    weight.external_data.add(key="length", value=str(length))
    (tmp_path / "model.onnx").write_bytes(made.SerializeToString())
    compilation = passlens.load(tmp_path / "model.onnx").compile()
    if wanted:
        assert compilation.run().outputs["y"].tolist() == wanted
    else:
        with pytest.raises(passlens.BadInput, match="needs 8 bytes of 'data', but is given 16"):
            compilation.run()


def test_a_model_with_external_data_can_be_exported_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(onnx_model, "_MOST_INLINE_BYTES", 0)
    weight = np.arange(500, dtype=np.float32)
    compilation = passlens.load(model("(float[500] x) => (float[500] y) { y = Add(x, w) }", w=weight)).compile()
    for _ in range(2):
        compilation.export("big.onnx")
    assert (tmp_path / "big.onnx.data").stat().st_size == weight.nbytes
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load("big.onnx").graph.initializer[0]), weight)
