"""The causal canceller of one fundamental and its harmonics, in every channel.

    out[n, c] = x[n, c] - sum over h of Re(w[c, h] * exp(j h phase(n)))

This is Widrow's two-weight canceller with an oscillator of its own for a reference. Each block's hum is
predicted before the block arrives, so there is no latency, and how the calls are cut makes no difference.
When a block is complete, what is left of it corrects the phase and then the weights.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.fields import get, put
from ...compiler.jit import inline, kernel, subroutine
from ...compiler.runs import clear, row_of
from ...compiler.simd import Pointer, above, greatest, inner, lane, maximum, pointer, total
from . import amplitude, discriminator, gate, measurement, meter, oscillator, phase, residual, rival
from .measurement import LOUDEST, PRIMING_BLOCKS, UNHEARD, was_heard
from .oscillator import PARTS
from .records import PHASOR, REAL, Record, record

_LEAST_HEARD = 0.6  # the share of a block's samples that must be there for it to be measured
_WITNESSES = 0.2  # the share of the channels, and
_LEAST_WITNESSES = 2  # their number, whose hum must change in size at once for it to be believed at once
_STEP_PROOF = 1.6  # the mean surprise at which every line expects a step. Shared noise seldom reaches it.
_SETTLING_BLOCKS = 10  # before another step
_BEYOND_DOUBT = 500.0  # 27 dB: see `hold_out`
_SWELL_NOISE = 5.0  # variances: a smaller change in the reference is its own noise
_MOST_SWELL = 4.0  # beyond this the reference has come loose or been struck, and is ignored

CLOCK = record(
    part=np.int64,  # samples in a third of a block
    flat=np.int64,  # repeats after which a channel is flat
    pole=np.float64,  # of the high-pass
    omega=np.float64,  # radians per sample at which tracking began
    filled=np.int64,  # samples of the current block so far
    blocks=np.int64,
    phase=np.float64,  # the oscillator's departure from `omega`, at the middle of the block
    signals=np.int64,  # channels before the first reference
    swell=np.float64,  # the size of the reference's hum, over
    first_size=np.float64,  # its size when it was proven
    settled=np.int64,  # the block from which a change of the hum counts as a new step
    active=np.bool_,  # whether anything is being subtracted
)
LINES = record(
    subtracted=PHASOR,  # the weights of the current block
    resized=REAL,  # the recent change in size, for the discriminator
    surprise=REAL,  # in the last block
    opened=REAL,  # blocks for which its gate has been open
)
STEP = record(
    used=np.float64,  # the phase that the block's measurements are stated against
    measured=np.float64,
    variance=np.float64,
    swell=np.float64,
    stepped=np.bool_,  # whether the hum changed in many channels at once
    speed=np.float64,  # NaN while nothing is subtracted
)


class State(NamedTuple):
    clock: Array  # one record each
    notch: Array
    tracker: Array
    belief: Array
    discriminator: Array
    harmonics: Array  # [octet of harmonics]
    oscillators: Array
    votes: Array
    channels: Array  # [channel]
    hum: Array  # [channel, sample]
    residuals: Array
    lines: Array  # [channel, octet]
    backgrounds: Array
    followers: Array
    gates: Array
    meters: Array
    measurements: Array  # [channel, octet, block], a ring
    steps: Array  # [block], a ring


@kernel
def cancel(x: Array, out: Array, state: State) -> None:
    """Clean [frames, channels] of any strides. `out` may be `x`."""
    mode = flush_denormals()
    clock = state.clock[0]
    start = 0
    while start < len(x):
        if clock.filled == 0:
            _predict_block(state)
        stop = min(len(x), start + PARTS * clock.part - clock.filled)
        for c in range(x.shape[1]):
            hum, left = pointer(row_of(state.hum, c), clock.filled), pointer(row_of(state.residuals, c), clock.filled)
            residual.subtract(
                state.channels[c], x[start:stop, c], out[start:stop, c], hum, left, clock.pole, clock.flat
            )
        clock.filled += stop - start
        start = stop
        if clock.filled == PARTS * clock.part:
            _measure(state)
            _correct_phase(state)
            _adapt(state, _compare(state, _follow_reference(state)))
            clock.filled = 0
            clock.blocks += 1
    restore_denormals(mode)


@inline
def tune(clock: Record, oscillators: Array, block: int, departure: float, speed: float) -> None:
    """Set the oscillators for a block, from the tracker's phase and speed."""
    length = PARTS * clock.part
    oscillator.tune(oscillators, clock.omega * length * block + departure, clock.omega + speed / length, clock.part)


@subroutine
def _predict_block(state: State) -> None:
    clock = state.clock[0]
    if clock.blocks == 0:
        for follower in state.followers.flat:
            amplitude.restart(follower)
    clock.phase, speed = phase.expected(state.tracker[0])
    tune(clock, state.oscillators, clock.blocks, clock.phase, speed)
    for c in range(len(state.channels)):
        hum, unit = row_of(state.hum, c), state.channels[c].unit * clock.swell
        clear(hum, state.hum.shape[1])
        for k in range(len(state.harmonics)):
            weights = get(state.lines[c, k].subtracted)
            oscillator.synthesise(state.oscillators[k], weights, unit, hum, PARTS * clock.part)


@subroutine
def _measure(state: State) -> None:
    """Measure every line in the residual, and collect their votes on the phase."""
    clock = state.clock[0]
    slot = clock.blocks % state.measurements.shape[2]
    for c in range(len(state.channels)):
        channel, left = state.channels[c], row_of(state.residuals, c)
        if state.notch[0].radius:
            rival.remove(state.notch[0], channel, left, PARTS * clock.part)
        heard = 1 - channel.missing / (PARTS * clock.part)
        if channel.age == 0:
            channel.unit = _peak(left, PARTS * clock.part)
        scale = 1 / (heard * channel.unit * clock.swell) if heard >= _LEAST_HEARD and channel.unit > 0 else np.nan
        channel.missing = 0
        for k in range(len(state.harmonics)):
            lines, harmonics, found = state.lines[c, k], state.harmonics[k], state.measurements[c, k, slot]
            estimate, gain = get(state.followers[c, k].estimate), get(harmonics.gain) * scale
            early, middle, late = oscillator.correlate(state.oscillators[k], left, clock.part)
            error, scatter = measurement.mean_and_scatter(early * gain, middle * gain, late * gain)
            if not total(scatter + inner(error, error)) < LOUDEST:
                put(estimate, found.amplitude)
                put(UNHEARD, found.noise)
                put(get(state.backgrounds[c, k].floor), found.usual)
                continue
            put(get(lines.subtracted) + error, found.amplitude)
            measurement.weigh(found, state.backgrounds[c, k], scatter, get(harmonics.testimony), channel.age)
            voters = maximum(get(state.gates[c, k].open), get(harmonics.fundamental)) * get(harmonics.votes)
            discriminator.vote(state.votes[k], lines.resized, found, estimate, get(state.gates[c, k].steady), voters)


@inline
def _peak(samples: Pointer, count: int) -> float:
    peak = 0.0
    for n in range(count):
        peak = max(peak, abs(samples[n]))
    return peak


@subroutine
def _correct_phase(state: State) -> None:
    clock, tracker, belief = state.clock[0], state.tracker[0], state.belief[0]
    error, variance = discriminator.count_votes(state.discriminator[0], state.votes, phase.uncertainty(tracker))
    phase.update(tracker, clock.phase + error, variance)
    phase.summarise(tracker, belief)
    phase.predict(tracker, belief)
    oscillator.set_correction(state.oscillators, belief.mean[0] - clock.phase)
    step = state.steps[clock.blocks % len(state.steps)]
    step.used, step.measured, step.variance = belief.mean[0], clock.phase + error, variance
    step.speed = belief.mean[1] if clock.active else np.nan


@subroutine
def _follow_reference(state: State) -> float:
    """Let the hum swell and fade with the reference, as in Widrow's canceller. Returns the factor of this block."""
    clock = state.clock[0]
    before = clock.swell
    if clock.signals < len(state.channels) and state.gates[clock.signals, 0].open[0]:
        found = state.measurements[clock.signals, 0, clock.blocks % state.measurements.shape[2]]
        size = abs(found.amplitude[0])
        clock.first_size = clock.first_size or size
        change, noise = size - clock.first_size, state.backgrounds[clock.signals, 0].floor[0]
        believed = change * max(0.0, 1 - _SWELL_NOISE * noise / (change * change + 1e-30))
        swell = clock.swell * (1 + believed / clock.first_size)
        if was_heard(found) and 1 / _MOST_SWELL < swell < _MOST_SWELL:
            clock.swell = swell
    state.steps[clock.blocks % len(state.steps)].swell = clock.swell
    return float(clock.swell / before)


@subroutine
def _compare(state: State, swelling: float) -> float:
    """Correct the measurements and compare them with the estimates. Returns evidence that the hum changed.

    That is zero unless many channels are surprised together, and by its size rather than its phase.
    """
    slot = state.clock[0].blocks % state.measurements.shape[2]
    witnesses = humming = evidence = 0.0
    for c in range(len(state.channels)):
        for k in range(len(state.harmonics)):
            found, follower = state.measurements[c, k, slot], state.followers[c, k]
            correction = get(state.oscillators[k].correction) * (1 / swelling)
            put(get(found.amplitude) * correction, found.amplitude)
            put(amplitude.notice(follower, found), state.lines[c, k].surprise)
        departure, is_open = get(state.followers[c, 0].departure), state.gates[c, 0].open[0]
        along = inner(departure, get(state.followers[c, 0].axis))
        in_size = lane(above(along * along, 0.75 * inner(departure, departure)), 0)
        surprise = is_open * in_size * state.lines[c, 0].surprise[0]
        witnesses += surprise > 1
        evidence += surprise
        humming += is_open
    return evidence / humming if witnesses >= max(_LEAST_WITNESSES, _WITNESSES * humming) else 0.0


@subroutine
def _adapt(state: State, upheaval: float) -> None:
    """Update the amplitudes, and choose what to subtract from the next block."""
    clock = state.clock[0]
    slot = clock.blocks % state.measurements.shape[2]
    hum_changed = upheaval > 0
    stepped = upheaval > _STEP_PROOF and clock.blocks >= clock.settled
    if stepped:
        clock.settled = clock.blocks + _SETTLING_BLOCKS
    state.steps[clock.blocks % len(state.steps)].stepped = stepped
    clock.active = False
    for c in range(len(state.channels)):
        channel = state.channels[c]
        heard = was_heard(state.measurements[c, 0, slot])
        for k in range(len(state.harmonics)):
            lines, harmonics, found = state.lines[c, k], state.harmonics[k], state.measurements[c, k, slot]
            follower, line_gate = state.followers[c, k], state.gates[c, k]
            if hum_changed:
                amplitude.lose_patience(follower)
            if stepped:
                amplitude.expect_step(follower)
            noise = get(found.noise) + amplitude.hold_out(follower, found, get(lines.surprise), _BEYOND_DOUBT)
            if heard:
                subtracted = get(lines.subtracted) * get(state.oscillators[k].correction)
                meter.read(state.meters[c, k], channel, harmonics, found, subtracted, get(line_gate.open))
                measurement.learn_colour(found, state.backgrounds[c, k], channel.age)
                # The phase was corrected towards this very block, for which the prediction deserves no credit.
                predicted = get(follower.estimate) * get(state.oscillators[k].correction)
                gate.judge(line_gate, harmonics, found, predicted, noise, channel.age)
            amplitude.follow(follower, get(found.amplitude), noise, get(found.usual) * get(harmonics.agility))
            is_open = get(line_gate.open)
            clock.active |= greatest(is_open) > 0
            put(get(lines.opened) + is_open, lines.opened)
            if clock.blocks < PRIMING_BLOCKS:  # these blocks are a rehearsal: see `Comb`
                is_open = maximum(is_open, get(harmonics.fundamental))
            put(is_open * get(follower.estimate), lines.subtracted)
        channel.age += heard
