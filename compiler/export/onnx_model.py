"""A stage, or a run of its nodes, as an ONNX model."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import onnx
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, ValueInfoProto, helper
from onnx.external_data_helper import set_external_data

from compiler.errors import BadInput, Unsupported
from compiler.export.control_flow import with_onnx_control_flow
from compiler.export.lists_and_checks import EXPORTED, with_onnx_lists_and_checks
from compiler.export.onnx_parts import attribute_proto, node_proto, tensor_proto, type_proto
from compiler.files import replacing
from compiler.ir.control import BOOKKEEPING, CASE
from compiler.ir.graph import METADATA, Graph
from compiler.ir.lowered import PERMUTE
from compiler.ir.names import NameSupply, unique_names
from compiler.ir.node import ABSENT, MAIN, Body, BodyId, Node, ValueId
from compiler.ir.ops import NO_OP, summarize_ops
from compiler.ir.reloadable import Expanded
from compiler.ir.types import UNKNOWN, TensorType, Type, as_tensor, refine
from compiler.ir.verifier import verify
from compiler.limits import MAX_FILE_BYTES, MAX_TENSOR_BYTES

_OWN_DOMAINS = ("tf", "passlens")
# Shape inference cannot read external data.
_FEWEST_EXTERNAL_BYTES = 1024
# Leaves room for the graph itself under protobuf's limit.
_MOST_INLINE_BYTES = MAX_FILE_BYTES - 2**27


def to_onnx(graph: Graph, declared: Mapping[str, Type] | None = None) -> ModelProto:
    """ONNX wants a rank for every output. `declared` gives the file's own types by name, for where we infer none."""
    _check_exportable(graph)
    graph = with_onnx_control_flow(with_onnx_lists_and_checks(graph))
    writer = _Writer(graph, declared or {})
    model = model_around(writer.graph_proto(graph.main), graph.opsets)
    model.functions.extend(writer.function_proto(body) for body in graph.bodies.values() if body.is_function)
    if any(function.overload for function in model.functions):
        model.ir_version = max(model.ir_version, 10)
    if sum(x.nbytes for x in graph.constants.values() if isinstance(x, Expanded)) > MAX_TENSOR_BYTES:
        limit = f"the limit of {MAX_TENSOR_BYTES >> 30} GiB"
        raise Unsupported(f"Written in full, the sparse and repeated constants would be over {limit}.")
    for value, tensor in graph.constants.items():
        model.graph.initializer.add().CopyFrom(tensor_proto(tensor, writer.names[value]))
    model.producer_name, model.producer_version = "passlens", version("passlens")
    helper.set_model_props(model, dict(graph.table(METADATA)))
    return model


def save_onnx(model: ModelProto, path: Path) -> None:
    """Weights go to `NAME.data` beside the file if they would not fit in it."""
    weight_bytes = sum(len(weight.raw_data) for weight in model.graph.initializer)
    # Not by `save_as_external_data`, which refuses a name that some file in the current folder has.
    for weight in model.graph.initializer if weight_bytes > _MOST_INLINE_BYTES else ():
        if len(weight.raw_data) >= _FEWEST_EXTERNAL_BYTES:
            set_external_data(weight, f"{path.name}.data")
    with replacing(path) as scratch:
        onnx.save_model(model, scratch, "protobuf")


def model_around(proto: GraphProto, opsets: Mapping[str, int]) -> ModelProto:
    imports = _imports(opsets)
    # The oldest version that allows all that we write, since runtimes lag behind the newest.
    ir_version = max(9, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    return ModelProto(ir_version=ir_version, opset_import=imports, graph=proto)


def value_info(name: str, type_: Type) -> ValueInfoProto:
    known = not isinstance(type_, TensorType) or type_.dtype is not None
    return ValueInfoProto(name=name, type=type_proto(type_) if known else None)


def _imports(opsets: Mapping[str, int]) -> list[OperatorSetIdProto]:
    return [helper.make_opsetid(domain, number) for domain, number in opsets.items() if domain not in _OWN_DOMAINS]


def _check_exportable(graph: Graph) -> None:
    if faults := verify(graph):
        raise BadInput(f"Cannot export this stage. {faults[0].message}")
    if graph.table(BOOKKEEPING):
        raise Unsupported(
            "Cannot export this stage as ONNX, which has no guarders or control frames. Choose an earlier one."
        )
    if foreign := [
        node
        for node in graph.nodes.values()
        if node.domain in _OWN_DOMAINS and node.op not in (NO_OP, PERMUTE, CASE, *EXPORTED)
    ]:
        raise Unsupported(
            f"Cannot export this stage as ONNX, since it holds TensorFlow ops: {summarize_ops(foreign)}.\n"
            "Choose a stage from 'translate' to 'remove_dead_code', and outputs that come before any op that is left."
        )
    inputs = {graph.names[value]: value for value in graph.main.inputs}
    for name, value in zip(graph.main.output_names, graph.main.outputs, strict=True):
        if inputs.get(name, value) != value:
            raise Unsupported(f"Cannot export this stage, since an input and another output are both named {name!r}.")
    if pinned := [node for node in graph.nodes.values() if node.pinned_opset]:
        raise Unsupported(f"Cannot export this stage, since it mixes opsets: {summarize_ops(pinned)}.")


class _Writer:
    def __init__(self, graph: Graph, declared: Mapping[str, Type]) -> None:
        self._graph = graph
        self._declared = declared
        main = graph.main
        fixed = {value: graph.names[value] for value in main.inputs}
        for value, name in zip(main.outputs, main.output_names, strict=True):
            if name not in fixed.values():
                fixed.setdefault(value, name)
        others = ((value, name) for value, name in graph.names.items() if value not in fixed)
        self.names = {ABSENT: "", **fixed, **unique_names(others, [*fixed.values(), *main.output_names])}
        self._spare_names = NameSupply([*self.names.values(), *main.output_names])
        self._node_names = unique_names((node.id, node.name) for node in graph.nodes.values())
        self._overloads = unique_names((body.id, body.name) for body in graph.bodies.values() if body.is_function)

    def graph_proto(self, body: Body) -> GraphProto:
        graph = self._graph
        nodes, outputs = self._nodes_and_outputs(body)
        inner = [value for node in graph.members(body.id) for value in node.outputs if value in graph.types]
        return GraphProto(
            name=body.name,
            node=nodes,
            input=[value_info(self.names[value], graph.type_of(value)) for value in body.inputs],
            output=[
                value_info(name, self._output_type(name, x)) for name, x in zip(outputs, body.outputs, strict=True)
            ],
            value_info=[value_info(self.names[x], graph.types[x]) for x in inner if self.names[x] not in outputs],
        )

    def function_proto(self, body: Body) -> FunctionProto:
        domain, _, name = body.name.rpartition("::")
        nodes, outputs = self._nodes_and_outputs(body)
        # A function cannot see the model's initializers.
        weights = [
            helper.make_node("Constant", [], [self.names[value]], value=tensor_proto(self._graph.constants[value]))
            for value in self._graph.captures(body.id)
        ]
        return FunctionProto(
            name=name,
            domain=domain,
            overload=self._overload(body.id),
            input=self._named(body.inputs),
            output=outputs,
            node=weights + nodes,
            attribute=[key for key, default in body.attrs.items() if default is None],
            attribute_proto=[attribute_proto(key, value) for key, value in body.attrs.items() if value is not None],
            opset_import=_imports(self._graph.opsets),
        )

    def _overload(self, function: BodyId) -> str | None:
        return self._overloads[function].removeprefix(self._graph.bodies[function].name) or None

    def _nodes_and_outputs(self, body: Body) -> tuple[list[NodeProto], Sequence[str]]:
        nodes = [self._node(node) for node in self._graph.order(body.id) if node.op != NO_OP]
        outputs: list[str] = []
        for slot, value in enumerate(body.outputs):
            name = self.names[value]
            if body.id == MAIN:
                wanted = body.output_names[slot]
            else:  # each output of a nested graph must be a value of its own, computed inside it
                producer = self._graph.producer(value)
                is_own = producer is not None and producer.parent == body.id and name not in outputs
                wanted = name if is_own else self._spare_names.claim(name)
            if wanted != name and wanted not in outputs:
                nodes.append(helper.make_node("Identity", [name], [wanted]))
            outputs.append(wanted)
        return nodes, outputs

    def _node(self, node: Node) -> NodeProto:
        proto = node_proto(self._graph, node, self._named(node.inputs), self._named(node.outputs))
        proto.name = self._node_names[node.id]
        for label, body in node.bodies.items():
            if not self._graph.bodies[body].is_function:
                proto.attribute.append(helper.make_attribute(label, self.graph_proto(self._graph.bodies[body])))
            elif overload := self._overload(body):
                proto.overload = overload
        return proto

    def _named(self, values: Iterable[ValueId]) -> list[str]:
        return [self.names[value] for value in values]

    def _output_type(self, name: str, value: ValueId) -> Type:
        type_ = self._graph.type_of(value)
        return refine(type_, self._declared.get(name, UNKNOWN)) if as_tensor(type_).rank is None else type_
