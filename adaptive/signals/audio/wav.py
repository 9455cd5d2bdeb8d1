"""Writing WAV and RF64, to a file or a pipe. libsndfile would drop the input's chunks, and must seek."""

import os
import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from ...compiler.arrays import Array
from .chunks import AMBISONIC_GUID, EXTENSIBLE, NO_SIZE, WAV, rf64_header
from .formats import BITS, FLOAT_BITS
from .layout import Chunk, Metadata

LARGEST_RIFF = NO_SIZE - 2**16  # bytes; above it a size would be taken for a placeholder
_PCM, _FLOAT = 1, 3
_PLAIN_GUID = bytes.fromhex("000000001000800000aa00389b71")  # after the code
_ROOM_FOR_SIZES = WAV.pack(b"JUNK", bytes(28))  # becomes RF64's chunk of sizes, if the file grows so large
_INFO_NAMES = {
    "title": b"INAM",
    "artist": b"IART",
    "album": b"IPRD",
    "date": b"ICRD",
    "genre": b"IGNR",
    "tracknumber": b"ITRK",
    "copyright": b"ICOP",
    "comment": b"ICMT",
    "software": b"ISFT",
}


class WavWriter:
    """Takes samples as `quantised` gives them."""

    def __init__(self, rate: int, channels: int, subtype: str, metadata: Metadata) -> None:
        self._subtype, self._frame_bytes, self._metadata = subtype, channels * BITS[subtype] // 8, metadata
        code, bits = _FLOAT if subtype in FLOAT_BITS else _PCM, BITS[subtype]
        fields = struct.pack("<HIIHH", channels, rate, min(NO_SIZE, rate * self._frame_bytes), self._frame_bytes, bits)
        if metadata.speakers is None:
            body = struct.pack("<H", code) + fields + bytes(2 if code == _FLOAT else 0)
        else:
            extension = struct.pack("<HHIH", 22, bits, metadata.speakers, code)
            guid = AMBISONIC_GUID if metadata.is_ambisonic else _PLAIN_GUID
            body = struct.pack("<H", EXTENSIBLE) + fields + extension + guid
        self._format = WAV.pack(b"fmt ", body)

    def to_file(self, file: BinaryIO, blocks: Iterable[Array], frames: int | None, *, as_rf64: bool) -> None:
        """`frames` is how many will come, if that is known."""
        is_own = self._metadata.container == "WAV"
        kept = (self._metadata.before, self._metadata.after) if is_own else (_info(self._metadata.tags), [])
        before, after = (b"".join(WAV.pack(*chunk) for chunk in chunks) for chunks in kept)
        may_grow = as_rf64 or frames is None or frames * self._frame_bytes > LARGEST_RIFF // 2
        room = _ROOM_FOR_SIZES if may_grow else b""
        file.write(_riff_header(room + self._described(0) + before, NO_SIZE, 0))
        size = sum(file.write(self._stored(block)) for block in blocks)
        trailing, chunks = file.write(bytes(size % 2) + after), self._described(size) + before
        is_large = as_rf64 or file.tell() > LARGEST_RIFF
        file.seek(0)
        if is_large and room:
            file.write(rf64_header(chunks, size, size // self._frame_bytes, trailing))
        else:
            file.write(_riff_header(room + chunks, size, trailing))

    def to_stream(self, out: BinaryIO, blocks: Iterable[Array]) -> None:
        """With the bare header that every program reads. It is mended if `out` is a file that holds just this."""
        end = start = out.write(_riff_header(self._format, NO_SIZE, 0))
        for block in blocks:
            end += out.write(self._stored(block))
            out.flush()
        if out.seekable() and out.tell() == end == os.fstat(out.fileno()).st_size:
            out.seek(0)
            out.write(_riff_header(self._format, end - start, 0))
            out.flush()
            out.truncate(end)  # a file that was opened for appending got the header at its end
            out.seek(end)

    def _described(self, size: int) -> bytes:
        count = struct.pack("<I", min(NO_SIZE, size // self._frame_bytes))
        return self._format + (WAV.pack(b"fact", count) if self._subtype in FLOAT_BITS else b"")

    def _stored(self, block: Array) -> bytes:
        if self._subtype == "PCM_U8":
            return ((block >> 8) + 128).astype(np.uint8).tobytes()
        if self._subtype == "PCM_24":  # the three high bytes of each
            samples = np.ascontiguousarray(block, "<i4").view([("low", "V1"), ("high", "V3")])
            return samples["high"].tobytes()
        kind = "f" if self._subtype in FLOAT_BITS else "i"
        return block.astype(f"<{kind}{BITS[self._subtype] // 8}", copy=False).tobytes()


def _riff_header(chunks: bytes, size: int, trailing: int) -> bytes:
    whole = min(NO_SIZE, 4 + len(chunks) + 8 + size + trailing)
    return WAV.header.pack(b"RIFF", whole) + b"WAVE" + chunks + WAV.header.pack(b"data", min(NO_SIZE, size))


def _info(tags: dict[str, str]) -> list[Chunk]:
    entries = [WAV.pack(_INFO_NAMES[name], text.encode() + b"\0") for name, text in tags.items() if name in _INFO_NAMES]
    return [Chunk(b"LIST", b"INFO" + b"".join(entries))] if entries else []
