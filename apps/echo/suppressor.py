"""Turns down, band by band, the echo that the linear stage has left.

    out = overlap-add of g^1.5 * E,       g = network(features of the microphone, error, estimate and far end)

Band gains from a small recurrent network are as in Valin's RNNoise (2018).
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.cancellers.aligned.report import Report, new_report
from adaptive.compiler.arrays import WIDEST_REGISTER, Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import ONE, ZERO, Single
from adaptive.compiler.jit import bind, inline, kernel, subroutine
from adaptive.compiler.runs import clear
from adaptive.compiler.simd import Pointer, move, pointer
from adaptive.dsp import fft, stft
from adaptive.dsp.filterbank import Filterbank, pool, spread
from adaptive.dsp.partitioned import Transform, to_frame

from .bands import BANDS, filterbank
from .features import (
    ERROR,
    ESTIMATE,
    FAR,
    FEATURES,
    MIC,
    QUICK_RESIDUAL,
    STEADY_RESIDUAL,
    FeatureState,
    describe,
    new_feature_state,
    whole_power,
)
from .network import Weights, infer_gains, new_activations

_HEARD = 1e-4  # of the far end's loudest power: below this it is silent
_SOUNDING = 1e-2  # and above this it would show an echo
_FORGETTING = 60.0  # seconds in which that power fades
_HANGOVER = 2.0  # seconds of a silent far end, after which the microphone passes untouched
_PRESUMED = 3.0  # seconds of far-end sound for which an echo is presumed: a distorting device is slow to show one
_RELEASE = 0.5  # seconds over which the suppressor then lets go
_OFFSET_FADE = 0.1  # seconds
_NO_ROWS = np.empty((0, 0), np.float32)

PROGRESS = np.dtype(
    [
        ("blocks", "i8"),
        *((name, "f8") for name in ("seconds", "silent", "loudest", "unconfirmed", "offset", "offset_share")),
    ]
)


class State(NamedTuple):
    histories: Array  # [error, microphone and each reference, 2 * block]
    spectra: Array  # [error, microphone and scratch, 2, bins]
    analysis: FeatureState
    activations: Array
    gains: Array  # [BANDS]
    bin_values: Array  # [bins]: scratch
    tail: Array  # [overlap]
    progress: Array
    bands: Filterbank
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
        progress["seconds"], progress["silent"] = block / rate, _HANGOVER + _RELEASE
        progress["offset_share"] = 1
        self._weights = weights
        self._state = State(
            aligned_zeros((2 + references, size), np.float32),
            aligned_zeros((3, 2, bins), np.float32),
            new_feature_state(int(longest_delay * rate) // block + 1),
            new_activations(),
            aligned_zeros(BANDS, np.float32),
            aligned_zeros(bins + WIDEST_REGISTER, np.float32),
            aligned_zeros(overlap, np.float32),
            progress,
            filterbank(rate, size),
            np.array(stft.windows(size, block, overlap), np.float32),
            fft.new_plans(1, size, np.float32),
            aligned_zeros(size, np.float32),
        )
        row, report = np.empty(0, np.float32), new_report(1, 0, block, bins)
        self._suppress = bind(_suppress, self._state, weights, row, row, report, _NO_ROWS, _NO_ROWS)

    def process(self, mic: Array, error: Array, report: Report, features: Array | None = None) -> None:
        """Clean the linear stage's `error` in place. `features[blocks, FEATURES * BANDS]` is filled if given."""
        kept = _NO_ROWS if features is None else features
        self._suppress(self._state, self._weights, mic, error, report, kept, _NO_ROWS)

    def analyse(self, mic: Array, error: Array, report: Report, bands: Array) -> None:
        """Only fill bands[blocks, 3 * BANDS]: the gains, and the powers of the error and of the estimate."""
        self._suppress(self._state, self._weights, mic, error, report, _NO_ROWS, bands)


@kernel
def _suppress(
    state: State, weights: Weights, mic: Array, error: Array, report: Report, features: Array, bands: Array
) -> None:
    mode = flush_denormals()
    block, bins = len(state.frame) // 2, state.spectra.shape[2]
    transform = Transform(pointer(state.plan, 0), pointer(state.frame, 0), block, bins)
    activations = pointer(state.activations, 0)
    for index in range(len(report.status)):
        start, status, residual = index * block, report.status[index], pointer(report.residual, index * 2 * bins)
        _measure_near(state, transform, pointer(mic, start), pointer(error, start), status.offset, residual)
        _measure_far(state, transform, pointer(report.far, start), report.far.shape[1])
        _keep_time(state, status)
        released = ONE if status.is_crosstalk else _released(state.progress[0])
        if not status.is_crosstalk:  # the network sits out the near talker's turn, and meets the next as it left off
            describe(state.analysis, status, block, state.progress[0].blocks, activations)
            if len(features):
                move(pointer(features, index * FEATURES * BANDS), activations, FEATURES * BANDS)
            infer_gains(weights, activations, pointer(state.gains, 0))
            state.progress[0].blocks += 1
        _finish_gains(state, released)
        if len(bands):
            move(pointer(bands, 3 * index * BANDS), pointer(state.gains, 0), BANDS)
            move(pointer(bands, (3 * index + 1) * BANDS), pointer(state.analysis.powers, ERROR * BANDS), 2 * BANDS)
        else:
            _apply(state, transform, pointer(error, start))
            _restore_offset(state, status.offset, released, pointer(error, start))
    restore_denormals(mode)


@subroutine
def _analyse(
    transform: Transform, history: Pointer, window: Pointer, samples: Pointer, offset: Single, out: Pointer
) -> None:
    size = 2 * transform.block
    stft.push(history, size, samples, transform.block)
    for i in range(transform.block, size):
        history[i] -= offset
    stft.analyse(transform.plan, history, window, size, transform.frame, out, pointer(out, transform.bins))


@subroutine
def _add_power(values: Pointer, bins: int, powers: Pointer) -> None:
    for k in range(bins):
        powers[k] += values[k] * values[k] + values[bins + k] * values[bins + k]


@inline
def _pool(state: State, powers: Pointer, row: int) -> None:
    pool(state.bands, powers, pointer(state.analysis.powers, row * BANDS))


@inline
def _measure_near(
    state: State, transform: Transform, mic: Pointer, error: Pointer, offset: Single, residual: Pointer
) -> None:
    bins, window, powers = transform.bins, pointer(state.windows, 0), pointer(state.bin_values, 0)
    spectra = pointer(state.spectra, 0)
    _analyse(transform, pointer(state.histories, 0), window, error, offset, spectra)
    _analyse(transform, pointer(state.histories, 2 * transform.block), window, mic, offset, pointer(spectra, 2 * bins))
    for k in range(2 * bins):
        spectra[4 * bins + k] = spectra[2 * bins + k] - spectra[k]
    for index, row in enumerate((ERROR, MIC, ESTIMATE)):
        clear(powers, bins)
        _add_power(pointer(spectra, index * 2 * bins), bins, powers)
        _pool(state, powers, row)
    _pool(state, residual, STEADY_RESIDUAL)
    _pool(state, pointer(residual, bins), QUICK_RESIDUAL)


@inline
def _measure_far(state: State, transform: Transform, far: Pointer, stride: int) -> None:
    bins, powers, scratch = transform.bins, pointer(state.bin_values, 0), pointer(state.spectra, 4 * transform.bins)
    clear(powers, bins)
    for reference in range(len(state.histories) - 2):
        history = pointer(state.histories, (2 + reference) * 2 * transform.block)
        _analyse(transform, history, pointer(state.windows, 0), pointer(far, reference * stride), ZERO, scratch)
        _add_power(scratch, bins, powers)
    _pool(state, powers, FAR)


@inline
def _keep_time(state: State, status: Any) -> None:
    progress, power = state.progress[0], whole_power(state.analysis, FAR)
    progress.loudest = max(progress.loudest * (1 - progress.seconds / _FORGETTING), power)
    progress.silent = 0.0 if power > _HEARD * progress.loudest else progress.silent + progress.seconds
    progress.unconfirmed = (
        0.0 if status.is_confirmed else progress.unconfirmed + progress.seconds * (power > _SOUNDING * progress.loudest)
    )


@inline
def _released(progress: Any) -> Single:
    """From 0 to 1: how far to let go, because the far end is long silent or has no echo."""
    overdue = max(progress.silent - _HANGOVER, progress.unconfirmed - _PRESUMED)
    return np.float32(min(max(overdue / _RELEASE, 0.0), 1.0))


@inline
def _finish_gains(state: State, released: Single) -> None:
    """Deepen the network's gains to the power 1.5.

    The network hedges where it is unsure, and listeners mind a trace of echo more than a dent in the talker.
    """
    gains = pointer(state.gains, 0)
    for band in range(BANDS):
        gain = gains[band] * np.sqrt(gains[band])
        gains[band] = gain + released * (ONE - gain)


@inline
def _restore_offset(state: State, offset: Single, released: Single, out: Pointer) -> None:
    """A microphone that passes untouched keeps its offset, which comes and goes too slowly to thump."""
    progress, block, overlap = state.progress[0], len(state.frame) // 2, len(state.tail)
    most = progress.seconds / _OFFSET_FADE
    change = min(max(released - progress.offset_share, -most), most)
    first, slope, last = np.float32(progress.offset_share), np.float32(change / block), np.float32(progress.offset)
    for i in range(block):
        out[i] += (first + slope * np.float32(i + 1)) * (last if i < overlap else offset)
    progress.offset_share, progress.offset = progress.offset_share + change, offset


@inline
def _apply(state: State, transform: Transform, out: Pointer) -> None:
    block, bins = transform.block, transform.bins
    gains, error = pointer(state.bin_values, 0), pointer(state.spectra, 0)
    spread(state.bands, pointer(state.gains, 0), gains)
    for k in range(bins):
        error[k] *= gains[k]
        error[bins + k] *= gains[k]
    to_frame(transform, error)
    window = pointer(state.windows, 2 * block)
    stft.overlap_add(transform.frame, window, 2 * block, block, pointer(state.tail, 0), len(state.tail), out)
