"""The step of each sample. With P the power in the delay line, the laws are

    CONSTANT     mu
    NORMALISED   mu / (P + eps)
    LEVELLED     mu / (P * (1 + r) * (1 + r / 500)),      r = taps * error power / (P * misalignment)
    STEADY       as LEVELLED, with P no less than its lasting peak: the step that LMS picks for itself

This is the step of a Kalman filter whose weights share one variance. The `misalignment` is their expected squared
distance from the truth, so r compares the error with the most that wrong weights could cause. While r is small this
is plain NLMS. As it grows, because a talker speaks or the reference fades, the weights hold.

The misalignment falls by what each tick teaches, so in steady noise the step falls as 1 / n and the weights come to
average the wanted signal out, where a constant step would follow it. It rises while the weights keep moving the
same way, or do worse than none would, which shows that the path has moved.

Levels are renewed every TICK samples of the stream, wherever calls end.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline, inline_as_written
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, Vector, head, inner, maximum, pointer, tiny, total

CONSTANT, NORMALISED, LEVELLED, STEADY = range(4)

TICK = 128  # samples; a multiple of every block length
_RECENT = 1 / 2  # weight of one tick in the recent levels: quick enough to follow a syllable
_LASTING = 1 / 32  # weight of one tick in the lasting levels
_SURPRISE = 10.0  # a primary sample this many times its recent power is noise until the next tick,
_SURGE = 8.0  # unless the reference has risen by that over this, as in a blink
_PAUSE = 0.3  # of the lasting error is presumed in a pause, or the next syllable would meet a full step
_KNEE = 500.0  # the r beyond which the step falls with its square
_FIT_KNEE = 50.0  # and a sample's weight in a least-squares fit
_FAINTEST = 1e-36  # a power whose inverse fits in float32
_WORSE = 1.25  # times the primary's power: no talker makes such an error, so the path has changed
_TOO_LOUD = 4.0  # times the primary's power, lastingly
_LEARNED = 0.3  # of what a Kalman filter learns from a sample: neighbouring delay lines are alike
_FEWEST_OCTAVES = math.log2(0.002)  # the least misalignment, over the path's gain: enough to keep tracking
_REVIEW_TAPS = 2  # the weights' heading is judged over this many lengths of the filter
# The misalignment moves in octaves, by the cosine between the weights' successive changes.
_CHANCE = 0.25  # a cosine that a few slow directions often reach
_RISE, _FALL = 5.0, 1.25  # for each unit of cosine above or below that
_DECAY = 0.125  # at every review
_PAST_ERROR = 3.0  # the most by which it may exceed what the error shows
_PAST_PRESUMED = 1.0  # its greatest rise past the path's gain: a few taps often agree by chance

_POWERS = np.dtype([(name, "f8") for name in ("reference", "primary", "estimate", "error")])
LEVELS = np.dtype(
    [
        ("elapsed", "i8"),  # samples into this tick
        ("ticks", "i8"),  # since the last review
        ("sums", _POWERS),  # over this tick so far
        ("recent", _POWERS),
        ("lasting", _POWERS),
        ("peak_reference", "f8"),
        ("agreement", "f8"),  # the running mean of that cosine
        ("octaves", "f8"),  # log2(misalignment / the path's presumed gain)
        ("certainty", "f8"),  # 1 / misalignment; 0 until both signals have been heard
    ]
)


class Step(NamedTuple):
    law: int
    mu: float
    eps: float = 0.0


@inline
def is_levelled(step: Step) -> bool:
    """Whether the step follows the levels, as every default one does."""
    return step.law >= LEVELLED


@inline
def noise_floor(levels: Any, taps: int, power: Vector, primary_power: Vector) -> Vector:
    """r * P, for a sample with this P and |d|^2, or for each in a block."""
    recent, lasting = levels.recent, levels.lasting
    per_power = _SURGE / (taps * recent.reference) if taps * recent.reference > _FAINTEST else 0.0
    surprise = maximum(primary_power - maximum(power * per_power, _SURPRISE) * recent.primary, 0)
    faded = recent.reference / lasting.reference if recent.reference < lasting.reference else 1.0
    return (surprise + max(recent.error, _PAUSE * faded * lasting.error)) * (taps * (levels.certainty or 1.0))


@inline_as_written
def steps(step: Step, levels: Any, taps: int, power: Vector, primary_power: Vector) -> Vector:
    """The step of a sample, or of each in a block, given the power in its delay line and its |d|^2."""
    if step.law == CONSTANT:
        return maximum(power - power, step.mu)
    if step.law == STEADY:
        power = maximum(power, taps * levels.peak_reference) * (1.0 if levels.certainty > 0 else 0.0)
    noise = noise_floor(levels, 0 if step.law == NORMALISED else taps, power, primary_power)
    # In this order nothing overflows, and an empty delay line gives a step of zero.
    return power / (power + noise * (1 / _KNEE) + tiny(power)) * (step.mu / (power + noise + step.eps + tiny(power)))


@inline
def fit_weight(levels: Any, taps: int, power: float, primary_power: float) -> float:
    """The weight of a sample in a least-squares fit: whole, until r passes the knee."""
    noise: float = noise_floor(levels, taps, power, primary_power) / _FIT_KNEE
    return 1.0 if noise <= power else (power / noise) ** 2


@inline
def observe_block(levels: Any, count: int, reference_power: Vector, d: Vector, y: Vector, e: Vector) -> None:
    """Take in the first `count` samples of a block. They must not cross a tick."""
    levels.sums.reference += total(head(reference_power, count))
    levels.sums.primary += total(head(inner(d, d), count))
    levels.sums.estimate += total(head(inner(y, y), count))
    levels.sums.error += total(head(inner(e, e), count))
    levels.elapsed += count


@inline
def observe(levels: Any, reference_power: float, d: complex, y: complex) -> None:
    """Take in one sample."""
    observe_powers(levels, reference_power, power_of(d), power_of(y), power_of(d - y))


@inline
def observe_powers(levels: Any, reference: float, primary: float, estimate: float, error: float) -> None:
    """Take in the powers of one sample."""
    levels.sums.reference += reference
    levels.sums.primary += primary
    levels.sums.estimate += estimate
    levels.sums.error += error
    levels.elapsed += 1


@inline
def review_is_due(levels: Any, taps: int) -> bool:
    """Whether `renew` is about to look at the weights."""
    return until_review(levels, taps) == 0


@inline
def until_review(levels: Any, taps: int) -> int:
    """The samples after which `renew` next looks at the weights."""
    samples: int = (max(0, (_REVIEW_TAPS * taps - 1) // TICK - levels.ticks) + 1) * TICK - levels.elapsed
    return samples


@inline
def scale_back(levels: Any, taps: int, weights: Pointer, size: int) -> None:
    """Weights whose estimate has become far louder than the primary would take long to unlearn, as after a change of
    gain. Bring them down to its level, as Speex resets its filter."""
    sums, lasting = levels.sums, levels.lasting
    is_too_loud = lasting.estimate > _TOO_LOUD * lasting.primary and sums.estimate > _TOO_LOUD * sums.primary
    if is_too_loud and review_is_due(levels, taps):  # only then are every kernel's weights up to date
        power = max(sums.primary / sums.estimate, lasting.primary / lasting.estimate)
        for k in range(size):
            weights[k] *= math.sqrt(power)
        sums.estimate, lasting.estimate = power * sums.estimate, power * lasting.estimate
        sums.error, levels.recent.error, lasting.error = sums.primary, levels.recent.primary, lasting.primary
        levels.octaves = 0.0


@inline
def renew(levels: Any, taps: int, weights: Pointer, trail: Pointer, size: int) -> None:
    """Renew the levels if a tick has ended. The weights are `size` real numbers, and their trail twice that."""
    if levels.elapsed < TICK:
        return
    if review_is_due(levels, taps):
        _review(levels, weights, trail, size)
    else:
        levels.ticks += 1
    sums, lasting = levels.sums, levels.lasting
    _anneal(levels, taps)
    _average(levels.recent, sums, _RECENT)
    _average(lasting, sums, _LASTING)
    sums.reference = sums.primary = sums.estimate = sums.error = 0.0
    levels.elapsed = 0
    levels.peak_reference = max(levels.peak_reference, lasting.reference)
    if lasting.reference > 0 and lasting.primary > 0:
        levels.certainty = 1 / max(_presumed_gain(levels) * math.exp2(levels.octaves), taps * _FAINTEST)


@inline
def _anneal(levels: Any, taps: int) -> None:
    sums = levels.sums
    if levels.octaves > _FEWEST_OCTAVES and levels.certainty > 0 and sums.reference > 0:
        taught = _LEARNED * TICK / taps * sums.reference / (sums.reference + sums.error * levels.certainty)
        levels.octaves = max(levels.octaves - math.log2(1 + taught), _FEWEST_OCTAVES)
    if sums.error > _WORSE * sums.primary and levels.recent.error > _WORSE * levels.recent.primary:
        levels.octaves = max(levels.octaves, -1.0)


@inline
def _average(means: Any, sums: Any, weight: float) -> None:
    means.reference += weight * (sums.reference / TICK - means.reference)
    means.primary += weight * (sums.primary / TICK - means.primary)
    means.estimate += weight * (sums.estimate / TICK - means.estimate)
    means.error += weight * (sums.error / TICK - means.error)


@inline
def _presumed_gain(levels: Any) -> float:
    """What the weights already show, or else all that the primary allows, up to unity."""
    lasting = levels.lasting
    gain: float = max(lasting.estimate / lasting.reference, min(1.0, lasting.primary / levels.peak_reference))
    return gain


@inline
def _review(levels: Any, weights: Pointer, trail: Pointer, size: int) -> None:
    """Move the misalignment by how well the weights' last two changes agree."""
    marks, changes = trail, pointer(trail, size)
    cross = now = before = 0.0
    for k in range(size):
        change, earlier = np.float64(weights[k] - marks[k]), np.float64(changes[k])
        cross, now, before = cross + change * earlier, now + change * change, before + earlier * earlier
        marks[k], changes[k] = weights[k], change
    levels.ticks = 0
    if levels.sums.reference == 0:
        return
    agreement = cross / math.sqrt(now * before) if now * before > 0 else 0.0
    levels.agreement = (levels.agreement + agreement) / 2
    beyond_chance = min(agreement, levels.agreement) - _CHANCE
    rise = beyond_chance * (_RISE if beyond_chance > 0 else _FALL) - _DECAY
    if now == 0:  # the step is lost in the weights' rounding, and must grow before it can be judged
        rise = _PAST_PRESUMED
    lasting = levels.lasting
    explains_all = lasting.error / lasting.reference / _presumed_gain(levels)  # if all the error were the weights'
    octaves = levels.octaves + (min(rise, _PAST_PRESUMED) if levels.octaves >= 0 else rise)
    if octaves > _FEWEST_OCTAVES:  # a settled filter is spared the logarithm
        octaves = min(octaves, _PAST_ERROR + math.log2(explains_all) if 0 < explains_all < math.inf else 0.0)
    levels.octaves = max(_FEWEST_OCTAVES, octaves)
