"""Lab Streaming Layer, through pylsl: a stream to read, and a twin of it to write."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError, first_few
from ..samples import require_channels
from .binary import as_stored
from .lab.kinds import signal_channels, stream_kind

try:
    import pylsl
    from pylsl.util import LostError
    from pylsl.util import TimeoutError as LateError
except (ImportError, RuntimeError) as error:  # the second, if it finds no liblsl
    raise AdaptiveError('Lab Streaming Layer needs the extra lsl: install it with pip install ".[lsl]".') from error

FIND_SECONDS = 10.0
_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 0.6  # in which all streams answer
_CONNECT_SECONDS = 5.0
_SILENT_SECONDS = 1.0  # after which a source may have restarted without closing its connection
_BACKLOG_SECONDS = 30
_CHUNK_SAMPLES = 2**18  # at most, over all channels
_STREAMS_SHOWN = 8
_SETTINGS = ("lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg")  # where liblsl looks


class Layout(NamedTuple):
    """What must stay the same when a source restarts."""

    rate: float
    format: int
    names: tuple[str, ...]


class Inlet:
    """A stream, by name or source id. It is found again when its source restarts."""

    def __init__(self, name: str) -> None:
        if "LSLAPICFG" not in os.environ and not any(Path(place).expanduser().exists() for place in _SETTINGS):
            pylsl.set_config_content("[log]\nlevel = -3\n")  # or it writes over the display
        self.name, self.restarts = name, 0
        self._inlet: Any = None
        self._resolver: Any = None
        self.info = self._connect(self._first_found())
        if self.info is None:
            raise AdaptiveError(f"The LSL stream {name!r} is there but does not answer: check the firewall.")
        self.layout = _layout(self.info)
        kinds = [stream_kind(kind, self.info.type()) for kind in _described(self.info, "type")]
        self.signals = signal_channels(self.layout.names, kinds)

    @property
    def is_silent(self) -> bool:
        return self._inlet is None or time.monotonic() - self._heard > _SILENT_SECONDS

    def pull(self) -> tuple[Array, Array] | None:
        """The samples that have come, and their stamps on this machine's clock. It waits briefly for the first."""
        if self.is_silent:
            self._look_again()
        if self._inlet is None:
            time.sleep(_POLL_SECONDS)
            return None
        try:
            most = _CHUNK_SAMPLES // len(self.layout.names)
            samples, stamps = self._inlet.pull_chunk(_POLL_SECONDS, most, min_samples=1, as_numpy=True)
            if not len(stamps):
                return None
            with contextlib.suppress(LateError, LostError):
                self._compare_clocks(0.0)
        except LostError:
            self._inlet = None
            return None
        self._heard, self._resolver = time.monotonic(), None
        return samples, stamps + self._offset

    def close(self) -> None:
        self._inlet = self._resolver = None

    def _answering(self) -> list[Any]:
        self._resolver = self._resolver or pylsl.ContinuousResolver(forget_after=2 * _SILENT_SECONDS)
        return [info for info in self._resolver.results() if self.name in (info.name(), info.source_id())]

    def _first_found(self) -> Any:
        start = time.monotonic()
        while not (found := self._answering()) or time.monotonic() - start < _ROLL_CALL_SECONDS:
            if time.monotonic() - start > FIND_SECONDS:
                others = first_few(sorted({repr(info.name()) for info in self._resolver.results()}), _STREAMS_SHOWN)
                remedy = f"start it, or name one of {others}" if others else "start it, or check the firewall"
                raise AdaptiveError(f"There is no LSL stream named {self.name!r}: {remedy}.")
            time.sleep(_POLL_SECONDS)
        if len(found) > 1:
            sources = first_few((f"{info.source_id()!r} on {info.hostname()}" for info in found), _STREAMS_SHOWN)
            raise AdaptiveError(f"Several LSL streams are named {self.name!r}: give the source id of one, {sources}.")
        if not found[0].nominal_srate() or found[0].channel_format() in (pylsl.cf_string, pylsl.cf_int64):
            raise AdaptiveError(f"The LSL stream {self.name!r} is not a signal at a regular rate: name another.")
        require_channels(f"The LSL stream {self.name!r}", found[0].channel_count())
        return found[0]

    def _look_again(self) -> None:
        for found in self._answering():
            # Another amplifier may have the same name, and a restarted program may have made up a new id.
            is_ours = found.hostname() == self.info.hostname() or found.source_id() == self.info.source_id() != ""
            if is_ours and (self._inlet is None or found.uid() != self._uid) and (info := self._connect(found)):
                if _layout(info) != self.layout:
                    raise AdaptiveError(f"The LSL stream {self.name!r} came back with other channels or another rate.")
                self.restarts += 1
                return

    def _connect(self, found: Any) -> Any:
        """The stream's whole description, or None if it has gone again."""
        # liblsl would recover only a source that has an id, and without a word.
        self._inlet, self._resolver = pylsl.StreamInlet(found, _BACKLOG_SECONDS, recover=False), None
        try:
            self._inlet.open_stream(_CONNECT_SECONDS)
            self._compare_clocks(_CONNECT_SECONDS)
            self._uid, self._heard = found.uid(), time.monotonic()
            return self._inlet.info(_CONNECT_SECONDS)
        except (LateError, LostError):
            self._inlet = None
            return None

    def _compare_clocks(self, timeout: float) -> None:
        """Readers take a stream's stamps to be by its sender's clock. One clock differs by less than the error."""
        offset, _, uncertainty = self._inlet.time_correction_ex(timeout)
        self._offset = offset if abs(offset) > uncertainty else 0.0


class Outlet:
    """A stream with the type, channels, rate, format and description of another."""

    def __init__(self, name: str, like: Inlet) -> None:
        old, (rate, kind, names) = like.info, like.layout
        info = pylsl.StreamInfo(name, old.type(), len(names), rate, kind, f"{name} of {old.source_id() or old.name()}")
        element = old.desc().first_child()
        while not element.empty():
            info.desc().append_copy(element)
            element = element.next_sibling()
        self._outlet = pylsl.StreamOutlet(info, max_buffered=_BACKLOG_SECONDS)

    def push(self, samples: Array, stamps: Array) -> int:
        """Returns the samples clipped."""
        stored, clipped = as_stored(samples, np.dtype(self._outlet.np_dtype))
        self._outlet.push_chunk(stored, stamps.tolist())
        return clipped

    def close(self) -> None:
        if self._outlet is not None and self._outlet.have_consumers():
            time.sleep(_POLL_SECONDS)  # liblsl drops what it has not sent
        self._outlet = None


def _layout(info: Any) -> Layout:
    names = (label or f"channel {n + 1}" for n, label in enumerate(_described(info, "label")))
    return Layout(info.nominal_srate(), info.channel_format(), tuple(names))


def _described(info: Any, field: str) -> list[str]:
    """For each channel; empty where the description has none."""
    values, channel = [], info.desc().child("channels").child("channel")
    for _ in range(info.channel_count()):
        values.append(channel.child_value(field))
        channel = channel.next_sibling("channel")
    return values
