"""Identification by a filter of the user's choice, as Widrow drew it.

The system's input is the filter's reference, and the system's output is its desired signal. As the error falls, the
weights become the impulse response.
"""

import math
from typing import Any

import numpy as np

from adaptive import Filter
from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import FRAMES_READ
from adaptive.dsp.learning_curve import LearningCurve
from adaptive.dsp.running_mean import RunningMean
from adaptive.samples import as_columns

from .diagnosis import band_warnings, delay_warnings, spectra_of
from .drift import rough_drift
from .history import History
from .result import Identification, delay_of

_SCORED_SHARE = 0.25  # the end of the stream on which the fit is measured


class Adaptation:
    """Feeds a filter the two signals less their offsets, and reads the response from its weights."""

    def __init__(self, adaptive_filter: Filter[Any], track: bool) -> None:
        self._filter, self._history = adaptive_filter, History(adaptive_filter) if track else None
        self._input_mean, self._output_mean, self._curve = RunningMean(), RunningMean(), LearningCurve()
        self._excerpt: list[Array] = []  # the start of the stream, for the diagnosis

    def process(self, x: Array, d: Array) -> None:
        """Adapt to x[n] or x[n, inputs], and d[n]."""
        reference, desired = self._input_mean.removed(x), self._output_mean.removed(d)
        if self._history:
            error = self._history.process(reference, desired)
        else:
            error = self._filter.process(reference, desired).error
        if (room := FRAMES_READ // as_columns(x).shape[1] - self._curve.frames) > 0:
            self._excerpt.append(np.column_stack([x[:room], d[:room]]))
        self._curve.add(abs(desired) ** 2, abs(error) ** 2)

    def learning_curve(self) -> tuple[Array, Array]:
        return self._curve.points()

    def report(self, input_axis: tuple[int, ...]) -> Identification:
        taps, excerpt = self._filter.taps, np.concatenate(self._excerpt)
        x, d = excerpt[:, :-1], excerpt[:, -1]
        response = self._filter.weights[:taps].reshape(taps, -1)  # a nonlinear filter has further weights
        delay = delay_of(response)
        spectra = spectra_of(x, d, min(delay, len(d) // 2), taps - delay)
        fit, drift_ppm = 100 * (1 - math.sqrt(self._curve.latest(_SCORED_SHARE))), 1e6 * rough_drift(x, d)
        warnings = delay_warnings(x, d, range(taps))
        if fit <= 0 and not warnings:
            warnings.append("The filter explains none of the output: that does not depend on the input, or mu is high.")
        if drift_ppm:
            warnings.append(f"The clocks drift by {drift_ppm:+.0f} ppm, which is undone only if no filter is named.")
        return Identification(
            response=response.reshape(taps, *input_axis),
            offset=np.sum(self._output_mean.value - np.sum(response * self._input_mean.value)).item(),
            delay=delay,
            fit=fit,
            algorithm=self._filter.name,
            excited_band=spectra.excited_band,
            warnings=tuple(warnings + band_warnings(spectra)),
            spectra=spectra,
            history=np.array(self._history.snapshots)[:, :taps] if self._history else None,
            drift_ppm=drift_ppm,
        )
