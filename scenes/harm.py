"""Wanted signals crossed with references that help, mislead or fail, at any rate and level."""

from typing import NamedTuple

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from .levels import gain, unit
from .rooms import filtered, through_room
from .sources import RATE, fan, noise, talker

RATES = (128, 250, 1000, 2048, 8000, 16_000, 44_100, 48_000)
_SECONDS, _LEAST_FRAMES = 4, 16_000


class Scene(NamedTuple):
    wanted_kind: str
    reference_kind: str
    rate: int
    wanted: np.ndarray
    primary: np.ndarray
    reference: np.ndarray

    def __str__(self):
        return f"{self.wanted_kind} at {self.rate} Hz, {self.reference_kind} reference"


def speech(rng, frames, rate):
    rate = max(rate, RATE // 2)
    return unit(talker(int(rng.integers(8)), frames // rate + 1, rate)[:frames])


def music(rng, frames, rate):
    """Plucked notes that overlap."""
    rate, out = max(rate, RATE // 2), np.zeros(frames)
    t = np.arange(min(frames, rate)) / rate
    for start in range(0, frames, rate // 4):
        hertz = 110 * 2 ** (rng.integers(30) / 12)
        note = sum(np.sin(2 * np.pi * k * hertz * t) * np.exp(-t * (4 + k)) / k for k in range(1, 6))
        out[start : start + len(t)] += note[: frames - start]
    return unit(out)


def eeg(rng, frames, rate):
    """Slow background, an alpha rhythm and an amplifier's hiss."""
    rate = min(rate, 2048)
    slow = sosfilt(butter(1, [0.5, 3], "band", fs=rate, output="sos"), noise(rng, frames))
    alpha = sosfilt(butter(2, [9, 11], "band", fs=rate, output="sos"), noise(rng, frames))
    return unit(unit(slow) + 0.6 * unit(alpha) + 0.05 * noise(rng, frames))


def blinks(rng, frames, rate):
    """Rare, large, one-sided pulses over a little of the brain's own activity."""
    rate = min(rate, 2048)
    pulses = np.zeros(frames)
    starts = np.cumsum(rng.uniform(1, 5, frames // rate + 1) * rate).astype(int) - rate // 2
    pulses[starts[starts < frames]] = rng.uniform(0.5, 1.5, np.count_nonzero(starts < frames))
    return unit(unit(filtered(pulses, np.hanning(rate // 3) ** 2)) + 0.1 * eeg(rng, frames, rate))


def tones(rng, frames, rate):
    cycles = rng.uniform(0.003, 0.4, (3, 1))
    return unit(np.sin(2 * np.pi * (cycles * np.arange(frames) + rng.random((3, 1)))).sum(axis=0))


def steps(rng, frames, rate):
    levels = noise(rng, 16)[np.searchsorted(np.sort(rng.integers(frames, size=15)), np.arange(frames))]
    return unit(levels + 0.02 * noise(rng, frames))


def silence(rng, frames, rate):
    return np.zeros(frames)


def _source(rng, frames, rate):
    """Something that interferes at this rate."""
    kinds = (eeg, blinks, _hiss) if rate < RATE // 2 else (_other_speech, music, _hiss, _rumble)
    return kinds[rng.integers(len(kinds))](rng, frames, rate)


def _other_speech(rng, frames, rate):
    """Backwards, so that it is never what the wanted talker says."""
    return speech(rng, frames, rate)[::-1].copy()


def _hiss(rng, frames, rate):
    return noise(rng, frames)


def _rumble(rng, frames, rate):
    return fan(int(rng.integers(2**31)), frames)


def _path(rng, x, rate):
    """A gain, a few taps, or for sound a room."""
    if rate >= RATE // 2 and rng.random() < 0.6:
        return unit(through_room(x, int(rng.integers(2**31)), 0.003, 0.1, rate))
    return unit(lfilter(noise(rng, rng.choice([1, 1, 3, 12])), 1, x))


def related(rng, wanted, rate):
    """Each of these gives a reference, and the interference in the primary."""
    x = _source(rng, len(wanted), rate)
    return x, _path(rng, x, rate)


def unrelated(rng, wanted, rate):
    return _source(rng, len(wanted), rate), np.zeros(len(wanted))


def tonal(rng, wanted, rate):
    phase = 2 * np.pi * rng.choice([50, 60, rng.uniform(0.01, 0.4) * rate]) / rate * np.arange(len(wanted))
    return np.sin(phase) + rng.choice([0, 1e-3]) * noise(rng, len(wanted)), unit(np.sin(phase + rng.uniform(0, 6)))


def leaking(rng, wanted, rate):
    x, interference = related(rng, wanted, rate)
    return x + gain(rng.uniform(-30, 0)) * wanted, interference


def late(rng, wanted, rate):
    x, interference = related(rng, wanted, rate)
    return filtered(x, [1.0], int(rng.integers(3, 300))), interference


def offset(rng, wanted, rate):
    x, interference = related(rng, wanted, rate)
    return x + gain(rng.uniform(0, 50)), interference


def moving(rng, wanted, rate):
    """The path changes, or vanishes, a third of the way in."""
    x, before = related(rng, wanted, rate)
    return x, np.where(np.arange(len(x)) < len(x) // 3, before, rng.integers(2) * _path(rng, x, rate))


def clicking(rng, wanted, rate):
    """A click that the primary does not hear."""
    x, interference = related(rng, wanted, rate)
    x[rng.integers(len(x) // 4, len(x) // 2)] += 100
    return x, interference


def turned_up(rng, wanted, rate):
    """The reference's gain jumps by 40 dB."""
    x, interference = related(rng, wanted, rate)
    return x * np.where(np.arange(len(x)) < len(x) // 3, 0.01, 1), interference


WANTED = (speech, music, eeg, tones, steps, silence)
REFERENCES = (related, unrelated, tonal, leaking, late, offset, moving, clicking, turned_up)


def scene(seed):
    """Successive seeds go through every pair of kinds, and draw the rest at random."""
    rng = np.random.default_rng(seed)
    kind, reference_kind = WANTED[seed % len(WANTED)], REFERENCES[seed // len(WANTED) % len(REFERENCES)]
    rate = int(rng.choice(RATES))
    wanted = kind(rng, max(_SECONDS * rate, _LEAST_FRAMES), rate)
    x, interference = reference_kind(rng, wanted, rate)
    level = gain(rng.uniform(-80, 60))
    primary = level * (wanted + gain(rng.uniform(-10, 20)) * interference)
    signals = level * wanted, primary, x * level * gain(rng.uniform(-20, 20))
    return Scene(kind.__name__, reference_kind.__name__, rate, *(np.float32(signal) for signal in signals))
