"""Audio files, decoded by libsndfile."""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import soundfile

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..recording import BLOCK_SAMPLES
from . import chunks, flac, mpeg, ogg
from .formats import native_name
from .layout import Layout, Metadata, Part, TruncatedError
from .sound import Sound, changes_midway, truncated
from .splice import Piece, Splice, bytes_at, size_of

_UNKNOWN = 2**62  # frames, or more, in a FLAC file that was written to a pipe
_BUFFER = 2**16  # bytes
_MPEG_FRAME = 1152  # samples


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read, which restarts the MP3 decoder and changes the samples."""

    def seekable(self) -> bool:
        return False


class AudioFile(Sound):
    """Anything that libsndfile reads. Raises its error, or `TruncatedError`, for the caller to put in words."""

    def __init__(self, path: Path, source: Path) -> None:
        self._source, self._lengths = source, list[int]()
        with source.open("rb") as file:
            self._layout = _survey(file, path.suffix.lower())
            kinds, metadata = set(), self._layout.metadata
            for part in reversed(self._layout.parts):  # so that the first gives the tags and the encoding
                with _decoder(file, part.pieces) as decoder:
                    kinds.add((decoder.samplerate, decoder.channels))
                    self._lengths.insert(0, part.frames or decoder.frames)
                    encoding, metadata.tags = (decoder.format, decoder.subtype), decoder.copy_metadata()
            size = size_of(file)
        frames, (rate, channels) = sum(self._lengths), kinds.pop()
        if frames >= _UNKNOWN and encoding[0] != "FLAC":
            raise TruncatedError
        if encoding[0] == "MP3" and metadata.container == "WAV":
            encoding = "WAV", "PCM_16"  # libsndfile cannot write MP3 there
        super().__init__(path, encoding, rate, channels, frames if frames < _UNKNOWN else None)
        self.metadata = metadata
        if kinds:
            raise changes_midway(self.label)
        if not frames:
            raise AdaptiveError(f"{self.label} holds no samples.")
        if self.subtype == "OPUS":
            metadata.bit_rate = 8 * size * rate / frames

    def _decoded(self) -> Iterator[Array]:
        step, order = max(1, BLOCK_SAMPLES // len(self.channels)), self._layout.order
        for part, left in zip(self._layout.parts, self._lengths, strict=True):
            try:
                with self._source.open("rb") as file, _decoder(file, part.pieces) as decoder:
                    slack = 2 * _MPEG_FRAME if decoder.format == "MP3" else 0  # as headers count frames differently
                    while left and len(block := decoder.read(min(step, left), self.dtype, always_2d=True)):
                        left -= len(block)
                        yield block if order is None else block[:, order]
            except soundfile.LibsndfileError as error:
                raise truncated(self.label) from error
            if self.frames and left > slack:
                raise truncated(self.label)


def _decoder(file: BinaryIO, pieces: Sequence[Piece]) -> soundfile.SoundFile:
    """libsndfile gets a name or an object, and never a descriptor, which it would close wrongly on Windows."""
    # A name is faster, but is taken for a hint: by soundfile if it ends in .raw, by libsndfile if the content is odd.
    is_plain = bytes_at(file, 0, 4) in (b"RIFF", b"fLaC", b"OggS") and not file.name.lower().endswith(".raw")
    if is_plain and list(pieces) == [range(size_of(file))]:
        return _Sequential(native_name(file.name))
    return _Sequential(io.BufferedReader(Splice(file, pieces), _BUFFER))


def _survey(file: BinaryIO, suffix: str) -> Layout:
    """By the file's first bytes, since names lie."""
    origin, end = mpeg.after_id3(file, 0), size_of(file)
    signature, layout, as_it_is = bytes_at(file, origin, 8), None, Layout([Part([range(end)])], Metadata())
    if chunks.dialect_of(signature):
        layout = chunks.survey(file, origin)
    elif signature.startswith(b"OggS"):
        layout = ogg.survey(file, origin)
    elif signature.startswith(b"fLaC"):
        layout = flac.survey(file, origin)
    elif mpeg.SYNC.match(signature) or (suffix in (".mp3", ".mp2") and signature[4:] != b"ftyp"):
        return mpeg.survey(file, range(end)) or as_it_is
    if layout is None and _declares_more(file):
        raise TruncatedError
    return layout or as_it_is


def _declares_more(file: BinaryIO) -> bool:
    """For the rarer formats. libsndfile cuts a declared length down to the file's, so show it longer files."""
    frames = []
    with contextlib.suppress(soundfile.LibsndfileError):
        for zeros in 0, 2**32, 2**33:
            with _decoder(file, [range(size_of(file)), zeros]) as decoder:
                frames.append(decoder.frames)
                if stated := re.match(rb"NIST_1A.*?sample_count -i (\d+)", bytes_at(file, 0, 1024), re.DOTALL):
                    return bool(decoder.frames < int(stated[1]))  # which libsndfile ignores
        return bool(frames[0] < frames[1] == frames[2])
    return False
