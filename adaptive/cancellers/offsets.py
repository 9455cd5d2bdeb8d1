"""Takes a sensor's offset out of a stream, so that a filter neither mistakes it for loud noise nor passes it on.

A high-pass filter would also bend the slow part of a blink. So the offset is a constant: the mean of the stream's
start if that stays far from zero, and otherwise zero. A reference that then drifts away from it is watched, and
each bank of filters decides whether to follow.
"""

import sys

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array
from ..samples import large_offsets

_SETTLED = 2048  # frames after which the offsets stand: a later change would be a step in the output
WINDOW = 512  # frames over which a drifting baseline is measured, and then followed
_STRAY = 3.0  # median deviations
_LONGEST_WAIT = 2**15  # frames between looks at a baseline that stays put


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


class SteppedMean:
    """Of one signal so far, renewed only when the stream has doubled in length, so that it costs next to nothing."""

    def __init__(self) -> None:
        self._frames, self._sum, self._mean = 0, 0.0, 0.0

    def removed(self, signal: Array) -> Array:
        """The next samples less the mean, however they are cut."""
        out, start = np.empty_like(signal), 0
        while start < len(signal):
            review = 1 << self._frames.bit_length()
            piece = signal[start : start + review - self._frames]
            np.subtract(piece, self._mean, out=out[start : start + len(piece)])
            self._frames, self._sum = self._frames + len(piece), self._sum + piece.sum().item()
            self._mean = self._sum / review if self._frames == review else self._mean
            start += len(piece)
        return out


class DriftDetector:
    """Looks at a reference in every window while it strays from its offset, and ever more rarely while it does not."""

    def __init__(self) -> None:
        self.frames_to_review = self._wait = _SETTLED + WINDOW  # the most that `baseline` may be given
        self._window: list[Array] = []

    def baseline(self, x: Array) -> Array | None:
        """Take in x[references, frames]. If a look is due and one strays, return the level of each."""
        self.frames_to_review -= x.shape[1]
        if self.frames_to_review < WINDOW:
            self._window.append(x[:, self.frames_to_review - WINDOW :].copy())
        if self.frames_to_review:
            return None
        window, self._window = np.hstack(self._window), []
        # Medians ignore blinks and heartbeats.
        level = _median(window)
        strays = (abs(level) > _STRAY * _median(abs(window - level[:, None]))).any()
        self.frames_to_review = self._wait = WINDOW if strays else min(2 * self._wait, _LONGEST_WAIT)
        return level if strays else None


def _median(rows: Array) -> Array:
    medians: Array = np.median(rows.real, axis=1)
    return medians + 1j * np.median(rows.imag, axis=1) if np.iscomplexobj(rows) else medians
