"""Checks the numbers in a formula that a pattern has found."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from compiler.passes.operands import broadcasts_into
from compiler.passes.patterns import Match
from compiler.passes.rewriter import Rewriter

# For a numpy scalar type, the values that a constant may have. The first is the correctly rounded one.
Roundings = Callable[[Any], Collection[Any]]


def exactly(number: float) -> Roundings:
    return lambda rounded: [rounded(number)]


def wrong_scalar(b: Rewriter, match: Match, wanted: Mapping[str, Roundings | None]) -> str | None:
    """Why one of the named constants is not the single number that the formula needs. None allows any number."""
    x = match.values["x"]
    for name, roundings in wanted.items():
        if (value := match.values.get(name)) is None:
            continue
        is_number = value.dtype is not None and (value.dtype.is_float or value.dtype.is_integer)
        if not is_number or not broadcasts_into(value.shape, (1,) * (x.rank or 0)):
            return f"{value.name!r} is {value.type}, and the formula needs one number that leaves the shape as it is"
        data = b.array(value)
        assert data is not None and value.dtype is not None
        rounded = data.dtype.type if value.dtype.is_float else float  # an exponent may be an integer
        if roundings is not None and data.flat[0] not in (allowed := roundings(rounded)):
            return f"{value.name!r} is {data.flat[0]!s}, and the formula needs exactly {next(iter(allowed))!s}"
    return None
