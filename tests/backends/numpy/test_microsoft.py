import numpy as np
import pytest

from tests.backends.numpy.one_node import assert_agrees, floats, grid, i64, integers, ours, refused

BATCH, LENGTH, WIDTH, HEADS = 2, 5, 8, 2
X = floats(BATCH, LENGTH, WIDTH)
MASKS = [
    None,
    np.int32([5, 3]),
    np.int32([5, 4, 0, 0]),
    np.int32([[1, 1, 0, 1, 1], [1, 1, 1, 0, 0]]),
    np.int32(np.tri(LENGTH, k=1)[None].repeat(BATCH, 0)),
]


def test_activations():
    assert_agrees("com.microsoft::Gelu", X)
    assert_agrees("com.microsoft::QuickGelu", X)
    assert_agrees("com.microsoft::QuickGelu", X, alpha=1.0)
    assert_agrees("com.microsoft::FastGelu", X)
    for op in ("BiasGelu", "FastGelu"):
        assert_agrees(f"com.microsoft::{op}", X, floats(WIDTH))


def test_half_floats_keep_their_type():
    assert ours("com.microsoft::BiasGelu", X.astype(np.float16), floats(WIDTH, dtype=np.float16))[0].dtype == np.float16


def test_fused_products():
    operands = floats(3, 4), floats(5, 4), floats(5)
    for activation in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"):
        assert_agrees("com.microsoft::FusedGemm", *operands, transB=1, alpha=0.5, activation=activation)
    for activation in ("LeakyRelu", "Elu", "ThresholdedRelu", "HardSigmoid"):
        parameters = {"activation_alpha": 0.3, "activation_beta": 0.6}
        assert_agrees("com.microsoft::FusedGemm", *operands, transB=1, activation=activation, **parameters)
    for attrs in grid(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1], transBatchB=[0, 1]):
        assert_agrees("com.microsoft::FusedMatMul", floats(3, 3, 3, 3), floats(3, 3, 3, 3, seed=1), alpha=0.3, **attrs)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [("Relu", None), ("Tanh", None), ("LeakyRelu", [0.2]), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.3, 0.4])],
)
def test_fused_conv(activation, parameters):
    for addend in (None, floats(1, 4, 5, 5)):
        inputs = floats(1, 2, 5, 5), floats(4, 2, 3, 3), floats(4), addend
        assert_agrees(
            "com.microsoft::FusedConv", *inputs, pads=[1] * 4, activation=activation, activation_params=parameters
        )


def test_rms_norm_with_a_skip():
    gamma, bias = (floats(WIDTH, seed=seed) for seed in range(2))
    for skip in (floats(BATCH, LENGTH, WIDTH, seed=1), floats(LENGTH, WIDTH)):
        assert_agrees("com.microsoft::SkipSimplifiedLayerNormalization", X, skip, gamma, bias, outputs=[1, 0, 0, 1])
    assert "mean" in refused("com.microsoft::SkipSimplifiedLayerNormalization", X, X, gamma, outputs=2)


def test_embedding_with_layer_norm():
    ids, segment_ids, positions = (
        integers(BATCH, LENGTH, low=0, high=2, seed=seed, dtype=np.int32) for seed in range(3)
    )
    words, places, segments, affine = floats(9, WIDTH), floats(7, WIDTH), floats(2, WIDTH), (floats(WIDTH), X[0, 0])
    op = "com.microsoft::EmbedLayerNormalization"
    assert_agrees(op, ids, segment_ids, words, places, segments, *affine, MASKS[3], outputs=3)
    assert_agrees(op, ids, None, words, places, None, *affine, None, positions, outputs=2)


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    for attrs in grid(unidirectional=[0, 1], scale=[None, 0.2], mask_filter_value=[None, -1.0]):
        inputs = X, floats(WIDTH, 3 * WIDTH) / 3, floats(3 * WIDTH), mask, None, floats(1, HEADS, LENGTH, LENGTH)
        assert_agrees("com.microsoft::Attention", *inputs, num_heads=HEADS, **attrs)


def test_attention_with_left_padding_a_past_or_narrow_values():
    weights, past = (floats(WIDTH, 3 * WIDTH) / 3, floats(3 * WIDTH)), floats(2, BATCH, HEADS, 3, WIDTH // HEADS)
    op = "com.microsoft::Attention"
    assert_agrees(op, X, *weights, np.int32([5, 4, 1, 2]), num_heads=HEADS)
    assert_agrees(op, X, *weights, None, past, outputs=2, num_heads=HEADS, unidirectional=1)
    assert_agrees(op, X, floats(WIDTH, 16), floats(16), num_heads=HEADS, qkv_hidden_sizes=[6, 6, 4])
    assert "do_rotary" in refused(op, X, *weights, num_heads=HEADS, do_rotary=1)


@pytest.mark.parametrize("mask", [MASKS[0], MASKS[1], MASKS[3], MASKS[4]])
def test_multi_head_attention(mask):
    key, value = floats(BATCH, LENGTH, WIDTH, seed=1), floats(BATCH, LENGTH, 4)
    for attrs in grid(unidirectional=[0, 1], scale=[None, 0.2]):
        inputs = X, key, value, floats(2 * WIDTH + 4), mask, floats(BATCH, HEADS, LENGTH, LENGTH)
        assert_agrees("com.microsoft::MultiHeadAttention", *inputs, num_heads=HEADS, **attrs)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention_over_other_keys(unidirectional):
    key, value = (floats(BATCH, HEADS, 7, WIDTH // HEADS, seed=seed) for seed in range(2))
    op, attrs = "com.microsoft::MultiHeadAttention", {"num_heads": HEADS, "unidirectional": unidirectional}
    assert_agrees(op, X, key, value, floats(3 * WIDTH), num_heads=HEADS)
    assert_agrees(op, X, floats(BATCH, 7, WIDTH), floats(BATCH, 7, WIDTH, seed=1), num_heads=HEADS)
    assert_agrees(op, X, X, X, None, None, None, key, value, outputs=3, **attrs)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    op, caches = "com.microsoft::RotaryEmbedding", (floats(9, 2), floats(9, 2, seed=1))
    for positions in (i64([3]), integers(BATCH, LENGTH, low=0, high=9)):
        assert_agrees(op, X, positions, *caches, interleaved=interleaved)
        assert_agrees(op, X, positions, *caches, interleaved=interleaved, num_heads=1, rotary_embedding_dim=4)
        assert_agrees(op, floats(BATCH, 3, LENGTH, 4), positions, *caches, interleaved=interleaved)


@pytest.mark.parametrize(("steps", "lengths", "past"), [(5, [5, 5], 0), (1, [4, 4], 3), (1, [2, 5], 8), (3, [7], 4)])
@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention(steps, lengths, past, packed):
    batch, size = len(lengths), 16
    tokens = [floats(batch, steps, heads * size, seed=seed) for seed, heads in enumerate([4, 2, 2])]
    tokens = [np.concatenate(tokens, 2), None, None] if packed else tokens
    pasts = [floats(batch, 2, past, size, seed=seed) for seed in range(2)]
    counts = np.int32(lengths) - 1, np.int32(max(lengths))
    caches = floats(9, size // 2), floats(9, size // 2, seed=1)
    op, heads = "com.microsoft::GroupQueryAttention", {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    for attrs in grid(local_window_size=[None, 2], softcap=[None, 1.5], scale=[None, 0.1]):
        assert_agrees(op, *tokens, *pasts, *counts, **heads, **attrs)
    for interleaved in (0, 1):
        assert_agrees(op, *tokens, *pasts, *counts, *caches, **heads, do_rotary=1, rotary_interleaved=interleaved)
