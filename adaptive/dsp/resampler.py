"""A causal resampler with a short, fixed delay, by band-limited interpolation (Smith and Gossett, 1984).

    y[n] = sum over k of x[k] * h(n * rate / new_rate - k),       h a Kaiser-windowed sinc that starts at zero

It gives exactly as many samples as are asked for. A library's stream gives them in lumps, tens of milliseconds late.
"""

import math
from collections.abc import Callable

import numpy as np

from ..compiler.arrays import Array
from ..compiler.jit import bind, kernel
from ..compiler.simd import pointer

_DELAY = 24  # samples at the lower rate
_CUTOFF = 0.95  # of the lower Nyquist frequency
_KAISER = 6.0  # 63 dB down in the stop band
_PHASES = 64  # fractions in the table, between which it is interpolated


class Resampler:
    """One channel of float32, drawn from `source(count)` as it is needed. Rates are whole numbers."""

    def __init__(self, source: Callable[[int], Array], rate: int, new_rate: int) -> None:
        self._source, self._rate, self._new_rate = source, rate, new_rate
        scale = min(1.0, new_rate / rate)
        reach = math.ceil(_DELAY / scale)
        self.delay = math.ceil((reach + 1) * new_rate / rate)  # samples at the new rate, rounded up
        distance = np.arange(reach - 1, -reach - 1, -1) + np.linspace(0, 1, _PHASES + 1)[:, None]
        window = np.i0(_KAISER * np.sqrt(1 - (distance / reach) ** 2)) / np.i0(_KAISER)
        self._table = (_CUTOFF * scale * np.sinc(_CUTOFF * scale * distance) * window).astype(np.float32)
        self._past = np.zeros(2 * reach, np.float32)
        self._phase = 0  # of the next output after the last input, in 1 / new_rate of a sample
        self._interpolate = bind(_interpolate, self._table, self._past, 0, rate, new_rate, self._past)

    def read(self, count: int) -> Array:
        """The next `count` samples at the new rate."""
        needed, phase = divmod(self._phase + count * self._rate, self._new_rate)
        samples, out = np.concatenate([self._past, self._source(needed)]), np.empty(count, np.float32)
        self._interpolate(self._table, samples, self._phase, self._rate, self._new_rate, out)
        self._past, self._phase = samples[needed:].copy(), phase
        return out


@kernel
def _interpolate(table: Array, samples: Array, phase: int, rate: int, new_rate: int, out: Array) -> None:
    taps = table.shape[1]
    for n in range(len(out)):
        time = phase + n * rate
        place = time % new_rate * _PHASES / new_rate
        x, h, beyond = pointer(samples, time // new_rate), pointer(table, int(place) * taps), np.float32(place % 1)
        y = np.float32(0)
        for k in range(taps):
            y += (h[k] + beyond * (h[taps + k] - h[k])) * x[k]
        out[n] = y
