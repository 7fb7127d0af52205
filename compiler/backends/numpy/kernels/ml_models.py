"""The linear models and support vector machines of ai.onnx.ml.

ONNX does not say how one score becomes the two of a binary classifier. We follow what converters rely on.
"""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import require
from compiler.backends.numpy.kernels.activations import sigmoid, softmax
from compiler.backends.numpy.kernels.linear import matmul
from compiler.backends.numpy.kernels.ml_features import labels_of
from compiler.backends.numpy.registry import kernel
from compiler.ir.node import Node
from compiler.ir.tensor import Array

# PROBIT is left out: runtimes use a rough approximation of it, so an exact one would report a false difference.
PostTransform = Literal["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
SvmKernel = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]


def transformed(scores: Array, post_transform: str) -> Array:
    match post_transform:
        case "LOGISTIC":
            return sigmoid(scores)
        case "SOFTMAX":
            return softmax(scores)
        case "SOFTMAX_ZERO":
            return np.where(scores == 0, 0, softmax(np.where(scores == 0, -np.inf, scores)))
    return scores


def _rows(x: Array) -> Array:
    require(x.ndim <= 2, "the input must have the shape [N,C] or [C]")
    return np.atleast_2d(x).astype(np.float64)


def _linear(x: Array, coefficients: Sequence[float], intercepts: Sequence[float]) -> Array:
    rows = _rows(x)
    scores = matmul(rows, np.reshape(coefficients, (-1, rows.shape[1])).T)
    require(len(intercepts) in (0, scores.shape[1]), "the coefficients do not fit the number of features")
    return scores + np.array(intercepts or 0)


def _transforms_one_score(node: Node) -> str | None:
    is_single = node.attrs.get("targets", 1) == 1 and len(node.attrs.get("intercepts", ())) < 2
    if is_single and node.attrs.get("post_transform", "NONE") != "NONE":
        return "ONNX does not say what post_transform does to a single score"
    return None


@kernel("ai.onnx.ml::LinearRegressor", refuses=_transforms_one_score)
def linear_regressor(
    x: Array,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    post_transform: PostTransform,
    targets: int,
) -> Array:
    scores = _linear(x, coefficients, intercepts)
    require(scores.shape[1] == targets, "the coefficients do not fit the number of features")
    return transformed(scores, post_transform).astype(np.float32)


def _has_no_score_per_class(node: Node) -> str | None:
    labels = node.attrs.get("classlabels_ints") or node.attrs.get("classlabels_strings", ())
    if len(node.attrs.get("intercepts", ())) != len(labels) or len(labels) < 2:
        return "its kernel needs one intercept for each of two or more classes"
    return None


@kernel("ai.onnx.ml::LinearClassifier", refuses=_has_no_score_per_class)
def linear_classifier(
    x: Array,
    *,
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    coefficients: Sequence[float],
    intercepts: Sequence[float],
    multi_class: int,  # says how the model was trained
    post_transform: PostTransform,
) -> tuple[Array, Array]:
    scores = _linear(x, coefficients, intercepts)
    labels = labels_of(classlabels_ints, classlabels_strings)
    return labels[scores.argmax(1)], transformed(scores, post_transform).astype(np.float32)


def _similarities(x: Array, vectors: Sequence[float], kind: SvmKernel, parameters: Sequence[float]) -> Array:
    rows = _rows(x)
    supports = np.reshape(vectors, (-1, rows.shape[1]))
    gamma, offset, degree = parameters or (0, 0, 0)
    products = matmul(rows, supports.T)
    match kind:
        case "POLY":
            return (gamma * products + offset) ** degree
        case "SIGMOID":
            return np.tanh(gamma * products + offset)
        case "RBF":
            return np.exp(-gamma * (np.square(rows).sum(1)[:, None] - 2 * products + np.square(supports).sum(1)))
    return products


@kernel("ai.onnx.ml::SVMRegressor")
def svm_regressor(
    x: Array,
    *,
    coefficients: Sequence[float],
    kernel_params: Sequence[float] = (),
    kernel_type: SvmKernel,
    n_supports: int,
    one_class: int,
    post_transform: Literal["NONE"],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
) -> Array:
    features = _similarities(x, support_vectors, kernel_type, kernel_params) if n_supports else _rows(x)
    scores = matmul(features, np.array(coefficients)[:, None]) + rho[0]
    return (np.where(scores > 0, 1, -1) if one_class else scores).astype(np.float32)


def _has_no_plain_votes(node: Node) -> str | None:
    if len(node.attrs.get("vectors_per_class", ())) < 3 or node.attrs.get("prob_a"):
        return "its kernel needs support vectors for three or more classes, and estimates no probabilities"
    return None


@kernel("ai.onnx.ml::SVMClassifier", refuses=_has_no_plain_votes)
def svm_classifier(
    x: Array,
    *,
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    coefficients: Sequence[float],
    kernel_params: Sequence[float] = (),
    kernel_type: SvmKernel,
    post_transform: PostTransform,
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    rho: Sequence[float],
    support_vectors: Sequence[float],
    vectors_per_class: Sequence[int],
) -> tuple[Array, Array]:
    """Each pair of classes has a score, and votes for one of the two."""
    labels = labels_of(classlabels_ints, classlabels_strings)
    similarities = _similarities(x, support_vectors, kernel_type, kernel_params)
    weights = np.reshape(coefficients, (len(labels) - 1, similarities.shape[1]))
    owned = list(itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *vectors_per_class]))))
    votes, scores = np.zeros((len(similarities), len(labels)), np.int64), []
    for (first, second), offset in zip(itertools.combinations(range(len(labels)), 2), rho, strict=True):
        score = similarities[:, owned[first]] @ weights[second - 1, owned[first]]
        score += similarities[:, owned[second]] @ weights[first, owned[second]] + offset
        votes[np.arange(len(votes)), np.where(score > 0, first, second)] += 1
        scores.append(score)
    return labels[votes.argmax(1)], transformed(np.stack(scores, 1), post_transform).astype(np.float32)
