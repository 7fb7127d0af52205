import pytest

from tests.support.components import find, words_of
from tests.support.copies import write_both
from viz.drawing.moment import Mark
from viz.page.panes.bars import pane_names
from viz.page.panes.other import OtherPane
from viz.page.panes.panel import counterpart_section, diff_panel


@pytest.fixture
def both(new_tab, tmp_path):
    original, copy = write_both(tmp_path)
    return new_tab().do("open_model", value=original).do("open_second", value=copy)


def other(tab):
    return OtherPane(tab.sight).sight


def key_there(tab, name):
    return next(f"n{x.id}" for x in other(tab).moment.after.nodes.values() if x.name == name)


def names(nodes):
    return [node.name for node in nodes]


def marks(sight):
    return {sight.drawn.after.nodes[node].name: mark for node, mark in sight.drawn.marks.items()}


def test_the_other_pane_stays_one_step_behind(tab):
    assert "the same stage" in words_of(diff_panel(tab.do("toggle_panes").sight))
    index = tab.do("go_to", stage="fuse").sight.stage.index
    before = f"{index - 1} sink_transposes"
    assert pane_names(tab.sight) == (before, f"{index} fuse")
    assert pane_names(tab.do("step_rewrite", value="1").sight)[0] == before
    assert pane_names(tab.do("step_rewrite", value="1").sight)[0] == f"{index} fuse, rewrite 1"
    assert pane_names(tab.do("show_beside", value="file").do("step_stage", value="1").sight)[0] == "0 file"
    assert (tab.do("toggle_panes").sight.pairing, tab.view.tab) == (None, "stage")


def test_a_node_that_a_pass_has_replaced_has_no_counterpart_but_leads_to_its_heir(new_tab):
    tab = new_tab().do("open_model", value="sample:transformer").do("go_to", stage="fuse").do("toggle_panes")
    erf = next(node for node in other(tab).moment.after.nodes.values() if node.op == "Erf")
    assert marks(other(tab))[erf.name] is Mark.REMOVED
    tab.do("select_other", value=f"n{erf.id}")
    assert (tab.sight.selected, other(tab).selected) == ([], [erf])
    text = words_of(counterpart_section(tab.sight))
    assert "It has no counterpart in" in text
    assert "Its work is done there by:Gelu" in text
    assert tab.do("close_panes").view.select == ()


def test_a_change_that_recurs_is_told_once_and_leads_to_its_first_place(new_tab):
    tab = new_tab().do("open_model", value="sample:transformer").do("go_to", stage="fuse").do("toggle_panes")
    norms = [node for node in tab.sight.moment.after.nodes.values() if node.op == "LayerNormalization"]
    line = next(x for x in find(diff_panel(tab.sight), "Button") if "→ LayerNormalization" in words_of(x))
    assert words_of(line).startswith(f"~{len(norms)}× ")
    tab.do("show_difference", value=getattr(line, "data-value"))
    assert OtherPane(tab.sight).kin(other(tab).selected[0], of_main=False)[0] in norms


def test_two_models_are_marked_where_they_differ_and_not_where_only_names_do(both):
    assert marks(both.sight)["middle/scale"] is Mark.CHANGED
    assert marks(other(both))["three/extra"] is Mark.ADDED
    assert marks(both.sight).keys().isdisjoint(["first/wave", "first/shift", "middle/squash"])
    assert "1 of 3 elements differ, by up to 0.5" in words_of(diff_panel(both.sight))
    only = words_of(diff_panel(both.do("set_field", field="listed", value="added").sight))
    assert "three/extra" in only
    assert "gains" not in only


def test_a_selection_in_either_pane_shows_in_the_other(both):
    assert names(other(both.do("select", value=both.key_of("middle/squash"))).selected) == ["two/n3"]
    assert "matched by structure" in words_of(counterpart_section(both.sight))
    assert names(both.do("select_other", value=key_there(both, "one/n0")).sight.selected) == ["first/wave"]

    added = next(x for x in both.sight.pairing.differences if x.b == "three/extra")
    both.do("show_difference", value=both.sight.pairing.key_of(added))
    assert names(other(both).selected) == ["three/extra"]
    assert "It has no counterpart in original.onnx" in words_of(counterpart_section(both.sight))


def test_scopes_with_other_names_fold_together(both):
    def key(sight, path):
        return next(scope.key for scope in sight.tree.descendants() if scope.path == path)

    own, theirs = key(both.sight, "first"), key(other(both), "one")
    assert theirs in other(both).folding.opened
    assert theirs not in other(both.do("toggle_scope", value=own)).folding.opened
    assert (own, theirs) in OtherPane(both.sight).links
    assert own in both.do("toggle_other", value=theirs).sight.folding.opened


def test_the_url_restores_both_panes(both, new_tab):
    restored = new_tab().do("restore", value=both.do("show_beside", value="fuse").view.to_query(for_url=True))
    assert pane_names(restored.sight) == ("original.onnx", "copy.onnx at fuse")


@pytest.mark.parametrize("second", ["/no/such.onnx", "sample:two_branches"])
def test_a_second_model_that_cannot_be_used_leaves_the_first_open(tab, second):
    assert tab.attempt("open_second", value=second)
    assert (tab.view.model, tab.view.second) == ("sample:cnn", "")
    assert "other pane was left out" in tab.attempt("restore", value=f"model=sample:cnn&second={second}&beside=file")
    assert (tab.view.model, tab.view.beside) == ("sample:cnn", "")
