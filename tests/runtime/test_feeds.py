import io

import ml_dtypes
import numpy as np
import pytest

from compiler.runtime import arrays
from compiler.runtime.arrays import read_arrays, write_arrays
from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled, mismatches


def through(type_):
    return compiled(f"graph(%x: {type_}):\n return %x as y")


def floats(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("type_", "inputs", "message"),
    [
        ("f32[2]", {"X1": floats(2)}, "no tensor named 'X1'. Its inputs are 'x'"),
        ("f32[2]", {}, r"The inputs lack 'x' \(f32\[2\]\)"),
        ("f32[2]", {"x": np.zeros(2)}, r"expects f32\[2\] but got f64\[2\]. Convert it with .astype\('float32'\)"),
        ("f32[2]", {"x": floats(3)}, r"expects f32\[2\] but got f32\[3\]\.$"),
        ("f32[n,2]", {"x": floats(2)}, "lack its batch axis"),
        ("f32[n,8,8,3]", {"x": floats(1, 3, 8, 8)}, "channels-first"),
        ("f32[n,3,8,8]", {"x": floats(1, 8, 8, 3)}, "channels-last"),
        ("f32", {"x": [[1.0], [1.0, 2.0]]}, "is no array"),
        ("f32", {"x": np.zeros(2, "datetime64[s]")}, "which no model takes"),
        ("i32", {"x": [1.5]}, "expects i32 but got f64"),
        ("u8", {"x": [300]}, "do not fit in u8"),
        ("i4", {"x": np.int8([9])}, "do not fit in i4"),
        ("string", {"x": np.array([1, None])}, "objects that are not text"),
        ("sequence<f32>", {"x": floats(2)}, "Give a list"),
        ("sequence<f32[2]>", {"x": [floats(2), floats(3)]}, "Input 'x/1' expects"),
    ],
)
def test_a_wrong_input_gets_one_line(type_, inputs, message):
    with pytest.raises(BadInput, match=message) as caught:
        through(type_).run(inputs)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("type_", "given", "dtype"),
    [
        ("f16", [1, 2.5], np.float16),
        ("u8", [1, 2], np.uint8),
        ("i64", [], np.int64),
        ("f32", np.array([1, 2], ">f4"), np.float32),
    ],
)
def test_python_numbers_and_other_byte_orders_are_taken(type_, given, dtype):
    y = through(type_).run({"x": given}).outputs["y"]
    assert (y.dtype, y.tolist()) == (dtype, list(given))


@pytest.mark.parametrize(
    ("type_", "value", "stored"),
    [
        ("string[2]", np.array(["größe", ""], object), {"x": "<U5"}),
        ("string[]", np.array(b"bytes"), {"x": "<U5"}),
        ("bf16[2]", np.array([1.5, -3], ml_dtypes.bfloat16), {"x": "<f4"}),
        ("i4[2]", np.array([-8, 7], ml_dtypes.int4), {"x": "|i1"}),
        ("sequence<f32>", [floats(n) for n in range(11)], {f"x/{n}": "<f4" for n in range(11)}),
        ("optional<f32>", floats(1), {"x": "<f4"}),
    ],
)
def test_values_pass_through_npz_files(tmp_path, type_, value, stored):
    write_arrays({"x": value}, tmp_path / "in.npz")
    with np.load(tmp_path / "in.npz", allow_pickle=False) as file:
        assert {name: array.dtype.str for name, array in file.items()} == stored
    result = through(type_).run(tmp_path / "in.npz")
    assert mismatches(result, {"y": value}) == []
    result.save(tmp_path / "out.npz")
    assert mismatches(result, tmp_path / "out.npz") == []


def test_an_optional_input_may_be_left_out():
    compilation = compiled("graph(%x: optional<f32[1]>):\n %y = OptionalHasElement(%x)\n return %y")
    assert [bool(compilation.run(inputs).outputs["y"]) for inputs in ({}, {"x": floats(1)})] == [False, True]


def test_an_input_that_nothing_reads_is_noted():
    compilation = compiled("graph(%x: f32[], %spare: f32[]):\n return %x")
    assert compilation.run({"x": 1, "spare": 2}).notes == ["The outputs do not depend on the inputs 'spare'."]


def test_any_name_can_be_saved(tmp_path):
    names = ["file", "allow_pickle", "a/b:0", "/x", "输出", "x.npy"]
    write_arrays(dict.fromkeys(names, floats(1)), tmp_path / "a.npz")
    assert list(read_arrays(tmp_path / "a.npz")) == names


def test_files_that_hold_no_plain_arrays(tmp_path, monkeypatch):
    np.savez(tmp_path / "pickle.npz", x=np.array([{}]))
    np.save(tmp_path / "one.npy", floats(1))
    np.savez_compressed(tmp_path / "big.npz", x=floats(1000))
    for name, message in {
        "pickle.npz": "other than plain",
        "one.npy": "not a whole .npz",
        "no.npz": "Cannot read",
    }.items():
        with pytest.raises(BadInput, match=message):
            read_arrays(tmp_path / name)
    monkeypatch.setattr(arrays, "MAX_TENSOR_BYTES", 1000)
    with pytest.raises(Unsupported, match="over the limit"):
        read_arrays(tmp_path / "big.npz")


def test_a_damaged_file_is_read_rightly_or_is_bad_input():
    np.savez_compressed(buffer := io.BytesIO(), x=np.arange(3))
    whole, refused = buffer.getvalue(), 0
    for place in range(len(whole)):
        try:
            found = read_arrays(io.BytesIO(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]))
            assert all(array.tolist() == [0, 1, 2] for array in found.values())
        except (BadInput, Unsupported):
            refused += 1
    assert refused > 50
