"""Ops that give each number or string the number of its bucket."""

import numpy as np

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.ir.ops import HASH_BUCKET
from compiler.passes.rewriter import Rewriter
from compiler.passes.translate.operands import cast, dtype_of, require
from compiler.passes.translate.sizes import along
from compiler.passes.translate.translator import Results, translates


@translates("StringToHashBucketFast")
def hash_bucket(b: Rewriter, x: Value, *, num_buckets: int) -> Value:
    """ONNX has no hash, so this is an op of our own. It runs on numpy, and cannot be exported."""
    require(num_buckets > 0, f"its num_buckets cannot be {num_buckets}")
    return b.op(HASH_BUCKET, x, buckets=num_buckets)


@translates("Bucketize")
def bucketize(b: Rewriter, x: Value, *, boundaries: tuple[float, ...]) -> Value:
    """Counts the boundaries that the number is not below."""
    require(list(boundaries) == sorted(boundaries), "its boundaries are not sorted")
    x = x if dtype_of(x) is DType.DOUBLE else cast(b, x, DType.FLOAT)
    return _count(b, b.op("Not", b.op("Less", along(b, x, 1), np.array(boundaries, dtype_of(x).numpy))))


@translates("BoostedTreesBucketize")
def bucketize_features(b: Rewriter, features: list[Value], boundaries: list[Value]) -> Results:
    """Counts the boundaries below each number, but for the last, which only closes the last bucket."""
    pairs = zip(features, boundaries, strict=True)
    return [_count(b, b.op("Less", b.op("Slice", limits, [0], [-1]), along(b, x, 1))) for x, limits in pairs]


def _count(b: Rewriter, flags: Value) -> Value:
    return b.op("ReduceSum", cast(b, flags, DType.INT32), [-1], keepdims=0)
