"""ONNX Runtime, with its own graph optimizer off, so that the stage on screen is what runs."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, defs

from compiler.backends.base import Compiled, OpSequence, RunValue
from compiler.backends.onnxruntime_gaps import known_gap
from compiler.errors import BadInput, PasslensError, Unsupported, listing
from compiler.export.onnx_model import model_around, value_info
from compiler.export.onnx_parts import node_proto, tensor_proto
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import ABSENT, Node, ValueId, attributes_key
from compiler.ir.ops import find_schema, schema_of, trimmed
from compiler.ir.types import MapType, OptionalType, SequenceType, TensorType, Type, element_dtype, without_shape

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime as ort

_LEVELS = {
    "off": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
# Bigger weights are lent to the session, not copied through a serialized model.
_MOST_INLINE_BYTES = 1024


class OnnxRuntimeBackend:
    def __init__(self, options: Mapping[str, str]) -> None:
        if unknown := options.keys() - {"optimization", "threads"}:
            raise BadInput(f"onnxruntime has no option {listing(unknown)}. It has 'optimization' and 'threads'.")
        self._level, self._threads = options.get("optimization", "off"), options.get("threads", "0")
        if self._level not in _LEVELS:
            raise BadInput(f"onnxruntime.optimization is one of {listing(_LEVELS)}, not {self._level!r}.")
        if not self._threads.isdecimal() or int(self._threads) > 1024:
            raise BadInput(f"onnxruntime.threads is a count, not {self._threads!r}.")
        self._refusals: dict[object, str | None] = {}

    def refusal(self, graph: Graph, node: Node) -> str | None:
        if (node.domain, node.op_type) not in _known_ops():
            return "it does not know this op"
        if gap := known_gap(graph, node):
            return gap
        opset = graph.opset_of(node) or 1
        if not node.domain and opset > defs.onnx_opset_version():
            return f"opset {opset} is newer than any that we know"
        if not node.domain and (schema := find_schema("", node.op_type, opset)) and schema.since_version > _top_opset():
            return f"it runs opsets up to {_top_opset()}, and this op changed in {schema.since_version}"
        types = {value: graph.type_of(value) for value in (*node.inputs, *node.outputs) if value != ABSENT}
        for type_ in types.values():
            if (dtype := element_dtype(type_)) and not dtype.is_native:
                return f"its Python interface cannot pass {dtype} arrays"
            if isinstance(type_, OptionalType):
                return "its Python interface cannot pass optional values"
        inputs = {value: _loosened(types[value]) for value in node.inputs if value != ABSENT}
        if any(element_dtype(type_) is None for type_ in inputs.values()):
            return None  # only the run will tell
        slots = tuple(inputs.get(value) for value in node.inputs), tuple(value == ABSENT for value in node.outputs)
        key = (node.op, opset, attributes_key(node), slots)
        if key not in self._refusals:
            self._refusals[key] = self._probe(graph, node, inputs)
        return self._refusals[key]

    def _probe(self, graph: Graph, node: Node, inputs: Mapping[ValueId, Type]) -> str | None:
        """Loading the node alone is the one sure way to learn whether a kernel exists for its types and attributes."""
        model = _model(graph, [node], inputs, [value for value in node.outputs if value != ABSENT])
        try:
            _session(model, _session_options("off", 1))
        except Exception as error:  # its errors share no narrower base class
            if "NOT_IMPLEMENTED" in str(error):
                dtypes = dict.fromkeys(str(without_shape(type_)) for type_ in inputs.values())
                return f"it has no kernel for this op on {', '.join(dtypes)} at opset {graph.opset_of(node)}"
            return _cause(error)
        return None

    def compile(self, graph: Graph, sequence: OpSequence) -> Compiled:
        # Sessions are made for the dtypes and ranks that really arrive, since inference may not know them.
        sessions: dict[tuple[Type, ...], tuple[ort.InferenceSession, list[ort.OrtValue]]] = {}
        input_names, output_names = list(map(_name, sequence.inputs)), list(map(_name, sequence.outputs))

        def run(inputs: list[RunValue]) -> list[RunValue]:
            types = tuple(_type_of(x, graph.type_of(value)) for x, value in zip(inputs, sequence.inputs, strict=True))
            try:
                if types not in sessions:
                    sessions[types] = self._load(graph, sequence, dict(zip(sequence.inputs, types, strict=True)))
                return list(sessions[types][0].run(output_names, dict(zip(input_names, inputs, strict=True))))
            except PasslensError:
                raise
            except Exception as error:
                raise _failure(sequence, error) from None

        return run

    def _load(
        self, graph: Graph, sequence: OpSequence, inputs: Mapping[ValueId, Type]
    ) -> tuple[ort.InferenceSession, list[ort.OrtValue]]:
        """A session, and the weights that must outlive it."""
        model = _model(graph, sequence.nodes, inputs, sequence.outputs)
        lent = {}
        for value in dict.fromkeys(value for node in sequence.nodes for value in node.inputs):
            if (weight := graph.constant(value)) is None:
                continue
            if weight.nbytes <= _MOST_INLINE_BYTES or weight.dtype is DType.STRING:
                model.graph.initializer.append(tensor_proto(weight, _name(value)))
                continue
            stub = model.graph.initializer.add(name=_name(value), data_type=weight.dtype.onnx, dims=weight.shape)
            stub.data_location = TensorProto.EXTERNAL
            stub.external_data.add(key="location", value="lent")
            lent[stub.name] = ort.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(weight.array))
        options = _session_options(self._level, int(self._threads))
        if lent:
            options.add_external_initializers(list(lent), list(lent.values()))
        return _session(model, options), list(lent.values())


def _name(value: ValueId) -> str:
    return "" if value == ABSENT else f"v{value}"


def _model(
    graph: Graph, nodes: Sequence[Node], inputs: Mapping[ValueId, Type], outputs: Sequence[ValueId]
) -> ModelProto:
    proto = GraphProto(
        name="sequence",
        input=[value_info(_name(value), type_) for value, type_ in inputs.items()],
        output=[value_info(_name(value), TensorType()) for value in outputs],
    )
    for node in nodes:
        operands = trimmed(node.inputs, schema_of(graph, node))  # its DFT crashes on a last input that is left out
        proto.node.append(node_proto(graph, node, list(map(_name, operands)), list(map(_name, node.outputs))))
        proto.node[-1].name = f"node#{node.id}"  # lets us find the node again in an error's text
    opsets = {node.domain: graph.opset_of(node) or 1 for node in nodes}
    return model_around(proto, {**opsets, "": min(opsets.get("", graph.opsets.get("", 21)), _top_opset())})


def _session_options(level: str, threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.graph_optimization_level = _LEVELS[level]
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # we report its errors ourselves
    # A graph may have many sessions, and their idle threads would fight over the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _session(model: ModelProto, options: ort.SessionOptions) -> ort.InferenceSession:
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False)


@cache
def _schemas() -> list[Any]:
    return list(ort.capi.onnxruntime_pybind11_state.get_all_operator_schema())


@cache
def _known_ops() -> set[tuple[str, str]]:
    return {(schema.domain, schema.name) for schema in _schemas()}


@cache
def _top_opset() -> int:
    """It knows the schemas of opsets that it does not yet accept, so try them from the newest down."""
    opset = max(schema.since_version for schema in _schemas() if not schema.domain)
    through = value_info("x", TensorType(DType.FLOAT))
    while True:
        try:
            proto = GraphProto(name="probe", input=[through], output=[through])
            _session(model_around(proto, {"": opset}), _session_options("off", 1))
        except Exception:
            if opset <= 21:
                raise
            opset -= 1
        else:
            return int(opset)


def _loosened(type_: Type) -> Type:
    if isinstance(type_, TensorType) and type_.shape is not None:
        return TensorType(type_.dtype, (None,) * len(type_.shape))
    return without_shape(type_)


def _type_of(value: RunValue, inferred: Type) -> Type:
    if isinstance(value, np.ndarray):
        return TensorType(DType.from_numpy(value.dtype), (None,) * value.ndim)
    if isinstance(value, list) and value and not isinstance(inferred, SequenceType | MapType):
        return SequenceType(without_shape(_type_of(value[0], TensorType())))
    return without_shape(inferred)


def _cause(error: Exception) -> str:
    """The message without its codes, C++ signatures and source paths."""
    text = str(error).rpartition("Status Message:")[2]
    text = re.sub(
        r"\[ONNXRuntimeError\] : \d+ : \w+ :|\S+\.(?:cc|h|cpp):\d+ (?:.*?\(.*?\)(?: const)?(?: \[with.*?\])?)?",
        "",
        text,
    )
    return " ".join(text.split())[:400]


def _failure(sequence: OpSequence, error: Exception) -> PasslensError:
    found = re.search(r"node#(\d+)", str(error))
    suspects = [node for node in sequence.nodes if found and node.id == int(found[1])] or sequence.nodes
    names = listing(node.name for node in suspects)
    where = f"One of {names}" if suspects[1:] else f"{suspects[0].op_type} {names}"
    # It cannot take text that is not UTF-8, which numpy can.
    is_ours_to_refuse = isinstance(error, UnicodeError) or re.search("NOT_IMPLEMENTED|[Aa]llocat", str(error))
    return (Unsupported if is_ours_to_refuse else BadInput)(f"{where} failed on onnxruntime: {_cause(error)}")
