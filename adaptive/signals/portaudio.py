"""The way to PortAudio, on sounddevice. When a sound server dies it can hang, so no call is waited on for long."""

import atexit
import concurrent.futures
import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import AdaptiveError

Outcome = TypeVar("Outcome")

_OPEN_SECONDS = 2.0
_CLOSE_SECONDS = 0.3


class _Operator:
    """The one thread that talks to PortAudio. If it hangs, the program can still end."""

    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], concurrent.futures.Future[Any]]] = (
            queue.SimpleQueue()
        )
        self._overdue: concurrent.futures.Future[Any] | None = None
        threading.Thread(target=self._serve, name="portaudio", daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        return self._overdue is not None and not self._overdue.done()

    def _serve(self) -> None:
        while True:
            request, future = self._requests.get()
            try:
                future.set_result(request())
            except Exception as error:
                future.set_exception(error)

    def call(self, request: Callable[[], Outcome], seconds: float = _OPEN_SECONDS) -> Outcome:
        future: concurrent.futures.Future[Outcome] = concurrent.futures.Future()
        self._requests.put((request, future))
        try:
            return future.result(seconds)
        except TimeoutError as error:
            self._overdue = future
            raise AdaptiveError("The sound system does not answer: restart it, or plug the device in again.") from error

    def release(self, request: Callable[[], object]) -> None:
        """Ask to let go of something, and wait only briefly for that."""
        with contextlib.suppress(AdaptiveError):
            self.call(request, 0 if self.is_stuck else _CLOSE_SECONDS)


@functools.cache
def operator() -> _Operator:
    return _Operator()


def start() -> None:
    """Start PortAudio, if it has not been. sounddevice silences standard error meanwhile, and for good in a hang."""
    with contextlib.ExitStack() as restoring:
        with contextlib.suppress(OSError):  # it may be closed
            restoring.callback(os.close, saved := os.dup(2))
            restoring.callback(os.dup2, saved, 2)
        operator().call(library)


@functools.cache
def library() -> Any:
    """sounddevice. Its `_exit_handler` is the one private name that is used."""
    try:
        import sounddevice
    except OSError as error:
        raise AdaptiveError("Live audio needs PortAudio: install it, on Debian or Ubuntu as libportaudio2.") from error
    except Exception as error:  # its own class, which cannot be imported either
        raise AdaptiveError(f"The sound system cannot be started ({error}): check that its server runs.") from error
    atexit.unregister(sounddevice._exit_handler)  # on the main thread it would wait for ever on a dead server
    atexit.register(operator().release, sounddevice._exit_handler)
    return sounddevice


def is_stuck() -> bool:
    """Whether PortAudio has hung. Its threads may then crash an interpreter that shuts down in good order."""
    return operator().is_stuck
