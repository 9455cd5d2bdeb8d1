"""The streaming denoiser, and the function that drives it over a whole signal."""

from typing import TYPE_CHECKING, get_args

from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import require_number

from ..stream import BlockCleaner
from .channel import Channel
from .findings import DenoiseFindings, ReferenceUse
from .framing import framing_for
from .meter import ReductionMeter, reduction_db

if TYPE_CHECKING:
    from .reference import ReferencedChannel

MIN_RATE, MAX_RATE = 8000, 96_000  # Hz
DEFAULT_STRENGTH, MAX_STRENGTH = 1.0, 2.0


class Denoiser(BlockCleaner):
    """Removes noise from speech as it arrives, with one microphone or with a reference that hears the noise.

    Each channel is cleaned on its own, and all channels of the reference serve each.

    Args:
        rate: Samples a second, from 8,000 to 96,000.
        strength: Scales the suppression in decibels, from 0 to 2. Less sounds more natural, and more is quieter.
            At 0 only tones, and what the reference predicts, are removed.
    """

    _NAMES = ("noisy", "reference")
    _MAX_WIDTHS = (64, 8)

    def __init__(self, rate: float, *, strength: float = DEFAULT_STRENGTH) -> None:
        self.rate = require_number("rate", rate, MIN_RATE, most=MAX_RATE)
        self.strength = require_number("strength", strength, most=MAX_STRENGTH)
        self._framing = framing_for(self.rate)
        self.block, self.latency = self._framing.hop, self._framing.latency
        self._start_channels(0, 0)

    def findings(self) -> DenoiseFindings:
        """The noise reduction, the tones, and what is made of the reference."""
        cancellers = [channel.tones for channel in self._channels]
        best = min(self._referenced, key=lambda channel: get_args(ReferenceUse).index(channel.use), default=None)
        return DenoiseFindings(
            noise_reduction_db=reduction_db(self._meters),
            mains=next((each.mains for each in cancellers if each.mains), None),
            tones=tuple(sorted({round(hertz): hertz for each in cancellers for hertz in each.tones}.values())),
            reference_use=best.use if best else None,
            reference_lead_ms=best.lead_ms if best else None,
        )

    def _start_channels(self, channels: int, references: int) -> None:
        settings = self.rate, self._framing, self.strength
        self._meters = [ReductionMeter() for _ in range(channels)]
        self._referenced: list[ReferencedChannel] = []
        if references:
            from . import reference  # one microphone need not load the canceller

            self._referenced = [reference.ReferencedChannel(*settings, references) for _ in range(channels)]
        self._channels = [each.alone for each in self._referenced] or [Channel(*settings) for _ in range(channels)]

    def _finish(self, silence: Array, reference: Array | None, out: Array) -> None:
        """Hold the last sample, since an offset that dropped to zero would click."""
        self._clean(silence + self._newest(), reference, out)

    def _clean_channel(self, index: int, signal: Array, reference: Array, out: Array) -> None:
        if self._referenced:
            report = self._referenced[index].process(signal, reference, out)
        else:
            report = self._channels[index].process(signal, out)
        self._meters[index].observe(report)


def denoise(
    noisy: ArrayLike, rate: float, reference: ArrayLike | None = None, *, strength: float = DEFAULT_STRENGTH
) -> Array:
    """The speech in `noisy`, in the same shape and aligned with it. See `Denoiser`."""
    return Denoiser(rate, strength=strength).whole(noisy, reference)
