"""Each rule must give a dtype and a rank, and ONNX Runtime's own result must bear them out."""

import numpy as np
import pytest

import passlens
from compiler.ir.types import as_tensor
from tests.support.facts import false_claims

S, Z = np.float32(0.5), np.uint8(1)
X, Q = "f32[2,3,8]", "u8[2,3,8]"
MICROSOFT = [
    *((op, [X], {}, 1) for op in ("Gelu", "FastGelu", "QuickGelu")),
    ("BiasGelu", [X, "f32[8]"], {}, 1),
    ("SkipLayerNormalization", [X, X, "f32[8]", "f32[8]"], {}, 1),
    ("SkipSimplifiedLayerNormalization", [X, X, "f32[8]"], {}, 1),
    ("Attention", [X, "f32[8,12]", "f32[12]"], {"num_heads": 2}, 2),
    ("Attention", [X, "f32[8,14]", "f32[14]"], {"num_heads": 2, "qkv_hidden_sizes": [4, 4, 6]}, 1),
    ("QAttention", [Q, "u8[8,24]", "f32[24]", S, S], {"num_heads": 2}, 1),
    ("MultiHeadAttention", [X, "f32[2,5,8]", "f32[2,5,4]"], {"num_heads": 2}, 1),
    (
        "GroupQueryAttention",
        ["f32[1,3,32]", "f32[1,3,16]", "f32[1,3,16]", None, None, np.int32([2]), np.int32(3)],
        {"num_heads": 2, "kv_num_heads": 1},
        3,
    ),
    ("RotaryEmbedding", [X, "i64[2,3]", "f32[9,2]", "f32[9,2]"], {}, 1),
    ("EmbedLayerNormalization", ["i32[2,3]", None, "f32[5,8]", "f32[4,8]", None, "f32[8]", "f32[8]"], {}, 3),
    ("FusedConv", ["f32[1,2,7]", "f32[4,2,3]"], {"activation": "Relu", "strides": [2]}, 1),
    ("FusedGemm", ["f32[3,2]", "f32[3,4]"], {"activation": "Relu", "transA": 1}, 1),
    ("FusedMatMul", [X, "f32[2,5,8]"], {"transB": 1}, 1),
    (
        "MatMulNBits",
        ["f32[2,3,16]", np.ones((5, 1, 8), np.uint8), np.ones(5, np.float32)],
        {"K": 16, "N": 5, "bits": 4, "block_size": 16},
        1,
    ),
    ("DynamicQuantizeMatMul", [X, "u8[8,5]", S], {}, 1),
    ("MatMulIntegerToFloat", [Q, "u8[8,5]", S, S], {}, 1),
    ("QGemm", ["u8[2,3]", S, Z, "u8[3,4]", S, Z], {}, 1),
    ("QGemm", ["u8[2,3]", S, Z, "u8[3,4]", S, Z, None, S, Z], {}, 1),
    *((op, ["u8[3,1]", S, Z, Q, S, Z, S, Z], {}, 1) for op in ("QLinearAdd", "QLinearMul")),
    *((op, [Q, S, Z, S, Z], {}, 1) for op in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool")),
    ("QLinearGlobalAveragePool", [Q, S, Z, S, Z], {"channels_last": 1}, 1),
    ("QLinearAveragePool", [Q, S, Z, S, Z], {"kernel_shape": [2]}, 1),
    ("QLinearSoftmax", [Q, S, Z, S, Z], {"opset": 13}, 1),
    ("QLinearConcat", [S, Z, Q, S, Z, Q, S, Z], {"axis": 1}, 1),
    ("QuantizeLinear", [X, S, Z], {}, 1),
    ("DequantizeLinear", [Q, S, Z], {}, 1),
]
TREE = {f"nodes_{key}": [0] for key in ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")}
TREE |= {"nodes_modes": ["LEAF"], "nodes_values": [0.0]}
LEAF = {"treeids": [0], "nodeids": [0], "ids": [0], "weights": [0.5]}
CLASSES = {"coefficients": [1.0, 2.0], "intercepts": [0.0], "classlabels_ints": [0, 1]}
ML = [
    ("Scaler", ["i64[3,2]"], {"offset": [0.0], "scale": [1.0]}, 1),
    ("Normalizer", ["f64[3,2]"], {"norm": "L1"}, 1),
    ("Imputer", ["f32[3,2]"], {"imputed_value_floats": [0.0]}, 1),
    ("LinearRegressor", ["f32[3,2]"], {"coefficients": [1.0] * 4, "targets": 2}, 1),
    ("LinearClassifier", ["f32[3,2]"], CLASSES, 2),
    ("LinearClassifier", ["f32[2]"], CLASSES, 2),
    ("ArrayFeatureExtractor", ["f32[3,4]", "i64[2]"], {}, 1),
    (
        "SVMRegressor",
        ["f32[3,2]"],
        {"coefficients": [1.0, 2.0], "rho": [0.0], "kernel_params": [1.0, 0.0, 3.0], "n_supports": 0},
        1,
    ),
    ("OneHotEncoder", ["i64[3,1]"], {"cats_int64s": [1, 2]}, 1),
    ("TreeEnsembleRegressor", ["f32[3,2]"], TREE | {f"target_{k}": x for k, x in LEAF.items()} | {"n_targets": 1}, 1),
    (
        "TreeEnsembleClassifier",
        ["f32[3,2]"],
        TREE | {f"class_{k}": x for k, x in LEAF.items()} | {"classlabels_int64s": [0, 1]},
        2,
    ),
]
CASES = [
    (f"{domain}::{op}", *rest)
    for domain, cases in (("com.microsoft", MICROSOFT), ("ai.onnx.ml", ML))
    for op, *rest in cases
]


@pytest.mark.parametrize(("op", "operands", "attrs", "outputs"), CASES, ids=[case[0] for case in CASES])
def test_types_agree_with_onnx_runtime(op, operands, attrs, outputs):
    b = passlens.Builder()
    inputs = [b.input(f"x{slot}", x) if isinstance(x, str) else x for slot, x in enumerate(operands)]
    results = b.node(op, inputs, attrs, outputs=outputs)
    compilation = passlens.load(b.finish(**{f"y{slot}": x for slot, x in enumerate(results)})).compile()
    graph = compilation.stage("infer_shapes").graph
    types = [as_tensor(graph.type_of(value)) for value in graph.main.outputs]
    assert all(type_.dtype and type_.shape for type_ in types), types
    assert false_claims(graph, compilation.run().inputs, "onnxruntime") == []
