"""Find steady tones in a second of audio.

Speech moves and pauses, so the least power that each frequency has in any frame holds only what never stops
(minimum statistics: Martin, 2001).
"""

import math

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.fft import periodograms

_FRAME_SECONDS = 0.125  # or the next lower power of two in samples: bins of 8 to 16 Hz, room for a whine to waver
_BAND_BINS = 32  # a tone must stand above the median of its band
_PROMINENCE = 50.0  # times that median. Noise does so once in 2**50 bins, if the median is known.
_QUIET_FRAMES, _LEVEL = 3, 0.5  # in its quietest frames a tone is this nearly level, and a drawled word is not
_AUDIBLE = 1e-4  # of the signal's power. Anything fainter is left to the suppressor.
_LOWEST_HZ, _HIGHEST_HZ = 40.0, 20_000.0


class ToneSearch:
    """Holds the window for a sample rate. `frames` is how many a search takes, and `resolution` its bin in Hz."""

    def __init__(self, rate: float, seconds: float) -> None:
        size = 1 << int(math.log2(1.05 * _FRAME_SECONDS * rate))
        self._window = (np.hanning(size) / size).astype(np.float32)  # scaled so that no power overflows
        self.frames = int(seconds * rate) // size * size
        self.resolution = rate / size
        self._first = math.ceil(_LOWEST_HZ / self.resolution)
        self._bands = (min(size // 2 - 1, int(_HIGHEST_HZ / self.resolution)) - self._first) // _BAND_BINS
        row = np.empty(0, np.float32)
        self._find_peaks = bind(_find_peaks, row[None], self._first, self._bands, row, np.empty(0, np.int64))

    def find(self, x: Array) -> list[float]:
        """The frequencies of the tones in x[frames], strongest first."""
        powers = periodograms(x.reshape(-1, len(self._window)), self._window, len(self._window))
        steady, found = np.empty(powers.shape[1], np.float32), np.empty(powers.shape[1], np.int64)
        peaks = found[: self._find_peaks(powers, self._first, self._bands, steady, found)].tolist()
        return [self._interpolate(powers, peak) for peak in sorted(peaks, key=lambda peak: -steady[peak])]

    def _interpolate(self, powers: Array, peak: int) -> float:
        """Between the bins of a Hann window, in the quiet frames."""
        around = np.sqrt(powers[:, peak - 1 : peak + 2])
        below, centre, above = around[np.argsort(around.sum(axis=1))[:_QUIET_FRAMES]].T
        offsets = np.sort(2 * (above - below) / (below + 2 * centre + above))
        return float(peak + offsets[len(offsets) // 2]) * self.resolution


@kernel
def _find_peaks(powers: Array, first: int, bands: int, steady: Array, found: Array) -> int:
    """Fill in the least power of each bin, and the bins in which that is a tone's. Returns their number."""
    frames, bins = powers.shape
    summed, count = np.float32(0), 0
    for frame in range(frames):
        for k in range(bins):
            steady[k] = min(steady[k], powers[frame, k]) if frame else powers[frame, k]
            summed += powers[frame, k]
    audible = _AUDIBLE * summed / frames
    for start in range(first, first + bands * _BAND_BINS, _BAND_BINS):
        for k in range(start, start + _BAND_BINS):
            if steady[k] > max(audible, steady[k - 1], steady[k + 1]):
                far_below = _count_below(pointer(steady, start), _BAND_BINS, 1, steady[k] / _PROMINENCE)
                level = _count_below(pointer(powers, k), frames, bins, steady[k] / _LEVEL**2)
                if far_below > _BAND_BINS // 2 and level >= _QUIET_FRAMES:
                    found[count], count = k, count + 1
    return count


@inline
def _count_below(values: Pointer, count: int, stride: int, limit: float) -> int:
    below = 0
    for i in range(count):
        below += values[i * stride] < limit
    return below
