import pytest

import passlens
from compiler.ir.lowered import BLOCKS, POSITIONS, SUBGRAPH_OF, SUBGRAPHS
from compiler.ir.parts import body_title
from tests.support.drawn_models import chain, compiled, three_parts
from tests.support.svg import parts
from viz.drawing.elements import Kind
from viz.drawing.moment import Mark, Moment
from viz.drawing.scene import Scene
from viz.drawing.scopes import open_within, overview, subgraph_key
from viz.drawing.subject import Subject


@pytest.fixture(scope="module")
def split():
    return compiled(three_parts(), backend="npu")


def texts(stage, kind="node", **options):
    drawn = parts(passlens.draw(stage, **options).render("svg"), kind)
    return {name: [text.strip() for text in lines] for name, lines in drawn.items()}


def scene_of(stage, rewrite=None, budget=600):
    subject = Subject(Moment.of(stage, rewrite))
    root = subject.tree()
    return Scene(subject, root, open_within(root, budget))


def notes(scene):
    return [note for edge in scene.edges for note in edge.notes]


def test_backends_show_in_text_colour_and_legend(split):
    stage = split.stage("choose_backends")
    drawn, scene = texts(stage), scene_of(stage)
    assert "on npu NHWC" in drawn["block/conv"]
    assert "on onnxruntime" in drawn["block/soft"]
    assert [tone.label for tone in scene.legend] == ["npu (simulated)", "onnxruntime"]
    assert "npu (simulated)" in passlens.draw(stage).dot


def test_a_node_that_no_backend_takes_is_marked_but_one_that_waits_its_turn_is_not():
    stage = compiled(chain(["a", "b", "c"], ["Sin", "acme::Magic", "Cos"])).stage("choose_backends")
    for rewrite in (None, 1):
        faulty = {box.title: box.fault for box in scene_of(stage, rewrite).boxes.values() if box.fault}
        assert faulty == {"Magic": "no backend takes it"}


def test_each_subgraph_is_a_cluster_with_its_own_nodes(split):
    stage = split.stage("linear_order")
    scene, graph = scene_of(stage), stage.graph
    for node, index in graph.table(SUBGRAPH_OF).items():
        assert scene.boxes[f"n{node}"].parent == subgraph_key(index)
    dot = passlens.draw(stage).dot
    assert all(f"subgraph cluster_{index} {{" in dot for index in graph.table(SUBGRAPHS))
    clusters = texts(stage, "cluster")
    assert clusters["0 [npu]"] == ["0 [npu]", "NHWC, simulated, step 0"]
    assert clusters["1 [onnxruntime]"] == ["1 [onnxruntime]", f"step {graph.table(POSITIONS)[1]}"]


def test_crossings_are_named_until_permutes_take_their_place(split):
    assert "npu NHWC → onnxruntime" in notes(scene_of(split.stage("lower_info")))
    stage = split.stage("insert_permutes")
    assert [note for note in notes(scene_of(stage)) if "→" in note] == []
    assert [edge for edge in scene_of(stage).edges if edge.removed] == []
    assert "stored NHWC" in notes(scene_of(stage))
    kinds = sorted(lines[-1] for lines in texts(stage, "permute").values() if "Permute" in lines)
    assert kinds == ["NCHW_TO_NHWC"] * 2 + ["NHWC_TO_NCHW"] * 2
    assert passlens.draw(stage).dot.count("shape=hexagon") == 4


def test_an_eliminated_permute_is_struck_out_in_its_cluster(split):
    scene = scene_of(split.stage("eliminate_permutes"))
    gone = [box for box in scene.boxes.values() if box.is_permute and box.mark is Mark.REMOVED]
    assert len(gone) == 2
    assert {box.parent for box in gone} <= {cluster.key for cluster in scene.clusters}


def test_copies_of_a_constant_are_told():
    graph = passlens.parse_graph("""
        graph(%x: f32[2]):
          %w = const f32[2] [2,3]
          %a = Mul(%x, %w)
          %b = Pow(%a, %w)
          return %b as y
    """)
    compilation = compiled(graph, backend="npu")
    assert "(copy)" not in passlens.draw(compilation.stage("lower_info")).dot
    stage = compilation.stage("copy_constants")
    assert texts(stage)["b"][-1] == "Y: [2, 3] (copy)"
    assert texts(stage, level=2)["w_on_onnxruntime"][-1] == "copy for onnxruntime NCHW"


def test_edges_tell_views_blocks_and_what_is_left_out():
    graph = passlens.parse_graph("""
        graph(%x: f32[2], %z: f32[n]):
          %a = Sin(%x)
          %b = Cos(%x)
          %c = Concat(%a, %b) {axis=0}
          %d = Exp(%z)
          return %c, %d
    """)
    stage = compiled(graph, sequences="node").stage("plan_memory")
    edges = texts(stage, "edge")
    block = next(block for value, block in stage.graph.table(BLOCKS).items() if stage.graph.names[value] == "c")
    assert "view of c, axis 0 from 2" in edges["b"]
    assert f"{block.size} B at onnxruntime+{block.offset}" in edges["c"]
    assert edges["d"] == ["f32[n]"]
    assert "no block for 2 values: its size is not known until the run" in passlens.draw(stage).dot


@pytest.mark.parametrize("name", ["choose_backends", "group_sequences", "lower_info", "linear_order", "plan_memory"])
def test_a_rewrite_of_tables_marks_one_thing_and_the_whole_stage_none(split, name):
    def marked(scene):
        return [box.key for box in (*scene.boxes.values(), *scene.clusters) if box.mark]

    stage = split.stage(name)
    assert marked(scene_of(stage)) == []
    for number, rewrite in enumerate(stage.rewrites, 1):
        if rewrite.root:
            frame = subgraph_key(stage.graph.table(SUBGRAPH_OF).get(rewrite.root.id, -1))
            wanted = frame if name in ("group_sequences", "linear_order") else f"n{rewrite.root.id}"
            assert marked(scene_of(stage, number)) == [wanted]


def test_a_scope_that_spans_subgraphs_has_a_key_in_each():
    names = [f"{scope}/n{i}" for scope in ("a", "b", "c") for i in range(20)]
    stage = compiled(chain(names), max_sequence_nodes=30).stage(-1)
    scene = scene_of(stage)
    assert sorted(box.title for box in scene.clusters if box.subgraph is None) == ["a", "b", "b", "c"]
    assert len({box.key for box in scene.clusters}) == 6
    assert parts(passlens.draw(stage).render("svg"), "op").keys() == set(names)


def test_one_subgraph_keeps_the_folding_of_earlier_stages():
    compilation = compiled(chain([f"net/layer{i}/n{j}" for i in range(7) for j in range(20)]))
    early, late = (Subject(Moment.of(compilation.stage(index))).tree() for index in (0, -1))
    opened = open_within(early, 24, 6)
    assert late.boxes(overview(late, opened, 24, 6)) == early.boxes(opened) == 7


@pytest.mark.parametrize("scopes", ["layer{}/", ""])
@pytest.mark.parametrize("options", [{"sequences": "node"}, {"backend": "npu"}])
def test_hundreds_of_subgraphs_fold_into_a_first_view(scopes, options):
    names = [scopes.format(i // 45) + f"n{i}" for i in range(315)]
    stage = compiled(chain(names, ["Sin", "Cos", "Tanh"]), **options).stage("insert_permutes")
    subject = Subject(Moment.of(stage))
    root = subject.tree()
    assert sorted(node.id for node in root.contents) == sorted(stage.graph.nodes)
    scene = Scene(subject, root, overview(root, set(), 24, 6))
    assert 6 <= len(scene.boxes) <= 30
    assert len(scene.edges) == len(scene.boxes) - 1


def test_subgraphs_that_tangle_the_scopes_fold_into_runs_with_no_edge_back():
    names = [f"side{i // 2 % 8}/n{i}" for i in range(400)]
    stage = compiled(chain(names, ["Sin", "Cos", "Tanh", "Relu"]), backend="npu").stage(-1)
    subject = Subject(Moment.of(stage))
    scene = Scene(subject, subject.tree(), ())
    assert all(box.title.startswith("subgraphs ") for box in scene.boxes.values() if box.kind is Kind.SCOPE)
    assert len(scene.edges) == len(scene.boxes) - 1 > 6


def test_a_nested_graph_has_its_subgraphs_too():
    stage = passlens.load_sample("loop").compile(backend="npu").stage(-1)
    inner = {
        x.label for x in stage.graph.table(SUBGRAPHS).values() if body_title(stage.graph, x.body) == "descend/body"
    }
    assert len(inner) > 1
    assert inner <= texts(stage, "cluster", subgraph="descend/body").keys()
