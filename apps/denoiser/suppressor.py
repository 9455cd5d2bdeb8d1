"""Turns down, frame by frame, the bands in which there is more noise than voice.

spectrum -> band powers -> features -> network -> held note -> gain rule -> spectrum * gains -> overlap-add

Band gains from a small recurrent network, with features from classical estimators, are as in Valin's RNNoise (2018).
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import TINY, ZERO
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.runs import clear
from adaptive.compiler.simd import Pointer, move, pointer
from adaptive.dsp import fft, stft
from adaptive.dsp.filterbank import apply_gains
from adaptive.dsp.layers import trained_weights

from .bands import BANDS
from .extension import extend, new_extension
from .features import Features, describe, new_features
from .gain_rule import apply_rule, new_gain_rule
from .held_note import HeldNote, hold_note, new_held_note
from .meter import REPORT, estimate_errors
from .network import Network, Weights, estimate_gains, new_network
from .spectrum import Spectrum, advance, frame_windows, new_spectrum


class _State(NamedTuple):
    spectrum: Spectrum
    features: Features
    network: Network
    held: HeldNote
    rule: Array
    extension: Array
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
        self._state = _State(
            new_spectrum(rate, analysis),
            new_features(),
            new_network(trained_weights(Weights)),
            new_held_note(rate),
            new_gain_rule(strength, faint_db),
            new_extension(rate, len(analysis), strength),
            aligned_zeros(BANDS + 1, np.float32),
            aligned_zeros(len(analysis) // 2 + 1, np.float32),
            synthesis.astype(np.float32),
            aligned_zeros(overlap, np.float32),
        )
        row = np.empty(0, np.float32)
        self._suppress = bind(_suppress, self._state, hop, overlap, row, row, np.empty(0, REPORT))

    def process(self, signal: Array, out: Array, report: Array) -> None:
        """Fill `out`, unless it is empty, and a REPORT for each hop, from a contiguous signal."""
        if self._is_new:  # else an offset would begin with a step
            self._state.spectrum.history[:], self._is_new = signal[0], False
        self._suppress(self._state, self._hop, self._overlap, signal, out, report)

    @property
    def last_frame(self) -> tuple[Spectrum, Array, Array]:
        """Views of the spectrum, the noise floor and the gains. Only an empty `out` leaves the spectrum untouched."""
        return self._state.spectrum, self._state.features.noise.power, self._state.gains

    @property
    def holds_note(self) -> bool:
        """Whether the last frame was part of a held vowel or a sung note."""
        return bool(self._state.held.note["is_held"][0])

    def shorten_overlap(self, overlap: int) -> None:
        """From now on be only so many samples late, at some cost in quality."""
        self._overlap = overlap
        self._state.spectrum.window[:], self._state.synthesis[:] = frame_windows(self._rate, self._hop, overlap)


@kernel
def _suppress(state: _State, hop: int, overlap: int, signal: Array, out: Array, report: Array) -> None:
    mode = flush_denormals()
    features, power, gains = state.features, pointer(state.spectrum.band_power, 0), pointer(state.gains, 0)
    for index in range(len(report)):
        advance(state.spectrum, pointer(signal, index * hop), hop)
        frame = report[index]
        move(pointer(frame.power, 0), power, BANDS)
        if _has_sound(power):  # a muted microphone says nothing about the noise that will come back
            describe(features, power, state.held.note[0].is_held)
            estimate_gains(state.network, pointer(features.values, 0), gains)
            hold_note(state.held, state.spectrum.history, power, features.noise, features.frames[0], gains)
            move(pointer(frame.gain, 0), gains, BANDS)
            apply_rule(state.rule[0], power, gains)
            gains[BANDS] = extend(state.extension[0], state.spectrum.power, frame, gains)
        else:
            clear(pointer(frame.gain, 0), BANDS)
        estimate_errors(frame, gains)
        if len(out):
            _synthesise(state, hop, overlap, pointer(out, index * hop))
    restore_denormals(mode)


@inline
def _has_sound(power: Pointer) -> bool:
    summed = ZERO
    for band in range(BANDS):
        summed += power[band]
    return bool(summed > TINY)


@inline
def _synthesise(state: _State, hop: int, overlap: int, out: Pointer) -> None:
    spectrum = state.spectrum
    real, imaginary, frame = pointer(spectrum.real, 0), pointer(spectrum.imaginary, 0), pointer(spectrum.frame, 0)
    apply_gains(spectrum.bands, pointer(state.gains, 0), state.bin_gains, real, imaginary)
    fft.inverse(pointer(spectrum.plan, 0), real, imaginary, frame)
    stft.overlap_add(frame, pointer(state.synthesis, 0), len(spectrum.frame), hop, pointer(state.tail, 0), overlap, out)
