"""Turns down, band by band, the echo that the linear stage has left."""

from typing import NamedTuple

import numpy as np

from adaptive.cancellers.aligned.canceller import IS_PROVEN, NUMBERS, QUICK_DOUBT, STEADY_DOUBT
from adaptive.compiler.arrays import Array, aligned_zeros, round_up
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import ONE
from adaptive.compiler.jit import bind, inline, kernel, subroutine
from adaptive.compiler.runs import clear
from adaptive.compiler.simd import Pointer, move, pointer
from adaptive.dsp import fft, stft
from adaptive.dsp.matrix import WIDTH, multiply, padded
from adaptive.dsp.partitioned import Transform, to_frame

from .bands import BANDS, pooling, spreading
from .evidence import (
    ERROR,
    ESTIMATE,
    FAR,
    FEATURES,
    MIC,
    QUICK_LEFT,
    STEADY_LEFT,
    Evidence,
    describe,
    new_evidence,
    whole_power,
)
from .network import Weights, judge, new_activations

_HEARD = 1e-4  # of the far end's loudest power: below this it is silent
_SOUNDING = 1e-2  # and above this it would show an echo
_FORGETTING = 60.0  # seconds in which that power fades
_PATIENCE = 2.0  # seconds of a silent far end, after which the microphone passes untouched
_BENEFIT = 3.0  # seconds of far-end sound for which an echo is presumed: a distorting device is slow to prove one
_RELEASE = 0.5  # seconds over which the suppressor then lets go

PROGRESS = np.dtype([("blocks", "i8"), ("seconds", "f8"), ("silent", "f8"), ("loudest", "f8"), ("unproven", "f8")])


class State(NamedTuple):
    histories: Array  # [error, microphone and each reference, 2 * block]
    spectra: Array  # [error, microphone and scratch, 2, bins]
    evidence: Evidence
    activations: Array
    gains: Array  # [BANDS]
    bin_values: Array  # [bins, padded for `multiply`]: scratch
    tail: Array  # [overlap]
    progress: Array
    pooling: Array
    spreading: Array
    windows: Array  # [analysis and synthesis, 2 * block]
    plan: Array
    frame: Array


class Suppressor:
    """Follows an `AlignedCanceller` on one microphone. Its output is `overlap` samples late."""

    def __init__(
        self, rate: float, block: int, overlap: int, references: int, longest_delay: float, weights: Weights
    ) -> None:
        size, bins = 2 * block, fft.padded_bins(2 * block, np.float32)
        progress = np.zeros(1, PROGRESS)
        progress["seconds"], progress["silent"] = block / rate, _PATIENCE + _RELEASE
        self._weights = weights
        self._state = State(
            aligned_zeros((2 + references, size), np.float32),
            aligned_zeros((3, 2, bins), np.float32),
            new_evidence(int(longest_delay * rate) // block + 1),
            new_activations(),
            aligned_zeros(BANDS, np.float32),
            aligned_zeros(round_up(bins, WIDTH), np.float32),
            aligned_zeros(overlap, np.float32),
            progress,
            padded(pooling(rate, size)),
            padded(spreading(rate, size)),
            np.array(stft.windows(size, block, overlap), np.float32),
            fft.new_plans(1, size, np.float32),
            aligned_zeros(size, np.float32),
        )
        row = np.empty(0, np.float32)
        self._suppress = bind(_suppress, self._state, weights, row, row[None], row, row[None, None], row[None])

    def process(self, mic: Array, far: Array, error: Array, report: Array, features: Array | None = None) -> None:
        """Clean the linear stage's `error` in place. `features[blocks, FEATURES * BANDS]` is filled if given."""
        kept = np.empty((0, 0), np.float32) if features is None else features
        self._suppress(self._state, self._weights, mic, far, error, report, kept)


@kernel
def _suppress(
    state: State, weights: Weights, mic: Array, far: Array, error: Array, report: Array, features: Array
) -> None:
    mode = flush_denormals()
    block, bins = len(state.frame) // 2, state.spectra.shape[2]
    transform = Transform(pointer(state.plan, 0), pointer(state.frame, 0), block, bins)
    activations = pointer(state.activations, 0)
    for index in range(len(report)):
        start, told = index * block, pointer(report, index * (NUMBERS + 1) * bins)
        _measure_near(state, transform, pointer(mic, start), pointer(error, start), told)
        _measure_far(state, transform, pointer(far, start), far.shape[1])
        _keep_time(state, told[NUMBERS * bins + IS_PROVEN] > 0)
        describe(state.evidence, pointer(told, NUMBERS * bins), block, state.progress[0].blocks, activations)
        if len(features):
            move(pointer(features, index * FEATURES * BANDS), activations, FEATURES * BANDS)
        judge(weights, activations, pointer(state.gains, 0))
        _finish_gains(state)
        _apply(state, transform, pointer(error, start))
        state.progress[0].blocks += 1
    restore_denormals(mode)


@subroutine
def _analyse(transform: Transform, history: Pointer, window: Pointer, samples: Pointer, out: Pointer) -> None:
    size = 2 * transform.block
    stft.push(history, size, samples, transform.block)
    stft.analyse(transform.plan, history, window, size, transform.frame, out, pointer(out, transform.bins))


@subroutine
def _add_power(values: Pointer, bins: int, powers: Pointer) -> None:
    for k in range(bins):
        powers[k] += values[k] * values[k] + values[bins + k] * values[bins + k]


@inline
def _pool(state: State, powers: Pointer, row: int) -> None:
    multiply(powers, pointer(state.pooling, 0), len(state.pooling), BANDS, pointer(state.evidence.powers, row * BANDS))


@inline
def _measure_near(state: State, transform: Transform, mic: Pointer, error: Pointer, told: Pointer) -> None:
    bins, window, powers = transform.bins, pointer(state.windows, 0), pointer(state.bin_values, 0)
    spectra = pointer(state.spectra, 0)
    _analyse(transform, pointer(state.histories, 0), window, error, spectra)
    _analyse(transform, pointer(state.histories, 2 * transform.block), window, mic, pointer(spectra, 2 * bins))
    for k in range(2 * bins):
        spectra[4 * bins + k] = spectra[2 * bins + k] - spectra[k]
    for index, row in enumerate((ERROR, MIC, ESTIMATE)):
        clear(powers, bins)
        _add_power(pointer(spectra, index * 2 * bins), bins, powers)
        _pool(state, powers, row)
    _pool(state, pointer(told, STEADY_DOUBT * bins), STEADY_LEFT)
    _pool(state, pointer(told, QUICK_DOUBT * bins), QUICK_LEFT)


@inline
def _measure_far(state: State, transform: Transform, far: Pointer, stride: int) -> None:
    bins, powers, scratch = transform.bins, pointer(state.bin_values, 0), pointer(state.spectra, 4 * transform.bins)
    clear(powers, bins)
    for reference in range(len(state.histories) - 2):
        history = pointer(state.histories, (2 + reference) * 2 * transform.block)
        _analyse(transform, history, pointer(state.windows, 0), pointer(far, reference * stride), scratch)
        _add_power(scratch, bins, powers)
    _pool(state, powers, FAR)


@inline
def _keep_time(state: State, is_proven: bool) -> None:
    progress, power = state.progress[0], whole_power(state.evidence, FAR)
    progress.loudest = max(progress.loudest * (1 - progress.seconds / _FORGETTING), power)
    progress.silent = 0.0 if power > _HEARD * progress.loudest else progress.silent + progress.seconds
    progress.unproven = (
        0.0 if is_proven else progress.unproven + progress.seconds * (power > _SOUNDING * progress.loudest)
    )


@inline
def _finish_gains(state: State) -> None:
    """Deepen the network's gains to the power 1.5, and let go if the far end is long silent or has no echo.

    The network hedges where it is unsure, and listeners mind a trace of echo more than a dent in the talker.
    """
    overdue = max(state.progress[0].silent - _PATIENCE, state.progress[0].unproven - _BENEFIT)
    released = np.float32(min(max(overdue / _RELEASE, 0.0), 1.0))
    gains = pointer(state.gains, 0)
    for band in range(BANDS):
        gain = gains[band] * np.sqrt(gains[band])
        gains[band] = gain + released * (ONE - gain)


@inline
def _apply(state: State, transform: Transform, out: Pointer) -> None:
    block, bins = transform.block, transform.bins
    gains, error = pointer(state.bin_values, 0), pointer(state.spectra, 0)
    multiply(pointer(state.gains, 0), pointer(state.spreading, 0), BANDS, state.spreading.shape[1], gains)
    for k in range(bins):
        error[k] *= gains[k]
        error[bins + k] *= gains[k]
    to_frame(transform, error)
    window = pointer(state.windows, 2 * block)
    stft.overlap_add(transform.frame, window, 2 * block, block, pointer(state.tail, 0), len(state.tail), out)
