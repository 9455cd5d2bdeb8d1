"""How periodic a frame is, and its period, by YIN (de Cheveigné and Kawahara, 2002).

    d(lag) = sum over i of (x[i] - x[i - lag])^2        aperiodicity(lag) = d(lag) / mean of d(1), ..., d(lag)

At a period, the aperiodicity is about the share of the power that does not repeat.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import ONE, TINY, ZERO
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.runs import clear
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.correlate import OVERREAD, PADDING, add_correlation

from .framing import frame_length

_RATE = 8000  # Hz, roughly, to which the frame is decimated
_LOWEST_HZ = 65  # above the mains
_POLE = np.float32(0.9)  # of a high-pass at 130 Hz, against rumble
_AS_GOOD = np.float32(0.05)  # the last period is kept unless another's aperiodicity is lower by this


class Pitch(NamedTuple):
    """Lengths are in decimated samples."""

    step: int  # samples that are summed into one
    window: int
    lags: int
    samples: Array  # the newest first
    aperiodicity: Array  # by lag


def new_pitch(rate: float) -> Pitch:
    """For frames at this rate."""
    step = round(rate / _RATE)
    lags = int(rate / step / _LOWEST_HZ)
    window = (frame_length(rate) // step - lags) // PADDING * PADDING
    samples, aperiodicity = aligned_zeros((2, window + lags + OVERREAD), np.float32)
    return Pitch(step, window, lags, samples, aperiodicity)


@subroutine
def find_period(state: Pitch, history: Array, last: float) -> tuple[float, float]:
    """A multiple of the period of the frame that ends `history`, near `last` if it can be, and its aperiodicity."""
    curve, lags = pointer(state.aperiodicity, 0), state.lags
    _decimate(state, history)
    _difference(pointer(state.samples, 0), state.window, lags, curve)
    best, least = 2, curve[2]
    for lag in range(3, lags - 1):
        if curve[lag] < least:
            best, least = lag, curve[lag]
    near = min(max(int(last + 0.5), 2), lags - 2)
    while near > 2 and curve[near - 1] < curve[near]:
        near -= 1
    while near < lags - 2 and curve[near + 1] < curve[near]:
        near += 1
    lag = near if curve[near] < least + _AS_GOOD else best
    slope, bend = (curve[lag + 1] - curve[lag - 1]) / 2, curve[lag + 1] - 2 * curve[lag] + curve[lag - 1]
    offset = min(max(-slope / max(bend, TINY), -0.5), 0.5)  # to the vertex of a parabola
    return lag + offset, max(curve[lag] + slope * offset / 2, 0.0)


@inline
def _decimate(state: Pitch, history: Array) -> None:
    count, samples = state.window + state.lags, pointer(state.samples, 0)
    oldest = pointer(history, len(history) - count * state.step)
    clear(samples, count)
    for phase in range(state.step):
        for i in range(count):
            samples[count - 1 - i] += oldest[i * state.step + phase]
    before, passed = samples[count - 1], ZERO
    for i in range(count - 1, -1, -1):
        passed = _POLE * passed + (samples[i] - before)
        before, samples[i] = samples[i], passed


@inline
def _difference(samples: Pointer, window: int, lags: int, curve: Pointer) -> None:
    clear(curve, lags)
    add_correlation(curve, lags, samples, window, samples)
    energies, summed = 2 * curve[0], ZERO  # of the window, and of the one `lag` earlier
    for lag in range(1, lags):
        energies += samples[window + lag - 1] ** 2 - samples[lag - 1] ** 2
        difference = energies - 2 * curve[lag]
        summed += difference
        curve[lag] = difference * lag / summed if summed > 0 else ONE
