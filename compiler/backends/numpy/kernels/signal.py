"""Fourier transforms and their windows. ONNX holds a complex number in a last axis of size 2."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from compiler.backends.numpy.arrays import axis_of, check_size, dtype_of, require, scalar
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array

_COMPLEX = np.dtype(np.complex128)


def _numbers(x: Array) -> Array:
    require(x.shape[-1] in (1, 2), "the last axis must have size 1 for real numbers, or 2 for complex ones")
    return (x if x.shape[-1] == 1 else np.ascontiguousarray(x).view(np.result_type(x, np.complex64)))[..., 0]


def _forward(signal: Array, length: int, axis: int, onesided: int) -> Array:
    require(not (onesided and signal.dtype.kind == "c"), "a one-sided transform needs a real signal")
    return np.fft.rfft(signal, length, axis) if onesided else np.fft.fft(signal, length, axis)


@kernel("DFT", widens=True)
def dft(x: Array, dft_length: Array | None = None, axis: Array | int = -2, *, inverse: int, onesided: int) -> Array:
    signal, chosen = _numbers(x), axis_of(scalar(axis), x.ndim)
    size = signal.shape[chosen]
    length = scalar(dft_length) if dft_length is not None else 2 * (size - 1) if inverse and onesided else size
    check_size((*signal.shape[:chosen], length, *signal.shape[chosen + 1 :]), _COMPLEX)
    if inverse and onesided:
        return np.fft.irfft(signal, length, chosen)[..., None]
    result = np.fft.ifft(signal, length, chosen) if inverse else _forward(signal, length, chosen, onesided)
    return np.stack([result.real, result.imag], -1)


@kernel("STFT", widens=True)
def stft(
    x: Array, frame_step: Array, window: Array | None = None, frame_length: Array | None = None, *, onesided: int
) -> Array:
    """In 64 bits. In 32, a faint bin often cancels to exactly zero, and a model that takes its phase gets 0 / 0."""
    parts = x if x.ndim == 3 else x[..., None]  # PyTorch exports a real signal without its last axis
    signal = _numbers(parts.astype(np.float64))
    length = scalar(frame_length) if frame_length is not None else signal.shape[1] if window is None else len(window)
    require(scalar(frame_step) > 0, "frame_step must be positive")
    frames = sliding_window_view(signal, length, 1)[:, :: scalar(frame_step)]
    check_size(frames.shape, _COMPLEX)
    result = _forward(frames if window is None else frames * window, length, -1, onesided)
    return np.stack([result.real, result.imag], -1)


def _cosine_window(size: Array, periodic: int, output_datatype: int, coefficients: Sequence[float]) -> Array:
    count = scalar(size)
    check_size((len(coefficients), count), np.dtype(np.float64))
    angles = np.arange(count) * (2 * np.pi) / (count if periodic else count - 1)
    terms = [coefficient * np.cos(order * angles) for order, coefficient in enumerate(coefficients)]
    return np.sum(terms, 0).astype(dtype_of(output_datatype))


@kernel("HannWindow")
def hann_window(size: Array, *, output_datatype: int, periodic: int) -> Array:
    return _cosine_window(size, periodic, output_datatype, (0.5, -0.5))


@kernel("HammingWindow")
def hamming_window(
    size: Array, *, output_datatype: int, periodic: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Array:
    """The defaults are the constants of opset 17. Opset 29 has attributes for them, with other defaults."""
    return _cosine_window(size, periodic, output_datatype, (alpha, -beta))


@kernel("BlackmanWindow")
def blackman_window(size: Array, *, output_datatype: int, periodic: int) -> Array:
    return _cosine_window(size, periodic, output_datatype, (0.42, -0.5, 0.08))


@kernel("MelWeightMatrix", widens=True)
def mel_weight_matrix(
    bands: Array, dft_length: Array, sample_rate: Array, lower_hertz: Array, upper_hertz: Array, *, output_datatype: int
) -> Array:
    count, length = scalar(bands), scalar(dft_length)
    check_size((length // 2 + 1, count + 2), np.dtype(np.float64))
    lower, upper = (np.log10(1 + scalar(hertz) / 700) for hertz in (lower_hertz, upper_hertz))
    hertz = 700 * (10 ** (lower + np.arange(count + 2) * (upper - lower) / (count + 2)) - 1)
    edges = (length + 1) * hertz // scalar(sample_rate)
    start, peak, end, bins = edges[:-2], edges[1:-1], edges[2:], np.arange(length // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - start) / (peak - start), (end - bins) / (end - peak))
    return np.where(bins == peak, 1, np.maximum(slopes, 0)).astype(dtype_of(output_datatype))
