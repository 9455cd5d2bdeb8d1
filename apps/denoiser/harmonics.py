"""Where the harmonics of a voice should lie, judged from those that stand out of the noise.

The transform of the bands' prominence peaks at the pitch period, as the cepstrum does (Noll, 1967). Sharpening it and
transforming back gives a comb, which also marks the harmonics that are buried. No single pitch is chosen, so there are
no octave jumps.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import ONE, ZERO, log2
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp import fft

from .bands import BANDS, NARROW_BANDS, NARROW_HZ

_SIZE = 512  # of the transform, which makes a lag 1 / 16000 s
_SHORTEST, _LONGEST = (round(_SIZE * NARROW_HZ / pitch_hz) for pitch_hz in (400, 70))
_PROMINENT_SNR = np.float32(3)  # noise seldom reaches this
_SMOOTHING = np.float32(0.6)  # per frame: a pitch lasts a few
_LEAST_PROMINENCE = np.float32(32)  # in all bands together; noise alone has about this much
_LEAST_PEAK = np.float32(3e-3)  # a sharpened peak well below this makes a shallow comb


class Harmonics(NamedTuple):
    """The state and scratch of the comb."""

    periodicity: Array  # by lag
    prominence: Array  # by band, then zeros
    peaks: Array  # by lag, and zeros outside the range of pitch
    real: Array
    imaginary: Array
    plan: Array


def new_harmonics() -> Harmonics:
    """A state that has heard nothing."""
    periodicity, prominence, peaks, real, imaginary = aligned_zeros((5, _SIZE), np.float32)
    return Harmonics(periodicity, prominence, peaks, real, imaginary, fft.new_plans(1, _SIZE, np.float32)[0])


@inline
def find_comb(state: Harmonics, snr: Pointer, comb: Pointer) -> None:
    """From each band's power over the noise: up to 1 on a harmonic, down to -1 between two, and 0 in wide bands."""
    prominence, periodicity, peaks = (
        pointer(state.prominence, 0),
        pointer(state.periodicity, 0),
        pointer(state.peaks, 0),
    )
    plan, real, imaginary = pointer(state.plan, 0), pointer(state.real, 0), pointer(state.imaginary, 0)
    for band in range(NARROW_BANDS):
        prominence[band] = log2(ONE + snr[band] / _PROMINENT_SNR)
    fft.forward(plan, prominence, real, imaginary)
    scale = ONE / (real[0] + _LEAST_PROMINENCE)
    for lag in range(_SHORTEST, _LONGEST):
        periodicity[lag] += _SMOOTHING * (scale * real[lag] - periodicity[lag])
        peak = max(periodicity[lag], ZERO)
        peaks[lag] = peak * peak * peak * peak
    fft.forward(plan, peaks, real, imaginary)
    scale = ONE / (real[0] + _LEAST_PEAK)
    for band in range(BANDS):
        comb[band] = scale * real[band] if band < NARROW_BANDS else ZERO
