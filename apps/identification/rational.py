"""Models with poles and zeros, fitted by their error in simulation: Ljung's output-error models.

    d = offset + (B(z) x + C(z) impulse) / A(z) + noise

C is the state in which the record found the system. With A0 the last denominator and s the output less its offset,
A s = B x is the same as s = B x / A0 + (A0 - A) s / A0, which is linear in B and A. With the measured output for s on
the right, solving that is Steiglitz and McBride's iteration (1965), which needs no good start. With the simulated
output it is Gauss-Newton, which ends at the least error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.signal import lfilter

from adaptive.compiler.arrays import Array

from .least_squares import Response, energy, stretch

_SETTLED = 0.05  # samples' worth of noise: a step that gains less is the last
_HALVINGS = 4  # of a step that does not lower the error
_LARGEST_POLE = 1 - 1e-7
_DIED_AWAY = 1e-12  # of a response's energy
_FLOOR = 1e-100  # under whatever is filtered, since a tail of denormal numbers is slow
_RANK = 1e-11  # of the largest singular value: where poles and zeros cancel, the columns are dependent


class Rational(NamedTuple):
    numerator: Response  # with the offset
    denominator: Array  # from 1
    state: Array  # C; empty if the system was at rest
    start: int  # the sample at which C enters

    @property
    def size(self) -> int:
        """The numbers that were fitted."""
        return self.numerator.weights.size + len(self.denominator) + len(self.state)

    def output(self, x: Array) -> Array:
        """Over the record x[frames, inputs]."""
        first, weights, offset = self.numerator
        driven = np.sum([np.convolve(*pair) for pair in zip(x.T, weights.T, strict=True)], axis=0)
        driven = stretch(driven, -first, len(x) - first) + stretch(self.state, -self.start, len(x) - self.start)
        return np.asarray(lfilter([1], self.denominator, driven + _FLOOR) + offset)

    def response(self, most_taps: int) -> Response:
        """The impulse response, until it has died away."""
        first, weights, offset = self.numerator
        slowest = max(abs(np.roots(self.denominator)).max(initial=0), 0.5)
        length = min(most_taps, len(weights) + math.ceil(math.log(_DIED_AWAY) / math.log(min(slowest, _LARGEST_POLE))))
        whole = lfilter([1], self.denominator, stretch(weights, 0, length), axis=0)
        left = np.cumsum(np.sum(abs(whole[::-1]) ** 2, axis=1))
        return Response(first, whole[: max(1, np.count_nonzero(left > _DIED_AWAY * left[-1]))], offset)


class Shape(NamedTuple):
    poles: int
    lags: range  # of the numerator
    has_state: bool


class Trial(NamedTuple):
    model: Rational
    shape: Shape
    error: Array  # at the rows that were fitted


class OutputError:
    """The fit of d[frames] by x[frames, inputs] at some rows. The model runs through the others too."""

    def __init__(self, x: Array, d: Array, rows: Array, start: int) -> None:
        self._x, self._d, self.rows, self._start = x, d, rows, start

    def searched(self, shape: Shape, denominator: Array, steps: int) -> Trial:
        """The best of some of Steiglitz and McBride's iterations, from a denominator of this order or less."""
        trials = [self._projected(shape, stretch(denominator, 0, shape.poles + 1))]
        for _ in range(steps):
            last = trials[-1].model
            change = self._step(trials[-1], self._d - last.numerator.offset)
            trials.append(self._projected(shape, _stable(last.denominator + change)))
            if abs(energy(trials[-2].error) - energy(trials[-1].error)) <= np.var(trials[-1].error):
                break
        return min(trials, key=lambda trial: energy(trial.error))

    def refined(self, shape: Shape, denominator: Array, steps: int) -> Trial:
        """By Gauss-Newton, with the linear part solved anew at each step (Golub and Pereyra, 1973)."""
        best = self._projected(shape, denominator)
        for _ in range(steps):
            model, before = best.model, energy(best.error)
            change = self._step(best)
            trials = (self._projected(shape, _stable(model.denominator + change / 3**k)) for k in range(_HALVINGS))
            best = next((trial for trial in trials if energy(trial.error) < before), best)
            if before - energy(best.error) <= _SETTLED * before / len(self.rows):
                break
        return best

    def jacobian(self, trial: Trial, output: Array | None = None) -> Array:
        """[rows, numbers]: the change in the output with the numerator, the state, the offset and the denominator."""
        denominator = trial.model.denominator
        output = trial.model.output(self._x) - trial.model.numerator.offset if output is None else output
        feedback = self._lagged(lfilter([-1], denominator, output), range(1, len(denominator)))
        return np.column_stack([self._linear(trial.shape, denominator), feedback])

    def _step(self, trial: Trial, output: Array | None = None) -> Array:
        change = _solved(self.jacobian(trial, output), trial.error)
        return np.append(0, change[len(change) - trial.shape.poles :])

    def _projected(self, shape: Shape, denominator: Array) -> Trial:
        """The best model with this denominator."""
        columns, wanted = self._linear(shape, denominator), self._d[self.rows]
        numbers, count = _solved(columns, wanted), len(shape.lags) * self._x.shape[1]
        numerator = Response(shape.lags.start, numbers[:count].reshape(len(shape.lags), -1), numbers[-1].item())
        return Trial(
            Rational(numerator, denominator, numbers[count:-1], self._start), shape, wanted - columns @ numbers
        )

    def _linear(self, shape: Shape, denominator: Array) -> Array:
        columns = [self._lagged(lfilter([1], denominator, self._x + _FLOOR, axis=0), shape.lags)]
        if shape.has_state:
            impulse = np.eye(1, len(self._x), self._start)[0] + _FLOOR
            columns.append(self._lagged(lfilter([1], denominator, impulse), range(shape.poles)))
        return np.column_stack([*columns, np.ones(len(self.rows))])

    def _lagged(self, signal: Array, lags: range) -> Array:
        padded = np.concatenate([np.zeros((lags.stop, *signal.shape[1:])), signal])
        return np.asarray(padded[self.rows[:, None] + lags.stop - np.array(lags, int)].reshape(len(self.rows), -1))


def _solved(columns: Array, wanted: Array) -> Array:
    """By QR: slow poles make the columns too much alike for the normal equations."""
    scales = np.maximum(np.linalg.norm(columns, axis=0), 1e-50)
    return np.asarray(linalg.lstsq(columns / scales, wanted, _RANK, lapack_driver="gelsy")[0] / scales)


def _stable(denominator: Array) -> Array:
    """With any pole outside the unit circle reflected into it, which keeps the shape of the gain."""
    poles = np.roots(denominator)
    sizes = np.maximum(abs(poles), 1e-300)
    if sizes.max(initial=0) <= _LARGEST_POLE:
        return denominator
    reflected = np.poly(poles * (np.minimum(np.minimum(sizes, 1 / sizes), _LARGEST_POLE) / sizes))
    return reflected if np.iscomplexobj(denominator) else reflected.real
