"""What the stage or rewrite on screen did, and why. For stage 0, what the file holds."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Mapping

from dash import html

from compiler.backends import registry
from compiler.compilation.stage import Stage
from compiler.errors import counted, listing
from compiler.ir.control import BOOKKEEPING
from compiler.ir.graph import METADATA
from compiler.ir.node import MAIN, Node, ValueId, held_constant
from compiler.ir.ops import summarize_ops
from compiler.ir.parts import body_title
from compiler.ir.record import Refusal, Rewrite
from compiler.passes.inline import inline
from compiler.passes.state.hazards import HAZARDS
from compiler.passes.to_tensorflow import FOR_TENSORFLOW
from compiler.passes.translate import translate_tensorflow
from sample_models import PREFIX, SAMPLES
from viz.drawing.moment import Mark
from viz.drawing.wording import op_title, seconds_text, shortened, type_text
from viz.page.paging import paged
from viz.page.panels.control_view import sentence, stage_tables
from viz.page.panels.diff_view import rewrite_diff, stage_diff
from viz.page.panels.placement_view import problems as lowering_problems
from viz.page.panels.placement_view import split_summary
from viz.page.sight import SPLIT_STAGE, Sight
from viz.page.view import View
from viz.page.widgets import (
    Child,
    callout,
    chip,
    code,
    does,
    facts,
    heading,
    link,
    muted,
    node_link,
    rows,
    section,
)

_MOST_METADATA = 20
_ROWS_PER_REFUSAL = 3


def stage_panel(sight: Sight) -> list[Child]:
    stage, rewrite = sight.stage, sight.moment.rewrite
    if rewrite is not None:
        return _rewrite(sight, rewrite)
    return _pass(sight, stage) if stage.index else _file(sight)


def _file(sight: Sight) -> list[Child]:
    source, graph = sight.source, sight.source.graph
    sample = SAMPLES.get(sight.view.model.removeprefix(PREFIX))
    tensors = [*graph.constants.values(), *filter(None, map(held_constant, graph.nodes.values()))]
    weights = f"{sum(x.size for x in tensors):,} values, {sum(x.nbytes for x in tensors) / 1e6:,.2f} MB"
    entry, variables = sight.compilation.entry, sight.compilation.variables.declared
    to_tab = does("set_field", field="tab", value="variables")
    stateful = [("Variables", link(f"{len(variables):,}, with their states", to_tab))] if variables else []
    ops = Counter(map(op_title, graph.nodes.values())).most_common()
    # Those of the entry point come first: a SavedModel has many more, for training and saving.
    running = (node for node in graph.members(MAIN) if node.bodies and node.id not in sight.idle)
    reached = [graph.nodes[node].parent for node in sight.moment.nested_in(running)]
    bodies = [body for body in dict.fromkeys([*reached, *graph.bodies]) if body != MAIN]
    return [
        heading(source.name, sight.stage.description),
        callout(sample.look_at) if sample and not sight.view.tour else None,
        *_problems(sight),
        _way_into_functions(sight),
        facts([("Format", source.format), *source.details.items(), ("Constants", weights), *stateful]),
        section("Inputs", _values(sight, "inputs", entry.feeds)),
        section(
            "Outputs",
            _values(sight, "outputs", entry.fetches),
            muted(
                [
                    f"The entry point is {entry.description}. ",
                    link("Change it", does("set_field", field="tab", value="run")),
                ]
            ),
        ),
        section(
            "Nested graphs and functions",
            paged(sight.view, "bodies", bodies, lambda x: link(body_title(graph, x), does("enter", value=x))),
        ),
        section(
            "Ops",
            html.Div([link(f"{op} {n:,}", does("search", value=f"op:{op}")) for op, n in ops[:80]], className="tags"),
        ),
        section(
            "Metadata",
            facts((key, shortened(text, 200)) for key, text in list(graph.table(METADATA).items())[:_MOST_METADATA]),
        ),
    ]


def _way_into_functions(sight: Sight) -> Child:
    """A SavedModel's main graph is hardly more than a few calls."""
    graph = sight.source.graph
    inside = sum(len(graph.index.members.get(body.id, ())) for body in graph.bodies.values() if body.is_function)
    if 2 * inside <= len(graph.nodes) or sight.is_listing:
        return None
    go = link("See them inlined", does("go_to", stage=inline.name))
    return callout(["Most nodes lie in functions. ", go, ", or double-click a call."])


def _values(sight: Sight, kind: str, values: Mapping[str, ValueId]) -> Child:
    def line(name: str) -> Child:
        type_ = sight.source.graph.type_of(values[name])
        return [link(name, does("reveal", value=f"v{values[name]}")), code(type_text(type_))]

    return paged(sight.view, kind, list(values), line)


def _problems(sight: Sight) -> list[Child]:
    stage, progress = sight.stage, sight.compilation.progress
    problems = [] if stage.index else [callout(text, "warning") for text in sight.source.warnings[:5]]
    problems += lowering_problems(sight) if sight.is_lowering and not progress.failure else []
    for name in sight.required_off if sight.is_lowering else ():
        run, again = (
            link("Run, to watch that happen", does("run_split")),
            link("switch it on", does("switch_pass", stage=name)),
        )
        text = f"The required pass {name} is switched off, so a run may stop at a buffer's fault. "
        problems.append(callout([text, run, ", or ", again, "."], "warning"))
    if hazards := stage.graph.table(HAZARDS):
        show = link("See the Variables tab", does("set_field", field="tab", value="variables"))
        problems.append(callout([f"This entry point has {counted(len(hazards), 'hazard')}. ", show], "warning"))
    for fault in stage.faults[:5]:
        show = link("Show it", does("reveal", value=f"n{fault.nodes[0]}")) if fault.nodes else None
        problems.append(callout([fault.message, " ", show], "error"))
    if len(stage.faults) > 5:
        problems.append(
            muted(f"There are {len(stage.faults) - 5:,} more faults: {listing({x.kind.value for x in stage.faults})}.")
        )
    if progress.failure and stage is progress.done[-1]:
        problems.append(
            callout(f"The next pass, {progress.names[stage.index + 1]}, cannot run. {progress.failure}", "error")
        )
    return [*problems, _untranslated(sight)]


def _untranslated(sight: Sight) -> Child:
    """The stages for TensorFlow make such nodes on purpose, and lowering has its own report."""
    passed = sight.compilation.stage_names[: sight.stage.index + 1]
    is_told = sight.is_lowering or FOR_TENSORFLOW[0].name in passed
    if is_told or translate_tensorflow.name not in passed or not (left := sight.untranslated):
        return None
    missing = registry.why_no_last_resort()
    text = (
        f"These are still TensorFlow's own ops: {shortened(summarize_ops(left), 400)}. "
        f"Only the tensorflow backend could run them{f', and {missing}' if missing else ''}. "
        "If they only lack shapes, a run supplies those. "
    )
    why = link("See why", does("go_to", stage=translate_tensorflow.name))
    return callout([text, None if passed[-1] == translate_tensorflow.name else why], "warning" if missing else "info")


def _pass(sight: Sight, stage: Stage) -> list[Child]:
    marks = Counter(sight.moment.marks.values())
    tally = ", ".join(f"{marks[mark]:,} {mark.name.lower()}" for mark in Mark if marks[mark])
    fired = [rewrite.rule for rewrite in stage.rewrites]
    rules = [
        [
            link(rule, does("go_to", stage=stage.name, rewrite=fired.index(rule) + 1), "Go to its first rewrite"),
            code(f"{count:,}"),
        ]
        for rule, count in Counter(fired).most_common()
    ]
    idle = "This pass is switched off." if stage.disabled else "This pass found nothing to change."
    return [
        heading(stage.name, stage.description),
        *_problems(sight),
        facts(
            [
                ("Nodes", f"{len(stage.before.nodes):,} → {len(stage.graph.nodes):,}" + f" ({tally})" * bool(tally)),
                ("Rewrites", f"{len(stage.rewrites):,} in {seconds_text(stage.seconds)}"),
            ]
        )
        if stage.rewrites
        else None
        if stage.disabled and not stage.optimizing
        else callout(idle),
        _bookkeeping_changes(sight),
        stage_tables(sight),
        None
        if sight.is_pipeline or SPLIT_STAGE in sight.compilation.stage_names[: stage.index]
        else split_summary(stage.graph),
        section("Rules that fired", rows(rules)),
        _rule_switches(sight, stage),
        section("Nearly matched, but declined", *_refusals(stage, sight.view)),
        stage_diff(sight) if stage.rewrites else None,
    ]


def _rule_switches(sight: Sight, stage: Stage) -> Child:
    """Each of a plugin's rules can be switched off alone."""
    rules = sight.compilation.options.rule_switches(stage.name)
    chips = [chip(x, does("switch_pass", stage=x), x not in sight.view.off, f"Switch {x} on or off") for x in rules]
    return section("Rules that are on", html.Div(chips, className="chips") if chips else None)


def _bookkeeping_changes(sight: Sight) -> Child:
    """Each bookkeeping node that the stage adds or removes, and why."""
    stage = sight.stage
    added, earlier = stage.graph.table(BOOKKEEPING), stage.before.table(BOOKKEEPING)
    changes = []
    for rewrite in () if added is earlier else stage.rewrites:
        changes += [(Mark.REMOVED, node, rewrite.reason) for node in rewrite.removed if node.id in earlier]
        changes += [(Mark.ADDED, node, sentence(added[node.id])) for node in rewrite.added if node.id in added]
    listed = paged(sight.view, "bookkeeping", changes, lambda change: _node_row(*change), sight.view.rows // 2)
    return section("Added and removed", listed)


def _node_row(mark: Mark | None, node: Node, reason: str | None) -> Child:
    name = html.Span([html.B(mark, className="mark"), node_link(node)])
    return html.Div([name, muted(reason)], className="with-reason") if reason else name


def _refusals(stage: Stage, view: View) -> list[Child]:
    def line(refusal: Refusal) -> Child:
        return html.Div([node_link(stage.graph.nodes[refusal.node]), muted(refusal.reason)])

    by_rule = defaultdict(list)
    for refusal in stage.refusals:
        by_rule[refusal.rule].append(refusal)
    groups = []
    for rule, refusals in by_rule.items():
        shown = paged(view, f"declined by {rule}", refusals, line, view.rows // _ROWS_PER_REFUSAL)
        title = html.Summary([rule, html.Span(counted(len(refusals), "node"), className="aside")])
        groups.append(html.Details([title, shown], open=len(stage.refusals) <= 3))
    return groups


def _rewrite(sight: Sight, rewrite: Rewrite) -> list[Child]:
    stage, marks = sight.stage, sight.moment.marks
    # `changed` has the best order, but only the first nodes of a big rewrite.
    touched = {node.id: node for node in (*sight.changed, *filter(None, map(sight.moment.node, marks)))}
    reasons = sight.moment.after.table(BOOKKEEPING)
    added = {node.id: sentence(reasons[node.id]) for node in rewrite.added if node.id in reasons}
    nodes = paged(sight.view, "nodes", list(touched.values()), lambda x: _node_row(marks.get(x.id), x, added.get(x.id)))
    where = [
        f"Rewrite {sight.rewrite:,} of {len(stage.rewrites):,} in ",
        link(stage.name, does("go_to", stage=stage.name)),
    ]
    docstring = inspect.getdoc(rewrite.function) or ""
    paragraphs = [html.P(" ".join(text.split())) for text in docstring.split("\n\n") if text != rewrite.reason]
    return [
        heading(rewrite.rule, where),
        callout(rewrite.reason),
        section("Nodes", nodes),
        stage_tables(sight, rewrite.root),
        rewrite_diff(sight),
        # Another tool's rewrite was worked out from its graphs, by a function of ours that is no rule.
        None
        if stage.index in sight.compilation.progress.foreign
        else section("The rule", *paragraphs, rule_source(rewrite)),
    ]


def rule_source(rewrite: Rewrite, title: str = "Source") -> Child:
    try:
        return html.Details([html.Summary(title), html.Pre(inspect.getsource(rewrite.function))])
    except (OSError, TypeError):  # a rule may come from a place that has no source
        return None
