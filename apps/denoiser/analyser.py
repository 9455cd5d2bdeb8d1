"""The denoiser without its synthesis, for a chain that has more gains to apply."""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.filterbank import Filterbank

from .bands import BANDS, CENTRES_HZ, POWER_WEIGHTS
from .channel import Channel
from .denoiser import DEFAULT_STRENGTH
from .framing import Framing, frame_length
from .spectrum import frame_windows

_NO_OUTPUT = np.empty(0, np.float32)


class NoiseFrame(NamedTuple):
    """The newest frame, without its tones."""

    real: Array  # by bin
    imaginary: Array
    power: Array  # by band
    noise: Array  # the steady part of that power
    speech: Array  # the network's estimate of the share that is speech, as a gain
    gains: Array  # that the denoiser would apply, and one more for all that lies above the bands
    widths: Array  # weigh the bands' powers into a mean square
    bands: Filterbank  # spreads such gains to the bins


class NoiseAnalyser:
    """Cancels the tones in one channel, and says how far to turn down each band of what is left.

    Overlap-add of the frames through the window `synthesis` gives the channel back, `overlap` samples late.
    """

    centres = CENTRES_HZ  # of the bands

    def __init__(self, rate: float, hop: int, overlap: int) -> None:
        self.overlap = overlap
        self.synthesis = frame_windows(rate, hop, self.overlap)[1].astype(np.float32)
        self._channel = Channel(rate, Framing(hop, hop, self.overlap), DEFAULT_STRENGTH)
        spectrum, noise, gains = self._channel.suppressor.last_frame
        speech = np.zeros(BANDS, np.float32)
        self.frame = NoiseFrame(
            spectrum.real, spectrum.imaginary, spectrum.band_power, noise, speech, gains, POWER_WEIGHTS, spectrum.bands
        )

    @staticmethod
    def longest_overlap(rate: float, hop: int) -> int:
        """The most samples that a frame allows."""
        return min(hop, frame_length(rate) - hop)

    @property
    def mains(self) -> int | None:
        """50 or 60, if hum was found."""
        return self._channel.tones.mains

    def process(self, samples: Array) -> None:
        """Take in one hop of contiguous float32, and renew `frame` in place."""
        self.frame.speech[:] = self._channel.process(samples, _NO_OUTPUT)["gain"]
