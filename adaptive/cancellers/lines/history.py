"""The last few seconds of a stream."""

import numpy as np

from ...compiler.arrays import Array


class History:
    """A ring of frames. `position` counts all that were ever appended."""

    def __init__(self, frames: int, channels: int) -> None:
        self.position = self._since = 0
        self._ring = np.zeros((frames, channels))

    def append(self, frames: Array) -> None:
        size = len(self._ring)
        self.position += len(frames)
        kept = frames[-size:]
        start = (self.position - len(kept)) % size
        room = size - start
        self._ring[start : start + len(kept)] = kept[:room]
        if len(kept) > room:
            self._ring[: len(kept) - room] = kept[room:]

    def skip(self, count: int) -> None:
        """Let frames pass that nobody will ask for."""
        self.position += count
        self._since = self.position

    @property
    def kept(self) -> int:
        return min(self.position - self._since, len(self._ring))

    def last(self, count: int) -> Array:
        """Up to `count` frames since the last skip, oldest first."""
        count, stop = min(count, self.kept), self.position % len(self._ring)
        if count <= stop:
            return self._ring[stop - count : stop]
        return np.concatenate([self._ring[stop - count :], self._ring[:stop]])
