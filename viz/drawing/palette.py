"""What the colours of the boxes mean."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from compiler.ir import pipelines
from compiler.ir.lowered import RUNTIME, Device
from compiler.ir.node import Node


@dataclass(frozen=True, order=True)
class Tone:
    # In the legend, ahead of the order by label.
    place: int = field(default=0, kw_only=True)
    label: str
    fill: str
    line: str


# The fills differ in lightness too, so that they stay apart for the colour-blind.
_BLUE, _VIOLET, _TEAL = ("#b0ceff", "#4a7bcb"), ("#cfc5e2", "#8469c6"), ("#92f3fb", "#2f96a3")
_SAND, _PINK, _LIME = ("#ffd58f", "#c08c33"), ("#f1bbce", "#c46091"), ("#e5fec2", "#82a03c")
_GREY, _WHITE = ("#e3e5e8", "#949ca8"), ("#ffffff", "#8791a0")

# ONNX's and TensorFlow's names together, so that a node keeps its colour when it is translated.
_FAMILIES = {
    Tone(
        "linear", *_BLUE
    ): """Conv ConvTranspose ConvInteger QLinearConv DeformConv MatMul Gemm MatMulInteger QLinearMatMul
        MatMulNBits Einsum LSTM GRU RNN Attention MultiHeadAttention GroupQueryAttention FusedGemm FusedMatMul FusedConv
        Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv3DBackpropInputV2 BatchMatMul BatchMatMulV2
        BatchMatMulV3 _FusedMatMul _FusedConv2D _FusedDepthwiseConv2dNative""",
    Tone("normalize", *_VIOLET): """BatchNormalization LayerNormalization InstanceNormalization GroupNormalization LRN
        RMSNormalization LpNormalization MeanVarianceNormalization SkipLayerNormalization EmbedLayerNormalization
        SimplifiedLayerNormalization FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx""",
    Tone(
        "activation", *_PINK
    ): """Relu Relu6 LeakyRelu PRelu Elu Selu Celu Gelu BiasGelu FastGelu QuickGelu Sigmoid Tanh
        HardSigmoid HardSwish Swish Mish Softplus Softsign Softmax LogSoftmax Hardmax ThresholdedRelu Clip Erf""",
    Tone("pool, reduce", *_TEAL): """MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool AvgPool
        MaxPoolV2 MaxPool3D AvgPool3D ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum
        ReduceLogSumExp ReduceSumSquare ArgMax ArgMin TopK TopKV2 CumSum Cumsum tf::Sum tf::Mean tf::Max tf::Min Prod
        All Any""",
    Tone(
        "arithmetic", *_SAND
    ): """Add AddV2 AddN BiasAdd Sub Mul Div RealDiv FloorDiv Mod FloorMod Pow Sqrt Rsqrt Square
        SquaredDifference Exp Log Neg Abs Sign Reciprocal Floor Ceil Round Sin Cos Tan Atan Min Max Minimum Maximum Sum
        Mean Equal NotEqual Less LessOrEqual LessEqual Greater GreaterOrEqual GreaterEqual And Or Xor Not LogicalAnd
        LogicalOr LogicalNot Where Select SelectV2 IsNaN IsInf""",
    Tone(
        "shape, copy", *_GREY
    ): """Identity IdentityN Cast CastLike Reshape Transpose Squeeze Unsqueeze ExpandDims Flatten
        Concat ConcatV2 Split SplitV Slice StridedSlice Gather GatherV2 GatherND GatherNd GatherElements ScatterND
        ScatterNd ScatterElements Pad PadV2 MirrorPad Tile Expand BroadcastTo Shape Size Rank Pack Unpack Fill Range
        ConstantOfShape Constant Const SpaceToDepth DepthToSpace SpaceToBatchND BatchToSpaceND Resize Upsample
        ResizeBilinear ResizeNearestNeighbor Placeholder PlaceholderWithDefault StopGradient""",
    Tone("control, state", *_LIME): """If Loop Scan SequenceMap While StatelessWhile StatelessIf Case Switch Merge Enter
        Exit NextIteration LoopCond PartitionedCall StatefulPartitionedCall NoOp Assert""",
}
_FAMILY_OF = {op: tone for tone, ops in _FAMILIES.items() for op in ops.split()}
_STATE_OP = re.compile(
    "Table|Var[A-Z]|Variable|^Resource|^Assign|Apply[A-Z]|^Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)"
)
_OTHER = Tone("other", *_WHITE)
_SOURCE, _REPEATER = Tone("source", *_TEAL, place=-3), Tone("repeater", *_VIOLET, place=-2)
_OPERATOR, _OPAQUE = Tone("other operator", *_GREY, place=-1), Tone("opaque", *_WHITE)
PERMUTE_TONE = Tone("permute", "#e6dcff", "#5b3fc4", place=1)
BOOKKEEPING_TONE = Tone("bookkeeping", "#f7f5ee", "#8a8266", place=1)
# Fills and lines from cool to hot. Each is darker than the last, so the order shows without the hues.
HEAT = (
    ("#fff6d8", "#cfc08a"),
    ("#ffe9ae", "#d4ab45"),
    ("#ffd596", "#d98a2b"),
    ("#ffc19a", "#cc5f1e"),
    ("#fca99b", "#a82a1b"),
)
# From the palettes of Okabe and Ito and of Paul Tol, which are made for the colour-blind.
_BACKEND_COLOURS = {
    "onnxruntime": "#0072b2",
    "numpy": "#e69f00",
    "openvino": "#cc79a7",
    "tensorflow": "#d55e00",
    "npu": "#009e73",
    RUNTIME: "#6f7885",
}
_SPARE_COLOURS = ("#aa4499", "#332288", "#999933", "#882255", "#56b4e9")
_TINT = 0.24


def family_tone(node: Node) -> Tone:
    if node.domain == pipelines.DOMAIN:
        if not node.inputs:
            return _SOURCE
        return (
            _REPEATER
            if node.op in pipelines.REPEATERS
            else _OPERATOR
            if node.op in pipelines.KNOWN_OPERATORS
            else _OPAQUE
        )
    if node.bodies or (node.domain == "tf" and _STATE_OP.search(node.op_type)):
        return _FAMILY_OF["If"]
    return _FAMILY_OF.get(node.op) or _FAMILY_OF.get(node.op_type, _OTHER)


def blank_tone(label: str) -> Tone:
    return Tone(label, *_WHITE, place=2)


def backend_tone(name: str, devices: Mapping[str, Device] = MappingProxyType({})) -> Tone:
    """Its name picks the colour. Among `devices`, no two share one while there are colours to spare."""
    line = _BACKEND_COLOURS.get(name) or _spare_colours({*devices, name} - _BACKEND_COLOURS.keys())[name]
    fill = bytes(round(255 - (255 - part) * _TINT) for part in bytes.fromhex(line[1:]))
    is_simulated = name in devices and devices[name].simulated_on is not None
    return Tone(name + " (simulated)" * is_simulated, f"#{fill.hex()}", line)


def _spare_colours(names: set[str]) -> dict[str, str]:
    colours: dict[str, str] = {}
    for name in sorted(names):
        start = zlib.crc32(name.encode(errors="replace")) % len(_SPARE_COLOURS)
        wanted = _SPARE_COLOURS[start:] + _SPARE_COLOURS[:start]
        colours[name] = next((colour for colour in wanted if colour not in colours.values()), wanted[0])
    return colours
