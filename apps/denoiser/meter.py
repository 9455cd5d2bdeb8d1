"""Estimates how far a stream's SNR has risen, with no clean signal to compare with.

If the network's gain g is the Wiener gain of a band of power P, and G is applied, then on average

    noise = (1 - g) P        error = g (1 - g) P + (G - g)^2 P

The error holds both the noise that is left and the harm to the voice, so suppressing more does not flatter it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import ONE, TINY, ZERO
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import Pointer

from .bands import BANDS, POWER_WEIGHTS

# What a suppressor tells of each hop: P and g by band, and the noise and the error as mean squares.
REPORT = np.dtype([("power", "f4", BANDS), ("gain", "f4", BANDS), ("noise", "f4"), ("error", "f4")])


class ReductionMeter:
    """Sums the noise that came in and the error that went out."""

    def __init__(self) -> None:
        self.sums = np.zeros(2)
        self._accumulate = bind(_accumulate, np.empty(0, REPORT), self.sums)

    def observe(self, report: Array) -> None:
        """Take in a suppressor's report."""
        self._accumulate(report, self.sums)


def reduction_db(meters: Iterable[ReductionMeter]) -> float:
    """Over all channels together, so that a nearly silent one counts for little. Zero before any sound."""
    noise, error = sum((meter.sums for meter in meters), np.zeros(2))
    return float(10 * np.log10(noise / (error + TINY))) if noise > TINY else 0.0


@inline
def estimate_errors(frame: Any, applied: Pointer) -> None:
    """Fill in the noise and the error of one frame's report."""
    noise = error = ZERO
    for band in range(BANDS):
        power, gain = POWER_WEIGHTS[band] * frame.power[band], frame.gain[band]
        noise += (ONE - gain) * power
        error += (gain * (ONE - gain) + (applied[band] - gain) * (applied[band] - gain)) * power
    frame.noise, frame.error = noise, error


@kernel
def _accumulate(report: Array, sums: Array) -> None:
    """One by one, so that the sums do not depend on how a stream is cut."""
    for index in range(len(report)):
        sums[0] += report[index].noise
        sums[1] += report[index].error
