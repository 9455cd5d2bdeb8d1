"""BrainVision: a header, a file of markers and one of samples.

A copy keeps the text of the first two, which holds much that MNE would not write again: impedances, filters, comments
and the types of the markers.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np

from ...errors import AdaptiveError
from ..binary import write_frames
from ..recording import Replacement
from .raw import STORED, RawFile, calibrations

_log = logging.getLogger(__name__)


class BrainVisionFile(RawFile):
    def __init__(self, path: Path) -> None:
        raw = mne.io.read_raw_brainvision(path, verbose="error")
        self._header, self._dtype = path.read_bytes(), STORED[raw.orig_format]
        self._is_text = _value(self._header, "DataFormat") != "BINARY"
        size, frame = raw.filenames[0].stat().st_size, len(raw.ch_names) * self._dtype.itemsize
        if not self._is_text and (size % frame or raw.n_times < int(_value(self._header, "DataPoints") or 0)):
            raise AdaptiveError(f"{raw.filenames[0]} is truncated, or does not belong to {path}: copy it again.")
        super().__init__(path, raw, np.array([channel["range"] for channel in raw.info["chs"]]))
        named = _value(self._header, "MarkerFile")
        places = [path.parent / named, path.with_suffix(".vmrk")] if named else []  # where MNE looks
        self._markers = next((place for place in places if place.is_file()), None)
        if named and not self._markers:
            _log.warning(f"Warning: {path} has no events, since its marker file {named} is missing.")
        self.parts = [*self.parts, *filter(None, [self._markers])]

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        if path.suffix != ".vhdr":
            return super().rewrite(draft, path, replacements)
        samples, markers = self.parts_of_copy(draft)
        header = _with(self._header, DataFile=samples.name, MarkerFile=markers.name if self._markers else "")
        header = _with(header, DataFormat="BINARY", DataOrientation="MULTIPLEXED")
        if self._is_text:
            header = re.sub(
                rb"(?s)\[ASCII Infos].*?(?=\n\[)", b"[Binary Infos]\r\nBinaryFormat=IEEE_FLOAT_32\r", header
            )
        draft.write_bytes(header)
        if self._markers:
            markers.write_bytes(_with(self._markers.read_bytes(), DataFile=samples.name))
        steps = calibrations(self.raw) / self._units
        return write_frames(samples, (block / steps for block in self.cleaned(replacements)), self._dtype)


def _entry(key: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?im)^(%b[ \t]*=[ \t]*)([^\r\n]*)" % key.encode())


def _encoding(text: bytes) -> str:
    return "utf-8" if re.search(rb"(?i)Codepage=UTF-8", text) else "cp1252"


def _value(text: bytes, key: str) -> str:
    entry = _entry(key).search(text)
    return entry[2].decode(_encoding(text), "replace").strip() if entry else ""


def _with(text: bytes, **values: str) -> bytes:
    """The text with some of its entries changed."""
    for key, value in values.items():
        if entry := _entry(key).search(text):
            try:
                text = text[: entry.end(1)] + value.encode(_encoding(text)) + text[entry.end() :]
            except UnicodeEncodeError as error:
                raise AdaptiveError(f"This BrainVision header cannot spell {value}: choose a plainer name.") from error
    return text
