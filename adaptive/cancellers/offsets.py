"""Takes a sensor's offset out of a stream, so that a filter neither mistakes it for loud noise nor passes it on.

A high-pass filter would also bend the slow part of a blink. So the offset is a constant: the mean of the stream's
start if that stays far from zero, and otherwise zero.
"""

import sys

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array
from ..samples import large_offsets

_SETTLED = 2048  # frames after which the offsets stand: a later change would be a step in the output


class Offsets:
    """They are judged each time the stream has doubled in length, wherever calls end."""

    def __init__(self, first: Array) -> None:
        """`first` is the stream's first frame."""
        self._offsets, self._frames = first.copy(), 0
        self._start: list[Array] = []

    @property
    def frames_to_review(self) -> int:
        """The most that `removed` may be given."""
        return (1 << self._frames.bit_length()) - self._frames if self._frames < _SETTLED else sys.maxsize

    def removed(self, signal: Array, dtype: DTypeLike) -> tuple[Array, Array]:
        """signal[frames, channels] less its offsets, as contiguous [channels, frames]; and how far they then rise."""
        out, old = np.empty(signal.shape[::-1], dtype), self._offsets
        np.subtract(signal.T, old[:, None], out=out)
        if self._frames < _SETTLED:
            self._start.append(signal.copy())
            if len(signal) == self.frames_to_review:
                self._offsets = large_offsets(np.concatenate(self._start))
            self._frames += len(signal)
        else:
            self._start.clear()
        return out, self._offsets - old
