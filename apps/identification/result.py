"""What an identification reports."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.samples import signal_columns

from .diagnosis import Spectra
from .least_squares import Response

_ONSET = 0.1  # the delay is where the response first comes within 20 dB of its peak, as in ISO 3382


@dataclass(frozen=True)
class Identification:
    """d is `offset` plus x filtered by `response`, as by scipy.signal.lfilter."""

    response: Array  # [taps], or [taps, inputs] if x has columns; from lag 0, so the delay is included
    offset: complex  # a float, for real signals
    delay: int  # samples
    fit: float  # percent, 100 * (1 - |error| / |d - mean|), on unseen samples unless a warning says otherwise
    algorithm: str
    excited_band: float  # the share of the band in which every input has power
    warnings: tuple[str, ...]
    spectra: Spectra
    history: Array | None = None  # with `track`: [snapshots, *response.shape], evenly spaced in time
    drift_ppm: float = 0.0  # by which the output's clock ran fast, so that the delay grew; 0 if none was found

    def simulate(self, x: ArrayLike) -> Array:
        """The output for another input, which is taken to be zero before its start."""
        columns = signal_columns("x", x)
        weights = self.response.reshape(len(self.response), -1)
        if columns.shape[1] != weights.shape[1]:
            raise AdaptiveError(f"x must have {weights.shape[1]} column(s), not {columns.shape[1]}.")
        return Response(0, weights, self.offset).output(columns, range(len(columns)))


def delay_of(response: Array) -> int:
    """The onset of a response [taps, inputs]."""
    sizes = np.abs(response).max(axis=1)
    return int(np.argmax(sizes >= _ONSET * sizes.max()))
