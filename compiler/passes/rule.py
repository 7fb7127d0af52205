"""How a rewrite rule is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from compiler.ir.builder import Value
from compiler.ir.node import Node
from compiler.passes.rewriter import Rewriter


@dataclass(frozen=True)
class Declined:
    """The rule nearly matched. The user sees the reason."""

    reason: str


# What stands for each output of the node (None for one that nothing uses), a refusal, or None for no match at all.
Outcome: TypeAlias = Value | Sequence[Value | None] | Declined | None
RuleFunction: TypeAlias = Callable[[Rewriter, Node], Outcome]


@dataclass(frozen=True)
class Rule:
    """A rule states an identity and its conditions. Rewiring, names, origins and the record belong to the driver.

    The first line of its docstring is the reason shown for each rewrite, unless it calls `Rewriter.because`. Raising
    Unsupported, or meeting missing weights, is the same as returning Declined. Whatever it built is then undone.
    """

    function: RuleFunction
    # The ops at which it is tried, as in `Node.op`. `Softmax@` stands for every pinned version. Empty means all.
    roots: frozenset[str]

    @property
    def name(self) -> str:
        return self.function.__name__

    def applies_to(self, op: str) -> bool:
        return not self.roots or op in self.roots or op[: op.find("@") + 1] in self.roots


def rule(*roots: str) -> Callable[[RuleFunction], Rule]:
    return lambda function: Rule(function, frozenset(roots))
