import numpy as np
import pytest

from compiler.ir.dtypes import DType
from passlens import BadInput, Unsupported
from tests.support.onnx_text import compiled


def made_up(seed=0, dims=None, **types):
    inputs = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    text = f"graph({inputs}):\n return {', '.join(f'%{name}' for name in types)}"
    return compiled(text, dims=dims).run(seed=seed).inputs


def test_values_depend_only_on_seed_and_name():
    first = made_up(a="f32[9]", b="f32[9]")
    np.testing.assert_array_equal(made_up(b="f32[9]")["b"], first["b"])
    assert len(np.unique([*first.values(), made_up(1, a="f32[9]")["a"]])) == 27


@pytest.mark.parametrize("dtype", DType)
@pytest.mark.parametrize("shape", [(), (2,)])
def test_every_dtype(dtype, shape):
    x = made_up(x=f"{dtype}{list(shape)}")["x"]
    assert (x.dtype, x.shape) == (dtype.numpy, shape)


def test_open_sizes_follow_their_names_and_places():
    inputs = made_up(
        image="f32[?,channels,h,w]", ids="i64[batch,seq]", cache="f32[batch,2,past_length,4]", dims={"w": 5}
    )
    assert [x.shape for x in inputs.values()] == [(1, 3, 64, 5), (1, 16), (1, 2, 0, 4)]


def test_masks_are_full_and_lengths_are_whole():
    inputs = made_up(ids="i64[batch,seq]", attention_mask="i64[batch,seq]", lengths="i64[batch]")
    assert inputs["attention_mask"].all() and inputs["lengths"].tolist() == [16]


def test_indices_stay_inside_the_shortest_table_that_they_reach():
    result = compiled("""graph(%ids: i32[200], %long: f32[50,2], %short: f32[2,7]):
        %wide = Cast(%ids) {to=7}
        %a = Gather(%long, %ids)
        %b = Gather(%short, %wide) {axis=-1}
        return %a, %b""").run()
    assert set(result.inputs["ids"].tolist()) == set(range(7))
    assert "made up from seed 0" in result.notes[0]


def test_a_failure_says_that_the_inputs_were_made_up():
    with pytest.raises(BadInput, match=r"Reshape 'y' .*\nThe inputs were made up"):
        compiled("graph(%x: f32[7], %shape: i64[2]):\n %y = Reshape(%x, %shape)\n return %y").run()


def test_what_cannot_be_made_up_says_so():
    with pytest.raises(BadInput, match="Cannot make up the input 'x'"):
        made_up(x="f32")
    with pytest.raises(Unsupported, match="too big to make up"):
        made_up(x="f32[100000,100000]")
