"""A streaming application between two streams of Lab Streaming Layer."""

import collections
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.samples import MAX_MAGNITUDE
from adaptive.signals.lsl import Inlet, Outlet

from ..stream import Cleaner, warm_up
from .stream import Status

_LEVEL_SECONDS = 1.0
_JITTER_SECONDS = 2.0  # of stamps that show how far they can be trusted
_EXACT = 0.05  # samples: stamps this regular were counted by the source, and not taken on arrival
_LONGEST_BRIDGE = 2.0  # seconds


class Relay:
    """Cleans each chunk as it comes, and publishes it with its own time stamps.

    Args:
        cleaner: A streaming application with no latency, at the inlet's rate.
        name: Of the stream to publish.
        columns, references: The channels to clean, and those that hold the reference. All others are copied.
        takes_gaps: Whether the cleaner takes NaN for a sample that is missing.
    """

    def __init__(
        self,
        cleaner: Cleaner,
        inlet: Inlet,
        name: str,
        columns: Sequence[int],
        references: Sequence[int] = (),
        *,
        takes_gaps: bool = False,
    ) -> None:
        if not columns or set(columns) & set(references):
            raise AdaptiveError("Pick at least one channel to clean, and others for the reference.")
        if name in (inlet.name, inlet.info.name(), ""):
            raise AdaptiveError(f"The cleaned stream needs a name of its own, not {name!r}.")
        self.cleaner, self.inlet, self.name = cleaner, inlet, name
        self.bypass = False  # publish the samples as they are; `blocks` stay cleaned
        self.frames = self.clipped = 0
        self._own, self._used, self._takes_gaps = list(columns), [*columns, *references], takes_gaps
        self._losses, self._is_stopped = _Losses(cleaner.rate), False
        self._held = np.zeros(len(self._used))
        self._means: Array | None = None
        self._powers, self._busy, self._chunks = np.zeros(2), 0.0, 0
        warm_up(cleaner, len(columns), len(references), np.float64)

    def blocks(self, seconds: float | None = None) -> Iterator[Array]:
        """Publishes so many seconds of samples, or until `stop`. Gives all channels; no frames while it waits."""
        outlet, end = Outlet(self.name, self.inlet), math.inf if seconds is None else round(seconds * self.cleaner.rate)
        try:
            while self.frames < end and not self._is_stopped:
                if (chunk := self.inlet.pull()) is None:
                    yield np.zeros((0, len(self.inlet.layout.names)))
                    continue
                start, count = time.perf_counter(), int(min(len(chunk[1]), end - self.frames))
                heard, stamps = chunk[0][:count].astype(np.float64), chunk[1][:count]
                cleaned = self._cleaned(heard, self._losses.before(stamps))
                self.clipped += outlet.push(heard if self.bypass else cleaned, stamps)
                self._busy, self._chunks = self._busy + time.perf_counter() - start, self._chunks + 1
                self.frames += count
                self._meter(np.stack([heard[:, self._own], cleaned[:, self._own]]))
                yield cleaned
        finally:
            outlet.close()

    def stop(self) -> None:
        """End `blocks`. Any thread or signal handler may call this."""
        self._is_stopped = True

    def status(self) -> Status:
        """Levels are re one of the stream's units, without offsets. Latency and load are means."""
        input_db, output_db = 10 * np.log10(self._powers + 1e-30)
        seconds = self.frames / self.cleaner.rate
        latency_ms, load = 1000 * self._busy / max(1, self._chunks), self._busy / seconds if seconds else 0.0
        return Status(seconds, float(input_db), float(output_db), latency_ms, 0.0, load, self._losses.count)

    def _cleaned(self, heard: Array, lost: Array) -> Array:
        used, width = heard[:, self._used], len(self._own)
        is_good, places = abs(used) < MAX_MAGNITUDE, np.arange(len(used))
        if self._takes_gaps:  # which keep the phase of what it follows
            places += np.cumsum(lost)
            fed = np.full((places[-1] + 1, used.shape[1]), np.nan)
            fed[places] = np.where(is_good, used, np.nan)
        else:
            latest = np.maximum.accumulate(is_good * (places[:, None] + 1))
            fed = np.take_along_axis(np.vstack([self._held, used]), latest, axis=0)
            self._held = fed[-1]
        result = self.cleaner.process(fed[:, :width], fed[:, width:] if fed.shape[1] > width else None)
        cleaned = heard.copy()
        cleaned[:, self._own] = np.where(is_good[:, :width], result[places], used[:, :width])
        return cleaned

    def _meter(self, both: Array) -> None:
        if not (abs(both) < MAX_MAGNITUDE).all():
            return
        share, means = min(1, both.shape[1] / self.cleaner.rate / _LEVEL_SECONDS), both.mean(axis=1, keepdims=True)
        self._means = means if self._means is None else self._means + share * (means - self._means)
        self._powers += share * (((both - self._means) ** 2).mean(axis=(1, 2)) - self._powers)


class _Losses:
    """Finds lost samples by the steps between time stamps that stand out from their recent jitter."""

    def __init__(self, rate: float) -> None:
        self._rate, self.count, self._last = rate, 0, math.nan
        self._jitters: collections.deque[tuple[int, float]] = collections.deque()  # frame and size, falling in size
        self._frames = 0

    def before(self, stamps: Array) -> Array:
        """The samples lost before each stamp, where that is known exactly and they are few enough to bridge."""
        late = np.nan_to_num(np.diff(stamps, prepend=self._last) * self._rate - 1)
        is_known = self._frames > self._rate * _JITTER_SECONDS / 4
        jitter = self._jitters[0][1] if is_known else math.inf
        is_loss = late > 0.5 + 2 * jitter
        self.count, self._last = self.count + int(is_loss.sum()), stamps[-1]
        self._frames += len(stamps)
        size = float(abs(late[~is_loss]).max(initial=0))
        while self._jitters and self._jitters[-1][1] <= size:
            self._jitters.pop()
        self._jitters.append((self._frames, size))
        while self._jitters[0][0] < self._frames - self._rate * _JITTER_SECONDS:
            self._jitters.popleft()
        whole = np.rint(late)
        is_exact = is_loss & (jitter < _EXACT) & (abs(late - whole) < _EXACT) & (late < _LONGEST_BRIDGE * self._rate)
        return np.where(is_exact, whole, 0).astype(int)
