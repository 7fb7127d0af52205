import numpy as np

from compiler.passes.translate.unary import SAME_IN_ONNX
from tests.support.tensorflow_cases import BFLOAT16, assert_translates, bools, case, each, f32, fixed, floats, i32, ints

X, Y = floats(2, 3, 4), floats(3, 1)
SPECIAL = f32([0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -1.0, 1.0, np.inf, -np.inf, np.nan])
TINY = f32([1e-30, -1e-12, 3e-8, 1e-5, -2e-3, 0.3, 40.0])
TOPS, BOTTOMS = i32([[7], [-7], [6], [-6], [0], [2**31 - 1], [1 - 2**31]]), i32([2, -2, 3, -3, 1])
HUGE = np.array([2**62 + 3, -(2**62) - 5], np.int64)
WORDS = np.array(["a", "", "né"], object)

UNARY = [
    *(case(op, X) for op in (*SAME_IN_ONNX, "Rsqrt", "Reciprocal", "Inv", "Square", "Erfc")),
    *(case(op, SPECIAL) for op in ("Round", "Rint", "Sign", "IsNan", "IsInf", "IsFinite", "Log1p", "Expm1", "Floor")),
    *(case(op, TINY, relative=True) for op in ("Log1p", "Expm1")),
    *(case(op, ints(6, dtype=dtype)) for op in ("Abs", "Neg", "Sign", "Square") for dtype in ("i1", "i8")),
    *(case(op, floats(6, dtype=dtype)) for op in ("Sin", "Rsqrt", "Tanh") for dtype in ("f2", "f8", BFLOAT16)),
    case("Round", ints(4)),
    case("Invert", ints(4)),
    *(case("Cast", f32([-2.7, -0.5, 0, 0.5, 1.5, 99.9]), DstT=to) for to in ("int32", "bool", "half", "bfloat16")),
    *(case("Cast", i32([-300, -1, 0, 129, 70000]), DstT=to) for to in ("uint8", "int8", "int64", "float32", "int32")),
    case("Cast", bools(4), DstT="float64"),
    case("Cast", floats(4), DstT="float64", Truncate=True),
    case("StringToNumber", np.array(["-20", "7"], object), out_type="int32"),
    case("StringToNumber", np.array(["-2.5", "1e3"], object)),
    case("AsString", ints(2, 2)),
    case("AsString", bools(4)),
]

DIVISIONS = ("Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod")
BINARY = [
    *(case(op, X, Y) for op in ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference")),
    *(case(op, TOPS, BOTTOMS) for op in DIVISIONS),
    *(case(op, HUGE, np.array(7, np.int64)) for op in DIVISIONS),
    *(case(op, f32([[7.5], [-7.5], [6], [0]]), f32([2, -2, 0.75])) for op in DIVISIONS),
    *(case(op, ints(9, low=-99, high=99, dtype="i1"), np.array(-7, "i1")) for op in ("FloorDiv", "FloorMod", "Mul")),
    case("FloorDiv", ints(5, low=0, high=250, dtype="u1"), np.array(7, "u1")),
    case("AddV2", ints(5, low=100, high=250, dtype="u1"), np.array(200, "u1")),
    case("AddV2", floats(5, dtype=BFLOAT16), floats(1, dtype=BFLOAT16)),
    case("Add", WORDS, WORDS[:1]),
    case("Pow", X, f32([2, 3, 0.5, -1])),
    case("Pow", ints(4), i32([0, 1, 2, 5])),
    case("Pow", ints(4, dtype="i1"), np.array(3, "i1")),
    *(case(op, f32([[0], [2], [np.inf]]), f32([0, 3, -1])) for op in ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy")),
    case("Xlog1py", f32([[0], [2]]), f32([0, 3, -1])),
    case("Atan2", SPECIAL[:, None], SPECIAL),
    case("AddN", (X, X * 2, -X)),
    case("AddN", (ints(3), ints(3, seed=1), ints(3, seed=2))),
    case("AccumulateNV2", (X, X * 2), shape=X.shape),
    case("ClipByValue", X, -0.5, 1.0),
    case("ClipByValue", ints(5), ints(5, high=0), ints(5, low=0)),
    *(case(op, ints(6), ints(6, seed=1)) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    *(
        case(op, ints(5, 1, low=-99, high=99, dtype=dtype), np.array([0, 1, 5, 7, 100], dtype))
        for op in ("LeftShift", "RightShift")
        for dtype in ("i1", "u1", "i4")
    ),
]

COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual")
LOGIC = [
    *(case(op, SPECIAL[:, None], SPECIAL) for op in COMPARISONS),
    *(case(op, ints(3, 4, dtype="i2"), ints(4, dtype="i2")) for op in COMPARISONS),
    case("Equal", WORDS, WORDS[::-1]),
    case("Equal", bools(4), bools(4, seed=1)),
    case("NotEqual", ints(3), ints(4), incompatible_shape_error=False, static_only=True),
    case("ApproximateEqual", f32([0, 0.25, 0.5, -1]), f32([0, 0, 0, 0]), tolerance=0.5),
    *(case(op, bools(3, 4), bools(4)) for op in ("LogicalAnd", "LogicalOr")),
    case("LogicalNot", bools(4)),
    *(case("Select", bools(*shape), floats(3, 3), floats(3, 3, seed=1)) for shape in ((), (3,), (3, 3))),
    case("SelectV2", bools(3), floats(3, 3), floats(3, 1)),
    case("SelectV2", bools(3), bools(3, seed=1), bools(3, seed=2)),
    case("Where", bools(2, 3, 4)),
    case("Where", SPECIAL),
    *(case(op, i32([[1, 3, 3], [0, 4, 9]]), i32([[3, 0], [9, 5]])) for op in ("LowerBound", "UpperBound")),
    case("Where", np.zeros((2, 2), bool)),
]

WIDE = floats(3, 8, low=-9, high=9)
EDGES = f32([-1, 0, 3, 6, 7])
ACTIVATIONS = [
    *(case(op, WIDE) for op in ("Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "LeakyRelu", "L2Loss")),
    *(case(op, floats(2, 3, 4, low=80, high=99)) for op in ("Softmax", "LogSoftmax", "Softplus")),
    *(case(op, ints(9, low=0, dtype="u1")) for op in ("Relu", "Relu6")),
    case("Relu", ints(9, dtype="i8")),
    case("Softmax", floats(2, 5, dtype="f2")),
    case("LeakyRelu", WIDE, alpha=1.5),
    *(case("BiasAdd", floats(3, 3, 3, 3), floats(3), data_format=layout) for layout in ("NHWC", "NCHW")),
    case("BiasAdd", floats(2, 3, 3), floats(3), data_format="NCHW"),
    case("BiasAddV1", X, fixed(floats(4))),
    *(case("BiasAddGrad", floats(2, 3, 4, 5), data_format=layout) for layout in ("NHWC", "NCHW")),
    *(
        case(f"{op}Grad", floats(5), EDGES)
        for op in ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")
    ),
    *(case(f"{op}Grad", floats(5), EDGES) for op in ("Sigmoid", "Tanh", "Sqrt", "Rsqrt", "Reciprocal", "Inv")),
    case("SoftmaxCrossEntropyWithLogits", WIDE, floats(3, 8, low=0, high=1)),
    case("SoftmaxCrossEntropyWithLogits", WIDE[:1], floats(3, 8, low=0, high=1)),
    case("SparseSoftmaxCrossEntropyWithLogits", WIDE, i32([7, 0, 3])),
]


@each([*UNARY, *BINARY, *LOGIC, *ACTIVATIONS])
def test_gives_tensorflows_answer(case):
    assert_translates(case)
