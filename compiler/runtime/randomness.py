"""The random ops. A draw depends on the seed, the source node, the run and the iteration, never on stage or backend."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from compiler.backends.base import RunValue
from compiler.errors import BadInput, Unsupported
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import Node
from compiler.ir.ops import attrs_of
from compiler.ir.tensor import Array
from compiler.limits import MAX_TENSOR_BYTES


def draw(graph: Graph, node: Node, inputs: Sequence[RunValue], moment: Sequence[int]) -> list[Array]:
    """`moment` is the seed, the run's number, and the iteration of each loop around the node."""
    rng = np.random.default_rng([zlib.crc32(node.name.encode()), *node.origins, len(moment), *moment])
    attrs = attrs_of(graph, node)
    shape = attrs["shape"] if "shape" in attrs else inputs[0].shape
    if min(shape, default=0) < 0:
        raise BadInput(f"{node.op_type} {node.name!r} has the impossible shape {list(shape)}.")
    if 8 * math.prod(shape) * attrs.get("sample_size", 1) > MAX_TENSOR_BYTES:
        raise Unsupported(f"{node.op_type} {node.name!r} is over the limit of {MAX_TENSOR_BYTES >> 30} GiB.")
    named = DType.from_onnx(attrs.get("dtype", 0))
    dtype = named.numpy if named else inputs[0].dtype if inputs else np.dtype(np.float32)
    match node.op_type:
        case "RandomNormal" | "RandomNormalLike":
            result = rng.standard_normal(shape) * attrs["scale"] + attrs["mean"]
        case "RandomUniform" | "RandomUniformLike":
            low, high = np.array([attrs["low"], attrs["high"]], dtype)
            result = np.asarray(attrs["low"] + rng.random(shape) * (attrs["high"] - attrs["low"]), dtype)
            result = np.where(result == high, low, result)  # rounding must not reach the open end
        case "Bernoulli":
            result = rng.random(shape) < inputs[0]
        case "Multinomial":
            noise = rng.gumbel(size=(shape[0], attrs["sample_size"], shape[-1]))
            result = (inputs[0][:, None, :] + noise).argmax(-1)
        case _:
            return _dropout(rng, *inputs)[: len(node.outputs)]
    return [np.asarray(result).astype(dtype)]


def _dropout(rng: np.random.Generator, data: Array, ratio: Array | None, training: Array) -> list[Array]:
    dropped = 0.5 if ratio is None else float(ratio.item())
    if not training.any() or dropped == 0:
        return [data, np.ones(data.shape, bool)]
    kept = np.asarray(rng.random(data.shape) >= dropped)
    return [np.asarray(data * kept / np.float64(1 - dropped)).astype(data.dtype), kept]
