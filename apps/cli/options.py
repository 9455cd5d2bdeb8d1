"""Options that mean the same in every command."""

import argparse
import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from adaptive.errors import AdaptiveError
from adaptive.signals import Signal, require_writable
from adaptive.signals.atomic import claim
from adaptive.signals.recording import PIPE

from . import algorithm

SIGNAL = "a file, FILE:CHANNELS by name or number from 1, or - for WAV on a pipe"
REFERENCE = "a second file, or a channel of the first by name or number"
_PICTURES = (".png", ".svg", ".pdf")


class _Output(argparse.Action):
    """A path forgets the final slash that asks for a folder."""

    def __call__(self, _: argparse.ArgumentParser, arguments: argparse.Namespace, name: Any, *__: object) -> None:
        arguments.output, arguments.to_folder = Path(name), name.endswith(("/", os.sep))


def add_files(parser: argparse.ArgumentParser, what: str) -> None:
    """Where the results go, and what a file does not show of itself."""
    parser.add_argument("-o", "--output", action=_Output, required=True, metavar="OUT", help=what)
    add_force(parser)
    add_plot(parser)
    parser.add_argument("--rate", type=float, metavar="HZ", help="the sample rate, in place of what the file says")
    tables = parser.add_argument_group("tables", "each is found from the table unless it is given")
    tables.add_argument("--separator", metavar="MARK", help="between cells: tab, space, or a mark such as ';'")
    tables.add_argument("--decimal", metavar="MARK", help="in numbers: point or comma")
    tables.add_argument("--skip", type=int, metavar="N", help="the first N lines hold no samples")
    tables.add_argument("--time", metavar="COLUMN", help="the column of time, perhaps with a unit as in 1:ms; or none")
    labs = parser.add_argument_group("labs' files")
    labs.add_argument("--channel-count", type=int, metavar="N", help="in binary with no header; also give --rate")
    labs.add_argument("--dtype", metavar="TYPE", help="its type of number, such as int16 or float32")
    labs.add_argument("--stream", metavar="NAME", help="of an XDF file (default: the only one of electrodes)")


def dialect(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options on what a file holds, for `open_signal`."""
    names = ("separator", "decimal", "skip", "time", "channel_count", "dtype", "stream")
    return {name: getattr(arguments, name) for name in names}


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an output that exists; inputs are never replaced")


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the result, as .png, .svg or .pdf")


def is_batch(arguments: argparse.Namespace) -> bool:
    """Whether the output is a folder of cleaned files."""
    if not hasattr(arguments, "inputs"):
        return False
    first, *more = arguments.inputs
    return bool(more or Path(first).is_dir() or arguments.to_folder or arguments.output.is_dir() or arguments.scheduler)


@contextlib.contextmanager
def claim_outputs(arguments: argparse.Namespace) -> Iterator[None]:
    """Keep other commands from the files that this one is to write. A batch claims each as it comes to it."""
    paths = [] if is_batch(arguments) else [getattr(arguments, name, None) for name in ("output", "plot", "save")]
    with contextlib.ExitStack() as claims:
        for path in {path.resolve(): path for path in paths if path not in (None, PIPE)}.values():
            if path.is_file() or not path.exists():
                claims.enter_context(claim(path))
        yield


def check_outputs(arguments: argparse.Namespace, inputs: Iterable[Signal | None], *others: Path | None) -> None:
    """Refuse, before any work, outputs that could not or must not be written."""
    if arguments.plot is not None and arguments.plot.suffix.lower() not in _PICTURES:
        raise AdaptiveError(f"Cannot tell how to draw {arguments.plot}: end its name in {', '.join(_PICTURES)}.")
    paths = [path for path in (arguments.output, arguments.plot, *others) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise AdaptiveError("Two outputs have the same name: give each its own.")
    signals = [signal for signal in inputs if signal is not None] + algorithm.setting_files(arguments)
    loaded = getattr(arguments, "load", None)
    for path in paths:
        if loaded and path not in others and path.exists() and loaded.exists() and path.samefile(loaded):
            raise AdaptiveError(f"{path} is the filter to load, and only --save replaces it: choose another name.")
        require_writable(path, signals, force=arguments.force)
