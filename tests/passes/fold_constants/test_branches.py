import pytest

from compiler.passes.fold_constants import fold_constants
from tests.support.rewrites import assert_declines, assert_rewrites, graph_text

BRANCHING = """
    graph(%x: f32[2]):
      %c = const bool[] [{condition}]
      %y = If(%c)
        body then_branch():
          %a = Relu(%x)
          %b = Exp(%a)
          return %b
        body else_branch():
          %n = Neg(%x)
          return %n
      {more}
      return %y {targets}
"""


@pytest.mark.parametrize(
    ("condition", "lines"), [("true", ["%a = Relu(%x)", "%y = Exp(%a)"]), ("false", ["%y = Neg(%x)"])]
)
def test_the_branch_that_is_always_taken_replaces_its_if(condition, lines):
    before = BRANCHING.format(condition=condition, more="", targets="")
    gate = assert_rewrites(fold_constants, before, graph_text("%x: f32[2]", *lines))
    assert len(gate.graph.bodies) == 1


@pytest.mark.parametrize(
    ("more", "targets", "reason"), [("custom::Log() after y", "", "control edges"), ("", "after y", "is a target")]
)
def test_an_if_that_is_waited_for_stays(more, targets, reason):
    assert_declines(fold_constants, BRANCHING.format(condition="true", more=more, targets=targets), reason)
