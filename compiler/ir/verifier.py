"""Finds what is wrong with a graph, in the model's own names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from compiler.errors import listing
from compiler.ir.control import branch_name
from compiler.ir.graph import BACK_EDGE_OPS, Graph
from compiler.ir.node import ABSENT, MAIN, Body, BodyId, Node, NodeId, ValueId
from compiler.ir.signatures import signature_problems
from compiler.ir.tensor import Tensor


class FaultKind(StrEnum):
    CYCLE = "cycle"
    DANGLING = "dangling input"
    MISSING_WEIGHTS = "missing weights"
    SIGNATURE = "invalid node"
    STRUCTURE = "broken structure"


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    nodes: tuple[NodeId, ...] = ()


def verify(graph: Graph) -> list[Fault]:
    """Every fault of a graph. A sound graph has none."""
    faults = list(_definition_faults(graph))
    for body in graph.bodies.values():
        visible = _enclosing(graph, body)
        members = graph.order(body.id)
        faults += _cycle_faults(graph, members)
        faults += _interface_faults(graph, body, visible)
        for node in members:
            faults += _edge_faults(graph, node, visible)
            faults += _signature_faults(graph, node)
    return faults


def _enclosing(graph: Graph, body: Body) -> set[BodyId]:
    """The bodies whose values this one may use."""
    chain = {body.id}
    while not body.is_function and (owners := graph.callers(body.id)) and owners[0].parent not in chain:
        if owners[0].parent not in graph.bodies:
            break
        body = graph.bodies[owners[0].parent]
        chain.add(body.id)
    return chain


def repeated_definitions(graph: Graph) -> dict[ValueId, Fault]:
    definitions = Counter(value for node in graph.nodes.values() for value in node.outputs if value != ABSENT)
    definitions.update(value for body in graph.bodies.values() for value in body.inputs)
    definitions.update(graph.constants.keys())
    faults = {}
    for value, count in definitions.items():
        if count > 1:
            nodes = (graph.index.producer[value],) if value in graph.index.producer else ()
            message = f"The value {graph.names[value]!r} is defined {count} times."
            faults[value] = Fault(FaultKind.STRUCTURE, message, nodes)
    return faults


def _definition_faults(graph: Graph) -> Iterator[Fault]:
    yield from repeated_definitions(graph).values()
    for node in graph.nodes.values():
        if node.parent not in graph.bodies:
            yield Fault(FaultKind.STRUCTURE, f"{_named(node)} belongs to no graph.", (node.id,))


def _interface_faults(graph: Graph, body: Body, visible: set[BodyId]) -> Iterator[Fault]:
    owners = graph.callers(body.id)
    marked = tuple(owner.id for owner in owners)
    if body.id != MAIN and not body.is_function and len(owners) != 1:
        yield Fault(FaultKind.STRUCTURE, f"The nested graph {body.name!r} has {len(owners)} owners, not one.", marked)
    for value in body.outputs:
        if problem := _use_problem(graph, value, visible):
            yield Fault(problem[0], f"The {_body_name(graph, body)} returns {problem[1]}", marked)
    if any(target not in graph.nodes for target in body.targets):
        yield Fault(FaultKind.STRUCTURE, f"The graph {body.name!r} has a target that does not exist.", marked)


def _edge_faults(graph: Graph, node: Node, visible: set[BodyId]) -> Iterator[Fault]:
    for value in node.inputs:
        if value != ABSENT and (problem := _use_problem(graph, value, visible)):
            body = graph.bodies[node.parent]
            where = "" if body.id == MAIN or body.is_function else f" in the {_body_name(graph, body)}"
            yield Fault(problem[0], f"{_named(node)}{where} reads {problem[1]}", (node.id,))
    for earlier in node.control:
        if earlier not in graph.nodes or graph.nodes[earlier].parent != node.parent:
            message = f"{_named(node)} has a control input that is no node of its graph."
            yield Fault(FaultKind.DANGLING, message, (node.id,))
    for name, value in node.attrs.items():
        if isinstance(value, Tensor) and value.missing:
            message = f"{_named(node)} holds the tensor {name!r}, which has no data: {value.missing}"
            yield Fault(FaultKind.MISSING_WEIGHTS, message, (node.id,))


def _use_problem(graph: Graph, value: ValueId, visible: set[BodyId]) -> tuple[FaultKind, str] | None:
    if (weight := graph.constants.get(value)) is not None:
        if weight.missing:
            return FaultKind.MISSING_WEIGHTS, f"the weight {graph.names[value]!r}, which has no data: {weight.missing}"
        return None
    home = graph.home(value)
    if home is None:
        return FaultKind.DANGLING, f"{graph.names.get(value, value)!r}, which nothing produces."
    if home not in visible:
        return (
            FaultKind.STRUCTURE,
            f"{graph.names[value]!r}, which belongs to the {_body_name(graph, graph.bodies[home])}.",
        )
    return None


def _signature_faults(graph: Graph, node: Node) -> Iterator[Fault]:
    for problem in signature_problems(graph, node):
        yield Fault(FaultKind.SIGNATURE, f"{_named(node)} {problem}.", (node.id,))


def _cycle_faults(graph: Graph, ordered: list[Node]) -> Iterator[Fault]:
    position = {node.id: place for place, node in enumerate(ordered)}
    edges = [
        (earlier.id, node.id)
        for node in ordered
        for earlier in graph.predecessors(node)
        if earlier.op not in BACK_EDGE_OPS
    ]
    if all(position[earlier] < position[later] for earlier, later in edges):
        return
    import networkx as nx  # slow to import, and sound graphs never need it

    links = nx.DiGraph(edges)
    for component in nx.strongly_connected_components(links):
        members = tuple(sorted(component))
        if len(members) > 1 or links.has_edge(members[0], members[0]):
            names = listing(graph.nodes[member].name for member in members)
            yield Fault(FaultKind.CYCLE, f"These nodes form a cycle: {names}.", members)


def _body_name(graph: Graph, body: Body) -> str:
    """Such as "then_graph of If 'pick'"."""
    for owner in () if body.is_function else graph.callers(body.id):
        label = next(label for label, owned in owner.bodies.items() if owned == body.id)
        return f"{branch_name(label)} of {_named(owner)}"
    return f"graph {body.name!r}"


def _named(node: Node) -> str:
    return f"{node.op_type} {node.name!r}"
