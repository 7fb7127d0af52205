"""One block of a sentence encoder as ONNX at opset 13, written the way that PyTorch's exporter writes it."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

VOCABULARY = 100
POSITIONS = 64
WIDTH = 32
HEADS = 4
CLASSES = 3


def build() -> bytes:
    net = _Net()
    x = net.embed("/embeddings", "input_ids")

    mask = net.node("/mask", "Unsqueeze", "attention_mask", net.integers("/mask", [1, 2]))
    hidden = net.node("/mask", "Sub", net.number("/mask", 1), net.node("/mask", "Cast", mask, to=TensorProto.FLOAT))
    penalty = net.node("/mask", "Mul", hidden, net.number("/mask", -10_000))

    attended = net.node("/encoder/attention/dropout", "Dropout", net.attend("/encoder/attention", x, penalty))
    x = net.layer_norm("/encoder/attention_norm", net.node("/encoder", "Add", x, attended))

    inner = net.gelu("/encoder/feed_forward/gelu", net.linear("/encoder/feed_forward/up", x, WIDTH, 4 * WIDTH))
    inner = net.linear("/encoder/feed_forward/down", inner, 4 * WIDTH, WIDTH)
    inner = net.node("/encoder/feed_forward/dropout", "Dropout", inner)
    x = net.layer_norm("/encoder/output_norm", net.node("/encoder", "Add", x, inner))

    net.linear("/classifier", net.mean_of_tokens("/pooling", x, "attention_mask"), WIDTH, CLASSES)
    net.nodes[-1].output[0] = "logits"

    tokens = ["batch", "sequence"]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, tokens) for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(net.nodes, "transformer", inputs, [output], net.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return model.SerializeToString(deterministic=True)


class _Net:
    """Each method adds nodes under a name scope, and returns the name of the last one's output."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self._counts: Counter[str] = Counter()
        self._random = np.random.default_rng(0)

    def node(self, scope: str, op: str, *inputs: str, **attrs: Any) -> str:
        stem = f"{scope}/{op}"
        name = f"{stem}_{self._counts[stem]}" if self._counts[stem] else stem
        self._counts[stem] += 1
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_output_0"], name, **attrs))
        return f"{name}_output_0"

    def number(self, scope: str, value: float) -> str:
        return self.node(scope, "Constant", value=numpy_helper.from_array(np.array(value, np.float32)))

    def integers(self, scope: str, values: ArrayLike) -> str:
        return self.node(scope, "Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def weight(self, scope: str, kind: str, shape: list[int], spread: float, mean: float = 0.0) -> str:
        name = f"{scope.strip('/').replace('/', '.')}.{kind}"
        self.weights.append(numpy_helper.from_array(self._random.normal(mean, spread, shape).astype(np.float32), name))
        return name

    def size(self, scope: str, x: str, axis: int) -> str:
        """`x.size(axis)`, as a vector of one element."""
        size = self.node(scope, "Gather", self.node(scope, "Shape", x), self.integers(scope, axis), axis=0)
        return self.node(scope, "Unsqueeze", size, self.integers(scope, [0]))

    def view(self, scope: str, x: str, *last: int) -> str:
        """`x.view(x.size(0), x.size(1), *last)`"""
        sizes = [self.size(scope, x, 0), self.size(scope, x, 1), *(self.integers(scope, [size]) for size in last)]
        return self.node(scope, "Reshape", x, self.node(scope, "Concat", *sizes, axis=0))

    def embed(self, scope: str, ids: str) -> str:
        words = self.node(scope, "Gather", self.weight(scope, "words", [VOCABULARY, WIDTH], 1.0), ids)
        table = self.weight(scope, "positions", [POSITIONS, WIDTH], 0.5)
        start, length, axes = self.integers(scope, [0]), self.size(scope, ids, 1), self.integers(scope, [0])
        return self.node(scope, "Add", words, self.node(scope, "Slice", table, start, length, axes))

    def linear(self, scope: str, x: str, rows: int, columns: int) -> str:
        kernel = self.node(scope, "Transpose", self.weight(scope, "weight", [columns, rows], rows**-0.5), perm=[1, 0])
        product = self.node(scope, "MatMul", x, kernel)
        return self.node(scope, "Add", self.weight(scope, "bias", [columns], 0.1), product)

    def attend(self, scope: str, x: str, penalty: str) -> str:
        query, key, value = (self._heads(f"{scope}/{role}", x) for role in ("query", "key", "value"))
        scores = self.node(scope, "MatMul", query, self.node(scope, "Transpose", key, perm=[0, 1, 3, 2]))
        scores = self.node(scope, "Div", scores, self.node(scope, "Sqrt", self.number(scope, WIDTH / HEADS)))
        shares = self.node(scope, "Softmax", self.node(scope, "Add", scores, penalty), axis=-1)
        mixed = self.node(scope, "Transpose", self.node(scope, "MatMul", shares, value), perm=[0, 2, 1, 3])
        return self.linear(f"{scope}/output", self.view(scope, mixed, WIDTH), WIDTH, WIDTH)

    def layer_norm(self, scope: str, x: str) -> str:
        centered = self.node(scope, "Sub", x, self.node(scope, "ReduceMean", x, axes=[-1]))
        variance = self.node(scope, "ReduceMean", self.node(scope, "Pow", centered, self.number(scope, 2)), axes=[-1])
        deviation = self.node(scope, "Sqrt", self.node(scope, "Add", variance, self.number(scope, 1e-5)))
        unit = self.node(scope, "Div", centered, deviation)
        scaled = self.node(scope, "Mul", unit, self.weight(scope, "weight", [WIDTH], 0.1, mean=1.0))
        return self.node(scope, "Add", scaled, self.weight(scope, "bias", [WIDTH], 0.1))

    def gelu(self, scope: str, x: str) -> str:
        erf = self.node(scope, "Erf", self.node(scope, "Div", x, self.number(scope, math.sqrt(2))))
        gated = self.node(scope, "Mul", x, self.node(scope, "Add", erf, self.number(scope, 1)))
        return self.node(scope, "Mul", gated, self.number(scope, 0.5))

    def mean_of_tokens(self, scope: str, x: str, mask: str) -> str:
        """Like much model code, it prepares the mask once for each use."""

        def present() -> str:
            column = self.node(scope, "Unsqueeze", mask, self.integers(scope, [-1]))
            return self.node(scope, "Cast", column, to=TensorProto.FLOAT)

        def total(values: str) -> str:
            return self.node(scope, "ReduceSum", values, self.integers(scope, [1]), keepdims=0)

        above = total(self.node(scope, "Mul", x, present()))
        return self.node(scope, "Div", above, self.node(scope, "Add", total(present()), self.number(scope, 1e-9)))

    def _heads(self, scope: str, x: str) -> str:
        split = self.view(scope, self.linear(scope, x, WIDTH, WIDTH), HEADS, WIDTH // HEADS)
        return self.node(scope, "Transpose", split, perm=[0, 2, 1, 3])
