"""Measures how far a stream's background has fallen, in the moments when its input was quietest."""

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import TINY, ZERO, Single, log2
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import Pointer, pointer

_QUIET_SHARE = 0.15  # of the time: about what a talker spends in pauses
_STEPS = 4  # of the histogram to each power of two
_OCTAVES = 128  # powers of two in float32, to each side of one
_HOPS, _BEFORE, _AFTER = range(3)


class ReductionMeter:
    """Sums the power of hops before and after cleaning, by their level before. Digital silence does not count."""

    def __init__(self, hop: int) -> None:
        self._hop, self._sums = hop, np.zeros((3, 2 * _OCTAVES * _STEPS))
        self._waiting = np.zeros(1, np.float32)  # the power of the hop whose output is yet to come
        self._accumulate = bind(_accumulate, self._waiting, self._waiting, hop, self._waiting, self._sums)

    def observe(self, before: Array, after: Array) -> None:
        """Take in whole hops of contiguous float32. `after` is about a hop late."""
        self._accumulate(before, after, self._hop, self._waiting, self._sums)

    def decibels(self) -> float | None:
        """None before any sound."""
        below = self._sums[_HOPS].cumsum()
        _, before, after = self._sums[:, : np.searchsorted(below, _QUIET_SHARE * below[-1]) + 1].sum(axis=1)
        return float(10 * np.log10(before / (after + TINY))) if before else None


@kernel
def _accumulate(before: Array, after: Array, hop: int, waiting: Array, sums: Array) -> None:
    for start in range(0, len(before), hop):
        if waiting[0] > TINY:
            step = int(_STEPS * (log2(waiting[0]) + _OCTAVES))
            sums[_HOPS, step] += 1
            sums[_BEFORE, step] += waiting[0]
            sums[_AFTER, step] += _variance(pointer(after, start), hop)
        waiting[0] = _variance(pointer(before, start), hop)


@inline
def _variance(samples: Pointer, count: int) -> Single:
    offset = power = ZERO
    for i in range(count):
        offset += samples[i] - samples[0]
    mean = samples[0] + offset / np.float32(count)
    for i in range(count):
        power += (samples[i] - mean) * (samples[i] - mean)
    return power / np.float32(count)
