import pytest
from onnx import parser

from tests.backends.numpy.one_node import floats, i64
from tests.passes.raise_opset.raising import assert_model_raises


@pytest.mark.parametrize("lengths", [None, i64([4, 2])])
@pytest.mark.parametrize("directions", ["0, 0", "1, 0"])
def test_scan_with_a_batch_axis(lengths, directions):
    model = parser.parse_model(f"""
        <ir_version: 4, opset_import: ["": 8]>
        old ({"" if lengths is None else "int64[2] lengths,"}
             float[2,3] start, float[2,4,3] xs, float[2,4,3] ys, float[3] rate)
            => (float[2,3] last, float[2,4,1,3] all) {{
            last, all = Scan<num_scan_inputs = 2, directions = [{directions}], body =
                step (float[3] state, float[3] x, float[3] y) => (float[3] next, float[1,3] shown) {{
                    kept = Mul(state, rate)
                    product = Mul(x, y)
                    next = Add(kept, product)
                    shown = Unsqueeze<axes = [0]>(next)
                }}>({'""' if lengths is None else "lengths"}, start, xs, ys)
        }}""")
    feeds = {"start": floats(2, 3), "xs": floats(2, 4, 3), "ys": floats(2, 4, 3, seed=1), "rate": floats(3)}
    assert_model_raises(model, feeds if lengths is None else {"lengths": lengths, **feeds})
