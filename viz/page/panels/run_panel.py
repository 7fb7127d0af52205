"""The form for the next run, and what the last run gave."""

from dataclasses import replace

from dash import html

from compiler.compilation.result import RunResult
from compiler.errors import counted
from compiler.ir.tensor import Array, Tensor
from compiler.runtime.arrays import flattened
from viz.drawing.wording import constant_text, number_text, seconds_text, shortened
from viz.page.buffer_counts import lives_by_tensor
from viz.page.drawer.parts import run_problem
from viz.page.drawer.references import counts_link
from viz.page.jobs import Record, Running
from viz.page.panels.control_view import run_course, run_node_link
from viz.page.panels.placement_view import offer_to_run_the_file
from viz.page.panels.run_form import run_form
from viz.page.panels.tensor_view import tensor_view
from viz.page.sight import Sight
from viz.page.tensors.lens import Lens
from viz.page.typed_inputs import typed_texts
from viz.page.view import View
from viz.page.widgets import (
    Child,
    button,
    callout,
    code,
    does,
    facts,
    heading,
    link,
    muted,
    rows,
    section,
    toolbar,
)

_MOST_ROWS, _LAST_COUNTS = 40, 8


def run_panel(sight: Sight) -> list[Child]:
    running = sight.running
    if running is None:
        outcome = [
            muted("Any stage can be run. The required passes after it are finished first."),
            offer_to_run_the_file(sight),
        ]
    elif not running.done.is_set():
        outcome = [heading("Running…", _what_ran(running.view)), html.Progress()]
    else:
        outcome = _outcome(sight, running)
    return [run_form(sight), *outcome]


def _what_ran(view: View) -> str:
    return f"Stage {view.stage}" + f", after rewrite {view.rewrite}" * bool(view.rewrite)


def _where_and_how_long(result: RunResult) -> str:
    backends = shortened(", ".join(result.nodes_by_backend), 60)
    return f", on {backends}" * bool(backends) + f", in {seconds_text(result.seconds)}"


def _outcome(sight: Sight, running: Running) -> list[Child]:
    view, ran, result, record = sight.view, running.view, running.result, running.record
    settings = ["seed", "inputs", "value", "expect", "init"]
    if not (sight.last_run.is_of_split and sight.has_final_split):  # these stages all run as the last one does
        settings += ["stage", "rewrite"]
    is_stale = ran.options != view.options or replace(ran, **{name: getattr(view, name) for name in settings}) != ran
    is_as_it_is = sight.last_run.is_as_it_is
    course = run_course(sight, record) if record and not is_as_it_is else None
    what = "The file as it is" if is_as_it_is else _what_ran(ran)
    could_help = not (result or record or running.was_cancelled or sight.compilation.runs_as_it_is(sight.stage_index))
    advice = " The field Iteration limit above sets it." * running.limit_reached
    return [
        heading("Result" if result else "No result", what + (_where_and_how_long(result) if result else "")),
        callout("The stage or settings have changed since this run.", "warning") if is_stale else None,
        run_problem(running, advice) if running.error else None,
        offer_to_run_the_file(sight) if could_help else None,
        *(_fault(sight, record) if record and record.fault else ()),
        course,
        html.H3("Outputs", className="after-section") if course is not None and result else None,
        *(_result(sight, running, result) if result else ()),
    ]


def _fault(sight: Sight, record: Record) -> list[Child]:
    assert record.fault is not None
    graph, lives = record.graph, lives_by_tensor(record.trace)
    parts = [
        toolbar(*(button(f"Switch {name} on", does("switch_pass", stage=name)) for name in sight.required_off)),
        section("At fault", rows([run_node_link(sight, record, graph.nodes[node]) for node in record.fault.nodes])),
    ]
    for value in [value for value in record.fault.values if value in lives and not record.lacks_counts][:1]:
        # A loop may have made newer buffers for it since.
        freed = [life for life in lives[value] if life[-1].node and life[-1].node.id in record.fault.nodes[:1]]
        name, life = graph.names[value], (freed or lives[value])[-1][-_LAST_COUNTS:]
        changes = [
            [run_node_link(sight, record, x.node) if x.node else "The model's caller", code(f"→ {x.references}")]
            for x in life
        ]
        chart = counts_link(name) if (sight.view.drawer, sight.view.buffer or name) != ("counts", name) else None
        parts.append(section("Reference count", rows(changes), chart, aside=f"of {shortened(name)}, up to the fault"))
    return parts


def _input_line(name: str, array: Array, is_typed: bool) -> list[Child]:
    tensor = Tensor.of(array)
    return [html.Span([name, html.Span(" typed" * is_typed, className="muted")]), code(constant_text(tensor))]


def _result(sight: Sight, running: Running, result: RunResult) -> list[Child]:
    view, arrays, runs = sight.view, flattened(result.outputs), sight.compilation.variables.runs
    warnings = [note for note in result.notes if note.startswith("Warning")]
    chosen = view.output if view.output in arrays else next(iter(arrays), None)
    verdicts = [
        callout(
            [
                html.B(found.name),
                f" {found.detail}." + f" Largest error: {number_text(found.max_error)}." * bool(found.max_error),
            ],
            "good" if found.matches else "error",
        )
        for found in sorted(running.comparisons, key=lambda found: found.matches)[:_MOST_ROWS]
    ]
    outputs = [
        button(
            [html.B(name), code(str(Tensor.of(array).type))],
            does("set_field", field="output", value=name),
            "output" + " current" * (name == chosen),
        )
        for name, array in list(arrays.items())[:_MOST_ROWS]
    ]
    shown = None if chosen is None else tensor_view(arrays[chosen], Lens(view.lens), "output")
    typed = typed_texts(running.view.value)
    fed = [_input_line(name, x, name in typed) for name, x in list(flattened(result.inputs).items())[:_MOST_ROWS]]
    is_mixed = typed and not running.view.inputs and result.inputs.keys() - typed.keys()
    return [
        *verdicts,
        *(callout(note, "warning") for note in warnings),
        link("See what the runs left in the variables", does("set_field", field="tab", value="variables"))
        if runs and runs[-1].written
        else None,
        html.Div(outputs, className="outputs"),
        muted(f"The first {_MOST_ROWS} of {len(arrays):,} outputs are listed.") if len(arrays) > _MOST_ROWS else None,
        *(shown or [muted("This entry point has no outputs.")]),
        toolbar(
            *(button(f"Save {part} (.npz)", does("export", value=f"{part}.npz")) for part in ("outputs", "inputs"))
        ),
        section(
            "How it ran",
            facts((name, counted(count, "node")) for name, count in result.nodes_by_backend.items()),
            *(muted(note) for note in result.notes[:_MOST_ROWS] if note not in warnings),
            toolbar(
                None
                if view.drawer == "timeline"
                else link("Open the timeline", does("toggle_drawer", value="timeline")),
                link("Colour the graph by time", does("set_field", field="colour", value="time")),
                None if view.drawer == "counts" else link("Chart reference counts", does("show_counts", value="")),
            ),
        ),
        section(
            "Inputs that it had",
            rows(fed),
            muted(f"Those that you did not type were made up from seed {running.view.seed}.") if is_mixed else None,
        ),
    ]
