"""The sound of MP4, QuickTime, Matroska and AAC files, decoded by FFmpeg through PyAV."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..recording import BLOCK_SAMPLES, NoSignalError, label_of
from .formats import format_of
from .layout import TruncatedError
from .sound import Sound, changes_midway, truncated, unreadable
from .splice import bytes_at, size_of

_DEMUXERS = "mov,matroska,aac,ogg"  # and no other, since some follow a list to other files and hosts
_SPEAKERS = ("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR")  # the bits of WAV's mask
_SUBTYPES = {"s16": "PCM_16", "s32": "PCM_24"}
TAGS = {name: name for name in ("title", "artist", "album", "date", "genre", "comment", "copyright")}
TAGS["tracknumber"] = "track"
_JITTER = 0.02  # seconds by which time stamps may stray from the count of samples, and mean nothing
_SHORTEST_GAP, _LONGEST_GAP = 0.1, 3600  # seconds without sound that are read as silence
_MATROSKA, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


class MediaFile(Sound):
    """The track of sound that a player would pick."""

    def __init__(self, path: Path, source: Path) -> None:
        self.source = source
        # From each of these frames on, the sound belongs so many seconds later than its count of frames says.
        self.offsets: list[tuple[int, float]] = []
        with source.open("rb") as file:
            _require_whole(file)
        try:
            container = self.open()
        except av.FFmpegError as error:
            raise unreadable(label_of(path)) from error
        with container:
            if not (tracks := container.streams.audio):
                raise NoSignalError(f"{label_of(path)} has no sound.")
            track = next((each for each in tracks if each.disposition & each.disposition.default), tracks[0])
            try:  # only a frame tells the true rate and channels of HE-AAC
                first = next(container.decode(track)) if track.codec_context else None
            except (av.FFmpegError, StopIteration) as error:
                raise truncated(label_of(path)) from error
            if first is None:
                raise AdaptiveError(f"{label_of(path)} has sound in an unknown or protected format: export it as WAV.")
            subtype = _SUBTYPES.get(first.format.packed.name, "CODEC")
            super().__init__(path, ("MEDIA", subtype), first.sample_rate, first.layout.nb_channels, None)
            self.track, self.codec = track.index, track.codec_context.codec.canonical_name
            tags = {name.lower(): text for name, text in (track.metadata | container.metadata).items()}
            self.metadata.tags = {ours: tags[theirs] for ours, theirs in TAGS.items() if theirs in tags}
            self.metadata.bit_rate = track.codec_context.bit_rate if subtype == "CODEC" else None
            speakers = [channel.name for channel in first.layout.channels]
            if len(speakers) > 2 and set(speakers) <= set(_SPEAKERS):
                self.metadata.speakers = sum(1 << _SPEAKERS.index(name) for name in speakers)

    def open(self) -> Any:
        return av.open(url(self.source), container_options={"format_whitelist": _DEMUXERS})

    def can_rewrite(self, path: Path) -> bool:
        return format_of(path) is not None

    def _decoded(self) -> Iterator[Array]:
        held, count = [], 0
        try:
            for piece in self._pieces():
                held.append(piece)
                if (count := count + piece.size) >= BLOCK_SAMPLES:
                    yield np.concatenate(held)
                    held, count = [], 0
        except av.FFmpegError as error:
            raise truncated(self.label) from error
        if held:
            yield np.concatenate(held)

    def _pieces(self) -> Iterator[Array]:
        """Each frame, and silence where the time stamps leave a gap."""
        position, offsets, width = 0, list[tuple[int, float]](), len(self.channels)
        interleaver = av.AudioResampler("flt")
        with self.open() as container:
            for frame in container.decode(container.streams[self.track]):
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, width):
                    raise changes_midway(self.label)
                offset = offsets[-1][1] if offsets else 0.0
                late = 0.0 if frame.time is None else frame.time - position / self.rate - offset
                if offsets and _SHORTEST_GAP < late < _LONGEST_GAP:
                    gap = round(late * self.rate)
                    for done in range(0, gap, self.rate):
                        yield np.zeros((min(self.rate, gap - done), width), np.float32)
                    position += gap
                elif not offsets or abs(late) > _JITTER:
                    offsets.append((position, offset + late))
                    self.offsets += offsets[len(self.offsets) :]  # another reader may have come further
                position += frame.samples
                yield from (each.to_ndarray().reshape(-1, width) for each in interleaver.resample(frame))


def url(path: Path) -> str:
    """FFmpeg would take what stands before a colon for a protocol."""
    return f"file:{path}"


def _require_whole(file: BinaryIO) -> None:
    """FFmpeg ends quietly where a file does, so compare the sizes of the outermost elements with the file's."""
    end, place, start = size_of(file), 0, bytes_at(file, 0, 8)
    if start.startswith(_MATROSKA):
        _require_whole_matroska(file, end)
    elif start[4:] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        while place < end:
            size, name, long_size = struct.unpack(">I4sQ", bytes_at(file, place, 16).ljust(16, b"\0"))
            size = long_size if size == 1 else size
            if size < 8 or (place + size > end and name not in (b"moov", b"mdat", b"moof")):
                return  # it runs to the end, or is a maker's trailer
            place += size
    if place > end:
        raise TruncatedError


def _require_whole_matroska(file: BinaryIO, end: int) -> None:
    """FFmpeg also skips the rest of a damaged cluster quietly, so every block must begin where the last one ends.

    An element has a name and a size, and the leading zeros of each give its width.
    """
    place, is_sized = 0, False
    while place < end:
        head = bytes_at(file, place, 12).ljust(18, b"\1")
        name = head[: 9 - head[0].bit_length()]
        width = 9 - head[len(name)].bit_length()
        if len(name) > 4 or width > 8:
            raise TruncatedError
        size = int.from_bytes(head[len(name) :][:width]) & (unknown := 2 ** (7 * width) - 1)
        place += len(name) + width
        if name == _SEGMENT and size != unknown:
            if place + size > end:
                raise TruncatedError
            end, is_sized = place + size, True
        elif name not in (_SEGMENT, _CLUSTER):
            place += size
    if is_sized and place > end:
        raise TruncatedError
