from threading import Event

import pytest

import passlens
from compiler.errors import Cancelled, CompilerBug, Unsupported
from compiler.ir.entry import Source
from compiler.ir.graph import NAMES
from compiler.ir.record import replay
from compiler.passes.driver import Gate, Pass
from compiler.passes.fuse import fuse
from compiler.passes.fuse.gemm import fuse_add_into_matmul
from compiler.passes.remove_no_ops import remove_no_ops
from compiler.passes.rule import Declined, rule
from compiler.passes.settings import Settings
from tests.support.rewrites import apply, assert_declines, graph_text

X = "%x: f32[2,2]"
CHAIN = passlens.parse_graph(graph_text(X, "%a = Relu(%x)", "%b = Relu(%a)", "%y = Relu(%b)"))
SETTINGS = Settings(Source.of_graph(CHAIN).entry)


@rule("Relu")
def relu_to_max(b, node):
    """Relu(x) -> Max(x, 0)

    More words.
    """
    return b.op("Max", b.inputs(node)[0], 0)


def pass_of(*rules):
    return Pass("test", lambda gate: gate.apply(rules))


def ops(graph):
    return [node.op for node in graph.walk()]


def test_each_rewrite_is_recorded_in_order_and_replays():
    gate = pass_of(relu_to_max).run(CHAIN, SETTINGS)
    assert [(step.rule, step.root.name) for step in gate.rewrites] == [("relu_to_max", name) for name in "aby"]
    assert gate.rewrites[0].reason == "Relu(x) -> Max(x, 0)"
    assert ops(replay(CHAIN, gate.rewrites[:1], gate.graph.next_id)) == ["Max", "Relu", "Relu"]
    assert passlens.to_text(replay(CHAIN, gate.rewrites, gate.graph.next_id)) == passlens.to_text(gate.graph)
    assert ops(CHAIN) == ["Relu"] * 3


@pytest.mark.parametrize("limit", range(4))
def test_a_pass_stops_at_its_limit(limit):
    assert ops(pass_of(relu_to_max).run(CHAIN, SETTINGS, limit).graph) == ["Max"] * limit + ["Relu"] * (3 - limit)


def test_cancelling_takes_effect_between_rewrites():
    cancel = Event()

    @rule("Relu")
    def cancel_at_once(b, node):
        cancel.set()
        return relu_to_max.function(b, node)

    gate = Gate(CHAIN, SETTINGS, cancel=cancel)
    with pytest.raises(Cancelled):
        gate.apply([cancel_at_once])
    assert ops(gate.graph) == ["Max", "Relu", "Relu"]


@pytest.mark.parametrize("ending", [None, Declined("no"), Unsupported("no"), ZeroDivisionError()])
def test_what_a_rule_built_is_undone_unless_it_fires(ending):
    @rule("Relu")
    def give_up(b, node):
        relu_to_max.function(b, node)
        if isinstance(ending, Exception):
            raise ending
        return ending

    gate = Gate(CHAIN, SETTINGS)
    if isinstance(ending, ZeroDivisionError):  # a crash is never taken for "does not apply"
        with pytest.raises(ZeroDivisionError):
            gate.apply([give_up])
    else:
        gate.apply([give_up])
        assert [refusal.reason for refusal in gate.refusals] == ["no"] * (0 if ending is None else 3)
    assert (gate.graph.nodes, gate.graph.names, gate.graph.constants) == (CHAIN.nodes, CHAIN.names, {})
    assert gate.graph.use_count(CHAIN.main.inputs[0]) == 1


def test_a_refusal_goes_when_another_rule_replaces_the_node():
    assert pass_of(rule("Relu")(lambda b, node: Declined("no")), relu_to_max).run(CHAIN, SETTINGS).refusals == []


def test_a_node_is_tried_again_when_its_producer_loses_its_other_reader():
    @rule("Size")
    def fold_size(b, node):
        return b.constant(4)

    lines = ["%p = MatMul(%x, %x)", "%y = Add(%p, %x)", "%n = Size(%p)"]
    assert ops(apply([fuse_add_into_matmul, fold_size], graph_text(X, *lines, returns="%y, %n")).graph) == ["Gemm"]


def test_rules_that_undo_each_other_are_reported():
    back = rule("Max")(lambda b, node: b.op("Relu", b.inputs(node)[0]))
    with pytest.raises(CompilerBug, match="never stops firing"):
        pass_of(relu_to_max, back).run(CHAIN, SETTINGS)


def test_an_edit_outside_a_rewrite_is_refused():
    with pytest.raises(CompilerBug, match="outside a recorded rewrite"):
        Gate(CHAIN, SETTINGS).graph.put(NAMES, CHAIN.main.inputs[0], "renamed")


def test_rules_that_need_the_working_opset_skip_an_older_model_and_say_so():
    old = 'opsets ""=6\n' + graph_text(X, "%i = Identity(%x)", "%y = Dropout(%i)")
    gate = apply(remove_no_ops, old)
    assert ops(gate.graph) == ["Dropout"]
    assert [refusal.reason for refusal in gate.refusals] == ["'y' is at opset 6, and the rule needs 21"]


def test_rules_skip_a_pinned_node_and_say_so():
    assert_declines(fuse, graph_text(X, "%p = MatMul(%x, %x)", "%y = Add@6(%p, %x)"), "'y' is at opset 6")
