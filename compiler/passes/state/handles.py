"""Follows each variable's handles through the main graph, to find the nodes that read and write it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from compiler.frontends.tensorflow.signatures import attrs_with_defaults, find_signature
from compiler.ir.dtypes import DType
from compiler.ir.graph import BACK_EDGE_OPS, Graph
from compiler.ir.node import MAIN, BodyId, Node, NodeId, ValueId
from compiler.ir.state import Variable
from compiler.ir.types import ResourceType, TensorType, as_tensor
from compiler.passes.state import optimizer_ops, table_ops, variable_ops  # noqa: F401 (they fill SEMANTICS)
from compiler.passes.state.semantics import SEMANTICS, Role

_REFERENCE_VARIABLES = frozenset({"tf::Variable", "tf::VariableV2"})
_MUTABLE_TABLES = frozenset(f"tf::MutableHashTable{kind}{v}" for kind in ("", "OfTensors") for v in ("", "V2"))
DECLARING_OPS = _REFERENCE_VARIABLES | _MUTABLE_TABLES | {"tf::VarHandleOp", "tf::HashTable", "tf::HashTableV2"}
# The shared name with which TensorFlow asks for a variable that is shared with nobody.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_DEFAULT_CONTAINER = "localhost"
_COPYING_OPS = frozenset({"tf::Identity", "tf::IdentityN", "tf::RefIdentity", "tf::Snapshot", "tf::StopGradient"})
_TURNING_OPS = BACK_EDGE_OPS | {"tf::LoopCond"}
_LOOP_OPS = frozenset({"tf::While", "tf::StatelessWhile"})
# How each op of TensorFlow 1's control flow changes the number of branches and loops that a node stands in.
_DEPTH_CHANGE = {
    f"tf::{prefix}{op}": change
    for op, change in {"Switch": 1, "Merge": -1, "Enter": 1, "Exit": -1, "NextIteration": 0}.items()
    for prefix in ("", "Ref")
}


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
    name = f"{container}::{name}" if container and container != _DEFAULT_CONTAINER else name
    shape = as_tensor(attrs.get("value_shape", attrs.get("shape", TensorType(None, ())))).shape
    if "HashTable" not in node.op:
        # In the oldest op, an empty shape may also mean an unknown one.
        return Variable(
            name, (TensorType(dtype("dtype"), None if (node.op, shape) == ("tf::Variable", ()) else shape),)
        )
    parts = TensorType(dtype("key_dtype"), (None,)), TensorType(dtype("value_dtype"), (None, *(shape or ())))
    return Variable(name, parts, starts_empty=node.op in _MUTABLE_TABLES)


class Handles:
    """The variables of a main graph, and what its nodes do with them."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.order = graph.order(MAIN)
        # Each node's predecessors, without back edges. Control inputs come first, since they win a tie.
        self.earlier: dict[NodeId, list[NodeId]] = {}
        self.variables: dict[str, Variable] = {}
        self.declarations: defaultdict[str, list[Node]] = defaultdict(list)
        self.variable_of: dict[ValueId, Variable] = {}
        # In topological order.
        self.accesses: list[Access] = []
        # By variable: why it cannot become plain values, and why its hazards cannot be judged.
        self.kept: dict[str, str] = {}
        self.unknown: dict[str, str] = {}
        # The writes through a handle that leads back to no declaration that we know.
        self.strays: list[Node] = []
        # Of TensorFlow 1's control flow: how many branches and loops a node is in, and the nodes in or behind a loop.
        self.depths: dict[NodeId, int] = {}
        self.looped: set[NodeId] = set()
        self._references: set[ValueId] = set()
        self._may_write = cache(lambda bodies: _may_write(graph, list(bodies)))
        for node in self.order:
            self._place(node)
            if variable := declared_by(node):
                self._declare(node, variable)
                continue
            if (semantics := SEMANTICS.get(node.op)) and semantics.role.writes:
                self.strays += [node] * (node.input(0) not in self.variable_of)
            if not self.variable_of.keys().isdisjoint(node.inputs):
                self._use(node)
        self._add_fetches()

    def lose(self, variable: Variable, reason: str) -> None:
        self.kept[variable.name] = self.unknown.setdefault(variable.name, reason)

    def _place(self, node: Node) -> None:
        nodes = self._graph.nodes
        sources = (*node.control, *map(self._graph.index.producer.get, node.inputs))
        earlier = [x for x in sources if x is not None and x in self.earlier and nodes[x].op not in BACK_EDGE_OPS]
        self.earlier[node.id] = earlier
        change = _DEPTH_CHANGE.get(node.op, 0)
        # A loop's own Switch and Merge open and close no branch.
        is_junction = change != 0 and node.op.endswith(("Switch", "Merge"))
        turns = is_junction and any(x.op in _TURNING_OPS for x in self._graph.predecessors(node))
        change = 0 if turns else change
        if turns or not self.looped.isdisjoint(earlier):
            self.looped.add(node.id)
        if (change or self.depths) and (depth := max((self.depths.get(x, 0) for x in earlier), default=0) + change) > 0:
            self.depths[node.id] = depth

    def _declare(self, node: Node, variable: Variable) -> None:
        first = self.variables.setdefault(variable.name, variable)
        self.declarations[variable.name].append(node)
        self.variable_of.update(dict.fromkeys(node.outputs, first))
        self._references.update(node.outputs if node.op in _REFERENCE_VARIABLES else ())
        if [part.dtype for part in first.parts] != [part.dtype for part in variable.parts]:
            self.lose(first, f"{node.name!r} declares it again, as {variable.type_text} and not {first.type_text}")
        elif any(part.dtype is None for part in variable.parts):
            self.kept.setdefault(first.name, "its dtype is not one that we can compute with")

    def _use(self, node: Node) -> None:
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
                so_far = roles.get(variable, role)
                roles[variable] = Role.UPDATE if {so_far, role} == {Role.READ, Role.SET} else max(so_far, role)
        for variable, role in roles.items():
            if role.writes and node.id in self.depths:
                self.lose(variable, f"{node.name!r} writes it inside a branch or loop")
            self.accesses.append(Access(node, variable, role))

    def _pass_on(self, node: Node, slot: int, variable: Variable) -> Role | None:
        """The node gets the handle itself, and is none of the ops that we know to read or write through it."""
        graph, handle, named = self._graph, node.inputs[slot], f"{node.op_type} {node.name!r}"
        if node.op in _COPYING_OPS:
            self._alias(handle, node.outputs[slot : slot + 1])
            return None
        self.kept.setdefault(variable.name, f"its handle goes into {named}")
        if node.op in _DEPTH_CHANGE:
            if node.op.endswith("Merge") and any(self.variable_of.get(x, variable) != variable for x in node.inputs):
                self.lose(variable, f"{named} chooses between its handle and another")
            self._alias(handle, node.outputs[: 2 if node.op.endswith("Switch") else 1])
            return None
        if node.op in _LOOP_OPS:  # TensorFlow has a loop give each handle back as it came
            self._alias(handle, node.outputs[slot : slot + 1])
        elif any(graph.type_of(value) == ResourceType() and graph.use_count(value) for value in node.outputs):
            self.lose(variable, f"{named} may pass its handle on")
        if not node.bodies or self._may_write(tuple(node.bodies.values())):
            self.lose(variable, f"{named} may write it")
        return Role.READ

    def _alias(self, source: ValueId, outputs: Sequence[ValueId]) -> None:
        self.variable_of.update(dict.fromkeys(outputs, self.variable_of[source]))
        self._references.update(outputs if source in self._references else ())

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
