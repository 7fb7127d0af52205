import numpy as np
import pytest

import passlens
from passlens import BadInput
from tests.support.onnx_text import compiled, model_of

GRAPH = """
    function unused(%p):
      return %p
    function caller(%q):
      %r = my::unused(%q) calls function=unused
      return %r
    graph(%x: f32[?,2], %other: f32[2]):
      %w = const f32[2] [10.0, 20.0]
      %a = Add(%x, %w)
      %left, %right = Split(%a) {axis=1, num_outputs=2} named split
      %y = Sub(%right, %left)
      %spare = Exp(%other)
      return %y
"""
X = np.float32([[1, 2]])


def run(inputs, **options):
    return {name: x.tolist() for name, x in compiled(GRAPH, **options).run(inputs).outputs.items()}


def kept(**options):
    graph = compiled(GRAPH, **options).stage("prune").graph
    return [graph.names[value] for value in graph.main.inputs], [node.name for node in graph.order()]


def test_what_the_outputs_do_not_need_goes():
    assert kept() == (["x"], ["a", "split", "y"])
    assert len(compiled(GRAPH).stage("prune").graph.bodies) == 1
    assert kept(fetch=["spare"]) == (["other"], ["spare"])
    assert not compiled(GRAPH, fetch=["spare"]).stage("prune").graph.constants


def test_a_target_stays_without_being_fetched():
    assert kept(fetch=["a"], targets=["spare"]) == (["x", "other"], ["a", "spare"])


def test_feeding_an_inner_tensor_cuts_off_what_made_it():
    assert kept(feed=["a"]) == (["a"], ["split", "y"])
    result = compiled(GRAPH).run({"a": X})
    assert result.outputs["y"].tolist() == [[1]]
    assert "your arrays replace the model's own values: 'a'" in result.notes[0]


def test_one_of_several_outputs_can_be_fed():
    assert run({"x": X, "left": np.float32([[2]])}) == {"y": [[20]]}


def test_a_weight_can_be_fed():
    assert run({"x": X, "w": np.float32([0, 0])}) == {"y": [[1]]}


def test_inputs_and_weights_can_be_fetched():
    assert run({"x": X}, fetch=["x", "w", "a"]) == {"x": [[1, 2]], "w": [10, 20], "a": [[11, 22]]}
    assert run({"a": X}, fetch=["a"]) == {"a": [[1, 2]]}


def test_two_fetches_may_be_one_tensor():
    graph = "graph(%x: f32[1,2]):\n %y = Neg(%x)\n return %y as first, %y as second"
    outputs = compiled(graph, fetch=["second", "y"]).run({"x": X}).outputs
    assert {name: x.tolist() for name, x in outputs.items()} == {"second": [[-1, -2]], "y": [[-1, -2]]}


def test_control_inputs_are_needed_unless_they_are_fed():
    graph = "graph(%x: f32[]):\n %a = Neg(%x)\n %y = Abs(%x) after a\n return %y"
    assert [len(compiled(graph, feed=feed).stage("prune").graph.nodes) for feed in ([], ["a"])] == [2, 1]


def test_a_feed_breaks_a_cycle():
    graph = "graph():\n %a = Neg(%y)\n %y = Abs(%a)\n return %y"
    assert compiled(graph).run({"a": -X}).outputs["y"].tolist() == X.tolist()


def test_open_dimensions_get_names_or_the_given_shape():
    assert str(compiled(GRAPH).inputs["x"]) == "f32[x.0,2]"
    assert str(compiled(GRAPH, shapes={"x": [5, 2]}).inputs["x"]) == "f32[5,2]"
    with pytest.raises(BadInput, match=r"cannot have the shape \[5, 3\]"):
        compiled(GRAPH, shapes={"x": [5, 3]}).run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fetch": ["lefft"]}, "no tensor named 'lefft'. Did you mean 'left'"),
        ({"targets": ["left"]}, "no node named 'left'"),
        ({"fetch": ["p"]}, "no tensor named 'p'"),
        ({"shapes": {"a": [1]}}, "'a' is no input"),
    ],
)
def test_wrong_names(options, message):
    with pytest.raises(BadInput, match=message):
        compiled(GRAPH, **options)


def test_a_value_with_two_definitions_is_refused_where_it_is_needed():
    model = model_of("g (float[2] x) => (float[2] y) { a = Neg(x) a = Exp(x) b = Abs(x) y = Add(a, b) }")
    with pytest.raises(BadInput, match="'a' is defined 2 times"):
        compiled(model).run()
    assert compiled(model, fetch=["b"]).run({"x": np.float32([-1, 2])}).outputs["b"].tolist() == [1, 2]


@pytest.mark.parametrize("first", ['op: "NoOp"', 'op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }'])
def test_waiting_for_one_of_two_nodes_of_a_name_is_refused(first):
    text = f"""node {{ name: "step" {first} }} node {{ name: "step" op: "NoOp" }}
        node {{ name: "init" op: "NoOp" input: "^step" }} node {{ name: "other" op: "NoOp" }}"""
    model = passlens.load(text.encode())
    with pytest.raises(BadInput, match="'step' is defined 2 times"):
        model.compile(targets=["init"]).run()
    assert model.compile(targets=["other"]).failure is None


def test_a_target_that_is_fed_is_done_even_if_nothing_reads_it():
    compilation = compiled(GRAPH, feed=["spare"], targets=["spare"], fetch=["y"])
    assert compilation.stage("prune").graph.main.targets == ()
    assert compilation.run({"x": X}).outputs["y"].tolist() == [[11]]


def test_a_target_that_does_not_exist_is_refused():
    with pytest.raises(BadInput, match="has a target that does not exist"):
        compiled("graph(%x: f32[2]):\n  return %x after ghost").run()
