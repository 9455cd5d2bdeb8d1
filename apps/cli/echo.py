"""`adaptive echo`."""

import argparse
import dataclasses
import math

from ..echo import EchoCanceller, EchoFindings, find_offset
from . import algorithm, batch, options
from .cleaning import open_stream
from .report import Report, changed_by

_SECONDS_READ = 60  # to align the two files
_READ_AHEAD = 10.0  # seconds of far end, at most: drift of 100 ppm takes 28 hours to use them up
_MOST_DRIFT = 1e-3  # a shorter file needs no more than this share of itself
_SWAPPED = 0.125  # seconds of advance: more than drift or two microphones account for, with the margin of a shift
_PATH_SECONDS = 0.256  # that a named filter covers, unless told
_RLS_TAPS = 256  # its cost grows with their square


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
    algorithm.add_arguments(
        parser,
        f"the length of the echo path after its delay (default: {1e3 * _PATH_SECONDS:g} ms; {_RLS_TAPS} taps for rls)",
    )


def cleaner(arguments: argparse.Namespace, rate: float) -> EchoCanceller:
    is_chosen = algorithm.is_named(arguments) or arguments.taps is not None
    taps = _RLS_TAPS if arguments.algorithm == "rls" else round(_PATH_SECONDS * rate)
    chosen = algorithm.build(arguments, taps) if is_chosen else None
    return EchoCanceller(rate, linear=arguments.linear, filter=chosen)


def run(arguments: argparse.Namespace) -> Report:
    return batch.run(clean, arguments)


def clean(arguments: argparse.Namespace, name: str) -> Report:
    stream = open_stream(arguments, name)
    rate = stream.signal.known_rate()
    canceller = cleaner(arguments, rate)
    stream.align(lambda mic, far: find_offset(mic, far, rate), round(_SECONDS_READ * rate))
    ahead = min(_READ_AHEAD * rate, _MOST_DRIFT * (stream.signal.frames or math.inf))
    canceller.read_ahead(stream.lead(math.ceil(ahead / canceller.block) * canceller.block))
    report = stream.write(arguments, canceller.aligned)
    findings = canceller.findings()
    if findings.delay_ms is not None:
        findings = dataclasses.replace(findings, delay_ms=findings.delay_ms + 1e3 * stream.shift / rate)
    describe(findings, report)
    if (findings.delay_ms or 0) < 0 and stream.shift < -_SWAPPED * rate:
        report.warnings.append("The far end comes after its echo: it was recorded late, or the two files are swapped.")
    if arguments.plot:
        from . import plots

        plots.save(plots.before_and_after(stream, f"Echo cancelling. {_path(findings)}"), arguments.plot)
    return report


def describe(findings: EchoFindings, report: Report) -> None:
    report.figures |= dataclasses.asdict(findings)
    report.lines += [_path(findings), f"The level {changed_by(findings.reduction_db)}, near talk included."]


def _path(findings: EchoFindings) -> str:
    if findings.delay_ms is None:
        return "No echo of the far end was found."
    return f"Echo delay {findings.delay_ms:.1f} ms, clock drift {round(findings.drift_ppm or 0):+d} ppm."
