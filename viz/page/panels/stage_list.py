"""The stages, and the rewrites of the one that is open."""

from dash import html

from compiler.compilation.stage import Stage
from compiler.errors import counted
from compiler.passes.driver import Pass
from compiler.passes.to_tensorflow import FOR_TENSORFLOW
from viz.drawing.wording import seconds_text, short_path
from viz.page.checking.findings import guilty_stage
from viz.page.paging import Page
from viz.page.sight import Sight
from viz.page.widgets import Child, button, chip, does

_PAGE_SIZE = 25


def stage_list(sight: Sight) -> list[Child]:
    """It never waits for a pass, so it also shows how far the compilation is."""
    if sight.is_listing:
        return _listing(sight)
    progress, guilty = sight.compilation.progress, guilty_stage(sight.report)
    done = list(progress.done)
    items: list[Child] = []
    is_on = sight.view.for_tensorflow
    first_for_tensorflow = sight.compilation.last_before_lowering + 1 - len(FOR_TENSORFLOW) * is_on
    summary: Child
    for index, name in enumerate(progress.names):
        is_current = index == sight.stage_index
        if index < len(done):
            stage = done[index]
            summary, state = stage_figure(stage), "" if stage.rewrites or not index else "idle"
        elif index == len(done):
            summary, state = ("failed", "failed") if progress.failure else ("running…", "busy")
        else:
            summary, state = None, "idle"
        is_open = is_current and sight.view.steps
        has_steps = index < len(done) and bool(done[index].rewrites)
        details = stage_summary(done[index]) if index < len(done) else None
        figure = html.Span(summary) if summary else None
        line = [html.Span(index, className="number"), html.Span(name, className="name"), figure]
        label = [html.Div(line), html.Div(details) if is_current else None]
        step = progress.passes[index - 1] if index else None
        row = [
            _expander(name, is_open) if has_steps else html.Span(className="expander"),
            button(label, does("go_to", stage=name), "stage-label", f"{name}: {details}" if details else name),
            _switch(step, step.switch not in sight.view.off) if step and _has_switch(step) else None,
        ]
        if sight.view.optimizer and index in (1, len(progress.foreign) + 1):
            items.append(
                html.H3(sight.view.optimizer if index in progress.foreign else "passlens", className="tool-title")
            )
        if index == first_for_tensorflow:
            items.append(_tensorflow_title(is_on))
        if index == sight.compilation.last_before_lowering + 1:
            items.append(html.H3("Lowering", className="lowering-title"))
        items.append(html.Div(row, className=f"stage {state}" + " current" * is_current + " guilty" * (name == guilty)))
        if is_open and has_steps:
            items.append(_steps(done[index], sight.view.rewrite, sight.view.page))
    return items


def _listing(sight: Sight) -> list[Child]:
    text = f"Running {sight.view.optimizer}, to find each pass that changes the model…"
    line = html.Div([html.Span(0, className="number"), html.Span(sight.stage.name, className="name")])
    file = html.Div(
        [html.Span(className="expander"), html.Div(line, className="stage-label")], className="stage current"
    )
    cancel = chip("Cancel", does("choose_optimizer", value=""), title="Go back to our own passes")
    return [file, html.Div([html.Span(text, role="status"), html.Progress(), cancel], className="listing")]


def _has_switch(step: Pass) -> bool:
    return bool(step.switch) and (step.optimizing or step.switchable)


def stage_figure(stage: Stage) -> Child:
    """What fits beside its name: the change in nodes, and the rewrites."""
    if not stage.index:
        return html.Span(counted(len(stage.faults), "fault"), className="bad") if stage.faults else None
    if stage.disabled:
        return html.Span("off", className="" if stage.optimizing else "bad")
    # No empty parts: each component on the page makes every redrawing of a panel slower.
    change = html.B(_change(stage), className="delta") if _change(stage) else None
    return [change, html.Span(f"{len(stage.rewrites):,}×", className="rewrites")] if stage.rewrites else None


def stage_summary(stage: Stage) -> str:
    if not stage.index:
        return counted(len(stage.graph.nodes), "node")
    if stage.disabled:
        return "switched off"
    idle = f"{len(stage.refusals):,} declined" if stage.refusals else "no change"
    change = _change(stage)
    nodes = [f"{change} node{'s' * (change[1:] != '1')}"] if change else []
    work = counted(len(stage.rewrites), "rewrite") if stage.rewrites else idle
    return " · ".join([*nodes, work, seconds_text(stage.seconds)])


def _change(stage: Stage) -> str:
    change = len(stage.graph.nodes) - len(stage.before.nodes)
    return f"{change:+,}".replace("-", "−") if change else ""


def _expander(name: str, is_open: bool) -> Child:
    action = does("list_steps", stage=name) | {"aria-expanded": str(is_open).lower()}
    return button("▾" if is_open else "▸", action, "expander", f"List the rewrites of {name}")


def _switch(step: Pass, is_on: bool) -> Child:
    action = does("switch_pass", stage=step.switch) | {"role": "switch", "aria-checked": str(is_on).lower()}
    title = f"Switch {step.switch} {'off' if is_on else 'on'}"
    if step.optimizing:
        return button(None, action, "switch", title)
    return button(
        None, action | {"aria-label": title}, "switch required", f"{title}. It is required: without it, a run can fail."
    )


def _tensorflow_title(is_on: bool) -> Child:
    action = does("switch_tensorflow", value="off" if is_on else "on")
    state = {"role": "switch", "aria-checked": str(is_on).lower(), "aria-label": "Stages for TensorFlow"}
    title = "Make the rewrites of an export to TensorFlow two stages, to step through. Lowering then starts from them."
    return html.H3(
        ["For TensorFlow", button(None, action | state, "switch")], className="tensorflow-title", title=title
    )


def _steps(stage: Stage, current: int, page: int) -> Child:
    """`page` counts from 1. With 0, it is the page of the current rewrite."""
    wanted = page or max(current - 1, 0) // _PAGE_SIZE + 1
    shown = Page(stage.rewrites, wanted, _PAGE_SIZE, lambda to: does("set_field", field="page", value=to))
    items = [
        button(
            [
                html.Span(number, className="number"),
                rewrite.rule,
                html.Div(short_path(rewrite.root.name, 34) if rewrite.root else None),
            ],
            does("go_to", stage=stage.name, rewrite=number),
            "step" + " current" * (number == current),
            rewrite.reason,
        )
        for number, rewrite in enumerate(shown.items, shown.skipped + 1)
    ]
    return html.Div([shown.pager("rewrites"), *items], className="steps")
