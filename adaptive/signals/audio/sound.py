"""What every source of audio shares."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ..blocks import merged, read_ahead
from ..recording import Channel, Recording, Replacement
from .formats import format_of
from .layout import Metadata


class Sound(Recording):
    """Channels of one rate, in WAV's order of loudspeakers."""

    def __init__(self, path: Path, encoding: tuple[str, str], rate: int, channels: int, frames: int | None) -> None:
        self.path, (self.format, self.subtype), self.rate, self.frames = path, encoding, rate, frames
        names = ["left", "right"] if channels == 2 else [f"channel {n + 1}" for n in range(channels)]
        self.channels = [Channel(name, rate, frames) for name in names]
        self.dtype = "float64" if self.subtype in ("PCM_32", "DOUBLE") else "float32"
        self.metadata = Metadata()

    @abstractmethod
    def _decoded(self) -> Iterator[Array]:
        """Blocks of every channel."""

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        everything, frames = list(columns) == list(range(len(self.channels))), 0
        for block in read_ahead(self._decoded()):
            frames += len(block)
            yield block if everything else block[:, columns]
        if not frames:
            raise AdaptiveError(f"{self.label} holds no samples.")

    def locate(self, frame: int) -> str:
        return f"{frame / self.rate:.3f} s ({super().locate(frame)})"

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.path.suffix.lower() or format_of(path) is not None

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        from .writer import write_audio

        ((columns, blocks),) = replacements
        if list(columns) != list(range(len(self.channels))):
            blocks = merged(self.read(range(len(self.channels))), columns, blocks)
        return write_audio(draft, path, blocks, self.rate, len(self.channels), self.frames, like=self)


def truncated(label: str) -> AdaptiveError:
    return AdaptiveError(f"{label} is truncated or damaged: copy it again, or save what is there with ffmpeg or sox.")


def unreadable(label: str) -> AdaptiveError:
    return AdaptiveError(f"{label} is not audio that can be read, or its header is damaged: convert it to WAV or FLAC.")


def changes_midway(label: str) -> AdaptiveError:
    return AdaptiveError(f"{label} changes its rate or channels midway: convert it to WAV with ffmpeg.")
