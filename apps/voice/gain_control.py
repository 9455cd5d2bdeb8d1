"""Automatic gain control that only the near talker moves, so that echo and noise are never brought up in a pause."""

import math

import numpy as np

from adaptive.compiler.arrays import Array

_TARGET_DB = -23.0  # the mean square of speech, below full scale
_LEAST_DB, _MOST_DB = -20.0, 30.0
_MEMORY = 2.0  # seconds of speech over which its level is taken: longer than a word, so that stress is kept
_RISE, _FALL = 15.0, 40.0  # dB a second
_SURE = 0.9  # the probability of speech from which a hop counts
_PEAK = 0.95  # of full scale


class GainControl:
    """Brings speech to one level, a hop at a time, and keeps its peaks below full scale."""

    def __init__(self, hop: int, rate: float) -> None:
        self.gain_db = 0.0
        self._seconds, self._ramp = hop / rate, np.arange(1, hop + 1, dtype=np.float32) / hop
        self._power = self._spoken = 0.0  # the mean square of speech, and the seconds of it
        self._applied = 1.0  # at the end of the last hop

    def process(self, samples: Array, speech_probability: float) -> None:
        """In place."""
        if speech_probability > _SURE and (power := float(samples @ samples) / len(samples)) > 0:
            self._follow(power)
        gain = 10 ** (self.gain_db / 20)
        if (peak := float(abs(samples).max())) * gain > _PEAK:
            gain = _PEAK / peak
            self.gain_db = max(20 * math.log10(gain), self.gain_db - _FALL * self._seconds)
        first = self._applied if peak * self._applied <= _PEAK else _PEAK / peak
        samples *= first + (gain - first) * self._ramp
        self._applied = gain

    def _follow(self, power: float) -> None:
        self._spoken += self._seconds
        self._power += (power - self._power) * self._seconds / min(self._spoken, _MEMORY)
        wanted = min(max(_TARGET_DB - 10 * math.log10(self._power), _LEAST_DB), _MOST_DB)
        self.gain_db += min(max(wanted - self.gain_db, -_FALL * self._seconds), _RISE * self._seconds)
