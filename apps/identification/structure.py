"""Fitting one record with nothing known: where the response starts and ends, and how far to trust the fit."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array

from .least_squares import Fit, Regression, Response, correlation

MAX_SPAN = 2**18  # lags searched: 5.5 s at 48 kHz
_ROWS_PER_TAP = 3  # the fewest that the search allows
_PENALTY = 1.0  # Akaike's: a tap must explain this much more noise than it would by chance
_PENALTY_FLOOR = 8.0  # and any change of length this much in all, so that a few lucky taps are not kept
_FIRST_SPAN = 4096
_PROMISING = 3.0  # times the noise that a lag explains by chance
_LEAST_PROMISE = 1000.0  # in all, for the window to grow: speech makes chance lumpy
_PRECISION = 16  # an end of the window is found to one part in this many
_UNSETTLED = 2.0  # first rows with this many times the others' error show a system that was not at rest
_HELD_OUT = (0.27, 0.57, 0.87)  # where the stretches that test the fit begin, as shares of the record
_HELD_OUT_SHARE = 0.06  # of the record, each
_ONE_EVENT = 0.9  # of the input's changes, within a short stretch: it is a click or a step
_IDLE = 0.1  # of the output's power: stretches that hold less than this test nothing
_LEADS = 0.5  # negative lags that leave only this share of the error show an output that comes first


class Model(NamedTuple):
    response: Response
    ridge: float
    autocorrelation: Array
    held_out: Array  # [2, rows]: the output about its mean, and the error, on rows that were kept from a trial fit
    is_tested: bool  # if not, those rows missed the only event, and `held_out` is of the rows that were fitted
    lead: int  # samples by which the output comes before the input; 0 if it does not


class Record:
    """An input x[frames, inputs] and an output d[frames]."""

    def __init__(self, x: Array, d: Array, taps: int | None) -> None:
        self._x, self._d, self._taps = x, d, taps
        self._span = taps or max(1, min(MAX_SPAN, len(d) // (_ROWS_PER_TAP * x.shape[1] + 1)))
        self._lags = range(-(self._span // 2), self._span)
        self._autocorrelation = correlation(x, x, range(len(self._lags)))
        self._changes = np.cumsum(np.sum(np.diff(x, axis=0, prepend=0) ** 2, axis=1))  # of the input, up to each row

    def model(self) -> Model:
        frames = len(self._d)
        regression = self._regression([range(frames)])
        longest = self._grown(regression)
        at_rest = self._was_at_rest(longest.response)
        if not at_rest:
            regression = self._regression([range(longest.response.stop - 1, frames)])
            longest = self._tuned(regression, longest.response)
        chosen = longest if self._taps else _shortened(regression, longest)
        first_row = 0 if at_rest else chosen.response.stop - 1
        final = self._tuned(regression if at_rest else self._regression([range(first_row, frames)]), chosen.response)
        held_out = self._held_out(final, first_row)
        is_tested = not self._is_one_event() or np.mean(held_out[0] ** 2) > _IDLE * self._d.var()
        if not is_tested:
            held_out = np.array([self._d - self._d.mean(), self._d - final.response.output(self._x, range(frames))])
        lead = self._lead(regression, final)
        return Model(final.response, _ridge(final), self._autocorrelation, held_out, bool(is_tested), lead)

    def _is_one_event(self) -> bool:
        rows = max(1, int(_HELD_OUT_SHARE * len(self._d)))
        within = self._changes - np.pad(self._changes[:-rows], (rows, 0))
        return bool(within.max() > _ONE_EVENT * self._changes[-1])

    def _regression(self, rows: Sequence[range]) -> Regression:
        return Regression(self._x, self._d, rows, self._lags, self._autocorrelation)

    def _grown(self, regression: Regression) -> Fit:
        """A fit whose window has grown for as long as later lags promised to explain more than chance would."""
        inputs = self._x.shape[1]
        fit = self._tuned(regression, Response(0, np.zeros((self._taps or min(self._span, _FIRST_SPAN), inputs))))
        while (stop := fit.response.stop) < self._span:
            gains = regression.prospects(fit.response, self._span, _ridge(fit))[stop:] / max(fit.noise, 1e-300)
            surplus = np.cumsum(gains - _PROMISING * inputs)
            # Counted from the last low point, so that a late echo does not pay for the empty lags before it.
            worthy = np.flatnonzero(surplus - np.minimum.accumulate(np.minimum(surplus, 0)) > _LEAST_PROMISE)
            if not len(worthy):
                break
            reach = 2 * (stop + max(int(worthy[0]), int(surplus.argmax())))
            fit = self._tuned(regression, fit.response.over(range(min(self._span, reach))))
        return fit

    def _tuned(self, regression: Regression, guess: Response) -> Fit:
        """A fit whose ridge has come down to what its own noise and size call for."""
        ridge = 1e-3 * np.trace(self._autocorrelation[0]) * len(guess.weights) / regression.count
        fit = regression.solve(guess, ridge)
        while _ridge(fit) < ridge / 4 and ridge > 1e-12 * np.trace(self._autocorrelation[0]):
            fit = regression.solve(fit.response, ridge := max(_ridge(fit), ridge / 1000))
        return fit if ridge > _ridge(fit) / 4 else regression.solve(fit.response, _ridge(fit))

    def _was_at_rest(self, response: Response) -> bool:
        """Whether the input was zero before the record. If not, its first rows fit no response."""
        taps = len(response.weights)
        if self._changes[taps - 1] > _ONE_EVENT * self._changes[-1]:  # without those rows nothing would be left
            return True
        errors = (self._d[: 2 * taps] - response.output(self._x, range(min(len(self._d), 2 * taps)))) ** 2
        early, later = errors[:taps], errors[taps:]
        counts = np.arange(1, len(early) + 1)
        chance = 1 + 10 / counts
        return len(later) < taps or bool(np.all(np.cumsum(early) / counts <= _UNSETTLED * chance * later.mean()))

    def _held_out(self, final: Fit, first_row: int) -> Array:
        count = len(self._d) - first_row
        starts = [first_row + int(share * count) for share in _HELD_OUT]
        tests = [range(start, start + max(1, int(_HELD_OUT_SHARE * count))) for start in starts]
        trained = map(range, [first_row, *(test.stop for test in tests)], [*starts, len(self._d)])
        blank = final.response._replace(weights=np.zeros_like(final.response.weights))  # nothing of the tests leaks in
        trial = self._regression(list(trained)).solve(blank, _ridge(final)).response
        truth = np.concatenate([self._d[test.start : test.stop] for test in tests])
        return np.array(
            [truth - self._d.mean(), truth - np.concatenate([trial.output(self._x, test) for test in tests])]
        )

    def _lead(self, regression: Regression, causal: Fit) -> int:
        strongest = self._lags[int(np.abs(regression.cross).sum(axis=1).argmax())]
        reach = min(-self._lags.start, 2 * max(0, -strongest) + max(64, len(causal.response.weights) // 4))
        if reach == 0:
            return 0
        both = regression.solve(causal.response.over(range(-reach, causal.response.stop)), _ridge(causal) * 1e-3)
        if both.noise >= _LEADS * causal.noise:
            return 0
        return reach - int(np.abs(both.response.weights[:reach]).sum(axis=1).argmax())


def _ridge(fit: Fit) -> float:
    """The Bayesian one: the noise's power over a typical tap's."""
    return fit.noise / max(float(np.mean(fit.response.weights**2)), 1e-100)


def _shortened(regression: Regression, longest: Fit) -> Fit:
    """Pull in the end of the window, and then its start, as far as the data allow."""
    ridge = _ridge(longest)
    peak = int(np.abs(longest.response.weights).sum(axis=1).argmax())
    fit = _shrunk(
        regression, longest, ridge, len(longest.response.weights) - peak - 1, lambda after: range(peak + 1 + after)
    )
    stop = fit.response.stop
    return _shrunk(regression, fit, ridge, peak, lambda before: range(peak - before, stop))


def _shrunk(regression: Regression, fit: Fit, ridge: float, margin: int, window: Callable[[int], range]) -> Fit:
    """The best of the windows with a margin of 0 to `margin` taps on one side of the peak."""

    def cost(candidate: Fit) -> float:
        return regression.count * math.log(max(candidate.noise, 1e-300)) + _PENALTY * candidate.response.weights.size

    fits = {margin: fit}

    def acceptable(size: int) -> bool:
        nearest = min(known for known in fits if known > size)
        fits[size] = regression.solve(fits[nearest].response.over(window(size)), ridge)
        return cost(fits[size]) <= min(map(cost, fits.values())) + _PENALTY_FLOOR

    good, bad = margin, -1
    while good - bad > max(1, good // _PRECISION):
        middle = (good + bad) // 2
        good, bad = (middle, bad) if acceptable(middle) else (good, middle)
    return fits[good]
