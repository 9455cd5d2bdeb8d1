"""A ring buffer of [frames, channels]."""

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array


class RingBuffer:
    """A queue, by `write` and `read`, or the recent past of a stream, by `append` and `last`.

    As a queue between two threads it needs no lock, since each of them moves only its own index.
    """

    def __init__(self, capacity: int, channels: int, dtype: DTypeLike = np.float32) -> None:
        self._frames = np.full((capacity, channels), 0, dtype)  # filled, so that its pages exist before a stream starts
        self.channels = channels
        self.position = self._read = 0  # frames that ever went in, and out

    def __len__(self) -> int:
        return self.position - self._read

    @property
    def room(self) -> int:
        return len(self._frames) - len(self)

    def write(self, block: Array) -> bool:
        """Add the block whole, or return False if it does not fit."""
        if fits := len(block) <= self.room:
            self._store(block)
        return fits

    def append(self, block: Array) -> None:
        """Add the block, in place of the oldest frames if need be."""
        self.position += max(0, len(block) - len(self._frames))
        self._store(block[-len(self._frames) :])
        self._read = max(self._read, self.position - len(self._frames))

    def read(self, count: int) -> Array:
        """Take up to `count` of the oldest frames."""
        block = self._copy(self._read, min(count, len(self)))
        self._read += len(block)
        return block

    def last(self, count: int) -> Array:
        """Up to `count` of the newest frames, oldest first. They stay."""
        count = min(count, len(self))
        return self._copy(self.position - count, count)

    def discard(self, count: int) -> None:
        """Drop up to `count` of the oldest frames."""
        self._read += min(count, len(self))

    def skip(self, count: int) -> None:
        """Drop all frames, and let `count` more go by unstored."""
        self._read = self.position = self.position + count

    def _store(self, block: Array) -> None:
        start = self.position % len(self._frames)
        first = min(len(block), len(self._frames) - start)
        self._frames[start : start + first] = block[:first]
        if first < len(block):
            self._frames[: len(block) - first] = block[first:]
        self.position += len(block)

    def _copy(self, position: int, count: int) -> Array:
        stop = (start := position % len(self._frames)) + count
        return np.concatenate([self._frames[start:stop], self._frames[: max(0, stop - len(self._frames))]])
