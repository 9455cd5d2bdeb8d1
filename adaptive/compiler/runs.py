"""Small jobs on runs of samples, which many kernels need."""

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
