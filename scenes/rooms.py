"""Impulse responses of made-up rooms, and the way through them."""

import numpy as np
from scipy.signal import lfilter, oaconvolve

from .levels import gain
from .sources import RATE


def filtered(signal, response, delay=0):
    """As long as the signal, and `delay` samples late."""
    return np.pad(oaconvolve(signal, response), (delay, 0))[: len(signal)]


def diffuse_room(rng, decay_seconds, reverberation_db, rate=RATE):
    """A direct arrival of one, and a tail of this energy that dies by 60 dB in `decay_seconds`."""
    time = np.arange(int(decay_seconds * rate)) / rate
    response = rng.standard_normal(len(time), np.float32) * gain(-60 * time / decay_seconds)
    response *= gain(reverberation_db) / np.linalg.norm(response)
    response[0] = 1
    return response


def through_room(signal, seed=0, delay=0.0, decay_seconds=0.25, rate=RATE):
    """At about the same level, `delay` seconds late, with as much reverberation as direct sound."""
    response = diffuse_room(np.random.default_rng(seed), decay_seconds, 0, rate)
    return filtered(signal, response / np.linalg.norm(response), round(delay * rate))


def random_room(rng, direct_db):
    """A direct arrival between two samples, sparse reflections, and a tail whose treble dies first."""
    reverberation = np.exp(rng.uniform(np.log(0.1), np.log(0.9)))
    seconds = np.arange(int(reverberation * RATE)) / RATE
    tail = rng.standard_normal(len(seconds)) * (rng.random(len(seconds)) < 0.03 + (seconds / 0.03) ** 2)
    bass, decay_db = lfilter([0.3], [1, -0.7], tail), -60 * seconds / reverberation
    tail = (bass + (tail - bass) * gain(rng.uniform(0, 2 / 3) * decay_db)) * gain(decay_db)
    response = np.pad(tail / np.linalg.norm(tail), (16, 0)) * gain(-direct_db)
    response[:17] += np.sinc(np.arange(17) - 8 - rng.random()) * np.hanning(17)
    return response
