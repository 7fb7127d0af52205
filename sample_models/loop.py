"""Solves a linear system by gradient descent: a Loop that holds an If, reads outer values and calls a function."""

import numpy as np
from onnx import numpy_helper, parser

UNKNOWNS = 4

_MODEL = """
<ir_version: 10, producer_name: "passlens", opset_import: ["": 21, "solver": 1]>
solver (float[4] target) => (float[4] solution, float[steps] errors)
<int64 most_steps = {200}, bool go = {1}, float[4] start = {0, 0, 0, 0},
 float rate = {0.5}, float longest = {0.25}, float tolerance = {0.0001}>
{
  [descend] solution, errors = Loop (most_steps, go, start) <
    body = step (int64 count, bool going, float[4] guess) => (bool again, float[4] better, float error) {
      ["residual/MatMul"] image = MatMul (matrix, guess)
      ["residual/Sub"] residual = Sub (image, target)
      ["residual/length"] error = solver.Length (residual)
      ["gradient/Transpose"] transposed = Transpose <perm = [1, 0]> (matrix)
      ["gradient/MatMul"] gradient = MatMul (transposed, residual)
      ["gradient/length"] steepness = solver.Length (gradient)
      ["clip/Greater"] too_steep = Greater (steepness, longest)
      ["clip/If"] direction = If (too_steep) <
        then_branch = shorten () => (float[4] shortened) {
          ["shorten/Div"] share = Div (longest, steepness)
          ["shorten/Mul"] shortened = Mul (gradient, share)
        },
        else_branch = keep () => (float[4] kept) {
          ["keep/Identity"] kept = Identity (gradient)
        }
      >
      ["update/Mul"] move = Mul (direction, rate)
      ["update/Sub"] better = Sub (guess, move)
      [unfinished] again = Greater (error, tolerance)
    }
  >
}

<domain: "solver", opset_import: ["": 21]>
Length (vector) => (length) {
  [square] squares = Mul (vector, vector)
  [sum] total = ReduceSum <keepdims = 0> (squares)
  [root] length = Sqrt (total)
}
"""


def build() -> bytes:
    model = parser.parse_model(_MODEL)
    # Near the identity, so that the descent converges in a few dozen steps.
    matrix = np.eye(UNKNOWNS) + np.random.default_rng(0).normal(0, 0.15, (UNKNOWNS, UNKNOWNS))
    model.graph.initializer.append(numpy_helper.from_array(matrix.astype(np.float32), "matrix"))
    return model.SerializeToString(deterministic=True)
