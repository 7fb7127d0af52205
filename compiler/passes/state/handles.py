"""Follows each variable's handles through the main graph, to find the nodes that read and write it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from compiler.frontends.tensorflow.signatures import attrs_with_defaults, find_signature
from compiler.ir.dtypes import DType
from compiler.ir.graph import Graph
from compiler.ir.node import BodyId, Node, NodeId, ValueId
from compiler.ir.state import Variable
from compiler.ir.types import ResourceType, TensorType, as_tensor
from compiler.passes.state import optimizer_ops, table_ops, variable_ops  # noqa: F401 (they fill SEMANTICS)
from compiler.passes.state.semantics import SEMANTICS, Role

_REFERENCE_VARIABLES = frozenset({"tf::Variable", "tf::VariableV2"})
_MUTABLE_TABLES = frozenset(f"tf::MutableHashTable{kind}{v}" for kind in ("", "OfTensors") for v in ("", "V2"))
DECLARING_OPS = _REFERENCE_VARIABLES | _MUTABLE_TABLES | {"tf::VarHandleOp", "tf::HashTable", "tf::HashTableV2"}
# The shared name with which TensorFlow asks for a variable that is shared with nobody.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_COPYING_OPS = frozenset({"tf::Identity", "tf::IdentityN", "tf::RefIdentity", "tf::Snapshot", "tf::StopGradient"})
# How each op of TensorFlow 1's control flow changes the number of conditions that a node runs under.
_DEPTH_CHANGE = {"Switch": 1, "Merge": -1, "Enter": 2, "Exit": -2, "NextIteration": 0}


@dataclass(frozen=True, eq=False)
class Access:
    node: Node
    variable: Variable
    role: Role
    # A fetch of the reference that `node` outputs. It comes after that node, and nothing comes after it.
    is_fetch: bool = False

    @property
    def title(self) -> str:
        return f"the fetch of {self.node.name!r}" if self.is_fetch else repr(self.node.name)


def declared_by(node: Node) -> Variable | None:
    if node.op not in DECLARING_OPS:
        return None
    attrs = attrs_with_defaults(node)

    def dtype(name: str) -> DType | None:
        return attrs[name] if isinstance(attrs.get(name), DType) else None

    shared, container = attrs.get("shared_name"), attrs.get("container")
    name = str(shared) if shared and shared != _ANONYMOUS else node.name
    name = f"{container}/{name}" if container else name
    shape = as_tensor(attrs.get("value_shape", attrs.get("shape", TensorType(None, ())))).shape
    if "HashTable" not in node.op:
        # In the oldest op, an empty shape may also mean an unknown one.
        return Variable(
            name, (TensorType(dtype("dtype"), None if (node.op, shape) == ("tf::Variable", ()) else shape),)
        )
    parts = TensorType(dtype("key_dtype"), (None,)), TensorType(dtype("value_dtype"), (None, *(shape or ())))
    return Variable(name, parts, starts_empty=node.op in _MUTABLE_TABLES)


class Handles:
    """`order` is the main graph's nodes in topological order, and `earlier` gives each one's predecessors."""

    def __init__(self, graph: Graph, order: Sequence[Node], earlier: Mapping[NodeId, Sequence[NodeId]]) -> None:
        self._graph = graph
        self.variables: dict[str, Variable] = {}
        self.declarations: defaultdict[str, list[Node]] = defaultdict(list)
        self.variable_of: dict[ValueId, Variable] = {}
        # In topological order.
        self.accesses: list[Access] = []
        # By variable: why it cannot become plain values, and why its writes are not all known.
        self.kept: dict[str, str] = {}
        self.unknown: dict[str, str] = {}
        self._references: set[ValueId] = set()
        depths: dict[NodeId, int] = {}
        for node in order:
            depth = max((depths.get(other, 0) for other in earlier[node.id]), default=0) if depths else 0
            if (depth := depth + _DEPTH_CHANGE.get(node.op_type.removeprefix("Ref"), 0)) > 0:
                depths[node.id] = depth
            if variable := declared_by(node):
                self._declare(node, variable)
            elif any(value in self.variable_of for value in node.inputs):
                self._use(node, is_conditional=node.id in depths)
        self._add_fetches()

    def _declare(self, node: Node, variable: Variable) -> None:
        first = self.variables.setdefault(variable.name, variable)
        self.declarations[variable.name].append(node)
        self.variable_of.update(dict.fromkeys(node.outputs, first))
        self._references.update(node.outputs if node.op in _REFERENCE_VARIABLES else ())
        if [part.dtype for part in first.parts] != [part.dtype for part in variable.parts]:
            self._lose(first, f"{node.name!r} declares it again, as {variable.type_text} and not {first.type_text}")
        elif any(part.dtype is None for part in variable.parts):
            self.kept.setdefault(first.name, "its dtype is not one that we can compute with")

    def _use(self, node: Node, is_conditional: bool) -> None:
        semantics, roles = SEMANTICS.get(node.op), dict[Variable, Role]()
        for slot, value in enumerate(node.inputs):
            if (variable := self.variable_of.get(value)) is None:
                continue
            role: Role | None = Role.READ
            if semantics and slot < semantics.handles and semantics.on_table == variable.is_table:
                role = semantics.role
                if slot == 0 and role.writes and value in self._references:
                    self._alias(value, node.outputs)
            elif value not in self._references or _takes_reference(node, slot):
                role = self._pass_on(node, slot, variable)
            if role is not None:
                roles[variable] = max(role, roles.get(variable, role))
        for variable, role in roles.items():
            if role.writes and is_conditional:
                self._lose(variable, f"{node.name!r} writes it inside a branch or loop")
            self.accesses.append(Access(node, variable, role))

    def _pass_on(self, node: Node, slot: int, variable: Variable) -> Role | None:
        """The node gets the handle itself, and is none of the ops that we know to read or write through it."""
        named = f"{node.op_type} {node.name!r}"
        if node.op in _COPYING_OPS:
            self._alias(node.inputs[slot], node.outputs[slot : slot + 1])
            return None
        self.kept.setdefault(variable.name, f"its handle goes into {named}")
        if node.op_type.removeprefix("Ref") in _DEPTH_CHANGE:
            self._alias(node.inputs[slot], node.outputs[: 2 if "Switch" in node.op else 1])
            return None
        if not node.bodies or _may_write(self._graph, list(node.bodies.values())):
            self._lose(variable, f"{named} may write it")
        return Role.READ

    def _alias(self, source: ValueId, outputs: Sequence[ValueId]) -> None:
        self.variable_of.update(dict.fromkeys(outputs, self.variable_of[source]))
        self._references.update(outputs if source in self._references else ())

    def _lose(self, variable: Variable, reason: str) -> None:
        self.kept[variable.name] = self.unknown.setdefault(variable.name, reason)

    def _add_fetches(self) -> None:
        for value in dict.fromkeys(self._graph.main.outputs):
            if (variable := self.variable_of.get(value)) and (node := self._graph.producer(value)):
                if value in self._references:
                    self.accesses.append(Access(node, variable, Role.READ, is_fetch=True))
                else:
                    self.kept.setdefault(variable.name, "its handle is fetched, where a read of it should be")


def _takes_reference(node: Node, slot: int) -> bool:
    """Any other op gets the variable's value. An op that we do not know might take either."""
    signature = find_signature(node.op_type)
    if signature is None:
        return node.domain == "tf"
    return bool(signature.inputs) and signature.inputs[min(slot, len(signature.inputs) - 1)].is_ref


def _may_write(graph: Graph, pending: list[BodyId]) -> bool:
    """Whether these functions, or any that they call, do more with some handle than read through it or pass it on."""
    seen = set(pending)
    while pending:
        for node in graph.members(pending.pop()):
            pending += [body for body in node.bodies.values() if body not in seen]
            seen.update(node.bodies.values())
            if node.bodies or node.op in _COPYING_OPS or ResourceType() not in map(graph.type_of, node.inputs):
                continue
            if node.op not in SEMANTICS or SEMANTICS[node.op].role.writes:
                return True
    return False
