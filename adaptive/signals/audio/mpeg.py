"""MPEG audio (ISO/IEC 11172-3 and 13818-3): a run of frames, with tags before and after it.

Nothing need state its length, and what does is wrong once two files are joined. So the frames are counted.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from .layout import Chunk, Layout, Metadata, Part, TruncatedError
from .splice import Piece, bytes_at, search

_KILOBITS = {  # by (is MPEG-1, layer), for the indices from 1
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    **dict.fromkeys([(False, 2), (False, 3)], (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)),
}
SYNC = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
_LONGEST_FRAME = 2881  # bytes
_LAME_HEADER = 192  # bytes that a frame must have to state the encoder's delay, without which the sound comes late
_FRAMES_TO_SYNC = 3  # in a row, which a picture in a tag does not imitate
_LOOK = 42  # bytes of a frame that reach past the mark of a Xing or VBRI header
_ID3_NAMES = {
    "title": b"TIT2",
    "artist": b"TPE1",
    "album": b"TALB",
    "date": b"TDRC",
    "genre": b"TCON",
    "tracknumber": b"TRCK",
    "copyright": b"TCOP",
    "comment": b"COMM",
}


class _Frame(NamedTuple):
    size: int  # bytes
    kilobits: int
    samples: int
    kind: tuple[int, int, bool]  # the rate, the layer and whether it is mono, which hold throughout a stream
    side_end: int  # where its audio data, or a Xing header, begin


@dataclass
class _Stream:
    first: _Frame
    xing: range = range(0)  # a first frame that holds no sound, but the count of frames and the encoder's delay
    stated: int = 0  # frames
    count: int = 0
    runs: list[range] = field(default_factory=list)

    def add(self, start: int, stop: int) -> None:
        if self.runs and self.runs[-1].stop == start:
            start = self.runs.pop().start
        self.runs.append(range(start, stop))
        self.count += 1

    def part(self) -> Part:
        if self.count < self.stated - 1:  # encoders differ on whether the header counts itself
            raise TruncatedError
        if self.xing and abs(self.count - self.stated) <= 1:
            return Part([self.xing, *self.runs])
        # The decoder stops at a length that it guesses from the size. Zeros, never reached, keep that from being short.
        return Part([*self.runs, self.count * _LONGEST_FRAME], self.count * self.first.samples)


def survey(file: BinaryIO, span: range) -> Layout | None:
    """The streams in these bytes. None if there are no frames of a standard bit rate."""
    streams: list[_Stream] = []
    total = squares = 0
    for place, frame, look in _frames(file, span):
        is_xing, is_vbri = look[frame.side_end : frame.side_end + 4] in (b"Xing", b"Info"), look[36:40] == b"VBRI"
        if is_xing or is_vbri or not streams or streams[-1].first.kind != frame.kind:
            streams.append(_Stream(frame))
        if is_xing:
            fields = bytes_at(file, place + frame.side_end + 4, 8).ljust(8, b"\0")
            streams[-1].xing, streams[-1].stated = range(place, place + frame.size), int.from_bytes(fields[4:])
            streams[-1].stated *= fields[3] & 1  # the flag that the count is there
        elif is_vbri:
            streams[-1].stated = int.from_bytes(bytes_at(file, place + 50, 4))
        else:
            streams[-1].add(place, place + frame.size)
            total, squares = total + frame.kilobits, squares + frame.kilobits**2
    parts = [stream.part() for stream in streams if stream.count or stream.stated]
    if not total:
        return None
    # Each frame weighs by its size, so that pauses do not lower the rate at which the sound is written again.
    metadata = Metadata(container="MP3", bit_rate=1000 * squares / total)
    start = min(span.stop, after_id3(file, span.start))
    end = max(stream.runs[-1].stop for stream in streams if stream.runs)
    metadata.before = [Chunk(b"", bytes_at(file, span.start, start - span.start))]
    if (tag := search(file, rb"APETAGEX|LYRICSBEGIN|ID3[\2-\4]|TAG", end)) < span.stop:
        metadata.after = [Chunk(b"", bytes_at(file, tag, span.stop - tag))]
    # libsndfile reads ID3v2 from before the sound, and ID3v1 from the last 128 bytes.
    old_tags: list[Piece] = [body[-128:] for _, body in metadata.after if body[-128:].startswith(b"TAG")]
    parts[0] = parts[0]._replace(pieces=[range(span.start, start), *parts[0].pieces, *old_tags])
    return Layout(parts, metadata)


def _frames(file: BinaryIO, span: range) -> Iterator[tuple[int, _Frame, bytes]]:
    """Each whole frame's place, header and first bytes. What lies between them is skipped."""
    place, kind = span.start, None
    while place < span.stop:
        look = bytes_at(file, place, _LOOK)
        frame = _frame(look[:4])
        if frame and (frame.kind == kind or _starts_stream(file, place, frame, span)):
            if place + frame.size > span.stop:
                return
            yield place, frame, look
            place, kind = place + frame.size, frame.kind
        elif (skipped := after_id3(file, place)) > place:
            place, kind = skipped, None
        else:
            place, kind = search(file, SYNC.pattern + b"|ID3", place + 1), None


def _starts_stream(file: BinaryIO, place: int, first: _Frame, span: range) -> bool:
    for _ in range(_FRAMES_TO_SYNC):
        frame = _frame(bytes_at(file, place, 4))
        if frame is None or frame.kind != first.kind:
            return False
        if (place := place + frame.size) == span.stop:
            break
    return True


@functools.lru_cache(1024)
def _frame(header: bytes) -> _Frame | None:
    if len(header) < 4 or not SYNC.match(header):
        return None
    version, layer, index, clock = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3), header[2] >> 4, header[2] >> 2 & 3
    if index in (0, 15) or clock == 3:
        return None
    is_mpeg_1, is_mono, padding = version == 3, header[3] >> 6 == 3, header[2] >> 1 & 1
    rate, kilobits = (44100, 48000, 32000)[clock] // {3: 1, 2: 2, 0: 4}[version], _KILOBITS[is_mpeg_1, layer][index - 1]
    samples, slot = (384, 4) if layer == 1 else (1152 if is_mpeg_1 or layer == 2 else 576, 1)
    size = (125 * kilobits * samples // (rate * slot) + padding) * slot
    side = (17 if is_mono else 32) if is_mpeg_1 else (9 if is_mono else 17)
    return _Frame(size, kilobits, samples, (rate, layer, is_mono), 4 + side)


def after_id3(file: BinaryIO, place: int) -> int:
    """The place after any ID3v2 tags that begin here."""
    while re.fullmatch(rb"ID3[\2-\4]..[\0-\x7f]{4}", header := bytes_at(file, place, 10), re.DOTALL):
        place += 10 + sum(byte << 7 * n for n, byte in enumerate(header[:5:-1])) + (10 if header[5] & 0x10 else 0)
    return place


def id3(tags: dict[str, str]) -> bytes:
    """An ID3v2.4 tag. libsndfile's would declare UTF-8 text to be Latin-1."""

    def sized(body: bytes, flags: bytes = b"") -> bytes:
        return bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0)) + flags + body

    frames = b"".join(
        _ID3_NAMES[name] + sized((b"\3und\0" if name == "comment" else b"\3") + text.encode(), flags=bytes(2))
        for name, text in tags.items()
        if name in _ID3_NAMES
    )
    return b"ID3\4\0\0" + sized(frames) if frames else b""


def compression_level(bit_rate: float, rate: int) -> float:
    """libsndfile's setting for the lowest constant bit rate of Layer III that is no lower, if there is one."""
    choices = _KILOBITS[rate >= 32000, 3][: 8 if rate < 16000 else None]
    bit_rate = max(bit_rate, 8 * _LAME_HEADER * rate / (1152 if rate >= 32000 else 576))
    kilobits = next((choice for choice in choices if 1000 * choice >= bit_rate), choices[-1])
    return max(0, choices[-1] - kilobits - 0.5) / (choices[-1] - choices[0])  # it rounds down
