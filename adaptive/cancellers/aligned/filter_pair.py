"""Two Kalman filters on one echo: a steady one that cancels deeply, and a quick one that recovers from a change.

The output is their least-squares blend, and whichever is clearly better hands its weights to the other.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.jit import inline, subroutine
from ...compiler.runs import clear
from ...compiler.simd import Pointer, move, pointer
from ...dsp import correlate
from ...dsp.partitioned import (
    Spectra,
    Transform,
    constrain_in_turn,
    convolve,
    error_spectrum,
    spectrum,
    to_frame,
    to_spectrum,
)
from ...kernels import kalman, path_gain
from .pruning import prune

STEADY, QUICK = range(2)
HEALTH_SIGNS = 7
_TAIL = 0.004  # of the prior: an aligned echo is strongest at the start
_TURNS = 5  # partitions of each filter constrained in a block, beside the first
_BLEND_KEPT = 0.95  # each block, of the sums that set the blend
_FAVOUR = 0.6  # the correlation that a near talker gives a block by chance, which must not count for the quick filter
_ENERGY_KEPT = 0.95  # each block, of the energies that compare the filters
_FIT_KEPT = 0.97  # each block, of the sums that tell whether the estimate is in the microphone
_QUICK_WINS = 0.7  # with this share of the steady filter's error
_STEADY_WINS = 0.5  # with this share of the quick filter's
_INHERITED = 0.3  # of the quick filter's uncertainty goes with its weights
_FIT_MARGIN = 1.3  # an estimate is scaled down only if it overshoots the microphone by more
_CHANCE = 0.004  # coherence of error and estimate that the quick filter ignores: it can afford false alarms
_WORKS = 0.4  # filters that leave less than this share of the microphone are pruned
_DOUBT = 0.75  # of the prior comes back when the delay jumps

SCORE = np.dtype(
    [
        *(
            (name, "f8")
            for name in ("steady", "quick", "lead", "gap", "chance", "fit", "estimate", "own", "own_estimate")
        ),
        *((name, "f8") for name in ("block_mic", "block_estimate", "block_error")),  # energies; of the steady filter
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
    return kalman.Belief(weights, pointer(pair.uncertainty, which * size), rows, _TAIL)


@inline
def error_of(pair: FilterPair, which: int) -> Pointer:
    """A filter's E, between `measure` and `adapt`."""
    return pointer(pair.spectra, which * 2 * pair.spectra.shape[2])


@subroutine
def measure(pair: FilterPair, transform: Transform, inputs: Spectra, mic: Pointer, heard: float) -> None:
    """Find both filters' errors for a block, in which the far end's energy is `heard`."""
    score, block = pair.score[0], transform.block
    score.block_mic = dot(mic, mic, block)
    path_gain.observe(score.gauge, inputs.partitions, heard, score.block_mic, score.steady * (1 - _ENERGY_KEPT))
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
        else:
            score.block_estimate, score.block_error = dot(estimate, estimate, block), dot(error, error, block)
        error_spectrum(transform, error, error_of(pair, which))
    score.gain = gain


@subroutine
def dot(first: Pointer, second: Pointer, count: int) -> float:
    """The inner product of two runs of samples, compiled once for all its callers."""
    return float(correlate.dot(first, second, count).real)


@subroutine
def subtract(pair: FilterPair, mic: Pointer, has_echo: bool, out: Pointer) -> None:
    """The microphone less the blended estimate, which is scaled down if the microphone does not hold it."""
    score, block = pair.score[0], pair.errors.shape[1]
    steady, quick = pointer(pair.errors, STEADY * block), pointer(pair.errors, QUICK * block)
    for i in range(block):
        out[i] = quick[i] - steady[i]
    score.lead = _BLEND_KEPT * score.lead + dot(quick, out, block)
    gap = dot(out, out, block)
    score.gap = _BLEND_KEPT * score.gap + gap
    score.chance = _BLEND_KEPT**2 * score.chance + gap * score.block_error
    blend = _share(score.lead + _FAVOUR * np.sqrt(score.chance), score.gap)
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
def adapt(pair: FilterPair, transform: Transform, inputs: Spectra, blocks: int, prunes: bool, scratch: Pointer) -> None:
    """Update both filters from their errors, and let the better one teach the other."""
    score, block = pair.score[0], transform.block
    quick = pointer(pair.errors, QUICK * block)
    score.steady = _ENERGY_KEPT * score.steady + score.block_error
    score.quick = _ENERGY_KEPT * score.quick + dot(quick, quick, block)
    for which in range(2):
        belief, change = belief_of(pair, which), pair.changes[which]
        if which == QUICK:
            change += kalman.alarm(score.own, score.own_estimate, score.quick, _CHANCE)
        kalman.update(belief, transform, inputs, error_of(pair, which), change, score.gain, scratch)
        constrain_in_turn(transform, belief.weights, len(pair.taps), blocks, _TURNS)
    if prunes and score.steady * (1 - _ENERGY_KEPT) < _WORKS * score.gauge.primary:
        for which in range(2):
            prune(belief_of(pair, which), block, blocks)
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


@inline
def tell_health(pair: FilterPair, out: Pointer) -> None:
    """Write HEALTH_SIGNS numbers from -1 to 1, which together tell a path that has moved from a near talker."""
    score = pair.score[0]
    out[0], out[1] = score.blend, score.scale
    out[2] = _contrast(score.quick, score.steady)
    out[3] = _contrast(score.block_error, score.block_mic)
    out[4] = _contrast(score.block_estimate, score.block_mic)
    out[5] = score.own / np.sqrt(score.own_estimate * score.quick) if score.own_estimate * score.quick > 0 else 0.0
    unexplained = score.block_estimate * score.block_error
    cross = (score.block_mic - score.block_estimate - score.block_error) / 2
    out[6] = min(max(cross / np.sqrt(unexplained), -1.0), 1.0) if unexplained > 0 else 0.0


@inline
def _contrast(first: float, second: float) -> float:
    return 2 * _share(first, first + second) - 1


@inline
def share_within(pair: FilterPair, first: int, last: int) -> float:
    """How much of the steady filter's energy lies in a range of partitions."""
    weights = belief_of(pair, STEADY).weights
    inside = whole = 0.0
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            values = spectrum(weights, reference, partition)
            energy = dot(values, values, 2 * weights.bins)
            inside, whole = inside + (energy if first <= partition < last else 0.0), whole + energy
    return _share(inside, whole)


@subroutine
def shift(pair: FilterPair, transform: Transform, samples: int, is_first: bool) -> None:
    """Move both paths earlier by so many samples, and doubt them: the echo is not where it was thought to be.

    After the first time only the quick one is doubted, so that a false alarm in double talk does no harm.
    """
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
        if is_first or which == QUICK:
            kalman.presume(belief, 0.0, _DOUBT * pair.score[0].gain)
