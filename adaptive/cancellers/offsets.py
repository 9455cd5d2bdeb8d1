"""Takes a sensor's offset out of a stream, so that a filter neither mistakes it for loud noise nor passes it on.

A high-pass filter would also bend the slow part of a blink. So the offset is a constant: the mean of the stream's
start, or zero if the signal turns out to swing about zero.
"""

import sys

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array

_SETTLED = 1024  # frames after which an offset can only be dropped
_FINAL = 2**16  # and after which it stands
_SIGNIFICANT = 0.5  # standard deviations


class Offsets:
    """They are judged each time the stream has doubled in length, wherever calls end."""

    def __init__(self, first: Array) -> None:
        """`first` is the stream's first frame."""
        self._frames = 0
        self._first = self._offsets = first + np.zeros(1)
        self._sums = self._squares = np.zeros(len(first))

    @property
    def frames_to_review(self) -> int:
        """The most that `removed` may be given."""
        return (1 << self._frames.bit_length()) - self._frames if self._frames < _FINAL else sys.maxsize

    def removed(self, signal: Array, dtype: DTypeLike) -> tuple[Array, Array]:
        """signal[frames, channels] less its offsets, as contiguous [channels, frames]; and how far they then rise."""
        out, old = np.empty(signal.shape[::-1], dtype), self._offsets
        if old.any():
            np.subtract(signal.T, old[:, None], out=out)
        else:
            out[:] = signal.T
        if self._frames < _FINAL:
            self._observe(signal - self._first)
        return out, self._offsets - old

    def _observe(self, deviations: Array) -> None:
        is_due = len(deviations) == self.frames_to_review
        self._frames += len(deviations)
        self._sums = self._sums + deviations.sum(axis=0)
        self._squares = self._squares + np.sum(np.abs(deviations) ** 2, axis=0)
        if is_due:
            moved = self._sums / self._frames
            means, variances = self._first + moved, self._squares / self._frames - np.abs(moved) ** 2
            significant = np.abs(means) ** 2 > _SIGNIFICANT**2 * variances
            self._offsets = significant * (means if self._frames <= _SETTLED else self._offsets)
