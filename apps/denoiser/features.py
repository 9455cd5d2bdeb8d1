"""What the network is told about a frame. Every feature is a ratio, so the signal's level does not matter."""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import TINY, ZERO, Single, exp2, log2
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS, NARROW_BANDS
from .harmonics import Harmonics, find_comb, new_harmonics
from .noise_floor import NoiseFloor, new_noise_floor, track

# Rows of BANDS features: power over the recent level, power over the noise, the comb, and lasting power over the noise.
SHAPE, SNR, COMB, LASTING_SNR = (row * BANDS for row in range(4))
FEATURES = 4 * BANDS
INPUTS = COMB + NARROW_BANDS  # the first so many enter the network
CUES = 3  # the last so many rows enter the gain rule

LOWEST_VOICE_BAND = 4  # rumble below 125 Hz says nothing about the level of speech
_LEVEL_FRAMES = 150  # 2.4 s: a phrase
_DEPTH = np.float32(1e-6)  # what lies this far below the level counts as silence
_DEEPEST_PAUSE = np.float32(8)  # powers of two below the level that a frame counts as, at most
_LASTING = np.float32(0.35)  # per frame
_MOST_SNR = np.float32(1e5)
# These bring the features near zero mean and unit range. Offsets are in powers of two.
_SHAPE_OFFSET, _SHAPE_SCALE = np.float32(5), np.float32(1 / 5)
_SNR_OFFSET, _SNR_SCALE = np.float32(-2), np.float32(1 / 3)
_LEAST_SNR = np.float32(0.25)  # how far a band dips below the noise is chance
_COMB_SCALE = np.float32(2)


class Features(NamedTuple):
    """The features of the last frame, and what they remember."""

    values: Array
    frames: Array  # [1] heard so far
    level: Array  # [1] log2 of a band's recent power: a mean of logarithms soon forgets a bang
    power: Array
    snr: Array
    lasting_snr: Array
    noise: NoiseFloor
    harmonics: Harmonics


def new_features() -> Features:
    """A state that has heard nothing."""
    power, snr, lasting_snr = aligned_zeros((3, BANDS), np.float32)
    values, frames, level = aligned_zeros(FEATURES, np.float32), np.zeros(1, np.int64), np.zeros(1, np.float32)
    return Features(values, frames, level, power, snr, lasting_snr, new_noise_floor(), new_harmonics())


@subroutine
def describe(state: Features, band_power: Pointer, in_note: bool) -> None:
    """Work out `state.values` for the next frame. The noise floor stands still during a held note."""
    values, power, noise = pointer(state.values, 0), pointer(state.power, 0), pointer(state.noise.power, 0)
    snr, lasting, frame = pointer(state.snr, 0), pointer(state.lasting_snr, 0), state.frames[0]
    state.frames[0] += 1
    log_level = _follow_level(state, band_power, frame)
    silence = _DEPTH * exp2(log_level) + TINY
    for band in range(BANDS):
        power[band] = band_power[band] + silence
        values[SHAPE + band] = _SHAPE_SCALE * (log2(power[band]) - log_level + _SHAPE_OFFSET)
    if not in_note:
        track(state.noise, power, frame)
    for band in range(BANDS):
        snr[band] = min(power[band] / noise[band], _MOST_SNR)
    for band in range(BANDS):
        values[SNR + band] = _SNR_SCALE * (log2(snr[band] + _LEAST_SNR) + _SNR_OFFSET)
        lasting[band] += _LASTING * (values[SNR + band] - lasting[band])
        values[LASTING_SNR + band] = lasting[band]
    find_comb(state.harmonics, snr, pointer(values, COMB))
    for band in range(NARROW_BANDS):
        values[COMB + band] *= _COMB_SCALE


@inline
def _follow_level(state: Features, power: Pointer, frame: int) -> Single:
    summed = ZERO
    for band in range(BANDS):  # whole registers
        summed += power[band] if band >= LOWEST_VOICE_BAND else ZERO
    change = log2(summed / np.float32(BANDS) + TINY) - state.level[0]
    state.level[0] += max(change, -_DEEPEST_PAUSE) / np.float32(min(frame + 1, _LEVEL_FRAMES)) if frame else change
    return state.level[0]
