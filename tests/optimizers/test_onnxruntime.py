from pathlib import Path

import pytest

from compiler.optimizers import onnxruntime as driver
from compiler.optimizers import onnxruntime_runs
from compiler.optimizers.onnxruntime_rules import RULES
from compiler.optimizers.onnxruntime_runs import read_log
from compiler.optimizers.onnxruntime_steps import fewest
from compiler.optimizers.steps import LOAD, ToolFailed
from tests.optimizers.tools import model_of, names, onnxruntime, opened, ops

LEVEL_1 = "Level1_RuleBasedTransformer"
DANGLING = """g (float[3] x) => (float[3] y) <float one = {1}, float uno = {1}> {
    same = Cast<to=1>(x)  ratio = Div(one, uno)  y = Mul(ratio, same)
}"""
NEEDLESS_CAST = "g (float[3] x) => (float[3] y) { same = Cast<to=1>(x)  y = Sin(same) }"


def test_a_result_that_it_cannot_load_is_pinned_on_one_rule():
    optimizer = opened("onnxruntime", model_of(DANGLING))
    assert names(optimizer.steps()) == ["CastElimination", "DivMulFusion"]
    assert ops(optimizer.graph_after(0)) == ["Div", "Mul"]
    with pytest.raises(ToolFailed, match=r"failed in DivMulFusion: .*'same' is not a graph input"):
        optimizer.graph_after(1)
    assert optimizer.result(["CastElimination"]) and optimizer.result(["DivMulFusion"])


def test_a_model_that_it_cannot_read_blames_no_pass():
    optimizer = opened("onnxruntime", model_of("g (float[3] x) => (float[3] y) { y = Unheard(x) }"))
    assert [(step.name, step.switch) for step in optimizer.steps()] == [(LOAD, None)]
    with pytest.raises(ToolFailed, match="Unheard") as raised:
        optimizer.graph_after(0)
    assert raised.value.switch is None and "passlens-" not in str(raised.value)


def test_a_rule_comes_after_the_pass_that_makes_work_for_it():
    text = """g (float[1,1,2,2] x) => (float[1,2,2,2] y) <float[2,1,1,1] w = {1,2}, float[2,1,1] m = {3,5}> {
        same = Cast<to=1>(x)  scale = Neg(m)  h = Conv(same, w)  scaled = Mul(h, scale)  y = Sin(scaled)
    }"""
    optimizer = opened("onnxruntime", model_of(text))
    assert names(optimizer.steps())[:3] == ["CastElimination", "ConstantFolding", "ConvMulFusion"]
    assert "Mul" in ops(optimizer.graph_after(1))


def test_a_pass_shows_once_the_one_before_it_is_off():
    text = """g (float[2,4] x) => (float[2,4] y) <float two = {2}, float eps = {1e-5}, float[4] gain = {1,2,3,4},
        float[4] bias = {4,3,2,1}> {
        mean = ReduceMean<axes=[-1]>(x)  centered = Sub(x, mean)  squared = Pow(centered, two)
        variance = ReduceMean<axes=[-1]>(squared)  guarded = Add(variance, eps)  std = Sqrt(guarded)
        unit = Div(centered, std)  scaled = Mul(unit, gain)  y = Add(scaled, bias)
    }"""
    optimizer = opened("onnxruntime", model_of(text, opset=17))
    assert names(optimizer.steps()) == ["LayerNormFusionL1"]
    assert names(optimizer.steps(["LayerNormFusionL1"])) == ["SimplifiedLayerNormFusion"]


def test_a_rule_that_we_cannot_name_shows_under_its_transformer(monkeypatch):
    # A copy, since a deleted rule would come back in another place.
    others = {name: text for name, text in RULES[LEVEL_1].items() if name != "CastElimination"}
    monkeypatch.setitem(RULES, LEVEL_1, others)
    monkeypatch.setattr(driver, "_switches", [])
    optimizer = opened("onnxruntime", model_of(NEEDLESS_CAST))
    assert names(optimizer.steps()) == [LEVEL_1]
    assert "Cast" in ops(optimizer.result([LEVEL_1]))


def test_a_pass_that_does_not_own_up_to_its_change_is_found(monkeypatch):
    monkeypatch.setattr(onnxruntime_runs, "read_log", lambda file: onnxruntime_runs.Log((), (), None))
    text = "g (float[3] x) => (float[3] y) { a = Sin(x)  b = Sin(x)  y = Add(a, b) }"
    assert names(opened("onnxruntime", model_of(text)).steps()) == ["CommonSubexpressionElimination"]


def test_the_installed_library_knows_every_rule_that_we_list():
    [library] = Path(onnxruntime.__file__).parent.glob("capi/onnxruntime_pybind11_state*")
    code = library.read_bytes()
    assert [name for group, rules in RULES.items() for name in rules if f"{name}\0".encode() not in code] == []


def test_a_log_that_breaks_off_names_the_pass_at_work(tmp_path):
    lines = [
        "[V:onnxruntime:, a.cc:55 f] Applying graph transformer First on step 1.",
        "[I:onnxruntime:, b.cc:15 f] GraphTransformer First modified: 1 with status: OK",
        "[I:onnxruntime:, c.cc:54 f] Fused node: [V:onnxruntime:] Applying graph transformer Forged on step 1.",
        "[V:onnxruntime:, a.cc:55 f] Applying graph transformer Second on step 1.",
    ]
    (tmp_path / "log").write_text("".join(f"2030-01-01 00:00:00.0 {line}\n" for line in lines))
    log = read_log(tmp_path / "log")
    assert (log.fired, log.at_work) == (("First", "Second"), "Second")


@pytest.mark.parametrize("needed", ["", "a", "g", "be", "abcdefg"])
def test_fewest_finds_just_what_is_needed(needed):
    assert fewest("abcdefg", lambda some: set(needed) <= set(some)) == list(needed)
