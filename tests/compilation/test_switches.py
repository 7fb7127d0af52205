import passlens
from tests.support.drawn_models import compiled, layers


def test_a_switch_keeps_the_stages_ahead_of_it():
    first = compiled(layers(21))
    stages = first.stages
    for switch in ("remove_no_ops", "eliminate_permutes"):
        other, fresh = first.variant(disable=[switch]), compiled(layers(21), disable=[switch])
        kept = [a is b for a, b in zip(stages, other.stages, strict=True)]
        assert kept == [index < first.stage(switch).index for index in range(len(stages))]
        assert passlens.to_text(other.stage(-1).graph) == passlens.to_text(fresh.stage(-1).graph)


def test_switching_freeze_on_takes_the_variables_as_they_are_now():
    model = passlens.load_sample("training")
    unfrozen = model.compile(fetch="model/shift", disable="freeze")
    assert unfrozen.stages
    model.variables["slope"] = model.variables["slope"] + 77
    frozen = unfrozen.variant(disable=()).stage("freeze").graph
    assert [77] in [weight.array.ravel().tolist() for weight in frozen.constants.values()]
