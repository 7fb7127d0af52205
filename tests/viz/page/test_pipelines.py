"""Opening a pipeline in the page, setting it up, and feeding a model."""

import json
import uuid

import pytest

import passlens
from passlens import BadInput, Dataset
from tests.support.components import words_of
from viz.page import payload
from viz.page.drawer import drawer
from viz.page.exports import export
from viz.page.panels import side
from viz.page.view import PIPELINE_FIELDS, View

TABS = ("stage", "node", "setup", "rows", "feed", "dot")


def panel(tab):
    return words_of(side.side_panel(tab.sight))


def pairs(tab):
    return tab.sight.compilation.resets().pairs


def rows(tab):
    return [[x.tolist() for x in row.values()] for row in tab.sight.compilation.read(epochs=1)]


@pytest.fixture
def tab(new_tab):
    return new_tab().do("open_model", value="sample:two_branches")


@pytest.fixture
def file(tmp_path):
    leaf = {"op_type": "GeneratorDataset", "children": []}
    repeat = {"op_type": "Repeat", "count": 2, "children": [leaf]}
    (path := tmp_path / "joined.json").write_text(json.dumps({"op_type": "Concat", "children": [repeat, leaf]}))
    return path


def test_every_tab_shows_in_every_stage_whatever_a_models_url_has_set(tab, tmp_path):
    stale = "fetch=y&dim=n=1&backend=numpy&colour=time&dump=sg1&variable=v&body=9&drawer=coverage&for_tensorflow=1"
    tab.do("restore", value=f"model=sample:two_branches&{stale}&select=n12")
    for stage in tab.sight.compilation.stage_names:
        assert "<svg" in payload.drawing(tab.do("go_to", stage=stage).sight, None)["svg"]
        assert all(panel(tab.do("set_field", field="tab", value=name)) for name in (*TABS, "lowering"))
    assert words_of(side.tabs(tab.sight)) == "".join(map(str.capitalize, TABS))
    assert drawer.drawer(tab.sight) is None
    assert tab.do("run", token="t", form={}).do("go_to_split").view.run == ""
    for format_ in ("onnx", "pb", "npz"):
        with pytest.raises(BadInput):
            export(tab.sight, "stage", format_, tmp_path)
    assert export(tab.sight, "stage", "dot", tmp_path)[0].read_text().count("_reset") == 5


def test_a_model_keeps_nothing_of_the_pipeline_before_it(tab):
    tab.do("set_count", name="Repeat1", value="5").do("step_reading", name="row", value=1, token="t")
    reading = tab.sight.reading
    tab.do("open_model", value="sample:cnn").do("step_reading", name="row", value=1, token="u")
    assert tab.view == tab.view.without(*PIPELINE_FIELDS, "reading", "goal", "tab")
    assert tab.workspace.reading(View(reading="t")) is None
    reading.read_to("row", 2)
    assert reading.wait(10)
    assert isinstance(reading.failure, passlens.Cancelled)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("Repeat2", ["Reset ancestorRepeat1", "Repeat2 → Repeat1 → EpochCtrl", "Reset listGenerator1", "per pass6"]),
        ("EpochCtrl", ["None: it is the outermost repeater", "Reset listRepeat1, Repeat3", "Total passesendless"]),
        ("Skip1", ["None: only repeaters and generators are linked", "Columnsx"]),
        ("Generator2", ["Rows come from", "eight_nine"]),
    ],
)
def test_a_node_tells_who_resets_it(tab, name, told):
    shown = panel(tab.do("select", value=tab.do("show_links").key_of(name)))
    assert [text for text in told if text not in shown] == []


def test_epochs_and_counts_change_the_links(tab):
    tab.do("select", value=tab.do("show_links").key_of("EpochCtrl")).do("go_to", stage="file")
    assert (pairs(tab.do("set_epochs", value="1")), tab.view.stage, tab.view.select) == ([], "link_resets", ())
    assert pairs(tab.do("choose_data", fields={"count:Repeat3": "endless"})) == [("Generator2", "Repeat3")]
    assert "never gets past its endless child 'Repeat3'" in panel(tab.do("go_to", stage="file").do("select", value=""))
    assert tab.do("set_count", name="Repeat3", value="").view.count == ()


@pytest.mark.parametrize(
    ("field", "text"),
    [("count:Repeat1", "0"), ("count:Repeat1", "-2"), ("epochs", "0"), ("epochs", "1.5"), ("max_rows", "0")],
)
def test_a_bad_number_changes_nothing(tab, field, text):
    before = tab.do("step_reading", name="row", value=1, token="t").view
    assert "must be a whole number from 1" in tab.attempt("choose_data", fields={field: text})
    assert tab.view.without("notice") == before


def test_sources_are_typed_opened_or_made_up(tab, file, tmp_path):
    tab.do("open_model", value=str(file)).do("step_reading", name="row", value=1, token="t")
    assert "Generator2: the file does not hold its rows" in panel(tab)
    assert "With 2 stand-ins" in panel(tab.do("use_stand_ins", value="on"))
    assert "With 1 stand-in " in panel(tab.do("give_rows", **{"rows:1": "1, 2", "column:1": "n"}))
    assert rows(tab.do("give_rows", **{"rows:2": "7"})) == [[1], [2], [1], [2], [7]]

    before = tab.view
    assert "Concat1" in tab.attempt("give_rows", **{"rows:2": "7", "column:2": "other"})
    (sources := tmp_path / "sources.json").write_text(json.dumps([{"columns": ["a", "b"], "rows": [[1, 2]]}]))
    assert "has 2 sources" in tab.attempt("open_sources", value=str(sources))
    assert tab.view.without("notice") == before
    sources.write_text(json.dumps([{"columns": ["a", "b"], "rows": [[1, 2]]}] * 2))
    tab.do("open_sources", value=str(sources)).do("give_rows", **{"rows:2": "[3, 4]"})
    assert rows(tab.do("restore", value=tab.view.to_query(for_url=True))) == [[1, 2], [1, 2], [3, 4]]


@pytest.mark.parametrize("bad", ["epochs=0", "count=Skip1=2", "source=3=x=1", "source=1", "sources=python:sources"])
def test_a_link_opens_without_what_cannot_be_used(tab, bad):
    assert f"{bad} was left out" in tab.attempt("restore", value=f"model=sample:two_branches&{bad}&count=Repeat1=4")
    assert (len(pairs(tab)), tab.view.count) == (5, ("Repeat1=4",))


def test_a_script_hands_over_a_pipeline_and_its_sources(new_tab):
    dataset, sources = Dataset.from_rows([1], "x").repeat(2), [{"column": "x", "rows": [5]}]
    server = passlens.ui(dataset, epochs=-1, counts={"Repeat1": 3}, sources=sources, port=0, browser=False, block=False)
    tab = new_tab()
    tab.workspace = server._workspace
    try:
        assert (rows(tab.do("restore", value="")), len(pairs(tab))) == ([[5]] * 3, 2)
    finally:
        server.stop()
    with pytest.raises(BadInput, match="only for a dataset pipeline"):
        passlens.ui("sample:cnn", epochs=2, port=0, browser=False, block=False)


def fed(tab, **form):
    assert tab.do("feed", token=uuid.uuid4().hex, form=form).sight.feeding.done.wait(60)
    return tab.sight.feeding


def test_feeding_trains_the_model_from_its_first_values_each_time(tab):
    model = passlens.load_sample("regression").compile()
    wanted = [x.outputs["loss"].item() for x in model.run_on(passlens.load_sample("feed").compile().read(rows=12))]
    tab.do("open_model", value="sample:feed")
    for _ in range(2):
        assert [loss for _, loss in fed(tab, batches="12").series["loss"]] == pytest.approx(wanted)
    assert wanted[-1] < wanted[0] / 5
    assert "12 batches, in 2 epochs" in panel(tab)
    swapped = fed(tab, **{"input:x": "y", "input:y": "x"})
    assert (tab.view.column, swapped.series["loss"][0][1] < wanted[0]) == (("y=x", "x=y"), True)
    assert tab.do("set_epochs", value="2").sight.feeding is None


@pytest.mark.parametrize(
    ("form", "problem"),
    [
        ({"fed_model": "sample:finite"}, "only a model can be fed"),
        ({"input:x": "x", "input:y": ""}, "Choose a column for the input 'y'"),
        ({"input:x": "x", "input:y": "x"}, "only one input"),
        ({"batches": "0"}, "from 1 to 10,000"),
        ({"fed_fetch": "nothing"}, "nothing"),
    ],
)
def test_a_feeding_that_cannot_work_is_refused(tab, form, problem):
    assert problem in tab.do("open_model", value="sample:feed").attempt("feed", token="t", form=form)
    assert tab.sight.feeding is None


def test_a_dropped_sources_file_goes_to_the_open_pipeline(tab, file, tmp_path):
    (sources := tmp_path / "rows.json").write_text(json.dumps([{"column": "x", "rows": [n]} for n in (4, 5)]))
    tab.do("open_uploaded", value=[str(file)]).do("open_uploaded", value=[str(sources)])
    assert rows(tab) == [[4], [4], [5]]
    sources.with_name("bad.json").write_text('[{"column": "x"}]')
    assert '"rows" or "file"' in tab.attempt("open_uploaded", value=[str(tmp_path / "bad.json")])
