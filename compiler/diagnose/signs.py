"""A second set of made-up inputs, with negative numbers."""

from collections.abc import Mapping

import numpy as np

from compiler.backends.base import RunValue
from compiler.diagnose.bench import NEUTRAL, Bench
from compiler.diagnose.rounding import is_float
from compiler.errors import BadInput, Unsupported
from compiler.runtime.arrays import bytes_in

# Where values decide sizes, as the durations of speech do, strange ones can make a search outgrow the memory.
_MOST_GROWTH = 2
_HARMLESS_BYTES = 1 << 16


def with_both_signs(bench: Bench, usual: Mapping[str, RunValue]) -> dict[str, RunValue] | None:
    """Half of each float input is negated.

    None if there is none, or if the model then fails, computes a NaN, or outgrows its `usual` outputs.
    """
    rng = np.random.default_rng(bench.trial.seed)
    signed = {name: _half_negated(x, rng) for name, x in bench.inputs.items() if is_float(x) and x.size > 1}
    if not signed:
        return None
    bench.say("trying negative inputs")
    other = bench.with_inputs({**bench.inputs, **signed})
    most_bytes = max(_MOST_GROWTH * bytes_in([*usual.values()]), _HARMLESS_BYTES)
    try:
        if bytes_in([*other.run(NEUTRAL).outputs.values()]) > most_bytes:
            return None
        values = other.settled(NEUTRAL).everything.values
    except (BadInput, Unsupported):
        return None
    return None if any(is_float(x) and np.isnan(x).any() for x in values.values()) else other.inputs


def _half_negated(array: RunValue, rng: np.random.Generator) -> RunValue:
    return np.where(rng.permutation(array.size).reshape(array.shape) % 2, -array, array)
