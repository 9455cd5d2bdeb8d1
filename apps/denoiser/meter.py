"""Measures the level of a stream's background, as that of its quieter moments."""

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.jit import kernel
from adaptive.kernels.simd import pointer

from .elementary import TINY, ZERO, log2

_QUIET_SHARE = 0.15  # of the time: about what a talker spends in pauses
_STEPS = 8  # of the histogram to each power of two
_OCTAVES = 128  # powers of two in float32, to each side of one


class BackgroundMeter:
    """Keeps a histogram of the levels of hops. Digital silence does not count."""

    def __init__(self, hop: int) -> None:
        self._hop, self._counts = hop, np.zeros(2 * _OCTAVES * _STEPS, np.int64)

    def observe(self, signal: Array) -> None:
        """Take in whole hops of contiguous float32."""
        _count(signal.reshape(-1, self._hop), self._counts)

    def decibels(self) -> float | None:
        """The level that the quiet moments stay under, or None before any sound."""
        below = self._counts.cumsum()
        step = int(np.searchsorted(below, _QUIET_SHARE * below[-1]))
        return float(10 * np.log10(2) * (step / _STEPS - _OCTAVES)) if below[-1] else None


@kernel
def _count(hops: Array, counts: Array) -> None:
    length = hops.shape[1]
    for index in range(len(hops)):
        samples, offset, power = pointer(hops, index * length), ZERO, ZERO
        for i in range(length):
            offset += samples[i] - samples[0]
        mean = samples[0] + offset / np.float32(length)
        for i in range(length):
            power += (samples[i] - mean) * (samples[i] - mean)
        if power > TINY:
            counts[int(_STEPS * (log2(power / np.float32(length) + TINY) + _OCTAVES))] += 1
