"""Cancel the mains with no latency: pass the signal through until the hum is found, then track it."""

import functools
import math

import numpy as np

from ...compiler.arrays import Array
from ...dsp.ring_buffer import RingBuffer
from . import groups
from .comb import Comb, compile_kernel, least_rehearsal
from .findings import HumFindings, Logbook
from .search import MAINS, Sighting, find_hum, find_mains

_FIRST_LOOK_SECONDS = 0.5  # between the first few looks
_FIRST_LOOKS = 4
_LOOK_SECONDS = 2.0  # between looks while nothing is being cancelled
_WATCH_SECONDS = 10.0  # and between checks while something is
_LONGEST_SECONDS = 8.0  # of signal in one look. Beyond this a grid's wander blurs the line.
_MOST_FRAMES = 2**14  # in one look, unless that is less than _LOOK_SECONDS: it must fit in an audio callback
_GLANCE_SECONDS = 1.0  # enough to see that the other mains is the stronger one
_CHANNELS_PER_GLANCE = 8  # more channels are glanced at less often, which bounds the cost
_SAME_HZ = 0.4  # a tracker that is nearer than this to a sighting is on it
_OUTSHINE = 1.5  # how many times the evidence for the tracked mains the other must have


@functools.cache
def _compile_kernels() -> None:
    """A stream calls this as it starts, since hum may first appear in an audio callback."""
    compile_kernel()
    find_mains(np.zeros((500, 1)), 500.0, MAINS)


class CausalCanceller:
    """Looks happen at fixed frames of the stream, so the output does not depend on how it is cut into calls."""

    def __init__(
        self, rate: float, mains: int | None, channels: int, references: int, look_seconds: float = _LOOK_SECONDS
    ) -> None:
        self._rate, self._given, self._references = rate, mains, references
        self._columns = groups.split(channels)
        self._span = round(max(_LOOK_SECONDS * rate, min(_LONGEST_SECONDS * rate, _MOST_FRAMES)))
        self._history = RingBuffer(self._span, channels + references, float)
        self._next_look, self._wanted = round(_FIRST_LOOK_SECONDS * rate), self._span
        self._looks, self._checks_per_glance = 0, math.ceil(min(channels, 64) / _CHANNELS_PER_GLANCE)
        self._combs: list[Comb] = []
        self._mains = self._began = self._logged = 0  # of the combs: their first frame, and blocks in the logbook
        self._logbook = Logbook(channels)
        self._look_seconds = look_seconds
        self.locks = 0  # how often a tracker has been started
        _compile_kernels()

    def clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        """Fill out[frames, channels], which may be `signal`."""
        start = 0
        while start < len(signal):
            remaining = self.frames_to_look
            piece = slice(start, min(len(signal), start + remaining))
            heard = None if reference is None else reference[piece]
            self._remember(signal[piece], heard, remaining)
            if self._combs:
                self._cancel(signal[piece], heard, out[piece])
            elif out is not signal:
                out[piece] = signal[piece]
            if self._history.position == self._next_look:
                self._look()
            start = piece.stop

    @property
    def frames_to_look(self) -> int:
        """Until the next look. No tracker starts before then."""
        return self._next_look - self._history.position

    @property
    def mains(self) -> int | None:
        """As in `findings`, at less cost."""
        return self._mains if self._is_cancelling() else self._logbook.mains

    def findings(self) -> HumFindings:
        logbook = self._logbook.copy()
        self._log_track(logbook)
        self._log_levels(logbook)
        return logbook.findings()

    def _remember(self, signal: Array, reference: Array | None, remaining: int) -> None:
        early = min(len(signal), max(0, remaining - self._wanted))
        if early:
            self._history.skip(early)
        if early < len(signal):
            self._history.append(groups.with_reference(signal, reference, slice(early, None)))

    def _cancel(self, signal: Array, reference: Array | None, out: Array) -> None:
        def cancel_group(group: int) -> None:
            columns = self._columns[group]
            if reference is None:
                self._combs[group].cancel(signal[:, columns], out[:, columns])
            else:
                both = groups.with_reference(signal[:, columns], reference)
                self._combs[group].cancel(both, both)
                out[:, columns] = both[:, : -self._references]

        if len(self._combs) == 1:
            cancel_group(0)
        else:
            groups.for_each(cancel_group, len(self._combs), signal.size)

    def search_now(self) -> None:
        """Look out of turn, unless hum is being cancelled already."""
        self._logged = self._log_track(self._logbook)
        if len(self._history) >= _GLANCE_SECONDS * self._rate and not self._is_cancelling():
            self._search(_LOOK_SECONDS)

    def _look(self) -> None:
        """Search the recent past, and decide when to look again."""
        self._logged = self._log_track(self._logbook)
        self._looks += 1
        if not self._is_cancelling() or self._looks % self._checks_per_glance == 0:
            # Short looks find new hum soon, and the longer ones at every second and fourth find weak hum.
            self._search(_LOOK_SECONDS * (self._looks & -self._looks))
        if self._is_cancelling():
            wait, self._wanted = round(_WATCH_SECONDS * self._rate), round(_GLANCE_SECONDS * self._rate)
        else:
            wait = round((_FIRST_LOOK_SECONDS if self._looks < _FIRST_LOOKS else self._look_seconds) * self._rate)
            self._wanted = wait
        self._next_look += wait

    def _search(self, seconds: float) -> None:
        """Start tracking what there is in so much of the past."""
        past = self._history.last(round(seconds * self._rate))
        sighting = find_hum(past, self._rate, self._given, self._references)
        if sighting and len(past) >= least_rehearsal(sighting.hertz, self._rate) and self._is_news(sighting, past):
            self._lock(sighting, past)

    def _is_cancelling(self) -> bool:
        return any(comb.cancelling.any() for comb in self._combs)

    def _is_news(self, sighting: Sighting, past: Array) -> bool:
        if not self._combs:
            return True
        if sighting.mains == self._mains:
            return all(abs(comb.hertz - sighting.hertz) > _SAME_HZ for comb in self._combs)
        tracked = find_mains(past, self._rate, [self._mains])
        return tracked is None or sighting.evidence > _OUTSHINE * tracked.evidence

    def _lock(self, sighting: Sighting, past: Array) -> None:
        self._log_levels(self._logbook)
        channels = past.shape[1] - self._references
        reference = past[:, channels:] if self._references else None
        self._combs = []
        for columns in self._columns:
            heard = groups.with_reference(past[:, columns], reference)
            comb = Comb(sighting.source, self._rate, columns.stop - columns.start, self._references)
            comb.rehearse(heard)
            comb.clear_totals()
            self._combs.append(comb)
        self._mains, self._began = sighting.mains, self._history.position - len(past)
        self._logged = self._combs[0].blocks
        self.locks += 1

    def _log_track(self, logbook: Logbook) -> int:
        """Add the blocks that are not in the logbook yet. Returns how many it then has."""
        if not self._combs:
            return 0
        comb = max(self._combs, key=lambda comb: np.count_nonzero(comb.cancelling))
        start = (self._began + self._logged * comb.block) / self._rate
        logbook.add_track(self._mains, start, comb.block / self._rate, comb.recent_hertz(self._logged))
        return comb.blocks

    def _log_levels(self, logbook: Logbook) -> None:
        for columns, comb in zip(self._columns, self._combs, strict=False):
            logbook.add_levels(columns, comb.levels(), comb.touched)
