"""Learns how an overdriven loudspeaker bends the far end, so that the filter can be fed the bent signal.

This is a Hammerstein model, a memoryless curve ahead of the linear path (Stenger and Kellermann, 2000):

    played = x + sum over j of a[j] * shape_j(x)

One shape is even, x^2, and the others are what exceeds each of a few thresholds, so together they make a broken
line. Each is less its own linear part, which is the filter's to learn. Through the echo path each gives a regressor
for the error, and a small Kalman filter finds `a`.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.elementary import FAINTEST
from ...compiler.jit import inline, subroutine
from ...compiler.runs import clear
from ...compiler.simd import Pointer, pointer
from ...dsp.clock_drift import DEPENDENCE
from ...dsp.partitioned import Spectra, Transform, convolve, error_spectrum, spectrum, to_spectrum
from .filter_pair import dot

SHAPES = 4
_PARTITIONS = 8  # of the path, which hold enough of its energy to point the way
_FIRST_KNEE = 0.6  # times the level of loud speech
_KNEE_RATIO = 1.7
_EVEN = 0.25  # x^2 is scaled to this share of x at that level
_PRIOR = 0.05  # variance of each coefficient
_LIMIT = 2.0  # of each coefficient
_CHANGE = 2e-5  # share of the prior that comes back each block
_LEVEL_KEPT = 0.9995  # each block
_LEVEL_STEP = 1.5  # the shapes are rescaled, and learned afresh, when the level has moved by this factor

LEVEL = np.dtype([(name, "f8") for name in ("unit", "powers", "squares")])


class Loudspeaker(NamedTuple):
    coefficients: Array  # [SHAPES]
    covariance: Array  # [SHAPES + 1, SHAPES]; the last row is scratch
    shapes: Array  # [SHAPES, references, partitions, 2, bins]: rings of spectra
    regressors: Array  # [SHAPES, 2, bins]
    information: Array  # [SHAPES, SHAPES + 1]: the normal equations of one block
    level: Array
    overlaps: Array  # [SHAPES + 1]: lasting inner products of x with each shape, and with itself


def new_loudspeaker(references: int, partitions: int, bins: int) -> Loudspeaker:
    """A loudspeaker presumed linear."""
    return Loudspeaker(
        np.zeros(SHAPES),
        np.zeros((SHAPES + 1, SHAPES)),
        aligned_zeros((SHAPES, references, min(partitions, _PARTITIONS), 2, bins), np.float32),
        aligned_zeros((SHAPES, 2, bins), np.float32),
        np.zeros((SHAPES, SHAPES + 1)),
        np.zeros(1, LEVEL),
        np.zeros(SHAPES + 1),
    )


@inline
def follow_level(speaker: Loudspeaker, power: float) -> None:
    """Keep the shapes in scale with the loud passages of the far end, given a block's mean power."""
    level = speaker.level[0]
    if power <= level.unit**2 / 100:
        return
    level.powers, level.squares = _LEVEL_KEPT * level.powers + power, _LEVEL_KEPT * level.squares + power**2
    loud = np.sqrt(level.squares / level.powers)
    if not level.unit / _LEVEL_STEP < loud < level.unit * _LEVEL_STEP:
        level.unit = loud
        clear(pointer(speaker.overlaps, 0), SHAPES + 1)
        for i in range(SHAPES):
            speaker.coefficients[i] = 0
            for j in range(SHAPES):
                speaker.covariance[i, j] = _PRIOR if i == j else 0


@inline
def _ring(speaker: Loudspeaker, shape: int, blocks: int) -> Spectra:
    _, references, partitions, _, bins = speaker.shapes.shape
    first = pointer(speaker.shapes, shape * references * partitions * 2 * bins)
    return Spectra(first, references, partitions, partitions, -blocks % partitions, bins)


@subroutine
def bend(speaker: Loudspeaker, transform: Transform, reference: int, blocks: int, x: Pointer, out: Pointer) -> None:
    """Add the distortion of two blocks of a reference to their spectrum."""
    unit, frame = np.float32(speaker.level[0].unit) + FAINTEST, transform.frame
    knee, overlaps, size = np.float32(_FIRST_KNEE) * unit, speaker.overlaps, 2 * transform.block
    overlaps[SHAPES] = _LEVEL_KEPT * overlaps[SHAPES] + dot(x, x, size)
    for shape in range(SHAPES):
        if shape == 0:
            for i in range(size):
                frame[i] = x[i] * min(max(x[i] * (np.float32(_EVEN) / unit), np.float32(-1)), np.float32(1))
        else:
            for i in range(size):
                frame[i] = x[i] - min(max(x[i], -knee), knee)
            knee *= np.float32(_KNEE_RATIO)
        overlaps[shape] = _LEVEL_KEPT * overlaps[shape] + dot(frame, x, size)
        linear_part = np.float32(overlaps[shape] / (overlaps[SHAPES] + FAINTEST))
        for i in range(size):
            frame[i] -= linear_part * x[i]
        values, coefficient = spectrum(_ring(speaker, shape, blocks), reference, 0), speaker.coefficients[shape]
        to_spectrum(transform, frame, values)
        for k in range(2 * transform.bins):
            out[k] += np.float32(coefficient) * values[k]


@subroutine
def learn_distortion(
    speaker: Loudspeaker, transform: Transform, path: Spectra, blocks: int, error: Pointer, noise: Pointer
) -> None:
    """Refine the coefficients from a block's E and its recent power."""
    bins, partitions = transform.bins, speaker.shapes.shape[2]
    early = Spectra(path.first, path.references, partitions, path.slots, path.start, bins)
    for shape in range(SHAPES):
        regressor = pointer(speaker.regressors, shape * 2 * bins)
        error_spectrum(transform, convolve(transform, early, _ring(speaker, shape, blocks), regressor), regressor)
    weights = transform.frame
    for k in range(transform.block):
        power = noise[k] + error[k] * error[k] + error[bins + k] * error[bins + k]
        weights[k] = np.float32(1) / (np.float32(DEPENDENCE) * power + FAINTEST)
    for i in range(SHAPES):
        first = pointer(speaker.regressors, i * 2 * bins)
        for j in range(i, SHAPES + 1):
            second = pointer(speaker.regressors, j * 2 * bins) if j < SHAPES else error
            product = np.float32(0)
            for k in range(transform.block):
                product += weights[k] * (first[k] * second[k] + first[bins + k] * second[bins + k])
            speaker.information[i, j] = product
    _absorb(speaker)


@inline
def _absorb(speaker: Loudspeaker) -> None:
    """Factor the normal equations into independent scalar measurements, and take each in by Kalman's rule."""
    rows, covariance, gain = speaker.information, speaker.covariance, speaker.covariance[SHAPES]
    for i in range(SHAPES):  # measurement i is rows[i, i:SHAPES] . step = rows[i, SHAPES], of variance rows[i, i]
        if not 1e-6 < rows[i, i] < 1e12:
            continue
        for j in range(i + 1, SHAPES):
            for k in range(j, SHAPES + 1):
                rows[j, k] -= rows[i, j] * rows[i, k] / rows[i, i]
        variance = rows[i, i]
        for j in range(SHAPES):
            gain[j] = 0
            for k in range(i, SHAPES):
                gain[j] += covariance[j, k] * rows[i, k]
            variance += rows[i, j] * gain[j] if j >= i else 0
        surprise = rows[i, SHAPES] / variance
        for j in range(SHAPES):
            speaker.coefficients[j] = min(max(speaker.coefficients[j] + gain[j] * surprise, -_LIMIT), _LIMIT)
            for k in range(SHAPES):
                covariance[j, k] -= gain[j] * gain[k] / variance
    for j in range(SHAPES):
        covariance[j, j] += _CHANGE * (_PRIOR - covariance[j, j])
