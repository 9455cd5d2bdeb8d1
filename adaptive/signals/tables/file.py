"""A text table as a recording."""

import contextlib
import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ...samples import MAX_MAGNITUDE, require_channels
from ..blocks import Queue
from ..recording import Channel, Recording, Replacement
from . import dates, rows
from .cells import BYTE_ORDER_MARK, MISSING, Kind, is_filled, kind_of, readable
from .clock import fit_clock, samples_follow
from .columns import seconds_per
from .dialect import Dialect
from .header import Header, header_of
from .layout import HEAD_LINES, Layout, layout_of
from .rows import Batch
from .survey import survey_of
from .times import JOINT
from .uneven import at_even_steps
from .writer import as_text

_HEAD_BYTES = 2**20
_CLOCK_ROWS = 100  # that must be evenly spaced for a clock to go on
_AGREEMENT = 0.01  # of a time column with the rate that the header states


class TableFile(Recording):
    _step: float | None = None  # in seconds, if the rows are resampled

    @np.errstate(all="ignore")  # a cell may hold any number; those of the signals are checked as they are read
    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path = path
        self._layout, self._header = _read_head(path, dialect)
        require_channels(self.label, len(self._header.names))
        names = (title or name for title, name in zip(self._header.titles, self._header.names, strict=True))
        self.channels = [Channel(name or f"column {n + 1}", None, None) for n, name in enumerate(names)]
        batch = next(rows.batches(path, self._layout, len(self.channels)))
        self._survey = survey_of(batch, self._header, *self._chosen_time(dialect.time), self.label)
        batch, signals = batch.without(self._survey.notes.among(batch)), self._survey.signals
        if not len(batch):
            raise AdaptiveError(f"{path} holds no rows of numbers.")
        rate = self._find_rate(batch, is_chosen=dialect.time not in (None, "none"))
        frames = len(batch) if path.stat().st_size < rows.BATCH_BYTES else None
        self.channels = [Channel(channel.name, rate, frames, c in signals) for c, channel in enumerate(self.channels)]
        self.labels = [column for column in self.columns_but(signals) if (batch.texts(column) != "").any()]

    def _chosen_time(self, choice: str | None) -> tuple[list[int] | None, str]:
        """The columns and the unit of `--time`."""
        if choice is None or choice == "none":
            return (None if choice is None else []), ""
        selector, _, unit = choice.rpartition(":")
        return (self.find(selector), unit) if selector and seconds_per(unit) else (self.find(choice), "")

    def _find_rate(self, batch: Batch, *, is_chosen: bool) -> float | None:
        """That which the header states, unless the instrument's own time column shows another."""
        stated, is_sure = (None, False) if is_chosen else self._header.stated
        for time in self._survey.times:
            self._time, self.clock = time, time.columns
            if stated and is_sure and not time.is_elapsed:
                return stated
            if (clock := fit_clock(map(time.seconds, self._batches(max(time.columns) + 1)))) is None:
                continue
            if clock.period < 0:
                raise AdaptiveError(f"{self.label} runs backwards in time: sort it with the oldest row first.")
            samples = np.column_stack([batch.numbers(c).to_numpy() for c in self._survey.signals[:8]])
            if clock.is_even and not samples_follow(time.seconds(batch), samples):
                return stated if stated and abs(stated * clock.period - 1) < _AGREEMENT else clock.rate
            self._clock = clock
            self.uneven = f"has uneven time steps, from {max(0, clock.shortest):.3g} to {clock.longest:.3g} s"
            return None
        self.clock = ()
        if is_chosen:
            raise AdaptiveError(f"That column of {self.label} holds no running time: name another with --time.")
        return stated

    def _batches(self, width: int) -> Iterator[Batch]:
        """The rows of samples, with at least so many columns."""
        for batch in rows.batches(self.path, self._layout, max(width, self._survey.signals[0] + 1)):
            yield batch.without(self._survey.notes.among(batch))

    def _values(self, batch: Batch, columns: Sequence[int]) -> Array:
        for row in self._survey.parted_rows(batch):
            raise AdaptiveError(
                f"Line {batch.line_of(row)} of {self.label} has more than {self._survey.width} cells, "
                "as if a comma had parted a number: mend it, or put the number in quotes."
            )
        values = np.empty((len(columns), len(batch)))
        for samples, column in zip(values, columns, strict=True):
            samples[:] = (numbers := batch.numbers(column)).to_numpy()
            if numbers.has_nulls():
                texts = batch.texts(column)
                for row in (numbers.is_null() & ~texts.str.to_lowercase().is_in(MISSING)).arg_true()[:1]:
                    remedy = "give --decimal" if kind_of(texts[row]) is Kind.NUMBER else "mend or remove it"
                    early = batch.line_of(row) <= HEAD_LINES
                    raise AdaptiveError(
                        f"Line {batch.line_of(row)} of {self.label} has {readable(texts[row])[:40]!r} under "
                        f"{self.channels[column].name}, where a number should be: {remedy}"
                        + (f", or use --skip {batch.line_of(row)} if the data start below it." if early else ".")
                    )
        return values.T

    def find(self, selector: str) -> list[int]:
        """A column that has a title is also known by its heading."""
        renamed = {
            name.casefold(): str(c + 1)
            for c, name in enumerate(self._header.names)
            if name not in ("", self.channels[c].name)
        }
        with contextlib.suppress(AdaptiveError):
            return super().find(selector)
        return super().find(",".join(renamed.get(word.strip().casefold(), word) for word in selector.split(",")))

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        batches = filter(len, self._batches(len(self.channels)))
        if self._step:
            return at_even_steps((self._timed(batch, columns) for batch in batches), self._step)
        return (self._values(batch, columns) for batch in batches)

    def at_even_steps(self) -> Recording:
        if not self.uneven:
            return self
        if self._clock.shortest < 0:
            raise AdaptiveError(f"The time of {self.label} steps back, as if it held several runs: save one alone.")
        even = copy.copy(self)
        even._step, even.uneven, even.labels, even.clock = self._clock.mean, None, (), ()
        even.channels = [channel._replace(rate=1 / self._clock.mean, frames=None) for channel in self.channels]
        return even

    def _timed(self, batch: Batch, columns: Sequence[int]) -> tuple[Array, Array]:
        seconds, samples = self._time.seconds(batch), self._values(batch, columns)
        for row in np.flatnonzero(~(np.abs(np.column_stack([seconds, samples])) < MAX_MAGNITUDE).all(axis=1))[:1]:
            raise AdaptiveError(f"Line {batch.line_of(row)} of {self.label} lacks a time or a sample: remove it.")
        return seconds, samples

    def label_rows(self, columns: Sequence[int]) -> Iterator[tuple[str, ...]]:
        last: list[tuple[str, ...]] = []
        for batch in self._batches(max(columns) + 1):
            found = list(zip(*(self._label_cells(batch, column) for column in columns), strict=True))
            last = (last + found)[-_CLOCK_ROWS:]
            yield from found
        cells = dict(zip(columns, zip(*last, strict=True), strict=True))
        later: dict[int, Iterable[str]] = {column: dates.continued(cells[column]) for column in columns}
        if len(self.clock) == 2 and set(self.clock) <= set(columns):  # a date goes on as its time passes midnight
            joined = dates.continued([JOINT.join(pair) for pair in zip(*map(cells.get, self.clock), strict=True)])
            days, times = itertools.tee(entry.partition(JOINT) for entry in joined)
            later |= {self.clock[0]: (day for day, _, _ in days), self.clock[1]: (time for _, _, time in times)}
        yield from itertools.zip_longest(*later.values(), fillvalue="")
        yield from itertools.repeat(("",) * len(columns))

    @staticmethod
    def _label_cells(batch: Batch, column: int) -> list[str]:
        texts = batch.texts(column)
        return [
            number or as_text(text) for number, text in zip(batch.plain(texts).to_list(), texts.to_list(), strict=True)
        ]

    def locate(self, frame: int) -> str:
        lines = (batch.first_line + row for batch in self._batches(0) for row in batch.rows)
        return f"line {next(itertools.islice(lines, frame, None))}"

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.path.suffix.lower() and not self._step

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        """A cell whose value is the same keeps its spelling."""
        ((columns, blocks),) = replacements
        cleaned = Queue(blocks)
        with (
            self.path.open(encoding="latin-1", newline="") as old,
            draft.open("w", encoding="latin-1", newline="") as new,
        ):
            if not self._layout.first_row and old.read(len(BYTE_ORDER_MARK)) == BYTE_ORDER_MARK:
                new.write(BYTE_ORDER_MARK)
            new.writelines(itertools.islice(old, self._layout.first_row))
            for batch in self._batches(len(self.channels)):
                block = cleaned.take(len(batch))
                new.write(batch.replaced(columns, block, (block != self._values(batch, columns)) & ~np.isnan(block)))
        cleaned.up_to(1)  # lets the source finish
        return 0


def _read_head(path: Path, dialect: Dialect) -> tuple[Layout, Header]:
    skip = dialect.skip or 0

    def count_rows() -> int:
        with rows.open_text(path) as file:
            return sum(map(is_filled, itertools.islice(file, skip, None)))

    with rows.open_text(path) as file:
        skipped = list(itertools.islice(file, max(0, skip - HEAD_LINES), skip))
        lines = file.readlines(_HEAD_BYTES)
    if any("\0" in line for line in (skipped + lines)[:2]):
        raise AdaptiveError(f"{path} is UTF-16 or not text at all: save it as CSV in UTF-8.")
    layout = layout_of(lines, dialect, str(path), count_rows)
    above = skipped + lines[: layout.first_row]
    header = header_of(above, layout.separator, layout.decimal or ".", layout.shape, layout.width)
    return layout._replace(first_row=skip + layout.first_row), header
