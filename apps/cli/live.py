"""`adaptive live`."""

import argparse
import atexit
import contextlib
import dataclasses
import os
from collections.abc import Generator
from pathlib import Path

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_number
from adaptive.signals import open_signal, write_signal
from adaptive.signals.blocks import resampled
from adaptive.signals.portaudio import is_stuck
from adaptive.signals.soundcard import SETTLING_SECONDS, find_device

from ..live import Live, Recorder, probe, sweep
from . import denoise, echo, filter, hum, identify, lsl, options
from .display import display, on_interrupt, sound_picture
from .report import Report, counted

_CLEANERS = {"denoise": denoise, "hum": hum, "echo": echo, "filter": filter}
_PURPOSES = {
    "denoise": "remove noise from the microphone",
    "hum": "remove mains hum from the microphone, or from an LSL stream",
    "filter": "cancel what a reference channel explains, such as eye blinks in an LSL stream",
    "echo": "cancel the echo of a file that is played, or of a loopback channel",
    "identify": "play soft noise or a sweep, and measure the room's impulse response",
}
_ON_LSL = ("hum", "filter")
_MAX_RATE = 48000  # Hz, unless asked
_PROBES = {"noise": probe, "sweep": sweep}
_PROBE_SECONDS = 5.0
_MOST_TAKES = 3  # of the probe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    applications = parser.add_subparsers(title="applications", metavar="APPLICATION", dest="application", required=True)
    for name, purpose in _PURPOSES.items():
        command = applications.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        measures = name == "identify"
        command.add_argument(
            "-o",
            "--output",
            type=Path,
            required=measures,
            metavar="OUT",
            help="the response" if measures else "record the result, or - for WAV on a pipe",
        )
        options.add_force(command)
        command.add_argument(
            "--seconds",
            type=float,
            metavar="S",
            help=f"of the probe (default: {_PROBE_SECONDS:g})"
            if measures
            else "stop after this long (default: at Ctrl-C)",
        )
        command.add_argument("--device", help="the input, by number or part of its name")
        command.add_argument(
            "--channels",
            metavar="LIST",
            help="its microphones, counted from 1, as in 1,2 (default: 1)",
        )
        command.add_argument("--rate", type=int, metavar="HZ", help="default: the device's own, up to 48000")
        command.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print the summary as JSON")
        command.set_defaults(plot=None, speaker=None, lsl=None, publish=None)
        if name in ("echo", "identify"):
            command.add_argument("--speaker", metavar="DEVICE", help="the output that the microphone hears")
        if measures:
            options.add_plot(command)
            command.add_argument("--probe", choices=_PROBES, default="noise", help="what to play (default: noise)")
            identify.add_settings(command)
            continue
        command.add_argument(
            "--play",
            nargs="?",
            const=True,
            default=False,
            metavar="DEVICE",
            help="play the result; use headphones, since speakers howl",
        )
        what = (
            "a far-end file to play, or the number of a loopback channel"
            if name == "echo"
            else "the number of the input channel that holds the reference"
        )
        command.add_argument("-r", "--reference", required=name in ("echo", "filter"), help=what)
        _CLEANERS[name].add_settings(command)
        if name in _ON_LSL:
            lsl.add_arguments(command)


def _numbers(text: str) -> list[int]:
    if not all(word.strip().isdecimal() for word in text.split(",")):
        raise AdaptiveError(f"A sound card's --channels are numbers between commas, not {text!r}.")
    return [int(word) for word in text.split(",")]


def run(arguments: argparse.Namespace) -> Report:
    require_number("--seconds", arguments.seconds or 0)
    if arguments.lsl is not None:
        return lsl.run(arguments, _CLEANERS[arguments.application])
    if arguments.publish is not None:
        raise AdaptiveError("--publish names the cleaned copy of an LSL stream: give that stream with --lsl.")
    arguments.channels = _numbers(arguments.channels or "1")
    status = 1
    try:
        rate = arguments.rate
        if rate is None:
            rate = min(_MAX_RATE, round(find_device(arguments.device, "input").rate))
        report = (_measure if arguments.application == "identify" else _clean)(arguments, rate)
        status = int(bool(report.failure))
        return report
    finally:
        if is_stuck():
            atexit.register(os._exit, status)


def _clean(arguments: argparse.Namespace, rate: int) -> Report:
    command, reference = _CLEANERS[arguments.application], arguments.reference
    from_channel = reference is None or (reference.isdecimal() and not Path(reference).exists())
    if not (from_channel or command is echo):
        raise AdaptiveError(f"A live reference is the number of an input channel, not {reference!r}.")
    far = None if from_channel else open_signal(reference)
    options.check_outputs(arguments, [far])
    live = Live(
        command.cleaner(arguments, rate),
        device=arguments.device,
        channels=arguments.channels,
        reference_channels=[int(reference)] if reference and from_channel else [],
        far=resampled(far.blocks(), far.known_rate(), rate) if far else None,
        speaker=arguments.speaker,
        play=arguments.play,
    )
    take = _Take(live, arguments.seconds)
    names, clipped = [f"channel {number}" for number in arguments.channels], 0
    with contextlib.closing(take.blocks()) as blocks:
        if arguments.output is None:
            sum(map(len, blocks))
        else:
            clipped = write_signal(arguments.output, names, blocks, rate)
    report = take.report(Report.of_output(arguments.output, rate, take.frames, len(names), clipped))
    command.describe(live.cleaner.findings(), report, *([names] if command in (hum, filter) else []))
    return report


def _measure(arguments: argparse.Namespace, rate: int) -> Report:
    identify.check_outputs(arguments, [])
    identify.check_settings(arguments)
    recorder = Recorder(rate)
    sound = _PROBES[arguments.probe](rate, _PROBE_SECONDS if arguments.seconds is None else arguments.seconds)
    take, heard = _record(arguments, recorder, sound)
    played = np.pad(sound, ((0, len(heard)), (0, 0)))[: len(heard)]
    identifiers = identify.new_identifiers(arguments, played, heard)
    for identifier, column in zip(identifiers, heard.T, strict=True):
        identifier.process(played, column)
    return take.report(
        identify.conclude(
            arguments, identifiers, ["speaker"], [f"channel {number}" for number in arguments.channels], rate
        )
    )


def _record(arguments: argparse.Namespace, recorder: Recorder, sound: Array) -> tuple["_Take", Array]:
    """What the microphones hear of the probe, from a take without a dropout, since one shifts the response midway."""
    lead = round(SETTLING_SECONDS * recorder.rate)  # dropouts are not counted before this
    far = [np.pad(sound, ((lead, 0), (0, 0)))]
    for _ in range(_MOST_TAKES):
        live = Live(recorder, device=arguments.device, channels=arguments.channels, far=far, speaker=arguments.speaker)
        take = _Take(live, None)
        blocks = list(take.blocks())
        if take.fault or take.frames <= lead:
            raise take.fault or AdaptiveError("Nothing was recorded.")
        if not live.status().dropouts:
            return take, np.concatenate(blocks)[lead:]
        if live.was_stopped:
            break
    raise AdaptiveError("The sound dropped out while the probe played: close other programs, and measure again.")


class _Take:
    """One run on the sound card. It ends quietly at Ctrl-C or a fault, so that the recording is finished and kept."""

    def __init__(self, live: Live, seconds: float | None) -> None:
        self._live, self._seconds, self.frames = live, seconds, 0
        self.fault: AdaptiveError | None = None

    def blocks(self) -> Generator[Array, None, None]:
        with (
            self._live as live,
            display(live, lambda: sound_picture(live.status(), bypassed=live.bypass)) as refresh,
            on_interrupt(live),
        ):
            try:
                for block in live.blocks(self._seconds):
                    self.frames += len(block)
                    yield block
                    refresh()
            except AdaptiveError as error:
                self.fault = error

    def report(self, report: Report) -> Report:
        status = self._live.status()
        report.figures |= {
            name: getattr(status, name) for name in ("latency_ms", "device_latency_ms", "load", "dropouts")
        }
        report.lines.append(
            f"Added latency {status.latency_ms:.0f} ms, load {status.load:.0%}, {counted(status.dropouts, 'dropout')}."
        )
        return dataclasses.replace(report, failure=str(self.fault) if self.fault else None)
