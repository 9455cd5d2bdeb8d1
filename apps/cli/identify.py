"""`adaptive identify`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.signals import open_signal, side_by_side, write_signal
from adaptive.signals.audio import format_of
from adaptive.signals.blocks import Queue

from ..identification import Identification, Identifier, identify
from ..identification.structure import MAX_SPAN
from . import algorithm, options
from .progress import followed, progress_bar
from .report import Report, counted, lasting

_MAX_OUTPUTS = 16
_FRAMES_FOR_LENGTH = 2**20  # read ahead to find a named filter's length
_BLOCK = 2**16  # frames
_DIED_AWAY = 0.1  # of the output's power
_SHORTEST_DECAY = 256  # frames: fewer may be quiet by chance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help=f"what went into the system, in one or more channels: {options.SIGNAL}"
    )
    parser.add_argument("measured", metavar="OUTPUT", help="what came out of it")
    options.add_files(parser, "the impulse response, as .csv, .npy or float .wav")
    add_settings(parser)
    parser.add_argument("--track", action="store_true", help="follow a changing system, and write its last response")


def add_settings(parser: argparse.ArgumentParser) -> None:
    algorithm.add_arguments(parser, "the response's length, delay included (default: found)")


def check_settings(arguments: argparse.Namespace) -> None:
    """Refuse bad ones before anything is played."""
    Identifier(taps=arguments.taps, filter=algorithm.build(arguments, 1) if algorithm.is_named(arguments) else None)


def new_identifiers(
    arguments: argparse.Namespace, x: Array, outputs: Array, *, track: bool = False
) -> list[Identifier]:
    """One for each output. A named filter that is given no length gets that of the response in these first frames."""
    if not algorithm.is_named(arguments):
        return [Identifier(taps=arguments.taps, track=track) for _ in outputs.T]
    lengths = (arguments.taps or len(identify(x[: len(d)], d[: len(x)]).response) for d in outputs.T)
    return [Identifier(filter=algorithm.build(arguments, taps)) for taps in lengths]


def run(arguments: argparse.Namespace) -> Report:
    source = open_signal(arguments.input, arguments.rate, **options.dialect(arguments))
    measured = open_signal(arguments.measured, arguments.rate, beside=source, **options.dialect(arguments))
    options.check_outputs(arguments, [source, measured])
    check_format(arguments.output)
    if source.recording is measured.recording and set(source.columns) & set(measured.columns):
        raise AdaptiveError(
            f"The input and the output are the same channels of {source.label}: pick them as in FILE:1 FILE:2."
        )
    require_count(f"The number of outputs in {measured.label}", len(measured.columns), _MAX_OUTPUTS)
    uneven = [signal.recording for signal in (measured, source) if signal.recording.uneven and not arguments.rate]
    source, measured = source.at_even_steps(), measured.at_even_steps()
    blocks, inputs = side_by_side(measured, source)
    outputs, frames = Queue(blocks), _FRAMES_FOR_LENGTH // len(source.columns) if algorithm.is_named(arguments) else 0
    identifiers = new_identifiers(arguments, inputs.peek(frames), outputs.peek(frames), track=arguments.track)
    with progress_bar(measured.label, measured.frames) as advance:
        for x, block in _pairs(inputs, Queue(followed(iter(outputs), advance))):
            for identifier, d in zip(identifiers, block.T, strict=True):
                identifier.process(x, d)
        report = conclude(arguments, identifiers, source.names, measured.names, measured.rate or source.rate)
    report.lines += [f"{table.label} {table.uneven}, and was resampled to even ones." for table in uneven[:1]]
    return report


def _pairs(inputs: Queue, outputs: Queue) -> Iterator[tuple[Array, Array]]:
    """Both signals while both last. If the output then dies away, the input was followed by silence."""
    loudest = 0.0
    while len(x := inputs.up_to(len(outputs.peek(_BLOCK)))):
        d = outputs.up_to(len(x))
        loudest = max(loudest, float(d.var(axis=0).sum()))
        yield x, d
    rest = outputs.up_to(MAX_SPAN)
    if len(rest) < _SHORTEST_DECAY:
        return
    early, late = (float(half.var(axis=0).sum()) for half in np.array_split(rest, 2))
    if late < _DIED_AWAY * max(loudest, early):
        yield inputs.take(len(rest)), rest


def check_format(path: Path) -> None:
    if format_of(path) not in (None, "WAV", "W64", "RF64", "CAF", "AIFF"):
        raise AdaptiveError(f"{path} cannot hold a response at its true scale: name it .wav, .csv or .npy.")


def conclude(
    arguments: argparse.Namespace,
    identifiers: Sequence[Identifier],
    inputs: Sequence[str],
    outputs: Sequence[str],
    rate: float | None,
) -> Report:
    """Write the responses, a column for each output and input, and report on them."""
    results = [identifier.result() for identifier in identifiers]
    taps = max(len(result.response) for result in results)
    responses = np.hstack([np.pad(result.response, ((0, taps - len(result.response)), (0, 0))) for result in results])
    names = (
        ["response"]
        if responses.shape[1] == 1
        else [f"from {source} to {output}" for output in outputs for source in inputs]
    )
    write_signal(arguments.output, names, [responses], rate, taps)
    each = [_figures(name, result) for name, result in zip(outputs, results, strict=True)]
    report = Report(
        [f"Wrote {arguments.output}: {counted(len(names), 'response')} of {lasting(taps, rate)}."],
        {"output": arguments.output, "rate": rate, **each[0], "outputs": each},
    )
    for name, result in zip(outputs, results, strict=True):
        prefix = f"{name}: " if len(outputs) > 1 else ""
        report.lines.append(
            f"{prefix}Delay {lasting(result.delay, rate)}. Fit {result.fit:.1f}%, by {result.algorithm}."
        )
        if result.drift_ppm:
            report.lines[-1] += f" Clock drift {result.drift_ppm:+.2f} ppm."
        report.warnings += [prefix + warning for warning in result.warnings]
    if arguments.plot:
        from . import plots

        plots.save(plots.identification(results[0], identifiers[0].learning_curve(), inputs, rate), arguments.plot)
    return report


def _figures(name: str, result: Identification) -> dict[str, object]:
    shown = ("delay", "offset", "fit", "algorithm", "excited_band", "drift_ppm")
    return {"name": name, "taps": len(result.response), **{figure: getattr(result, figure) for figure in shown}}
