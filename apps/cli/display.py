"""The terminal display of `adaptive live`, and its keys."""

import contextlib
import os
import select
import sys
import time
from collections.abc import Callable, Iterator

from ..live import Live, Status

_REFRESH_SECONDS = 0.1
_BAR_WIDTH, _BAR_RANGE_DB = 30, 72


@contextlib.contextmanager
def display(live: Live) -> Iterator[Callable[[], None]]:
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
            screen.update(rich.text.Text(_picture(live.status(), bypassed=live.bypass)), refresh=True)

        yield refresh


def _picture(status: Status, *, bypassed: bool) -> str:
    def bar(level: float) -> str:
        return f"{'█' * round(_BAR_WIDTH * min(1, max(0, 1 + level / _BAR_RANGE_DB))):·<{_BAR_WIDTH}} {level:6.1f} dBFS"

    return "\n".join(
        [
            f"in   {bar(status.input_db)}",
            f"out  {bar(status.output_db)}   reduction {status.input_db - status.output_db:5.1f} dB",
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
