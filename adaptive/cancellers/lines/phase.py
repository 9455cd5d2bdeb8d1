"""Follow the phase of the fundamental, which all channels and harmonics share.

The state is the phase, its speed and its chirp, in radians and blocks, as departures from the frequency at
which tracking began.

    phase += speed + chirp / 2,    speed += chirp,    chirp = CHIRP_KEPT * chirp + noise

As for the amplitudes, a bank of Kalman filters finds out how large that noise is. Here each lane of a vector is one
model.
"""

import math

import numpy as np

from ...compiler.arrays import Array
from ...compiler.fields import LANES, get, put
from ...compiler.jit import inline, subroutine
from ...compiler.simd import above, maximum, total
from .records import Record, record

# The variance of what each model adds in a block: from a crystal, through a grid, to a generator.
_CHIRP_CHANGES = (1e-17, 1e-13, 5e-12, 1e-10, 1.5e-9, 2e-8, 5e-7, 3e-5)
_CHIRP_KEPT = 0.93  # per block: a grid's frequency keeps its direction for about a second
_SWITCH = 1e-5  # the chance per block that the source changes its ways
_FIRST_SPEED = 0.05**2  # the variance of the speed at the start: 0.15 Hz
_FIRST_CHIRP = 1e-3**2
_LOST_SPEED = 0.2**2  # the variance stops growing here, through a gap of any length
_DRIFT_KEPT = 0.7  # per block
_JUMP = 7.0  # five standard deviations of the drift
_OUTLIER, _FLAGRANT = 4.5, 15.0  # standard deviations of one miss
UNKNOWN = 1e6  # the variance of a phase that was not measured

_ORDER = 3
_MODELS = (np.float64, LANES)
POSTERIOR = record(mean=(np.float64, _ORDER), covariance=(np.float64, (_ORDER, _ORDER)))
TRACKER = record(
    weights=_MODELS,
    means=(np.float64, (_ORDER, LANES)),
    covariances=(np.float64, (_ORDER * _ORDER, LANES)),
    column=(np.float64, (_ORDER, LANES)),  # scratch
    chirp_changes=_MODELS,
    drift=np.float64,  # a leaky sum of the recent misses, in standard deviations
)


def new_tracker(wander: float, phase: float, phase_variance: float, speed: float = 0.0) -> Array:
    """One record. `wander` is how many times further than the mains the source wanders, in hertz."""
    tracker = np.zeros(1, TRACKER)
    tracker["weights"] = 1 / LANES
    tracker["means"] = np.array([phase, speed, 0])[:, None]
    variances = [phase_variance, _FIRST_SPEED * max(1.0, wander), _FIRST_CHIRP * wander**2]
    tracker["covariances"] = np.diag(variances).reshape(-1, 1)
    tracker["chirp_changes"] = np.multiply(_CHIRP_CHANGES, wander**2)
    return tracker


@subroutine
def update(tracker: Record, measured: float, noise: float) -> None:
    """A Kalman step of every model, on a measured phase of variance `noise`."""
    noise = _screen(tracker, measured, noise)
    miss = measured - get(tracker.means, 0)
    precision = 1.0 / (get(tracker.covariances, 0) + noise)
    _reweigh(tracker, measured, noise)
    for i in range(_ORDER):
        put(get(tracker.covariances, i), tracker.column, i)
    for i in range(_ORDER):
        gain = get(tracker.column, i) * precision
        put(get(tracker.means, i) + gain * miss, tracker.means, i)
        for j in range(_ORDER):
            at = i * _ORDER + j
            put(get(tracker.covariances, at) - gain * get(tracker.column, j), tracker.covariances, at)


@inline
def _screen(tracker: Record, measured: float, noise: float) -> float:
    """The variance to give a measurement. One wild block is an outlier; a run of them, or a flagrant one, is a jump.

    Lost samples shift the phase and leave the frequency alone. As a model of its own that would chase noise.
    """
    miss = (measured - expected(tracker)[0]) / math.sqrt(uncertainty(tracker) + noise)
    tracker.drift = _DRIFT_KEPT * tracker.drift + max(-_OUTLIER, min(miss, _OUTLIER))
    if abs(tracker.drift) < _JUMP and abs(miss) < _FLAGRANT:
        return noise * max(1.0, (miss / _OUTLIER) ** 4)
    put(get(tracker.covariances, 0) + math.pi**2, tracker.covariances, 0)
    tracker.drift = 0.0
    return noise


@inline
def _reweigh(tracker: Record, measured: float, noise: float) -> None:
    for k in range(LANES):
        variance = tracker.covariances[0, k] + noise
        misfit = 1 + (measured - tracker.means[0, k]) ** 2 / (32 * variance)
        tracker.weights[k] *= math.sqrt(noise / variance) / min(misfit, 1e15) ** 16  # Student's t
    weights = get(tracker.weights)
    put(weights * (1 / total(weights)), tracker.weights)


@subroutine
def summarise(tracker: Record, posterior: Record) -> None:
    """The mean and covariance of the mixture of models."""
    weights = get(tracker.weights)
    for i in range(_ORDER):
        posterior.mean[i] = total(weights * get(tracker.means, i))
        for j in range(i + 1):
            spread = (get(tracker.means, i) - posterior.mean[i]) * (get(tracker.means, j) - posterior.mean[j])
            covariance = total(weights * (get(tracker.covariances, i * _ORDER + j) + spread))
            posterior.covariance[i, j] = posterior.covariance[j, i] = covariance


@subroutine
def predict(tracker: Record, posterior: Record) -> None:
    """Step to the next block. A share of each model restarts from the mixture, which `posterior` summarises."""
    weights = (1 - _SWITCH) * get(tracker.weights) + _SWITCH / LANES
    fresh = (_SWITCH / LANES) / weights
    put(weights, tracker.weights)
    for i in range(_ORDER):
        put(posterior.mean[i] - get(tracker.means, i), tracker.column, i)
    for i in range(_ORDER):
        put(get(tracker.means, i) + fresh * get(tracker.column, i), tracker.means, i)
        for j in range(_ORDER):
            own = get(tracker.covariances, i * _ORDER + j) + fresh * get(tracker.column, i) * get(tracker.column, j)
            put((1.0 - fresh) * own + fresh * posterior.covariance[i, j], tracker.covariances, i * _ORDER + j)
    _advance(tracker.means, 0, 1)
    for i in range(_ORDER):
        _advance(tracker.covariances, i * _ORDER, 1)
    for i in range(_ORDER):
        _advance(tracker.covariances, i, _ORDER)
    changes, last = get(tracker.chirp_changes), _ORDER * _ORDER - 1
    lost = above(get(tracker.covariances, _ORDER + 1), maximum(1e3 * changes, _LOST_SPEED))
    put(get(tracker.covariances, last) + (1.0 - lost) * changes, tracker.covariances, last)


@inline
def _advance(table: Array, first: int, stride: int) -> None:
    """Apply the state's transition matrix to three rows of a table."""
    phase, speed, chirp = get(table, first), get(table, first + stride), get(table, first + 2 * stride)
    put(phase + speed + 0.5 * chirp, table, first)
    put(speed + chirp, table, first + stride)
    put(_CHIRP_KEPT * chirp, table, first + 2 * stride)


@inline
def uncertainty(tracker: Record) -> float:
    """The variance of the predicted phase."""
    return float(total(get(tracker.weights) * get(tracker.covariances, 0)))


@inline
def expected(tracker: Record) -> tuple[float, float]:
    """The phase and the speed that the mixture predicts."""
    weights = get(tracker.weights)
    return total(weights * get(tracker.means, 0)), total(weights * get(tracker.means, 1))
