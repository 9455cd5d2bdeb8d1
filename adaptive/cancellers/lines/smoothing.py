"""Clean a stretch with hindsight, from the measurements that the causal kernel made of it.

The same banks of Kalman filters run forwards and backwards, first for the phase and then for each amplitude. The two
are combined by their variances, in the two-filter smoother of Fraser and Potter (1969):

    x = forward + P_forward (P_forward + P_backward)^-1 (backward - forward)
"""

from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.fields import LANES, get, join, put, split, twice
from ...compiler.jit import inline, kernel, subroutine
from ...compiler.runs import clear
from ...compiler.simd import Pointer, Vector, above, conj, greatest, inner, maximum, pointer
from . import amplitude, masking, meter, oscillator, phase, residual, tracking, whitening
from .measurement import UNHEARD, was_heard
from .oscillator import PARTS
from .records import PHASOR, Record, record

_LEAST_SHARE = 0.02  # of a stretch: a line that was subtracted for less was noise
_LEAST_ALIAS_SHARE = 0.2  # and an alias, a rhythm of the body
_MASKED_SHARE = 0.002  # of a stretch, from which a line is whitened
_PHASE_ROUNDS = (2, 4, 8, 1000)  # the highest harmonic in each: it can help once the error is within its period
_ABREAST = 4  # channels smoothed together, so that the core works on one while it waits for another
_USUAL_INNOVATION = 1.5  # its power over the noise, which chance seldom exceeds

_ESTIMATE = record(amplitude=PHASOR, variance=(np.float32, 2 * LANES))
_RESIDUAL = record(amplitude=PHASOR)


class Track(NamedTuple):
    """The fundamental at each block. Outside blocks `first` to `last`, the hum continues as it was at those."""

    phases: Array
    speeds: Array
    first: int
    last: int


def smooth(state: tracking.State, wander: float, metered: range) -> tuple[Track, Array]:
    """Replace each measured amplitude with the one to subtract, and leave `subtracted` nonzero where there is one.

    Also returns the first octet's residuals, with bursts turned down, as [harmonics, channels, blocks].
    """
    blocks, lines = int(state.clock["blocks"][0]), state.lines
    log, measurements = state.log[:blocks], state.measurements[:, :, :blocks]
    least = np.where(state.harmonics["lock_blocks"] > 0, _LEAST_ALIAS_SHARE, _LEAST_SHARE)
    lines["subtracted"] = lines["subtracted"] > least * blocks
    track = _smooth_phase(log["measured"], log["variance"], wander)
    _restate(state, track.phases)
    if blocks >= whitening.LEAST_BLOCKS and np.any(lines["masking"]["masked"] > _MASKED_SHARE * blocks):
        track = _unmask(state, measurements, track, wander)
    c, k, lane = np.nonzero(lines["has_tone"])
    measurements["amplitude"][c, k, :, lane] = lines["fixed"][c, k, lane, None]
    lines["subtracted"][c, k, lane] = lines["fixed"][c, k, lane] != 0
    left = aligned_zeros((len(lines), blocks), _RESIDUAL)
    _smooth_amplitudes(state, aligned_zeros((blocks, _ABREAST), _ESTIMATE), left, metered.start, metered.stop)
    log["phase"], log["speed"], log["active"] = track.phases, track.speeds, lines["subtracted"].any()
    return track, left["amplitude"].transpose(2, 0, 1)


def _smooth_phase(measured: Array, variances: Array, wander: float) -> Track:
    forward, backward, unused = np.zeros((3, len(measured)), phase.POSTERIOR)
    tracker = phase.new_tracker(wander, measured[0], 1.0)
    _run_tracker(tracker, np.array(measured, float), np.array(variances, float), unused, forward)
    last = forward["mean"][-1]
    tracker = phase.new_tracker(wander, last[0], 1.0, -last[1])
    _run_tracker(tracker, np.array(measured[::-1], float), np.array(variances[::-1], float), backward, unused)
    reversal = np.array([1, -1, 1])
    gap = backward["mean"][::-1] * reversal - forward["mean"]
    covariance = forward["covariance"] + backward["covariance"][::-1] * np.outer(reversal, reversal)
    mean = forward["mean"] + (forward["covariance"] @ np.linalg.solve(covariance, gap[..., None]))[..., 0]
    return Track(mean[:, 0].copy(), mean[:, 1].copy(), 0, len(measured) - 1)


@kernel
def _run_tracker(tracker: Array, measured: Array, variances: Array, priors: Array, posteriors: Array) -> None:
    for b in range(len(measured)):
        phase.summarise(tracker[0], priors[b])
        phase.update(tracker[0], measured[b], variances[b])
        phase.summarise(tracker[0], posteriors[b])
        phase.predict(tracker[0], posteriors[b])


@kernel
def _restate(state: tracking.State, phases: Array) -> None:
    """State the measurements against these phases."""
    for b in range(len(phases)):
        oscillator.set_correction(state.oscillators, phases[b] - state.log[b].corrected)
        state.log[b].corrected = phases[b]
        for c in range(len(state.channels)):
            for k in range(len(state.harmonics)):
                found = state.measurements[c, k, b]
                put(get(found.amplitude) * get(state.oscillators[k].correction), found.amplitude)


def _unmask(state: tracking.State, measurements: Array, track: Track, wander: float) -> Track:
    """Whiten the lines that notes covered. They then tell the phase far better than they did at first."""
    lines = state.lines
    masked = lines["masking"]["masked"] > _MASKED_SHARE * measurements.shape[2]
    wanted = masked | (lines["subtracted"] > 0)
    wanted[:, 0] = True  # the lowest harmonics, where most of the hum is
    c, k, lane = np.nonzero(wanted & (state.harmonics["allowed"] > 0) & (lines["has_tone"] == 0))
    if not len(c):
        return track
    numbers, chosen = LANES * k + lane + 1, np.s_[c, k, :, lane]
    white, variance = whitening.whiten(measurements["amplitude"][chosen], measurements["noise"][chosen] < UNHEARD / 2)
    for highest in _PHASE_ROUNDS:
        low = numbers <= highest
        if not low.any():
            continue
        error, error_variance = whitening.phase_error(white[low], variance[low], c[low], numbers[low])
        before, track = track, _smooth_phase(track.phases + error, error_variance, wander)
        white *= np.exp(-1j * np.outer(numbers, track.phases - before.phases).astype(np.float32))
    found = whitening.estimate(white, variance, c)
    _restate(state, track.phases)
    usual = np.minimum(np.median(variance, axis=1, keepdims=True), found.noise)
    change = np.minimum(usual, masking.MOST_CHANGE * np.abs(found.hum).max(axis=1, keepdims=True) ** 2)
    for name, values in {"amplitude": white, "noise": found.noise, "usual": usual, "change": change}.items():
        measurements[name][chosen] = values
    lines["subtracted"][c, k, lane] = found.proven
    return track


@kernel
def _smooth_amplitudes(state: tracking.State, estimates: Array, left: Array, first: int, last: int) -> None:
    """Blocks `first` to `last` are metered."""
    mode = flush_denormals()
    for c in range(len(state.channels)):
        channel = state.channels[c]
        channel.before = channel.after = channel.metered = 0.0
    for start in range(0, len(state.channels), _ABREAST):
        channels = start, min(start + _ABREAST, len(state.channels))
        for k in range(len(state.harmonics)):
            if k == 0 or _any_subtracted(state, channels, k):
                _forwards(state, channels, k, estimates)
                _backwards(state, channels, k, estimates, left, (first, last))
    restore_denormals(mode)


@inline
def _any_subtracted(state: tracking.State, channels: tuple[int, int], k: int) -> bool:
    most = 0.0
    for c in range(*channels):
        most = max(most, greatest(get(state.lines[c, k].subtracted)))
    return most > 0


@inline
def _forwards(state: tracking.State, channels: tuple[int, int], k: int, estimates: Array) -> None:
    for c in range(*channels):
        amplitude.restart(state.lines[c, k].bank)
    for b in range(len(estimates)):
        for c in range(*channels):
            bank, forward = state.lines[c, k].bank, estimates[b, c % _ABREAST]
            if state.log[b].stepped:
                amplitude.expect_step(bank)
            bias = _follow(bank, state.measurements[c, k, b])
            put(get(bank.estimate), forward.amplitude)
            put(get(bank.variance) + bias, forward.variance)


@inline
def _backwards(
    state: tracking.State, channels: tuple[int, int], k: int, estimates: Array, left: Array, metered: tuple[int, int]
) -> None:
    for c in range(*channels):
        amplitude.restart(state.lines[c, k].bank)
    for b in range(len(estimates) - 1, -1, -1):
        for c in range(*channels):
            lines, found = state.lines[c, k], state.measurements[c, k, b]
            backward, variance = get(lines.bank.estimate), get(lines.bank.variance)
            bias = _follow(lines.bank, found)
            smoothed = _combine(estimates[b, c % _ABREAST], backward, variance + bias)
            weights = above(get(lines.subtracted), 0.0) * smoothed
            if metered[0] <= b < metered[1] and was_heard(found):
                meter.read(lines.meter, state.channels[c], state.harmonics[k], found, weights)
            if k == 0:
                put((get(found.amplitude) - weights) * (get(found.usual) / get(found.noise)), left[c, b].amplitude)
            put(weights, found.amplitude)
            if state.log[b].stepped:
                amplitude.expect_step(lines.bank)


@subroutine
def _follow(bank: Record, found: Record) -> Vector:
    """Take in a measurement. Returns the squared bias of an estimate that the measurements have left.

    Through a burst they leave both directions. Beside a step they leave only one, and the other prevails.
    """
    held = amplitude.hold(bank, found, amplitude.observe(bank, found))
    amplitude.follow(bank, found, get(found.noise) + held)
    innovation = get(bank.innovation)
    return twice(maximum(inner(innovation, innovation) - _USUAL_INNOVATION * get(found.usual), 0.0))


@inline
def _combine(forward: Record, backward: Vector, backward_variance: Vector) -> Vector:
    """The weighted mean of two estimates, along and across the direction that they share."""
    start, variance = get(forward.amplitude), get(forward.variance)
    axis, share = amplitude.direction(start + backward), variance / (variance + backward_variance + 1e-36)
    return start + axis * join(share * split((backward - start) * conj(axis)))


@kernel
def subtract(x: Array, out: Array, offset: int, state: tracking.State, track: Track) -> None:
    """Clean the part of the stretch that begins `offset` frames in."""
    mode = flush_denormals()
    clock = state.clock[0]
    for c in range(x.shape[1]):
        state.channels[c].sample = np.nan  # so that no run of repeats carries over
    block, hum, unused = PARTS * clock.part, pointer(state.hum, 0), pointer(state.residuals, 0)
    for b in range(offset // block, -(-(offset + len(x)) // block)):
        start, stop = max(0, b * block - offset), min(len(x), (b + 1) * block - offset)
        known = min(max(b, track.first), track.last)
        speed = track.speeds[known]
        tracking.tune(clock, state.oscillators, b, track.phases[known] + (b - known) * speed, speed)
        for c in range(x.shape[1]):
            channel = state.channels[c]
            _synthesise_slope(state, c, known, track, hum, block)
            for k in range(len(state.harmonics)):
                weights = above(get(state.lines[c, k].subtracted), 0.0) * get(state.measurements[c, k, known].amplitude)
                oscillator.synthesise(state.oscillators[k], weights, channel.unit * state.log[known].gain, hum, block)
            channel.missing = 0
            first = pointer(hum, start + offset - b * block)
            residual.subtract(channel, x[start:stop, c], out[start:stop, c], first, unused, clock.pole, clock.flat)
            if channel.missing:
                _restore_flat(x[:, c], out[:, c], start, stop, clock.flat)
    restore_denormals(mode)


@inline
def _synthesise_slope(state: tracking.State, c: int, b: int, track: Track, hum: Pointer, block: int) -> None:
    """Start the hum with the first octet's change within the block. Steps would spread a flicker far from its line."""
    clear(hum, state.hum.shape[1])
    if track.first < b < track.last:
        change = get(state.measurements[c, 0, b + 1].amplitude) - get(state.measurements[c, 0, b - 1].amplitude)
        unit = state.channels[c].unit * state.log[b].gain
        oscillator.synthesise(
            state.oscillators[0], above(get(state.lines[c, 0].subtracted), 0.0) * change, unit, hum, block
        )
        middle, step = np.float32((block - 1) / 2), np.float32(0.5 / block)
        for n in range(block):
            hum[n] *= (np.float32(n) - middle) * step


@inline
def _restore_flat(x: Array, out: Array, start: int, stop: int, flat: int) -> None:
    """Put back the first samples of a flat run, which were cleaned before it was known to be one."""
    repeats = 0
    for n in range(max(1, start - flat), stop):
        repeats = (repeats + 1) * (x[n] == x[n - 1])
        if repeats == flat:
            for earlier in range(n - flat, n):
                out[earlier] = x[earlier]
