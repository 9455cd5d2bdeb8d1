import numpy as np
import pytest

from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp import fft
from scenes.levels import db
from scenes.sources import noise


@kernel
def there_and_back(plan, signal, spectrum, back):
    real, imaginary = pointer(spectrum, 0), pointer(spectrum, spectrum.shape[1])
    fft.forward(pointer(plan, 0), pointer(signal, 0), real, imaginary)
    fft.inverse(pointer(plan, 0), real, imaginary, pointer(back, 0))


@pytest.mark.parametrize(("dtype", "agreement"), [("f4", -125), ("f8", -290), ("c8", -125), ("c16", -290)])
@pytest.mark.parametrize("size", [128, 256, 512, 8192])
def test_agrees_with_numpy(dtype, agreement, size):
    signal, plan = noise(np.random.default_rng(size), size, dtype), fft.new_plans(1, size, dtype)
    spectrum, back = np.zeros((2, fft.padded_bins(size, dtype)), plan.dtype), np.empty_like(signal)
    there_and_back(plan, signal, spectrum, back)
    expected = (np.fft.fft if np.iscomplexobj(signal) else np.fft.rfft)(signal * np.float64(1))
    assert db((spectrum[0] + 1j * spectrum[1])[: len(expected)] - expected, expected) < agreement
    assert db(back - signal, signal) < agreement
