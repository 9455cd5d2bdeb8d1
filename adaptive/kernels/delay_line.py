"""The tapped delay lines of one channel, a line for each reference.

A line holds its last `reach` samples, oldest first, and then the chunk of input in hand. So the taps of any
sample lie side by side in memory, and weights are stored in the same order: the last multiplies x[n].
"""

from typing import NamedTuple

from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.jit import inline
from ..compiler.simd import Pointer, move, pointer
from ..dsp.correlate import OVERREAD, PADDING
from .signals import Span

CHUNK = 4096  # samples taken in at once


class Rows(NamedTuple):
    """One row of samples for each reference."""

    first: Pointer
    references: int
    stride: int


def new_lines(channels: int, references: int, reach: int, dtype: DTypeLike) -> Array:
    """Empty delay lines that remember `reach` samples."""
    return aligned_zeros((channels, references, round_up(reach, PADDING) + CHUNK + OVERREAD), dtype)


def new_weights(channels: int, references: int, taps: int, dtype: DTypeLike) -> Array:
    """Zero weights, padded for the vector loops."""
    return aligned_zeros((channels, references, round_up(taps, PADDING) + OVERREAD // 4), dtype)


@inline
def rows_of(array: Array, channel: int) -> Rows:
    """One channel of an array shaped [channels, references, samples]."""
    _, references, stride = array.shape
    return Rows(pointer(array, channel * references * stride), references, stride)


@inline
def row(rows: Rows, reference: int, offset: int) -> Pointer:
    """The address `offset` samples into a reference's row."""
    return pointer(rows.first, reference * rows.stride + offset)


@inline
def take_in(lines: Rows, reach: int, chunk: Span) -> None:
    """Append a chunk of input."""
    for reference in range(lines.references):
        move(row(lines, reference, reach), pointer(chunk.x, reference * chunk.stride), chunk.frames)


@inline
def let_go(lines: Rows, reach: int, chunk: Span) -> None:
    """Keep only the last `reach` samples, once the chunk is done."""
    for reference in range(lines.references):
        move(row(lines, reference, 0), row(lines, reference, chunk.frames), reach)
