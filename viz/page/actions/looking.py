"""Actions that change what is selected, open or in focus."""

from dataclasses import replace

from compiler.errors import BadInput
from compiler.ir.control import BOOKKEEPING, branches_of
from compiler.ir.lowered import SUBGRAPHS
from compiler.ir.node import ABSENT, MAIN
from compiler.ir.parts import enclosing_bodies
from compiler.ir.state import STATE_INPUTS, STATE_OUTPUTS
from viz.drawing.scopes import body_in, body_key, open_within, subgraph_in
from viz.page.actions.keys import changed_keys, toggled, with_open, without
from viz.page.actions.stepping import go_to, go_to_split
from viz.page.changes import next_stop
from viz.page.folding import MAX_BOXES
from viz.page.identity import id_in
from viz.page.sight import SORTED_STAGE, Sight
from viz.page.view import View

_PLAIN_FIELDS = (
    *("tab", "colour", "removed", "constants", "guarders", "output", "page", "radius", "steps"),
    *("level", "table_page", "arena", "drawer", "node_def", "breakpoint_form", "gap", "ranked", "listed", "tour"),
)


def set_field(sight: Sight, field: str, value: str) -> View:
    if field not in _PLAIN_FIELDS:
        raise ValueError(f"{field!r} is no plain field")
    return sight.view.with_text(field, value)


def show_more(sight: Sight) -> View:
    return replace(sight.view, rows=sight.view.rows * 4)


def turn_page(sight: Sight, name: str, value: str) -> View:
    others = (entry for entry in sight.view.turned if entry.partition(" ")[2] != name)
    return replace(sight.view, turned=(*others, f"{value} {name}"))


def next_change(sight: Sight, value: str) -> View:
    """The selection holds its scopes open, so they close again behind it."""
    if (node := next_stop(sight, int(value))) is None:
        raise BadInput("This step has changed no node that is drawn.")
    return replace(reveal(sight, f"n{node.id}"), open=sight.view.open)


def select(sight: Sight, value: str, add: bool = False) -> View:
    """A box that is on screen."""
    if not add and sight.paused and id_in(value, "v") is not None:
        return replace(sight.view, select=(value,), tab="debug")
    if not add and (name := _variable_behind(sight, value)):
        return replace(sight.view, select=(value,), variable=name, tab="variables")
    keys = toggled(sight.view.select, value) if add else (value,) if value else ()
    view = replace(
        sight.view,
        select=keys,
        tab=_tab_for_selection(sight.view) if keys else "stage" if sight.view.tab == "node" else sight.view.tab,
    )
    if (name := sight.moment.after.names.get(id_in(value, "v") or ABSENT)) and view.drawer == "counts":
        view = replace(view, buffer=name)
    # A scope that was open only to show a rewrite now stays open.
    return with_open(view, sight.scopes_around(sight.moved_to(view).selected))


def walk_to(sight: Sight, value: str) -> View:
    """The keyboard's way to select a box, which may be out of sight."""
    return replace(select(sight, value), aim="selection")


def reveal(sight: Sight, value: str, stage: str | None = None) -> View:
    """Select a node, value or subgraph wherever it is, and bring it into view."""
    there = sight if stage is None else sight.moved_to(go_to(sight, stage))
    if (subgraph := there.subgraph(value)) is not None:
        body = there.body_showing(there.moment.after.nodes[subgraph.nodes[0]])
        view = replace(there.view, select=(value,), tab="node", aim="selection", body=body, focus=())
        there = there.moved_to(replace(view, dump=view.dump and value))
        inside = {scope.key for box in filter(None, [there.scope(value)]) for scope in box.descendants()}
        around = there.scopes_around([there.moment.after.nodes[node] for node in subgraph.nodes])
        return with_open(there.view, without(around, inside))
    graph, value_id = there.moment.after, id_in(value, "v")
    node = there.counterpart(value)
    if node is None and stage is None and there.analysis and id_in(value, "n") in there.analysis.earlier:
        return reveal(sight, value, "variable_states")  # the Variables tab names nodes that later stages have lost
    if value_id is not None:
        node = graph.producer(value_id) or next(iter(graph.users(value_id)), None)
    view = replace(there.view, select=(value,), tab=_tab_for_selection(there.view), aim="selection")
    if value_id is not None and there.paused and stage is None:
        view = replace(view, tab="debug")
    if node is None:
        return view
    in_focus = there.subject.only is not None and any(other.id == node.id for other in there.tree.everything)
    focus = view.focus if in_focus or not view.focus else (f"n{node.id}",)
    dump = view.dump if there.dumped and node.id in there.dumped.nodes else ""
    there = there.moved_to(replace(view, body=there.body_showing(node), focus=focus, dump=dump))
    return with_open(there.view, there.scopes_around([node]))


def show_in_split(sight: Sight, value: str) -> View:
    """From the drawer, whose keys are those of the last stage unless the one on screen has subgraphs."""
    graph = sight.moment.after
    if id_in(value, "v") is not None:  # only that stage has its block
        return reveal(sight, value, sight.last_stage.name)
    is_here = graph.table(SUBGRAPHS) and (sight.subgraph(value) or id_in(value, "n") in graph.nodes)
    if not is_here and id_in(value, "n") in sight.last_stage.graph.table(BOOKKEEPING):
        return reveal(sight, value, SORTED_STAGE)
    return reveal(sight if is_here else sight.moved_to(go_to_split(sight)), value)


def show_dump(sight: Sight, value: str) -> View:
    """With no key, the graph comes back."""
    return replace(sight.view, dump=value, aim="selection")


def toggle_drawer(sight: Sight, value: str) -> View:
    return replace(sight.view, drawer="" if value == sight.view.drawer else value)


def show_counts(sight: Sight, value: str) -> View:
    """Of a tensor, by its name."""
    return replace(sight.view, drawer="counts", buffer=value)


def sort_table(sight: Sight, value: str) -> View:
    return replace(sight.view, sort=value, table_page=0)


def toggle_scope(sight: Sight, value: str) -> View:
    view = replace(sight.view, aim=value)
    if subgraph_in(value) is not None:
        view = replace(view, select=(value,), tab="node")
        scope = sight.scope(value)
        # The first click on an open subgraph only chooses it.
        if not scope or scope.is_always_open or (value in sight.folding.opened and sight.view.select != (value,)):
            return view
    if sight.dumped:
        return view
    if value not in sight.folding.opened:
        return with_open(view, [value])
    return replace(view, open=without(view.open, [value]), closed=(*view.closed, value))


def fold_all(sight: Sight) -> View:
    return replace(
        sight.view, open=(), closed=tuple(without(sorted(sight.folding.opened), open_within(sight.tree, 0, 4)))
    )


def unfold_all(sight: Sight) -> View:
    return replace(sight.view, open=tuple(sorted(open_within(sight.tree, MAX_BOXES))), closed=())


def enter(sight: Sight, value: str) -> View:
    """A body by its id or its key, or the first body of a node by its key."""
    view, graph, node = sight.view, sight.moment.after, sight.counterpart(value)
    if node is not None:
        body = next((x.id for x in branches_of(sight.moment.graph_of(node), node).values()), None)
    else:
        body = int(value) if value.isdecimal() else body_in(value)
    if body is None or body not in graph.bodies:
        return view
    # From inside, a body is no box. Its control node stands for it.
    if view.select == (body_key(body),):
        view = replace(view, select=tuple(f"n{owner.id}" for owner in graph.callers(body)[:1]))
    there = sight.moved_to(replace(view, body=body, focus=(), dump=""))
    owners = graph.callers(sight.body)
    if body not in enclosing_bodies(graph, sight.body)[:-1] or not owners or not there.holds(owners[0]):
        return there.view
    # On the way out, the canvas shows where the user has been.
    key = body_key(sight.body) if there.scope(body_key(sight.body)) else f"n{owners[0].id}"
    return with_open(replace(there.view, aim=key), there.scopes_around([owners[0]]))


def leave(sight: Sight) -> View:
    """One step out: of the dump, the focus, the selection, the variable, or the nested graph."""
    view, graph = sight.view, sight.moment.after
    if sight.dumped:
        return show_dump(sight, "")
    if view.focus:
        return replace(view, focus=(), aim="selection")
    if any(map(sight.holds, sight.selected)) or (view.select and not sight.selected):
        return select(sight, "")
    if view.variable:
        return replace(view, variable="")
    if owners := graph.callers(sight.body):
        return reveal(sight, f"n{owners[0].id}")
    return replace(view, body=enclosing_bodies(graph, sight.body)[0])


def focus(sight: Sight) -> View:
    """On the selection, or on the current rewrite. If that is the focus already, it ends."""
    view = sight.view
    keys = view.select if sight.nodes_of(view.select) else changed_keys(sight)
    if view.focus and keys in ((), view.focus):
        return replace(view, focus=(), aim="selection")
    if not keys:
        raise BadInput("Select a node first, to focus on its neighbourhood.")
    return replace(view, focus=keys, aim="selection", dump="")


def select_variable(sight: Sight, value: str) -> View:
    """Highlights its reads and writes. With no name, nothing is highlighted."""
    return replace(sight.view, variable=value, tab="variables", aim="variable", rows=View.rows)


def filter_variables(sight: Sight, value: str) -> View:
    return replace(sight.view, variable_filter=value.strip(), rows=View.rows)


def _variable_behind(sight: Sight, key: str) -> str | None:
    """Of an input or output that stands for a variable."""
    graph, (_, is_output, place) = sight.moment.after, key.partition("_out")
    if is_output and place.isdecimal() and int(place) < len(graph.main.outputs):
        slot = graph.table(STATE_OUTPUTS).get(graph.main.output_names[int(place)])
    else:
        slot = graph.table(STATE_INPUTS).get(id_in(key, "v") or MAIN)
    return slot.variable.name if slot and sight.body == MAIN else None


def _tab_for_selection(view: View) -> str:
    """These tabs follow the selection too, so they stay."""
    return view.tab if view.tab in ("variables", "debug", "check", "diff") else "node"
