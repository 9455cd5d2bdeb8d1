"""The echo canceller: a linear stage and a suppressor for each microphone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptive.cancellers.aligned.canceller import AlignedCanceller, PathModel
from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp.correlate import energy
from adaptive.errors import AdaptiveError, require_number

from ..stream import BlockCleaner
from .network import trained_weights
from .suppressor import Suppressor

MIN_RATE, MAX_RATE = 8000, 48_000  # Hz
_MAX_LATENCY = 0.016  # seconds
_LONGEST_BLOCK = 0.012  # seconds: leaves the suppressor's frames at least 4 ms of overlap
_RECENT = 1.0  # seconds over which the recent reduction is measured


@dataclass(frozen=True)
class EchoFindings:
    """What the canceller has learned. Delay and drift are those of the first microphone that has an echo."""

    delay_ms: float | None  # from the far end to its strongest arrival; None if no echo has been found
    drift_ppm: float | None  # positive when the delay grows
    reduction_db: float  # the microphone's energy over the output's, so far: a near talker lowers it
    recent_reduction_db: float  # the same over about the last second


def framing(rate: float) -> tuple[int, int]:
    """The samples in a block, and those by which the suppressor's frames overlap."""
    block = 2 ** int(math.log2(_LONGEST_BLOCK * rate))
    return block, min(block, int(_MAX_LATENCY * rate) - block)


class EchoCanceller(BlockCleaner):
    """Removes from a microphone the echo of a far end, and keeps the near talker. Call `process(mic, far)`.

    Args:
        rate: Samples a second, from 8,000 to 48,000.
        linear: Only subtract the echo's estimate. That leaves more echo, but nothing that troubles a recogniser.
    """

    _NAMES = ("mic", "far")
    _MAX_WIDTHS = (64, 2)

    def __init__(self, rate: float, *, linear: bool = False) -> None:
        self.rate, self.linear = require_number("rate", rate, MIN_RATE, most=MAX_RATE), linear
        self.block, self._overlap = framing(self.rate)
        self.latency = self.block - 1 + (0 if linear else self._overlap)
        self._stages: list[AlignedCanceller] = []
        self._energies = np.zeros((0, 2, 2))  # [channel, whole and recent, microphone and output]

    def findings(self) -> EchoFindings:
        """The delay, the drift and the echo reduction so far."""
        whole, recent = (
            10 * math.log10(mic / out) if mic > 0 and out > 0 else 0.0 for mic, out in self._energies.sum(axis=0)
        )
        for stage in self._stages:
            if stage.delay is not None:
                return EchoFindings(1e3 * stage.delay, 1e6 * stage.drift, whole, recent)
        return EchoFindings(None, None, whole, recent)

    def _start_channels(self, channels: int, references: int) -> None:
        if not references:
            raise AdaptiveError("Cancelling echo needs the far end too: pass what the loudspeaker played.")
        path = PathModel()
        self._stages = [AlignedCanceller(self.rate, self.block, references, path) for _ in range(channels)]
        self._suppressors = [
            Suppressor(self.rate, self.block, self._overlap, references, path.longest_delay, trained_weights())
            for _ in range(0 if self.linear else channels)
        ]
        self._energies = np.zeros((channels, 2, 2))

    def _clean_channel(self, index: int, signal: Array, reference: Array, out: Array) -> None:
        report = self._stages[index].process(signal, reference, out)
        if not self.linear:
            self._suppressors[index].process(signal, reference, out, report)
        _add_energies(signal, out, self.block, math.exp(-self.block / self.rate / _RECENT), self._energies[index])


@kernel
def _add_energies(mic: Array, out: Array, block: int, kept: float, energies: Array) -> None:
    for start in range(0, len(mic), block):
        for column, samples in enumerate((pointer(mic, start), pointer(out, start))):
            added = energy(samples, block)
            energies[0, column] += added
            energies[1, column] = kept * energies[1, column] + added


def cancel_echo(mic: ArrayLike, far: ArrayLike, rate: float, *, linear: bool = False) -> Array:
    """The microphone without the echo of the far end, aligned with it and of its shape. Causal, as a call is."""
    return EchoCanceller(rate, linear=linear).whole(mic, far)
