"""Valid, runnable ONNX models of any size."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

_TOKENS, _WIDTH, _HEADS = 8, 16, 2
_NODES_PER_LAYER = 31


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self._random = np.random.default_rng(0)

    def weight(self, name: str, value: ArrayLike, dtype: type = np.float32) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def op(self, scope: str, kind: str, *inputs: str, **attrs: Any) -> str:
        name = f"{scope}/{kind}"
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}_output_0"], name, **attrs))
        return f"{name}_output_0"

    def linear(self, scope: str, x: str, rows: int, columns: int) -> str:
        weight = self.weight(f"{scope}.weight", self._random.normal(0, 0.2 / rows**0.5, (rows, columns)))
        bias = self.weight(f"{scope}.bias", self._random.normal(0, 0.01, columns))
        return self.op(scope, "Add", self.op(scope, "MatMul", x, weight), bias)

    def norm(self, scope: str, x: str) -> str:
        gain = self.weight(f"{scope}.weight", self._random.normal(1, 0.01, _WIDTH))
        return self.op(scope, "LayerNormalization", x, gain, self.weight(f"{scope}.bias", np.zeros(_WIDTH)))

    def heads(self, scope: str, x: str, perm: list[int]) -> str:
        split = self.op(scope, "Reshape", self.linear(scope, x, _WIDTH, _WIDTH), "split_shape")
        return self.op(scope, "Transpose", split, perm=perm)

    def layer(self, scope: str, x: str) -> str:
        op, attn, mlp = self.op, f"{scope}/attn", f"{scope}/mlp"
        h = self.norm(f"{attn}/norm", x)
        q = self.heads(f"{attn}/q", h, [0, 2, 1, 3])
        k = self.heads(f"{attn}/k", h, [0, 2, 3, 1])
        v = self.heads(f"{attn}/v", h, [0, 2, 1, 3])
        scores = op(f"{attn}/scores", "Mul", op(f"{attn}/scores", "MatMul", q, k), "scale")
        h = op(attn, "MatMul", op(f"{attn}/scores", "Softmax", scores, axis=-1), v)
        h = op(attn, "Reshape", op(attn, "Transpose", h, perm=[0, 2, 1, 3]), "merge_shape")
        x = op(attn, "Add", x, self.linear(f"{attn}/out", h, _WIDTH, _WIDTH))
        h = self.linear(f"{mlp}/up", self.norm(f"{mlp}/norm", x), _WIDTH, 2 * _WIDTH)
        gate = op(f"{mlp}/gate", "Sigmoid", op(f"{mlp}/gate", "Mul", h, "gelu_gain"))
        return op(mlp, "Add", x, self.linear(f"{mlp}/down", op(mlp, "Mul", h, gate), 2 * _WIDTH, _WIDTH))

    def model(self, shape: list[int]) -> ModelProto:
        """From `x` to the last node's output, as `y`."""
        self.nodes[-1].output[0] = "y"
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
        graph = helper.make_graph(self.nodes, "synthetic", [x], [y], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def transformer(nodes: int, path: Path) -> None:
    """With exactly so many nodes, in name scopes."""
    writer, x = _Writer(), "x"
    writer.weight("split_shape", [1, _TOKENS, _HEADS, _WIDTH // _HEADS], np.int64)
    writer.weight("merge_shape", [1, _TOKENS, _WIDTH], np.int64)
    writer.weight("scale", (_WIDTH // _HEADS) ** -0.5)
    writer.weight("gelu_gain", 1.702)
    layers, rest = divmod(nodes, _NODES_PER_LAYER)
    for number in range(layers):
        x = writer.layer(f"/layer.{number}", x)
    for number in range(rest):
        x = writer.op(f"/head/step.{number}", "Tanh", x)
    onnx.save(writer.model([1, _TOKENS, _WIDTH]), path)


def chain(nodes: int, path: Path) -> None:
    """One long path without name scopes. It adds its number of nodes to `x`."""
    writer = _Writer()
    writer.weight("one", 1)
    for number in range(nodes):
        writer.nodes.append(helper.make_node("Add", [f"v{number}" if number else "x", "one"], [f"v{number + 1}"]))
    onnx.save(writer.model([4]), path)


def heavy(gibibytes: int, path: Path) -> None:
    """With its weights in a file beside it, and layers that the passes fold, merge and fuse."""
    width, writer, x = 4096, _Writer(), "x"
    block = np.random.default_rng(0).normal(0, width**-0.5, (width, width)).astype(np.float32)
    with path.with_suffix(".data").open("wb") as data:
        for number in range(gibibytes * 2**30 // block.nbytes):
            scope = f"/layer.{number}"
            place = {"location": path.with_suffix(".data").name, "offset": data.tell(), "length": block.nbytes}
            np.roll(block, number, 0).tofile(data)
            weight = TensorProto(name=f"{scope}.weight", data_type=TensorProto.FLOAT, dims=block.shape)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            writer.weights.append(weight)
            # As PyTorch exports a linear layer when it does not fold constants.
            product = writer.op(scope, "MatMul", x, writer.op(scope, "Transpose", weight.name, perm=[1, 0]))
            biased = writer.op(scope, "Add", product, writer.weight(f"{scope}.bias", np.full(width, 0.01)))
            x = writer.op(scope, "Tanh", biased)
    onnx.save(writer.model([1, width]), path)
