"""PhysioNet's WFDB: a header, files of samples, and a file for each annotator."""

import glob
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ...samples import require_channels
from ..blocks import Queue
from ..markers import is_bookkeeping, stepping
from ..recording import BLOCK_SAMPLES, Channel, NoSignalError, Recording, Replacement
from . import header_of, reading, writing

_BITS = {"80": 8, "212": 12, "16": 16, "24": 24, "32": 32}  # of the formats that can be written a piece at a time
_SUBSTITUTES = {"8": "32", "524": "24"}  # all others fit in 16 bits
_ANNOTATIONS_END = b"\0\0"


class WfdbFile(Recording):
    """A record of several segments is read, and written, as one."""

    has_parts = True

    def __init__(self, path: Path) -> None:
        self.path, self._name = path, str(path.absolute().with_suffix(""))
        header = wfdb.rdheader(self._name, rd_segments=True)
        if not header.n_sig or header.sig_len == 0:
            raise NoSignalError(f"{path} describes no samples: name a record that has some.")
        require_channels(str(path), header.n_sig)
        self._segments = [segment for segment in getattr(header, "segments", [header]) if segment]
        self._frames = header.sig_len or self._signals(0, None).n_frames
        self._widths = list(self._signals(0, 1).samples_per_frame)
        self._step = max(2, 4 * BLOCK_SAMPLES // sum(self._widths) // 2 * 2)  # format 212 packs samples in pairs
        files = {name for each in self._segments for name in (f"{each.record_name}.hea", *each.file_name)}
        self.parts = [path.parent / name for name in sorted(files - {"~", path.name}) if (path.parent / name).exists()]
        self._annotations = self._annotation_files()
        self.parts += self._annotations
        markers = stepping(range(header.n_sig), (piece.__getitem__ for piece in self._pieces()))
        names = [name or f"channel {n + 1}" for n, name in enumerate(self._segments[0].sig_name)]
        self.channels = [
            Channel(name, header.fs * width, self._frames * width, n not in markers and not is_bookkeeping(name))
            for n, (name, width) in enumerate(zip(names, self._widths, strict=True))
        ]

    def _annotation_files(self) -> list[Path]:
        """No header lists them. They have the record's name, and any suffix."""
        from ..inputs import is_recording

        return [
            file
            for file in sorted(self.path.parent.glob(f"{glob.escape(self.path.stem)}.*"))
            if file.stem == self.path.stem and file.is_file() and file not in self.parts and not is_recording(file)
            if header_of(file) in (None, self.path) and _ending(file) == _ANNOTATIONS_END
        ]

    def _signals(self, start: int, stop: int | None) -> Any:
        with reading(self.path):
            return wfdb.read_record(
                self._name, layout="expanded", start=start, stop=stop, signal_alignment="raw"
            ).signals

    def _pieces(self) -> Iterator[list[Array]]:
        """Each channel's next samples, in physical units, with NaN for those that are invalid."""
        for start in range(0, self._frames, self._step):
            yield list(self._signals(start, min(start + self._step, self._frames)).values)

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        return (np.column_stack([piece[column] for column in columns]) for piece in self._pieces())

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix == ".hea"

    def parts_of_copy(self, path: Path) -> list[Path]:
        return [path.with_suffix(suffix) for suffix in (".dat", *(file.suffix for file in self._annotations))]

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII):
            raise AdaptiveError(f"Cannot write {path}: name a WFDB record with letters, digits, - and _ alone.")
        samples, *annotations = self.parts_of_copy(draft)
        for source, copy in zip(self._annotations, annotations, strict=True):
            shutil.copyfile(source, copy)
        header, queues = self._header(samples), [(columns, Queue(blocks)) for columns, blocks in replacements]
        limit, clipped = 2 ** (_BITS[header.fmt[0]] - 1) - 1, 0
        with writing(path), samples.open("wb") as file, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
            for piece in self._pieces():
                for columns, cleaned in queues:
                    for column, new in zip(columns, cleaned.take(len(piece[columns[0]])).T, strict=True):
                        piece[column] = new
                for n, physical in enumerate(piece):
                    whole = np.rint(physical * header.adc_gain[n] + header.baseline[n])
                    clipped += int(np.count_nonzero(abs(whole) > limit))
                    piece[n] = np.nan_to_num(whole.clip(-limit, limit), nan=-limit - 1).astype(np.int64)
                    header.checksum[n] = (header.checksum[n] + int(piece[n].sum()) + 2**15) % 2**16 - 2**15
                header.init_value = header.init_value or [int(digital[0]) for digital in piece]
                file.write(_encoded(piece, header, Path(scratch)))
            header.wrheader(str(draft.parent), expanded=max(self._widths) > 1)
        for _, cleaned in queues:
            cleaned.up_to(1)  # lets the source finish
        return clipped

    def _header(self, samples: Path) -> Any:
        """That of a copy, but for its first values and checksums."""
        whole, first = wfdb.rdheader(self._name), self._segments[0]
        count, filled = whole.n_sig, [each for each in self._segments if each.sig_len != 0]
        scales = [_scales(filled, first.sig_name[n]) if len(self._segments) > 1 else None for n in range(count)]
        formats = {fmt if fmt in _BITS else _SUBSTITUTES.get(fmt, "16") for each in filled for fmt in each.fmt}
        if any(scale and len(scale) > 1 for scale in scales):
            formats = {"32"}  # room for every segment's range at the finest one's gain
        gains, baselines = zip(
            *(max(scale) if scale else (first.adc_gain[n], first.baseline[n]) for n, scale in enumerate(scales)),
            strict=True,
        )
        fmt = max(formats, key=_BITS.__getitem__)
        kept = ("fs", "counter_freq", "base_counter", "base_time", "base_date", "comments")
        return wfdb.Record(
            **{field: getattr(whole, field) for field in kept},
            **{field: getattr(first, field) for field in ("sig_name", "units", "skew")},
            record_name=samples.stem,
            n_sig=count,
            sig_len=self._frames,
            file_name=[samples.name] * count,
            fmt=[fmt] * count,
            samps_per_frame=self._widths,
            adc_gain=list(gains),
            baseline=list(baselines),
            adc_res=[bits or _BITS[fmt] for bits in first.adc_res],
            adc_zero=[zero or 0 for zero in first.adc_zero],
            checksum=[0] * count,
            block_size=[0] * count,
        )


def _scales(segments: list[Any], name: str) -> set[tuple[float, int]]:
    """The gains and baselines that a channel has in the segments."""
    return {
        (gain, baseline)
        for each in segments
        for other, gain, baseline in zip(each.sig_name, each.adc_gain, each.baseline, strict=True)
        if other == name
    }


def _encoded(digital: list[Array], header: Any, scratch: Path) -> bytes:
    """The library writes only whole records, so each piece is one."""
    wfdb.wrsamp(
        "piece",
        header.fs,
        ["NU"] * len(digital),
        [str(n) for n in range(len(digital))],
        e_d_signal=digital,
        samps_per_frame=header.samps_per_frame,
        fmt=header.fmt,
        adc_gain=[1.0] * len(digital),
        baseline=[0] * len(digital),
        write_dir=str(scratch),
    )
    return (scratch / "piece.dat").read_bytes()


def _ending(file: Path) -> bytes:
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - len(_ANNOTATIONS_END)))
        return opened.read()
