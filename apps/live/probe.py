"""Measuring a room: the noise to play, and the application that only records."""

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import require_number

from ..stream import Cleaner

MAX_PROBE_SECONDS = 80
_LEVEL = 0.05  # rms, -26 dBFS: about as loud as speech
_FADE_SECONDS = 0.1
_CORNER_HZ = 500  # the probe is pink above this, to spare ears and tweeters


def probe(rate: float, seconds: float) -> Array:
    """[frames, 1] of soft noise that fades in and out."""
    frames = round(
        require_number("The probe's length in seconds", seconds, 2 * _FADE_SECONDS, most=MAX_PROBE_SECONDS) * rate
    )
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(frames))
    noise = np.fft.irfft(spectrum / np.sqrt(1 + np.fft.rfftfreq(frames, 1 / rate) / _CORNER_HZ), frames)
    ends = np.minimum(np.arange(frames), np.arange(frames)[::-1]) / (_FADE_SECONDS * rate)
    return np.asarray(_LEVEL / noise.std() * noise * np.minimum(ends, 1), np.float32)[:, None]


class Recorder(Cleaner):
    """Passes the microphone through as it is."""

    latency = 0

    def __init__(self, rate: float) -> None:
        self.rate = require_number("rate", rate, 1000, most=768000)

    def findings(self) -> None:
        return None

    def _start(self, channels: int, references: int) -> None:
        pass

    def _clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        out[:] = signal
