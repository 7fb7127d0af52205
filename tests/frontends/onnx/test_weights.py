import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import passlens
from compiler.ir.verifier import FaultKind
from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled, model_of

DATA = np.float32([1, 2, 3, 4])


def with_weight(weight):
    model = model_of("g () => (double[4] y) { [use] y = Cast <to = 11> (w) }")
    model.graph.initializer.append(weight)
    return model


def saved(folder, data_type=TensorProto.FLOAT, **place):
    weight = TensorProto(name="w", data_type=data_type, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in place.items():
        weight.external_data.add(key=key, value=str(value))
    (folder / "m.onnx").write_bytes(with_weight(weight).SerializeToString())
    return folder / "m.onnx"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model/sub").mkdir(parents=True)
    (tmp_path / "outside.bin").write_bytes(DATA.tobytes())
    (tmp_path / "model/w.bin").write_bytes(DATA.tobytes())
    (tmp_path / "model/sub/w.bin").write_bytes(b"12345" + DATA.tobytes() + b"more")
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "outside.bin")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "place",
    [
        {"location": "w.bin"},
        {"location": "sub/w.bin", "offset": 5, "length": 16},
        {"location": "sub\\w.bin", "offset": 5},
    ],
)
def test_external_data_is_read(folder, place):
    np.testing.assert_array_equal(compiled(saved(folder, **place)).run().outputs["y"], DATA)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.int4])
def test_external_data_of_types_that_numpy_lacks(folder, dtype):
    packed = numpy_helper.from_array(DATA.astype(dtype))
    (folder / "w.bin").write_bytes(packed.raw_data)
    np.testing.assert_array_equal(compiled(saved(folder, packed.data_type, location="w.bin")).run().outputs["y"], DATA)


def test_a_download_cache_links_model_and_data_into_one_store(folder, tmp_path):
    name, store = saved(folder, location="data").name, folder.rename(tmp_path / "blobs")
    for view in (tmp_path / "snapshots/main", tmp_path / "elsewhere"):
        view.mkdir(parents=True)
        (view / "model.onnx").symlink_to(store / name)
        (view / "data").symlink_to(store / "w.bin")
    np.testing.assert_array_equal(compiled(tmp_path / "snapshots/main/model.onnx").run().outputs["y"], DATA)
    with pytest.raises(passlens.BadInput, match="outside the model's folder"):
        compiled(tmp_path / "elsewhere/model.onnx").run()


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"location": "absent.bin"}, "'absent.bin' is not beside the model"),
        ({"location": "sub"}, "is not beside the model"),
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "..\\outside.bin"}, "outside the model's folder"),
        ({"location": "{parent}/outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "w.bin", "offset": 1}, "cut off"),
        ({"location": "w.bin", "offset": -4}, "cut off"),
        ({"location": "w.bin", "length": 8}, "needs 16 bytes"),
        ({"location": "w.bin", "offset": "x"}, "cannot be read"),
        ({"location": "w\0.bin"}, "cannot be read"),
    ],
)
def test_data_that_cannot_be_had_is_marked_and_named_by_a_run(folder, place, message):
    compilation = compiled(saved(folder, **place | {"location": place["location"].format(parent=folder.parent)}))
    assert compilation.failure is None
    assert [fault.kind for fault in compilation.stage(0).faults] == [FaultKind.MISSING_WEIGHTS]
    with pytest.raises(BadInput, match=f"Cast 'use' reads the weight 'w'.*{message}"):
        compilation.run()


def test_a_model_in_memory_reads_no_file(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(BadInput, match="no folder to look in"):
        compiled(saved(folder, location="w.bin").read_bytes()).run()


def test_data_that_shrinks_after_opening_is_named(folder):
    model = passlens.load(saved(folder, location="w.bin"))
    (folder / "w.bin").write_bytes(b"1234")
    with pytest.raises(BadInput, match="has changed since"):
        model.compile().run()


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"data_type": 1, "dims": [4], "raw_data": b"123"}, BadInput, "tensor 'w' is corrupt"),
        ({"data_type": 1, "dims": [4], "float_data": [1]}, BadInput, "tensor 'w' is corrupt"),
        ({"data_type": 1, "dims": [-4]}, BadInput, "shape is impossible"),
        ({"data_type": 999, "dims": [4]}, BadInput, "number 999, is unknown"),
        ({"data_type": 1, "dims": [2**40]}, Unsupported, "over the limit"),
    ],
)
def test_a_broken_weight_is_named_by_a_run(fields, error, message):
    with pytest.raises(error, match=message):
        compiled(with_weight(TensorProto(name="w", **fields))).run()
