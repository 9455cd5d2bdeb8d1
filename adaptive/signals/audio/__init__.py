"""Audio files and pipes."""

from .formats import format_of
from .reader import AudioFile
from .writer import write_audio

__all__ = ["AudioFile", "format_of", "write_audio"]
