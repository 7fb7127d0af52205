"""Passes, and the one gate that every change to a graph goes through."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from threading import Event
from typing import Any

from onnx import defs

from compiler.errors import BadInput, Cancelled, CompilerBug, Unsupported
from compiler.inference.facts import Facts
from compiler.ir.builder import Value
from compiler.ir.editor import Editor
from compiler.ir.entry import Format
from compiler.ir.graph import NODES, WORKING_OPSET, Graph
from compiler.ir.names import NameSupply
from compiler.ir.node import ABSENT, BodyId, Node, NodeId
from compiler.ir.record import Change, Refusal, Rewrite
from compiler.passes.rewriter import Budget, Rewriter
from compiler.passes.rule import Declined, Outcome, Rule
from compiler.passes.settings import Settings
from compiler.passes.splice import Splice

# Rules that undo each other would run for ever.
_MOST_REWRITES_PER_NODE = 200


class _LimitReached(Exception):
    pass


class Gate:
    """One run of one pass. `graph` can be read freely, and changed only inside `rewrite` or by rules."""

    def __init__(self, graph: Graph, settings: Settings, limit: int | None = None, cancel: Event | None = None) -> None:
        self.settings = settings
        self.before = graph
        self.rewrites: list[Rewrite] = []
        self._refusals: dict[NodeId, dict[str, Refusal]] = {}
        self._budget = Budget(settings)
        self._limit = limit
        self._cancel = cancel

    @cached_property
    def graph(self) -> Editor:
        return Editor(self.before, gated=True)

    @cached_property
    def _facts(self) -> Facts:
        return Facts(self.graph)

    @cached_property
    def names(self) -> NameSupply:
        return NameSupply([*self.before.names.values(), *(node.name for node in self.before.nodes.values())])

    @property
    def refusals(self) -> list[Refusal]:
        standing = (by_rule for node, by_rule in self._refusals.items() if node in self.graph.nodes)
        return [refusal for by_rule in standing for refusal in by_rule.values()]

    @contextmanager
    def rewrite(self, function: Callable[..., Any], reason: str, root: Node | None = None) -> Iterator[Editor]:
        """Record the edits of a block as one step, for changes that are no replacement of a node."""
        self._begin()
        try:
            yield self.graph
        except BaseException:
            self.graph.rollback()
            raise
        self._commit(function, reason, root)

    def rewriter(self, root: Node, facts: Facts | None = None) -> Rewriter:
        """A builder that adds nodes beside `root`, inside a rewrite."""
        return Rewriter(self.graph, facts or self._facts, self.names, root, self.settings, self._budget)

    def mark(self) -> tuple[int, int]:
        return len(self.rewrites), self._budget.left

    def undo_to(self, mark: tuple[int, int]) -> None:
        """Take back the rewrites since a mark, as if they had never been made."""
        count, self._budget.left = mark
        while len(self.rewrites) > count:
            self.graph.undo(self.rewrites.pop().changes)

    def refusals_at(self, node: Node) -> list[Refusal]:
        return list(self._refusals.get(node.id, {}).values())

    def decline(self, function: Callable[..., Any], node: Node, reason: str, bad_input: bool = False) -> None:
        rule = function.__name__
        self._refusals.setdefault(node.id, {})[rule] = Refusal(rule, node.id, reason, bad_input)

    def apply(
        self,
        rules: Sequence[Rule],
        facts: Facts | None = None,
        *,
        before_each: Callable[[Node], None] | None = None,
        within: BodyId | None = None,
    ) -> None:
        """Try the rules, in order, on each node in topological order, and again near every change, until none fires.

        Rules see the types in the graph's tables. A pass that runs before those are inferred gives its own `facts`.
        `before_each` is called ahead of the rules, and may update what is known of the node's outputs. `within`
        keeps to the nodes of one body, and leaves its nested graphs to `before_each`.
        """
        rules_for = cache(lambda op: [rule for rule in rules if rule.applies_to(op)])
        pending = deque(node.id for node in (self.graph.walk() if within is None else self.graph.order(within)))
        queued = set(pending)
        left = _MOST_REWRITES_PER_NODE * len(pending)
        while pending:
            queued.remove(pending[0])
            node = self.graph.nodes.get(pending.popleft())
            if node is None or within not in (None, node.parent):
                continue
            if before_each is not None:
                before_each(node)
            if not any(self.attempt(rule.function, node, facts=facts) for rule in rules_for(node.op)):
                continue
            if (left := left - 1) < 0:
                raise CompilerBug(f"The rule {self.rewrites[-1].rule} never stops firing, last at {node.name!r}.")
            again = [near for near in dict.fromkeys(self._near(self.rewrites[-1].changes)) if near not in queued]
            queued.update(again)
            pending.extendleft(reversed(again))

    def admits(self, rules: Sequence[Rule]) -> bool:
        """Whether the model suits rules that read ONNX's ops as the working opset defines them.

        Where the model or a pinned node does not, each rule that would have been tried says so, once.
        """
        newest = defs.onnx_opset_version()
        is_known = WORKING_OPSET <= self.graph.opsets.get("", 0) <= newest
        silent = list(rules)
        for node in self.graph.nodes.values():
            if not node.domain and (node.pinned_opset or not is_known):
                opset = self.graph.opset_of(node)
                needed = f"at most {newest}" if (opset or 0) > newest else WORKING_OPSET
                reason = f"{node.name!r} is at opset {opset}, and the rule needs {needed}"
                for rule in [rule for rule in silent if rule.applies_to(node.op_type)]:
                    self.decline(rule.function, node, reason)
                    silent.remove(rule)
        return is_known

    def attempt(self, function: Callable[..., Outcome], node: Node, *args: Any, facts: Facts | None = None) -> bool:
        """Try a rule's function at one node, and tell whether it fired. A pass that plans ahead gives it `args`."""
        self._begin()
        if node.id in self._refusals:
            self._refusals[node.id].pop(function.__name__, None)
        first_new_id, bad_input = self.graph.next_id, False
        b = self.rewriter(node, facts)
        try:
            outcome = function(b, node, *args)
            if outcome is not None and not isinstance(outcome, Declined):
                results = [outcome] if isinstance(outcome, Value) else outcome
                Splice(b, self.names, first_new_id).run([ABSENT if x is None else x.id for x in results])
                self._commit(function, b.reason or _summary(function), node)
                self._refusals.pop(node.id, None)  # the replacement may have taken its id
                return True
        except (BadInput, Unsupported) as error:
            outcome, bad_input = Declined(str(error)), isinstance(error, BadInput)
        except BaseException:
            self.graph.rollback()
            raise
        self.graph.rollback()
        if outcome is not None:
            self.decline(function, node, outcome.reason, bad_input)
        return False

    def _near(self, changes: Sequence[Change]) -> Iterator[NodeId]:
        """The nodes where a rule may match that did not before."""
        index = self.graph.index
        for table, node_id, old, new in changes:
            if table is not NODES:
                continue
            yield node_id
            for value in dict.fromkeys([*(old.outputs if old else ()), *(new.outputs if new else ())]):
                yield from index.users.get(value, ())
            kept = set(new.inputs if new else ())
            for value in [value for value in (old.inputs if old else ()) if value not in kept]:
                # A value that is down to one user may now let that user fuse with its producer.
                if len(users := index.users.get(value, ())) <= 1 and value in index.producer:
                    yield index.producer[value]
                    yield from users

    def _begin(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise Cancelled("The compilation was cancelled.")
        if self._limit is not None and len(self.rewrites) >= self._limit:
            raise _LimitReached
        self.graph.begin()

    def _commit(self, function: Callable[..., Any], reason: str, root: Node | None) -> None:
        if changes := self.graph.commit():
            replaced = tuple(self.graph.replaced)
            self.rewrites.append(Rewrite(function.__name__, reason, root, changes, function, replaced))


@dataclass(frozen=True)
class Pass:
    """A stage's worth of work. The first paragraph of the function's docstring tells the user what it does."""

    name: str
    function: Callable[[Gate], None]
    # Optimizing passes have a switch. The others are needed for a run.
    optimizing: bool = False
    # The stage is left out for files of other formats.
    only: Format | None = None
    # Besides the verifier, for the pass's own tables. Each gives a sentence for each fault.
    checks: Sequence[Callable[[Graph], Iterable[str]]] = ()
    # A required pass that can be switched off by hand, to show what it prevents.
    switchable: bool = False
    # A quick look at whether there can be work for it, which spares an idle pass its copy of the graph.
    has_work: Callable[[Graph], bool] | None = field(default=None, kw_only=True)

    @property
    def description(self) -> str:
        return _summary(self.function)

    @property
    def switch(self) -> str:
        return self.name

    def run(self, graph: Graph, settings: Settings, limit: int | None = None, cancel: Event | None = None) -> Gate:
        """Stops early after `limit` rewrites."""
        gate = Gate(graph, settings, limit, cancel)
        if self.has_work is None or self.has_work(graph):
            with suppress(_LimitReached):
                self.function(gate)
        return gate


def compiler_pass(
    name: str, *, optimizing: bool = False, only: Format | None = None, has_work: Callable[[Graph], bool] | None = None
) -> Callable[[Callable[[Gate], None]], Pass]:
    return lambda function: Pass(name, function, optimizing, only, has_work=has_work)


def has_bodies(graph: Graph) -> bool:
    return len(graph.bodies) > 1


def has_op(op: str) -> Callable[[Graph], bool]:
    return lambda graph: bool(graph.nodes_with_op(op))


def _summary(function: Callable[..., Any]) -> str:
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
