"""The ops that we borrow from `onnx.reference`. It is slow to import, so only rare ops come from it."""

import warnings
from collections.abc import Callable
from dataclasses import replace

from onnx import helper

from compiler.backends.base import RunValue
from compiler.backends.numpy.registry import NEWEST_VERSION
from compiler.export.onnx_parts import node_proto
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node

# An op is listed only if the reference honours all of its inputs and attributes, at every version.
_TRUSTED = {
    "": {
        "Attention",
        "BitCast",
        "BitShift",
        "CausalConvWithState",
        "DequantizePacked",
        "Det",
        "GeGLU",
        "GroupedMatMul",
        "ImageDecoder",
        "LinearAttention",
        "LogCumSumExp",
        "Pack",
        "RotaryEmbedding",
        "StringSplit",
        "SwiGLU",
        "TensorScatter",
        "TfIdfVectorizer",
        "Unpack",
    },
    "ai.onnx.preview": {"FlexAttention"},
    "ai.onnx.preview.training": {"Adagrad", "Adam", "Momentum"},
}


def is_trusted(domain: str, op_type: str, version: int) -> bool:
    return op_type in _TRUSTED.get(domain, ()) and version <= NEWEST_VERSION.get(domain, 1)


def borrow(graph: Graph, node: Node) -> Callable[..., tuple[RunValue, ...]]:
    """The reference's implementation of a node, to be called like a kernel."""
    inputs = ["" if value == ABSENT else f"input{slot}" for slot, value in enumerate(node.inputs)]
    outputs = ["" if value == ABSENT else f"output{slot}" for slot, value in enumerate(node.outputs)]
    opsets = {"": NEWEST_VERSION[""], node.domain: graph.opset_of(node) or 1}

    def compute(*values: RunValue) -> tuple[RunValue, ...]:
        from onnx.reference import ReferenceEvaluator

        proto = node_proto(graph, _bounded(node, values[0]), inputs, outputs)
        feeds = {name: value for name, value in zip(inputs, values, strict=True) if name}
        # An op that is defined by a function body needs its input types to expand.
        typed = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in feeds.items()
        ]
        wanted = [name for name in outputs if name]
        model = helper.make_graph([proto], "node", typed, list(map(helper.make_empty_tensor_value_info, wanted)))
        try:
            with warnings.catch_warnings(action="ignore"):
                results = dict(zip(wanted, ReferenceEvaluator(model, opsets=opsets).run(None, feeds), strict=True))
        except (MemoryError, NotImplementedError):
            raise
        except Exception as error:  # the reference and its libraries report bad data with many kinds of error
            raise ValueError(str(error)) from error
        return tuple(map(results.get, outputs))

    return compute


def _bounded(node: Node, first_input: RunValue) -> Node:
    """The reference's TfIdfVectorizer tries every skip, even those that are longer than its input."""
    if node.op_type != "TfIdfVectorizer":
        return node
    skips = min(node.attrs.get("max_skip_count", 0), max(first_input.shape, default=0))
    return replace(node, attrs={**node.attrs, "max_skip_count": skips})
