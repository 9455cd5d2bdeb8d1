"""The far end that is still to be heard."""

from collections import deque

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.parallel import one_at_a_time

_LONGEST = 3600  # seconds


class PlaybackQueue:
    """Gives out samples in order, and silence when it runs dry, as a loudspeaker's buffer does."""

    def __init__(self, rate: int) -> None:
        self._rate, self._waiting = rate, 0
        self._pieces: deque[Array] = deque()

    @property
    def seconds(self) -> float:
        return self._waiting / self._rate

    @one_at_a_time
    def write(self, samples: Array) -> None:
        """Keep the array itself."""
        if self._waiting + len(samples) > _LONGEST * self._rate:
            raise AdaptiveError("Over an hour of the far end would be waiting: call process or interrupt first.")
        self._pieces.append(samples)
        self._waiting += len(samples)

    @one_at_a_time
    def read(self, count: int) -> Array:
        out, filled = np.zeros(count, np.float32), 0
        while self._pieces and filled < count:
            piece = self._pieces.popleft()
            taken = min(len(piece), count - filled)
            out[filled : filled + taken] = piece[:taken]
            filled += taken
            if taken < len(piece):
                self._pieces.appendleft(piece[taken:])
        self._waiting -= filled
        return out

    @one_at_a_time
    def clear(self) -> None:
        self._pieces.clear()
        self._waiting = 0
