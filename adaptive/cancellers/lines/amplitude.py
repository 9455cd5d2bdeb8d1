"""Follow the complex amplitude of each harmonic, with a bandwidth that tunes itself.

    w[b] = w[b - 1] + change,    z[b] = w[b] + noise

A bank of Kalman filters, from no change to jumps, runs on the measurements z. Each is weighted by how well it
has been predicting (interacting multiple models: Blom and Bar-Shalom, 1988). Size and phase have a bank each,
since hum often swells without turning, and every part that is followed takes some of the signal with it.
"""

import numpy as np

from ...compiler.fields import LANES, get, join, pair_sums, put, split, twice
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Vector, above, conj, inner, lane, maximum, minimum, square_root, zeros_like
from .records import PHASOR, REAL, Record, record

# The variance of the change in a block, over the measurement's `change`.
_CHANGES = (0.0, 3e-4, 1e-2, 0.3, 30.0)
_MODELS = len(_CHANGES)
_SWITCH = 1e-4  # the chance per block that the hum changes its ways
_SLOW = 1
_STEP = 0.25  # the variance of a step in size, over the power of the line
_HEADING_RATE = 0.01  # per block
_UNKNOWN = 1e20  # the variance before any measurement

# An innovation that is sudden, brief and of modest size is taken for the signal's own: see `hold`.
_SURPRISE = 5.0  # its power, over what noise explains
_MODEST = 1000.0  # its power over the noise: no rhythm stands out further
_HOLD_BLOCKS = 14.0  # about 0.75 s
_EXPIRED = 1.5 * _HOLD_BLOCKS  # so that a change is followed until it has settled
_RECOVERY = 0.25  # blocks of hold regained in each calm block
_HOLD_NOISE = 100.0  # how many times its own power a held innovation adds to the noise
_ALONG = 0.75  # the share of an innovation's power that lies along the line, in a change of size

_TABLE = (np.float32, (_MODELS, 2 * LANES))  # along and across `axis`, in turn
BANK = record(
    weights=_TABLE,
    means=_TABLE,
    variances=_TABLE,
    variance=(np.float32, 2 * LANES),  # of the estimate
    estimate=PHASOR,
    heading=PHASOR,  # its mean over a few seconds
    axis=PHASOR,  # the direction of that
    innovation=PHASOR,  # the recent measurements less the estimate
    held=REAL,  # blocks of the hold that are used up
)


@subroutine
def restart(bank: Record) -> None:
    for k in range(_MODELS):
        put(1 / _MODELS, bank.weights, k)
        put(0.0, bank.means, k)
        put(_UNKNOWN, bank.variances, k)
    put(_UNKNOWN, bank.variance)
    put(1.0, bank.axis)
    put(0.0, bank.heading)
    put(0.0, bank.estimate)
    put(0.0, bank.innovation)
    put(0.0, bank.held)


@inline
def observe(bank: Record, measurement: Record) -> Vector:
    """Update the innovation. Returns how surprising it is: above one, it is more than chance."""
    usual = get(measurement.usual)
    miss = get(measurement.amplitude) - get(bank.estimate)
    innovation = 0.5 * (get(bank.innovation) + square_root(usual / get(measurement.noise)) * miss)
    put(innovation, bank.innovation)
    expected = usual * (1 / 3) + pair_sums(get(bank.variance))  # the average keeps a third of the noise
    return inner(innovation, innovation) / (_SURPRISE * expected + 1e-30)


@inline
def is_resized(bank: Record) -> bool:
    """Whether the innovation of the first line is a change in size, rather than a turn."""
    innovation = get(bank.innovation)
    along = inner(innovation, get(bank.axis))
    return bool(lane(along * along - _ALONG * inner(innovation, innovation), 0) > 0)


@inline
def hold(bank: Record, measurement: Record, surprise: Vector) -> Vector:
    """The variance to add to a measurement, so that a burst at the hum's own frequency passes unlearned.

    Only time tells a burst from a change in the hum: one that outlasts the hold is followed after all.
    """
    innovation, noise = get(bank.innovation), get(measurement.noise)
    power, trust = inner(innovation, innovation), get(measurement.usual) / noise + 1e-30
    surprised = above(surprise, 1.0)
    held = maximum(get(bank.held) + surprised * (trust + _RECOVERY) - _RECOVERY, 0.0)
    put(minimum(held, _EXPIRED), bank.held)
    is_burst = surprised * above(_MODEST * noise, power) * (1.0 - above(held, _HOLD_BLOCKS))
    return is_burst * _HOLD_NOISE * power / trust


@inline
def end_hold(bank: Record) -> None:
    put(_EXPIRED, bank.held)


@subroutine
def expect_step(bank: Record) -> None:
    """Other lines have just changed in size. Give half the weight to a slow model that has forgotten this one's."""
    estimate = get(bank.estimate)
    along = split((_STEP * inner(estimate, estimate)) * (zeros_like(estimate) + 1.0))
    for k in range(_MODELS):
        put(0.5 * get(bank.weights, k) + 0.5 * (k == _SLOW), bank.weights, k)
    put(get(bank.variances, _SLOW) + along, bank.variances, _SLOW)


@inline
def follow(bank: Record, measurement: Record, noise: Vector) -> None:
    """Take in a measurement, as if its variance were `noise`."""
    axis = get(bank.axis)
    mean, variance = _update(bank, split(get(measurement.amplitude) * conj(axis)), twice(0.5 * noise))
    estimate = join(mean) * axis
    # The axis must turn slowly: one that chased a weak line's noise would make that noise look like a swell.
    heading = get(bank.heading) + _HEADING_RATE * (estimate - get(bank.heading))
    turned = direction(heading)
    put(estimate, bank.estimate)
    put(variance, bank.variance)
    put(heading, bank.heading)
    put(turned, bank.axis)
    _mix(bank, mean, variance, axis * conj(turned), twice(0.5 * get(measurement.change)))


@inline
def direction(phasor: Vector) -> Vector:
    """phasor / |phasor|, and one for zero."""
    phasor = phasor + 1e-15
    return phasor * (1.0 / square_root(inner(phasor, phasor) + 1e-36))


@inline
def _update(bank: Record, measured: Vector, noise: Vector) -> tuple[Vector, Vector]:
    """A Kalman step of every model. Returns the mean and variance of their mixture."""
    evidence = mean = variance = zeros_like(measured)
    for k in range(_MODELS):
        prior, miss = get(bank.variances, k), measured - get(bank.means, k)
        precision = 1.0 / (prior + noise)
        kept = noise * precision
        weight = get(bank.weights, k) * square_root(kept) * _bell(miss * miss * precision) + 1e-36
        updated = measured - kept * miss
        put(weight, bank.weights, k)
        put(updated, bank.means, k)
        put(prior * kept, bank.variances, k)
        evidence = evidence + weight
    scale = 1.0 / evidence
    for k in range(_MODELS):
        put(get(bank.weights, k) * scale, bank.weights, k)
        mean = mean + get(bank.weights, k) * get(bank.means, k)
    for k in range(_MODELS):
        gap = get(bank.means, k) - mean
        variance = variance + get(bank.weights, k) * (get(bank.variances, k) + gap * gap)
    return mean, variance


@inline
def _bell(square: Vector) -> Vector:
    """Nearly exp(-square / 2), by four multiplications: Student's t with 31 degrees of freedom."""
    value = 32.0 / (32.0 + minimum(square, 1500.0))
    for _ in range(4):
        value = value * value
    return value


@inline
def _mix(bank: Record, mean: Vector, variance: Vector, turn: Vector, change: Vector) -> None:
    """Predict the next block, against the turned axis. A share of each model restarts from the mixture."""
    for k in range(_MODELS):
        weight = (1 - _SWITCH) * get(bank.weights, k) + _SWITCH / _MODELS
        fresh = (_SWITCH / _MODELS) / weight
        gap, own = get(bank.means, k) - mean, get(bank.variances, k)
        mixed = (1.0 - fresh) * (own + fresh * gap * gap) + fresh * variance
        put(weight, bank.weights, k)
        put(split(join(mean + (1.0 - fresh) * gap) * turn), bank.means, k)
        put(mixed + _CHANGES[k] * change, bank.variances, k)
