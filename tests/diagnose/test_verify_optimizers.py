"""Real faults of ONNX Runtime, ONNX Script and OnnxSlim. Each cure is pasted and run without passlens."""

import numpy as np
import onnx
import pytest

import passlens
from compiler import worker
from tests.optimizers.tools import pasted
from tests.support.faults import COLUMNS, DANGLING, GUARDED, GUARDED_INPUTS, nodes_of_norm, three_norms
from tests.support.onnx_text import model_of, runtime_outputs


def verified(model, optimizer, inputs=None):
    return passlens.verify(passlens.load(model), inputs, optimizer=optimizer)


def assert_the_cure_works(report, model, tmp_path):
    onnx.save(model, path := str(tmp_path / "model.onnx"))
    made, inputs = pasted(report.cure.setting, path=path), dict(report.inputs)
    cured = made["session"].run(None, inputs)[0] if "session" in made else runtime_outputs(made["model"], inputs)["y"]
    assert report.cure.works
    np.testing.assert_allclose(cured, runtime_outputs(model, inputs)["y"], atol=1e-5)


def test_the_wrong_fusion_is_named_and_its_right_neighbours_are_not(tmp_path):
    report = verified(model := three_norms(power=6), "onnxruntime")
    culprit = report.culprit
    assert (report.verdict, culprit.passes, culprit.others) == ("fault", ["LayerNormFusionL1"], [])
    assert culprit.nodes == nodes_of_norm("odd")
    assert culprit.rewrite == 2 and len(report.compilation.stage(culprit.stage).rewrites) == 3
    assert report.node_gaps["wave"].within and not report.node_gaps["bend"].within
    assert_the_cure_works(report, model, tmp_path)


def test_a_fault_that_a_second_pass_repeats_needs_both_off(tmp_path):
    report = verified(model := three_norms(keepdims=0), "onnxruntime")
    assert report.culprit.passes == report.cure.disable == ["LayerNormFusionL1", "SimplifiedLayerNormFusion"]
    assert report.culprit.nodes == nodes_of_norm("odd")
    assert_the_cure_works(report, model, tmp_path)


def test_two_passes_that_break_the_model_only_together_share_the_blame(tmp_path):
    report = verified(DANGLING, "onnxruntime")
    assert (report.culprit.symptom, report.culprit.together) == ("invalid", ["CastElimination", "DivMulFusion"])
    assert set(report.culprit.nodes) == {"idle", "apply"} and len(report.cure.disable) == 1
    assert_the_cure_works(report, DANGLING, tmp_path)


def test_a_dropped_guard_is_blamed_though_its_own_error_is_tiny(tmp_path):
    report = verified(GUARDED, "onnxscript", GUARDED_INPUTS)
    assert (report.culprit.passes, report.culprit.nodes) == (["add_0_rule"], ["pad"])
    assert "  No tolerance would pass it." in report.lines()
    assert_the_cure_works(report, GUARDED, tmp_path)


def test_a_wrong_fold_is_named(tmp_path):
    report = verified(COLUMNS, "onnxslim")
    assert (report.culprit.passes, report.culprit.nodes) == (["FusionConvMul"], ["mix", "stretch"])
    assert_the_cure_works(report, COLUMNS, tmp_path)


@pytest.mark.parametrize("optimizer", ["onnxruntime", "onnxscript", "onnxslim"])
def test_right_passes_around_a_random_op_raise_no_alarm(optimizer):
    text = """noisy (float[2, 3] x) => (float[2, 3] y) {
      same = Identity (x)  noise = RandomNormalLike (same)  again = Identity (noise)  y = Add (same, again)
    }"""
    report = verified(model_of(text, 18), optimizer)
    assert report.verdict == "clean" and len(report.stages) > 1


def test_the_merged_weights_of_an_old_model_are_not_taken_for_new_inputs():
    model = onnx.parser.parse_model("""<ir_version: 3, opset_import: ["" : 7]>
        old (float[2] x, float[2] v, float[2] w) => (float[2] y) <float[2] v = {2, 3}, float[2] w = {2, 3}>
        { a = Add (x, v) y = Mul (a, w) }""")
    report = verified(model, "onnxruntime")
    assert report.verdict == "clean" and "ConstantSharing" in [stage.name for stage in report.stages]


def test_a_renamed_input_is_a_finding():
    report = verified(model_of("echo (float[2] a) => (float[2] y, float[2] a) { y = Sin (a) }", 18), "onnxscript")
    assert (report.culprit.symptom, report.culprit.passes) == ("invalid", ["OutputFixPass"])
    assert report.culprit.problem == "The model's inputs were 'a', and are now 'a_orig'."


@pytest.mark.parametrize("optimizer", ["onnxscript", "onnxslim"])
def test_a_spoilt_sparse_weight_is_a_finding(optimizer):
    model = model_of("sparse (float[4] x) => (float[4] y) { y = Add (x, weight) }", 18)
    values, indices = (
        onnx.numpy_helper.from_array(np.float32([5]), "weight"),
        onnx.numpy_helper.from_array(np.int64([2])),
    )
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [4]))
    assert verified(model, optimizer).culprit.symptom == "invalid"


def test_a_hang_is_reported_as_one(monkeypatch):
    model = passlens.load(DANGLING)
    call = worker.call

    def hang_in_every_run(function, payload, seconds, cancel=None):
        if b"inside.onnxruntime:optimize" in payload:
            function, payload, seconds = "builtins:exec", b"import time; time.sleep(600)", 0.1
        return call(function, payload, seconds, cancel)

    monkeypatch.setattr(worker, "call", hang_in_every_run)
    report = passlens.verify(model, optimizer="onnxruntime")
    assert (report.verdict, report.culprit.symptom, report.summary) == ("fault", "hang", "onnxruntime hangs.")
