"""Audio formats, by the names that libsndfile gives them."""

import os
from pathlib import Path

import soundfile

from ..recording import PIPE

PCM_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
FLOAT_BITS = {"FLOAT": 32, "DOUBLE": 64}
_SUFFIXES = {"aif": "AIFF", "aifc": "AIFF", "oga": "OGG", "opus": "OGG", "snd": "AU", "wave": "WAV", "sph": "NIST"}
WAV_FORMATS = ("WAV", "WAVEX", "RF64")
BINARY = getattr(os, "O_BINARY", 0)


def format_of(path: Path) -> str | None:
    """The audio format that a file's name asks for, if any."""
    suffix = path.suffix.lower().removeprefix(".")
    name = "WAV" if path == PIPE else _SUFFIXES.get(suffix, suffix.upper())
    return name if name in soundfile.available_formats() and name != "RAW" else None
