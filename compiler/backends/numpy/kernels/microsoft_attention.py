"""The attention ops of the domain com.microsoft. Inside, queries, keys and values are [batch, heads, time, size]."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_size, require, scalar
from compiler.backends.numpy.kernels.activations import softmax
from compiler.backends.numpy.kernels.linear import matmul
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


def _split_heads(x: Array, heads: int) -> Array:
    batch, length, width = x.shape
    return x.reshape(batch, length, heads, width // heads).swapaxes(1, 2)


def _merge_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def _visible(mask: Array, batch: int, keys: int) -> Array:
    """The mask holds the end of each item's keys, or the ends and then the starts, or a flag for each key."""
    if mask.ndim == 1:
        require(len(mask) in (batch, 2 * batch), "a mask of lengths needs one or two numbers for each item")
        starts = mask[batch:, None] if len(mask) > batch else 0
        mask = (np.arange(keys) < mask[:batch, None]) & (np.arange(keys) >= starts)
    if mask.ndim > 3:
        raise NotImplementedError("its kernel does not implement masks of rank 4")
    return (mask[:, None, None] if mask.ndim == 2 else mask[:, None]) > 0


def _attend(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    bias: Array | None,
    *,
    scale: float,
    past: int | None,
    penalty: float,
) -> Array:
    """In causal attention, `past` counts the keys that come before the first query. Otherwise it is None."""
    scores = matmul(query, key.mT) * (scale or 1 / math.sqrt(query.shape[-1]))
    batch, _, queries, keys = scores.shape
    if bias is not None:
        scores += bias
    if mask is not None:
        scores += np.where(_visible(mask, batch, keys), 0, penalty).astype(scores.dtype)
    if past is not None:
        scores = np.where(np.tri(queries, keys, past, bool), scores, -np.inf)
    return _merge_heads(matmul(softmax(scores), value))


@kernel("com.microsoft::Attention", widens=True)
def attention(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: Array | None = None,
    attention_bias: Array | None = None,
    past_sequence_length: None = None,
    *,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    past_present_share_buffer: Literal[0] = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    rotary_embedding_dim: Literal[0] = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
    output_count: int,
) -> tuple[Array, Array | None]:
    projected = matmul(x, weights) if bias is None else matmul(x, weights) + bias
    parts = np.split(projected, np.cumsum(qkv_hidden_sizes[:2]) if qkv_hidden_sizes else 3, -1)
    query, key, value = (_split_heads(part, num_heads) for part in parts)
    if past is not None:
        key, value = np.concatenate([past[0], key], 2), np.concatenate([past[1], value], 2)
    earlier = key.shape[2] - query.shape[2] if unidirectional else None
    y = _attend(query, key, value, mask, attention_bias, scale=scale, past=earlier, penalty=mask_filter_value)
    return y, np.stack([key, value]) if output_count > 1 else None


@kernel("com.microsoft::MultiHeadAttention", widens=True)
def multi_head_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    past_sequence_length: None = None,
    cache_indirection: None = None,
    *,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Array, Array, Array]:
    def heads(x: Array, start: int) -> Array:
        if x.ndim == 4:  # keys and values of an encoder come projected and split
            return x
        return _split_heads(x if bias is None else x + bias[start : start + x.shape[-1]], num_heads)

    if key is None or value is None:
        raise NotImplementedError("its kernel does not implement packed queries, keys and values")
    query, key, value = heads(query, 0), heads(key, query.shape[-1]), heads(value, 2 * query.shape[-1])
    if unidirectional and key.shape[2] != query.shape[2]:
        raise NotImplementedError("causal attention is not defined for keys and queries of different lengths")
    if past_key is not None and past_value is not None:
        key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
    earlier = (0 if past_key is None else past_key.shape[2]) if unidirectional else None
    y = _attend(query, key, value, mask, attention_bias, scale=scale, past=earlier, penalty=mask_filter_value)
    return y, key, value


@kernel("com.microsoft::RotaryEmbedding", widens=True)
def rotary_embedding(
    x: Array,
    position_ids: Array,
    cos_cache: Array,
    sin_cache: Array,
    *,
    interleaved: int = 0,
    is_packed_batching: Literal[0] = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: Literal[1] = 1,
) -> Array:
    rotated = rotary_embedding_dim or 2 * cos_cache.shape[1]
    heads = x if x.ndim == 4 else _split_heads(x, num_heads or x.shape[-1] // rotated)
    require(rotated <= heads.shape[-1], "rotary_embedding_dim is larger than a head")
    if position_ids.size == 1:  # the position of the first step
        position_ids = position_ids.reshape(1, 1) + np.arange(heads.shape[2])
    cos, sin = (cache[position_ids, : rotated // 2][:, None] for cache in (cos_cache, sin_cache))
    real, imaginary = np.arange(rotated).reshape(-1, 2).T if interleaved else np.arange(rotated).reshape(2, -1)
    y = heads.copy()
    y[..., real] = heads[..., real] * cos - heads[..., imaginary] * sin
    y[..., imaginary] = heads[..., real] * sin + heads[..., imaginary] * cos
    return y if x.ndim == 4 else _merge_heads(y)


@kernel("com.microsoft::GroupQueryAttention", widens=True)
def group_query_attention(
    query: Array,
    key: Array | None,
    value: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    last_positions: Array,
    total_length: Array,
    cos_cache: Array | None = None,
    sin_cache: Array | None = None,
    *,
    do_rotary: int = 0,
    kv_num_heads: int,
    local_window_size: int = -1,
    num_heads: int,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: Literal[-1, 0] = -1,
    softcap: float = 0.0,
) -> tuple[Array, Array, Array]:
    """Causal attention in which several heads share keys and values. Each item's new ones follow its own past."""
    if key is None or value is None:
        packed = _split_heads(query, num_heads + 2 * kv_num_heads)
        query, key, value = np.split(packed, [num_heads, num_heads + kv_num_heads], 1)
    else:
        query = _split_heads(query, num_heads)
        key, value = _split_heads(key, kv_num_heads), _split_heads(value, kv_num_heads)
    batch, _, steps, size = query.shape
    lengths = last_positions.reshape(batch, 1) + 1
    # In a first prompt there is no past, and a short item is padded at its end.
    positions = np.arange(steps) + (lengths - steps) * (scalar(total_length) != steps)
    require((positions >= 0).all(), "an item is shorter than its new tokens")
    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise ValueError("do_rotary needs the two caches")
        query, key = (
            rotary_embedding(x, positions, cos_cache, sin_cache, interleaved=rotary_interleaved) for x in (query, key)
        )
    capacity = max(scalar(total_length), 0 if past_key is None else past_key.shape[2])
    keys, values = _cached(past_key, key, positions, capacity), _cached(past_value, value, positions, capacity)
    grouped = query.reshape(batch, kv_num_heads, num_heads // kv_num_heads, steps, size)
    scores = matmul(grouped, keys[:, :, None].mT) * (scale or 1 / math.sqrt(size))
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    ages = np.minimum(positions, lengths - 1)[:, None, None, :, None] - np.arange(capacity)
    visible = (ages >= 0) & (ages < (local_window_size if local_window_size > 0 else capacity))
    y = matmul(softmax(np.where(visible, scores, -np.inf)), values[:, :, None])
    return _merge_heads(y.reshape(query.shape)), keys, values


def _cached(past: Array | None, new: Array, positions: Array, capacity: int) -> Array:
    batch, heads, _, size = new.shape
    check_size((batch, heads, capacity, size), new.dtype)
    cache = np.zeros((batch, heads, capacity, size), new.dtype)
    for item, places in enumerate(positions):
        if past is not None:
            cache[item, :, : places[0]] = past[item, :, : places[0]]
        cache[item][:, places] = new[item]
    return cache
