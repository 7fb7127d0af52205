import numpy as np
import pytest

from tests.backends.numpy.one_node import assert_agrees, assert_same, f32, floats, grid, i64, integers, ours, strings

FAR = 2**63 - 1


def test_slices_with_every_kind_of_bound():
    for start in (-FAR, -7, -2, 0, 3, 9):
        for end in (-FAR, -7, -1, 0, 2, 9):
            for step in (1, 2, -1, -3):
                assert_agrees("Slice", floats(2, 5), i64([start]), i64([end]), i64([-1]), i64([step]))
    assert_agrees("Slice", floats(4, 5), opset=9, starts=[1], ends=[FAR])


@pytest.mark.parametrize("shape", [[0, -1], [-1], [0, 0, 2, 2], [4, 0, -1]])
def test_reshape(shape):
    assert_agrees("Reshape", floats(2, 3, 4), i64(shape))


def test_squeezes():
    for axes in ([], [i64([-1])], [i64([2, 0])]):
        assert_agrees("Squeeze", floats(1, 3, 1), *axes)
    assert ours("Squeeze", floats(1, 3, 1), i64([]))[0].shape == (1, 3, 1)
    assert_agrees("Unsqueeze", floats(2, 3), i64([-1, 0, 2]))
    assert_agrees("Unsqueeze", floats(2, 3), opset=11, axes=[3, 0])


def test_splits():
    assert_agrees("Split", floats(2, 7), outputs=3, axis=-1, num_outputs=3)
    assert_agrees("Split", floats(7), i64([0, 5, 2]), outputs=3)
    assert_agrees("Split", floats(6), outputs=2, opset=11)
    for attrs in grid(axis=[0, -1], keepdims=[0, 1]):
        for split in (None, i64([1, 4])):
            assert_agrees("SplitToSequence", floats(5, 5), split, **attrs)
    assert_agrees("SplitToSequence", floats(5, 5), i64(2))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads(mode):
    for pads in ([0, 2, 1, 3], [1, -1, 0, 2], [-1, 0, -1, -2]):
        assert_agrees("Pad", floats(4, 5), i64(pads), f32(7), mode=mode)
    assert_agrees("Pad", integers(4, 5), i64([1, 2]), None, i64([-1]), mode=mode)


def test_rearrangements():
    for axis in (0, 2, 3, -1):
        assert_agrees("Flatten", floats(2, 3, 4), axis=axis)
    for mode in ("DCR", "CRD"):
        assert_agrees("DepthToSpace", floats(2, 8, 2, 3), blocksize=2, mode=mode)
    assert_agrees("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2)
    assert_agrees("Expand", floats(3, 1), i64([2, 1, 4]))
    assert_agrees("Tile", floats(3, 2), i64([2, 0]))
    assert_agrees("CenterCropPad", floats(5, 4, 3), i64([2, 7]), axes=[0, -2])
    assert_agrees("ReverseSequence", floats(3, 4, 2), i64([1, 4, 3]), batch_axis=0, time_axis=1)
    assert_agrees("Trilu", floats(2, 3, 4), i64(-1), upper=0)


def test_gathers():
    assert_agrees("Gather", floats(3, 4), i64(-1), axis=1)
    assert_agrees("Gather", floats(3, 4), i64(np.zeros((2, 0))))
    assert_agrees("GatherElements", floats(3, 4, 5), integers(2, 6, 3, low=-4, high=4), axis=1)
    assert_agrees("GatherND", floats(3, 4), i64([2, -1]))
    assert_agrees("GatherND", floats(2, 3, 4, 5), integers(2, 3, 6, 1, low=-4, high=4), batch_dims=2)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_combine_repeated_indices(reduction):
    assert_agrees("ScatterND", floats(3, 4), i64([[0], [-1], [0]]), floats(3, 4, seed=1), reduction=reduction)
    indices = integers(2, 6, low=-4, high=4)
    assert_agrees("ScatterElements", floats(3, 4), indices, floats(2, 6), axis=1, reduction=reduction)


def test_searches():
    for attrs in grid(axis=[0, -1], largest=[0, 1]):
        assert_agrees("TopK", integers(5, 6, low=0, high=3), i64([3]), outputs=2, **attrs)
    for attrs in grid(axis=[None, 0, -1], sorted=[0, 1]):
        assert_agrees("Unique", integers(6, 3, low=0, high=2), outputs=4, **attrs)
    assert_agrees("NonZero", integers(3, 4, low=0, high=2))
    assert_agrees("Compress", floats(3, 4), np.array([False, True, True]), axis=-1)


def test_generators():
    assert_agrees("OneHot", i64([[0, -1], [5, 2]]), i64(3), f32([-1, 4]), axis=1)
    assert_agrees("OneHot", f32([1, 2]), f32([3]), f32([0, 1]))
    assert_agrees("Range", i64(10), i64(-3), i64(-4))
    assert_agrees("Range", f32(0), f32(1), f32(0.15))
    assert_agrees("Range", np.int32(3), np.int32(1), np.int32(1))
    assert_agrees("ConstantOfShape", i64([]), value=i64([3]))
    assert_agrees("EyeLike", floats(3, 4), k=-1, dtype=7)
    assert_agrees("Shape", floats(2, 3, 4), start=-2, end=9)


def test_sequences():
    items = [floats(2), floats(2, seed=1), floats(2, seed=2)]
    for position in (None, i64(0), i64(-1), i64(2)):
        assert_agrees("SequenceInsert", items, floats(5), position)
        assert_agrees("SequenceErase", items, position)
    assert_agrees("SequenceInsert", items, floats(5), i64(3))
    assert_agrees("SequenceAt", items, i64(-3))
    assert_agrees("ConcatFromSequence", items, axis=-1, new_axis=1)
    assert len(items) == 3


def test_strings():
    assert_agrees("StringConcat", strings([["a"], ["bc"]]), strings(["", "d"]))
    assert_agrees("StringConcat", strings("a"), strings("b"))
    assert_agrees("StringSplit", strings(["a,b,,c", "d"]), outputs=2, delimiter=",", maxsplit=2)


def test_the_normalizer_drops_only_whole_stopwords_and_keeps_accents():
    found = ours("StringNormalizer", strings([["The", "the café", ""]]), stopwords=["THE"], case_change_action="UPPER")
    assert_same(found, [strings([["THE CAFÉ", ""]])])


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "expected"),
    [
        ("Gather", [i64(1)], {}, "batch"),
        ("Gather", [i64(2)], {}, None),
        ("Slice", [i64([1]), i64([3])], {}, ["batch", None]),
        ("Concat", [i64([7])], {"axis": 0}, [4, "batch", None, 7]),
        ("Unsqueeze", [i64([0])], {}, [[4, "batch", None]]),
        ("Squeeze", [], {}, [4, "batch", None]),
        ("Reshape", [i64([-1, 1])], {}, [[4], ["batch"], [None]]),
        ("Flatten", [], {"axis": 0}, [[4, "batch", None]]),
        ("Transpose", [], {}, [4, "batch", None]),
        ("Expand", [i64([2, 1])], {}, [[4, "batch", None]] * 2),
        ("Tile", [i64([2])], {}, [4, "batch", None] * 2),
        ("Split", [i64([3])], {}, [4, "batch", None]),
        ("Identity", [], {}, [4, "batch", None]),
    ],
)
def test_symbolic_sizes_pass_through(op, operands, attrs, expected):
    (result,) = ours(op, np.array([4, "batch", None], object), *operands, **attrs)
    assert result.dtype == object
    assert result.tolist() == expected
