"""Writing audio: the choice of an encoding, and libsndfile's encoders."""

import contextlib
import dataclasses
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..recording import PIPE
from . import chunks, flac, mpeg, ogg
from .formats import BITS, FLOAT_BITS, PCM_BITS, WAV_FORMATS, format_of, native_name, require_media
from .layout import Metadata
from .sound import Sound
from .wav import LARGEST_RIFF, WavWriter

_MP3_LEVEL = 0.2  # of compression, from 0 to 1. libsndfile's own choice is audibly lossy.
_WRITE_FRAMES = 2**14  # the Vorbis encoder overflows its stack on long writes
_MOST_FRAME_BYTES = 2**16 - 1  # in WAV


def write_audio(
    draft: Path,
    path: Path,
    blocks: Iterable[Array],
    rate: float,
    channels: int,
    frames: int | None,
    like: Sound | None = None,
) -> int:
    """Write to `draft` in the format that `path` names, as `like` a source as it can. Returns the samples clipped."""
    if not 1 <= rate < 2**31 or abs(rate - round(rate)) > 1e-6 * rate:
        raise AdaptiveError(f"Audio needs a whole number of samples a second, not {rate:g}: name {path} .csv or .npy.")
    rate, metadata, clipped = round(rate), _metadata(like, channels), 0
    container, subtype = _encoding(path, channels, frames, like)

    def samples() -> Iterator[Array]:
        nonlocal clipped
        for block in filter(len, blocks):
            quantised, over = _quantised(block, subtype, path)
            clipped += over
            yield quantised

    if container == "MEDIA":
        require_media(str(path))
        from .media_writer import write_media

        write_media(draft, path, samples(), rate, channels, metadata, like)
    elif path == PIPE:
        WavWriter(rate, channels, subtype, metadata).to_stream(sys.stdout.buffer, samples())
    elif container in WAV_FORMATS and subtype in BITS and channels * BITS[subtype] // 8 <= _MOST_FRAME_BYTES:
        with draft.open("r+b") as file:
            writer = WavWriter(rate, channels, subtype, metadata)
            writer.to_file(file, samples(), frames, as_rf64=path.suffix.lower() == ".rf64")
    else:
        _encode(draft, path, samples(), rate, channels, (container, subtype), metadata)
        _restore(draft, container, metadata)
    return clipped


def _metadata(like: Sound | None, channels: int) -> Metadata:
    if like is None or channels == len(like.channels):
        return like.metadata if like else Metadata()
    before, after = (
        [chunk for chunk in kept if chunk.name.lower() not in (b"chan", b"chna")]  # they describe other channels
        for kept in (like.metadata.before, like.metadata.after)
    )
    return dataclasses.replace(like.metadata, before=before, after=after, speakers=None, is_ambisonic=False)


def _encoding(path: Path, channels: int, frames: int | None, like: Sound | None) -> tuple[str, str]:
    container = format_of(path)
    if like and (container is None or (container == "WAV" and like.format in WAV_FORMATS)):
        container = like.format
    assert container is not None
    if container == "MEDIA":
        return container, "CODEC"
    wanted = {".opus": ["OPUS"], ".mp3": ["MPEG_LAYER_III"]}.get(path.suffix.lower(), [])
    exact = like is not None and like.subtype in BITS
    if like and (exact or (container == like.format != "MP3" and path != PIPE)):
        wanted += [like.subtype, *(["PCM_16"] if PCM_BITS.get(like.subtype) == 8 else [])]
    wanted += ["PCM_16"] if like and not exact else ["FLOAT", "PCM_24"]
    subtype = next((name for name in wanted if soundfile.check_format(container, name)), None)
    subtype = subtype or soundfile.default_subtype(container)
    if (frames or 0) * channels * BITS.get(subtype, 8) // 8 > LARGEST_RIFF:
        if container in WAV_FORMATS and soundfile.check_format("RF64", subtype):
            return "RF64", subtype
        if container in (*WAV_FORMATS, "AIFF"):
            raise _too_large(path)
    return container, subtype


def _too_large(path: Path) -> AdaptiveError:
    return AdaptiveError(f"{path} would pass the 4 GiB that its format allows: name it .w64, .caf or .flac.")


def _encode(
    draft: Path,
    path: Path,
    blocks: Iterable[Array],
    rate: int,
    channels: int,
    encoding: tuple[str, str],
    metadata: Metadata,
) -> None:
    (container, subtype), level, mode = encoding, None, None
    order = np.argsort(ogg.ORDERS[channels]) if container == "OGG" and channels in ogg.ORDERS else slice(None)
    try:
        if container == "OGG":
            level = ogg.compression_level(subtype, metadata.bit_rate, rate, channels)
        elif container == "MP3" and metadata.bit_rate:
            level, mode = mpeg.compression_level(metadata.bit_rate, rate), "CONSTANT"
        elif container == "MP3":
            level = _MP3_LEVEL
        file = soundfile.SoundFile(
            native_name(draft),
            "w",
            rate,
            channels,
            subtype,
            None,
            container,
            compression_level=level,
            bitrate_mode=mode,
        )
    except soundfile.LibsndfileError as error:
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {channels} channel(s) at {rate} Hz to {path}: name it .wav.") from error
    try:
        with file:
            for name, text in metadata.tags.items() if container not in ("MP3", metadata.container) else ():
                with contextlib.suppress(soundfile.LibsndfileError):
                    setattr(file, name, text)
            for block in blocks:
                for start in range(0, len(block), _WRITE_FRAMES):
                    file.write(block[start : start + _WRITE_FRAMES, order])
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        _require_room(draft)
        raise AdaptiveError(f"Cannot write {path}.") from error
    _require_room(draft)
    if container in ("WAV", "WAVEX", "AIFF") and draft.stat().st_size > LARGEST_RIFF:
        raise _too_large(path)


def _require_room(draft: Path) -> None:
    """libsndfile hides why a write failed, and its encoders hide that it did. One more write finds out."""
    with draft.open("r+b", buffering=0) as file:
        size = file.seek(0, 2)
        file.write(b"\0")
        file.truncate(size)


def _restore(draft: Path, container: str, metadata: Metadata) -> None:
    """Give a finished file the metadata that libsndfile cannot carry."""
    is_own = container == metadata.container
    with draft.open("r+b") as file:
        if container == "MP3":
            head, tail = (b"".join(body for _, body in kept) for kept in (metadata.before, metadata.after))
            _surround(file, draft, *((head, tail) if is_own else (mpeg.id3(metadata.tags), b"")))
        elif is_own and container == "FLAC":
            _surround(file, draft, flac.header(file, metadata.before), b"")
        elif is_own:
            chunks.append(file, metadata.before + metadata.after)


def _surround(file: BinaryIO, draft: Path, head: bytes, tail: bytes) -> None:
    """Make the file what is left of it from here, between `head` and `tail`."""
    with tempfile.TemporaryFile(dir=draft.parent) as rest:
        shutil.copyfileobj(file, rest)
        rest.seek(0)
        file.seek(0)
        file.write(head)
        shutil.copyfileobj(rest, file)
        file.write(tail)
        file.truncate()


def _quantised(block: Array, subtype: str, path: Path) -> tuple[Array, int]:
    """Integers in the high bits of 16 or 32, or floats within range, and how many were clipped."""
    if subtype in FLOAT_BITS:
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
