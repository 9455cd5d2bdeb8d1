"""A file as the decoder should see it: parts of the real one, with mended bytes between them."""

import bisect
import io
import itertools
import os
import re
from collections.abc import Sequence
from typing import Any, BinaryIO

Piece = range | bytes | int  # those bytes of the file, these bytes, or so many zeros
_WINDOW, _LONGEST_MATCH = 2**16, 16  # bytes


class Splice(io.RawIOBase):
    """Reads as the pieces would, put end to end. It never changes the file."""

    def __init__(self, file: BinaryIO, pieces: Sequence[Piece]) -> None:
        self._file, self._pieces, self._place = file, pieces, 0
        self._starts = [0, *itertools.accumulate(piece if isinstance(piece, int) else len(piece) for piece in pieces)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._starts[-1])[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        index = bisect.bisect_right(self._starts, self._place) - 1
        if index == len(self._pieces):
            return 0
        piece, skip = self._pieces[index], self._place - self._starts[index]
        count = min(len(buffer), self._starts[index + 1] - self._place)
        if isinstance(piece, range):
            found = bytes_at(self._file, piece.start + skip, count)
        else:
            found = bytes(count) if isinstance(piece, int) else piece[skip : skip + count]
        buffer[: len(found)] = found
        self._place += len(found)
        return len(found)


def bytes_at(file: BinaryIO, place: int, count: int) -> bytes:
    """Fewer at the end of the file."""
    file.seek(place)
    return file.read(count)


def search(file: BinaryIO, pattern: bytes, place: int) -> int:
    """The next place at which a short regular expression matches, or the end of the file."""
    while window := bytes_at(file, place, _WINDOW + _LONGEST_MATCH):
        if match := re.search(pattern, window):
            return place + match.start()
        place += _WINDOW
    return size_of(file)


def size_of(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)
