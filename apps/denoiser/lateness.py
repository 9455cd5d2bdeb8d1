"""Notices a reference that hears the noise after the microphone does, which no causal filter can use as it is.

This is the echo canceller's delay estimator with the two signals exchanged.
"""

import numpy as np

from adaptive.kernels import fft
from adaptive.kernels.arrays import Array, aligned_zeros
from adaptive.kernels.denormals import flush_denormals, restore_denormals
from adaptive.kernels.jit import bind, kernel
from adaptive.kernels.partitioned import Transform, error_spectrum, to_spectrum
from adaptive.kernels.simd import pointer
from adaptive.kernels.stft import push

from ..echo.delay import DelayEstimator, new_delay_estimator, track_delay

_LONGEST_SECONDS = 0.25  # far more than can be made up for, so that the user can be told


class LatenessEstimator:
    """Follows one microphone and one reference in whole blocks of float32."""

    def __init__(self, rate: float, block: int) -> None:
        self._block = block
        self._estimator = new_delay_estimator(rate, block, int(_LONGEST_SECONDS * rate))
        self._memory = (
            fft.new_plans(1, 2 * block, np.float32),
            aligned_zeros((2, 2 * block), np.float32),
            aligned_zeros((3, 2, fft.padded_bins(2 * block, np.float32)), np.float32),
        )
        row = np.empty(0, np.float32)
        self._follow = bind(_follow, self._estimator, *self._memory, row, row, np.empty(0, np.int64))

    def process(self, microphone: Array, reference: Array) -> Array:
        """By how many samples the reference is late after each block, or -1 while it has not been seen to be."""
        lateness = np.empty(len(microphone) // self._block, np.int64)
        self._follow(self._estimator, *self._memory, microphone, reference, lateness)
        return lateness

    @property
    def clarity(self) -> float:
        """How far the latest peak of the correlation stands out."""
        return float(self._estimator.finding["clarity"][0])


@kernel
def _follow(
    estimator: DelayEstimator,
    plan: Array,
    frames: Array,
    spectra: Array,
    microphone: Array,
    reference: Array,
    out: Array,
) -> None:
    mode = flush_denormals()
    block, bins = frames.shape[1] // 2, spectra.shape[2]
    transform, history = Transform(pointer(plan, 0), pointer(frames, 0), block, bins), pointer(frames, 2 * block)
    early, late, scratch = pointer(spectra, 0), pointer(spectra, 2 * bins), pointer(spectra, 4 * bins)
    for index in range(len(out)):
        push(history, 2 * block, pointer(microphone, index * block), block)
        to_spectrum(transform, history, early)
        error_spectrum(transform, pointer(reference, index * block), late)
        track_delay(estimator, transform, early, late, scratch)
        out[index] = estimator.finding[0].delay
    restore_denormals(mode)
