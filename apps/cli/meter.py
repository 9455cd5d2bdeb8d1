"""Measures a stream as it passes, in bounded memory."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from adaptive.compiler.arrays import Array

_EXCERPT_SAMPLES = 2**22  # over all channels
_ENVELOPE_POINTS = 1000  # at least; up to twice as many
_SHORTEST_STEP = 16  # frames


class Meter:
    """Counts frames and energy. If `detailed`, it also keeps the start of the stream and its level over time."""

    def __init__(self, *, detailed: bool) -> None:
        self.frames, self._detailed = 0, detailed
        # Sums are taken about the first frame, so that an offset costs no precision.
        self._first: Array = np.zeros(1)
        self._sums: Array = np.zeros(1)
        self._squares = 0.0
        self._kept: list[Array] = []
        self._envelope: Array = np.zeros(0)
        self._step = _SHORTEST_STEP

    def watch(self, blocks: Iterable[Array]) -> Iterator[Array]:
        for block in blocks:
            if self._detailed and len(block):
                self._keep(block)
            if len(block):
                self._count(block)
            yield block

    @property
    def energy(self) -> float:
        """About each channel's mean: a sensor's offset would hide any change."""
        return max(self._squares - float(np.vdot(self._sums, self._sums).real) / max(self.frames, 1), 0.0)

    @property
    def excerpt(self) -> Array:
        return np.concatenate(self._kept)

    def levels(self) -> tuple[Array, Array]:
        """Frames, and the level there in dB."""
        starts = np.arange(len(self._envelope)) * self._step
        counts = np.minimum(self._step, self.frames - starts)
        return starts + counts / 2, 10 * np.log10(
            np.maximum(self._envelope / counts, 1e-12 * self._envelope.max() / self._step + 1e-300)
        )

    def _count(self, block: Array) -> None:
        if not self.frames:
            self._first = block[0].copy()
        rows = np.subtract(block.T, self._first[:, None], order="C")
        self.frames += len(block)
        self._sums = self._sums + rows.sum(axis=1)
        self._squares += float(np.einsum("ij,ij->", rows, rows.conj()).real)

    def _keep(self, block: Array) -> None:
        if (room := _EXCERPT_SAMPLES // block.shape[1] - self.frames) > 0:
            self._kept.append(block[:room].copy())
        while self.frames + len(block) > 2 * _ENVELOPE_POINTS * self._step:
            self._envelope, self._step = (
                np.bincount(np.arange(len(self._envelope)) // 2, self._envelope),
                2 * self._step,
            )
        added = np.bincount(
            (self.frames + np.arange(len(block))) // self._step, np.nan_to_num(np.abs(block) ** 2).mean(axis=1)
        )
        self._envelope = added + np.pad(self._envelope, (0, len(added) - len(self._envelope)))


def reduction_db(before: Meter, after: Meter) -> float:
    """How much less energy came out than went in."""
    return 10 * math.log10(before.energy / max(after.energy, 1e-20 * before.energy)) if before.energy > 0 else 0.0
