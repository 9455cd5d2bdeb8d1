"""The causal kernel: one fundamental and its harmonics, in every channel.

Each block's hum is predicted before the block arrives, so there is no latency, and how the calls are cut makes no
difference. When a block is complete, what is left of it corrects the phase and then the weights.

A vector holds eight harmonics, an octet. `get` reads a record's field as a vector, and `put` writes one.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.fields import get, put
from ...compiler.jit import inline, kernel, subroutine
from ...compiler.runs import clear, row_of
from ...compiler.simd import Pointer, above, greatest, inner, maximum, pointer
from . import (
    amplitude,
    gate,
    interferer,
    masking,
    measurement,
    meter,
    oscillator,
    phase,
    phase_detector,
    residual,
    synchrony,
)
from .measurement import PRIMING_BLOCKS, was_heard
from .oscillator import PARTS
from .records import PHASOR, REAL, Record, record

_LEAST_HEARD = 0.6  # the share of a block's samples that must be there for it to be measured
_STEP_SHARE = 0.2  # of the humming channels, and
_STEP_CHANNELS = 2  # their number, whose hum must change in size at once for the change to be followed at once
_STEP_PROOF = 1.6  # the mean surprise at which every line expects a step. Shared noise seldom reaches it.
_SETTLING_BLOCKS = 10  # before another step
_GAIN_NOISE = 5.0  # variances: a smaller change in the reference is its own noise
_MOST_GAIN = 4.0  # beyond this the reference has come loose or been struck, and is ignored

CLOCK = record(
    part=np.int64,  # samples in a third of a block
    flat=np.int64,  # repeats after which a channel is flat
    pole=np.float64,  # of the high-pass
    omega=np.float64,  # radians per sample at which tracking began. Phases and speeds are departures from it.
    audio=np.bool_,  # whether notes may cover the lines
    signals=np.int64,  # channels before the first reference
    filled=np.int64,  # samples of the current block so far
    blocks=np.int64,
    gain=np.float64,  # the size of the reference's hum, over
    first_size=np.float64,  # its size when it was proven
    settled=np.int64,  # the block from which a change of the hum counts as a new step
    active=np.bool_,  # whether anything is being subtracted
)
LINES = record(  # an octet of one channel
    weights=PHASOR,  # w, as it is subtracted from the current block
    fixed=PHASOR,  # w of a line that holds a tone: see `synchrony`
    has_tone=REAL,  # 1 or 0
    subtracted=REAL,  # blocks for which w was not zero
    size_change=REAL,  # of late, for the phase detector
    surprise=REAL,  # in the last block: see `amplitude.observe`
    background=measurement.BACKGROUND,
    masking=masking.MASKING,
    bank=amplitude.BANK,
    gate=gate.GATE,
    meter=meter.METER,
)
BLOCK = record(  # what is remembered of each
    phase=np.float64,  # of the oscillator, at the middle of the block
    speed=np.float64,  # in radians per block
    corrected=np.float64,  # the phase that the block's measurements are stated against
    measured=np.float64,  # the phase detector's reading, and
    variance=np.float64,  # its variance
    gain=np.float64,
    stepped=np.bool_,  # whether the hum changed in many channels at once
    active=np.bool_,
)


class State(NamedTuple):
    clock: Array  # one record each
    notch: Array
    tracker: Array
    posterior: Array
    detector: Array
    harmonics: Array  # [octet]
    oscillators: Array
    votes: Array
    channels: Array  # [channel]
    hum: Array  # [channel, sample]
    residuals: Array
    lines: Array  # [channel, octet]
    measurements: Array  # [channel, octet, block], a ring
    segments: Array  # [channel, octet, segment], a ring
    log: Array  # [block], a ring


@kernel
def cancel(x: Array, out: Array, state: State) -> None:
    """Clean [frames, channels] of any strides. `out` may be `x`."""
    mode = flush_denormals()
    clock = state.clock[0]
    start = 0
    while start < len(x):
        if clock.filled == 0:
            _predict(state)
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
            _restate(state, _follow_reference(state))
            _detect_step(state)
            _adapt(state)
            clock.filled = 0
            clock.blocks += 1
    restore_denormals(mode)


@inline
def tune(clock: Record, oscillators: Array, block: int, departure: float, speed: float) -> None:
    """Set the oscillators for a block, from the tracker's phase and speed."""
    length = PARTS * clock.part
    oscillator.tune(oscillators, clock.omega * length * block + departure, clock.omega + speed / length, clock.part)


@inline
def _current(state: State) -> Record:
    return state.log[state.clock[0].blocks % len(state.log)]


@inline
def _slot(state: State) -> int:
    return int(state.clock[0].blocks % state.measurements.shape[2])


@subroutine
def _predict(state: State) -> None:
    """Synthesise the hum of the next block."""
    clock, block = state.clock[0], _current(state)
    if clock.blocks == 0:
        for lines in state.lines.flat:
            amplitude.restart(lines.bank)
    block.phase, block.speed = phase.expected(state.tracker[0])
    block.gain = clock.gain
    tune(clock, state.oscillators, clock.blocks, block.phase, block.speed)
    for c in range(len(state.channels)):
        hum, unit = row_of(state.hum, c), state.channels[c].unit * clock.gain
        clear(hum, state.hum.shape[1])
        for k in range(len(state.harmonics)):
            oscillator.synthesise(state.oscillators[k], get(state.lines[c, k].weights), unit, hum, PARTS * clock.part)


@subroutine
def _measure(state: State) -> None:
    """Measure every line in the residual, and collect their votes on the phase."""
    clock, slot = state.clock[0], _slot(state)
    for c in range(len(state.channels)):
        channel, left = state.channels[c], row_of(state.residuals, c)
        if state.notch[0].radius:
            interferer.remove(state.notch[0], channel, left, PARTS * clock.part)
        scale = _scale(channel, left, PARTS * clock.part) / clock.gain
        for k in range(len(state.harmonics)):
            lines, harmonics, found = state.lines[c, k], state.harmonics[k], state.measurements[c, k, slot]
            early, middle, late = oscillator.correlate(state.oscillators[k], left, clock.part)
            gain, estimate = get(harmonics.gain) * scale, get(lines.bank.estimate)
            error, scatter = measurement.mean_and_scatter(early * gain, middle * gain, late * gain)
            if not measurement.is_usable(error, scatter):
                measurement.skip(found, lines.background, estimate)
                continue
            put(get(lines.weights) + error, found.amplitude)
            scatter = measurement.weigh(found, lines.background, scatter, get(harmonics.most_burst), channel.age)
            if clock.audio:
                masking.discount(lines.masking, found, scatter)
            voters = get(lines.gate.open) * (1.0 - get(lines.has_tone)) * get(harmonics.votes)
            # Until some line is proven, the fundamental steers on trust.
            voters = maximum(voters, get(harmonics.fundamental) * get(harmonics.votes) * (1.0 - greatest(voters)))
            phase_detector.vote(state.votes[k], lines.size_change, found, estimate, get(lines.gate.steady), voters)


@inline
def _scale(channel: Record, left: Pointer, count: int) -> float:
    """From a block's residual to the channel's unit: the peak of its first block. NaN if too much is missing."""
    heard, channel.missing = 1 - channel.missing / count, 0
    if channel.age == 0:
        channel.unit = 0.0
        for n in range(count):
            channel.unit = max(channel.unit, abs(left[n]))
    return float(1 / (heard * channel.unit) if heard >= _LEAST_HEARD and channel.unit > 0 else np.nan)


@subroutine
def _correct_phase(state: State) -> None:
    tracker, posterior, block = state.tracker[0], state.posterior[0], _current(state)
    error, block.variance = phase_detector.count_votes(state.detector[0], state.votes, phase.uncertainty(tracker))
    block.measured = block.phase + error
    phase.update(tracker, block.measured, block.variance)
    phase.summarise(tracker, posterior)
    phase.predict(tracker, posterior)
    block.corrected = posterior.mean[0]
    oscillator.set_correction(state.oscillators, block.corrected - block.phase)


@subroutine
def _follow_reference(state: State) -> float:
    """Let the hum rise and fall with the reference, as in Widrow's canceller. Returns the factor of this block."""
    clock = state.clock[0]
    before = clock.gain
    if clock.signals < len(state.channels) and state.lines[clock.signals, 0].gate.open[0]:
        found = state.measurements[clock.signals, 0, _slot(state)]
        size = abs(found.amplitude[0])
        clock.first_size = clock.first_size or size
        change, noise = size - clock.first_size, state.lines[clock.signals, 0].background.floor[0]
        believed = change * max(0.0, 1 - _GAIN_NOISE * noise / (change * change + 1e-30))
        gain = clock.gain * (1 + believed / clock.first_size)
        if was_heard(found) and 1 / _MOST_GAIN < gain < _MOST_GAIN:
            clock.gain = _current(state).gain = gain
    return float(clock.gain / before)


@subroutine
def _restate(state: State, growth: float) -> None:
    """State the measurements against the corrected phase and gain, and compare them with the estimates."""
    slot = _slot(state)
    for c in range(len(state.channels)):
        for k in range(len(state.harmonics)):
            lines, found = state.lines[c, k], state.measurements[c, k, slot]
            correction = get(state.oscillators[k].correction) * (1 / growth)
            put(get(found.amplitude) * correction, found.amplitude)
            put(amplitude.observe(lines.bank, found), lines.surprise)


@subroutine
def _detect_step(state: State) -> None:
    """Where the fundamental changes size in many channels at once, it is the hum that has changed, not the signal."""
    clock, block = state.clock[0], _current(state)
    changed = humming = surprise = 0.0
    for c in range(len(state.channels)):
        lines = state.lines[c, 0]
        own = lines.gate.open[0] * amplitude.is_resized(lines.bank) * lines.surprise[0]
        changed, humming, surprise = changed + (own > 1), humming + lines.gate.open[0], surprise + own
    is_shared = changed >= max(_STEP_CHANNELS, _STEP_SHARE * humming)
    block.stepped = is_shared and surprise > _STEP_PROOF * humming and clock.blocks >= clock.settled
    if block.stepped:
        clock.settled = clock.blocks + _SETTLING_BLOCKS
    if is_shared:
        for lines in state.lines.flat:
            amplitude.end_hold(lines.bank)
            if block.stepped:
                amplitude.expect_step(lines.bank)


@subroutine
def _adapt(state: State) -> None:
    """Learn from the block, and choose the weights of the next."""
    clock, slot = state.clock[0], _slot(state)
    segment = clock.blocks // synchrony.SEGMENT_BLOCKS % state.segments.shape[2]
    _current(state).active, clock.active = clock.active, False
    for c in range(len(state.channels)):
        channel, heard = state.channels[c], was_heard(state.measurements[c, 0, slot])
        for k in range(len(state.harmonics)):
            lines, harmonics, found = state.lines[c, k], state.harmonics[k], state.measurements[c, k, slot]
            noise = get(found.noise) + amplitude.hold(lines.bank, found, get(lines.surprise))
            if heard:
                # The phase was corrected towards this very block, for which the prediction deserves no credit.
                correction = get(state.oscillators[k].correction)
                gate.judge(lines.gate, harmonics, found, get(lines.bank.estimate) * correction, noise, channel.age)
                meter.read(lines.meter, channel, harmonics, found, get(lines.weights) * correction)
                measurement.learn_colour(found, lines.background, channel.age)
            synchrony.accumulate(state.segments[c, k, segment], clock.blocks, found, heard)
            amplitude.follow(lines.bank, found, noise)
            clock.active |= _choose_weights(lines, harmonics, clock.blocks < PRIMING_BLOCKS)
        channel.age += heard


@inline
def _choose_weights(lines: Record, harmonics: Record, priming: bool) -> bool:
    """Returns whether any is not zero. While priming, the fundamental is subtracted unproven, to bare the noise."""
    followed = get(lines.gate.open) * (1.0 - get(lines.has_tone))
    if priming:
        followed = maximum(followed, get(harmonics.fundamental))
    weights = followed * get(lines.bank.estimate) + get(lines.fixed)
    in_use = above(inner(weights, weights), 0.0) * (1.0 - priming)
    put(weights, lines.weights)
    put(get(lines.subtracted) + in_use, lines.subtracted)
    return bool(greatest(in_use) > 0)
