"""Cancel the hum with a filter of the user's choice, as Widrow et al. (1975) do with LMS.

    x[n, c, :] = cos(phase(n)), sin(phase(n)), cos(2 phase(n)), sin(2 phase(n)), ...
    d[n, c]    = the signal, less its offset and drift, over the size that its hum had at first
    out[n, c]  = filter.process(x, d).error, with those undone

The line tracker supplies the phase, and says which lines are hum. The references of the others are zero.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptive import Filter
from adaptive.cancellers.lines import CausalCanceller, Comb
from adaptive.cancellers.lines.harmonics import MOST_ALIASED
from adaptive.cancellers.lines.search import MAINS, MOST_HARMONICS
from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel
from adaptive.samples import MAX_MAGNITUDE

_DRIFT_HZ = 1.0  # below this the signal bypasses the filter, whose weights an electrode's offset would shake
_TICK_SECONDS = 0.25  # between the times at which a stream's lines are chosen
_METER_SECONDS = 1.0  # for a bandwidth of 1 Hz at each line
_PIECE = 2**18  # values of x in one call


class WidrowCanceller:
    """Drives one filter, whose channels are the signal's, and whose references are two for each harmonic."""

    def __init__(self, filter: Filter[Any], rate: float, channels: int) -> None:
        harmonics = int(np.clip(rate / 2 // min(MAINS), MOST_ALIASED, MOST_HARMONICS))
        filter.reset()
        filter.process(np.zeros((0, channels, 2 * harmonics)), np.zeros((0, channels)))  # to compile, or refuse, now
        self._filter, self._rate, self._pole = filter, rate, math.exp(-2 * math.pi * _DRIFT_HZ / rate)
        self._baseline = np.full(channels, np.nan)
        self._combs: Sequence[Comb] = ()
        self._turns = self._next_phases = np.zeros(0)  # of each comb: see `_waves`
        self._lines = np.zeros((channels, harmonics), bool)  # which are hum
        self._units = np.full(channels, np.inf)  # so that the weights are near one, whatever the signal's level
        self._position = 0  # of a stream
        self._meter = _Meter(round(_METER_SECONDS * rate), channels)

    def follow(self, tracker: CausalCanceller, signal: Array, reference: Array | None, out: Array) -> None:
        """Clean the next frames of a stream, with the tracker running beside the filter."""
        start, tick = 0, round(_TICK_SECONDS * self._rate)
        while start < len(signal):
            count = min(len(signal) - start, tick - self._position % tick, tracker.frames_to_look)
            piece, combs = slice(start, start + count), tracker.combs
            if combs and (self._position % tick == 0 or combs is not self._combs):
                self.choose(combs, [comb.cancelling for comb in combs])
            cleaned = np.empty(signal[piece].shape)
            tracker.clean(signal[piece], None if reference is None else reference[piece], cleaned)
            if combs:
                self.cancel(signal[piece], cleaned, combs, combs[0].frames - count)
            out[piece], start, self._position = cleaned, piece.stop, self._position + count

    def choose(self, combs: Sequence[Comb], lines: Sequence[Array]) -> None:
        """Say which lines of each comb are hum from now on, as [channels, harmonics]."""
        harmonics = self._lines.shape[1]
        self._lines = np.pad(np.concatenate(lines), ((0, 0), (0, harmonics)))[:, :harmonics]
        sizes = np.concatenate([comb.sizes for comb in combs])
        self._units = np.where(np.isinf(self._units) & self._lines.any(axis=1) & (sizes > 0), sizes, self._units)
        self._lines &= np.isfinite(self._units)[:, None]

    def cancel(self, signal: Array, cleaned: Array, combs: Sequence[Comb], offset: int) -> None:
        """Replace what the combs have `cleaned` with the filter's work. The signal is `offset` frames into theirs."""
        lines, units = self._lines, np.where(np.isinf(self._units), 1.0, self._units)
        step = max(1, _PIECE // (2 * lines.size))
        for start in range(0, len(signal), step):
            x, out = signal[start : start + step], cleaned[start : start + step]
            # Where the tracker subtracts nothing, the signal is missing, flat or free of hum.
            humming = (np.abs(x) < MAX_MAGNITUDE) & (out != x)
            waves = self._waves(combs, range(offset + start, offset + start + len(x))) * (humming[..., None] & lines)
            baseline = np.array(out, order="C")
            _low_pass(baseline, self._baseline, self._pole)
            primary = np.subtract(x, baseline, out=np.zeros(x.shape), where=humming) / units
            error = self._filter.process(waves.view(float), primary).error * units
            out[:] = np.where(waves.any(axis=2), error + baseline, x)
            self._meter.read(np.stack([primary * units, error], axis=1), waves)

    @property
    def levels(self) -> Array:
        """[2, channels]: the rms at the lines, before the filter and after it."""
        return self._meter.rms

    def _waves(self, combs: Sequence[Comb], frames: range) -> Array:
        """[frames, channels, harmonics]: exp(j h phase), times the gain of the reference."""
        phases, gains = np.transpose([comb.carrier(frames) for comb in combs], (1, 2, 0))
        if combs is not self._combs:  # the phase of new combs is turned to go on from the last, and so keep the weights
            self._turns = self._next_phases - phases[0] if self._combs else np.zeros(len(combs))
            self._combs = combs
        phases = phases + self._turns
        self._next_phases = phases[-1] + 2 * np.pi * combs[0].source.hertz / self._rate
        waves = np.cumprod(np.repeat(np.exp(1j * phases)[..., None], self._lines.shape[1], axis=2), axis=2)
        return np.repeat(waves * gains[..., None], [comb.channels for comb in combs], axis=1)


class _Meter:
    """The power at the lines, from the amplitude of each over successive windows."""

    def __init__(self, window: int, channels: int) -> None:
        self._window, self._frames = window, 0
        self._sums: Array = np.zeros((2, channels, 1))
        self._power = np.zeros((2, channels))

    def read(self, signal: Array, waves: Array) -> None:
        """Take in [frames, 2, channels]."""
        cuts = range(self._window - self._frames % self._window, len(signal), self._window)
        for part, references in zip(np.split(signal, cuts), np.split(waves, cuts), strict=True):
            self._sums = self._sums + np.einsum("nsc,nch->sch", part, references)
            self._frames += len(part)
            if self._frames % self._window == 0:
                self._power += 2 * (np.abs(self._sums / self._window) ** 2).sum(axis=2)
                self._sums[:] = 0

    @property
    def rms(self) -> Array:
        return np.asarray(np.sqrt(self._power / max(1, self._frames // self._window)))


@kernel
def _low_pass(signal: Array, state: Array, pole: float) -> None:
    """One pole, in place. It starts from the first sample, and holds through those that are missing."""
    for n in range(len(signal)):
        for c in range(len(state)):
            if abs(signal[n, c]) < MAX_MAGNITUDE:
                state[c] = signal[n, c] if math.isnan(state[c]) else signal[n, c] + pole * (state[c] - signal[n, c])
            signal[n, c] = state[c]
