"""Widrow's noise canceller with nothing to choose: filters of many lengths and memories, and a guard that mixes them.

    references -+-> least squares: 1, 3, 8 and 32 taps, each with three memories -+-> guard -> subtracted
                +-> Kalman filters: 512, 3,072 and 12,288 taps -------------------+

No one filter suits every job. A blink needs one tap and minutes of memory, and a room thousands of taps.
"""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.elementary import ZERO
from ..compiler.fields import get
from ..compiler.jit import bind, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import fma, load, pointer
from ..filters.frequency_domain import KalmanFilter
from ..kernels import block_least_squares
from ..kernels.block_least_squares import EMPHASISED, MEMORIES, RECENT
from ..parallel import cores
from . import guard
from .guard import CANDIDATES, Guard
from .offsets import WINDOW, SteppedMean

SHORT_TAPS = (1, 3, 8, 32)
LONG_TAPS = (512, 3072, 12_288)
_MOST_SHORT_WEIGHTS = 96  # over all references: solving for them takes the cube of this
_PARTITIONS = 12  # of a long filter, at most: it then costs the same at any length
_SHORTEST_BLOCK, _LONGEST_BLOCK = 128, 2**16
_PART = 2**13  # frames that two threads hand over at once
# The further evidence that the guard asks of a filter with more freedom.
_LENGTH_PENALTY, _MEMORY_PENALTIES = 12, (0, 12, 40)
_KALMAN_PENALTY = 3  # times the square root of its taps
_HARMLESS_DRIFT = (guard.LOUDEST - 1) / 2  # of the primary's peak: half of what the guard lets pass


@dataclass(frozen=True)
class Choice:
    """The filter that has most of a channel's estimate."""

    algorithm: str  # "least squares" or "kalman"
    taps: int
    memory: int | None  # samples; None for a Kalman filter, which sets its own in each band
    response: Array  # [taps, references]


class FilterBank:
    """Estimates what some references explain of one primary, with no latency, in float32 or complex64."""

    def __init__(self, references: int, lengths: list[int], dtype: DTypeLike) -> None:
        """`lengths` rise. Those up to 32 are cut short if there are many references."""
        most = max(1, _MOST_SHORT_WEIGHTS // references)
        short = sorted({min(taps, most) for taps in lengths if taps <= SHORT_TAPS[-1]})
        self._short = block_least_squares.new_state(short, references, CANDIDATES, dtype)
        self._long = [KalmanFilter(taps, block=_block_for(taps)) for taps in lengths if taps > SHORT_TAPS[-1]]
        self.references, self._first_long = references, 1 + len(short) * MEMORIES
        penalties = [_LENGTH_PENALTY * rank + extra for rank in range(len(short)) for extra in _MEMORY_PENALTIES]
        penalties += [round(_KALMAN_PENALTY * kalman.taps**0.5) for kalman in self._long]
        agile = [memory == RECENT for memory in range(MEMORIES)] * len(short) + [True] * len(self._long)
        self._guard = guard.new_guard(penalties=penalties, agile=agile, dtype=dtype)
        self._mean = SteppedMean()
        self._lanes = np.eye(len(self._long), CANDIDATES, self._first_long, dtype)
        self._drift: _Drift | None = None
        row = np.empty(0, dtype)
        self._estimate = bind(_estimate, self._short, self._guard, self._lanes, row[None], row, row[None], row)

    def estimate(self, x: Array, d: Array, *, has_cores: bool = False) -> Array:
        """What to subtract from contiguous d[frames], given contiguous x[references, frames].

        If no other channel needs the cores, the longer filters run ahead on a second one.
        """
        if self._drift:
            x, d = self._drift.removed(x, d)
        centred = self._mean.removed(d)  # even a small offset leaks into every bin of a long filter
        estimate = np.empty_like(d)

        def run(filters: list[KalmanFilter], part: slice) -> list[Array]:
            heard = x[0, part] if len(x) == 1 else x[:, part].T
            return [kalman.process(heard, centred[part]).estimate for kalman in filters]

        def finish(part: slice, estimates: list[Array]) -> None:
            long, heard = np.array(estimates, d.dtype).reshape(-1, len(d[part])), np.ascontiguousarray(x[:, part])
            self._estimate(self._short, self._guard, self._lanes, heard, d[part], long, estimate[part])

        if not (has_cores and len(d) > _PART and len(self._long) > 1 and cores() > 1):
            finish(slice(None), run(self._long, slice(None)))
            return estimate
        parts = [slice(start, start + _PART) for start in range(0, len(d), _PART)]
        with ThreadPoolExecutor(1) as pool:
            ahead = pool.map(functools.partial(run, self._long[1:]), parts)
            for part in parts:
                finish(part, run(self._long[:1], part) + next(ahead))
        return estimate

    def lower(self, x: Array, d: complex) -> None:
        """From now on the signals come lower by these constants. That is no step to be fitted or judged."""
        self._short.line[...] -= x
        self._short.primary[...] -= d
        guard.lower_errors(self._guard, d - np.resize(x, len(self._short.weights)) @ self._short.weights)

    def follow(self, baseline: Array) -> None:
        """The references have drifted to this baseline. Take it out of them, once it proves to be theirs alone.

        It does when the most exact short filter, which learns little from drift, would add an offset to the primary.
        """
        exact = 1 + min(1, len(self._short.lengths) - 1) * MEMORIES + EMPHASISED
        offsets, peak = self._guard.past[0].copy(), self._guard.score[0]["primary_peak"] ** 0.5
        if self._drift or abs(offsets[exact]) > max(abs(offsets[0]), _HARMLESS_DRIFT * peak):
            self._drift = self._drift or _Drift(np.zeros_like(baseline))
            self._drift.head_for(baseline, offsets[0])
            self.lower(np.zeros_like(baseline), offsets[0])

    def choice(self) -> Choice | None:
        """None while subtracting nothing does best."""
        lane, references = guard.leader(self._guard), self.references
        if lane >= self._first_long:
            kalman = self._long[lane - self._first_long]
            return Choice(kalman.name, kalman.taps, None, kalman.weights.reshape(-1, references))
        if lane == 0:
            return None
        index, memory = divmod(lane - 1, MEMORIES)
        taps = int(self._short.lengths[index])
        response = self._short.weights[:, lane].reshape(-1, references)[:taps].copy()
        return Choice("least squares", taps, block_least_squares.memory_of(self._short, memory), response)


class _Drift:
    """Levels to take out. Those of the references reach the output, so they move in a straight line over a window."""

    def __init__(self, baseline: Array) -> None:
        self._from, self._to, self._frames, self._primary = baseline, baseline, 0, baseline.dtype.type(0)

    def head_for(self, baseline: Array, primary_rise: complex) -> None:
        self._from, self._to, self._frames = self._to, baseline, 0
        self._primary += primary_rise

    def removed(self, x: Array, d: Array) -> tuple[Array, Array]:
        way = np.minimum(self._frames + np.arange(len(d)), WINDOW).astype(np.float32) / WINDOW
        self._frames += len(d)
        return x - self._from[:, None] - np.outer(self._to - self._from, way), d - self._primary


def _block_for(taps: int) -> int:
    return min(max(1 << ((taps - 1) // _PARTITIONS).bit_length(), _SHORTEST_BLOCK), _LONGEST_BLOCK)


@kernel
def _estimate(
    short: block_least_squares.State, judge: Guard, lanes: Array, x: Array, d: Array, long: Array, out: Array
) -> None:
    mode, shape, start, references = flush_denormals(), get(judge.score[0].share), 0, len(x)
    while start < len(d):
        u, count = block_least_squares.take_in(short, pointer(x, start), len(d), pointer(d, start), len(d) - start)
        for n in range(count):
            taps, heard = pointer(u, -n * references), ZERO
            candidates = block_least_squares.outputs(short, taps, shape)
            for r in range(references):
                heard += power_of(taps[r])
            for k in range(len(long)):
                candidates = fma(long[k, start + n], load(lanes, k * CANDIDATES, shape), candidates)
            out[start + n] = guard.step(judge, d[start + n], candidates, heard)
        # A short filter on a long path sees changes that are not there.
        if block_least_squares.learn(short) and guard.leader(judge) <= len(short.lengths) * MEMORIES:
            guard.start_over(judge)
        start += count
    restore_denormals(mode)
