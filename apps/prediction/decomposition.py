"""A series as a level with shifts, a trend, seasons and a remainder, each part taken only if it pays for itself."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array

from .autoregression import Autoregression
from .seasons import likely_periods, season_of

_MOST_PARTS = 10  # seasons and shifts
_ROUNDS = 4  # of fitting each part to what the others leave
_PERIOD_COST, _SHIFT_COST = 2.0, 4.0  # times log(samples), since each was picked to fit
_FURTHER_COST = 0.5  # the same for each number of a further season: two holidays any distance apart look like one
_PERIOD_SLACK = 12  # a period is a multiple of another if it is within one part in this many of that one
_PERIOD_RATIO = 4  # the least between seasons, unless one divides the other
_SUGGESTIVE_SHIFT = 3.0  # standard errors
_FEWEST_AFTER_SHIFT = 2  # samples: one alone may be an outlier


class Structure(NamedTuple):
    periods: tuple[int, ...] = ()
    shifts: tuple[int, ...] = ()  # the first sample at each new level
    has_trend: bool = True


class Decomposition(NamedTuple):
    structure: Structure
    level: float  # at the last sample
    slope: float
    seasons: list[Array]  # a period of each, from the first sample on
    remainder: Array
    fitted: float  # numbers
    choice_cost: float


def decomposed(series: Array, max_order: int) -> Decomposition:
    """Add the season or the level shift that lowers Akaike's criterion most, for as long as one does."""

    def scored(structure: Structure) -> tuple[float, Decomposition]:
        parts = fitted(series, structure)
        return Autoregression.of(parts.remainder, max_order, parts.fitted, series.var()).cost + parts.choice_cost, parts

    cost, best = scored(Structure())
    for _ in range(_MOST_PARTS):
        options = [*with_another_season(best)]
        options += [best.structure._replace(shifts=(*best.structure.shifts, time)) for time in _likely_shifts(best)]
        new_cost, new = min(map(scored, options), key=lambda option: option[0], default=(cost, best))
        if new_cost >= cost:
            break
        cost, best = new_cost, new
    return best


def fitted(series: Array, structure: Structure) -> Decomposition:
    """By backfitting, with least squares for a remainder that is first-order autoregressive (Prais and Winsten)."""
    count, (periods, shifts, has_trend) = len(series), structure
    columns, seasons = _regressors(count, structure), [np.zeros(period) for period in periods]
    adjusted, persistence, numbers = series, 0.9 if periods or shifts else 0.0, [0] * len(periods)
    for _ in range(_ROUNDS if periods or shifts else 1):
        amounts = np.linalg.lstsq(_whitened(columns, persistence), _whitened(adjusted, persistence))[0]
        course = columns @ amounts
        for index, period in enumerate(periods):
            adjusted = adjusted + _repeated(seasons[index], count)
            seasons[index], numbers[index] = season_of(adjusted - course, period)
            adjusted = adjusted - _repeated(seasons[index], count)
        persistence = persistence_of(adjusted - course)
    remainder = adjusted - course
    return Decomposition(
        structure=structure,
        level=course[-1] + remainder.mean(),
        slope=amounts[1] / count if has_trend else 0.0,
        seasons=seasons,
        remainder=remainder - remainder.mean(),
        fitted=columns.shape[1] + sum(numbers),
        choice_cost=math.log(count)
        * (_PERIOD_COST * len(periods) + _FURTHER_COST * sum(numbers[2:]) + _SHIFT_COST * len(shifts)),
    )


def with_another_season(parts: Decomposition) -> Iterator[Structure]:
    """The likely ones, singly and in pairs: 357 days alone would do better than either a week or a year."""
    likely = likely_periods(parts.remainder)
    for short in parts.structure.periods[:1]:  # a few weeks may fit 169 hours as well as 7 days
        likely = sorted({_snapped(period, short, len(parts.remainder) // 2) for period in likely})
    for added in itertools.chain(itertools.combinations(likely, 1), itertools.combinations(likely, 2)):
        periods = tuple(sorted(parts.structure.periods + added))
        if all(itertools.starmap(_are_distinct, itertools.combinations(periods, 2))):
            yield parts.structure._replace(periods=periods)


def seasonal(parts: Decomposition, count: int) -> Array:
    """The sum of the seasons, from the first sample on."""
    return sum((_repeated(season, count) for season in parts.seasons), np.zeros(count))


def _snapped(period: int, short: int, longest: int) -> int:
    multiple = round(period / short) * short
    return multiple if 0 < multiple <= longest and abs(period - multiple) <= short // _PERIOD_SLACK else period


def _are_distinct(short: int, long: int) -> bool:
    """A period near another is only that season's changing shape."""
    return long >= _PERIOD_RATIO * short or (long > short and long % short == 0)


def _repeated(season: Array, count: int) -> Array:
    return np.tile(season, count // len(season) + 1)[:count]


def _likely_shifts(parts: Decomposition) -> list[int]:
    """Where a step would explain most (Tsay, 1988), if the remainder is white, and if it wanders."""
    count, times = len(parts.remainder), set()
    for persistence in (0.0, 0.9) if count > 2 * _FEWEST_AFTER_SHIFT else ():
        basis = np.linalg.qr(_whitened(_regressors(count, parts.structure), persistence))[0]
        errors = _whitened(parts.remainder, persistence)
        errors = errors - basis @ (errors @ basis)
        rows = np.vstack([errors, basis.T])
        # Once whitened, a step is 1 and then 1 - persistence.
        overlaps = persistence * rows + (1 - persistence) * np.cumsum(rows[:, ::-1], axis=1)[:, ::-1]
        sizes = 1 + (1 - persistence) ** 2 * np.arange(count)[::-1] - np.sum(overlaps[1:] ** 2, axis=0)
        gains = (overlaps[0] ** 2 / np.maximum(sizes, 1e-6))[1 : count - _FEWEST_AFTER_SHIFT + 1]
        if gains.max() > _SUGGESTIVE_SHIFT**2 * (errors @ errors - gains.max()) / count:
            times.add(1 + int(gains.argmax()))
    return sorted(times.difference(parts.structure.shifts))


def _regressors(count: int, structure: Structure) -> Array:
    times = np.arange(count)
    trend = [times / count] if structure.has_trend else []
    return np.array([np.ones(count), *trend, *(times >= shift for shift in structure.shifts)]).T


def _whitened(values: Array, persistence: float) -> Array:
    return np.concatenate([math.sqrt(1 - persistence**2) * values[:1], values[1:] - persistence * values[:-1]])


def persistence_of(values: Array) -> float:
    """The correlation of each sample with the next, unless it is negative."""
    centred = values - values.mean()
    return max(0.0, float(centred[1:] @ centred[:-1] / (centred @ centred or 1)))
