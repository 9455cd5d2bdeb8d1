"""`adaptive denoise`."""

import argparse
import dataclasses
import functools

from adaptive.dsp import alignment

from ..denoiser import DenoiseFindings, Denoiser
from . import batch, options
from .cleaning import open_stream
from .report import Report, changed_by

_REACH = 0.05  # seconds of lead that are left to the canceller
_LEAD = 0.005  # seconds by which a reference that is moved is left early
_REFERENCE_USES = {
    "cancelling": "The reference was used to cancel the noise.",
    "holds the voice": "The reference holds the voice too, so it was not subtracted.",
    "too late": "The reference hears the noise too late to be of use.",
    "unrelated": "The reference explains none of the noise, so it was not used.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    batch.add_arguments(parser, "NOISY", "the speech")
    parser.add_argument("-r", "--reference", help=f"the noise alone: {options.REFERENCE}")
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--strength", type=float, metavar="S", help="from 0, most natural, to 2, least noise (default: 1)"
    )


def cleaner(arguments: argparse.Namespace, rate: float) -> Denoiser:
    return Denoiser(rate) if arguments.strength is None else Denoiser(rate, strength=arguments.strength)


def run(arguments: argparse.Namespace) -> Report:
    return batch.run(clean, arguments)


def clean(arguments: argparse.Namespace, name: str) -> Report:
    stream = open_stream(arguments, name)
    rate = stream.signal.known_rate()
    denoiser = cleaner(arguments, rate)
    shift = functools.partial(alignment.find_shift, reach=round(_REACH * rate), lead=round(_LEAD * rate))
    stream.align(shift, alignment.FRAMES_READ)
    report = stream.write(arguments, denoiser.aligned)
    describe(denoiser.findings(), report)
    if arguments.plot:
        from . import plots

        plots.save(plots.before_and_after(stream, "Noise cancelling"), arguments.plot)
    return report


def describe(findings: DenoiseFindings, report: Report) -> None:
    report.figures |= dataclasses.asdict(findings)
    report.lines.append(
        f"The noise {changed_by(findings.noise_reduction_db)}, by an estimate that counts harm to the voice as noise."
    )
    tones = [
        *([f"{findings.mains} Hz hum"] if findings.mains else []),
        *(f"{hertz:.0f} Hz" for hertz in findings.tones),
    ]
    if tones:
        report.lines.append(f"Tones cancelled: {', '.join(tones)}.")
    if findings.reference_use:
        report.lines.append(_REFERENCE_USES[findings.reference_use])
