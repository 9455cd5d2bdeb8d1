"""The chain for a program that plays the far end itself, such as a voice agent or a softphone."""

import functools
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.dsp.resampler import Resampler
from adaptive.errors import AdaptiveError, require_number
from adaptive.parallel import one_at_a_time

from ..stream import warm_up
from .cleaner import VoiceCleaner, VoiceFindings
from .pcm import Bytes, decode
from .playback import PlaybackQueue

_FAR_RATES = 8000, 192_000  # Hz


class VoiceProcessor:
    """Removes echo, hum and noise from the microphone of one call, and tells when the user speaks.

    Audio is mono: bytes of little-endian 16-bit samples, an int16 array, or floats with a full scale of one.
    `play` and `interrupt` may be called from any thread, and do not wait for `process` to finish.

    Args:
        rate: Of the microphone, in samples a second, from 8,000 to 48,000.
        far_rate: Of what is played, from 8,000 to 192,000. By default the microphone's.
        gain_control: Bring the user's voice to a steady level.
    """

    def __init__(self, rate: float, *, far_rate: float | None = None, gain_control: bool = False) -> None:
        self.rate = _whole_rate("rate", rate, *VoiceCleaner.RATES)
        self.far_rate = self.rate if far_rate is None else _whole_rate("far_rate", far_rate, *_FAR_RATES)
        self._queue = PlaybackQueue(self.far_rate)
        self._resampler = None if self.far_rate == self.rate else Resampler(self._queue.read, self.far_rate, self.rate)
        # The microphone waits for the resampler, or a prompt echo would come before its cause.
        self._held = np.zeros(self._resampler.delay if self._resampler else 0, np.float32)
        self._cleaner = VoiceCleaner(rate, gain_control=gain_control, spare=len(self._held))
        self.latency = self._cleaner.latency + len(self._held)  # samples by which the output lags the microphone
        _load_kernels()
        self.process(b"")  # makes the state now, and not at the first frame

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: that the newest output holds the user's voice, and not only echo or noise."""
        return self._cleaner.speech_probability

    @property
    def queued(self) -> float:
        """Seconds of the far end that have been given to `play`, and are still to come."""
        return self._queue.seconds

    def play(self, far: ArrayLike | Bytes) -> None:
        """Queue what goes to the loudspeaker: any amount, at any time before it sounds."""
        self._queue.write(decode("far", far)[0])

    def interrupt(self) -> None:
        """Drop what is queued, because the loudspeaker has been cut off. What is known of the room stays."""
        self._queue.clear()

    @overload
    def process(self, mic: Bytes) -> bytes: ...  # type: ignore[overload-overlap]
    @overload
    def process(self, mic: ArrayLike) -> Array: ...
    @one_at_a_time
    def process(self, mic: ArrayLike | Bytes) -> Array | bytes:
        """As many cleaned samples, of the same kind, `latency` samples late. As much time passes in the queue."""
        samples, encoding = decode("mic", mic)
        count, joined = len(samples), np.concatenate([self._held, samples])
        self._held, far = joined[count:].copy(), (self._resampler or self._queue).read(count)
        return encoding.encode(self._cleaner.process(joined[:count], far))

    def findings(self) -> VoiceFindings:
        """The echo's delay, the mains and the gain."""
        return self._cleaner.findings()


@functools.cache
def _load_kernels() -> None:
    """Those for hum would otherwise be loaded, or even compiled, in the middle of a call."""
    warm_up(VoiceCleaner(16000), 1, 1, np.float32)


def _whole_rate(name: str, rate: float, least: int, most: int) -> int:
    if not require_number(name, rate, least, most=most).is_integer():
        raise AdaptiveError(f"{name} must be a whole number of samples a second, not {rate!r}.")
    return int(rate)
