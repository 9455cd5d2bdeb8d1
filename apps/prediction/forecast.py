"""Carrying a series past its end, by Burg's autoregressive model. It is always stable, as least squares is not."""

import math

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.jit import kernel

_SAMPLES_PER_ORDER = 3
_SHORTEST_TREND = 5  # samples
_TREND_SHARE = 0.25  # of the power of the rest, which a trend must explain
_TREND_T = 5.0  # standard errors. A random walk often shows more than the usual two
_EXHAUSTED = 1e-13  # of the series' power: what is left then is rounding


def continued(series: Array, max_order: int, steps: int) -> Array:
    """The next `steps` samples, about the series' mean or, where one is clear, about a straight trend."""
    if not steps:
        return np.zeros(0)
    times = np.arange(len(series) + steps) - (len(series) - 1) / 2
    line = series.mean() + times * _clear_slope(series - series.mean(), times[: len(series)])
    rest = series - line[: len(series)]
    weights = _burg(rest, min(max_order, len(series) // _SAMPLES_PER_ORDER))
    values = np.concatenate([rest[len(rest) - len(weights) :], np.zeros(steps)])
    _recur(weights[::-1].copy(), values)
    forecast: Array = values[len(weights) :] + line[len(series) :]
    return forecast


def _clear_slope(centred: Array, times: Array) -> float:
    """The least-squares slope, or zero if the series could have wandered as far by chance."""
    if len(centred) < _SHORTEST_TREND:
        return 0.0
    slope = float(times @ centred / (times @ times))
    rest = centred - slope * times
    explained, left = slope**2 * (times @ times), rest @ rest
    lingering = max(0.0, float(rest[1:] @ rest[:-1] / left)) if left > 0 else 0.0
    independent = (len(centred) - 2) * (1 - lingering) / (1 + lingering)  # samples that the rest is worth
    return slope if explained > _TREND_SHARE * left and explained * independent > _TREND_T**2 * left else 0.0


def _burg(series: Array, max_order: int) -> Array:
    """The weights of x[n - 1], x[n - 2], ... at the order that the corrected Akaike criterion prefers."""
    forward, backward, count = series[1:], series[:-1], len(series)
    weights = best = np.zeros(0)
    left, least = 1.0, 0.0
    for order in range(1, max_order + 1):
        taper = np.arange(1, len(forward) + 1) * np.arange(len(forward), 0, -1.0)  # removes the bias on tones
        energy = taper @ (forward**2 + backward**2)
        if left < _EXHAUSTED or energy == 0:
            break
        reflection = 2 * (taper * forward) @ backward / energy
        weights, left = np.append(weights - reflection * weights[::-1], reflection), left * (1 - reflection**2)
        forward, backward = (forward - reflection * backward)[1:], (backward - reflection * forward)[:-1]
        cost = math.log(max(left, _EXHAUSTED / 2)) + 2 * order / (count - order - 1)
        if cost < least:
            best, least = weights, cost
    return best


@kernel
def _recur(weights: Array, values: Array) -> None:
    for n in range(len(weights), len(values)):
        for k in range(len(weights)):
            values[n] += weights[k] * values[n - len(weights) + k]
