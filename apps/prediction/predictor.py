"""The streaming predictor."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive import Filter
from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.parallel import one_at_a_time
from adaptive.samples import as_columns, as_samples, signal_columns

from .adaptation import Adaptation
from .mixture import Mixture
from .past import Past
from .scores import Scorer, Scores

MAX_ORDER = 4096
MAX_HORIZON = 2**16
MAX_FORECAST = 2**20
_MAX_GUESSES = 2**26  # channels x horizon x order
_LONG_STREAM = 1024  # samples, after which the lattices foresee the next one as well as a model fitted afresh
_PIECE = 2**18  # samples handled at once, so that working memory does not grow with a call


@dataclass(frozen=True)
class Prediction:
    predicted: Array  # like the series: its predictable part
    residual: Array  # the rest; NaN where a sample is missing
    forecast: Array  # past its end
    scores: Scores
    _past: Past = field(repr=False)

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """The lower and upper bounds, shaped like `forecast`, that hold each future sample with this probability."""
        return self._past.interval(self.forecast, level)


class Predictor:
    """Predicts each channel of a series from its own past, with the order, memory and mean taken from the data.

    The series may be complex. A sample that is NaN or masked is missing, and its prediction stands in for it.

    Args:
        horizon: How many samples ahead. As a line enhancer, make it longer than the noise stays correlated.
        max_order: The most past samples that a prediction may weigh, beside those of a long season.
        filter: Any filter of the library, to adapt in place of the default. Its taps are the order.
    """

    def __init__(self, *, horizon: int = 1, max_order: int = 64, filter: Filter[Any] | None = None) -> None:
        require_count("horizon", horizon, MAX_HORIZON)
        require_count("max_order", max_order, MAX_ORDER)
        if filter is not None and not isinstance(filter, Filter):
            raise AdaptiveError(f"filter must be a filter of the library, as in NLMS(16), not {filter!r}.")
        self.horizon, self.max_order, self.filter = int(horizon), int(max_order), filter
        self._model: Mixture | Adaptation | None = None

    @one_at_a_time
    def reset(self) -> None:
        """Forget the stream, and reset the filter if one was given."""
        self._model = None
        if self.filter is not None:
            self.filter.reset()

    @one_at_a_time
    def process(self, series: ArrayLike) -> Array:
        """The prediction of each of the next samples, made `horizon` samples before it. The very first are 0."""
        values = _with_gaps(series)
        gaps = np.isnan(values)
        columns = signal_columns("series", np.where(gaps, 0, values) if gaps.any() else values)
        if self._model is None:
            self._start(values)
        if columns.shape[1] != self._channels:
            raise AdaptiveError(f"This stream has {self._channels} channel(s), not {columns.shape[1]}: reset it.")
        if not np.can_cast(values.dtype, self._dtype):
            raise AdaptiveError("A stream that began real cannot go on complex: reset it.")
        self._shape = values.shape[1:]
        dtype = np.result_type(values, np.complex64 if self._dtype.kind == "c" else np.float32)
        predictions, step = np.empty(columns.shape[::-1], dtype), _PIECE // self._channels
        for start in range(0, len(columns), step):
            piece = slice(start, start + step)
            samples = np.array(columns[piece].T, self._dtype, order="C")
            predictions[:, piece] = self._predict(samples, np.ascontiguousarray(as_columns(gaps)[piece].T))
        return self._shaped(predictions)

    @one_at_a_time
    def forecast(self, steps: int) -> Array:
        """The next `steps` samples, past all that was given."""
        require_count("The forecast's length", steps, MAX_FORECAST, least=0)
        if isinstance(model := self._started(), Adaptation):
            return model.forecast(steps).reshape(steps, *self._shape)
        if steps == self.horizon == 1 and self._scorer.ages.min() >= _LONG_STREAM:
            return self._shaped(model.upcoming())
        return self._shaped(self._past.forecast(steps))

    @one_at_a_time
    def interval(self, steps: int, level: float = 0.9) -> tuple[Array, Array]:
        """The lower and upper bounds about `forecast(steps)`. They hold each sample with this probability."""
        forecast = self.forecast(steps)
        return self._past.interval(forecast, level)

    @one_at_a_time
    def scores(self) -> Scores:
        """How well the stream has been predicted so far."""
        if isinstance(model := self._started(), Mixture):
            return self._scorer.scores(model.orders)
        return self._scorer.scores((model.taps,) * self._channels)

    @one_at_a_time
    def learning_curve(self) -> tuple[Array, Array]:
        """Sample numbers, and there the power of the error over the variance of the whole series."""
        self._started()
        return self._scorer.learning_curve()

    def _start(self, values: Array) -> None:
        channels, self._dtype = as_columns(values).shape[1], np.result_type(values, float)
        require_count("channels x horizon x max_order", channels * self.horizon * self.max_order, _MAX_GUESSES)
        self._channels, self._scorer = channels, Scorer(channels, self.horizon)
        self._past = Past(channels, self.max_order)
        if self.filter is None:
            self._model = Mixture(channels, self.max_order, self.horizon, self._dtype)
        else:
            self._model = Adaptation(self.filter, self.horizon, values.shape[1:], values.dtype)

    def _started(self) -> Mixture | Adaptation:
        seen = 0 if self._model is None else int(self._scorer.ages.max())
        if self._model is None or seen <= self.horizon:
            raise AdaptiveError(f"{seen} sample(s) are too few to predict {self.horizon} ahead.")
        return self._model

    def _predict(self, samples: Array, missing: Array) -> Array:
        """[channels, frames] in and out."""
        assert self._model is not None
        if isinstance(self._model, Adaptation):
            predictions = as_columns(self._model.process(np.where(missing, np.nan, samples).T)).T
            np.copyto(samples, predictions, where=missing)
        else:
            predictions = self._model.process(samples, missing)
        self._past.add(samples, missing)
        self._scorer.add(samples, missing, predictions)
        return predictions

    def _shaped(self, rows: Array) -> Array:
        return rows.T if self._shape else np.asarray(rows[0])


def predict(
    series: ArrayLike,
    *,
    horizon: int = 1,
    forecast: int | None = None,
    max_order: int = 64,
    filter: Filter[Any] | None = None,
) -> Prediction:
    """Predict series[n] or series[n, channels], and `forecast` samples past its end: by default, one horizon.

    See `Predictor`.
    """
    predictor, values = Predictor(horizon=horizon, max_order=max_order, filter=filter), _with_gaps(series)
    predicted = predictor.process(values)
    future = predictor.forecast(horizon if forecast is None else forecast).astype(predicted.dtype)
    return Prediction(predicted, values - predicted, future, predictor.scores(), predictor._past)


def _with_gaps(series: ArrayLike) -> Array:
    """Samples, with NaN for any that are masked."""
    if isinstance(series, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(series), np.nan, as_samples("series", series.data))
    return as_samples("series", series)
