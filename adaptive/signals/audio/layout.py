"""What a look at a file's structure finds: where its sound lies, and what it holds besides.

libsndfile believes a header, reads one stream, and is silent about a missing end. So each container is first
walked here, and libsndfile is handed parts that are known to be whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .splice import Piece


class TruncatedError(Exception):
    """The file ends before its own structure does."""


class Part(NamedTuple):
    """A stream that can be decoded alone. A file is one, or several in a row."""

    pieces: Sequence[Piece]
    frames: int | None = None  # where the decoder could only guess


class Chunk(NamedTuple):
    name: bytes
    body: bytes


@dataclass
class Metadata:
    """What goes from an input to its cleaned copy, beside the samples."""

    tags: dict[str, str] = field(default_factory=dict)  # by libsndfile's names, for a copy in another container
    container: str = ""  # in which `before` and `after` mean something. They are copied byte for byte.
    before: list[Chunk] = field(default_factory=list)  # the samples
    after: list[Chunk] = field(default_factory=list)
    speakers: int | None = None  # WAV's channel mask
    is_ambisonic: bool = False
    bit_rate: float | None = None  # of a lossy format, in bits a second


class Layout(NamedTuple):
    parts: list[Part]
    metadata: Metadata
    order: Sequence[int] | None = None  # the stored channel for each in WAV's order, where that differs
