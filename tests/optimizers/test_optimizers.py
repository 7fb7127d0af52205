"""What holds for every tool. It is one file, so that one worker imports each tool once."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from compiler import worker
from compiler.errors import BadInput, Cancelled
from compiler.export.onnx_model import to_onnx
from compiler.frontends.onnx.model import read_model
from compiler.ir.verifier import verify
from compiler.optimizers.registry import names as tool_names
from compiler.optimizers.registry import open_optimizer
from compiler.optimizers.steps import ToolFailed
from tests.optimizers.tools import (
    CHANNELS,
    busy_model,
    in_worker,
    is_same,
    model_of,
    names,
    onnxruntime,
    opened,
    ops,
    pasted,
    run_plainly,
)

every_tool = pytest.mark.parametrize("tool", tool_names())
INPUTS = {"x": np.random.default_rng(1).standard_normal((1, CHANNELS, 2, 2), np.float32)}
SOME_RULES = {
    "onnxruntime": ["CastElimination", "ConvMulFusion", "CommonSubexpressionElimination"],
    "onnxscript": ["add_0_rule", "transpose_transpose_rule", "CommonSubexpressionEliminationPass"],
    "onnxslim": ["FusionConvMul", "EliminationTranspose", "subexpression_elimination"],
}
EPSILON = "g (float[2] x) => (float[2] y) <float tiny = {1e-9}> { h = Add(x, tiny)  y = Log(h) }"
COLUMNS = """g (float[1,1,2,2] x) => (float[1,2,2,2] y) <float[2,1,1,1] w = {1,2}, float[2] m = {3,5}> {
    two = Constant<value = float {2}>()  twice = Mul(x, two)  h = Conv(twice, w)  y = Mul(h, m)
}"""


@pytest.fixture(scope="module")
def busy():
    source = read_model(busy_model(), "busy.onnx")
    return source, {tool: open_optimizer(tool, source) for tool in tool_names()}


@pytest.fixture
def path(tmp_path):
    onnx.save(busy_model(), tmp_path / "busy.onnx")
    return str(tmp_path / "busy.onnx")


def by_setting(optimizer, disabled, path, monkeypatch):
    """The model that the pasted lines make."""
    if optimizer.name != "onnxruntime":
        return pasted(optimizer.setting(disabled), path=path)["model"]
    options, session = onnxruntime.SessionOptions(), onnxruntime.InferenceSession
    options.optimized_model_filepath = f"{path}.saved"
    options.log_severity_level = 3
    with monkeypatch.context() as patches:
        patches.setattr(onnxruntime, "InferenceSession", lambda file, **given: session(file, options, **given))
        pasted(optimizer.setting(disabled), path=path)
    return onnx.load(f"{path}.saved", "protobuf")


@every_tool
def test_each_step_is_a_sound_model_and_single_rules_have_their_own(tool, busy):
    optimizer, [expected] = busy[1][tool], run_plainly(busy_model(), INPUTS)
    steps = optimizer.steps()
    assert set(SOME_RULES[tool]) <= set(names(steps))
    assert len(set(names(steps))) == len(steps)
    assert {step.switch for step in steps} <= {*optimizer.switches(), None}
    for position in range(len(steps)):
        np.testing.assert_allclose(
            run_plainly(to_onnx(optimizer.graph_after(position)), INPUTS)[0], expected, atol=1e-3
        )


@every_tool
def test_the_last_step_is_what_the_tool_gives_a_user(tool, busy, path, monkeypatch):
    optimizer = busy[1][tool]
    assert "patch" not in optimizer.setting([]) and "disabled" not in optimizer.setting([])
    plain = by_setting(optimizer, [], path, monkeypatch)
    assert is_same(optimizer.graph_after(len(optimizer.steps()) - 1), plain)
    assert is_same(opened(tool, busy_model()).result(), plain)


@every_tool
def test_the_setting_gives_the_result_with_those_switches_off(tool, busy, path, monkeypatch):
    optimizer, disabled = busy[1][tool], SOME_RULES[tool]
    plain = by_setting(optimizer, disabled, path, monkeypatch)
    assert is_same(optimizer.result(disabled), plain)
    assert not is_same(optimizer.result(), plain)
    assert ops(optimizer.result(disabled)).count("Sin") == 2
    assert not set(disabled) & set(names(optimizer.steps(disabled)))


@every_tool
def test_only_leaves_one_rule_at_work(tool, busy, path):
    optimizer, before = busy[1][tool], ops(busy[0].graph)
    gone = {"onnxruntime": "Cast", "onnxscript": "Add", "onnxslim": "Mul"}[tool]
    only = SOME_RULES[tool][:1]
    assert [op for op in ops(optimizer.result(only=only)) if op != "Identity"] == [op for op in before if op != gone]
    assert ops(optimizer.result(only=[])) == before
    for chosen in ([], only):
        [got] = pasted(optimizer.script(chosen))["run"](path, INPUTS)
        np.testing.assert_allclose(got, run_plainly(busy_model(), INPUTS)[0], atol=1e-3)


@every_tool
def test_what_a_pass_leaves_alone_keeps_its_name_and_its_tensor(tool, busy):
    source, optimizer = busy[0], busy[1][tool]
    graph = optimizer.result(only=SOME_RULES[tool][-1:])
    assert set(graph.constants.values()) <= set(source.graph.constants.values())
    assert {"Conv_1", "MatMul_9"} <= {node.name for node in graph.nodes.values()}


@every_tool
def test_an_unknown_switch_is_refused(tool, busy):
    with pytest.raises(BadInput, match=f"no pass or rule named .* Did you mean '{SOME_RULES[tool][0]}'"):
        busy[1][tool].steps([SOME_RULES[tool][0] + "s"])


def test_a_weight_that_a_pass_made_is_shared_by_the_later_steps(busy):
    optimizer = busy[1]["onnxruntime"]
    position = names(optimizer.steps()).index("ConvMulFusion")
    first, second = ({t for t in optimizer.graph_after(position + n).constants.values() if t.size > 64} for n in (0, 1))
    assert first == second and not first <= set(busy[0].graph.constants.values())


def test_threads_share_one_run():
    optimizer = opened("onnxruntime", busy_model())
    with ThreadPoolExecutor(3) as pool:
        traces = list(pool.map(lambda _: optimizer.steps(), range(3)))
    assert traces[0][0] is traces[1][0] is traces[2][0]


def test_the_script_shows_a_fault_only_with_its_rule_on(tmp_path):
    onnx.save(model_of(EPSILON), path := str(tmp_path / "epsilon.onnx"))
    optimizer, inputs = opened("onnxscript", model_of(EPSILON)), {"x": np.float32([0, 1])}
    assert names(optimizer.steps())[0] == "add_0_rule"
    for rule, is_finite in ("add_0_rule", True), ("sub_0_rule", False):
        assert np.isfinite(pasted(optimizer.script([rule]))["run"](path, inputs)[0][0]) == is_finite


def test_onnxscripts_steps_are_valid_at_an_old_opset():
    text = "g (float[2,3] x, float[6] z) => (float[2,3] y) { s = Shape(x)  y = Reshape(z, s) }"
    optimizer = opened("onnxscript", model_of(text, opset=11))
    assert "Constant" in ops(optimizer.graph_after(0))
    assert not any(verify(optimizer.graph_after(position)) for position in range(len(optimizer.steps())))


def test_onnxslim_does_not_run_a_models_text(tmp_path):
    text = "g (float[2] x) => (float[n] y) { y = Resize(x, , scales) }"
    opened("onnxslim", model_of(text, scales=np.array([f"open({str(tmp_path / 'ran')!r}, 'w')"], object))).steps()
    assert not (tmp_path / "ran").exists()


def test_the_tools_open_no_connection_and_telemetry_is_off(tmp_path):
    in_worker(f"""
import os, sys
log = open({str(tmp_path / "log")!r}, "w", buffering=1)
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.")) and print(event, file=log))
import compiler.optimizers.inside
print(os.environ["ORT_DISABLE_TELEMETRY"], file=log)""")
    for tool in tool_names():
        opened(tool, model_of(COLUMNS)).result()
    assert (tmp_path / "log").read_text() == "1\n"


def test_an_exception_ends_the_steps_at_its_rule():
    rule = "from onnxscript.rewriter.rules.common import transpose_transpose_rule as rule\n"
    in_worker(f"{rule}rule._replacement_pattern.get_replacement = lambda match: 1 / 0")
    optimizer = opened("onnxscript", busy_model())
    steps = optimizer.steps()
    in_worker(f"{rule}del rule._replacement_pattern.get_replacement")
    assert names(steps)[-2:] == ["add_0_rule", "transpose_transpose_rule"]
    assert "Add" not in ops(optimizer.graph_after(len(steps) - 2))
    with pytest.raises(ToolFailed, match="ONNX Script failed in transpose_transpose_rule: ZeroDivisionError") as raised:
        optimizer.graph_after(len(steps) - 1)
    assert raised.value.kind == "error"


def test_a_crash_keeps_the_steps_before_it_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    in_worker("""
import os, signal
from onnxslim.core.pattern.registry import get_fusion_patterns
get_fusion_patterns()["FusionConvMul"][0].rewrite = lambda opset: os.kill(os.getpid(), signal.SIGKILL)""")
    optimizer = opened("onnxslim", model_of(COLUMNS))
    assert names(optimizer.steps()) == ["constant_folding", "FusionConvMul"]
    assert "Constant" not in ops(optimizer.graph_after(0))
    with pytest.raises(ToolFailed, match="OnnxSlim crashed in FusionConvMul: it died of SIGKILL") as raised:
        optimizer.result()
    assert (raised.value.kind, raised.value.switch) == ("crash", "FusionConvMul")
    assert not list(Path(tmp_path).iterdir())


def test_a_worker_that_is_killed_once_blames_no_pass_of_onnx_runtime():
    steps = names(opened("onnxruntime", busy_model()).steps())
    in_worker(
        "import os, compiler.optimizers.inside.jobs as jobs; jobs.serve = lambda payload: os.kill(os.getpid(), 9)"
    )
    optimizer = opened("onnxruntime", busy_model())
    assert names(optimizer.steps()) == steps
    assert ops(optimizer.graph_after(len(steps) - 1))


def test_a_workers_slow_start_is_no_hang(monkeypatch, tmp_path):
    (tmp_path / "slow_start.py").write_text("import time; time.sleep(2.5)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker._end_idle()
    worker.start_ahead("slow_start")
    optimizer = opened("onnxruntime", busy_model(), seconds=2)
    assert "Cast" not in ops(optimizer.result())


def test_a_hang_ends_at_the_limit_and_a_cancelled_run_can_be_repeated(monkeypatch):
    in_worker("import time, compiler.optimizers.inside.jobs as jobs; jobs.serve = lambda payload: time.sleep(600)")
    monkeypatch.setenv("PASSLENS_OPTIMIZER_SECONDS", "0.1")
    with pytest.raises(ToolFailed, match=r"hung: it did not finish in 0\.1 seconds") as raised:
        opened("onnxruntime", busy_model()).result()
    assert raised.value.kind == "hang"
    monkeypatch.setenv("PASSLENS_OPTIMIZER_SECONDS", "soon")
    with pytest.raises(BadInput, match="must be a positive number"):
        opened("onnxruntime", busy_model()).result()
    optimizer, cancel = opened("onnxruntime", busy_model(), seconds=60), threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        optimizer.steps(cancel=cancel)
    assert "Cast" not in ops(optimizer.result())
