"""Snapshots of a filter's weights over a stream of any length."""

from typing import Any

import numpy as np

from adaptive import Filter
from adaptive.compiler.arrays import Array

_MOST_SNAPSHOTS = 512
_SNAPSHOT_WEIGHTS = 2**24  # over all snapshots


class History:
    """Runs a filter, and keeps its weights at even intervals, which double as the stream grows."""

    def __init__(self, adaptive_filter: Filter[Any]) -> None:
        self._filter, self._interval, self.frames = adaptive_filter, 1, 0
        self.snapshots: list[Array] = []

    def process(self, x: Array, d: Array) -> Array:
        """The filter's error on the next samples."""
        room = max(8, min(_MOST_SNAPSHOTS, _SNAPSHOT_WEIGHTS // (self._filter.taps * np.prod(x.shape[1:], dtype=int))))
        while self.frames + len(d) > room * self._interval:
            self.snapshots, self._interval = self.snapshots[1::2], 2 * self._interval
        cuts = range(self._interval - self.frames % self._interval, len(d) + 1, self._interval)
        errors = []
        for piece in zip(np.split(x, cuts), np.split(d, cuts), strict=True):
            errors.append(self._filter.process(*piece).error)
            if len(errors) <= len(cuts):
                self.snapshots.append(self._filter.weights)
        self.frames += len(d)
        return np.concatenate(errors)
