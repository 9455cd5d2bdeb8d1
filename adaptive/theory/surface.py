"""The mean squared error as a function of the weights, and how LMS descends it."""

import functools
import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count, require_number
from ..samples import as_samples, require_equal_lengths, require_usable

MAX_WEIGHTS = 4096
MAX_STEPS = 10**7
_ROUNDING = 1e-13  # of the largest eigenvalue: those below it count as zero
_ASYMMETRY = 1e-6  # of R's largest entry: more than rounding in float32 would explain


class ErrorSurface:
    """F(w) = c - 2 Re(conj(w) . h) + conj(w) . R w, for R = E[conj(u) u^T], h = E[conj(u) d] and c = E[|d|^2].

    Steps are those of `w += mu * e * conj(u)`. A textbook's `2 * alpha` is `mu`.
    """

    def __init__(self, R: ArrayLike, h: ArrayLike, c: float) -> None:
        self.R, self.h, self.c = _finite("R", R), _finite("h", h), require_number("c", c)
        if self.h.ndim != 1 or self.R.shape != (len(self.h), len(self.h)):
            raise AdaptiveError(f"R must be square and h as long as its side, not {self.R.shape} and {self.h.shape}.")
        require_count("The number of weights", len(self.h), MAX_WEIGHTS)
        values, self._modes = np.linalg.eigh(self.R)
        slack = _ASYMMETRY * np.abs(self.R).max()
        if np.abs(self.R - self.R.conj().T).max() > slack or values[0] < -slack * len(values):
            raise AdaptiveError("R is no correlation matrix: it must be Hermitian, with no negative eigenvalue.")
        self.eigenvalues: Array = np.where(values > _ROUNDING * values[-1], values, 0.0)  # of R, rising

    @classmethod
    def from_patterns(cls, inputs: ArrayLike, targets: ArrayLike) -> Self:
        """From equally likely inputs[patterns, weights] and their targets[patterns]."""
        u, d = _finite("inputs", inputs), _finite("targets", targets)
        require_equal_lengths(inputs=u, targets=d)
        if u.ndim != 2 or d.ndim != 1:
            raise AdaptiveError("inputs must be [patterns, weights] and targets [patterns].")
        require_count("The number of weights", u.shape[1], MAX_WEIGHTS)
        return cls(u.conj().T @ u / len(d), u.conj().T @ d / len(d), np.vdot(d, d).real / len(d))

    @classmethod
    def from_signals(cls, x: ArrayLike, d: ArrayLike, taps: int) -> Self:
        """From an input x[n] and a desired signal d[n], over the samples that fill the delay line."""
        u, target = _finite("x", x), _finite("d", d)
        require_equal_lengths(x=u, d=target)
        if u.ndim != 1 or target.ndim != 1:
            raise AdaptiveError("x and d must each be one signal, shaped [samples].")
        require_count("taps", taps, min(MAX_WEIGHTS, len(u)))
        newest, target = u[taps - 1 :], target[taps - 1 :]
        R = np.empty((taps, taps), u.dtype)
        R[0] = np.correlate(u, newest, "valid")[::-1]
        for row in range(1, taps):  # each entry is the one above and to its left, slid back by a sample
            entering, leaving = u[: taps - row][::-1], u[len(u) - taps + 1 : len(u) - row + 1][::-1]
            R[row, row:] = R[row - 1, row - 1 : -1] + entering[0].conj() * entering - leaving[0].conj() * leaving
            R[row, :row] = R[:row, row].conj()
        h = np.correlate(u, target, "valid")[::-1].conj()
        return cls(R / len(target), h / len(target), np.vdot(target, target).real / len(target))

    @classmethod
    def from_autocorrelation(cls, autocorrelation: ArrayLike, h: ArrayLike, c: float) -> Self:
        """From r[k] = E[x[n] conj(x[n - k])], for at least as many lags as h has."""
        r, taps = _finite("autocorrelation", autocorrelation), len(_finite("h", h))
        require_count("The length of h", taps, min(MAX_WEIGHTS, len(r)))
        lags = np.arange(taps)[:, None] - np.arange(taps)
        return cls(np.where(lags >= 0, r[abs(lags)], r[abs(lags)].conj()), h, c)

    @classmethod
    def for_prediction(cls, autocorrelation: ArrayLike, taps: int, horizon: int = 1) -> Self:
        """Of predicting a signal `horizon` samples ahead, from its autocorrelation."""
        r = _finite("autocorrelation", autocorrelation)
        require_count("horizon", horizon, len(r))
        require_count("taps (the autocorrelation needs taps + horizon lags)", taps, len(r) - horizon)
        return cls.from_autocorrelation(r, r[horizon : horizon + taps], float(r[0].real))

    def mse(self, weights: ArrayLike) -> Array:
        """F at weights[..., taps]."""
        w = self._weights(weights)
        value: Array = self.c + np.sum(w.conj() * (w @ self.R.T - 2 * self.h), axis=-1).real
        return value

    @functools.cached_property
    def optimum(self) -> Array:
        """The Wiener solution. If R is singular, the shortest one: that which LMS reaches from zero."""
        excited = self._modes[:, self.eigenvalues > 0]
        solution: Array = excited @ (excited.conj().T @ self.h / self.eigenvalues[self.eigenvalues > 0])
        return solution

    @property
    def least_mse(self) -> float:
        return max(0.0, float(self.mse(self.optimum)))

    @property
    def eigenvalue_spread(self) -> float:
        """The largest eigenvalue over the smallest: how much slower the slowest mode is. Infinite if singular."""
        return _ratio(self.eigenvalues[-1], self.eigenvalues[0])

    @property
    def mean_step_bound(self) -> float:
        """2 / the largest eigenvalue. Below it the mean weights converge, but the real recursion may not."""
        return _ratio(2, self.eigenvalues[-1])

    @property
    def trace_step_bound(self) -> float:
        """2 / trace R: the bound to go by. For Gaussian input, a third of it is always safe."""
        return _ratio(2, self.eigenvalues.sum())

    def misadjustment(self, mu: float) -> float:
        """The settled excess MSE over the least: about mu * trace R / 2, and infinite if LMS diverges.

        Like `learning_curve`, it is exact for Gaussian inputs that are independent from step to step.
        """
        rates = require_number("mu", mu) * self.eigenvalues
        margins = 2 - self._kurtosis * rates
        load = float(np.sum(rates / margins)) if margins.min() > 0 else math.inf
        return load / (1 - load) if load < 1 else math.inf

    def time_constants(self, mu: float) -> Array:
        """The samples in which each mode of the mean weights falls by e. Its share of the MSE takes half as long."""
        with np.errstate(divide="ignore"):
            decay = -np.log(np.abs(1 - require_number("mu", mu) * self.eigenvalues))
            return np.where(decay > 0, 1 / decay, np.inf)

    def mean_weights(self, mu: float, steps: int, start: ArrayLike | None = None) -> Array:
        """[steps + 1, taps]: the path of steepest descent, which LMS follows on average."""
        require_count("steps", steps, MAX_STEPS // len(self.h), least=0)
        shrinking = (1 - require_number("mu", mu) * self.eigenvalues) ** np.arange(steps + 1)[:, None]
        path: Array = self.optimum + (shrinking * self._offsets(start)) @ self._modes.T
        return path

    def learning_curve(self, mu: float, steps: int, start: ArrayLike | None = None) -> Array:
        """[steps]: the expected |e|^2 of LMS at each sample."""
        require_count("steps", steps, MAX_STEPS, least=0)
        rates, least = require_number("mu", mu) * self.eigenvalues, self.least_mse
        excess, curve = self.eigenvalues * np.abs(self._offsets(start)) ** 2, np.empty(steps)
        kept = 1 - 2 * rates + self._kurtosis * rates**2
        with np.errstate(over="ignore", invalid="ignore"):
            for n in range(steps):
                curve[n] = least + excess.sum()
                excess = kept * excess + rates**2 * curve[n]
        return np.where(np.isnan(curve), np.inf, curve)

    @property
    def _kurtosis(self) -> int:
        """E|u|^4 / (E|u|^2)^2 - 1 of a Gaussian."""
        return 1 if np.iscomplexobj(self.R) else 2

    def _offsets(self, start: ArrayLike | None) -> Array:
        """How far the weights start from the optimum, along each mode."""
        offsets: Array = self._modes.conj().T @ ((0 if start is None else self._weights(start)) - self.optimum)
        return offsets

    def _weights(self, values: ArrayLike) -> Array:
        weights = _finite("weights", values)
        if weights.shape[-1] != len(self.h):
            raise AdaptiveError(f"This surface has {len(self.h)} weights, not {weights.shape[-1]}.")
        return weights


def _finite(name: str, values: ArrayLike) -> Array:
    array = as_samples(name, values)
    if array.size == 0:
        raise AdaptiveError(f"{name} is empty.")
    require_usable(name, array, limit=math.inf)
    return array.astype(np.promote_types(array.dtype, np.float64))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else math.inf
