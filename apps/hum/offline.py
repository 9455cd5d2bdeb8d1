"""Cancel the mains with hindsight, in overlapping stretches, so that memory does not grow with the recording."""

from collections.abc import Iterator

import numpy as np

from adaptive.cancellers.lines import groups
from adaptive.cancellers.lines.comb import Comb
from adaptive.cancellers.lines.findings import HumFindings, Logbook
from adaptive.cancellers.lines.search import Sighting, find_hum
from adaptive.compiler.arrays import Array

_STRETCH_SECONDS = 180.0  # with its margins. The steadiest hum gains nothing from a longer average.
_MOST_FRAMES = 2**20
_MOST_SAMPLES = 2**23  # over all channels: 64 MB
_MARGIN_SHARE = 8  # this fraction of a stretch, at either end, is cleaned with its neighbour
_LOOK_SECONDS = 8.0
SHORTEST_SECONDS = 0.45  # of signal in which a line can be told from its neighbourhood
_SURVEY_LOOKS = 3  # spread over a stretch, and all heard before choosing between 50 and 60 Hz
_SURVEY_SECONDS = 1.0


def stretch_frames(rate: float, channels: int) -> int:
    """How many frames are in view at once."""
    return min(round(_STRETCH_SECONDS * rate), _MOST_FRAMES, _MOST_SAMPLES // channels)


class OfflineCanceller:
    """Gathers a stream into stretches and cleans each afresh. Only the margins and the logbook carry over."""

    def __init__(self, rate: float, mains: int | None, channels: int, references: int) -> None:
        self._rate, self._given, self._channels, self._references = rate, mains, channels, references
        self._columns = groups.split(channels)
        self._logbook = Logbook(channels)
        self.stretch = stretch_frames(rate, channels)
        self._buffer = np.empty((self.stretch, channels + references))
        self._held = self._done = 0  # frames in the buffer, and those of them that were cleaned with the last stretch
        self._position = 0

    def feed(self, signal: Array, reference: Array | None) -> Iterator[Array]:
        """Take in [frames, channels], and yield the frames that are then complete."""
        margin, start = self.stretch // _MARGIN_SHARE, 0
        while start < len(signal):
            if self._held == self.stretch:
                yield self._clean_buffer(self.stretch - margin)
                self._buffer[: 2 * margin] = self._buffer[-2 * margin :]
                self._held, self._done = 2 * margin, margin
            count = min(len(signal) - start, self.stretch - self._held)
            taken = groups.with_reference(signal, reference, slice(start, start + count))
            self._buffer[self._held : self._held + count] = taken
            self._held += count
            start += count

    def finish(self) -> Array:
        """All the frames that have not been yielded."""
        return self._clean_buffer(self._held)

    def _clean_buffer(self, stop: int) -> Array:
        signal, reference = np.hsplit(self._buffer[: self._held], [self._channels])
        return self.clean(signal, reference if self._references else None, self._done, stop)

    def clean(self, signal: Array, reference: Array | None, offset: int, stop: int) -> Array:
        """Frames `offset` to `stop` of one float64 stretch, cleaned."""
        core = signal[offset:stop]
        out = np.empty_like(core)
        sighting = self._search(signal, reference)

        def clean_group(group: int) -> tuple[int, Array]:
            assert sighting is not None
            columns = self._columns[group]
            heard = groups.with_reference(signal[:, columns], reference)
            comb = Comb(
                sighting.source,
                self._rate,
                columns.stop - columns.start,
                self._references,
                len(heard),
            )
            comb.rehearse(heard)
            hertz = comb.smooth(core[:, columns], out[:, columns], offset)
            self._logbook.add_levels(columns, comb.levels(), comb.touched)
            return comb.block, hertz

        if sighting is None:
            out[:] = core
        else:
            tracks = groups.for_each(clean_group, len(self._columns), 2 * signal.size)
            block, hertz = max(tracks, key=lambda track: np.isfinite(track[1]).sum())
            self._logbook.add_track(sighting.mains, self._position / self._rate, block / self._rate, hertz)
        self._position += len(out)
        return out

    def findings(self) -> HumFindings:
        return self._logbook.findings()

    def _search(self, signal: Array, reference: Array | None) -> Sighting | None:
        """A quick survey finds ordinary hum. Only weak hum, or none, needs the whole stretch searched."""
        if len(signal) < SHORTEST_SECONDS * self._rate:
            return None
        for seconds, looks in (_SURVEY_SECONDS, _SURVEY_LOOKS), (_LOOK_SECONDS, len(signal)):
            span = min(len(signal), round(seconds * self._rate))
            sightings = []
            for start in np.linspace(0, len(signal) - span, min(looks, -(-len(signal) // span))).astype(int):
                heard = groups.with_reference(signal, reference, slice(start, start + span))
                if sighting := find_hum(heard, self._rate, self._given, self._references):
                    sightings.append(sighting)
            if sightings:
                mains = max(sightings, key=lambda sighting: sighting.evidence).mains
                return next(sighting for sighting in sightings if sighting.mains == mains)
        return None
