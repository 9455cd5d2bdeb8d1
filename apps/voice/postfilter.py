"""Applies the echo's gains and the noise's to one spectrum, and keeps the background steady.

    gain = max(min(echo's gain, max(noise's gain, d * s)), b * sqrt(min(1, N / P)))

P is a band's power and N that of the steady noise. So whatever is removed leaves b^2 N behind, whether it was echo or
noise, and the background does not come and go with the far end (as in Gustafsson, Martin, Jax and Vary, 2002).
s is the share of the microphone that is echo. The denoiser was not trained on what that leaves, and would mute a quiet
talker among it, so there it defers to the echo's network, which removes noise too.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import ONE, TINY, ZERO, Single
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp import fft, stft
from adaptive.dsp.filterbank import Filterbank, apply_gains, new_filterbank, spread, triangles

from ..denoiser import NoiseAnalyser, NoiseFrame
from ..echo import EchoAnalyser

BLOCKS_PER_HOP = 2  # of the echo canceller
_BACKGROUND = np.float32(10 ** (-24 / 20))  # b
_RISE = 1.0  # dB a second
_FIRST_FRAMES = 30  # in which the denoiser's floor settles
_DEFERENCE = np.float32(0.5)  # d
_RECENT = np.float32(0.9)  # of the energies behind s is kept each hop
_VOICE_HZ = 125, 4000  # where speech is looked for
_GAIN, _ERROR, _ESTIMATE = range(3)  # rows of a block's bands

Powers = tuple[float, float]  # that both networks keep, and that they remove, where speech is looked for


class _State(NamedTuple):
    earlier: Array  # [gain and error, echo's bands]: of the block before this hop
    merged: Array  # [echo's bands]: the frame's gains
    energies: Array  # recent: of the error, and of what was subtracted
    to_noise_bands: Filterbank
    voice_bands: Array  # [noise's bands]: one or zero
    background: Array  # [noise's bands]: N
    rise: Single  # the most that it grows in a hop
    frames: Array  # [1]: since the first sound
    gains: Array  # [noise's bands + 1]
    bin_gains: Array
    plan: Array
    frame: Array
    synthesis: Array
    tail: Array
    ceiling: Array  # [1]: full scale, or the microphone's peak if it has gone past that


class Postfilter:
    """The synthesis that an `EchoAnalyser` and a `NoiseAnalyser` share, in hops of `seconds`."""

    def __init__(self, echo: EchoAnalyser, noise: NoiseAnalyser, seconds: float) -> None:
        size, centres = len(noise.synthesis), np.append(noise.centres, np.inf)
        self._state = _State(
            aligned_zeros((2, len(echo.centres)), np.float32),
            aligned_zeros(len(echo.centres), np.float32),
            np.zeros(2, np.float32),
            new_filterbank(triangles(echo.centres, centres), echo.centres, centres),
            ((noise.centres >= _VOICE_HZ[0]) & (noise.centres <= _VOICE_HZ[1])).astype(np.float32),
            aligned_zeros(len(noise.centres), np.float32),
            np.float32(10 ** (_RISE * seconds / 10)),
            np.zeros(1, np.int64),
            aligned_zeros(len(centres), np.float32),
            aligned_zeros(size // 2 + 1, np.float32),
            fft.new_plans(1, size, np.float32),
            aligned_zeros(size, np.float32),
            noise.synthesis,
            aligned_zeros(noise.overlap, np.float32),
            np.ones(1, np.float32),
        )
        row = np.empty(0, np.float32)
        self._filter = bind(_filter, self._state, row[None, None], 1.0, noise.frame, row, row)

    def process(self, echo: Array, limit: float, noise: NoiseFrame, mic: Array, out: Array) -> Powers:
        """Fill a hop of `out`. No gain for the echo is above `limit`."""
        return self._filter(self._state, echo, limit, noise, mic, out)


@kernel
def _filter(state: _State, echo: Array, limit: float, noise: NoiseFrame, mic: Array, out: Array) -> Powers:
    mode = flush_denormals()
    _merge_blocks(state, echo, np.float32(limit))
    spread(state.to_noise_bands, pointer(state.merged, 0), pointer(state.gains, 0))
    powers = _weigh(state, noise)
    _follow_background(state, noise.noise)
    _combine(state.gains, state.background, noise, _DEFERENCE * _echo_share(state.energies, echo))
    _synthesise(state, noise, out)
    _saturate(state.ceiling, mic, out)
    restore_denormals(mode)
    return powers


@inline
def _merge_blocks(state: _State, echo: Array, limit: Single) -> None:
    """A frame spans three of the echo's. Each counts by its power, and the middle one twice, as the window has it."""
    earlier = state.earlier
    for band in range(len(state.merged)):
        first, middle, last = earlier[_ERROR, band], np.float32(2) * echo[0, _ERROR, band], echo[1, _ERROR, band]
        kept = first * earlier[_GAIN, band] + middle * echo[0, _GAIN, band] + last * echo[1, _GAIN, band]
        state.merged[band] = min((kept + TINY) / (first + middle + last + TINY), limit)
        earlier[_GAIN, band], earlier[_ERROR, band] = echo[1, _GAIN, band], echo[1, _ERROR, band]


@inline
def _weigh(state: _State, noise: NoiseFrame) -> Powers:
    kept = removed = ZERO
    for band in range(len(noise.power)):
        power = state.voice_bands[band] * noise.widths[band] * noise.power[band]
        gain = min(state.gains[band], noise.speech[band])
        kept, removed = kept + gain * gain * power, removed + (ONE - gain * gain) * power
    return float(kept), float(removed)


@inline
def _follow_background(state: _State, floor: Array) -> None:
    """The denoiser's floor climbs under seconds of echo or speech, so N follows it up only slowly."""
    state.frames[0] += floor[0] > 0
    is_new = state.frames[0] <= _FIRST_FRAMES
    for band in range(len(floor)):
        state.background[band] = floor[band] if is_new else min(floor[band], state.rise * state.background[band])


@inline
def _echo_share(energies: Array, echo: Array) -> Single:
    """How much of the microphone has lately been subtracted."""
    error, estimate = _RECENT * energies[0], _RECENT * energies[1]
    for block in range(BLOCKS_PER_HOP):
        for band in range(echo.shape[2]):
            error, estimate = error + echo[block, _ERROR, band], estimate + echo[block, _ESTIMATE, band]
    energies[0], energies[1] = error, estimate
    return np.float32(estimate / (error + estimate + TINY))


@inline
def _combine(gains: Array, background: Array, noise: NoiseFrame, deferred: Single) -> None:
    """From the echo's gains, in place."""
    top, least = len(noise.power), ZERO
    for band in range(top):
        if noise.power[band] > TINY:
            least = _BACKGROUND * np.sqrt(min(ONE, background[band] / noise.power[band]))
        gains[band] = max(min(gains[band], max(noise.gains[band], deferred)), least)
    gains[top] = max(min(gains[top], max(noise.gains[top], deferred)), least)


@inline
def _synthesise(state: _State, noise: NoiseFrame, out: Array) -> None:
    real, imaginary, frame = pointer(noise.real, 0), pointer(noise.imaginary, 0), pointer(state.frame, 0)
    window, tail = pointer(state.synthesis, 0), pointer(state.tail, 0)
    apply_gains(noise.bands, pointer(state.gains, 0), state.bin_gains, real, imaginary)
    fft.inverse(pointer(state.plan, 0), real, imaginary, frame)
    stft.overlap_add(frame, window, len(state.frame), len(out), tail, len(state.tail), pointer(out, 0))


@inline
def _saturate(ceiling: Array, mic: Array, out: Array) -> None:
    """Filtering a clipped microphone makes peaks beyond full scale."""
    most = ceiling[0]
    for i in range(len(mic)):
        most = max(most, abs(mic[i]))
    for i in range(len(out)):
        out[i] = min(max(out[i], -most), most)
    ceiling[0] = most
