"""Containers that are a list of chunks: WAV in its four forms, AIFF and CAF.

The size of the chunk of samples is written last, so it is often wrong: stale after a crash, wrapped past 4 GiB,
or a placeholder from a pipe. It is believed only if the file ends there, or goes on with other chunks.
"""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from . import mpeg
from .layout import Chunk, Layout, Metadata, Part, TruncatedError
from .splice import Piece, bytes_at, search, size_of

NO_SIZE = 0xFFFFFFFF
EXTENSIBLE, _MPEG_CODES = 0xFFFE, (0x50, 0x55)  # WAV's codes of formats
AMBISONIC_GUID = bytes.fromhex("00002107d3118644c8c1ca000000")  # after the code
_NAME = re.compile(rb"[\w ][ -~]{3}")
_WELL_KNOWN = re.compile(rb"LIST|[iI][dD]3[ \2-\4]|cue |smpl|bext|iXML|JUNK|_PMX|COMM|MARK|APETAGEX|TAG")
_HEADER_AGAIN = rb"riff\x2e\x91\xcf\x11|caff\0\x01\0\0"  # with which sox ends W64 and CAF on a pipe
# These describe the old samples or their encoding, or fill space.
_OUTDATED = re.compile(
    rb"fmt |fact|ds64|data|PEAK|peak|levl|MD5 |(?i:junk)|PAD |FLLR|COMM|FVER|wave|desc|kuki|pakt|free"
)
_LARGEST_KEPT = 2**26  # bytes of one chunk
_MOST_CHUNKS = 10000
_SECTOR = 4096  # bytes, to which some recorders fill a file with zeros
_TAIL = 2**16  # bytes in which chunks are sought after samples of unknown length


class Dialect(NamedTuple):
    """How a container spells its chunks."""

    container: str
    header: struct.Struct  # a name and a size
    first: int  # the place of the first chunk
    alignment: int = 2
    samples: tuple[bytes, ...] = (b"data",)
    overhead: int = 0  # that a size counts beside the body

    def pack(self, name: bytes, body: bytes) -> bytes:
        return self.header.pack(name, len(body) + self.overhead) + body + bytes(-len(body) % self.alignment)


WAV = Dialect("WAV", struct.Struct("<4sI"), 12)
_DIALECTS = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), WAV),
    b"RIFX": Dialect("RIFX", struct.Struct(">4sI"), 12),
    b"riff": Dialect("W64", struct.Struct("<16sQ"), 40, alignment=8, overhead=24),
    b"FORM": Dialect("AIFF", struct.Struct(">4sI"), 12, samples=(b"SSND", b"BODY")),
    b"caff": Dialect("CAF", struct.Struct(">4sQ"), 8, alignment=1),
}


class _Found(NamedTuple):
    name: bytes
    start: int  # of the body
    size: int  # as declared

    @property
    def stop(self) -> int:
        return self.start + self.size


def dialect_of(signature: bytes) -> Dialect | None:
    return _DIALECTS.get(signature[:4])


def survey(file: BinaryIO, origin: int | None) -> Layout | None:
    """The layout of the container at `origin`, and of any that were joined to it. None if it has no samples' chunk."""
    layouts = []
    while origin is not None and (found := _survey_one(file, origin)):
        layout, origin = found
        layouts.append(layout)
    parts = [part for layout in layouts for part in layout.parts]
    return Layout(parts, layouts[0].metadata) if parts else None


def _survey_one(file: BinaryIO, origin: int) -> tuple[Layout, int | None] | None:
    """A container's layout, and the place of the next."""
    dialect, before = _DIALECTS[bytes_at(file, origin, 4)], []
    for samples in _walk(file, dialect, origin + dialect.first):
        if samples.name[:4] in dialect.samples:
            break
        before.append(samples)
    else:
        return None
    if origin and size_of(file) - samples.start <= 8:  # a last header alone
        return None
    head = _loaded(file, before)
    stop = _end_of_samples(file, dialect, samples.start, declared_size(head, samples.size))
    after, following = [], None
    for chunk in _walk(file, dialect, _next_place(file, dialect, samples._replace(size=stop - samples.start))):
        if dialect_of(chunk.name):
            following = chunk.start - dialect.header.size
            break
        after.append(chunk)
    tail, end = _loaded(file, after), following or size_of(file)
    metadata = described(dialect, head, tail)
    if dialect is WAV and int.from_bytes(dict(head + tail).get(b"fmt ", b"")[:2], "little") in _MPEG_CODES:
        layout = mpeg.survey(file, range(samples.start, stop))
        metadata.bit_rate = layout and layout.metadata.bit_rate
        return layout and (Layout(layout.parts, metadata), following)
    size, pieces = stop - samples.start, list[Piece]([range(origin, end)])
    if size <= 8 and following:  # a header alone
        return Layout([], metadata), following
    if dialect is WAV and (size >= NO_SIZE or b"ds64" in dict(head)):
        kept = b"".join(WAV.pack(*chunk) for chunk in head if chunk.name != b"ds64")
        pieces = [rf64_header(kept, size, 0, end - stop), range(samples.start, end)]
    elif size != samples.size:
        if size >= NO_SIZE and dialect.header.size == WAV.header.size:
            raise TruncatedError
        mended = dialect.header.pack(samples.name, size + dialect.overhead)
        pieces = [range(origin, samples.start - len(mended)), mended, range(samples.start, end)]
    return Layout([Part(pieces)], metadata), following


def declared_size(head: list[Chunk], size: int) -> int:
    """RF64 keeps the size of its samples in a chunk of its own."""
    sizes = dict(head).get(b"ds64")
    return int.from_bytes(sizes[8:16], "little") if sizes and size == NO_SIZE else size


def is_placeholder(size: int) -> bool:
    """Programs that cannot know the size declare about the most that a signed or unsigned field holds."""
    return 0x7F000000 - _SECTOR <= size <= 2**31 + _SECTOR or 2**32 - _TAIL <= size < 2**32 or not 0 <= size < 2**62


def _end_of_samples(file: BinaryIO, dialect: Dialect, start: int, size: int) -> int:
    end = size_of(file)
    if size > end - start + 1 and not is_placeholder(size):  # some count a byte of padding that they never write
        raise TruncatedError
    for stop in range(start + max(0, size), end + 2, 2**32):
        if ends_samples(file, dialect, stop, stop - start):
            return min(stop, end)
    tail = max(start, end - _TAIL)
    for match in _WELL_KNOWN.finditer(bytes_at(file, tail, _TAIL)):
        if any(0 <= end - chunk.stop <= 1 for chunk in _walk(file, dialect, tail + match.start())):
            return tail + match.start()
    return search(file, _HEADER_AGAIN, tail)


def ends_samples(file: BinaryIO, dialect: Dialect, stop: int, size: int) -> bool:
    """Whether what follows `size` bytes of samples, from `stop` on, is chunks, tags or padding."""
    place, end = _next_place(file, dialect, _Found(b"", stop - size, size)), size_of(file)
    rest = bytes_at(file, place, _SECTOR)
    if _WELL_KNOWN.match(rest) or (end - place < _SECTOR and size and not rest.strip(b"\0")):
        return True
    return place >= end or any(
        dialect_of(chunk.name)
        or _WELL_KNOWN.match(bytes_at(file, min(end, _next_place(file, dialect, chunk)), 8))
        or (0 <= end - chunk.stop < _SECTOR and not bytes_at(file, chunk.stop, _SECTOR).strip(b"\0"))
        for chunk in _walk(file, dialect, place)
    )


def _walk(file: BinaryIO, dialect: Dialect, place: int) -> Iterator[_Found]:
    """The chunks from here, for as long as they look like chunks."""
    for _ in range(_MOST_CHUNKS):
        header = bytes_at(file, min(place, size_of(file)), dialect.header.size)
        if len(header) < dialect.header.size or not _NAME.match(header):
            return
        name, size = dialect.header.unpack(header)
        yield (chunk := _Found(name, place + len(header), size - dialect.overhead))
        place = _next_place(file, dialect, chunk)


def _next_place(file: BinaryIO, dialect: Dialect, chunk: _Found) -> int:
    """Past the padding, which some programs leave out."""
    is_unpadded = 0 <= chunk.stop < size_of(file) and re.match(rb"\w[ -~]{3}", bytes_at(file, chunk.stop, 4))
    return max(chunk.start, chunk.stop + (0 if is_unpadded else -chunk.size % dialect.alignment))


def _loaded(file: BinaryIO, chunks: list[_Found]) -> list[Chunk]:
    whole = (chunk for chunk in chunks if 0 <= chunk.size <= _LARGEST_KEPT and chunk.stop <= size_of(file))
    return [Chunk(chunk.name, bytes_at(file, chunk.start, chunk.size)) for chunk in whole]


def described(dialect: Dialect, before: list[Chunk], after: list[Chunk]) -> Metadata:
    """The chunks that a cleaned copy keeps, and WAV's loudspeakers."""
    metadata = Metadata(container=dialect.container)
    metadata.before, metadata.after = ([c for c in chunks if not _OUTDATED.match(c.name)] for chunks in (before, after))
    for name, body in before:
        if name[:4] == b"fmt " and int.from_bytes(body[:2], "little") == EXTENSIBLE:
            metadata.speakers = int.from_bytes(body[20:24], "little")
            metadata.is_ambisonic = body[26:40] == AMBISONIC_GUID
    return metadata


def rf64_header(chunks: bytes, size: int, frames: int, trailing: int) -> bytes:
    """All that precedes `size` bytes of samples, which `trailing` bytes follow (EBU Tech 3306)."""
    whole = 4 + 36 + len(chunks) + 8 + size + trailing
    sizes = WAV.pack(b"ds64", struct.pack("<QQQI", whole, size, frames, 0))
    return WAV.header.pack(b"RF64", NO_SIZE) + b"WAVE" + sizes + chunks + WAV.header.pack(b"data", NO_SIZE)


def append(file: BinaryIO, chunks: list[Chunk]) -> None:
    """Add chunks to a finished container."""
    dialect, end = _DIALECTS[bytes_at(file, 0, 4)], size_of(file)
    file.write(bytes(-end % dialect.alignment) + b"".join(dialect.pack(*chunk) for chunk in chunks))
    if dialect.container != "CAF":  # which alone does not state its whole size
        size = file.tell() - dialect.header.size + dialect.overhead
        name, _ = dialect.header.unpack(bytes_at(file, 0, dialect.header.size))
        file.seek(0)
        file.write(dialect.header.pack(name, size))
