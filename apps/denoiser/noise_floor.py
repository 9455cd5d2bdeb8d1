"""Track the power of steady noise in each band, also while someone talks.

The estimate follows a band as far as speech is probably absent from it (Gerkmann and Hendriks, 2012). That alone
takes a large rise of the noise for speech, so it is kept above the band's recent minimum (Martin, 2001).
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import ONE, Single, sigmoid
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS

_SPEECH_SNR = 10**1.2  # what speech is assumed to have, where it is present
_EVIDENCE = np.float32(_SPEECH_SNR / (1 + _SPEECH_SNR))
_THRESHOLD = np.float32(np.log(1 + _SPEECH_SNR))
_FOLLOWING = np.float32(0.08)  # per frame without speech: 0.2 s
_SMOOTHING = np.float32(0.3)  # per frame, of the power whose minimum is taken
_SPAN_FRAMES = 40  # the minimum looks back over one to two spans: longer than a syllable
_MINIMUM_BIAS = np.float32(1.5)  # a minimum lies at least this far below the mean
_FIRST_FRAMES = 4  # are averaged for a first estimate


class NoiseFloor(NamedTuple):
    """Powers by band."""

    power: Array
    smoothed: Array
    least: Array  # of `smoothed` in this span
    least_before: Array  # and in the last


def new_noise_floor() -> NoiseFloor:
    """A tracker that has heard nothing."""
    return NoiseFloor(*aligned_zeros((len(NoiseFloor._fields), BANDS), np.float32))


@inline
def track(floor: NoiseFloor, power: Pointer, frame: int) -> None:
    """Take in the positive band powers of this frame, counted from zero."""
    noise, smoothed = pointer(floor.power, 0), pointer(floor.smoothed, 0)
    least, least_before = pointer(floor.least, 0), pointer(floor.least_before, 0)
    if frame < _FIRST_FRAMES:
        for band in range(BANDS):
            noise[band] += (power[band] - noise[band]) / np.float32(frame + 1)
            smoothed[band] = least[band] = least_before[band] = noise[band]
        return
    if frame % _SPAN_FRAMES == 0:
        for band in range(BANDS):
            least_before[band], least[band] = least[band], smoothed[band]
    for band in range(BANDS):
        smoothed[band] += _SMOOTHING * (power[band] - smoothed[band])
        least[band] = min(least[band], smoothed[band])
    for band in range(BANDS):
        absent = ONE - sigmoid(_EVIDENCE * power[band] / noise[band] - _THRESHOLD)
        followed = noise[band] + _FOLLOWING * absent * (power[band] - noise[band])
        noise[band] = max(followed, _MINIMUM_BIAS * min(least[band], least_before[band]))


@inline
def scale_floor(floor: NoiseFloor, factor: Single) -> None:
    """As if all that was heard had been so many times as powerful."""
    for band in range(BANDS):
        floor.power[band] *= factor
        floor.smoothed[band] *= factor
        floor.least[band] *= factor
        floor.least_before[band] *= factor
