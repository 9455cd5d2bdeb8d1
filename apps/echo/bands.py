"""The frequency bands in which the suppressor works."""

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.filterbank import Filterbank, band_centres, new_filterbank, triangles

BANDS = 32
CENTRES_HZ = band_centres(BANDS, narrow_bands=13, narrow_hz=62.5, top_hz=7500)  # a 16 ms frame resolves 62.5 Hz


def pooling(rate: float, size: int) -> Array:
    """[bands, bins]: adds up the powers in a transform of `size` samples."""
    return triangles(CENTRES_HZ, np.fft.rfftfreq(size, 1 / rate))


def filterbank(rate: float, size: int) -> Filterbank:
    """The same, for a kernel."""
    return new_filterbank(pooling(rate, size), CENTRES_HZ, np.fft.rfftfreq(size, 1 / rate))
