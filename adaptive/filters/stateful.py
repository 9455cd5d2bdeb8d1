"""An algorithm that holds a stream: how that begins, changes and is copied, by one thread at a time."""

import contextlib
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..parallel import Lock
from ..samples import as_samples, require_usable
from .algorithm import Algorithm, State
from .layout import Layout
from .stepping import Steps
from .stream import Stream


class _Weights:
    """weights[k] multiplies x[n - k]. Channels and references, if any, are the further axes."""

    def __get__(self, owner: "Stateful[Any] | None", _: object = None) -> Array:
        if owner is None:
            return None  # type: ignore[return-value]  # the default, as dataclasses ask for it
        with owner._alone():
            if owner._stream is None:
                return owner._shown(np.zeros(owner._weight_count) if owner._start is None else owner._start)
            return owner._shown(owner._stream.layout.show(owner._read_weights(owner._stream.state)))

    def __set__(self, owner: "Stateful[Any]", weights: ArrayLike | None) -> None:
        if hasattr(owner, "_parameters"):
            with owner._alone():
                owner._set_weights(weights)
        else:
            owner._start = weights  # type: ignore[assignment]  # checked once every setting is there


@dataclass(eq=False, repr=False)
class Stateful(Algorithm[State]):
    """Before its first call it has only the starting weights, since the signals decide the stream's layout."""

    _: KW_ONLY
    weights: _Weights = _Weights()

    def __post_init__(self) -> None:
        self._start: Array | None
        self._stream: Stream[State] | None = None
        self._steps: Steps | None = None  # the stream's, while their gate is open
        self._lock = Lock()
        super().__post_init__()
        self._set_weights(self._start)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other threads out, even from `predict` and `adapt`, which take no lock."""
        with self._lock:
            self._shut_steps()
            yield

    def _shut_steps(self) -> None:
        if self._steps is not None:
            self._steps.shut()
            self._steps = None

    def _precision_for(self, *signals: Array) -> np.dtype[Any]:
        """That of the signals, and complex if the weights are."""
        held = self._start if self._stream is None else np.empty(0, self._stream.layout.dtype)
        return np.result_type(*signals, np.complex64 if held is not None and np.iscomplexobj(held) else np.float32)

    def _stream_for(self, layout: Layout) -> Stream[State]:
        """The running stream, or else a new one that continues it, which the caller installs once all is well."""
        old = self._stream
        if old is None:
            stream = Stream(self, layout)
            if self._start is not None:
                self._give(stream, self._start)
            return stream
        if (layout.channels, layout.references) != (old.layout.channels, old.layout.references):
            raise AdaptiveError(
                f"This filter runs {old.layout.channels} channel(s) with {old.layout.references} reference(s) each, "
                f"not {layout.channels} with {layout.references}: reset it or make another."
            )
        if layout.dtype == old.layout.dtype:
            return old
        stream = Stream(self, layout)
        stream.resume(self, old.progress.as_dict(), old.snapshot())
        return stream

    def _shown(self, weights: Array) -> Array:
        """The copy that the user gets."""
        return weights.copy()

    def _give(self, stream: Stream[State], weights: Array) -> None:
        self._write_weights(stream.state, stream.layout.take(weights))
        stream.progress.given = float(np.abs(weights).sum())

    def _set_weights(self, values: ArrayLike | None) -> None:
        if values is None:
            self._start = None
            return
        weights = as_samples("weights", values)
        require_usable("weights", weights)
        if len(weights) != self._weight_count:
            raise AdaptiveError(f"weights must have {self._weight_count} rows, one for each tap, not {len(weights)}.")
        if self._stream is None:
            self._start = weights.copy()
            return
        stream = self._stream_for(self._stream.layout.admitting(weights))
        self._give(stream, weights)
        self._stream = stream

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_") or name == "weights" or not hasattr(self, "_parameters"):
            super().__setattr__(name, value)
        else:
            with self._alone():
                changed = self._changed(name, value)
                if self._stream is not None:
                    self._stream.configure(changed)
                self._parameters = changed._parameters
                super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        with self._alone():
            saved: dict[str, Any] = {"settings": self.settings, "start": self._start, "stream": None, "memory": {}}
            if (stream := self._stream) is not None:
                saved["stream"] = {**stream.layout.as_dict(), "progress": stream.progress.as_dict()}
                saved["memory"] = stream.snapshot()
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, **saved["settings"], weights=saved["start"])
        if (stream := saved["stream"]) is not None:
            self._stream = Stream(self, Layout.from_dict(stream))
            self._stream.resume(self, stream["progress"], saved["memory"])
