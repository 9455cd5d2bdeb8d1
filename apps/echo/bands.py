"""The frequency bands in which the suppressor works. They are the same in hertz at every sample rate."""

import numpy as np

from adaptive.compiler.arrays import Array

BANDS = 32
_NARROW_BANDS = 13  # these part a voice's low harmonics; the rest widen as hearing does
_NARROW_HZ = 62.5  # the resolution of a 16 ms frame
_TOP_HZ = 7500
_CENTRES_HZ = np.concatenate(
    [_NARROW_HZ * np.arange(_NARROW_BANDS), np.geomspace(_NARROW_HZ * _NARROW_BANDS, _TOP_HZ, BANDS - _NARROW_BANDS)]
)


def spreading(rate: float, size: int) -> Array:
    """[bands, bins]: interpolates between the bands' centres. Bins above the top band take its value."""
    place = np.interp(np.fft.rfftfreq(size, 1 / rate), _CENTRES_HZ, np.arange(BANDS))
    weights: Array = np.maximum(0, 1 - abs(place - np.arange(BANDS)[:, None]))
    return weights


def pooling(rate: float, size: int) -> Array:
    """[bins, bands]: adds powers up into bands, the top one of which takes all that lies above it."""
    return spreading(rate, size).T
