"""Two Kalman filters on one echo: a steady one that cancels deeply, and a quick one that recovers from a change.

The output is their least-squares blend, and whichever is clearly better hands its weights to the other.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.kernels import kalman, path_gain
from adaptive.kernels.arrays import Array, aligned_zeros
from adaptive.kernels.jit import inline, subroutine
from adaptive.kernels.partitioned import (
    Spectra,
    Transform,
    clear,
    constrain_in_turn,
    convolve,
    error_spectrum,
    spectrum,
    to_frame,
    to_spectrum,
)
from adaptive.kernels.simd import Pointer, move, pointer

STEADY, QUICK = range(2)
_TURNS = 3  # partitions of each filter constrained in a block, beside the first
_BLEND_KEPT = 0.9  # each block, of the sums that set the blend
_ENERGY_KEPT = 0.95  # each block, of the energies that compare the filters
_FIT_KEPT = 0.97  # each block, of the sums that tell whether the estimate is in the microphone
_QUICK_WINS = 0.7  # with this share of the steady filter's error
_STEADY_WINS = 0.5  # with this share of the quick filter's
_INHERITED = 0.3  # of the quick filter's uncertainty goes with its weights
_FIT_MARGIN = 1.3  # an estimate is scaled down only if it overshoots the microphone by more
_ALARM = 0.1  # process noise added to the quick filter when its whole error is its own estimate
_DOUBT = 0.3  # of the prior comes back when the delay jumps

SCORE = np.dtype(
    [
        *((name, "f8") for name in ("steady", "quick", "lead", "gap", "fit", "estimate", "own", "own_estimate")),
        ("blend", "f8"),  # the steady filter's share
        ("scale", "f8"),  # of the blended estimate
        ("gain", "f8"),  # of the path, as presumed
        ("gauge", path_gain.GAUGE),
    ]
)


class FilterPair(NamedTuple):
    weights: Array  # [2, references, partitions, 2, bins]
    uncertainty: Array  # [2, references, partitions, bins]
    rows: Array  # [2, kalman.ROWS, bins]
    errors: Array  # [2, block]
    spectra: Array  # [2, 2, bins]: of the errors
    taps: Array  # scratch for a path in time
    changes: Array  # [2]: the process noise of each, for a block
    score: Array


def new_filter_pair(references: int, partitions: int, block: int, bins: int, changes: Array) -> FilterPair:
    """Filters that know nothing."""
    shapes = [
        (2, references, partitions, 2, bins),
        (2, references, partitions, bins),
        (2, kalman.ROWS, bins),
        (2, block),
        (2, 2, bins),
        (partitions * block,),
    ]
    weights, uncertainty, rows, errors, spectra, taps = (aligned_zeros(shape, np.float32) for shape in shapes)
    return FilterPair(weights, uncertainty, rows, errors, spectra, taps, changes, np.zeros(1, SCORE))


@inline
def belief_of(pair: FilterPair, which: int) -> kalman.Belief:
    """One of the filters."""
    _, references, partitions, _, bins = pair.weights.shape
    size = references * partitions * bins
    weights = Spectra(pointer(pair.weights, which * 2 * size), references, partitions, partitions, 0, bins)
    rows = pointer(pair.rows, which * kalman.ROWS * bins)
    return kalman.Belief(weights, pointer(pair.uncertainty, which * size), rows)


@inline
def error_of(pair: FilterPair, which: int) -> Pointer:
    """A filter's E, between `measure` and `adapt`."""
    return pointer(pair.spectra, which * 2 * pair.spectra.shape[2])


@subroutine
def measure(pair: FilterPair, transform: Transform, inputs: Spectra, mic: Pointer, heard: float) -> None:
    """Find both filters' errors for a block, in which the far end's energy is `heard`."""
    score, block = pair.score[0], transform.block
    primary = dot(mic, mic, block)
    path_gain.observe(score.gauge, inputs.partitions, heard, primary, score.steady * (1 - _ENERGY_KEPT))
    gain = kalman.revised_gain(score.gauge, score.gain)
    for which in range(2):
        belief, error = belief_of(pair, which), pointer(pair.errors, which * block)
        if gain != score.gain:
            kalman.presume(belief, score.gain, gain)
        estimate = convolve(transform, belief.weights, inputs, error_of(pair, which))
        for i in range(block):
            error[i] = mic[i] - estimate[i]
        if which == QUICK:
            score.own = _ENERGY_KEPT * score.own + dot(error, estimate, block)
            score.own_estimate = _ENERGY_KEPT * score.own_estimate + dot(estimate, estimate, block)
        error_spectrum(transform, error, error_of(pair, which))
    score.gain = gain


@subroutine
def dot(first: Pointer, second: Pointer, count: int) -> float:
    """The inner product of two runs of samples."""
    product = np.float32(0)
    for i in range(count):
        product += first[i] * second[i]
    return float(product)


@subroutine
def subtract(pair: FilterPair, mic: Pointer, has_echo: bool, out: Pointer) -> None:
    """The microphone less the blended estimate, which is scaled down if the microphone does not hold it."""
    score, block = pair.score[0], pair.errors.shape[1]
    steady, quick = pointer(pair.errors, STEADY * block), pointer(pair.errors, QUICK * block)
    for i in range(block):
        out[i] = quick[i] - steady[i]
    score.lead = _BLEND_KEPT * score.lead + dot(quick, out, block)
    score.gap = _BLEND_KEPT * score.gap + dot(out, out, block)
    blend = _share(score.lead, score.gap)
    _ramp(out, block, score.blend, blend)
    for i in range(block):
        out[i] += mic[i] - quick[i]
    score.fit = _FIT_KEPT * score.fit + dot(out, mic, block)
    score.estimate = _FIT_KEPT * score.estimate + dot(out, out, block)
    scale = _share(_FIT_MARGIN * score.fit, score.estimate) if has_echo else 0.0
    _ramp(out, block, score.scale, scale)
    for i in range(block):
        out[i] = mic[i] - out[i]
    score.blend, score.scale = blend, scale


@inline
def _share(part: float, whole: float) -> float:
    return min(max(part / whole, 0.0), 1.0) if whole > 0 else 0.0


@inline
def _ramp(samples: Pointer, count: int, start: float, end: float) -> None:
    first, slope = np.float32(start), np.float32((end - start) / count)
    for i in range(count):
        samples[i] *= first + slope * np.float32(i + 1)


@subroutine
def adapt(pair: FilterPair, transform: Transform, inputs: Spectra, blocks: int, scratch: Pointer) -> None:
    """Update both filters from their errors, and let the better one teach the other."""
    score, block = pair.score[0], transform.block
    steady, quick = pointer(pair.errors, STEADY * block), pointer(pair.errors, QUICK * block)
    score.steady = _ENERGY_KEPT * score.steady + dot(steady, steady, block)
    score.quick = _ENERGY_KEPT * score.quick + dot(quick, quick, block)
    for which in range(2):
        belief, change = belief_of(pair, which), pair.changes[which]
        if which == QUICK:  # a near talker does not correlate with the estimate, but a path that has moved does
            change += _ALARM * _share(score.own**2, score.own_estimate * score.quick)
        kalman.update(belief, inputs, error_of(pair, which), change, score.gain, scratch)
        constrain_in_turn(transform, belief.weights, len(pair.taps), blocks, _TURNS)
    _hand_over(pair, score)


@inline
def _hand_over(pair: FilterPair, score: Any) -> None:
    steady, quick, size = belief_of(pair, STEADY), belief_of(pair, QUICK), pair.uncertainty.size // 2
    if score.quick < _QUICK_WINS * score.steady:
        move(steady.weights.first, quick.weights.first, 2 * size)
        for k in range(size):
            steady.uncertainty[k] = max(steady.uncertainty[k], np.float32(_INHERITED) * quick.uncertainty[k])
        score.steady = score.quick
    elif score.steady < _STEADY_WINS * score.quick:
        move(quick.weights.first, steady.weights.first, 2 * size)
        score.quick = score.steady


@subroutine
def shift(pair: FilterPair, transform: Transform, samples: int) -> None:
    """Move both paths earlier by so many samples, and doubt them: the echo is not where it was thought to be."""
    block, taps = transform.block, len(pair.taps)
    for which in range(2):
        belief = belief_of(pair, which)
        weights = belief.weights
        for reference in range(weights.references):
            for partition in range(weights.partitions):
                to_frame(transform, spectrum(weights, reference, partition))
                move(pointer(pair.taps, partition * block), transform.frame, block)
            for partition in range(weights.partitions):
                clear(transform.frame, 2 * block)
                start = partition * block + samples
                for i in range(max(0, -start), min(block, taps - start)):
                    transform.frame[i] = pair.taps[start + i]
                to_spectrum(transform, transform.frame, spectrum(weights, reference, partition))
                doubt = _DOUBT * kalman.prior_of(pair.score[0].gain, partition, weights.partitions)
                uncertainty = kalman.uncertainty_of(belief, reference, partition)
                for k in range(weights.bins):
                    uncertainty[k] = doubt
