"""FIF, the format of MNE and of MEGIN's MEG systems."""

from pathlib import Path

import mne

from ..recording import NoSignalError
from .raw import RawFile, epochs_refused


class FifFile(RawFile):
    def __init__(self, path: Path) -> None:
        try:
            raw = mne.io.read_raw_fif(path, allow_maxshield="yes", verbose="error")
        except ValueError as error:
            with mne.use_log_level("error"):
                content = mne.what(path)
            if content == "epochs":
                raise epochs_refused(path) from error
            if content not in ("raw", "unknown"):
                raise NoSignalError(f"{path} holds MNE's {content}, and no recording: name the raw file.") from error
            raise
        super().__init__(path, raw, precision=raw.orig_format)

    @property
    def own_suffix(self) -> str:
        return ".fif"
