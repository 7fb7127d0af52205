import time

import numpy as np
import pytest

import passlens
from compiler.ir.control import BOOKKEEPING
from compiler.ir.parser import parse_graph
from compiler.ir.parts import body_title
from tests.support.components import find, text_of, words_of
from viz.drawing.wording import input_label
from viz.page import payload
from viz.page.callbacks import work_state
from viz.page.drawer import references
from viz.page.drawer.drawer import drawer
from viz.page.exports import export
from viz.page.panels import canvas, side, top_bar
from viz.page.panels.stage_list import stage_list
from viz.page.search import search

MARKUP = "<b>evil</b>"


def counting():
    """Each of its n iterations hands `start` on, and makes a buffer too."""
    text = f"""
        graph(%n: i64[], %x: f32[2]):
          %start = Neg(%x)
          %loop, %other, %rows = Loop(%n, none, %start, %x)
            body body(%i, %go, %v, %w):
              %"{MARKUP}" = Sin(%v)
              return %go, %w, %v, %"{MARKUP}"
          return %loop, %other, %rows
    """
    return parse_graph(text)


@pytest.fixture
def opened(workspace, new_tab):
    def open_model(model, query=""):
        reference = f"sample:{model}" if isinstance(model, str) else workspace.hand_over(passlens.load(model))
        return new_tab().do("restore", value=f"model={reference}&{query}")

    return open_model


def panel(tab):
    return words_of(side.side_panel(tab.sight))


def place(tab):
    return body_title(tab.sight.moment.after, tab.sight.body)


def body_key(tab, title):
    graph = tab.sight.moment.after
    return next(f"sb{body}" for body in graph.bodies if body_title(graph, body) == title)


def outcomes(tab):
    scene = tab.sight.scene
    return [box.outcome for box in (*scene.clusters, *scene.boxes.values()) if box.outcome]


def lines_of(tab):
    (chart,) = find(drawer(tab.sight), "Graph")
    return chart.figure.data


def test_a_node_in_a_closed_body_is_found_and_shown_in_place(opened, new_tab):
    tab = opened("loop")
    tab.do("toggle_scope", value=body_key(tab, "descend/body"))
    (found,) = search(tab.sight.moment.after, "shorten/Div")
    assert found.where == " in clip/If/then_branch"
    assert found.key not in tab.sight.scene.boxes
    restored = new_tab().do("restore", value=tab.do("reveal", value=found.key).view.to_query(for_url=True))
    for each in (tab, restored):
        assert (place(each), found.key in each.sight.scene.boxes) == ("main", True)


def test_escape_and_a_link_leave_a_branch_only_as_far_as_they_must(opened):
    tab = opened("loop")
    branch = body_key(tab, "clip/If/then_branch")
    tab.do("select", value=branch).do("enter", value=branch)
    assert words_of(canvas.crumbs(tab.sight)) == "main›descend/body›clip/If/then_branch" + "Go to else_branch"
    assert place(tab.do("leave")) == "descend/body"
    assert place(tab.do("enter", value=branch).do("reveal", value=tab.key_of("update/Mul"))) == "descend/body"


def test_every_rewrite_of_the_control_stages_is_drawn(opened):
    tab = opened("loop", "stage=explicit_captures")
    while tab.do("step_rewrite", value="1").view.stage != "linear_order":
        sight = tab.sight
        assert sight.changed
        assert all(sight.scene.box_of.get(sight.drawn_as(node).id) for node in sight.changed)


def test_the_view_follows_a_body_that_is_relabelled_made_or_lost(opened):
    tab = opened("ownership")
    tab.do("enter", value=tab.key_of("pick"))
    assert (place(tab), place(tab.do("go_to", stage="guarders"))) == ("pick/then_branch", "pick/then_graph")
    tab.do("enter", value=body_key(tab, "pick/CondGraph"))
    assert place(tab.do("go_to", stage="file")) == "main"

    tab = opened("threshold", "stage=inline")
    tab.do("enter", value=body_key(tab, "each/body/if_large/then_branch")).do("go_to", stage="file")
    function = tab.sight.moment.after.bodies[tab.sight.body]
    assert function.is_function
    assert place(tab.do("enter", value=str(function.id)).do("go_to", stage="inline")).endswith("then_branch")


def test_each_body_exports_alone(opened, tmp_path):
    tab = opened("ownership", "stage=extend_lifetimes")
    for label, has_exp in (("then_graph", True), ("else_graph", False)):
        path, _ = export(tab.sight, body_key(tab, f"pick/{label}"), "dot", tmp_path)
        assert path.name.endswith(f"{label}.dot")
        assert ("Exp" in path.read_text(), "IdentityAddr" in path.read_text()) == (has_exp, not has_exp)
    with pytest.raises(passlens.BadInput, match="does not have that nested graph"):
        export(tab.sight, "sb99999", "dot", tmp_path)


def test_bookkeeping_nodes_say_why_they_came_and_went(opened):
    tab = opened("ownership", "stage=extend_lifetimes")
    assert "−FreeMemory a_free'a_free' goes: output 0 is owned in then_graph" in panel(tab)
    assert "AddResRef_Output 0 is borrowed in else_graph." in panel(tab)
    for node, reason in tab.sight.moment.after.table(BOOKKEEPING).items():
        assert f"{reason[1:]}." in panel(tab.do("reveal", value=f"n{node}"))
        assert f"n{node}" in tab.sight.scene.boxes


def test_the_split_is_shown_without_bookkeeping_but_with_its_order(opened):
    tab = opened("loop", "stage=guarders&drawer=subgraphs").do("go_to_split")
    assert not tab.sight.moment.after.table(BOOKKEEPING)
    steps = [row.children[0].children for row in find(drawer(tab.sight), "Tr")[1:]]
    assert steps == [row.position for row in tab.sight.compilation.split().subgraphs]


def test_a_conditionals_table_gives_status_and_placement(opened):
    tab = opened("ownership", "pin=p=npu")
    table = find(side.side_panel(tab.do("select", value=tab.key_of("pick")).sight), "Tr")[1:]
    assert "guarded, place depends on the branch" in words_of(table[0])
    assert [list(map(words_of, row.children)) for row in table[1:]] == [
        ["then_graph", "a", "owned", "host"],
        ["else_graph", "p", "borrowed", "npu"],
    ]


def test_a_typed_value_takes_the_other_branch_and_every_stage_shows_it(opened):
    tab = opened("ownership")
    for flag, expected in (("true", ["taken", "not taken"]), ("false", ["not taken", "taken"])):
        result = tab.do("go_to", stage="file").run(**{"seed": "0", "value:c": flag}).result
        p = np.tanh(result.inputs["x"])
        np.testing.assert_allclose(result.outputs["y"], np.exp(p) if flag == "true" else p, rtol=1e-5)
        assert [outcomes(tab), outcomes(tab.do("go_to", stage="plan_memory"))] == [expected] * 2
    assert "✓ else_graph takenthen_graph not taken" in panel(tab)
    assert "takes true or false" in tab.attempt("keep_form", form={"seed": "0", "value:c": "3"})


@pytest.mark.parametrize(
    ("flag", "tensor", "counts"), [("true", "p", (1, 0)), ("false", "p", (1, 2, 1, 0)), ("false", "pick", (1, 2, 1, 0))]
)
def test_a_click_on_a_tensor_charts_its_count(opened, flag, tensor, counts):
    tab = opened("ownership", f"stage=sub_tensors&drawer=counts&value=c={flag}")
    tab.run()
    value = next(value for value, name in tab.sight.moment.after.names.items() if name == tensor)
    (line,) = lines_of(tab.do("select", value=f"v{value}"))
    assert line.y == (*counts, None)
    assert line.hovertext[0].startswith("Tanh p")
    kind, key = line.customdata[-2].split()
    assert [node.op_type for node in tab.do(kind, value=key).sight.selected] == ["FreeMemory"]
    assert key in tab.sight.scene.boxes


def test_a_long_loops_counts_come_in_pages_that_lose_nothing(opened, monkeypatch):
    monkeypatch.setattr(references, "MOST_POINTS", 50)
    tab = opened(counting(), "stage=plan_memory&backend=numpy&drawer=counts&value=n=60&buffer=start")
    (life,) = tab.run().result.reference_counts("start")
    assert outcomes(tab) == ["60 iterations"]
    pages = [lines_of(tab.do("set_field", field="table_page", value=str(number)))[0].y for number in (1, 2, 3)]
    assert list(map(len, pages[:2])) == [51, 51]
    assert [count for page in pages for count in page[:-1]] == [change.references for change in life]
    (line,) = lines_of(tab.do("show_counts", value=MARKUP))
    assert "60 buffers" in words_of(drawer(tab.sight))
    assert MARKUP not in text_of(line.hovertext)


def test_without_the_lifetime_pass_a_run_shows_the_fault(opened):
    tab = opened("ownership", "value=c=true")
    switches = [x for x in find(stage_list(tab.sight), "Button") if x.className == "switch required"]
    assert [getattr(x, "data-stage") for x in switches] == ["extend_lifetimes", "chain_conflicts"]
    assert "a run may stop" in panel(tab.do("switch_pass", stage="extend_lifetimes"))
    tab.run()
    assert "Use after free: Relu 'y' reads 'a'" in panel(tab)
    faulty = {key for key, box in tab.sight.scene.boxes.items() if box.fault}
    assert faulty == {tab.key_of("y"), tab.key_of("a_free")}
    line, fault = lines_of(tab)
    assert (line.y, fault.text) == ((1, 0, None), ("Use after free",))
    assert tab.do("switch_pass", stage="extend_lifetimes").run().result


def test_a_chain_conflict_opens_no_chart_and_an_open_one_says_why_it_is_empty(opened):
    tab = opened("conflict", "off=chain_conflicts&value=c=false")
    assert "Chain conflict" in tab.run().error
    assert (tab.view.tab, tab.view.drawer) == ("run", "")
    assert "No count was wrong" in text_of(drawer(tab.do("show_counts", value="").sight))


def test_the_canvas_learns_what_a_step_and_a_run_have_changed(opened):
    tab = opened("case", "stage=guarders&value=index=1")
    drawing = payload.drawing(tab.sight, None)
    assert (drawing["news"], drawing["outcomes"], drawing["run"]) == ([tab.key_of("a_free")], [], "")
    tab.run()
    drawing, titles = payload.drawing(tab.sight, None), {box.key: box.title for box in tab.sight.scene.clusters}
    assert [titles[key] for key in drawing["outcomes"]] == ["branch_1"]
    assert drawing["run"] == tab.view.run


def test_a_stage_that_cannot_draw_a_run_leads_to_one_that_can(opened):
    tab = opened("threshold")
    tab.run()
    assert not tab.sight.scene.outcomes
    (show,) = (x for x in find(side.side_panel(tab.sight), "Button") if "See it at" in text_of(x))
    tab.do("reveal", value=getattr(show, "data-value"), stage=getattr(show, "data-stage"))
    assert "5 iterations" in {box.outcome for box in tab.sight.scene.clusters}
    assert "See it at" not in panel(tab.do("set_field", field="tab", value="run"))


def test_an_empty_branch_says_so_and_its_crumb_does_not_repeat_the_outer_one(opened):
    tab = opened("threshold", "stage=inline")
    graph = tab.sight.moment.after
    tab.do("enter", value=str(next(x for x in graph.bodies if body_title(graph, x).endswith("/else_branch"))))
    assert "is empty" in payload.drawing(tab.sight, None)["problem"]
    assert [x.children for x in find(canvas.crumbs(tab.sight), "Button")][1:3] == ["each/body", "if_large/else_branch"]


@pytest.mark.parametrize(
    ("sample", "wanted"), [("threshold", ["v_initial[0]", "v_initial[1]"]), ("loop", ["v_initial", ""])]
)
def test_a_lowered_loop_names_its_first_values_and_not_its_captures(opened, sample, wanted):
    graph = opened(sample, "stage=explicit_captures").sight.moment.after
    (loop,) = (node for node in graph.nodes.values() if node.op_type == "Loop")
    labels = [input_label(graph, loop, slot) for slot in range(len(loop.inputs))]
    assert labels == ["M", "cond", *wanted]


def test_the_iteration_limit_can_be_raised(opened):
    tab = opened(counting(), "backend=numpy&value=n=8&max_iterations=5")
    tab.run()
    assert "still going after 5 iterations" in panel(tab)
    assert "The field Iteration limit above sets it" in panel(tab)
    assert tab.run(max_iterations="1,000").result.iterations["loop"].total == 8


def test_a_running_loop_tells_its_iteration_and_stops(opened):
    tab = opened(counting(), f"backend=numpy&value=n={10**9}&max_iterations={10**9}").do("run", token="t", form={})
    running = tab.sight.running
    while "loop: iteration" not in top_bar.run_progress(running):
        assert work_state(tab.sight)["busy"]
        time.sleep(0.01)
    tab.do("stop_run")
    assert running.done.wait(30)
    assert "cancelled (loop: iteration" in panel(tab)
