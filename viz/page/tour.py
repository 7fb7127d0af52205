"""A short walk through the samples. Each stop opens on the stage and the panel that it is about."""

from dataclasses import dataclass, field
from typing import Any

from dash import html

from sample_models import SAMPLES
from viz.page.ids import Ids
from viz.page.widgets import Child, button, chip, does, link, muted


@dataclass(frozen=True)
class Stop:
    sample: str
    question: str
    advice: str
    # Fields of the view, over the stage and tab of its sample.
    view: dict[str, Any] = field(default_factory=dict)
    # The first node with this op is selected.
    op: str = ""


STOPS = (
    Stop(
        "transformer",
        "What did a pass do?",
        "'fuse' has turned chains of arithmetic into layer norms and a GELU. Press G to visit each change, "
        "← and → for other stages, and Shift → for one rewrite at a time.",
        op="Gelu",
    ),
    Stop(
        "cnn",
        "Where did this node come from?",
        "This Conv has swallowed a bias and a batch norm. Its History, at the end of this tab, lists each rewrite "
        "on the way back to the TensorFlow file.",
        {"stage": "remove_dead_code", "tab": "node"},
        "Conv",
    ),
    Stop(
        "race",
        "Which write does this read see?",
        "Two control edges are missing here. Each hazard names its nodes, and the edge that would cure it. "
        "Click a read to see the writes that can reach it.",
    ),
    Stop(
        "two_branches",
        "Who restarts this generator?",
        "The epochs are endless, so each generator needs an ancestor to reset it. Press R to read a row, "
        "and S to go to the next reset.",
    ),
    Stop(
        "cnn",
        "What runs on which backend?",
        "A simulated accelerator takes what it can. Click a node to see why it runs where it does, "
        "and press R to time the subgraphs and the copies between them.",
        {"stage": "sub_tensors", "backend": "npu", "tab": "lowering", "drawer": "subgraphs"},
    ),
    Stop(
        "overflow",
        "Where was the first NaN born?",
        "The output has NaNs. Find the first NaN, with the button below. Or press D, and step through the run "
        "to look into each tensor.",
    ),
    Stop(
        "wrong_rule",
        "Which pass changed my numbers?",
        "A plugin adds the stage 'my_rules', where one of six rewrites is wrong. Press K to have it found.",
    ),
)


def tour_cards() -> list[Child]:
    return [
        button(
            [html.B(f"{number}. {stop.question}"), muted(SAMPLES[stop.sample].title)],
            does("tour", value=number),
            "card",
        )
        for number, stop in enumerate(STOPS, 1)
    ]


def stop_of(place: str) -> Stop | None:
    """`place` is the number of a stop, from 1, or the name of any sample."""
    if place in SAMPLES:
        return Stop(place, SAMPLES[place].title, SAMPLES[place].look_at)
    return {str(number): stop for number, stop in enumerate(STOPS, 1)}.get(place)


def tour_guide(place: str) -> Child:
    """Above the panel."""
    if (stop := stop_of(place)) is None:
        return None
    moves = [html.Span("Sample", className="muted small")] if place in SAMPLES else _moves(int(place))
    close = link("×", does("set_field", field="tour", value=""), "Close this guide")
    return [html.Div([*moves, close], className="chips"), html.B(stop.question), html.P(stop.advice)]


def _moves(number: int) -> list[Child]:
    own_model = chip("Open your model", does("show_dialog", value=Ids.OPEN_DIALOG))
    return [
        html.Span(f"Tour: {number} of {len(STOPS)}", className="muted small"),
        chip("‹ Back", does("tour", value=number - 1)) if number > 1 else None,
        own_model if number == len(STOPS) else chip("Next ›", does("tour", value=number + 1)),
    ]
