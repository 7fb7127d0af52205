import threading
import time

import pytest
from dash._utils import to_json

import passlens
from tests.support.drawn_models import layers
from viz.drawing import layout
from viz.page import parts, payload
from viz.page.lookahead import Lookahead
from viz.page.panels import canvas, side
from viz.page.panels.matches import matches
from viz.page.traffic import GivingWay, Traffic


@pytest.fixture
def opened(workspace, new_tab):
    def open_layers(count, query=""):
        model = workspace.hand_over(passlens.load(layers(count), f"{count} layers {time.monotonic()}"))
        return new_tab().do("restore", value=f"model={model}&{query}")

    return open_layers


def sent(sight):
    shown = [payload.drawing(sight, None), parts.around_the_drawing(sight), parts.surroundings(sight, False)]
    return len(to_json([*shown, side.side_panel(sight), matches(sight, "sin")]))


def test_what_the_browser_gets_does_not_grow_with_the_model(opened):
    small, big = opened(40).catch_up(), opened(400).catch_up()
    for stage in ("file", "remove_no_ops", "choose_backends", "plan_memory"):
        assert sent(big.do("go_to", stage=stage).sight) < 1.05 * sent(small.do("go_to", stage=stage).sight)


def test_stages_that_change_no_node_share_one_tree(opened):
    tab = opened(40)
    file, shaped, changed = (tab.do("go_to", stage=x).sight.tree for x in ("file", "infer_shapes", "remove_no_ops"))
    assert file is shaped is not changed


def test_next_change_opens_the_way_to_each_and_wraps_around(opened):
    tab = opened(400, "stage=remove_no_ops")
    visited = []
    for direction in ("1", "1", "1", "-1"):
        (node,) = tab.do("next_change", value=direction).sight.selected
        assert f"n{node.id}" in tab.sight.scene.boxes
        visited.append(node.name.removeprefix("layer.20/"))
    assert visited == ["scale", "masked", "scale", "masked"]
    assert "2 of 2" in to_json(canvas.legend(tab.sight))
    assert tab.view.open == ()
    assert "changed no node" in tab.do("go_to", stage="prune").attempt("next_change", value="1")


def test_matches_are_paged_and_any_can_be_revealed(opened):
    tab = opened(400)
    assert "layer.399/sum" not in to_json(matches(tab.sight, "op:add"))
    last = to_json(matches(tab.do("turn_page", name="search op:add", value="20").sight, "op:add"))
    assert "381 to 400 of 400" in last and "layer.399" in last
    key = tab.key_of("layer.399/sum")
    assert key in tab.do("reveal", value=key).sight.scene.boxes
    assert len(tab.sight.scene.boxes) < 100


def test_a_slow_layout_gives_a_coarser_view_that_keeps_the_latest_scope(opened, monkeypatch):
    tab = opened(40)
    first, key = tab.key_of("layer.0/sum"), tab.key_of("layer.30/sum")
    assert {first, key} <= tab.do("reveal", value=key).sight.scene.boxes.keys()

    def slow_with(*boxes):
        def lay_out(dot, seconds):
            if any(f"id={box} " in dot for box in boxes):
                raise layout.SlowLayout("Ended.")
            return "<svg/>"

        monkeypatch.setattr(payload, "to_svg", lay_out)
        return payload.drawing(tab.sight, None)

    assert slow_with(first)["selected"] == [key] and first not in tab.sight.scene.boxes
    assert "this view is coarser" in to_json(canvas.crumbs(tab.sight))
    assert slow_with(key)["svg"] and tab.sight.folding.opened == set()
    assert "Ended." in slow_with(*tab.sight.scene.boxes)["problem"]


def test_the_next_stage_is_laid_out_before_it_is_asked_for(opened):
    tab = opened(41, "stage=fold_constants").catch_up()
    wanted = tab.sight.moved_to(tab.view.with_text("stage", "remove_no_ops")).dot
    Lookahead().start_from(tab.sight)
    deadline = time.monotonic() + 60
    while not any(dot == wanted for (dot, _), _ in layout._laid_out.newest_first()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_passes_wait_for_the_first_drawing_unless_a_stage_is_asked_for(workspace, opened):
    workspace.traffic.expect(60)
    tab = opened(40)
    payload.drawing(tab.sight, None)
    assert len(tab.sight.compilation.progress.done) == 1
    assert tab.do("go_to", stage="fuse").sight.stage.name == "fuse"
    workspace.traffic.expect(0)
    assert tab.catch_up().sight.compilation.progress.finished


def test_work_goes_on_while_a_request_only_waits():
    traffic, done = Traffic(), threading.Event()
    traffic.enter()
    cancel = GivingWay(traffic, is_awaited=lambda: False)
    threading.Thread(target=lambda: cancel.is_set() or done.set(), daemon=True).start()
    assert done.wait(30)
    cancel.set()
    assert cancel.is_set()
