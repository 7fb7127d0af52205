import numpy as np
from scipy import stats

from tests.support.tensorflow_cases import BACKENDS, case, each, f32, fixed, translated

SHAPE = [40, 50]
DRAWS = [
    case("RandomUniform", SHAPE, dtype="float32", seed=1),
    case("RandomUniform", SHAPE, dtype="half", seed=1),
    case("RandomStandardNormal", SHAPE, dtype="float64", seed=1),
    case("RandomStandardNormal", SHAPE, dtype="bfloat16", seed=1),
    case("TruncatedNormal", SHAPE, dtype="float32", seed=1),
    case("RandomUniformInt", SHAPE, -3, 4, seed=1),
    case("Multinomial", f32([[0, 2, -np.inf, 1]]), fixed(2000), seed=1, output_dtype="int32"),
    case("RandomShuffle", np.arange(2000).reshape(-1, 2), seed=1),
]


def drawn(case, dynamic=False, **options):
    return translated(case.graph_def(dynamic)).run(case.feeds, **options).outputs["op"]


@each(DRAWS)
def test_has_tensorflows_distribution(case):
    (want,) = case.expected
    for dynamic in (False, True):
        got = drawn(case, dynamic)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        got, sample = got.astype(float).ravel(), want.astype(float).ravel()
        assert stats.ks_2samp(got, sample).pvalue > 1e-3
        if want.dtype.kind == "i":
            assert set(got) == set(sample)


@each(DRAWS)
def test_depends_on_the_seed_and_not_on_the_backend(case):
    first, second = (drawn(case, backend=backend) for backend in BACKENDS)
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, drawn(case, seed=1))


def test_truncated_normal_rejects_and_does_not_clip():
    assert 1.9 < np.abs(drawn(DRAWS[4])).max() < 2


def test_a_shuffle_keeps_rows_whole():
    rows = drawn(DRAWS[-1])
    assert (rows[:, 1] == rows[:, 0] + 1).all()


def test_a_scalar_can_be_drawn():
    assert drawn(case("RandomUniform", [], dtype="float32")).shape == ()
