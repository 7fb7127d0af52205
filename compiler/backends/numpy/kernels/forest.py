"""Decision trees as arrays, in which all rows walk down all trees at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_size, require
from compiler.ir.tensor import Array

Aggregate = Literal["AVERAGE", "SUM", "MIN", "MAX"]

# In the order of TreeEnsemble's numbers for them.
MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
MEMBER, LEAF = MODES.index("BRANCH_MEMBER"), MODES.index("LEAF")
_COMPARISONS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)


@dataclass(frozen=True)
class Forest:
    """Apart from `roots`, each array has one entry per node. Leaves are nodes too."""

    roots: Array
    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    missing_is_true: Array
    members: Mapping[int, Array] = field(default_factory=dict)

    def leaves(self, x: Array) -> Array:
        """For each row and tree, the leaf that the row reaches."""
        require(x.ndim <= 2, "the input must have the shape [N,C] or [C]")
        rows = np.atleast_2d(x)
        check_size((len(rows), self.roots.size), np.dtype(np.intp))
        reached = np.tile(self.roots, len(rows))
        walking = np.flatnonzero(self.modes[reached] != LEAF)
        for _ in range(self.modes.size):
            if not walking.size:
                break
            nodes = reached[walking]
            holds = self._test(nodes, rows[walking // self.roots.size, self.features[nodes]])
            reached[walking] = np.where(holds, self.if_true[nodes], self.if_false[nodes])
            walking = walking[self.modes[reached[walking]] != LEAF]
        require(not walking.size, "a tree has a cycle")
        return reached.reshape(len(rows), self.roots.size)

    def _test(self, nodes: Array, values: Array) -> Array:
        modes, holds = self.modes[nodes], np.isnan(values) & self.missing_is_true[nodes]
        for mode, compare in enumerate(_COMPARISONS):
            if (chosen := modes == mode).any():
                holds |= chosen & compare(values, self.thresholds[nodes])
        for node in np.unique(nodes[modes == MEMBER]).tolist():
            holds[nodes == node] |= np.isin(values[nodes == node], self.members[node])
        return holds


@dataclass(frozen=True)
class Votes:
    """Each vote gives a weight to a target when its leaf is reached. A leaf may hold any number of votes."""

    leaves: Array
    targets: Array
    weights: Array

    def count(self, reached: Array, target_count: int, aggregate: Aggregate) -> tuple[Array, Array]:
        """For each row and target, the score, and whether any tree voted for it."""
        require(self.leaves.size == self.targets.size == self.weights.size, "the lists of votes differ in length")
        shape = (len(reached), target_count)
        check_size(shape, np.dtype(np.float64))
        order = np.argsort(self.leaves, kind="stable")
        starts, ends = (np.searchsorted(self.leaves[order], reached, side) for side in ("left", "right"))
        combine, blank = {"MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}.get(aggregate, (np.add, 0.0))
        scores, voted = np.full(shape, blank), np.zeros(shape, bool)
        for turn in range((ends - starts).max(initial=0)):
            rows, trees = np.nonzero(starts + turn < ends)
            votes = order[starts[rows, trees] + turn]
            combine.at(scores, (rows, self.targets[votes]), self.weights[votes].astype(np.float64))
            voted[rows, self.targets[votes]] = True
        return np.where(voted, scores, 0) / (reached.shape[1] if aggregate == "AVERAGE" else 1), voted
