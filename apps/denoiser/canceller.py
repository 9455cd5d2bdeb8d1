"""Subtracts from a microphone the noise that a reference predicts.

The echo canceller's linear stage follows long delays, drifting clocks and paths that move. It gives up on the faint
end of a path while someone talks, so a plain Kalman filter runs beside it, which cancels a steady path more deeply.
"""

import math

import numpy as np

from adaptive.filters.frequency_domain import KalmanFilter
from adaptive.kernels.arrays import Array
from adaptive.kernels.jit import kernel
from adaptive.kernels.runs import fade
from adaptive.kernels.simd import pointer

from ..echo.linear import EchoPath, LinearStage
from .framing import Framing
from .lead import MOST_EARLY_SECONDS

_AGILE_PATH = EchoPath(
    seconds=0.192, longest_delay=MOST_EARLY_SECONDS, steady_change=2e-4, quick_change=0.1, distorts=False
)
_STEADY_SECONDS = 0.16  # of path: a longer filter converges more slowly
_STEADY_CHANGE = 2e-4  # share of the path that is expected to change in a second
_BLEND_KEPT = 0.985  # each block, of the sums that set the blend: half a second, so that the voice averages out


class Canceller:
    """Works in whole hops of float32, without delay."""

    def __init__(self, rate: float, framing: Framing, references: int) -> None:
        self._block = framing.block
        self._agile = LinearStage(rate, framing.block, references, _AGILE_PATH)
        block = math.gcd(framing.hop, 2 * framing.block)  # longer blocks resolve an engine's spectrum better
        taps = block * round(_STEADY_SECONDS * rate / block)
        self._steady = KalmanFilter(taps, block=block, change=_STEADY_CHANGE / rate)
        self._blend = np.zeros(3)

    def process(self, microphone: Array, reference: Array) -> Array:
        """What is left of contiguous microphone[frames], given reference[references, frames]."""
        residue = np.empty_like(microphone)
        self._agile.process(microphone, reference, residue)
        _blend(residue, self._steady.process(reference.T, microphone).error, self._block, self._blend)
        return residue


@kernel
def _blend(residue: Array, other: Array, block: int, state: Array) -> None:
    """Move `residue` towards `other` by the share that has lately left the least power."""
    advantage, gap, share = state[0], state[1], state[2]
    for start in range(0, len(residue), block):
        advantage, gap = _BLEND_KEPT * advantage, _BLEND_KEPT * gap
        for i in range(start, start + block):
            difference = np.float64(residue[i] - other[i])
            advantage, gap = advantage + residue[i] * difference, gap + difference * difference
        first, share = share, min(max(advantage / gap, 0.0), 1.0) if gap > 0 else 0.0
        fade(pointer(residue, start), pointer(other, start), block, first, share)
    state[0], state[1], state[2] = advantage, gap, share
