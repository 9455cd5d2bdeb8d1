"""Cancel the mains with no latency: pass the signal through until the hum is found, then track it."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ...compiler.arrays import Array
from ...dsp.ring_buffer import RingBuffer
from . import groups
from .comb import Comb, compile_kernel, least_training
from .findings import HumFindings, HumLog
from .search import MAINS, Detection, MainsSearch, find_mains

_FIRST_LOOK_SECONDS = 0.5  # between the first few looks
_FIRST_LOOKS = 4
_LOOK_SECONDS = 2.0  # between looks while nothing is being cancelled
_WATCH_SECONDS = 10.0  # and between checks while something is
_LONGEST_SECONDS = 8.0  # of signal in one look. Beyond this a grid's wander blurs the line.
_MOST_FRAMES = 2**14  # in one look, unless that is less than _LOOK_SECONDS: it must fit in an audio callback
_CHECK_SECONDS = 1.0  # of signal in a check: enough to see that the other mains is the stronger one
_CHANNELS_PER_CHECK = 8  # more channels are checked less often, which bounds the cost
_SAME_HZ = 0.4  # a tracker that is nearer than this to a detection is on it
_STRONGER = 1.5  # how many times the evidence for the tracked mains the other must have
_OUTLAST_SECONDS = 3.0  # and for how long, in audio, where it may be a note
_TONE_TEST_SHARE = 0.25  # of the time since the lock, between tests for foreign tones, but
_TONE_TEST_SECONDS = 2.0, 20.0  # within these bounds


@functools.cache
def _compile_kernels() -> None:
    """A stream calls this as it starts, since hum may first appear in an audio callback."""
    compile_kernel()
    find_mains(np.zeros((500, 1)), 500.0, MAINS, notes=False)


class CausalCanceller:
    """A look is a search of the recent past. Looks happen at fixed frames, however the stream is cut into calls."""

    def __init__(
        self,
        rate: float,
        mains: int | None,
        channels: int,
        references: int,
        look_seconds: float = _LOOK_SECONDS,
        keep: Sequence[float] = (),
    ) -> None:
        self._rate, self._references, self._look_seconds = rate, references, look_seconds
        self._search, self._columns = MainsSearch(rate, mains, channels, references, keep), groups.split(channels)
        span = round(max(_LOOK_SECONDS * rate, min(_LONGEST_SECONDS * rate, _MOST_FRAMES)))
        self._history, self._wanted = RingBuffer(span, channels + references, float), span  # by the next look
        self._next_look, self._next_tone_test, self._searched = round(_FIRST_LOOK_SECONDS * rate), 0, 0  # frames
        self._looks, self._looks_per_check = 0, math.ceil(min(channels, 64) / _CHANNELS_PER_CHECK)
        self._is_pending = False  # whether the last look saw new hum that must last longer
        self.combs: list[Comb] = []  # one for each group of channels
        self._mains = self._began = self._logged = 0  # of the combs: their first frame, and blocks in the log
        self._log = HumLog(rate, channels)
        self.locks = 0  # how often a tracker has been started
        _compile_kernels()

    def clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        """Fill out[frames, channels], which may be `signal`."""
        start = 0
        while start < len(signal):
            until = min(self._next_look, self._next_tone_test) if self.combs else self._next_look
            piece = slice(start, min(len(signal), start + until - self._history.position))
            heard = None if reference is None else reference[piece]
            self._remember(signal[piece], heard)
            if self.combs:
                self._cancel(signal[piece], heard, out[piece])
            elif out is not signal:
                out[piece] = signal[piece]
            if self._history.position == self._next_tone_test:
                self._test_for_tones()
            if self._history.position == self._next_look:
                self._look()
            start = piece.stop

    def search_now(self) -> None:
        """Look out of turn, unless hum is being cancelled already."""
        self._logged = self._log_track(self._log)
        if len(self._history) >= _CHECK_SECONDS * self._rate and not self._is_cancelling():
            self._detect(_LOOK_SECONDS)

    @property
    def frames_to_look(self) -> int:
        """Until the next look. No tracker starts before then."""
        return self._next_look - self._history.position

    @property
    def mains(self) -> int | None:
        """As in `findings`, at less cost."""
        return self._mains if self._is_cancelling() else self._log.mains

    def findings(self) -> HumFindings:
        log = self._log.copy()
        self._log_track(log)
        self._log_lines(log)
        return log.findings()

    def _remember(self, signal: Array, reference: Array | None) -> None:
        early = min(len(signal), max(0, self.frames_to_look - self._wanted))
        if early:
            self._history.skip(early)
        if early < len(signal):
            self._history.append(groups.with_reference(signal, reference, slice(early, None)))

    def _cancel(self, signal: Array, reference: Array | None, out: Array) -> None:
        def cancel_group(group: int) -> None:
            columns = self._columns[group]
            if reference is None:
                self.combs[group].cancel(signal[:, columns], out[:, columns])
            else:
                both = groups.with_reference(signal[:, columns], reference)
                self.combs[group].cancel(both, both)
                out[:, columns] = both[:, : -self._references]

        if len(self.combs) == 1:
            cancel_group(0)
        else:
            groups.for_each(cancel_group, len(self.combs), signal.size)

    def _test_for_tones(self) -> None:
        for comb in self.combs:
            comb.find_tones()
        seconds = np.clip(_TONE_TEST_SHARE * self.combs[0].frames / self._rate, *_TONE_TEST_SECONDS)
        self._next_tone_test = self._history.position + round(seconds * self._rate)

    def _look(self) -> None:
        """Search the recent past, and decide when to look again."""
        self._logged = self._log_track(self._log)
        self._looks += 1
        if self._is_pending or not self._is_cancelling() or self._looks % self._looks_per_check == 0:
            # Short looks find new hum soon, and the longer ones at every second and fourth find weak hum.
            self._detect(_LOOK_SECONDS * (self._looks & -self._looks))
        if self._is_cancelling() and not self._is_pending:
            wait, self._wanted = round(_WATCH_SECONDS * self._rate), round(_CHECK_SECONDS * self._rate)
        else:
            seconds = _LOOK_SECONDS if self._is_pending else self._look_seconds
            wait = self._wanted = round((_FIRST_LOOK_SECONDS if self._looks < _FIRST_LOOKS else seconds) * self._rate)
        self._next_look += wait

    def _detect(self, seconds: float) -> None:
        """Start tracking what there is in so much of the past."""
        past = self._history.last(round(seconds * self._rate))
        found = self._search.detect(past, (self._history.position - self._searched) / self._rate)
        self._searched, self._is_pending = self._history.position, False
        if found and len(past) >= least_training(found.hertz, self._rate) and self._is_new(found, past):
            displaces = self._search.audio and self._is_cancelling()
            self._is_pending = found.seconds < max(found.needed, displaces * _OUTLAST_SECONDS)
            if not self._is_pending:
                self._lock(found, past)

    def _is_cancelling(self) -> bool:
        return any(comb.cancelling.any() for comb in self.combs)

    def _is_new(self, found: Detection, past: Array) -> bool:
        if not self.combs:
            return True
        if found.mains == self._mains:
            return all(abs(comb.hertz - found.hertz) > _SAME_HZ for comb in self.combs)
        tracked = find_mains(past, self._rate, [self._mains], notes=self._search.audio)
        return tracked is None or found.evidence > _STRONGER * tracked.evidence

    def _lock(self, found: Detection, past: Array) -> None:
        self._log_lines(self._log)
        reference = past[:, -self._references :] if self._references else None
        source, self.combs = self._search.source(found), []
        for columns in self._columns:
            comb = Comb(source, self._rate, columns.stop - columns.start, self._references)
            comb.train(groups.with_reference(past[:, columns], reference))
            comb.clear_totals()
            self.combs.append(comb)
        self._mains, self._began, self._logged = found.mains, self._history.position - len(past), self.combs[0].blocks
        self._next_tone_test = self._history.position + round(_TONE_TEST_SECONDS[0] * self._rate)
        self.locks += 1

    def _log_track(self, log: HumLog) -> int:
        """Add the blocks that are not in the log yet. Returns how many it then has."""
        if not self.combs:
            return 0
        comb = max(self.combs, key=lambda comb: np.count_nonzero(comb.cancelling))
        start = (self._began + self._logged * comb.block) / self._rate
        log.add_track(self._mains, start, comb.block / self._rate, comb.track(range(self._logged, comb.blocks)))
        return comb.blocks

    def _log_lines(self, log: HumLog) -> None:
        for columns, comb in zip(self._columns, self.combs, strict=False):
            log.add_lines(self._mains, columns, comb)
