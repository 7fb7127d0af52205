from collections import Counter

import numpy as np
import pytest

import passlens
from compiler.passes.sink_transposes import sink_transposes
from tests.support.rewrites import assert_declines, assert_gives_ops, assert_ignores, assert_same_outputs, graph_text

CHANNELS = 4


class Net:
    """Channels-last layers, as the translation of a TensorFlow model writes them."""

    def __init__(self):
        self.b = passlens.Builder()
        self._rng = np.random.default_rng(0)

    def weight(self, *shape):
        return self._rng.normal(0, 0.3, shape).astype(np.float32)

    def channels_first(self, op, x, *inputs, **attrs):
        result = self.b.op(op, self.b.op("Transpose", x, perm=[0, 3, 1, 2]), *inputs, **attrs)
        return self.b.op("Transpose", result, perm=[0, 2, 3, 1])

    def conv(self, x, channels=CHANNELS):
        result = self.channels_first("Conv", x, self.weight(CHANNELS, channels, 3, 3), pads=[1] * 4)
        return result * self.weight(CHANNELS) + self.weight(CHANNELS)

    def residual(self, x):
        for _ in range(3):
            x = self.b.op("Relu", x + self.conv(self.b.op("Relu", self.conv(x))))
        return x

    def squeeze_excite(self, x):
        x = self.conv(x)
        gate = self.b.op("Sigmoid", self.b.op("ReduceMean", x, [1, 2], keepdims=0) @ self.weight(CHANNELS, CHANNELS))
        return self.conv(x * self.b.op("Reshape", gate, [-1, 1, 1, CHANNELS]))

    def dense_block(self, x):
        x = self.conv(x)
        for count in (1, 2):
            x = self.b.op("Concat", x, self.conv(self.b.op("Relu", x), count * CHANNELS), axis=3)
        return self.channels_first("MaxPool", x, kernel_shape=[2, 2])

    def gelu(self, x):
        x = self.conv(x)
        return x * 0.5 * (1 + self.b.op("Erf", x / 2**0.5))

    def layer_norm(self, x):
        x = self.conv(x)
        centered = x - self.b.op("ReduceMean", x, [-1])
        return self.conv(centered / self.b.op("Sqrt", self.b.op("ReduceMean", centered * centered, [-1]) + 0.1))


@pytest.mark.parametrize(
    ("block", "counts"),
    [
        (Net.residual, {"Transpose": 2, "Mul": 0, "Add": 3}),
        (Net.squeeze_excite, {"Transpose": 2, "Reshape": 1, "Add": 0}),
        (Net.dense_block, {"Transpose": 2, "Mul": 0, "Add": 0}),
        (Net.gelu, {"Transpose": 2, "Gelu": 1, "Add": 0}),
        (Net.layer_norm, {"Transpose": 4, "LayerNormalization": 1, "Add": 0}),
    ],
)
def test_a_channels_last_network_keeps_few_transposes_and_all_its_fusions(block, counts):
    net = Net()
    before = net.b.finish(y=block(net, net.b.input("x", f"f32[n,4,4,{CHANNELS}]")))
    after = passlens.load(before).compile().stage().graph
    found = Counter(node.op for node in after.walk())
    assert {op: found[op] for op in counts} == counts
    assert_same_outputs(before, after)


def test_attention_is_left_alone():
    lines = ["%q = Transpose(%x) {perm=[0, 2, 1, 3]}", "%k = Transpose(%x) {perm=[0, 2, 3, 1]}"]
    lines += ["%s = const f32[] [0.5]", "%scaled = Mul(%q, %s)", "%y = MatMul(%scaled, %k)"]
    assert_ignores(sink_transposes, graph_text("%x: f32[2,3,4,5]", *lines))


@pytest.mark.parametrize(
    ("operands", "reason"), [("%t, %a, %b", "no fewer in all"), ("%t, %a, %b, %c", "1 more in all")]
)
def test_a_pair_stays_where_other_operands_would_need_as_many_transposes(operands, reason):
    inputs = ", ".join(f"%{name}: f32[3,3]" for name in "xabc")
    graph = graph_text(inputs, "%t = Transpose(%x)", f"%r = Sum({operands})", "%y = Transpose(%r)")
    assert_declines(sink_transposes, graph, reason)


def test_a_transpose_that_another_operand_would_need_is_not_counted_as_gone():
    lines = ["%t = Transpose(%x)", "%u = Transpose(%z)", "%y = Sum(%t, %x, %u, %z)"]
    assert_ignores(sink_transposes, graph_text("%x: f32[3,3], %z: f32[3,3]", *lines))


def test_sinking_stops_before_a_split_that_would_multiply_the_transposes():
    lines = ["%t = Transpose(%x)", "%u = Transpose(%z)", "%s = Add(%t, %u)", "%a, %b = Split(%s) {num_outputs=2}"]
    graph = graph_text("%x: f32[4,4], %z: f32[4,4]", *lines, returns="%a, %b")
    assert_gives_ops(sink_transposes, graph, "Add Transpose Split")


def test_transposes_cancel_inside_a_nested_graph():
    before = """
        graph(%c: bool[], %x: f32[2,3]):
          %y = If(%c)
            body then_branch():
              %t = Transpose(%x)
              %r = Relu(%t)
              %a = Transpose(%r)
              return %a
            body else_branch():
              %b = Neg(%x)
              return %b
          return %y
    """
    inputs = {"c": np.array(True), "x": np.float32([[1, -2, 3], [-4, 5, 6]])}
    assert_gives_ops(sink_transposes, before, "If Relu Neg", inputs=inputs)
