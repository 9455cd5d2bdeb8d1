"""Pools a spectrum's bins into overlapping bands, and spreads the bands' gains back (as in Valin's RNNoise, 2018).

Bands are the same in hertz at every sample rate. The low ones are evenly spaced, to part a voice's harmonics, and the
rest widen as hearing does. Each is a triangle that reaches its neighbours' centres.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import WIDEST_REGISTER, Array
from ..compiler.jit import inline, subroutine
from ..compiler.simd import Pointer, fma, head, lanes, load, pointer, total, zeros


class Filterbank(NamedTuple):
    """The way between the bins of one transform and the bands."""

    plain: int  # how many of the lowest bands are just one bin
    first: Array  # [band] its lowest bin
    width: Array  # [band] how many bins it has
    weights: Array  # [band, bin - first], then zeros
    below: Array  # [bin] the centre that is next below
    fraction: Array  # [bin] how far it lies towards the next


def band_centres(bands: int, narrow_bands: int, narrow_hz: float, top_hz: float) -> Array:
    """In hertz: the narrow bands from zero in even steps, and the rest in even ratios."""
    wide = np.geomspace(narrow_hz * narrow_bands, top_hz, bands - narrow_bands)
    return np.concatenate([narrow_hz * np.arange(narrow_bands), wide])


def triangles(centres: Array, hertz: Array) -> Array:
    """[centres, bins], adding up to one at every bin. The top band takes all that lies above it."""
    return np.asarray(np.maximum(0, 1 - abs(_places(centres, hertz) - np.arange(len(centres))[:, None])))


def new_filterbank(pooling: Array, centres: Array, hertz: Array) -> Filterbank:
    """It pools by pooling[bands, bins], whose rows are runs of positive weights, and spreads between `centres`."""
    first, width = np.argmax(pooling > 0, axis=1), np.count_nonzero(pooling, axis=1)
    weights = np.zeros((len(pooling), width.max() + WIDEST_REGISTER), np.float32)
    for row, band in zip(weights, pooling, strict=True):
        row[: np.count_nonzero(band)] = band[band > 0]
    plain = int(np.cumprod((width == 1) & (weights[:, 0] == 1)).sum())
    places = _places(centres, hertz)
    below = np.minimum(places.astype(np.uint32), len(centres) - 2)
    return Filterbank(plain, first, width, weights, below, (places - below).astype(np.float32))


def _places(centres: Array, hertz: Array) -> Array:
    return np.asarray(np.interp(hertz, centres, np.arange(len(centres))))


@subroutine
def pool(bank: Filterbank, bins: Pointer, out: Pointer) -> None:
    """out = pooling @ bins. A register may be read past the last bin, and is ignored."""
    for band in range(bank.plain):
        out[band] = bins[bank.first[band]]
    for band in range(bank.plain, len(bank.first)):
        weights, values = pointer(bank.weights, band * bank.weights.shape[1]), pointer(bins, bank.first[band])
        sums, width = zeros(bins, 1), bank.width[band]
        for k in range(0, width, lanes(sums)):
            sums = fma(load(weights, k, sums), head(load(values, k, sums), width - k), sums)
        out[band] = total(sums)


@inline
def spread(bank: Filterbank, values: Pointer, bins: Pointer) -> None:
    """Interpolate to the bins from a value at each centre."""
    below, fraction = pointer(bank.below, 0), pointer(bank.fraction, 0)
    for k in range(len(bank.below)):
        low = values[below[k]]
        bins[k] = low + fraction[k] * (values[below[k] + 1] - low)


@inline
def apply_gains(bank: Filterbank, gains: Pointer, bin_gains: Array, real: Pointer, imaginary: Pointer) -> None:
    """Scale a spectrum by a gain at each centre. `bin_gains` receives the gain of each bin."""
    interpolated = pointer(bin_gains, 0)
    spread(bank, gains, interpolated)
    for k in range(len(bin_gains)):
        real[k] *= interpolated[k]
        imaginary[k] *= interpolated[k]
