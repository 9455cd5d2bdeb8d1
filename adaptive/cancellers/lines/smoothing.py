"""Clean a stretch with hindsight, from the measurements that the causal canceller made of it.

The same banks of Kalman filters run forwards and backwards, and the two are combined by their variances
(the two-filter smoother of Fraser and Potter, 1969): first for the phase, then for each amplitude.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.fields import LANES, get, join, put, split, twice
from ...compiler.jit import inline, kernel, subroutine
from ...compiler.runs import clear
from ...compiler.simd import Vector, conj, inner, maximum, pointer, total
from . import amplitude, meter, oscillator, phase, residual, tracking
from .measurement import was_heard
from .oscillator import PARTS
from .records import PHASOR, Record, record

ABREAST = 4  # channels smoothed together, so that the core works on one while it waits for another
_BEYOND_DOUBT = 5000.0  # see `hold_out`. Patience costs less here, as the other direction covers for it.
_USUAL_DEPARTURE = 1.5  # its power over the noise, which chance seldom exceeds

ESTIMATE = record(amplitude=PHASOR, variance=(np.float32, 2 * LANES))


class Course(NamedTuple):
    """The fundamental at each block. Outside blocks `first` to `last`, the hum continues as it was at those."""

    phases: Array
    speeds: Array
    first: int
    last: int


@kernel
def run_tracker(tracker: Array, measured: Array, variances: Array, before: Array, after: Array) -> None:
    """Record the tracker's belief before and after each measurement."""
    for b in range(len(measured)):
        phase.summarise(tracker[0], before[b])
        phase.update(tracker[0], measured[b], variances[b])
        phase.summarise(tracker[0], after[b])
        phase.predict(tracker[0], after[b])


def smooth_phase(steps: Array, restlessness: float) -> Course:
    """The phase and speed at each block, from all the measured phases."""
    forward, backward, unused = np.zeros((3, len(steps)), phase.BELIEF)
    measured, variances = steps["measured"], steps["variance"]
    tracker = phase.new_tracker(restlessness, measured[0], 1.0)
    run_tracker(tracker, measured.copy(), variances.copy(), unused, forward)
    last = forward["mean"][-1]
    tracker = phase.new_tracker(restlessness, last[0], 1.0, -last[1])
    run_tracker(tracker, measured[::-1].copy(), variances[::-1].copy(), backward, unused)
    reversal = np.array([1, -1, 1])
    gap = backward["mean"][::-1] * reversal - forward["mean"]
    covariance = forward["covariance"] + backward["covariance"][::-1] * np.outer(reversal, reversal)
    mean = forward["mean"] + (forward["covariance"] @ np.linalg.solve(covariance, gap[..., None]))[..., 0]
    return Course(mean[:, 0].copy(), mean[:, 1].copy(), 0, len(steps) - 1)


@kernel
def smooth_amplitudes(state: tracking.State, phases: Array, estimates: Array, first: int, last: int) -> None:
    """Replace each measured amplitude with the one to subtract. Blocks `first` to `last` are metered."""
    mode = flush_denormals()
    for b in range(len(phases)):
        oscillator.set_correction(state.oscillators, phases[b] - state.steps[b].used)
        for c in range(len(state.channels)):
            for k in range(len(state.harmonics)):
                found = state.measurements[c, k, b]
                put(get(found.amplitude) * get(state.oscillators[k].correction), found.amplitude)
    for c in range(len(state.channels)):
        channel = state.channels[c]
        channel.before = channel.after = channel.metered = 0.0
    for start in range(0, len(state.channels), ABREAST):
        channels = start, min(start + ABREAST, len(state.channels))
        for k in range(len(state.harmonics)):
            if k == 0 or _any_open(state, channels, k):
                _forwards(state, channels, k, estimates)
                _backwards(state, channels, k, estimates, (first, last))
    restore_denormals(mode)


@inline
def _any_open(state: tracking.State, channels: tuple[int, int], k: int) -> bool:
    lines = 0.0
    for c in range(*channels):
        lines += total(get(state.gates[c, k].open))
    return lines > 0


@inline
def _forwards(state: tracking.State, channels: tuple[int, int], k: int, estimates: Array) -> None:
    for c in range(*channels):
        amplitude.restart(state.followers[c, k])
    for b in range(len(estimates)):
        for c in range(*channels):
            follower, earlier = state.followers[c, k], estimates[b, c % ABREAST]
            if state.steps[b].stepped:
                amplitude.expect_step(follower)
            doubt = _follow(follower, state.harmonics[k], state.measurements[c, k, b])
            put(get(follower.estimate), earlier.amplitude)
            put(get(follower.variance) + doubt, earlier.variance)


@inline
def _backwards(
    state: tracking.State, channels: tuple[int, int], k: int, estimates: Array, metered: tuple[int, int]
) -> None:
    harmonics = state.harmonics[k]
    for c in range(*channels):
        amplitude.restart(state.followers[c, k])
    for b in range(len(estimates) - 1, -1, -1):
        for c in range(*channels):
            follower, found, is_open = state.followers[c, k], state.measurements[c, k, b], get(state.gates[c, k].open)
            later, variance = get(follower.estimate), get(follower.variance)
            doubt = _follow(follower, harmonics, found)
            smoothed = is_open * _combine(estimates[b, c % ABREAST], later, variance + doubt)
            if metered[0] <= b < metered[1] and was_heard(found):
                meter.read(state.meters[c, k], state.channels[c], harmonics, found, smoothed, is_open)
            put(smoothed, found.amplitude)
            if state.steps[b].stepped:
                amplitude.expect_step(follower)


@subroutine
def _follow(follower: Record, harmonics: Record, found: Record) -> Vector:
    """Take in a measurement. Returns the variance to add to an estimate that the measurements have left.

    Through a burst they leave both directions. Beside a step they leave only one, and the other prevails.
    """
    held = amplitude.hold_out(follower, found, amplitude.notice(follower, found), _BEYOND_DOUBT)
    amplitude.follow(follower, get(found.amplitude), get(found.noise) + held, get(found.usual) * get(harmonics.agility))
    departure = get(follower.departure)
    return twice(
        maximum(inner(departure, departure) - _USUAL_DEPARTURE * get(found.usual) * get(follower.restlessness), 0.0)
    )


@inline
def _combine(earlier: Record, later: Vector, later_variance: Vector) -> Vector:
    """The weighted mean of two estimates, along and across the direction that they share."""
    start, variance = get(earlier.amplitude), get(earlier.variance)
    axis = amplitude.direction(start + later)
    return start + axis * join(variance / (variance + later_variance + 1e-36) * split((later - start) * conj(axis)))


@kernel
def subtract_smoothed(x: Array, out: Array, offset: int, state: tracking.State, course: Course) -> None:
    """Clean the part of the stretch that begins `offset` frames in."""
    mode = flush_denormals()
    clock = state.clock[0]
    for c in range(x.shape[1]):
        state.channels[c].sample = np.nan  # so that no run of repeats carries over
    block, hum, unused = PARTS * clock.part, pointer(state.hum, 0), pointer(state.residuals, 0)
    for b in range(offset // block, -(-(offset + len(x)) // block)):
        start, stop = max(0, b * block - offset), min(len(x), (b + 1) * block - offset)
        known = min(max(b, course.first), course.last)
        speed = course.speeds[known]
        tracking.tune(clock, state.oscillators, b, course.phases[known] + (b - known) * speed, speed)
        for c in range(x.shape[1]):
            channel = state.channels[c]
            clear(hum, state.hum.shape[1])
            for k in range(len(state.harmonics)):
                weights = get(state.gates[c, k].open) * get(state.measurements[c, k, known].amplitude)
                oscillator.synthesise(
                    state.oscillators[k], weights, channel.unit * state.steps[known].swell, hum, block
                )
            channel.missing = 0
            first = pointer(hum, start + offset - b * block)
            residual.subtract(channel, x[start:stop, c], out[start:stop, c], first, unused, clock.pole, clock.flat)
            if channel.missing:
                _restore_flat(x[:, c], out[:, c], start, stop, clock.flat)
    restore_denormals(mode)


@inline
def _restore_flat(x: Array, out: Array, start: int, stop: int, flat: int) -> None:
    """Put back the first samples of a flat run, which were cleaned before it was known to be one."""
    repeats = 0
    for n in range(max(1, start - flat), stop):
        repeats = (repeats + 1) * (x[n] == x[n - 1])
        if repeats == flat:
            for earlier in range(n - flat, n):
                out[earlier] = x[earlier]
