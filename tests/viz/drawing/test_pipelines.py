import json
import random
import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest

import passlens
from compiler.data.reader import Reader
from compiler.ir.diff import Diff
from compiler.ir.pipeline_builder import Operator, pipeline_source
from compiler.ir.pipelines import CONCAT, GENERATOR
from passlens import Dataset
from tests.support.svg import parts
from viz.drawing.dot import to_dot
from viz.drawing.layout import to_svg
from viz.drawing.moment import Moment
from viz.drawing.pipeline_marks import PipelineMarks
from viz.drawing.scene import Scene
from viz.drawing.scopes import open_within
from viz.drawing.subject import Subject

PAIRS = [
    "Repeat1 resets Repeat2",
    "EpochCtrl resets Repeat1",
    "Repeat2 resets Generator1",
    "EpochCtrl resets Repeat3",
    "Repeat3 resets Generator2",
]


def rows(*values, column="x", name=None):
    return Dataset.from_generator(lambda: ((value,) for value in values), [column], length=len(values), name=name)


def compiled(dataset, epochs=-1, **options):
    return passlens.load(dataset).compile(epochs=epochs, **options)


@pytest.fixture(scope="module")
def branches():
    return compiled(rows(1, 2, 3).repeat(2).skip(1).repeat(2).concat(rows(8, 9).repeat(3)))


@pytest.fixture
def from_file(tmp_path):
    def compile_file(tree, **options):
        (path := tmp_path / "pipeline.json").write_text(json.dumps(tree))
        return compiled(path, **options)

    return compile_file


def svg_of(stage, **options):
    return passlens.draw(stage, **options).render("svg")


def marked(stage, **marks):
    subject = Subject(Moment.of(stage))
    return to_svg(to_dot(Scene(subject, subject.tree(), (), pipeline=PipelineMarks(**marks))), 60)


def outlines(svg, kind):
    """The points of each part's first shape, by its id."""
    found = {}
    for group in ElementTree.fromstring(svg).iterfind(".//{*}g[@class]"):
        if kind in group.get("class").split():
            text = next(filter(None, (x.get("d") or x.get("points") for x in group)))
            found[group.get("id")] = [(float(x), float(y)) for x, y in re.findall(r"(-?[\d.]+),(-?[\d.]+)", text)]
    return found


def placement(svg):
    root = ElementTree.fromstring(svg)
    return root.get("viewBox"), root[0].get("transform"), outlines(svg, "node")


def bounds(points):
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def meet(a, b):
    return a[0] < b[2] - 0.1 and b[0] < a[2] - 0.1 and a[1] < b[3] - 0.1 and b[1] < a[3] - 0.1


def test_a_tree_tells_counts_passes_columns_and_resets(branches):
    drawing = passlens.draw(branches.stage())
    svg = drawing.render("svg")
    assert parts(svg)["EpochCtrl"] == ["EpochCtrl", "count: endless", "total passes: endless"]
    assert parts(svg)["Generator2"] == ["Generator2", "2 rows", "total passes: endless"]
    assert parts(svg, "edge")["the rows of Skip1"] == ["x"]
    assert sorted(parts(svg, "reset")) == sorted(PAIRS)
    assert drawing.dot.count("style=dashed") == len(PAIRS)
    assert all(word in drawing.dot for word in ("source   ", "repeater   ", "resets   "))
    assert drawing.render("png").startswith(b"\x89PNG")


def test_pairs_appear_one_by_one_and_the_tree_stays_still(branches):
    stage, made = branches.stage("link_resets"), []
    still = outlines(svg_of(branches.stage("count_passes")), "node")
    for number in range(1, len(stage.rewrites) + 1):
        svg = svg_of(stage, rewrite=number)
        made += parts(svg, "new")
        assert sorted(parts(svg, "reset")) == sorted(made)
        assert outlines(svg, "node") == still
    assert made == PAIRS


def test_a_visit_shows_the_stack(branches):
    stage = branches.stage("link_resets")
    number = next(n for n, x in enumerate(stage.rewrites, 1) if x.root.name == "Generator2")
    svg = svg_of(stage, rewrite=number)
    assert {name: lines[-1] for name, lines in parts(svg, "stacked").items()} == {
        "EpochCtrl": "stack 1",
        "Repeat3": "stack 2",
    }
    assert {name: lines[-1] for name, lines in parts(svg, "visited").items()} == {"Generator2": "visiting"}


@pytest.mark.parametrize("name", ["attach_sources", "count_passes"])
def test_the_steps_of_a_stage_move_no_box(name):
    stage = compiled(rows(1).repeat(-1).take(2).concat(rows(2))).stage(name)
    drawn = [outlines(svg_of(stage, rewrite=number + 1), "node") for number in range(len(stage.rewrites))]
    assert len(drawn) > 2 and all(x == drawn[0] for x in drawn)


def test_what_a_stage_changed_is_marked(branches):
    assert parts(svg_of(branches.stage("insert_epoch_ctrl")), "added").keys() == {"EpochCtrl"}
    recounted = compiled(rows(1).repeat(2), counts={"Repeat1": -1}).stage("validate_tree")
    assert parts(svg_of(recounted), "changed")["Repeat1"][-1] == "count: endless"
    for name, is_new in (("attach_sources", True), ("count_passes", False)):
        subject = Subject(Moment.of(branches.stage(name)))
        assert {edge.changed for edge in Scene(subject, subject.tree(), ()).edges} == {is_new}


def test_a_file_shows_only_telling_attributes_and_what_it_lacks(from_file):
    leaf = {"op_type": "GeneratorDataset", "children": [], "num_parallel_workers": 8, "connector_queue_size": 16}
    operations = [{"tensor_op_name": "<lambda>", "python_module": "mine"}]
    mapped = {"op_type": "Map", "children": [leaf], "operations": operations, "input_columns": ["a"], "callback": []}
    tree = {"op_type": "Take", "count": -1, "children": [{"op_type": "Odd", "width": 3, "children": [mapped]}]}
    assert parts(svg_of(from_file(tree, epochs=1).stage("insert_epoch_ctrl")), "op") == {
        "Take1": ["Take1", "count: all"],
        "Odd1": ["Odd1", "width: 3", "? unknown operator"],
        "Map1": ["Map1", "<lambda>", "on a", "? function missing"],
        "Generator1": ["Generator1", "? source missing"],
    }
    made_up = parts(svg_of(from_file(tree, stand_ins=True).stage()), "stand-in")
    assert {name: lines[-1] for name, lines in made_up.items()} == {
        "Odd1": "≈ stand-in operator",
        "Map1": "≈ stand-in function",
        "Generator1": "≈ stand-in source",
    }


@pytest.mark.parametrize(
    ("dataset", "name"),
    [
        (rows(1).repeat(-1).take(2, name='it\'s "x"'), 'it\'s "x"'),
        (rows(1).repeat(-1).concat(rows(2)), "Concat1"),
        (rows(1).repeat(-1).zip(rows(2, column="y").repeat(-1)), "Zip1"),
        (rows(1).skip(1).repeat(-1), "Repeat1"),
    ],
)
def test_a_warning_marks_its_node(dataset, name):
    assert parts(svg_of(compiled(dataset, 1).stage()), "warned").keys() == {name}


def test_a_selection_brings_out_its_chain(branches):
    stage = branches.stage()
    ids = {node.name: node.id for node in stage.graph.nodes.values()}
    assert parts(marked(stage, selected=[ids["Generator1"]]), "chain").keys() == set(PAIRS[:3])
    assert parts(marked(stage, selected=[ids["Repeat3"]]), "chain").keys() == set(PAIRS[3:])
    assert not parts(marked(stage, selected=[ids["Skip1"]]), "chain")


def test_each_event_is_shown_where_it_travels_and_moves_nothing():
    stage, steps = compiled(rows(7).repeat(-1).take(1).concat(rows(8)), 2).stage(), []
    reader = Reader(stage.graph, observer=lambda event: steps.append((event, reader.counters())))
    list(reader)
    assert {event.kind for event, _ in steps} == {"row", "EOE", "EOF", "reset", "cut", "call"}
    still = placement(marked(stage, counters={}))
    for event, counters in steps:
        svg = marked(stage, event=event, counters=counters)
        ((where, texts),) = parts(svg, "event").items()
        places = {
            "reset": f"{event.sender} resets {event.receiver}",
            "cut": f"the rows of {event.receiver}",
            "call": event.sender,
        }
        assert where == places.get(event.kind, f"the rows of {event.sender}")
        assert texts[-1] == (f"x: {event.row['x']}" if event.row else event.kind)
        assert placement(svg) == still
    assert parts(svg)["Concat1"][2] == "4 rows · 2 passes · 0 resets"


def random_tree(rng, depth):
    if not depth or rng.random() < 0.15:
        return rows(1, name="g" * rng.choice([1, 40]))
    below = random_tree(rng, depth - 1)
    if rng.random() < 0.4:
        return below.concat([random_tree(rng, depth - 1) for _ in range(rng.randint(1, 3))])
    return below.repeat(2) if rng.random() < 0.5 else below.skip(0, name="W" * rng.choice([1, 40]))


@pytest.mark.parametrize("seed", range(8))
def test_reset_edges_meet_no_box(seed):
    svg = svg_of(compiled(random_tree(random.Random(seed), 4)).stage())
    boxes = [bounds(points) for points in outlines(svg, "node").values()]
    assert not any(meet(a, b) for a, b in combinations(boxes, 2))
    stretches = [bounds(pair) for points in outlines(svg, "reset").values() for pair in pairwise(points)]
    assert stretches and not any(meet(stretch, box) for stretch in stretches for box in boxes)


def test_a_wide_tree_folds_and_keeps_its_resets():
    stage = compiled(rows(1).concat([rows(1) for _ in range(1999)])).stage()
    drawing = passlens.draw(stage, max_boxes=100)
    svg = drawing.render("svg")
    assert len(parts(svg)) <= 101 and "stayed folded" in drawing.note
    assert len(parts(svg, "reset")) == len(parts(svg)) - 3  # all but the reader, EpochCtrl and Concat
    assert len(parts(svg, "cluster")) == 1


def test_big_branches_fold_into_whole_subtrees():
    def comb(length):
        dataset = rows(1)
        for _ in range(length):
            dataset = dataset.concat(rows(1).repeat(2))
        return dataset

    subject = Subject(Moment.of(compiled(comb(150).concat([comb(2) for _ in range(30)])).stage()))
    tree = subject.tree()
    assert len(tree.everything) == len(subject.moment.after.nodes)
    for budget in (10, 400):
        scene = Scene(subject, tree, open_within(tree, budget))
        assert len(scene.edges) == len(parts(to_svg(to_dot(scene), 60))) - 1 <= budget


def test_the_deepest_tree_with_the_biggest_counts():
    dataset = rows(1)
    for _ in range(199):
        dataset = dataset.repeat(2**62)
    stage = compiled(dataset, 1).stage()
    assert parts(svg_of(stage))["Generator1"][-1] == f"total passes: at least 2^{62 * 199}"
    assert f"at least 2^{62 * 199}" in passlens.to_text(stage.graph)


def test_a_neighbourhood_keeps_the_resets_that_pass_it(branches):
    svg = svg_of(branches.stage(), nodes="Skip1")
    assert parts(svg).keys() == {"Repeat1 and above", "Skip1", "Repeat2 and below"}
    assert parts(svg, "reset").keys() == {PAIRS[0]}


def test_a_node_with_two_parents_is_still_drawn():
    leaf = Operator(GENERATOR)
    graph = pipeline_source(Operator(CONCAT, [leaf, Operator("data::Skip", [leaf])]), "twice").graph
    assert parts(svg_of(graph), "op").keys() == {"Concat1", "Skip1", "Generator1"}


def test_a_node_that_is_read_twice_is_marked_and_has_two_edges_up():
    leaf = Operator(GENERATOR)
    svg = ElementTree.fromstring(svg_of(pipeline_source(Operator(CONCAT, [leaf, leaf]), "twice").graph))
    heights = {"".join(text.itertext()): float(text.get("y")) for text in svg.iterfind(".//{*}text")}
    assert heights["reader"] < heights["Concat1"] < heights["Generator1"] < heights["! read twice"]
    assert sum("edge" in group.get("class", "").split() for group in svg.iterfind(".//{*}g")) == 3


@pytest.mark.parametrize("text", ['<b>&"\\N', "]", "a\nb\x00", "画像", "مرحبا", "# %x = y()", "<script>" * 500])
def test_hostile_text_stays_text(text):
    stage = compiled(rows(text, column=text, name=text).repeat(2)).stage()
    events = []
    reader = Reader(stage.graph, rows=1, observer=events.append)
    list(reader)
    for svg in (svg_of(stage), marked(stage, event=events[-1], counters=reader.counters())):
        assert len(parts(svg)) == 4 and len(parts(svg, "reset")) == 2
        assert not list(ElementTree.fromstring(svg).iterfind(".//{*}script"))
    if text.isprintable() and len(text) < 20:
        assert parts(svg)[text][0] == text
    assert len(passlens.parse_graph(passlens.to_text(stage.graph)).nodes) == 3


def test_the_text_form_tells_the_tables_in_comments(branches):
    stage = branches.stage("link_resets")
    text = passlens.to_text(stage.graph)
    assert "{count=3}  # columns x; total passes endless; reset ancestor EpochCtrl\n" in text
    assert passlens.to_text(passlens.parse_graph(text)) == re.sub("  # .*", "", text)
    added = [line for line in Diff(stage.graph_after(2), stage.graph_after(3)).lines() if line[0] == "+"]
    assert added[0].endswith("visiting, stack [EpochCtrl, Repeat1]")
