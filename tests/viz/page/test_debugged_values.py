import json

import numpy as np
import onnx
import pytest
from plotly.utils import PlotlyJSONEncoder

from compiler.runtime.debugging.series import Sample
from compiler.runtime.statistics import statistics_of
from viz.drawing.value_colourings import ByHealth, ByMagnitude
from viz.page.debugging.tensor_panel import neighbours
from viz.page.debugging.watch_chart import lines_of, places_of, watch_chart
from viz.page.exports import export
from viz.page.panels.canvas import legend
from viz.page.panels.side import side_panel

CHAIN = """<ir_version: 8, opset_import: ["" : 17]> g (float[3] x) => (float[3] y) {
    [zero] z = Sub (x, x)
    [log] l = Log (z)
    [nan] n = Mul (l, z)
    [last] y = Add (n, x)
}"""
DOUBLING = """<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) <int64 n = {4}, bool go = {1}> {
    y = Loop (n, go, x) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] e) {
        d = Identity (c)
        [double] twice = Add (a, a)
        [negate] e = Neg (twice)
    }>
}"""


@pytest.fixture
def debugged(new_tab, tmp_path):
    def start(text, x, query=""):
        onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
        tab = new_tab().do("restore", value=f"model={tmp_path / 'model.onnx'}&value=x={x}&{query}")
        return do(tab, "debug", token="token", form={})

    return start


def do(tab, kind, **arguments):
    """Also waits for the debugger, which may take longer than the action does."""
    tab.do(kind, **arguments)
    assert tab.sight.debugging.wait(60)
    assert tab.sight.debugging.error == ""
    return tab


def select(tab, name):
    return tab.do("select", value=next(f"v{x}" for x, own in tab.sight.moment.after.names.items() if own == name))


def panel(tab):
    side_panel(tab.sight)
    assert tab.sight.debugging.ask(object(), lambda _: None).done.wait(60)  # after those of the panel
    return json.dumps(side_panel(tab.sight), cls=PlotlyJSONEncoder, ensure_ascii=False)


def sample(numbers, iteration=(), run=0):
    array = np.array(numbers, np.float32)
    return Sample(run, iteration, statistics_of(array), tuple(array.tolist()) if array.size <= 16 else None, False)


def test_a_few_elements_get_a_line_each_and_many_their_range():
    assert lines_of([sample([1, 2]), sample([np.inf, 3])]) == {"[0]": [1, None], "[1]": [2, 3]}
    assert lines_of([sample(range(21)), sample([np.nan])]) == {"max": [20, None], "mean": [10, None], "min": [0, None]}


@pytest.mark.parametrize(
    ("places", "want"),
    [
        ([((0,), 0), ((8,), 0)], ([0, 8], "iteration")),
        ([((), 0), ((), 1)], ([1, 2], "run")),
        ([((0, 5), 0), ((1, 0), 0)], ([0, 1], "")),
    ],
)
def test_the_chart_counts_what_changes(places, want):
    assert places_of([sample([1], *place) for place in places]) == want


def test_the_chart_marks_what_is_not_finite_and_leads_only_into_this_run():
    samples = [sample([1, 2], (0,)), sample([1, np.nan], (0,), 1), sample([1, 2], (1,), 1)]
    *lines, faults = watch_chart(samples, 1, None).children[0].children.figure.data
    assert (faults.x, faults.text) == ((1,), ("run 2, iteration 0: 1 NaN",))
    assert lines[0].customdata == ("", "set_lens iteration=0", "set_lens iteration=1")


def test_the_arrows_visit_the_iterations_that_a_thinned_series_skips():
    assert neighbours([(0,), (4,), (8,)], (4,)) == [(3,), (5,)]
    assert neighbours([(0, 0), (0, 1), (1, 0)], (1, 0)) == [(0, 1), None]


def test_health_needs_split_subgraphs_and_a_box_shows_its_worst(debugged):
    def labels():
        return [tab.sight.colouring.tone_of(node).label for node in nodes]

    tab = do(debugged(CHAIN, "1,2,300", "colour=health&backend=onnxruntime"), "move_debugger", value="resume")
    nodes = list(tab.sight.moment.after.nodes.values())
    assert labels() == ["not seen"] * 3 + ["NaN"]
    assert "Split subgraphs" in str(legend(tab.sight))
    do(tab, "watch_all", value="on")
    assert labels() == ["all zeros", "infinity", "NaN", "NaN"]
    assert "fusions" in " ".join(tab.sight.paused.notes)
    colouring = tab.sight.colouring
    assert (colouring.tone_of_all(nodes[:2]).label, colouring.caption(nodes[:3])) == ("infinity", "3 NaN, 3 ∞")
    known = {x.outputs[0]: statistics_of(np.array(y)) for x, y in zip(nodes, ([1e-4], [2, -300]), strict=False)}
    assert ByHealth(known).tone_of_all(nodes).label == "fine"
    assert [ByMagnitude(known).tone_of_all(x).label for x in (nodes[:1], nodes)] == ["under 0.001", "from 100"]


def test_any_iteration_is_shown_and_downloaded(debugged, tmp_path):
    tab = select(debugged(DOUBLING, "1,3"), "twice")
    assert "has not been computed" in panel(tab)
    assert "[1] = -48.0" in panel(do(tab, "move_debugger", value="resume").do("set_lens", value="i0=1"))
    assert "[1] = 24.0" in panel(tab.do("set_lens", value="iteration=2"))
    path, _ = export(tab.sight, tab.view.select[0].replace("v", "r"), "npy", tmp_path)
    assert (path.name, np.load(path).tolist()) == ("twice.2.npy", [8, 24])


def test_a_value_is_replaced_by_numbers_an_element_or_a_file(debugged, tmp_path):
    def output(kind, **arguments):
        do(do(tab, "move_debugger", value="restart"), kind, **arguments)
        return do(tab, "move_debugger", value="resume").sight.paused.outputs["y"].tolist()

    tab = select(debugged(DOUBLING, "1,3"), "x").do("set_lens", value="i0=1")
    np.save(tmp_path / "x.npy", [4, 5])
    assert output("replace_value", text="2") == [32, 32]
    assert output("replace_element", text="0.5") == [16, 8]
    assert output("replace_from_file", value=str(tmp_path / "x.npy")) == [64, 80]
