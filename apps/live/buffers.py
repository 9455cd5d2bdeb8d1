"""Buffers of fixed size between two threads. Each index has one writer, so they need no lock."""

import numpy as np

from adaptive.kernels.arrays import Array

_CUSHION = 0.002  # seconds kept in hand at the lowest point, once the speaker has run dry; doubled each time
_WINDOW = 0.5  # seconds over which that lowest point is taken
_JUMP = 0.02  # seconds of excess that are dropped at once, and not eased away
_STRETCH = 200  # one frame in this many may be added or dropped: 5000 ppm, below what the ear notices
_SETTLING = 1.0  # seconds at the start in which running dry is how the cushion is found
_MOST_HELD = 0.25  # seconds


class Ring:
    """A queue of frames from one thread to another."""

    def __init__(self, capacity: int, channels: int) -> None:
        self._frames = np.zeros((capacity, channels), np.float32)
        self._frames.fill(0)  # so that its pages exist before the stream starts
        self._written = self._read = 0
        self.channels = channels

    def __len__(self) -> int:
        return self._written - self._read

    @property
    def room(self) -> int:
        return len(self._frames) - len(self)

    def write(self, block: Array) -> bool:
        """Add the block whole, or return False if it does not fit."""
        if len(block) > self.room:
            return False
        start = self._written % len(self._frames)
        first = min(len(block), len(self._frames) - start)
        self._frames[start : start + first], self._frames[: len(block) - first] = block[:first], block[first:]
        self._written += len(block)
        return True

    def read(self, count: int) -> Array:
        """Take up to `count` frames."""
        start, count = self._read % len(self._frames), min(count, len(self))
        block = np.concatenate(
            [self._frames[start : start + count], self._frames[: max(0, start + count - len(self._frames))]]
        )
        self._read += count
        return block

    def skip(self, count: int) -> None:
        self._read += min(count, len(self))


class Elastic(Ring):
    """Carries sound from one device's clock to another's, with as little delay as their jitter allows.

    While the clocks agree, samples pass untouched. Drift is taken up by stretching a block slightly, and a backlog
    after a stall is dropped.
    """

    def __init__(self, rate: float, channels: int) -> None:
        super().__init__(round(2 * rate), channels)
        self._rate, self._cushion = rate, 0
        self._lowest, self._elapsed, self._excess = round(2 * rate), 0, 0
        self._flowing = False
        self.dropouts = 0
        self.held = 0  # frames that waited throughout the last window: the delay that this adds

    def fill(self, out: Array) -> None:
        """Put the next frames into `out`, which holds silence."""
        frames = len(out)
        if len(self) > frames + _MOST_HELD * self._rate:
            self._restart(frames)
        if len(self) < frames + (0 if self._flowing else self._cushion):
            self.dropouts += self._flowing and self._read > _SETTLING * self._rate
            if self._flowing:  # this pair of devices needs more in hand
                self._cushion = min(max(2 * self._cushion, round(_CUSHION * self._rate)), round(_JUMP * self._rate))
            self._flowing = False
            return
        if not self._flowing:
            self._restart(frames)
        slip = (
            max(-(frames // _STRETCH + 1), min(self._excess, frames // _STRETCH + 1, len(self) - frames))
            if frames > 2
            else 0
        )
        block = self.read(frames + slip)
        out[:] = _stretched(block, frames) if slip else block
        self._excess -= slip
        self._regulate(frames)

    def _restart(self, frames: int) -> None:
        self.skip(max(0, len(self) - frames - self._cushion - round(_JUMP * self._rate)))
        self._flowing, self._lowest, self._elapsed, self._excess = True, len(self), 0, 0

    def _regulate(self, frames: int) -> None:
        self._lowest, self._elapsed = min(self._lowest, len(self)), self._elapsed + frames
        if self._elapsed < _WINDOW * self._rate:
            return
        self.held, ample = self._lowest, max(self._cushion, round(_CUSHION * self._rate))
        self._excess = min(self._lowest - self._cushion, max(0, self._lowest - ample))
        if self._excess > _JUMP * self._rate:
            self.skip(self._excess)
            self._excess = 0
        self._lowest, self._elapsed = len(self._frames), 0


def _stretched(block: Array, frames: int) -> Array:
    places = np.linspace(0, len(block) - 1, frames)
    return np.column_stack([np.interp(places, np.arange(len(block)), column) for column in block.T])
