import numpy as np
import pytest

import passlens
from compiler.ir.dtypes import DType
from compiler.ir.tensor import Tensor
from compiler.passes.merge_common import merge_common
from tests.support.rewrites import apply, assert_declines, assert_gives_ops, assert_ignores, assert_rewrites, graph_text

X = "%x: f32[2,2]"


def test_duplicate_chains_merge_with_equal_weights_in_either_order():
    before = """
        graph(%x: f32[2]):
          %w = const f32[2] [1.0, 2.0]
          %v = const f32[2] [1.0, 2.0]
          %a = Mul(%x, %w)
          %b = Mul(%v, %x)
          %c = Softmax(%a)
          %d = Softmax(%b) {axis=-1}
          %y = Add(%c, %d)
          return %y
    """
    after = """
        graph(%x: f32[2]):
          %w = const f32[2] [1.0, 2.0]
          %a = Mul(%x, %w)
          %c = Softmax(%a)
          %y = Add(%c, %c)
          return %y
    """
    gate = assert_rewrites(merge_common, before, after)
    assert gate.rewrites[0].reason == "'b' repeats 'a': the same Mul of the same inputs and equal weights."
    assert [len(node.origins) for node in gate.graph.walk()] == [2, 2, 1]


@pytest.mark.parametrize(
    "lines",
    [
        ["%a = Softmax(%x) {axis=0}", "%b = Softmax(%x) {axis=1}"],
        ["%n = Neg(%x)", "%a = Sub(%x, %n)", "%b = Sub(%n, %x)"],
        ["%p = const f32[] [0.0]", "%m = const f32[] [-0.0]", "%a = Div(%x, %p)", "%b = Div(%x, %m)"],
        ["%a = Constant() {value=const f32[1] [1.0]}", "%b = Constant() {value=const f32[1] [2.0]}"],
        ["%a = custom::Count(%x)", "%b = custom::Count(%x)"],
        ["custom::Check() named check", "%a = Relu(%x)", "%b = Relu(%x) after check"],
        ["%a = Unique(%x)", "%values, %b = Unique(%x)"],
    ],
)
def test_nodes_that_may_differ_stay(lines):
    assert_ignores(merge_common, graph_text(X, *lines, returns="%a, %b"))


def test_random_nodes_stay():
    graph = graph_text(X, "%a = RandomNormalLike(%x)", "%b = RandomNormalLike(%x)", returns="%a, %b")
    assert_declines(merge_common, graph, "draws its own random values")


def test_a_nested_node_merges_with_an_outer_one_but_not_with_a_sibling_or_a_later_one():
    before = """
        graph(%c: bool[], %x: f32[2]):
          %a = Relu(%x)
          %y = If(%c)
            body then_branch():
              %b = Relu(%x)
              %d = Exp(%b)
              return %d
            body else_branch():
              %e = Exp(%a)
              return %e
          %f = Exp(%a)
          return %y, %f
    """
    assert_gives_ops(merge_common, before, "Relu If Exp Exp Exp")


def test_big_weights_are_read_only_as_far_as_it_takes_to_tell_them_apart():
    data = np.arange(10_000, dtype=np.float32)
    nearly = data.copy()
    nearly[1] = -1
    first, same, close, other = (Tensor.of(x) for x in (data, data.copy(), nearly, -data))
    unread = Tensor(DType.FLOAT, (1, 10_000), lambda: pytest.fail("It was loaded."))
    b = passlens.Builder()
    x = b.input("x", "f32[10000]")
    graph = b.finish(y=b.op("Sum", *(x * b.constant(w) for w in (first, other, close, same, unread))))
    assert [rewrite.root.name for rewrite in apply(merge_common, graph).rewrites] == ["Mul_3"]
    assert "digest" not in vars(other)


def test_missing_weights_are_never_equal():
    lines = ["%w = const f32[2] ...", "%v = const f32[2] ...", "%a = Mul(%x, %w)", "%b = Mul(%x, %v)"]
    graph = passlens.parse_graph(graph_text(X, *lines, returns="%a, %b"))
    assert passlens.load(graph).compile().stage("merge_common").rewrites == []
