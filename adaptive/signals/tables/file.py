"""CSV, TSV and other text tables, on polars.

Files are read as Latin-1, which maps every byte to itself, so that text in any encoding is copied unchanged.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from ...samples import require_channels
from ..blocks import Queue
from ..recording import Channel, Recording, Replacement
from . import clock as table_time
from . import dates as table_dates
from .layout import BLANK, MINUS_SIGN, MISSING, SPACES, is_row, layout_of

_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_LAYOUT_LINES = 400
_BATCH_BYTES = 2**22
_CLOCK_ROWS = 100  # that must be evenly spaced for a clock to go on
_DIGITS = 10  # significant digits of a cleaned column's largest sample: finer than any converter


class _Batch(NamedTuple):
    first_line: int  # counted from 1
    lines: list[str]
    rows: list[int]  # which lines hold data
    cells: pl.DataFrame  # text, a row for each of those


class TableFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            head = file.readlines(_BATCH_BYTES)[:_LAYOUT_LINES]
        if any("\0" in line for line in head):
            raise AdaptiveError(f"{path} is UTF-16 or not text at all: save it as CSV in UTF-8.")
        self._mark = _BYTE_ORDER_MARK if head[0].startswith(_BYTE_ORDER_MARK) else ""
        head[0] = head[0].removeprefix(self._mark)
        try:
            self._layout = layout = layout_of(head, str(path))
        except csv.Error as error:
            raise AdaptiveError(f"{path} is not a table: {error}.") from error
        require_channels(str(path), len(layout.numeric))
        self._preamble = head[: layout.first_row]
        given = [_readable(name) for name in layout.names] or [""] * len(layout.numeric)
        self.channels = [Channel(name or f"column {n + 1}", None, None) for n, name in enumerate(given)]
        self._describe(given)

    def _open(self) -> io.TextIOWrapper:
        return self.path.open(encoding="latin-1", newline="")

    def _describe(self, names: Sequence[str]) -> None:
        """Find the rate, and tell signals from bookkeeping, in the first batch."""
        batch = next((batch for batch in self._batches() if batch.rows), None)
        if batch is None:
            raise AdaptiveError(f"{self.path} holds no rows of numbers.")
        names = ["" if re.fullmatch(r"column \d+", name) else name for name in names]  # as we head an unnamed one
        values = {
            c: self._numbers(batch.cells, c).to_numpy() for c, numeric in enumerate(self._layout.numeric) if numeric
        }
        clocks = [c for c, name in enumerate(names) if table_time.is_time(name, values.get(c))]
        if any(names) and not names[0]:  # a data frame's index
            values.pop(0, None)
            clocks = [c for c in clocks if c > 0] or clocks
        signals = [c for c in values if c not in clocks and not table_time.is_bookkeeping(names[c], values[c])]
        if not signals:  # whatever it is called, the last column of numbers is all there is
            signals = [max(c for c, numeric in enumerate(self._layout.numeric) if numeric)]
        used = [c for c, name in enumerate(names) if name or c in values or "".join(self._texts(batch, c))]
        self.labels = [c for c in used if c not in signals]
        candidates = [c for c in self.labels if c in clocks] + [c for c in self.labels if c not in (*clocks, *values)]
        self.clock, measured = self._find_clock(batch, candidates, names, values)
        rate = table_time.rate_from_comments(self._preamble) or measured
        frames = len(batch.rows) if self.path.stat().st_size < _BATCH_BYTES else None
        self.channels = [Channel(channel.name, rate, frames, c in signals) for c, channel in enumerate(self.channels)]

    def _find_clock(
        self, batch: _Batch, candidates: Sequence[int], names: Sequence[str], values: dict[int, Array]
    ) -> tuple[Sequence[int], float | None]:
        """The first of these columns that gives a rate, or a date and a time that do so together, and that rate."""
        texts = [column for column in candidates if column not in values]
        for columns in [*itertools.pairwise(texts), *([column] for column in candidates)]:
            if columns[0] in values:
                seconds: Array | None = table_time.seconds_from_numbers(names[columns[0]], values[columns[0]])
            else:
                rows = zip(*(self._texts(batch, column) for column in columns), strict=True)
                seconds = table_dates.seconds_from_dates([" ".join(row) for row in rows])
            if seconds is not None and (rate := table_time.rate_from_times(seconds, str(self.path))):
                return columns, rate
        return (), None

    @staticmethod
    def _texts(batch: _Batch, column: int) -> list[str]:
        return [(cell or "").strip(BLANK) for cell in batch.cells[: table_dates.DATES_READ, column]]

    def _batches(self) -> Iterator[_Batch]:
        with self._open() as file:
            file.read(len(self._mark))
            number = 1 + len(list(itertools.islice(file, self._layout.first_row)))
            while lines := file.readlines(_BATCH_BYTES):
                rows = [index for index, line in enumerate(lines) if line[0].isdigit() or is_row(line)]
                yield _Batch(number, lines, rows, self._cells([lines[index] for index in rows], number, rows))
                number += len(lines)

    def _cells(self, lines: list[str], first_line: int, rows: list[int]) -> pl.DataFrame:
        separator, width = self._layout.separator, len(self._layout.numeric)
        text = "\n".join(line.strip(BLANK) if separator == SPACES else line.rstrip("\r\n") for line in lines)
        if separator == SPACES:
            text = re.sub(r"[ \t]+", " ", text)
        # A header of our own, one column too wide, so that a row with a cell too many shows.
        header = separator.join(map(str, range(width + 1)))
        try:
            cells = pl.read_csv(
                f"{header}\n{text}".encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
            )
        except pl.exceptions.PolarsError:
            cells = None
        if cells is None or len(cells) != len(lines):
            culprit = next(
                (row for row, line in zip(rows, lines, strict=True) if '"' in line and line.count('"') % 2), 0
            )
            raise AdaptiveError(
                f"{self.path} has a stray quote or a cell of several lines, "
                f"at or after line {first_line + culprit}: remove it."
            )
        surplus = cells[str(width)].str.strip_chars(BLANK).fill_null("") != ""
        if surplus.any():
            line = first_line + rows[surplus.arg_true()[0]]
            raise AdaptiveError(f"Line {line} of {self.path} has more than {width} cells: mend or remove it.")
        return cells.drop(str(width))

    def _numbers(self, cells: pl.DataFrame, column: int) -> pl.Series:
        """A column's values, with null where there is none."""
        text = cells[str(column)]
        if not self._layout.decimal_comma and not (plain := text.cast(pl.Float64, strict=False)).has_nulls():
            return plain
        return self._plain(text).cast(pl.Float64, strict=False)

    def _plain(self, text: pl.Series) -> pl.Series:
        """Numbers with a decimal point, and no padding or grouping."""
        text = text.str.strip_chars(BLANK + '"').str.replace(MINUS_SIGN, "-", literal=True)
        grouping = r"\." if self._layout.decimal_comma else ","
        for _ in range(2):  # one pass takes every other mark of a long number
            text = text.str.replace_all(rf"(\d){grouping}(\d{{3}})\b", "$1$2")
        if self._layout.decimal_comma:
            text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
        return text

    def _values(self, batch: _Batch, columns: Sequence[int]) -> Array:
        values = np.empty((len(columns), len(batch.rows)))
        for row, column in zip(values, columns, strict=True):
            numbers, text = self._numbers(batch.cells, column), batch.cells[str(column)]
            row[:] = numbers.to_numpy()
            for index in numbers.is_null().arg_true():
                if (cell := (text[index] or "").strip(BLANK)).casefold() not in MISSING:
                    raise AdaptiveError(
                        f"Line {batch.first_line + batch.rows[index]} of {self.path} has {_readable(cell)[:40]!r} "
                        f"under {self.channels[column].name}, where a number should be: mend or remove it."
                    )
        return values.T

    def read(self, columns: Sequence[int]) -> Iterator[Array]:
        return (self._values(batch, columns) for batch in self._batches() if batch.rows)

    def label_rows(self, columns: Sequence[int]) -> Iterator[tuple[str, ...]]:
        last: list[tuple[str, ...]] = []
        for batch in self._batches():
            rows = list(zip(*(self._label_cells(batch, column) for column in columns), strict=True))
            last = (last + rows)[-_CLOCK_ROWS:]
            yield from rows
        yield from itertools.zip_longest(*map(table_dates.continued, zip(*last, strict=True)), fillvalue="")
        yield from itertools.repeat(("",) * len(columns))

    def _label_cells(self, batch: _Batch, column: int) -> list[str]:
        text = batch.cells[str(column)]
        if self._layout.numeric[column]:
            return [(cell or "").strip(BLANK) for cell in self._plain(text)]
        return [_as_text((cell or "").strip(BLANK)) for cell in text]

    def locate(self, frame: int) -> str:
        lines = (batch.first_line + row for batch in self._batches() for row in batch.rows)
        return f"line {next(itertools.islice(lines, frame, None))}"

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.path.suffix.lower()

    def rewrite(self, draft: Path, path: Path, replacements: Sequence[Replacement]) -> int:
        ((columns, blocks),) = replacements
        cleaned = Queue(blocks)
        with draft.open("w", encoding="latin-1", newline="") as file:
            file.writelines([self._mark, *self._preamble])
            for batch in self._batches():
                if batch.rows:
                    self._replace(batch, columns, cleaned.take(len(batch.rows)))
                file.writelines(batch.lines)
        cleaned.up_to(1)  # lets the source finish
        return 0

    def _replace(self, batch: _Batch, columns: Sequence[int], block: Array) -> None:
        """Put new values into the batch's lines. A cell whose value is the same keeps its spelling."""
        changed = (block != self._values(batch, columns)) & ~np.isnan(block)
        cells = batch.cells
        for column, values, mask in zip(columns, block.T, changed.T, strict=True):
            old = cells[str(column)]
            new = pl.Series(values).round_sig_figs(_DIGITS).cast(pl.String)
            new = new.str.replace(".", ",", literal=True) if self._layout.decimal_comma else new
            padding = " " if (old[0] or "").startswith(" ") else ""
            cells = cells.with_columns((padding + new).zip_with(pl.Series(mask), old).alias(old.name))
        texts = cells.write_csv(include_header=False, separator=self._layout.separator).split("\n")
        for index in np.flatnonzero(changed.any(axis=1)).tolist():
            line = batch.lines[batch.rows[index]]
            batch.lines[batch.rows[index]] = texts[index] + line[len(line.rstrip("\r\n")) :]


def write_table(draft: Path, path: Path, names: Sequence[str], blocks: Iterable[Array], like: Recording | None) -> None:
    """A new table with a header row, and first the labels of `like`: tab-separated if named .tsv, else by commas."""
    labels = {c: like.channels[c].name for c in like.labels if like.channels[c].name not in names} if like else {}
    rows = like.label_rows(list(labels)) if like and labels else iter(())
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with draft.open("w", encoding="latin-1", newline="") as file:  # labels keep their bytes, and names are in UTF-8
        header = [name.encode().decode("latin-1") for name in (*labels.values(), *names)]
        csv.writer(file, delimiter=separator, lineterminator="\n").writerow(map(_as_text, header))
        for block in filter(len, blocks):
            frame = pl.from_numpy(block, orient="row").fill_nan(None)
            for index, cells in enumerate(zip(*itertools.islice(rows, len(block)), strict=True)):
                frame.insert_column(index, pl.Series(f"label {index}", [cell or None for cell in cells], pl.String))
            file.write(frame.write_csv(include_header=False, separator=separator))


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _readable(text: str) -> str:
    return text.encode("latin-1").decode("utf-8", errors="replace")
