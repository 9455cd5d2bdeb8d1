"""A streaming application on a sound card."""

import gc
import itertools
import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.dsp.ring_buffer import RingBuffer
from adaptive.errors import AdaptiveError, require_count, require_number
from adaptive.samples import MAX_CHANNELS, MAX_MAGNITUDE
from adaptive.signals.blocks import Queue
from adaptive.signals.soundcard import Stream, find_device

from ..stream import Cleaner, warm_up
from .jitter_buffer import JitterBuffer

CEILING = 0.9  # of full scale: nothing louder is played
_BACKLOG_SECONDS = 20  # of results that may wait for a slow reader
_FAR_SECONDS = 2  # of the far end that are read ahead
_TAIL_SECONDS = 1.0  # recorded after the far end stops
_POLL_SECONDS = 0.005
_LEVEL_SECONDS = 0.3
_RELEASE_SECONDS = 0.2  # of the limiter
_SWITCH_SECONDS = 2e-4  # the longest that other Python code may keep the callback waiting
_LONGEST_WAIT = 0.01  # seconds for which the speaker's callback waits for the microphone's
_SHORTEST_PERIOD = 256 / 48000  # seconds: servers hand over smaller blocks only in bursts
_LOAD_BINS = 1000  # of the histogram of callback times, each 0.1% of the block's duration


@dataclass(frozen=True)
class Status:
    seconds: float
    input_db: float  # recent levels, re full scale
    output_db: float
    latency_ms: float  # that the application and our buffer add
    device_latency_ms: float  # that the devices report
    load: float  # the 99.9th percentile of a callback's time, over its block's duration
    dropouts: int


class Live:
    """Runs a cleaner on a microphone.

        with Live(Denoiser(48000), play=True) as live:
            for block in live.blocks(seconds=10):
                ...

    Args:
        cleaner: Any streaming application. The device runs at its rate.
        device: The input, by number or part of its name.
        channels: The input channels to clean, counted from 1.
        reference_channels: Input channels that hold the reference: a second microphone, or a loopback.
        far: Blocks of [frames, channels] to play, which are then the reference.
        speaker: The device that plays them.
        play: Play the result: True for the default output, or a device. An open microphone and speakers howl.
    """

    def __init__(
        self,
        cleaner: Cleaner,
        *,
        device: int | str | None = None,
        channels: Iterable[int] = (1,),
        reference_channels: Iterable[int] = (),
        far: Iterable[Array] | None = None,
        speaker: int | str | None = None,
        play: bool | int | str = False,
    ) -> None:
        self.cleaner = cleaner
        self.bypass = False  # play the microphone as it is, to compare by ear; `blocks` stay cleaned
        self.was_stopped = False
        self._own, self._references = ([number - 1 for number in group] for group in (channels, reference_channels))
        inputs = _width(self._own, self._references, has_far=far is not None)
        rate, source = cleaner.rate, (find_device(device, "input"), inputs)
        self._results = RingBuffer(round(_BACKLOG_SECONDS * rate), len(self._own))
        self._far = None if far is None else Queue(far)
        self._upcoming = RingBuffer(
            round(_FAR_SECONDS * rate), len(self._references) if self._far is None else self._far.peek(1).shape[1]
        )
        sink = None if far is None else find_device(speaker, "output")
        self._streams = [
            Stream(self._hear, rate, source, sink and (sink, max(self._upcoming.channels, min(2, sink.outputs))))
        ]
        self._jitter_buffer: JitterBuffer | None = None
        if play is not False:
            output = find_device(None if play is True else play, "output")
            self._jitter_buffer = JitterBuffer(rate, len(self._own))
            self._streams.append(Stream(self._play, rate, None, (output, max(len(self._own), min(2, output.outputs)))))
        self._heard = self._lost = 0
        self._end = math.inf  # frames
        self._powers, self._gain = [0.0, 0.0], 1.0
        self._loads = np.zeros(_LOAD_BINS + 1, int)
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        warm_up(self.cleaner, len(self._own), self._upcoming.channels, np.float32)
        self._feed()
        with ExitStack() as closing:
            gc.freeze()  # a full collection would stall the callback
            closing.callback(gc.unfreeze)
            closing.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            # The speaker starts first, so that nothing piles up before it, and stops first, so that it has no underrun.
            for stream in self._streams:
                closing.callback(stream.close)
            for stream in reversed(self._streams):
                stream.start()
            if self._jitter_buffer is not None:
                self._jitter_buffer.timeout = min(self._streams[-1].latency / 2, _LONGEST_WAIT)
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def blocks(self, seconds: float | None = None) -> Iterator[Array]:
        """The cleaned sound as it comes, equal to what the cleaner makes of the same signal in a file.

        It ends after `seconds`, at `stop`, or a second after the far end does. If the device fails, all that it
        gave comes first, and then the error.
        """
        if seconds is not None:
            self._end = min(self._end, round(require_number("seconds", seconds) * self.cleaner.rate))
        position, fault = -self.cleaner.latency, None
        while True:
            try:
                for stream in self._streams:
                    stream.check()
                self._feed()
            except AdaptiveError as error:
                fault = error
            if ended := fault is not None or self._heard >= self._end:
                self._closing.close()
            block = self._results.read(len(self._results))
            if ended and fault is None:
                block = np.concatenate([block, self.cleaner.flush().reshape(-1, block.shape[1])], dtype=block.dtype)
            wanted = block[max(0, -position) : int(min(len(block), max(0, self._end - position)))]
            position += len(block)
            if len(wanted):
                yield wanted
            if fault is not None:
                raise fault
            if ended:
                return
            time.sleep(_POLL_SECONDS)

    def stop(self) -> None:
        """End `blocks` here. Any thread or signal handler may call this."""
        self._end, self.was_stopped = min(self._end, self._heard), True

    def status(self) -> Status:
        rate, calls = self.cleaner.rate, np.cumsum(self._loads)
        input_db, output_db = (10 * math.log10(power + 1e-12) for power in self._powers)
        return Status(
            seconds=self._heard / rate,
            input_db=input_db,
            output_db=output_db,
            latency_ms=1000
            * (self.cleaner.latency + (self._jitter_buffer.held if self._jitter_buffer is not None else 0))
            / rate,
            device_latency_ms=1000 * sum(stream.latency for stream in self._streams),
            load=float(np.searchsorted(calls, 0.999 * calls[-1])) / _LOAD_BINS,
            dropouts=self._lost
            + sum(part.dropouts for part in (*self._streams, self._jitter_buffer) if part is not None),
        )

    def _feed(self) -> None:
        if self._far is not None and self._upcoming.room >= len(self._upcoming):
            self._upcoming.write(np.clip(np.nan_to_num(self._far.take(self._upcoming.room)), -1, 1))
            if self._far.padded:
                self._end = min(
                    self._end, self._far.taken - self._far.padded + round(_TAIL_SECONDS * self.cleaner.rate)
                )

    def _hear(self, heard: Array | None, played: Array | None) -> None:
        assert heard is not None
        start, frames = time.perf_counter(), len(heard)
        if not np.abs(heard).max(initial=0) < MAX_MAGNITUDE:  # a driver's glitch must not end the stream
            heard = np.where(np.abs(heard) < MAX_MAGNITUDE, heard, np.float32(0))
        signal, reference = heard[:, self._own], heard[:, self._references] if self._references else None
        if played is not None:
            reference = self._upcoming.read(frames)
            if len(reference) < frames:
                reference, self._lost = np.pad(reference, ((0, frames - len(reference)), (0, 0))), self._lost + 1
            played[:] = reference
        cleaned = self.cleaner.process(signal, reference)
        self._lost += not self._results.write(cleaned)
        if self._jitter_buffer is not None:
            self._jitter_buffer.write(signal if self.bypass else cleaned)
        self._heard += frames
        self._meter(signal, cleaned, start)

    def _meter(self, signal: Array, cleaned: Array, start: float) -> None:
        duration = len(signal) / self.cleaner.rate
        for index, block in enumerate((signal, cleaned)):
            power = float(np.vdot(block, block)) / max(1, block.size)
            self._powers[index] += min(1, duration / _LEVEL_SECONDS) * (power - self._powers[index])
        load = (time.perf_counter() - start) / max(duration, _SHORTEST_PERIOD)
        self._loads[min(_LOAD_BINS, int(_LOAD_BINS * load))] += 1

    def _play(self, _: Array | None, played: Array | None) -> None:
        assert played is not None
        assert self._jitter_buffer is not None
        self._jitter_buffer.fill(played)
        peak = float(np.abs(played).max(initial=0))
        if not math.isfinite(peak):
            played.fill(0)
        elif peak > CEILING or self._gain < 1:
            recovered = self._gain + len(played) / self.cleaner.rate / _RELEASE_SECONDS
            self._gain = min(1.0, recovered, CEILING / max(peak, 1e-9))
            played *= self._gain


def _width(own: list[int], references: list[int], *, has_far: bool) -> int:
    """How many input channels to open."""
    for column in itertools.chain(own, references):
        require_count("A channel's number", column + 1, MAX_CHANNELS)
    if not own or set(own) & set(references):
        raise AdaptiveError("Pick at least one channel to clean, and others for the reference.")
    if references and has_far:
        raise AdaptiveError("The reference is either a far end to play or an input channel, not both.")
    return 1 + max(own + references)
