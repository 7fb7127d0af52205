"""Layer normalization, which exporters spell out for opsets before 17, and TensorFlow always does."""

import math

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.node import Node
from compiler.ir.types import TensorType
from compiler.passes.fuse.scalars import exactly, wrong_scalar
from compiler.passes.operands import broadcasts_into, integers, is_shared, new_weight, normalized_axes, weight_of
from compiler.passes.patterns import Constant, Match, Op, Pattern, Variable
from compiler.passes.rewriter import Rewriter
from compiler.passes.rule import Declined, Outcome, rule

_X, _SCALE, _BIAS = Variable("x"), Constant("scale"), Constant("bias")
_MEAN = Op("ReduceMean", _X)


def _squared(x: Pattern) -> Pattern:
    return Op("Pow", x, Constant("2")) | Op("Mul", x, x)


def _multiplied_out(factor: Pattern) -> Pattern:
    """As TensorFlow's batch_normalization writes it: x * factor + (bias - mean * factor)."""
    negated = Op("Mul", -_MEAN, factor)
    return Op("Mul", _X, factor) + ((_BIAS - Op("Mul", _MEAN, factor)) | (negated + _BIAS) | negated)


_CENTERED = _X - _MEAN
_VARIANCE = Op("ReduceMean", _squared(_CENTERED))
# TensorFlow's moments takes away the square of what rounding has left of the mean, which is 0 in exact arithmetic.
_CORRECTED = Op("Max", _VARIANCE - _squared(Op("ReduceMean", _CENTERED)), Constant("0"))
_GUARDED = (_VARIANCE | _CORRECTED) + Constant("epsilon")
_DEVIATION = Op("Sqrt", _GUARDED)
_INVERSE = Op("Reciprocal", _DEVIATION) | (Constant("1") / _DEVIATION) | Op("Pow", _GUARDED, Constant("-0.5"))
_UNBIASED = (
    (_CENTERED / _DEVIATION * _SCALE)
    | (_SCALE * _CENTERED / _DEVIATION)
    | (_CENTERED * _INVERSE * _SCALE)
    | (_CENTERED / _DEVIATION)
    | (_CENTERED * _INVERSE)
)
_FORMS = (_UNBIASED + _BIAS) | _UNBIASED | _multiplied_out(_INVERSE * _SCALE) | _multiplied_out(_INVERSE)
_NUMBERS = {"2": exactly(2), "1": exactly(1), "0": exactly(0), "-0.5": exactly(-0.5), "epsilon": None}


@rule("Add", "Mul", "Div")
def fuse_layer_norm(b: Rewriter, root: Node) -> Outcome:
    """(x - mean(x)) / Sqrt(mean((x - mean(x)) ** 2) + epsilon) * scale + bias -> LayerNormalization(x, scale, bias)

    Both means must run over the same last axes and keep them. The scale and bias are optional, and must vary only
    along those axes. Only f32 is fused, since that is what LayerNormalization computes in: it would lose the digits of
    an f64 model, and hide the overflows of an f16 one.
    """
    if (match := _FORMS.find(b, root)) is None:
        return None
    x, means = match.values["x"], [node for node in match.nodes if node.op == "ReduceMean"]
    axes = _reduced_axes(b, means[0], x)
    sizes = None if axes is None or x.shape is None else TensorType(shape=x.shape[axes[0] :]).static_shape
    if sizes is not None and _goes_on(b, root, match, sizes):
        return None
    if reason := _wrong_means(b, x, means) or wrong_scalar(b, match, _NUMBERS):
        return Declined(reason)
    if x.dtype is not DType.FLOAT:
        return Declined(f"{x.name!r} is {x.type}, but LayerNormalization would compute in f32")
    if sizes is None or 0 in sizes:
        return Declined(f"{x.name!r} is {x.type}, and LayerNormalization needs a scale for each normalized element")
    scale, bias = match.values.get("scale"), match.values.get("bias")
    for weight in filter(None, (scale, bias)):
        if not _fits(weight, x, sizes):
            return Declined(f"{weight.name!r} is {weight.type}, so it does not lie along the normalized axes")
    if shared := match.needed_elsewhere(b):
        return Declined(f"{shared.name!r} is also needed outside the layer norm")
    epsilon = float(np.asarray(b.array(match.values["epsilon"])).item())
    b.budget.spend(2 * DType.FLOAT.numpy.itemsize * math.prod(sizes))
    count = len({node.id for node in match.nodes})
    b.because(
        f"{count} nodes, ending at {root.name!r}, normalize {x.name!r} over axes {axes} with epsilon {epsilon:g}."
    )
    full_scale = b.constant(np.ones(sizes, np.float32)) if scale is None else _spread(b, scale, sizes)
    full_bias = None if bias is None else _spread(b, bias, sizes)
    return b.op("LayerNormalization", x, full_scale, full_bias, axis=-len(sizes), epsilon=epsilon)


def _reduced_axes(b: Rewriter, mean: Node, x: Value) -> list[int] | None:
    if x.rank is None:
        return None
    axes = [] if (given := b.optional(mean, 1)) is None else integers(b, given)
    if axes == [] and not mean.attrs.get("noop_with_empty_axes"):
        axes = list(range(x.rank))
    return sorted(normalized_axes(axes, x.rank) or ()) or None


def _wrong_means(b: Rewriter, x: Value, means: list[Node]) -> str | None:
    first = _reduced_axes(b, means[0], x)
    for mean in means:
        axes = _reduced_axes(b, mean, x)
        if not b.attrs(mean)["keepdims"]:
            return f"{mean.name!r} has keepdims=0, so its result is broadcast along other axes than it reduced"
        if axes is None or x.rank is None:
            return f"it is not known which axes of {x.name!r} the mean {mean.name!r} runs over"
        if axes != first:
            return f"{means[0].name!r} runs over axes {first}, but {mean.name!r} over {axes}"
        if axes != list(range(axes[0], x.rank)):
            return f"{mean.name!r} runs over axes {axes}, which are not the last ones of {x.type}"
    return None


def _goes_on(b: Rewriter, root: Node, match: Match, sizes: tuple[int, ...]) -> bool:
    """Whether the next node applies a scale or bias, so that the rule will match more there."""
    result = b.value(root.outputs[0])
    users = [] if is_shared(result) or "bias" in match.values else b.graph.users(result.id)
    if not users or users[0].parent != root.parent or users[0].op not in ("Add", "Mul"):
        return False
    upstream = len(b.matched)
    longer = _FORMS.find(b, users[0])
    del b.matched[upstream:]  # a replacement that waited for what comes after it could close a cycle
    if longer is None or root not in longer.nodes:
        return False
    weights = [longer.values[name] for name in ("scale", "bias") if name in longer.values]
    return all(_fits(weight, match.values["x"], sizes) for weight in weights)


def _fits(weight: Value, x: Value, sizes: tuple[int, ...]) -> bool:
    return broadcasts_into(weight.shape, (1,) * ((x.rank or 0) - len(sizes)) + sizes)


def _spread(b: Rewriter, weight: Value, sizes: tuple[int, ...]) -> Value:
    """With exactly the normalized shape, which is all that some runtimes take."""
    tensor = weight_of(b, weight)
    if tensor is None or tensor.shape == sizes:
        return weight
    data = np.broadcast_to(tensor.array.reshape(tensor.shape[-len(sizes) :]), sizes)
    return new_weight(b, weight, data.copy(), "spread")
