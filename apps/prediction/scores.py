"""How well a stream has been predicted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.learning_curve import LearningCurve

_WARM_UP = 32  # samples, after the first horizon, that the scores leave out unless there are no others
_MAX_GAIN = 1e20


@dataclass(frozen=True)
class Scores:
    """How much of the series' variance the predictions remove, in dB, pooled over the channels."""

    gain_db: float
    repeat_gain_db: float  # of repeating the last value known
    orders: tuple[int, ...]  # the leading one of each channel


class Scorer:
    """Sums the errors of predictions, and of repeating the last value, over the samples that are not missing."""

    def __init__(self, channels: int, horizon: int) -> None:
        self.ages = np.zeros((channels, 1), int)  # samples since each channel's first value
        self._horizon, self._curve = horizon, LearningCurve()
        self._origin: Array = np.zeros((channels, 1))  # those values, so that a large mean does not swamp the variance
        self._held: Array = np.zeros((channels, horizon))
        self._sums: Array = np.zeros((2, 5, channels))  # with and without the warm-up: see `_totals`

    def add(self, samples: Array, missing: Array, predictions: Array) -> None:
        """All are [channels, frames]."""
        frames, held = samples.shape[1], np.concatenate([self._held, samples], axis=1)
        counted: list[Any] = [True]  # as nearly always: then both sums gain the same
        if missing.any() or self.ages.min() < self._horizon + _WARM_UP:
            first, is_new = (
                missing.argmin(axis=1, keepdims=True),
                (self.ages == 0) & ~missing.all(axis=1, keepdims=True),
            )
            self._origin = np.where(is_new, np.take_along_axis(samples, first, axis=1), self._origin)
            self.ages = np.where(self.ages > 0, self.ages, np.where(is_new, -first, -frames))
            counted = [~missing & (np.arange(frames) >= self._horizon + skip - self.ages) for skip in (0, _WARM_UP)]
            known = np.where(np.pad(missing, ((0, 0), (self._horizon, 0))), 0, np.arange(held.shape[1]))
            held = np.take_along_axis(held, np.maximum.accumulate(known, axis=1), axis=1)
        self.ages, self._held = self.ages + frames, held[:, frames:].copy()

        terms = np.empty((5, *samples.shape), samples.dtype)
        terms[0], terms[1:3] = 1, samples - self._origin
        terms[3], terms[4] = samples - predictions, samples - held[:, :frames]
        terms[2:] *= terms[2:].conj()
        self._sums = self._sums + [terms.sum(axis=2, where=where) for where in counted]
        self._curve.add(*terms[::3].real.sum(axis=1, where=counted[0]))

    def scores(self, orders: tuple[int, ...]) -> Scores:
        _, variation, *losses = self._totals()
        ours, repeats = (
            10 * math.log10(variation / max(loss, variation / _MAX_GAIN)) if variation > 0 else 0.0 for loss in losses
        )
        return Scores(ours, repeats, orders)

    def learning_curve(self) -> tuple[Array, Array]:
        (ends, errors), (count, variation, *_) = self._curve.points(), self._totals()
        return ends, errors * (count / variation if variation > 0 else 1.0)

    def _totals(self) -> list[float]:
        """Samples, their squares about their mean, the squared errors, and those of repeating."""
        count, total, squares, *losses = self._sums[1] if self._sums[1, 0].real.max() > 1 else self._sums[0]
        variation = squares - abs(total) ** 2 / np.maximum(count.real, 1)
        return [float(sums.real.sum()) for sums in (count, variation, *losses)]
