"""The latest samples of a stream, from which forecasts and their intervals are made."""

import numpy as np
from scipy.special import stdtrit

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError

from .forecast import Forecast, continued

_BASIS, _BASIS_PER_ORDER, _BASIS_PER_STEP = 4096, 16, 64  # samples from which a forecast is made: the most of these
_KEPT, _KEPT_IN_ALL = 2**15, 2**22  # samples kept for a long forecast, of each channel and of all


class Past:
    """Takes samples[channels, frames], with guesses in place of the missing ones."""

    def __init__(self, channels: int, max_order: int) -> None:
        self._max_order, self._least_basis = max_order, max(_BASIS, _BASIS_PER_ORDER * max_order)
        self._kept = max(self._least_basis, min(_KEPT, _KEPT_IN_ALL // channels))
        self._pieces: list[tuple[Array, Array]] = []
        self._frames = 0
        self._latest: list[Forecast] = []  # until more samples come

    def add(self, samples: Array, missing: Array) -> None:
        self._pieces.append((samples, missing))
        self._frames, self._latest = self._frames + samples.shape[1], []
        if self._frames > 2 * self._kept:
            samples, missing = self._joined()
            self._pieces, self._frames = [(samples.copy(), missing.copy())], self._kept

    def forecast(self, steps: int) -> Array:
        """[channels, steps]."""
        return np.array([forecast.values for forecast in self._forecasts(steps)])

    def interval(self, centre: Array, level: float) -> tuple[Array, Array]:
        """About any forecast, [steps] or [steps, channels]. Its distance from the models' own adds to its error."""
        if not 0 < level < 1:
            raise AdaptiveError(f"An interval's level lies between 0 and 1, as in 0.9, not {level!r}.")
        if np.iscomplexobj(centre):
            raise AdaptiveError("A complex forecast has no interval: predict the two parts as two channels.")
        values, variances, freedom = (np.array(part).T for part in zip(*self._forecasts(len(centre)), strict=True))
        deviations = np.sqrt(variances + (centre.reshape(values.shape) - values) ** 2)
        margin = (stdtrit(freedom, (1 + level) / 2) * deviations).reshape(centre.shape).astype(centre.dtype)
        return centre - margin, centre + margin

    def _joined(self) -> tuple[Array, Array]:
        samples, missing = (np.concatenate(part, axis=1)[:, -self._kept :] for part in zip(*self._pieces, strict=True))
        return samples, missing

    def _forecasts(self, steps: int) -> list[Forecast]:
        if not (latest := self._latest) or len(latest[0].values) != steps:
            self._latest = latest = [self._continued(*row, steps) for row in zip(*self._joined(), strict=True)]
        return latest

    def _continued(self, samples: Array, missing: Array, steps: int) -> Forecast:
        """One channel's forecast, from its last value on. It is NaN if the channel has none."""
        known, basis = np.flatnonzero(~missing), max(self._least_basis, _BASIS_PER_STEP * steps)
        if not (steps and len(known)):
            return Forecast(np.full(steps, np.nan), np.full(steps, np.nan), 1)
        used, gap = slice(max(known[0], known[-1] + 1 - basis), known[-1] + 1), len(missing) - known[-1] - 1
        values, variances, freedom = continued(samples[used], missing[used], self._max_order, gap + steps)
        return Forecast(values[gap:], variances[gap:], freedom)
