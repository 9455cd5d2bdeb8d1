"""The arrays that kernels work on."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

CACHE_LINE_BYTES = 64
WIDEST_REGISTER = 16  # floats. Padding by this much suits every machine


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, where vector loads and stores are fastest."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -spare.__array_interface__["data"][0] % CACHE_LINE_BYTES
    return np.ndarray(shape, dtype, spare, start)


def round_up(count: int, multiple: int) -> int:
    """The least multiple of `multiple` that is at least `count`."""
    return -(-count // multiple) * multiple
