"""Writing audio files."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..recording import PIPE
from .formats import BINARY, FLOAT_BITS, PCM_BITS, WAV_FORMATS, format_of
from .metadata import Metadata
from .pipe import PipeWriter

if TYPE_CHECKING:
    from .reader import AudioFile

_MAX_32_BIT_FILE = 2**32 - 2**20  # bytes of samples, with room for the header
_COMPRESSION = {"OGG": 0.3, "MP3": 0.2}  # from 0 to 1. libsndfile's own choice is audibly lossy.
_WRITE_FRAMES = 2**14  # the Vorbis encoder overflows its stack on long writes
_SET_RF64_AUTO_DOWNGRADE = 0x1210  # libsndfile's command: write plain WAV if the file ends under 4 GiB


def write_audio(
    draft: Path,
    path: Path,
    blocks: Iterable[Array],
    rate: float,
    channels: int,
    frames: int | None,
    like: "AudioFile | None" = None,
) -> int:
    """Write to `draft` in the format that `path` names, as `like` a source as it can. Returns the samples clipped."""
    if not 1 <= rate < 2**31 or abs(rate - round(rate)) > 1e-6 * rate:
        raise AdaptiveError(f"Audio needs a whole number of samples a second, not {rate:g}: name {path} .csv or .npy.")
    container, subtype = _encoding(path, channels, frames, like)
    clipped = 0
    with _writer(draft, path, round(rate), channels, container, subtype, like.metadata if like else None) as file:
        for block in blocks:
            encoded, over = _encoded(block, subtype, path)
            clipped += over
            for start in range(0, len(encoded), _WRITE_FRAMES):
                file.write(encoded[start : start + _WRITE_FRAMES])
    return clipped


def _encoding(path: Path, channels: int, frames: int | None, like: "AudioFile | None") -> tuple[str, str]:
    container = format_of(path)
    if like and (container is None or (container == "WAV" and like.format in WAV_FORMATS)):
        container = like.format
    assert container is not None
    wanted = ["OPUS"] if path.suffix.lower() == ".opus" else []
    exact = like is not None and like.subtype in PCM_BITS | FLOAT_BITS
    if like and (exact or (container == like.format and path != PIPE)):
        wanted += [like.subtype, *(["PCM_16"] if PCM_BITS.get(like.subtype) == 8 else [])]
    wanted += ["PCM_16"] if like and not exact else ["FLOAT", "PCM_24"]
    subtype = next((name for name in wanted if soundfile.check_format(container, name)), None)
    subtype = subtype or soundfile.default_subtype(container)
    size = None if frames is None else frames * channels * (PCM_BITS | FLOAT_BITS).get(subtype, 8) // 8
    if size is None or size > _MAX_32_BIT_FILE:
        if container in WAV_FORMATS and soundfile.check_format("RF64", subtype):
            return "RF64", subtype
        if container in (*WAV_FORMATS, "AIFF") and size is not None:
            raise AdaptiveError(f"{path} would pass the 4 GiB that its format allows: name it .w64, .caf or .flac.")
    return container, subtype


@contextlib.contextmanager
def _writer(
    draft: Path, path: Path, rate: int, channels: int, container: str, subtype: str, metadata: Metadata | None
) -> Iterator[Any]:
    if path == PIPE:
        yield (pipe := PipeWriter(rate, channels, "PCM_U8" if subtype == "PCM_S8" else subtype))
        pipe.state_length()
        return
    try:
        descriptor, level = os.open(draft, os.O_RDWR | BINARY), _COMPRESSION.get(container)
        file = soundfile.SoundFile(descriptor, "w", rate, channels, subtype, format=container, compression_level=level)
    except soundfile.LibsndfileError as error:
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {channels} channel(s) at {rate} Hz to {path}: name it .wav.") from error
    try:
        with file:
            if file.format == "RF64" and path.suffix.lower() != ".rf64":
                soundfile._snd.sf_command(file._file, _SET_RF64_AUTO_DOWNGRADE, soundfile._ffi.NULL, 1)
            if metadata:
                metadata.write(file)
            yield file
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {path}.") from error
    _require_room(draft)


def _require_room(draft: Path) -> None:
    """libsndfile hides why a write failed, and its encoders hide that it did. One more write finds out."""
    with draft.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)


def _encoded(block: Array, subtype: str, path: Path) -> tuple[Array, int]:
    """Samples that libsndfile will store faithfully, and how many were clipped. Left to it, some formats wrap."""
    if subtype in FLOAT_BITS or not block.size:
        return block, 0
    bits = PCM_BITS.get(subtype, 16)
    full_scale = 2.0 ** (bits - 1)
    scaled = (block if bits <= 24 else block.astype(np.float64)) * full_scale
    if subtype in PCM_BITS:
        np.rint(scaled, out=scaled)
    low, high, clipped = scaled.min(), scaled.max(), 0
    if np.isnan(high):
        raise AdaptiveError(f"{path} cannot hold missing samples: name it .csv or .npy.")
    if low < -full_scale or high > full_scale - 1:
        clipped = int(np.count_nonzero((scaled < -full_scale) | (scaled > full_scale - 1)))
        np.clip(scaled, -full_scale, full_scale - 1, out=scaled)
    if subtype not in PCM_BITS:
        return scaled / full_scale, clipped
    width = 16 if bits <= 16 else 32
    whole = scaled.astype(f"int{width}")
    return whole if bits == width else whole << (width - bits), clipped
