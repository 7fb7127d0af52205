"""Hashing and bucketing, against TensorFlow."""

import numpy as np

from tests.support.tensorflow_cases import assert_translates, case, each, f32, floats, i32, ints, tf

# The hash has a formula of its own for each of several ranges of lengths.
TEXTS = np.array(["".join(map(chr, ints(length, low=1, high=126))) for length in range(200)] + ["é€", "ü" * 50], object)
NUMBERS = f32([-5, -1, 0, 0.5, 2, 7, np.nan, np.inf])


def searched(features, boundaries):
    """TensorFlow no longer has the kernel of BoostedTreesBucketize."""
    pairs = zip(features, boundaries, strict=True)
    return [tf.minimum(tf.searchsorted(limits, x), len(limits) - 1) for x, limits in pairs]


CASES = [
    case("StringToHashBucketFast", TEXTS.reshape(2, -1), num_buckets=2**63 - 1),
    case("StringToHashBucketFast", TEXTS[5, ...], num_buckets=10),
    case("Bucketize", NUMBERS.reshape(2, 4), boundaries=[-1.0, 0.5, 0.5, 3.0]),
    case("Bucketize", i32([0, 1, 2**24 + 3]), boundaries=[0.5, 2.0**24 + 4]),
    case("Bucketize", np.array([0.1, 0.11]), boundaries=[0.1]),
    case("Bucketize", NUMBERS, boundaries=[]),
    case(
        "BoostedTreesBucketize",
        (NUMBERS, floats(8), floats(8)),
        (f32([-1, 0.5, 3]), f32([0]), f32([2, 7])),
        answer=searched,
    ),
]


@each(CASES)
def test_bucket(case):
    assert_translates(case)
