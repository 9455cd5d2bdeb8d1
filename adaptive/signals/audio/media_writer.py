"""Writing MP4, QuickTime, Matroska and AAC. Only the cleaned sound is encoded: all other tracks are copied."""

import bisect
import contextlib
import heapq
import io
import logging
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..blocks import Queue
from .formats import MEDIA, USUAL_SPEAKERS
from .layout import Metadata
from .media_reader import TAGS, MediaFile, url
from .sound import Sound

_ENCODERS = {"opus": "libopus", "vorbis": "libopus"}  # PyAV comes without libvorbis
_KEPT_CODECS = ("aac", "ac3", "alac", "eac3", "flac", "mp2", "opus", "pcm_", "vorbis")
_SOUND_ONLY = (".aac", ".m4a", ".m4b", ".mka", ".mp2")
_BRANDS = {".m4a": "M4A ", ".m4b": "M4B ", ".m4v": "M4V "}
_UNMARKED_DELAYS = {".aac": 1024, ".mp2": 481}  # frames that the encoder adds, and the format cannot tell a player
_LEAST_BITS, _USUAL_BITS, _MOST_BITS = 64_000, 96_000, 256_000  # a second, for each channel
_FRAMES = 2**13  # encoded at once, between the packets of other tracks

log = logging.getLogger(__name__)


def write_media(
    draft: Path, path: Path, blocks: Iterable[Array], rate: int, channels: int, metadata: Metadata, like: Sound | None
) -> None:
    """Write the sound and, if `like` is a video, put it in the place and at the time of that one's."""
    original = like if isinstance(like, MediaFile) else None
    muxer, _ = MEDIA[suffix := path.suffix.lower()]
    if like and like.path.suffix.lower() == suffix in _UNMARKED_DELAYS:  # the input begins with one such delay already
        (blocks := Queue(blocks)).delay(-_UNMARKED_DELAYS[suffix])
    try:
        with contextlib.ExitStack() as stack:
            source = stack.enter_context(original.open()) if original else None
            options = {"movflags": "use_metadata_tags"} if source and _has_own_keys(source) else {}
            options |= {"brand": _BRANDS[suffix]} if suffix in _BRANDS else {}
            output = stack.enter_context(av.open(url(draft), "w", muxer, container_options=options))
            output.metadata.update(source.metadata if source else {TAGS.get(k, k): v for k, v in metadata.tags.items()})
            copies = {}
            streams: list[Any] = list(source.streams) if source else [None]
            for stream in streams:
                if original is None or stream.index == original.track:
                    track = _add_sound(output, path, rate, channels, metadata, like)
                    _describe(track, stream)
                elif _is_copied(stream, path):
                    copies[stream.index] = _add_copy(output, stream)
            if source:
                output.set_chapters(source.chapters())
            sound = _timed(_encoded(track, blocks, rate), original.offsets if original else [], rate)
            output.start_encoding()
            for packet in heapq.merge(sound, _copied(source, copies) if copies else (), key=_decoding_time):
                output.mux(packet)
    except av.FFmpegError as error:
        raise AdaptiveError(f"Cannot write {path}: {error.strerror}.") from error


def _has_own_keys(source: Any) -> bool:
    """Phones record the place and the camera under keys that FFmpeg writes only on request."""
    return any(name.startswith("com.") for name in source.metadata)


def _add_sound(output: Any, path: Path, rate: int, channels: int, metadata: Metadata, like: Sound | None) -> Any:
    """In the input's codec if that fits, and at no lower a bit rate."""
    muxer, usual = MEDIA[path.suffix.lower()]
    own = like.codec if isinstance(like, MediaFile) and like.codec.startswith(_KEPT_CODECS) else usual
    is_same_kind = like is not None and like.path.suffix.lower() == path.suffix.lower()
    bits = min(max(metadata.bit_rate or _USUAL_BITS * channels, _LEAST_BITS * channels), _MOST_BITS * channels)
    depth = "s16" if like is None or like.subtype not in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE") else "s32"
    masks = [
        mask for mask in (metadata.speakers, USUAL_SPEAKERS.get(channels)) if mask and mask.bit_count() == channels
    ]
    for name in _ENCODERS.get(own, own) if is_same_kind or muxer == "matroska" else usual, usual:
        codec = av.Codec(name, "w")
        rates, formats = sorted(codec.audio_rates or [rate]), [each.name for each in codec.audio_formats]
        settings = {
            "rate": next((each for each in rates if each >= rate), rates[-1]),
            "format": next((each for each in formats if each.startswith(("flt", depth))), formats[0]),
        }
        for layout in [*map(hex, masks), f"{channels}c"]:
            for bit_rate in round(bits), 0:  # some encoders take only certain bit rates; 0 leaves it to them
                with contextlib.suppress(av.FFmpegError, ValueError), av.open(io.BytesIO(), "w", muxer) as trial:
                    trial.add_stream(name, layout=layout, bit_rate=bit_rate, **settings)
                    trial.start_encoding()
                    return output.add_stream(name, layout=layout, bit_rate=bit_rate, **settings)
    raise AdaptiveError(f"Cannot write {channels} channel(s) at {rate} Hz to {path}: name it .wav.")


def _is_copied(stream: Any, path: Path) -> bool:
    """A name that is for sound alone asks for no picture but the cover."""
    is_cover, suffix = bool(stream.disposition & stream.disposition.attached_pic), path.suffix.lower()
    if suffix in _SOUND_ONLY and stream.type == "video" and not is_cover:
        return False
    if stream.type == "data" and (
        "timecode" in stream.metadata or (stream.name == "bin_data" and stream.container.chapters())
    ):
        return False  # the muxer makes these anew
    if _fits(stream, suffix):
        if stream.type == "audio":
            log.warning("Warning: track %d of %s is other sound, copied as it was.", stream.index + 1, path)
        return True
    if stream.type == "video" and not is_cover:
        raise AdaptiveError(f"{path} cannot hold the video of its input untouched: name it like that, or .mkv.")
    log.warning("Warning: %s cannot hold track %d (%s) of its input.", path, stream.index + 1, stream.type)
    return False


def _fits(stream: Any, suffix: str) -> bool:
    if stream.type == "data" and stream.name != "bin_data":  # a phone's own, which FFmpeg would describe wrongly
        return False
    with contextlib.suppress(av.FFmpegError, ValueError), av.open(io.BytesIO(), "w", MEDIA[suffix][0]) as trial:
        trial.add_stream(MEDIA[suffix][1], rate=48000)
        _add_copy(trial, stream)
        trial.start_encoding()
        return True
    return False


def _add_copy(output: Any, stream: Any) -> Any:
    copy = output.add_stream_from_template(stream, opaque=True)
    copy.time_base = stream.time_base
    if stream.type == "video" and stream.codec_context and stream.codec_context.codec_tag == "hvc1":
        copy.codec_context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's choice
    _describe(copy, stream)
    return copy


def _describe(track: Any, like: Any) -> None:
    if like is not None:
        track.metadata.update(like.metadata)
        track.disposition = like.disposition.value


def _encoded(track: Any, blocks: Iterable[Array], rate: int) -> Iterator[Any]:
    position = 0
    for block in blocks:
        for start in range(0, len(block), _FRAMES):
            piece = np.ascontiguousarray(block[start : start + _FRAMES], np.float32)
            frame = av.AudioFrame.from_ndarray(piece.reshape(1, -1), "flt", track.codec_context.layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), position
            position += len(piece)
            yield from track.encode(frame)
    yield from track.encode(None)


def _timed(packets: Iterable[Any], offsets: list[tuple[int, float]], rate: int) -> Iterator[Any]:
    """Give the packets the times of the sound that they replace. `offsets` grows as the input is read."""
    last = -math.inf
    for packet in packets:
        if offsets and packet.pts is not None:
            position = max(0, packet.pts * packet.time_base * rate)
            _, offset = offsets[bisect.bisect_right(offsets, position, key=lambda entry: entry[0]) - 1]
            packet.pts = packet.dts = last = max(last + 1, packet.pts + round(offset / packet.time_base))
        yield packet


def _copied(source: Any, copies: dict[int, Any]) -> Iterator[Any]:
    for packet in source.demux([source.streams[index] for index in copies]):
        if packet.size:
            packet.stream = copies[packet.stream.index]
            yield packet


def _decoding_time(packet: Any) -> float:
    return -math.inf if packet.dts is None else float(packet.dts * packet.time_base)
