"""The default identification: one record's impulse response or rational model, carried on through the later ones."""

import functools
import math

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.learning_curve import LearningCurve
from adaptive.errors import AdaptiveError
from adaptive.samples import large_offsets

from .diagnosis import Spectra, band_warnings, delay_warnings, depends, early_warning, spectra_of
from .drift import Synchronised, synchronised
from .followers import Follower, Refiner, Tracker, trackers
from .least_squares import Response, energy, fit_window, stretch
from .orders import better_rational, refitted
from .result import Identification, delay_of
from .structure import LEADS, MAX_SPAN, Model, Record
from .uncertainty import RationalVariance, TapsVariance

MIN_FRAMES = 16
_LEVEL_FRAMES = 4
_TRACKED_PARTS = 4  # a changing system's window is the widest that this many parts of the record show
_ROWS_PER_NUMBER = 8  # of a rational model, where its learning curve starts
_LONGEST_RESPONSE = 16  # records: an integrator's never dies away
_DECAY_LENGTHS = 3  # of the response
_END_SHARE, _DECAYED = 8, 1e-3  # a response has died away if its last eighth holds less of its energy than this


class Analysis:
    """The first record's model, carried on through the later ones."""

    def __init__(self, x: Array, d: Array, taps: int | None, track: bool) -> None:
        self._scales = np.where((x != x[0]).any(axis=0), x.std(axis=0), 1.0)  # so that inputs may differ in unit
        self._taps = taps
        self._origins, (self._d, self._model, self._clock) = _fitted_from_rest(x, d.copy(), self._scales, taps)
        scaled = (x - self._origins) / self._scales
        self._x = scaled[: len(self._d)]
        self._follower: Follower = Refiner(self._model, self._x)
        self.dependent, self._curve = depends(*self._model.validation), LearningCurve()
        self._energies = np.array([energy(row) for row in self._model.validation])
        self._rows, self._rational, noise = len(self._d) - self._model.first_row, None, math.inf
        if not (taps or track):
            self._rational, noise = better_rational(self._x, self._d, self._model, self._origins / self._scales)
        # A smooth input's future stands in for its distant past, so negative lags help a response that is too short.
        self._lead = self._model.lead if self._model.lead_noise < LEADS * noise else 0
        if track:
            self._start_tracking(taps)
        # The delay line, and then any input whose output is still to come.
        self._past = stretch(scaled, len(self._d) - self._follower.response.stop + 1, len(scaled))

    def _start_tracking(self, taps: int | None) -> None:
        x, d = self._x, self._d
        parts = zip(np.array_split(x, _TRACKED_PARTS), np.array_split(d, _TRACKED_PARTS), strict=True)
        models = [Record(*part, taps).model() for part in parts if len(part[1]) >= max(MIN_FRAMES, 2 * (taps or 0))]
        found = [model.response for model in [*models, self._model] if depends(*model.validation)]
        found = found or [self._model.response]
        lags = range(min(response.first for response in found), max(response.stop for response in found))
        start = Response(lags.start, np.zeros((len(lags), x.shape[1])), d.mean().item())
        padded = np.concatenate([np.tile(x.mean(axis=0), (lags.stop - 1, 1)), x])
        runs = [(tracker, tracker.follow(padded, d)) for tracker in trackers(start, x.mean(axis=0))]
        settled = slice(len(d) // 10, None)
        self._follower, error = min(runs, key=lambda run: energy(run[1][settled]))
        self.dependent = depends(d[settled] - d.mean(), error[settled])
        self._energies = np.array([energy(d[settled] - d.mean()), energy(error[settled])])
        self._curve.add(abs(d - d.mean()) ** 2, abs(error) ** 2)

    def follow(self, x: Array, d: Array) -> None:
        """Learn from a later record."""
        if np.iscomplexobj(d) and not np.iscomplexobj(self._d):
            raise AdaptiveError("A stream that began real cannot go on complex: reset the identifier.")
        self._rational, self._rows = None, self._rows + len(d)  # only the impulse response is carried on
        joined, response = np.concatenate([self._past, (x - self._origins) / self._scales]), self._follower.response
        rows = range(response.stop - 1, len(joined))
        if self._clock:  # a system that changes would pass for a clock that wanders
            predicted = None if isinstance(self._follower, Tracker) else response.output(joined, rows)
            d = self._clock.read(d, len(rows), predicted)
        self._past = joined[len(d) :].copy()
        if len(d):
            error, centred = self._follower.follow(joined[: rows.start + len(d)], d), d - d.mean()
            self._curve.add(abs(centred) ** 2, abs(error) ** 2)
            if not self._model.is_held_out and isinstance(self._follower, Refiner):  # each record is a new band
                error = d - self._follower.response.output(joined, rows[: len(d)])
            self._energies = self._energies + np.array([energy(centred), energy(error)])

    def learning_curve(self) -> tuple[Array, Array]:
        ends, ratios = self._curve.points()
        if isinstance(self._follower, Tracker):
            return ends, ratios
        first_ends, first_ratios = self._growing_fits()
        return np.concatenate([first_ends, len(self._d) + ends]), np.concatenate([first_ratios, ratios])

    def _growing_fits(self) -> tuple[Array, Array]:
        """Each stretch of the first record, as predicted by a fit to all before it."""
        window, x, d = self._model.response, self._x, self._d
        rational = self._rational.model if self._rational else None
        least = (
            rational.start + _ROWS_PER_NUMBER * rational.size if rational else window.stop + 2 * window.weights.size + 2
        )
        ends, ratios = np.unique(np.geomspace(min(len(d), least), len(d), 10).astype(int)), [1.0]
        for start, stop in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True):
            if rational:
                predicted = refitted(rational, x[:start], d[:start]).output(x[:stop])[start:]
            else:
                response = fit_window(x[:start], d[:start], window, self._model.ridge, window.stop - 1).response
                predicted = response.output(x, range(start, stop))
            error = d[start:stop] - predicted
            ratios.append(energy(error) / max(energy(d[start:stop] - d.mean()), 1e-300))
        return ends, np.array(ratios)

    def report(self, input_axis: tuple[int, ...]) -> Identification:
        nothing = Response(0, np.zeros((self._taps or 1, len(self._scales)), self._d.dtype), self._d.mean().item())
        found, rational = self._follower.response if self.dependent else nothing, self._rational
        if rational:
            found = rational.model.response(min(MAX_SPAN, _LONGEST_RESPONSE * len(self._d)))
        response = found.over(range(found.stop)).weights
        delay = delay_of(response)
        spectra = spectra_of(self._x, self._d, min(delay, len(self._d) // 2), found.stop - delay)
        history = None
        if isinstance(self._follower, Tracker) and self.dependent:
            snapshots = np.array(self._follower.history.snapshots) / self._scales
            history = np.pad(snapshots, ((0, 0), (found.first, 0), (0, 0))).reshape(-1, found.stop, *input_axis)
        output, error = map(energy, rational.validation) if rational else self._energies
        is_fitted = self.dependent and isinstance(self._follower, Refiner) and not rational
        gain, fraction = response.sum(axis=0), None
        if rational:
            above, below = (
                rational.model.numerator.over(range(rational.model.numerator.stop)),
                rational.model.denominator,
            )
            gain, fraction = (
                above.weights.sum(axis=0) / below.sum(),
                ((above.weights / self._scales).reshape(-1, *input_axis), below),
            )
        return Identification(
            response=(response / self._scales).reshape(len(response), *input_axis),
            offset=found.offset - (gain @ (self._origins / self._scales)).item(),
            delay=delay,
            fit=100 * (1 - math.sqrt(error / output)) if self.dependent or rational else 0.0,
            algorithm="output error" if rational else self._follower.algorithm,
            excited_band=spectra.excited_band,
            warnings=tuple(self._warnings(spectra)),
            spectra=spectra,
            history=history,
            drift_ppm=1e6 * self._clock.drift if self._clock and self.dependent else 0.0,
            _fraction=fraction,
            _variance=self._variance(spectra),
            _scales=self._scales,
            _whole_decay=functools.partial(_whole_decay, self._x, self._d, self._model, found) if is_fitted else None,
        )

    def _variance(self, spectra: Spectra) -> RationalVariance | TapsVariance | None:
        if self._rational:
            return self._rational.variance
        if isinstance(self._follower, Tracker) or not self.dependent:
            return None
        taps = len(self._follower.response.weights)
        return TapsVariance.of(spectra, self._model.validation[1], taps, self._rows)

    def _warnings(self, spectra: Spectra) -> list[str]:
        model, weights = self._model, self._model.response.weights
        warnings = [early_warning(self._lead)] if self._lead else []
        if not (self.dependent or self._rational):
            unrelated = ["The output does not depend on the input, so the response is zero."]
            return (warnings or delay_warnings(self._x, self._d, range(0)) or unrelated) + band_warnings(spectra)
        end = weights[-len(weights) // _END_SHARE :]
        if not self._rational and len(weights) >= _END_SHARE and energy(end) > _DECAYED * energy(weights):
            if model.period and len(weights) > model.period - model.period // _END_SHARE:
                warnings.append(
                    f"The response fills the input's period of {model.period} samples, and may wrap around: "
                    "use a longer one."
                )
            elif model.is_cut:
                warnings.append("The response has not died away where the search ends: record for longer.")
        if model.is_one_event:
            return [*warnings, "The input is one short event, so the fit is on the samples that were learned from."]
        return warnings + band_warnings(spectra)


def _whole_decay(x: Array, d: Array, model: Model, found: Response) -> Array:
    """A response ends where its whole band meets the noise. A room's bass rings on, so more lags are fitted."""
    most = min(model.period or len(d), len(d) // (2 * x.shape[1] + (2 if model.first_row else 0)))
    longer = found.over(
        range(found.first, found.first + max(len(found.weights), min(_DECAY_LENGTHS * len(found.weights), most)))
    )
    rest = d - found.output(x, range(len(d)))
    change = fit_window(x, rest, longer, model.ridge, longer.stop - 1 if model.first_row else 0).response
    return longer._replace(weights=longer.weights + change.weights).over(range(longer.stop)).weights


def _fitted_from_rest(x: Array, d: Array, scales: Array, taps: int | None) -> tuple[Array, Synchronised]:
    """The level at which each input is taken to have been before the record, and the fit about those."""
    # One that stays far from zero was not at rest at zero, and its offset would swamp the sums. One that begins level
    # rested there, as before a step, unless the output says otherwise, as for a binary sequence that follows silence.
    usual = large_offsets(x)
    origins = np.where((x[:_LEVEL_FRAMES] == x[0]).all(axis=0), x[0], usual)
    found = synchronised((x - origins) / scales, d, taps)
    if found.model.first_row and (origins != usual).any():
        other = synchronised((x - usual) / scales, d, taps)
        if not other.model.first_row:
            return usual, other
    return origins, found
