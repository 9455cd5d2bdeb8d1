"""The variance of an estimated frequency response (Ljung, System Identification, chapter 9)."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from adaptive.compiler.arrays import Array
from adaptive.dsp.spectra import power_spectra

from .diagnosis import Spectra
from .rational import OutputError, Rational, Trial

_NOISE_SEGMENTS = 16
_AT_ONCE = 1024  # frequencies, to bound the memory
_STEPS = 2  # of Gauss-Newton
_LEAST_SEGMENT = 8  # samples


class TapsVariance(NamedTuple):
    """Of a long impulse response: taps / samples times the noise's spectrum over the input's."""

    frequencies: Array
    variances: Array  # [bins, inputs]

    @classmethod
    def of(cls, spectra: Spectra, error: Array, taps: int, samples: int) -> "TapsVariance":
        size = max(_LEAST_SEGMENT, min(len(spectra.frequencies), len(error) // _NOISE_SEGMENTS))
        frequencies, noise = power_spectra(error[:, None], size)
        if not np.iscomplexobj(error) and len(noise) > 2:  # each segment's mean was removed
            noise[:2] = noise[:3].max()
        density = np.interp(spectra.frequencies, frequencies, noise[:, 0])[:, None]
        return cls(spectra.frequencies, taps / samples * density / np.maximum(spectra.own, 1e-150))

    def at(self, frequencies: Array) -> Array:
        folded = (frequencies + 0.5) % 1 - 0.5
        folded = folded if self.frequencies[0] < 0 else abs(folded)
        return np.column_stack([np.interp(folded, self.frequencies, column) for column in self.variances.T])


class RationalVariance(NamedTuple):
    """From the covariance of the numerator and the denominator, to first order.

    The numerator's ends were chosen from the same data. So the variance is that of a model with a lag more at each,
    plus the square of the distance between the two.
    """

    chosen: Rational
    wider: Rational
    factor: Array  # F, where the wider one's covariance is F F^H

    @classmethod
    def of(cls, problem: OutputError, fit: Trial) -> "RationalVariance":
        """The numbers err by R^-1 Q^H noise, where the Jacobian is Q R. The noise may be coloured."""
        lags = range(max(0, fit.shape.lags.start - 1), fit.shape.lags.stop + 1)
        wider = problem.refined(fit.shape._replace(lags=lags), fit.model.denominator, _STEPS)
        jacobian, error = problem.jacobian(wider), wider.error
        sizes = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-50)
        q, r = np.linalg.qr(jacobian / sizes)
        count = len(error)
        lagged = fft.ifft(abs(fft.fft(error, 2 * count)) ** 2) / max(1, count - wider.model.size)
        apart = abs(fft.fftfreq(2 * count, 1 / (2 * count)))
        noise = fft.fft(lagged * np.maximum(1 - apart * _NOISE_SEGMENTS / count, 0)).real
        spectra = fft.fft(q, 2 * count, axis=0)
        powers, directions = np.linalg.eigh((spectra.conj().T * noise) @ spectra / (2 * count))
        factor = np.linalg.pinv(r) @ (directions * np.sqrt(np.maximum(powers, 0))) / sizes[:, None]
        return cls(fit.model, wider.model, factor)

    def at(self, frequencies: Array) -> Array:
        return np.concatenate(list(map(self._at, np.array_split(frequencies, 1 + len(frequencies) // _AT_ONCE))))

    def _at(self, frequencies: Array) -> Array:
        lags = range(self.wider.numerator.first, self.wider.numerator.stop)
        weights, denominator = self.wider.numerator.weights, self.wider.denominator
        delays = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(max(len(lags), len(denominator)))))
        zeros, poles = delays[:, : len(lags)], delays[:, : len(denominator)]
        chosen, wider = (
            zeros @ model.numerator.over(lags).weights / (poles @ model.denominator)[:, None]
            for model in (self.chosen, self.wider)
        )
        of_zeros = np.tensordot(zeros, self.factor[: weights.size].reshape(*weights.shape, -1), 1)
        of_poles = (poles[:, 1:] @ self.factor[1 - len(denominator) :])[:, None]
        changes = (of_zeros - wider[..., None] * of_poles) / (poles @ denominator)[:, None, None]
        return np.asarray(np.sum(abs(changes) ** 2, axis=2) + abs(wider - chosen) ** 2)
