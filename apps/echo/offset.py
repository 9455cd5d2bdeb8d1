"""Finds how far apart two recordings of one call were started, which a causal canceller cannot."""

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import require_number
from adaptive.samples import real_columns

_BAND_HZ = (150, 2000)  # above hum, and low enough that drift within a stretch does not smear the peak
_SEARCH_RATE = 4000  # Hz
_STRETCH = 4.0  # seconds of microphone correlated at once
_POOL = 0.02  # seconds: peaks of different stretches count together if drift has left them this close
_CLEAR = 6.0  # by which the best lag's peaks must together exceed the usual power: unrelated calls reach 3
_FOLLOWED = (0.0, 0.4)  # seconds of delay that are left to the canceller, with room for drift
_MARGIN = 0.1  # seconds of delay that are left after a shift, likewise


def find_offset(mic: ArrayLike, far: ArrayLike, rate: float) -> int:
    """The samples by which to delay the far end (or, if negative, advance it) before cancelling.

    It is zero if the canceller can follow the delay itself, or if no echo is found. The two may differ in length,
    and the first minute of each is plenty.
    """
    rate = require_number("rate", rate, least=_SEARCH_RATE)
    heard, played = _prepared("mic", mic, rate), _prepared("far", far, rate)
    if min(len(heard), len(played)) < _SEARCH_RATE / 2:
        return 0
    lag = _clearest_lag(heard, played)
    if lag is None or _FOLLOWED[0] <= lag <= _FOLLOWED[1]:
        return 0
    return round((lag - _MARGIN) * rate)


def _prepared(name: str, values: ArrayLike, rate: float) -> Array:
    """Mono, at the search rate, and whitened in each short frame so that neither pitch nor loudness correlates."""
    import soxr  # only files need it

    mono = real_columns(name, values).sum(axis=1)
    low, hop = soxr.resample(mono.astype(np.float64), rate, _SEARCH_RATE), 128
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    padded = np.pad(low, (hop, hop + -len(low) % hop))
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop] * window)
    hertz = np.fft.rfftfreq(2 * hop, 1 / _SEARCH_RATE)
    floor = 1e-2 * abs(spectra).mean() + np.finfo(float).tiny
    frames = np.fft.irfft(spectra / (abs(spectra) + floor) * ((_BAND_HZ[0] < hertz) & (hertz < _BAND_HZ[1]))) * window
    whitened: Array = (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(low)]
    return whitened


def _clearest_lag(heard: Array, played: Array) -> float | None:
    """Seconds from the far end to its echo, by adding up the correlation peaks of stretch after stretch."""
    stretch, pool = int(_STRETCH * _SEARCH_RATE), int(_POOL * _SEARCH_RATE)
    size = 2 ** (len(played) + stretch + pool).bit_length()
    reversed_spectrum = np.fft.rfft(played[::-1], size)
    width = (len(played) + stretch) // pool + 1
    votes = np.zeros(len(heard) // pool + width)  # index i is the lag i * pool - len(played)
    for start in range(0, len(heard), stretch):
        piece = heard[start : start + stretch]
        powers = np.fft.irfft(np.fft.rfft(piece, size) * reversed_spectrum, size)[: width * pool] ** 2
        if powers.any():
            peaks = powers.reshape(width, pool).max(axis=1)
            usual = np.quantile(peaks[peaks > 1e-6 * peaks.max()], 0.9)
            votes[start // pool :][:width] += np.maximum(peaks / usual - 1, 0)
    best = int(votes.argmax())
    if votes[best] < _CLEAR:
        return None
    return (best * pool - len(played)) / _SEARCH_RATE
