"""Finds the parts of a graph that can be drawn alone: nested graphs, scopes and neighbourhoods."""

from collections.abc import Iterable

from compiler.errors import BadInput, listing
from compiler.ir.graph import Graph
from compiler.ir.node import MAIN, BodyId, Node, NodeId
from viz.drawing.moment import Moment

_MOST_NEIGHBOURS = 150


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


def in_scope(nodes: Iterable[Node], scope: str) -> list[Node]:
    prefix = f"{scope.strip('/')}/"
    return [node for node in nodes if node.name.lstrip("/").startswith(prefix)]


def find_subgraph(graph: Graph, name: str) -> tuple[BodyId, set[NodeId] | None]:
    """A nested graph or function by its title or own name, or else the nodes of a name scope."""
    titles = {body: body_title(graph, body) for body in graph.bodies}
    found = [body for body, title in titles.items() if title == name]
    found = found or [body.id for body in graph.bodies.values() if name in (body.name, body.name.rpartition("::")[2])]
    found = found or [body for node in graph.nodes.values() if node.name == name for body in node.bodies.values()]
    if len(found) > 1:
        raise BadInput(f"{name!r} could be any of {listing(titles[body] for body in found)}.")
    if found:
        return found[0], None
    if members := in_scope(graph.nodes.values(), name):
        body = min({node.parent for node in members}, key=lambda body: len(enclosing_bodies(graph, body)))
        return body, {node.id for node in members}
    scopes = dict.fromkeys(x.name.lstrip("/").partition("/")[0] for x in graph.nodes.values() if "/" in x.name[1:])
    raise BadInput(
        f"There is no nested graph or scope named {name!r}. "
        f"The graphs are {listing(titles.values())}, and the outermost scopes are {listing(scopes)}."
    )


def neighbourhood(moment: Moment, centres: Iterable[Node], radius: int) -> set[NodeId]:
    """The nodes up to `radius` edges upstream or downstream, in the graph before or after. The nearest come first."""
    found = {node.id for node in centres}
    fronts = {True: sorted(found), False: sorted(found)}
    for _ in range(radius):
        for upstream, front in fronts.items():
            reached = (near for node in front for near in _adjacent(moment, node, upstream) if near not in found)
            fronts[upstream] = list(dict.fromkeys(reached))[: max(_MOST_NEIGHBOURS - len(found), 0)]
            found.update(fronts[upstream])
    return found


def _adjacent(moment: Moment, node_id: NodeId, upstream: bool) -> Iterable[NodeId]:
    for graph in (moment.after, moment.before):
        if (node := graph.nodes.get(node_id)) is None:
            continue
        if upstream:
            yield from (earlier.id for earlier in graph.predecessors(node))
            continue
        yield from graph.index.control_users.get(node_id, ())
        for user in (user for value in node.outputs for user in graph.users(value)):
            while user.parent != node.parent and (owners := graph.callers(user.parent)):
                user = owners[0]
            yield user.id
