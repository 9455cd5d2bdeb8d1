"""The step of each sample: constant (LMS), normalised by the delay line's power (NLMS), or also by the noise.

With P the power in the delay line, the laws are

    CONSTANT     mu
    NORMALISED   mu / (P + eps)
    LEVELLED     mu / (P * (1 + 4 r) * (1 + r / 4)),      r = taps * error power / (P * path gain)
    STEADY       as LEVELLED, with P no less than its lasting peak: the step that LMS picks for itself

r is the ratio of the error to what the reference can put into the primary. While it is small this is plain
NLMS. As it grows, because a talker speaks or the reference fades, the step falls faster than the noise on
the weights rises, so that they hold. Levels are renewed every TICK samples of the stream, wherever calls end.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inline
from .scalars import power_of
from .simd import Vector, head, inner, maximum, tiny, total

CONSTANT, NORMALISED, LEVELLED, STEADY = range(4)

TICK = 128  # samples; a multiple of every block length
_RECENT = 1 / 2  # weight of one tick in the recent levels: quick enough to follow a syllable
_LASTING = 1 / 32  # weight of one tick in the lasting levels: long enough to tell correlation from chance
_SURPRISE = 10.0  # a primary sample this many times its recent power is noise until the next tick
_PRESUMED_SHARE = 0.25  # of the primary's power, presumed due to the reference before any is explained
_LEAST_SHARE = 1e-3  # presumed even when that implies a path with gain, so that learning can start

_POWERS = np.dtype([(name, "f8") for name in ("reference", "primary", "estimate", "cross", "error")])
LEVELS = np.dtype(
    [
        ("elapsed", "i8"),  # samples into this tick
        ("sums", _POWERS),  # over this tick so far
        ("lasting", _POWERS),
        ("recent_primary", "f8"),
        ("recent_error", "f8"),
        ("peak_reference", "f8"),
        ("inverse_gain", "f8"),  # 1 / the path's gain in power; 0 until there is an estimate
    ]
)


class Step(NamedTuple):
    law: int
    mu: float
    eps: float = 0.0


@inline
def steps(step: Step, levels: Any, taps: int, power: Vector, primary_power: Vector) -> Vector:
    """The step of a sample, or of each in a block, given the power in its delay line and its |d|^2."""
    if step.law == CONSTANT:
        return maximum(power - power, step.mu)
    if step.law == STEADY:
        power = maximum(power, taps * levels.peak_reference / TICK)
    surprise = maximum(primary_power - _SURPRISE * levels.recent_primary, 0)
    weight = 0.0 if step.law == NORMALISED else taps * (levels.inverse_gain or 1.0)
    noise = (surprise + levels.recent_error) * weight
    # In this order nothing overflows, and an empty delay line gives a step of zero.
    return power / (power + noise * 0.25 + tiny(power)) * (step.mu / (power + noise * 4 + step.eps + tiny(power)))


@inline
def observe_block(levels: Any, count: int, reference_power: Vector, d: Vector, y: Vector, e: Vector) -> None:
    """Take in the first `count` samples of a block. They must not cross a tick."""
    sums = levels.sums
    sums.reference += total(head(reference_power, count))
    sums.primary += total(head(inner(d, d), count))
    sums.estimate += total(head(inner(y, y), count))
    sums.cross += total(head(inner(d, y), count))
    sums.error += total(head(inner(e, e), count))
    levels.elapsed += count
    if levels.elapsed == TICK:
        _renew(levels)


@inline
def observe(levels: Any, reference_power: float, d: complex, y: complex) -> None:
    """Take in one sample."""
    sums = levels.sums
    sums.reference += reference_power
    sums.primary += power_of(d)
    sums.estimate += power_of(y)
    sums.cross += (d * y.conjugate()).real
    sums.error += power_of(d - y)
    levels.elapsed += 1
    if levels.elapsed == TICK:
        _renew(levels)


@inline
def _renew(levels: Any) -> None:
    sums, lasting = levels.sums, levels.lasting
    levels.recent_primary += _RECENT * (sums.primary / TICK - levels.recent_primary)
    levels.recent_error += _RECENT * (sums.error / TICK - levels.recent_error)
    lasting.reference += _LASTING * (sums.reference - lasting.reference)
    lasting.primary += _LASTING * (sums.primary - lasting.primary)
    lasting.estimate += _LASTING * (sums.estimate - lasting.estimate)
    lasting.cross += _LASTING * (sums.cross - lasting.cross)
    levels.peak_reference = max(levels.peak_reference, lasting.reference)
    sums.reference = sums.primary = sums.estimate = sums.cross = sums.error = 0.0
    levels.elapsed = 0
    if lasting.reference > 0 and lasting.primary > 0:
        levels.inverse_gain = 1 / _path_gain(lasting, levels.peak_reference)


@inline
def _path_gain(lasting: Any, peak_reference: float) -> float:
    """The greatest gain for which there is a reason: a presumption, the weights, or their correlation."""
    ceiling = lasting.primary / peak_reference
    presumed = max(min(1.0, _PRESUMED_SHARE * ceiling), _LEAST_SHARE * ceiling)
    coherence = lasting.cross / lasting.primary * lasting.cross / lasting.estimate if lasting.estimate > 0 else 0.0
    explained = max(lasting.estimate, coherence**2 * lasting.primary)  # squared, to discount chance
    return max(presumed, explained / lasting.reference)
