"""Finds how much sooner the reference hears the noise than the microphone does, or how much later.

This is the library's delay estimator, given an old copy of the microphone so that it can look both ways.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.jit import bind, kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp import fft
from adaptive.dsp.delay_estimator import DelayEstimator, new_delay_estimator, track_delay
from adaptive.dsp.partitioned import Transform, to_spectrum
from adaptive.dsp.stft import push

MOST_EARLY_SECONDS = 0.5
_MOST_LATE_SECONDS = 0.2  # far more than can be made up for, so that the user can be told


class _State(NamedTuple):
    estimator: DelayEstimator
    microphone: Array  # its past, and the latest block
    reference: Array  # the two latest blocks
    plan: Array
    frame: Array  # scratch
    spectra: Array  # [2, 2, bins]: scratch


class LeadEstimator:
    """Follows one microphone and one reference in whole blocks of float32."""

    def __init__(self, rate: float, block: int) -> None:
        self._block, self._age = block, int(_MOST_LATE_SECONDS * rate)
        self._state = _State(
            new_delay_estimator(rate, block, self._age + int(MOST_EARLY_SECONDS * rate)),
            aligned_zeros(self._age + block, np.float32),
            aligned_zeros(2 * block, np.float32),
            fft.new_plans(1, 2 * block, np.float32),
            aligned_zeros(2 * block, np.float32),
            aligned_zeros((2, 2, fft.padded_bins(2 * block, np.float32)), np.float32),
        )
        row = np.empty(0, np.float32)
        self._follow = bind(_follow, self._state, row, row, np.empty(0, np.int64))

    def process(self, microphone: Array, reference: Array) -> Array:
        """The lead in samples after each block: negative if the reference is late, and NaN until it is clear."""
        delays = np.empty(len(microphone) // self._block, np.int64)
        self._follow(self._state, microphone, reference, delays)
        return np.where(delays < 0, np.nan, delays - self._age)


@kernel
def _follow(state: _State, microphone: Array, reference: Array, delays: Array) -> None:
    mode = flush_denormals()
    block, bins = len(state.frame) // 2, state.spectra.shape[2]
    transform = Transform(pointer(state.plan, 0), pointer(state.frame, 0), block, bins)
    oldest, latest = pointer(state.microphone, 0), pointer(state.reference, 0)
    spectrum, scratch = pointer(state.spectra, 0), pointer(state.spectra, 2 * bins)
    for index in range(len(delays)):
        push(oldest, len(state.microphone), pointer(microphone, index * block), block)
        push(latest, 2 * block, pointer(reference, index * block), block)
        to_spectrum(transform, latest, spectrum)
        track_delay(state.estimator, transform, spectrum, oldest, scratch)
        delays[index] = state.estimator.finding[0].delay
    restore_denormals(mode)
