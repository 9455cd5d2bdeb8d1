"""WAV on standard input, read as it arrives. Its header was written before its length was known."""

import contextlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple, Self

import soundfile

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..recording import PIPE
from . import chunks
from .formats import BITS
from .layout import Chunk
from .sound import Sound, changes_midway

_FRAMES = 2**13  # few, since a pipe may be live
_MOST_METADATA = 2**24  # bytes before or after the samples
_SAMPLE_BYTES = {"ULAW": 1, "ALAW": 1} | {subtype: bits // 8 for subtype, bits in BITS.items()}

log = logging.getLogger(__name__)


class StandardInput:
    """Bytes that can be looked at before they are taken. Unlike `sys.stdin`, it holds no lock while it waits."""

    def __init__(self) -> None:
        if os.isatty(0):
            raise AdaptiveError("Standard input is a terminal: pipe WAV audio into it, or name a file.")
        self._held = bytearray()

    def peek(self, count: int) -> bytes:
        while len(self._held) < count and (more := os.read(0, min(2**20, count - len(self._held)))):
            self._held += more
        return bytes(self._held[:count])

    def read(self, count: int) -> bytes:
        taken = self.peek(count)
        del self._held[:count]
        return taken


class _Header(NamedTuple):
    length: int  # bytes
    chunks: list[Chunk]
    size: int  # of the samples, as declared


class WavPipe(Sound):
    """WAV whose samples are stored one by one."""

    def __init__(self, source: StandardInput, header: _Header, file: soundfile.SoundFile) -> None:
        super().__init__(PIPE, (file.format, file.subtype), file.samplerate, file.channels, None)
        self._source, self._header, self._is_spent = source, header, False
        self._frame_bytes = file.channels * _SAMPLE_BYTES[file.subtype]
        self.metadata = chunks.described(chunks.WAV, header.chunks, [])
        self.metadata.tags = file.copy_metadata()

    @classmethod
    def open(cls, source: StandardInput) -> Self | None:
        """None if the input is anything else. Nothing is taken from it yet."""
        if header := _peek_header(source):
            alone = b"".join(chunks.WAV.pack(*chunk) for chunk in header.chunks if chunk.name != b"ds64")
            empty = chunks.WAV.pack(b"RIFF", b"WAVE" + alone + chunks.WAV.pack(b"data", bytes(8)))
            with contextlib.suppress(soundfile.LibsndfileError), soundfile.SoundFile(io.BytesIO(empty)) as file:
                return cls(source, header, file) if file.subtype in _SAMPLE_BYTES else None
        return None

    def _decoded(self) -> Iterator[Array]:
        if self._is_spent:
            raise AdaptiveError("This job reads its input twice, and standard input cannot be: give a file.")
        self._is_spent = True
        header: _Header | None = self._header
        while header:  # several files may follow each other
            if dict(header.chunks).get(b"fmt ") != dict(self._header.chunks)[b"fmt "]:
                raise changes_midway(self.label)
            self._source.read(header.length)
            is_stated = header.size and not chunks.is_placeholder(header.size)
            left = header.size // self._frame_bytes if is_stated else 0
            for block in self._blocks(left):
                left -= len(block)
                yield block
            if left:  # some programs state an estimate, and a refusal would lose what cannot be had again
                log.warning("Warning: standard input ended %.3f s before its header said it would.", left / self.rate)
            if not (is_stated and self._skip_metadata(header.size)):
                yield from self._blocks(sys.maxsize)
            header = _peek_header(self._source)

    def _blocks(self, frames: int) -> Iterator[Array]:
        while len(stored := self._source.read(min(frames, _FRAMES) * self._frame_bytes)) >= self._frame_bytes:
            encoding = {"format": "RAW", "subtype": self.subtype, "endian": "LITTLE", "channels": len(self.channels)}
            yield soundfile.read(
                io.BytesIO(stored), dtype=self.dtype, always_2d=True, samplerate=self.rate, **encoding
            )[0]
            frames -= len(stored) // self._frame_bytes

    def _skip_metadata(self, size: int) -> bool:
        """Pass what follows `size` bytes of samples, up to the next file. False if it is more samples."""
        odd = size % self._frame_bytes
        rest = self._source.peek(odd + _MOST_METADATA)[odd:]
        if not chunks.ends_samples(io.BytesIO(rest), chunks.WAV, 0, size):
            return False
        following = re.search(rb"RIFF....WAVE", rest, re.DOTALL)
        self._source.read(odd + (following.start() if following else len(rest)))
        return True


def _peek_header(source: StandardInput) -> _Header | None:
    if chunks.dialect_of(source.peek(4)) is not chunks.WAV:
        return None
    found: list[Chunk] = []
    place = chunks.WAV.first
    while (start := place + chunks.WAV.header.size) < _MOST_METADATA and len(seen := source.peek(start)) == start:
        name, size = chunks.WAV.header.unpack(seen[place:])
        if not name.isascii() or not name.decode().isprintable():
            break
        if name == b"data":
            return _Header(start, found, chunks.declared_size(found, size))
        found.append(Chunk(name, source.peek(min(start + size, _MOST_METADATA))[start:]))
        place = start + size + size % 2
    return None
