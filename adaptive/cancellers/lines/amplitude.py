"""Follow the complex amplitude of each harmonic, with a bandwidth that tunes itself.

A bank of Kalman filters, from "constant" to "jumps", runs on the measurements. Each is weighted by how well it
has been predicting (interacting multiple models: Blom and Bar-Shalom, 1988). Size and phase have a bank each,
since hum often swells without turning, and every part that is followed takes some of the signal with it.
"""

import numpy as np

from ...compiler.fields import LANES, get, join, pair_sums, put, split, twice
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Vector, above, conj, inner, maximum, minimum, square_root, zeros_like
from .records import PHASOR, REAL, Record, record

# The variance of the change in a block, over the usual variance of a measurement.
_CHANGES = (0.0, 3e-4, 1e-2, 0.3, 30.0)
_MODELS = len(_CHANGES)
_SWITCH = 1e-4  # the chance per block that the hum changes its ways
_SLOW = 1
_STEP = 0.25  # the variance of a step in size, over the power of the line
_HEADING_RATE = 0.01  # per block
_UNKNOWN = 1e20  # the variance before any measurement

# A departure that is sudden, brief and of modest size is taken for the signal's own: see `hold_out`.
_SURPRISE = 5.0  # power of the departure, over its usual power
_PATIENCE_BLOCKS = 14.0  # about 0.75 s
_EXHAUSTED = 1.5 * _PATIENCE_BLOCKS  # so that a change is followed until it has settled
_RECOVERY = 0.25  # patience regained in each calm block
_HOLD = 100.0  # how many times its own power a held departure adds to the noise
_DEPARTURE_RATE = 0.01

_BANK = (np.float32, (_MODELS, 2 * LANES))  # along and across `axis`, in turn
FOLLOWER = record(
    weights=_BANK,
    means=_BANK,
    variances=_BANK,
    variance=(np.float32, 2 * LANES),  # of the estimate
    estimate=PHASOR,
    heading=PHASOR,  # its mean over a few seconds
    axis=PHASOR,  # the direction of that
    departure=PHASOR,  # the recent measurements less the estimate
    restlessness=REAL,  # the usual power of that, over what noise explains
    waited=REAL,  # blocks of patience used up
)


@subroutine
def restart(follower: Record) -> None:
    for k in range(_MODELS):
        put(1 / _MODELS, follower.weights, k)
        put(0.0, follower.means, k)
        put(_UNKNOWN, follower.variances, k)
    put(_UNKNOWN, follower.variance)
    put(1.0, follower.axis)
    put(0.0, follower.heading)
    put(0.0, follower.estimate)
    put(0.0, follower.departure)
    put(1.0, follower.restlessness)
    put(0.0, follower.waited)


@inline
def notice(follower: Record, measurement: Record) -> Vector:
    """Update the departure. Returns how surprising it is: above one, it is more than chance."""
    noise = get(measurement.noise)
    trust = get(measurement.usual) / noise
    miss = get(measurement.amplitude) - get(follower.estimate)
    departure = 0.5 * (get(follower.departure) + square_root(trust) * miss)
    power = inner(departure, departure) / (get(measurement.usual) * (1 / 3) + pair_sums(get(follower.variance)) + 1e-30)
    restlessness = get(follower.restlessness)
    put(departure, follower.departure)
    put(
        maximum(
            restlessness + _DEPARTURE_RATE * trust * (minimum(power, _SURPRISE * restlessness) - restlessness), 1.0
        ),
        follower.restlessness,
    )
    return power / (_SURPRISE * restlessness)


@inline
def hold_out(follower: Record, measurement: Record, surprise: Vector, beyond_doubt: float) -> Vector:
    """The variance to add to a measurement, so that a burst at the hum's own frequency passes unlearned.

    Only time tells a burst from a change in the hum: one that outlasts the patience is followed after all.
    So is any where the power over the noise is `beyond_doubt`: no rhythm stands out so far, and such hum is restless.
    """
    departure, trust = get(follower.departure), get(measurement.usual) / get(measurement.noise) + 1e-30
    power, surprised = inner(departure, departure), above(surprise, 1.0)
    waited = maximum(get(follower.waited) + surprised * (trust + _RECOVERY) - _RECOVERY, 0.0)
    put(minimum(waited, _EXHAUSTED), follower.waited)
    estimate = get(follower.estimate)
    modest = above(beyond_doubt * get(measurement.noise), power + inner(estimate, estimate))
    doubtful = modest * (1.0 - above(waited, _PATIENCE_BLOCKS))
    return surprised * doubtful * _HOLD * power / trust


@inline
def lose_patience(follower: Record) -> None:
    put(_EXHAUSTED, follower.waited)


@subroutine
def expect_step(follower: Record) -> None:
    """Other lines have just changed in size. Give half the weight to a slow model that has forgotten this one's."""
    estimate = get(follower.estimate)
    along = split((_STEP * inner(estimate, estimate)) * (zeros_like(estimate) + 1.0))
    for k in range(_MODELS):
        put(0.5 * get(follower.weights, k) + 0.5 * (k == _SLOW), follower.weights, k)
    put(get(follower.variances, _SLOW) + along, follower.variances, _SLOW)


@inline
def follow(follower: Record, amplitude: Vector, noise: Vector, change: Vector) -> None:
    """Take in a measurement of variance `noise`. `change` is the unit of the models' changes."""
    axis = get(follower.axis)
    mean, variance = _update(follower, split(amplitude * conj(axis)), twice(0.5 * noise))
    estimate = join(mean) * axis
    # The axis must turn slowly: one that chased a weak line's noise would make that noise look like a swell.
    heading = get(follower.heading) + _HEADING_RATE * (estimate - get(follower.heading))
    turned = direction(heading)
    put(estimate, follower.estimate)
    put(variance, follower.variance)
    put(heading, follower.heading)
    put(turned, follower.axis)
    _mix(follower, mean, variance, axis * conj(turned), twice(0.5 * change))


@inline
def direction(phasor: Vector) -> Vector:
    """phasor / |phasor|, and one for zero."""
    phasor = phasor + 1e-15
    return phasor * (1.0 / square_root(inner(phasor, phasor) + 1e-36))


@inline
def _update(follower: Record, measured: Vector, noise: Vector) -> tuple[Vector, Vector]:
    """A Kalman step of every model. Returns the mean and variance of their mixture."""
    evidence = mean = variance = zeros_like(measured)
    for k in range(_MODELS):
        prior, miss = get(follower.variances, k), measured - get(follower.means, k)
        precision = 1.0 / (prior + noise)
        kept = noise * precision
        weight = get(follower.weights, k) * square_root(kept) * _bell(miss * miss * precision) + 1e-36
        updated = measured - kept * miss
        put(weight, follower.weights, k)
        put(updated, follower.means, k)
        put(prior * kept, follower.variances, k)
        evidence = evidence + weight
    scale = 1.0 / evidence
    for k in range(_MODELS):
        put(get(follower.weights, k) * scale, follower.weights, k)
        mean = mean + get(follower.weights, k) * get(follower.means, k)
    for k in range(_MODELS):
        gap = get(follower.means, k) - mean
        variance = variance + get(follower.weights, k) * (get(follower.variances, k) + gap * gap)
    return mean, variance


@inline
def _bell(square: Vector) -> Vector:
    """Nearly exp(-square / 2), by four multiplications: Student's t with 31 degrees of freedom."""
    value = 32.0 / (32.0 + minimum(square, 1500.0))
    for _ in range(4):
        value = value * value
    return value


@inline
def _mix(follower: Record, mean: Vector, variance: Vector, turn: Vector, change: Vector) -> None:
    """Predict the next block, against the turned axis. A share of each model restarts from the mixture."""
    for k in range(_MODELS):
        weight = (1 - _SWITCH) * get(follower.weights, k) + _SWITCH / _MODELS
        fresh = (_SWITCH / _MODELS) / weight
        gap, own = get(follower.means, k) - mean, get(follower.variances, k)
        mixed = (1.0 - fresh) * (own + fresh * gap * gap) + fresh * variance
        put(weight, follower.weights, k)
        put(split(join(mean + (1.0 - fresh) * gap) * turn), follower.means, k)
        put(mixed + _CHANGES[k] * change, follower.variances, k)
