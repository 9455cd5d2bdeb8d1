"""WAV on standard output."""

import io
import os
import struct
import sys

import soundfile

from ...compiler.arrays import Array
from .formats import FLOAT_BITS, PCM_BITS

_NO_LENGTH = 0xFFFFFFFF


class PipeWriter:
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
    bits = (PCM_BITS | FLOAT_BITS)[subtype]
    frame, whole, data = channels * bits // 8, min(36 + size, _NO_LENGTH), min(size, _NO_LENGTH)
    layout = (16, 3 if subtype in FLOAT_BITS else 1, channels, rate, rate * frame, frame, bits)
    return struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", whole, b"WAVE", b"fmt ", *layout, b"data", data)
