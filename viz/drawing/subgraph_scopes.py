"""The tree of a lowered graph, in which each subgraph is a scope.

A subgraph holds the name scopes of its own nodes, so a scope that spans subgraphs is drawn once in each. Where there
are too many subgraphs to show at once, each lies in turn in the name scope that its nodes share. If they cut across
those scopes too much for that, they are gathered into runs, in an order in which they could run.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from compiler.ir.graph import file_position
from compiler.ir.lowered import PERMUTE, SUBGRAPH_OF, SUBGRAPHS, Subgraph
from compiler.ir.node import Node, NodeId
from viz.drawing.folding import MOST_SUBGRAPHS, fold, nest, scope_tree
from viz.drawing.moment import Moment
from viz.drawing.scopes import Cuts, Home, Member, Scope, Sources, open_within
from viz.drawing.wording import scope_path, shared_names

if TYPE_CHECKING:
    from networkx import DiGraph

# Up to this many subgraphs, not counting permutes, all stand at the top.
_MOST_AT_THE_TOP = 24
# A name scope is not worth a frame around fewer subgraphs than this, nor inside a subgraph of up to that many nodes.
_FEWEST_IN_A_SCOPE, _SMALL_SUBGRAPH = 4, 12
# A first view of about this many boxes is a tangle if over this share of them lie on cycles.
_FIRST_BOXES, _MOST_ON_CYCLES = 24, 0.3
# No node's name can give this path.
_RUNS = "subgraphs/"


def lowered_tree(moment: Moment, nodes: Iterable[Node], sources: Sources, cuts: Cuts, home: Home) -> Scope:
    if not (moment.after.table(SUBGRAPHS) or moment.before.table(SUBGRAPHS)):
        return scope_tree(nodes, sources, cuts, home)
    loose, grouped, subgraphs = [], defaultdict(list), {}
    earlier, later = ((graph.table(SUBGRAPHS), graph.table(SUBGRAPH_OF)) for graph in (moment.before, moment.after))
    for node in sorted(nodes, key=file_position):
        known, numbers = later if node.id in moment.after.nodes else earlier
        if (subgraph := known.get(numbers.get(node.id, -1))) is None:
            loose.append(node)
        else:
            subgraphs[subgraph.index] = subgraph
            grouped[subgraph.index].append(node)
    if not subgraphs:
        return scope_tree(loose, sources, cuts, home)
    computing = sum(members[0].op != PERMUTE for members in grouped.values())
    # The cuts of earlier stages fit only a subgraph that is the whole body.
    scopes = [
        _scope_of(subgraphs[index], members, sources, cuts if computing == 1 and not loose else {}, home)
        for index, members in grouped.items()
    ]
    leaders = _leaders(moment, scopes)
    root = _by_name(loose, leaders, sources) if computing > _MOST_AT_THE_TOP else None
    # Subgraphs of one node each tangle the scopes no more than earlier stages did.
    if root is None or (not all(scope.is_always_open for scope in scopes) and _is_tangled(root, sources)):
        root = scope_tree(loose, sources, {})
        root.children += _in_runs(leaders, sources)
    _tell_apart(root, scopes)
    return root


def _scope_of(subgraph: Subgraph, nodes: list[Node], sources: Sources, cuts: Cuts, home: Home) -> Scope:
    inner = scope_tree(nodes, sources, cuts, home) if len(nodes) > _SMALL_SUBGRAPH else Scope("", "", nodes)
    if inner.size == 1 and inner.children:
        inner = inner.children[0]
    return Scope(
        "/".join(shared_names(nodes)), subgraph.label, inner.nodes, inner.children, is_part=True, subgraph=subgraph
    )


def _leaders(moment: Moment, scopes: list[Scope]) -> dict[Scope, Scope]:
    """Whom each subgraph stays with. That is itself, but for a permute its first reader, or else its source."""
    scope_of = {node.id: scope for scope in scopes for node in scope.contents if node.op != PERMUTE}
    leaders = {scope: scope for scope in scopes}
    for scope in scopes:
        if (node := scope.contents[0]).op == PERMUTE:
            graph = moment.graph_of(node)
            near = (*(user for value in node.outputs for user in graph.users(value)), *graph.predecessors(node))
            leaders[scope] = next((scope_of[other.id] for other in near if other.id in scope_of), scope)
    return leaders


def _by_name(loose: list[Node], leaders: Mapping[Scope, Scope], sources: Sources) -> Scope:
    placed: list[tuple[str, Member]] = [(scope_path(node), node) for node in loose]
    for scope, leader in leaders.items():
        scope.position = leader.position
        placed.append((leader.path, scope))
    root = nest(placed)
    _dissolve_small(root)
    fold(root, sources, {})
    return root


def _in_runs(leaders: Mapping[Scope, Scope], sources: Sources) -> list[Scope]:
    """A few are left as they are. No edge leads back to an earlier run."""
    runs = Scope(_RUNS, "", children=list(leaders))
    if len(leaders) > MOST_SUBGRAPHS:
        import networkx as nx  # slow to import, and most drawings do without it

        scopes = runs.children
        numbers = [leader.subgraph.index if leader.subgraph else 0 for leader in leaders.values()]
        flow = _flow([scope.contents for scope in scopes], sources)
        for place, member in enumerate(nx.lexicographical_topological_sort(flow, numbers.__getitem__)):
            scopes[member].position = (place, 0)
        fold(runs, sources, {})
    return runs.children


def _is_tangled(root: Scope, sources: Sources) -> bool:
    import networkx as nx

    opened = open_within(root, _FIRST_BOXES, at_least=2)
    frames = [root, *(scope for scope in root.descendants() if scope.key in opened)]
    boxes = [child.contents for frame in frames for child in frame.children if child.key not in opened]
    boxes += ([node] for frame in frames for node in frame.nodes)
    cycles = (len(part) for part in nx.strongly_connected_components(_flow(boxes, sources)) if len(part) > 1)
    return sum(cycles) > _MOST_ON_CYCLES * len(boxes)


def _flow(groups: Sequence[Sequence[Node]], sources: Sources) -> "DiGraph[int]":
    """Which group reads from which, by their places."""
    import networkx as nx

    place_of: dict[NodeId, int] = {node.id: place for place, nodes in enumerate(groups) for node in nodes}
    flow: DiGraph[int] = nx.DiGraph()
    flow.add_nodes_from(range(len(groups)))
    for place, nodes in enumerate(groups):
        earlier = (place_of.get(source, place) for node in nodes for source in sources(node))
        flow.add_edges_from((other, place) for other in earlier if other != place)
    return flow


def _dissolve_small(scope: Scope) -> int:
    """Returns how many loose nodes and subgraphs, other than permutes, lie in the scope."""
    if scope.subgraph:
        return int(scope.contents[0].op != PERMUTE)
    total, children, scope.children = len(scope.nodes), scope.children, []
    for child in children:
        count = _dissolve_small(child)
        total += count
        if child.subgraph or count >= _FEWEST_IN_A_SCOPE:
            scope.children.append(child)
        else:
            scope.nodes += child.nodes
            scope.children += child.children
    return total


def _tell_apart(root: Scope, subgraphs: list[Scope]) -> None:
    """Of the scopes with one path, the one outside or in the largest subgraph keeps the key of earlier stages."""
    if root.children == subgraphs[:1]:
        return
    inner = {scope for subgraph in subgraphs for scope in subgraph.descendants()}
    taken = {scope.key for scope in root.descendants() if scope not in inner}
    for subgraph in sorted(subgraphs, key=lambda scope: -len(scope.contents)):
        for scope in subgraph.descendants():
            scope.within = subgraph.key if scope.key in taken else ""
            taken.add(scope.key)
