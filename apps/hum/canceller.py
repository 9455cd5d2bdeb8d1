"""The mains-hum canceller's public face."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive import Filter
from adaptive.cancellers.lines.causal import CausalCanceller
from adaptive.cancellers.lines.findings import HumFindings, HumLog
from adaptive.cancellers.lines.search import MAINS
from adaptive.compiler.arrays import Array
from adaptive.dsp.ring_buffer import RingBuffer
from adaptive.errors import AdaptiveError, require_number

from .. import trials
from ..stream import Cleaner, Form
from .offline import OfflineCanceller, stretch_frames
from .widrow import WidrowCanceller

MIN_RATE, MAX_RATE = 80, 384_000  # Hz
MAX_SAMPLES_PER_SECOND = 2**24  # over all channels, so that two seconds of them fit in 256 MB
_PIECE = 2**18  # samples yielded at once


class HumCanceller(Cleaner):
    """Removes 50 or 60 Hz mains hum and its harmonics, and nothing else.

    rate:   samples per second.
    mains:  50 or 60. By default it is found from the signal.
    causal: if true, the output has no latency. Otherwise it is cleaner, and `latency` is up to
            180 s; for more than eight channels the first call may shorten that, to bound the memory.
    keep:   frequencies in Hz to leave alone, even where they are harmonics of the mains or their aliases.
    filter: any filter of the library, to weigh a sine and a cosine of each harmonic in place of the default's
            Kalman filters. It is reset as a stream starts, and keeps what it learns: weights[tap, channel, 2 h - 2]
            multiplies the cosine of harmonic h, and the next its sine.

    `process(signal, reference)` takes a recording of the mains as an optional reference.
    Samples that are not finite come back as they are.
    """

    def __init__(
        self,
        rate: float,
        *,
        mains: int | None = None,
        causal: bool = True,
        keep: ArrayLike | None = None,
        filter: Filter[Any] | None = None,
    ) -> None:
        self.rate = require_number("rate", rate, MIN_RATE, most=MAX_RATE)
        if mains not in (None, *MAINS):
            raise AdaptiveError(f"mains must be 50 or 60, or None to find it, not {mains!r}.")
        self.mains, self.causal = None if mains is None else int(mains), causal
        self.keep = tuple(require_number("keep", hertz) for hertz in np.ravel([] if keep is None else keep).tolist())
        if not (filter is None or isinstance(filter, Filter)):
            raise AdaptiveError(f"filter must be a filter of the library, such as NLMS(2), not {filter!r}.")
        self.filter = filter
        self._widrow: WidrowCanceller | None = None
        self.latency = 0 if causal else stretch_frames(self.rate, 1)
        self._engine: CausalCanceller | OfflineCanceller | None = None
        self._ready: RingBuffer | None = None  # cleaned offline, and waiting out the latency

    def findings(self) -> HumFindings:
        """The mains that was found, its frequency over time, the lines removed, and each channel's hum."""
        found = (self._engine or HumLog(self.rate, 0)).findings()
        if self._widrow is None:
            return found
        before, after = self._widrow.levels
        return dataclasses.replace(found, before=before, after=after)

    def aligned(self, blocks: Iterable[tuple[ArrayLike, ArrayLike | None]]) -> Iterator[Array]:
        """Clean a whole stream of (signal, reference) blocks, with the latency taken out."""
        if self.causal:
            yield from super().aligned(blocks)
            return
        # A latency of minutes is too much to fill with silence and then cut off again.
        self.reset()
        for block in blocks:
            signal, reference, form = self._admit(*block)
            for cleaned in self._offline.feed(signal, reference):
                yield from _in_pieces(cleaned, form)
        if self._form is not None:
            yield from _in_pieces(self._offline.finish(), self._form)
            self.reset()

    def whole(self, signal: ArrayLike, reference: ArrayLike | None = None) -> Array:
        """Clean a whole signal, with the latency taken out."""
        if self.causal:
            return super().whole(signal, reference)
        self.reset()
        columns, heard, form = self._admit(signal, reference)
        if len(columns) > self.latency:
            return np.concatenate(list(self.aligned([(signal, reference)])))
        self.reset()
        columns = columns.astype(np.float64, copy=False)
        return form.shaped(self._offline.clean(columns, heard, np.empty_like(columns), 0, len(columns)))

    def _check(self, name: str, signal: Array) -> None:
        """Every value is welcome: one that is not finite marks a gap."""

    def _start(self, channels: int, references: int) -> None:
        if self.rate * (channels + references) > MAX_SAMPLES_PER_SECOND:
            raise AdaptiveError(
                f"{channels + references:,} channels at {self.rate:,g} Hz exceed {MAX_SAMPLES_PER_SECOND:,} samples "
                "a second: clean fewer channels at a time, and check that time goes along the right axis."
            )
        self._widrow = None if self.filter is None else WidrowCanceller(self.filter, self.rate, channels)
        if self.causal:
            self._engine = CausalCanceller(self.rate, self.mains, channels, references, keep=self.keep)
        else:
            self._engine = OfflineCanceller(self.rate, self.mains, channels, references, self.keep, self._widrow)
            self.latency, self._ready = self._engine.stretch, None

    def _clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        if not isinstance(self._engine, CausalCanceller):
            for piece in _pieces(out):
                heard = None if reference is None else reference[piece]
                self._delay(self._offline.feed(signal[piece], heard), out[piece])
        elif self._widrow:
            self._widrow.follow(self._engine, signal, reference, out)
        else:
            self._engine.clean(signal, reference, out)

    def _finish(self, silence: Array, reference: Array | None, out: Array) -> None:
        self._delay([self._offline.finish()], out)

    @property
    def _offline(self) -> OfflineCanceller:
        assert isinstance(self._engine, OfflineCanceller)
        return self._engine

    def _delay(self, cleaned: Iterable[Array], out: Array) -> None:
        """Queue what has been cleaned, and fill `out` with what has waited out the latency."""
        if self._ready is None:
            channels = out.shape[1]
            self._ready = RingBuffer(self.latency + _PIECE // channels, channels, float)
            self._ready.write(np.broadcast_to(0.0, (self.latency, channels)))
        for stretch in cleaned:
            for piece in _pieces(stretch):
                self._ready.write(stretch[piece])
        for piece in _pieces(out):
            out[piece] = self._ready.read(len(out[piece]))


def remove_hum(
    signal: Any,
    rate: float | None = None,
    *,
    causal: bool = False,
    mains: int | None = None,
    reference: Any = None,
    keep: ArrayLike | None = None,
    filter: Filter[Any] | None = None,
    axis: int | None = None,
    picks: Any = None,
) -> Any:
    """The signal without its mains hum, in the same shape and precision. Without hum it comes back unchanged.

    The settings are those of `HumCanceller`. Time goes along `axis` of the signal, 0 by default, and of the reference
    if that has several channels. MNE's `Raw`, `Epochs` or `Evoked` needs no rate, and gives a cleaned copy of `picks`.
    """
    clean = HumCanceller(trials.rate_of(signal, rate), mains=mains, causal=causal, keep=keep, filter=filter).whole
    if trials.is_mne(signal):
        return trials.cleaned_copy(signal, reference, picks, clean, in_time=True)
    samples = trials.unpicked("signal", signal, picks)
    return trials.along(axis, functools.partial(trials.each_trial, clean), samples, reference)


def _pieces(columns: Array) -> Iterator[slice]:
    step = _PIECE // columns.shape[1]
    return (slice(start, start + step) for start in range(0, max(1, len(columns)), step))


def _in_pieces(cleaned: Array, form: Form) -> Iterator[Array]:
    """Copies, since the next stretch takes this one's place."""
    return (form.shaped(cleaned[piece].astype(form.dtype, order="C")) for piece in _pieces(cleaned))
