"""Turns down, frame by frame, the bands in which there is more noise than voice.

spectrum -> band powers -> features -> network -> gains -> restraint -> spectrum * gains -> overlap-add
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import DB_PER_OCTAVE, ONE, TINY, ZERO, exp2, log2
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp import fft, stft

from .bands import BANDS, spread
from .features import LOWEST_VOICE_BAND, Features, describe, new_features
from .network import Network, estimate_gains, new_network, trained_weights
from .spectrum import Spectrum, advance, frame_windows, new_spectrum

POWER, GAIN = range(2)  # the rows of bands that are reported for each hop: what came in, and the network's judgement

# The gains are raised to a power: loud noise is worth some harm to the voice, and faint noise is not.
_LOUD_EXPONENT, _FAINT_EXPONENT = 1.2, 0.35
_LOUD_TO_FAINT_DB = 7.0
_ENOUGH_DB = 44  # noise this far below the voice is left, since removing it would only wear the voice down
_VOICE_FRAMES = 300  # 5 s, over which the voice's level is taken
_NOISE_FRAMES = 60  # 1 s
_TREBLE_START, _TREBLE_STOP = BANDS - 12, BANDS - 2  # 5 to 7.3 kHz, which speak for all that lies above the bands

_LEVELS = np.dtype([("frames", "i8"), ("voice", "f4"), ("noise", "f4"), ("strength", "f4"), ("faint_db", "f4")])


class _State(NamedTuple):
    spectrum: Spectrum
    features: Features
    network: Network
    levels: Array
    gains: Array  # by band, and one more for what lies above them
    bin_gains: Array
    synthesis: Array  # window
    tail: Array


class Suppressor:
    """Cleans one channel in whole hops of float32. The output is `overlap` samples late.

    Noise that lies `faint_db` below the voice is suppressed gently.
    """

    def __init__(self, rate: float, hop: int, overlap: int, strength: float, faint_db: float) -> None:
        self._rate, self._hop, self._overlap, self._is_new = rate, hop, overlap, True
        analysis, synthesis = frame_windows(rate, hop, overlap)
        levels = np.zeros(1, _LEVELS)
        levels["strength"], levels["faint_db"] = strength, faint_db
        self._state = _State(
            new_spectrum(rate, analysis),
            new_features(),
            new_network(trained_weights()),
            levels,
            aligned_zeros(BANDS + 1, np.float32),
            aligned_zeros(len(analysis) // 2 + 1, np.float32),
            synthesis.astype(np.float32),
            aligned_zeros(overlap, np.float32),
        )
        row = np.empty(0, np.float32)
        self._suppress = bind(_suppress, self._state, hop, overlap, row, row, row[None, None])

    def process(self, signal: Array, out: Array) -> Array:
        """Fill `out` from a contiguous signal. Returns [hop, POWER or GAIN, band]."""
        if self._is_new:  # else an offset would begin with a step
            self._state.spectrum.history[:], self._is_new = signal[0], False
        report = np.empty((len(signal) // self._hop, 2, BANDS), np.float32)
        self._suppress(self._state, self._hop, self._overlap, signal, out, report)
        return report

    def shorten_overlap(self, overlap: int) -> None:
        """From now on be only so many samples late, at some cost in quality."""
        self._overlap = overlap
        self._state.spectrum.window[:], self._state.synthesis[:] = frame_windows(self._rate, self._hop, overlap)


@kernel
def _suppress(state: _State, hop: int, overlap: int, signal: Array, out: Array, report: Array) -> None:
    mode = flush_denormals()
    power, gains = pointer(state.spectrum.band_power, 0), pointer(state.gains, 0)
    for index in range(len(report)):
        advance(state.spectrum, pointer(signal, index * hop), hop)
        is_silent = not _has_sound(power)
        if not is_silent:  # a muted microphone says nothing about the noise that will come back
            describe(state.features, power)
            estimate_gains(state.network, pointer(state.features.values, 0), gains)
        for band in range(BANDS):
            report[index, POWER, band], report[index, GAIN, band] = power[band], ZERO if is_silent else gains[band]
        if not is_silent:
            _restrain(state.levels[0], power, gains)
            _extend(power, gains)
        _synthesise(state, hop, overlap, pointer(out, index * hop))
    restore_denormals(mode)


@inline
def _has_sound(power: Pointer) -> bool:
    summed = ZERO
    for band in range(BANDS):
        summed += power[band]
    return bool(summed > TINY)


@inline
def _restrain(levels: Any, power: Pointer, gains: Pointer) -> None:
    """Leave as much of the noise as does not matter beside the voice, and apply the strength."""
    voice = noise = ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        voice += gains[band] * gains[band] * power[band]
        noise += (ONE - gains[band]) * (ONE - gains[band]) * power[band]
    levels.frames += 1
    levels.voice += (voice - levels.voice) / min(levels.frames, _VOICE_FRAMES)
    levels.noise += (noise - levels.noise) / min(levels.frames, _NOISE_FRAMES)
    snr_db = DB_PER_OCTAVE * (log2(levels.voice + TINY) - log2(levels.noise + TINY))
    faintness = min(max(1 + (snr_db - levels.faint_db) / _LOUD_TO_FAINT_DB, 0.0), 1.0)
    exponent = np.float32(levels.strength * (_LOUD_EXPONENT + faintness * (_FAINT_EXPONENT - _LOUD_EXPONENT)))
    left = exp2(np.float32(min(snr_db - _ENOUGH_DB, 0.0) / (2 * DB_PER_OCTAVE)))
    for band in range(BANDS):
        gains[band] = left + (ONE - left) * exp2(exponent * log2(gains[band] + TINY))


@inline
def _extend(power: Pointer, gains: Pointer) -> None:
    """The gain above the top band is that of the treble."""
    kept = heard = TINY
    for band in range(_TREBLE_START, _TREBLE_STOP):
        kept += gains[band] * power[band]
        heard += power[band]
    gains[BANDS] = kept / heard


@inline
def _synthesise(state: _State, hop: int, overlap: int, out: Pointer) -> None:
    spectrum, bin_gains = state.spectrum, pointer(state.bin_gains, 0)
    real, imaginary, frame = pointer(spectrum.real, 0), pointer(spectrum.imaginary, 0), pointer(spectrum.frame, 0)
    spread(spectrum.bands, pointer(state.gains, 0), bin_gains)
    for k in range(len(state.bin_gains)):
        real[k] *= bin_gains[k]
        imaginary[k] *= bin_gains[k]
    fft.inverse(pointer(spectrum.plan, 0), real, imaginary, frame)
    stft.overlap_add(frame, pointer(state.synthesis, 0), len(spectrum.frame), hop, pointer(state.tail, 0), overlap, out)
