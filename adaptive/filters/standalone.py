"""The base of the filters whose signals are not an x and a d for each channel. They have their own `process`."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np

from ..compiler.arrays import Array
from ..parallel import Lock
from . import soundness, storage
from .algorithm import Algorithm, State
from .layout import Layout

_SETTING = "setting."  # arrays among the settings are saved with the memory, since JSON holds no complex number


@dataclass(eq=False, repr=False)
class Standalone(Algorithm[State]):
    """It is reset, copied, saved and retuned as a `Filter` is, and calls from several threads take turns."""

    def __post_init__(self) -> None:
        self._lock = Lock()
        self._layout: Layout | None = None  # with `_state`, once the stream has begun
        self._state: State
        super().__post_init__()

    def reset(self) -> None:
        """Forget the stream."""
        with self._lock:
            self._layout = None

    def copy(self) -> Self:
        """An independent filter that continues as this one would."""
        return copy.copy(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the state to a file, from which `adaptive.load` continues exactly."""
        storage.write(path, self.name, self.__getstate__())

    def _begin(self, layout: Layout, memory: dict[str, Array] | None = None) -> None:
        """Start a stream, or carry one on from its memory."""
        state = self._allocate(layout)
        if memory is not None:
            self._recall(state, memory)
        self._state, self._layout = state, layout

    @contextlib.contextmanager
    def _whole_or_nothing(self) -> Iterator[None]:
        """Keep other threads out, and undo the call if it fails."""
        with self._lock:
            layout, before = self._layout, self._snapshot()
            try:
                yield
            except BaseException:  # Ctrl-C too
                self._layout = None
                if layout is not None:
                    self._begin(layout, before)
                raise

    def _snapshot(self) -> dict[str, Array]:
        return {} if self._layout is None else {name: view.copy() for name, view in self._memory(self._state).items()}

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_") or not hasattr(self, "_parameters"):
            super().__setattr__(name, value)
            return
        with self._lock:
            self._parameters = self._changed(name, value)._parameters
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            plain = {name: value for name, value in self.settings.items() if not np.ndim(value)}
            arrays = {_SETTING + name: np.array(value) for name, value in self.settings.items() if name not in plain}
            stream = None if self._layout is None else self._layout.as_dict()
            return {"settings": plain, "start": None, "stream": stream, "memory": self._snapshot() | arrays}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        memory = {name: array for name, array in saved["memory"].items() if not name.startswith(_SETTING)}
        arrays = {name.removeprefix(_SETTING): array for name, array in saved["memory"].items() if name not in memory}
        type(self).__init__(self, **saved["settings"], **arrays)
        if saved["stream"] is not None:
            self._begin(Layout.from_dict(saved["stream"]), memory)
            soundness.require_fit(memory, self._snapshot(), self._ranges())
