"""`verify` on our own passes and on plugins."""

from threading import Event

import numpy as np
import pytest

import passlens
from compiler.passes.raise_opset import meanings
from passlens import BadInput, Cancelled
from tests.support.faults import THREE_ABS, abs_as_relu, neg_as_mul
from tests.support.onnx_text import compiled, model_of


def verified(source, *plugins, inputs=None, backend=None, **trial):
    return passlens.verify(compiled(source, plugins=plugins, backend=backend), inputs, **trial)


@pytest.mark.parametrize("name", ["cnn", "transformer", "loop", "training"])
def test_our_passes_are_clean_on_the_samples(name):
    report = passlens.verify(passlens.load_sample(name))
    assert (report.verdict, report.culprit, report.unchecked) == ("clean", None, {})


def test_only_the_rewrite_that_is_wrong_is_blamed():
    report = verified(THREE_ABS, abs_as_relu, neg_as_mul)
    culprit, stage = report.culprit, report.compilation.stage("plugin")
    assert (culprit.passes, culprit.rule, culprit.nodes, culprit.others) == (["plugin"], "abs_as_relu", ["signed"], [])
    assert [node.name for node in stage.rewrites[culprit.rewrite - 1].touched] == ["signed"]
    assert (report.cure.disable, report.cure.works) == (["abs_as_relu"], True)
    x = report.inputs["x"]
    truth, wrong = np.sqrt(abs(np.cos(np.exp(x)))), np.sqrt(np.maximum(-np.cos(np.exp(x)), 0))
    assert culprit.max_error == pytest.approx(abs(truth - wrong).max(), rel=1e-4)


def test_the_tolerance_that_would_have_passed_does():
    report = verified(THREE_ABS, abs_as_relu)
    atol = float(report.worst_gap.passing.rpartition("--atol ")[2])
    assert verified(THREE_ABS, abs_as_relu, inputs=report.inputs, atol=atol).verdict == "clean"
    assert verified(THREE_ABS, abs_as_relu, inputs=report.inputs, atol=atol * 0.8).verdict == "fault"


def test_a_wrong_value_that_reaches_no_output_is_not_blamed():
    graph = """
    graph(%x: f32[8]):
      %a = Abs(%x) named harmless
      %zeros = Sub(%a, %a)
      %sum = Add(%x, %zeros)
      %y = Abs(%sum) named harmful
      return %y
    """
    assert verified(graph, abs_as_relu).culprit.nodes == ["harmful"]


def test_made_up_inputs_turn_negative_only_if_the_model_allows_it():
    report = verified("graph(%x: f32[8]):\n  %y = Abs(%x)\n  return %y", abs_as_relu)
    assert report.verdict == "fault" and report.inputs["x"].min() < 0 and "made negative" in report.notes[1]
    rooted = "graph(%x: f32[8]):\n  %a = Abs(%x)\n  %r = Sqrt(%x)\n  %y = Add(%a, %r)\n  return %y"
    assert verified(rooted, abs_as_relu).verdict == "clean"


@pytest.mark.parametrize(("repeats", "verdict"), [(10, "fault"), (100_000, "clean")])
def test_negative_inputs_are_not_followed_where_they_blow_the_outputs_up(repeats, verdict):
    text = f"""g (float[8] x) => (float[?] y) <float zero = {{0}}, int64[1] one = {{1}}, int64 many = {{{repeats}}}> {{
      below = Less (x, zero)  flags = Cast <to = 7> (below)  count = ReduceSum (flags)
      more = Mul (count, many)  times = Add (more, one)  size = Abs (x)  y = Tile (size, times)
    }}"""
    assert verified(model_of(text), abs_as_relu).verdict == verdict


def test_a_fault_inside_a_loop_is_blamed_on_the_inner_node():
    text = """g (float[4] x) => (float[4] y) <int64 turns = {3}> {
      y = Loop (turns, "", x) <body = step (int64 i, bool go, float[4] v) => (bool again, float[4] next) {
        again = Identity (go)  [wave] waved = Cos (v)  [flip] flipped = Neg (waved)  [inner] next = Abs (flipped)
      }>
    }"""
    culprit = verified(model_of(text), abs_as_relu, neg_as_mul).culprit
    assert (culprit.rule, culprit.nodes) == ("abs_as_relu", ["inner"])


def test_a_pass_that_only_prepares_the_fault_is_innocent():
    graph = "graph(%x: f32[8]):\n  %a = Sin(%x)\n  %same = Identity(%a)\n  %y = Asin(%same)\n  return %y"

    @passlens.rule("Asin")
    def undo_sin(b, node):
        sine = b.producer(b.inputs(node)[0], "Sin")
        return sine and b.inputs(sine)[0]

    culprit = verified(graph, undo_sin, inputs={"x": np.arange(8, dtype=np.float32)}).culprit
    assert (culprit.passes, culprit.after) == (["plugin"], ["remove_no_ops"])


def test_a_second_wrong_rule_joins_the_cure():
    @passlens.rule("Sqrt")
    def drop_root(b, node):
        return b.inputs(node)[0]

    cure = verified(THREE_ABS, abs_as_relu, drop_root).cure
    assert (set(cure.disable), cure.works) == ({"abs_as_relu", "drop_root"}, True)


@passlens.rule("Div")
def divide_by_multiplying(b, node):
    x, divisor = b.inputs(node)
    return x * b.op("Reciprocal", divisor)


CANCELLING = """
graph(%x: f32[256], %d: f32[256]):
  %q = Div(%x, %d) named divide
  %back = Mul(%q, %d)
  %y = Sub(%back, %x)
  return %y
"""


def test_magnified_rounding_is_no_fault_unless_a_tolerance_is_set():
    report = verified(CANCELLING, divide_by_multiplying)
    assert (report.verdict, report.verdict.exit_status, report.worst_gap.within) == ("rounding", 0, False)
    culprit = verified(CANCELLING, divide_by_multiplying, rtol=0, atol=0).culprit
    assert (culprit.rule, culprit.nodes) == ("divide_by_multiplying", ["divide"])


def test_random_ops_raise_no_alarm_and_hide_no_fault():
    graph = "graph(%x: f32[64]):\n  %n = RandomNormalLike(%x)\n  %m = Neg(%n)\n  %y = Abs(%m) named size\n  return %y"
    assert verified(graph, neg_as_mul).verdict == "clean"
    assert verified(graph, neg_as_mul, abs_as_relu).culprit.nodes == ["size"]


def test_a_node_that_only_the_tested_runtime_has_is_unchecked():
    text = """g (float[1, 2, 4] x) => (float[1, 2, 4] y) <float[4] gain = {1, 2, 3, 4}> {
      same = Identity (x)  [private] y = com.microsoft.SkipLayerNormalization (same, x, gain)
    }"""
    report = verified(model_of(text, com_microsoft=1))
    assert (report.verdict.exit_status, list(report.unchecked)) == (3, ["private"])
    assert "could not be checked" in report.summary


def test_a_backends_fault_is_blamed_on_no_pass():
    @passlens.kernel("Mul", backend="sloppy")
    def add_instead(a, b):
        return a + b

    report = verified(THREE_ABS, neg_as_mul, add_instead, backend="sloppy")
    assert (report.verdict, report.culprit) == ("inconclusive", None)
    assert "the backend is at fault" in report.doubts["plugin"]


def test_a_rule_that_raises_is_a_finding():
    @passlens.rule("Cos")
    def careless(b, node):
        return b.inputs(node)[1]

    report = verified(THREE_ABS, careless, neg_as_mul)
    assert (report.culprit.symptom, report.culprit.rule) == ("invalid", "careless")
    assert "IndexError" in report.culprit.problem and (report.cure.disable, report.cure.works) == (["careless"], True)


def test_a_required_pass_is_checked_against_the_files_own_runtime(monkeypatch):
    model = model_of(
        "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { e = Sin (x)  [share] y = Softmax <axis = 1> (e) }", 11
    )
    assert verified(model).verdict == "clean"
    monkeypatch.setattr(meanings, "shaped_like", lambda b, rows, x: b.op("Softmax", x, axis=1))
    culprit = verified(model).culprit
    assert (culprit.passes, culprit.nodes, culprit.is_required) == (["raise_opset"], ["share"], True)


def test_no_variable_changes():
    compilation = passlens.load_sample("counter").compile()
    before = compilation.variables.snapshot()
    passlens.verify(compilation)
    np.testing.assert_equal(compilation.variables.snapshot(), before)
    compilation.run()
    assert repr(compilation.variables.snapshot()) != repr(before)


def test_it_can_be_cancelled_at_any_step():
    steps = []
    verified(THREE_ABS, abs_as_relu, progress=steps.append)
    for last in steps[0], next(x for x in steps if "bisecting" in x):
        cancel = Event()
        with pytest.raises(Cancelled):
            verified(THREE_ABS, abs_as_relu, cancel=cancel, progress=lambda x: x == last and cancel.set())  # noqa: B023


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: passlens.verify("model.onnx"), "Use passlens.load"),
        (lambda: verified(THREE_ABS, rtol=-1), "not negative"),
        (lambda: verified(THREE_ABS, atol=float("nan")), "finite"),
        (lambda: verified(THREE_ABS, inputs={"x": np.ones(3, np.float32)}), r"expects f32\[4,8\]"),
        (lambda: verified(THREE_ABS, optimizer="onnxslam"), "onnxslim"),
        (lambda: passlens.verify(passlens.load_sample("finite")), "pipeline"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(BadInput, match=message):
        call()
