"""Carrying a series past its end, by Burg's autoregressive model, which is always stable as least squares is not."""

import math
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel

_SAMPLES_PER_ORDER = 3
_LEAST_FREEDOM = 3  # samples beyond the numbers fitted, to judge a trend by
_TREND_SHARE = 0.25  # of the power of the rest, which a trend must explain
_TREND_T = 5.0  # standard errors. A random walk often shows more than the usual two
_MOST_SEASONS = 12
_LONGEST_PERIOD = 512  # samples
_CHOICE = 2  # weights that a period counts as beside its means, since it was picked to fit
_EXHAUSTED = 1e-13  # of the series' power: what is left then is rounding


class _Model(NamedTuple):
    course: Array  # the mean, the trend and the season, carried past the end
    weights: Array  # of x[n - 1], x[n - 2], ... for the rest
    cost: float  # by the corrected Akaike criterion, for each sample


def continued(series: Array, max_order: int, steps: int) -> Array:
    """The next `steps` samples: about the mean, and about a trend and a season where those are clear."""
    if not steps:
        return np.zeros(0)
    count, max_order = len(series), min(max_order, len(series) // 2)
    periods = sorted({1, _likeliest_period(series, max_order)})
    course, weights, _ = min(
        (_fitted(series, period, max_order, steps) for period in periods), key=lambda fit: fit.cost
    )
    values = np.concatenate([(series - course[:count])[count - len(weights) :], np.zeros(steps)])
    _recur(weights[::-1].copy(), values)
    forecast: Array = values[len(weights) :] + course[count:]
    return forecast


def _fitted(series: Array, period: int, max_order: int, steps: int) -> _Model:
    count, times = len(series), np.arange(len(series) + steps, dtype=float)
    slope = _clear_slope(_less_season(series, period), _less_season(times[:count], period), count - period - 1)
    course = slope * times + np.resize(_season(series - slope * times[:count], period), len(times))
    rest = series - course[:count]
    weights, cost = _burg(rest, min(max_order, count // _SAMPLES_PER_ORDER), period - 1 + _CHOICE * (period > 1))
    return _Model(course, weights, cost + math.log(max(rest.var(), _EXHAUSTED * series.var(), 1e-300)))


def _likeliest_period(series: Array, longest: int) -> int:
    """Among those of which there are too few for an autoregression to learn them well."""
    count, times = len(series), np.arange(len(series), dtype=float)

    def cost(period: int) -> float:
        values, ramp = _less_season(series, period), _less_season(times, period)
        left = max(np.sum((values - ramp * (ramp @ values) / (ramp @ ramp)) ** 2), _EXHAUSTED * series.var(), 1e-300)
        return math.log(left) + period * math.log(count) / (count - period)

    periods = range(max(2, count // _MOST_SEASONS), min(longest, _LONGEST_PERIOD) + 1)
    return min(periods, key=cost, default=1)


def _season(series: Array, period: int) -> Array:
    """The mean at each place in the period."""
    places = np.arange(len(series)) % period
    means: Array = np.bincount(places, series) / np.bincount(places)
    return means


def _less_season(series: Array, period: int) -> Array:
    rest: Array = series - np.resize(_season(series, period), len(series))
    return rest


def _clear_slope(centred: Array, times: Array, freedom: int) -> float:
    """The least-squares slope, or zero if the series could have wandered as far by chance."""
    if freedom < _LEAST_FREEDOM:
        return 0.0
    slope = float(times @ centred / (times @ times))
    rest = centred - slope * times
    explained, left = slope**2 * (times @ times), rest @ rest
    lingering = max(0.0, float(rest[1:] @ rest[:-1] / left)) if left > 0 else 0.0
    independent = freedom * (1 - lingering) / (1 + lingering)  # samples that the rest is worth
    return slope if explained > _TREND_SHARE * left and explained * independent > _TREND_T**2 * left else 0.0


def _burg(series: Array, max_order: int, spent: float) -> tuple[Array, float]:
    """The weights at the order that costs least, and that cost, if `spent` numbers have been fitted already."""
    forward, backward, count = series[1:], series[:-1], len(series)
    weights = best = np.zeros(0)
    left, least = 1.0, _penalty(spent, count)
    for order in range(1, max_order + 1):
        taper = np.arange(1, len(forward) + 1) * np.arange(len(forward), 0, -1.0)  # removes the bias on tones
        energy = taper @ (forward**2 + backward**2)
        if left < _EXHAUSTED or energy == 0:
            break
        reflection = 2 * (taper * forward) @ backward / energy
        weights, left = np.append(weights - reflection * weights[::-1], reflection), left * (1 - reflection**2)
        forward, backward = (forward - reflection * backward)[1:], (backward - reflection * forward)[:-1]
        cost = math.log(max(left, _EXHAUSTED / 2)) + _penalty(spent + order, count)
        if cost < least:
            best, least = weights, cost
    return best, least


def _penalty(fitted: float, count: int) -> float:
    return 2 * fitted / (count - fitted - 1) if count > fitted + 1 else math.inf


@kernel
def _recur(weights: Array, values: Array) -> None:
    for n in range(len(weights), len(values)):
        for k in range(len(weights)):
            values[n] += weights[k] * values[n - len(weights) + k]
