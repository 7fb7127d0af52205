import numpy as np
import pytest

import passlens
from compiler.ir.dtypes import DType
from compiler.ir.tensor import Tensor
from compiler.passes import rewriter
from compiler.passes.fold_constants import fold_constants
from tests.support.rewrites import (
    apply,
    assert_declines,
    assert_gives_ops,
    assert_ignores,
    assert_rewrites,
    graph_text,
    ints,
    weight,
)


def test_constant_nodes_and_arithmetic_on_them_become_one_weight():
    before = """
        graph(%x: f32[2]):
          %a = Constant() {value_floats=[1.0, 4.0]}
          %root = Sqrt(%a)
          %y = Mul(%x, %root)
          return %y
    """
    after = """
        graph(%x: f32[2]):
          %root = const f32[2] [1.0, 2.0]
          %y = Mul(%x, %root)
          return %y
    """
    gate = assert_rewrites(fold_constants, before, after)
    assert [rewrite.rule for rewrite in gate.rewrites] == ["constant_to_weight", "fold_constant_inputs"]
    assert gate.rewrites[1].reason == "'root' reads only weights ('a'), and gives f32[2] = [1.0, 2.0]."


def test_every_output_of_a_node_is_folded_and_may_be_returned():
    before = graph_text("", f"%w = {ints(1, 2, 3, 4)}", "%a, %b = Split(%w) {num_outputs=2}", returns="%a, %b")
    assert_rewrites(
        fold_constants, before, graph_text("", f"%a = {ints(1, 2)}", f"%b = {ints(3, 4)}", returns="%a, %b")
    )


def test_an_identity_of_a_weight_shares_it():
    lines = [f"%w = {weight(2)}", "%read = Identity(%w)", "%a = Add(%x, %read)", "%y = Mul(%a, %w)"]
    gate = assert_gives_ops(fold_constants, graph_text("%x: f32[2]", *lines), "Add Mul")
    assert len(gate.graph.constants) == 1


def test_a_weight_that_is_cast_like_a_computed_value_folds():
    before = graph_text("%x: f32[2]", "%n = const i64[] [3]", "%c = CastLike(%n, %x)", "%y = Mul(%x, %c)")
    assert_rewrites(fold_constants, before, graph_text("%x: f32[2]", "%c = const f32[] [3.0]", "%y = Mul(%x, %c)"))


def test_folding_reaches_into_nested_graphs():
    before = """
        graph(%c: bool[], %x: f32[2]):
          %w = const f32[2] [1.0, 2.0]
          %y = If(%c)
            body then_branch():
              %n = Neg(%w)
              %a = Add(%x, %n)
              return %a
            body else_branch():
              %b = Abs(%w)
              return %b
          return %y
    """
    for taken in (True, False):
        assert_gives_ops(fold_constants, before, "If Add", inputs={"c": np.array(taken), "x": np.float32([5, 7])})


@pytest.mark.parametrize("node", ["RandomUniformLike(%w)", "custom::Log(%w)", "SequenceConstruct(%w)"])
def test_random_and_unknown_ops_and_sequences_do_not_fold(node):
    assert_ignores(fold_constants, graph_text("", f"%w = {weight(2)}", f"%y = {node}"))


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["%q = const i8[2] [1, 2]", "%s = const f32[] [0.5]", "%y = DequantizeLinear(%q, %s)"], "quantized weight"),
        ([f"%shape = {ints(2**20, 2**20)}", "%y = ConstantOfShape(%shape)"], "4,398,046,511,104 bytes"),
        ([f"%w = {weight(1, 1, 2, 2)}", "%y = Conv(%w, %w)"], "more time and memory"),
        (['%s = const string[1] ["a"]', "%y = StringConcat(%s, %s)"], "size of the text"),
        ([f"%w = {weight(2)}", "%y = Relu(%w) {novel=1}"], "numpy backend cannot compute 'y'"),
        ([f"%w = {weight(2)}", f"%v = {weight(3)}", "%y = Add(%w, %v)"], "size of 'y' is not known"),
        ([f"%w = {weight(2)}", f"%i = {ints(5)}", "%y = Gather(%w, %i)"], "Gather 'y' cannot run"),
    ],
)
def test_declines(lines, reason):
    assert_declines(fold_constants, graph_text("", *lines), reason)


def test_what_follows_a_dequantized_weight_does_not_fold_though_inference_knows_it():
    lines = ["%q = const i8[2] [1, 2]", "%s = const f32[] [0.5]", "%w = DequantizeLinear(%q, %s)", "%y = Neg(%w)"]
    assert_gives_ops(fold_constants, graph_text("", *lines), "DequantizeLinear Neg")


def test_a_missing_weight_declines():
    graph = passlens.parse_graph(graph_text("", "%w = const f32[4] ...", "%y = Neg(%w)"))
    stage = passlens.load(graph).compile().stage("fold_constants")
    assert [refusal.reason for refusal in stage.refusals] == ["the weight 'w' has no data: the text leaves it out."]


def test_the_cap_applies_only_to_results_above_their_biggest_operand():
    def graph(node):
        return graph_text("", f"%w = {weight(4, 5)}", f"%y = {node}")

    assert_gives_ops(fold_constants, graph("Transpose(%w)"), "", max_fold_bytes=8)
    assert_gives_ops(fold_constants, graph("Concat(%w, %w) {axis=0}"), "", max_fold_bytes=160)
    assert_declines(fold_constants, graph("Concat(%w, %w) {axis=0}"), "max_fold_bytes is 159", max_fold_bytes=159)


def test_a_huge_operand_is_not_loaded():
    b = passlens.Builder()
    splat = Tensor(DType.FLOAT, (2**30,), lambda: pytest.fail("It was loaded."))
    assert_declines(fold_constants, b.finish(y=b.op("ReduceSum", b.constant(splat))), "over 1,073,741,824 bytes")


def test_one_pass_computes_a_limited_number_of_bytes(monkeypatch):
    monkeypatch.setattr(rewriter, "_MOST_BYTES_PER_PASS", 200)
    lines = [f"%w = {weight(20)}", "%a = Neg(%w)", "%b = Abs(%a)", "%y = Exp(%b)"]
    gate = apply(fold_constants, graph_text("", *lines), max_fold_bytes=0)
    assert [node.op for node in gate.graph.walk()] == ["Exp"]
    assert "over 200 bytes of new weights" in gate.refusals[0].reason
