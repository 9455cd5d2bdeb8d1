"""Reading a recorded output on its input's clock."""

import math

import numpy as np
from scipy import fft

from adaptive.compiler.arrays import Array

from .least_squares import Response, energy, inner, transforms

_PIECE = 2**14  # samples that are interpolated, and timed, at once
_MARGIN = 512  # samples on each side of a piece that its interpolation sees
_EDGE = 32  # samples at a signal's ends, which cannot be interpolated or differentiated
_TERMS = 10  # of the Taylor series: the rest is under -90 dB at any frequency
_FIRST_DEVIATIONS = (1.0, 1e-6)  # standard, of the position in samples, and of the drift
_WANDER = 2e-8  # standard deviation of the drift's change in a piece, as a crystal warms
_DEPENDENCE = 10.0  # errors are coloured, so a piece holds about this many times less information than it seems to


class Clock:
    """Sample n of the input was heard at position n * (1 + drift) of the output, give or take a slow wander.

    A Kalman filter on the position and the drift follows that wander. An output that is read t samples late
    differs from its prediction y by t * dy/dn, which measures t.
    """

    def __init__(self, drift: float) -> None:
        self._state = np.array([0.0, drift])  # the next position in `_held`, and the drift
        self._covariance = np.diag(np.square(_FIRST_DEVIATIONS))
        self._held: Array = np.zeros(0)
        self._frames, self._slip = 0, 0.0

    @property
    def drift(self) -> float:
        """The mean so far."""
        return self._slip / self._frames if self._frames else float(self._state[1])

    def read(self, d: Array, frames: int, predicted: Array | None = None) -> Array:
        """Take more of the output, and give the next `frames` on the input's clock, or as many as there are yet.

        The wander is followed only if there is a prediction of those frames.
        """
        self._held, pieces, done = np.concatenate([self._held, d]), [d[:0]], 0
        slopes = None if predicted is None else derivative(predicted)
        while (count := min(_PIECE, frames - done, self._available())) > 0:
            if predicted is not None and slopes is not None:
                self._correct(self._piece(count) - predicted[done:][:count], slopes[done:][:count])
            pieces.append(self._piece(count))
            self._advance(count)
            done += count
        used = max(0, int(self._state[0]) - _MARGIN)
        self._held = self._held[used:].copy()
        self._state[0] -= used
        return np.concatenate(pieces)

    def _available(self) -> int:
        return int((len(self._held) - _EDGE - self._state[0]) / (1 + self._state[1]))

    def _piece(self, count: int) -> Array:
        return interpolated(self._held, self._state[0] + (1 + self._state[1]) * np.arange(count))

    def _correct(self, error: Array, slopes: Array) -> None:
        if not (steepness := energy(slopes)) > 0:
            return
        lateness = inner(slopes, error) / steepness
        variance = _DEPENDENCE * np.var(error - lateness * slopes) / steepness
        observed = np.array([1, np.arange(len(slopes)) @ abs(slopes) ** 2 / steepness])  # where in the piece
        gain = self._covariance @ observed / (observed @ self._covariance @ observed + variance)
        self._state -= gain * np.clip(lateness, -1, 1)  # beyond a sample, the measurement is not linear
        self._covariance -= np.outer(gain, observed @ self._covariance)

    def _advance(self, count: int) -> None:
        self._frames, self._slip = self._frames + count, self._slip + count * float(self._state[1])
        self._state[0] += count * (1 + self._state[1])
        transition = np.array([[1, count], [0, 1]])
        wander = _WANDER**2 * count / _PIECE * np.array([[count**2 / 3, count / 2], [count / 2, 1]])
        self._covariance = transition @ self._covariance @ transition.T + wander


def interpolated(signal: Array, positions: Array) -> Array:
    """The band-limited signal at rising positions, by a Taylor series about the nearest samples.

    The derivatives come from an FFT, so that the whole band is kept, which a resampler's low-pass filter would not do.
    """
    nearest = np.rint(positions).astype(int)
    start = nearest[0] - _MARGIN
    size = fft.next_fast_len(nearest[-1] + _MARGIN - start, real=True)
    piece = signal.take(np.arange(start, start + size), mode="clip")
    level, fade = piece.mean(), np.hanning(_MARGIN)[: _MARGIN // 2]
    forward, inverse = transforms(signal)
    spectrum = forward((piece - level) * np.concatenate([fade, np.ones(size - _MARGIN), fade[::-1]]))
    turn = 2j * np.pi * fft.fftfreq(size)[: len(spectrum)]
    values, fractions, powers = np.full(len(positions), level), positions - nearest, np.ones(len(positions))
    for order in range(_TERMS):
        values += powers * inverse(spectrum, size)[nearest - start] / math.factorial(order)
        spectrum, powers = spectrum * turn, powers * fractions
    return values


def derivative(signal: Array) -> Array:
    """Per sample, by a windowed ideal differentiator. It is zero at the ends."""
    lags = np.arange(-_EDGE, _EDGE + 1)
    weights = np.hanning(len(lags)) * np.cos(np.pi * lags) / np.where(lags, lags, np.inf)
    slopes = Response(-_EDGE, weights[:, None]).output(signal[:, None], range(len(signal)))
    slopes[:_EDGE] = slopes[-_EDGE:] = 0
    return slopes
