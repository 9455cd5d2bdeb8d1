"""Short-time spectra of a stream, and the way back by overlap-add.

The product of the two windows must overlap-add to one. Only the last `overlap + hop` samples of a frame are
put back, so a long analysis window costs no latency: the output is `overlap` samples late.
"""

import numpy as np

from ..compiler.arrays import Array
from ..compiler.jit import inline
from ..compiler.simd import Pointer, move, pointer
from . import fft


def windows(size: int, hop: int, overlap: int) -> tuple[Array, Array]:
    """Analysis and synthesis windows of `size` samples, for overlap <= min(hop, size - hop)."""

    def rise(length: int) -> Array:
        return np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length)

    fall = rise(overlap)[::-1]
    analysis = np.concatenate([rise(size - overlap), fall])
    product = np.concatenate([np.zeros(size - hop - overlap), rise(overlap) ** 2, np.ones(hop - overlap), fall**2])
    return analysis, product / analysis


@inline
def push(history: Pointer, size: int, block: Pointer, hop: int) -> None:
    """Slide `hop` new samples into the last `size`."""
    move(history, pointer(history, hop), size - hop)
    move(pointer(history, size - hop), block, hop)


@inline
def analyse(
    plan: Pointer, history: Pointer, window: Pointer, size: int, frame: Pointer, real: Pointer, imaginary: Pointer
) -> None:
    """The spectrum of the windowed history. `frame` is scratch."""
    for i in range(size):
        frame[i] = window[i] * history[i]
    fft.forward(plan, frame, real, imaginary)


@inline
def overlap_add(
    frame: Pointer, window: Pointer, size: int, hop: int, tail: Pointer, overlap: int, out: Pointer
) -> None:
    """`hop` samples of output from the inverse transform of a frame, and the `tail` that the last one left."""
    start = size - hop - overlap
    for i in range(hop):
        out[i] = window[start + i] * frame[start + i]
    for i in range(overlap):
        out[i] += tail[i]
        tail[i] = window[start + hop + i] * frame[start + hop + i]
