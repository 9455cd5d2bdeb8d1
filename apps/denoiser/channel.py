"""Cleans one channel with no help from a reference: tones first, then all other noise."""

from adaptive.compiler.arrays import Array

from .framing import Framing
from .suppressor import Suppressor
from .tones import ToneCanceller

_FAINT_DB = 30.0  # below the voice: from here on noise is suppressed gently


class Channel:
    """Works in whole hops of float32, `overlap` samples late."""

    def __init__(self, rate: float, framing: Framing, strength: float, faint_db: float = _FAINT_DB) -> None:
        self.tones = ToneCanceller(rate)
        self.suppressor = Suppressor(rate, framing.hop, framing.overlap, strength, faint_db)

    def process(self, signal: Array, out: Array) -> Array:
        """Fill `out`, and return the suppressor's report."""
        return self.suppressor.process(self.tones.process(signal), out)
