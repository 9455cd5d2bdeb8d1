"""Raw IQ, as software radios record it: one channel of complex float32, with no header and so no rate."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from .recording import BLOCK_SAMPLES, Channel, Recording, Replacement

IQ_SUFFIXES = (".cf32", ".fc32", ".cfile")
_SAMPLE = np.dtype("<c8")


class IqFile(Recording):
    is_complex = True

    def __init__(self, path: Path) -> None:
        frames, spare = divmod(path.stat().st_size, _SAMPLE.itemsize)
        if spare:
            raise AdaptiveError(f"{path} is truncated, or is not pairs of float32: it ends in the middle of a sample.")
        self.path, self.channels = path, [Channel("channel 1", None, frames)]

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        with self.path.open("rb") as file:
            while len(block := np.fromfile(file, _SAMPLE, BLOCK_SAMPLES)):
                yield block[:, None][:, columns]

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() in IQ_SUFFIXES

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        write_iq(draft, path, replacements[0].blocks, 1)
        return 0


def write_iq(draft: Path, path: Path, blocks: Iterable[Array], channels: int) -> None:
    if channels != 1:
        raise AdaptiveError(f"{path} can hold one channel, not {channels}: name it .npy.")
    with draft.open("wb") as file:
        for block in blocks:
            file.write(block.astype(_SAMPLE, copy=False).tobytes())
