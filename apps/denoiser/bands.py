"""The bands in which noise is judged. Up to 2 kHz they tell a voice's harmonics from the gaps between them."""

import functools

import numpy as np

from adaptive.dsp.filterbank import Filterbank, band_centres, new_filterbank, triangles

BANDS = 96
NARROW_BANDS = 64
NARROW_HZ = 31.25  # the resolution of a 32 ms frame
TOP_HZ = 8000
CENTRES_HZ = band_centres(BANDS, NARROW_BANDS, NARROW_HZ, TOP_HZ)
# From the bands' powers to a mean square: their widths, twice for the negative frequencies, and twice for the window.
POWER_WEIGHTS = np.asarray(4 * np.gradient(CENTRES_HZ) / NARROW_HZ, np.float32)
_ABOVE_HZ = 8500  # from here up, all bins share one more gain


@functools.lru_cache(maxsize=16)
def filterbank(rate: float, size: int) -> Filterbank:
    """Each band is the mean of its bins in a transform of `size` samples. Those past half the rate are empty."""
    hertz = np.fft.rfftfreq(size, 1 / rate)
    pooling = triangles(CENTRES_HZ, hertz) * (hertz <= TOP_HZ)
    # A narrow band is one bin at any rate: a mean of two would vary less than the noise that the network knows.
    pooling[:NARROW_BANDS] = np.arange(len(hertz)) == np.round(CENTRES_HZ[:NARROW_BANDS, None] / hertz[1])
    sums = pooling.sum(axis=1, keepdims=True)
    return new_filterbank(pooling / np.where(sums, sums, 1), np.append(CENTRES_HZ, _ABOVE_HZ), hertz)
