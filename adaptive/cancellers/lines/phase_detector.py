"""Measure how far the fundamental's phase is from the oscillator's, from every channel and harmonic at once.

With z a line's measurement and w what was expected of it, the least-squares error is

    sum of h Im(z conj(w)) / variance,  over the sum of h^2 |w|^2 / variance
"""

import math

import numpy as np

from ...compiler.arrays import Array
from ...compiler.fields import LANES, get, put
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Vector, conj, inner, maximum, square_root
from .phase import UNKNOWN
from .records import PHASOR, REAL, Record, record

_CHANGE_ALLOWED = 1.5  # power of a change in size, over the noise, beyond which a line is disturbed
_CHANGE_PENALTY = 10.0
_CLEAR = 4.0  # signal-to-noise ratio above which an angle is a better guide than its sine
_AGREEMENT = 9.0  # variances by which a harmonic may differ from the lower ones at full weight
_JUMP_MISFIT = 0.5 * _AGREEMENT
_REDUNDANCY_RATE = 0.01  # per block

# Sums over the channels, for each harmonic.
VOTES = record(turn=PHASOR, weight=REAL)
DETECTOR = record(
    redundancy=np.float64,  # how many times the variance exceeds that of independent channels
    count=np.int64,
)


@inline
def vote(
    votes: Record, size_change: Array, measurement: Record, estimate: Vector, steady: Vector, voters: Vector
) -> None:
    """Add one channel's lines. The long-run mean says where each points: a quick estimate would follow the drift.

    A turn leaves sizes as they were, so a line whose size has changed is hearing something else, and counts less.
    """
    amplitude, noise = get(measurement.amplitude), get(measurement.noise)
    change = square_root(inner(amplitude, amplitude)) - square_root(inner(estimate, estimate))
    change = 0.5 * (get(size_change) + change * square_root(get(measurement.usual) / noise))
    put(change, size_change)
    noise = noise + _CHANGE_PENALTY * maximum(change * change - _CHANGE_ALLOWED * get(measurement.usual), 0.0)
    expected = steady * (maximum(inner(estimate, steady), 0.0) / (inner(steady, steady) + 1e-30))
    weight = voters / noise
    put(get(votes.turn) + weight * amplitude * conj(expected), votes.turn)
    put(get(votes.weight) + weight * inner(expected, expected), votes.weight)


@subroutine
def count_votes(detector: Record, votes: Array, prior: float) -> tuple[float, float]:
    """The phase error and its variance, given the variance of the prediction. Clears the votes.

    A harmonic tells the phase only to within its own period. Normally the prediction settles which period it is.
    After lost samples only the lower harmonics can, and that reading wins if it fits them all much better.
    """
    for index in range(len(votes)):
        _resolve(votes[index], detector.redundancy)
    near = _fit(votes, detector.redundancy, prior)
    far = _fit(votes, detector.redundancy, UNKNOWN)
    error, information, growth, _ = far if far[3] + _JUMP_MISFIT < near[3] else near
    for index in range(len(votes)):
        put(0.0, votes[index].turn)
        put(0.0, votes[index].weight)
    if information > 2 / UNKNOWN:
        _learn_redundancy(detector, growth * growth * information)
    return error, min(detector.redundancy / information, UNKNOWN)


@inline
def _resolve(votes: Record, redundancy: float) -> None:
    """Restate each harmonic's votes as its change in size (real part) and its angle (imaginary part)."""
    for lane in range(LANES):
        weight = votes.weight[lane]
        along, across = votes.turn[lane].real / weight, votes.turn[lane].imag / weight
        if weight > _CLEAR * redundancy:
            along, across = math.sqrt(along * along + across * across), math.atan2(across, along)
        votes.turn[lane] = complex(along - 1, across)


@subroutine
def _fit(votes: Array, redundancy: float, prior: float) -> tuple[float, float, float, float]:
    """From the lowest harmonic up: the error, its information, the like mean of the sizes, and the misfit."""
    information, turned, grown, misfit, prior_information = 1 / UNKNOWN, 0.0, 0.0, 0.0, redundancy / prior
    for h in range(1, len(votes) * LANES + 1):
        octet, lane = votes[(h - 1) // LANES], (h - 1) % LANES
        own = 2.0 * h * h * octet.weight[lane]
        if not own > 1 / UNKNOWN:
            continue
        known = information + prior_information
        miss = octet.turn[lane].imag - h * turned / known
        if octet.weight[lane] > _CLEAR * redundancy:
            miss -= 2 * math.pi * math.floor(miss / (2 * math.pi) + 0.5)
        deviance = (miss / h) ** 2 / (redundancy * (1 / own + 1 / known))
        own /= max(1.0, deviance / _AGREEMENT)
        misfit += min(deviance, _AGREEMENT)
        turned += own * (turned / known + miss / h)
        grown += own * octet.turn[lane].real / h
        information += own
    return turned / information, information, grown / information, misfit


@inline
def _learn_redundancy(detector: Record, power: float) -> None:
    """Neighbouring electrodes share their noise. The error in size, which no turn causes, shows how much."""
    detector.count += 1
    rate = max(_REDUNDANCY_RATE, 1 / (detector.count + 3))
    redundancy = detector.redundancy
    detector.redundancy = max(0.5, redundancy + rate * (min(power, 6 * redundancy) - redundancy))
