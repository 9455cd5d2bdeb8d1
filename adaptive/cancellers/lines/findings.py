"""What a hum canceller has learned, gathered in bounded memory."""

import copy
from dataclasses import dataclass

import numpy as np

from ...compiler.arrays import Array
from .comb import Comb, Levels
from .harmonics import folded

TRACK_POINTS = 2048
_FINEST_SECONDS = 0.5  # between the points of a track, until it has TRACK_POINTS


@dataclass(frozen=True)
class HumFindings:
    """Levels are rms, in each channel's own unit, within about half a hertz of the cancelled harmonics.

    They include the signal's own share of that band, so `after` does not reach zero. Without hum they are zero.
    """

    mains: int | None  # 50, 60 or a reference's own; None if no hum was found, and nothing was changed
    frequency: float | None  # the mean of the track, in Hz
    frequency_range: tuple[float, float] | None  # its least and greatest
    track_seconds: Array  # at most TRACK_POINTS times at which hum was being cancelled
    track_hertz: Array  # the frequency at each
    removed: tuple[float, ...]  # Hz: the lines that were subtracted, each where it appears in the sampled signal
    before: Array  # [channels]
    after: Array
    cleaned: Array  # [channels]: whether any sample was changed


class HumLog:
    """Collects the frequency track and the levels as they come."""

    def __init__(self, rate: float, channels: int) -> None:
        self._rate = rate
        self.mains: int | None = None
        self._harmonics: set[tuple[int, int]] = set()  # the mains and the number of each line that was subtracted
        self.cleaned = np.zeros(channels, bool)
        self._levels = np.zeros((len(Levels._fields), channels))
        self._spacing = _FINEST_SECONDS
        self._track = np.zeros((3, TRACK_POINTS))  # for each point: the count, and sums of seconds and hertz

    def add_track(self, mains: int, start: float, spacing: float, hertz: Array) -> None:
        """The frequency from `start` seconds on. It is NaN where nothing was cancelled."""
        known = np.flatnonzero(np.isfinite(hertz))
        if not len(known):
            return
        self.mains = mains
        seconds = start + (known + 0.5) * spacing
        while seconds[-1] >= self._spacing * TRACK_POINTS:
            self._track = np.pad(self._track[:, ::2] + self._track[:, 1::2], ((0, 0), (0, TRACK_POINTS // 2)))
            self._spacing *= 2
        points = (seconds / self._spacing).astype(int)
        self._track += [np.bincount(points, values, TRACK_POINTS) for values in (None, seconds, hertz[known])]

    def add_lines(self, mains: int, columns: slice, comb: Comb) -> None:
        """What a comb has subtracted from its channels."""
        self._levels[:, columns] += comb.levels()
        self.cleaned[columns] |= comb.subtracted.any(axis=1)
        self._harmonics |= {(mains, index + 1) for index in np.flatnonzero(comb.subtracted.any(axis=0)).tolist()}

    def copy(self) -> "HumLog":
        return copy.deepcopy(self)

    def findings(self) -> HumFindings:
        count, seconds, hertz = self._track[:, self._track[0] > 0]
        found = self.mains is not None
        before, after = np.sqrt(self._levels[:2] / np.maximum(self._levels[2], 1)) * found
        track, frequency = hertz / count, float(hertz.sum() / count.sum()) if found else None
        lines = [h * (frequency if frequency and mains == self.mains else mains) for mains, h in self._harmonics]
        return HumFindings(
            mains=self.mains,
            frequency=frequency,
            frequency_range=(float(track.min()), float(track.max())) if found else None,
            track_seconds=seconds / count,
            track_hertz=track,
            removed=tuple(sorted(folded(np.array(lines), self._rate).tolist())),
            before=before,
            after=after,
            cleaned=self.cleaned.copy(),
        )
