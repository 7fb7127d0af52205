"""Lowering passes: passes that also see the backends, and that have checks of their own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import TypeAlias

from compiler.backends.registry import AddedBackend, Backends
from compiler.backends.tensorflow.setting import TensorFlowSetting
from compiler.export.tensorflow.mapping import OpMapping
from compiler.ir.graph import Graph
from compiler.lowering.options import Lowering
from compiler.passes.driver import Gate, Pass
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
    name: str
    function: Callable[[Gate, Context], None]
    checks: tuple[Check, ...]
    optimizing: bool
    switchable: bool
    has_work: Callable[[Graph], bool] | None

    def given(self, context: Context) -> Pass:
        function = update_wrapper(partial(self.function, context=context), self.function)  # type: ignore[call-arg]
        return Pass(
            self.name, function, self.optimizing, checks=self.checks, switchable=self.switchable, has_work=self.has_work
        )


def lowering_pass(
    name: str,
    *checks: Check,
    optimizing: bool = False,
    switchable: bool = False,
    has_work: Callable[[Graph], bool] | None = None,
) -> Callable[[Callable[[Gate, Context], None]], LoweringPass]:
    return lambda function: LoweringPass(name, function, checks, optimizing, switchable, has_work)
