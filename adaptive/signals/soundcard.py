"""Sound cards, on sounddevice. When a sound server dies, PortAudio can hang, so no call is waited on for long."""

import atexit
import concurrent.futures
import functools
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from ..errors import AdaptiveError
from ..kernels.arrays import Array

Outcome = TypeVar("Outcome")
Direction = Literal["input", "output"]
Callback = Callable[[Array | None, Array | None], None]  # what was heard, and where to put what is to be played

_OPEN_SECONDS = 2.0
_CLOSE_SECONDS = 0.3
_SILENT_SECONDS = 1.0  # without a callback, after which a stream counts as dead
_SETTLING_SECONDS = 0.5  # at the start, in which servers report dropouts that lose nothing
_LATENCY = 0.02  # seconds of buffer asked of the device


class Device(NamedTuple):
    number: int
    name: str
    api: str
    inputs: int
    outputs: int
    rate: float
    default_for: tuple[Direction, ...]


class _Operator:
    """The one thread that talks to PortAudio. If it hangs, the program can still end."""

    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], concurrent.futures.Future[Any]]] = (
            queue.SimpleQueue()
        )
        self.is_stuck = False
        threading.Thread(target=self._serve, name="portaudio", daemon=True).start()

    def _serve(self) -> None:
        while True:
            request, future = self._requests.get()
            try:
                future.set_result(request())
            except Exception as error:
                future.set_exception(error)

    def call(self, request: Callable[[], Outcome], seconds: float) -> Outcome:
        future: concurrent.futures.Future[Outcome] = concurrent.futures.Future()
        self._requests.put((request, future))
        try:
            return future.result(seconds)
        except TimeoutError as error:
            self.is_stuck = True
            raise AdaptiveError("The sound system does not answer: restart it, or plug the device in again.") from error

    def attempt(self, request: Callable[[], object]) -> bool:
        """Whether a request to let go of something was met in time."""
        try:
            self.call(request, _CLOSE_SECONDS)
        except AdaptiveError:
            return False
        return True


@functools.cache
def _operator() -> _Operator:
    return _Operator()


@functools.cache
def _sounddevice() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise AdaptiveError("Live audio needs PortAudio: install it, on Debian or Ubuntu as libportaudio2.") from error
    except Exception as error:  # its own class, which cannot be imported either
        raise AdaptiveError(f"The sound system cannot be started ({error}): check that its server runs.") from error
    atexit.unregister(sounddevice._exit_handler)  # on the main thread it would wait for ever on a dead server
    atexit.register(_operator().attempt, sounddevice._exit_handler)
    return sounddevice


def is_stuck() -> bool:
    """Whether PortAudio has hung. Its threads may then crash an interpreter that shuts down in good order."""
    return _operator().is_stuck


def devices() -> list[Device]:
    """Every device that PortAudio knows."""

    def ask() -> list[Device]:
        library = _sounddevice()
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

    return _operator().call(ask, _OPEN_SECONDS)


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


class Stream:
    """A PortAudio stream that notices its own death, which PortAudio does not report.

    `source` and `sink` are a device and its number of channels; one may be None. Blocks vary in size, since fixed
    sizes are corrupted on some servers.
    """

    def __init__(
        self, callback: Callback, rate: float, source: tuple[Device, int] | None, sink: tuple[Device, int] | None
    ) -> None:
        self._callback, self._rate, self._source, self._sink = callback, rate, source, sink
        self._name = " and ".join(dict.fromkeys(end[0].name for end in (source, sink) if end))
        self._stream: Any = None
        self._fault: Exception | None = None
        self._frames = self.dropouts = 0
        self.latency = 0.0  # seconds, as the devices report it
        for end, direction in (source, "input"), (sink, "output"):
            if end and end[1] > (most := end[0].inputs if direction == "input" else end[0].outputs):
                raise AdaptiveError(
                    f"{end[0].name} has {most} {direction} channel(s), not {end[1]}: use fewer, or another device."
                )

    def start(self) -> None:
        for _ in range(2):  # a stream sometimes dies before its first callback
            self._last_call = time.monotonic()
            _operator().call(self._open, _OPEN_SECONDS)
            deadline = time.monotonic() + _SILENT_SECONDS
            while not (self._frames or self._fault) and time.monotonic() < deadline:
                time.sleep(0.005)
            if self._frames or self._fault or not self.close():
                break
        self.check()

    def check(self) -> None:
        """Raise if the stream has stopped."""
        if self._fault is not None:
            cause = str(self._fault) if isinstance(self._fault, AdaptiveError) else f"{self._fault!r}."
            raise AdaptiveError(f"Processing failed: {cause}") from self._fault
        if time.monotonic() - self._last_call > _SILENT_SECONDS:
            frames = self._frames
            time.sleep(0.2)  # this whole process may just have been suspended
            if frames == self._frames:
                raise AdaptiveError(f"{self._name} stopped: it was unplugged, or its sound server died or froze.")

    def close(self) -> bool:
        """Stop calling back. Returns whether the device let go."""
        stream, self._stream = self._stream, None
        return _operator().attempt(lambda: stream and stream.close())

    def _open(self) -> None:
        library, ends = _sounddevice(), [end for end in (self._source, self._sink) if end]
        numbers, channels = tuple(device.number for device, _ in ends), tuple(count for _, count in ends)
        common = {"samplerate": self._rate, "blocksize": 0, "dtype": "float32", "latency": _LATENCY}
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
        except library.PortAudioError as error:
            own = ends[0][0].rate
            remedy = f"its own rate is {own:g} Hz" if own != self._rate else "another program may hold it"
            raise AdaptiveError(f"{self._name} cannot run at {self._rate:g} Hz ({error.args[0]}): {remedy}.") from error

    def _exchange(self, heard: Array | None, played: Array | None, frames: int, _: object, flags: Any) -> None:
        if played is not None:
            played.fill(0)
        if self._stream is None or self._fault is not None:
            return
        try:
            self._callback(heard, played)
        except Exception as error:  # PortAudio would stop, and tell nobody
            self._fault = error
        self.dropouts += bool(flags) and self._frames > _SETTLING_SECONDS * self._rate
        self._frames, self._last_call = self._frames + frames, time.monotonic()
