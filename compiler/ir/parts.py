"""Finds the parts of a graph by the names that users know: subgraphs, nested graphs and scopes."""

import re
from contextlib import suppress

from compiler.errors import BadInput, listing
from compiler.ir.graph import Graph
from compiler.ir.lowered import SUBGRAPHS, Subgraph
from compiler.ir.node import MAIN, BodyId, NodeId

# The number, as the tables, the labels and the dot text give it.
_NUMBER = re.compile(r"\s*(?:(?:#|s|sg|subgraph|sequence|cluster)[ _-]?)?([0-9]{1,18})(?:\s*\[.*\])?\s*", re.IGNORECASE)


def body_title(graph: Graph, body: BodyId) -> str:
    """`main`, a function's name, or `NODE/ATTRIBUTE` for a nested graph."""
    owners = graph.callers(body)
    if body == MAIN or graph.bodies[body].is_function or not owners:
        return "main" if body == MAIN else graph.bodies[body].name
    return f"{owners[0].name}/{next(label for label, nested in owners[0].bodies.items() if nested == body)}"


def enclosing_bodies(graph: Graph, body: BodyId) -> list[BodyId]:
    """From the main graph down to `body`. A function lies in its first caller."""
    chain = [body]
    while chain[-1] != MAIN:
        owners = graph.callers(chain[-1])
        chain.append(owners[0].parent if owners and owners[0].parent not in chain else MAIN)
    return chain[::-1]


def subgraph_number(name: int | str) -> int | None:
    if isinstance(name, str):
        return int(found[1]) if (found := _NUMBER.fullmatch(name)) else None
    return int(name)


def numbered_subgraph(graph: Graph, index: int) -> Subgraph:
    subgraphs = graph.table(SUBGRAPHS)
    if not subgraphs:
        raise BadInput(
            f"There is no subgraph {index}, since this stage has none. The stage group_sequences makes them."
        )
    if index not in subgraphs:
        labels = (subgraphs[other].label for other in sorted(subgraphs))
        raise BadInput(f"There is no subgraph {index}. This stage has {listing(labels)}.")
    return subgraphs[index]


def find_part(graph: Graph, name: int | str) -> Subgraph | tuple[BodyId, set[NodeId] | None]:
    """A bare number means a subgraph, if the stage has it. Its other spellings yield to the model's own names."""
    if (index := subgraph_number(name)) is None:
        return _find_named(graph, str(name))
    if isinstance(name, str) and not (name.isdecimal() and index in graph.table(SUBGRAPHS)):
        with suppress(BadInput):
            return _find_named(graph, name)
    return numbered_subgraph(graph, index)


def _find_named(graph: Graph, name: str) -> tuple[BodyId, set[NodeId] | None]:
    """A nested graph or function by its title or own name, or else the nodes of a name scope."""
    titles = {body: body_title(graph, body) for body in graph.bodies}
    found = [body for body, title in titles.items() if title == name]
    found = found or [body for body, title in titles.items() if _respelled(title) == _respelled(name)]
    found = found or [body.id for body in graph.bodies.values() if name in (body.name, body.name.rpartition("::")[2])]
    found = found or [body for node in graph.nodes.values() if node.name == name for body in node.bodies.values()]
    if len(found) > 1:
        raise BadInput(f"{name!r} could be any of {listing(titles[body] for body in found)}.")
    if found:
        return found[0], None
    if members := [node for node in graph.nodes.values() if node.is_in(name)]:
        body = min({node.parent for node in members}, key=lambda body: len(enclosing_bodies(graph, body)))
        return body, {node.id for node in members}
    scopes = dict.fromkeys(x.scope.partition("/")[0] for x in graph.nodes.values() if x.scope)
    raise BadInput(
        f"There is no nested graph or scope named {name!r}. "
        f"The graphs are {listing(titles.values())}, and the outermost scopes are {listing(scopes)}."
    )


def _respelled(title: str) -> str:
    """Lowering renames the branches of an If, and either name serves at any stage."""
    return re.sub(r"/(then|else)_branch$", r"/\1_graph", title)
