"""The Kalman update of a partitioned filter, with a diagonal covariance (Enzner and Vary; Kuech, Mabande and Enzner).

Each weight has an uncertainty P, and in each bin

    S  = max(|X|^2, leakage of the least |X|^2 of any partition)
    R  = leakage of the sum over partitions of P * S      the error that the uncertainty accounts for
    W += g * P * conj(X) * E / (R + N)                    N follows the recent power of E, which a talker raises
    P  = (1 - q) * P * (1 - c * P * |X|^2 / (R + N)) + q * |W|^2,        g = |X|^2 / S

so the step is large while the weights are uncertain, and small while the primary holds something else.
The starting P follows the signals' levels: see `replace_prior`.

The papers take the bins to be independent, and have no leakage. But E and the taps each fill half a frame, so a
strong bin spills into the others. With a tone for input, the spill passes for news in bins that hold nothing else.
Their steps stay large, the constraint carries them back to the tone's bin at any phase, and the filter diverges.
Counting the leakage in R and S bounds those steps by the tone's own, and g keeps such bins ready to learn.
"""

from typing import Any, NamedTuple

from ..compiler.jit import inline, subroutine
from ..compiler.runs import clear
from ..compiler.simd import Pointer, fma, lanes, like, load, maximum, minimum, move, pointer, store, tiny, zeros
from ..dsp.partitioned import (
    Spectra,
    Transform,
    correlation_at,
    load_bins,
    power_at,
    renew_noise,
    spectrum,
    spread_leakage,
    store_bins,
)
from . import path_gain

ROWS = 3  # of bins, that a filter keeps: N, R, and the mean |W|^2 of a partition
_CAUTION = 0.8  # N, over the recent power of E, some of which R already counts
_LEARNED = 0.5  # c: half of each frame is new
_SHARED = 0.08  # of the process noise is spread over all partitions, since a path may grow where it had nothing
_UNSEEN = 1e-3  # of the prior keeps arriving as process noise, so that weights of zero can still move
_HEADROOM = 10.0  # the prior, over the gain guessed: one too small costs far more than one too large
_MOST_PROCESS_NOISE = 0.5  # q, when the whole error is the filter's own estimate
_HYSTERESIS = 2.0  # the prior is revised when the guess has moved by this factor


class Posterior(NamedTuple):
    """The mean and variance of the path, given the signals so far."""

    weights: Spectra
    uncertainty: Pointer  # [references, partitions, bins]
    rows: Pointer  # [ROWS, bins]
    tail: float  # the prior at the end of the path, relative to its start


@inline
def uncertainty_of(posterior: Posterior, reference: int, partition: int) -> Pointer:
    """The row of P of one partition."""
    return pointer(
        posterior.uncertainty, (reference * posterior.weights.partitions + partition) * posterior.weights.bins
    )


@inline
def expected_error(posterior: Posterior) -> Pointer:
    """The row of R, as of the last update."""
    return pointer(posterior.rows, posterior.weights.bins)


@inline
def prior_of(posterior: Posterior, gain: float, partition: int) -> float:
    """The uncertainty of a partition of which nothing is known but the path's gain."""
    partitions = posterior.weights.partitions
    shape = posterior.tail ** (partition / partitions)
    prior: float = _HEADROOM * gain * shape / partitions
    return prior


@inline
def revised_gain(gauge: Any, presumed: float) -> float:
    """The gain to presume from now on."""
    guess = path_gain.gain(gauge)
    falls = guess * _HYSTERESIS < presumed and not path_gain.is_explained(gauge)
    return guess if falls or guess > presumed * _HYSTERESIS else presumed


@inline
def added_process_noise(cross: float, estimate: float, error: float, chance: float) -> float:
    """What to add to q, given recent sums of e * y, y * y and e * e.

    A talker correlates with the estimate only by `chance`, but the error of a path that has moved does more.
    """
    coherence = min(cross / estimate * cross / error, 1.0) if estimate > 0 and error > 0 else 0.0
    return _MOST_PROCESS_NOISE * max(coherence - chance, 0.0)


@subroutine
def replace_prior(posterior: Posterior, old_gain: float, gain: float) -> None:
    """Exchange the prior. A lower one takes back what was learned on little evidence, as Bayes' rule says.

    That matters when a reference starts as faint noise: the weights then fit the primary's noise at a huge gain.
    """
    weights, bins = posterior.weights, posterior.weights.bins
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            w, p = spectrum(weights, reference, partition), uncertainty_of(posterior, reference, partition)
            prior = prior_of(posterior, gain, partition)
            for k in range(bins):
                if old_gain == 0:
                    p[k] = prior
                elif gain > old_gain:
                    p[k] = min(p[k] * gain / old_gain, max(p[k], prior))
                else:
                    kept = 1 / (1 + p[k] / prior * (1 - gain / old_gain))
                    p[k], w[k], w[bins + k] = kept * p[k], kept * w[k], kept * w[bins + k]


@subroutine
def update(
    posterior: Posterior,
    transform: Transform,
    inputs: Spectra,
    error: Pointer,
    change: float,
    gain: float,
    scratch: Pointer,
) -> None:
    """Learn from E. `change` is q, `gain` the one presumed, and `scratch` three rows: `find_floor` fills the first.

    `error` is left holding E / (R + N).
    """
    weights, bins, v = posterior.weights, posterior.weights.bins, zeros(error, 1)
    floor, learning, arriving = scratch, pointer(scratch, bins), pointer(scratch, 2 * bins)
    mean_power = pointer(posterior.rows, 2 * bins)
    _expect_error(posterior, inputs, floor)
    _weigh_error(posterior, transform, error, _LEARNED * (1 - change), learning)
    count = weights.references * weights.partitions
    for k in range(0, bins, lanes(v)):
        store(arriving, k, change * (_SHARED * load(mean_power, k, v) + _UNSEEN * gain / weights.partitions))
    clear(mean_power, bins)
    kept, own, share = like(error[0], 1 - change), like(error[0], change * (1 - _SHARED)), like(error[0], 1 / count)
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            w, x = spectrum(weights, reference, partition), spectrum(inputs, reference, partition)
            uncertainty = uncertainty_of(posterior, reference, partition)
            for k in range(0, bins, lanes(v)):
                p = load(uncertainty, k, v)
                real, imaginary = load_bins(w, bins, k)
                step_real, step_imaginary = correlation_at(x, error, bins, k)
                heard = power_at(x, bins, k)
                counted = maximum(heard, load(floor, k, v))
                gated = p * (heard / (counted + tiny(v)))
                real, imaginary = fma(gated, step_real, real), fma(gated, step_imaginary, imaginary)
                power = fma(real, real, imaginary * imaginary)
                left = kept - p * heard * load(learning, k, v)
                store_bins(w, bins, k, real, imaginary)
                store(uncertainty, k, fma(p, left, fma(own, power, load(arriving, k, v))))
                store(mean_power, k, fma(share, power, load(mean_power, k, v)))


@inline
def find_floor(transform: Transform, inputs: Spectra, floor: Pointer) -> None:
    """The least S, with a spare row after it. Only what lasts through all the partitions counts, and no voice does."""
    bins, v = inputs.bins, zeros(floor, 1)
    for k in range(0, bins, lanes(v)):
        lasting = v
        for reference in range(inputs.references):
            least = power_at(spectrum(inputs, reference, 0), bins, k)
            for partition in range(1, inputs.partitions):
                least = minimum(least, power_at(spectrum(inputs, reference, partition), bins, k))
            lasting = lasting + least
        store(floor, k, lasting * (1 / inputs.references))
    spread_leakage(transform, floor, 2)  # once into E, and once by the constraint


@inline
def _expect_error(posterior: Posterior, inputs: Spectra, floor: Pointer) -> None:
    """Renew R, as it is before its leakage."""
    bins, v, expected = inputs.bins, zeros(floor, 1), expected_error(posterior)
    clear(expected, bins)
    for reference in range(posterior.weights.references):
        for partition in range(posterior.weights.partitions):
            x, p = spectrum(inputs, reference, partition), uncertainty_of(posterior, reference, partition)
            for k in range(0, bins, lanes(v)):
                power = maximum(power_at(x, bins, k), load(floor, k, v))
                store(expected, k, fma(load(p, k, v), power, load(expected, k, v)))


@inline
def _weigh_error(posterior: Posterior, transform: Transform, error: Pointer, learned: float, learning: Pointer) -> None:
    """Renew N, divide E by R + N, and leave learned / (R + N) in `learning`, which has a spare row after it."""
    bins, v, noise, expected = transform.bins, zeros(error, 1), posterior.rows, expected_error(posterior)
    move(learning, expected, bins)
    spread_leakage(transform, learning, 1)
    for k in range(0, bins, lanes(v)):
        spread = maximum(load(learning, k, v), 0.5 * load(expected, k, v))  # half stays, whatever the rounding
        inverse = 1 / maximum(spread + _CAUTION * renew_noise(noise, error, bins, k), tiny(v))
        real, imaginary = load_bins(error, bins, k)
        store_bins(error, bins, k, inverse * real, inverse * imaginary)
        store(learning, k, learned * inverse)
