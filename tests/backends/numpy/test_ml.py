import numpy as np
import pytest

from compiler.errors import BadInput
from tests.backends.numpy.one_node import assert_agrees, f32, floats, grid, i64, integers, ours, refused, strings

ML = "ai.onnx.ml::"
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
ROWS = floats(40, 4)
# Whole numbers land on the thresholds, where the comparisons differ.
TREE_ROWS = np.where(ROWS > 1.3, np.nan, np.rint(floats(40, 4, seed=1)))


def listed(*shape, seed=0):
    return floats(*shape, seed=seed).ravel().tolist()


def trees(prefix, targets, positive=False):
    """Three trees of depth 2, with every kind of branch. Each leaf votes for each target."""
    branches = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "LT", "LEQ", "GT"]
    votes = [(tree, leaf, target) for tree in range(3) for leaf in range(3, 7) for target in targets]
    weights = floats(len(votes))
    return {
        "nodes_treeids": [tree for tree in range(3) for _ in range(7)],
        "nodes_nodeids": list(range(7)) * 3,
        "nodes_modes": [f"BRANCH_{branches.pop()}" if node < 3 else "LEAF" for _ in range(3) for node in range(7)],
        "nodes_featureids": integers(21, low=0, high=4).tolist(),
        "nodes_values": np.rint(floats(21) / 2).tolist(),
        "nodes_truenodeids": [1, 3, 5, 0, 0, 0, 0] * 3,
        "nodes_falsenodeids": [2, 4, 6, 0, 0, 0, 0] * 3,
        "nodes_missing_value_tracks_true": integers(21, low=0, high=2).tolist(),
        **{f"{prefix}_{name}": [vote[at] for vote in votes] for at, name in enumerate(["treeids", "nodeids", "ids"])},
        f"{prefix}_weights": (np.abs(weights) / 5 if positive else weights).tolist(),
    }


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(aggregate):
    op = ML + "TreeEnsembleRegressor"
    assert_agrees(op, TREE_ROWS, **trees("target", [0]), n_targets=1, aggregate_function=aggregate, base_values=[0.5])
    for attrs in grid(base_values=[None, listed(3)], post_transform=TRANSFORMS):
        assert_agrees(op, TREE_ROWS, **trees("target", [0, 1, 2]), n_targets=3, aggregate_function=aggregate, **attrs)


def test_tree_classifier():
    for attrs in grid(base_values=[None, listed(4)], post_transform=TRANSFORMS):
        labels = {"classlabels_strings": list("abcd")}
        assert_agrees(
            ML + "TreeEnsembleClassifier", TREE_ROWS, outputs=2, **trees("class", [0, 1, 3]), **labels, **attrs
        )


@pytest.mark.parametrize(("positive", "post_transform"), [(True, "NONE"), (False, "NONE"), (False, "LOGISTIC")])
@pytest.mark.parametrize("base_values", [None, [0.1]])
def test_binary_tree_classifier(positive, post_transform, base_values):
    attrs = {"post_transform": post_transform, "base_values": base_values}
    forest = trees("class", [0], positive)
    assert_agrees(ML + "TreeEnsembleClassifier", TREE_ROWS, outputs=2, **forest, classlabels_int64s=[4, 7], **attrs)


def test_an_unclear_binary_classifier_is_refused():
    forest = trees("class", [1])
    assert "two classes" in refused(ML + "TreeEnsembleClassifier", ROWS, outputs=2, **forest, classlabels_int64s=[0, 1])


def test_a_tree_with_a_cycle_does_not_hang():
    forest = trees("target", [0]) | {"nodes_truenodeids": [0] * 21, "nodes_falsenodeids": [0] * 21}
    with pytest.raises(BadInput, match="cycle"):
        ours(ML + "TreeEnsembleRegressor", ROWS, **forest, n_targets=1)


@pytest.mark.parametrize("aggregate", range(4))
def test_tree_ensemble_with_sets(aggregate):
    assert_agrees(
        ML + "TreeEnsemble",
        TREE_ROWS,
        opset=5,
        aggregate_function=aggregate,
        n_targets=2,
        tree_roots=[0, 2],
        nodes_modes=np.uint8([0, 6, 6]),
        nodes_featureids=[0, 1, 2],
        nodes_splits=f32([0, 0, 0]),
        membership_values=f32([1, 2, np.nan, 0, np.nan]),
        nodes_truenodeids=[1, 1, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[0, 2, 4],
        nodes_falseleafs=[1, 1, 1],
        leaf_targetids=[0, 1, 0, 0, 1],
        leaf_weights=floats(5),
    )


@pytest.mark.parametrize("post_transform", TRANSFORMS)
def test_linear_models(post_transform):
    for classes in (2, 3):
        model = {"coefficients": listed(classes, 4), "intercepts": listed(classes), "post_transform": post_transform}
        assert_agrees(ML + "LinearClassifier", ROWS, outputs=2, classlabels_ints=[5, 3, 9][:classes], **model)
        assert_agrees(ML + "LinearRegressor", ROWS, targets=classes, **model)


@pytest.mark.parametrize("kernel_type", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_machines(kernel_type):
    machine = {"kernel_type": kernel_type, "kernel_params": [0.3, 0.5, 2.0], "support_vectors": listed(6, 4)}
    for one_class in (0, 1):
        assert_agrees(
            ML + "SVMRegressor", ROWS, **machine, n_supports=6, coefficients=listed(6), rho=[0.2], one_class=one_class
        )
    classes = {
        "classlabels_ints": [5, 3, 9],
        "vectors_per_class": [2, 1, 3],
        "coefficients": listed(2, 6),
        "rho": listed(3),
    }
    assert_agrees(ML + "SVMClassifier", ROWS, outputs=2, **machine, **classes)
    assert "probabilities" in refused(ML + "SVMClassifier", ROWS, outputs=2, **machine, **classes, prob_a=listed(3))


def test_numeric_features():
    for norm in ("MAX", "L1", "L2"):
        assert_agrees(ML + "Normalizer", np.vstack([ROWS, f32([0, 0, 0, 0])]), norm=norm)
    assert_agrees(ML + "Scaler", integers(3, 4), offset=listed(4), scale=listed(4, seed=1))
    assert_agrees(ML + "Binarizer", ROWS, threshold=0.3)
    assert_agrees(ML + "Imputer", TREE_ROWS, imputed_value_floats=listed(4), replaced_value_float=np.nan)
    assert_agrees(ML + "Imputer", integers(9, 4), imputed_value_int64s=[77], replaced_value_int64=3)
    assert_agrees(ML + "ArrayFeatureExtractor", ROWS, i64([3, 0]))
    assert_agrees(ML + "ArrayFeatureExtractor", strings(["a", "b"]), i64([[1], [0], [1]]))
    assert_agrees(ML + "FeatureVectorizer", ROWS, ROWS, inputdimensions=[2, 5])


def test_categories():
    words, numbers = strings([["b", "x"], ["a", "b"]]), i64([[1, 5], [0, 7]])
    for x in (words, numbers):
        assert_agrees(ML + "CategoryMapper", x, cats_int64s=[7, 1], cats_strings=["a", "b"])
        assert_agrees(ML + "LabelEncoder", x, opset=1, classes_strings=["a", "b"])
    assert_agrees(ML + "LabelEncoder", words, keys_strings=["a", "b"], values_floats=[0.5, 2.0], default_float=9.0)
    assert_agrees(ML + "LabelEncoder", f32([np.nan, 1, 2]), opset=4, keys_floats=[1.0, np.nan], values_int64s=[3, 4])
    assert_agrees(ML + "OneHotEncoder", words, cats_strings=["a", "b"])
    assert_agrees(ML + "OneHotEncoder", numbers, cats_int64s=[7, 1, 0])


def test_maps():
    assert_agrees(ML + "ZipMap", ROWS, classlabels_strings=list("abcd"))
    for attrs in grid(cast_to=["TO_FLOAT", "TO_INT64"], map_form=["DENSE", "SPARSE"]):
        assert_agrees(ML + "CastMap", {3: 1.5, 0: -2.0}, max_map=5, **attrs)


def test_a_skip_longer_than_the_input_counts_no_more():
    tokens = i64([[1, 2, 3, 1, 9, 9, 2]])
    attrs = {"mode": "TF", "min_gram_length": 2, "max_gram_length": 2, "ngram_counts": [0, 0], "ngram_indexes": [0]}
    (counts,) = ours("TfIdfVectorizer", tokens, max_skip_count=2**31, pool_int64s=[1, 2], **attrs)
    assert counts.tolist() == [[3]]
