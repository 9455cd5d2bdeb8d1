"""Measuring a room: the noise or the sweep to play, and the application that only records."""

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import require_number

from ..stream import Cleaner

MAX_PROBE_SECONDS = 80
_LEVEL = 0.05  # rms, -26 dBFS: about as loud as speech
_FADE_SECONDS = 0.1
_CORNER_HZ = 500  # the probe is pink above this, to spare ears and tweeters
_LOWEST_HZ = 20
_SWEEP_SHARE = 0.6  # of the time; the rest is pauses
_SWEEP_FADES = (0.05, 0.002)  # in and out, as shares of a sweep


def probe(rate: float, seconds: float) -> Array:
    """[frames, 1] of soft noise that fades in and out."""
    frames = _frames(rate, seconds)
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(frames))
    noise = np.fft.irfft(spectrum / np.sqrt(1 + np.fft.rfftfreq(frames, 1 / rate) / _CORNER_HZ), frames)
    ends = np.minimum(np.arange(frames), np.arange(frames)[::-1]) / (_FADE_SECONDS * rate)
    return np.asarray(_LEVEL / noise.std() * noise * np.minimum(ends, 1), np.float32)[:, None]


def sweep(rate: float, seconds: float) -> Array:
    """[frames, 1] of two logarithmic sweeps (Farina, 2000), each with a pause for the room's decay.

    One alone cannot show a drift between the clocks.
    """
    frames = _frames(rate, seconds)
    times = np.arange(round(_SWEEP_SHARE * frames / 2)) / rate
    turns = times[-1] / np.log(rate / 2 / _LOWEST_HZ)  # seconds for the frequency to grow by e
    ends = np.minimum(times / (_SWEEP_FADES[0] * times[-1]), times[::-1] / (_SWEEP_FADES[1] * times[-1]))
    once = np.sqrt(2) * _LEVEL * np.sin(2 * np.pi * _LOWEST_HZ * turns * np.expm1(times / turns)) * np.minimum(ends, 1)
    return np.tile(np.pad(once, (0, frames // 2 - len(once))), 2).astype(np.float32)[:, None]


def _frames(rate: float, seconds: float) -> int:
    return round(
        require_number("The probe's length in seconds", seconds, 2 * _FADE_SECONDS, most=MAX_PROBE_SECONDS) * rate
    )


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
