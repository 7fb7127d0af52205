"""Stepping through a pipeline's rows in the page."""

import itertools
import threading
import uuid

import numpy as np
import pytest

import passlens
from compiler.data.stream import READER, Kind, RowEvent
from passlens import Dataset
from tests.support.components import find, words_of
from viz.page import actions, payload
from viz.page.callbacks import work_state
from viz.page.drawer import drawer
from viz.page.panels import side
from viz.page.pipeline.event_log import Recorder, Unit
from viz.page.pipeline.wording import row_text


def step(tab, *units):
    """A unit after a minus goes back."""
    for unit in units:
        tab.do("step_reading", name=unit.lstrip("-"), value=-1 if unit[0] == "-" else 1, token=uuid.uuid4().hex)
        assert tab.sight.reading.wait(30)
    return tab


def received(tab):
    return " ".join(x.children for x in find(side.side_panel(tab.sight), "Button") if x.className == "row")


@pytest.fixture
def opened(new_tab, workspace):
    def open_(dataset, query=""):
        model = dataset if isinstance(dataset, str) else workspace.hand_over(passlens.load(dataset))
        return new_tab().do("restore", value=f"model={model}&{query}")

    return open_


@pytest.mark.parametrize(
    ("units", "rows", "told"),
    [
        (["event"], "", "Generator1 starts a pass."),
        (["row", "row"], "2 3", "EpochCtrl sends the reader a row: 3"),
        (["reset"], "2 3", "Repeat2 resets Generator1."),
        (["reset", "reset", "-row"], "2 3 1 2 3", "EpochCtrl sends the reader a row: 3"),
        (["row", "row", "-row", "-row", "-row"], "", "This is the moment before the first event."),
        (["epoch", "row", "-epoch"], "2 3 1 2 3 2 3 1 2 3 8 9 8 9 8 9", "EpochCtrl sends EOE to the reader"),
        (["epoch", "-reset"], "2 3 1 2 3 2 3 1 2 3 8 9 8 9 8 9", "Repeat3 resets Generator2."),
    ],
)
def test_steps(opened, units, rows, told):
    tab = step(opened("sample:two_branches"), *units)
    assert received(tab) == rows
    assert words_of(side.side_panel(tab.sight)).startswith(told)


def test_stepping_back_shows_the_counters_as_they_were(opened):
    seen = []
    reader = (
        passlens.load_sample("two_branches").compile().read(epochs=1, observer=lambda _: seen.append(reader.counters()))
    )
    list(reader)
    log = step(opened("sample:two_branches"), "epoch").sight.log
    assert [log.counters_at(number) for number in range(1, log.last + 1)] == seen


def test_a_step_pulls_only_what_it_needs_even_if_it_is_sent_twice(opened):
    pulled = []
    dataset = Dataset.from_generator(lambda: (pulled.append(n) or n for n in itertools.count()), "x").batch(3)
    tab, other = step(opened(dataset), "event"), opened(dataset)
    assert pulled == []
    action = {"kind": "step_reading", "name": "event", "value": 1, "token": "t"}
    assert actions.apply(tab.workspace, tab.view, action) == actions.apply(tab.workspace, tab.view, action)
    assert tab.sight.reading.wait(30)
    assert pulled == [0]
    assert (received(step(tab, "row", "-row", "row")), pulled, other.sight.reading) == ("[0, 1, 2]", [0, 1, 2], None)
    assert received(step(tab.do("restart_reading"), "row")) == "[0, 1, 2]"


def test_a_slow_step_is_polled_and_can_be_stopped(opened):
    gate = threading.Event()
    tab = opened(Dataset.from_generator(lambda: (n for n in itertools.count() if n < 2 or gate.wait(30)), "x"))
    step(tab, "row", "row").do("step_reading", name="epoch", value=1, token="t")
    assert work_state(tab.sight)["busy"]
    assert not work_state(tab.do("stop_reading").sight)["busy"]
    gate.set()
    assert received(step(tab, "row")) == "0 1 2"


def test_the_page_stands_at_one_event_during_an_epoch_that_never_ends(opened):
    gate = threading.Event()
    rows = Dataset.from_generator(lambda: (n for n in range(3) if n < 2 or gate.wait(30)), "x")
    tab = opened(rows.repeat(), "max_rows=1000000").do("step_reading", name="epoch", value=1, token="t")
    reading, first = tab.sight.reading, tab.sight.step
    gate.set()
    while reading.is_busy and reading.log.last < first + 50:
        reading.wait(0.01)
    later = tab.sight.moved_to(tab.view)
    step_shown, told = later.step, words_of(side.side_panel(later))
    assert tab.do("stop_reading").sight.step > step_shown == first
    assert f"stay at event {first:,} until" in told
    assert "epoch never ends" in told


def test_a_finite_pipeline_ends_and_has_no_reset_to_step_to(opened):
    tab = step(opened("sample:finite"), "epoch", "epoch", "epoch", "row")
    assert "The pipeline has ended" in words_of(side.side_panel(tab.sight))
    assert received(step(tab, "-row", "-row")) == " ".join("12" * 12)[:-2]
    assert "ever reset" in tab.attempt("step_reading", name="reset", value=1, token="t")


@pytest.mark.parametrize(
    ("dataset", "query", "rows", "node", "told"),
    [
        ("sample:two_branches", "off=link_resets", "2 3", "Generator1", "a reset that never comes"),
        ("sample:two_branches", "max_rows=3", "2 3 1", "EpochCtrl", "limit of 3 rows"),
        ("sample:two_branches", "max_steps=10", "2", "Repeat2", "limit of 10 steps"),
        (Dataset.from_rows([2, 0], "x").map(lambda x: 4 // int(x)).skip(0), "", "2", "Map1", "ZeroDivisionError"),
    ],
)
def test_a_failure_is_told_and_marked_and_keeps_what_was_read(opened, dataset, query, rows, node, told):
    tab = step(opened(dataset, query), "epoch", "row")
    assert (received(tab), payload.drawing(tab.sight, None)["stopped"]) == (rows, [tab.key_of(node)])
    assert told in words_of(side.side_panel(tab.sight))
    assert payload.drawing(step(tab, "-event").sight, None)["stopped"] == []


def test_the_timeline_draws_a_reset_from_sender_to_receiver(opened):
    tab = step(opened("sample:two_branches", "drawer=timeline"), "reset", "row")
    (chart,) = find(drawer.drawer(tab.sight), "Graph")
    lanes = [name.strip() for name in chart.figure.layout.yaxis.ticktext]
    assert [lanes[y] for y in chart.figure.data[1].y[:2]] == ["Repeat2", "Generator1"]
    (click,) = next(trace.customdata for trace in chart.figure.data if trace.name == "reset")
    kind, value = click.split()
    assert tab.do(kind, value=value).sight.past[-1].sentence == "Repeat2 resets Generator1."
    assert [node.name for node in tab.sight.selected] == ["Generator1"]


def test_the_log_keeps_only_the_latest_events_and_no_big_row():
    recorder = Recorder({"a": {"rows": 0}, "b": {"rows": 0}}, kept=8)
    for n in range(1, 101):
        event = RowEvent(n, Kind.ROW, "a", READER, {"x": np.zeros(1000)})
        recorder.record(event, {"a": {"rows": n}, "b": {"rows": min(n, 5)}})
    log = recorder.log
    assert 8 <= len(log.entries) <= 10
    assert log.step_of(Unit.ROW, 1) == log.step_of(Unit.ROW, 0) == log.first == 101 - len(log.entries)
    assert log.counters_at(log.first) == {"a": {"rows": log.first}, "b": {"rows": 5}}
    assert (log.entries[0].event.row, log.entries[0].row) == (None, "float64[1000]")


@pytest.mark.parametrize(
    ("row", "text"),
    [({"x": [[1, 20], [3, 4]]}, "[[1, 20], [3, 4]]"), ({"x": 1 / 3, "y": "a  b\n"}, "x: 0.33333, y: 'a  b\\n'")],
)
def test_row_text(row, text):
    assert row_text({name: np.array(value) for name, value in row.items()}) == text
