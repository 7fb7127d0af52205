"""Random ops. The runtime draws the values, so they have TensorFlow's distribution but not its numbers."""

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, dtype_of, int64, known_int
from compiler.passes.translate.sizes import size_of, vector
from compiler.passes.translate.translator import translates

SEEDS = ("seed", "seed2")
# The chance that all are rejected is 2e-11.
_TRUNCATED_NORMAL_DRAWS = 8


def _drawn(b: Rewriter, op: str, shape: Value, dtype: DType) -> Value:
    sizes = b.array(shape)
    if sizes is not None and sizes.size:
        return b.op(op, shape=sizes.ravel().tolist(), dtype=dtype)
    return b.op(f"{op}Like", b.op("ConstantOfShape", int64(b, shape)), dtype=dtype)


@translates("RandomUniform", ignores=SEEDS)
def random_uniform(b: Rewriter, shape: Value, *, dtype: DType) -> Value:
    """Uniform from 0 to 1."""
    return _drawn(b, "RandomUniform", shape, dtype)


@translates("RandomStandardNormal", ignores=SEEDS)
def random_normal(b: Rewriter, shape: Value, *, dtype: DType) -> Value:
    """Normal, with mean 0 and deviation 1."""
    return cast(b, _drawn(b, "RandomNormal", shape, DType.FLOAT if dtype is DType.BFLOAT16 else dtype), dtype)


@translates("RandomUniformInt", ignores=SEEDS)
def random_uniform_int(b: Rewriter, shape: Value, low: Value, high: Value) -> Value:
    """low + floor(uniform * (high - low))"""
    span = cast(b, high, DType.DOUBLE) - cast(b, low, DType.DOUBLE)
    offset = b.op("Floor", _drawn(b, "RandomUniform", shape, DType.DOUBLE) * span)
    return cast(b, b.op("Min", cast(b, offset, DType.INT64) + int64(b, low), int64(b, high) - 1), dtype_of(low))


@translates("TruncatedNormal", ignores=SEEDS)
def truncated_normal(b: Rewriter, shape: Value, *, dtype: DType) -> Value:
    """Draws several normal values for each element, and takes the first that lies within two deviations."""
    stacked = vector(b, [_TRUNCATED_NORMAL_DRAWS, int64(b, shape)])
    draws = _drawn(b, "RandomNormal", stacked, DType.DOUBLE if dtype is DType.DOUBLE else DType.FLOAT)
    first = b.op("ArgMax", cast(b, b.op("Less", b.op("Abs", draws), 2), DType.INT32), axis=0)
    return cast(b, b.op("Clip", b.op("Squeeze", b.op("GatherElements", draws, first), [0]), -2, 2), dtype)


@translates("Multinomial", ignores=SEEDS)
def multinomial(b: Rewriter, logits: Value, samples: Value, *, output_dtype: DType = DType.INT64) -> Value:
    """ONNX's Multinomial also takes logits."""
    return b.op("Multinomial", logits, sample_size=known_int(b, samples), dtype=output_dtype)


@translates("RandomShuffle", ignores=SEEDS)
def random_shuffle(b: Rewriter, x: Value) -> Value:
    """Sorts the rows by random keys."""
    if x.rank == 0:
        return x
    rows = vector(b, [size_of(b, x, 0)])
    _, order = b.node("TopK", [_drawn(b, "RandomUniform", rows, DType.DOUBLE), rows], outputs=2)
    return b.op("Gather", x, order)
