import pytest

import passlens
from compiler.ir.diff import Diff
from tests.support.drawn_models import compiled, layers


@pytest.mark.parametrize("sample", ["cnn", "transformer", "loop", "ownership", "training"])
def test_printing_only_the_suspects_gives_the_diff_of_the_whole_texts(sample, monkeypatch):
    stages = passlens.load_sample(sample).compile(backend="npu").stages
    steps = [Diff(stage.before, stage.graph) for stage in stages] + [Diff(stages[0].graph, stages[-1].graph)]
    for stage in stages:
        numbers = range(0, len(stage.rewrites), 1 + len(stage.rewrites) // 5)
        steps += [Diff(stage.graph_after(number), stage.graph_after(number + 1)) for number in numbers]
    quick = [diff.lines() for diff in steps]
    monkeypatch.setattr(Diff, "_suspects", lambda *_: None)
    assert quick == [diff.lines() for diff in steps]
    assert sum(map(bool, quick)) > 20


def test_a_stage_shares_the_tables_that_it_leaves_alone():
    stage = compiled(layers(2)).stage("choose_backends")
    for graph in (stage.graph, stage.graph_after(3)):
        assert graph.nodes is stage.before.nodes and graph.index is stage.before.index
    assert len(stage.graph.tables) > len(stage.before.tables)
