"""NumPy's .npy files, mapped one block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..samples import as_samples, require_channels
from .blocks import merged
from .recording import BLOCK_SAMPLES, Channel, Recording, Replacement


class NpyFile(Recording):
    """A real or complex array of one or two axes, of which the longer is time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            array = npy_format.open_memmap(path, "r")
        except (ValueError, EOFError, SyntaxError) as error:
            raise AdaptiveError(
                f"{path} is not a whole .npy file of numbers: save it again with numpy.save."
            ) from error
        if array.dtype.kind not in "biufc" or array.ndim not in (1, 2) or array.size == 0:
            raise AdaptiveError(f"{path} holds {array.dtype} of shape {array.shape}, not samples on one or two axes.")
        self._shape, self._dtype = array.shape, as_samples("", array[:0]).dtype
        self.is_complex = array.dtype.kind == "c"
        self._frames, width = _by_time(array).shape
        require_channels(str(path), width)
        self.channels = [Channel(f"channel {n + 1}", None, self._frames) for n in range(width)]

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        step = max(1, BLOCK_SAMPLES // len(self.channels))
        for start in range(0, self._frames, step):  # mapped anew each time, so that what was read leaves memory
            yield np.array(_by_time(npy_format.open_memmap(self.path, "r"))[start : start + step, columns], self._dtype)

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == ".npy"

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        turned = self._shape[0] != self._frames
        blocks = merged(self.read(range(len(self.channels))), *replacements[0])
        write_npy(draft, blocks, len(self.channels), flat=len(self._shape) == 1, turned=turned)
        return 0


def write_npy(draft: Path, blocks: Iterable[Array], channels: int, *, flat: bool, turned: bool = False) -> None:
    """Write blocks as one array: of one axis if `flat`, and [channels, frames] if `turned`."""
    frames, dtype = 0, np.dtype(np.float64)

    def header() -> dict[str, object]:
        shape = (frames,) if flat else (channels, frames) if turned else (frames, channels)
        return {"descr": dtype.str, "fortran_order": turned, "shape": shape}

    with draft.open("wb") as file:
        npy_format.write_array_header_1_0(file, header())  # NumPy leaves room for the length to grow
        for block in blocks:
            dtype = dtype if frames else block.dtype
            frames += len(block)
            file.write(block.astype(dtype, copy=False).tobytes())
        file.seek(0)
        npy_format.write_array_header_1_0(file, header())


def _by_time(array: Array) -> Array:
    table = array.reshape(len(array), -1)
    return table if len(table) >= table.shape[1] else table.T
