"""`adaptive hum`."""

import argparse

import numpy as np

from adaptive.cancellers.lines.search import SHORTEST_SECONDS
from adaptive.errors import AdaptiveError, first_few
from adaptive.signals import write_copy

from ..hum import HumCanceller, HumFindings
from ..hum.canceller import MIN_RATE
from . import algorithm, batch, options
from .cleaning import Stream, open_inputs
from .progress import progress_bar
from .report import Report, counted

_CHANNELS_LISTED = 16
_LINES_LISTED = 12
_TAPS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    batch.add_arguments(parser, "RECORDING", "EDF, BDF, a table or audio")
    parser.add_argument("-r", "--reference", help=f"a recording of the mains: {options.REFERENCE}")
    parser.add_argument(
        "--channels",
        metavar="LIST",
        help="those to clean, as in Cz,Pz or 2-9 (default: all but time, markers and status)",
    )
    parser.add_argument("--causal", action="store_true", help="use no later samples, as a live stream would")
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mains", type=int, choices=(50, 60), help="default: found from the signal")
    parser.add_argument(
        "--keep",
        type=_frequencies,
        action="extend",
        metavar="HZ",
        help="lines to leave alone although they lie on a harmonic of the mains, as in 40 or 100,1000",
    )
    algorithm.add_arguments(parser, f"the length of the filter on each sine and cosine (default: {_TAPS})")


def _frequencies(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"give frequencies in Hz, as in 40 or 100,1000, not {text!r}") from None


def cleaner(arguments: argparse.Namespace, rate: float) -> HumCanceller:
    is_chosen = algorithm.is_named(arguments) or arguments.taps is not None
    return HumCanceller(
        rate,
        mains=arguments.mains,
        causal=getattr(arguments, "causal", True),
        keep=arguments.keep,
        filter=algorithm.build(arguments, _TAPS) if is_chosen else None,
    )


def run(arguments: argparse.Namespace) -> Report:
    return batch.run(clean, arguments)


def clean(arguments: argparse.Namespace, name: str) -> Report:
    signal, reference = open_inputs(arguments, f"{name}:{arguments.channels}" if arguments.channels else name)
    options.check_outputs(arguments, [signal, reference])
    groups = [group for group in signal.by_rate() if group.known_rate() >= MIN_RATE]  # slower ones are copied
    if not groups:
        raise AdaptiveError(
            f"{signal.label} is sampled at {signal.by_rate()[0].rate:g} Hz, too slowly to show hum: check --rate."
        )
    streams = [Stream(group, reference, detailed=arguments.plot is not None, gaps=True) for group in groups]
    cancellers = [cleaner(arguments, group.known_rate()) for group in groups]
    with progress_bar(signal.label, sum(group.frames or 0 for group in groups) or None) as advance:
        parts = [
            (stream.signal, stream.cleaned(canceller.aligned, advance))
            for stream, canceller in zip(streams, cancellers, strict=True)
        ]
        clipped = write_copy(arguments.output, parts, whole=not signal.picked or bool(arguments.channels))

    found = [canceller.findings() for canceller in cancellers]
    main = max(range(len(groups)), key=lambda index: (found[index].cleaned.sum(), len(groups[index].columns)))
    names = [name for group in groups for name in group.names]
    report = streams[main].report(arguments, len(names), clipped)
    if others := signal.recording.columns_but(*(group.columns for group in groups)):
        report.lines.append(f"Not cleaned: {signal.recording.listing(others)}.")
    if report.figures["frames"] < SHORTEST_SECONDS * report.figures["rate"]:
        report.warnings.append(f"{signal.label} is too short to show hum: it takes {SHORTEST_SECONDS:g} s.")
    describe(found[main], report, names, found)
    if arguments.plot:
        from . import plots

        plots.save(plots.hum(streams[main], found[main]), arguments.plot)
    return report


def describe(findings: HumFindings, report: Report, names: list[str], groups: list[HumFindings] | None = None) -> None:
    """`groups` are the findings at each of a recording's rates, and `names` all their channels."""
    before, after, cleaned = (
        np.concatenate([getattr(group, part) for group in groups or [findings]])
        for part in ("before", "after", "cleaned")
    )
    rows = [
        {"name": name, "before": old, "after": new, "cleaned": changed}
        for name, old, new, changed in zip(names, before, after, cleaned, strict=True)
    ]
    removed = sorted({round(hertz, 2) for group in groups or [findings] for hertz in group.removed})
    report.figures |= {
        "mains": findings.mains,
        "frequency": findings.frequency,
        "frequency_range": findings.frequency_range,
        "removed": removed,
        "hum": rows,
    }
    if findings.mains is None or findings.frequency_range is None or not cleaned.any():
        report.lines.append("No mains hum was found, so the samples are unchanged.")
        return
    low, high = findings.frequency_range
    report.lines.append(
        f"Found {findings.mains} Hz mains, between {low:.3f} and {high:.3f} Hz, in "
        f"{cleaned.sum()} of {counted(len(names), 'channel')}."
    )
    lines = first_few(dict.fromkeys(f"{hertz:.1f}" for hertz in removed), _LINES_LISTED)
    report.lines.append(f"Removed {counted(len(removed), 'line')}, at {lines} Hz. --keep HZ leaves one in.")
    listed = sorted(np.flatnonzero(cleaned), key=lambda channel: -before[channel])[:_CHANNELS_LISTED]
    width = max(len("rms at the lines"), *(len(names[channel]) for channel in listed))
    report.lines.append(f"  {'rms at the lines':{width}}  {'before':>10}  {'after':>10}")
    report.lines += [
        f"  {names[channel]:{width}}  {before[channel]:10.4g}  {after[channel]:10.4g}" for channel in sorted(listed)
    ]
    if cleaned.sum() > len(listed):
        report.lines.append(f"  and {cleaned.sum() - len(listed)} with less hum; --json lists all.")
