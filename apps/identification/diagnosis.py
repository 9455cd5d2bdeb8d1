"""What a record says about the experiment itself."""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import find_delay
from adaptive.dsp.spectra import cross_spectra

from .least_squares import energy

_EXCITED = 1e-4  # of the input's mean power density
_ENOUGH_BAND = 0.5
_PLAINLY_DEPENDENT = 0.2  # share of the held-out output's power that chance does not explain
_PIECES = 16
_SIGNIFICANT = 3.5  # standard errors


class Spectra(NamedTuple):
    frequencies: Array  # cycles per sample
    excited: Array  # [bins, inputs]: where each input has power enough to measure with
    coherence: Array  # [bins]: the share of the output's power that the inputs explain
    own: Array  # [bins, inputs]: the density of each input that the others do not explain

    @property
    def excited_band(self) -> float:
        return float(self.excited.all(axis=1).mean())


def spectra_of(x: Array, d: Array, delay: int, length: int) -> Spectra:
    """Of the output moved back by its delay, in segments several times the response's length."""
    frequencies, matrices = cross_spectra(np.column_stack([x[: len(x) - delay], d[delay:]]), max(512, 4 * length))
    inputs, cross, output = matrices[:, :-1, :-1], matrices[:, :-1, -1:], matrices[:, -1, -1].real
    inverse = np.linalg.pinv(inputs, hermitian=True)
    explained = (cross.conj().swapaxes(1, 2) @ inverse @ cross)[:, 0, 0].real
    densities = np.einsum("fii->fi", inputs).real
    own = np.minimum(densities, 1 / np.maximum(np.einsum("fii->fi", inverse).real, 1e-300))
    excited = densities > _EXCITED * densities.mean(axis=0)
    return Spectra(frequencies, excited, explained / np.maximum(output, 1e-300), own)


def depends(output: Array, error: Array) -> bool:
    """Whether a prediction of unseen output is better than its mean by more than chance."""
    return energy(error) < (1 - _PLAINLY_DEPENDENT) * energy(output) or advantage(output, error) > _SIGNIFICANT


def advantage(rival: Array, error: Array) -> float:
    """By how many standard errors an error is less than a rival one at the same samples."""
    pieces = np.array([piece.sum() for piece in np.array_split(abs(rival) ** 2 - abs(error) ** 2, _PIECES)])
    return float(pieces.mean() * np.sqrt(_PIECES - 1) / (pieces.std() or 1))


def band_warnings(spectra: Spectra) -> list[str]:
    if (band := spectra.excited_band) >= _ENOUGH_BAND:
        return []
    return [f"The input excites only {band:.0%} of the band, and the rest is unknown: use noise or a sweep."]


def delay_warnings(x: Array, d: Array, reach: range) -> list[str]:
    """Why no response was found among these lags, if a delay is the cause."""
    delay = find_delay(x, d, reach=reach) or 0
    if delay > 0:
        return [f"The output lags the input by {delay} samples, out of reach: give more taps, or a longer record."]
    return [early_warning(-delay)] if delay < 0 else []


def early_warning(lead: int) -> str:
    return f"The output comes {lead} sample(s) early: the two look swapped, or the input starts late."
