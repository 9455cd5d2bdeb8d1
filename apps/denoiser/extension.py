"""The gain for all that lies above the network's bands, which is mostly the top of sibilants.

It is that of the treble just below, unless the noise is too dull to reach so high. With P the power up there, N the
noise that the network finds in the treble, and r the ratio of the two ranges while there is only noise:

    gain = max(treble's gain, 1 - oversubtraction * r N / P)
"""

from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import ONE, TINY, ZERO, Single, exp2, log2
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS, TOP_HZ
from .features import LOWEST_VOICE_BAND

_TREBLE_START, _TREBLE_STOP = BANDS - 12, BANDS - 2  # 5 to 7.3 kHz
_OVERSUBTRACTION = np.float32(3)  # the ratio varies from frame to frame
_RATIO_STEP = np.float32(0.03)  # per frame of noise alone

_EXTENSION = np.dtype(
    [("first_bin", "i8"), ("bins", "i8"), *((name, "f4") for name in ("log_ratio", "weight", "strength"))]
)


def new_extension(rate: float, size: int, strength: float) -> Array:
    """For a transform of `size` samples."""
    extension, first = np.zeros(1, _EXTENSION), int(TOP_HZ * size / rate) + 1
    extension["first_bin"], extension["bins"], extension["strength"] = first, size // 2 + 1 - first, strength
    return extension


@inline
def extend(extension: Any, bin_power: Array, frame: Any, applied: Pointer) -> Single:
    """From a frame's report, and the gains that are applied to its bands."""
    if extension.bins <= 0:
        return ONE
    treble, noise, kept, above = TINY, ZERO, ZERO, TINY
    for band in range(_TREBLE_START, _TREBLE_STOP):
        treble += frame.power[band]
        noise += (ONE - frame.gain[band]) * frame.power[band]
        kept += applied[band] * frame.power[band]
    bins = pointer(bin_power, extension.first_bin)
    for k in range(extension.bins):
        above += bins[k]
    log_ratio, step = log2(above) - log2(treble), _RATIO_STEP * (noise / treble * _noise_share(frame)) ** 8
    extension.log_ratio += step * (log_ratio - extension.log_ratio)
    extension.weight += step * (ONE - extension.weight)
    expected = exp2(extension.log_ratio / (extension.weight + TINY) - log_ratio) * (noise / treble)
    subtracted = ONE - _OVERSUBTRACTION * expected
    return max(kept / treble, exp2(extension.strength * log2(max(subtracted, TINY))))


@inline
def _noise_share(frame: Any) -> Single:
    heard, voice = TINY, ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        heard += frame.power[band]
        voice += frame.gain[band] ** 2 * frame.power[band]
    return ONE - voice / heard
