"""The rule for every canceller: subtract only what has proved itself, and never make the output far louder.

A canceller offers up to 15 estimates of the interference, each made before its filter saw the sample. Subtracting
nothing competes with them. They are mixed by their recent errors, as in prediction with expert advice:

    regret[k] <- regret[k] * (1 - 1 / memory) + |d - y[k]|^2 / noise,   less the least of them, and bounded
    share[k]   = exp(-(regret[k] + penalty[k]) / (2 * correlation)), normalised
    out        = d - sum over k of share[k] * y[k]

`noise` is the power that the best estimate leaves just now, so pauses in the wanted signal count most. The penalty
is the evidence that an estimate needs before any of it is subtracted. The bound is the most harm that one can do
once it stops helping. Shares are renewed every tick, and at once when the output would reach a new peak.

There is no latency, and the result does not depend on how a stream is cut into calls.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.elementary import ONE, TINY, ZERO, exp2
from ..compiler.fields import get, put
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, Vector, greatest, inner, lane, like, load, maximum, minimum, pointer, store, total

CANDIDATES = 16  # the first is always zero
LOUDEST = 1.5  # times the primary's recent peak. A sample that would come out louder is left as it was
MEMORY = 2**14  # samples, by default

_TICK = 32  # samples
_CORRELATION = 4.0  # samples over which errors are taken to be alike: few signals are white
_PROOF, _PROOF_PER_RANK = 16.0, 1.0  # the penalty, in samples of noise. Of two equals, the earlier one is preferred
_SHORT_SHARE = 1 / 8  # of the memory: the bound on regret, and the time for which peaks and the usual noise last
_TELLING = np.float32(4)  # estimates that differ by 1 / this of the noise count as full evidence
_QUIETEST = 0.1  # of the usual noise: an estimate must not win on pauses alone
_NEGLIGIBLE = np.float32(math.exp(-_PROOF / (2 * _CORRELATION)))  # so what does no better than nothing gets no share
_OFFSET_RATE = np.float32(1 / 512)  # errors are judged without their offset and drift
_MOST = np.float32(1e37)  # an estimate that is not finite counts as having this much error

_LANES = (np.float32, CANDIDATES)
_SCORE = np.dtype(
    [
        *((name, *_LANES) for name in ("regret", "penalty", "offered", "energy", "share", "slope", "target")),
        *((name, np.float32) for name in ("noise", "usual_noise", "primary_peak", "output_peak")),  # powers
        *((name, np.int64) for name in ("filled", "age", "memory")),  # samples
    ]
)
_SINGLE_GAINS = np.float32([0, 1, 0.5, *np.zeros(CANDIDATES - 3)])  # at which a lone estimate is tried


class Guard(NamedTuple):
    """The state for one channel."""

    score: Array  # one record
    offsets: Array  # [CANDIDATES]: the running mean of each error


def new_guard(memory: int = MEMORY, *, estimates: int = 2, dtype: DTypeLike = np.float32) -> Guard:
    """A guard that subtracts nothing yet, for float32 or complex64. About a second is a good `memory` for sound.

    `estimates` is how many candidates `mix` is given after the zero. The rest must be zero too.
    """
    score = np.zeros(1, _SCORE)
    score["memory"] = max(memory, round(2 * _TICK / _SHORT_SHARE))
    score["offered"][0, 1 : 1 + estimates] = 1
    score["penalty"][0, 1:] = np.where(
        score["offered"][0, 1:], _PROOF + _PROOF_PER_RANK * np.arange(CANDIDATES - 1), _MOST
    )
    score["share"][0, 0] = score["target"][0, 0] = 1
    return Guard(score, aligned_zeros(CANDIDATES, dtype))


def shares(guard: Guard) -> Array:
    """How much of each candidate is being subtracted."""
    return np.array(guard.score["target"][0])


@kernel
def mix(guard: Guard, primary: Array, candidates: Array, estimate: Array) -> None:
    """Fill estimate[frames] with what to subtract from primary[frames], of candidates[frames, CANDIDATES]."""
    mode, shape = flush_denormals(), get(guard.score[0].share)
    for n in range(len(primary)):
        estimate[n] = _step(guard, primary[n], load(candidates, n * CANDIDATES, shape))
    restore_denormals(mode)


@subroutine
def subtract(guard: Guard, primary: Pointer, estimate: Pointer, out: Pointer, count: int) -> float:
    """For a kernel with one estimate: out = primary - gain * estimate. Returns the gain now, from 0 to 1.

    `out` may be either input.
    """
    score = guard.score[0]
    gains = load(_SINGLE_GAINS, 0, get(score.share))
    for n in range(count):
        out[n] = primary[n] - _step(guard, primary[n], estimate[n] * gains)
    return float(total(get(score.target) * gains))


@kernel
def subtract_all(guard: Guard, primary: Array, estimate: Array, out: Array) -> float:
    """`subtract`, from Python, on contiguous arrays."""
    mode = flush_denormals()
    gain = subtract(guard, pointer(primary, 0), pointer(estimate, 0), pointer(out, 0), len(primary))
    restore_denormals(mode)
    return gain


@inline
def _step(guard: Guard, d: complex, candidates: Vector) -> complex:
    """What to subtract from one sample."""
    score = guard.score[0]
    centred = d - candidates - load(guard.offsets, 0, candidates)
    store(guard.offsets, 0, load(guard.offsets, 0, candidates) + _OFFSET_RATE * centred)
    put(get(score.energy) + inner(centred, centred), score.energy)
    put(get(score.share) + get(score.slope), score.share)
    score.filled += 1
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


@subroutine
def _renew(guard: Guard, at_once: bool) -> None:
    """Score the samples since the last time, and head for the new shares."""
    score = guard.score[0]
    score.age += score.filled
    fading = np.float32(score.filled / (_SHORT_SHARE * score.memory))
    _add_regret(score, _errors(guard), fading)
    put(get(score.target), score.share)
    _share_out(score)
    if at_once:
        put(get(score.target), score.share)
    put((get(score.target) - get(score.share)) * (1 / _TICK), score.slope)
    put(ZERO, score.energy)
    score.primary_peak *= ONE - fading
    score.output_peak = min(score.output_peak * (ONE - fading), LOUDEST**2 * score.primary_peak)
    score.filled = 0


@inline
def _errors(guard: Guard) -> Vector:
    """The energy of each error. An offset counts only as far as it threatens the limit on loudness."""
    score = guard.score[0]
    energies = get(score.energy)
    if not total(energies) < _MOST:
        for k in range(CANDIDATES):
            if not score.energy[k] < _MOST:
                guard.offsets[k] = 0
    offsets = load(guard.offsets, 0, energies)
    powers = inner(offsets, offsets)
    harmless = max(lane(powers, 0), (LOUDEST - 1) ** 2 * score.primary_peak)
    return minimum(energies + np.float32(score.filled) * maximum(powers - harmless, ZERO), _MOST)


@inline
def _add_regret(score: Any, errors: Vector, fading: float) -> None:
    count, least = np.float32(score.filled), _least(errors)
    left = least if score.age > _TICK else lane(errors, 0)  # on a few samples, some estimate is right by chance
    score.usual_noise += (left / count - score.usual_noise) * max(fading, count / np.float32(score.age))
    score.noise += (left - count * score.noise) / (count + np.float32(min(_TICK, score.age - score.filled)))
    noise = max(score.noise, np.float32(_QUIETEST) * score.usual_noise, TINY)
    losses = (errors - least) / noise
    # An artefact may come once a minute. So regret fades only as new evidence comes, and proof can only be refuted.
    forgotten = min(count, _TELLING * greatest(losses)) / np.float32(min(score.age + _TICK, score.memory))
    regret = get(score.regret) * (ONE - forgotten * get(score.offered)) + losses
    put(minimum(regret - _least(regret), np.float32(_SHORT_SHARE * score.memory)), score.regret)


@inline
def _share_out(score: Any) -> None:
    costs = get(score.regret) + get(score.penalty)
    put((_least(costs) - costs) * (math.log2(math.e) / (2 * _CORRELATION)), score.target)
    for k in range(CANDIDATES):
        score.target[k] = max(exp2(score.target[k]) - _NEGLIGIBLE, ZERO)
    put(get(score.target) / total(get(score.target)), score.target)


@inline
def _least(values: Vector) -> float:
    least: float = -greatest(ZERO - values)
    return least
