"""How far one whole signal lags another, by cross-correlation after whitening each in short frames."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..samples import signal_columns

FRAMES_READ = 2**19  # of each signal: 11 s at 48 kHz
_CLEAR = 10.0  # times the typical size of the correlation
_DECISIVE = 3.0  # times the best correlation within reach
_WHITENING_FLOOR = 1e-2  # of the mean spectrum, so that empty bands are not raised to noise
_HOP = 128  # samples between frames
_FADE = 32  # each end is faded over one part in this many, since two cuts correlate with each other
_STRETCH, _MOST_STRETCHES = 2**14, 16  # samples within which drift smears a peak only a little
_POOL = 80  # lags: the peaks of different stretches count together if drift has left them this close
_CLEAR_VOTE = 6.0  # by which a pool's peaks must together exceed the usual power: unrelated calls reach 3


def find_delay(x: ArrayLike, d: ArrayLike, *, reach: range = range(0)) -> int | None:
    """The samples by which d lags x, negative if it leads, judged from their starts. They may be complex.

    Returns None if no delay is clear, or if the lags in `reach`, such as range(taps), serve nearly as well.
    """
    first, second = (_prepared(signal_columns(name, signal)[:FRAMES_READ]) for name, signal in (("x", x), ("d", d)))
    if not (first.any() and second.any()):
        return None
    lags = np.arange(1 - len(first), len(second))
    powers = next(_correlation_powers(first, second, len(second)))
    if not powers.max() > _CLEAR**2 * powers.mean():
        powers = _drifting_powers(first, second)
    within = powers[(reach.start <= lags) & (lags < reach.stop)].max(initial=0)
    return int(lags[powers.argmax()]) if powers.max() > _DECISIVE**2 * within else None


def find_shift(signal: Array, reference: Array, *, reach: int, lead: int) -> int:
    """The samples by which to delay a reference, so that it is `lead` early. Zero if it leads by less than `reach`."""
    delay = find_delay(reference, signal, reach=range(reach))
    return 0 if delay is None else delay - lead


def _correlation_powers(x: Array, d: Array, stretch: int) -> Iterator[Array]:
    """For each stretch of d, its squared correlation with all of x, from the lag 1 - len(x) on."""
    forward, inverse = _transforms(x, d)
    unit = 1 << max(0, (len(x) + stretch).bit_length() - 4)
    size = -(-(len(x) + stretch) // unit) * unit  # of small factors
    reversed_spectrum = forward(x[::-1].conj(), size)
    for start in range(0, len(d), stretch):
        piece = d[start : start + stretch]
        cross = forward(piece, size) * reversed_spectrum
        yield np.abs(inverse(cross, size)[: len(x) + len(piece) - 1]) ** 2


def _drifting_powers(x: Array, d: Array) -> Array:
    """For clocks that drift apart, so that each stretch has a peak of its own. All zero if these do not agree."""
    stretch = max(_STRETCH, len(d) // _MOST_STRETCHES + 1) // _POOL * _POOL + _POOL
    count = len(x) + len(d) - 1
    total, votes = np.zeros(count, np.float32), np.zeros(-(-count // _POOL))
    for start, powers in zip(itertools.count(0, stretch), _correlation_powers(x, d, stretch)):
        if powers.any():
            peaks = np.maximum.reduceat(powers, np.arange(0, len(powers), _POOL))
            usual = np.quantile(peaks[peaks > 1e-6 * peaks.max()], 0.9)
            votes[start // _POOL :][: len(peaks)] += np.maximum(peaks / usual - 1, 0)
            total[start:][: len(powers)] += powers / usual
    total *= np.repeat(votes * (votes > _CLEAR_VOTE), _POOL)[:count]
    return total


def _prepared(columns: Array) -> Array:
    """The loudest channel, faded at its ends and whitened so that neither pitch nor loudness correlates."""
    if not len(columns):
        return np.zeros(0)
    signal = columns[:, columns.var(axis=0).argmax() if columns.shape[1] > 1 else 0]
    signal = signal - signal.mean()
    signal = np.asarray(signal / (np.abs(signal).max() or 1), np.complex64 if np.iscomplexobj(signal) else np.float32)
    fade = np.hanning(2 * (len(signal) // _FADE))[: len(signal) // _FADE]
    signal[: len(fade)] *= fade
    signal[len(signal) - len(fade) :] *= fade[::-1]

    forward, inverse = _transforms(signal)
    window = np.sin(np.pi * (np.arange(2 * _HOP, dtype=np.float32) + 0.5) / (2 * _HOP))
    padded = np.pad(signal, (_HOP, _HOP + -len(signal) % _HOP))
    spectra = forward(np.lib.stride_tricks.sliding_window_view(padded, 2 * _HOP)[::_HOP] * window)
    sizes = np.abs(spectra)
    frames = inverse(spectra / (sizes + (_WHITENING_FLOOR * sizes.mean() or 1))) * window
    whitened: Array = (frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()[: len(signal)]
    return whitened


def _transforms(*signals: Array) -> tuple[Callable[..., Array], Callable[..., Array]]:
    return (np.fft.fft, np.fft.ifft) if any(map(np.iscomplexobj, signals)) else (np.fft.rfft, np.fft.irfft)
