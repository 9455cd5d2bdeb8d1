"""The streaming predictor, and what it reports."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.parallel import in_parallel
from adaptive.samples import real_columns

from .experts import Bank, leading_order, new_bank, predict_series
from .forecast import continued

MAX_ORDER = 4096
MAX_HORIZON = 2**16
MAX_FORECAST = 2**20
_MAX_GUESSES = 2**26  # channels x horizon x order
_WORK_PER_ORDER = 1000  # multiply-adds that a stage of all the lattices takes as long as
_WARM_UP = 32  # samples, after the first horizon, that the scores leave out unless there are no others
_KEPT, _KEPT_PER_ORDER = 4096, 16  # samples from which a forecast is made, at least
_PIECE = 2**20  # samples handled at once, so that working memory does not grow with a call
_MAX_GAIN = 1e20


@dataclass(frozen=True)
class Scores:
    """How much of the series' variance the predictions remove, in dB, pooled over the channels."""

    gain_db: float
    repeat_gain_db: float  # of repeating the last value known
    orders: tuple[int, ...]  # the leading one of each channel


@dataclass(frozen=True)
class Prediction:
    predicted: Array  # like the series: its predictable part
    residual: Array  # the rest
    forecast: Array  # past its end
    scores: Scores


class Predictor:
    """Predicts each channel of a series from its own past, with the order, memory and mean taken from the data.

    Args:
        horizon: How many samples ahead. As a line enhancer, make it longer than the noise stays correlated.
        max_order: The most past samples that a prediction may weigh.
    """

    def __init__(self, *, horizon: int = 1, max_order: int = 64) -> None:
        require_count("horizon", horizon, MAX_HORIZON)
        require_count("max_order", max_order, MAX_ORDER)
        self.horizon, self.max_order = int(horizon), int(max_order)
        self.reset()

    def reset(self) -> None:
        """Forget the stream."""
        self._banks: list[Bank] = []
        self._seen = 0

    def process(self, series: ArrayLike) -> Array:
        """The prediction of each of the next samples, made `horizon` samples before it. The very first are 0."""
        columns = real_columns("series", series)
        if not self._banks:
            self._start(columns.shape[1])
        if columns.shape[1] != len(self._banks):
            raise AdaptiveError(f"This stream has {len(self._banks)} channel(s), not {columns.shape[1]}: reset it.")
        self._flat = np.ndim(series) < 2
        predictions, step = np.empty(columns.shape[::-1], columns.dtype), _PIECE // columns.shape[1]
        for start in range(0, len(columns), step):
            piece = slice(start, start + step)
            predictions[:, piece] = self._predict(np.array(columns[piece].T, np.float64, order="C"))
        return self._shaped(predictions)

    def _predict(self, samples: Array) -> Array:
        """[channels, frames] in and out."""
        predictions = np.empty_like(samples)

        def run(part: slice) -> None:
            for bank, row, out in zip(self._banks[part], samples[part], predictions[part], strict=True):
                predict_series(bank, row, out)

        in_parallel(run, len(samples), samples.size * self.max_order * _WORK_PER_ORDER)
        self._tally(samples, predictions)
        return predictions

    def forecast(self, steps: int) -> Array:
        """The next `steps` samples, past all that was given."""
        require_count("The forecast's length", steps, MAX_FORECAST, least=0)
        self._require_samples()
        return self._shaped(np.array([continued(row[-self._seen :], self.max_order, steps) for row in self._last]))

    def scores(self) -> Scores:
        """How well the stream has been predicted so far."""
        self._require_samples()
        count, total, squares, ours, repeats = self._sums[1] if self._sums[1, 0, 0] > 1 else self._sums[0]
        variance = float(np.sum(squares - total**2 / np.maximum(count, 1)))
        gains = (
            10 * math.log10(variance / max(loss.sum(), variance / _MAX_GAIN)) if variance > 0 else 0.0
            for loss in (ours, repeats)
        )
        return Scores(next(gains), next(gains), tuple(map(leading_order, self._banks)))

    def _start(self, channels: int) -> None:
        require_count("channels x horizon x max_order", channels * self.horizon * self.max_order, _MAX_GUESSES)
        self._banks = [new_bank(self.max_order, self.horizon) for _ in range(channels)]
        self._last = np.zeros((channels, max(self.horizon, _KEPT, _KEPT_PER_ORDER * self.max_order)))
        self._sums = np.zeros((2, 5, channels))  # with and without the warm-up

    def _require_samples(self) -> None:
        if self._seen <= self.horizon:
            raise AdaptiveError(f"{self._seen} sample(s) are too few to predict {self.horizon} ahead.")

    def _tally(self, samples: Array, predictions: Array) -> None:
        if self._seen == 0:
            self._origin = samples[:, :1].copy()  # so that a large mean does not swamp the variance
        earlier = np.concatenate([self._last, samples], axis=1)
        centred, repeats = samples - self._origin, earlier[:, self._last.shape[1] - self.horizon : -self.horizon]
        terms = np.ones_like(samples), centred, centred**2, (samples - predictions) ** 2, (samples - repeats) ** 2
        for sums, first in zip(self._sums, (self.horizon, self.horizon + _WARM_UP), strict=True):
            sums += [term[:, max(0, first - self._seen) :].sum(axis=1) for term in terms]
        self._last, self._seen = earlier[:, samples.shape[1] :].copy(), self._seen + samples.shape[1]

    def _shaped(self, rows: Array) -> Array:
        shaped: Array = rows[0] if self._flat else rows.T
        return shaped


def predict(series: ArrayLike, *, horizon: int = 1, forecast: int | None = None, max_order: int = 64) -> Prediction:
    """Predict series[n] or series[n, channels], and `forecast` samples past its end: by default, one horizon."""
    predictor = Predictor(horizon=horizon, max_order=max_order)
    predicted = predictor.process(series)
    future = predictor.forecast(horizon if forecast is None else forecast).astype(predicted.dtype)
    return Prediction(predicted, np.asarray(series, predicted.dtype) - predicted, future, predictor.scores())
