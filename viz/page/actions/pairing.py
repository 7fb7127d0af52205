"""Actions that open the other pane, and that a click in it stands for."""

from collections.abc import Sequence
from dataclasses import replace

from compiler.compilation.applicable import need_model
from compiler.compilation.switches import FILE_STAGE
from compiler.errors import BadInput
from viz.page.actions.keys import with_open, without
from viz.page.actions.looking import reveal, select, toggle_scope
from viz.page.actions.opening import open_model, open_uploaded
from viz.page.identity import id_in
from viz.page.panes.other import OtherPane
from viz.page.panes.pairing import OTHER, STEP_BEFORE, second_view
from viz.page.sight import Sight
from viz.page.view import View


def _showing(view: View, beside: str) -> View:
    """The keys of the other pane were those of what it showed until now."""
    kept = {name: tuple(x for x in getattr(view, name) if not x.startswith(OTHER)) for name in ("open", "closed")}
    select = tuple(key for key in view.select if not key.startswith(OTHER))
    tab = ("diff" if not view.beside else view.tab) if beside else "stage" if view.tab == "diff" else view.tab
    view = replace(view, open=kept["open"], closed=kept["closed"], select=select)
    return replace(view, beside=beside, tab=tab, dump="", aim="selection" if select else "change")


def show_beside(sight: Sight, value: str) -> View:
    """Another stage of the model that is in the other pane."""
    view = _showing(sight.view, value)
    _ = sight.moved_to(view).pairing  # refuses a stage that is not there
    return view


def compare_stages(sight: Sight, value: str = STEP_BEFORE) -> View:
    view = sight.view.without("second", "second_revision")
    return show_beside(sight.moved_to(replace(view, beside="", checked=_without_second(view.checked))), value)


def _without_second(checked: str) -> str:
    return View.checked if checked == "model" else checked


def close_panes(sight: Sight) -> View:
    return _showing(sight.view, "")


def toggle_panes(sight: Sight) -> View:
    if sight.view.beside:
        return close_panes(sight)
    return show_beside(sight, FILE_STAGE if sight.view.second else STEP_BEFORE)


def open_second(sight: Sight, value: str) -> View:
    return _with_second(sight, open_model(sight.workspace, View(), value))


def open_second_uploaded(sight: Sight, value: Sequence[str]) -> View:
    return _with_second(sight, open_uploaded(sight.workspace, View(), value))


def _with_second(sight: Sight, opened: View) -> View:
    """Both panes start with the files as they are."""
    view = replace(sight.view, second=opened.model, second_revision=opened.revision, checked="model")
    need_model(sight.workspace.model(second_view(view)).source, "be compared")
    tab = "check" if view.tab == "check" else "diff"
    return replace(_showing(view, FILE_STAGE), stage=FILE_STAGE, rewrite=0, steps=False, tab=tab)


def select_other(sight: Sight, value: str) -> View:
    """What has a counterpart is selected through that, so that the selection lasts when the pane closes."""
    if sight.pairing is None or not value:
        return select(sight, "")
    half, pane = sight.pairing.other, OtherPane(sight)
    for kind, counterparts in (("n", half.nodes), ("v", half.values)):
        if (own := id_in(value, kind)) in counterparts and own is not None:
            return select(sight, f"{kind}{counterparts[own]}")
    if value in pane.twins:
        return select(sight, pane.twins[value])
    return _chosen_there(sight, value)


def _chosen_there(sight: Sight, key: str) -> View:
    view = replace(sight.view, select=(OTHER + key,), tab="diff")
    pane = OtherPane(sight.moved_to(view))
    related = [x for node in pane.chosen for x in pane.kin(node, of_main=False)]
    theirs = pane.sight.scopes_around(pane.chosen)
    return with_open(view, [*sight.scopes_around(related), *(pane.twins.get(x, OTHER + x) for x in theirs)])


def toggle_other(sight: Sight, value: str) -> View:
    if sight.pairing is None:
        return sight.view
    pane, view, key = OtherPane(sight), sight.view, OTHER + value
    is_open, twin = value in pane.sight.folding.opened, pane.twins.get(value)
    if twin is not None and (twin in sight.folding.opened) == is_open:
        return replace(toggle_scope(sight, twin), aim=key)
    if not is_open:
        return replace(with_open(view, [key]), aim=key)
    own = twin or key
    return replace(view, open=without(view.open, [own]), closed=(*view.closed, own), aim=key)


def show_difference(sight: Sight, value: str) -> View:
    """A node or a value of either pane, wherever it is."""
    if sight.pairing is None:
        raise BadInput("Open the other pane first.")
    if not value.startswith(OTHER):
        return replace(reveal(sight, value), tab="diff")
    pane, view = OtherPane(sight), sight.view
    if (node := pane.graph.nodes.get(id_in(value, OTHER + "n") or -1)) and not pane.sight.holds(node):
        view = replace(view, body=sight.pairing.other.bodies.get(pane.sight.body_showing(node), View.body))
    return replace(_chosen_there(sight.moved_to(replace(view, focus=())), value.removeprefix(OTHER)), aim="selection")
