"""The sample rate that a column of times shows, and whether the rows are evenly spaced at all.

A stamp is seldom the instant of its sample. It is rounded, perhaps to whole seconds; or it tells when a packet of
samples arrived; and between stamps, samples may be lost or the recording paused. So the period is the least-squares
slope of time against row number, taken over the rows at which the clock ticks, with a new intercept after each gap.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array

UNIX_TIME = 1e9  # seconds, in 2001

_CHUNK = 2**19  # rows that are fitted at once
_LONGEST_LATENCY = 2.0  # seconds: a packet is never this late, so a longer halt is a pause
_FEWEST_TICKS = 3  # fewer long steps than this are gaps, and not the clock's ticking
_LONGEST_JITTER = 16  # ticks: longer jumps that all go one way are gaps, however regularly they come
_FEWEST_JUMPS = 8  # to tell jitter from gaps
_ROUNDING = (2e-4, 2e-3)  # a jittery clock so near a whole rate is taken to mean it: at least, and at most
_ROUNDING_OF_EXACT = 1e-5
_EXACT = 1e-3  # share of a step by which the steps of an exact clock differ
_CALENDAR = 86400.0  # seconds: working days and months are even steps, though they differ in length
_SLOW_RUNS = {8: 1.25, 32: 1.1}  # so many steps in a row, each so much above the mean, are more than rounding gives
_FEWEST_ODD_STEPS = 16  # to tell whether the samples follow them


class Clock(NamedTuple):
    period: float  # negative if time runs backwards
    tolerance: float  # of the period, as a share of it
    is_even: bool
    shortest: float  # step
    longest: float
    mean: float

    @property
    def rate(self) -> float:
        return rounded(1 / self.period, self.tolerance)


class _Fit(NamedTuple):
    weight: float  # the inverse of the period's variance, but for a factor
    clock: Clock
    rows: int


def rounded(rate: float, tolerance: float) -> float:
    """A whole rate, if one is within the tolerance."""
    whole = (float(round(float(f"{rate:.3g}"))), float(round(rate)))
    return next((near for near in whole if abs(near - rate) < tolerance * rate), rate)


def runs_one_way(values: Array) -> bool:
    steps = np.diff(values)
    fewer, more = sorted([np.sum(steps < 0), np.sum(steps > 0)])
    return bool(fewer <= 0.25 * more)  # a clock may stumble


def fit_clock(seconds: Iterable[Array]) -> Clock | None:
    """From blocks of times, with NaN for a missing one. None if they stand still, or go to and fro."""
    fits = [fit for chunk in _chunks(seconds) if (fit := _fit(chunk))]
    if not fits:
        return None
    periods, tolerances, is_even, shortest, longest, means = np.array([fit.clock for fit in fits]).T
    period = float(np.average(periods, weights=[fit.weight for fit in fits]))
    agree = np.ptp(periods) < 0.1 * abs(period)
    mean = float(np.average(means, weights=[fit.rows for fit in fits]))
    return Clock(period, tolerances.min(), bool(agree and is_even.all()), shortest.min(), longest.max(), mean)


def samples_follow(seconds: Array, samples: Array) -> bool:
    """Whether many steps are odd, and the [rows, channels] of samples were really taken at those times.

    A sample lies nearer to the line between its neighbours if that is drawn against the true time. Against
    stamps that are only late or rounded, it lies farther from it than if the steps are taken as equal.
    """
    steps = np.diff(seconds)
    if not (steps > 0).any() or (usual := np.median(steps[steps > 0])) >= _CALENDAR:
        return False
    has_extra_rows = np.mean(steps[(steps >= 0) & (steps < 2 * usual)]) < 0.98 * usual
    if np.mean((steps > 1.4 * usual) | (steps < usual / 1.4)) < 0.1 and not has_extra_rows:
        return False
    before, after = steps[:-1], steps[1:]
    odd = np.flatnonzero((before > 0) & (after > 0) & (np.abs(after - before) > 0.2 * (after + before)))
    share = (before[odd] / (before[odd] + after[odd]))[:, None]
    rise, whole = samples[odd + 1] - samples[odd], samples[odd + 2] - samples[odd]
    timed, counted = (np.nansum(np.abs(rise - part * whole), axis=0) for part in (share, 0.5))
    moving = counted > 0
    return bool(len(odd) >= _FEWEST_ODD_STEPS and moving.any() and np.mean(timed[moving] / counted[moving]) < 0.9)


def _chunks(blocks: Iterable[Array]) -> Iterator[Array]:
    """At least `_CHUNK` rows at a time, unless there are fewer in all."""
    held: list[Array] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= 2 * _CHUNK:
            joined = np.concatenate(held)
            held = [joined[-_CHUNK:]]
            yield joined[:-_CHUNK]
    yield np.concatenate(held)


def _fit(seconds: Array) -> _Fit | None:
    rows = np.flatnonzero(np.abs(seconds) < 1e30)
    times = seconds[rows] - seconds[rows[:1]]
    steps = np.diff(times)
    if not (np.abs(steps) > 1e-30).any() or not runs_one_way(times):
        return None
    sign = 1.0 if np.sum(steps > 0) >= np.sum(steps < 0) else -1.0
    times, steps = sign * times, sign * steps
    mean = times[-1] / (rows[-1] - rows[0])
    if np.ptp(steps) < _EXACT * mean:  # most clocks need no more
        return _Fit(len(rows) ** 3 / 12, Clock(sign * mean, _ROUNDING_OF_EXACT, True, mean, mean, mean), len(rows))
    running = steps[(steps >= 0) & ~_pauses(steps)]
    ticks = 1 + np.flatnonzero(np.abs(steps) >= _tick(running) / 2)
    ticks = ticks if len(ticks) > 1 else np.array([0, len(rows) - 1])
    weight, period, error = _slope(rows[ticks].astype(float), times[ticks])
    if not period > 1e-30:
        return None
    is_even = period >= _CALENDAR or not _has_slow_runs(np.trim_zeros(running, "f"))  # a buffer may be flushed first
    tolerance = float(np.clip(error, *_ROUNDING)) if np.ptp(running) > _EXACT * period else _ROUNDING_OF_EXACT
    clock = Clock(sign * period, tolerance, is_even, steps.min(), steps.max(), mean)
    return _Fit(weight, clock, len(rows))


def _pauses(steps: Array) -> Array:
    """Which steps are too long for a late packet, and far longer than those around them."""
    pauses = steps > _LONGEST_LATENCY
    if pauses.any():
        lengths = steps[steps > 0]
        around = np.maximum(np.r_[lengths[1:], 0], np.r_[0, lengths[:-1]])
        pauses[steps > 0] &= (lengths > 4 * around) & (around > 0)
    return pauses


def _tick(steps: Array) -> float:
    """The length of the steps in which most of the time passes: a sample, a packet or the stamps' last digit."""
    ordered = np.sort(steps[steps > 0])
    ordered = ordered[: max(1, len(ordered) - _FEWEST_TICKS + 1)]
    elapsed = np.cumsum(ordered)
    return float(ordered[np.searchsorted(elapsed, elapsed[-1] / 2)])


def _slope(rows: Array, times: Array) -> tuple[float, float, float]:
    """The weight, the period and its relative error, from lines of one slope through the stretches between gaps.

    Jumps in the stamps are taken for gaps, the largest first, down to those that the steps around them make up for.
    """
    counts, steps = np.diff(rows), np.diff(times)
    usual = float(np.median(steps / counts))
    jumps, gaps = steps - usual * counts, np.zeros(len(steps), bool)
    noise = max(0.6 * abs(usual), 5 * np.quantile(np.abs(jumps), 0.5, method="lower"))
    while True:
        stretch = np.r_[0, np.cumsum(gaps)]
        n, t = (values - (np.bincount(stretch, values) / np.bincount(stretch))[stretch] for values in (rows, times))
        if not (weight := float(n @ n)):
            return 1.0, usual, 0.0
        period = float(n @ t) / weight
        residual, size = t - period * n, np.abs(jumps[~gaps]).max()
        largest = np.flatnonzero(~gaps & (np.abs(jumps) > 0.6 * size))
        midway = (residual[largest] + residual[largest + 1]) / 2
        if size <= noise or _is_jitter(jumps[largest], midway, usual, np.median(steps)):
            return weight, period, float(np.ptp(residual) / (np.ptp(t) or 1.0))
        gaps[largest] = True


def _is_jitter(jumps: Array, residuals: Array, period: float, tick: float) -> bool:
    """Whether like jumps recur and leave the stamps near their line. Lost samples make a random walk."""
    size = np.median(np.abs(jumps))
    if len(jumps) < (2 if size < 1.2 * period else _FEWEST_JUMPS):
        return False
    if size > _LONGEST_JITTER * tick and abs(np.sign(jumps).mean()) > 0.9:
        return False
    lag = min(len(jumps) // 2, 4 * _FEWEST_JUMPS)
    return bool(np.median(np.abs(residuals[lag:] - residuals[:-lag])) < 0.7 * size)


def _has_slow_runs(steps: Array) -> bool:
    """Whether long steps come in runs. Those between packets come singly, since the next stamps make up for them."""
    for length, factor in _SLOW_RUNS.items():
        slow = np.r_[0, np.cumsum(steps > factor * steps.mean())]
        ends_run = slow[length:] - slow[:-length] == length
        if steps[length - 1 :][ends_run].sum() > 0.05 * steps.sum():
            return True
    return False
