"""Ogg (RFC 3533): pages of one or more streams in a row, each from a page marked first to a page marked last."""

import io
import struct
from typing import BinaryIO

import numpy as np
import soundfile

from .formats import USUAL_SPEAKERS
from .layout import Layout, Metadata, Part, TruncatedError
from .splice import bytes_at, search, size_of

_PAGE = struct.Struct("<4sxB8xI8xB")  # the signature, the flags, the stream's number and the count of segments
_FIRST, _LAST = 2, 4
_LEVELS = (0.3, 0.2, 0.1, 0.0)  # of compression. libsndfile's own choice is audibly lossy.
# The place in the stream of each channel of a WAV file (Vorbis I, section 4.3.9; Opus takes it over).
ORDERS = {
    3: (0, 2, 1),
    5: (0, 2, 1, 3, 4),
    6: (0, 2, 1, 5, 3, 4),
    7: (0, 2, 1, 6, 5, 3, 4),
    8: (0, 2, 1, 7, 5, 6, 3, 4),
}


def survey(file: BinaryIO, place: int) -> Layout:
    """Each link of the chain."""
    links: list[range] = []
    end, start, unfinished = size_of(file), place, set[int]()
    packet = _first_packet(file, place)
    while place < end:
        header = bytes_at(file, place, _PAGE.size)
        if len(header) < _PAGE.size or not header.startswith(b"OggS"):  # a tag, or an editor's padding
            if header.startswith(b"OggS"):
                raise TruncatedError
            place = search(file, b"OggS", place)
            start = start if unfinished else place
            continue
        _, flags, stream, segments = _PAGE.unpack(header)
        place += _PAGE.size + segments + sum(file.read(segments))
        if flags & _FIRST:
            unfinished.add(stream)
        elif stream not in unfinished and links:  # some encoders mark several pages as the last
            start = links.pop().start
        if flags & _LAST:
            unfinished.discard(stream)
        if not unfinished:
            links.append(range(start, place))
            start = place
        if place > end:
            raise TruncatedError
    if unfinished or not links:
        raise TruncatedError
    is_surround = packet.startswith(b"\1vorbis") or (packet.startswith(b"OpusHead") and packet[18] == 1)
    channels = packet[9 if packet.startswith(b"OpusHead") else 11] if is_surround else 0
    metadata = Metadata(speakers=USUAL_SPEAKERS.get(channels), bit_rate=_nominal_rate(packet))
    return Layout([Part([link]) for link in links], metadata, ORDERS.get(channels))


def _first_packet(file: BinaryIO, place: int) -> bytes:
    segments = int.from_bytes(bytes_at(file, place + _PAGE.size - 1, 1))
    return bytes_at(file, place + _PAGE.size + segments, 30).ljust(30, b"\0")


def _nominal_rate(packet: bytes) -> int | None:
    """The bits a second for which a Vorbis stream's quality stands."""
    return max(0, int.from_bytes(packet[20:24], "little", signed=True)) if packet.startswith(b"\1vorbis") else None


def compression_level(subtype: str, bit_rate: float | None, rate: int, channels: int) -> float:
    """libsndfile's setting for a high quality, or for a higher one if the bit rate asks for that."""
    if subtype == "OPUS":  # from 256 down to 6 kb/s a channel
        return min(_LEVELS[0], max(0, (256e3 - (bit_rate or 0) / channels) / 250e3))
    for level in _LEVELS[:-1] if bit_rate else ():
        soundfile.write(trial := io.BytesIO(), np.zeros((1, channels)), rate, format="OGG", compression_level=level)
        if (_nominal_rate(_first_packet(trial, 0)) or np.inf) >= (bit_rate or 0):
            return level
    return _LEVELS[-1 if bit_rate else 0]
