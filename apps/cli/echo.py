"""`adaptive echo`."""

import argparse
import dataclasses

from ..echo import EchoCanceller, EchoFindings, find_offset
from . import batch, options
from .cleaning import open_stream
from .report import Report, changed_by

_SECONDS_READ = 60  # to align the two files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    batch.add_arguments(parser, "MIC", "the microphone")
    parser.add_argument(
        "-r", "--reference", required=True, metavar="FAR", help=f"what the loudspeaker played: {options.REFERENCE}"
    )
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--linear", action="store_true", help="only subtract, and do not suppress: for speech recognition"
    )


def cleaner(arguments: argparse.Namespace, rate: float) -> EchoCanceller:
    return EchoCanceller(rate, linear=arguments.linear)


def run(arguments: argparse.Namespace) -> Report:
    return batch.run(clean, arguments)


def clean(arguments: argparse.Namespace, name: str) -> Report:
    stream = open_stream(arguments, name)
    rate = stream.signal.known_rate()
    canceller = cleaner(arguments, rate)
    stream.align(lambda mic, far: find_offset(mic, far, rate), round(_SECONDS_READ * rate))
    report = stream.write(arguments, canceller.aligned)
    describe(canceller.findings(), report)
    if stream.shift < 0:
        report.warnings.append("The far end comes after its echo: it was recorded late, or the two files are swapped.")
    if arguments.plot:
        from . import plots

        plots.save(plots.before_and_after(stream, f"Echo cancelling. {_path(canceller.findings())}"), arguments.plot)
    return report


def describe(findings: EchoFindings, report: Report) -> None:
    report.figures |= dataclasses.asdict(findings)
    report.lines += [_path(findings), f"The level {changed_by(findings.reduction_db)}, near talk included."]


def _path(findings: EchoFindings) -> str:
    if findings.delay_ms is None:
        return "No echo of the far end was found."
    return f"Echo delay {findings.delay_ms:.1f} ms, clock drift {round(findings.drift_ppm or 0):+d} ppm."
