"""A delay line that is read at any fraction of a sample, through a Kaiser-windowed sinc (Laakso et al., 1996)."""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.jit import inline, subroutine
from ..compiler.runs import row_of
from ..compiler.simd import Pointer, fma, lanes, load, move, pointer, store, zeros

REACH = 16  # samples to each side of the interpolator: shorter delays than this can only be whole
_PHASES = 64  # fractions in the table, between which it is interpolated
_KAISER = 6.0  # flat to 0.1% up to 7/8 of the Nyquist frequency


class FractionalDelay(NamedTuple):
    history: Array  # [references, 2 * length]: a ring written twice, so that any stretch lies in one piece
    table: Array  # [_PHASES + 1, 2 * REACH]
    end: Array  # [1]: where the next block goes


def new_fractional_delay(references: int, block: int, longest: int) -> FractionalDelay:
    """A delay line that can look `longest` samples back."""
    length = _length(block, longest)
    distance = np.arange(-REACH, REACH) + np.linspace(0, 1, _PHASES + 1)[:, None]
    table = np.sinc(distance) * np.i0(_KAISER * np.sqrt(1 - (distance / REACH) ** 2)) / np.i0(_KAISER)
    return FractionalDelay(
        aligned_zeros((references, 2 * length), np.float32), table.astype(np.float32), np.zeros(1, np.int64)
    )


def lengthened(line: FractionalDelay, block: int, longest: int) -> FractionalDelay:
    """The line if it can look `longest` samples back, or else a copy that can."""
    references, length, end = len(line.history), line.history.shape[1] // 2, line.end[0]
    if length >= _length(block, longest):
        return line
    longer = new_fractional_delay(references, block, longest + longest // 8)
    longer.history.reshape(references, 2, -1)[..., -length:] = line.history[:, None, end : end + length]
    return longer


def _length(block: int, longest: int) -> int:
    return round_up(longest + 2 * (block + REACH), block)


@subroutine
def write(line: FractionalDelay, reference: int, delay: int, samples: Pointer, block: int) -> None:
    """Set the block of a reference that is `delay` samples late. The one to come, before `advance`, is at -block."""
    length, ring = line.history.shape[1] // 2, row_of(line.history, reference)
    start = (line.end[0] - block - delay) % length
    unwrapped = min(block, length - start)
    move(pointer(ring, start), samples, block)
    move(pointer(ring, length + start), samples, unwrapped)
    move(ring, pointer(samples, unwrapped), block - unwrapped)


@inline
def advance(line: FractionalDelay, block: int) -> None:
    """Make the block to come the latest."""
    line.end[0] = (line.end[0] + block) % (line.history.shape[1] // 2)


@subroutine
def recall(line: FractionalDelay, reference: int, delay: float, block: int, out: Pointer) -> None:
    """The two latest blocks of a reference, `delay` samples late."""
    width, whole = line.history.shape[1], int(delay)
    start = (line.end[0] - 2 * block - whole - REACH) % (width // 2)
    samples = pointer(line.history, reference * width + start)
    if delay == whole or not delay >= REACH:
        move(out, pointer(samples, REACH), 2 * block)
        return
    phase = (delay - whole) * _PHASES
    taps, beyond = pointer(line.table, int(phase) * 2 * REACH), np.float32(phase - int(phase))
    for i in range(0, 2 * block, lanes(zeros(out, 8))):
        sums = zeros(out, 8)
        for t in range(2 * REACH):
            sums = fma(taps[t] + beyond * (taps[2 * REACH + t] - taps[t]), load(samples, i + t, sums), sums)
        store(out, i, sums)
