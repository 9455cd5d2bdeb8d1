"""What the cleaning applications share, so that arrays, files and sound cards all drive them alike."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.parallel import in_parallel, one_at_a_time
from adaptive.samples import MAX_CHANNELS, as_columns, as_samples, require_equal_lengths, require_real, require_usable

_PIECE = 2**15  # frames handled at once: they stay in the cache, and working memory does not grow with a call
_WORK_PER_SAMPLE = 4000  # multiply-adds that cleaning a sample takes as long as


class Form(NamedTuple):
    """What the arrays of a call look like. A shape leaves out the axis of time."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    reference_dtype: np.dtype[Any] | None
    reference_shape: tuple[int, ...] | None

    @property
    def widths(self) -> tuple[int, int]:
        return math.prod(self.shape), 0 if self.reference_shape is None else math.prod(self.reference_shape)

    def shaped(self, columns: Array) -> Array:
        """[frames, channels] in the signal's shape and precision."""
        return columns.reshape(len(columns), *self.shape).astype(self.dtype, copy=False)


class Cleaner(ABC):
    """Takes a signal, and perhaps a reference, in calls of any length, and returns it cleaned.

    The first call fixes the number of channels, and whether there is a reference, until `reset`.
    Calls from several threads take turns, but for `findings`, which never holds up the sound.
    """

    rate: float
    latency: int  # samples by which the output lags the input

    _NAMES: ClassVar[tuple[str, str]] = ("signal", "reference")  # as errors call them
    _MAX_WIDTHS: ClassVar[tuple[int, int]] = (MAX_CHANNELS, MAX_CHANNELS)  # channels of each
    _TAKES_COMPLEX: ClassVar[bool] = False
    _form: Form | None = None  # of the last call; None between streams

    def __init_subclass__(cls) -> None:
        for verb in vars(cls).keys() & {"process", "flush", "reset", "aligned", "whole"}:
            setattr(cls, verb, one_at_a_time(vars(cls)[verb]))

    @abstractmethod
    def _start(self, channels: int, references: int) -> None:
        """Make a fresh state. `references` is 0 without one."""

    @abstractmethod
    def _clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        """Fill `out`, `latency` late. All are [frames, channels]; the inputs may be read-only, and of any strides."""

    @abstractmethod
    def findings(self) -> Any:
        """A frozen dataclass of what the application has learned so far. Cheap enough to ask at every block."""

    def _check(self, name: str, signal: Array) -> None:
        require_usable(name, signal)

    def _finish(self, silence: Array, reference: Array | None, out: Array) -> None:
        """Fill `out` with the last `latency` frames, given that much silence."""
        self._clean(silence, reference, out)

    @one_at_a_time
    def process(self, signal: ArrayLike, reference: ArrayLike | None = None) -> Array:
        """The next cleaned samples, in the shape and precision of `signal`, and `latency` samples late."""
        signal, reference, form = self._admit(signal, reference)
        cleaned = np.empty((len(signal), *form.shape), form.dtype)
        self._clean(signal, reference, as_columns(cleaned))
        return cleaned

    @one_at_a_time
    def flush(self) -> Array:
        """End the stream, and return the `latency` samples that are still inside. `findings` stay readable."""
        if (form := self._form) is None:
            return np.zeros(0)
        self.reset()
        cleaned = np.empty((self.latency, *form.shape), form.dtype)
        if self.latency:
            silence, reference = (np.zeros((self.latency, width), form.dtype) for width in form.widths)
            self._finish(silence, reference if reference.size else None, as_columns(cleaned))
        return cleaned

    @one_at_a_time
    def reset(self) -> None:
        """Start afresh at the next call."""
        self._form = None

    @one_at_a_time
    def aligned(self, blocks: Iterable[tuple[ArrayLike, ArrayLike | None]]) -> Iterator[Array]:
        """Clean a whole stream of (signal, reference) blocks, with the latency taken out."""
        self.reset()
        early = self.latency
        for signal, reference in blocks:
            cleaned = self.process(signal, reference)
            yield cleaned[early:]
            early = max(0, early - len(cleaned))
        if self._form is not None:
            yield self.flush()[early:]

    @one_at_a_time
    def whole(self, signal: ArrayLike, reference: ArrayLike | None = None) -> Array:
        """Clean a whole signal, with the latency taken out."""
        self.reset()
        signal, reference, form = self._admit(signal, reference)
        cleaned = np.empty((len(signal) + self.latency, *form.shape), form.dtype)
        self._clean(signal, reference, as_columns(cleaned[: len(signal)]))
        cleaned[len(signal) :] = self.flush()
        return cleaned[self.latency :]

    def _admit(self, signal: ArrayLike, reference: ArrayLike | None) -> tuple[Array, Array | None, Form]:
        """Check a call's arrays and make columns of them, and start a stream if none is running."""
        own, other = self._NAMES
        signal, reference = as_samples(own, signal), None if reference is None else as_samples(other, reference)
        looks: tuple[Any, ...] = (
            (signal.dtype, signal.shape[1:], None, None)
            if reference is None
            else (signal.dtype, signal.shape[1:], reference.dtype, reference.shape[1:])
        )
        # A stream's calls are short and alike, so their form is checked only when it changes.
        form = self._form if looks == self._form else None
        form = form or self._checked_form(Form._make(looks), signal, reference)
        self._check(own, signal)
        if reference is not None:
            require_equal_lengths(**{own: signal, other: reference})
            self._check(other, reference)
            reference = as_columns(reference)
        if self._form is None:
            self._start(*form.widths)
        self._form = form
        return as_columns(signal), reference, form

    def _checked_form(self, form: Form, *signals: Array | None) -> Form:
        for name, signal, most in zip(self._NAMES, signals, self._MAX_WIDTHS, strict=True):
            if signal is not None:
                require_real(name, signal.real if self._TAKES_COMPLEX else signal, most)
        if self._form is not None and form.widths != self._form.widths:
            raise AdaptiveError(
                f"This stream began with {self._form.widths} channels of {' and '.join(self._NAMES)}, "
                f"not {form.widths}: reset it or make another."
            )
        return form


class BlockCleaner(Cleaner):
    """A cleaner that works on each channel alone, in whole blocks of float32.

    Waiting for a block adds `block - 1` to its latency.
    """

    block: int
    _in_threads = True  # or else `_clean_channels` gets all the channels at once

    @abstractmethod
    def _start_channels(self, channels: int, references: int) -> None:
        """Make a fresh state. `references` is 0 without one."""

    @abstractmethod
    def _clean_channel(self, index: int, signal: Array, reference: Array, out: Array) -> None:
        """Contiguous signal[frames] and reference[references, frames]. Channels may run on different threads."""

    def _start(self, channels: int, references: int) -> None:
        self._start_channels(channels, references)
        self._waiting, self._held = Blocks.silent(channels, references, self.block), 0

    def _clean(self, signal: Array, reference: Array | None, out: Array) -> None:
        """A frame that goes in at place p of a block brings out place p + 1 of the last block that was cleaned."""
        waiting, block, start, frames = self._waiting, self.block, 0, len(signal)
        while start < frames:
            held = self._held
            if held == 0 and frames - start >= 2 * block:
                stop = start + min(frames - start, max(_PIECE, block)) // block * block
                self._clean_run(signal, reference, out, start, stop)
            else:
                stop = min(frames, start + block - held)
                end = held + stop - start
                waiting.signal[held:end] = signal[start:stop]
                if reference is not None:
                    waiting.reference[held:end] = reference[start:stop]
                if end < block:
                    out[start:stop] = waiting.out[held + 1 : end + 1]
                else:
                    out[start : stop - 1] = waiting.out[held + 1 :]
                    self._clean_channels(waiting, 0, len(waiting.channels))
                    out[stop - 1] = waiting.out[0]
                self._held = end % block
            start = stop

    def _clean_run(self, signal: Array, reference: Array | None, out: Array, start: int, stop: int) -> None:
        """Many whole blocks at once, when none is half full."""
        last, lag = self._waiting, self.block - 1
        run = Blocks.silent(signal.shape[1], last.reference.shape[1], stop - start)
        run.signal[:] = signal[start:stop]
        if reference is not None:
            run.reference[:] = reference[start:stop]
        in_parallel(
            lambda share: self._clean_channels(run, share.start, share.stop),
            len(run.channels),
            run.signal.size * _WORK_PER_SAMPLE if self._in_threads else 0,
        )
        out[start : start + lag], out[start + lag : stop] = last.out[1:], run.out[:-lag]
        last.signal[-1], last.out[:] = run.signal[-1], run.out[-self.block :]

    def _newest(self) -> Array:
        """The last frame that came in."""
        frame: Array = self._waiting.signal[self._held - 1]
        return frame

    def _clean_channels(self, blocks: "Blocks", first: int, last: int) -> None:
        for index in range(first, last):
            self._clean_channel(index, *blocks.channels[index])


class Blocks:
    """Buffers of float32, seen as [frames, channels] and as each channel's contiguous arguments."""

    def __init__(self, *buffers: Array) -> None:
        signal, reference, out = map(np.ascontiguousarray, buffers)
        self.signal, self.reference, self.out = signal.T, reference.T, out.T
        self.channels = [(signal[index], reference, out[index]) for index in range(len(signal))]

    @classmethod
    def silent(cls, channels: int, references: int, frames: int) -> Self:
        return cls(*(np.zeros((rows, frames), np.float32) for rows in (channels, references, channels)))

    def __reduce__(self) -> tuple[type[Self], tuple[Array, ...]]:
        """A plain copy would part the views from each other."""
        return type(self), (self.signal.T, self.reference.T, self.out.T)


def warm_up(cleaner: Cleaner, channels: int, references: int, dtype: DTypeLike) -> None:
    """Take a cleaner down each of its paths, so that every kernel is compiled before the stream opens."""
    times = np.arange(round(3 * cleaner.rate)) / cleaner.rate
    noise = np.random.default_rng(0).standard_normal(len(times))
    tones = sum(np.sin(2 * np.pi * hertz * times) for hertz in (50, 100, 150, 1234))
    signal = np.tile(0.01 * np.roll(noise, 40) + 0.05 * tones, (channels, 1)).T.astype(dtype)
    reference = np.tile(0.02 * noise + 0.05 * tones, (references, 1)).T.astype(dtype) if references else None
    # A copy does the rehearsal, or a filter that the user gave the cleaner would learn from it.
    # The empty call makes the fresh state here, and not in the callback.
    for each, frames in (copy.deepcopy(cleaner), len(times)), (cleaner, 0):
        each.reset()
        each.process(signal[:frames], None if reference is None else reference[:frames])
