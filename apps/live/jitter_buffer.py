"""An adaptive jitter buffer, from the microphone's callback to the speaker's."""

import sys
import time
from dataclasses import dataclass

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.ring_buffer import RingBuffer

_MARGIN = 0.002  # seconds kept in hand at the lowest point, after an underrun; doubled each time
_WINDOW = 0.5  # seconds over which that lowest point is taken
_TRIM_WINDOWS = 8  # only what was not needed in so many is dropped, since the phase between two devices wanders
_STABLE_WINDOWS = 40  # after so many, half of the margin that was never touched is given up
_JUMP = 0.02  # seconds of excess that are dropped at once, and not eased away
_STRETCH = 200  # a block may gain or lose one frame, and one in this many: too few for the ear to notice
_SETTLING = 1.0  # seconds at the start in which underruns are how the margin is found
_MOST_HELD = 0.25  # seconds
_POLL = 1e-4  # seconds
_USUAL_WAIT = 0.15  # share of the timeout that callbacks may use up on average


@dataclass
class _Window:
    """What the reads of half a second have seen."""

    lowest: int = sys.maxsize  # frames left after a read
    shortfall: int = 0  # the most that were missing before a wait
    frames: int = 0
    waited: float = 0.0  # seconds, times the frames of each read


class JitterBuffer(RingBuffer):
    """Carries sound from one device's clock to another's, with as little delay as their jitter allows.

    While the clocks agree, samples pass untouched. Drift is taken up by stretching a block slightly, and a backlog
    after a stall is dropped.

    When the two devices call back at nearly the same moment, either may come first. Holding a block in hand against
    that would delay everything, so the reader waits for the writer, on the time that the speaker's own buffer leaves.
    """

    def __init__(self, rate: float, channels: int) -> None:
        super().__init__(round(2 * rate), channels)
        self._rate, self._margin, self._excess = rate, 0, 0
        self._window = _Window()
        self._lows: list[int] = []  # of the last few windows, as they would be after the corrections since
        self._stable, self._untouched = 0, 0  # windows without an underrun, and the least that was held in them
        self._is_playing = False
        self.timeout = 0.0  # seconds that `fill` may wait
        self.dropouts = 0
        self.held = 0  # frames that waited throughout the last few seconds: the delay that this adds

    def fill(self, out: Array) -> None:
        """Put the next frames into `out`, which holds silence."""
        frames = len(out)
        if self._is_playing and len(self) < frames:
            self._wait_for(frames)
        if len(self) < frames + (0 if self._is_playing else self._margin):
            self._underrun()
            return
        if not self._is_playing or len(self) > frames + _MOST_HELD * self._rate:
            self.discard(max(0, len(self) - frames - self._margin - round(_JUMP * self._rate)))
            self._is_playing, self._window, self._lows, self._excess = True, _Window(), [], 0
        most = frames // _STRETCH + 1 if frames > 2 else 0
        slip = max(-most, min(self._excess, most, len(self) - frames))
        block = self.read(frames + slip)
        out[:] = _stretched(block, frames) if slip else block
        if slip:  # a window that saw the last correction half done would repeat it
            self._excess, self._window = self._excess - slip, _Window()
        else:
            self._window.lowest, self._window.frames = min(self._window.lowest, len(self)), self._window.frames + frames
            if self._window.frames >= _WINDOW * self._rate:
                self._regulate()

    def _wait_for(self, frames: int) -> None:
        self._window.shortfall, start = max(self._window.shortfall, frames - len(self)), time.perf_counter()
        while len(self) < frames and time.perf_counter() - start < self.timeout:
            time.sleep(_POLL)
        self._window.waited += (time.perf_counter() - start) * frames

    def _underrun(self) -> None:
        if self._is_playing:  # this pair of devices needs more in hand
            self.dropouts += self._read > _SETTLING * self._rate
            self._margin = min(max(2 * self._margin, round(_MARGIN * self._rate)), round(_JUMP * self._rate))
        self._is_playing, self._stable = False, 0

    def _regulate(self) -> None:
        window, self._window = self._window, _Window()
        self._shrink_margin(window.lowest)
        is_backlog = window.lowest - self._margin > _JUMP * self._rate
        self._lows = [*([] if is_backlog else self._lows[1 - _TRIM_WINDOWS :]), window.lowest]
        self.held = min(self._lows)
        if not is_backlog and window.waited > _USUAL_WAIT * self.timeout * window.frames:
            self._excess = -window.shortfall
        else:
            ample = max(self._margin, round(_MARGIN * self._rate))
            self._excess = min(window.lowest - self._margin, max(0, self.held - ample))
        self._lows = [max(0, low - self._excess) for low in self._lows]
        if is_backlog:
            self.discard(self._excess)
            self._excess = 0

    def _shrink_margin(self, lowest: int) -> None:
        self._untouched = min(self._untouched, lowest) if self._stable % _STABLE_WINDOWS else lowest
        self._stable += 1
        if self._stable % _STABLE_WINDOWS == 0:
            self._margin -= min(self._untouched, self._margin) // 2


def _stretched(block: Array, frames: int) -> Array:
    places = np.linspace(0, len(block) - 1, frames)
    return np.column_stack([np.interp(places, np.arange(len(block)), column) for column in block.T])
