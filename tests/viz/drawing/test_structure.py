import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import passlens
from tests.support.drawn_models import chain, compiled, layers
from tests.support.svg import parts
from viz.drawing import drawing
from viz.drawing.elements import Kind
from viz.drawing.layout import SlowLayout
from viz.drawing.moment import Mark, Moment
from viz.drawing.periods import periodic_stretches
from viz.drawing.scene import Scene
from viz.drawing.scopes import open_within
from viz.drawing.subject import Subject


def tree(graph, cuts=None):
    return Subject(Moment(graph, graph)).tree(cuts)


def closed(moment):
    subject = Subject(moment)
    cuts = {}
    tree(moment.before, cuts)
    return {box.title: box for box in Scene(subject, subject.tree(cuts), ()).boxes.values() if box.kind is Kind.SCOPE}


def test_the_outer_period_wins_over_one_inside_it():
    layer = "abc" * 9 + "XYZ"
    assert periodic_stretches("pq" + layer * 4 + "r") == [(2, 2 + 4 * len(layer), len(layer))]
    assert periodic_stretches("a" * 100) == periodic_stretches("") == periodic_stretches(range(100)) == []


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.text("abcd", min_size=1, max_size=9), st.integers(1, 15)), max_size=6))
def test_stretches_do_repeat_and_never_overlap(pieces):
    text, reached = "".join(piece * count for piece, count in pieces), 0
    for start, end, period in periodic_stretches(text):
        assert reached <= start and end - start >= 3 * period
        assert text[start : end - period] == text[start + period : end]
        reached = end


def test_like_layers_are_one_box_with_a_count_beside_the_first():
    boxes = closed(Moment.of(layers(40)))
    assert list(boxes) == ["layer.0", "layer.1 … layer.39"]
    assert boxes["layer.1 … layer.39"].subtitle == "× 39 · 546 nodes"


def test_a_layer_with_another_op_is_no_part_of_the_row():
    names, ops = [f"layer.{i}/n{j}" for i in range(30) for j in range(10)], ["Sin"] * 300
    ops[155] = "Cos"
    assert list(closed(Moment.of(chain(names, ops)))) == [
        *("layer.0", "layer.1 … layer.14", "layer.15", "layer.16", "layer.17 … layer.29")
    ]


def test_without_scopes_the_layers_are_found_and_cut_between_them():
    root = tree(layers(40, scoped=False))
    blocks = [scope for scope in root.descendants() if scope.label.startswith("block") and not scope.like]
    assert [{node.name.partition("_")[0] for node in x.nodes} for x in blocks] == [{f"n{i}"} for i in range(40)]
    assert [child.label for child in root.children] == ["block 1", "block 2 … block 40"]


@pytest.mark.parametrize("scoped", [True, False])
def test_a_row_keeps_its_box_when_a_pass_changes_one_layer_and_shows_the_change(scoped):
    stage = compiled(layers(40, scoped)).stage("remove_no_ops")
    before, after = closed(Moment.of(stage.before)), closed(Moment.of(stage))
    assert [box.key for box in before.values()] == [box.key for box in after.values()]
    assert [box.marks_inside for box in after.values()] == [{}, {Mark.REMOVED: 1, Mark.CHANGED: 1}]


def test_a_closed_box_tells_of_new_types():
    graph = passlens.parse_graph(passlens.to_text(layers(40), types=False))
    assert closed(Moment.of(compiled(graph).stage("infer_shapes")))["layer.0"].news == ["14 with new types"]


@pytest.mark.parametrize("scoped", [True, False])
@pytest.mark.parametrize("budget", [0, 20, 300])
def test_closed_boxes_have_every_edge_that_crosses_their_border(scoped, budget, monkeypatch):
    monkeypatch.setattr("viz.drawing.scene.thinned", lambda edges, *_: edges)
    graph = layers(40, scoped)
    subject = Subject(Moment(graph, graph))
    root = subject.tree()
    scene = Scene(subject, root, open_within(root, budget))
    wanted = {
        (scene.box_of[source.id] if (source := graph.producer(value)) else f"v{value}", scene.box_of[node.id])
        for node in graph.nodes.values()
        for value in node.inputs
        if value not in graph.constants
    }
    drawn = {(edge.source, edge.target) for edge in scene.edges if "_out" not in edge.target}
    assert drawn == {(source, target) for source, target in wanted if source != target}


def test_a_long_run_of_loose_nodes_between_big_scopes_is_one_box():
    names = [*(f"a/n{i}" for i in range(90)), *(f"glue{i}" for i in range(30)), *(f"b/n{i}" for i in range(90))]
    assert list(closed(Moment.of(chain(names)))) == ["a", "glue0 … glue29", "b"]


def test_a_nameless_node_joins_the_scope_that_is_all_around_it():
    names = [*(f"a/n{i}" for i in range(60)), "between", *(f"b/n{i}" for i in range(60))]
    names[30] = "stray"
    root = tree(chain(names))
    assert [node.name for node in root.nodes] == ["between"]
    assert "stray" in {node.name for node in root.children[0].nodes}


def test_a_layout_that_takes_too_long_gives_a_coarser_file_with_a_note(monkeypatch):
    lay_out = drawing.to_svg

    def only_small(dot, seconds):
        if dot.count("->") > 100:
            raise SlowLayout("Ended.")
        return lay_out(dot, seconds)

    monkeypatch.setattr(drawing, "to_svg", only_small)
    svg, note = passlens.draw(chain([f"s{i % 300 // 60}/n{i}" for i in range(300)])).rendered("svg")
    assert "so this is a coarser drawing" in note and "scopes stayed folded" in note
    assert 0 < len(parts(svg, "node")) <= 100
    with pytest.raises(SlowLayout):
        passlens.draw(chain([f"n{i}" for i in range(150)])).render("svg")
