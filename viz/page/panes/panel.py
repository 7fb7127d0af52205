"""The Diff tab: all that differs between the panes, and the selection's counterpart."""

from collections import Counter
from collections.abc import Sequence

from dash import html

from compiler.diagnose.diff_patterns import Pattern, ops_text
from compiler.diagnose.diff_records import Detail, Difference, Subject
from compiler.errors import counted, listing
from compiler.ir.node import Node
from viz.drawing.moment import Mark
from viz.drawing.wording import op_title, short_path, shortened
from viz.page.paging import paged
from viz.page.panes.bars import pane_names
from viz.page.panes.other import OtherPane
from viz.page.panes.pairing import OTHER, Pairing, mark_of
from viz.page.sight import Sight
from viz.page.widgets import Child, button, callout, chip, does, heading, link, muted, pinned, rows, section, small

_MOST_DETAILS, _MOST_KIN = 2, 4
# For each repeated change that is listed, of `View.rows`.
_ROWS_PER_PATTERN = 7


def diff_panel(sight: Sight) -> list[Child]:
    if (pairing := sight.pairing) is None:
        return [muted("Open a second pane with Side by side, above the graph.")]
    view, tally = sight.view, Counter(x.kind.value for x in pairing.differences)
    tally += Counter(f"{x.subject}s" for x in pairing.differences if x.subject is Subject.WEIGHT)
    only = view.listed if view.listed in tally else ""
    found = [x for x in pairing.differences if only in ("", x.kind, f"{x.subject}s")]
    signs = {mark.name.lower(): f"{mark} " for mark in Mark} | {"weights": ""}
    filters = [
        chip(
            f"{sign}{tally[x]:,} {x}", does("set_field", field="listed", value=x * (x != only)), x == only, "Only these"
        )
        for x, sign in signs.items()
        if tally[x]
    ]
    lines = paged(view, f"differences {only}", found, lambda x: _line(sight, pairing, x))
    return [
        heading("Differences", " → ".join(pane_names(sight))),
        *(_of_models(sight, pairing) if pairing.of_models else ()),
        None if filters or pairing.of_models else _no_difference(sight),
        None if only else _repeated(sight, pairing),
        html.Div(filters, className="chips"),
        html.Div(lines, className="differences"),
        section("Notes", *map(small, pairing.diff.notes)),
        pinned(counterpart_section(sight)),
    ]


def _no_difference(sight: Sight) -> Child:
    if sight.moment.after is sight.other.moment.after and sight.stage is sight.other.stage:
        return callout("Both panes show the same stage. Press →, or click another stage in the list.")
    return callout("The two stages have the same nodes and weights.", "good")


def _of_models(sight: Sight, pairing: Pairing) -> list[Child]:
    found = pairing.diff
    compare = link("Compare their numbers", does("check", value="model"), "Run both, and rank the layers")
    is_mixed = bool(sight.untranslated) != bool(sight.other.untranslated)
    hint = "Only one pane has TensorFlow's ops, so few nodes match. Take it to the stage translate, or a later one."
    return [
        callout([found.summary, " ", compare], "good" if found.same else "info"),
        callout(hint, "warning") if is_mixed else None,
        small(f"No data to compare: {listing(found.unchecked, 4)}.") if found.unchecked else None,
        small(f"{counted(len(found.renames), 'name')} changed, which counts as no difference.")
        if found.renames
        else None,
    ]


def _repeated(sight: Sight, pairing: Pairing) -> Child:
    """What was done in several places tells more than a list of hundreds of nodes."""

    def line(pattern: Pattern) -> Child:
        change = " → ".join(filter(None, map(ops_text, (pattern.removed, pattern.added))))
        mark = Mark.ADDED if not pattern.removed else Mark.CHANGED if pattern.added else Mark.REMOVED
        first = (x for x in pairing.differences if (x.a if pattern.removed else x.b) == pattern.places[0])
        action = does("show_difference", value=next(map(pairing.key_of, first), ""))
        title = html.Div([html.B(f"{len(pattern.places):,}× "), shortened(change, 200)])
        return button([_sign(mark), title], action, "difference", f"First at {pattern.places[0]}")

    repeated = [x for x in pairing.diff.patterns if len(x.places) > 1]
    lines = rows(list(map(line, repeated[: sight.view.rows // _ROWS_PER_PATTERN])), len(repeated))
    return section("In several places", html.Div(lines, className="differences repeated") if lines else None)


def _sign(mark: Mark) -> Child:
    return html.B(mark, className=f"mark {mark.name.lower()}")


def _line(sight: Sight, pairing: Pairing, difference: Difference) -> Child:
    key, mark, name = pairing.key_of(difference), mark_of(difference), short_path(difference.name, 44)
    if difference.subject is Subject.NODE:
        title: list[Child] = [html.B(difference.description.rpartition("::")[2]), f" {name}"]
    else:
        title = [
            html.B(difference.subject),
            f" {name} ",
            html.Span(shortened(difference.description), className="muted"),
        ]
    texts = [str(difference.distance)] if difference.distance else []
    texts += [f"{what}: {shortened(a, 40)} → {shortened(b, 40)}" for what, a, b in difference.details]
    texts += [f"in {short_path(difference.within, 44)}"] if difference.within else []
    if len(texts) > _MOST_DETAILS:
        texts[_MOST_DETAILS:] = [f"and {len(texts) - _MOST_DETAILS:,} more"]
    action = does("show_difference", value=key) if key else {"disabled": True}
    style = "difference" + " current" * (key in sight.view.select)
    content = [_sign(mark), html.Div([html.Div(title), *map(small, texts)])]
    return button(content, action, style, "\n".join(difference.lines()))


def details_of(pairing: Pairing, left: Node) -> list[Detail]:
    """Of a node that has a counterpart, with those of the weights that it reads."""
    details = []
    for x in (x for x in pairing.differences if left.id in x.nodes_a):
        of = "" if x.subject is Subject.NODE else f"{x.subject} {shortened(x.name)}"
        details += [Detail(f"{of}: {what}" if of else what, a, b) for what, a, b in x.details]
        whole = "" if x.details and not x.distance else str(x.distance or x.kind)
        details += [Detail(of, whole, whole)] * bool(of and whole)
    return details


def counterpart_section(sight: Sight) -> Child:
    """Of the selected node, whichever pane has it."""
    if (pairing := sight.pairing) is None:
        return None
    pane = OtherPane(sight)
    if (node := next(iter([*sight.selected, *pane.chosen]), None)) is None:
        return None
    is_main = bool(sight.selected)
    twin = pane.counterpart(node) if is_main else None
    is_left = is_main == pairing.of_models
    left, right = (node, twin) if is_left else (twin, node)
    if left is None or right is None:
        kin = [_link(x, of_main=not is_main) for x in pane.kin(node, is_main)]
        content = [_link(node, is_main), html.P(html.B(f"It has no counterpart in {pane_names(sight)[is_left]}."))]
        content += [small("Its work is done there by:" if is_left else "It comes from:"), rows(kin[:_MOST_KIN])] * bool(
            kin
        )
        content += [small(f"and {len(kin) - _MOST_KIN} more")] * (len(kin) > _MOST_KIN)
    else:
        details = details_of(pairing, left)
        own = [Detail("op", op_title(left), op_title(right)), Detail("name", left.name, right.name)]
        basis = "They were matched by structure, not by name. " * (pairing.of_models and left.name != right.name)
        same = "Nothing else differs." if left.name != right.name else "It is the same in both."
        content = [_table([*own, *(x for x in details if x.what != "op")]), small(basis + same * (not details))]
    return section("Counterpart", *content, aside=link("Close", does("select", value=""), "Clear the selection (Esc)"))


def _link(node: Node, of_main: bool) -> Child:
    key = f"n{node.id}" if of_main else f"{OTHER}n{node.id}"
    return link(
        [html.B(op_title(node)), f" {short_path(node.name, 40)}"], does("show_difference", value=key), node.name
    )


def _table(details: Sequence[Detail]) -> Child:
    """The left pane's side is on the left."""

    def row(what: str, left: str, right: str) -> Child:
        texts = [left] if left == right else [left, right]
        cells = [html.Td(shortened(text, 300), colSpan=3 - len(texts)) for text in texts]
        return html.Tr([html.Th(what), *cells], className="differs" * (left != right))

    return html.Table(html.Tbody([row(*detail) for detail in details]), className="pair")
