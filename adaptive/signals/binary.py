"""Binary with no header, as Neuropixels and Open Ephys record it: frame after frame of one type of number."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count
from ..samples import MAX_CHANNELS, as_samples
from .blocks import merged
from .markers import stepping
from .recording import BLOCK_SAMPLES, Channel, Recording, Replacement

BINARY_SUFFIXES = (".bin", ".dat", ".raw", ".lfp", ".eeg")


class BinaryFile(Recording):
    def __init__(self, path: Path, channel_count: int | None, dtype: str | None) -> None:
        if channel_count is None or dtype is None:
            raise AdaptiveError(
                f"{path} has no header: say what it holds, as in --channel-count 385 --dtype int16 --rate 30000."
            )
        require_count("--channel-count", channel_count, MAX_CHANNELS)
        self.path, self._dtype, self._width = path, _number_type(dtype), channel_count
        frames, spare = divmod(path.stat().st_size, channel_count * self._dtype.itemsize)
        if spare:
            raise AdaptiveError(
                f"{path} ends in the middle of a frame of {channel_count} {dtype}: "
                "check --channel-count, which includes any sync channel, and --dtype."
            )
        markers = stepping(range(channel_count), (block.T.__getitem__ for block in self._stored()))
        self.channels = [Channel(f"channel {n + 1}", None, frames, n not in markers) for n in range(channel_count)]

    def _stored(self) -> Iterator[Array]:
        with self.path.open("rb") as file:
            while len(block := np.fromfile(file, self._dtype, BLOCK_SAMPLES // self._width * self._width)):
                yield block.reshape(-1, self._width)

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        return (as_samples(self.label, block.take(columns, axis=1)) for block in self._stored())

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() in (self.path.suffix.lower(), *BINARY_SUFFIXES)

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        return write_frames(draft, merged(self.read(range(self._width)), *replacements[0]), self._dtype)


def write_frames(draft: Path, blocks: Iterable[Array], dtype: np.dtype[Any]) -> int:
    """Returns the samples clipped."""
    clipped = 0
    with draft.open("wb") as file:
        for block in blocks:
            stored, count = as_stored(block, dtype)
            file.write(stored.data)
            clipped += count
    return clipped


def as_stored(block: Array, dtype: np.dtype[Any]) -> tuple[Array, int]:
    """The nearest numbers of a type, frame after frame, and how many were out of its range."""
    if dtype.kind == "f":
        return np.ascontiguousarray(block, dtype), 0
    whole = np.rint(block)
    kept = whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.ascontiguousarray(kept, dtype), int(np.count_nonzero(kept != whole))


def _number_type(name: str) -> np.dtype[Any]:
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.str[1:] not in ("i1", "i2", "i4", "u1", "u2", "u4", "f4", "f8") or name in ("int", "float"):
        raise AdaptiveError(f"--dtype is int8 to int32, uint8 to uint32, float32, float64, or as in >i2, not {name!r}.")
    return dtype
