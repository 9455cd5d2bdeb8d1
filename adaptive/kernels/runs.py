"""Small jobs on runs of samples, which many kernels need."""

import numpy as np

from .arrays import Array
from .jit import inline
from .simd import Pointer, pointer


@inline
def row_of(table: Array, index: int) -> Pointer:
    """Where a row of a contiguous table starts."""
    return pointer(table, index * table.shape[1])


@inline
def clear(values: Pointer, count: int) -> None:
    """Set samples to zero."""
    for i in range(count):
        values[i] = 0


@inline
def fade(out: Pointer, other: Pointer, count: int, start: float, end: float) -> None:
    """Move float32 samples towards `other`, by a share that goes evenly from `start` to `end`."""
    first, slope = np.float32(start), np.float32((end - start) / count)
    for i in range(count):
        out[i] += (first + slope * np.float32(i)) * (other[i] - out[i])
