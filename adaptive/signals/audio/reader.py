"""Reading audio files and pipes."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..blocks import merged, read_ahead
from ..recording import BLOCK_SAMPLES, PIPE, Channel, Recording, Replacement
from .formats import BINARY, format_of
from .metadata import Metadata
from .writer import write_audio

_UNKNOWN_SIZE = 0x7FF00000  # bytes; programs that write to a pipe declare this much or more
_UNREAD_MP3 = 4096  # bytes that tags may take at the end of an MP3
_PIPE_FRAMES = 2**13  # few, since a pipe may be live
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
        descriptor = 0 if self.path == PIPE else os.open(self.path, os.O_RDONLY | BINARY)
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
