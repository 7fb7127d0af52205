"""Where the windows of a convolution or pool lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from compiler.backends.numpy.arrays import require
from compiler.backends.numpy.kernels.movement import pad_constant
from compiler.ir.tensor import Array

# Some exporters write an empty string for NOTSET.
AutoPad = Literal["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"]


@dataclass(frozen=True)
class Sweep:
    """The `count` windows along one spatial axis of length `size`, which is padded by `before` and `after`."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def widths(self) -> tuple[int, int]:
        """The padding that the windows really reach. With `ceil_mode` it may go beyond `after`."""
        return self.before, max(self.count - 1, 0) * self.stride + self.span - self.size - self.before

    def positions(self) -> Array:
        """For each window and tap, the index that it reads. One outside [0, size) is padding."""
        return np.arange(self.count)[:, None] * self.stride + np.arange(self.taps) * self.dilation - self.before


def per_axis(values: Sequence[int], count: int, name: str, least: int) -> Sequence[int]:
    """An attribute's values. Where it is not set, each is `least`."""
    require(len(values) in (0, count), f"{name} needs {count} values, but has {len(values)}")
    require(min(values, default=least) >= least, f"{name} has a value below {least}")
    return values or [least] * count


def split_padding(total: int, auto_pad: AutoPad) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def sweeps_of(
    shape: Sequence[int],
    kernel_shape: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
    auto_pad: AutoPad,
    ceil_mode: int = 0,
) -> list[Sweep]:
    rank = len(kernel_shape)
    require(auto_pad in get_args(AutoPad), f"auto_pad cannot be {auto_pad!r}")
    require(rank and len(shape) == rank + 2, f"a kernel of {rank} dimensions needs an input of rank {rank + 2}")
    kernel_shape, strides = per_axis(kernel_shape, rank, "the kernel", 1), per_axis(strides, rank, "strides", 1)
    dilations = per_axis(dilations, rank, "dilations", 1)
    pads = per_axis(pads if auto_pad in ("NOTSET", "") else (), 2 * rank, "pads", 0)
    sweeps = []
    for axis, size in enumerate(shape[2:]):
        stride, before, after = strides[axis], pads[axis], pads[axis + rank]
        span = (kernel_shape[axis] - 1) * dilations[axis] + 1
        if auto_pad.startswith("SAME"):
            count = -(-size // stride)
            before, after = split_padding(max((count - 1) * stride + span - size, 0), auto_pad)
        elif ceil_mode:
            count = -((span - size - before - after) // stride) + 1
            if (count - 1) * stride >= size + before:  # no window starts in the padding at the end
                count -= 1
        else:
            count = (size + before + after - span) // stride + 1
        require(count >= 0, f"a window of {span} does not fit an axis of {size}")
        sweeps.append(Sweep(size, kernel_shape[axis], stride, dilations[axis], before, after, count))
    return sweeps


def windows_of(x: Array, sweeps: Sequence[Sweep], fill: Any = 0) -> Array:
    """A view of shape [batch, channels, *windows, *taps]."""
    padded = pad_constant(x, [(0, 0), (0, 0), *(sweep.widths for sweep in sweeps)], fill)
    view = sliding_window_view(np.ascontiguousarray(padded), [sweep.span for sweep in sweeps], tuple(range(2, x.ndim)))
    starts = [slice(0, sweep.count * sweep.stride, sweep.stride) for sweep in sweeps]
    return view[:, :, *starts, *(slice(None, None, sweep.dilation) for sweep in sweeps)]
