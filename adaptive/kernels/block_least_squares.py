"""Short least-squares filters of several lengths and memories at once, renewed a segment at a time.

With u(n) the delay lines, newest sample first, and z(n) = [u(n), d(n)], each memory keeps

    G = sum over segments of (sum over n of conj(z(n)) z(n)^T, about the segment's mean)

Factoring G = L D L^H solves the normal equations of every length at once, since a shorter filter's are the leading
part of a longer one's. The segments' own means keep offsets and drift out of the fit. There are three memories:

    EMPHASISED   all the past, after pre-emphasis: several times more exact where the wanted signal is mostly slow
    LASTING      all the past, as it is: unbiased by noise in the reference
    RECENT       the last few segments

Segments grow with the time since the path last changed. It has changed when RECENT has been predicting much
better than LASTING, by Page's cumulative sum, and the long memories then start over.

Each filter is a lane of one vector, so all their outputs cost one multiply-add for each tap.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.runs import clear, row_of
from ..compiler.simd import Pointer, Vector, fma, lanes, load, move, pointer, store, zeros, zeros_like
from ..dsp.correlate import PADDING, add_scaled, dot

EMPHASISED, LASTING, RECENT = range(MEMORIES := 3)

_SHORTEST, _LONGEST = 32, 1024  # samples in a segment
_SEGMENTS = 32  # between those, a segment is one part in this many of the time since the path changed
_KEPT = 0.75  # of RECENT, at each segment
_EMPHASIS = 0.8  # z(n) - this * z(n - 1)
_SAMPLES_PER_WEIGHT = 16  # at least. Until then a long filter stands in for a shorter one
_RIDGE = 1e-9  # of the diagonal: a tone leaves all but two directions empty
_BETTER = 1.25  # times RECENT's error, LASTING's must be, to count towards a change
_OUTLIER = 6.0  # times the primary's energy: an error beyond this marks an outlier
_CHANGE = 512.0  # the excess, in samples of RECENT's error, that shows one

_PROGRESS = np.dtype([("filled", "i8"), ("segment", "i8"), ("age", "i8"), ("excess", "f8")])


class State(NamedTuple):
    """Of one channel. Samples are stored newest first, so that each u(n) lies in one piece."""

    lengths: Array  # rising. The filter of lengths[i] and memory m is lane 1 + i * MEMORIES + m
    weights: Array  # [taps x references, lanes]
    line: Array  # [_LONGEST + taps, references]: the segment in hand ends at row _LONGEST
    primary: Array  # [_LONGEST + 1]
    grams: Array  # [MEMORIES + 1, size + 1, padded], with size = taps x references; the last is scratch
    scratch: Array  # [3, ...] in double precision
    progress: Array


def new_state(lengths: list[int], references: int, width: int, dtype: DTypeLike) -> State:
    """Filters that know nothing, for vectors of `width` lanes."""
    size, double = lengths[-1] * references, np.promote_types(dtype, np.float64)
    progress = np.zeros(1, _PROGRESS)
    progress["segment"] = _SHORTEST
    return State(
        np.array(lengths, np.int64),
        aligned_zeros((size, width), dtype),
        aligned_zeros((_LONGEST + lengths[-1], references), dtype),
        aligned_zeros(_LONGEST + 1, dtype),
        aligned_zeros((MEMORIES + 1, size + 1, round_up(size + 1, PADDING) + PADDING), double),
        aligned_zeros((3, round_up(_LONGEST * references + size, PADDING) + 2 * PADDING), double),
        progress,
    )


@kernel
def memory_of(state: State, memory: int) -> int:
    """About how many samples a memory holds."""
    return _held(state.progress[0], memory)


@inline
def _held(progress: Any, memory: int) -> int:
    samples: int = min(progress.age, int(progress.segment / (1 - _KEPT))) if memory == RECENT else progress.age
    return samples


@inline
def take_in(state: State, x: Pointer, stride: int, d: Pointer, most: int) -> tuple[Pointer, int]:
    """Append up to `most` frames to the segment. Returns u of the first, and how many fitted."""
    progress, references = state.progress[0], state.line.shape[1]
    count, first = min(most, progress.segment - progress.filled), _LONGEST - 1 - progress.filled
    line, primary = pointer(state.line, first * references), pointer(state.primary, first)
    for r in range(references):
        for n in range(count):
            line[r - n * references] = x[r * stride + n]
    for n in range(count):
        primary[-n] = d[n]
    progress.filled += count
    return line, count


@inline
def outputs(state: State, u: Pointer, shape: Vector) -> Vector:
    """w . u of every filter."""
    weights, width, size = pointer(state.weights, 0), lanes(shape), len(state.weights)
    a = b = c = d = zeros_like(load(weights, 0, shape))  # four sums hide each other's latency
    for k in range(0, size - 3, 4):
        a, b = fma(u[k], load(weights, k * width, a), a), fma(u[k + 1], load(weights, (k + 1) * width, a), b)
        c, d = fma(u[k + 2], load(weights, (k + 2) * width, a), c), fma(u[k + 3], load(weights, (k + 3) * width, a), d)
    for k in range(size - size % 4, size):
        a = fma(u[k], load(weights, k * width, a), a)
    return (a + b) + (c + d)


@subroutine
def learn(state: State) -> bool:
    """Renew the weights if the segment is full. Returns whether the path was found to have changed."""
    progress, size = state.progress[0], len(state.weights)
    if progress.filled < progress.segment:
        return False
    count, grams, entries = progress.filled, state.grams, state.grams[0].size
    segment = pointer(grams[MEMORIES], 0)
    _measure(state, count, 0.0)
    lasting, recent = _least_error(state, LASTING), _least_error(state, RECENT)
    if recent > 0:
        progress.excess = max(0.0, progress.excess + count * (lasting / recent - _BETTER))
    changed: bool = progress.excess > _CHANGE
    # A segment that the weights make far worse holds a click in the reference, which must not be remembered.
    credible = _OUTLIER * grams[MEMORIES, size, size].real
    weight = (credible / lasting) ** 2 if lasting > credible >= 0 and not changed else 1.0
    if changed:
        clear(pointer(grams, 0), RECENT * entries)
        progress.age, progress.excess = 0, 0.0
    add_scaled(pointer(grams[LASTING], 0), weight, segment, entries)
    # The recent past fades only as evidence comes to replace it.
    add_scaled(pointer(grams[RECENT], 0), _KEPT - 1 if segment[0].real > 0 else 0.0, pointer(grams[RECENT], 0), entries)
    add_scaled(pointer(grams[RECENT], 0), 1.0, segment, entries)
    _measure(state, count, _EMPHASIS)
    add_scaled(pointer(grams[EMPHASISED], 0), weight, segment, entries)
    progress.age += count
    for memory in range(MEMORIES):
        _solve(state, memory)
    move(row_of(state.line, _LONGEST), row_of(state.line, _LONGEST - count), size)
    state.primary[_LONGEST] = state.primary[_LONGEST - count]
    progress.filled, progress.segment = 0, min(max(progress.age // _SEGMENTS, _SHORTEST), _LONGEST)
    return changed


@subroutine
def _measure(state: State, count: int, emphasis: float) -> None:
    """Leave the upper triangle of the segment's G in the scratch matrix."""
    size, references, gram = len(state.weights), state.line.shape[1], state.grams[MEMORIES]
    line, primary = row_of(state.line, _LONGEST - count), pointer(state.primary, _LONGEST - count)
    x, d, sums = row_of(state.scratch, 0), row_of(state.scratch, 1), row_of(state.scratch, 2)
    end = count * references
    for i in range(end + size - references):
        x[i] = line[i] - emphasis * line[i + references]
    for n in range(count):
        d[n] = primary[n] - emphasis * primary[n + 1]
    for r in range(references):
        _correlate(row_of(gram, r), pointer(x, r), references, x, references, count, size)
        sums[r] = _sum(pointer(x, r), references, count)
    # A step along a diagonal delays both signals by a sample, which moves one product in and one out.
    for i in range(references, size):
        above, below, first = row_of(gram, i - references), pointer(row_of(gram, i), references), i - references
        entering, leaving = x[end + first].conjugate(), x[first].conjugate()
        for j in range(first, size - references):
            below[j] = above[j] + entering * x[end + j] - leaving * x[j]
        sums[i] = sums[first] + x[end + first] - x[first]
    last = row_of(gram, size)
    _correlate(last, d, 1, x, references, count, size)
    for i in range(size):
        gram[i, size], last[i] = last[i].conjugate(), 0
    last[size], sums[size] = dot(d, d, count, True), _sum(d, 1, count)
    for i in range(size + 1):
        row, mean = row_of(gram, i), sums[i].conjugate() / count
        for j in range(i, size + 1):
            row[j] -= mean * sums[j]


@inline
def _correlate(out: Pointer, a: Pointer, a_step: int, b: Pointer, b_step: int, count: int, size: int) -> None:
    """out[j] = sum over n < count of conj(a[n * a_step]) * b[n * b_step + j], for j < size and on to a whole vector."""
    for j in range(0, size, lanes(zeros(b, 4))):
        sums = zeros(b, 4)
        for n in range(count):
            sums = fma(a[n * a_step].conjugate(), load(b, n * b_step + j, sums), sums)
        store(out, j, sums)


@inline
def _sum(values: Pointer, step: int, count: int) -> complex:
    result: complex = 0 * values[0]
    for n in range(count):
        result += values[n * step]
    return result


@subroutine
def _least_error(state: State, memory: int) -> float:
    """The least error that a filter of this memory left on the segment, which it has not learned from yet."""
    size, gram, w, least = len(state.weights), state.grams[MEMORIES], row_of(state.scratch, 2), np.inf
    for index, length in enumerate(state.lengths):
        used, error = length * state.line.shape[1], gram[size, size].real
        for i in range(used):
            w[i] = state.weights[i, 1 + index * MEMORIES + memory]
        for i in range(used):
            row = pointer(row_of(gram, i), i)
            error += (w[i].conjugate() * (2 * (dot(row, pointer(w, i), used - i) - gram[i, size]) - row[0] * w[i])).real
        least = min(least, error)
    return least


@subroutine
def _solve(state: State, memory: int) -> None:
    """Gaussian elimination, and substitution back from each length. An empty direction gets no weight."""
    size, upper, w = len(state.weights), state.grams[MEMORIES], row_of(state.scratch, 2)
    gram = state.grams[memory]
    known_taps = _held(state.progress[0], memory) // (_SAMPLES_PER_WEIGHT * state.line.shape[1])
    move(pointer(upper, 0), pointer(gram, 0), upper.size)
    for i in range(size):
        pivot = upper[i, i].real + _RIDGE * gram[i, i].real
        inverse = 1 / pivot if pivot > _RIDGE / 2 * gram[i, i].real > 0 else 0.0
        for j in range(i + 1, size):
            first = j - j % lanes(zeros(w, 1))  # whole registers; what lands below the diagonal is never read
            source = pointer(row_of(upper, i), first)
            add_scaled(pointer(row_of(upper, j), first), -inverse * upper[i, j].conjugate(), source, size + 1 - first)
        upper[i, i] = inverse
    for index, length in enumerate(state.lengths):
        used = min(length, max(1, known_taps)) * state.line.shape[1]
        for i in range(length * state.line.shape[1]):
            state.weights[i, 1 + index * MEMORIES + memory] = 0
        for i in range(used - 1, -1, -1):
            known = dot(pointer(row_of(upper, i), i + 1), pointer(w, i + 1), used - i - 1)
            w[i] = (upper[i, size] - known) * upper[i, i].real
            state.weights[i, 1 + index * MEMORIES + memory] = w[i]
