"""Prediction by a filter of the user's choice, as Widrow drew it.

The series is the filter's desired signal, and the series delayed by the horizon is its reference. The estimate is
then the prediction, and the error the innovation. Beyond a horizon of one sample that filter has learned from
samples that a prediction must not use, so a copy of it, fed the undelayed series, makes the predictions.
"""

import itertools
from typing import Any

import numpy as np

from adaptive import Filter
from adaptive.compiler.arrays import Array
from adaptive.dsp.running_mean import RunningMean

_COPY_INTERVAL = 16  # samples between renewals of the copy's weights
_BOUND = 2.0  # times the greatest deviation seen: a filter that is fed its own predictions need not be stable


class Adaptation:
    """Runs a filter on series[n] or series[n, channels], less its mean so far."""

    def __init__(
        self, adaptive_filter: Filter[Any], horizon: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._filter, self._copy = adaptive_filter, adaptive_filter.copy() if horizon > 1 else None
        self.taps, self._mean, self._frames = adaptive_filter.taps, RunningMean(), 0
        self._peak: Array = np.zeros(shape)
        self._means, self._delayed, self._ahead = np.zeros((3, horizon, *shape), dtype)  # three delay lines

    def process(self, series: Array) -> Array:
        """The predictions of the next samples, of which NaN are missing."""
        series = series.reshape(len(series), *self._peak.shape)
        means = self._mean.process(series)
        centred = np.asarray(series - means, self._delayed.dtype)
        gaps = np.flatnonzero(np.isnan(centred).reshape(len(series), -1).any(axis=1))
        renewals = range(-self._frames % _COPY_INTERVAL, len(series), _COPY_INTERVAL) if self._copy else ()
        cuts = sorted({0, *gaps.tolist(), *renewals, len(series)})
        estimates = [self._adapt(centred[start:stop]) for start, stop in itertools.pairwise(cuts)]
        known_means, self._means = _shifted(self._means, means)
        return np.asarray(np.concatenate(estimates) + known_means)

    def forecast(self, steps: int) -> Array:
        """The filter as it stands, fed its own predictions."""
        frozen, pieces = (self._copy or self._filter).copy(), [self._next()]
        if not self._copy:
            _output(frozen, self._delayed)  # which the filter itself has yet to hear
        for _ in range(steps // len(pieces[0])):
            pieces.append(self._bounded(_output(frozen, pieces[-1])))
        return np.asarray(np.concatenate(pieces)[:steps] + self._mean.value)

    def _adapt(self, centred: Array) -> Array:
        """The estimates of some samples, of which only the first may be missing."""
        peak = np.fmax(self._peak, np.fmax.reduce(abs(centred)))
        if (missing := np.isnan(centred[:1])).any():
            centred[:1] = np.where(missing, self._next()[:1], centred[:1])
        reference, self._delayed = _shifted(self._delayed, centred)
        if self._copy and self._frames and self._frames % _COPY_INTERVAL == 0:
            self._copy.weights = self._filter.weights
        estimates = self._filter.process(reference, centred).estimate
        if self._copy:
            estimates, self._ahead = _shifted(self._ahead, _output(self._copy, centred))
        self._frames, self._peak = self._frames + len(centred), peak
        return estimates

    def _next(self) -> Array:
        """The estimates of the next horizon."""
        return self._bounded(self._ahead if self._copy else _output(self._filter.copy(), self._delayed))

    def _bounded(self, estimates: Array) -> Array:
        return np.where(abs(estimates) <= _BOUND * self._peak, estimates, 0)


def _output(adaptive_filter: Filter[Any], reference: Array) -> Array:
    return adaptive_filter.process(reference, np.zeros_like(reference), adapt=False).estimate


def _shifted(line: Array, samples: Array) -> tuple[Array, Array]:
    """What leaves a delay line as these samples enter, and what it then holds."""
    joined = np.concatenate([line, samples])
    return joined[: len(samples)], joined[len(samples) :].copy()
