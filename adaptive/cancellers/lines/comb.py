"""One fundamental and its harmonics, tracked in a group of channels: the kernels' state, seen from Python."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...compiler.arrays import Array, aligned_zeros, round_up
from ...compiler.fields import LANES
from ...compiler.jit import bind
from . import harmonics, interferer, jumps, phase, smoothing, synchrony, tracking
from .harmonics import Source
from .measurement import MEASUREMENT, PRIMING_BLOCKS
from .oscillator import OSCILLATOR, PARTS, SPAN
from .phase_detector import DETECTOR, VOTES
from .residual import CHANNEL
from .synchrony import SEGMENT, SEGMENT_BLOCKS

_PART_HZ = 65.0  # a part of a block is the fewest whole periods that last 1 / this: one, for the mains
_BEATS = 0.7  # in a block, between a line and its image
_SLOWEST_BEAT_HZ = 3.0  # a block that spans slower beats could not follow the hum
_FLAT_SECONDS = 0.02  # hum would have moved in this time, and in
_FLAT_SAMPLES = 8  # this many samples, however coarsely they are quantised
_LOG_BLOCKS = 1024  # of the past, that a stream remembers: 50 s or more
_LEVEL_SECONDS = 8.0  # of audio, from which the size of each line is learned first


class Levels(NamedTuple):
    """For each channel: sums over blocks of the hum's power, and the number of blocks."""

    before: Array
    after: Array
    blocks: Array


class Comb:
    """The causal canceller. Begin with `train`, as its first blocks subtract a guess that has not been proven."""

    def __init__(self, source: Source, rate: float, channels: int, references: int = 0, frames_kept: int = 0) -> None:
        """References come after the channels. `frames_kept` is how many frames `smooth` will look back over."""
        self.source, self.rate, self.channels = source, rate, channels
        self.block = PARTS * _part(source.hertz, rate)
        self._new_state = functools.partial(_new_state, source, rate, channels, references, frames_kept // self.block)
        self._state = self._new_state()
        self._cancel = compile_kernel()

    def cancel(self, x: Array, out: Array) -> None:
        """Clean [frames, channels] into `out`, which may be `x`."""
        cleaned = out if out.dtype == np.float64 else np.empty(out.shape)
        self._cancel(x.astype(np.float64, copy=False), cleaned, self._state)
        if cleaned is not out:
            out[:] = cleaned

    def train(self, x: Array) -> None:
        """Start afresh, but for the tones that `find_tones` has found, on frames whose output is not wanted."""
        if self.source.audio and not self.blocks:  # or a note at the very start would pass for hum
            self._run(x[: round(_LEVEL_SECONDS * self.rate)])
        if self.blocks:
            old, self._state = self._state.lines, self._new_state()
            self._state.lines["has_tone"] = old["has_tone"]
            for name in "mean", "weight", "blocks":
                self._state.lines["masking"][name] = old["masking"][name]
        self._run(x)

    def find_tones(self) -> bool:
        """Stop following the lines that are out of step with the mains. Returns whether any could steer the phase."""
        state, stop = self._state, self.blocks // SEGMENT_BLOCKS
        lines, recent = state.lines, np.arange(max(0, stop + 1 - state.segments.shape[2]), stop)
        if len(recent) < synchrony.LEAST_SEGMENTS:
            return False

        def series(c: Array | slice, k: Array | int, lane: Array | int) -> tuple[Array, Array]:
            sums, weights = state.segments["sum"][c, k, :, lane], state.segments["weight"][c, k, :, lane]
            sums, weights = sums[:, recent % sums.shape[1]], weights[:, recent % sums.shape[1]]
            return sums * (1 / (weights + 1e-30)), weights

        c, k, lane = np.nonzero(lines["subtracted"] + lines["has_tone"])
        lines["has_tone"] = lines["fixed"] = 0
        z, weights = series(c, k, lane)
        suspect = synchrony.suspects(z, weights)
        if suspect.any():
            error = synchrony.tracking_error(*series(slice(None), 0, 0))
            suspect |= error.any()
            blocks = SEGMENT_BLOCKS * recent[:, None] + np.arange(SEGMENT_BLOCKS)
            phases = state.log["corrected"].take(blocks, mode="wrap").mean(axis=1)
            c, k, lane = c[suspect], k[suspect], lane[suspect]
            numbers = LANES * k + lane + 1
            higher = harmonics.folded_onto(self.source.hertz, self.rate, numbers)[:, None]
            steady = state.clock["omega"][0] * self.block * SEGMENT_BLOCKS * recent
            aliases = np.exp(1j * (higher * (steady + phases) - numbers[:, None] * steady)) * (higher != 0)
            has_tone, hum = synchrony.fit(z[suspect], weights[suspect], numbers, phases, error, aliases)
            lines["has_tone"][c, k, lane], lines["fixed"][c, k, lane] = has_tone, has_tone * hum
        return bool(np.any(lines["has_tone"] * state.harmonics["votes"]))

    def smooth(self, x: Array, out: Array, metered: range) -> Array:
        """Clean what the comb was trained on, with hindsight. Only the `metered` frames count in `levels`.

        Returns what is left of the first octet's measurements, [harmonics, channels, blocks], with bursts turned down.
        """
        state, blocks = self._state, range(metered.start // self.block, metered.stop // self.block)
        track, left = smoothing.smooth(state, self.source.wander, blocks)
        subtract = bind(smoothing.subtract, _ANY_INPUT, _ANY_OUTPUT, 0, state, track)
        subtract(x, out, 0, state, track)
        for before, after in jumps.bracket(track):
            # A block has one phase, so around lost samples carry on from either side, and join the two.
            frames = slice((before + 1) * self.block, after * self.block)
            early, late = np.empty((2, *x[frames].shape))
            subtract(x[frames], early, frames.start, state, track._replace(last=before))
            subtract(x[frames], late, frames.start, state, track._replace(first=after))
            out[frames] = jumps.splice(early, late)
        return left[:, : self.channels]

    def clear_totals(self) -> None:
        """Let `subtracted` and `levels` count from now on."""
        self._state.lines["subtracted"] = 0
        self._state.channels[["before", "after", "metered"]] = 0

    @property
    def blocks(self) -> int:
        """How many blocks are complete."""
        return int(self._state.clock["blocks"][0])

    @property
    def frames(self) -> int:
        """How many frames have gone in."""
        return self.blocks * self.block + int(self._state.clock["filled"][0])

    @property
    def cancelling(self) -> Array:
        """[channels, harmonics]: which lines are being subtracted now."""
        return self._by_harmonic(self._state.lines["weights"])

    @property
    def subtracted(self) -> Array:
        """[channels, harmonics]: which have been at any time."""
        return self._by_harmonic(self._state.lines["subtracted"])

    @property
    def followed(self) -> Array:
        """[channels, harmonics of the first octet]: those of them that hold no tone, and are no aliases."""
        lines, unfolded = self._state.lines[: self.channels, 0], self._state.harmonics["lock_blocks"][0] == 0
        return np.asarray((lines["subtracted"] > 0) & (lines["has_tone"] == 0) & unfolded)

    @property
    def sizes(self) -> Array:
        """[channels]: the amplitude of the hum, on average or, if that is greater, now."""
        levels, units = self.levels(), self._state.channels["unit"][: self.channels]
        now = np.abs(self._state.lines["weights"][: self.channels]).max(axis=(1, 2)) * units
        return np.asarray(np.maximum(now, np.sqrt(2 * levels.before / np.maximum(levels.blocks, 1))))

    @property
    def hertz(self) -> float:
        """The fundamental now."""
        return float(self._hertz(self._state.posterior["mean"][0, 1]))

    def track(self, blocks: range) -> Array:
        """The fundamental in Hz at each of some recent blocks, or NaN where nothing was subtracted."""
        log = self._state.log.take(np.array(blocks, int), mode="wrap")
        return np.where(log["active"], self._hertz(log["speed"]), np.nan)

    def carrier(self, frames: range) -> tuple[Array, Array]:
        """The fundamental's phase at each of some recent frames, and the gain of the reference."""
        n = np.arange(frames.start, frames.stop)
        last = self.blocks - (self._state.measurements.shape[2] > 1)  # the smoother knows only whole blocks
        blocks = np.minimum(n // self.block, last)
        log = self._state.log.take(blocks, mode="wrap")
        since_middle = n - blocks * self.block - (self.block - 1) / 2
        steady = self._state.clock["omega"][0] * (blocks * self.block + since_middle)
        return steady + log["phase"] + log["speed"] * since_middle / self.block, log["gain"]

    def levels(self) -> Levels:
        """The hum in each channel so far."""
        channels = self._state.channels[: self.channels]
        power = channels["unit"] ** 2 / 2
        return Levels(channels["before"] * power, channels["after"] * power, channels["metered"].copy())

    def _run(self, x: Array) -> None:
        self.cancel(x, as_strided(np.empty(1), x.shape, (0, 0)))

    def _by_harmonic(self, values: Array) -> Array:
        return np.asarray(values[: self.channels].reshape(self.channels, -1) != 0)

    def _hertz(self, speed: Array) -> Array:
        return self.source.hertz + speed * self.rate / (2 * np.pi * self.block)


def least_training(hertz: float, rate: float) -> int:
    """The frames that a comb must be trained on before its output may be used."""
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
    return bind(tracking.cancel, _ANY_INPUT, _ANY_OUTPUT, _new_state(Source(50, 1), 1000, 1, 0, 0))


def _new_state(source: Source, rate: float, signals: int, references: int, blocks_kept: int) -> tracking.State:
    omega, part = 2 * math.pi * source.hertz / rate, _part(source.hertz, rate)
    pole = math.exp(-2 * omega)  # the high-pass has its corner an octave above the fundamental
    notch = interferer.new_notch(source, rate)
    plan = harmonics.plan(source, rate, part, lambda z: (1 - z) / (1 - pole * z) * interferer.response(notch, z))
    channels, logged = signals + references, max(_LOG_BLOCKS, blocks_kept + SEGMENT_BLOCKS)
    lines, samples = (channels, len(plan)), (channels, round_up(PARTS * part, SPAN))
    state = tracking.State(
        clock=np.zeros(1, tracking.CLOCK),
        notch=notch,
        tracker=phase.new_tracker(source.wander, 0.0, 0.0),
        posterior=np.zeros(1, phase.POSTERIOR),
        detector=np.ones(1, DETECTOR),
        harmonics=plan,
        oscillators=aligned_zeros(len(plan), OSCILLATOR),
        votes=aligned_zeros(len(plan), VOTES),
        channels=np.zeros(channels, CHANNEL),
        hum=aligned_zeros(samples, np.float32),
        residuals=aligned_zeros(samples, np.float32),
        lines=aligned_zeros(lines, tracking.LINES),
        measurements=aligned_zeros((*lines, max(1, blocks_kept)), MEASUREMENT),
        segments=aligned_zeros((*lines, logged // SEGMENT_BLOCKS), SEGMENT),
        log=np.zeros(logged, tracking.BLOCK),
    )
    flat = max(_FLAT_SAMPLES, round(_FLAT_SECONDS * rate))
    settings = {"part": part, "flat": flat, "pole": pole, "omega": omega, "audio": source.audio, "signals": signals}
    for name, value in (settings | {"gain": 1}).items():
        state.clock[name] = value
    state.channels["error"] = state.channels["sample"] = np.nan
    state.lines["background"]["colour"] = 1
    return state
