"""The tree ensembles of ai.onnx.ml."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from compiler.backends.numpy.arrays import require
from compiler.backends.numpy.kernels.forest import LEAF, MEMBER, MODES, Aggregate, Forest, Votes
from compiler.backends.numpy.kernels.ml_features import labels_of
from compiler.backends.numpy.kernels.ml_models import PostTransform, transformed
from compiler.backends.numpy.registry import kernel
from compiler.ir.node import Node
from compiler.ir.tensor import Array


def _indices(values: Sequence[int]) -> Array:
    return np.array(values, np.intp)


def _floats(listed: Sequence[float], tensor: Array | None) -> Array:
    return np.array(listed, np.float32) if tensor is None else tensor


class _NumberedTrees:
    """The older ops name a node by its tree's id and its own."""

    def __init__(
        self,
        *,
        nodes_falsenodeids: Sequence[int],
        nodes_featureids: Sequence[int],
        nodes_hitrates: Sequence[float] = (),  # a hint for speed, like the next
        nodes_hitrates_as_tensor: Array | None = None,
        nodes_missing_value_tracks_true: Sequence[int] = (),
        nodes_modes: Sequence[str],
        nodes_nodeids: Sequence[int],
        nodes_treeids: Sequence[int],
        nodes_truenodeids: Sequence[int],
        nodes_values: Sequence[float] = (),
        nodes_values_as_tensor: Array | None = None,
    ) -> None:
        self._places = {key: place for place, key in enumerate(zip(nodes_treeids, nodes_nodeids, strict=True))}
        modes = _indices(list(map(MODES.index, nodes_modes)))
        if_true, if_false = (self._find(nodes_treeids, ids) for ids in (nodes_truenodeids, nodes_falsenodeids))
        require(((modes == LEAF) | ((if_true >= 0) & (if_false >= 0))).all(), "a branch leads to no node")
        self.forest = Forest(
            np.unique(nodes_treeids, return_index=True)[1],
            modes,
            _indices(nodes_featureids),
            _floats(nodes_values, nodes_values_as_tensor),
            if_true,
            if_false,
            np.array(nodes_missing_value_tracks_true or [0] * len(modes), bool),
        )

    def _find(self, trees: Sequence[int], nodes: Sequence[int]) -> Array:
        return _indices([self._places.get(key, -1) for key in zip(trees, nodes, strict=True)])

    def votes(self, trees: Sequence[int], nodes: Sequence[int], targets: Sequence[int], weights: Array) -> Votes:
        return Votes(self._find(trees, nodes), _indices(targets), weights)


def _transforms_one_target(node: Node) -> str | None:
    if node.attrs.get("n_targets", 1) == 1 and node.attrs.get("post_transform", 0) not in (0, "NONE"):
        return "ONNX does not say what post_transform does to a single score"
    return None


@kernel("ai.onnx.ml::TreeEnsembleRegressor", refuses=_transforms_one_target)
def tree_ensemble_regressor(
    x: Array,
    *,
    aggregate_function: Aggregate,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Array | None = None,
    n_targets: int = 1,
    post_transform: PostTransform,
    target_ids: Sequence[int],
    target_nodeids: Sequence[int],
    target_treeids: Sequence[int],
    target_weights: Sequence[float] = (),
    target_weights_as_tensor: Array | None = None,
    **nodes: Any,
) -> Array:
    trees = _NumberedTrees(**nodes)
    votes = trees.votes(target_treeids, target_nodeids, target_ids, _floats(target_weights, target_weights_as_tensor))
    scores, _ = votes.count(trees.forest.leaves(x), n_targets, aggregate_function)
    base = _floats(base_values, base_values_as_tensor)
    return transformed(scores + base if base.size else scores, post_transform).astype(np.float32)


def _floats_of(node: Node, name: str) -> Array:
    tensor = node.attrs.get(f"{name}_as_tensor")
    return _floats(node.attrs.get(name, ()), tensor and tensor.array)


def _is_unclear_binary(node: Node) -> str | None:
    """Two classes may share one score. ONNX does not say how, so we take only the forms that converters write."""
    classes = len(node.attrs.get("classlabels_int64s") or node.attrs.get("classlabels_strings", ()))
    transforms = ["NONE", "LOGISTIC"] if (_floats_of(node, "class_weights") < 0).any() else ["NONE"]
    has_one_score = set(node.attrs.get("class_ids", ())) == {0} and _floats_of(node, "base_values").size < 2
    if classes > 2 or (classes == 2 and has_one_score and node.attrs.get("post_transform", "NONE") in transforms):
        return None
    return "ONNX does not say how this form of classifier scores two classes"


@kernel("ai.onnx.ml::TreeEnsembleClassifier", refuses=_is_unclear_binary)
def tree_ensemble_classifier(
    x: Array,
    *,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Array | None = None,
    class_ids: Sequence[int],
    class_nodeids: Sequence[int],
    class_treeids: Sequence[int],
    class_weights: Sequence[float] = (),
    class_weights_as_tensor: Array | None = None,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: PostTransform,
    **nodes: Any,
) -> tuple[Array, Array]:
    trees, labels = _NumberedTrees(**nodes), labels_of(classlabels_int64s, classlabels_strings)
    votes = trees.votes(class_treeids, class_nodeids, class_ids, _floats(class_weights, class_weights_as_tensor))
    scores, voted = votes.count(trees.forest.leaves(x), len(labels), "SUM")
    if (base := _floats(base_values, base_values_as_tensor)).size:
        scores, voted = scores + base, np.ones_like(voted)
    if len(labels) == 2:  # the one score is that of the second class: a probability, or else a margin
        second = scores[:, 0]
        is_probability = (votes.weights >= 0).all()
        scores, voted = np.stack([1 - second if is_probability else -second, second], 1), np.ones_like(voted)
    winners = np.where(voted, scores, -np.inf).argmax(1)
    return labels[winners], transformed(scores, post_transform).astype(np.float32)


@kernel("ai.onnx.ml::TreeEnsemble", widens=True, refuses=_transforms_one_target)
def tree_ensemble(
    x: Array,
    *,
    aggregate_function: Literal[0, 1, 2, 3],
    leaf_targetids: Sequence[int],
    leaf_weights: Array,
    membership_values: Array | None = None,
    n_targets: int = 1,
    nodes_falseleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_featureids: Sequence[int],
    nodes_hitrates: Array | None = None,  # a hint for speed
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_modes: Array,
    nodes_splits: Array,
    nodes_trueleafs: Sequence[int],
    nodes_truenodeids: Sequence[int],
    post_transform: Literal[0, 1, 2, 3],
    tree_roots: Sequence[int],
) -> Array:
    """Leaves are numbered on their own here. In the forest they follow the branches."""
    branches = nodes_modes.size
    sets = np.zeros(0) if membership_values is None else membership_values
    forest = Forest(
        _indices(tree_roots),
        np.append(nodes_modes, [LEAF] * len(leaf_targetids)),
        _indices(nodes_featureids),
        nodes_splits,
        _indices(nodes_truenodeids) + branches * _indices(nodes_trueleafs),
        _indices(nodes_falsenodeids) + branches * _indices(nodes_falseleafs),
        np.array(nodes_missing_value_tracks_true or [0] * branches, bool),
        dict(zip(np.flatnonzero(nodes_modes == MEMBER), np.split(sets, np.flatnonzero(np.isnan(sets))), strict=False)),
    )
    votes = Votes(branches + np.arange(len(leaf_targetids)), _indices(leaf_targetids), leaf_weights)
    scores, _ = votes.count(forest.leaves(x), n_targets, get_args(Aggregate)[aggregate_function])
    return transformed(scores, get_args(PostTransform)[post_transform])
