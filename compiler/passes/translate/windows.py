"""What convolutions and pools share: the layout of their data, and the geometry of a sliding window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from compiler.errors import Unsupported
from compiler.ir.builder import Value
from compiler.ir.tensor import Array
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import chosen, require, transposed
from compiler.passes.translate.sizes import Size, if_negative, numbers, quotient, remainder, size_of, vector

CHANNELS_LAST = {"NHWC": True, "NDHWC": True, "NCHW": False, "NCDHW": False}


@dataclass(frozen=True)
class Layout:
    """Where a TensorFlow op keeps its channels. ONNX's ops have them on axis 1."""

    rank: int
    channels_last: bool

    @staticmethod
    def of(data_format: str) -> "Layout":
        return Layout(len(data_format), chosen("data_format", data_format, CHANNELS_LAST))

    @property
    def channel_axis(self) -> int:
        return self.rank - 1 if self.channels_last else 1

    @property
    def spatial_axes(self) -> range:
        return range(1, self.rank - 1) if self.channels_last else range(2, self.rank)

    def to_onnx(self, b: Rewriter, x: Value) -> Value:
        require(x.rank in (None, self.rank), f"{x.name!r} is {x.type}, but must have {self.rank} axes")
        return transposed(b, x, (0, self.rank - 1, *self.spatial_axes)) if self.channels_last else x

    def from_onnx(self, b: Rewriter, y: Value) -> Value:
        return transposed(b, y, (0, *range(2, self.rank), 1)) if self.channels_last else y

    def spatial(self, name: str, per_axis: Sequence[int]) -> list[int]:
        """The entries for the spatial axes, of an attribute that has one for every axis."""
        is_valid = len(per_axis) == self.rank and min(per_axis) > 0
        require(is_valid, f"its {name} must be {self.rank} positive numbers, but is {list(per_axis)}")
        if per_axis[0] != 1 or per_axis[self.channel_axis] != 1:
            raise Unsupported(f"its {name} {list(per_axis)} reaches across the batch or the channels")
        return [per_axis[axis] for axis in self.spatial_axes]


NHWC = Layout(4, channels_last=True)


@dataclass(frozen=True)
class Window:
    """Each list has one entry for each spatial axis."""

    kernel: Sequence[Size]
    strides: Sequence[int]
    dilations: Sequence[int]
    # The padding before and after each axis, or None for SAME, where it depends on the size.
    padding: Sequence[tuple[int, int]] | None

    @staticmethod
    def of(
        layout: Layout,
        kernel: Sequence[Size],
        strides: Sequence[int],
        padding: str,
        dilations: Sequence[int] = (),
        explicit: Sequence[int] = (),
    ) -> "Window":
        pairs: list[tuple[int, int]] | None = None
        if chosen("padding", padding, {"SAME": False, "VALID": True, "EXPLICIT": True}):
            amounts = explicit if padding == "EXPLICIT" else [0] * 2 * layout.rank
            require(len(amounts) == 2 * layout.rank and min(amounts) >= 0, "its explicit_paddings do not fit its axes")
            pairs = [(amounts[2 * axis], amounts[2 * axis + 1]) for axis in layout.spatial_axes]
            require(sum(map(sum, pairs)) == sum(amounts), "it pads the batch or the channels")
        dilations = layout.spatial("dilations", dilations or [1] * layout.rank)
        return Window(kernel, layout.spatial("strides", strides), dilations, pairs)

    def extent(self, axis: int) -> Size:
        """How far a dilated kernel reaches."""
        return (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def pads(self, b: Rewriter, sizes: Sequence[Size]) -> tuple[list[Size], list[Size]]:
        """Before and after each axis. SAME puts the odd element after."""
        if self.padding is not None:
            return [before for before, _ in self.padding], [after for _, after in self.padding]
        totals: list[Size] = []
        for axis, (size, stride) in enumerate(zip(sizes, self.strides, strict=True)):
            total = self.extent(axis) - 1
            if stride > 1 and total != 0:
                total = total - remainder(b, size - 1, stride)
            totals.append(if_negative(b, total, 0, total) if stride > 1 else total)
        befores = [quotient(b, total, 2) for total in totals]
        return befores, [total - before for total, before in zip(totals, befores, strict=True)]

    def pads_for(self, b: Rewriter, x: Value) -> tuple[list[Size], list[Size]]:
        return self.pads(b, [size_of(b, x, 2 + axis) for axis in range(len(self.kernel))])

    def onnx_attrs(self, b: Rewriter, x: Value) -> dict[str, Any] | None:
        """The attributes of an ONNX op on x, or None if they cannot express the padding."""
        befores, afters = self.pads_for(b, x)
        if (pads := numbers([*befores, *afters])) is not None:
            return {**self.unpadded_attrs, "pads": pads if any(pads) else None}
        # Runtimes get SAME wrong with dilations, or where the stride leaves gaps between windows.
        kernel = numbers(self.kernel)
        if kernel and max(self.dilations) == 1 and all(map(int.__ge__, kernel, self.strides)):
            return {**self.unpadded_attrs, "auto_pad": "SAME_UPPER"}
        return None

    @property
    def unpadded_attrs(self) -> dict[str, Any]:
        return {
            "kernel_shape": numbers(self.kernel),
            "strides": self.strides if max(self.strides) > 1 else None,
            "dilations": self.dilations if max(self.dilations) > 1 else None,
        }

    def padded(self, b: Rewriter, x: Value, fill: Array | None = None) -> Value:
        befores, afters = self.pads_for(b, x)
        pads: list[Size] = [0, 0, *befores, 0, 0, *afters]
        return x if all(amount == 0 for amount in pads) else b.op("Pad", x, vector(b, pads), fill)

    def slide(self, b: Rewriter, op: str, x: Value, *operands: Value, fill: Array | None = None, **attrs: Any) -> Value:
        """An ONNX op with this window. Padding that its attributes cannot express is done first, with `fill`."""
        window = self.onnx_attrs(b, x)
        source = x if window else self.padded(b, x, fill)
        return b.op(op, source, *operands, **(window or self.unpadded_attrs), **attrs)
