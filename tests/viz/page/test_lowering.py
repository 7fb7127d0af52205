import json
from dataclasses import replace

import numpy as np
import pytest

import passlens
from compiler.backends.numpy.backend import NumpyBackend
from compiler.errors import Unsupported
from compiler.ir.lowered import ARENAS, BLOCKS, PERMUTE, PLACEMENTS, SUBGRAPH_OF
from compiler.lowering.exec_time import ExecTime
from compiler.lowering.pins import read_pins
from tests.support.components import find, text_of, words_of
from viz.page import jobs
from viz.page.drawer import subgraph_table
from viz.page.drawer.drawer import charted, drawer
from viz.page.exports import export
from viz.page.panels import backend_menu, side
from viz.page.view import View

MARKUP = "<b>evil</b>"


def chain():
    """The npu takes the two in the middle, and each tensor has 512 bytes for each item of the batch."""
    b = passlens.Builder()
    value = b.input("x", "f32[batch,2,8,8]")
    for op, name in (("Sin", "first"), ("Relu", "middle/relu"), ("MaxPool", "middle/pool"), ("Cos", MARKUP)):
        value = b.op(op, value, name=name, **({"kernel_shape": (1, 1)} if op == "MaxPool" else {}))
    return b.finish(y=value)


@pytest.fixture
def opened(workspace, new_tab):
    def open_graph(query="", graph=None):
        model = workspace.hand_over(passlens.load(graph or chain()))
        return new_tab().do("restore", value=f"model={model}&{query}")

    return open_graph


def panel(tab):
    return text_of(side.side_panel(tab.sight))


def backends(tab):
    graph = tab.sight.last_stage.graph
    placed = graph.table(PLACEMENTS).items()
    return {graph.nodes[node].name: x.backend for node, x in placed if graph.nodes[node].op != PERMUTE}


def run_split(tab, **arguments):
    assert tab.do("run_split", token=f"run{id(tab.view)}", form={}, **arguments).sight.running.done.wait(60)
    return tab.sight.result


def show(tab, name):
    return drawer((tab if tab.view.drawer == name else tab.do("toggle_drawer", value=name)).sight)


def bars_of(components):
    return [trace for trace in find(components, "Graph")[0].figure.data if trace.type == "bar"]


def click(tab, customdata):
    kind, value = customdata.split(" ")
    return tab.do(kind, value=value).sight


@pytest.mark.parametrize(
    "action",
    [
        {"kind": "choose", "field": "backend", "value": "npu"},
        {"kind": "choose", "field": "executor", "value": "parallel"},
        {"kind": "pin", "field": "nodes", "name": "first", "value": "numpy"},
        {"kind": "switch_pass", "stage": "eliminate_permutes"},
    ],
)
def test_a_choice_of_lowering_reuses_the_earlier_stages(opened, action):
    tab = opened()
    before, count = tab.sight.compilation.stages, tab.sight.compilation.last_before_lowering + 1
    after = tab.do(**action).sight.compilation.stages
    count = tab.sight.compilation.stage(action["stage"]).index if "stage" in action else count
    assert [x is y for x, y in zip(before, after, strict=True)] == [index < count for index in range(len(before))]


def test_pins_show_their_split_at_once_and_can_be_saved_opened_and_removed(opened, tmp_path):
    tab = opened()
    tab.do("select", value=tab.key_of("middle/relu")).do("pin", field="scopes", name="middle", value="npu")
    assert [node.op for node in tab.sight.tree.contents].count(PERMUTE) == 2
    assert "the scope 'middle' is pinned there" in panel(tab)
    assert "npu (simulated)" in [tone.label for tone in tab.sight.scene.legend]
    tab.do("pin", field="op_types", name="Cos", value="numpy").do("pin", field="nodes", name="gone", value="numpy")
    assert "'gone' to numpy matches no node" in panel(tab.do("set_field", field="tab", value="lowering"))
    split = {"first": "onnxruntime", "middle/relu": "npu", "middle/pool": "npu", MARKUP: "numpy"}
    assert backends(tab.do("pin", field="nodes", name="gone", value="")) == split

    saved, _ = export(tab.sight, "pins", "json", tmp_path)
    assert vars(read_pins(saved)) == {"nodes": {}, "scopes": {"middle": "npu"}, "op_types": {"Cos": "numpy"}}
    assert set(backends(tab.do("unpin_all")).values()) == {"onnxruntime"}
    assert backends(tab.do("open_choices", field="pins", value=str(saved))) == split


def test_many_pins_keep_the_url_short(opened, tmp_path):
    (tmp_path / "pins.json").write_text(json.dumps({"version": 1, "nodes": {f"n{i}": "numpy" for i in range(2000)}}))
    tab = opened().do("open_choices", field="pins", value=str(tmp_path / "pins.json"))
    tab.do("pin", field="nodes", name="n7", value="")
    assert (len(tab.view.lowering.pins.all), len(tab.view.to_query()) < 500) == (1999, True)


def test_the_order_of_preference_is_edited(opened):
    tab = opened().do("move_backend", value="npu", field="0").do("move_backend", value="numpy", field="1")
    assert (backends(tab)["first"], backends(tab)["middle/relu"]) == ("numpy", "npu")
    assert tab.do("drop_backend", value="npu").view.backend == "numpy"


def test_a_target_is_opened_outlives_its_file_and_is_closed(opened, tmp_path):
    path = tmp_path / "dsp.json"
    path.write_text(json.dumps({"version": 1, "name": "dsp", "ops": {"Sin": {}}}))
    tab = opened().do("open_choices", field="target_file", value=str(path))
    path.write_text("{")
    assert backends(tab.do("go_to", stage="choose_backends"))["first"] == "dsp"
    assert "simulated" in text_of(backend_menu.backend_items(tab.view, devices=False)[-4])
    tab.do("close_target", value="dsp")
    assert (tab.view.target_file, backends(tab)["first"]) == ((), "onnxruntime")


def test_a_missing_backend_is_listed_with_its_command(opened, monkeypatch):
    monkeypatch.setattr("compiler.backends.registry.find_spec", lambda name: None if name == "openvino" else name)
    tab = opened("tab=lowering")
    assert "pip install openvino" in text_of(backend_menu.backend_items(tab.view, devices=False))
    assert "pip install openvino" in panel(tab)
    assert "pip install openvino" in tab.attempt("choose", field="backend", value="openvino")


@pytest.mark.parametrize("field", ["target_file", "pins", "times"])
def test_a_broken_file_changes_nothing(opened, tmp_path, field):
    (tmp_path / "broken.json").write_text('{"version": 1, ')
    tab = opened("backend=npu")
    before = tab.view
    assert "broken.json" in tab.attempt("open_choices", field=field, value=str(tmp_path / "broken.json"))
    assert replace(tab.view, notice="") == replace(before, aim="")


@pytest.mark.parametrize(
    "bad", ["backend=tpu", "executor=fast", "pin=a=tpu", "pin=a", "target_file=gone", "times=gone", "scheduler=heft"]
)
def test_a_bad_choice_in_a_url_is_the_only_one_left_out(new_tab, bad, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tab = new_tab()
    assert f"{bad} was left out" in tab.attempt("restore", value=f"model=sample:loop&{bad}&fine=0&planner=bump")
    assert tab.view.to_query(for_url=True) == "model=sample:loop&fine=0&planner=bump"


def test_a_node_that_no_backend_takes_is_explained(opened):
    b = passlens.Builder()
    tab = opened("tab=lowering", b.finish(y=b.op("acme::Odd", b.op("Sin", b.input("x", "f32[2]")), name="odd")))
    assert "1 op type cannot be run" in panel(tab)
    assert "No backend can run it" in panel(tab.do("go_to_split").do("select", value=tab.key_of("odd")))
    assert run_split(tab) is None
    assert "Odd" in text_of(show(tab, "timeline"))


def test_a_backend_that_fails_to_compile_names_the_nodes_and_the_page_lives_on(opened, monkeypatch):
    def fail(*_):
        raise Unsupported("out of registers")

    monkeypatch.setattr(NumpyBackend, "compile", fail)
    tab = opened("pin_scope=middle=numpy")
    run_split(tab)
    assert all(words in text_of(show(tab, "subgraphs")) for words in ("out of registers", "'middle/pool'"))
    assert run_split(tab.do("unpin_all")) is not None


def test_the_table_tells_what_the_permutes_cost(opened, monkeypatch):
    tab = opened("backend=npu&drawer=subgraphs")
    assert "sizes that a run will tell" in text_of(show(tab, "subgraphs"))
    seconds = run_split(tab).trace.subgraph_seconds
    assert "of 1 KiB, in" in text_of(show(tab, "subgraphs"))

    monkeypatch.setattr(subgraph_table, "PAGE_SIZE", 3)
    tab.do("sort_table", value="time")
    pages = [find(show(tab.do("set_field", field="table_page", value=x), "subgraphs"), "Tr")[1:] for x in "12"]
    keys = [getattr(row, "data-value") for rows in pages for row in rows]
    assert keys == [f"sg{index}" for index in sorted(seconds, key=lambda index: -seconds[index])]
    assert "4 to 5 of 5" in text_of(
        show(tab.do("go_to", stage="file").do("show_in_split", value=keys[-1]), "subgraphs")
    )


def test_a_subgraph_is_chosen_and_its_dump_is_read_drawn_and_exported(new_tab, tmp_path):
    tab = new_tab().do("restore", value="model=sample:cnn&backend=npu&stage=linear_order")
    index = tab.sight.moment.after.table(SUBGRAPH_OF)[int(tab.key_of("conv1/Conv2D")[1:])]
    tab.do("toggle_scope", value=f"sg{index}")
    dumps = []
    for level in "12":
        path, _ = export(tab.do("set_field", field="level", value=level).sight, "subgraph", "dot", tmp_path)
        dumps.append(path.read_text())
        assert words_of(find(side.side_panel(tab.sight), "Pre")[0]) == dumps[-1]
    assert f"cluster_{index}" in dumps[0]
    assert dumps[1].count("operand") > dumps[0].count("operand")
    assert tab.do("show_dump", value=f"sg{index}").sight.dot == dumps[1]
    assert tab.do("leave").sight.dot != dumps[1]


def test_a_subgraph_or_permute_is_not_selected_in_another_split(opened):
    tab = opened("backend=npu&stage=linear_order")
    permute, first = tab.key_of("first_to_npu"), tab.key_of("first")
    for key in (first, permute, "sg1"):
        tab.do("select", value=key, add=True)
    assert tab.do("choose", field="sequences", value="node").view.select == (first,)


def test_times_are_never_shown_against_another_split(opened):
    def times(tab):
        return [row.children[-1].children[-1] for row in find(show(tab, "subgraphs"), "Tr")[1:]]

    tab = opened("pin=first=numpy")
    tab.run()  # of the file, without the optimizing stages of lowering
    assert not any(times(tab.do("go_to_split")))
    assert "has its own split" in text_of(show(tab, "timeline"))
    clicked = [click(tab, key).selected[0].name for trace in bars_of(show(tab, "timeline")) for key in trace.customdata]
    assert set(clicked) == {"first", "middle/relu"}

    run_split(tab)
    assert all(times(tab))
    assert not any(times(tab.do("choose", field="sequences", value="node")))
    assert "Last run" not in panel(tab.do("select", value=tab.key_of("first")))
    assert all(times(tab.do("choose", field="sequences", value="auto")))


def test_the_timeline_has_a_lane_for_each_backend_and_sets_compiling_apart(opened, tmp_path):
    tab = opened("backend=npu")
    trace = run_split(tab).trace
    shown = show(tab, "timeline")
    lanes = [text.strip() for text in find(shown, "Graph")[0].figure.layout.yaxis.ticktext]
    assert lanes == ["onnxruntime", "permute", "npu (simulated)"]
    jobs_, compiling = ([x for x in bars_of(shown) if bool(x.marker.pattern.shape) == hatched] for hatched in (0, 1))
    assert sorted(x for bar in jobs_ for x in bar.base) == pytest.approx([span.began * 1e3 for span in trace.spans])
    assert sum(sum(bar.x) for bar in compiling) == pytest.approx(sum(x.compile_seconds for x in trace.spans) * 1e3)
    assert MARKUP not in "".join(text for bar in jobs_ for text in bar.hovertext)

    key = charted(tab.sight)
    sight = click(tab, jobs_[2].customdata[0])
    assert (len(sight.subgraph(sight.view.select[0]).nodes), charted(sight)) == (2, key)
    events = json.loads(export(tab.sight, "trace", "json", tmp_path)[0].read_text())["traceEvents"]
    assert sum(event.get("cat") == "job" for event in events) == 5


def test_a_long_loop_gives_few_bars(opened, monkeypatch):
    monkeypatch.setattr("viz.page.drawer.timeline.MOST_BARS", 40)
    b = passlens.Builder()
    step = b.nested(lambda _, go, x: [go, b.op("Sin", x)], i="i64[]", go="bool[]", x="f32[2]")
    tab = opened(
        "backend=numpy", b.finish(y=b.op("Loop", np.array(400), np.array(True), b.input("x", "f32[2]"), body=step))
    )
    spans = run_split(tab).trace.spans
    assert sum(len(trace.x) for trace in bars_of(show(tab, "timeline"))) <= 80 < len(spans)


def test_time_by_op_offers_a_run_that_times_each_node(opened):
    tab = opened()
    run_split(tab)
    assert "4 nodes ran inside whole subgraphs" in text_of(show(tab, "ops"))
    seconds = run_split(tab, value="node").trace.node_seconds
    (trace,) = bars_of(show(tab, "ops"))
    slowest_first = sorted(seconds, key=lambda node: -seconds[node])
    assert trace.x == pytest.approx([seconds[node] * 1e3 for node in slowest_first])
    assert [click(tab, key).selected[0].id for key in trace.customdata] == slowest_first


def test_the_memory_plan_needs_sizes_and_leads_to_its_tensors(opened):
    tab = opened("sequences=node&planner=bump")
    assert "not known until the run" in text_of(show(tab, "memory"))
    shown = show(tab.do("bind_sizes"), "memory")
    graph, (trace,) = tab.sight.last_stage.graph, bars_of(shown)
    blocks = [graph.table(BLOCKS)[int(key.rpartition("v")[2])] for key in trace.customdata]
    assert len(blocks) == len(graph.table(BLOCKS)) > 2
    assert list(trace.base) == [block.offset / (512 / trace.y[0]) for block in blocks]
    assert [(x - width / 2 + 0.5, x + width / 2 - 0.5) for x, width in zip(trace.x, trace.width, strict=True)] == [
        (block.first, block.last) for block in blocks
    ]
    (arena,) = graph.table(ARENAS).values()
    assert arena.totals["bump"] > arena.totals["wic"] == 1024
    assert find(find(shown, "Button")[1], "B")[0].children == "1 KiB"
    click(tab, trace.customdata[-1])
    assert f"offset {blocks[-1].offset:,}" in panel(tab)


def test_profiling_feeds_the_scheduler_and_leaves_the_users_files_alone(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = '{"numpy": {"Tan": {"0": [[8, 5]]}}}'
    (tmp_path / "own.json").write_text(own)
    tab = opened("backend=numpy")
    assert "Press Profile" in tab.attempt("choose", field="scheduler", value="heft")
    tab.do("choose_form", fields={"times": "own.json"}).do("profile", token="p")
    assert tab.sight.profiling.done.wait(60)
    tab.do("take_profile")
    assert "weighs only numpy" in panel(
        tab.do("choose", field="scheduler", value="heft").do("set_field", field="tab", value="lowering")
    )
    tab.do("move_backend", value="onnxruntime", field="1").do("go_to_split").do("select", value=tab.key_of("first"))
    assert {row.children[0].children.title for row in find(side.side_panel(tab.sight), "Tr")[1:]} == {
        "numpy",
        "onnxruntime",
    }
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("own.json", own)]
    saved = ExecTime.read(export(tab.sight, "exec_time", "json", tab.workspace.new_folder())[0])
    assert {"Tan", "Sin"} <= {key.op for key, _, _ in saved.measurements}


def test_work_waits_for_the_page_to_be_drawn_and_a_profile_can_be_cancelled(opened, monkeypatch):
    monkeypatch.setattr(jobs, "_PATIENCE_SECONDS", 60)
    tab = opened()
    tab.workspace.traffic.enter()
    profiling = tab.do("profile", token="p").sight.profiling
    assert not profiling.done.wait(0.3)
    assert profiling.progress == "Profiling…"
    tab.do("stop_profile")
    assert profiling.done.wait(60)
    assert (profiling.path.exists(), tab.do("take_profile").view.times) == (False, "")


def test_a_script_hands_over_every_choice(tmp_path):
    (tmp_path / "dsp.json").write_text(json.dumps({"version": 1, "name": "dsp", "ops": {"Sin": {}}}))
    model = passlens.load(chain())
    choices = {
        "backend": ["dsp", "numpy"],
        "backend_options": {"onnxruntime.optimization": "all"},
        "target_files": tmp_path / "dsp.json",
        "pins": {"nodes": {"a=b": "npu"}, "op_types": {"Cos": "dsp"}},
        "scheduler": "heft",
        "times": ExecTime(),
        "fines": (1, 2),
        "executor": "parallel",
        "sequences": "chain",
        "max_sequence_nodes": 3,
        "planner": "bump",
    }
    server = passlens.ui(model, port=0, browser=False, block=False, **choices)
    try:
        start = server._workspace.start
        assert View.from_query(start.to_query(for_url=True)).lowering == model.compile(**choices).options.lowering
    finally:
        server.stop()


def test_a_refused_pin_is_marked(opened):
    tab = opened("stage=sub_tensors&pin=first=npu&pin=middle/relu=npu")
    assert "does not hold" not in panel(tab.do("select", value=tab.key_of("middle/relu")))
    assert "The pin of the node 'first' to npu does not hold" in panel(tab.do("select", value=tab.key_of("first")))
    assert panel(tab.do("set_field", field="tab", value="lowering")).count("refused for 1 node") == 1


def test_the_drawer_counts_conversions_and_the_time_inside_whole_subgraphs(opened):
    b = passlens.Builder()
    pooled = b.op("MaxPool", b.op("Relu", b.input("x", "f32[1,2,8,8]")), kernel_shape=(1, 1))
    tab = opened("backend=npu&stage=sub_tensors", b.finish(y=b.op("Sin", pooled)))
    result = tab.run().result
    assert "1 conversion of layout at the model's edge, of 512 B" in words_of(show(tab, "subgraphs"))
    (whole,) = (trace for trace in bars_of(show(tab, "ops")) if list(trace.y) == [0])
    assert whole.x[0] == next(row.seconds for row in result.split.subgraphs if len(row.nodes) == 2) * 1e3


def test_a_broken_upload_is_called_by_its_own_name(opened, workspace):
    path = workspace.new_folder() / "bad.json"
    path.write_text("{")
    notice = opened().attempt("open_choices", field="target_file", value=str(path))
    assert (" bad.json" in notice, path.parent.name in notice) == (True, False)
