"""Another tool's passes as stages: with ONNX Runtime itself, and with a stand-in that fails on demand."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

import passlens
from compiler.optimizers.steps import Step, ToolFailed
from passlens import BadInput, Cancelled
from tests.support.onnx_text import compiled, mismatches, model_of, runtime_outputs

NORMS = """
norms (float[n, 8] x, int64 turns) => (float[n, 8] y, float[n, 8] z)
<float two = {2}, float tiny = {0.001},
 float[8] gain = {1, 2, 3, 4, 5, 6, 7, 8}, float[8] bias = {8, 7, 6, 5, 4, 3, 2, 1}>
{
  mean = ReduceMean <axes = [-1]> (x)
  centered = Sub (x, mean)
  squares = Pow (centered, two)
  variance = ReduceMean <axes = [-1]> (squares)
  safe = Add (variance, tiny)
  deviation = Sqrt (safe)
  normal = Div (centered, deviation)
  scaled = Mul (normal, gain)
  y = Add (scaled, bias)
  z = Loop (turns, "", y) <body = step (int64 i, bool go, float[n, 8] v) => (bool again, float[n, 8] next)
  <float power = {2}, float small = {0.001}, float[8] weight = {1, 2, 1, 2, 1, 2, 1, 2}> {
    again = Identity (go)
    energy = Pow (v, power)
    average = ReduceMean <axes = [-1]> (energy)
    padded = Add (average, small)
    root = Sqrt (padded)
    unit = Div (v, root)
    weighted = Mul (unit, weight)
    next = Neg (weighted)
  }>
}
"""


def test_each_stage_of_onnxruntime_runs_and_exports_with_its_private_ops():
    model = model_of(NORMS, 11)
    inputs = {"x": np.random.default_rng(0).normal(size=(2, 8)).astype(np.float32), "turns": np.array(2)}
    compilation, expected = compiled(model, optimizer="onnxruntime"), runtime_outputs(model, inputs)
    foreign = compilation.progress.foreign
    assert compilation.stage_names[foreign.stop] == "prune" and "fuse" not in compilation.stage_names
    last = compilation.stage(foreign[-1]).graph
    assert {"LayerNormalization", "SimplifiedLayerNormalization"} <= {node.op for node in last.nodes.values()}
    for stage in [*foreign, compilation.last_before_lowering]:
        result = compilation.run(inputs, stage=stage)
        assert set(result.nodes_by_backend) == {"onnxruntime"} and mismatches(result, expected) == []
        assert mismatches(result, runtime_outputs(compilation.to_onnx(stage), inputs)) == []
    norm = next(node for node in last.nodes.values() if node.op == "LayerNormalization")
    assert {"Sub", "Sqrt"} <= {node.op for node in compilation.history(norm, foreign[-1]).origins}


def graph(*lines, inputs="%x: f32[n], %unit: f32[k]"):
    return passlens.parse_graph("\n".join([f"graph({inputs}):", *(f"  {line}" for line in lines), "  return %y"]))


NOISE = "%noise = RandomUniformLike(%x)"
ZERO = ["%some = ReduceSum(%unit) {keepdims=0}", "%zero = Sub(%some, %some)"]
FILE = graph(*ZERO, "%same = Identity(%x)", NOISE, "%sum = Add(%same, %noise)", "%y = Add(%sum, %zero)")
GRAPHS = {
    "Identities": graph(*ZERO, NOISE, "%sum = Add(%x, %noise)", "%y = Add(%sum, %zero)"),
    "inline": graph(NOISE, "%y = Add(%x, %noise)", inputs="%x: f32[n]"),
}
X = {"x": np.float32([1, 2]), "unit": np.float32([1])}


class StandIn:
    def __init__(self):
        self.graphs, self.calls, self.before_steps = dict(GRAPHS), [], lambda cancel: None

    def switches(self, cancel):
        return ("Identities", "Idle", "inline")

    def steps(self, disabled, cancel):
        self.before_steps(cancel)
        self.calls.append("steps")
        return [Step(name, name, f"What {name} does.") for name in self.graphs if name not in disabled]

    def graph_after(self, position, disabled, cancel):
        self.calls.append(position)
        outcome = [x for name, x in self.graphs.items() if name not in disabled][position]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


@pytest.fixture
def tool(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr("compiler.optimizers.registry.open_optimizer", lambda name, source: stand_in)
    return stand_in


def with_tool(**options):
    return passlens.load(passlens.parse_graph(passlens.to_text(FILE))).compile(optimizer="tool", **options)


def test_every_stage_takes_the_files_inputs_and_draws_its_numbers(tool):
    compilation = with_tool(dims={"k": 1})
    first = compilation.run(X, stage=0)
    assert tool.calls == [] and not compilation.progress.listed and list(compilation.inputs) == ["x", "unit"]
    assert compilation.stage_names[:5] == ["file", "Identities", "tool.inline", "prune", "inline"]
    assert compilation.stage("tool.inline").switch == "inline"
    assert compilation.stage(1).description == "What Identities does."
    for stage in (1, 2, -1):
        assert mismatches(compilation.run(X, stage=stage), first.outputs) == []


def test_variants_and_threads_share_the_tools_work(tool):
    compilation = with_tool()
    others = [compilation.variant(dims={"n": 2}), compilation.variant(disable=["eliminate_permutes"]), compilation]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: each.run(X, backend="numpy"), others))
    assert tool.calls == ["steps", 0, 1]


def test_a_pass_that_is_switched_off_keeps_a_stage(tool):
    compilation = with_tool(disable=["Idle", "Identities"])
    found = [(stage.name, stage.switch, stage.disabled) for stage in compilation.stages[1:4]]
    assert found == [("Identities", "Identities", True), ("Idle", "Idle", True), ("tool.inline", "inline", False)]
    off = with_tool(disable="inline")
    assert off.stage("tool.inline").disabled and not off.stage("inline").disabled
    for name, message in {"Identity": "Did you mean 'Identities'", "fuse": "a pass of passlens"}.items():
        with pytest.raises(BadInput, match=message):
            with_tool(disable=name).run(X)


def test_waiting_for_the_tool_can_be_cancelled_and_taken_up_again(tool):
    def wait(cancel):
        if cancel is not None and cancel.is_set():
            raise Cancelled("Cancelled.")

    tool.before_steps, cancel, compilation = wait, Event(), with_tool()
    cancel.set()
    with pytest.raises(Cancelled):
        compilation.run(X, cancel=cancel)
    assert compilation.failure is None and compilation.stages[-1].name == "plan_memory"


def test_a_tool_that_cannot_start_leaves_the_file(tool):
    def crash(cancel):
        raise ToolFailed("tool", "crash", "signal 11")

    tool.before_steps, compilation = crash, with_tool()
    assert [stage.name for stage in compilation.stages] == ["file"] and compilation.stage_names[1] == "tool"
    assert isinstance(compilation.failure, ToolFailed)
    assert compilation.run(X, stage=0).outputs["y"].shape == (2,)
    with pytest.raises(ToolFailed):
        compilation.stage("Identities")


def test_a_pass_that_fails_leaves_the_earlier_stages(tool):
    tool.graphs["inline"] = ToolFailed("tool", "hang", "no answer", "inline")
    compilation = with_tool()
    assert compilation.failure.switch == "inline" and len(compilation.stages) == 2
    assert compilation.run(X, stage=1).outputs["y"].shape == (2,)


def test_a_broken_stage_is_kept_and_is_no_bug_of_ours(tool):
    tool.graphs["Identities"] = graph(NOISE, "%y = Add(%x, %noise, %x)")
    compilation = with_tool()
    assert compilation.failure is None and compilation.stage(1).faults and not compilation.stage(2).faults
    with pytest.raises(BadInput, match=r"not valid at tool's stage 'Identities'.*3 inputs"):
        compilation.run(X, stage=1)


def test_an_input_that_the_tool_renames_is_still_fed_and_a_new_one_is_refused(tool):
    renamed = "%x_orig: f32[n], %unit: f32[k]"
    tool.graphs["Identities"] = passlens.parse_graph(passlens.to_text(FILE).replace("%x", "%x_orig"))
    tool.graphs["inline"] = graph("%y = Add(%x_orig, %noise)", inputs=f"{renamed}, %noise: f32[n]")
    compilation = with_tool()
    assert mismatches(compilation.run(X, stage=1), compilation.run(X, stage=0).outputs) == []
    assert [value.name for value in compilation.to_onnx(2).graph.input] == ["x_orig", "unit", "noise"]
    with pytest.raises(BadInput, match="needs inputs that the file does not take: 'noise'"):
        compilation.run(X)


def test_a_tensor_can_be_fetched_until_the_tool_removes_it(tool):
    compilation = with_tool(fetch="sum")
    assert mismatches(compilation.run(X, stage=1), compilation.run(X, stage=0).outputs) == []
    with pytest.raises(BadInput, match=r"Cannot fetch 'sum' at tool's stage 'tool\.inline'"):
        compilation.run(X)
    with pytest.raises(BadInput, match="Cannot feed 'noise'"):
        with_tool().run({**X, "noise": X["x"]}, stage=1)


def test_a_plugins_pass_follows_the_tool(tool):
    @passlens.rule("Add")
    def add_as_sum(b, node):
        return b.op("Sum", *b.inputs(node))

    assert len(with_tool(plugins=add_as_sum).stage("plugin").rewrites) == 1
    assert not with_tool(plugins=add_as_sum, disable="add_as_sum").stage("plugin").rewrites
