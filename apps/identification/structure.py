"""Fitting one record with nothing known: where the response starts and ends, and how far to trust the fit."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array

from .least_squares import Fit, Regression, Response, correlation, energy, stretch
from .repetition import period_of, settling_time

MAX_SPAN = 2**18  # lags searched: 5.5 s at 48 kHz
_ROWS_PER_TAP = 3  # the fewest that the search allows
_PENALTY = 1.0  # Akaike's: a tap must explain this much more noise than it would by chance
_PENALTY_FLOOR = 8.0  # and any change of length this much in all, so that a few lucky taps are not kept
_FIRST_SPAN = 4096
_LAG_THRESHOLD = 3.0  # times the noise that a lag explains by chance
_GROWTH_THRESHOLD = 1000.0  # the same in all, for the window to grow: speech makes chance lumpy
_MOST_SEARCH_RIDGE = 1e-2  # of the input's energy
_PRECISION = 16  # an end of the window is found to one part in this many
_POLISHED = 5e-5  # the last fit stops later than the search's, since music converges by fits and starts
_UNSETTLED = 2.0  # first rows with this many times the others' error show a system that was not at rest
_HELD_OUT = (0.27, 0.57, 0.87)  # where the stretches that test the fit begin, as shares of the record
_HELD_OUT_SHARE = 0.06  # of the record, each
_ONE_EVENT = 0.9  # of the input's changes, within a short stretch: it is a click or a step
_IDLE = 0.1  # of a signal's power: stretches that hold less than this test nothing
LEADS = 0.5  # negative lags that leave only this share of the error show an output that comes first
_LEAD_SHARE = 0.01  # if they hold this share of the response's energy


class Model(NamedTuple):
    response: Response
    ridge: float
    first_row: int  # 0 if the system was at rest before the record
    validation: Array  # [2, rows]: the output about its mean, and the error to expect on unseen samples
    tests: Sequence[range]  # those rows; none if that error comes from the samples that were fitted
    is_one_event: bool  # a click or a step, which leaves nothing to test the fit on
    period: int | None  # of an input that repeats
    is_cut: bool  # the response reaches as far as the search did
    lead: int  # samples by which the output comes before the input; 0 if it does not
    lead_noise: float  # the power of the error with those negative lags

    @property
    def is_held_out(self) -> bool:
        return bool(self.tests)


class Record:
    """An input x[frames, inputs] and an output d[frames]."""

    def __init__(self, x: Array, d: Array, taps: int | None) -> None:
        self._x, self._d, self._taps = x, d, taps
        self._changes = np.cumsum(np.sum(abs(np.diff(x, axis=0, prepend=0)) ** 2, axis=1))  # of x, up to each row
        decay = len(d) - np.searchsorted(self._changes, self._changes[-1]).item()  # rows after the input's last change
        span = max(len(d) // (_ROWS_PER_TAP * x.shape[1] + 1), min(decay, len(d) // 2) // x.shape[1])
        self._span = taps or max(1, min(MAX_SPAN, span))
        self._lags = range(-(self._span // 2), self._span)
        self._autocorrelation = correlation(x, x, range(len(self._lags)))
        self._period = period_of(x, self._autocorrelation[: self._span])
        if self._period and not taps:  # lags a period apart look alike, but for as long as the output takes to settle
            self._span = min(self._span, max(self._period, settling_time(x, d, self._period)))
            self._lags = range(-(self._span // 2), self._span)

    def model(self) -> Model:
        frames = len(self._d)
        regression = self._regression([range(frames)])
        first_span = self._taps or min(self._span, _FIRST_SPAN)
        longest = self._grown(regression, Response(0, np.zeros((first_span, self._x.shape[1]))))
        at_rest = self._was_at_rest(longest.response)
        if not at_rest:  # the error of the first rows passed for noise, and may have hidden the response's tail
            longest = self._grown(self._regression([range(longest.response.stop - 1, frames)]), longest.response)
            regression = self._regression([range(longest.response.stop - 1, frames)])
            longest = self._tuned(regression, self._within_a_period(longest.response))
        chosen = longest if self._taps else _shortened(regression, longest)
        first_row = 0 if at_rest else chosen.response.stop - 1
        whole = regression if at_rest else self._regression([range(first_row, frames)])
        final = self._tuned(whole, chosen.response)
        final = whole.solve(final.response, _ridge(final), _POLISHED)
        count = frames - first_row
        starts = [first_row + int(share * count) for share in _HELD_OUT]
        tests = [range(start, start + max(1, int(_HELD_OUT_SHARE * count))) for start in starts]
        is_idle = (
            np.mean(abs(np.concatenate([self._d[test.start : test.stop] for test in tests]) - self._d.mean()) ** 2)
            <= _IDLE * self._d.var()
        )
        is_one_event = bool(is_idle and self._is_one_event())
        is_held_out = not is_one_event and self._is_typical(tests, final.response)
        validation = self._held_out(final, first_row, tests) if is_held_out else self._cross_validated(final, first_row)
        lead, lead_noise = self._lead(regression, final if at_rest else chosen)
        return Model(
            response=final.response,
            ridge=_ridge(final),
            first_row=first_row,
            validation=validation,
            tests=tests if is_held_out else (),
            is_one_event=is_one_event,
            period=self._period,
            is_cut=not self._taps and final.response.stop >= self._span - self._span // _PRECISION,
            lead=lead,
            lead_noise=lead_noise,
        )

    def _is_one_event(self) -> bool:
        rows = max(1, int(_HELD_OUT_SHARE * len(self._d)))
        within = self._changes - np.pad(self._changes[:-rows], (rows, 0))
        return bool(within.max() > _ONE_EVENT * self._changes[-1])

    def _regression(self, rows: Sequence[range]) -> Regression:
        return Regression(self._x, self._d, rows, self._lags, self._autocorrelation)

    def _grown(self, regression: Regression, guess: Response) -> Fit:
        """A fit whose window has grown for as long as later lags could explain more than chance would."""
        inputs = self._x.shape[1]
        fit = self._tuned(regression, guess)
        while (stop := fit.response.stop) < self._span:
            # A window that ends before the response begins has tiny weights, and a ridge that would hide the rest.
            ridge = min(_ridge(fit), _MOST_SEARCH_RIDGE * np.trace(self._autocorrelation[0]).real)
            gains = regression.gains_by_lag(fit.response, self._span, ridge)[stop:] / max(fit.noise, 1e-300)
            surplus = np.cumsum(gains - _LAG_THRESHOLD * inputs)
            # Counted from the last low point, so that a late echo does not pay for the empty lags before it.
            significant = np.flatnonzero(surplus - np.minimum.accumulate(np.minimum(surplus, 0)) > _GROWTH_THRESHOLD)
            if not len(significant):
                break
            reach = 2 * (stop + max(int(significant[0]), int(surplus.argmax())))
            fit = self._tuned(regression, fit.response.over(range(min(self._span, reach))))
        return fit

    def _within_a_period(self, response: Response) -> Response:
        """The strongest lags that a repeating input can tell apart without the start of the record."""
        if self._taps or not self._period or len(response.weights) <= self._period:
            return response
        energies = np.cumsum(np.sum(abs(response.weights) ** 2, axis=1))
        first = int(np.argmax(energies[self._period - 1 :] - np.r_[0, energies[: -self._period]]))
        return response.over(range(first, first + self._period))

    def _tuned(self, regression: Regression, guess: Response) -> Fit:
        """A fit whose ridge has come down to what its own noise and size call for."""
        input_energy = np.trace(self._autocorrelation[0]).real
        ridge = 1e-3 * input_energy * len(guess.weights) / regression.count
        fit = regression.solve(guess, ridge)
        while _ridge(fit) < ridge / 4 and ridge > 1e-12 * input_energy:
            fit = regression.solve(fit.response, ridge := max(_ridge(fit), ridge / 1000))
        return fit if ridge > _ridge(fit) / 4 else regression.solve(fit.response, _ridge(fit))

    def _was_at_rest(self, response: Response) -> bool:
        """Whether the input was zero before the record. If not, its first rows fit no response."""
        taps = len(response.weights)
        if self._changes[taps - 1] > _ONE_EVENT * self._changes[-1]:  # without those rows nothing would be left
            return True
        errors = abs(self._d[: 2 * taps] - response.output(self._x, range(min(len(self._d), 2 * taps)))) ** 2
        early, later = errors[:taps], errors[taps:]
        counts = np.arange(1, len(early) + 1)
        chance = 1 + 10 / counts
        return len(later) < taps or bool(np.all(np.cumsum(early) / counts <= _UNSETTLED * chance * later.mean()))

    def _is_typical(self, tests: Sequence[range], response: Response) -> bool:
        """Whether the input of these rows is like the rest. In a sweep it is a band heard nowhere else, or silence."""
        lags = range(len(response.weights))
        pieces = [stretch(self._x, test.start - response.first, test.stop - response.first) for test in tests]
        tested, whole = (
            np.fft.hfft(np.trace(lagged, axis1=1, axis2=2) * np.linspace(1, 0, len(lags), False), 2 * len(lags))
            for lagged in (sum(correlation(piece, piece, lags) for piece in pieces), self._autocorrelation[: len(lags)])
        )
        own = tested[tested > whole / 2].sum()  # energy at frequencies where these rows hold most of the input
        return bool(own < tested.sum() / 2 and tested.sum() > _IDLE * len(tests) * _HELD_OUT_SHARE * whole.sum())

    def _held_out(self, final: Fit, first_row: int, tests: Sequence[range]) -> Array:
        starts = [test.start for test in tests]
        trained = map(range, [first_row, *(test.stop for test in tests)], [*starts, len(self._d)])
        blank = final.response._replace(weights=np.zeros_like(final.response.weights))  # nothing of the tests leaks in
        regression = Regression(self._x, self._d, list(trained), range(blank.first, blank.stop), self._autocorrelation)
        trial = regression.solve(blank, _ridge(final)).response
        truth = np.concatenate([self._d[test.start : test.stop] for test in tests])
        return np.array(
            [truth - self._d.mean(), truth - np.concatenate([trial.output(self._x, test) for test in tests])]
        )

    def _cross_validated(self, final: Fit, first_row: int) -> Array:
        """Generalised cross-validation (Craven and Wahba, 1979): the residual, raised for what the weights absorbed."""
        truth = self._d[first_row:]
        residual = truth - final.response.output(self._x, range(first_row, len(self._d)))
        return np.array(
            [truth - truth.mean(), residual * len(truth) / max(1, len(truth) - final.response.weights.size)]
        )

    def _lead(self, regression: Regression, causal: Fit) -> tuple[int, float]:
        strongest = self._lags[int(np.abs(regression.cross).sum(axis=1).argmax())]
        reach = min(-self._lags.start, 2 * max(0, -strongest) + max(64, len(causal.response.weights) // 4))
        if reach == 0:
            return 0, causal.noise
        both = regression.solve(causal.response.over(range(-reach, causal.response.stop)), _ridge(causal) * 1e-3)
        weights = both.response.weights
        if both.noise >= LEADS * causal.noise or energy(weights[:reach]) < _LEAD_SHARE * energy(weights):
            return 0, causal.noise
        return reach - int(np.abs(weights[:reach]).sum(axis=1).argmax()), both.noise


def _ridge(fit: Fit) -> float:
    """The Bayesian one: the noise's power over a typical tap's."""
    return fit.noise / max(energy(fit.response.weights) / fit.response.weights.size, 1e-100)


def _shortened(regression: Regression, longest: Fit) -> Fit:
    """Pull in the end of the window, and then its start, as far as the data allow."""
    ridge = _ridge(longest)
    first, stop = longest.response.first, longest.response.stop
    peak = first + int(np.abs(longest.response.weights).sum(axis=1).argmax())
    fit = _shrunk(regression, longest, ridge, stop - peak - 1, lambda after: range(first, peak + 1 + after))
    stop = fit.response.stop
    return _shrunk(regression, fit, ridge, peak - first, lambda before: range(peak - before, stop))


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
