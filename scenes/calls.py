"""Random calls at 16 kHz, with the faults of real devices: for training the suppressor, and for testing it."""

from typing import NamedTuple

import numpy as np
import soxr
from scipy.ndimage import zoom
from scipy.signal import butter, istft, lfilter, stft

from .levels import gain, unit
from .rooms import filtered, random_room
from .sources import RATE, excerpt, wander

ECHO_SHARE = 0.85  # of the calls; the rest are on a headset
NEAR_SHARE = 0.72  # of those with an echo have a near talker
SUPPRESSED_SHARE = 0.14  # come through a device's own suppressor


class Call(NamedTuple):
    far: np.ndarray
    echo: np.ndarray
    near: np.ndarray
    noise: np.ndarray

    @property
    def mic(self):
        return self.echo + self.near + self.noise


def random_call(rng, voices, noises, seconds, rooms=()):
    """A call between two of the voices. Without measured `rooms`, they are made up."""
    length = int(seconds * RATE)
    far_voice, near_voice = (voices[i] for i in rng.choice(len(voices), 2, replace=False))
    far = _far_end(rng, far_voice, noises, length)
    has_echo = rng.random() < ECHO_SHARE
    if not has_echo and rng.random() < 0.25:
        far = _noise(rng, noises, length) * _random_gain(rng, -50, -20)
    echo = unit(_through_room(rng, _loudspeaker(rng, far), rooms)) * has_echo
    near = np.zeros(length)
    if not has_echo or rng.random() < NEAR_SHARE:
        start = rng.uniform(0, 0.6 * seconds if has_echo and rng.random() < 0.4 else 2)
        near = _talk(rng, near_voice, length, start)
        if rng.random() < 0.7:
            near = _filtered(near, random_room(rng, rng.uniform(0, 20)))
        near = unit(near) * np.sqrt(1 - start / seconds) * gain(np.clip(rng.normal(1, 7), -20, 25))
    noise = _noise(rng, noises, length) * _random_gain(rng, -55, -8 if rng.random() < 0.6 else -35)
    parts = _microphone(rng, np.stack([echo, near, noise])) * _random_gain(rng, -45, -22)
    return Call((far * _random_gain(rng, -40, -18)).astype(np.float32), *parts.astype(np.float32))


def _random_gain(rng, low_db, high_db):
    return gain(rng.uniform(low_db, high_db))


def _filtered(signal, response):
    return filtered(signal.astype(np.float32), response.astype(np.float32))


def _coloured(rng, signal, depth_db, tilt_db=0.0):
    """Through a smooth random frequency response."""
    octaves = np.log2(np.fft.rfftfreq(512, 1 / RATE) / 60 + 1)
    decibels = np.interp(octaves, np.arange(8), rng.normal(0, depth_db, 8)) + tilt_db * octaves
    cepstrum = np.fft.irfft(decibels / 20 * np.log(10))[:256] * np.r_[1, np.full(255, 2)]
    return _filtered(signal, np.fft.irfft(np.exp(np.fft.rfft(cepstrum, 512)))[:256])


def _at_random_speed(rng, recording, length):
    speed = rng.uniform(0.85, 1.15)
    taken = excerpt(rng, recording, int(length * speed) + 64)
    return soxr.resample(taken, RATE * speed, RATE, "LQ" if rng.random() < 0.2 else "MQ")[:length]


def _talk(rng, voice, length, start):
    """Sentences with pauses between them."""
    speech, out, position = _at_random_speed(rng, voice, length), np.zeros(length), int(start * RATE)
    longest_pause = rng.choice([0.2, 1.0, 2.5])
    while position < length - 1000:
        size = min(int(rng.uniform(0.5, 5) * RATE), length - position)
        edges = np.minimum(1, np.minimum(np.arange(size) / 200, np.arange(size)[::-1] / 600))
        out[position : position + size] = speech[position : position + size] * edges * _random_gain(rng, -3, 3)
        position += size + int(rng.uniform(0, longest_pause) * RATE)
    return unit(_coloured(rng, out, 4, rng.uniform(-1.5, 1.5)))


def _noise(rng, noises, length):
    hiss = unit(_coloured(rng, rng.standard_normal(length, np.float32), 4, rng.uniform(-6, 0.5)))
    if rng.random() < 0.65:
        return hiss * np.exp(rng.uniform(0, 0.2) * wander(rng, length, rng.uniform(0.05, 1)))
    return unit(
        unit(_at_random_speed(rng, noises[rng.integers(len(noises))], length)) + hiss * _random_gain(rng, -20, 5)
    )


def _far_end(rng, voice, noises, length):
    if rng.random() < 0.03:
        return _noise(rng, noises, length)
    far = _talk(rng, voice, length, rng.uniform(0, 1.2))
    if rng.random() < 0.3:
        far = _filtered(far, random_room(rng, rng.uniform(0, 15)))
    return unit(unit(far) + _noise(rng, noises, length) * _random_gain(rng, -60, -10) * (rng.random() < 0.9))


def _loudspeaker(rng, far):
    if rng.random() < 0.3:
        return far
    played = unit(lfilter(*butter(2, rng.uniform(80, 700), "high", fs=RATE), far)) if rng.random() < 0.6 else far
    if rng.random() < 0.4:  # a compressor
        kept = np.exp(-1 / (RATE * rng.uniform(0.01, 0.2)))
        power = lfilter([1 - kept], [1, -kept], played**2)
        played = unit(played * (1 + power * _random_gain(rng, -15, 20)) ** -rng.uniform(0.05, 0.4))
    limit, kind = rng.uniform(1.2, 6), rng.integers(4)
    if kind == 0:
        played = np.clip(played, -limit, limit * rng.choice([1, rng.uniform(0.7, 1.5)]))
    elif kind == 1:
        played = np.tanh(played / limit + rng.uniform(0, 0.2)) * limit
    elif kind == 2:  # a cone that the bass drives out of its linear range, and a case that rattles
        bass = unit(lfilter(*butter(2, rng.uniform(200, 900), fs=RATE), played))
        rattle = np.maximum(abs(bass) - limit / 2, 0) * rng.standard_normal(len(far)) * _random_gain(rng, -45, -15)
        played = played * (1 + np.tanh(bass / 3) * _random_gain(rng, -30, -6)) + rattle
    played = lfilter(*butter(2, rng.uniform(60, 500), "high", fs=RATE), played - played[0])
    return _coloured(rng, played, 5)


def _through_room(rng, played, rooms):
    length, direct_db = len(played), rng.uniform(-6, 20)

    def response():
        return rooms[rng.integers(len(rooms))] if len(rooms) else random_room(rng, direct_db)

    def heard(path, lag):
        return np.pad(_filtered(played, path / np.linalg.norm(path)), (lag, 0))[:length]

    delay = int(RATE * (rng.uniform(0.002, 0.15) if rng.random() < 0.75 else rng.uniform(0.15, 0.5)))
    path = response()
    echo, event, moment = heard(path, delay), rng.random(), rng.integers(length // 5, length * 4 // 5)
    if event < 0.2:
        for start in (moment, rng.integers(moment, 2 * length)):
            echo[start:] = heard(response(), delay + rng.integers(60))[start:] * _random_gain(rng, -4, 4)
    elif event < 0.26:
        echo[moment:] = heard(path, int(np.clip(delay + rng.normal(0, 800), 30, RATE / 2)))[moment:]
    if rng.random() < 0.55:  # someone moves
        moving = heard(random_room(rng, -10), delay + rng.integers(40))
        echo += unit(moving) * echo.std() * wander(rng, length, rng.uniform(0.2, 2)) * _random_gain(rng, -30, -6)
    if rng.random() < 0.35:
        drifted = soxr.resample(echo, RATE, RATE * (1 + rng.uniform(-2e-4, 2e-4)), "HQ")
        echo = np.pad(drifted, (0, 100))[:length]
    return echo


def _scraps(rng, shape):
    """Gains over frequency and time that leave patches of an echo, with its phase disturbed."""

    def field():
        sizes = rng.integers(5, 25, 2)
        coarse = rng.standard_normal(np.array(shape) // sizes + 2)
        return zoom(coarse, sizes, order=1)[: shape[0], : shape[1]]

    return np.minimum(1, np.exp(rng.uniform(1, 6) * (field() - rng.uniform(0, 1)))) * np.exp(
        2j * rng.random() * field()
    )


def _microphone(rng, parts):
    """What a device does to its input before anyone sees it."""
    length, event = parts.shape[1], rng.random()
    if rng.random() < SUPPRESSED_SHARE:  # its own suppressor
        spectra = stft(parts.astype(np.float32), nperseg=256)[2]
        power = lfilter([0.4], [1, -0.6], abs(spectra.sum(axis=0)) ** 2)
        threshold = power.mean(axis=1, keepdims=True) * _random_gain(rng, -30, 6)
        gains = np.stack([(power / (power + threshold + 1e-20)) ** rng.uniform(1, 3)] * 3)
        if rng.random() < 0.7:  # and its own echo canceller
            spectra[0] *= _scraps(rng, power.shape)
            spectra[0] /= np.sqrt(np.mean(abs(spectra[0]) ** 2) / power.mean()) + 1e-12
            gains[1] = np.sqrt(gains[1])
        return istft(spectra * gains, nperseg=256)[1][:, :length]
    if event < 0.09:  # automatic gain
        return parts * np.exp(rng.uniform(0.05, 0.4) * wander(rng, length, rng.uniform(0.2, 2)))
    if event < 0.16:  # overload
        mixed = abs(parts.sum(axis=0))
        return parts * np.minimum(1, np.quantile(mixed, rng.uniform(0.98, 0.999)) / (mixed + 1e-12))
    return parts
