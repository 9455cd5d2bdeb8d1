"""Keep one strong line that is not the mains, such as the carrier of an impedance check, out of the measurements.

It would leak into every block and pass for noise, and hide weak hum. The output keeps it.
"""

import math

import numpy as np

from ...compiler.arrays import Array
from ...compiler.jit import subroutine
from ...compiler.simd import Pointer
from .harmonics import MOST_ALIASED, Source, folded
from .records import Record, record

_CLEARANCE_HZ = 5.0  # a line nearer than this to a harmonic, or to zero, is left alone
_SHARE = 0.6  # of the power away from the harmonics, that an interferer holds
_LOBE_BINS = 4  # either side of its peak
_WIDEST_HZ = 12.0  # of the notch

# (1 + zero/z + 1/z^2) / (1 + radius zero/z + radius^2/z^2). A radius of zero means no notch.
NOTCH = record(zero=np.float64, radius=np.float64)


def find_interferer(power: Array, rate: float, fundamental: float) -> float | None:
    """Its frequency, from a power spectrum."""
    step = rate / (2 * (len(power) - 1))
    away = power.astype(float)
    for hertz in (0, *_harmonics(fundamental, rate)):
        away[max(0, round((hertz - _CLEARANCE_HZ) / step)) : round((hertz + _CLEARANCE_HZ) / step) + 1] = 0
    peak = int(away.argmax())
    lobe = np.arange(max(0, peak - _LOBE_BINS), min(len(away), peak + _LOBE_BINS + 1))
    if not (away[lobe].all() and away[lobe].sum() > _SHARE * away.sum()):
        return None
    return float(np.average(lobe, weights=away[lobe])) * step


def new_notch(source: Source, rate: float) -> Array:
    """One record. The notch is as wide as the nearest harmonic allows, so that the line may be a little off."""
    notch, hertz = np.zeros(1, NOTCH), source.interferer
    if hertz is not None:
        width = np.clip(np.abs(_harmonics(source.hertz, rate) - hertz).min() / 2, _CLEARANCE_HZ / 2, _WIDEST_HZ)
        notch[0] = -2 * math.cos(2 * math.pi * hertz / rate), math.exp(-math.pi * width / rate)
    return notch


def _harmonics(fundamental: float, rate: float) -> Array:
    return folded(fundamental * np.arange(1, 1 + max(MOST_ALIASED, math.ceil(rate / 2 / fundamental))), rate)


def response(notch: Array, delay: Array) -> Array:
    """At these values of 1/z."""
    zero, radius = notch[0]
    shaped = np.polyval([1, zero, 1], delay) / np.polyval([radius**2, radius * zero, 1], delay)
    return np.asarray(shaped if radius else np.ones_like(delay))


@subroutine
def remove(notch: Record, channel: Record, samples: Pointer, count: int) -> None:
    """Filter in place, in transposed direct form II."""
    first, second = channel.notch[0], channel.notch[1]
    for n in range(count):
        out = samples[n] + first
        first = notch.zero * (samples[n] - notch.radius * out) + second
        second = samples[n] - notch.radius * notch.radius * out
        samples[n] = out
    channel.notch[0], channel.notch[1] = first, second
