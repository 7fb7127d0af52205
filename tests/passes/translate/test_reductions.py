import numpy as np

from tests.support.tensorflow_cases import (
    BFLOAT16,
    assert_translates,
    bools,
    case,
    each,
    f32,
    fixed,
    floats,
    i32,
    ints,
    tf,
)

X = floats(2, 3, 4)
TIES = ints(3, 6, low=0, high=2).astype(np.float32)
NUMERIC = ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm")

REDUCTIONS = [
    *(case(op, X, axes, keep_dims=keep) for op in NUMERIC for axes, keep in (([0, -1], True), (1, False), ([], False))),
    *(case(op, ints(3, 5), [1]) for op in NUMERIC),
    *(case(op, ints(2, 5, low=60, high=120, dtype="i1"), [1]) for op in ("Sum", "Mean", "Max")),
    *(case(op, floats(2, 0), [1]) for op in ("Sum", "Mean", "Prod", "Max", "Min")),
    case("Mean", ints(3), []),
    case("Mean", floats(2, 5, low=200, high=300, dtype="f2"), [1]),
    case("Sum", floats(2, 5, dtype=BFLOAT16), [1]),
    case("Sum", floats(), []),
    *(case(op, bools(4, 2, 2), axes) for op in ("All", "Any") for axes in ([1, 2], -1, [])),
    *(case(op, bools(2, 0), [1], keep_dims=True) for op in ("All", "Any")),
    *(case(op, TIES, fixed(axis)) for op in ("ArgMax", "ArgMin") for axis in (0, -1)),
    case("ArgMax", bools(3, 4), fixed(1), output_type="int32"),
    *(
        case(op, X, fixed(-2), exclusive=exclusive, reverse=reverse)
        for op in ("Cumsum", "Cumprod", "CumulativeLogsumexp")
        for exclusive in (False, True)
        for reverse in (False, True)
    ),
    case("Cumsum", ints(2, 4), 1),
    case("Cumprod", ints(2, 4), fixed(1)),
    case("TopKV2", TIES, 4),
    case("TopKV2", ints(2, 2, 5, dtype="i8"), 2, index_type="int64"),
    case("TopK", TIES, k=2, answer=lambda x: tf.math.top_k(x, 2)),
    case("InTopKV2", f32([[1, 1, 0], [0, 2, 1], [0, 2, 1], [3, 2, np.nan], [1, 2, 3]]), i32([1, 2, 1, 0, 5]), 1),
    case("InTopK", TIES, i32([0, 3, 5]), k=2),
]

ROWS, SORTED, UNSORTED = floats(6, 3), i32([0, 0, 2, 2, 2, 4]), i32([3, 0, -1, 3, 1, 0])
KINDS = ("Sum", "Prod", "Max", "Min")
SEGMENTS = [
    *(case(f"Segment{kind}", ROWS, SORTED) for kind in (*KINDS, "Mean")),
    *(case(f"UnsortedSegment{kind}", ROWS, UNSORTED, 5) for kind in KINDS),
    *(case(f"Segment{kind}V2", ROWS, SORTED, 6, xla=True) for kind in KINDS),
    case("SegmentMean", ints(6, 2), fixed(SORTED)),
    case("UnsortedSegmentMax", ints(6, dtype="i1"), UNSORTED, 5),
    case("UnsortedSegmentMin", floats(6, dtype="f2"), UNSORTED, 5),
    case("UnsortedSegmentSum", X, UNSORTED.reshape(2, 3), 4),
    case("UnsortedSegmentSum", X, i32(1), 3),
    *(case(f"SparseSegment{kind}", ROWS, i32([5, 0, 0, 1, 3, 2]), SORTED) for kind in ("Sum", "Mean", "SqrtN")),
    *(
        case(f"SparseSegment{kind}WithNumSegments", ROWS, i32([5, 0, 1]), i32([0, 2, 2]), 5)
        for kind in ("Sum", "Mean", "SqrtN")
    ),
    case("Bincount", i32([1, 1, 7, 3]), 5, fixed(floats(4))),
    case("Bincount", i32([[1, 1], [7, 3]]), 5, fixed(ints(0))),
    case("DynamicPartition", ROWS, i32([2, 0, 2, 2, 0, 3]), num_partitions=4),
    case("DynamicPartition", X, ints(2, 3, low=0, high=1), num_partitions=2),
    case("DynamicPartition", ROWS, i32(1), num_partitions=2),
    case("DynamicStitch", (i32([3, 0, 3]), i32(1), i32([[2, 0]])), (floats(3, 2), floats(2), floats(1, 2, 2))),
    case("ParallelDynamicStitch", (fixed([2, 0]), fixed([1])), (ints(2), ints(1))),
    case("Unique", i32([4, 1, 4, 9, 1])),
    case("UniqueWithCounts", f32([4, 1, 4, 9, 1, 4]), out_idx="int64"),
    case("ListDiff", [0, 1, 2, 3, 1], [3, 0]),
]

MATRICES = [
    *(
        case("MatMul", floats(3, 3), floats(3, 3, seed=1), transpose_a=a, transpose_b=b)
        for a in (False, True)
        for b in (False, True)
    ),
    *(case("MatMul", ints(2, 3, dtype=dtype), ints(3, 4, dtype=dtype)) for dtype in ("i4", "f8", "f2", BFLOAT16)),
    case("SparseMatMul", floats(3, 2), ints(3, 4, dtype=BFLOAT16), transpose_a=True, b_is_sparse=True),
    case("BatchMatMul", X, floats(2, 5, 4), adj_y=True),
    case("BatchMatMulV2", floats(2, 1, 4, 3), floats(5, 4, 2), adj_x=True),
    case("BatchMatMulV3", X, floats(4, 2), Tout="float32"),
    case("BatchMatMulV3", ints(2, 3, low=50, high=99, dtype="i1"), ints(3, 2, dtype="i1"), Tout="int32", xla=True),
    case("Einsum", (X, floats(4, 5, 2)), equation="abc,cde->abde"),
    case("Einsum", (floats(2, 5, 3, 4), floats(5, 4, 2)), equation="...ij,...jk->...ki"),
    case("Einsum", (floats(3, 3),), equation="ii->i"),
    case("Einsum", (X, floats(2, 4)), equation="aAb,ab->A"),
    *(case("MatrixBandPart", X, below, above) for below, above in ((-1, 0), (1, 2), (0, -1))),
    case("MatrixDiag", floats(2, 3)),
    *(case(op, floats(2, 3), fixed(0), fixed(-1), fixed(-1), 7.0) for op in ("MatrixDiagV2", "MatrixDiagV3")),
    case("MatrixDiagPart", X),
    case("MatrixSetDiag", X, floats(2, 3)),
    *(case(op, floats(4, 2), floats(2), fixed(0)) for op in ("MatrixSetDiagV2", "MatrixSetDiagV3")),
    case("Diag", floats(2, 3)),
    case("DiagPart", floats(2, 3, 2, 3)),
    case("Cross", floats(2, 3), floats(2, 3, seed=1)),
    *(case(op, floats(2, 4, 2), fixed(0), 0.0) for op in ("MatrixDiagPartV2", "MatrixDiagPartV3")),
]


@each([*REDUCTIONS, *SEGMENTS, *MATRICES])
def test_gives_tensorflows_answer(case):
    assert_translates(case)
