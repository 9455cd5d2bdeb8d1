"""The entry point. It imports only the subcommand that is asked for, so that help is instant."""

import argparse
import contextlib
import importlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence

from adaptive import __version__
from adaptive.errors import AdaptiveError

from .report import Report, printable, sentence

COMMANDS = {
    "filter": "cancel what a reference explains, in sound, EEG or any other signal",
    "denoise": "remove noise from speech, with one microphone or with a reference",
    "echo": "remove a loudspeaker's echo from a microphone",
    "hum": "remove 50 or 60 Hz mains hum from EEG, ECG or audio",
    "identify": "find the impulse response between an input and an output",
    "predict": "predict and forecast a series, or part its tones from its noise",
    "live": "denoise, cancel echo or hum, or measure a room, on a sound card or an LSL stream",
    "devices": "list the sound cards",
    "bench": "measure the filters' speed on this machine",
    "demo": "run every application on the samples, and write a page of the results",
}


class _Notices(logging.Handler):
    """Shows each of the library's notices once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self._shown:
            self._shown.add(record.getMessage())
            print(record.getMessage(), file=sys.stderr, flush=True)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """A command line's arguments, with its subcommand's function as `run`."""
    parser = argparse.ArgumentParser(prog="adaptive", description="Adaptive filtering of files and live audio.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=list(words) != ["--version"])
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name in words[:1]:
            module = importlib.import_module(f".{name}", __package__)
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the summary as JSON")
            command.set_defaults(run=module.run)
    parser.set_defaults(run=_version, json=False, output=None)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0 when done, 1 for bad input or a fault, and exits with 2 for wrong usage."""
    log, notices = logging.getLogger("adaptive"), _Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):  # clean up as for Ctrl-C
        if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
            signal.signal(signal.Signals[name], signal.default_int_handler)
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        report = _run(arguments)
        report.show(as_json=arguments.json, to=sys.stderr if str(arguments.output) == "-" else sys.stdout)
        return _fail(report.failure) if report.failure else 0
    except KeyboardInterrupt:
        return _fail("Interrupted; nothing was left half-written.")
    except BrokenPipeError:
        with contextlib.suppress(OSError):  # or Python would complain again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return _fail("Standard output was closed before the end.")
    except (AdaptiveError, OSError, MemoryError) as error:
        return _fail(sentence(error))
    finally:
        log.removeHandler(notices)


def _run(arguments: argparse.Namespace) -> Report:
    run: Callable[[argparse.Namespace], Report] = arguments.run
    if arguments.output is None:
        return run(arguments)
    from .options import claim_outputs

    with claim_outputs(arguments):
        return run(arguments)


def _fail(message: str) -> int:
    print(f"adaptive: {printable(message)}", file=sys.stderr)
    return 1


def _version(_: argparse.Namespace) -> Report:
    return Report([f"adaptive {__version__}"], {})
