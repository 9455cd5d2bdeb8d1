"""The least-squares impulse response over any window of lags, from correlations that are computed once.

Row n of the problem says d[n] = offset + sum over k of w[k] . x[n - first - k]. Over all rows, with x zero
outside the record, the normal matrix is Toeplitz. The rows that are not wanted (past the ends, or held out) are
subtracted from it exactly, and conjugate gradients solve the rest in a few FFTs an iteration. The signals are
all real or all complex.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from adaptive.compiler.arrays import Array

_MAX_ITERATIONS = 300
_SETTLED = 5e-4  # stop once an iteration gains less than this share of the noise that the weights fit
_RESOLUTION = 1e-13  # of the output's energy: what sums in double precision can tell from zero
_LEAST_RIDGE = 1e-11  # of the input's energy, for the same reason
_COARSE_TAPS = 1024  # the reach of an inverse that leaves each lag's share of the error at about that lag
_SHORTEST_FFT = 2**14

Operator = Callable[[Array], Array]


class Response(NamedTuple):
    first: int  # the lag of weights[0]
    weights: Array  # [taps, inputs]
    offset: complex = 0.0

    @property
    def stop(self) -> int:
        return self.first + len(self.weights)

    def over(self, lags: range) -> "Response":
        """Cut or padded to another window."""
        return Response(lags.start, stretch(self.weights, lags.start - self.first, lags.stop - self.first), self.offset)

    def output(self, x: Array, rows: range) -> Array:
        """What the system makes of x[frames, inputs] at these rows."""
        taps = len(self.weights)
        size = fft.next_fast_len(min(len(rows) + taps, max(_SHORTEST_FFT, 4 * taps)), real=True)
        forward, inverse = transforms(x, self.weights)
        spectrum, pieces = forward(self.weights, size, axis=0), [np.zeros(0)]
        for start in range(rows.start, rows.stop, size - taps + 1):
            window = stretch(x, start - self.stop + 1, start - self.stop + 1 + size)
            pieces.append(inverse((forward(window, axis=0) * spectrum).sum(axis=1), size)[taps - 1 :])
        return np.concatenate(pieces)[: len(rows)] + self.offset


class Fit(NamedTuple):
    response: Response
    noise: float  # the residual's power, allowing for what the weights absorbed


def transforms(*signals: Array) -> tuple[Callable[..., Array], Callable[..., Array]]:
    """The FFT and its inverse for these signals: one-sided, unless any is complex."""
    return (fft.fft, fft.ifft) if any(map(np.iscomplexobj, signals)) else (fft.rfft, fft.irfft)


def inner(a: Array, b: Array) -> float:
    """The real part of the sum of conj(a) * b."""
    return float(np.vdot(a, b).real)


def energy(signal: Array) -> float:
    return inner(signal, signal)


def stretch(signal: Array, start: int, stop: int) -> Array:
    """signal[start:stop], with zeros outside it."""
    out = np.zeros((stop - start, *signal.shape[1:]), np.result_type(signal, float))
    inside = signal[max(start, 0) : max(stop, 0)]
    out[max(-start, 0) : max(-start, 0) + len(inside)] = inside
    return out


def correlation(x: Array, y: Array, lags: range) -> Array:
    """[lag, i, j]: the sum over n of conj(x[n - lag, i]) * y[n, j]."""
    size = fft.next_fast_len(min(len(y) + len(lags), max(_SHORTEST_FFT, 4 * len(lags))), real=True)
    step, (forward, inverse) = size - len(lags) + 1, transforms(x, y)
    total = sum(
        forward(stretch(x, start - lags[-1], start - lags[-1] + size), axis=0)[:, :, None]
        * forward(y[start : start + step], size, axis=0).conj()[:, None]
        for start in range(0, len(y), step)
    )
    sums: Array = inverse(total, size, axis=0)[len(lags) - 1 :: -1].conj()
    return sums


class Regression:
    """The fit of d[frames] by x[frames, inputs] at some rows, for windows within `lags`."""

    def __init__(
        self, x: Array, d: Array, rows: Sequence[range], lags: range, autocorrelation: Array, *, continues: bool = False
    ) -> None:
        """`autocorrelation` is that of x from lag 0.

        If x `continues` a stream, it is that of the whole stream, and the earlier rows count as fitted by zero weights.
        """
        self._continues = continues
        self._x, self._rows, self._lags, self._autocorrelation = x, rows, lags, autocorrelation
        self._forward, self._inverse = transforms(x)
        wanted = [slice(part.start, part.stop) for part in rows]
        self.count = sum(map(len, rows))
        self._mean = np.sum([d[part].sum() for part in wanted]).item() / self.count
        centred = np.zeros((len(d), 1), x.dtype)
        for part in wanted:
            np.subtract(d[part], self._mean, out=centred[part, 0])
        self.energy = energy(centred)
        self.cross = correlation(x, centred, lags)[..., 0]
        del centred  # records are large
        totals = np.zeros((len(x) + 1, x.shape[1]), x.dtype)
        np.cumsum(x.conj(), axis=0, out=totals[1:])
        shifts = np.arange(lags.start, lags.stop)
        self._sums = sum(
            totals[np.clip(part.stop - shifts, 0, len(x))] - totals[np.clip(part.start - shifts, 0, len(x))]
            for part in rows
        )

    def gains_by_lag(self, response: Response, stop: int, ridge: float) -> Array:
        """For each lag from the response's start to `stop`, roughly the error energy that it could still explain."""
        wider = response.over(range(response.first, stop))
        cross, _, normal, precondition = self._system(wider, ridge, _COARSE_TAPS)
        gradient = cross - normal(wider.weights)
        gains: Array = np.sum(gradient.conj() * precondition(gradient), axis=1).real
        return gains

    def _system(self, window: Response, ridge: float, resolution: int) -> tuple[Array, Array, Operator, Operator]:
        """A window's cross-correlation and conjugate sums of input, its normal matrix, and roughly the inverse."""
        part = slice(window.first - self._lags.start, window.stop - self._lags.start)
        cross, sums = self.cross[part], np.asarray(self._sums)[part]
        toeplitz, precondition = self._toeplitz(len(cross), ridge, resolution)
        unwanted = [self._gram(window, rows) for rows in self._unwanted(window)]

        def normal(w: Array) -> Array:
            product: Array = toeplitz(w) + ridge * w - sums * (np.vdot(sums, w) / self.count)
            return product - sum(gram(w) for gram in unwanted)

        return cross, sums, normal, precondition

    def solve(self, guess: Response, ridge: float, settled: float = _SETTLED) -> Fit:
        """Minimise the squared error plus ridge * |w|^2 over the guess's window."""
        ridge = max(ridge, _LEAST_RIDGE * np.trace(self._autocorrelation[0]).real, np.finfo(float).tiny)
        cross, sums, normal, precondition = self._system(guess, ridge, len(guess.weights))
        w, floor = guess.weights.astype(cross.dtype), _RESOLUTION * self.energy
        residual = cross - normal(w)
        direction = precondition(residual)
        agreement, cost = inner(residual, direction), self.energy - inner(w, cross + residual)
        for _ in range(_MAX_ITERATIONS):
            curved = normal(direction)
            if not (curvature := inner(direction, curved)) > 0:
                break
            step = agreement / curvature
            w, residual, cost = w + step * direction, residual - step * curved, cost - step * agreement
            if step * agreement < max(cost, floor) / self.count * w.size * settled:
                break
            steepest = precondition(residual)
            previous, agreement = agreement, inner(residual, steepest)
            direction = steepest + agreement / previous * direction
        noise = max(cost - ridge * energy(w), floor) / max(1, self.count - w.size - 1)
        return Fit(Response(guess.first, w, self._mean - np.vdot(sums, w).item() / self.count), float(noise))

    def _toeplitz(self, taps: int, ridge: float, resolution: int) -> tuple[Operator, Operator]:
        """The normal matrix of all rows, and an approximate inverse from the input's smoothed spectrum."""
        size, lagged = fft.next_fast_len(2 * taps, real=True), self._autocorrelation[:taps]

        def spectrum(taper: Array) -> Array:
            half = self._forward(lagged * taper[:, None, None], size, axis=0)
            whole: Array = half + half.conj().swapaxes(1, 2) - lagged[0]
            return whole

        def operator(matrices: Array) -> Operator:
            forward, inverse = self._forward, self._inverse
            return lambda w: inverse((matrices * forward(w, size, axis=0)[:, None]).sum(axis=2), size, axis=0)[:taps]

        lag = np.minimum(np.arange(taps) / resolution, 1)
        parzen = np.where(lag < 0.5, 1 - 6 * lag**2 * (1 - lag), 2 * (1 - lag) ** 3)  # its spectrum leaks little
        smoothed = spectrum(parzen) + ridge * np.eye(lagged.shape[1])
        inverse = 1 / smoothed.real if lagged.shape[1] == 1 else np.linalg.inv(smoothed)
        return operator(spectrum(np.ones(taps))), operator(inverse)

    def _unwanted(self, window: Response) -> list[range]:
        """The rows that the input reaches through this window, and that are not in the fit."""
        start, stop = self._rows[0].start if self._continues else window.first, len(self._x) + window.stop - 1
        edges = [start, *itertools.chain.from_iterable((part.start, part.stop) for part in self._rows), stop]
        gaps = (range(max(low, start), min(high, stop)) for low, high in zip(edges[::2], edges[1::2], strict=True))
        return [gap for gap in gaps if gap]

    def _gram(self, window: Response, rows: range) -> Operator:
        """w -> X^H X w, for these rows alone."""
        taps = len(window.weights)
        size = fft.next_fast_len(len(rows) + taps - 1, real=True)
        forward, inverse = self._forward, self._inverse
        spectrum = forward(stretch(self._x, rows.start - window.stop + 1, rows.stop - window.first), size, axis=0)

        def apply(w: Array) -> Array:
            output = inverse((spectrum * forward(w, size, axis=0)).sum(axis=1), size)
            output[: taps - 1] = output[taps - 1 + len(rows) :] = 0
            product: Array = inverse(spectrum.conj() * forward(output)[:, None], size, axis=0)[:taps]
            return product

        return apply


def fit_window(x: Array, d: Array, window: Response, ridge: float, first_row: int) -> Fit:
    """The response over a known window of lags."""
    lags = range(window.first, window.stop)
    regression = Regression(x, d, [range(first_row, len(d))], lags, correlation(x, x, range(len(lags))))
    return regression.solve(Response(window.first, np.zeros_like(window.weights)), ridge)
