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
        self.suppressor = Suppressor(rate, framing.hop, framing.overlap, strength, faint_db)
        self.tones = ToneCanceller(rate, self.suppressor.holds_note)

    def process(self, signal: Array, out: Array) -> Array:
        """Fill `out`, and return the suppressor's report."""
        if len(signal) == self._hop:
            return self._clean(signal, out)
        reports, start = [], 0
        while start < len(signal):  # a search for tones asks about notes, so it must have a hop to itself
            stop = start + max(1, (self.tones.frames_to_look - 1) // self._hop) * self._hop
            reports.append(self._clean(signal[start:stop], out[start:stop]))
            start = stop
        return np.concatenate([each.view(np.float32) for each in reports]).view(REPORT)  # records would be slow

    def _clean(self, signal: Array, out: Array) -> Array:
        toneless = self.tones.process(signal)
        report = self.suppressor.process(toneless, out)
        if toneless is not signal:
            report["noise"] += np.square(signal - toneless).reshape(-1, self._hop).mean(axis=1)
        return report
