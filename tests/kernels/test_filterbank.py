"""The filterbank, against matrix products."""

import numba
import numpy as np
import pytest

from adaptive.compiler.simd import pointer
from adaptive.dsp.filterbank import band_centres, new_filterbank, pool, spread, triangles


@numba.njit
def there_and_back(bank, bins, bands, back):
    pool(bank, pointer(bins, 0), pointer(bands, 0))
    spread(bank, pointer(bands, 0), pointer(back, 0))


@pytest.mark.parametrize(("rate", "size"), [(8000, 128), (16000, 256), (44100, 1024)])
def test_it_pools_and_spreads_by_its_triangles(rate, size):
    centres, hertz = band_centres(32, 13, 62.5, 7500), np.fft.rfftfreq(size, 1 / rate)
    matrix, powers = triangles(centres, hertz), np.random.default_rng(0).random(len(hertz), np.float32)
    bands, back = np.empty(32, np.float32), np.empty_like(powers)
    there_and_back(new_filterbank(matrix, centres, hertz), np.pad(powers, (0, 16), constant_values=np.nan), bands, back)
    np.testing.assert_allclose(bands, matrix @ powers, rtol=1e-5)
    np.testing.assert_allclose(back, np.interp(hertz, centres, bands), atol=1e-4)
    assert bands.sum() == pytest.approx(powers.sum())
