"""Compares a run's outputs with the answers that the user expects."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from compiler.backends.base import RunValue
from compiler.errors import BadInput, listing
from compiler.ir.dtypes import DType
from compiler.ir.tensor import Array
from compiler.ir.types import TensorType
from compiler.runtime.arrays import flattened, storable

# Relative tolerances, by the width in bytes of a float. Integers, booleans and text must be equal.
_RELATIVE = {1: 0.125, 2: 1e-2, 4: 1e-4, 8: 1e-7}
# The absolute tolerance is this share of the relative one, times the largest expected magnitude.
_ABSOLUTE_SHARE = 0.1


@dataclass(frozen=True)
class Comparison:
    name: str
    matches: bool
    # None where no difference can be measured, as between two shapes.
    max_error: float | None
    detail: str


def compare_outputs(
    outputs: Mapping[str, RunValue],
    expected: Mapping[str, RunValue],
    rtol: float | None = None,
    atol: float | None = None,
) -> list[Comparison]:
    """One result for each expected array. NaN matches NaN."""
    got, wanted = flattened(outputs), flattened(expected)
    for name in wanted.keys() - got.keys():
        if name.removesuffix(":0") not in got:
            raise BadInput(f"{name!r} is expected, but is no output. The outputs are {listing(got)}.")
        got[name] = got[name.removesuffix(":0")]
    if not wanted:
        raise BadInput("No array is expected, so nothing can be compared.")
    return [_compare(name, got[name], want, rtol, atol) for name, want in wanted.items()]


def _compare(name: str, computed: Array, expected: Array, rtol: float | None, atol: float | None) -> Comparison:
    got, want = storable(computed), storable(expected)
    types = [TensorType(DType.from_numpy(array.dtype), array.shape) for array in (got, want)]
    if types[0] != types[1]:
        return Comparison(name, False, None, f"is {types[0]}, but {types[1]} is expected")
    if got.dtype.kind == "U":
        close, error, allowed = got == want, None, "must be equal"
    else:
        wide = np.complex128 if got.dtype.kind == "c" else np.float64
        with np.errstate(invalid="ignore", over="ignore"):
            same = (got == want) | ((got != got) & (want != want))
            errors = np.where(same, 0, np.abs(got.astype(wide) - want.astype(wide)))
        error = float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=0))
        close, allowed = same, "must be equal"
        if got.dtype.kind in "fc" or rtol is not None or atol is not None:
            width = computed.dtype.itemsize // (2 if got.dtype.kind == "c" else 1)
            rtol = (_RELATIVE[width] if got.dtype.kind in "fc" else 0) if rtol is None else rtol
            finite = np.isfinite(want)
            magnitude = np.where(finite, np.abs(want.astype(wide)), 0)
            atol = rtol * _ABSOLUTE_SHARE * float(magnitude.max(initial=0)) if atol is None else atol
            close, allowed = same | (errors <= atol + rtol * magnitude), f"rtol {rtol:.2g}, atol {atol:.2g}"
    if close.all():
        return Comparison(name, True, error, f"matches ({allowed})")
    first = tuple(int(place) for place in np.argwhere(~close)[0])
    detail = f"{np.count_nonzero(~close):,} of {close.size:,} elements differ ({allowed})"
    return Comparison(name, False, error, f"{detail}; at {list(first)} it is {got[first]!s}, not {want[first]!s}")
