"""One fundamental and its harmonics, tracked in a group of channels: the kernels' state, seen from Python."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...compiler.arrays import Array, aligned_zeros, round_up
from ...compiler.jit import bind
from . import harmonics, jumps, phase, rival, smoothing, tracking
from .amplitude import FOLLOWER
from .discriminator import DISCRIMINATOR, VOTES
from .gate import GATE
from .harmonics import Source
from .measurement import BACKGROUND, MEASUREMENT, PRIMING_BLOCKS
from .meter import METER
from .oscillator import OSCILLATOR, PARTS, SPAN
from .residual import CHANNEL

_PART_HZ = 65.0  # a part of a block is the fewest whole periods that last 1 / this: one, for the mains
_BEATS = 0.7  # in a block, between a line and its image
_SLOWEST_BEAT_HZ = 3.0  # a block that spans slower beats could not follow the hum
_FLAT_SECONDS = 0.02  # hum would have moved in this time, and in
_FLAT_SAMPLES = 8  # this many samples, however coarsely they are quantised
_LOG_BLOCKS = 512  # the causal canceller remembers its frequency for this long: 20 s or more
_OPEN_SHARE = 0.02  # of a stretch: a line whose gate was open for less was noise
_ALIAS_OPEN_SHARE = 0.2  # and an alias, a rhythm of the body


class Levels(NamedTuple):
    """For each channel: sums over blocks of the hum's power, and the number of blocks."""

    before: Array
    after: Array
    blocks: Array


class Comb:
    """The causal canceller. Begin with `rehearse`, as its first blocks subtract a guess that has not been proven."""

    def __init__(self, source: Source, rate: float, channels: int, references: int = 0, frames_kept: int = 0) -> None:
        """References come after the channels. `frames_kept` is how many frames `smooth` will look back over."""
        self.source, self.rate = source, rate
        part = _part(source.hertz, rate)
        self.block = PARTS * part
        self._state = _new_state(source, rate, channels + references, part, frames_kept // self.block)
        self._state.clock["signals"] = channels
        self._cancel = compile_kernel()

    def cancel(self, x: Array, out: Array) -> None:
        """Clean [frames, channels] into `out`, which may be `x`."""
        cleaned = out if out.dtype == np.float64 else np.empty(out.shape)
        self._cancel(x.astype(np.float64, copy=False), cleaned, self._state)
        if cleaned is not out:
            out[:] = cleaned

    def rehearse(self, x: Array) -> None:
        """Learn from frames whose output is not wanted."""
        self.cancel(x, as_strided(np.empty(1), x.shape, (0, 0)))

    def clear_totals(self) -> None:
        """Let `touched` and `levels` count from now on."""
        self._state.lines["opened"] = 0
        self._state.channels[["before", "after", "metered"]] = 0

    def smooth(self, x: Array, out: Array, offset: int) -> Array:
        """Clean `x`, which lay `offset` frames into what was rehearsed. Returns the hertz at each of its blocks."""
        state, blocks = self._state, self.blocks
        share = np.where(state.harmonics["probation"] > 0, _ALIAS_OPEN_SHARE, _OPEN_SHARE)
        state.gates["open"] = state.lines["opened"] > share * blocks
        state.lines["opened"] *= state.gates["open"]
        first, last = offset // self.block, (offset + len(x)) // self.block
        course = smoothing.smooth_phase(state.steps[:blocks], self.source.restlessness)
        state.steps["stepped"][:blocks] = jumps.lasting_steps(state.steps[:blocks], state.measurements[:, 0, :blocks])
        estimates = aligned_zeros((blocks, smoothing.ABREAST), smoothing.ESTIMATE)
        smoothing.smooth_amplitudes(state, course.phases, estimates, first, last)
        subtract = bind(smoothing.subtract_smoothed, _ANY_INPUT, _ANY_OUTPUT, offset, state, course)
        subtract(x, out, offset, state, course)
        for before, after in jumps.bracket(course):
            # A block has one phase, so around lost samples carry on from either side, and join the two.
            start = max(0, (before + 1) * self.block - offset)
            frames = slice(start, max(start, after * self.block - offset))
            early, late = np.empty((2, *x[frames].shape))
            subtract(x[frames], early, offset + start, state, course._replace(last=before))
            subtract(x[frames], late, offset + start, state, course._replace(first=after))
            out[frames] = jumps.splice(early, late)
        return self._hertz(course.speeds[first:last]) if self.cancelling.any() else np.full(last - first, np.nan)

    @property
    def blocks(self) -> int:
        """How many blocks are complete."""
        return int(self._state.clock["blocks"][0])

    @property
    def cancelling(self) -> Array:
        """[channels, harmonics]: which lines are being subtracted."""
        return np.asarray(self._state.gates["open"].reshape(len(self._state.gates), -1) > 0)

    @property
    def touched(self) -> Array:
        """[channels]: which have had something subtracted."""
        return np.asarray(self._state.lines["opened"].any(axis=(1, 2)))

    @property
    def hertz(self) -> float:
        """The fundamental now."""
        return float(self._hertz(self._state.belief["mean"][0, 1]))

    def recent_hertz(self, since: int) -> Array:
        """The fundamental at each block from `since` on, or NaN where nothing was subtracted."""
        return self._hertz(self._state.steps["speed"].take(np.arange(since, self.blocks), mode="wrap"))

    def levels(self) -> Levels:
        """The hum in each channel so far."""
        channels = self._state.channels
        power = channels["unit"] ** 2 / 2
        return Levels(channels["before"] * power, channels["after"] * power, channels["metered"].copy())

    def _hertz(self, speed: Array) -> Array:
        return self.source.hertz + speed * self.rate / (2 * np.pi * self.block)


def least_rehearsal(hertz: float, rate: float) -> int:
    """The frames that a comb must rehearse on before its output may be used."""
    return (PRIMING_BLOCKS + 1) * PARTS * _part(hertz, rate)


def _part(hertz: float, rate: float) -> int:
    """The frames in a third of a block: longer near half the rate, to tell a line from its image beyond."""
    periods = round(math.ceil(hertz / _PART_HZ) * rate / hertz)
    beat = abs(2 * hertz - rate * round(2 * hertz / rate))
    return max(2, periods, round(_BEATS * rate / (PARTS * beat)) if beat > _SLOWEST_BEAT_HZ else 0)


# Kernels compiled for these take arrays of any strides, so no caller's layout is copied or compiles anew.
_ANY_OUTPUT = np.zeros((3, 3))[::2, ::2]
_ANY_INPUT = as_strided(_ANY_OUTPUT, writeable=False)


@functools.cache
def compile_kernel() -> Callable[[Array, Array, tracking.State], None]:
    """The causal kernel, for arrays of any strides."""
    return bind(tracking.cancel, _ANY_INPUT, _ANY_OUTPUT, _new_state(Source(50, 1), 1000, 1, 20, 0))


def _new_state(source: Source, rate: float, channels: int, part: int, blocks_kept: int) -> tracking.State:
    omega = 2 * math.pi * source.hertz / rate
    pole = math.exp(-2 * omega)  # the high-pass has its corner an octave above the fundamental
    notch = rival.new_notch(source, rate)
    plan = harmonics.plan(source, rate, part, lambda z: (1 - z) / (1 - pole * z) * rival.response(notch, z))
    lines, samples = (channels, len(plan)), (channels, round_up(PARTS * part, SPAN))
    state = tracking.State(
        clock=np.zeros(1, tracking.CLOCK),
        notch=notch,
        tracker=phase.new_tracker(source.restlessness, 0.0, 0.0),
        belief=np.zeros(1, phase.BELIEF),
        discriminator=np.ones(1, DISCRIMINATOR),
        harmonics=plan,
        oscillators=aligned_zeros(len(plan), OSCILLATOR),
        votes=aligned_zeros(len(plan), VOTES),
        channels=np.zeros(channels, CHANNEL),
        hum=aligned_zeros(samples, np.float32),
        residuals=aligned_zeros(samples, np.float32),
        lines=aligned_zeros(lines, tracking.LINES),
        backgrounds=aligned_zeros(lines, BACKGROUND),
        followers=aligned_zeros(lines, FOLLOWER),
        gates=aligned_zeros(lines, GATE),
        meters=aligned_zeros(lines, METER),
        measurements=aligned_zeros((*lines, max(1, blocks_kept)), MEASUREMENT),
        steps=np.zeros(max(_LOG_BLOCKS, blocks_kept), tracking.STEP),
    )
    flat = max(_FLAT_SAMPLES, round(_FLAT_SECONDS * rate))
    for name, value in {"part": part, "flat": flat, "pole": pole, "omega": omega, "swell": 1}.items():
        state.clock[name] = value
    state.channels["error"] = state.channels["sample"] = np.nan
    state.backgrounds["colour"] = 1
    return state
