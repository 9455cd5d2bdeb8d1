"""The terminal display of `adaptive live`, and its keys."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from ..live import Status

_REFRESH_SECONDS = 0.1
_BAR_WIDTH, _BAR_RANGE_DB = 30, 72


class Running(Protocol):
    bypass: bool

    def stop(self) -> None: ...


@contextlib.contextmanager
def display(live: Running, picture: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Gives a function to call often, which redraws the display and acts on keys. Off a terminal it does nothing."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    import rich.console
    import rich.live
    import rich.text

    due = 0.0
    with (
        _keys() as pressed,
        rich.live.Live(
            console=rich.console.Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        ) as screen,
    ):

        def refresh() -> None:
            nonlocal due
            if time.monotonic() < due:
                return
            due = time.monotonic() + _REFRESH_SECONDS
            for key in pressed().lower():
                live.bypass ^= key in "b "
                if key == "q":
                    live.stop()
            screen.update(rich.text.Text(picture()), refresh=True)

        yield refresh


def bar(db: float) -> str:
    """A level, re that of a full bar."""
    return f"{'█' * round(_BAR_WIDTH * min(1, max(0, 1 + db / _BAR_RANGE_DB))):·<{_BAR_WIDTH}}"


def sound_picture(status: Status, *, bypassed: bool) -> str:
    return "\n".join(
        [
            f"in   {bar(status.input_db)} {status.input_db:6.1f} dBFS",
            f"out  {bar(status.output_db)} {status.output_db:6.1f} dBFS   "
            f"reduction {status.input_db - status.output_db:5.1f} dB",
            f"{status.seconds:.0f} s   latency {status.latency_ms:.0f} ms + "
            f"devices {status.device_latency_ms:.0f} ms   "
            f"load {status.load:.0%}   dropouts {status.dropouts}",
            f"b: bypass what is played ({'ON' if bypassed else 'off'})   q: stop",
        ]
    )


@contextlib.contextmanager
def _keys() -> Iterator[Callable[[], str]]:
    """Gives a function that returns the keys pressed since it was last called."""
    if not sys.stdin.isatty():
        yield str
    elif sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""
    else:
        import termios
        import tty

        settings = termios.tcgetattr(0)
        tty.setcbreak(0)
        try:
            yield lambda: os.read(0, 64).decode("latin-1") if select.select([0], [], [], 0)[0] else ""
        finally:
            with contextlib.suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(0, termios.TCSAFLUSH, settings)


@contextlib.contextmanager
def on_interrupt(live: Running) -> Iterator[None]:
    """Make every signal that would interrupt the program end the take instead."""
    numbers = [number for number in signal.valid_signals() if signal.getsignal(number) is signal.default_int_handler]
    for number in numbers:
        signal.signal(number, lambda *_: live.stop())
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
