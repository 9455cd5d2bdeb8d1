"""The echo canceller without its synthesis, for a chain that has one of its own."""

import numpy as np

from adaptive.cancellers.aligned.canceller import AlignedCanceller
from adaptive.compiler.arrays import Array
from adaptive.dsp.layers import trained_weights

from .bands import BANDS, CENTRES_HZ
from .canceller import MAX_RATE, MIN_RATE, PATH, framing
from .network import Weights
from .suppressor import Suppressor


class EchoAnalyser:
    """Subtracts the echo from one microphone without delay, and says how far to turn down what is left."""

    RATES = MIN_RATE, MAX_RATE
    centres = CENTRES_HZ  # of the bands

    def __init__(self, rate: float, references: int) -> None:
        self.block, overlap = framing(rate)
        self._linear = AlignedCanceller(rate, self.block, references, PATH)
        self._suppressor = Suppressor(
            rate, self.block, overlap, references, PATH.longest_delay, trained_weights(Weights)
        )

    @staticmethod
    def block_at(rate: float) -> int:
        """The samples in a block."""
        return framing(rate)[0]

    @property
    def delay(self) -> float | None:
        """Seconds from the far end to its strongest arrival, once an echo has been found."""
        return self._linear.aligner.delay

    def process(self, mic: Array, far: Array, error: Array) -> Array:
        """Fill error[frames] from whole blocks of contiguous float32: mic[frames] and far[references, frames].

        Returns [blocks, 3, bands]: the gain, the error's power and the subtracted echo's, over a block and the last.
        """
        bands = np.empty((len(mic) // self.block, 3, BANDS), np.float32)
        self._suppressor.analyse(mic, error, self._linear.process(mic, far, error), bands.reshape(len(bands), -1))
        return bands
