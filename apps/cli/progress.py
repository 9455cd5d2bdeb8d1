"""A progress bar, on a terminal only."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator

from adaptive.compiler.arrays import Array

from .report import printable

cancelled = threading.Event()  # Ctrl-C reaches only the main thread; this carries it to a batch's others


@contextlib.contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that moves the bar on. A batch has one bar, so its threads draw none."""
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda _: None
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(
        *columns,
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda count: bar.advance(task, count)


def followed(blocks: Iterable[Array], advance: Callable[[int], None]) -> Iterator[Array]:
    """The same blocks, moving a bar on by their frames."""
    for block in blocks:
        if cancelled.is_set():
            raise KeyboardInterrupt
        advance(len(block))
        yield block
