"""A recording that MNE holds as a `Raw`. It is read a block at a time, and MNE writes it as FIF in the same way."""

import logging
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ...samples import require_channels
from ..binary import as_stored
from ..blocks import Queue, merged
from ..markers import stepping
from ..recording import BLOCK_SAMPLES, Channel, Recording, Replacement
from . import lab_format, reading, writing
from .kinds import signal_channels

STORED: dict[str, np.dtype[Any]] = {
    "short": np.dtype("<i2"),
    "int": np.dtype("<i4"),
    "single": np.dtype("<f4"),
    "double": np.dtype("<f8"),
}
_SPLIT_BYTES = 2**31  # FIF's limit for one file
_MOST_BUFFERED = 2**22  # samples
_BIDS_SPLIT = re.compile(r"_split-0*1(?=_[^_]+$)")

_log = logging.getLogger(__name__)


class RawFile(Recording):
    """Samples are in the file's own unit, of which `units` gives each channel's size in SI."""

    has_parts = True

    def __init__(self, path: Path, raw: Any, units: Array | float = 1.0, precision: str = "single") -> None:
        self.path, self.raw, self._precision = path, raw, precision
        names, self._frames = raw.ch_names, int(raw.n_times)
        require_channels(str(path), len(names))
        if not self._frames:
            raise AdaptiveError(f"{path} holds no samples.")
        self._units = np.broadcast_to(units, len(names))
        self.parts = [Path(name) for name in raw.filenames if name and not path.samefile(name)]
        typed = signal_channels(names, raw.get_channel_types())
        signals = set(typed) - stepping(typed, (block.T.__getitem__ for block in self.read(range(len(names)))))
        self.channels = [Channel(name, raw.info["sfreq"], self._frames, n in signals) for n, name in enumerate(names)]

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        step, picks = BLOCK_SAMPLES // len(self._units), np.array(columns)
        for start in range(0, self._frames, step):
            with reading(self.path):  # all channels, since MNE misreads some layouts when picks are out of order
                block = self.raw.get_data(start=start, stop=min(start + step, self._frames), verbose="error")
            yield block.T.take(picks, axis=1) / self._units[picks]

    def cleaned(self, replacements: Sequence[Replacement]) -> Iterator[Array]:
        """All the channels, with some replaced."""
        return merged(self.read(range(len(self.channels))), *replacements[0])

    def can_rewrite(self, path: Path) -> bool:
        return lab_format(path) == "FIF" or path.suffix in (".vhdr", ".set")

    def parts_of_copy(self, path: Path) -> list[Path]:
        if lab_format(path) != "FIF":
            return [path.with_suffix(".eeg"), path.with_suffix(".vmrk")] if path.suffix == ".vhdr" else []
        size = self._frames * len(self.channels) * STORED[self._precision].itemsize
        splits = range(1, math.ceil(1.1 * size / _SPLIT_BYTES))  # each also holds the header
        if _BIDS_SPLIT.search(path.name):
            return [path.with_name(_BIDS_SPLIT.sub(f"_split-{n + 1:02}", path.name)) for n in splits]
        return [path.with_stem(f"{path.stem}-{n}") for n in splits]

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        blocks = Queue(block * self._units for block in self.cleaned(replacements))
        is_fif = lab_format(path) == "FIF"
        with writing(path), mne.use_log_level("error"):
            copy = _StreamedRaw(self.raw, feed := _Feed(blocks, self.raw, self._precision if is_fif else "double"))
            if is_fif:
                self._save(copy, draft)
            else:
                _export(copy, draft, path)
        for _ in blocks:  # lets the source finish
            pass
        return feed.clipped

    def _save(self, copy: Any, draft: Path) -> None:
        seconds = min(self.raw.buffer_size_sec, _MOST_BUFFERED / len(self.channels) / self.raw.info["sfreq"])
        name = _BIDS_SPLIT.sub("", draft.name)  # MNE puts it back
        first, *_ = copy.save(
            draft.with_name(name),
            fmt=self._precision,
            buffer_size_sec=seconds,
            split_size=_SPLIT_BYTES,
            split_naming="neuromag" if name == draft.name else "bids",
        )
        first.replace(draft)


class _Feed:
    """Answers MNE's reads, which never go back, from a stream."""

    def __init__(self, blocks: Queue, raw: Any, precision: str) -> None:
        self._blocks, self._position, self.clipped = blocks, raw.first_samp, 0
        self._dtype, self._steps = STORED[precision], calibrations(raw)

    def __deepcopy__(self, _: object) -> "_Feed":
        return self

    def read(self, start: int, stop: int) -> Array:
        self._blocks.up_to(start - self._position)
        self._position, block = start, self._blocks.peek(stop - start)
        if self._dtype.kind == "f":
            return block
        whole, clipped = as_stored(block / self._steps, self._dtype)
        self.clipped += clipped
        nudged: Array = (whole + 0.25 * np.sign(whole)) * self._steps  # MNE rounds towards zero
        return nudged


class _StreamedRaw(mne.io.BaseRaw):  # type: ignore[misc]
    """Another's channels and annotations, with samples from a feed."""

    def __init__(self, like: Any, feed: _Feed) -> None:
        ends = {"first_samps": [like.first_samp], "last_samps": [like.last_samp]}
        super().__init__(like.info.copy(), filenames=[None], raw_extras=[{"feed": feed}], **ends)
        annotations = like.annotations.copy()
        if annotations.orig_time is None:  # MNE then counts from the first sample when setting, but not when getting
            annotations.onset -= like.first_time
        self.set_annotations(annotations)

    def _read_segment_file(self, data: Array, idx: Iterable[int], fi: int, start: int, stop: int, *_: object) -> None:
        data[:] = self._raw_extras[fi]["feed"].read(start, stop).T[idx]


def _export(copy: Any, draft: Path, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        copy.export(draft)
    if set(copy.get_channel_types()) != {"eeg"}:
        _log.warning(f"Warning: {path} does not hold the channels' types: a .fif file would.")


def calibrations(raw: Any) -> Array:
    """What a stored 1 means in each channel, in SI."""
    return np.array([channel["cal"] * channel["range"] for channel in raw.info["chs"]])


def epochs_refused(path: Path) -> AdaptiveError:
    return AdaptiveError(f"{path} holds epochs: clean the continuous recording, or pass MNE's Epochs from Python.")
