"""Two Kalman filters on one echo: a steady one that cancels deeply, and a quick one that recovers from a change.

Whichever is clearly better hands its weights to the other, as in the two echo path models of Ochiai, Araseki and
Ogihara (1977). The estimate is their convex combination, with the share that has lately left the least error:

    y = a * y_steady + (1 - a) * y_quick,       a = <e_quick, e_quick - e_steady> / |e_quick - e_steady|^2
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.elementary import HALF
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
from .report import contrast, correlation, note_energies

STEADY, QUICK = range(2)
_TAIL = 0.004  # of the prior: an aligned echo is strongest at the start
_TURNS = 5  # partitions of each filter constrained in a block, beside the first
_BLEND_KEPT = 0.95  # each block, of the sums that set the blend
_FAVOUR = 0.6  # the correlation that a near talker gives a block by chance, which must not count for the quick filter
_ENERGY_KEPT = 0.95  # each block, of the energies that compare the filters
_QUICK_WINS = 0.7  # with this share of the steady filter's error
_STEADY_WINS = 0.5  # with this share of the quick filter's
_INHERITED = 0.3  # of the quick filter's uncertainty goes with its weights
_CHANCE = 0.004  # coherence of error and estimate that the quick filter ignores: it can afford false alarms
_WORKS = 0.4  # filters that leave less than this share of the microphone are pruned
_RESTORED = 0.75  # of the prior comes back when the delay jumps

SCORE = np.dtype(
    [
        *((name, "f8") for name in ("steady", "quick")),  # recent energies of the errors
        *((name, "f8") for name in ("numerator", "denominator", "variance")),  # of a; the numerator's, by chance
        *((name, "f8") for name in ("quick_cross", "quick_estimate")),  # recent sums of e * y and y * y
        *((name, "f8") for name in ("block_mic", "block_estimate", "block_error")),  # energies; of the steady filter
        ("blend", "f8"),  # the steady filter's share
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
def posterior_of(pair: FilterPair, which: int) -> kalman.Posterior:
    """One of the filters."""
    _, references, partitions, _, bins = pair.weights.shape
    size = references * partitions * bins
    weights = Spectra(pointer(pair.weights, which * 2 * size), references, partitions, partitions, 0, bins)
    rows = pointer(pair.rows, which * kalman.ROWS * bins)
    return kalman.Posterior(weights, pointer(pair.uncertainty, which * size), rows, _TAIL)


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
        posterior, error = posterior_of(pair, which), pointer(pair.errors, which * block)
        if gain != score.gain:
            kalman.replace_prior(posterior, score.gain, gain)
        estimate = convolve(transform, posterior.weights, inputs, error_of(pair, which))
        for i in range(block):
            error[i] = mic[i] - estimate[i]
        if which == QUICK:
            score.quick_cross = _ENERGY_KEPT * score.quick_cross + dot(error, estimate, block)
            score.quick_estimate = _ENERGY_KEPT * score.quick_estimate + dot(estimate, estimate, block)
        else:
            score.block_estimate, score.block_error = dot(estimate, estimate, block), dot(error, error, block)
        error_spectrum(transform, error, error_of(pair, which))
    score.gain = gain


@subroutine
def dot(first: Pointer, second: Pointer, count: int) -> float:
    """The inner product of two runs of samples, compiled once for all its callers."""
    return float(correlate.dot(first, second, count).real)


@subroutine
def blend(pair: FilterPair, mic: Pointer, out: Pointer) -> None:
    """The convex combination of the two estimates that has lately left least."""
    score, block = pair.score[0], pair.errors.shape[1]
    steady, quick = pointer(pair.errors, STEADY * block), pointer(pair.errors, QUICK * block)
    for i in range(block):
        out[i] = quick[i] - steady[i]
    score.numerator = _BLEND_KEPT * score.numerator + dot(quick, out, block)
    difference = dot(out, out, block)
    score.denominator = _BLEND_KEPT * score.denominator + difference
    score.variance = _BLEND_KEPT**2 * score.variance + difference * score.block_error
    share = _share(score.numerator + _FAVOUR * np.sqrt(score.variance), score.denominator)
    first, slope = np.float32(score.blend), np.float32((share - score.blend) / block)
    for i in range(block):
        out[i] = mic[i] - quick[i] + (first + slope * np.float32(i + 1)) * out[i]
    score.blend = share


@inline
def _share(part: float, whole: float) -> float:
    return min(max(part / whole, 0.0), 1.0) if whole > 0 else 0.0


@subroutine
def adapt(pair: FilterPair, transform: Transform, inputs: Spectra, blocks: int, prunes: bool, scratch: Pointer) -> None:
    """Update both filters from their errors, and let the better one teach the other."""
    score, block = pair.score[0], transform.block
    quick = pointer(pair.errors, QUICK * block)
    score.steady = _ENERGY_KEPT * score.steady + score.block_error
    score.quick = _ENERGY_KEPT * score.quick + dot(quick, quick, block)
    kalman.find_floor(transform, inputs, scratch)
    for which in range(2):
        posterior, change = posterior_of(pair, which), pair.changes[which]
        if which == QUICK:
            change += kalman.added_process_noise(score.quick_cross, score.quick_estimate, score.quick, _CHANCE)
        kalman.update(posterior, transform, inputs, error_of(pair, which), change, score.gain, scratch)
        constrain_in_turn(transform, posterior.weights, len(pair.taps), blocks, _TURNS)
    if prunes and score.steady * (1 - _ENERGY_KEPT) < _WORKS * score.gauge.primary:
        for which in range(2):
            prune(posterior_of(pair, which), block, blocks)
    _hand_over(pair, score)


@inline
def _hand_over(pair: FilterPair, score: Any) -> None:
    steady, quick, size = posterior_of(pair, STEADY), posterior_of(pair, QUICK), pair.uncertainty.size // 2
    if score.quick < _QUICK_WINS * score.steady:
        move(steady.weights.first, quick.weights.first, 2 * size)
        for k in range(size):
            steady.uncertainty[k] = max(steady.uncertainty[k], np.float32(_INHERITED) * quick.uncertainty[k])
        score.steady = score.quick
    elif score.steady < _STEADY_WINS * score.quick:
        move(quick.weights.first, steady.weights.first, 2 * size)
        score.quick = score.steady


@inline
def describe(pair: FilterPair, residual: Pointer, status: Any) -> None:
    """Fill in a block's part of the report."""
    score, bins = pair.score[0], pair.rows.shape[2]
    for which in range(2):
        expected = kalman.expected_error(posterior_of(pair, which))
        for k in range(bins):
            residual[which * bins + k] = HALF * expected[k]  # the error fills half a frame
    status.steady_share = score.blend
    status.quick_error = contrast(score.quick, score.steady)
    status.recent_correlation = correlation(score.quick_cross, score.quick_estimate, score.quick)
    note_energies(status, score.block_mic, score.block_estimate, score.block_error)


@inline
def share_within(pair: FilterPair, first: int, last: int) -> float:
    """How much of the steady filter's energy lies in a range of partitions."""
    weights = posterior_of(pair, STEADY).weights
    inside = whole = 0.0
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            values = spectrum(weights, reference, partition)
            energy = dot(values, values, 2 * weights.bins)
            inside, whole = inside + (energy if first <= partition < last else 0.0), whole + energy
    return _share(inside, whole)


@subroutine
def shift(pair: FilterPair, transform: Transform, samples: int, is_first: bool) -> None:
    """Move both paths earlier by so many samples, and raise their uncertainty, since the echo has moved.

    After the first time only the quick one's is raised, so that a false alarm in double talk does no harm.
    """
    block, taps = transform.block, len(pair.taps)
    for which in range(2):
        posterior = posterior_of(pair, which)
        weights = posterior.weights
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
            kalman.replace_prior(posterior, 0.0, _RESTORED * pair.score[0].gain)
