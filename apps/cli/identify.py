"""`adaptive identify`."""

import argparse
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.signals import Signal, open_signal, side_by_side, write_signal
from adaptive.signals.audio import format_of
from adaptive.signals.blocks import Queue
from adaptive.signals.inputs import TABLE_SUFFIXES

from ..identification import Identification, Identifier, Octave, identify
from ..identification.least_squares import stretch
from ..identification.structure import MAX_SPAN
from . import algorithm, options
from .progress import followed, progress_bar
from .report import Report, counted, lasting

_MAX_OUTPUTS = 16
_FRAMES_FOR_LENGTH = 2**20  # read ahead to find a named filter's length
_BLOCK = 2**16  # frames
_LEAST_ACOUSTIC_RATE = 8000  # Hz
_LEAST_ACOUSTIC_SECONDS = 0.05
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
    parser.add_argument(
        "--frequency-response", type=Path, metavar="TABLE", help="also write the gain, its 95%% bounds and the phase"
    )


def check_outputs(arguments: argparse.Namespace, inputs: Sequence[Signal]) -> None:
    table = arguments.frequency_response
    options.check_outputs(arguments, inputs, table)
    if format_of(arguments.output) not in (None, "WAV", "W64", "RF64", "CAF", "AIFF"):
        raise AdaptiveError(f"{arguments.output} cannot hold a response at its true scale: name it .wav, .csv or .npy.")
    if table and table.suffix.lower() not in TABLE_SUFFIXES:
        raise AdaptiveError(f"The frequency response is a table: end the name of {table} in .csv or .tsv.")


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
    check_outputs(arguments, [source, measured])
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
    rooms = [_room(result, rate) for result in results]
    each = list(map(_figures, outputs, results, rooms))
    report = Report(
        [f"Wrote {arguments.output}: {counted(len(names), 'response')} of {lasting(taps, rate)}."],
        {"output": arguments.output, "rate": rate, **each[0], "outputs": each},
    )
    if arguments.frequency_response:
        _write_frequency_responses(arguments.frequency_response, results, names, rate)
        report.lines.append(f"Wrote {arguments.frequency_response}: the gain and the phase.")
    for name, result, room in zip(outputs, results, rooms, strict=True):
        prefix = f"{name}: " if len(outputs) > 1 else ""
        report.lines.append(
            f"{prefix}Delay {lasting(result.delay, rate)}. Fit {result.fit:.1f}%, by {result.algorithm}."
        )
        if result.drift_ppm:
            report.lines[-1] += f" Clock drift {result.drift_ppm:+.2f} ppm."
        if len(result.poles):
            poles, gains = (", ".join(map(_number, values)) for values in (result.poles, result.dc_gain))
            report.lines.append(f"{prefix}Poles at {poles}. DC gain {gains}.")
        report.lines += _room_lines(room)
        report.warnings += [prefix + warning for warning in result.warnings]
    if arguments.plot:
        from . import plots

        plots.save(
            plots.identification(results[0], identifiers[0].learning_curve(), inputs, rate, rooms[0]), arguments.plot
        )
    return report


def _room(result: Identification, rate: float | None) -> tuple[Octave, ...]:
    """The octaves from the first input, if the response is one that a room could have."""
    if not rate or rate < _LEAST_ACOUSTIC_RATE or len(result.poles) or np.iscomplexobj(result.response):
        return ()
    room = result.room(rate) if len(result.response) - result.delay > _LEAST_ACOUSTIC_SECONDS * rate else ()
    return room if np.isfinite([band[1:] for band in room]).any() else ()


def _room_lines(room: Sequence[Octave]) -> list[str]:
    rows = zip(("Octave (Hz)", "T30 (s)", "EDT (s)", "C50 (dB)"), (0, 2, 2, 1), zip(*room, strict=True), strict=False)
    lines = [
        f"{label:11}" + "".join(f"{value:7.{places}f}" if np.isfinite(value) else f"{'-':>7}" for value in values)
        for label, places, values in rows
    ]
    if np.isnan(room).any():
        lines.append("At a dash, too little of the decay is above the noise: measure louder, or for longer.")
    return lines


def _write_frequency_responses(
    path: Path, results: Sequence[Identification], names: Sequence[str], rate: float | None
) -> None:
    """Unsmoothed, at every bin of the longest response's FFT."""
    longest = max(results, key=lambda result: len(result.response))
    frequencies, columns = longest.frequency_response(rate=rate or 1).frequencies, []
    for result in results:
        padded = dataclasses.replace(result, response=stretch(result.response, 0, len(longest.response)))
        found = padded.frequency_response(rate=rate or 1)
        gains = 20 * np.log10(np.maximum([abs(found.values), *found.gain_bounds], 1e-15))
        columns.append(np.dstack([*gains, np.degrees(np.angle(found.values))]).reshape(len(frequencies), -1))
    parts = ("gain_db", "lower_db", "upper_db", "phase_degrees")
    headings = [f"{part} {name}" if len(names) > 1 else part for name in names for part in parts]
    table = np.column_stack([frequencies, *columns])
    write_signal(path, ["frequency_hz" if rate else "cycles_per_sample", *headings], [table], None, len(table))


def _number(value: complex) -> str:
    return f"{value if value.imag else value.real:.5g}"


def _figures(name: str, result: Identification, room: Sequence[Octave]) -> dict[str, object]:
    shown = ("delay", "offset", "fit", "algorithm", "excited_band", "drift_ppm")
    figures = {"name": name, "taps": len(result.response), **{figure: getattr(result, figure) for figure in shown}}
    figures |= {"dc_gain": result.dc_gain.squeeze(), "poles": [[pole.real, pole.imag] for pole in result.poles]}
    if len(result.poles):
        figures |= {"numerator": result.numerator.T.squeeze(), "denominator": result.denominator}
    return figures | {"room": [band._asdict() for band in room]}
