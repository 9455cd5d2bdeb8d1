"""A room's reverberation time, early decay time and clarity in octave bands, as ISO 3382-1 defines them.

The decay curve is Schroeder's backward integral of the squared response (1965). A measured response ends in noise, or
is cut short. So an exponential over a floor is fitted to its late part. The floor is subtracted, and from where the
decay meets it, the exponential takes the response's place (after Lundeby and others, 1995).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import butter, sosfilt

from adaptive.compiler.arrays import Array

CENTRES = (63, 125, 250, 500, 1000, 2000, 4000, 8000, 16000)  # Hz, nominal
_HALF_BAND = 10**0.15  # the ratio of an octave's edge to its centre, in IEC 61260's base ten
_EARLY_SECONDS = 0.05
_BLOCKS = 200  # of the response, in which its level is taken
_LATE_DB = 25.0  # above the floor, or the end: from here on the decay is fitted
_ONSET_DB = 0.1  # the early decay starts here, once the band's filter has answered
_RANGE_DB = 40.0  # of the decay curve that must have been seen above the noise for T30
_EARLY_RANGE_DB = 25.0  # likewise for EDT and C50
_TRUSTED = 2 / 3  # of the response: what looks like decay after that may be a floor that was too short to show
_LEAST_BT = 8.0  # bandwidth times decay time: a shorter decay is the band's filter ringing


class Octave(NamedTuple):
    """A figure is NaN if the response does not show it."""

    centre: int  # Hz
    t30: float  # seconds to fall by 60 dB, at the rate from -5 to -35 dB
    edt: float  # the same, from 0 to -10 dB
    c50: float  # dB: the energy of the first 50 ms over that of the rest


def band_edges(centre: int) -> tuple[float, float]:
    exact = 1000 * _HALF_BAND ** (2 * round(math.log2(centre / 1000)))
    return exact / _HALF_BAND, exact * _HALF_BAND


def octave(response: Array, rate: float, centre: int) -> Octave:
    """Of a response that starts with the direct sound."""
    low, high = band_edges(centre)
    sections, split = butter(3, (low, high), "bandpass", fs=rate, output="sos"), round(_EARLY_SECONDS * rate)
    power = sosfilt(sections, response) ** 2
    if len(power) <= max(split, _BLOCKS) or not power.any():
        return Octave(centre, math.nan, math.nan, math.nan)
    level, slope, floor = _late_decay(power)
    end = len(power) if level * math.exp(-slope * len(power)) >= floor else round(math.log(level / floor) / slope)
    end = max(end, 1)
    curve = np.cumsum((power[:end] - floor)[::-1])[::-1] + level * math.exp(-slope * end) / slope
    if not curve[0] > 0:
        return Octave(centre, math.nan, math.nan, math.nan)
    decibels = 10 * np.log10(np.maximum(curve / curve[0], 1e-30))
    depth = -decibels[: round(_TRUSTED * len(power))][-1]
    t30 = _decay_time(decibels, 5, 35) / rate if depth >= _RANGE_DB else math.nan
    edt = c50 = math.nan
    if depth >= _EARLY_RANGE_DB:
        edt = _decay_time(decibels, _ONSET_DB, 10) / rate
        # Each part is cut out before it is filtered, or the filter's delay would move early sound into the late.
        early = np.sum(sosfilt(sections, np.pad(response[:split], (0, 2 * split))) ** 2) - floor * split
        late = np.sum(sosfilt(sections, response[split : max(end, split + 1)]) ** 2 - floor) + curve[-1]
        c50 = 10 * math.log10(early / late) if end > split and early > 0 and late > 0 else math.nan
    return Octave(centre, t30 if t30 * (high - low) >= _LEAST_BT else math.nan, edt, c50)


def _late_decay(power: Array) -> tuple[float, float, float]:
    """The level, slope and floor in power[n] = level * exp(-slope * n) + floor, by maximum likelihood."""
    size = len(power) // _BLOCKS
    blocks = power[: size * _BLOCKS].reshape(_BLOCKS, size).mean(axis=1) + 1e-20 * power.max()
    last = blocks[-_BLOCKS // 10 :].mean()
    loud = np.flatnonzero(blocks > last * 10 ** (_LATE_DB / 10))
    start = min(max(loud[-1] if len(loud) else 0, int(blocks.argmax()) + 1), _BLOCKS - _BLOCKS // 10)
    late, times = blocks[start:], np.arange(_BLOCKS - start)
    slopes, floors = np.geomspace(1 / len(late), 3, 120), np.append(0, np.geomspace(1e-5, 1, 40))
    shapes = np.exp(-slopes[:, None, None] * times) + floors[:, None] + 1e-30
    levels = np.mean(late / shapes, axis=2)
    costs = np.log(levels) + np.mean(np.log(shapes), axis=2)  # Itakura and Saito's
    i, j = np.unravel_index(costs.argmin(), costs.shape)
    return levels[i, j] * math.exp(slopes[i] * (start + 0.5)), float(slopes[i]) / size, levels[i, j] * floors[j]


def _decay_time(decibels: Array, upper: float, lower: float) -> float:
    """Samples to fall by 60 dB, on the line that fits the curve between two depths."""
    start, stop = int(np.argmax(decibels <= -upper)), int(np.argmax(decibels <= -lower))
    return (
        float(-60 / np.polyfit(np.arange(stop - start), decibels[start:stop], 1)[0]) if stop > start + 1 else math.nan
    )
