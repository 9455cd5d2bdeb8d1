"""Audio formats, by the names that libsndfile gives them, and those that need FFmpeg."""

import importlib.util
import os
from pathlib import Path

import soundfile

from ...errors import AdaptiveError
from ..recording import PIPE

PCM_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
FLOAT_BITS = {"FLOAT": 32, "DOUBLE": 64}
BITS = PCM_BITS | FLOAT_BITS
WAV_FORMATS = ("WAV", "WAVEX", "RF64")
USUAL_SPEAKERS = {3: 0x7, 4: 0x33, 5: 0x37, 6: 0x3F, 7: 0x70F, 8: 0x63F}  # WAV's masks, from 3.0 to 7.1
_SUFFIXES = {"aif": "AIFF", "aifc": "AIFF", "oga": "OGG", "opus": "OGG", "snd": "AU", "wave": "WAV", "sph": "NIST"}
# FFmpeg's muxer for each suffix, and the encoder to use when the input's does not fit there.
MEDIA = {
    ".aac": ("adts", "aac"),
    ".m4a": ("mp4", "aac"),
    ".m4b": ("mp4", "aac"),
    ".m4v": ("mp4", "aac"),
    ".mka": ("matroska", "flac"),
    ".mkv": ("matroska", "flac"),
    ".mov": ("mov", "aac"),
    ".mp2": ("mp2", "mp2"),
    ".mp4": ("mp4", "aac"),
    ".webm": ("webm", "libopus"),
}


def format_of(path: Path) -> str | None:
    """The audio format that a file's name asks for, if any."""
    if path.suffix.lower() in MEDIA:
        return "MEDIA"
    suffix = path.suffix.lower().removeprefix(".")
    name = "WAV" if path == PIPE else _SUFFIXES.get(suffix, suffix.upper())
    return name if name in soundfile.available_formats() and name != "RAW" else None


def native_name(path: str | Path) -> str | bytes:
    """A name as the system spells it. soundfile cannot encode one that is not valid text."""
    return os.fspath(path) if os.name == "nt" else os.fsencode(path)


def require_media(label: str) -> None:
    if not importlib.util.find_spec("av"):
        raise AdaptiveError(
            f"{label} needs PyAV: install this package with its `media` extra, or run `pip install av`."
        )
