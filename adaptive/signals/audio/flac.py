"""FLAC's blocks of metadata (RFC 9639, section 8), of which libsndfile would keep ten tags."""

from typing import BinaryIO

from .layout import Chunk, Layout, Metadata, Part, TruncatedError
from .splice import bytes_at, search, size_of

_STREAM_INFO, _PADDING, _SEEK_TABLE = b"\0", b"\1", b"\3"
_LAST = 0x80
_START = rb"fLaC[\0\x80]\0\0\x22"


def survey(file: BinaryIO, origin: int) -> Layout:
    """Tags, pictures and the cue sheet are kept. The decoder itself notices a missing end."""
    kept = [block for block in _blocks(file, origin) if block.name not in (_STREAM_INFO, _PADDING, _SEEK_TABLE)]
    parts = []
    while origin < size_of(file):  # files that were joined follow each other
        parts.append(Part([range(origin, origin := search(file, _START, origin + 1))]))
    return Layout(parts, Metadata(container="FLAC", before=kept))


def header(file: BinaryIO, kept: list[Chunk]) -> bytes:
    """A new file's header, with `kept` in place of its tags. The file is left at its first frame."""
    blocks = [_blocks(file, 0)[0], *kept]
    return b"fLaC" + b"".join(
        bytes([name[0] | _LAST * (count == len(blocks))]) + len(body).to_bytes(3) + body
        for count, (name, body) in enumerate(blocks, 1)
    )


def _blocks(file: BinaryIO, origin: int) -> list[Chunk]:
    blocks, start = [], bytes_at(file, origin + 4, 4)
    while len(start) == 4:
        blocks.append(Chunk(bytes([start[0] & ~_LAST]), file.read(int.from_bytes(start[1:]))))
        if start[0] & _LAST:
            return blocks
        start = file.read(4)
    raise TruncatedError
