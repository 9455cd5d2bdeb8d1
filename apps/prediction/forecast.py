"""Carrying a series past its end.

What the decomposition leaves is smoothed exponentially, for a level and seasons that wander (Holt and Winters), and
the errors of that are autoregressive. Many such models are fitted, and their forecasts are averaged by Akaike weights.

A forecast's variance is that of the innovations to come, as each model passes them on, and of the models' disagreement.
Real series also change their ways, so it is raised by as much as the trend has lately bent.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel

from .autoregression import Autoregression
from .decomposition import Decomposition, decomposed, fitted, persistence_of, seasonal, with_another_season

_LEVEL_GAINS = (0.0, 0.01, 0.1, 0.4, 1.0)
_SEASON_GAINS = (0.15, 0.4)
_PERIODS_USED, _FEWEST_USED = 16, 2048  # of the longest season, and samples: its older shapes mislead
# The likelihood is of one step ahead, and says less of the far future. So it is tempered, as if from fewer samples.
_EVIDENCE_SHARE, _EVIDENCE_RANGE = 0.25, (20, 64)
_NEGLIGIBLE = 1e-3  # of the best model's weight
_FAINT_TREND = 0.01  # of the remainder's power
_TREND_SHARE = 0.25  # the same, for a trend to last
_TREND_T = 5.0  # standard errors, likewise. A random walk often shows more than the usual two
_TREND_LIFE = 0.5  # of the series' length: the time in which any other trend fades
_RECENCY = 4.0  # time constants in the series, for the power of its innovations
_LATE_SHARE = 1 / 3  # of the series: what shows its present slope, and its present spread
_BEND = 3.0  # set on the M1 competition's series, so that a 90% interval holds about that many
_WIDE_RANGE = 1.5  # the ratio of a positive series' extremes from which its seasons may scale with its level


class _Smoother(NamedTuple):
    period: int  # 1 for the level
    gain: float


class _Model(NamedTuple):
    parts: Decomposition
    is_logarithmic: bool
    smoothers: list[_Smoother]
    errors: Autoregression
    cost: float


class Forecast(NamedTuple):
    values: Array
    variances: Array  # of their errors
    freedom: float  # the degrees of freedom of Student's distribution for those


def continued(series: Array, missing: Array, max_order: int, steps: int) -> Forecast:
    """The next `steps` samples of a series whose `missing` samples have been filled with guesses."""
    if np.iscomplexobj(series) or len(series) < 4:
        centred = series - series.mean()
        plain = Autoregression.of(centred, max_order, 1, series.var())
        power = _innovation_power(plain, centred, 1, 1 - missing.mean())
        variances = power * np.cumsum(abs(plain.impulse_response(steps)) ** 2)
        return Forecast(series.mean() + plain.continued(centred, steps), variances, max(1, len(series) - 1))
    parts, known = decomposed(series, max_order), 1 - missing.mean()
    if parts.seasons:
        times, seasons = np.arange(len(series)), seasonal(parts, len(series))
        used = max(_FEWEST_USED, _PERIODS_USED * max(parts.structure.periods))
        if missing.any() or len(series) > used:  # the seasons bridge a long gap better than the guesses did
            series = (seasons + np.interp(times, times[~missing], (series - seasons)[~missing]))[-used:]
            parts = decomposed(series, max_order)
    models, bend = list(_models(series, parts, max_order)), _bend(series - seasonal(parts, len(series)))
    if series.max() > _WIDE_RANGE * series.min() > 0:
        logarithms = np.log(series)
        if (parts := decomposed(logarithms, max_order)).seasons:
            jacobian = 2 * logarithms.sum()
            models += [
                model._replace(is_logarithmic=True, cost=model.cost + jacobian)
                for model in _models(logarithms, parts, max_order)
            ]
    costs = np.array([model.cost for model in models])
    evidence = np.clip(_EVIDENCE_SHARE * len(series), *_EVIDENCE_RANGE)
    weights = np.exp((costs.min() - costs) / 2 * min(1, evidence / len(series)))
    kept = np.flatnonzero(weights > _NEGLIGIBLE)
    # The models' own variances are averaged as logarithms, or an unlikely one that wanders far would swamp the rest.
    first, totals = _forecast(models[kept[0]], steps, known)[0], np.zeros((3, steps))
    for index in kept:
        values, variances = _forecast(models[index], steps, known)
        terms = [values - first, (values - first) ** 2, np.log(variances + 1e-300)]
        totals += weights[index] / weights[kept].sum() * np.array(terms)
    within, between, reach = np.exp(totals[2]), np.maximum(totals[1] - totals[0] ** 2, 0), _faded(steps, len(series))
    variances = within + between + (_BEND * bend * reach) ** 2
    return Forecast(first + totals[0], variances, max(1, _LATE_SHARE * known * len(series)))


def _bend(series: Array) -> float:
    """The slope of the last part of the series about its straight line."""
    times, late = np.arange(len(series)), max(3, int(_LATE_SHARE * len(series)))
    rest = series - np.polyval(np.polyfit(times, series, 1), times)
    return float(np.polyfit(times[:late], rest[-late:], 1)[0])


def _faded(steps: int, count: int) -> Array:
    """How far a unit slope has led at each step, if it fades."""
    life = _TREND_LIFE * count
    return -life * np.expm1(-np.arange(1, steps + 1) / life)


def _models(series: Array, found: Decomposition, max_order: int) -> Iterator[_Model]:
    structure = found.structure
    trends = (False, True) if _trend_power(found) > _FAINT_TREND * found.remainder.var() else (False,)
    # A season that did not pay as a fixed shape may pay as one that wanders.
    unproven = [
        option.periods for option in with_another_season(found) if len(option.periods) == len(structure.periods) + 1
    ]
    for periods, has_trend in itertools.product([structure.periods, *unproven], trends):
        variant = structure._replace(periods=periods, has_trend=has_trend)
        parts = found if variant == structure else fitted(series, variant)
        for smoothers in _smoothers(periods):
            errors = _smoothed(parts.remainder, smoothers)[0]
            model = Autoregression.of(errors, max_order, parts.fitted + len(smoothers), series.var())
            yield _Model(parts, False, smoothers, model, model.cost + parts.choice_cost)


def _smoothers(periods: tuple[int, ...]) -> Iterator[list[_Smoother]]:
    """The level's gain, with that of no season, of each, and of all."""
    wandering = {(period,) for period in periods} | ({periods} if periods else set())
    for level_gain in _LEVEL_GAINS:
        level = [_Smoother(1, level_gain)] if level_gain else []
        yield level
        for chosen, gain in itertools.product(sorted(wandering), _SEASON_GAINS):
            yield level + [_Smoother(period, gain) for period in chosen]


def _forecast(model: _Model, steps: int, known: float) -> tuple[Array, Array]:
    """The values and their variances."""
    parts, count = model.parts, len(model.parts.remainder)
    errors, states = _smoothed(parts.remainder, model.smoothers)
    values, impulse = model.errors.continued(errors, steps), model.errors.impulse_response(steps)
    for smoother, state in zip(model.smoothers[::-1], states[::-1], strict=True):
        _smooth(values, np.roll(state, -count), smoother.gain, True)
        _smooth(impulse, np.zeros(smoother.period), smoother.gain, True)
    trend = parts.slope * (np.arange(1, steps + 1) if _is_lasting(parts) else _faded(steps, count))
    if model.is_logarithmic:  # growth goes on by the same amount, not by the same ratio, which would soon overflow
        trend = np.log1p(trend) if parts.slope > 0 else trend
    forecast: Array = parts.level + trend + seasonal(parts, count + steps)[count:] + values
    power = _innovation_power(model.errors, errors, parts.fitted + len(model.smoothers), known)
    variances = power * np.cumsum(impulse**2)
    if model.is_logarithmic:
        return np.exp(forecast), variances * np.exp(2 * forecast)
    return forecast, variances


def _innovation_power(model: Autoregression, series: Array, fitted: float, known: float) -> float:
    """Akaike's final prediction error, with more weight on the latest samples. Only a share of them are `known`.

    It is taken from the mean size, as for normal errors, so that one holiday does not widen every later interval.
    """
    sizes, numbers = abs(model.innovations(series)), fitted + len(model.reflections)
    recent = np.average(sizes, weights=np.exp(np.linspace(-_RECENCY, 0, len(sizes))))
    return float(np.pi / 2 * (recent / known) ** 2 * (len(series) + numbers) / max(len(series) - numbers, 1))


def _trend_power(parts: Decomposition) -> float:
    return (parts.slope * len(parts.remainder)) ** 2 / 12


def _is_lasting(parts: Decomposition) -> bool:
    """Whether the series could not have wandered as far by chance."""
    persistence, power = persistence_of(parts.remainder), parts.remainder.var()
    independent = (len(parts.remainder) - parts.fitted) * (1 - persistence) / (1 + persistence)  # samples
    return bool(_trend_power(parts) > _TREND_SHARE * power and _trend_power(parts) * independent > _TREND_T**2 * power)


def _smoothed(series: Array, smoothers: list[_Smoother]) -> tuple[Array, list[Array]]:
    """The errors after each smoother in turn, and their last states."""
    errors, states = series.copy(), [np.zeros(smoother.period) for smoother in smoothers]
    for smoother, state in zip(smoothers, states, strict=True):
        if smoother.period == 1:  # the first level is found backwards
            _smooth(errors[::-1].copy(), state, smoother.gain, False)
        _smooth(errors, state, smoother.gain, False)
    return errors, states


@kernel
def _smooth(values: Array, state: Array, gain: float, inverse: bool) -> None:
    """Turn values into errors, or back: e[n] = value[n] - state[n % period], and that state += gain * e[n]."""
    place = 0
    for n in range(len(values)):
        error = values[n] if inverse else values[n] - state[place]
        values[n] = error + state[place] if inverse else error
        state[place] += gain * error
        place = place + 1 if place + 1 < len(state) else 0
