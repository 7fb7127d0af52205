import numpy as np
import pytest

import passlens
from sample_models import SAMPLES, loop, transformer
from tests.support.components import text_of
from viz.page.callbacks import answer, work_state
from viz.page.folding import MAX_BOXES
from viz.page.panels import canvas, side, top_bar
from viz.page.panels.diff_view import stage_diff
from viz.page.panels.stage_list import stage_list


def panel(tab):
    return text_of(side.side_panel(tab.sight))


def open_graph(workspace, tab, graph):
    return tab.do("restore", value=f"model={workspace.hand_over(passlens.load(graph))}")


def layered(layers, size):
    b = passlens.Builder()
    value = b.input("x", "f32[2]")
    for name in (f"layer{i}/n{j}" for i in range(layers) for j in range(size)):
        value = b.op("Sin", value, name=name)
    return b.finish(y=value)


def test_arrows_visit_every_stage_and_stop_at_the_ends(tab):
    names = tab.sight.compilation.stage_names
    assert tab.do("step_stage", value="-1").view.stage == "file"
    assert [tab.do("step_stage", value="1").view.stage for _ in names] == [*names[1:], names[-1]]


def test_shift_arrows_visit_every_rewrite_in_both_directions(tab):
    steps = [(stage.name, n + 1) for stage in tab.sight.compilation.stages for n in range(len(stage.rewrites))]
    forward = [tab.do("step_rewrite", value="1").view for _ in range(len(steps) + 1)]
    assert [(view.stage, view.rewrite) for view in forward] == [*steps, steps[-1]]
    backward = [tab.do("step_rewrite", value="-1").view for _ in steps]
    assert [(view.stage, view.rewrite) for view in backward] == [*steps[-2::-1], ("file", 0)]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_moment_of_a_sample_shows_its_rewrite_and_nodes(new_tab, name):
    tab = new_tab().do("open_model", value=f"sample:{name}")
    compilation = tab.sight.compilation
    moments = [(stage, number, x.rule) for stage in compilation.stages for number, x in enumerate(stage.rewrites, 1)]
    # Lowering has a rewrite for each node and tensor, so there one of each rule will do.
    chosen = {(x, rule if x.index > compilation.last_before_lowering else n): n for x, n, rule in moments}
    for (stage, _), number in chosen.items():
        sight = tab.do("go_to", stage=stage.name, rewrite=number).sight
        assert sight.moment.rewrite.rule in panel(tab), stage.name
        assert all(
            f"n{sight.drawn_as(node).id}" in sight.scene.boxes for node in sight.changed if node.parent == sight.body
        )
    assert tab.view.rewrite > 0


def test_the_selection_follows_a_node_into_its_fusion_and_back(tab):
    tab.do("select", value=tab.key_of("conv2/batch_norm/FusedBatchNormV3"))
    assert tab.do("go_to", stage="fuse").sight.selected[0].op == "BatchNormalization"
    assert "fuse_batch_norm_into_conv" in panel(tab)
    assert tab.do("step_stage", value="1").sight.selected[0].name == "conv2/Conv2D"
    assert tab.do("go_to", stage="file").sight.selected[0].op == "tf::FusedBatchNormV3"


def test_the_inspector_shows_attributes_weights_and_history(tab):
    tab.do("go_to", stage="fuse").do("select", value=tab.key_of("conv1/Conv2D"))
    for words in ("kernel_shape", "f32[8,3,3,3]", "constant, ", "fuse_bias_into_conv", "In the file", "conv1/BiasAdd"):
        assert words in panel(tab)
    weight = tab.sight.selected[0].inputs[1]
    tab.do("reveal", value=f"v{weight}")
    assert f"{tab.sight.moment.after.constant(weight).array.max():.6g}" in panel(tab)


def test_scopes_open_and_close(tab):
    scope = next(scope for scope in tab.sight.tree.children if scope.path == "conv2")
    inner = tab.key_of("conv2/Relu")
    assert inner in tab.sight.scene.boxes
    assert inner not in tab.do("select", value=inner).do("toggle_scope", value=scope.key).sight.scene.boxes
    assert inner in tab.do("reveal", value=inner).sight.scene.boxes
    assert scope.key in tab.do("fold_all").sight.scene.boxes
    assert inner in tab.do("unfold_all").sight.scene.boxes


def test_opening_ever_more_scopes_closes_the_oldest(workspace, new_tab):
    tab = open_graph(workspace, new_tab(), layered(7, 90))
    scopes = tab.sight.tree.children
    assert tab.sight.folding[:2] == (set(), False)
    for scope in scopes:
        tab.do("toggle_scope", value=scope.key)
    assert tab.sight.folding[:2] == ({scope.key for scope in scopes[-4:]}, True)
    assert len(tab.sight.scene.boxes) <= MAX_BOXES


def test_focus_draws_only_a_neighbourhood(tab):
    assert "Select a node first" in tab.attempt("focus")
    tab.do("select", value=tab.key_of("pool1/MaxPool")).do("focus").do("set_field", field="radius", value="1")
    assert {node.name for node in tab.sight.tree.contents} == {"conv1/Relu", "pool1/MaxPool", "conv2/Conv2D"}
    assert len(tab.do("leave").sight.tree.contents) > 10


def test_nested_graphs_are_entered_and_left(new_tab):
    tab = new_tab().do("open_model", value="sample:loop")
    tab.do("enter", value=tab.key_of("descend"))
    assert "descend/body" in text_of(canvas.crumbs(tab.sight))
    assert tab.do("go_to", stage="remove_dead_code").sight.body != 0
    assert [node.name for node in tab.do("leave").sight.selected] == ["descend"]
    assert tab.sight.body == 0


def test_a_function_that_was_inlined_gives_way_to_its_caller(new_tab):
    tab = new_tab().do("open_model", value="sample:loop")
    graph = tab.sight.moment.after
    function = next(body.id for body in graph.bodies.values() if body.is_function)
    assert (
        tab.do("enter", value=str(function)).do("go_to", stage="inline").sight.body == graph.callers(function)[0].parent
    )


def test_a_switch_recompiles_for_this_tab_only(tab, new_tab):
    other = new_tab().do("open_model", value="sample:cnn").do("go_to", stage="fuse")
    tab.do("go_to", stage="fuse").do("switch_pass", stage="fuse")
    assert tab.sight.stage.disabled
    assert other.sight.stage.rewrites
    assert tab.do("switch_pass", stage="fuse").sight.stage is other.sight.stage


def test_a_url_restores_the_view(tab, new_tab):
    tab.do("switch_pass", stage="merge_common").do("go_to", stage="fuse", rewrite=2)
    tab.do("select", value=tab.key_of("conv1/Relu")).do("focus")
    restored = new_tab().do("restore", value=tab.view.to_query(for_url=True))
    assert (restored.sight.dot, panel(restored)) == (tab.sight.dot, panel(tab))


def test_a_bad_file_leaves_the_open_model_open(tab, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(transformer.build()[:500])
    tab.do("go_to", stage="fuse")
    assert "cut off" in tab.attempt("open_model", value=str(tmp_path / "cut.onnx"))
    assert "no tensor named 'nothing'" in tab.attempt("configure", form={"fetch": "nothing"})
    assert (tab.view.model, tab.view.stage, tab.view.fetch) == ("sample:cnn", "fuse", ())


def test_a_file_that_changes_is_read_again_only_when_opened_again(new_tab, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(loop.build())
    first = new_tab().do("open_model", value=f'"{path}"')
    nodes = len(first.sight.moment.after.nodes)
    path.write_bytes(transformer.build())
    assert len(new_tab().do("open_model", value=str(path)).sight.moment.after.nodes) != nodes
    assert len(first.sight.moment.after.nodes) == nodes


def test_a_cycle_is_shown_and_names_itself_when_the_passes_stop(workspace, new_tab):
    graph = passlens.parse_graph("graph(%x: f32[2]):\n %a = Add(%b, %x)\n %b = Relu(%a)\n return %b as y")
    tab = open_graph(workspace, new_tab(), graph)
    assert "form a cycle" in panel(tab)
    assert "form a cycle" in tab.do("step_stage", value="1").attempt("step_stage", value="1")
    assert tab.view.stage == "prune"
    assert "failed" in text_of(stage_list(tab.sight))
    assert "form a cycle" in tab.run().error


def test_a_run_uses_the_forms_sizes_and_the_chosen_backend(tab):
    result = tab.do("choose", field="backend", value="numpy").run(**{"seed": "4", "dim:image.0": "3"}).result
    assert result.outputs["probabilities"].shape == (3, 10)
    assert result.nodes_by_backend.keys() == {"numpy"}
    assert "f32[3,10]" in panel(tab)
    assert "changed since this run" in panel(tab.do("step_stage", value="1"))
    tab.do("go_to", stage="infer_shapes").do("set_field", field="colour", value="backend")
    assert "numpy" in [tone.label for tone in tab.sight.scene.legend]


def test_a_run_is_compared_with_expected_outputs(tab, tmp_path):
    np.savez(tmp_path / "want.npz", probabilities=np.zeros((1, 10), np.float32))
    tab.run(expect=str(tmp_path / "want.npz"))
    assert "10 of 10 elements differ" in panel(tab)


def test_wrong_inputs_are_explained_in_the_panel(tab, tmp_path):
    np.savez(tmp_path / "in.npz", image=np.zeros((1, 3, 32, 32), np.float32))
    tab.run(inputs=str(tmp_path / "in.npz"))
    assert "channels-first" in panel(tab)
    assert "whole number" in tab.attempt("configure", form={"seed": "0", "dim:image.0": "many"})


@pytest.fixture
def spinning(workspace, new_tab):
    """A tab whose run never ends."""
    b = passlens.Builder()
    spin = b.nested(lambda _, go, x: [go, x @ x], i="i64[]", go="bool[]", x="f32[400,400]")
    graph = b.finish(y=b.op("Loop", None, np.array(True), np.eye(400, dtype=np.float32), body=spin))
    return open_graph(workspace, new_tab(), graph).do("run", token="first", form={})


def test_a_second_click_on_run_stops_it(spinning):
    assert top_bar.run_label(spinning.sight.running).startswith("Stop")
    assert "cancelled" in spinning.run().error


def test_a_run_lasts_until_its_tab_opens_another_model(spinning):
    running = spinning.sight.running
    assert spinning.do("restore", value=spinning.view.to_query(for_url=True)).sight.running is running
    assert not running.cancel.is_set()
    spinning.do("open_model", value="sample:cnn")
    assert running.done.wait(60)
    assert "cancelled" in running.error


def test_a_run_that_nobody_polls_is_cancelled(spinning, monkeypatch):
    running = spinning.sight.running
    started = running.last_polled
    work_state(spinning.sight)
    assert running.last_polled > started
    monkeypatch.setattr("viz.page.jobs._ABANDONED_SECONDS", 0)
    assert running.done.wait(60)
    assert "cancelled" in running.error


def test_an_action_that_is_sent_again_is_applied_once(workspace):
    queue = [{"kind": "open_model", "value": "sample:cnn"}, *[{"kind": "step_stage", "value": "1"}] * 2]
    numbered = [{"number": number, "action": action} for number, action in enumerate(queue, 1)]
    stored = answer(workspace, numbered[:2], None)
    assert (
        answer(workspace, numbered, stored)["url"]
        == answer(workspace, numbered, None)["url"]
        == "model=sample:cnn&stage=inline"
    )


def test_focus_holds_all_of_a_rewrite_and_the_heir_of_a_removed_node(new_tab):
    tab = new_tab().do("restore", value="model=sample:transformer&stage=fuse&rewrite=1&radius=0").do("focus")
    for number in range(1, len(tab.sight.stage.rewrites) + 1):
        sight = tab.do("go_to", stage="fuse", rewrite=number).sight
        assert {sight.drawn_as(node).id for node in sight.changed} <= sight.subject.only
    erf = next(node for node in sight.stage.before.nodes.values() if node.op == "Erf")
    tab.do("go_to", stage="fuse").do("select", value=f"n{erf.id}").do("focus")
    assert {node.op for node in tab.sight.tree.contents} == {"Erf", "Gelu"}


def test_stepping_back_from_a_fusion_selects_the_node_with_its_output(new_tab):
    tab = new_tab().do("restore", value="model=sample:transformer&stage=fuse")
    fused = next(node for node in tab.sight.stage.graph.nodes.values() if node.op == "LayerNormalization")
    assert tab.do("select", value=f"n{fused.id}").do("step_stage", value="-1").sight.selected[0].op == "Add"


def test_a_run_of_another_compilation_colours_nothing(tab):
    tab.do("go_to", stage="fuse").do("choose", field="backend", value="numpy").run()
    assert "linear" not in [tone.label for tone in tab.do("set_field", field="colour", value="time").sight.scene.legend]
    assert "linear" in [tone.label for tone in tab.do("switch_pass", stage="fuse").sight.scene.legend]


def test_a_urls_rewrite_is_clamped_and_listed(new_tab):
    tab = new_tab().do("restore", value="model=sample:cnn&stage=fuse&rewrite=99")
    assert (tab.view.rewrite, tab.view.steps) == (len(tab.sight.stage.rewrites), True)
    assert tab.run().error == ""


@pytest.mark.parametrize("bad", ["stage=bogus", "off=gone", "fetch=nothing", "dim=batch", "shape=nothing=1"])
def test_a_bad_parameter_is_the_only_one_left_out(new_tab, bad):
    tab = new_tab()
    assert f"{bad} was left out" in tab.attempt("restore", value=f"model=sample:cnn&{bad}&off=fuse&tab=dot")
    assert tab.view.to_query(for_url=True) == "model=sample:cnn&off=fuse&tab=dot"


def test_a_long_list_can_be_shown_whole(workspace, new_tab):
    b = passlens.Builder()
    x = b.input("x", "f32")
    tab = open_graph(
        workspace, new_tab(), b.finish(y=b.op("Sum", *(b.op("Sin", x, name=f"user{i}") for i in range(50))))
    )
    assert "f32, unknown rank" in panel(tab)
    tab.do("reveal", value=f"v{tab.sight.moment.after.main.inputs[0]}")
    assert "1 to 30 of 50" in panel(tab)
    assert "f32, unknown rank" in panel(tab)
    assert "user49" not in panel(tab)
    last = panel(tab.do("turn_page", name="users", value="2"))
    assert "user49" in last and "user29" not in last and "31 to 50 of 50" in last
    assert "and 20 more" in panel(tab.do("select", value=tab.key_of("Sum")))
    assert tab.view.turned == ()
    assert "user49" in panel(tab.do("show_more"))


def test_untranslated_ops_are_pointed_out_and_bar_the_onnx_export(new_tab, tmp_path):
    (tmp_path / "odd.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "y" op: "Odd" input: "x" }
    """)
    odd, cnn = (new_tab().do("open_model", value=x) for x in (str(tmp_path / "odd.pbtxt"), "sample:cnn"))
    assert "own ops:" not in panel(odd.do("go_to", stage="inline"))
    assert "still TensorFlow's own ops: Odd" in panel(odd.do("go_to", stage="fuse"))
    assert "still holds TensorFlow ops" in text_of(top_bar.export_menu(cnn.sight))
    assert "own ops:" not in panel(cnn.do("go_to", stage="translate"))
    assert "still holds TensorFlow ops" not in text_of(top_bar.export_menu(cnn.sight))


def test_a_stages_diff_is_brief_and_grouped_by_rewrite(new_tab):
    tab = new_tab().do("restore", value="model=sample:transformer&stage=fuse").do("show_more")
    groups = [text_of(item) for item in stage_diff(tab.sight).children[1].children]
    assert len(groups) == len(tab.sight.stage.rewrites)
    for group, rewrite in zip(groups, tab.sight.stage.rewrites, strict=True):
        assert rewrite.rule in group
        assert " named " not in group
        assert all(f"= {node.op}(" in group for node in rewrite.added)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_stage_of_a_sample_has_a_panel(new_tab, name):
    tab = new_tab().do("open_model", value=f"sample:{name}")
    for stage in tab.sight.compilation.stages[1:]:
        assert ("in brief" in panel(tab.do("go_to", stage=stage.name).do("show_more"))) == bool(stage.rewrites)
