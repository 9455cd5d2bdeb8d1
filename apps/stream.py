"""What the cleaning applications share, so that arrays, files and sound cards all drive them alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from adaptive.errors import AdaptiveError
from adaptive.kernels.arrays import Array
from adaptive.samples import as_samples, require_equal_lengths, require_real, require_usable

_PIECE = 2**20  # samples handled at once, so that working memory does not grow with a call


class Cleaner(ABC):
    """Takes a signal, and perhaps a reference, in calls of any length, and returns it cleaned.

    The first call fixes the number of channels, and whether there is a reference, until `reset`.
    """

    rate: float
    latency: int  # samples by which the output lags the input

    _NAMES: ClassVar[tuple[str, str]] = ("signal", "reference")  # as errors call them
    _last: tuple[Array, Array | None] | None = None  # empty arrays like those of the last call

    @abstractmethod
    def _start(self, channels: int, references: int) -> None:
        """Make a fresh state. `references` is 0 without one."""

    @abstractmethod
    def _clean(self, signal: Array, reference: Array | None) -> Array:
        """[frames, channels] in and out, `latency` late. The inputs may be read-only views of any strides."""

    @abstractmethod
    def findings(self) -> Any:
        """A frozen dataclass of what the application has learned so far. Cheap enough to ask at every block."""

    def _check(self, name: str, signal: Array) -> None:
        require_usable(name, signal)

    def _finish(self, signal: Array, reference: Array | None) -> Array:
        """The last `latency` frames, given that much silence."""
        return self._clean(signal, reference)

    def process(self, signal: ArrayLike, reference: ArrayLike | None = None) -> Array:
        """The next cleaned samples, in the shape and precision of `signal`, and `latency` samples late."""
        signal, reference = self._admit(signal, reference)
        cleaned = np.empty(signal.shape, signal.dtype)
        step = max(1, _PIECE // _columns(signal).shape[1])
        for start in range(0, len(signal), step):
            piece = slice(start, start + step)
            _columns(cleaned)[piece] = self._clean(
                _columns(signal)[piece], None if reference is None else _columns(reference)[piece]
            )
        return cleaned

    def flush(self) -> Array:
        """End the stream, and return the `latency` samples that are still inside. `findings` stay readable."""
        if self._last is None:
            return np.zeros(self.latency)
        signal, reference = (
            None if like is None else np.zeros((self.latency, _columns(like).shape[1]), like.dtype)
            for like in self._last
        )
        assert signal is not None
        shape = (self.latency, *self._last[0].shape[1:])
        self.reset()
        return (self._finish(signal, reference) if self.latency else signal).astype(signal.dtype).reshape(shape)

    def reset(self) -> None:
        """Start afresh at the next call."""
        self._last = None

    def aligned(self, blocks: Iterable[tuple[ArrayLike, ArrayLike | None]]) -> Iterator[Array]:
        """Clean a whole stream of (signal, reference) blocks, with the latency taken out."""
        early = self.latency
        for signal, reference in blocks:
            cleaned = self.process(signal, reference)
            yield cleaned[early:]
            early = max(0, early - len(cleaned))
        if self._last is not None:
            yield self.flush()[early:]

    def whole(self, signal: ArrayLike, reference: ArrayLike | None = None) -> Array:
        """Clean a whole signal, with the latency taken out."""
        body, tail = self.aligned([(signal, reference)])
        return np.concatenate([body, tail]) if len(tail) else body

    def _admit(self, signal: ArrayLike, reference: ArrayLike | None) -> tuple[Array, Array | None]:
        """Check a call's arrays, and start a stream with them if none is running."""
        signal, reference = self._checked(signal, reference)
        if self._last is None:
            self._start(*_widths((signal, reference)))
        self._last = signal[:0].copy(), None if reference is None else reference[:0].copy()
        return signal, reference

    def _checked(self, signal: ArrayLike, reference: ArrayLike | None) -> tuple[Array, Array | None]:
        given = {
            name: as_samples(name, values)
            for name, values in zip(self._NAMES, (signal, reference), strict=True)
            if values is not None
        }
        require_equal_lengths(**given)
        for name, array in given.items():
            require_real(name, array)
            self._check(name, array)
        checked = given[self._NAMES[0]], given.get(self._NAMES[1])
        if self._last is not None and _widths(checked) != _widths(self._last):
            raise AdaptiveError(
                f"This stream began with {_widths(self._last)} channels of {' and '.join(self._NAMES)}, "
                f"not {_widths(checked)}: reset it or make another."
            )
        return checked


class BlockCleaner(Cleaner):
    """A cleaner that works on whole blocks, in float32. Waiting for a block adds `block - 1` to its latency."""

    block: int

    @abstractmethod
    def _start_blocks(self, channels: int, references: int) -> None:
        """Make a fresh state. `references` is 0 without one."""

    @abstractmethod
    def _clean_blocks(self, signal: Array, reference: Array, out: Array) -> None:
        """Contiguous [channels, a whole number of blocks]. `reference` has no rows if there is none."""

    def _start(self, channels: int, references: int) -> None:
        self._start_blocks(channels, references)
        self._waiting = np.zeros((channels + references, 0), np.float32)
        self._ready = np.zeros((channels, self.block - 1), np.float32)

    def _clean(self, signal: Array, reference: Array | None) -> Array:
        frames, channels = signal.shape
        held = self._waiting.shape[1]
        inputs = np.empty((len(self._waiting), held + frames), np.float32)
        inputs[:, :held], inputs[:channels, held:] = self._waiting, signal.T
        if reference is not None:
            inputs[channels:, held:] = reference.T
        whole = (held + frames) // self.block * self.block
        blocks, out = np.ascontiguousarray(inputs[:, :whole]), np.empty((channels, whole), np.float32)
        if whole:
            self._clean_blocks(blocks[:channels], blocks[channels:], out)
        ready = np.concatenate([self._ready, out], axis=1)
        self._waiting, self._ready = inputs[:, whole:].copy(), ready[:, frames:].copy()
        return ready[:, :frames].T


def _columns(signal: Array) -> Array:
    return signal if signal.ndim == 2 else signal[:, None]


def _widths(signals: tuple[Array, Array | None]) -> tuple[int, ...]:
    return tuple(0 if signal is None else _columns(signal).shape[1] for signal in signals)
