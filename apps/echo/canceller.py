"""The echo canceller: a linear stage and a suppressor for each microphone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive import Filter
from adaptive.cancellers.aligned.alignment import Aligner, PathModel
from adaptive.cancellers.aligned.canceller import AlignedCanceller
from adaptive.cancellers.aligned.report import Report
from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp.correlate import energy
from adaptive.dsp.layers import trained_weights
from adaptive.errors import AdaptiveError, require_number
from adaptive.samples import real_columns

from ..stream import BlockCleaner, Blocks
from .any_filter import FilterCanceller
from .network import Weights
from .suppressor import Suppressor

MIN_RATE, MAX_RATE = 8000, 48_000  # Hz
PATH = PathModel(minds_crosstalk=True)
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
        filter: Any filter of the library, to learn the path in place of the default. It goes on from the state that
            it is in, and afterwards its weights hold the path from just before the strongest arrival.
    """

    _NAMES = ("mic", "far")
    _MAX_WIDTHS = (64, 2)

    def __init__(self, rate: float, *, linear: bool = False, filter: Filter[Any] | None = None) -> None:
        if not (filter is None or isinstance(filter, Filter)):
            raise AdaptiveError(f"filter must be a filter of the library, such as NLMS(2048), not {filter!r}.")
        self.rate, self.linear, self.filter = require_number("rate", rate, MIN_RATE, most=MAX_RATE), linear, filter
        self.block, self._overlap = framing(self.rate)
        self.latency = self.block - 1 + (0 if linear else self._overlap)
        self._aligners: list[Aligner] = []
        self._recent_kept = math.exp(-self.block / self.rate / _RECENT)
        self._in_threads = filter is None
        self._far_start: Array | None = None
        self._energies = np.zeros((0, 2, 2))  # [channel, whole and recent, microphone and output]

    def read_ahead(self, far: ArrayLike) -> None:
        """Give the start of a recorded far end before the next stream, and go on from there in its calls.

        The far end is then that far ahead of the microphone, so drift can shrink the delay to that far below zero.
        """
        self._far_start = real_columns("far", far).astype(np.float32)

    def findings(self) -> EchoFindings:
        """The delay, the drift and the echo reduction so far."""
        whole, recent = (
            10 * math.log10(mic / out) if mic > 0 and out > 0 else 0.0 for mic, out in self._energies.sum(axis=0)
        )
        for aligner in self._aligners:
            if (delay := aligner.delay) is not None:
                return EchoFindings(1e3 * delay, 1e6 * aligner.drift, whole, recent)
        return EchoFindings(None, None, whole, recent)

    def _start_channels(self, channels: int, references: int) -> None:
        start, self._far_start = self._far_start, None
        if not references:
            raise AdaptiveError("Cancelling echo needs the far end too: pass what the loudspeaker played.")
        if start is not None and start.shape[1] != references:
            raise AdaptiveError(f"far has {references} channel(s), but what was read ahead of it had {start.shape[1]}.")
        if self.filter is None:
            self._stages = [AlignedCanceller(self.rate, self.block, references, PATH) for _ in range(channels)]
            self._aligners = [stage.aligner for stage in self._stages]
        else:
            self._shared = FilterCanceller(self.filter, self.rate, self.block, channels, references, PATH)
            self._aligners = [channel.aligner for channel in self._shared.channels]
        if start is not None:
            for aligner in self._aligners:
                aligner.read_ahead(start.T)
        self._suppressors = [
            Suppressor(self.rate, self.block, self._overlap, references, PATH.longest_delay, trained_weights(Weights))
            for _ in range(0 if self.linear else channels)
        ]
        self._energies = np.zeros((channels, 2, 2))

    def _clean_channels(self, blocks: Blocks, first: int, last: int) -> None:
        if self.filter is None:
            super()._clean_channels(blocks, first, last)
            return
        mics, out = blocks.signal.T, blocks.out.T
        for index, report in enumerate(self._shared.process(mics, blocks.reference.T, out)):
            self._suppress(index, mics[index], out[index], report)

    def _clean_channel(self, index: int, signal: Array, reference: Array, out: Array) -> None:
        self._suppress(index, signal, out, self._stages[index].process(signal, reference, out))

    def _suppress(self, index: int, mic: Array, error: Array, report: Report) -> None:
        if not self.linear:
            self._suppressors[index].process(mic, error, report)
        _add_energies(mic, error, report.status, self._recent_kept, self._energies[index])

    def _finish(self, silence: Array, reference: Array | None, out: Array) -> None:
        if self.filter is not None:
            self._shared.adapts = False  # a microphone that stops says nothing of the path
        super()._finish(silence, reference, out)


@kernel
def _add_energies(mic: Array, out: Array, status: Array, kept: float, energies: Array) -> None:
    """Without the microphone's offset, which the output may or may not still have."""
    block = len(mic) // len(status)
    for index in range(len(status)):
        for column, samples in enumerate((pointer(mic, index * block), pointer(out, index * block))):
            offset, centred = status[index].offset, np.float32(0)
            for i in range(block):
                centred += (samples[i] - offset) * (samples[i] - offset)
            added = min(centred, energy(samples, block))
            energies[0, column] += added
            energies[1, column] = kept * energies[1, column] + added


def cancel_echo(
    mic: ArrayLike, far: ArrayLike, rate: float, *, linear: bool = False, filter: Filter[Any] | None = None
) -> Array:
    """The microphone without the echo of the far end, aligned with it and of its shape. Causal, as a call is."""
    return EchoCanceller(rate, linear=linear, filter=filter).whole(mic, far)
