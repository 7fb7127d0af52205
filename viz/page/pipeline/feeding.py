"""Feeds a model with a pipeline's batches, off the request thread."""

from collections.abc import Mapping

import numpy as np

from compiler.backends.base import RunValue
from compiler.compilation.compilation import Compilation
from compiler.compilation.restoring import new_store
from compiler.model import Model
from compiler.runtime.store import VariableStore
from viz.page.jobs import Compiling, Task
from viz.page.traffic import Traffic
from viz.page.view import View

MOST_BATCHES = 10_000
_MOST_SERIES = 8


def fed_compilation(model: Model, view: View, from_script: bool) -> Compilation:
    """With variables of its own, so that feeding disturbs no tab. They start as a script has left them, if one has."""
    store = new_store(model.source)
    if from_script:
        store = VariableStore(store.declared, lambda own: own.put(model.variables.snapshot()))
    chosen = model.compile(signature=view.fed_signature or None, fetch=view.fed_fetch, targets=view.fed_target)
    return Compilation(model.source, chosen.options, store)


class Feeding(Task):
    """After an error, or a stop, it keeps the outputs of the batches that have run."""

    def __init__(self, compiling: Compiling, view: View, traffic: Traffic, model: Compilation) -> None:
        self.model = model
        self.batches = 0
        # By output, one number for each batch.
        self.series: dict[str, list[tuple[int, float]]] = {}
        self.outputs: Mapping[str, RunValue] = {}
        self.epochs = 0
        self.notes: dict[str, None] = {}
        super().__init__(compiling, view, traffic)

    @property
    def progress(self) -> str:
        return f"Feeding. {self.batches:,} of at most {self.view.batches:,} batches done"

    def _work(self, compilation: Compilation) -> None:
        view = self.view
        reader = compilation.read(
            rows=min(view.batches, MOST_BATCHES),
            max_rows=view.max_rows,
            max_steps=view.max_steps or None,
            seed=view.seed,
            cancel=self.cancel,
        )
        columns = dict(text.rpartition("=")[::2] for text in view.column)
        if view.fed_init:
            self.model.initialize(view.fed_init, seed=view.seed, cancel=self.cancel)
        for result in self.model.run_on(reader, columns=columns, seed=view.seed, cancel=self.cancel):
            self.batches, self.epochs, self.outputs = self.batches + 1, reader.epoch + 1, result.outputs
            self.notes |= dict.fromkeys(result.notes if len(self.notes) < _MOST_SERIES else ())
            for name, number in list(numbers_of(result.outputs).items())[:_MOST_SERIES]:
                self.series.setdefault(name, []).append((self.batches, number))
            self._end_if_abandoned()


def numbers_of(outputs: Mapping[str, RunValue]) -> dict[str, float]:
    """Each output that holds numbers, as one number."""
    arrays = {name: x for name, x in outputs.items() if isinstance(x, np.ndarray) and x.size and x.dtype.kind in "biuf"}
    with np.errstate(all="ignore"):
        return {"mean of " * (x.size > 1) + name: float(x.mean(dtype=float)) for name, x in arrays.items()}
