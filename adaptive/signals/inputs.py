"""Opening a signal by name. Each kind of file is imported when it is needed."""

import contextlib
import dataclasses
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_number
from ..samples import MAX_MAGNITUDE
from .audio import format_of, open_sound
from .binary import BINARY_SUFFIXES, BinaryFile
from .blocks import Queue, fork, resampled
from .iq import IQ_SUFFIXES, IqFile
from .lab import header_of, lab_format, open_lab
from .npy import NpyFile
from .recording import MAX_RATE, PIPE, Recording
from .tables.dialect import Dialect

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".asc", ".lvm")
EDF_SUFFIXES = (".edf", ".bdf", ".rec")
_SAME_RATE = 1e-4  # two clocks this close are one, measured twice
_SNIFFED = 2**16  # bytes
_MAX_RESAMPLING = 1000  # times, up or down


@dataclass(frozen=True)
class Signal:
    """Some channels of a recording."""

    recording: Recording
    columns: list[int]
    given_rate: float | None = None  # stands in for the file's
    picked: bool = False  # whether the user chose the columns

    @property
    def label(self) -> str:
        return self.recording.label

    @property
    def names(self) -> list[str]:
        return [self.recording.channels[column].name for column in self.columns]

    @property
    def frames(self) -> int | None:
        return self.recording.channels[self.columns[0]].frames

    @property
    def rate(self) -> float | None:
        """In Hz, or None if neither the file nor the user says."""
        if len(self.by_rate()) > 1:
            raise AdaptiveError(f"The channels of {self.label} differ in rate: pick some of one rate, as in FILE:1,2.")
        return self.given_rate or self.recording.channels[self.columns[0]].rate

    def require_even_steps(self) -> None:
        if self.recording.uneven and not self.given_rate:
            raise AdaptiveError(
                f"{self.label} {self.recording.uneven}: save it at a fixed step, "
                "or give --rate if its rows are in truth evenly spaced."
            )

    def at_even_steps(self) -> "Signal":
        """The signal, resampled if it is a table of uneven time steps and was given no rate."""
        return self if self.given_rate else dataclasses.replace(self, recording=self.recording.at_even_steps())

    def known_rate(self) -> float:
        self.require_even_steps()
        if self.rate is None:
            raise AdaptiveError(f"{self.label} does not say what its sample rate is: give it with --rate.")
        return self.rate

    def by_rate(self) -> list["Signal"]:
        """The channels in groups that share a rate."""
        groups: dict[tuple[float | None, int | None], list[int]] = {}
        for column in self.columns:
            channel = self.recording.channels[column]
            groups.setdefault((channel.rate, channel.frames), []).append(column)
        return [dataclasses.replace(self, columns=columns) for columns in groups.values()]

    def pick(self, selector: str) -> "Signal":
        """Other channels of the same recording."""
        return dataclasses.replace(self, columns=self.recording.find(selector), picked=True)

    def blocks(self, *, gaps: bool = False) -> Iterator[Array]:
        """The samples. Missing ones are NaN if `gaps` are allowed, and an error if not."""
        position, _ = 0, self.rate
        for block in self.recording.read(self.columns):
            sizes = np.abs(block) if self.recording.is_complex else block
            if not max(sizes.max(), -sizes.min()) < MAX_MAGNITUDE:
                self._refuse(block, position, gaps)
            position += len(block)
            yield block

    def read(self) -> Array:
        """All the samples at once, as [frames, channels]."""
        return np.concatenate(list(self.blocks()))

    def _refuse(self, block: Array, position: int, gaps: bool) -> None:
        unusable = np.abs(block) >= MAX_MAGNITUDE if gaps else ~(np.abs(block) < MAX_MAGNITUDE)
        for frame, column in np.argwhere(unusable)[:1]:
            value = (
                "a missing sample (NaN)" if np.isnan(block[frame, column]) else f"the value {block[frame, column]:g}"
            )
            place = self.recording.locate(position + int(frame))
            raise AdaptiveError(f"{self.label} has {value} in {self.names[column]} at {place}: replace or remove it.")


def open_signal(
    name: str | os.PathLike[str],
    rate: float | None = None,
    beside: Signal | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    time: str | None = None,
    channel_count: int | None = None,
    dtype: str | None = None,
    stream: str | None = None,
) -> Signal:
    """Open `FILE`, `FILE:CHANNELS` or `-` for WAV on standard input.

    Args:
        name: Channels are names, numbers from 1 or ranges, between commas. By default, all that hold a signal.
        rate: The sample rate in Hz, in place of what the file says.
        beside: A signal that is already open. If it is the same file, or `name` is a channel of it, it is shared.
        separator, decimal, skip, time: As the options of these names, for a table that does not show them.
        channel_count, dtype: What a binary file with no header holds.
        stream: The name or number of one of an XDF file's streams.
    """
    dialect = Dialect(separator, decimal, skip, time)
    path, selector = split_name(os.fspath(name))
    if beside is not None and (path == beside.recording.path or same_file(path, beside.recording.path)):
        recording = beside.recording
    elif (
        beside is not None
        and selector is None
        and path != PIPE
        and not os.path.lexists(path)
        and _has(beside.recording, str(name))
    ):
        recording, selector = beside.recording, str(name)
    else:
        recording = _open_recording(path, dialect, channel_count, dtype, stream)
    rate = None if rate is None else require_number("The sample rate", rate, 1e-12, most=MAX_RATE)
    columns = [column for column, channel in enumerate(recording.channels) if channel.is_signal]
    signal = Signal(recording, columns or list(range(len(recording.channels))), rate)
    return signal if selector is None else signal.pick(selector)


def split_name(name: str) -> tuple[Path, str | None]:
    """The file and the channels of `FILE:CHANNELS`. Either may itself hold colons."""
    for cut in reversed([index for index, letter in enumerate(name) if letter == ":"]):
        if not os.path.lexists(name) and (name[:cut] == "-" or os.path.isfile(name[:cut])):  # noqa: PTH113, never raises
            return Path(name[:cut]), name[cut + 1 :]
    return Path(name), None


def is_recording(path: Path) -> bool:
    """Whether a file's name is that of something that can be read."""
    is_plain = path.suffix.lower() in (".npy", *IQ_SUFFIXES, *TABLE_SUFFIXES, *EDF_SUFFIXES)
    return is_plain or lab_format(path) is not None or format_of(path) is not None


def parts_of(path: Path) -> Sequence[Path]:
    """The other files of a recording that is several. One that cannot be read has none."""
    if lab_format(path) not in (None, "XDF"):
        with contextlib.suppress(AdaptiveError):
            return open_lab(path).parts
    return ()


def same_file(first: Path, second: Path) -> bool:
    with contextlib.suppress(OSError):
        return first.samefile(second)
    return False


def _has(recording: Recording, selector: str) -> bool:
    with contextlib.suppress(AdaptiveError):
        return bool(recording.find(selector))
    return selector.isdecimal()  # so that a wrong number is reported as one, and not as a missing file


def _open_recording(
    path: Path, dialect: Dialect, channel_count: int | None, dtype: str | None, stream: str | None
) -> Recording:
    if path != PIPE:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a plain file (for a pipe, use -)"
                raise AdaptiveError(f"{path} is {kind}: name a file.")
            path.open("rb").close()
        except OSError as error:
            raise AdaptiveError(f"Cannot read {path}: {error.strerror}.") from error
        if status.st_size == 0:
            raise AdaptiveError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if lab_format(path):
        return open_lab(path, stream)
    is_described = channel_count is not None or dtype is not None
    if is_described and path != PIPE and (suffix in BINARY_SUFFIXES or not is_recording(path)):
        return BinaryFile(path, channel_count, dtype)
    if header := header_of(path):
        raise AdaptiveError(f"{path} is one part of a recording: name its header, {header}.")
    if suffix in (".bin", ".lfp") or (suffix == ".dat" and _is_binary(path)):
        return BinaryFile(path, None, None)
    if suffix in TABLE_SUFFIXES:
        from .tables.file import TableFile

        return TableFile(path, dialect)
    if suffix in EDF_SUFFIXES:
        from .edf import EdfFile

        return EdfFile(path)
    if suffix in IQ_SUFFIXES:
        return IqFile(path)
    return NpyFile(path) if suffix == ".npy" else open_sound(path)


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_SNIFFED)
    return any(code in start for code in range(1, 8))  # control codes, which no text has


def side_by_side(first: Signal, second: Signal, *, gaps: bool = False) -> tuple[Queue, Queue]:
    """Two signals as streams at the first one's rate. One file is read once, so it may be a pipe."""
    rate, other = first.rate, second.rate
    if rate is not None and other is not None and abs(other / rate - 1) > _SAME_RATE:
        if not 1 / _MAX_RESAMPLING <= other / rate <= _MAX_RESAMPLING:
            raise AdaptiveError(
                f"{first.label} at {rate:g} Hz and {second.label} at {other:g} Hz are too far apart: check --rate."
            )
        return Queue(first.blocks(gaps=gaps)), Queue(resampled(second.blocks(), other, rate))
    if first.recording is not second.recording:
        return Queue(first.blocks(gaps=gaps)), Queue(second.blocks(gaps=gaps))
    left, right = fork(dataclasses.replace(first, columns=first.columns + second.columns).blocks(gaps=gaps))
    count = len(first.columns)
    return Queue(block[:, :count] for block in left), Queue(block[:, count:] for block in right)
