"""Finds the accesses whose result depends on luck, or that TensorFlow would reject."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import islice

from compiler.errors import listing
from compiler.ir.graph import Table
from compiler.ir.node import Node, NodeId, attributes_key
from compiler.ir.types import TensorType, as_tensor, fits
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.handles import Access
from compiler.passes.state.precedence import members
from compiler.passes.state.schedule import schedule, uses_fallback
from compiler.passes.state.semantics import SEMANTICS, Role

# A thousand unordered writes are half a million pairs, and the first of them tell the story.
MOST_RACES_PER_VARIABLE = 100


class HazardKind(StrEnum):
    WRITE_RACE = "write against write"
    READ_RACE = "read against write"
    LOST_UPDATE = "lost update"
    UNINITIALIZED = "uninitialized"
    FALLBACK = "table fallback"
    TYPE = "wrong type"


RACES = (HazardKind.WRITE_RACE, HazardKind.READ_RACE, HazardKind.LOST_UPDATE)


@dataclass(frozen=True)
class Hazard:
    kind: HazardKind
    variable: str
    nodes: Sequence[Node]
    message: str
    cure: str
    # The control edge that cures it, from the first node to the second.
    edge: tuple[Node, Node] | None = None
    # Whether a run is refused. With any other hazard it goes ahead in one legal order, and warns.
    blocks: bool = False

    def __str__(self) -> str:
        return f"{self.message} {self.cure}"


HAZARDS: Table[int, Hazard] = Table("hazards")


def find_hazards(analysis: Analysis, initializers: Mapping[str, str] | None = None) -> list[Hazard]:
    """`initializers` names, for a variable, a node outside this entry point that would give it a value."""
    return list(_Finder(analysis, initializers or {}).find())


class _Finder:
    def __init__(self, analysis: Analysis, initializers: Mapping[str, str]) -> None:
        self._analysis = analysis
        self._precedence = analysis.precedence
        self._initializers = initializers

    @cached_property
    def _turn(self) -> dict[NodeId, int]:
        return {node.id: turn for turn, node in enumerate(schedule(self._analysis))}

    def find(self) -> Iterator[Hazard]:
        analysis = self._analysis
        for name, accesses in list(self._precedence.accesses.items()):
            yield from filter(None, map(self._type_hazard, accesses))
            if name in analysis.handles.unknown:
                continue
            if name not in analysis.start:
                unset = (x for x in accesses if x.role in (Role.READ, Role.UPDATE) and not analysis.reaching(x))
                yield from islice(map(self._unset_hazard, unset), MOST_RACES_PER_VARIABLE)
            if analysis.is_written(name):
                yield from islice(self._races(name, accesses), MOST_RACES_PER_VARIABLE)

    def _races(self, name: str, accesses: Sequence[Access]) -> Iterator[Hazard]:
        writes = self._precedence.writes[name]
        caring = sum(1 << place for place, access in enumerate(accesses) if self._can_race(access))
        for place, access in enumerate(accesses):
            rivals = caring if access.role.writes else writes if caring >> place & 1 else 0
            for other in members(rivals & ((1 << place) - 1) & ~self._precedence.before(access)):
                yield self._race(accesses[other], access)

    def _can_race(self, access: Access) -> bool:
        if access.role is Role.PROBE:  # once there is a value, no write changes its answer
            return not self._analysis.seen_by(access).initialized
        return not uses_fallback(self._analysis, access)

    def _race(self, one: Access, other: Access) -> Hazard:
        first, second = sorted((one, other), key=lambda x: (self._turn[x.node.id], x.is_fetch))
        variable = f"the {one.variable.kind} {one.variable.name!r}"
        if one.role is other.role is Role.UPDATE:
            kind = HazardKind.LOST_UPDATE
            message = f"Nothing orders {first.title} and {second.title}, which both update {variable}."
            message += " A compiler that picks one of them loses the other. We apply both."
        elif one.role.writes and other.role.writes:
            kind = HazardKind.WRITE_RACE
            message = f"Nothing orders {first.title} and {second.title}, which both write {variable}."
            message += f" We run {second.title} last."
        else:
            kind, (read, write) = HazardKind.READ_RACE, sorted((one, other), key=lambda x: x.role)
            message = f"Nothing orders {read.title}, which reads {variable}, and {write.title}, which writes it."
            message += f" We run the {'read' if first is read else 'write'} first."
        nodes = (first.node, second.node)
        if one.is_fetch or other.is_fetch:
            return Hazard(
                kind, one.variable.name, nodes, message, "Fetch a read that has a control input from the write."
            )
        return Hazard(kind, one.variable.name, nodes, message, _add_edge(*nodes), nodes)

    def _unset_hazard(self, access: Access) -> Hazard:
        variable, node = access.variable, access.node
        name, before = variable.name, self._precedence.before
        sets = [x for x in self._precedence.accesses[name] if x.role is Role.SET]
        # A write that itself needs this access cannot be put ahead of it.
        usable = [x.node for x in sets if not before(x) >> self._precedence.place[access] & 1]
        if uses_fallback(self._analysis, access) and usable:
            if len({self._essence(x.node) for x in sets}) > 1:
                names = listing(x.node.name for x in sets)
                message = (
                    f"No import of the table {name!r} comes before {access.title}, and {names} fill it differently."
                )
                edge = (usable[0], node)
                return Hazard(HazardKind.FALLBACK, name, (*usable, node), message, _add_edge(*edge), edge, blocks=True)
            message = (
                f"No import of the table {name!r} comes before {access.title}. We fall back on {usable[0].name!r}."
            )
            return Hazard(
                HazardKind.FALLBACK, name, (usable[0], node), message, _add_edge(usable[0], node), (usable[0], node)
            )
        verb = "updates" if access.role.writes else "reads"
        message = f"{access.title[0].upper()}{access.title[1:]} {verb} the {variable.kind} {name!r}, which has no value there."
        if usable and not access.is_fetch:
            edge = (usable[0], node)
            return Hazard(HazardKind.UNINITIALIZED, name, edge, message, _add_edge(*edge), edge, blocks=True)
        cure = "Give it a checkpoint, or a write that comes first."
        if name in self._initializers:
            cure = f"Run its initializer first, with --init {self._initializers[name]}, or give it a checkpoint."
        return Hazard(HazardKind.UNINITIALIZED, name, (node,), message, cure, blocks=True)

    def _essence(self, write: Node) -> object:
        constants = map(self._analysis.graph.constant, write.inputs[1:])
        pairs = zip(write.inputs[1:], constants, strict=True)
        return write.op, attributes_key(write), tuple(x.digest if x and not x.missing else value for value, x in pairs)

    def _type_hazard(self, access: Access) -> Hazard | None:
        """Before shapes are inferred, only a constant's shape can be trusted. A run checks what it stores."""
        node, variable, graph = access.node, access.variable, self._analysis.graph
        if not access.role.writes or not ("Assign" in node.op or "Import" in node.op or "Insert" in node.op):
            return None
        for value, declared in zip(node.inputs[SEMANTICS[node.op].handles :], variable.parts, strict=False):
            constant = graph.constant(value)
            given = constant.type if constant else TensorType(as_tensor(graph.type_of(value)).dtype)
            if variable.is_table or may_reshape(node):
                declared = TensorType(declared.dtype)
            if not fits(given, declared):
                message = (
                    f"{access.title} writes {given} to the {variable.kind} {variable.name!r}, which is {declared}."
                )
                return Hazard(HazardKind.TYPE, variable.name, (node,), message, "Make the two agree.", blocks=True)
        return None


def may_reshape(write: Node) -> bool:
    return write.op == "tf::Assign" and write.attrs.get("validate_shape") is False


def _add_edge(first: Node, second: Node) -> str:
    return f"Add the control input ^{first.name} to {second.name!r}."
