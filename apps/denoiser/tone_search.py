"""Find steady tones in a second of audio.

Speech moves and pauses, so the least power that each frequency has in any frame holds only what never stops.
"""

import math

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.fft import periodograms

_FRAME_SECONDS = 0.125  # or the next lower power of two in samples: bins of 8 to 16 Hz, room for a whine to waver
_BAND_BINS = 32  # a tone must stand above the median of its band
_PROMINENCE = 50.0  # times that median. Noise does so once in 2**50 bins, if the median is known.
_QUIET_FRAMES, _LEVEL = 3, 0.5  # in its quietest frames a tone is this nearly level, and a drawled word is not
_AUDIBLE = 1e-4  # of the signal's power. Anything fainter is left to the suppressor.
_LOWEST_HZ, _HIGHEST_HZ = 40.0, 20_000.0


class ToneSearch:
    """Holds the window for a sample rate. `frames` is how many a look takes, and `resolution` its bin in Hz."""

    def __init__(self, rate: float, seconds: float) -> None:
        size = 1 << int(math.log2(1.05 * _FRAME_SECONDS * rate))
        self._window = (np.hanning(size) / size).astype(np.float32)  # scaled so that no power overflows
        self.frames = int(seconds * rate) // size * size
        self.resolution = rate / size
        self._first = math.ceil(_LOWEST_HZ / self.resolution)
        self._bands = (min(size // 2 - 1, int(_HIGHEST_HZ / self.resolution)) - self._first) // _BAND_BINS

    def find(self, x: Array) -> list[float]:
        """The frequencies of the tones in x[frames], strongest first."""
        powers = periodograms(x.reshape(-1, len(self._window)), self._window, len(self._window))
        steady = powers.min(axis=0)
        bands = steady[self._first : self._first + self._bands * _BAND_BINS].reshape(-1, _BAND_BINS)
        bins = np.flatnonzero(bands > _PROMINENCE * np.sort(bands)[:, _BAND_BINS // 2, None]) + self._first
        if not len(bins):
            return []
        audible = _AUDIBLE * powers.sum() / len(powers)
        bins = bins[steady[bins] > np.maximum(np.maximum(steady[bins - 1], steady[bins + 1]), audible)]
        bins = bins[steady[bins] > _LEVEL**2 * np.sort(powers[:, bins], axis=0)[_QUIET_FRAMES - 1]]
        return [self._interpolate(powers, peak) for peak in bins[np.argsort(-steady[bins])]]

    def _interpolate(self, powers: Array, peak: int) -> float:
        """Between the bins of a Hann window, in the quiet frames."""
        around = np.sqrt(powers[:, peak - 1 : peak + 2])
        below, centre, above = around[np.argsort(around.sum(axis=1))[:_QUIET_FRAMES]].T
        offsets = np.sort(2 * (above - below) / (below + 2 * centre + above))
        return float(peak + offsets[len(offsets) // 2]) * self.resolution
