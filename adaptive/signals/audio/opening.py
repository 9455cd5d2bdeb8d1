"""The choice of a reader for a file, or for standard input."""

import atexit
import importlib.util
import shutil
import tempfile
from pathlib import Path

import soundfile

from ..recording import PIPE, label_of
from .formats import MEDIA, require_media
from .layout import TruncatedError
from .pipe import StandardInput, WavPipe
from .reader import AudioFile
from .sound import Sound, truncated, unreadable


def open_sound(path: Path) -> Sound:
    if path != PIPE:
        return _open(path, path)
    if stream := WavPipe.open(source := StandardInput()):
        return stream
    folder = tempfile.mkdtemp()  # any other format may need to seek, so it is stored first
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with (copy := Path(folder, "input")).open("wb") as file:
        file.writelines(iter(lambda: source.read(2**20), b""))
    return _open(path, copy)


def _open(path: Path, source: Path) -> Sound:
    label = label_of(path)
    try:
        try:
            return AudioFile(path, source)
        except soundfile.LibsndfileError as error:
            if path.suffix.lower() not in MEDIA and not importlib.util.find_spec("av"):
                raise unreadable(label) from error
        require_media(label)
        from .media_reader import MediaFile

        return MediaFile(path, source)
    except TruncatedError:
        raise truncated(label) from None
