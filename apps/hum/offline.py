"""Cancel the mains with hindsight, in overlapping stretches, so that memory does not grow with the recording."""

from collections.abc import Iterator, Sequence

import numpy as np

from adaptive.cancellers.lines import Comb, groups, spatial
from adaptive.cancellers.lines.findings import HumFindings, HumLog
from adaptive.cancellers.lines.harmonics import folded
from adaptive.cancellers.lines.search import SHORTEST_SECONDS, Detection, MainsSearch
from adaptive.compiler.arrays import Array
from adaptive.compiler.fields import LANES

from .widrow import WidrowCanceller

_STRETCH_SECONDS = 180.0  # with its margins. The steadiest hum gains nothing from a longer average.
_MOST_FRAMES = 2**20
_MOST_SAMPLES = 2**23  # over all channels: 64 MB,
_LEAST_SECONDS = 2.0  # unless that is less than this, which it takes to find and measure the hum
_MARGIN_SHARE = 8  # this fraction of a stretch, at either end, is cleaned with its neighbour
_TRANSPOSED_FRAMES = 2**10  # at once, so that they stay in the cache
_LOOK_SECONDS = 8.0
_SURVEY_LOOKS = 3  # spread over a stretch, and all heard before choosing between 50 and 60 Hz
_SURVEY_SECONDS = 1.0


def stretch_frames(rate: float, channels: int) -> int:
    """How many frames are in view at once."""
    return min(
        round(_STRETCH_SECONDS * rate), _MOST_FRAMES, max(_MOST_SAMPLES // channels, round(_LEAST_SECONDS * rate))
    )


class OfflineCanceller:
    """Gathers a stream into stretches and cleans each afresh. The margins, the search and the log carry over."""

    def __init__(
        self,
        rate: float,
        mains: int | None,
        channels: int,
        references: int,
        keep: Sequence[float],
        widrow: WidrowCanceller | None,
    ) -> None:
        self._rate, self._channels, self._references, self._widrow = rate, channels, references, widrow
        self._search, self._columns = MainsSearch(rate, mains, channels, references, keep), groups.split(channels)
        self._log, self._keep = HumLog(rate, channels), keep
        self.stretch = stretch_frames(rate, channels)
        self._buffer = np.empty((self.stretch, channels + references), order="F")  # the kernels go channel by channel
        self._out = np.empty(
            (self.stretch, channels), order="F"
        )  # used again, since fresh pages cost as much as a pass
        self._held = self._done = 0  # frames in the buffer, and those of them that were cleaned with the last stretch
        self._position = 0

    def feed(self, signal: Array, reference: Array | None) -> Iterator[Array]:
        """Take in [frames, channels], and yield the frames that are then complete. The next overwrite them."""
        margin, start = self.stretch // _MARGIN_SHARE, 0
        while start < len(signal):
            if self._held == self.stretch:
                yield self._clean_buffer(self.stretch - margin)
                for column in self._buffer.T:  # NumPy would copy the whole overlap twice
                    column[: 2 * margin] = column[-2 * margin :]
                self._held, self._done = 2 * margin, margin
            count = min(len(signal) - start, self.stretch - self._held, _TRANSPOSED_FRAMES)
            taken = groups.with_reference(signal, reference, slice(start, start + count))
            self._buffer[self._held : self._held + count] = taken
            self._held += count
            start += count

    def finish(self) -> Array:
        """All the frames that have not been yielded. Only `findings` may follow."""
        # What the buffer still holds of the last stretch makes a short end as clean as the rest.
        if self._done and (earlier := self.stretch - 2 * self._done - self._held) > 0:
            for column in self._buffer.T:
                column[: self._held + earlier] = np.roll(column[: self._held + earlier], earlier)
            self._held, self._done = self._held + earlier, self._done + earlier
        cleaned = self._clean_buffer(self._held)
        del self._buffer, self._out
        return cleaned

    def _clean_buffer(self, stop: int) -> Array:
        signal, reference = np.hsplit(self._buffer[: self._held], [self._channels])
        return self.clean(signal, reference if self._references else None, self._out[: self._held], self._done, stop)

    def clean(self, signal: Array, reference: Array | None, out: Array, offset: int, stop: int) -> Array:
        """Frames `offset` to `stop` of one float64 stretch, cleaned in `out`, which is as long as the stretch."""
        core, start = signal[offset:stop], self._position / self._rate
        self._position += len(core)
        if (found := self._detect(signal, reference)) is None:
            out[offset:stop] = core
            return out[offset:stop]
        source = self._search.source(found)
        followed = np.zeros((self._channels, LANES), bool)
        combs: dict[int, Comb] = {}
        flickering: set[int] = set()
        subtracted: set[int] = set()  # the numbers of the harmonics

        def clean_group(group: int) -> tuple[int, Array]:
            columns = self._columns[group]
            heard = groups.with_reference(signal[:, columns], reference)
            comb = Comb(source, self._rate, columns.stop - columns.start, self._references, len(heard))
            comb.train(heard)
            if comb.find_tones():  # which have pulled the phase their way
                comb.train(heard)
                comb.find_tones()
            residuals = comb.smooth(heard[:, : comb.channels], out[:, columns], range(offset, stop))
            followed[columns] = comb.followed
            flickering.update(spatial.flickering(residuals, comb.followed, self._rate / comb.block))
            subtracted.update(1 + np.flatnonzero(comb.subtracted.any(axis=0)))
            self._log.add_lines(found.mains, columns, comb)
            if self._widrow:  # otherwise each comb's measurements are freed as its group ends
                combs[group] = comb
            return comb.block, comb.track(range(offset // comb.block, stop // comb.block))

        tracks = groups.for_each(clean_group, len(self._columns), 2 * signal.size)
        block, hertz = max(tracks, key=lambda track: np.isfinite(track[1]).sum())
        self._log.add_track(found.mains, start, block / self._rate, hertz)
        if self._widrow:
            in_order = [combs[group] for group in sorted(combs)]
            self._widrow.choose(in_order, [comb.subtracted for comb in in_order])
            self._widrow.cancel(core, out[offset:stop], in_order, offset)
        elif flickering:
            lines = {number: followed[:, number - 1] for number in sorted(flickering)}
            fundamental = float(np.nanmean(hertz))
            aliases = [number * fundamental for number in subtracted if number * fundamental > self._rate / 2]
            spatial.refine(signal, out, self._rate, fundamental, lines, folded(np.r_[self._keep, aliases], self._rate))
        return out[offset:stop]

    def findings(self) -> HumFindings:
        return self._log.findings()

    def _detect(self, signal: Array, reference: Array | None) -> Detection | None:
        """A quick survey finds ordinary hum. Weak hum, or any among notes, needs the whole stretch searched."""
        if len(signal) < SHORTEST_SECONDS * self._rate:
            return None
        found = [] if self._search.audio else self._look(signal, reference, _SURVEY_SECONDS, _SURVEY_LOOKS)
        found = found or self._look(signal, reference, _LOOK_SECONDS, len(signal))
        if not found:
            return None
        mains = max(found, key=lambda detection: detection.evidence).mains
        return next(detection for detection in found if detection.mains == mains)

    def _look(self, signal: Array, reference: Array | None, seconds: float, most: int) -> list[Detection]:
        """What there is in parts of that length, spread evenly."""
        span, found = min(len(signal), round(seconds * self._rate)), []
        starts = np.linspace(0, len(signal) - span, min(most, -(-len(signal) // span))).astype(int)
        for start in starts:
            part = groups.with_reference(signal, reference, slice(start, start + span))
            detection = self._search.detect(part, len(signal) / len(starts) / self._rate)
            if detection and detection.seconds >= detection.needed:
                found.append(detection)
        return found
