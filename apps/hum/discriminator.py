"""Measure how far the fundamental's phase is from the oscillator's, from every channel and harmonic at once."""

import math

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.jit import inline, subroutine
from adaptive.kernels.simd import Vector, conj, inner, maximum

from .lanes import LANES, get, put, root
from .phase import UNKNOWN
from .records import PHASOR, REAL, Record, record

_SWELL_ALLOWED = 1.5  # power of a change in size, over the noise, beyond which a line is disturbed
_SWELL_PENALTY = 10.0
_CLEAR = 4.0  # signal-to-noise ratio above which an angle is a better guide than its sine
_AGREEMENT = 9.0  # variances by which a harmonic may differ from the lower ones at full weight
_OVERLAP_RATE = 0.01  # per block

# Sums over the channels, for each harmonic.
VOTES = record(turn=PHASOR, weight=REAL)
DISCRIMINATOR = record(
    overlap=np.float64,  # how many times the variance exceeds that of independent channels
    count=np.int64,
)


@inline
def vote(votes: Record, swell: Array, measurement: Record, estimate: Vector, steady: Vector, voters: Vector) -> None:
    """Add one channel's lines. The long-run mean says where each points: a quick estimate would follow the drift.

    A turn leaves sizes as they were, so a line whose size has changed is hearing something else, and counts less.
    """
    amplitude, noise = get(measurement.amplitude), get(measurement.noise)
    change = root(inner(amplitude, amplitude)) - root(inner(estimate, estimate))
    change = 0.5 * (get(swell) + change * root(get(measurement.usual) / noise))
    put(change, swell)
    noise = noise + _SWELL_PENALTY * maximum(change * change - _SWELL_ALLOWED * get(measurement.usual), 0.0)
    expected = steady * (maximum(inner(estimate, steady), 0.0) / (inner(steady, steady) + 1e-30))
    weight = voters / noise
    put(get(votes.turn) + weight * amplitude * conj(expected), votes.turn)
    put(get(votes.weight) + weight * inner(expected, expected), votes.weight)


@subroutine
def count_votes(discriminator: Record, votes: Array) -> tuple[float, float]:
    """The phase error and its variance. Lower harmonics resolve the ambiguity of higher ones. Clears the votes."""
    error, information, swelling = 0.0, 1 / UNKNOWN, 0.0
    for index in range(len(votes)):
        for lane in range(LANES):
            turn, weight, h = votes[index].turn[lane], float(votes[index].weight[lane]), index * LANES + lane + 1
            if weight < 1 / UNKNOWN:
                continue
            own = 2 * h * h * weight
            miss, swell = _polar(turn / weight, h * error, weight > _CLEAR * discriminator.overlap)
            miss /= h
            own /= max(1.0, miss * miss / (_AGREEMENT * discriminator.overlap * (1 / own + 1 / information)))
            information += own
            error += miss * own / information
            swelling += own * swell / h
        put(0.0, votes[index].turn)
        put(0.0, votes[index].weight)
    if information > 2 / UNKNOWN:
        _learn_overlap(discriminator, swelling * swelling / information)
    return error, min(discriminator.overlap / information, UNKNOWN)


@inline
def _polar(ratio: complex, expected: float, clear: bool) -> tuple[float, float]:
    """How far the ratio of measured to expected amplitudes is from the `expected` angle, and from one in size."""
    if not clear:
        return ratio.imag - expected, ratio.real - 1
    angle = math.atan2(ratio.imag, ratio.real) - expected
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5), math.sqrt(ratio.real**2 + ratio.imag**2) - 1


@inline
def _learn_overlap(discriminator: Record, power: float) -> None:
    """Neighbouring electrodes share their noise. The error in size, which no turn causes, shows how much."""
    discriminator.count += 1
    rate = max(_OVERLAP_RATE, 1 / (discriminator.count + 3))
    overlap = discriminator.overlap
    discriminator.overlap = max(0.5, overlap + rate * (min(power, 6 * overlap) - overlap))
