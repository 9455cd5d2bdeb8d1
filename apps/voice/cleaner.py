"""Echo, hum and noise removed through one synthesis.

    mic, far -> echo subtracted -> tones subtracted -> spectrum * gains -> overlap-add -> gain control
                      |                   |                        |
                 echo's gains        noise's gains ------> the lesser of the two -> speech detector

Both networks judge the signal before either has turned it down, which is what each was trained on.
"""

from dataclasses import dataclass

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import require_count, require_number

from ..denoiser import NoiseAnalyser
from ..echo import EchoAnalyser
from ..stream import BlockCleaner
from .activity import SpeechDetector
from .gain_control import GainControl
from .onset import OnsetGuard
from .postfilter import BLOCKS_PER_HOP, Postfilter

_MOST_SPARE = 0.004  # seconds


@dataclass(frozen=True)
class VoiceFindings:
    """What the chain has learned."""

    delay_ms: float | None  # from the far end to its strongest arrival; None if no echo has been found
    mains: int | None  # 50 or 60, if hum was found
    gain_db: float  # of the gain control; zero without it


class VoiceCleaner(BlockCleaner):
    """Removes echo, hum and noise from one microphone. Call `process(mic, far)`, or `process(mic)` with no far end.

    Args:
        rate: Samples a second, from 8,000 to 48,000.
        gain_control: Bring the near talker to a steady level, given a full scale of one.
        spare: Samples of the 32 ms of latency to leave for the caller's own buffers, up to 4 ms.
    """

    RATES = EchoAnalyser.RATES
    _NAMES = ("mic", "far")
    _MAX_WIDTHS = (1, 2)

    def __init__(self, rate: float, *, gain_control: bool = False, spare: int = 0) -> None:
        self.rate = require_number("rate", rate, self.RATES[0], most=self.RATES[1])
        self.gain_control = gain_control
        self.block = BLOCKS_PER_HOP * EchoAnalyser.block_at(self.rate)
        require_count("spare", spare, round(_MOST_SPARE * self.rate), least=0)
        self._overlap = NoiseAnalyser.longest_overlap(self.rate, self.block) - spare
        self.latency = self.block - 1 + self._overlap
        self._chain: _Chain | None = None

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: that the newest output holds the near talker, and not only echo or noise."""
        return self._chain.detector.probability if self._chain else 0.0

    def findings(self) -> VoiceFindings:
        """The echo's delay, the mains and the gain."""
        if (chain := self._chain) is None:
            return VoiceFindings(None, None, 0.0)
        delay, gain_db = chain.echo.delay, chain.control.gain_db if chain.control else 0.0
        return VoiceFindings(None if delay is None else 1e3 * delay, chain.noise.mains, gain_db)

    def _start_channels(self, channels: int, references: int) -> None:
        self._chain = _Chain(self.rate, self.block, self._overlap, max(references, 1), self.gain_control)

    def _finish(self, silence: Array, reference: Array | None, out: Array) -> None:
        """Hold the last sample, since an offset that dropped to zero would click."""
        self._clean(silence + self._newest(), reference, out)

    def _clean_channel(self, index: int, signal: Array, reference: Array, out: Array) -> None:
        assert self._chain
        far = reference if len(reference) else np.zeros((1, len(signal)), np.float32)
        for start in range(0, len(signal), self.block):
            hop = slice(start, start + self.block)
            self._chain.process(signal[hop], np.ascontiguousarray(far[:, hop]), out[hop])


class _Chain:
    """The stages of one stream, which take a hop at a time."""

    def __init__(self, rate: float, hop: int, overlap: int, references: int, gain_control: bool) -> None:
        self.echo, self.noise = EchoAnalyser(rate, references), NoiseAnalyser(rate, hop, overlap)
        self.postfilter = Postfilter(self.echo, self.noise, hop / rate)
        self.onset, self.detector = OnsetGuard(hop / rate), SpeechDetector(hop / rate)
        self.control = GainControl(hop, rate) if gain_control else None
        self._error = np.empty(hop, np.float32)

    def process(self, mic: Array, far: Array, out: Array) -> None:
        echo_bands = self.echo.process(mic, far, self._error)
        self.noise.process(self._error)
        _, error, estimate = echo_bands.sum(axis=(0, 2), dtype=float).tolist()
        in_speech = self.detector.probability > 0.5
        limit = self.onset.limit(float(np.vdot(far, far)), error, estimate, self.echo.delay, in_speech)
        kept, removed = self.postfilter.process(echo_bands, limit, self.noise.frame, mic, out)
        self.detector.update(0.0 if self.onset.is_blind else kept, removed)
        if self.control:
            self.control.process(out, self.detector.probability)
