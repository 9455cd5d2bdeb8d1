"""Choosing the poles and zeros of a record, and whether they serve better than its impulse response.

A slow pole and its starting state can stand in for the drift of an output, which no input caused. Such a model fits
the record and fails in simulation. So each model's error is raised by as much as a simulation from rest would add to
it late in the record, up to double for each slow pole: one that is real gains far more than that.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array

from .diagnosis import advantage, depends
from .least_squares import correlation, energy
from .rational import OutputError, Rational, Shape, Trial
from .result import delay_of
from .structure import Model
from .uncertainty import RationalVariance

_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16)
_PATIENCE = 3  # orders in a row that bring nothing, once the fit is as good as the impulse response's
_MOST_NUMBERS, _ROWS_PER_NUMBER = 80, 4
_MOST_SAMPLES = 2**17  # over all inputs: the loudest such stretch of a longer record is fitted
_SEARCH_FRAMES, _SEARCH_LENGTHS = 2**13, 8  # shapes are compared on so many frames, or lengths of the response,
_SEARCH_ROWS = 3000  # at this many rows, picked at random
_SCREEN_ORDERS, _SCREEN_STEPS = (2, 16), 3
_SCREENED_FRAMES, _SCREENED_LENGTHS = 2**13, 32  # from either on, the impulse response is well determined
_MISSED = 0.05  # of what it explains: the most that a quick look may leave
_PROMISING = 1.5  # times the impulse response's error
_STEPS = 10
_CLEAR = 2.0  # standard errors
_SETTLING_PARTS = 4  # a simulation may take the first of so many parts of the record to settle
_LINGERING = 0.05  # what is left of a slow pole's motion by then
_NOISE_LAGS, _COLOURED = 64, 2.0
_SAME = 1.05  # the ratio of two errors
_EXACT = 1e-18  # of the output's power: what is left then is rounding


class Choice(NamedTuple):
    model: Rational
    validation: Array  # as the impulse response's
    variance: RationalVariance


class _Excerpt(NamedTuple):
    """The first frames of a record from some sample on."""

    x: Array
    d: Array
    is_tested: Array  # for each frame
    origins: Array  # that were taken from the inputs
    is_at_rest: bool

    def first(self, frames: int) -> "_Excerpt":
        return self._replace(x=self.x[:frames], d=self.d[:frames], is_tested=self.is_tested[:frames])

    def problem(self, delay: int, *, most_rows: int | None = None, with_tests: bool = False) -> OutputError:
        """Until the delay has passed, the output of a system in motion comes from an input that is not on record."""
        start = 0 if self.is_at_rest else min(delay, len(self.d) // _SETTLING_PARTS)
        rows = start + np.flatnonzero(with_tests | ~self.is_tested[start:])
        return OutputError(self.x, self.d, np.sort(np.random.default_rng(0).permutation(rows)[:most_rows]), start)

    def handicap(self, model: Rational, power: float) -> float:
        """The factor for an error of this power."""
        unit = np.ones((len(self.x), 1))
        lasting = self.origins @ model.numerator.weights.sum(axis=0) / model.denominator.sum()
        transient = model.output(-unit * self.origins) - model.numerator.offset + lasting
        settling = len(transient) // _SETTLING_PARTS
        late, slow = transient[settling:], np.count_nonzero(abs(np.roots(model.denominator)) ** settling > _LINGERING)
        return min(2.0 ** max(1, int(slow)), 1 + energy(late) / len(late) / max(power, 1e-300))


def better_rational(x: Array, d: Array, rival: Model, origins: Array) -> tuple[Choice | None, float]:
    """The best rational model, if it predicts unseen output better than the impulse response, and its error's power."""
    part, is_tested = _loudest(d, _MOST_SAMPLES // x.shape[1]), np.zeros(len(d), bool)
    for test in rival.tests:
        is_tested[test.start : test.stop] = True
    rest = _Excerpt(
        x[part.start :], d[part.start :], is_tested[part.start :], origins, part.start == rival.first_row == 0
    )
    excerpt, response = rest.first(len(part)), rival.response
    searched = excerpt.first(max(_SEARCH_FRAMES, _SEARCH_LENGTHS * response.stop) if rival.tests else len(part))
    if not searched.d.var() > 0:
        return None, math.inf
    rival_error = searched.d - response.output(x, part[: len(searched.d)])
    search = _Search(searched, response.first + delay_of(response.weights), rival_error, len(response.weights))
    found = search.best(response.first, is_screened=len(d) >= min(_SCREENED_FRAMES, _SCREENED_LENGTHS * response.stop))
    if found is None:
        return None, math.inf
    whole = excerpt.problem(found.model.start, with_tests=True)
    trial = excerpt.problem(found.model.start).refined(found.shape, found.model.denominator, _STEPS)
    final = whole.refined(trial.shape, trial.model.denominator, _STEPS)

    def errors(model: Rational) -> Array:
        """Over the whole record. The state takes over from the earlier input, if there is any."""
        known = part.start + model.start
        before = model._replace(state=np.zeros(0)).output(x[: known + 1])[:known]
        return np.asarray(d - np.concatenate([before, model.output(rest.x)[model.start :]]))

    rows, taps = range(rival.first_row, len(d)), Rational(response, np.ones(1), np.zeros(0), 0)
    residual = errors(final.model)[rows.start :]
    expected = residual * len(rows) / max(1, len(rows) - final.model.size)
    error, power = errors(trial.model)[is_tested] if rival.tests else expected, float(np.var(final.error))
    handicap = excerpt.handicap(final.model, power) / excerpt.handicap(taps, power)
    lead = advantage(rival.validation[1], math.sqrt(handicap) * error)
    if abs(lead) < _CLEAR:
        rivals = d[rows.start :] - response.output(x, rows)
        lead = _breaks_tie(math.sqrt(handicap) * residual, final.model.size, rivals, taps.size)
    validation = np.array([rival.validation[0], error])
    if not (lead > 0 and depends(*validation)):
        return None, power
    return Choice(final.model, validation, RationalVariance.of(whole, final)), power


def refitted(model: Rational, x: Array, d: Array) -> Rational:
    """The model of the same shape that fits another record."""
    x, d, above = x[:_MOST_SAMPLES], d[:_MOST_SAMPLES], model.numerator
    shape = Shape(len(model.denominator) - 1, range(above.first, above.stop), bool(len(model.state)))
    return (
        OutputError(x, d, np.arange(model.start, len(d)), model.start).refined(shape, model.denominator, _STEPS).model
    )


def _breaks_tie(error: Array, size: int, rival_error: Array, rival_size: int) -> bool:
    """Whether the rational model is the better by all the samples, where the held-out ones cannot tell.

    In white noise, generalised cross-validation says so. In coloured noise it must be the same response in fewer
    numbers: anything more that it explains, and that the held-out samples do not bear out, may be that noise.
    """
    ratio = energy(rival_error) / max(energy(error), 1e-300)
    is_better = ratio > (max(1, len(error) - rival_size) / max(1, len(error) - size)) ** 2
    return size < rival_size and is_better and (ratio < _SAME or _colour(error) < _COLOURED)


def _colour(error: Array) -> float:
    """How many samples of such noise are worth one independent sample (Bartlett)."""
    lagged = correlation(error[:, None], error[:, None], range(max(1, min(_NOISE_LAGS, len(error) // 8))))[:, 0, 0]
    return float(max(1, 2 * energy(lagged / (lagged[0] or 1)) - 1))


def _loudest(d: Array, frames: int) -> range:
    starts = [*range(0, len(d) - frames, frames), max(0, len(d) - frames)]
    start = max(starts, key=lambda start: d[start : start + frames].var())
    return range(start, min(len(d), start + frames))


class _Search:
    """Up through the orders, and then to whichever neighbouring shape lowers Schwarz's criterion."""

    def __init__(self, excerpt: _Excerpt, delay: int, rival_error: Array, rival_taps: int) -> None:
        self._excerpt, self._delay, self._floor = excerpt, delay, _EXACT * excerpt.d.var()
        self._problem = excerpt.problem(delay, most_rows=_SEARCH_ROWS)
        late = rival_error[self._problem.rows[len(self._problem.rows) // _SETTLING_PARTS :]]
        self._rival = max(energy(late) / max(1, len(late)), self._floor)
        self._slow = np.array([1, -math.exp(-4 / rival_taps)])  # a first guess, which quietens the noise
        self._most = min(_MOST_NUMBERS, len(self._problem.rows) // _ROWS_PER_NUMBER)

    def best(self, first_lag: int, *, is_screened: bool) -> Trial | None:
        if not self._is_allowed(_shape(1, 0)) or (is_screened and not self._is_promising()):
            return None
        onsets = {0, first_lag, self._delay}
        best = self._climbed(onsets)
        if best.shape.poles:  # its delay is surer than that of an impulse response that was too short
            response = best.model.response(len(self._excerpt.d))
            delay = response.first + delay_of(response.weights)
            if new := {best.shape.lags.start, delay} - onsets:
                self._problem = self._excerpt.problem(max(delay, best.model.start), most_rows=_SEARCH_ROWS)
                best = self._climbed(new, self._problem.refined(best.shape, best.model.denominator, _STEPS))
        if not best.shape.poles:
            return None
        at_rest = self._problem.refined(best.shape._replace(has_state=False), best.model.denominator, _STEPS)
        independent = self._independent(best)
        return min(at_rest, best, key=lambda trial: _schwarz(trial, self._power(trial), independent))

    def _is_promising(self) -> bool:
        """A quick look, which a room fails."""
        inputs = self._excerpt.x.shape[1]
        orders = (min(order, (self._most - 1 - inputs) // (2 + inputs)) for order in _SCREEN_ORDERS)
        shapes = (_shape(order, max(0, self._delay - order // 4)) for order in orders)
        trials = (self._problem.searched(shape, self._slow, _SCREEN_STEPS) for shape in shapes)
        explained = max(0, self._excerpt.d.var() - self._rival)
        bar = min(_PROMISING * self._rival, _SAME * self._rival + _MISSED * explained)
        return any(self._power(trial) < bar for trial in trials)

    def _climbed(self, onsets: set[int], *known: Trial) -> Trial:
        trials, waited = list(known), 0
        for order in _ORDERS:
            if not self._is_allowed(_shape(order, 0)):
                break
            starts = (self._problem.searched(_shape(order, onset), self._slow, _STEPS) for onset in sorted(onsets))
            start = min(starts, key=self._power)
            trials.append(self._problem.refined(start.shape, start.model.denominator, _STEPS))
            best = self._cheapest(trials, self._independent(min(trials, key=self._power)))
            waited = 0 if best is trials[-1] or order < best.shape.poles else waited + 1
            if waited >= _PATIENCE and self._power(best) < _PROMISING * self._rival:
                break
        best = self._cheapest(trials, independent := self._independent(min(trials, key=self._power)))
        tried = {best.shape}
        while True:
            options = [option for option in _neighbours(best) if option[0] not in tried and self._is_allowed(option[0])]
            tried |= {shape for shape, _ in options}
            trials = [self._problem.refined(*option, _SCREEN_STEPS) for option in options]
            if (cheapest := self._cheapest([best, *trials], independent)) is best:
                return best
            best = cheapest

    def _is_allowed(self, shape: Shape) -> bool:
        size = len(shape.lags) * self._excerpt.x.shape[1] + shape.poles * (1 + shape.has_state) + 1
        return 0 <= shape.lags.start < shape.lags.stop and size <= self._most

    def _power(self, trial: Trial) -> float:
        return max(energy(trial.error) / len(trial.error), self._floor)

    def _cheapest(self, trials: list[Trial], independent: float) -> Trial:
        def cost(trial: Trial) -> float:
            power = self._power(trial) * self._excerpt.handicap(trial.model, self._power(trial))
            return _schwarz(trial, power, independent)

        return min(trials, key=cost)

    def _independent(self, trial: Trial) -> float:
        """How many independent samples the rows are worth, if the noise is as coloured as this error."""
        error = (self._excerpt.d - trial.model.output(self._excerpt.x))[trial.model.start :]
        return max(min(len(self._problem.rows), len(error) / _colour(error)), _ROWS_PER_NUMBER)


def _schwarz(trial: Trial, power: float, independent: float) -> float:
    return independent * math.log(power) + trial.model.size * math.log(independent)


def _shape(order: int, onset: int) -> Shape:
    return Shape(order, range(onset, onset + order + 1), True)


def _neighbours(trial: Trial) -> Iterator[tuple[Shape, Array]]:
    """Shapes, and the denominators to start them from."""
    shape, denominator = trial.shape, trial.model.denominator
    start, stop = shape.lags.start, shape.lags.stop
    for early, late in (1, 0), (-1, 0), (0, -1), (0, 1), (1, 1), (-1, -1):
        yield shape._replace(lags=range(start + early, stop + late)), denominator
    yield shape._replace(poles=shape.poles + 1), np.append(denominator, 0)
    poles = np.roots(denominator)
    for pole in poles:  # each in turn is left out, alone or with a zero, and with its conjugate if it must be
        is_paired = np.isrealobj(denominator) and pole.imag != 0
        if not (is_paired and pole.imag < 0):
            factor = np.poly([pole, pole.conjugate()] if is_paired else [pole])
            rest, fewer = np.polydiv(denominator, factor)[0], len(factor) - 1
            for dropped in 0, fewer:
                yield shape._replace(poles=shape.poles - fewer, lags=range(start, stop - dropped)), rest
