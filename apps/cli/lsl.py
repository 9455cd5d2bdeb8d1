"""`adaptive live hum --lsl` and `adaptive live filter --lsl`."""

import argparse
import contextlib
import math
from collections.abc import Generator
from types import ModuleType
from typing import TYPE_CHECKING

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.signals import write_signal
from adaptive.signals.recording import find_columns

from . import hum, options
from .display import bar, display, on_interrupt
from .report import Report, counted, printable

if TYPE_CHECKING:
    from ..live.relay import Relay

_HEADROOM_DB = 12  # of the display's bars, above the input's level


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "Lab Streaming Layer", "--channels and -r then also take names; by default all signals are cleaned"
    )
    group.add_argument("--lsl", metavar="NAME", help="read this stream, by name or source id, and publish it cleaned")
    group.add_argument("--publish", metavar="NAME", help="the name of the cleaned stream (default: NAME-clean)")


def run(arguments: argparse.Namespace, command: ModuleType) -> Report:
    if arguments.device or arguments.play or arguments.rate:
        raise AdaptiveError("--device, --play and --rate are for a sound card: leave them out with --lsl.")
    from adaptive.signals.lsl import Inlet

    from ..live.relay import Relay

    options.check_outputs(arguments, [])
    with contextlib.closing(Inlet(arguments.lsl)) as inlet:
        (rate, _, names), label = inlet.layout, f"The LSL stream {arguments.lsl!r}"
        references = find_columns(label, names, arguments.reference) if arguments.reference else []
        picked = find_columns(label, names, arguments.channels) if arguments.channels else inlet.signals
        columns = [column for column in picked if column not in references]
        name = f"{inlet.info.name()}-clean" if arguments.publish is None else arguments.publish
        relay = Relay(command.cleaner(arguments, rate), inlet, name, columns, references, takes_gaps=command is hum)
        faults: list[str] = []
        with contextlib.closing(blocks := _published(relay, arguments.seconds, faults)):
            if arguments.output is None:
                sum(map(len, blocks))
            else:
                write_signal(arguments.output, names, blocks, rate)
    status, report = relay.status(), Report.of_output(arguments.output, rate, relay.frames, len(columns), relay.clipped)
    report.figures |= {"published": name, "restarts": inlet.restarts}
    report.figures |= {figure: getattr(status, figure) for figure in ("latency_ms", "load", "dropouts")}
    report.lines.append(
        f"Published {name!r}: added latency {status.latency_ms:.1f} ms, load {status.load:.0%}, "
        f"{counted(status.dropouts, 'dropout')}, {counted(inlet.restarts, 'restart')} of the source."
    )
    if relay.frames:
        command.describe(relay.cleaner.findings(), report, [names[column] for column in columns])
    report.failure = next(iter(faults), None)
    return report


def _published(relay: "Relay", seconds: float | None, faults: list[str]) -> Generator[Array, None, None]:
    """It ends quietly at Ctrl-C or a fault, so that a recording is finished and kept."""
    with display(relay, lambda: _picture(relay)) as refresh, on_interrupt(relay):
        try:
            for block in relay.blocks(seconds):
                if len(block):
                    yield block
                refresh()
        except AdaptiveError as error:
            faults.append(str(error))


def _picture(relay: "Relay") -> str:
    status, inlet = relay.status(), relay.inlet
    top = _HEADROOM_DB * (math.ceil(status.input_db / _HEADROOM_DB) + 1)  # a stream has no full scale

    def level(db: float) -> str:
        return f"{bar(db - top)} {10 ** (db / 20):9.3g} rms"

    return "\n".join(
        [
            printable(f"{inlet.name} -> {relay.name}{'   waiting for the source' if inlet.is_silent else ''}"),
            f"in   {level(status.input_db)}",
            f"out  {level(status.output_db)}   reduction {status.input_db - status.output_db:5.1f} dB",
            f"{status.seconds:.0f} s   latency {status.latency_ms:.1f} ms   load {status.load:.0%}   "
            f"dropouts {status.dropouts}   restarts {inlet.restarts}",
            f"b: bypass what is published ({'ON' if relay.bypass else 'off'})   q: stop",
        ]
    )
