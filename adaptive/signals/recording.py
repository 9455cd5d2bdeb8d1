"""What every kind of file offers, and the choice of channels from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..compiler.arrays import Array
from ..errors import AdaptiveError, first_few

PIPE = Path("-")
BLOCK_SAMPLES = 2**18  # read at once, over all channels
MAX_RATE = 1e9  # Hz
_NAMES_SHOWN = 12


class NoSignalError(AdaptiveError):
    """A file is in good order, but holds something else: a silent film, or annotations alone."""


class Channel(NamedTuple):
    name: str
    rate: float | None  # None where the file does not say
    frames: int | None  # None on a pipe
    is_signal: bool = True  # False for time, counters, markers and status


class Replacement(NamedTuple):
    """New samples for some channels of a recording, from start to end."""

    columns: Sequence[int]
    blocks: Iterable[Array]


class Gap(NamedTuple):
    """A pause in a recording, which its blocks do not show."""

    frame: int  # the first after it
    length: int  # frames


class Recording(ABC):
    """An open file, read in blocks of [frames, channels]."""

    path: Path
    channels: list[Channel]
    is_complex = False
    labels: Sequence[int] = ()  # the columns of a table that hold no signal: times, markers, text
    clock: Sequence[int] = ()  # those of them that give the time
    uneven: str | None = None  # what is wrong, if a table's rows are not evenly spaced and so have no rate
    has_parts = False  # whether a recording of this kind may be several files
    parts: Sequence[Path] = ()  # its files beside `path`

    @abstractmethod
    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        """The samples of channels that share a rate."""

    @abstractmethod
    def can_rewrite(self, path: Path) -> bool:
        """Whether this name asks for a file of the same kind."""

    @abstractmethod
    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        """Write to `draft` a copy, to be named `path`, with some channels replaced. Returns the samples clipped."""

    def parts_of_copy(self, path: Path) -> list[Path]:
        """The files that `rewrite` may put beside this one."""
        return []

    @property
    def own_suffix(self) -> str:
        """That of a copy that holds everything."""
        return self.path.suffix

    def label_rows(self, columns: Sequence[int]) -> Iterator[tuple[str, ...]]:
        """The cells of some of the `labels`, and then without end those that would follow them."""
        return iter(())

    def gaps(self, rate: float | None) -> list[Gap]:
        """Those of the channels at this rate."""
        return []

    def at_even_steps(self) -> "Recording":
        """The recording, resampled if it is `uneven`."""
        return self

    def columns_but(self, *groups: Iterable[int]) -> list[int]:
        """Those that are in none of the groups."""
        return sorted(set(range(len(self.channels))).difference(*groups))

    def locate(self, frame: int) -> str:
        """Where a user finds this frame."""
        return f"sample {frame + 1:,}"

    @property
    def label(self) -> str:
        return label_of(self.path)

    def find(self, selector: str) -> list[int]:
        return find_columns(self.label, [channel.name for channel in self.channels], selector)

    def listing(self, columns: Sequence[int]) -> str:
        """Channel names for a message."""
        return first_few((self.channels[column].name for column in columns), _NAMES_SHOWN)


def find_columns(label: str, channels: Sequence[str], selector: str) -> list[int]:
    """The columns that a comma-separated list of names, numbers from 1, or ranges like 2-5 picks."""
    names = [name.casefold() for name in channels]
    if names.count(selector.strip().casefold()) == 1:  # a name may itself hold commas
        return [names.index(selector.strip().casefold())]
    columns: list[int] = []
    for word in (word.strip() for word in selector.split(",")):
        first, _, last = word.partition("-")
        if names.count(word.casefold()) == 1:
            columns.append(names.index(word.casefold()))
        elif word.casefold() in names:
            raise AdaptiveError(f"{label} has several channels named {word!r}: pick one by its number.")
        elif first.isdecimal() and (last or first).isdecimal() and 1 <= int(first) <= int(last or first) <= len(names):
            columns += range(int(first) - 1, int(last or first))
        else:
            raise AdaptiveError(
                f"{label} has no channel {word!r}: pick by number from 1 to {len(names)}, "
                f"or by name from {first_few(channels, _NAMES_SHOWN)}."
            )
    return list(dict.fromkeys(columns))


def label_of(path: Path) -> str:
    return "standard input" if path == PIPE else str(path)
