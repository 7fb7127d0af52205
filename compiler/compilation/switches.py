"""The names that `disable` takes: passes of ours, a plugin's passes and rules, and another tool's passes."""

from collections.abc import Sequence

from compiler.data.stages import DATA_PASSES
from compiler.errors import BadInput, listing
from compiler.lowering.pipeline import LOWERING
from compiler.passes.pipeline import PIPELINE
from compiler.passes.to_tensorflow import FOR_TENSORFLOW
from compiler.plugins.plugin import Plugin

FILE_STAGE = "file"
_LOWERING = [lowering.step for lowering in LOWERING]
_OURS = [*PIPELINE, *_LOWERING, *DATA_PASSES]
OUR_STAGES = frozenset({FILE_STAGE, *(step.name for step in _OURS), *(step.name for step in FOR_TENSORFLOW)})
LOWERING_SWITCHES = tuple(step.name for step in _LOWERING if step.optimizing or step.switchable)


def plugin_switches(plugins: Sequence[Plugin]) -> list[str]:
    passes = (step.name for plugin in plugins for step in plugin.passes)
    return list(dict.fromkeys([*passes, *(rule.name for plugin in plugins for rule in plugin.rules)]))


def check_disabled(names: Sequence[str], plugins: Sequence[Plugin] = (), of_pipeline: bool = False) -> None:
    """A refusal offers the passes of a pipeline or those of a model, never both."""
    switchable = [*(step.name for step in _OURS if step.optimizing or step.switchable), *plugin_switches(plugins)]
    of_data = {step.name for step in DATA_PASSES}
    for name in names:
        if name not in switchable:
            required = any(step.name == name for step in _OURS)
            problem = f"The pass {name!r} is required" if required else f"There is no pass named {name!r}"
            offered = [x for x in switchable if (x in of_data) == (of_pipeline or name in of_data)]
            raise BadInput(f"{problem}. These can be switched off: {listing(offered, len(offered))}.")
