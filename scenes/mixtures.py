"""Make many talkers and noises out of few: other speeds, rooms and microphones, and synthetic noise."""

import numpy as np
import soxr
from scipy import fft

from .levels import gain, unit
from .rooms import diffuse_room
from .sources import RATE, excerpt, wander

RECORDED_RATE = 22050  # of the voices and noises: above RATE, so that one played slowly still fills the band
LENGTH = 10 * 16384  # samples in a clip
HERTZ = fft.rfftfreq(LENGTH, 1 / RATE).astype(np.float32)
OCTAVES = np.log2(np.maximum(HERTZ, 20) / 1000)
SECONDS = np.arange(LENGTH, dtype=np.float32) / RATE


def talkers(rng, voices, count):
    """Clips of speech. Deep voices are rare in the corpus, so they are drawn more often."""
    weights = np.array([len(voice) ** 0.5 * (2.5 if _is_deep(voice) else 1) for voice in voices])
    return [_talker(rng, voices[i]) for i in rng.choice(len(voices), count, p=weights / weights.sum())]


def _is_deep(voice):
    """Whether a fair share of its power lies where only a man's fundamental does."""
    power = abs(fft.rfft(voice, 15 * RECORDED_RATE)) ** 2
    return power[15 * 70 : 15 * 150].sum() > 0.1 * power.sum()


def _talker(rng, voice):
    """Phrases and pauses of one voice, at unit level."""
    speech = _clip(rng, voice, speed=rng.uniform(0.72, 1.15))
    quiet = np.flatnonzero(speech.reshape(-1, 256).std(axis=1) < 0.05 * speech.std()) * 256
    for place in np.sort(rng.choice(quiet, min(len(quiet), rng.integers(5)), replace=False))[::-1]:
        speech = np.insert(speech, place, np.zeros(int(rng.exponential(0.5) * RATE)))
    if rng.random() < 0.3:
        speech = np.pad(speech, (int(rng.uniform(0, 3) * RATE), 0))
    response = _microphone(rng, 4.5, tilt_db=1.5) / np.sqrt(1 + (rng.uniform(30, 70) / (HERTZ + 1)) ** 6)
    if rng.random() < 0.3:  # close to the microphone, which lifts the bass
        response *= 1 + rng.uniform(0, 4) / (1 + (HERTZ / 140) ** 4)
    if rng.random() < 0.4:
        response = response * _room(rng, rng.uniform(0.1, 0.5), rng.uniform(-25, -6))
    return unit(_filtered(speech[:LENGTH] * _swell(rng, 0.5, 2), response))


def noise(rng, recordings, speech):
    """One kind of noise, at unit level."""
    kinds = [_recorded, _events, _babble, _hiss, _machine, _clatter]
    kind = kinds[rng.choice(len(kinds), p=[0.44, 0.11, 0.17, 0.14, 0.08, 0.06])]
    signal = kind(rng, speech if kind is _babble else recordings)
    response = _microphone(rng, 5, tilt_db=2.5)
    if kind is _babble or rng.random() < 0.3:
        response = response * _room(rng, rng.uniform(0.2, 1), rng.uniform(-5, 12))
    if rng.random() < 0.15:  # a sudden change
        signal[rng.integers(LENGTH) :] *= gain(rng.normal(0, 7))
    return unit(_filtered(signal, response))


def _recorded(rng, recordings):
    weights = np.minimum([len(recording) for recording in recordings], 25 * RATE)
    recording = recordings[rng.choice(len(recordings), p=weights / weights.sum())]
    return _clip(rng, recording, speed=2 ** rng.uniform(-0.6, 0.6))


def _events(rng, recordings):
    """Keys, steps or blows, from rare to incessant. Neighbours among the recordings are of one kind."""
    first, speed = rng.integers(len(recordings)), 2 ** rng.uniform(-0.7, 0.7)
    few = [soxr.resample(sound[:RATE], RECORDED_RATE * speed, RATE) for sound in recordings[first : first + 6]]
    return _scattered(rng, [few[i] for i in rng.integers(len(few), size=int(2 ** rng.uniform(2.5, 7.5)))])


def _babble(rng, speech):
    crowd = rng.integers(len(speech), size=rng.integers(4, 20))
    return sum(np.roll(speech[i], rng.integers(LENGTH)) * gain(rng.normal(0, 3)) for i in crowd)


def _hiss(rng, _):
    """Two layers of coloured noise, which may swell or throb."""
    layers = []
    for _ in range(2):
        colour = _microphone(rng, 5, tilt_db=2) * gain(rng.uniform(-7, 0) * OCTAVES)
        layer = unit(_filtered(rng.standard_normal(LENGTH, np.float32), colour))
        if rng.random() < 0.5:
            layer *= _swell(rng, 2 ** rng.uniform(-1.5, 3.5), rng.uniform(1, 6))
        if rng.random() < 0.25:
            layer *= np.exp(rng.uniform(0.3, 1.5) * np.sin(2 * np.pi * 2 ** rng.uniform(1, 5.5) * SECONDS))
        layers.append(layer * gain(rng.normal(0, 5)))
    return sum(layers)


def _machine(rng, recordings):
    """A periodic wave whose speed wavers, over hiss."""
    pitch, points = 2 ** rng.uniform(3.5, 9.5), 8192
    orders = np.arange(1, min(int(7000 / pitch), rng.integers(3, 150)) + 1)
    amplitudes = orders ** -rng.uniform(0, 1.5) * gain(rng.normal(0, 7, len(orders)))
    period = fft.irfft(np.r_[0, amplitudes * np.exp(2j * np.pi * rng.random(len(orders)))], points)
    turns = np.cumsum(pitch / RATE * _swell(rng, 0.7, 10 ** rng.uniform(-3, -0.5)), dtype=float)
    wave = unit(period[(turns * points).astype(int) % points])
    return wave + unit(_hiss(rng, recordings)) * gain(rng.uniform(-30, 3))


def _clatter(rng, _):
    """Struck objects: a click, and a few modes that ring."""
    time, objects = SECONDS[: RATE // 2], []
    for _ in range(6):
        modes = 2 ** rng.uniform(8.5, 12.9, (rng.integers(1, 8), 1)).astype(np.float32)
        ringing = np.sin(2 * np.pi * modes * time).mean(axis=0) * np.exp(-time / rng.uniform(0.01, 0.12))
        objects.append(ringing + rng.standard_normal(len(time)) * np.exp(-time / rng.uniform(0.006, 0.03)))
    return _scattered(rng, [objects[i] for i in rng.integers(len(objects), size=rng.integers(5, 80))])


def _scattered(rng, sounds):
    signal = np.zeros(LENGTH, np.float32)
    for sound in sounds:
        start = rng.integers(LENGTH - len(sound))
        signal[start : start + len(sound)] += sound * gain(rng.normal(0, 6))
    return signal


def _microphone(rng, ripple_db, tilt_db):
    """A smooth random frequency response."""
    knots = np.linspace(OCTAVES[0], OCTAVES[-1], rng.integers(5, 16))
    return gain(np.interp(OCTAVES, knots, rng.normal(0, ripple_db, len(knots)) + rng.normal(0, tilt_db) * knots))


def _room(rng, decay_seconds, reverberation_db):
    return fft.rfft(diffuse_room(rng, decay_seconds, reverberation_db), LENGTH)


def _swell(rng, hertz, depth_db):
    """A gain that changes about `hertz` times a second."""
    return gain(depth_db * wander(rng, LENGTH, 1 / hertz))


def _clip(rng, recording, speed):
    taken = excerpt(rng, recording, int((LENGTH / RATE + 0.1) * speed * RECORDED_RATE))
    return soxr.resample(taken, RECORDED_RATE * speed, RATE)[:LENGTH]


def _filtered(signal, response):
    """Through a frequency response, circularly, so that a clip can be looped."""
    return fft.irfft(fft.rfft(signal.astype(np.float32)) * response.astype(np.complex64))
