"""Removes a signal's DC offset, whose leakage would swamp a filter's low bins.

A high-pass filter would bend the signal too. So the offset is a running mean of the blocks' means, each weighted by
the inverse of the signal's power about it: it is learned in the pauses, and holds still under a voice. When several
blocks in a row lie to one side of it, it has moved, and the mean starts again.
"""

from typing import Any

import numpy as np

from ..compiler.arrays import Array
from ..compiler.elementary import FAINTEST
from ..compiler.jit import inline, subroutine
from ..compiler.simd import Pointer

_MEMORY = 0.25  # seconds
_POWER_KEPT = 0.5  # each block, so that a gap between two pitch periods is no pause
_RUN = 12  # blocks, about 0.1 s: longer than half a cycle of rumble

OFFSET = np.dtype([*((name, "f8") for name in ("kept", "estimate", "weight", "power", "removed")), ("run", "i8")])


def new_offsets(count: int, blocks_a_second: float) -> Array:
    """Estimates for so many signals."""
    offsets = np.zeros(count, OFFSET)
    offsets["kept"] = 1 - 1 / (_MEMORY * blocks_a_second)
    return offsets


@subroutine
def remove_offset(offset: Any, samples: Pointer, count: int, out: Pointer) -> None:
    """Subtract the offset from a block. Digital silence, as of a muted device, has none and stays silent."""
    mean = variance = np.float32(0)
    for i in range(count):
        mean += samples[i]
    mean /= np.float32(count)
    for i in range(count):
        variance += (samples[i] - mean) * (samples[i] - mean)
    offset.removed = _update(offset, float(mean), float(variance) / count) if mean != 0 or variance > 0 else 0.0
    removed = np.float32(offset.removed)
    for i in range(count):
        out[i] = samples[i] - removed


@inline
def _update(offset: Any, mean: float, variance: float) -> float:
    deviation = mean - offset.estimate
    side = (1 if deviation > 0 else -1) if deviation**2 > variance else 0
    offset.run = offset.run + side if offset.run * side > 0 else side
    if offset.weight == 0 or abs(offset.run) == _RUN:
        offset.estimate, offset.weight, offset.power, offset.run, deviation = mean, 0.0, 0.0, 0, 0.0
    offset.power = max(variance + deviation**2, _POWER_KEPT * offset.power, float(FAINTEST))
    offset.weight = offset.kept * offset.weight + 1 / offset.power
    offset.estimate += deviation / (offset.power * offset.weight)
    return float(offset.estimate)
