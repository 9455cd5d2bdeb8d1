"""Finding the periods of a series, and the shape that repeats."""

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel

_SUGGESTIVE = 2.0  # standard deviations of chance, for a period to be worth a fit
_OUTLYING = 0.98  # the quantile at which changes are clipped, so that one jump does not hide a season
_LONG, _BLOCK = 32, 8  # samples in such a period, and in the blocks that are summed to find it
_PADDING = 32  # times the series' length, to place a peak finely
_FEWEST_TO_CLIP = 3  # periods
_HUBER = 2.5  # times the mean deviation from a season, at which one is clipped
_NEIGHBOURS = 8  # bins on each side that show the noise at a harmonic
_LEAST_THRESHOLD = 2.0  # times that noise, below which a harmonic is dropped


def likely_periods(series: Array) -> list[int]:
    """Those whose means explain most of the series, and of its changes. It must have no trend."""
    changes = np.diff(series)
    limit = np.quantile(abs(changes), _OUTLYING)
    periods = {strongest_period(values, 2, _SUGGESTIVE) for values in (series, np.clip(changes, -limit, limit))}
    return sorted(period for period in {*periods, _smooth_period(series)} if period)


def _smooth_period(series: Array) -> int | None:
    """That of the spectrum's peak, if it is long. The means of a smooth season fit almost as well a little off it."""
    tapered, size = series * np.hanning(len(series)), 1 << (_PADDING * len(series) // _BLOCK).bit_length()
    peak = int(abs(np.fft.rfft(np.add.reduceat(tapered, np.arange(0, len(series), _BLOCK)), size)).argmax())
    period = round(_BLOCK * size / max(peak, 1))
    return period if _LONG <= period <= len(series) // 2 else None


def strongest_period(series: Array, shortest: int, deviations: float) -> int | None:
    """The period whose means explain most beyond chance, if that is by so many standard deviations."""
    if len(series) < 2 * shortest or not series.var() > 0:
        return None
    size = 1 << (2 * len(series) - 1).bit_length()
    lagged = np.fft.irfft(abs(np.fft.rfft(series - series.mean(), size)) ** 2)
    scores = np.zeros(len(series) // 2 + 1)
    _score_periods(lagged[: len(series)] / lagged[0], scores)
    return shortest + int(scores[shortest:].argmax()) if scores[shortest:].max() > deviations else None


@kernel
def _score_periods(correlations: Array, scores: Array) -> None:
    """The means over a period p explain p * (1 + 2 * sum of r[k * p]) samples' worth. Chance gives p +- sqrt(2 * p)."""
    for period in range(2, len(scores)):
        for lag in range(period, len(correlations), period):
            scores[period] += correlations[lag]
        scores[period] *= (2 * period) ** 0.5


def season_of(series: Array, period: int) -> tuple[Array, int]:
    """One period of the shape that repeats, from the series' first sample on, and how many numbers it is worth.

    Each harmonic of the means is shrunk against the noise around it (Breiman's garrote), so that a smooth year costs
    a few numbers and not 365.
    """
    places = np.arange(len(series)) % period
    means = np.bincount(places, series) / np.bincount(places)
    if len(series) >= _FEWEST_TO_CLIP * period:  # one step of Huber's estimate, so that a holiday is not a season
        rest = series - means[places]
        limit = _HUBER * np.abs(rest).mean()
        series = means[places] + np.clip(rest, -limit, limit)
        means = np.bincount(places, series) / np.bincount(places)
    harmonics, cycles = np.fft.rfft(means), len(series) / period
    periodogram = abs(np.fft.rfft(series - means[places])) ** 2 / (cycles * (cycles - 1))
    totals, bins = np.append(0, np.cumsum(periodogram)), np.rint(cycles * np.arange(len(harmonics))).astype(int)
    reach = np.minimum(_NEIGHBOURS + bins // _NEIGHBOURS**2, np.maximum(bins // 2, 1))  # noise is steep near zero
    low, high = np.maximum(bins - reach, 0), np.minimum(bins + reach + 1, len(periodogram))
    noise = (totals[high] - totals[low]) / (high - low)
    threshold = max(_LEAST_THRESHOLD, np.log(len(harmonics)))  # which chance passes about once
    gains = np.maximum(1 - threshold * noise / np.maximum(abs(harmonics) ** 2, 1e-300), 0)
    gains[0] = 0
    return np.fft.irfft(gains * harmonics, period), min(period - 1, 2 * int(np.count_nonzero(gains)))
