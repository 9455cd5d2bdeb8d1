"""`adaptive filter`: any of the library's filters on a file."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adaptive import AdaptiveError, Filter, load
from adaptive.compiler.arrays import Array
from adaptive.dsp import alignment
from adaptive.errors import require_count
from adaptive.samples import large_offsets

from . import algorithm, options
from .cleaning import Pairs, open_stream
from .report import Report, counted

_AUDIO_RATE = 8000  # Hz
_AUDIO_TAPS, _OTHER_TAPS = 512, 32
_LEAD_SHARE = 8  # a reference that is moved is left one part in this many of the taps early
_MAX_DELAY = 2**24  # samples
_NOTHING_CANCELLED_DB = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("desired", metavar="DESIRED", help=f"the signal to clean: {options.SIGNAL}")
    parser.add_argument(
        "-r", "--reference", required=True, metavar="INPUT", help=f"the filter's input: {options.REFERENCE}"
    )
    options.add_files(parser, "the filter's error, which is the cleaned signal")
    algorithm.add_arguments(parser, f"default: {_AUDIO_TAPS} for audio, {_OTHER_TAPS} for slower signals and for rls")
    parser.add_argument(
        "--delay",
        type=int,
        metavar="N",
        help="delay the reference by N samples (default: only if it is out of the filter's reach)",
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="save the filter as it ends")
    parser.add_argument("--load", type=Path, metavar="FILE", help="continue a saved filter")


def run(arguments: argparse.Namespace) -> Report:
    require_count("--delay", arguments.delay or 0, _MAX_DELAY, -_MAX_DELAY)
    stream = open_stream(arguments, arguments.desired)
    adaptive_filter = _loaded(arguments) if arguments.load else _built(arguments, stream.signal.rate)

    def shift(signal: Array, reference: Array) -> int:
        if arguments.delay is not None:
            return int(arguments.delay)
        taps = adaptive_filter.taps
        return alignment.find_shift(signal, reference, reach=taps, lead=taps // _LEAD_SHARE)

    def errors(pairs: Pairs) -> Iterator[Array]:
        offsets = None
        for d, x in pairs:
            assert x is not None
            # The filter would take an offset for loud noise and hold still, unless the reference has one to explain it.
            if offsets is None:
                offsets = large_offsets(d) * (not large_offsets(x).any())
            # One reference is shared, and as many as there are channels pair off. Otherwise all feed each.
            x = x if x.shape[1] in (1, d.shape[1]) else x[:, None]
            if offsets.any():
                yield adaptive_filter.process(x, d - offsets).error + offsets
            else:
                yield adaptive_filter.process(x, d).error

    stream.align(shift, alignment.FRAMES_READ // len(stream.signal.columns))
    report = stream.write(arguments, errors)
    reduction = report.figures["reduction_db"]
    report.figures |= {
        "algorithm": adaptive_filter.name,
        "taps": adaptive_filter.taps,
        "settings": adaptive_filter.settings,
    }
    report.lines.append(
        f"{adaptive_filter.name} with {counted(adaptive_filter.taps, 'tap')} lowered the level by {reduction:.1f} dB."
    )
    if reduction < _NOTHING_CANCELLED_DB and stream.before.energy > 0:
        report.warnings.append(
            "The level barely fell. If what the reference explains is not just faint, the reference is unrelated, "
            "needs more --taps, or is on another clock, which `adaptive denoise` and `adaptive echo` follow."
        )
    if arguments.save:
        adaptive_filter.save(arguments.save)
    if arguments.plot:
        from . import plots

        plots.save(plots.filtering(stream, adaptive_filter.weights), arguments.plot)
    return report


def _built(arguments: argparse.Namespace, rate: float | None) -> Filter[Any]:
    is_audio = (rate or 0) >= _AUDIO_RATE and arguments.algorithm != "rls"
    return algorithm.build(arguments, _AUDIO_TAPS if is_audio else _OTHER_TAPS)


def _loaded(arguments: argparse.Namespace) -> Filter[Any]:
    if algorithm.is_named(arguments) or arguments.taps is not None:
        raise AdaptiveError("A loaded filter keeps its own settings: leave out --algorithm, --taps, --mu and --set.")
    return load(arguments.load)
