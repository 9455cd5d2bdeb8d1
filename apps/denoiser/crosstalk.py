"""Two signs that a canceller subtracts the voice itself, because the voice leaks into its reference.

A lower output power proves nothing then: the SNR that comes out is the inverse of the reference's (Widrow et al.,
1975). But noise is independent of the voice. With E what the canceller leaves, V the power of the voice in it, and Y
what it subtracts, both of these stay at or below zero if Y is noise alone:

    excess    = sqrt(sum of V |Y|^2 / sum of V N) - 1     N: the usual |Y|^2 without a voice, and part of the noise now
    coherence = the correlation of Y with H E             H: from E to Y, by least squares on earlier frames

The first sees a loud leak within a frame. The second sees one that is no louder than the noise.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import ONE, TINY, ZERO
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS, NARROW_BANDS, POWER_WEIGHTS
from .framing import Framing
from .spectrum import Spectrum, advance, frame_windows, new_spectrum

# With so much excess and coherence, cancelling does about as much harm as good.
_USUAL_FACTOR, _FOUND_FACTOR = 1.6, 0.32  # of N's two parts
_HARMLESS_COHERENCE, _COHERENCE_FACTOR = 0.08, 3.0
_USUAL_STEP = np.float32(0.03)  # per frame without a voice
_FIT_KEPT = np.float32(0.99)  # per frame, of the sums that make H
_FIT_DELAY = 4  # frames. Nearer ones overlap this one, or hold the same harmonics of the noise
_LEAST_FIT = np.float32(1e-6)  # of this frame's power, so that H from near silence cannot overflow
_LEVEL_FRAMES = 150  # 2.4 s
_HEARD = 0.1  # of the microphone's mean power: a voice far below this may be what is left of a radio
_REAL, _IMAGINARY, _POWER = range(0, 3 * NARROW_BANDS, NARROW_BANDS)  # rows: Y conj(E), and |E|^2


class Crosstalk(NamedTuple):
    residue: Spectrum
    subtracted: Spectrum
    frames: Array  # [1] heard so far
    levels: Array  # [2] the mean power of the microphone, and of what is subtracted
    usual: Array  # [2, BANDS]: a weighted sum of |Y|^2 without a voice, and of its weights
    fit: Array  # [3, NARROW_BANDS]: the sums that make H
    waiting: Array  # [_FIT_DELAY, 3, NARROW_BANDS]: the terms that they do not hold yet


def new_crosstalk(rate: float, framing: Framing) -> Crosstalk:
    """A state that has heard nothing."""
    residue, subtracted = (new_spectrum(rate, frame_windows(rate, framing.hop, framing.overlap)[0]) for _ in range(2))
    shapes = (2, BANDS), (3, NARROW_BANDS), (_FIT_DELAY, 3, NARROW_BANDS)
    usual, fit, waiting = (aligned_zeros(shape, np.float32) for shape in shapes)
    return Crosstalk(residue, subtracted, np.zeros(1, np.int64), np.zeros(2), usual, fit, waiting)


@subroutine
def measure(state: Crosstalk, residue: Pointer, subtracted: Pointer, hop: int, before: Any, after: Any) -> float:
    """One hop's evidence, positive for harmful crosstalk, given the reports before and after cancelling."""
    advance(state.residue, residue, hop)
    advance(state.subtracted, subtracted, hop)
    state.frames[0] += 1
    voice, excess = _excess(state, before, after)
    coherence = _coherence(state, after)
    for row, power in enumerate((pointer(before.power, 0), pointer(state.subtracted.band_power, 0))):
        state.levels[row] += (_mean_square(power) - state.levels[row]) / min(state.frames[0], _LEVEL_FRAMES)
    weight = (voice / (voice + _HEARD * state.levels[0])) ** 2
    return float(weight * (excess + _COHERENCE_FACTOR * (coherence - _HARMLESS_COHERENCE)))


@inline
def subtracted_share(state: Crosstalk) -> float:
    """Of the microphone's mean power."""
    return float(state.levels[1] / (state.levels[0] + TINY))


@inline
def _mean_square(power: Pointer) -> float:
    summed = ZERO
    for band in range(BANDS):
        summed += POWER_WEIGHTS[band] * power[band]
    return float(summed)


@inline
def _excess(state: Crosstalk, before: Any, after: Any) -> tuple[float, float]:
    """After the voice's power. In double precision, since it multiplies powers."""
    taken, usual, weights = (
        pointer(state.subtracted.band_power, 0),
        pointer(state.usual, 0),
        pointer(state.usual, BANDS),
    )
    voice = on_voice = allowed = 1e-300
    for band in range(BANDS):
        left = np.float64(POWER_WEIGHTS[band] * after.gain[band] ** 2 * after.power[band])
        found = (ONE - before.gain[band]) * before.power[band]
        voice += left
        on_voice += left * taken[band]
        allowed += left * (_USUAL_FACTOR * (usual[band] / (weights[band] + TINY)) + _FOUND_FACTOR * found)
    for band in range(BANDS):
        step = _USUAL_STEP * (ONE - after.gain[band]) ** 2
        usual[band] += step * (taken[band] - usual[band])
        weights[band] += step * (ONE - weights[band])
    return voice, np.sqrt(on_voice / allowed) - 1


@inline
def _coherence(state: Crosstalk, after: Any) -> float:
    """Over the narrow bands, each weighted by the share of it that is voice."""
    e, y, fit = state.residue, state.subtracted, pointer(state.fit, 0)
    terms = pointer(state.waiting, state.frames[0] % _FIT_DELAY * 3 * NARROW_BANDS)
    for i in range(3 * NARROW_BANDS):
        fit[i] = _FIT_KEPT * fit[i] + terms[i]
    agreement, predicted, subtracted = ZERO, TINY, TINY
    for band in range(NARROW_BANDS):
        k, weight = np.uint32(e.bands.first[band]), after.gain[band] ** 2
        terms[_REAL + band] = weight * (y.real[k] * e.real[k] + y.imaginary[k] * e.imaginary[k])
        terms[_IMAGINARY + band] = weight * (y.imaginary[k] * e.real[k] - y.real[k] * e.imaginary[k])
        terms[_POWER + band] = weight * e.power[k]
        subtracted += weight * y.power[k]
    for band in range(NARROW_BANDS):
        power = max(fit[_POWER + band], _LEAST_FIT * terms[_POWER + band]) + TINY
        real, imaginary = fit[_REAL + band] / power, fit[_IMAGINARY + band] / power
        agreement += real * terms[_REAL + band] + imaginary * terms[_IMAGINARY + band]
        predicted += (real * real + imaginary * imaginary) * terms[_POWER + band]
    return float(agreement / (np.sqrt(predicted) * np.sqrt(subtracted)))
