"""What carries a response on, in bounded memory, once the first record has given its window."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from adaptive import RLS, AffineProjection, Filter, KalmanFilter, PartitionedFilter
from adaptive.compiler.arrays import Array

from .history import History
from .least_squares import Regression, Response, correlation
from .structure import Model

_MOST_RLS_WEIGHTS = 96
_MOST_AFFINE_WEIGHTS = 1024


class Follower(ABC):
    algorithm: str
    response: Response

    @abstractmethod
    def follow(self, x: Array, d: Array) -> Array:
        """Learn from the next stretch, and return the error made before learning.

        `x` starts `response.stop - 1` samples before `d`.
        """


class Refiner(Follower):
    """Least squares, continued: each stretch corrects the response by as much as it adds to what was known."""

    algorithm = "least squares"

    def __init__(self, model: Model, x: Array) -> None:
        self.response, self._ridge, self._first_input, self._rows = model.response, model.ridge, x, len(x)
        self._known: Array | None = None  # the input's autocorrelation so far

    def follow(self, x: Array, d: Array) -> Array:
        old, rows, lags = self.response, range(len(x) - len(d), len(x)), range(len(self.response.weights))
        error: Array = d - old.output(x, rows)
        means = self._first_input.mean(axis=0)  # left in, they would pass for knowledge of the gain at 0 Hz
        x = x - means
        if self._known is None:
            self._known = correlation(self._first_input - means, self._first_input - means, lags)
        self._known = self._known + correlation(x, np.concatenate([0 * x[: rows.start], x[rows.start :]]), lags)
        regression = Regression(
            x, np.pad(error, (rows.start, 0)), [rows], range(old.first, old.stop), self._known, continues=True
        )
        change = regression.solve(Response(old.first, np.zeros_like(old.weights)), self._ridge).response
        self._rows += len(d)
        offset = old.offset + change.offset * len(d) / self._rows - (change.weights.sum(axis=0) @ means).item()
        self.response = Response(old.first, old.weights + change.weights, offset)
        return error


class Tracker(Follower):
    """One of the library's filters, running on signals less their offsets."""

    def __init__(self, adaptive_filter: Filter[Any], start: Response, levels: Array) -> None:
        self._filter, self._levels, self.response = adaptive_filter, levels, start
        self._level_of_output = start.offset + (start.weights.sum(axis=0) @ levels).item()
        self.algorithm, self.history = adaptive_filter.name, History(adaptive_filter)

    def follow(self, x: Array, d: Array) -> Array:
        first, taps = self.response.first, self._filter.taps
        delayed = x[: len(x) - first] - self._levels
        if not self.history.frames:  # fill the delay line
            self._filter.process(delayed[: taps - 1], np.zeros(taps - 1), adapt=False)
        error = self.history.process(delayed[taps - 1 :], d - self._level_of_output)
        weights = self._filter.weights
        self.response = Response(first, weights, self._level_of_output - (weights.sum(axis=0) @ self._levels).item())
        return error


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
