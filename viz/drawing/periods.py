"""Finds the stretches of a sequence that repeat."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The distances at which runs of this many items come again are the candidates for a period.
_PROBE, _CANDIDATES = 8, 16
FEWEST_PERIODS, _SHORTEST_STRETCH = 3, 24


class Stretch(NamedTuple):
    start: int
    end: int
    period: int


def periodic_stretches(items: Iterable[Hashable]) -> list[Stretch]:
    """In order, and without overlaps. Layers win over what repeats inside each. A run of one item is no period."""
    codes: dict[Hashable, int] = {}
    sequence = np.array([codes.setdefault(item, len(codes)) for item in items], np.int32)
    is_free = np.ones(len(sequence), bool)
    by_period = {period: _stretches(sequence, period, is_free) for period in _likely_periods(sequence)}
    found = []
    for period in sorted(by_period, key=lambda x: (-sum(end - start for start, end, _ in by_period[x]), x)):
        for stretch in _stretches(sequence, period, is_free):
            is_free[stretch.start : stretch.end] = False
            found.append(stretch)
    return sorted(found)


def _likely_periods(sequence: NDArray[np.int32]) -> list[int]:
    data, size = sequence.tobytes(), sequence.itemsize
    last_seen: dict[bytes, int] = {}
    distances = []
    for place in range(len(sequence) - _PROBE + 1):
        probe = data[place * size : (place + _PROBE) * size]
        distances.append(place - last_seen.get(probe, place))
        last_seen[probe] = place
    return [distance for distance, _ in Counter(distances).most_common(_CANDIDATES) if distance > 1]


def _stretches(sequence: NDArray[np.int32], period: int, is_free: NDArray[np.bool_]) -> list[Stretch]:
    repeats = (sequence[period:] == sequence[:-period]) & is_free[period:] & is_free[:-period]
    edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
    long = edges[edges[:, 1] + period - edges[:, 0] >= max(FEWEST_PERIODS * period, _SHORTEST_STRETCH)]
    return [Stretch(start, end + period, period) for start, end in long.tolist() if np.ptp(sequence[start:end])]
