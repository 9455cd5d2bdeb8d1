"""A layer in integers, against the same product in NumPy."""

import numba
import numpy as np
import pytest

from adaptive.compiler.arrays import round_up
from adaptive.compiler.simd import pointer
from adaptive.dsp.layers import OUTPUT_MULTIPLE, dense, new_layer


@numba.njit
def apply(inputs, layer, out):
    dense(pointer(inputs, 0), layer, pointer(out, 0))


def through(matrix, inputs):
    out = np.full(round_up(matrix.shape[1], OUTPUT_MULTIPLE) + 1, np.nan, np.float32)
    apply(np.float32(inputs), new_layer(matrix), out)
    assert np.isnan(out[-1])
    return out[: matrix.shape[1]]


@pytest.mark.parametrize("level", [1e-20, 1, 1e20])
@pytest.mark.parametrize(("inputs", "outputs"), [(4, 1), (96, 288), (260, 130)])
def test_the_error_is_that_of_eight_bits(inputs, outputs, level):
    rng = np.random.default_rng(inputs)
    matrix, x = rng.standard_normal((inputs + 1, outputs)), level * rng.standard_normal(inputs)
    matrix[-1] *= level
    half_step = abs(matrix[:-1]).max(axis=0) / 254
    assert np.all(abs(through(matrix, x) - x @ matrix[:-1] - matrix[-1]) < 2 * half_step * np.linalg.norm(x))


def test_the_greatest_sum_does_not_overflow():
    np.testing.assert_allclose(through(np.ones((2049, 3)), -np.ones(2048)), -2047, rtol=1e-5)


def test_silence_gives_the_biases():
    matrix = np.random.default_rng(0).standard_normal((9, 5), np.float32)
    np.testing.assert_array_equal(through(matrix, np.zeros(8)), matrix[-1])
