"""What carries a response on, in bounded memory, once the first record has given its window."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from adaptive import RLS, AffineProjection, Filter, KalmanFilter, PartitionedFilter
from adaptive.compiler.arrays import Array

from .least_squares import Regression, Response, correlation
from .structure import Model

_MOST_RLS_WEIGHTS = 96
_MOST_AFFINE_WEIGHTS = 1024
_MOST_SNAPSHOTS = 256
_SNAPSHOT_WEIGHTS = 2**23  # over all snapshots


class Follower(ABC):
    algorithm: str
    response: Response

    @abstractmethod
    def follow(self, x: Array, d: Array) -> Array:
        """Learn from the next stretch, and return the error made before learning.

        `x` starts `response.stop - 1` samples before `d`, and may be overwritten.
        """


class Refiner(Follower):
    """Least squares, continued: each stretch corrects the response by as much as it adds to what was known."""

    algorithm = "least squares"

    def __init__(self, model: Model, rows: int) -> None:
        self.response, self._ridge, self._rows = model.response, model.ridge, rows
        self._known = model.autocorrelation[: len(model.response.weights)]

    def follow(self, x: Array, d: Array) -> Array:
        old, rows = self.response, range(len(x) - len(d), len(x))
        error: Array = d - old.output(x, rows)
        # About their means, so that the jump at a stretch's ends is not mistaken for excitation.
        means = x.mean(axis=0)
        x -= means
        self._known = self._known + correlation(x, x, range(len(old.weights)))
        regression = Regression(x, np.pad(error, (rows.start, 0)), [rows], range(old.first, old.stop), self._known)
        change = regression.solve(Response(old.first, np.zeros_like(old.weights)), self._ridge).response
        self._rows += len(d)
        offset = old.offset + change.offset * len(d) / self._rows - float(change.weights.sum(axis=0) @ means)
        self.response = Response(old.first, old.weights + change.weights, offset)
        return error


class Tracker(Follower):
    """One of the library's filters, running on signals less their offsets."""

    def __init__(self, adaptive_filter: Filter[Any], start: Response, levels: Array) -> None:
        self._filter, self._levels, self.response = adaptive_filter, levels, start
        self._level_of_output = start.offset + float(start.weights.sum(axis=0) @ levels)
        self.algorithm, self._position = adaptive_filter.name, 0
        self._room = max(4, min(_MOST_SNAPSHOTS, _SNAPSHOT_WEIGHTS // start.weights.size))
        self.snapshots: list[Array] = []
        self.interval = 0  # samples between snapshots

    def follow(self, x: Array, d: Array) -> Array:
        first, taps = self.response.first, self._filter.taps
        delayed = x[: len(x) - first] - self._levels
        if self._position == 0:  # fill the delay line
            self._filter.process(delayed[: taps - 1], np.zeros(taps - 1), adapt=False)
            self.interval = -(-len(d) // self._room)
        while self._position + len(d) > 2 * self._room * self.interval:
            self.snapshots, self.interval = self.snapshots[1::2], 2 * self.interval
        cuts = range(self.interval - self._position % self.interval, len(d) + 1, self.interval)
        errors = []
        for piece in zip(np.split(delayed[taps - 1 :], cuts), np.split(d - self._level_of_output, cuts), strict=True):
            errors.append(self._filter.process(*piece).error)
            self.snapshots.append(self._filter.weights)
        weights = self.snapshots.pop()
        self._position += len(d)
        self.response = Response(first, weights, self._level_of_output - float(weights.sum(axis=0) @ self._levels))
        return np.concatenate(errors)


def trackers(start: Response, levels: Array) -> list[Tracker]:
    """The filters worth trying on a response of this size."""
    taps, size = len(start.weights), start.weights.size
    filters: list[Filter[Any]] = [
        KalmanFilter(taps, weights=start.weights),
        PartitionedFilter(taps, weights=start.weights),
    ]
    if size <= _MOST_AFFINE_WEIGHTS:
        filters.append(AffineProjection(taps, weights=start.weights))
    if size <= _MOST_RLS_WEIGHTS:
        filters += [RLS(taps, forgetting=1 - 1 / (memory * max(size, 8)), weights=start.weights) for memory in (8, 64)]
    return [Tracker(adaptive_filter, start, levels) for adaptive_filter in filters]
