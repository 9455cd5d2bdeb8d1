"""EDF, EDF+ and BDF. edfio reads the header. It holds whole files in memory, so samples go record by record."""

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
from .recording import BLOCK_SAMPLES, Channel, Recording, Replacement

_FIXED_HEADER = 256  # bytes, and as many again for each signal
_RECORD_COUNT, _SIGNAL_COUNT = slice(236, 244), slice(252, 256)
_BOOKKEEPING = re.compile(r"status|trigger|trig\b|marker|event|stim|sti\b|counter", re.IGNORECASE)


class EdfFile(Recording):
    """Gaps in an EDF+D file are closed up: its records are read as one stream."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            declared = self._read_header()
        except (ValueError, IndexError, ZeroDivisionError, OverflowError) as error:
            raise AdaptiveError(f"{path} is not EDF or BDF, or its header is damaged.") from error
        self._records = (path.stat().st_size - self._header_bytes) // self._record_bytes
        if self._records < declared:
            raise AdaptiveError(
                f"{path} is truncated: it holds {self._records} of {declared} records, so copy it again."
            )
        self._records = self._records if declared < 0 else declared  # -1: the recorder never came back to say
        if self._records <= 0 or not self._signals:
            raise AdaptiveError(f"{path} holds no samples.")
        self.channels = [
            Channel(
                signal.label,
                signal.sampling_frequency,
                self._records * signal.samples_per_data_record,
                not _BOOKKEEPING.match(signal.label),
            )
            for signal in self._signals
        ]

    def _read_header(self) -> int:
        """Returns the declared number of records."""
        with self.path.open("rb") as file:
            header = file.read(_FIXED_HEADER)
            count = int(header[_SIGNAL_COUNT])
            header += file.read(_FIXED_HEADER * max(0, count))
        self._header_bytes, self._width = _FIXED_HEADER * (count + 1), 3 if header[0] == 0xFF else 2
        with warnings.catch_warnings(action="ignore"):  # it misses the records, which it was not given
            read: Any = edfio.read_bdf if self._width == 3 else edfio.read_edf
            parsed = read(header, header_encoding="latin-1")
        sizes = [signal.samples_per_data_record * self._width for signal in parsed._signals]  # with annotations
        if len(header) < self._header_bytes or min(sizes) <= 0:
            raise ValueError("no samples")
        starts = dict(zip(map(id, parsed._signals), np.cumsum([0, *sizes]).tolist(), strict=False))
        self._signals, self._record_bytes = parsed.signals, sum(sizes)
        self._starts = [starts[id(signal)] for signal in self._signals]
        self._scales = [_scale(signal) for signal in self._signals]
        return int(header[_RECORD_COUNT])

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
