"""How far one signal lags another."""

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..samples import real_columns

FRAMES_READ = 2**19  # of each signal: 11 s at 48 kHz
_CLEAR = 10.0  # times the typical size of the correlation
_DECISIVE = 3.0  # times the best correlation within reach
_WHITENING_FLOOR = 1e-4  # of the mean cross-spectrum, so that empty bands are not raised to noise
_FADE = 32  # each end is faded over one part in this many, since two cuts correlate with each other


def find_delay(x: ArrayLike, d: ArrayLike, *, reach: range = range(0)) -> int | None:
    """The samples by which d lags x, negative if it leads, by whitened cross-correlation of their starts.

    Returns None if no delay is clear, or if the lags in `reach`, such as range(taps), serve nearly as well.
    """
    first, second = (_loudest(real_columns(name, signal)[:FRAMES_READ]) for name, signal in (("x", x), ("d", d)))
    if not (first.any() and second.any()):
        return None
    size = 1 << (len(first) + len(second) - 1).bit_length()
    cross = np.fft.rfft(second, size) * np.fft.rfft(first, size).conj()
    sizes = np.abs(cross)
    lags = np.arange(1 - len(first), len(second))
    correlation = np.abs(np.fft.irfft(cross / (sizes + _WHITENING_FLOOR * sizes.mean()), size))[lags]
    best = int(correlation.argmax())
    within = correlation[(reach.start <= lags) & (lags < reach.stop)].max(initial=0)
    typical = np.sqrt(np.mean(correlation**2))
    return int(lags[best]) if correlation[best] > max(_CLEAR * typical, _DECISIVE * within) else None


def find_shift(signal: Array, reference: Array, *, reach: int, lead: int) -> int:
    """The samples by which to delay a reference, so that it is `lead` early. Zero if it leads by less than `reach`."""
    delay = find_delay(reference, signal, reach=range(reach))
    return 0 if delay is None else delay - lead


def _loudest(columns: Array) -> Array:
    """The loudest channel, about its mean, at unit peak and faded at its ends."""
    if not len(columns):
        return np.zeros(0)
    signal = columns[:, columns.var(axis=0).argmax() if columns.shape[1] > 1 else 0]
    signal = signal - signal.mean()
    fade = np.hanning(2 * (len(signal) // _FADE))[: len(signal) // _FADE]
    signal[: len(fade)] *= fade
    signal[len(signal) - len(fade) :] *= fade[::-1]
    return np.asarray(signal / (np.abs(signal).max() or 1), np.float32)
