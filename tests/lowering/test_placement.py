import numpy as np
import pytest

from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled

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
    return [(job.sequence.backend, [node.name for node in job.sequence.nodes]) for job in result.plan.jobs[0]]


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
