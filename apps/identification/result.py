"""What an identification found."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import freqz, lfilter

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_number
from adaptive.samples import signal_columns

from .acoustics import CENTRES, Octave, band_edges, octave
from .diagnosis import Spectra
from .least_squares import Response, stretch
from .uncertainty import RationalVariance, TapsVariance

_ONSET = 0.1  # the delay is where the response first comes within 20 dB of its peak, as in ISO 3382
_FEWEST_BINS = 1024  # around the unit circle
_MOST_ZEROS = 2048


class FrequencyResponse(NamedTuple):
    frequencies: Array
    values: Array  # complex: [frequencies], or [frequencies, inputs]
    radius: Array  # at each frequency, the truth lies within this of the value with the confidence asked for

    @property
    def gain_bounds(self) -> tuple[Array, Array]:
        return np.maximum(abs(self.values) - self.radius, 0), abs(self.values) + self.radius

    @property
    def phase_bounds(self) -> tuple[Array, Array]:
        """Radians."""
        ratio = self.radius / np.maximum(abs(self.values), 1e-150)
        margin = np.where(ratio >= 1, np.pi, np.arcsin(np.minimum(ratio, 1)))
        return np.angle(self.values) - margin, np.angle(self.values) + margin


@dataclass(frozen=True)
class Identification:
    """d is `offset` plus x filtered by `response`, or by `numerator` over `denominator`, as by scipy.signal.lfilter."""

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
    _fraction: tuple[Array, Array] | None = None  # of a model with poles
    _variance: RationalVariance | TapsVariance | None = None  # for the inputs as they were fitted,
    _scales: Array | float = 1.0  # each divided by its own of these
    _whole_decay: Callable[[], Array] | None = None  # the response [taps, inputs], carried on into the noise

    @property
    def numerator(self) -> Array:
        """As long as the denominator, so that the two read the same in powers of z as in powers of 1 / z."""
        return stretch(self._above, 0, max(len(self._above), len(self._below)))

    @property
    def denominator(self) -> Array:
        return stretch(self._below, 0, max(len(self._above), len(self._below)))

    @property
    def poles(self) -> Array:
        """In the z plane, slowest first, without those at the origin: an impulse response has none."""
        poles = np.roots(self._below).astype(complex)
        return poles[np.argsort(-abs(poles), kind="stable")]

    @property
    def zeros(self) -> Array:
        """Likewise, of a system with one input."""
        if self._above.size > len(self._above) or len(weights := np.trim_zeros(self._above.ravel())) > _MOST_ZEROS:
            raise AdaptiveError(f"Zeros are given for one input and up to {_MOST_ZEROS} taps: see `numerator`.")
        return np.roots(weights).astype(complex)

    @property
    def dc_gain(self) -> Array:
        """A number, or one for each input."""
        gain: Array = self._above.sum(axis=0) / self._below.sum()
        return gain

    @property
    def _above(self) -> Array:
        return self._fraction[0] if self._fraction else self.response

    @property
    def _below(self) -> Array:
        return self._fraction[1] if self._fraction else np.ones(1)

    def simulate(self, x: ArrayLike) -> Array:
        """The output for another input, which is taken to be zero before its start."""
        columns = signal_columns("x", x)
        weights = self._above.reshape(len(self._above), -1)
        if columns.shape[1] != weights.shape[1]:
            raise AdaptiveError(f"x must have {weights.shape[1]} column(s), not {columns.shape[1]}.")
        driven = Response(0, weights).output(columns, range(len(columns)))
        return np.asarray((lfilter([1], self._below, driven) if self._fraction else driven) + self.offset)

    def frequency_response(
        self, frequencies: ArrayLike | None = None, *, rate: float = 1.0, confidence: float = 0.95
    ) -> FrequencyResponse:
        """At frequencies in the unit of `rate`: by default, evenly spaced and close enough to show all of it.

        The radius is NaN if a filter adapted, since its error is not that of least squares.
        """
        require_number("rate", rate, 1e-300)
        if not 0 < confidence < 1:
            raise AdaptiveError(f"confidence must lie between 0 and 1, as in 0.95, not {confidence!r}.")
        weights = self._above.reshape(len(self._above), -1)
        if frequencies is None:
            size = max(_FEWEST_BINS, 2 << (len(self.response) - 1).bit_length())
            bins = np.arange(-size // 2, size // 2) if np.iscomplexobj(weights) else np.arange(size // 2 + 1)
            cycles, above = bins / size, np.fft.fft(weights, size, axis=0)[bins]
        else:
            cycles = np.asarray(frequencies, float).ravel() / rate
            above = np.column_stack([freqz(column, worN=cycles, fs=1)[1] for column in weights.T])
        values = above / freqz(self._below, worN=cycles, fs=1)[1][:, None]
        # Exact where the error lies along a line, as at 0 Hz, and a little generous where it spreads over the plane.
        variance = self._variance.at(cycles) if self._variance else np.full(values.shape, math.nan)
        radius, shape = (
            NormalDist().inv_cdf((1 + confidence) / 2) * np.sqrt(variance) / self._scales,
            (-1, *self.response.shape[1:]),
        )
        return FrequencyResponse(cycles * rate, values.reshape(shape), radius.reshape(shape))

    def room(self, rate: float, source: int = 0) -> tuple[Octave, ...]:
        """T30, EDT and C50 from one input, in each octave that the input excited and that fits under half the rate."""
        require_number("rate", rate, 1e-300)
        columns = self.response.reshape(len(self.response), -1)
        if np.iscomplexobj(columns) or source not in range(columns.shape[1]):
            raise AdaptiveError(f"A room needs a real response, and a source from 0 to {columns.shape[1] - 1}.")
        columns = self._whole_decay() if self._whole_decay else columns
        hertz, found = rate * self.spectra.frequencies, []
        for centre in CENTRES:
            low, high = band_edges(centre)
            if (
                high < rate / 2
                and np.interp(np.linspace(low, high), hertz, self.spectra.excited[:, source]).mean() > 0.5
            ):
                found.append(octave(columns[delay_of(columns[:, [source]]) :, source], rate, centre))
        return tuple(found)


def delay_of(response: Array) -> int:
    """The onset of a response [taps, inputs]."""
    sizes = np.abs(response).max(axis=1)
    return int(np.argmax(sizes >= _ONSET * sizes.max()))
