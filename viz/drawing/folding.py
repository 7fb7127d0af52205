"""Nests nodes by their names, and makes each scope worth a box and small enough to open."""

import math
from collections.abc import Iterable, Sequence

from compiler.ir.graph import file_position
from compiler.ir.lowered import PERMUTE
from compiler.ir.node import Node
from viz.drawing.cuts import between, crossings, cut_before, in_order, inner_path, name_of
from viz.drawing.scopes import MOST_MEMBERS, VARIABLES, Cuts, Home, Member, Position, Scope, Sources
from viz.drawing.structure import FEWEST_ALIKE, gather_blocks, gather_glue, gather_rows
from viz.drawing.wording import scope_path

# A crowded scope is split into parts of about this size, or into this many parts.
_PART_SIZE = 50
# Subgraphs take more room than nodes, so they are split into runs sooner.
MOST_SUBGRAPHS, _RUN_SIZE = 80, 24
# Like blocks tell little side by side, so the parts of a row are short enough to fit on a screen.
_ROW_SIZE = 12
_MOST_VARIABLES = 8
_VARIABLE_OPS = frozenset(
    f"tf::{op}"
    for op in [
        "VarHandleOp",
        "VariableV2",
        "Variable",
        "ReadVariableOp",
        "AssignVariableOp",
        "Assign",
        "VarIsInitializedOp",
    ]
)


def scope_tree(nodes: Iterable[Node], sources: Sources, cuts: Cuts, home: Home = scope_path) -> Scope:
    """Cuts that are missing are added to `cuts`."""
    root = nest((home(node), node) for node in sorted(nodes, key=file_position))
    fold(root, sources, cuts)
    return root


def nest(placed: Iterable[tuple[str, Member]]) -> Scope:
    """A scope for every path. Each member comes with its own."""
    found = {"": Scope("", "")}

    def scope_at(path: str) -> Scope:
        if path not in found:
            outer, _, label = path.rpartition("/")
            scope_at(outer).children.append(found.setdefault(path, Scope(path, label)))
        return found[path]

    for path, member in placed:
        scope = found.get(path) or scope_at(path)
        scope.nodes.append(member) if isinstance(member, Node) else scope.children.append(member)
    return found[""]


def fold(root: Scope, sources: Sources, cuts: Cuts) -> None:
    """Make each scope worth a box, and small enough to open. Subgraphs are left as they are."""
    _simplify(root)
    _gather_variables(root)
    split = {key[0] for key in cuts}
    waiting = [root]
    while waiting:
        scope = waiting.pop()
        is_small = len(scope.nodes) + len(scope.children) < FEWEST_ALIKE and scope.path not in split
        if is_small or _divide(scope, sources, cuts):
            waiting += [child for child in scope.children if not child.subgraph]


def _simplify(scope: Scope) -> None:
    """A box around one node, or around one other box, tells nothing."""
    children, scope.children = scope.children, []
    for child in children:
        if child.children and not child.subgraph:
            _simplify(child)
        if child.subgraph or len(child.nodes) + len(child.children) > 1:
            scope.children.append(child)
        elif child.nodes:
            scope.nodes += child.nodes
        else:
            child.children[0].label = f"{child.label}/{child.children[0].label}"
            scope.children += child.children


def _gather_variables(root: Scope) -> None:
    """A SavedModel declares hundreds of variables beside the few nodes that compute. They go in one closed box."""

    def is_upkeep(nodes: list[Node]) -> bool:
        ops = {node.op for node in nodes} - {"tf::Identity"}
        return bool(ops) and ops <= _VARIABLE_OPS

    nodes = [node for node in root.nodes if is_upkeep([node])]
    children = [child for child in root.children if is_upkeep(child.contents)]
    if len(nodes) + len(children) > _MOST_VARIABLES:
        root.nodes = [node for node in root.nodes if not is_upkeep([node])]
        root.children = [child for child in root.children if not is_upkeep(child.contents)]
        root.children.append(Scope(VARIABLES, "variables", nodes, children, is_part=True))


def _divide(scope: Scope, sources: Sources, cuts: Cuts) -> bool:
    """Returns whether it is worth going on with the scopes inside."""
    subgraphs = [child for child in scope.children if child.subgraph]
    if not (subgraphs or scope.like or scope.path.startswith(VARIABLES)):
        gather_blocks(scope, sources, cuts)
        gather_rows(scope, cuts)
        gather_glue(scope, cuts)
    # A control node will take several boxes.
    most = MOST_MEMBERS // 2 if sum(bool(node.bodies) for node in scope.nodes) > _PART_SIZE else MOST_MEMBERS
    size = _ROW_SIZE if scope.like else _RUN_SIZE if subgraphs else _PART_SIZE
    if (
        scope.size <= (2 * size if scope.like else most)
        and len(subgraphs) <= MOST_SUBGRAPHS
        and (scope.path,) not in cuts
    ):
        return True
    # A few named scopes among many loose nodes say more about the model than any part would, so they stay.
    others = [child for child in scope.children if not (child.subgraph or child.is_part) or child.path == VARIABLES]
    named = others if len(others) <= _PART_SIZE and not scope.like else []
    members = [member for member in in_order(scope) if not (isinstance(member, Scope) and member in named)]
    if (scope.path,) not in cuts:
        cuts[scope.path,] = _narrow_places(members, sources, size, bool(scope.like))
    parts = between(members, cuts[scope.path,])
    scope.nodes, scope.children = [], named
    for number, part in parts.items():
        home = scope
        if 1 < len(part) < len(members) or (part[1:] and not subgraphs):
            scope.add(home := Scope(inner_path(scope, number + 1), _part_label(part), is_part=True, like=scope.like))
        home.add(*part)
    # Members that share one place in the file cannot be parted by any cut.
    return not (subgraphs and len(parts) == 1)


def _part_label(part: Sequence[Member]) -> str:
    # Permutes are numbered after all other subgraphs, so they would not tell where a run lies.
    telling = [x for x in part if not (isinstance(x, Scope) and x.contents[0].op == PERMUTE)] or part
    numbers = [x.subgraph.index for x in telling if isinstance(x, Scope) and x.subgraph]
    if len(numbers) < len(telling):
        return f"{name_of(telling[0]).partition(' … ')[0]} … {name_of(telling[-1]).rpartition(' … ')[2]}"
    return f"subgraphs {min(numbers)} … {max(numbers)}" if numbers[1:] else f"subgraph {numbers[0]} and permutes"


def _narrow_places(members: Sequence[Member], sources: Sources, smallest: int, are_alike: bool) -> list[Position]:
    """Evenly spread cuts, each moved to where the fewest edges cross."""
    size = max(smallest, math.ceil(len(members) / smallest))
    places = list(range(size, len(members) - size // 2, size))
    if not are_alike:
        crossing = crossings(members, sources)
        places = [
            min(range(aim - size // 4, aim + size // 4), key=lambda x: (crossing[x], abs(x - aim))) for aim in places
        ]
    return [cut_before(members, place) for place in places]
