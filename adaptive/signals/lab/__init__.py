"""The formats of EEG, MEG and ECG labs, read by MNE and the formats' own libraries, which the extra `eeg` installs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ...errors import AdaptiveError
from ..recording import Recording

_FORMATS = {".vhdr": "BrainVision", ".set": "EEGLAB", ".fif": "FIF", ".hea": "WFDB", ".xdf": "XDF", ".xdfz": "XDF"}
_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set", ".dat": ".hea .vhdr", ".mat": ".hea", ".atr": ".hea"}


def lab_format(path: Path) -> str | None:
    """The name of the format that a file's name asks for."""
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def header_of(path: Path) -> Path | None:
    """The header beside a file of samples or markers."""
    headers = (path.with_suffix(suffix) for suffix in _HEADERS.get(path.suffix.lower(), "").split())
    return next((header for header in headers if header.is_file()), None)


def open_lab(path: Path, stream: str | None = None) -> Recording:
    with reading(path):
        match lab_format(path):
            case "BrainVision":
                from .brainvision import BrainVisionFile

                return BrainVisionFile(path)
            case "EEGLAB":
                from .eeglab import EeglabFile

                return EeglabFile(path)
            case "FIF":
                from .fif import FifFile

                return FifFile(path)
            case "WFDB":
                from .physionet import WfdbFile

                return WfdbFile(path)
            case _:
                from .xdf import XdfFile

                return XdfFile(path, stream)


def reading(path: Path) -> contextlib.AbstractContextManager[None]:
    return _explained(f"Cannot read {path} as {lab_format(path)}", "check that all its files are there and whole")


def writing(path: Path) -> contextlib.AbstractContextManager[None]:
    return _explained(f"Cannot write {path} as {lab_format(path)}", "choose another name or format")


@contextlib.contextmanager
def _explained(failure: str, remedy: str) -> Iterator[None]:
    """The libraries raise errors of every class at a file that they cannot take."""
    try:
        yield
    except (AdaptiveError, MemoryError):
        raise
    except ImportError as error:
        raise AdaptiveError(f'{failure} without the extra eeg: install it with pip install ".[eeg]".') from error
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise AdaptiveError(f"{failure} ({cause}): {remedy}.") from error
