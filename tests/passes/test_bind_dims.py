import numpy as np
import pytest

from passlens import BadInput
from tests.support.onnx_text import compiled

GRAPH = "graph(%a: f32[n,?], %b: f32[n]):\n %p = Shape(%a)\n %q = Shape(%b)\n %y = Equal(%p, %q)\n return %y"


def test_a_size_reaches_every_input_with_that_name():
    inputs = compiled(GRAPH, dims={"n": 3, "a.1": 0}).inputs
    assert {name: str(type_) for name, type_ in inputs.items()} == {"a": "f32[3,0]", "b": "f32[3]"}


def test_a_run_refuses_another_size():
    with pytest.raises(BadInput, match=r"'b' expects f32\[3\] but got f32\[2\]"):
        compiled(GRAPH, dims={"n": 3}).run({"a": np.ones((3, 1), np.float32), "b": np.ones(2, np.float32)})


def test_arrays_that_differ_in_a_shared_name_still_get_the_right_answer():
    result = compiled(GRAPH).run({"a": np.ones((3, 2), np.float32), "b": np.ones(2, np.float32)})
    assert result.outputs["y"].tolist() == [False, True]
    assert "more than one size for 'n'" in result.notes[0]


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"N": 1}, "The dynamic ones are: 'n', 'a.1'"),
        ({"n": -1}, "cannot have the size"),
        ({"n": 2**63}, "cannot have"),
    ],
)
def test_wrong_dimensions(dims, message):
    with pytest.raises(BadInput, match=message):
        compiled(GRAPH, dims=dims).run()
