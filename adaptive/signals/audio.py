"""Audio files and pipes, on soundfile."""

import contextlib
import io
import math
import os
import re
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from .audio_metadata import Metadata
from .blocks import merged, read_ahead
from .recording import BLOCK_SAMPLES, PIPE, Channel, Recording, Replacement

_PCM_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_FLOAT_BITS = {"FLOAT": 32, "DOUBLE": 64}
_SUFFIXES = {"aif": "AIFF", "aifc": "AIFF", "oga": "OGG", "opus": "OGG", "snd": "AU", "wave": "WAV", "sph": "NIST"}
_WAV_FORMATS = ("WAV", "WAVEX", "RF64")
_MAX_32_BIT_FILE = 2**32 - 2**20  # bytes of samples, with room for the header
_UNKNOWN_SIZE = 0x7FF00000  # bytes; programs that write to a pipe declare this much or more
_NO_LENGTH = 0xFFFFFFFF
_BINARY = getattr(os, "O_BINARY", 0)
_UNREAD_MP3 = 4096  # bytes that tags may take at the end of an MP3
_COMPRESSION = {"OGG": 0.3, "MP3": 0.2}  # from 0 to 1. libsndfile's own choice is audibly lossy.
_PIPE_FRAMES = 2**13  # few, since a pipe may be live
_WRITE_FRAMES = 2**14  # the Vorbis encoder overflows its stack on long writes
_SET_RF64_AUTO_DOWNGRADE = 0x1210  # libsndfile's command: write plain WAV if the file ends under 4 GiB
_SHORTFALL = re.compile(r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_OTHER_SHORTFALL = re.compile(
    r"seems to be truncated|lacks an end-of-stream|ended unexpectedly|Xing stream size off", re.IGNORECASE
)


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read, which restarts the MP3 decoder and changes the samples."""

    def seekable(self) -> bool:
        return False


class AudioFile(Recording):
    """Anything that libsndfile reads, or WAV on standard input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unread: soundfile.SoundFile | None = self._open()
        file = self._unread
        self.format, self.subtype, self.rate = file.format, file.subtype, file.samplerate
        self.metadata = Metadata(file)
        self._frames = None if path == PIPE else self._checked_length(file)
        names = ["left", "right"] if file.channels == 2 else [f"channel {n + 1}" for n in range(file.channels)]
        self.channels = [Channel(name, self.rate, self._frames) for name in names]

    def _open(self) -> soundfile.SoundFile:
        if self.path == PIPE and os.isatty(0):
            raise AdaptiveError("Standard input is a terminal: pipe WAV audio into it, or name a file.")
        descriptor = 0 if self.path == PIPE else os.open(self.path, os.O_RDONLY | _BINARY)
        try:
            return _Sequential(descriptor, closefd=self.path != PIPE)
        except (soundfile.LibsndfileError, TypeError) as error:
            raise AdaptiveError(
                f"{self.label} is not audio that can be read, or its header is damaged: convert it to WAV or FLAC."
            ) from error

    def _checked_length(self, file: soundfile.SoundFile) -> int | None:
        shortfalls = [(int(declared), int(present)) for declared, present in _SHORTFALL.findall(file.extra_info)]
        cut = any(present + 1 < declared and not _is_open_ended(declared) for declared, present in shortfalls)
        if file.format == "FLAC" and file.frames >= 2**62:  # written to a pipe, so it could not say
            return None
        if cut or _OTHER_SHORTFALL.search(file.extra_info) or file.frames >= 2**62:
            raise self._truncated()
        if file.frames == 0:
            raise AdaptiveError(f"{self.label} holds no samples, or its header was never finished: convert it again.")
        return int(file.frames)

    def _truncated(self) -> AdaptiveError:
        return AdaptiveError(
            f"{self.label} is truncated or damaged: copy it again, or save what is there with ffmpeg or sox."
        )

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        return read_ahead(self._decoded(columns))

    def _decoded(self, columns: Sequence[int]) -> Iterator[Array]:
        if self._unread is None and self.path == PIPE:
            raise AdaptiveError("This job reads its input twice, and standard input cannot be: give a file.")
        file, self._unread = self._unread or self._open(), None
        dtype = "float64" if self.subtype in ("PCM_32", "DOUBLE") else "float32"
        everything, count = list(columns) == list(range(file.channels)), 0
        frames = _PIPE_FRAMES if self.path == PIPE else max(1, BLOCK_SAMPLES // file.channels)
        with file:
            try:
                while len(block := file.read(min(frames, (self._frames or math.inf) - count), dtype, always_2d=True)):
                    count += len(block)
                    yield block if everything else block[:, columns]
            except soundfile.LibsndfileError as error:
                raise self._truncated() from error
            # Without a header that gives its length, an MP3 is read only as far as a guess.
            if self.format == "MP3" and os.fstat(file.name).st_size - os.lseek(file.name, 0, os.SEEK_CUR) > _UNREAD_MP3:
                raise AdaptiveError(f"{self.label} does not state its length: convert it to WAV or FLAC with ffmpeg.")
        if count == 0:
            raise AdaptiveError(f"{self.label} holds no samples.")
        if count < (self._frames or 0) * (0.98 if self.format == "MP3" else 1):  # an MP3's length may be an estimate
            raise self._truncated()

    def locate(self, frame: int) -> str:
        return f"{frame / self.rate:.3f} s ({super().locate(frame)})"

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.path.suffix.lower() or format_of(path) is not None

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        ((columns, blocks),) = replacements
        if list(columns) != list(range(len(self.channels))):
            blocks = merged(self.read(range(len(self.channels))), columns, blocks)
        return write_audio(draft, path, blocks, self.rate, len(self.channels), self._frames, like=self)


def _is_open_ended(declared: int) -> bool:
    return _UNKNOWN_SIZE <= declared <= 2**31 or declared >= 2**32 - 2**10


def format_of(path: Path) -> str | None:
    """The audio format that a file's name asks for, if any."""
    suffix = path.suffix.lower().removeprefix(".")
    name = "WAV" if path == PIPE else _SUFFIXES.get(suffix, suffix.upper())
    return name if name in soundfile.available_formats() and name != "RAW" else None


def write_audio(
    draft: Path,
    path: Path,
    blocks: Iterable[Array],
    rate: float,
    channels: int,
    frames: int | None,
    like: AudioFile | None = None,
) -> int:
    """Write to `draft` in the format that `path` names, as `like` a source as it can. Returns the samples clipped."""
    if not 1 <= rate < 2**31 or abs(rate - round(rate)) > 1e-6 * rate:
        raise AdaptiveError(f"Audio needs a whole number of samples a second, not {rate:g}: name {path} .csv or .npy.")
    container, subtype = _encoding(path, channels, frames, like)
    clipped = 0
    with _writer(draft, path, round(rate), channels, container, subtype, like.metadata if like else None) as file:
        for block in blocks:
            encoded, over = _encoded(block, subtype, path)
            clipped += over
            for start in range(0, len(encoded), _WRITE_FRAMES):
                file.write(encoded[start : start + _WRITE_FRAMES])
    return clipped


def _encoding(path: Path, channels: int, frames: int | None, like: AudioFile | None) -> tuple[str, str]:
    container = format_of(path)
    if like and (container is None or (container == "WAV" and like.format in _WAV_FORMATS)):
        container = like.format
    assert container is not None
    wanted = ["OPUS"] if path.suffix.lower() == ".opus" else []
    exact = like is not None and like.subtype in _PCM_BITS | _FLOAT_BITS
    if like and (exact or (container == like.format and path != PIPE)):
        wanted += [like.subtype, *(["PCM_16"] if _PCM_BITS.get(like.subtype) == 8 else [])]
    wanted += ["PCM_16"] if like and not exact else ["FLOAT", "PCM_24"]
    subtype = next((name for name in wanted if soundfile.check_format(container, name)), None)
    subtype = subtype or soundfile.default_subtype(container)
    size = None if frames is None else frames * channels * (_PCM_BITS | _FLOAT_BITS).get(subtype, 8) // 8
    if size is None or size > _MAX_32_BIT_FILE:
        if container in _WAV_FORMATS and soundfile.check_format("RF64", subtype):
            return "RF64", subtype
        if container in (*_WAV_FORMATS, "AIFF") and size is not None:
            raise AdaptiveError(f"{path} would pass the 4 GiB that its format allows: name it .w64, .caf or .flac.")
    return container, subtype


@contextlib.contextmanager
def _writer(
    draft: Path, path: Path, rate: int, channels: int, container: str, subtype: str, metadata: Metadata | None
) -> Iterator[Any]:
    if path == PIPE:
        yield (pipe := _PipeWriter(rate, channels, "PCM_U8" if subtype == "PCM_S8" else subtype))
        pipe.state_length()
        return
    try:
        descriptor, level = os.open(draft, os.O_RDWR | _BINARY), _COMPRESSION.get(container)
        file = soundfile.SoundFile(descriptor, "w", rate, channels, subtype, format=container, compression_level=level)
    except soundfile.LibsndfileError as error:
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {channels} channel(s) at {rate} Hz to {path}: name it .wav.") from error
    try:
        with file:
            if file.format == "RF64" and path.suffix.lower() != ".rf64":
                soundfile._snd.sf_command(file._file, _SET_RF64_AUTO_DOWNGRADE, soundfile._ffi.NULL, 1)
            if metadata:
                metadata.write(file)
            yield file
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {path}.") from error
    _require_room(draft)


def _require_room(draft: Path) -> None:
    """libsndfile hides why a write failed, and its encoders hide that it did. One more write finds out."""
    with draft.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)


class _PipeWriter:
    """WAV on standard output, which may be a pipe or a file. libsndfile only encodes, since it would seek."""

    def __init__(self, rate: int, channels: int, subtype: str) -> None:
        self._rate, self._channels, self._subtype, self._size = rate, channels, subtype, 0
        sys.stdout.buffer.write(_header(rate, channels, subtype, _NO_LENGTH))

    def write(self, block: Array) -> None:
        soundfile.write(encoded := io.BytesIO(), block, self._rate, self._subtype, "LITTLE", "RAW")
        self._size += sys.stdout.buffer.write(encoded.getvalue())
        sys.stdout.buffer.flush()

    def state_length(self) -> None:
        """Mend the header, if the output is a file that holds just this sound."""
        out, header = sys.stdout.buffer, _header(self._rate, self._channels, self._subtype, self._size)
        if out.seekable() and out.tell() == (end := len(header) + self._size) == os.fstat(out.fileno()).st_size:
            out.seek(0)
            out.write(header)
            out.flush()
            out.truncate(end)  # a file that was opened for appending got the header at its end
            out.seek(end)


def _header(rate: int, channels: int, subtype: str, size: int) -> bytes:
    """Of a WAV file with so many bytes of samples. libsndfile will not write one that has no length."""
    bits = (_PCM_BITS | _FLOAT_BITS)[subtype]
    frame, whole, data = channels * bits // 8, min(36 + size, _NO_LENGTH), min(size, _NO_LENGTH)
    layout = (16, 3 if subtype in _FLOAT_BITS else 1, channels, rate, rate * frame, frame, bits)
    return struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", whole, b"WAVE", b"fmt ", *layout, b"data", data)


def _encoded(block: Array, subtype: str, path: Path) -> tuple[Array, int]:
    """Samples that libsndfile will store faithfully, and how many were clipped. Left to it, some formats wrap."""
    if subtype in _FLOAT_BITS or not block.size:
        return block, 0
    bits = _PCM_BITS.get(subtype, 16)
    full_scale = 2.0 ** (bits - 1)
    scaled = (block if bits <= 24 else block.astype(np.float64)) * full_scale
    if subtype in _PCM_BITS:
        np.rint(scaled, out=scaled)
    low, high, clipped = scaled.min(), scaled.max(), 0
    if np.isnan(high):
        raise AdaptiveError(f"{path} cannot hold missing samples: name it .csv or .npy.")
    if low < -full_scale or high > full_scale - 1:
        clipped = int(np.count_nonzero((scaled < -full_scale) | (scaled > full_scale - 1)))
        np.clip(scaled, -full_scale, full_scale - 1, out=scaled)
    if subtype not in _PCM_BITS:
        return scaled / full_scale, clipped
    width = 16 if bits <= 16 else 32
    whole = scaled.astype(f"int{width}")
    return whole if bits == width else whole << (width - bits), clipped
