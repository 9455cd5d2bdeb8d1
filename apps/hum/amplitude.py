"""Follow the complex amplitude of each harmonic, with a bandwidth that tunes itself.

A bank of Kalman filters, from "constant" to "jumps", runs on the measurements. Each is weighted by how well it
has been predicting (interacting multiple models: Blom and Bar-Shalom, 1988). Size and phase have a bank each,
since hum often swells without turning, and every part that is followed takes some of the signal with it.
"""

import numpy as np

from adaptive.kernels.jit import inline, subroutine
from adaptive.kernels.simd import Vector, conj, inner, maximum, zeros_like

from .lanes import LANES, above, get, join, minimum, pair_sums, put, root, split, twice
from .records import PHASOR, REAL, Record, record

# The variance of the change in a block, over the usual variance of a measurement.
_CHANGES = (0.0, 3e-4, 1e-2, 0.5, 300.0)
_MODELS = len(_CHANGES)
_SWITCH = 1e-4  # the chance per block that the hum changes its ways
_UNKNOWN = 1e20  # the variance before any measurement

# A departure that is sudden, brief and of modest size is taken for the signal's own: see `hold_out`.
_SURPRISE = 5.0  # power of the departure, over its usual power
_BEYOND_DOUBT = 1000.0  # over the noise. No rhythm of the body stands out so far.
PATIENCE_BLOCKS = 14.0  # about 0.75 s
_RECOVERY = 0.25  # patience regained in each calm block
_HOLD = 100.0  # how many times its own power a held departure adds to the noise
_DEPARTURE_RATE = 0.01

_BANK = (np.float32, (_MODELS, 2 * LANES))  # along and across `axis`, in turn
FOLLOWER = record(
    weights=_BANK,
    means=_BANK,
    variances=_BANK,
    variance=(np.float32, 2 * LANES),  # of the estimate, which is size * axis
    axis=PHASOR,
    size=REAL,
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
    put(0.0, follower.size)
    put(0.0, follower.departure)
    put(1.0, follower.restlessness)
    put(0.0, follower.waited)


@inline
def estimate(follower: Record) -> Vector:
    return get(follower.size) * get(follower.axis)


@inline
def notice(follower: Record, measurement: Record) -> Vector:
    """Update the departure. One in the lanes where it is a surprise."""
    noise = get(measurement.noise)
    trust = get(measurement.usual) / noise
    miss = get(measurement.amplitude) - estimate(follower)
    departure = 0.5 * (get(follower.departure) + root(trust) * miss)
    power = inner(departure, departure) / (get(measurement.usual) * (1 / 3) + pair_sums(get(follower.variance)) + 1e-30)
    restlessness = get(follower.restlessness)
    put(departure, follower.departure)
    put(
        maximum(restlessness + _DEPARTURE_RATE * (minimum(power, _SURPRISE * restlessness) - restlessness), 1.0),
        follower.restlessness,
    )
    return above(power, _SURPRISE * restlessness)


@inline
def hold_out(follower: Record, measurement: Record, surprised: Vector) -> Vector:
    """The variance to add to a measurement, so that a burst at the hum's own frequency passes unlearned.

    Only time tells a burst from a change in the hum: one that outlasts the patience is followed after all.
    """
    departure = get(follower.departure)
    power = inner(departure, departure)
    waited = maximum(get(follower.waited) + (1 + _RECOVERY) * surprised - _RECOVERY, 0.0)
    put(minimum(waited, 1.5 * PATIENCE_BLOCKS), follower.waited)
    doubtful = above(_BEYOND_DOUBT * get(measurement.noise), power) * (1.0 - above(waited, PATIENCE_BLOCKS))
    return surprised * doubtful * _HOLD * power


@inline
def follow(follower: Record, amplitude: Vector, noise: Vector, change: Vector) -> None:
    """Take in a measurement of variance `noise`. `change` is the unit of the models' changes."""
    axis = get(follower.axis)
    mean, variance = _update(follower, split(amplitude * conj(axis)), twice(0.5 * noise))
    # Turn the axis onto the new estimate, which then has no part across it.
    along = join(mean) + 1e-15
    size = root(inner(along, along)) + 1e-18
    axis = axis * along * (1.0 / size)
    put(axis * (1.5 - 0.5 * inner(axis, axis)), follower.axis)  # or rounding would build up in its length
    put(size, follower.size)
    put(variance, follower.variance)
    _mix(follower, mean, variance, split(size * (zeros_like(axis) + 1.0)), twice(0.5 * change))


@inline
def _update(follower: Record, measured: Vector, noise: Vector) -> tuple[Vector, Vector]:
    """A Kalman step of every model. Returns the mean and variance of their mixture."""
    evidence = mean = variance = zeros_like(measured)
    for k in range(_MODELS):
        prior, miss = get(follower.variances, k), measured - get(follower.means, k)
        precision = 1.0 / (prior + noise)
        kept = noise * precision
        weight = get(follower.weights, k) * root(kept) * _bell(miss * miss * precision) + 1e-36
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
def _mix(follower: Record, mean: Vector, variance: Vector, origin: Vector, change: Vector) -> None:
    """Predict the next block, with `mean` moved to `origin`. A share of each model restarts from the mixture."""
    for k in range(_MODELS):
        weight = (1 - _SWITCH) * get(follower.weights, k) + _SWITCH / _MODELS
        fresh = (_SWITCH / _MODELS) / weight
        gap, own = get(follower.means, k) - mean, get(follower.variances, k)
        mixed = (1.0 - fresh) * (own + fresh * gap * gap) + fresh * variance
        put(weight, follower.weights, k)
        put(origin + (1.0 - fresh) * gap, follower.means, k)
        put(mixed + _CHANGES[k] * change, follower.variances, k)
