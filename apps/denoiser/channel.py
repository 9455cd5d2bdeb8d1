"""Cleans one channel with no help from a reference: tones first, then all other noise."""

import numpy as np

from adaptive.compiler.arrays import Array

from .framing import Framing
from .meter import REPORT
from .suppressor import Suppressor
from .tones import ToneCanceller

_FAINT_DB = 30.0  # below the voice: from here on noise is suppressed gently


class Channel:
    """Works in whole hops of float32, `overlap` samples late."""

    def __init__(self, rate: float, framing: Framing, strength: float, faint_db: float = _FAINT_DB) -> None:
        self._hop = framing.hop
        self.tones = ToneCanceller(rate)
        self.suppressor = Suppressor(rate, framing.hop, framing.overlap, strength, faint_db)

    def process(self, signal: Array, out: Array) -> Array:
        """Fill `out`, and return the suppressor's report."""
        hop, done = self._hop, 0
        report = np.empty(len(signal) // hop, REPORT)

        def ends_in_note(toneless: Array) -> bool:
            """The suppressor knows, once it has caught up."""
            nonlocal done
            first, done = done, len(toneless) // hop
            if done > first:
                self.suppressor.process(toneless[first * hop : done * hop], out[first * hop :], report[first:done])
            return self.suppressor.holds_note

        toneless = self.tones.process(signal, ends_in_note)
        if done:
            ends_in_note(toneless)
        else:
            self.suppressor.process(toneless, out, report)
        if toneless is not signal:
            tones = (signal - toneless).reshape(-1, hop)
            report["noise"] += np.vecdot(tones, tones) / hop
        return report
