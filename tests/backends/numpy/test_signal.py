import pytest

from tests.backends.numpy.one_node import assert_agrees, f32, floats, grid, i64


@pytest.mark.parametrize("parts", [1, 2])
def test_fourier_transforms(parts):
    x = floats(2, 6, 5, parts)
    for length in (None, i64(4), i64(9)):
        for attrs in grid(inverse=[0, 1]):
            assert_agrees("DFT", x, length, i64(1), **attrs)
            assert_agrees("DFT", x, length, **attrs)
    assert_agrees("DFT", x, opset=17)


def test_short_time_fourier_transform():
    for onesided in (0, 1):
        assert_agrees("STFT", floats(2, 50, 1), i64(5), floats(16), onesided=onesided)
        assert_agrees("STFT", floats(2, 50), i64(7), None, i64(8), onesided=onesided)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op):
    for attrs in grid(periodic=[0, 1], output_datatype=[1, 11]):
        assert_agrees(op, i64(11), **attrs)


@pytest.mark.parametrize("bands", [8, 40])
def test_mel_weights(bands):
    assert_agrees("MelWeightMatrix", i64(bands), i64(256), i64(16000), f32(60), f32(7600))
