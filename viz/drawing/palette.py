"""What the colours of the boxes mean."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from compiler.ir.node import Node, NodeId
from compiler.lowering.placement import RUNTIME, Placement


@dataclass(frozen=True)
class Tone:
    label: str
    fill: str
    line: str


@dataclass(frozen=True)
class Colouring:
    tone_of: Callable[[Node], Tone]


_BLUE, _VIOLET, _TEAL = ("#d6e6ff", "#5b8bd9"), ("#e7dcff", "#9277d4"), ("#cdf1ec", "#3fa396")
_SAND, _PINK, _LIME = ("#ffeccc", "#cf9f4d"), ("#fddcec", "#cf74a1"), ("#e6f3c8", "#8ca848")
_GREY, _WHITE = ("#eceff3", "#9aa4b1"), ("#ffffff", "#8791a0")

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


def _family(node: Node) -> Tone:
    if node.bodies or (node.domain == "tf" and _STATE_OP.search(node.op_type)):
        return _FAMILY_OF["If"]
    return _FAMILY_OF.get(node.op) or _FAMILY_OF.get(node.op_type, _OTHER)


BY_FAMILY = Colouring(_family)
_BACKEND_COLOURS = {"onnxruntime": _BLUE, "numpy": _SAND, RUNTIME: _LIME}


def with_idle(idle: Container[NodeId]) -> Colouring:
    """By op family, but pale for the nodes that the entry point does not run."""
    pale = Tone("not in this entry point", "#ffffff", "#d3d8df")
    return Colouring(lambda node: pale if node.id in idle else _family(node))


def by_backend(placements: Mapping[NodeId, Placement]) -> Colouring:
    def tone_of(node: Node) -> Tone:
        if node.id not in placements:
            return Tone("not in the last run", *_WHITE)
        backend = placements[node.id].backend
        return Tone(backend, *_BACKEND_COLOURS.get(backend, _VIOLET))

    return Colouring(tone_of)
