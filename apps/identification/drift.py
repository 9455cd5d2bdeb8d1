"""Measuring the drift between the clocks of a record's input and output, and fitting the record without it."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import fft

from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import find_delay

from .clock import Clock, derivative
from .least_squares import Response, energy, fit_window, inner, transforms
from .structure import Model, Record

MAX_DRIFT = 1.2e-3  # beyond the 0.1% by which video's rates differ
_FEWEST_FRAMES = 2048
_SEGMENT, _FEWEST_SEGMENTS, _MOST_SEGMENTS = 2**14, 8, 48
_WEAK_BAND = 1e-3  # of the input's mean power density: weaker bands count for less
_STEPS_PER_SAMPLE = 4  # of slip over the record, in the search
_CLEAR = 6.0  # standard deviations of chance, for the search's peak
_NEAR_ZERO = 0.7  # of that peak: if no drift scores as much, Gauss-Newton finds the rest
_PIECES = 16
_SUGGESTIVE, _SIGNIFICANT = 4.0, 8.0  # standard errors: for a closer look, and for a drift to be believed
_LEAST_GAIN = 0.01  # share of the error that undoing a drift must remove
_WANDER_GAIN = 0.2  # the same for its wander, which has more freedom to fit noise
_SETTLED = 3e-3  # samples of slip over the record
_MOST_ROUNDS, _MOST_STEPS = 3, 6


class Synchronised(NamedTuple):
    d: Array  # on the input's clock; it may end a little sooner than the input
    model: Model
    clock: Clock | None  # for the later records; None if the two share a clock


def synchronised(x: Array, d: Array, taps: int | None) -> Synchronised:
    """The model of x[frames, inputs] and d[frames], with any drift undone."""
    drift = rough_drift(x, d)
    found = _fitted(x, d, taps, drift)
    if len(d) < _FEWEST_FRAMES or not (drift or _may_drift(x, d, found.model)):
        return found
    for _ in range(_MOST_ROUNDS):  # a sharper fit has a longer window, which times the output better
        drift, previous = _refined(x, d, found, drift), drift
        if abs(drift - previous) * len(d) < _SETTLED and bool(drift) == bool(previous):
            break
        found = _fitted(x, d, taps, drift)
    for _ in range(_MOST_ROUNDS if drift else 0):
        predicted, clock = found.model.response.output(x, range(len(found.d))), Clock(drift)
        followed = clock.read(d, len(predicted), predicted)
        if np.var(followed - predicted[: len(followed)]) > (1 - _WANDER_GAIN) * np.var(found.d - predicted):
            break
        found = Synchronised(followed, Record(x[: len(followed)], followed, taps).model(), clock)
    return found


def rough_drift(x: Array, d: Array) -> float:
    """The drift that best lines up the cross-spectra of successive segments. Zero if the slip is under a sample or so.

    Segments m apart have slipped by drift * m * spacing samples, so the correlation of their cross-spectra peaks there.
    Summed over all m, that is the energy of the whole record's whitened cross-correlation once the drift is undone.
    """
    if len(d) < _FEWEST_FRAMES:
        return 0.0
    size = min(_SEGMENT, 1 << (len(d) // _FEWEST_SEGMENTS).bit_length() - 1)
    spacing = max(size, len(d) // _MOST_SEGMENTS)
    count, (forward, inverse) = len(d) // spacing, transforms(x)
    delay = np.clip(find_delay(x, d) or 0, -len(d) // 4, len(d) // 4).item()

    def whitened(signal: Array, start: int, floor: float) -> Array:
        segments = signal.take(start + spacing * np.arange(count)[:, None] + np.arange(size), mode="clip")
        segments -= segments.mean(axis=1, keepdims=True)
        segments *= np.hanning(size) / (abs(segments).max() or 1)
        spectra = forward(segments.astype(np.complex64 if np.iscomplexobj(signal) else np.float32))
        density = np.mean(abs(spectra) ** 2, axis=0)
        scaled: Array = spectra / np.sqrt(density + (floor * density.mean() or 1))
        return scaled

    output = whitened(d, delay, _WEAK_BAND**2)
    crosses = (output * whitened(column, 0, _WEAK_BAND).conj() for column in x.T)
    products = fft.ifft(sum(abs(fft.fft(cross, 2 * count, axis=0)) ** 2 for cross in crosses), axis=0)[1:count]

    steps = int(MAX_DRIFT * len(d) * _STEPS_PER_SAMPLE)
    drifts, scores = np.arange(-steps, steps + 1) / (_STEPS_PER_SAMPLE * len(d)), np.zeros(2 * steps + 1)
    for apart, product in enumerate(products, 1):
        if np.iscomplexobj(x):  # the zeros that interpolate go between the positive and the negative frequencies
            product = np.insert(product, size // 2, np.zeros((_STEPS_PER_SAMPLE - 1) * size))
        likeness = inverse(product, _STEPS_PER_SAMPLE * size, norm="forward").real
        scores += likeness.take(np.rint(drifts * apart * spacing * _STEPS_PER_SAMPLE).astype(int), mode="wrap")
    best = int(scores.argmax())
    is_clear = scores[best] > _CLEAR * np.sqrt(2 * energy(products)) and scores[steps] < _NEAR_ZERO * scores[best]
    return float(drifts[best]) if is_clear else 0.0


def _fitted(x: Array, d: Array, taps: int | None, drift: float) -> Synchronised:
    clock = Clock(drift) if drift else None
    steady = clock.read(d, len(d)) if clock else d
    return Synchronised(steady, Record(x[: len(steady)], steady, taps).model(), clock)


def _may_drift(x: Array, d: Array, model: Model) -> bool:
    """A quick look at some stretches of the error."""
    starts = np.linspace(model.first_row, len(d), _PIECES + 1).astype(int).tolist()
    stretches = [range(start, min(stop, start + _SEGMENT)) for start, stop in itertools.pairwise(starts)]
    return _exceeds(*_regressed(*_error_and_effect(x, d, model.response, stretches)), _SUGGESTIVE, len(d))


def _refined(x: Array, d: Array, start: Synchronised, drift: float) -> float:
    """The least-squares drift, by Gauss-Newton with variable projection (Golub and Pereyra, 1973), or zero.

    Only the part of a drift's effect that no response could mimic is evidence. Of one sweep, whose frequency rises
    with time, there is next to none.
    """
    model, steady = start.model, start.d
    response, rows = model.response, model.first_row
    for _ in range(_MOST_STEPS):
        known, times = x[: len(steady)], range(rows, len(steady))
        error, effect = _error_and_effect(known, steady, response, [times])
        mimic = fit_window(known, np.pad(effect, (rows, 0)), response, model.ridge, rows).response
        excess, deviation = _regressed(error, effect - mimic.output(known, times))
        drift -= excess
        if abs(drift) > MAX_DRIFT:
            return 0.0
        if not _exceeds(excess, deviation, 1, len(d)):
            break
        steady = Clock(drift).read(d, len(d))
        response = fit_window(x[: len(steady)], steady, response, model.ridge, rows).response
    if not _exceeds(drift, deviation, _SIGNIFICANT, len(d)):
        return 0.0
    slip = int(abs(drift) * len(d)) + 1
    wider = response.over(range(max(0, response.first - slip), response.stop + slip))
    with_drift, without = (fit_window(x[: len(each)], each, wider, model.ridge, rows).noise for each in (steady, d))
    return drift if with_drift < (1 - _LEAST_GAIN) * without else 0.0


def _error_and_effect(x: Array, d: Array, response: Response, stretches: list[range]) -> tuple[Array, Array]:
    """d - y at these rows, and n * dy/dn: a drift that is too large by t leaves t times that in the error."""
    predictions = [response.output(x, rows) for rows in stretches]
    times = np.concatenate([np.arange(rows.start, rows.stop) for rows in stretches])
    slopes = np.concatenate([derivative(predicted) for predicted in predictions])
    middle = times @ abs(slopes) ** 2 / (energy(slopes) or 1)  # the response has taken up the mean delay
    return d[times] - np.concatenate(predictions), (times - middle) * slopes


def _regressed(error: Array, effect: Array) -> tuple[float, float]:
    """How much of an effect is in the error, and the standard error of that, from how pieces of equal weight differ."""
    weights = np.cumsum(abs(effect) ** 2)
    if not weights[-1] > 0:
        return 0.0, np.inf
    amount = inner(effect, error) / weights[-1]
    pieces = (weights * (_PIECES / weights[-1])).astype(int)
    scatter = np.bincount(pieces, (effect.conj() * (error - amount * effect)).real)
    return float(amount), float(np.linalg.norm(scatter) / weights[-1])


def _exceeds(drift: float, deviation: float, deviations: float, frames: int) -> bool:
    return abs(drift) > max(deviations * deviation, _SETTLED / frames)
