import json

import numpy as np
import pytest
from plotly.utils import PlotlyJSONEncoder

import passlens
from sample_models import counter
from sample_models.graphdef_writer import FLOAT, Writer
from tests.support.svg import parts
from viz.page.node_states import analysed_nodes, states_around
from viz.page.panels import side
from viz.page.panels.variable_charts import value_series


def panel(tab):
    return json.dumps(side.side_panel(tab.sight), cls=PlotlyJSONEncoder, ensure_ascii=False)


@pytest.fixture
def sample(new_tab):
    def open_sample(name, tab="first"):
        return new_tab().do("restore", value=f"model=sample:{name}&tab=variables", tab=tab)

    return open_sample


def around(tab, name):
    sight = tab.do("select", value=tab.key_of(name)).sight
    (found,) = states_around(sight.analysis, analysed_nodes(sight.analysis, sight.selected[0]))
    return [(state.counter, [node.name for node in state.writes]) for state in (found.before, found.after)]


@pytest.mark.parametrize("stage", ["file", "variable_states", "translate"])
def test_a_selected_node_has_the_same_states_at_every_stage(sample, stage):
    tab = sample("counter").do("go_to", stage=stage)
    assert around(tab, "increment/before") == [(1, []), (1, [])]
    assert around(tab, "increment/add") == [(1, []), (2, ["increment/add"])]
    assert around(tab, "increment/after") == [(2, ["increment/add"])] * 2
    assert tab.view.tab == "variables"
    assert "'increment/add' is the last write" in panel(tab)


def test_a_node_of_another_signature_says_so(sample):
    tab = sample("counter")
    assert "does not run 'get'" in panel(tab.do("select", value=tab.key_of("get")))


def test_hazards_are_listed_and_marked_with_their_cures(sample):
    tab = sample("race")
    assert "Lost update" in panel(tab)
    scene = tab.sight.scene
    assert {box.tooltip.partition("\n")[0] for box in scene.boxes.values() if box.fault} == {
        "deposit_10",
        "deposit_100",
        "audit",
    }
    cures = {(tab.key_of(first.name), tab.key_of(second.name)) for first, second in (x.edge for x in tab.sight.hazards)}
    assert {(source, target) for source, target, _ in scene.arrows} == cures


def test_a_dump_marks_hazards_and_versions_too():
    drawn = parts(passlens.draw(passlens.load_sample("race").compile().stage("variable_states")).render("svg"))
    assert {"balance #2 → #3", "! lost update"} <= set(drawn["deposit_10"])


def test_a_selected_variable_lights_its_accesses_and_joins_writes_to_reads(sample):
    tab = sample("counter").do("select_variable", value="count")
    scene = tab.sight.scene
    lit = {key for key, box in scene.boxes.items() if box.highlighted}
    assert lit == {tab.key_of(f"increment/{name}") for name in ("before", "add", "after")}
    assert [arrow[:2] for arrow in scene.arrows] == [(tab.key_of("increment/add"), tab.key_of("increment/after"))]
    assert "#1 → #2" in panel(tab)
    assert tab.do("leave").sight.scene.arrows == []


def test_values_live_across_runs_signatures_and_reloads_until_a_reset(sample):
    tab = sample("counter")
    assert tab.run(runs="3").result.outputs["after"] == 3
    assert value_series(tab.sight.compilation.variables, "count") == {"": ([0, 1, 2, 3], [0, 1, 2, 3])}
    assert tab.do("choose_signature", value="get").run(runs="1").result.outputs["count"] == 3
    assert sample("counter").run().result.outputs["after"] == 4
    # The signature 'get' froze the old value, so it is compiled again.
    assert [x.array for x in tab.sight.compilation.stage("freeze").graph.constants.values()] == [4]
    assert tab.do("reset_variables").run().result.outputs["count"] == 0


def test_each_tab_has_its_own_values(sample):
    first, second = sample("counter"), sample("counter", tab="second")
    first.run(runs="5")
    assert second.run().result.outputs["after"] == 1


def test_a_table_shows_its_entries_and_its_growth(sample):
    tab = sample("lookup")
    words = {tab.run(seed=str(seed)).result.inputs["word"].item() for seed in range(4)}
    assert value_series(tab.sight.compilation.variables, "seen")[""][1][::4] == [0, len(words)]
    assert all(repr(word) in panel(tab.do("select_variable", value="seen")) for word in words)


def test_a_graph_without_values_says_which_node_to_run_first(new_tab, tmp_path):
    (tmp_path / "counter.pb").write_bytes(counter.build())
    tab = new_tab().do("restore", value=f"model={tmp_path / 'counter.pb'}&fetch=increment/after&tab=variables")
    assert "--init init" in tab.run().error
    assert "no node named 'nit'" in tab.attempt("configure", form={"init": "nit"})
    assert tab.run(init="init\nincrement/add").result.outputs["increment/after"] == 2
    assert tab.sight.hazards == []


def test_an_unknown_signature_in_a_link_is_left_out(new_tab):
    tab = new_tab()
    assert "'increment', 'get', 'clear'" in tab.attempt("restore", value="model=sample:counter&signature=add")
    assert tab.view.model == "sample:counter"


def test_many_variables_fold_into_one_box(workspace, new_tab):
    net = Writer()
    reads = [net.read(f"layer{i}/read", net.variable(f"w{i}", np.ones(2))) for i in range(40)]
    net.node("sum", "AddN", *reads, T=FLOAT)
    tab = new_tab().do("restore", value=f"model={workspace.hand_over(passlens.load(net.finish()))}")
    assert {box.title for box in tab.sight.scene.boxes.values()} == {"variables", "AddN", "NoOp"}
