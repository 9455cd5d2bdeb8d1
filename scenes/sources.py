"""What makes a sound: real and synthetic voices, held notes, noise and hum."""

import functools
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, lfilter, sosfilt

from .levels import at_level, unit

RATE = 16000
SAMPLES = Path(__file__).resolve().parents[1] / "samples"
_READINGS = ("speech", "echo_far")
_SPEEDS = (1.0, 1.0, 1.3, 0.88, 1.15, 1.45)  # each makes another talker of the one reader


@functools.cache
def reading(name="speech"):
    """Real speech from the samples, without the recording's rumble."""
    return sosfilt(butter(4, 50, "high", fs=RATE, output="sos"), soundfile.read(SAMPLES / f"{name}.flac")[0])


def talker(number, seconds, rate=RATE, dbfs=-26):
    """Real speech that begins at once, looped if need be. Neighbouring numbers say different things."""
    speech = reading(_READINGS[number % 2])
    speech = soxr.resample(speech[np.argmax(abs(speech) > speech.std()) :], RATE * _SPEEDS[number % len(_SPEEDS)], rate)
    return at_level(np.resize(speech, round(seconds * rate)), dbfs)


def voice(seed, seconds, rate=RATE):
    """Syllables of a gliding buzz and breath, each through resonances of its own."""
    rng, syllables = np.random.default_rng(seed), []
    while sum(map(len, syllables)) < seconds * RATE + 1:
        size = rng.integers(2000, 5000)
        cycles = np.cumsum(np.linspace(*rng.uniform(100, 220, 2), size)) / RATE
        sound = np.diff(np.floor(cycles), prepend=0) + 0.03 * rng.standard_normal(size)
        for hertz in rng.uniform([300, 1000], [900, 3000]):
            sound = lfilter([1, -0.5], _resonance(hertz, 0.93), sound)
        syllables += [0.05 * sound / sound.std() * np.hanning(size), np.zeros(rng.integers(1500))]
    return soxr.resample(np.concatenate(syllables), RATE, rate)[: int(seconds * rate)]


def held_vowel(hertz, seconds, vibrato=0.003, formants=(700, 1200, 2600)):
    """At unit level. The pitch swings by the share `vibrato`, five times a second."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(hertz * (1 + vibrato * np.sin(2 * np.pi * 5 * time))) / RATE
    sound = sum(np.sin(order * phase) / order for order in range(1, min(30, int(0.45 * RATE / hertz))))
    for formant in formants:
        sound = lfilter([1], _resonance(formant, 0.97), sound)
    return unit(sound)


def _resonance(hertz, radius):
    return [1, -2 * radius * np.cos(2 * np.pi * hertz / RATE), radius**2]


def noise(rng, shape, dtype=np.float64):
    """White and Gaussian, of unit power, real or complex."""
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = (values + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return values.astype(dtype)


def fan(seed, frames):
    """Steady noise with more bass than treble, at unit level."""
    return unit(lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal(frames)))


def buzz(hertz, frames, harmonics=1, rate=RATE):
    """A steady tone whose harmonics fall as 1 / order, at unit level."""
    phase = 2 * np.pi * hertz * np.arange(frames) / rate
    return unit(sum(np.sin(order * phase + order**2) / order for order in range(1, harmonics + 1)))


def wander(rng, frames, seconds):
    """A random curve of about unit size that turns every so many seconds."""
    knots = rng.standard_normal(int(frames / RATE / seconds) + 2)
    return np.interp(np.arange(frames) / RATE / seconds, np.arange(len(knots)), knots)


def excerpt(rng, recording, frames):
    """From anywhere in a recording, looped if need be."""
    return np.take(recording, rng.integers(len(recording)) + np.arange(frames), mode="wrap")
