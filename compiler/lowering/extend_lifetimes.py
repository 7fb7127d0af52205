"""Lets each result of a nested graph outlive that graph, with exactly one reference."""

from collections.abc import Sequence

from compiler.ir.control import (
    BOOKKEEPING,
    GUARDED_OUTPUTS,
    GUARDERS,
    IDENTITY_ADDR,
    OWNERSHIP,
    Ownership,
    branches_of,
    captured_value,
    holds_reference,
    is_conditional,
    results_of,
)
from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, Body, Node, ValueId
from compiler.lowering.bookkeeping import control_nodes, pass_results_through
from compiler.lowering.control_checks import guarder_faults, lifetime_faults
from compiler.lowering.driver import Context, lowering_pass
from compiler.lowering.guarders import add_guarder
from compiler.passes.driver import Gate, has_bodies


@lowering_pass("extend_lifetimes", guarder_faults, lifetime_faults, switchable=True, has_work=has_bodies)
def extend_lifetimes(gate: Gate, context: Context) -> None:
    """Makes every branch and loop body hand over one reference for each result, which a guarder outside then drops.

    Without it, a branch frees its own result, and the run stops at the use after free.
    """
    graph = gate.graph
    for node in control_nodes(graph):
        bodies = branches_of(graph, node)
        found = {x: [_ownership(graph, value) for value in results_of(graph, body)] for x, body in bodies.items()}
        classify_results(gate, node, bodies, found)
        # A loop cannot know which iteration is the last, so it counts the references of all that its body returns.
        causes = [_why_guarded(found, position) for position in range(len(next(iter(found.values()))))]
        guarded = [cause is not None or not is_conditional(node) for cause in causes]
        for number, (label, body) in enumerate(bodies.items()):
            for position, value in enumerate(results_of(graph, body)):
                if found[label][position] is Ownership.OWNED and value in graph.table(GUARDERS):
                    move_ownership_out(gate, value, f"{_result(node, position)} is owned in {label}")
            add_references(gate, node, number, label, body, found[label], guarded)
        for position, value in enumerate(node.outputs):
            if not is_conditional(node):
                guard_output(gate, node, value, f"the loop hands over its reference to output {position}")
            elif (cause := causes[position]) is not None:
                guard_output(gate, node, value, cause)


def classify_results(gate: Gate, node: Node, bodies: dict[str, Body], found: dict[str, list[Ownership]]) -> None:
    """A result is owned if its guarder is inside the nested graph, borrowed if that is outside, and else plain."""
    lists = "; ".join(f"in {label} {', '.join(each[:8]) or 'none'}" for label, each in found.items())
    with gate.rewrite(classify_results, f"The results of {node.name!r} are {lists}.", node) as graph:
        for label, body in bodies.items():
            graph.put(OWNERSHIP, body.id, tuple(found[label]))


def move_ownership_out(gate: Gate, value: ValueId, cause: str) -> None:
    """The guarder of an owned result goes, once, however often it is returned. Its reference moves out."""
    guarder = gate.graph.nodes[gate.graph.table(GUARDERS)[value]]
    reason = f"{guarder.name!r} goes: {cause}, so {gate.graph.names[value]!r} must outlive that graph."
    with gate.rewrite(move_ownership_out, reason, guarder) as graph:
        graph.remove_node(guarder)
        graph.put(GUARDERS, value, None)
        graph.put(BOOKKEEPING, guarder.id, None)


def add_references(
    gate: Gate, node: Node, number: int, label: str, body: Body, found: Sequence[Ownership], guarded: Sequence[bool]
) -> None:
    """One IdentityAddr adds a reference for each result that has none to hand over.

    Those are the borrowed ones, each further return of an owned one, and then the plain ones at a guarded position.
    """
    causes: dict[int, str] = {}
    first_return: dict[ValueId, int] = {}
    for position, value in enumerate(results_of(gate.graph, body)):
        if found[position] is Ownership.BORROWED:
            causes[position] = f"{_result(node, position)} is borrowed in {label}"
        elif found[position] is Ownership.OWNED and (first := first_return.setdefault(value, position)) != position:
            causes[position] = f"{_result(node, position)} repeats {_result(node, first)} in {label}"
    for position, ownership in enumerate(found):
        if ownership is Ownership.PLAIN and guarded[position]:
            causes[position] = f"{_result(node, position)} is plain in {label}, but is released outside"
    if causes:
        name, reason = f"{node.name}_Subgraph_{number}_AddResRef_", "; ".join(causes.values())
        with gate.rewrite(add_references, f"{node.name!r} needs references: {reason}.", node):
            pass_results_through(gate, IDENTITY_ADDR, name, reason, body.id, node, list(causes), "ref")


def guard_output(gate: Gate, node: Node, value: ValueId, cause: str) -> None:
    """An output that is owned or borrowed in any branch gets a guarder outside, unless the model's caller takes it."""
    is_returned = MAIN in gate.graph.index.returned_by.get(value, ())
    who = "The caller" if is_returned else "A guarder"
    with gate.rewrite(guard_output, f"{who} releases {gate.graph.names[value]!r}: {cause}.", node) as graph:
        graph.put(GUARDED_OUTPUTS, value, True)
        if not is_returned:
            add_guarder(gate, value, node, cause)


def _ownership(graph: Graph, value: ValueId) -> Ownership:
    if value in graph.table(GUARDERS):
        return Ownership.OWNED
    value = captured_value(graph, value)
    is_lent_by_loop = graph.index.input_of.get(value, MAIN) != MAIN
    return Ownership.BORROWED if is_lent_by_loop or holds_reference(graph, value) else Ownership.PLAIN


def _why_guarded(found: dict[str, list[Ownership]], position: int) -> str | None:
    counted = [f"{each[position]} in {label}" for label, each in found.items() if each[position] is not Ownership.PLAIN]
    return f"output {position} is {' and '.join(counted[:4])}" if counted else None


def _result(node: Node, position: int) -> str:
    return f"output {position}" if is_conditional(node) else f"result {position}"
