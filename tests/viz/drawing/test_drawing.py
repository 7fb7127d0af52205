import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import passlens
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.ir.types import TensorType
from tests.support.svg import parts
from viz.drawing.elements import Kind
from viz.drawing.moment import Mark, Moment
from viz.drawing.scene import Scene
from viz.drawing.subject import Subject
from viz.drawing.wording import TypeLabels, input_label, printable, short_path

LAYERS = """
    graph(%x: f32[batch_size,4]):
      %w = const f32[4,4] [1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1]
      %two = Constant() {value_float=2.0} named first/two
      %a = MatMul(%x, %w) named first/product
      %b = Mul(%a, %two) named first/double
      %c = Identity(%b) named second/copy
      %d = Relu(%c) named second/relu after first/product
      return %d as y
"""


@pytest.fixture(scope="module")
def layers():
    return passlens.load(passlens.parse_graph(LAYERS)).compile()


def boxes(subject, **options):
    return parts(passlens.draw(subject, **options).render("svg"))


def test_constants_lie_inside_their_users(layers):
    drawn = boxes(layers.stage(0))
    assert drawn.keys() == {"x", "d", "first/product", "first/double", "second/copy", "second/relu"}
    assert drawn["first/product"] == ["MatMul", "product", "B: f32[4,4]"]
    assert drawn["first/double"] == ["Mul", "double", "B: 2"]


def test_level_two_gives_constants_their_own_boxes(layers):
    drawn = boxes(layers.stage(0), level=2)
    assert drawn["w"] == ["w", "f32[4,4]"]
    assert drawn["first/two"] == ["Constant", "two", "2"]
    assert drawn["first/double"] == ["Mul", "double"]


def test_edges_show_types_and_control_edges_are_dashed(layers):
    drawing = passlens.draw(layers.stage("infer_shapes"))
    assert [text.strip() for text in parts(drawing.render("svg"), "edge")["a"]] == ["f32[batch,4]"]
    assert sum("style=dashed" in line for line in drawing.dot.splitlines() if "->" in line) == 1


def test_changes_are_marked_in_text_as_well_as_colour(layers):
    stage = layers.stage("remove_no_ops")
    drawn = boxes(stage, show_removed=True)
    assert drawn["second/copy"][0].strip() == "−"
    assert drawn["second/relu"][0].strip() == "~"
    assert drawn["first/product"][0] == "MatMul"
    assert "second/copy" not in boxes(stage)


def test_a_folded_scope_counts_its_nodes_and_changes(layers):
    drawing = passlens.draw(layers.stage("remove_no_ops"), show_removed=True, max_boxes=2)
    assert [text.strip() for text in parts(drawing.render("svg"))["second"]] == ["▸", "second", "1 node", "~1", "−1"]
    assert drawing.folded == ["first", "second"]


def test_a_scope_is_drawn_with_the_values_at_its_border(layers):
    assert boxes(layers.stage(0), subgraph="first").keys() == {"x", "first/product", "first/double", "b"}


def test_a_neighbourhood_reaches_as_far_as_its_radius(layers):
    near = boxes(layers.stage(0), nodes=["first/double"], radius=1)
    assert {name for name in near if "/" in name} == {"first/product", "first/double", "second/copy"}


def test_a_nested_graph_shows_what_it_captures():
    drawn = boxes(passlens.load_sample("loop").graph, subgraph="descend/body")
    assert "target" in drawn
    assert "descend" not in drawn


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subgraph": "third"}, "outermost scopes are 'first', 'second'"),
        ({"nodes": ["nobody"]}, "no node named 'nobody'"),
        ({"level": 3}, "The level is 1"),
        ({"rewrite": 4}, "has 0 rewrites"),
    ],
)
def test_a_part_that_is_not_there_is_refused(layers, options, message):
    with pytest.raises(passlens.BadInput, match=message):
        passlens.draw(layers.stage(0), **options)


def test_faults_are_marked_on_their_nodes():
    graph = passlens.parse_graph("graph():\n %a = Add(%b, %lost)\n %b = Relu(%a)\n return %b as y")
    drawn = boxes(graph)
    assert drawn["lost"][-1] == "! nothing produces it"
    assert drawn["a"][-1].startswith("! ")


def test_files_are_written_by_their_extension(layers, tmp_path):
    drawing = passlens.draw(layers.stage(0))
    for name in ("a.DOT", "a.svg", "a.png"):
        drawing.save(tmp_path / name)
    assert (tmp_path / "a.DOT").read_text() == drawing.dot
    assert "first/product" in parts((tmp_path / "a.svg").read_bytes())
    assert np.asarray(Image.open(io.BytesIO((tmp_path / "a.png").read_bytes())).convert("L")).std() > 10
    with pytest.raises(passlens.BadInput, match="not 'pdf'"):
        drawing.save(tmp_path / "a.pdf")
    assert not (tmp_path / "a.pdf").exists()


HOSTILE = [
    "<script>",
    "</td>",
    "&amp;",
    "&x;",
    '"',
    "\\",
    "\\N",
    "\\n",
    "]]>",
    "--",
    "\x00",
    "\x1b",
    "模型",
    "é",
    ">",
    "{",
]


@given(
    st.lists(
        st.sampled_from(HOSTILE) | st.characters(exclude_categories=["Cs", "Z"], exclude_characters="\n/"),
        min_size=1,
        max_size=3,
    )
)
@example(["\\"])
@example(["&lt;", "\\\\N"])
def test_a_models_text_stays_text(pieces):
    text = "".join(pieces).replace("/", "")
    b = passlens.Builder()
    x = b.input(f"i{text}", "f32[2]")
    y = b.op("Relu", b.op(f"d::o{text}", x, name=f"s{text}/a{text}"), name=f"s{text}/b")
    svg = passlens.draw(b.finish(y=y)).render("svg")
    tags = {element.tag.rpartition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags <= {"svg", "g", "title", "text", "path", "polygon", "polyline", "use"}
    shown = printable(text)
    assert parts(svg)[f"s{shown}/a{shown}"][0] == f"o{shown}" or len(shown) > 26
    assert f"i{shown}" in parts(svg)
    assert f"s{shown}" in parts(svg, "cluster")


def test_only_a_border_value_that_has_gone_is_struck_out():
    stage = passlens.load_sample("transformer").compile().stage("fuse")
    marks = set()
    for node in stage.before.nodes.values():
        subject = Subject(Moment.of(stage), only={node.id})
        for box in Scene(subject, subject.tree(), ()).boxes.values():
            if box.kind is Kind.OUTSIDE:
                marks.add(box.mark)
                assert (box.mark is Mark.REMOVED) == (stage.graph.home(int(box.key[1:].partition("_")[0])) is None)
    assert marks == {None, Mark.REMOVED}


def test_a_closed_body_counts_its_changes():
    stage = passlens.load_sample("loop").compile().stage("fold_constants")
    inner = [node for node in stage.before.nodes.values() if node.parent and node.id not in stage.graph.nodes]
    subject = Subject(Moment.of(stage))
    (body,) = (box for box in Scene(subject, subject.tree(), ()).boxes.values() if box.body)
    assert body.marks_inside[Mark.REMOVED] == len(inner) > 0


def test_a_closed_body_shows_its_fault():
    graph = passlens.parse_graph("""
        graph(%x: f32[2], %c: bool[]):
          %y = If(%c) named choice
            body then_branch():
              %a = Relu(%lost)
              return %a
            body else_branch():
              return %x
          return %y
    """)
    assert boxes(graph, max_boxes=1)["choice/then_branch"][-1].startswith("! ")


def test_data_flows_downward_after_a_swap():
    stage = passlens.load_sample("cnn").compile().stage("sink_transposes")
    for rewrite in range(len(stage.rewrites) + 1):
        svg = ElementTree.fromstring(passlens.draw(stage, rewrite=rewrite, show_removed=True).render("svg"))
        heights = {
            x.get("id"): float(x.find(".//{*}text").get("y")) for x in svg.iter() if "node" in x.get("class", "")
        }
        graph = Moment.of(stage, rewrite).after
        edges = [(f"n{x.id}", f"n{node.id}") for node in graph.nodes.values() for x in graph.predecessors(node)]
        drawn = [edge for edge in edges if heights.keys() >= set(edge)]
        assert drawn
        assert [edge for edge in drawn if heights[edge[0]] >= heights[edge[1]]] == []


def test_tensorflows_constants_have_their_arguments_names():
    graph = passlens.load_sample("cnn").graph
    assert boxes(graph)["conv1/Pad"][-1].startswith("paddings: ")
    join = Node(0, "join", "tf::ConcatV2", attrs={"N": 2})
    assert [input_label(graph, join, slot) for slot in range(4)] == ["values[0]", "values[1]", "axis", ""]


def test_a_label_leaves_out_made_up_names_and_a_bare_dtype():
    labels = TypeLabels(passlens.parse_graph(LAYERS))
    assert labels.of(TensorType(DType.FLOAT, ("batch_size", "unk__529", 4))) == "f32[batch,?,4]"
    assert labels.of(TensorType(DType.DOUBLE)) == ""
    assert labels.of(TensorType(DType.DOUBLE, ())) == "f64[]"


def test_a_value_that_a_drawn_node_took_over_gets_no_box():
    stage = passlens.load_sample("transformer").compile().stage("fuse")
    norms = (node for node in stage.graph.nodes.values() if node.op == "LayerNormalization")
    fused = next(node for node in norms if stage.graph.users(node.outputs[0]))
    subject = Subject(Moment.of(stage), only={fused.id, *(x.id for x in stage.graph.users(fused.outputs[0]))})
    assert f"v{fused.outputs[0]}" not in Scene(subject, subject.tree(), ()).boxes


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("/dense/MatMul", "/dense/MatMul"),
        ("/encoder/layer.2/attention/output/LayerNorm/Add_1", "layer.2/…/LayerNorm/Add_1"),
        ("model/block1/unit2/stage3/part4/bias_add", "unit2/stage3/part4/bias_add"),
        ("/embeddings/word/Gather_output_0_Dequantize", "word/Gather_…ut_0_Dequantize"),
        ("x" * 40, "x" * 9 + "…" + "x" * 18),
    ],
)
def test_a_long_name_keeps_the_scopes_that_tell_layers_apart(name, short):
    assert short_path(name, 28) == short
