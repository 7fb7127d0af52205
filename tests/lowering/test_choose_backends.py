import numpy as np
import pytest

from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled
from tests.support.splits import lowered

# ONNX Runtime cannot be handed bfloat16 arrays, and numpy has no CDist.
MIXED = """
    opsets ""=21, com.microsoft=1
    graph(%x: f32[2,2]):
      %a = Neg(%x)
      %narrow = Cast(%a) {to=16}
      %side = Exp(%x)
      %wide = Cast(%narrow) {to=1}
      %y = com.microsoft::CDist(%wide, %side)
      return %y
"""


def jobs(result):
    return [(row.backend, list(row.nodes)) for row in result.split.subgraphs if not row.is_permute]


def test_a_node_that_a_backend_lacks_goes_to_the_next_visibly():
    first, second = (compiled(MIXED).run(stage=0, backend=backend) for backend in ((), "numpy"))
    assert jobs(first) == [("onnxruntime", ["a", "side"]), ("numpy", ["narrow", "wide"]), ("onnxruntime", ["y"])]
    assert first.nodes_by_backend == {"onnxruntime": 3, "numpy": 2}
    assert "Cast (2 nodes, first: 'narrow') went to numpy, not onnxruntime: its Python" in first.notes[1]
    assert jobs(second) == [("numpy", ["a", "narrow", "side", "wide"]), ("onnxruntime", ["y"])]
    assert "CDist (1 node: 'y') went to onnxruntime, not numpy" in second.notes[1]
    np.testing.assert_allclose(first.outputs["y"], second.outputs["y"], rtol=1e-5)


def test_constants_and_random_draws_are_not_counted():
    text = (
        "graph():\n %k = Constant() {value_float=2.0}\n %r = RandomNormal() {shape=[2]}\n %y = Mul(%r, %k)\n return %y"
    )
    assert compiled(text).run(stage=0).nodes_by_backend == {"onnxruntime": 1}


def test_every_op_that_nothing_runs_is_listed_at_once():
    text = "graph(%x: f32[]):\n %a = my::One(%x)\n %b = my::One(%a)\n %y = Two(%b)\n return %y"
    with pytest.raises(Unsupported) as caught:
        compiled(text).run()
    heading, one, two, advice = str(caught.value).splitlines()
    assert heading == "Cannot run main: 2 op types cannot be run."
    assert "my::One (2 nodes, first: 'a'): onnxruntime: it does not know this op; numpy:" in one
    assert "Two (1 node: 'y')" in two and "Choose outputs" in advice


def test_a_result_known_to_be_huge_is_refused_before_it_is_made():
    with pytest.raises(Unsupported, match=r"f32\[100000,100000\], is over the limit"):
        compiled("graph():\n %n = const i64[2] [100000, 100000]\n %y = ConstantOfShape(%n)\n return %y").run()


def test_an_unknown_backend_is_named():
    with pytest.raises(BadInput, match=r"no backend named 'cuda'\. The backends are 'onnxruntime', 'numpy'"):
        compiled(MIXED).run(backend="numpy, cuda")


SCOPED = """
    graph(%x: f32[2]):
      %a = Neg(%x) named /net/one/a
      %b = Exp(%a) named /net/one/b
      %c = Exp(%b) named /net/two/c
      %d = Exp(%c) named /network/d
      %e = Neg(%d)
      return %e
"""


def test_a_node_beats_its_scopes_and_those_beat_its_op_type():
    pins = {
        "op_types": {"Exp": "npu", "Neg": "onnxruntime"},
        "scopes": {"net": "onnxruntime", "/net/one/": "numpy"},
        "nodes": {"/net/one/b": "onnxruntime"},
    }
    placements = lowered(SCOPED, pins=pins).split("choose_backends").placements
    assert [(x.backend, x.reason) for x in placements.values()] == [
        ("numpy", "the scope '/net/one/' is pinned there"),
        ("onnxruntime", "the node '/net/one/b' is pinned there"),
        ("onnxruntime", "the scope 'net' is pinned there"),
        ("numpy", "npu cannot run it"),
        ("onnxruntime", "the op type 'Neg' is pinned there"),
    ]
    assert placements["/network/d"].refusals == {"npu": "it has no Exp"}


def test_a_pin_follows_its_node_into_a_fusion():
    text = "graph(%x: f32[2,2], %w: f32[2,2]):\n %p = MatMul(%x, %w)\n %y = Add(%p, %x)\n return %y"
    for pinned in "py":
        result = compiled(text, pins={"nodes": {pinned: "numpy"}}).run()
        assert [node.op for node in result.plan.graph.order()] == ["Gemm"]
        assert result.nodes_by_backend == {"numpy": 1}


def test_a_wrong_pin_is_not_silent():
    assert (
        "Warning: The pin of the node 'f' to numpy matches no node that runs."
        in lowered(SCOPED, {"f": "numpy"}).run().notes
    )
    with pytest.raises(BadInput, match="no backend named 'tpu'"):
        lowered(SCOPED, {"e": "tpu"})


def test_the_stages_go_on_around_a_node_that_nothing_runs():
    compilation = compiled("graph(%x: f32[]):\n %a = Neg(%x)\n %b = my::One(%a)\n %y = Neg(%b)\n return %y, %b")
    assert compilation.failure is None
    assert [x.reason[:37] for x in compilation.stage("choose_backends").refusals] == [
        "onnxruntime: it does not know this op"
    ]
    assert [row.nodes for row in compilation.split().subgraphs] == [("a",), ("y",)]


def test_other_choices_share_the_stages_before_lowering():
    first = compiled(MIXED)
    second = first.variant(lowering=first.options.lowering.changed(backend="numpy"), disable=["sub_tensors"])
    boundary = first.last_before_lowering
    assert second.stage(boundary) is first.stage(boundary) and second.stage(boundary + 1) is not first.stage(
        boundary + 1
    )
    assert first.variant(disable=["fuse"]).stage("fuse") is not first.stage("fuse")


@pytest.mark.parametrize("name", ["executor", "planner", "sequences", "scheduler"])
def test_a_wrong_choice_lists_the_right_ones(name):
    with pytest.raises(BadInput, match=f"'{name}' is one of '.*', not 'fast'"):
        compiled(MIXED, **{name: "fast"})


@pytest.mark.parametrize(
    ("pins", "ending"),
    [
        ({"op_types": {"exp": "numpy"}}, "matches no node that runs. Did you mean 'Exp'?"),
        ({"nodes": {"net/one": "numpy"}}, "matches no node that runs. Did you mean the scope 'net/one'?"),
        ({"op_types": {"Exp": "npu"}}, "does not hold for 3 nodes, such as '/net/one/b': it has no Exp."),
    ],
)
def test_a_pin_that_does_nothing_says_why(pins, ending):
    (warning,) = lowered(SCOPED, pins=pins).split().warnings
    assert warning.endswith(ending)
