import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.tensorflow_cases import assert_translates, bools, case, each, f32, fixed, floats, i32, ints, tf

X = floats(2, 3, 4)
WORDS = np.array([["a", "b"], ["", "né"]], object)

PLUMBING = [
    *(case(op, X) for op in ("Identity", "Snapshot", "DeepCopy", "GuaranteeConst", "_EagerConst")),
    *(case(op, X) for op in ("StopGradient", "PreventGradient", "DebugGradientIdentity")),
    *(case(op, X, message="no") for op in ("CheckNumerics", "CheckNumericsV2")),
    *(case(op, X, shape=[2, None, 4]) for op in ("EnsureShape", "PlaceholderWithDefault")),
    case("IdentityN", (X, WORDS, fixed(3))),
]

SHAPES = [
    *(case(op, X) for op in ("Shape", "Size", "Rank", "ZerosLike", "OnesLike")),
    *(case(op, floats()) for op in ("Shape", "Size", "Rank")),
    case("Shape", X, out_type="int64"),
    case("ShapeN", (X, floats(5))),
    case("ZerosLike", WORDS),
    case("OnesLike", bools(2)),
    *(case("Reshape", X, target) for target in ([4, -1], [-1])),
    case("Reshape", floats(2, 0), [0, 5]),
    case("Reshape", floats(1, 1), []),
    *(case("ExpandDims", X, axis) for axis in (0, -1, [2])),
    *(case("Squeeze", floats(1, 3, 1), squeeze_dims=axes) for axes in ([], [-1], [0, 2])),
    *(case(op, X, fixed([2, 0, 1])) for op in ("Transpose", "ConjugateTranspose")),
    case("Transpose", X, fixed([-1, 1, 0])),
    case("InvertPermutation", i32([2, 0, 3, 1])),
    case("BroadcastTo", floats(3, 1), [2, 3, 4]),
    case("BroadcastArgs", i32([3, 1]), i32([2, 1, 0])),
    *(case("BroadcastGradientArgs", i32(first), i32([2, 1, 4])) for first in ([3, 1], [2, 1, 4], [1, 4], [])),
    case("Tile", X, [2, 1, 3]),
    case("Tile", bools(2), [0]),
    case("Fill", [2, 3], 1.5),
    case("Fill", [], True),
    *(case("Range", *bounds) for bounds in ((2, 11, 3), (5, -3, -2), (4, 4, 1), (0.0, 1.0, 0.1), (3.0, 0.2, -0.7))),
    case("Range", 0.0, 500.0, 0.1),
    *(case("LinSpace", -1.0, 2.0, count) for count in (1, 7)),
    *(case("OneHot", i32([[0, 3, -1], [4, 2, 1]]), 4, 5.0, -1.0, axis=axis) for axis in (-1, 0, 1)),
    case("OneHot", ints(3, low=0, high=3, dtype="u1"), 3, True, False),
]

JOINING = [
    *(case("ConcatV2", (X, X * 2, -X), fixed(axis)) for axis in (0, -1)),
    case("ConcatV2", (WORDS, WORDS[:0]), fixed(0)),
    case("Concat", fixed(1), (X, floats(2, 1, 4))),
    case("ParallelConcat", (floats(1, 3), floats(1, 3, seed=1)), shape=[2, 3], static_only=True),
    *(case("Pack", (X, -X), axis=axis) for axis in (0, 2, -1)),
    case("ConcatOffset", -1, ([2, 3], [2, 4], [2, 1])),
    case("Pack", (1, 2, 3)),
    *(case("Unpack", X, num=X.shape[axis], axis=axis) for axis in (0, -2)),
    case("Split", fixed(-1), X, num_split=2),
    case("Split", fixed(0), X, num_split=1),
    *(case("SplitV", X, sizes, fixed(2), num_split=3) for sizes in ([1, 0, 3], [1, -1, 1])),
]

PADDING = [
    case("Pad", X, [[1, 0], [0, 2], [3, 1]]),
    case("Pad", ints(2, dtype="u1"), [[1, 2]]),
    case("PadV2", X, [[0, 0], [1, 2], [0, 1]], -7.0),
    case("PadV2", bools(2), [[1, 2]], True),
    case("MirrorPad", X, [[1, 0], [2, 2], [0, 3]], mode="REFLECT"),
    case("MirrorPad", X, [[2, 0], [0, 0], [1, 4]], mode="SYMMETRIC"),
]

SLICING = [
    case("Slice", X, [1, 0, 1], [1, -1, 2]),
    case("Slice", X, [0, 3, 2], [-1, 0, -1]),
    case("Slice", X, [0, 0, 0], [-1, -1, -1]),
    case("StridedSlice", X, [0, -1, 3], [2, -9, 0], [1, -1, -2]),
    case("StridedSlice", X, [-9], [-20], [-1]),
    case("StridedSlice", X, [-1, 1], [0, 2], [1, 1], shrink_axis_mask=3),
    case("StridedSlice", X, [0, 0, 1, -2], [0, 0, 0, 0], [1] * 4, new_axis_mask=5, ellipsis_mask=2, shrink_axis_mask=8),
    case("StridedSlice", X, [1, 1], [1, 1], [-1, 2], begin_mask=1, end_mask=3),
    case("StridedSlice", X, [1, 1], [0, 0], [1, 1], begin_mask=3, end_mask=3, shrink_axis_mask=3, new_axis_mask=2),
    *(case("ReverseV2", X, axes) for axes in ([0, -1], [])),
    case("Reverse", X, fixed([False, True, True])),
    case("ReverseSequence", X, i32([3, 0]), seq_dim=1),
    case("ReverseSequence", X, i32([2, 1, 0, 2]), seq_dim=0, batch_dim=2),
    case("Roll", X, [1, -6, 2], fixed([0, -1, 2])),
]

PLACES = i32([[1, 2], [0, 0], [1, 2]])
GATHERS = [
    case("Gather", X, i32([[1, 0], [1, 1]])),
    *(case("GatherV2", X, indices, fixed(-2)) for indices in (i32(2), i32([[2, 0], [1, 1]]), ints(0))),
    *(case("GatherV2", X, ints(2, 5, 2, low=0, high=2), fixed(axis), batch_dims=1) for axis in (1, 2)),
    case("GatherV2", X, ints(2, 3, 2, low=0, high=3), fixed(-1), batch_dims=-1),
    case("GatherV2", X, i32([2, 0]), fixed(1), batch_dims=1),
    case("GatherV2", floats(2, 3, 4, 5), i32([3, 0]), fixed(2), batch_dims=1),
    *(case("GatherNd", X, indices) for indices in (PLACES, i32([1, 2, 3]))),
    case("GatherNd", X, fixed(ints(2, 0))),
    case("ScatterNd", PLACES, floats(3, 4), [2, 3, 4]),
    case("ScatterNd", i32([[2], [0]]), f32([5, 6]), [4]),
    *(case(f"TensorScatter{kind}", X, PLACES, floats(3, 4)) for kind in ("Add", "Sub", "Max", "Min")),
    case("TensorScatterUpdate", X, PLACES[:2], floats(2, 4)),
    case("SparseToDense", i32([[0, 1], [1, 2]]), [2, 3], floats(2), -1.0),
    case("SparseToDense", i32([1, 3]), [5], 7, 0),
]


@each([*PLUMBING, *SHAPES, *JOINING, *PADDING, *SLICING, *GATHERS])
def test_gives_tensorflows_answer(case):
    assert_translates(case)


@given(st.data())
def test_strided_slice_with_any_masks(data):
    count = data.draw(st.integers(1, 4))
    bounds = [data.draw(st.lists(st.integers(-5, 5), min_size=count, max_size=count)) for _ in range(2)]
    steps = data.draw(st.lists(st.sampled_from([1, 2, -1, -3]), min_size=count, max_size=count))
    masks = {
        f"{name}_mask": data.draw(st.integers(0, 2**count - 1)) for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    masks["ellipsis_mask"] = data.draw(st.sampled_from([0, *(2**index for index in range(count))]))
    sliced = case("StridedSlice", floats(3, 4, 5, 6), *bounds, steps, **masks)
    try:
        assert sliced.expected
    except (ValueError, tf.errors.InvalidArgumentError):
        assume(False)
    assert_translates(sliced)
