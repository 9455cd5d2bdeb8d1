"""EDF, EDF+ and BDF. edfio reads the header. It holds whole files in memory, so samples go record by record."""

import functools
import math
import re
import shutil
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from .blocks import Queue
from .markers import is_bookkeeping, stepping
from .recording import BLOCK_SAMPLES, Channel, Gap, NoSignalError, Recording, Replacement

_FIXED_HEADER = 256  # bytes, and as many again for each signal
_VARIANT, _RECORD_COUNT, _DURATION, _SIGNAL_COUNT = slice(195, 197), slice(236, 244), slice(244, 252), slice(252, 256)
_LABELS, _RANGES = (0, 16), (104, 136)  # where these fields of the signals begin and end, in bytes for each signal
_ONSET = re.compile(rb"[+-]\d+(?:[.,]\d*)?")


class EdfFile(Recording):
    """The records of an EDF+D file are read as one stream, and `gaps` says where time passed between them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            declared = self._read_header()
        except (ValueError, IndexError, ZeroDivisionError, OverflowError) as error:
            raise AdaptiveError(f"{path} is not EDF or BDF, or its header is damaged.") from error
        # A recorder that stopped abruptly leaves -1 in the header, or the count at which it last wrote that.
        self._records = (path.stat().st_size - self._header_bytes) // self._record_bytes
        if self._records < declared:
            raise AdaptiveError(
                f"{path} is truncated: it holds {self._records} of {declared} records, so copy it again."
            )
        if not self._signals:
            raise NoSignalError(f"{path} holds annotations and no samples: name the recording that they belong to.")
        if self._records <= 0:
            raise AdaptiveError(f"{path} holds no samples.")
        batches = (functools.partial(self._digital, records) for _, records in self._batches(path))
        markers = stepping(range(len(self._signals)), batches)
        self.channels = [
            Channel(
                signal.label,
                signal.sampling_frequency if self._duration else None,
                self._records * signal.samples_per_data_record,
                column not in markers and not is_bookkeeping(signal.label),
            )
            for column, signal in enumerate(self._signals)
        ]

    def _read_header(self) -> int:
        """Returns the declared number of records."""
        with self.path.open("rb") as file:
            header = bytearray(file.read(_FIXED_HEADER))
            count = int(header[_SIGNAL_COUNT])
            header += file.read(_FIXED_HEADER * max(0, count))
        self._header_bytes, self._width = _FIXED_HEADER * (count + 1), 3 if header[0] == 0xFF else 2
        self._is_discontinuous = header[_VARIANT] == b"+D"
        labels, ranges = (slice(*(_FIXED_HEADER + count * place for place in field)) for field in (_LABELS, _RANGES))
        for numbers in _DURATION, ranges:
            header[numbers] = header[numbers].replace(b",", b".")
        if not 0 <= (duration := float(header[_DURATION])) < math.inf:
            raise ValueError("no duration")
        self._duration = duration
        header[_DURATION] = header[_DURATION] if duration else b"1".ljust(8)  # edfio would divide by it
        header[labels] = header[labels].replace(b"DF Annotations", b"DF annotations")  # or edfio would hide them
        with warnings.catch_warnings(action="ignore"):  # it misses the records, which it was not given
            read: Any = edfio.read_bdf if self._width == 3 else edfio.read_edf
            signals = read(bytes(header), header_encoding="latin-1").signals
        sizes = [signal.samples_per_data_record * self._width for signal in signals]
        if len(header) < self._header_bytes or min(sizes) <= 0:
            raise ValueError("no samples")
        self._signals, self._starts, self._annotations, self._record_bytes = [], [], [], 0
        for signal, size in zip(signals, sizes, strict=True):
            if signal.label[1:] == "DF annotations":
                self._annotations.append(slice(self._record_bytes, self._record_bytes + size))
            else:
                self._signals.append(signal)
                self._starts.append(self._record_bytes)
            self._record_bytes += size
        self._scales = [_scale(signal) for signal in self._signals]
        return int(header[_RECORD_COUNT])

    def gaps(self, rate: float | None) -> list[Gap]:
        """Each record's annotations begin with the time at which it starts."""
        if not (self._is_discontinuous and self._annotations and self._duration):
            return []
        stamps = [
            _ONSET.match(record.tobytes())
            for _, records in self._batches(self.path)
            for record in records[:, self._annotations[0]]
        ]
        if not all(stamps):
            raise AdaptiveError(f"{self.path} has gaps, but does not say where: write it as {self.path.suffix}.")
        onsets = np.array([float(stamp[0].replace(b",", b".")) for stamp in stamps if stamp])
        signal = next((each for each in self._signals if each.sampling_frequency == rate), self._signals[0])
        late = (onsets - onsets[0] - self._duration * np.arange(len(onsets))) * signal.sampling_frequency
        lengths = np.diff(np.maximum.accumulate(np.rint(late)), prepend=0)
        return [Gap(int(n) * signal.samples_per_data_record, int(lengths[n])) for n in np.flatnonzero(lengths)]

    def _batches(self, path: Path) -> Iterator[tuple[int, Array]]:
        """Each batch of records, as [records, bytes], after its place in the file."""
        step = max(1, BLOCK_SAMPLES * self._width // self._record_bytes)
        for first in range(0, self._records, step):
            count, place = min(step, self._records - first), self._header_bytes + first * self._record_bytes
            yield place, np.fromfile(path, np.uint8, count * self._record_bytes, offset=place).reshape(count, -1)

    def _bytes_of(self, records: Array, column: int) -> Array:
        """A view of one channel: [records, samples, bytes], low byte first."""
        start, size = self._starts[column], self._signals[column].samples_per_data_record * self._width
        return records[:, start : start + size].reshape(len(records), -1, self._width)

    def _digital(self, records: Array, column: int) -> Array:
        stored = self._bytes_of(records, column)
        high = stored[..., -2:].view("<i2")[..., 0].astype(np.int32)
        return (high if self._width == 2 else high << 8 | stored[..., 0]).ravel()

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        gains, offsets = np.transpose([self._scales[column] for column in columns])
        for _, records in self._batches(self.path):
            yield np.array([self._digital(records, column) for column in columns]).T * gains + offsets

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.path.suffix.lower()

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        shutil.copyfile(self.path, draft)
        clipped = 0
        with draft.open("r+b", buffering=0) as file:
            for columns, blocks in replacements:
                cleaned = Queue(blocks)
                for place, records in self._batches(draft):
                    block = cleaned.take(len(records) * self._signals[columns[0]].samples_per_data_record)
                    clipped += sum(self._store(records, *pair) for pair in zip(columns, block.T, strict=True))
                    file.seek(place)
                    file.write(records.data)
                cleaned.up_to(1)  # lets the source finish
        return clipped

    def _store(self, records: Array, column: int, physical: Array) -> int:
        """Returns the samples clipped."""
        signal, (gain, offset), old = self._signals[column], self._scales[column], self._digital(records, column)
        new, limit = np.rint((physical - offset) / gain), 2 ** (8 * self._width - 1)
        low, high = max(signal.digital_min, -limit), min(signal.digital_max, limit - 1)
        if old.min() < low or old.max() > high:  # the recorder ignored its own range, so the cleaned samples may
            low, high = -limit, limit - 1
        stored = self._bytes_of(records, column)
        whole = np.clip(new, low, high).astype("<i4")
        stored[...] = whole.view(np.uint8).reshape(*stored.shape[:2], 4)[..., : self._width]
        return int(np.count_nonzero(whole != new))


def _scale(signal: Any) -> tuple[float, float]:
    """physical = gain * digital + offset. A channel with an empty range is read as it is stored."""
    physical, digital = signal.physical_max - signal.physical_min, signal.digital_max - signal.digital_min
    if physical == 0 or digital == 0:
        return 1.0, 0.0
    return physical / digital, signal.physical_min - physical / digital * signal.digital_min
