"""One record's model, carried on through the later ones, and what is reported of it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import find_delay
from adaptive.errors import AdaptiveError
from adaptive.samples import large_offsets, real_columns

from .diagnosis import Spectra, depends, spectra_of
from .followers import Follower, Refiner, Tracker, trackers
from .least_squares import Response, fit_window, stretch
from .structure import Record

MIN_FRAMES = 16
_ONSET = 0.1  # the delay is where the response first comes within 20 dB of its peak, as in ISO 3382
_LEVEL_FRAMES = 4
_ENOUGH_BAND = 0.5
_TRACKED_PARTS = 4  # a changing system's window is the widest that this many parts of the record show
_CURVE_POINTS = 400


@dataclass(frozen=True)
class Identification:
    """d is `offset` plus x filtered by `response`, as by scipy.signal.lfilter."""

    response: Array  # [taps], or [taps, inputs] if x has columns; from lag 0, so the delay is included
    offset: float
    delay: int  # samples
    fit: float  # percent, 100 * (1 - |error| / |d - mean|), on unseen samples unless a warning says otherwise
    algorithm: str
    excited_band: float  # the share of the band in which every input has power
    warnings: tuple[str, ...]
    spectra: Spectra
    history: Array | None = None  # with `track`: [snapshots, *response.shape], evenly spaced in time

    def simulate(self, x: ArrayLike) -> Array:
        """The output for another input, which is taken to be zero before its start."""
        columns = real_columns("x", x)
        weights = self.response.reshape(len(self.response), -1)
        if columns.shape[1] != weights.shape[1]:
            raise AdaptiveError(f"x must have {weights.shape[1]} column(s), not {columns.shape[1]}.")
        return Response(0, weights, self.offset).output(columns, range(len(columns)))


class Analysis:
    """The first record's model, carried on through the later ones."""

    def __init__(self, x: Array, d: Array, taps: int | None, track: bool) -> None:
        self._scales = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)  # so that inputs may differ in unit
        self._origins = _origins(x)
        self._x, self._d, self._taps = (x - self._origins) / self._scales, d.copy(), taps
        self._model = model = Record(self._x, d, taps).model()
        self._follower: Follower = Refiner(model, len(d))
        self.dependent, self._curve = depends(*model.held_out), np.zeros((0, 3))
        self._energies = np.sum(model.held_out**2, axis=1)
        if track:
            self._start_tracking(taps)
        self._past = stretch(self._x, len(d) - self._follower.response.stop + 1, len(d))

    def _start_tracking(self, taps: int | None) -> None:
        x, d = self._x, self._d
        parts = zip(np.array_split(x, _TRACKED_PARTS), np.array_split(d, _TRACKED_PARTS), strict=True)
        models = [Record(*part, taps).model() for part in parts if len(part[1]) >= max(MIN_FRAMES, 2 * (taps or 0))]
        found = [model.response for model in [*models, self._model] if depends(*model.held_out)] or [
            self._model.response
        ]
        lags = range(min(response.first for response in found), max(response.stop for response in found))
        start = Response(lags.start, np.zeros((len(lags), x.shape[1])), float(d.mean()))
        padded = np.concatenate([np.tile(x.mean(axis=0), (lags.stop - 1, 1)), x])
        runs = [(tracker, tracker.follow(padded, d)) for tracker in trackers(start, x.mean(axis=0))]
        settled = slice(len(d) // 10, None)
        self._follower, error = min(runs, key=lambda run: float(np.sum(run[1][settled] ** 2)))
        self.dependent = depends(d[settled] - d.mean(), error[settled])
        self._energies = np.array([np.sum((d[settled] - d.mean()) ** 2), np.sum(error[settled] ** 2)])
        self._note(d, error)

    def follow(self, x: Array, d: Array) -> None:
        joined = np.concatenate([self._past, (x - self._origins) / self._scales])
        self._past = joined[len(x) :].copy()
        error = self._follower.follow(joined, d)
        self._energies = self._energies + np.array([np.sum((d - d.mean()) ** 2), np.sum(error**2)])
        self._note(d, error)

    def _note(self, d: Array, error: Array) -> None:
        """Add points of (samples, output energy, error energy) to the curve, and merge pairs when it is long."""
        starts = np.unique(np.linspace(0, len(d), _CURVE_POINTS, endpoint=False).astype(int))
        output = np.add.reduceat((d - d.mean()) ** 2, starts)
        points = np.column_stack([np.diff(starts, append=len(d)), output, np.add.reduceat(error**2, starts)])
        self._curve = np.concatenate([self._curve, points])
        if len(self._curve) > 2 * _CURVE_POINTS:
            self._curve = np.add.reduceat(self._curve, np.arange(0, len(self._curve), 2))

    def learning_curve(self) -> tuple[Array, Array]:
        points = self._curve
        if not isinstance(self._follower, Tracker):
            points = np.concatenate([self._growing_fits(), points])
        return np.cumsum(points[:, 0]), points[:, 2] / np.maximum(points[:, 1], 1e-300)

    def _growing_fits(self) -> Array:
        """Each stretch of the first record, as predicted by a fit to all before it."""
        window, x, d = self._model.response, self._x, self._d
        ends = np.unique(np.geomspace(min(len(d), window.stop + 2 * window.weights.size + 2), len(d), 10).astype(int))
        points = [(ends[0], 1.0, 1.0)]
        for start, stop in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True):
            error = d[start:stop] - fit_window(x[:start], d[:start], window, self._model.ridge).output(
                x, range(start, stop)
            )
            points.append((stop - start, np.sum((d[start:stop] - d.mean()) ** 2), np.sum(error**2)))
        return np.array(points)

    def report(self, input_axis: tuple[int, ...]) -> Identification:
        found = (
            self._follower.response
            if self.dependent
            else Response(0, np.zeros((self._taps or 1, len(self._scales))), float(self._d.mean()))
        )
        response = found.over(range(found.stop)).weights
        sizes = np.abs(response).max(axis=1)
        delay = int(np.argmax(sizes >= _ONSET * sizes.max()))
        spectra = spectra_of(self._x, self._d, delay, found.stop - delay)
        band = float(spectra.excited.all(axis=1).mean())
        history = None
        if isinstance(self._follower, Tracker) and self.dependent:
            history = np.pad(np.array(self._follower.snapshots) / self._scales, ((0, 0), (found.first, 0), (0, 0)))
            history = history.reshape(*history.shape[:2], *input_axis)
        output, error = self._energies
        return Identification(
            response=(response / self._scales).reshape(len(response), *input_axis),
            offset=found.offset - float(response.sum(axis=0) @ (self._origins / self._scales)),
            delay=delay,
            fit=100 * (1 - math.sqrt(error / output)) if self.dependent else 0.0,
            algorithm=self._follower.algorithm,
            excited_band=band,
            warnings=self._warnings(band),
            spectra=spectra,
            history=history,
        )

    def _warnings(self, band: float) -> tuple[str, ...]:
        warnings = []
        if lead := self._model.lead:
            warnings.append(f"The output comes {lead} sample(s) early: the two look swapped, or the input starts late.")
        elif not self.dependent and (delay := find_delay(self._x, self._d) or 0) > 0:
            warnings.append(
                f"The output lags the input by {delay} samples, out of reach: give more taps, or a longer record."
            )
        elif not self.dependent:
            warnings.append("The output does not depend on the input, so the response is zero.")
        if self.dependent and not self._model.is_tested:
            warnings.append("The input is one short event, so the fit is on the samples that were learned from.")
        elif band < _ENOUGH_BAND:
            warnings.append(
                f"The input excites only {band:.0%} of the band, and the rest is unknown: use noise or a sweep."
            )
        return tuple(warnings)


def _origins(x: Array) -> Array:
    """The level at which each input is taken to have been before the record."""
    # One that begins level rested there, as before a step. One that stays far from zero was not at rest at zero,
    # and its offset would swamp the sums.
    begins_level = (x[:_LEVEL_FRAMES] == x[0]).all(axis=0)
    origins: Array = np.where(begins_level, x[0], large_offsets(x))
    return origins
