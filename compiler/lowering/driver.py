"""Lowering passes: passes that also see the backends, and that have checks of their own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from typing import Any, TypeAlias

from compiler.backends.registry import AddedBackend, Backends
from compiler.backends.tensorflow.setting import TensorFlowSetting
from compiler.export.tensorflow.mapping import OpMapping
from compiler.ir.graph import Graph
from compiler.lowering.options import Lowering
from compiler.passes.driver import Pass
from compiler.passes.to_tensorflow.convert import convert

Check: TypeAlias = Callable[[Graph], Iterable[str]]


class Context:
    """Raises BadInput for a backend or an option that does not exist."""

    def __init__(
        self, options: Lowering, file: Graph, mapping: OpMapping | None = None, added: Sequence[AddedBackend] = ()
    ) -> None:
        self.options = options
        self.file = file
        self.mapping = mapping or OpMapping()
        setting = TensorFlowSetting(partial(convert, mapping=self.mapping))
        self.backends = Backends(options.backend, options.backend_options, options.targets, setting, added)
        for pin in options.pins.all:
            self.backends.check(pin.backend)


@dataclass(frozen=True)
class LoweringPass:
    """The function of its `step` takes the context too."""

    step: Pass

    @property
    def name(self) -> str:
        return self.step.name

    def given(self, context: Context) -> Pass:
        function = self.step.function
        return replace(self.step, function=update_wrapper(partial(function, context=context), function))  # type: ignore[call-arg]


def lowering_pass(name: str, *checks: Check, **fields: Any) -> Callable[[Callable[..., None]], LoweringPass]:
    """`fields` are those of a `Pass`."""
    return lambda function: LoweringPass(Pass(name, function, checks=checks, **fields))
