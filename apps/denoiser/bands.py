"""The frequency bands in which noise is judged. They are the same in hertz at every sample rate.

Up to 2 kHz they are narrow enough to tell a voice's harmonics from the gaps between them. Above, they widen
as hearing does. Each is a triangle that reaches its neighbours' centres.
"""

import functools
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import WIDEST_REGISTER, Array
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer, fma, lanes, load, pointer, total, zeros

BANDS = 96
NARROW_BANDS = 64
NARROW_HZ = 31.25  # the resolution of a 32 ms frame
TOP_HZ = 8000
CENTRES_HZ = np.concatenate(
    [
        NARROW_HZ * np.arange(NARROW_BANDS),
        np.geomspace(NARROW_HZ * NARROW_BANDS, TOP_HZ, BANDS - NARROW_BANDS),
    ]
)
# From the bands' powers to a mean square: their widths, twice for the negative frequencies, and twice for the window.
POWER_WEIGHTS = np.float32(4 * np.gradient(CENTRES_HZ) / NARROW_HZ)
_ABOVE_HZ = 8500  # from here up, all bins share one value


class Bands(NamedTuple):
    """The way between the bins of one transform and the bands."""

    first: Array  # [band] its lowest bin
    width: Array  # [band] how many bins it has
    weights: Array  # [band, bin - first] adding up to one, then zeros
    below: Array  # [bin] the band whose centre is next below
    fraction: Array  # [bin] how far it lies towards the next band's centre


@functools.lru_cache(maxsize=16)
def new_bands(rate: float, size: int) -> Bands:
    """For a transform of `size` samples. Bands past the Nyquist frequency are empty."""
    hertz = np.fft.rfftfreq(size, 1 / rate)
    place = np.interp(hertz, [*CENTRES_HZ, _ABOVE_HZ], np.arange(BANDS + 1))
    triangles = np.maximum(0, 1 - abs(place - np.arange(BANDS)[:, None])) * (hertz <= TOP_HZ)
    # A narrow band is one bin at any rate: a mean of two would vary less than the noise that the network knows.
    triangles[:NARROW_BANDS] = np.arange(len(hertz)) == np.round(CENTRES_HZ[:NARROW_BANDS, None] / hertz[1])
    first, width = np.argmax(triangles > 0, axis=1), np.count_nonzero(triangles, axis=1)
    weights = np.zeros((BANDS, width.max() + WIDEST_REGISTER), np.float32)
    for row, triangle in zip(weights, triangles, strict=True):
        row[: np.count_nonzero(triangle)] = triangle[triangle > 0] / triangle.sum()
    below = np.minimum(place.astype(np.uint32), BANDS - 1)
    return Bands(first, width, weights, below, (place - below).astype(np.float32))


@inline
def pool(bands: Bands, bins: Pointer, out: Pointer) -> None:
    """Each band's mean of its bins, which must be followed by a register of finite numbers."""
    for band in range(NARROW_BANDS):
        out[band] = bins[bands.first[band]]
    for band in range(NARROW_BANDS, BANDS):
        weights, values = pointer(bands.weights, band * bands.weights.shape[1]), pointer(bins, bands.first[band])
        sums = zeros(bins, 1)
        for k in range(0, bands.width[band], lanes(sums)):
            sums = fma(load(weights, k, sums), load(values, k, sums), sums)
        out[band] = total(sums)


@inline
def spread(bands: Bands, values: Pointer, bins: Pointer) -> None:
    """Interpolate to the bins from a value for each band, and one more for all that lies above them."""
    below, fraction = pointer(bands.below, 0), pointer(bands.fraction, 0)
    for k in range(len(bands.below)):
        low = values[below[k]]
        bins[k] = low + fraction[k] * (values[below[k] + 1] - low)
