"""A coarse delay from how the loudness of each band rises and falls.

Some devices gate or distort the microphone so much that no waveform correlates, and yet the syllables still do.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros, round_up
from adaptive.compiler.elementary import TINY, ZERO, Single
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.matrix import WIDTH, multiply

from .bands import BANDS

_MEAN = np.float32(0.2)  # weight of a block in the mean that a swing is measured from
_KEPT = np.float32(0.996)  # of the correlation, each block
_FAINT = np.float32(1e-5)  # of a signal's level: swings below count for little
_COMMON = np.float32(0.75)  # of what all bands do together is left out: any two talkers start and stop


class Envelopes(NamedTuple):
    means: Array  # [microphone and far end, BANDS]
    swings: Array  # likewise: of the block in hand
    history: Array  # [BANDS, lags]: a ring of the far end's swings
    products: Array  # [lags]: scratch
    correlation: Array  # [lags]


def new_envelopes(lags: int) -> Envelopes:
    """For at least so many blocks of delay."""
    lags = round_up(lags, WIDTH)
    shapes = ((2, BANDS), (2, BANDS), (BANDS, lags), lags, lags)
    return Envelopes(*(aligned_zeros(shape, np.float32) for shape in shapes))


@subroutine
def _swing(powers: Pointer, level: Single, mean: Pointer, out: Pointer) -> None:
    """From -1 to 1: how far each band is above its recent mean."""
    common = ZERO
    for band in range(BANDS):
        out[band] = (powers[band] - mean[band]) / (powers[band] + mean[band] + _FAINT * level + TINY)
        mean[band] += _MEAN * (powers[band] - mean[band])
        common += out[band] / np.float32(BANDS)
    for band in range(BANDS):
        out[band] -= _COMMON * common


@inline
def likeliest_lag(envelopes: Envelopes, mic: Pointer, far: Pointer, levels: Pointer, blocks: int) -> tuple[int, Single]:
    """Take in a block's band powers. Returns the best lag in blocks, and the height of its peak over the rest."""
    means, swings, lags = pointer(envelopes.means, 0), pointer(envelopes.swings, 0), len(envelopes.correlation)
    history, products = pointer(envelopes.history, 0), pointer(envelopes.products, 0)
    correlation, newest = pointer(envelopes.correlation, 0), -blocks % lags
    _swing(mic, levels[0], means, swings)
    _swing(far, levels[1], pointer(means, BANDS), pointer(swings, BANDS))
    for band in range(BANDS):
        history[band * lags + newest] = swings[BANDS + band]
    multiply(swings, history, BANDS, lags, products)
    best, mean = 0, ZERO
    for lag in range(lags):
        correlation[lag] = _KEPT * correlation[lag] + products[newest + lag - (lags if newest + lag >= lags else 0)]
        mean += correlation[lag] / np.float32(lags)
        best = lag if correlation[lag] > correlation[best] else best
    return best, correlation[best] - mean
