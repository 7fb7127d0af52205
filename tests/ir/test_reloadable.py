import os
import weakref

import numpy as np
import onnx
import pytest

import passlens
from compiler.ir import reloadable

WEIGHT = np.random.default_rng(0).normal(size=(600, 500)).astype(np.float32)


@pytest.fixture
def model(tmp_path):
    """MatMul(x, Transpose(w)), with w in external data."""
    b = passlens.Builder()
    graph = b.finish(y=b.op("MatMul", b.input("x", "f32[1,500]"), b.op("Transpose", b.constant(WEIGHT))))
    proto = passlens.load(graph).compile().to_onnx(0)
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    return passlens.load(tmp_path / "model.onnx")


def test_a_big_external_weight_folds_without_being_read_and_gives_the_right_answer(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(np, "fromfile", None)
        compilation = model.compile()
        assert [node.op for node in compilation.stage(-1).graph.nodes.values()] == ["MatMul"]
    x = np.ones((1, 500), np.float32)
    for backend in ("numpy", "onnxruntime"):
        np.testing.assert_allclose(compilation.run({"x": x}, backend=backend).outputs["y"], x @ WEIGHT.T, atol=1e-4)


def test_its_data_goes_once_nothing_uses_it(model, monkeypatch):
    monkeypatch.setattr(reloadable, "_KEPT_BYTES", 0)
    (weight,) = model.graph.constants.values()
    array = weight.array
    assert weight.array is array
    seen = weakref.ref(array)
    del array
    assert reloadable.Reloadable(weight.dtype, (1,), lambda: np.ones(1, np.float32)).array == 1
    assert seen() is None
    np.testing.assert_array_equal(weight.array, WEIGHT)


def test_data_that_has_changed_since_opening_is_refused(model, tmp_path):
    (tmp_path / "weights").write_bytes((-WEIGHT).tobytes())
    os.utime(tmp_path / "weights", ns=(1, 1))
    with pytest.raises(passlens.PasslensError, match="'weights' has changed since the model was opened"):
        model.compile().run()
