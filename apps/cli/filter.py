"""`adaptive filter`: cancel what a reference explains, with nothing to choose or with any filter of the library."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from adaptive import AdaptiveError, Filter, load
from adaptive.cancellers.bank import LONG_TAPS, Choice
from adaptive.compiler.arrays import Array
from adaptive.dsp import alignment
from adaptive.errors import first_few, require_count
from adaptive.samples import large_offsets

from ..canceller import CancelFindings, Canceller, find_shift
from . import algorithm, options
from .cleaning import Pairs, Stream, open_stream
from .report import Report, changed_by, counted, lasting

_AUDIO_RATE = 8000  # Hz
_AUDIO_TAPS, _OTHER_TAPS = 512, 32
_LEAD_SHARE = 8  # a reference that is moved is left one part in this many of the taps early
_MAX_DELAY = 2**24  # samples
_NOTHING_CANCELLED_DB = 0.5
_CHANNELS_LISTED = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("desired", metavar="DESIRED", help=f"the signal to clean: {options.SIGNAL}")
    parser.add_argument(
        "-r", "--reference", required=True, metavar="INPUT", help=f"the interference alone: {options.REFERENCE}"
    )
    options.add_files(parser, "the cleaned signal, which is the filter's error")
    algorithm.add_arguments(
        parser,
        f"the length (default: {_AUDIO_TAPS} for audio, {_OTHER_TAPS} for slower signals and for rls); "
        f"given alone, the longest to choose from (default: {LONG_TAPS[-1]:,})",
    )
    parser.add_argument(
        "--delay",
        type=int,
        metavar="N",
        help="delay the reference by N samples (default: only if it is out of the filter's reach)",
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="save the filter as it ends")
    parser.add_argument("--load", type=Path, metavar="FILE", help="continue a saved filter")


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Those of `adaptive live filter`."""
    parser.add_argument("--taps", type=int, metavar="N", help=f"the longest filter to try (default: {LONG_TAPS[-1]:,})")


def cleaner(arguments: argparse.Namespace, rate: float) -> Canceller:
    return Canceller(rate, taps=arguments.taps)


def describe(findings: CancelFindings, report: Report, names: Sequence[str]) -> None:
    leading = next(filter(None, findings.choices), None)
    report.figures |= _figures(leading) | {
        "choices": [{"name": name} | _figures(choice) for name, choice in zip(names, findings.choices, strict=False)]
    }
    if leading is None:
        report.lines.append("By the end, the reference explained nothing, and nothing was being subtracted.")
    else:
        report.lines += _described(findings.choices, names, report.figures["rate"])


def run(arguments: argparse.Namespace) -> Report:
    require_count("--delay", arguments.delay or 0, _MAX_DELAY, -_MAX_DELAY)
    stream = open_stream(arguments, arguments.desired)
    is_chosen = algorithm.is_named(arguments) or arguments.save or arguments.load
    report, weights = (_with_one_filter if is_chosen else _with_canceller)(arguments, stream)
    if arguments.plot:
        from . import plots

        plots.save(plots.filtering(stream, weights), arguments.plot)
    return report


def _align(arguments: argparse.Namespace, stream: Stream, find: Callable[[Array, Array], int]) -> None:
    frames = alignment.FRAMES_READ // len(stream.signal.columns)
    stream.align(find if arguments.delay is None else lambda *_: int(arguments.delay), frames)


def _with_canceller(arguments: argparse.Namespace, stream: Stream) -> tuple[Report, Array | None]:
    canceller = Canceller(taps=arguments.taps)
    _align(arguments, stream, lambda primary, reference: find_shift(primary, reference, arguments.taps))
    report = stream.write(arguments, canceller.aligned)
    describe(findings := canceller.findings(), report, stream.signal.names)
    leading = next(filter(None, findings.choices), None)
    report.lines.append(f"The level {changed_by(report.figures['reduction_db'])}, the wanted signal included.")
    _describe_references(stream, findings.paired, report)
    return report, leading.response if leading else None


def _figures(choice: Choice | None) -> dict[str, Any]:
    return {figure: getattr(choice, figure, None) for figure in ("algorithm", "taps", "memory")}


def _described(choices: Sequence[Choice | None], names: Sequence[str], rate: float | None) -> Iterator[str]:
    """A line for each kind of filter that was chosen."""
    groups: dict[str, list[int]] = {}
    for channel, choice in enumerate(choices):
        kind = f"{choice.algorithm} with {counted(choice.taps, 'tap')}" if choice else "to subtract nothing"
        groups.setdefault(kind, []).append(channel)
    for kind, channels in groups.items():
        memory = max(getattr(choices[channel], "memory", None) or 0 for channel in channels)
        remembering = f" and a memory of {lasting(memory, rate)}" if memory else ""
        listed = first_few((names[channel] for channel in channels), _CHANNELS_LISTED)
        yield f"Chose {kind}{remembering}{f' for {listed}' if len(groups) > 1 else ''}."


def _describe_references(stream: Stream, paired: bool, report: Report) -> None:
    assert stream.reference is not None
    if (count := len(stream.reference.columns)) > 1:
        each = "Each channel had only the reference of its own number."
        report.lines.append(each if paired else f"All {count} references fed each channel.")


def _with_one_filter(arguments: argparse.Namespace, stream: Stream) -> tuple[Report, Array]:
    assert stream.reference is not None
    adaptive_filter = _loaded(arguments) if arguments.load else _built(arguments, stream.signal.rate)
    taps, paired = adaptive_filter.taps, len(stream.reference.columns) == len(stream.signal.columns)

    def errors(pairs: Pairs) -> Iterator[Array]:
        offsets = None
        for d, x in pairs:
            assert x is not None
            # The filter would take an offset for loud noise and hold still, unless the reference has one to explain it.
            if offsets is None:
                offsets = large_offsets(d) * (not large_offsets(x).any())
            x = x if paired or x.shape[1] == 1 else x[:, None]
            if offsets.any():
                yield adaptive_filter.process(x, d - offsets).error + offsets
            else:
                yield adaptive_filter.process(x, d).error

    _align(arguments, stream, lambda d, x: alignment.find_shift(d, x, reach=taps, lead=taps // _LEAD_SHARE))
    report = stream.write(arguments, errors)
    reduction = report.figures["reduction_db"]
    report.figures |= {"algorithm": adaptive_filter.name, "taps": taps, "settings": adaptive_filter.settings}
    report.lines.append(f"With {adaptive_filter.name} and {counted(taps, 'tap')}, the level {changed_by(reduction)}.")
    _describe_references(stream, paired, report)
    if reduction < _NOTHING_CANCELLED_DB and stream.before.energy > 0:
        report.warnings.append(
            "The level barely fell, or rose: the reference is faint or unrelated, or this filter does not suit it. "
            "With no filter named, the command chooses one that does."
        )
    if arguments.save:
        adaptive_filter.save(arguments.save)
    return report, adaptive_filter.weights


def _built(arguments: argparse.Namespace, rate: float | None) -> Filter[Any]:
    is_audio = (rate or 0) >= _AUDIO_RATE and arguments.algorithm not in ("rls", "iir")
    return algorithm.build(arguments, _AUDIO_TAPS if is_audio else _OTHER_TAPS)


def _loaded(arguments: argparse.Namespace) -> Filter[Any]:
    if algorithm.is_named(arguments) or arguments.taps is not None:
        raise AdaptiveError("A loaded filter keeps its own settings: leave out --algorithm, --taps, --mu and --set.")
    loaded = load(arguments.load)
    if not isinstance(loaded, Filter) or loaded.name == "fixed":
        raise AdaptiveError(f"{arguments.load} holds a filter that runs only from Python: {loaded.name}.")
    return loaded
