"""The rule for every canceller: subtract only what has proved itself, and never make the output far louder.

A canceller offers up to 15 estimates y[k] of the interference, each made before its filter saw the sample. y[0] is
zero, so subtracting nothing competes with them. They are mixed by their recent errors e[k] = d - y[k], as in
prediction with expert advice:

    regret[k] += |e[k]|^2 / noise, counted from the best        which estimate is best?
    excess[k] += |whitened e[k]|^2 / its noise, less y[0]'s     is it better than nothing, or only lucky?
    share[k]   = exp(-(regret[k] + max(excess[k], 0) + penalty[k]) / temperature), normalised
    out        = d - sum over k of share[k] * y[k]

`noise` is the power that the best estimate leaves just now, so pauses in the wanted signal count most. A slow signal
is like its own past, so a filter can lower its plain error by following it. Whitening takes that gain away.
An agile filter, which can follow best, must also beat the other estimates on whitened errors.
Both sums fade, and are bounded: the bound is the most harm that an estimate can do once it stops helping.

Shares are renewed every tick, and at once when the output would reach a new peak. There is no latency, and the
result does not depend on how a stream is cut into calls.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.elementary import ONE, TINY, ZERO, Single, exp2
from ..compiler.fields import get, put
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.scalars import power_of
from ..compiler.simd import (
    Pointer,
    Vector,
    above,
    greatest,
    inner,
    lane,
    like,
    load,
    maximum,
    minimum,
    pointer,
    store,
    total,
)

CANDIDATES = 16  # the first is always zero
LOUDEST = 1.5  # times the primary's recent peak. A sample that would come out louder is left as it was
MEMORY = 2**14  # samples, by default

_TICK = 32  # samples
_SHORT_SHARE = 1 / 8  # of the memory: the time for which peaks and the usual noise last
# Evidence is counted in samples of noise.
_TEMPERATURE = 8.0
_BOUND, _YOUNG_BOUND = 1024, 128  # it grows with age, since a young filter soon outgrows its mistakes
_DEEPEST_PROOF = np.float32(16 * _BOUND)  # of the excess, so that a chance run does not undo it. Regret withdraws
_PROOF = 8.0  # the least penalty
_WHITE_WEIGHT, _WHITE_PROOF = np.float32(4), np.float32(16)  # whitened errors are independent, so they count for more
_VETO = np.float32(16)  # and for an agile estimate, they outweigh the plain ones
_ALIKE_LEAST, _ALIKE_MOST = 16.0, 320.0  # errors that stay alike for more samples than the first count for less
_MOST_LEVERAGE = 3.0  # errors count by the reference's power over its usual one, up to this
_TELLING = np.float32(4)  # estimates that differ by 1 / this of the noise are full evidence
_NEGLIGIBLE = np.float32(math.exp(-_PROOF / _TEMPERATURE))  # so what does no better than nothing gets no share
_QUIETEST = np.float32(0.1)  # of the usual noise: an estimate must not win on pauses alone
_OFFSET_RATE = np.float32(1 / 512)  # errors are judged without their offset and drift
_MOST = np.float32(1e37)  # an estimate that is not finite counts as having this much error

_NOISE = np.dtype([("recent", np.float32), ("usual", np.float32)])
_SCORE = np.dtype(
    [
        *((name, np.float32, CANDIDATES) for name in ("energy", "steps")),  # of e and of e(n) - e(n - 1), in this tick
        *(
            (name, np.float32, CANDIDATES)
            for name in ("regret", "excess", "penalty", "agile", "share", "slope", "target")
        ),
        *((name, np.int64) for name in ("filled", "age", "memory")),  # samples
        *((name, np.float32) for name in ("primary_peak", "output_peak", "output_energy", "output_steps")),  # powers
        *((name, np.float32) for name in ("heard", "usually_heard")),  # of the reference: in this tick, and its power
        *((name, _NOISE) for name in ("noise", "white_noise")),
    ]
)
_SINGLE_GAINS = np.pad(np.array([0, 1, 0.5], np.float32), (0, CANDIDATES - 3))  # at which a lone estimate is tried


class Guard(NamedTuple):
    """The state for one channel."""

    score: Array  # one record
    past: Array  # [2, CANDIDATES]: the running mean of each error, and its last sample about that


def new_guard(
    memory: int = MEMORY,
    *,
    penalties: Sequence[float] = (0, 2),
    agile: Sequence[bool] = (),
    dtype: DTypeLike = np.float32,
) -> Guard:
    """A guard that subtracts nothing yet, for float32 or complex64. About a second is a good `memory` for sound.

    For `step`, give each estimate after the zero a penalty: the further evidence that it needs, since it has more
    ways to be lucky. The candidates beyond those must be zero. Estimates marked `agile` come from filters that
    can follow the wanted signal, so their whitened errors must beat the best of the others, and not only zero.
    """
    score = np.zeros(1, _SCORE)
    score["memory"] = max(memory, round(2 * _TICK / _SHORT_SHARE))
    score["penalty"][0, 1:] = _MOST
    score["penalty"][0, 1 : 1 + len(penalties)] = np.add(penalties, _PROOF)
    score["agile"][0, 1 : 1 + len(agile)] = agile
    score["share"][0, 0] = score["target"][0, 0] = 1
    return Guard(score, aligned_zeros((2, CANDIDATES), dtype))


@kernel
def leader(guard: Guard) -> int:
    """The candidate that has the greatest share."""
    shares, best = guard.score[0].target, 0
    for k in range(CANDIDATES):
        best = k if shares[k] > shares[best] else best
    return best


def lower_errors(guard: Guard, amounts: Array) -> None:
    """From now on each candidate's error is lower by a constant, which is no news of how good it is."""
    guard.past[0] -= amounts


@subroutine
def subtract(guard: Guard, primary: Pointer, estimate: Pointer, out: Pointer, count: int) -> float:
    """For a kernel with one estimate: out = primary - gain * estimate. Returns the gain now, from 0 to 1.

    `out` may be either input.
    """
    score = guard.score[0]
    gains = load(_SINGLE_GAINS, 0, get(score.share))
    for n in range(count):
        out[n] = primary[n] - step(guard, primary[n], estimate[n] * gains, ONE)
    return float(total(get(score.target) * gains))


@kernel
def subtract_all(guard: Guard, primary: Array, estimate: Array, out: Array) -> float:
    """`subtract`, from Python, on contiguous arrays."""
    mode = flush_denormals()
    gain = subtract(guard, pointer(primary, 0), pointer(estimate, 0), pointer(out, 0), len(primary))
    restore_denormals(mode)
    return gain


@inline
def step(guard: Guard, d: complex, candidates: Vector, heard: Single) -> complex:
    """What to subtract from one sample, given CANDIDATES estimates of it and the reference's power there."""
    score, offsets = guard.score[0], load(guard.past, 0, candidates)
    errors = d - candidates - offsets
    steps = errors - load(guard.past, CANDIDATES, candidates)
    store(guard.past, 0, offsets + _OFFSET_RATE * errors)
    store(guard.past, CANDIDATES, errors)
    put(get(score.energy) + inner(errors, errors), score.energy)
    put(get(score.steps) + inner(steps, steps), score.steps)
    put(get(score.share) + get(score.slope), score.share)
    score.filled, score.heard = score.filled + 1, score.heard + heard
    score.primary_peak = max(score.primary_peak, power_of(d))
    y: complex = total(get(score.share) * candidates)
    if not power_of(d - y) <= score.output_peak:
        _renew(guard, True)
        y = total(get(score.share) * candidates)
        if not power_of(d - y) <= LOUDEST**2 * score.primary_peak:
            y = like(y, 0)
        score.output_peak = max(score.output_peak, power_of(d - y))
    elif score.filled == _TICK:
        _renew(guard, False)
    return y


@inline
def start_over(guard: Guard) -> None:
    """The path has changed, so let new evidence count as it does early in a stream."""
    guard.score[0].age = min(guard.score[0].age, 8 * _TICK)


@subroutine
def _renew(guard: Guard, at_once: bool) -> None:
    """Score the samples since the last time, and head for the new shares."""
    score = guard.score[0]
    score.age += score.filled
    _weigh(score, _energies(guard), minimum(get(score.steps), _MOST))
    put(get(score.target), score.share)
    _share_out(score)
    if at_once:
        put(get(score.target), score.share)
    put((get(score.target) - get(score.share)) * (1 / _TICK), score.slope)
    put(ZERO, score.energy)
    put(ZERO, score.steps)
    kept = ONE - np.float32(score.filled / (_SHORT_SHARE * score.memory))
    score.primary_peak *= kept
    score.output_peak = min(score.output_peak * kept, LOUDEST**2 * score.primary_peak)
    score.filled, score.heard = 0, ZERO


@inline
def _energies(guard: Guard) -> Vector:
    """Of each error. An offset counts only as far as it threatens the limit on loudness."""
    score = guard.score[0]
    energies = get(score.energy)
    if not total(energies) < _MOST:
        for k in range(CANDIDATES):
            if not score.energy[k] < _MOST:
                guard.past[0, k] = guard.past[1, k] = 0
    offsets = load(guard.past, 0, energies)
    powers = inner(offsets, offsets)
    harmless = (math.sqrt(lane(powers, 0)) + (LOUDEST - 1) * math.sqrt(score.primary_peak)) ** 2
    return minimum(energies + np.float32(score.filled) * maximum(powers - harmless, ZERO), _MOST)


@inline
def _weigh(score: Any, energies: Vector, steps: Vector) -> None:
    """Add a tick to the regret and the excess."""
    count = np.float32(score.filled)
    rate = count / np.float32(min(_SHORT_SHARE * score.memory, score.age))
    score.output_energy += rate * (total(get(score.share) * energies) / count - score.output_energy)
    score.output_steps += rate * (total(get(score.share) * steps) / count - score.output_steps)
    # One less the output's correlation from sample to sample. Errors stay alike for 2 / gap samples.
    gap = min(score.output_steps / (score.output_energy + score.output_energy + TINY), ONE)
    whitened = (gap * gap) * energies + (ONE - gap) * steps  # the energy of e(n) - (1 - gap) * e(n - 1)
    worth = min(max(gap * (_ALIKE_LEAST / 2), _ALIKE_LEAST / _ALIKE_MOST), 1.0)
    # Between blinks an eye channel holds only the brain, and what cancels that best would mangle the next blink.
    score.usually_heard += (score.heard - count * score.usually_heard) / np.float32(min(score.age, score.memory))
    worth *= min(score.heard / (count * score.usually_heard + TINY), _MOST_LEVERAGE)
    losses = (energies - _least(energies)) * (worth / _noise(score, score.noise, energies, rate))
    excess = (whitened - _baselines(score, whitened)) * (
        _WHITE_WEIGHT / _noise(score, score.white_noise, whitened, rate)
    )
    # An artefact may come once a minute, so the past fades only as new evidence comes.
    kept = ONE - min(count, _TELLING * greatest(losses)) / np.float32(min(score.age + _TICK, score.memory))
    bound = np.float32(min(_BOUND, _YOUNG_BOUND + score.age // 8))
    regret = kept * get(score.regret) + losses
    regret = regret - _least(regret + get(score.agile) * _unproven(score))  # the rest must not all tie at the bound
    put(minimum(maximum(regret, ZERO), bound), score.regret)
    put(maximum(minimum(kept * get(score.excess) + excess, bound / 2), -_DEEPEST_PROOF), score.excess)


@inline
def _baselines(score: Any, whitened: Vector) -> Vector:
    """The whitened error that each estimate must beat."""
    costs = get(score.regret) + get(score.penalty) + _MOST * get(score.agile)
    best = greatest((ONE - above(costs, _least(costs))) * whitened)
    return best * get(score.agile) + lane(whitened, 0) * (ONE - get(score.agile))


@inline
def _noise(score: Any, noise: Any, energies: Vector, rate: Single) -> Single:
    """The power that the best estimate leaves. On the first few samples, one is right by chance."""
    count, left = np.float32(score.filled), _least(energies) if score.age > _TICK else lane(energies, 0)
    noise.usual += rate * (left / count - noise.usual)
    noise.recent += (left - count * noise.recent) / np.float32(min(score.filled + _TICK, score.age))
    return max(noise.recent, _QUIETEST * noise.usual, TINY)


@inline
def _unproven(score: Any) -> Vector:
    """What each estimate lacks of proof on whitened errors."""
    penalty, agile = get(score.penalty), get(score.agile)
    needed = _WHITE_PROOF * above(penalty, ZERO) + agile * penalty
    return maximum(get(score.excess) + needed, ZERO) * (ONE + _VETO * agile)


@inline
def _share_out(score: Any) -> None:
    costs = get(score.regret) + _unproven(score) + get(score.penalty)
    put((_least(costs) - costs) * (math.log2(math.e) / _TEMPERATURE), score.target)
    for k in range(CANDIDATES):
        score.target[k] = max(exp2(score.target[k]) - _NEGLIGIBLE, ZERO)
    put(get(score.target) / total(get(score.target)), score.target)


@inline
def _least(values: Vector) -> float:
    least: float = -greatest(ZERO - values)
    return least
