"""Cancelling whatever a reference explains, in any signal, with nothing to choose."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive.cancellers.bank import LONG_TAPS, SHORT_TAPS, Choice, FilterBank
from adaptive.cancellers.offsets import DriftDetector, Offsets
from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import find_delay
from adaptive.errors import AdaptiveError, require_count, require_number
from adaptive.filters.algorithm import MAX_TAPS
from adaptive.parallel import in_parallel
from adaptive.samples import as_samples, require_equal_lengths, signal_columns
from adaptive.signals.blocks import Queue

from . import trials
from .stream import Cleaner

MAX_REFERENCES = 64  # that feed one channel
_FEW_REFERENCES = 8  # beyond this, a long filter on all of them would learn too slowly to be of use
_MOST_LONG_WEIGHTS = 2**24  # over all channels and references: 400 MB
_PIECE = 2**15  # frames handled at once, which stay in the cache
_PIECE_SAMPLES = 2**22  # and over all channels
_WORK_PER_SAMPLE = 4000  # multiply-adds that a sample takes as long as, for each reference
_LEAD_SHARE = 8  # a reference that is moved is left early by one part in this many of the way
_LEAST_LEAD, _MOST_LEAD = 3, 24  # samples: room for the path's ringing, within the short filters


@dataclass(frozen=True)
class CancelFindings:
    """What the canceller has chosen for each channel: None where the reference does not help."""

    choices: tuple[Choice | None, ...]
    paired: bool  # whether each channel has only the reference of its own number


class Canceller(Cleaner):
    """Subtracts from a primary what a reference explains, with no latency. Call `process(primary, reference)`.

    It chooses the length, the memory and the algorithm for each channel, and goes on choosing. Every reference
    feeds every channel. Signals may be complex. Offsets stay as they are.

    Args:
        rate: Samples a second. Only `Live` needs it.
        taps: The longest filter to try. By default 12,288.
    """

    latency = 0

    _NAMES = ("primary", "reference")
    _TAKES_COMPLEX = True

    def __init__(self, rate: float = 1.0, *, taps: int | None = None) -> None:
        if taps is not None:
            require_count("taps", taps, MAX_TAPS)
        self.rate, self.taps = require_number("rate", rate), taps
        self._banks: list[list[FilterBank]] = []
        self._paired = False

    def findings(self) -> CancelFindings:
        """The filter that leads in each channel."""
        choices = (next(filter(None, (bank.choice() for bank in banks)), None) for banks in self._banks)
        return CancelFindings(tuple(choices), self._paired)

    def _start(self, channels: int, references: int) -> None:
        if not references:
            raise AdaptiveError("Cancelling needs a reference too: pass a recording of the interference.")
        self._paired = references == channels > MAX_REFERENCES
        if not self._paired:
            require_count("The number of references, unless there is one for each channel,", references, MAX_REFERENCES)
        self._banks = []

    def _clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        assert reference is not None
        is_complex = np.iscomplexobj(signal)
        if np.iscomplexobj(reference) and not is_complex:
            raise AdaptiveError("A complex reference needs a complex primary: convert it, or pass the two parts.")
        if not len(signal):
            return
        if not self._banks:
            self._offsets = Offsets(signal[0]), Offsets(reference[0])
            self._drift = DriftDetector()
            self._dtype = np.complex64 if is_complex else np.float32
            self._banks = [self._new_banks(signal.shape[1], reference.shape[1]) for _ in range(signal.shape[1])]
        if is_complex != (self._dtype == np.complex64):
            raise AdaptiveError("A stream must be real throughout, or complex: reset it or make another.")
        start = 0
        while start < len(signal):
            to_review = min(self._offsets[0].frames_to_review, self._drift.frames_to_review)
            stop = start + min(_PIECE, _PIECE_SAMPLES // signal.shape[1], to_review)
            self._clean_piece(signal[start:stop], reference[start:stop], out[start:stop])
            start = stop

    def _clean_piece(self, signal: Array, reference: Array, out: Array) -> None:
        d, d_rise = self._offsets[0].removed(signal, self._dtype)
        x, x_rise = self._offsets[1].removed(reference, self._dtype)
        have_risen, baseline = d_rise.any() or x_rise.any(), self._drift.baseline(x)

        def run(part: slice) -> None:
            for channel in range(part.start, part.stop):
                left = signal[:, channel]
                for bank in self._banks[channel]:
                    heard = slice(None) if bank.references == len(x) else slice(channel, channel + 1)
                    estimate = bank.estimate(x[heard], d[channel], has_cores=len(d) == 1)
                    d[channel] -= estimate
                    left = np.subtract(left, estimate, out=out[:, channel])
                    if have_risen:
                        bank.lower(x_rise[heard], d_rise[channel])
                    if baseline is not None:
                        bank.follow(baseline[heard])

        in_parallel(run, len(d), d.size * _WORK_PER_SAMPLE * (1 if self._paired else len(x)))

    def _new_banks(self, channels: int, references: int) -> list[FilterBank]:
        """One channel's. With a reference for each of many channels, its own goes first, and then all of them."""
        stages = [1] if self._paired else [1, references] if references == channels > _FEW_REFERENCES else [references]
        return [FilterBank(count, self._lengths(channels, count), self._dtype) for count in stages]

    def _lengths(self, channels: int, references: int) -> list[int]:
        affordable = max(_MOST_LONG_WEIGHTS // (channels * references), SHORT_TAPS[-1])
        if self.taps:
            require_count("With so many channels and references, taps", self.taps, affordable)
            return sorted({min(taps, self.taps) for taps in (*SHORT_TAPS, *LONG_TAPS[:-1], self.taps)})
        longest = affordable if references <= _FEW_REFERENCES else min(affordable, LONG_TAPS[0])
        return [taps for taps in (*SHORT_TAPS, *LONG_TAPS) if taps <= longest]


def find_shift(primary: Array, reference: Array, taps: int | None = None) -> int:
    """The samples by which to delay a reference that is late, or so early that it wastes most of a filter."""
    reach = min(taps or LONG_TAPS[1], LONG_TAPS[1])
    delay = find_delay(reference, primary, reach=range(reach))
    return 0 if delay is None else delay - min(max(abs(delay) // _LEAD_SHARE, _LEAST_LEAD), _MOST_LEAD, reach // 2)


def cancel(primary: Any, reference: Any, *, taps: int | None = None, axis: int | None = None, picks: Any = None) -> Any:
    """The primary less what the reference explains, in its shape and precision. See `Canceller`.

    A reference that was recorded late, or far too early, is first moved to match. Time goes along `axis`, or 0.
    MNE's `Raw`, `Epochs` or `Evoked` gives a cleaned copy of `picks`, and `reference` may then name channels.
    """
    clean = functools.partial(_cancel, taps=taps)
    if trials.is_mne(primary):
        return trials.cleaned_copy(primary, reference, picks, clean)
    samples = trials.unpicked("primary", primary, picks)
    return trials.along(axis, functools.partial(trials.end_to_end, clean), samples, reference)


def _cancel(primary: ArrayLike, reference: ArrayLike, taps: int | None) -> Array:
    primary, heard = as_samples("primary", primary), signal_columns("reference", reference)
    require_equal_lengths(primary=primary, reference=heard)
    canceller = Canceller(taps=taps)
    if shift := find_shift(signal_columns("primary", primary), heard, taps):
        moved = Queue([heard])
        moved.delay(shift)
        heard = moved.take(len(heard))
    return canceller.whole(primary, heard)
