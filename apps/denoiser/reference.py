"""Cleans one channel with the help of a reference, or without it where that is better.

microphone -+-> hold back -> subtract what the reference predicts -> tones, suppressor -+-> selector
            +------------------------------------------------------> tones, suppressor -+
"""

import itertools
import math

import numpy as np

from adaptive.cancellers.aligned.alignment import PathModel
from adaptive.cancellers.aligned.canceller import AlignedCanceller
from adaptive.compiler.arrays import Array
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.jit import kernel

from .channel import Channel
from .findings import ReferenceUse
from .framing import Framing
from .lead import MOST_EARLY_SECONDS, LeadEstimator
from .selector import CLEANED, RESIDUE, SUBTRACTED, Selector

_PATH = PathModel(
    seconds=0.192,
    longest_delay=MOST_EARLY_SECONDS,
    steady_change=5e-5,
    quick_change=0.1,
    distorts=False,
    may_be_short=False,
    guard_memory=0.125,  # a voice may start to leak into the reference at any moment
)
_FAINT_RESIDUE_DB = 14.0  # what a canceller leaves varies with the voice, and firm suppression would take both
_MARGIN_SECONDS = 0.002  # of the filter ahead of the noise's arrival, for its ringing
_LEAST_OVERLAP_SECONDS = 0.002  # frames that overlap less would click
_OFFSET_HZ = 1.0  # the corner of the filter that removes offsets: too low to turn the phase of a voice


class ReferencedChannel:
    """Works in whole hops of float32, `overlap` samples late.

    For a late reference the microphone is held back, and that time is taken out of the suppressor's overlap.
    """

    def __init__(self, rate: float, framing: Framing, strength: float, references: int) -> None:
        self._rate, self._framing = rate, framing
        self.alone = Channel(rate, framing, strength)
        self._cancelled = Channel(rate, framing, strength, _FAINT_RESIDUE_DB)
        self._canceller = AlignedCanceller(rate, framing.block, references, _PATH)
        self._leads = LeadEstimator(rate, framing.block)
        self._selector = Selector(rate, framing)
        self._offsets: Array | None = None
        self._past = np.zeros(framing.overlap, np.float32)  # of the microphone
        self._margin = round(_MARGIN_SECONDS * rate)
        self._most_held = framing.overlap - round(_LEAST_OVERLAP_SECONDS * rate)
        self._lead = math.nan  # samples
        self._hold_back(self._margin)

    def process(self, signal: Array, reference: Array, out: Array) -> Array:
        """Fill `out` from contiguous signal[frames] and reference[references, frames]. Returns the meter's report."""
        report = self.alone.process(signal, out)
        self._cancel(self._without_offsets(np.vstack([signal, reference])), out, report)
        return report

    @property
    def use(self) -> ReferenceUse:
        """What is being made of the reference now."""
        if self._selector.has_crosstalk:
            return "holds the voice"
        if self._selector.helps:
            return "cancelling"
        return "too late" if -self._lead > self._held else "unrelated"

    @property
    def lead_ms(self) -> float | None:
        """By how much the reference hears the noise before the microphone, once that is clear."""
        return None if math.isnan(self._lead) else 1000 * self._lead / self._rate

    def _without_offsets(self, signals: Array) -> Array:
        if self._offsets is None:
            self._offsets = signals[:, : self._framing.hop].mean(axis=1, dtype=np.float64)
        _remove_offsets(signals, self._offsets, 2 * np.pi * _OFFSET_HZ / self._rate)
        return signals

    def _cancel(self, signals: Array, out: Array, report: Array) -> None:
        """Clean in runs of hops, each of which begins where the microphone may have to be held back more."""
        block, hop, _ = self._framing
        leads = self._leads.process(signals[0], signals[1:].sum(axis=0))[hop // block - 1 :: hop // block]
        self._lead = float(leads[-1])
        lateness = np.where((-self._most_held < leads) & (leads < 0), -leads, 0).astype(int)
        for start, stop in itertools.pairwise([0, *np.flatnonzero(np.diff(lateness)) + 1, len(lateness)]):
            if lateness[start] > self._held - self._margin // 2:
                self._hold_back(min(int(lateness[start]) + self._margin, self._most_held))
            run = slice(start * hop, stop * hop)
            microphone = self._delayed(signals[0, run])
            branch = np.empty((3, len(microphone)), np.float32)
            self._canceller.process(microphone, np.ascontiguousarray(signals[1:, run]), branch[RESIDUE])
            np.subtract(microphone, branch[RESIDUE], branch[SUBTRACTED])
            branch_report = self._cancelled.process(branch[RESIDUE], branch[CLEANED])
            self._selector.process(branch, branch_report, out[run], report[start:stop])

    def _hold_back(self, samples: int) -> None:
        self._held = samples
        self._cancelled.suppressor.shorten_overlap(self._framing.overlap - self._held)

    def _delayed(self, microphone: Array) -> Array:
        joined = np.concatenate([self._past, microphone])
        self._past = joined[len(microphone) :].copy()
        return joined[len(self._past) - self._held : -self._held]


@kernel
def _remove_offsets(signals: Array, offsets: Array, step: float) -> None:
    mode = flush_denormals()
    for row in range(len(signals)):
        offset = offsets[row]
        for i in range(signals.shape[1]):
            centred = signals[row, i] - offset
            signals[row, i] = centred
            offset += step * centred
        offsets[row] = offset
    restore_denormals(mode)
