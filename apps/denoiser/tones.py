"""Cancel hum, buzz and whines in speech from one microphone, with no latency.

The mains goes first, by the canceller that cleans EEG. Any tone that is left for two seconds gets a tracker
of the same kind, for itself and its harmonics: an adaptive notch (Widrow et al., 1975) that follows its frequency.
Each subtracts through a guard. Without tones the audio comes back unchanged.
"""

import functools
from collections.abc import Callable

import numpy as np

from adaptive.cancellers.guard import Guard, new_guard, subtract_all
from adaptive.cancellers.lines import CausalCanceller, Comb, Source
from adaptive.compiler.arrays import Array

from .tone_search import ToneSearch

MOST_TONES = 6
_HARMONICS = 8  # of each tone
_LOOK_SECONDS = 0.9  # a tone must be found in two searches running, which no spoken vowel lasts
_MAINS_LOOK_SECONDS = 10.0  # seldom, since any hum that can be heard shows as tones, which prompt a search
_STEADY = 0.007  # the share by which its frequency may change between them: less than any voice does
_MOST_DRIFT = 0.05  # a tracker that has moved by this share is following something else
_APART_BINS = 2.0  # of the search. Nearer sightings are one tone.
_LEAST_WANDER = 10.0  # motors hold their speed less well than a grid
_GRID_HZ = 50.0
_GUARD_SECONDS = 0.25  # a short memory, so that a tone that stops is soon let go, even under a voice


class ToneCanceller:
    """Subtracts steady tones from one channel of float32, and leaves speech as it is."""

    def __init__(self, rate: float) -> None:
        self._rate, self._search = rate, ToneSearch(rate, _LOOK_SECONDS)
        self._mains = self._new_mains()
        self._left = np.zeros(self._search.frames, np.float32)  # what the cancellers have left since the last look
        self._filled = self._cancelled = 0  # frames of that, and those of them that have been through the cancellers
        self._locks = 0  # of the mains canceller
        self._mains_guard = self._new_guard()
        self._combs: dict[Comb, Guard] = {}
        self._seen: list[float] = []  # at the last look
        self._seen_in_note = False
        self._next_look = min(len(self._left), self._mains.frames_to_look)  # ours or the mains canceller's, in `_left`

    @property
    def mains(self) -> int | None:
        """50 or 60, if hum was found."""
        return self._mains.mains

    @property
    def tones(self) -> list[float]:
        """The other fundamentals that are being cancelled now, in Hz."""
        return [comb.hertz for comb in self._combs if comb.cancelling.any()]

    def process(self, signal: Array, ends_in_note: Callable[[Array], bool] = lambda _: False) -> Array:
        """The signal without its tones, which may be the same array.

        No tracker starts on a held note: `ends_in_note` is asked, of the output so far, when a tone is found.
        """
        filled = self._filled + len(signal)
        if not (self._combs or self._locks) and filled < self._next_look:  # nothing to cancel, so spare the calls
            self._left[self._filled : filled], self._filled = signal, filled
            return signal
        out, start = np.empty_like(signal), 0
        while start < len(signal):
            stop = min(len(signal), start + self._next_look - self._filled)
            self._cancel(signal[start:stop], out[start:stop])
            if self._filled == 0 or self._mains.locks > self._locks:
                self._review(functools.partial(ends_in_note, out[:stop]))
            self._next_look = min(len(self._left), self._filled + self._mains.frames_to_look)
            start = stop
        return out

    def _cancel(self, signal: Array, out: Array) -> None:
        """At most up to the next look."""
        filled = self._filled + len(signal)
        self._left[self._filled : filled] = signal
        piece = self._left[self._cancelled : filled]
        if not self._locks:  # it only listens
            self._mains.clean(column := piece[:, None], None, column)
        else:
            self._mains.clean(piece[:, None], None, cleaned := np.empty((len(piece), 1), np.float32))
            subtract_all(self._mains_guard, piece, piece - cleaned[:, 0], piece)
        for comb, guard in self._combs.items():
            _cancel_guarded(comb, guard, piece)
        out[:] = self._left[self._filled : filled]
        self._filled = self._cancelled = filled % len(self._left)

    def _review(self, in_note: Callable[[], bool]) -> None:
        """After a search for the mains, and when it is time to search for tones."""
        if self._filled == 0:
            self._look(in_note)
        if self._mains.locks > self._locks and in_note():  # its pitch happens to be a multiple of the mains
            self._mains, self._locks = self._new_mains(), 0
        if self._mains.locks > self._locks:  # the tones may have been its harmonics, and would be subtracted twice
            self._combs, self._seen, self._locks = {}, [], self._mains.locks

    def _look(self, in_note: Callable[[], bool]) -> None:
        """Drop the trackers that have lost their tone, and start one for each tone that was also there last time."""
        self._combs = {comb: guard for comb, guard in self._combs.items() if _is_locked(comb)}
        earlier, self._seen = self._seen, self._search.find(self._left)
        earlier_in_note, self._seen_in_note = self._seen_in_note, bool(self._seen) and in_note()
        if earlier_in_note and self._seen_in_note:  # a tone that outlasts a note is none
            return
        lasting = [hertz for hertz in self._seen if any(_near(hertz, other, _STEADY) for other in earlier)]
        if lasting:
            self._mains.search_now()
        for hertz in self._fundamentals(lasting)[: MOST_TONES - len(self._combs)]:
            wander = max(_LEAST_WANDER, hertz / _GRID_HZ)
            comb = Comb(Source(hertz, _HARMONICS, aliases=False, wander=wander), self._rate, 1)
            self._combs[comb] = self._new_guard()
            _cancel_guarded(comb, self._combs[comb], self._left)  # the next one converges on what this one leaves

    def _new_mains(self) -> CausalCanceller:
        return CausalCanceller(self._rate, None, 1, 0, _MAINS_LOOK_SECONDS)

    def _new_guard(self) -> Guard:
        return new_guard(round(_GUARD_SECONDS * self._rate))

    def _fundamentals(self, tones: list[float]) -> list[float]:
        """Those that are not a harmonic of another, or of one that is being tracked."""
        tracked = [comb.hertz for comb in self._combs]
        multiples = [h * hertz for hertz in tones + tracked for h in range(2, _HARMONICS + 1)]
        apart = _APART_BINS * self._search.resolution
        return [hertz for hertz in tones if all(abs(hertz - other) > apart for other in multiples + tracked)]


def _cancel_guarded(comb: Comb, guard: Guard, signal: Array) -> None:
    """In place."""
    cleaned = np.empty((len(signal), 1), np.float32)
    comb.cancel(signal[:, None], cleaned)
    subtract_all(guard, signal, signal - cleaned[:, 0], signal)


def _is_locked(comb: Comb) -> bool:
    return bool(comb.cancelling.any()) and _near(comb.hertz, comb.source.hertz, _MOST_DRIFT)


def _near(hertz: float, other: float, share: float) -> bool:
    return abs(hertz - other) < share * other
