"""Sound cards: finding one, and keeping a stream on it running."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from . import portaudio

Direction = Literal["input", "output"]
Callback = Callable[[Array | None, Array | None], None]  # what was heard, and where to put what is to be played

SETTLING_SECONDS = 0.5  # after each opening, in which servers report dropouts that lose nothing
_FIRST_CALL_SECONDS, _NEXT_CALL_SECONDS = 1.0, 0.5  # without a callback, after which a stream counts as silent
_STALL_SECONDS = 0.05  # between two callbacks
_MOST_BACKLOG = 0.025  # seconds by which the input may wait longer than it did at first
_CATCH_UP_SECONDS = 0.25  # that a stream gets to work off such a backlog
_MOST_FALSE_STARTS = 4  # openings in a row that end before they have settled
_REOPEN_SECONDS = 1.5
_LATENCY = 0.02  # seconds of buffer asked of the device


class Device(NamedTuple):
    number: int
    name: str
    api: str
    inputs: int
    outputs: int
    rate: float
    default_for: tuple[Direction, ...]


def devices() -> list[Device]:
    """Every device that PortAudio knows."""

    def ask() -> list[Device]:
        library = portaudio.library()
        apis, defaults = library.query_hostapis(), dict(zip(("input", "output"), library.default.device, strict=True))
        return [
            Device(
                found["index"],
                found["name"],
                apis[found["hostapi"]]["name"],
                found["max_input_channels"],
                found["max_output_channels"],
                found["default_samplerate"],
                tuple(direction for direction in ("input", "output") if defaults[direction] == found["index"]),
            )
            for found in library.query_devices()
        ]

    portaudio.start()
    return portaudio.operator().call(ask)


def find_device(wanted: int | str | None, direction: Direction) -> Device:
    """A device by its number or part of its name, or the default one."""
    able = [device for device in devices() if (device.inputs if direction == "input" else device.outputs)]
    if not able:
        raise AdaptiveError(f"There is no sound {direction}: connect one, and check that the sound server runs.")
    default = next((device for device in able if direction in device.default_for), able[0])
    if wanted is None:
        return default
    text = str(wanted).casefold()
    found = [
        device
        for device in able
        if (str(device.number) == text if text.isdecimal() else text in device.name.casefold())
    ]
    found = [device for device in found if device.name.casefold() == text] or found
    found = [device for device in found if device.api == default.api] or found  # Windows lists each under several
    if len(found) != 1:
        count = f"{len(found)} sound {direction}s match" if found else f"No sound {direction} matches"
        raise AdaptiveError(f"{count} {str(wanted)!r}: give a number from `adaptive devices`.")
    return found[0]


@dataclass
class _Run:
    """What the callbacks have seen since a stream was opened. Times are in seconds."""

    heeds_stalls: bool = True
    length: float = 0.0
    last_call: float = field(default_factory=time.monotonic)
    has_ended: bool = False
    has_stalled: bool = False  # while settling, so that the wait after that may hold a backlog
    usual_wait: float = 0.0  # of the input, from its capture to the callback
    behind_for: float = 0.0

    @property
    def is_settled(self) -> bool:
        return self.length > SETTLING_SECONDS

    def advance(self, duration: float, wait: float) -> None:
        now = time.monotonic()
        if not self.is_settled:
            self.has_stalled |= self.heeds_stalls and self.length > 0 and now - self.last_call > _STALL_SECONDS
            self.usual_wait = self.usual_wait if self.has_stalled else wait
        self.behind_for = self.behind_for + duration if wait > self.usual_wait + _MOST_BACKLOG else 0.0
        self.length, self.last_call = self.length + duration, now

    def end(self) -> None:
        self.has_ended = True

    def is_silent(self) -> bool:
        last_call, patience = self.last_call, _NEXT_CALL_SECONDS if self.length else _FIRST_CALL_SECONDS
        if self.has_ended or time.monotonic() - last_call < patience:
            return False
        time.sleep(0.2)  # this whole process may just have been suspended
        return self.last_call == last_call and not self.has_ended


class Stream:
    """A PortAudio stream that outlives an underrun and notices its own death, which PortAudio does not report.

    `source` and `sink` are a device and its number of channels; one may be None. Blocks vary in size, since fixed
    sizes are corrupted on some servers.

    Three faults of a sound server behind ALSA are cured by opening the stream again, which counts as a dropout.
    PortAudio ends the stream if it asks for the delay too soon after an underrun. It can fall silent after an overrun,
    or before its first callback. And a duplex stream reads no faster than it plays, so the input that piles up in a
    stall would add to the latency for good.
    """

    def __init__(
        self, callback: Callback, rate: float, source: tuple[Device, int] | None, sink: tuple[Device, int] | None
    ) -> None:
        self._callback, self._rate, self._source, self._sink = callback, rate, source, sink
        self._name = " and ".join(dict.fromkeys(end[0].name for end in (source, sink) if end))
        self._can_fall_behind = bool(source and sink and source[0].api == "ALSA")  # not every API stamps its input
        self._stream: Any = None
        self._run = _Run()
        self._fault: Exception | None = None
        self._is_open = self._has_begun = self._was_silent = False
        self._false_starts = self._reopenings = self._flagged = 0
        self.latency = 0.0  # seconds, as the devices report it
        for end, direction in (source, "input"), (sink, "output"):
            if end and end[1] > (most := end[0].inputs if direction == "input" else end[0].outputs):
                raise AdaptiveError(
                    f"{end[0].name} has {most} {direction} channel(s), not {end[1]}: use fewer, or another device."
                )

    @property
    def dropouts(self) -> int:
        return self._flagged + self._reopenings

    def start(self) -> None:
        self._is_open, self._has_begun = True, False
        portaudio.operator().call(self._open)
        while not self._has_begun:
            time.sleep(0.005)
            self.check()

    def check(self) -> None:
        """Open the stream again if it needs that, and raise if it has stopped for good."""
        if self._fault is not None:
            cause = str(self._fault) if isinstance(self._fault, AdaptiveError) else f"{self._fault!r}."
            raise AdaptiveError(f"Processing failed: {cause}") from self._fault
        if not self._is_open:
            raise AdaptiveError(f"The stream on {self._name} is closed.")
        run = self._run
        is_silent = run.is_silent()
        if is_silent and self._was_silent and not run.is_settled:
            raise self._stopped()
        if is_silent or run.has_ended or (run.is_settled and run.behind_for > _CATCH_UP_SECONDS):
            self._was_silent = is_silent
            self._recover()

    def close(self) -> None:
        """Stop calling back, even if the device does not let go."""
        self._is_open = False
        portaudio.operator().release(self._release)

    def _stopped(self) -> AdaptiveError:
        return AdaptiveError(f"{self._name} stopped: it was unplugged, or its sound server died or froze.")

    def _recover(self) -> None:
        self._false_starts = 0 if self._run.is_settled else self._false_starts + 1
        if self._false_starts > _MOST_FALSE_STARTS:
            raise self._stopped()
        self._reopenings += self._has_begun
        try:
            portaudio.operator().call(self._reopen, _REOPEN_SECONDS)
        except AdaptiveError as error:
            raise self._stopped() from error

    # These three run on the operator's thread, so a close cannot overtake an opening.

    def _release(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()

    def _reopen(self) -> None:
        self._release()
        if self._is_open:
            self._open()

    def _open(self) -> None:
        library, ends = portaudio.library(), [end for end in (self._source, self._sink) if end]
        numbers, channels = tuple(device.number for device, _ in ends), tuple(count for _, count in ends)
        self._run = _Run(heeds_stalls=not self._run.has_stalled)  # some devices stall at every start
        common = {
            "samplerate": self._rate,
            "blocksize": 0,
            "dtype": "float32",
            "latency": _LATENCY,
            "finished_callback": self._run.end,
        }
        try:
            if len(ends) == 2:
                stream = library.Stream(device=numbers, channels=channels, callback=self._exchange, **common)
            elif self._source:
                stream = library.InputStream(
                    device=numbers[0],
                    channels=channels[0],
                    callback=lambda heard, *rest: self._exchange(heard, None, *rest),
                    **common,
                )
            else:
                stream = library.OutputStream(
                    device=numbers[0],
                    channels=channels[0],
                    callback=lambda *rest: self._exchange(None, *rest),
                    **common,
                )
            self._stream, self.latency = stream, sum(stream.latency) if len(ends) == 2 else stream.latency
            stream.start()
            self._run.last_call = time.monotonic()
        except library.PortAudioError as error:
            own = ends[0][0].rate
            remedy = f"its own rate is {own:g} Hz" if own != self._rate else "another program may hold it"
            raise AdaptiveError(f"{self._name} cannot run at {self._rate:g} Hz ({error.args[0]}): {remedy}.") from error

    def _exchange(self, heard: Array | None, played: Array | None, frames: int, times: Any, flags: Any) -> None:
        if played is not None:
            played.fill(0)
        if not self._is_open or self._fault is not None:
            return
        try:
            self._callback(heard, played)
        except Exception as error:  # PortAudio would stop, and tell nobody
            self._fault = error
        self._flagged += bool(flags) and self._run.is_settled
        wait = times.currentTime - times.inputBufferAdcTime if self._can_fall_behind else 0.0
        self._run.advance(frames / self._rate, wait)
        self._has_begun = True
