"""Delays the far end by any fraction of a sample, so that the echo stays at one place in the filter."""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.jit import inline, subroutine
from ..compiler.simd import Pointer, fma, lanes, load, move, pointer, store, zeros

REACH = 16  # samples to each side of the interpolator: shorter delays than this can only be whole
_PHASES = 64  # fractions in the table, between which it is interpolated
_KAISER = 6.0  # flat to 0.1% up to 7/8 of the Nyquist frequency


class FractionalDelay(NamedTuple):
    history: Array  # [references, 2 * length]: a ring written twice, so that any stretch lies in one piece
    table: Array  # [_PHASES + 1, 2 * REACH]
    end: Array  # [1]: where the next block goes


def new_fractional_delay(references: int, block: int, longest: int) -> FractionalDelay:
    """An aligner that can look `longest` samples back."""
    length = round_up(longest + 2 * (block + REACH), block)
    distance = np.arange(-REACH, REACH) + np.linspace(0, 1, _PHASES + 1)[:, None]
    table = np.sinc(distance) * np.i0(_KAISER * np.sqrt(1 - (distance / REACH) ** 2)) / np.i0(_KAISER)
    return FractionalDelay(
        aligned_zeros((references, 2 * length), np.float32), table.astype(np.float32), np.zeros(1, np.int64)
    )


@inline
def remember(aligner: FractionalDelay, far: Pointer, stride: int, block: int) -> None:
    """Take in a block of each reference, which lie `stride` apart."""
    references, width = aligner.history.shape
    for reference in range(references):
        for start in range(aligner.end[0], width, width // 2):
            move(pointer(aligner.history, reference * width + start), pointer(far, reference * stride), block)
    aligner.end[0] = (aligner.end[0] + block) % (width // 2)


@subroutine
def recall(aligner: FractionalDelay, reference: int, delay: float, block: int, out: Pointer) -> None:
    """The two latest blocks of a reference, `delay` samples late."""
    width, whole = aligner.history.shape[1], int(delay)
    start = (aligner.end[0] - 2 * block - whole - REACH) % (width // 2)
    samples = pointer(aligner.history, reference * width + start)
    if not delay >= REACH:
        move(out, pointer(samples, REACH), 2 * block)
        return
    phase = (delay - whole) * _PHASES
    taps, beyond = pointer(aligner.table, int(phase) * 2 * REACH), np.float32(phase - int(phase))
    for i in range(0, 2 * block, lanes(zeros(out, 8))):
        sums = zeros(out, 8)
        for t in range(2 * REACH):
            sums = fma(taps[t] + beyond * (taps[2 * REACH + t] - taps[t]), load(samples, i + t, sums), sums)
        store(out, i, sums)
