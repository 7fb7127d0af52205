from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import passlens
from compiler.ir.record import replay
from compiler.passes import fuse
from compiler.passes.sink_transposes.sinking import RULE_FOR_OP
from tests.support.random_graphs import random_model

SEEDS = range(100)


def answers(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def transposes(stage):
    return sum(node.op == "Transpose" for node in stage.graph.nodes.values())


def check(seed):
    """Returns the names of the rules that fired."""
    model, feeds = random_model(seed, opset=21 + seed % 3)
    switched_off = [[], [], ["fold_constants"], ["merge_common", "remove_no_ops"]][seed % 4]
    compilation = passlens.load(model).compile(disable=switched_off)
    assert compilation.failure is None
    optimized = compilation.to_onnx()
    onnx.checker.check_model(optimized, full_check=True)
    for got, want in zip(answers(optimized, feeds), answers(model, feeds), strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4 * max(1, np.abs(want).max()))
    assert transposes(compilation.stage("sink_transposes")) <= transposes(compilation.stage("merge_common"))
    stages = [stage for stage in compilation.stages if stage.optimizing]
    for stage in stages:
        replayed = replay(stage.before, stage.rewrites, stage.graph.next_id)
        assert passlens.to_text(replayed, weights=True) == passlens.to_text(stage.graph, weights=True)
    return [rewrite.rule for stage in stages for rewrite in stage.rewrites]


def test_random_models_keep_their_outputs_through_the_pipeline():
    fired = Counter()
    for seed in SEEDS:
        try:
            fired.update(check(seed))
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    # The check means little unless the models give the rules work.
    wanted = {rule.name for rule in fuse.RULES} | {function.__name__ for function in RULE_FOR_OP.values()}
    assert wanted | {"take_known_branch", "fold_reshape_target", "merge_duplicate", "merge_reshapes"} <= fired.keys()


@pytest.mark.parametrize("seed", range(3))
def test_the_model_is_sound_and_right_after_every_single_rewrite(seed):
    model, feeds = random_model(seed)
    want = dict(zip((output.name for output in model.graph.output), answers(model, feeds), strict=True))
    compilation = passlens.load(model).compile()
    for stage in [stage for stage in compilation.stages if stage.optimizing]:
        for count in range(len(stage.rewrites)):
            assert passlens.find_faults(stage.graph_after(count)) == []
            result = compilation.run(feeds, stage=stage.name, rewrites=count, backend="numpy")
            assert all(found.matches for found in result.compare(want, rtol=1e-4, atol=1e-4))
