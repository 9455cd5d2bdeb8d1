"""The core's arithmetic peak, against which the filters are measured."""

from .arrays import Array
from .jit import kernel
from .simd import fma, lanes, load, store, zeros


@kernel
def multiply_adds(sink: Array, rounds: int) -> int:
    """Do nothing but independent multiply-adds in twelve registers, and return how many."""
    wide, narrow = load(sink, 0, zeros(sink, 8)), load(sink, 128, zeros(sink, 4))
    factor = sink[255]
    for _ in range(rounds):
        wide, narrow = fma(factor, wide, wide), fma(factor, narrow, narrow)
    store(sink, 0, wide)
    store(sink, 128, narrow)
    count: int = rounds * (lanes(wide) + lanes(narrow))
    return count
