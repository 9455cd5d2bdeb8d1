"""A table's lines in batches, on polars: which of them are samples, their cells, and the lines with new values."""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import polars as pl

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from .cells import BLANK, BYTE_ORDER_MARK, GROUPING, MASK, MINUS_SIGN, MISSING, NUMBER, SPACES, is_filled, masked
from .layout import Layout

BATCH_BYTES = 2**22
_DIGITS = 10  # significant digits of a cleaned sample: finer than any converter


@dataclass
class Batch:
    layout: Layout
    first_line: int  # counted from 1
    lines: pl.Series
    rows: npt.NDArray[np.intp]  # which lines hold data
    cells: pl.DataFrame  # as written, a row for each of those; the last column holds the rest of the line

    def __len__(self) -> int:
        return len(self.rows)

    def line_of(self, row: int) -> int:
        return self.first_line + int(self.rows[row])

    def line(self, row: int) -> str:
        return str(self.lines[int(self.rows[row])])

    def without(self, rows: Sequence[int]) -> "Batch":
        if not rows:
            return self
        kept = np.delete(np.arange(len(self)), rows)
        return Batch(self.layout, self.first_line, self.lines, self.rows[kept], self.cells[kept])

    def texts(self, column: int) -> pl.Series:
        """A column's cells, without their quotes and padding."""
        text = self.cells.to_series(column).fill_null("").str.strip_chars(BLANK + '"')
        if not text.str.contains(f'["{MASK}]').any():
            return text
        text = self.cells.to_series(column).fill_null("").str.strip_chars(BLANK)
        inner = text.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        text = inner.str.strip_chars(BLANK).zip_with(text.str.starts_with('"'), text)
        return text.str.replace_all(MASK, self.layout.separator, literal=True)

    def numbers(self, column: int) -> pl.Series:
        """A column's values, with null where there is none."""
        text = self.cells.to_series(column)
        if self.layout.decimal == ",":  # a point can only be grouping, which is for the slow way
            text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            values = text.str.strip_chars(BLANK + '"').cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            odd = values.is_null().arg_true()
            values = values.scatter(odd, self.plain(self.texts(column).gather(odd)).cast(pl.Float64, strict=False))
        return values

    def has_numbers(self, column: int) -> bool:
        """Whether most of a column's filled cells are numbers."""
        return bool(2 * self.numbers(column).count() > (~self.texts(column).str.to_lowercase().is_in(MISSING)).sum())

    def plain(self, texts: pl.Series) -> pl.Series:
        """With a decimal point and no grouping in the cells that are numbers, and null in the others."""
        decimal = self.layout.decimal or "."
        is_number = texts.str.contains(f"^(?:{NUMBER[decimal]})$")
        if self.layout.decimal is None:
            is_number &= ~texts.str.contains(",", literal=True)
        texts = texts.set(~is_number, None).str.replace(MINUS_SIGN, "-", literal=True)
        return texts.str.replace_all(GROUPING[decimal], "").str.replace(",", ".", literal=True)

    def replaced(self, columns: Sequence[int], block: Array, changed: npt.NDArray[np.bool_]) -> str:
        """All the lines, with the block's values in the cells that have `changed`."""
        if not changed.any():
            return str(self.lines.str.join("").item())
        separator, cells = self.layout.separator, self.cells
        for column, values, mask in zip(columns, block.T, changed.T, strict=True):
            old = cells.to_series(column)
            new = pl.Series(values).round_sig_figs(_DIGITS).cast(pl.String)
            new = new.str.replace(".", ",", literal=True) if self.layout.decimal == "," else new
            model = old[int(mask.argmax())] or ""
            quote = '"' if '"' in model or self.layout.decimal == separator else ""
            padding = " " if model.startswith(" ") else ""
            new = padding + quote + new + quote if padding or quote else new
            cells = cells.with_columns(new.zip_with(pl.Series(mask), old).alias(old.name))
        touched = np.flatnonzero(changed.any(axis=1))
        joined = cells.select(pl.concat_str(pl.all(), separator=separator, ignore_nulls=True)).to_series()
        old = self.lines.gather(self.rows[touched])
        endings = old.str.strip_prefix(pl.lit(old.str.strip_chars_end("\r\n")))
        lines = self.lines.clone().scatter(self.rows[touched], joined.gather(touched) + endings)
        return str(lines.str.join("").item()).replace(MASK, separator)


def open_text(path: Path) -> io.TextIOWrapper:
    """The file, past any byte-order mark."""
    file = path.open(encoding="latin-1", newline="")
    if file.read(len(BYTE_ORDER_MARK)) != BYTE_ORDER_MARK:
        file.seek(0)
    return file


def batches(path: Path, layout: Layout, width: int) -> Iterator[Batch]:
    """The lines below the header. Those that are not empty or comments are parted into `width` cells and the rest."""
    with open_text(path) as file:
        number = 1 + sum(1 for _ in itertools.islice(file, layout.first_row))
        while text := file.read(BATCH_BYTES) + file.readline():
            lines = _lines(text)
            doubtful = lines.str.contains(r'^[ \t,;"]*[-+]?[0-9]').not_().arg_true()
            others = [n for n, line in zip(doubtful, lines.gather(doubtful), strict=True) if not is_filled(line)]
            rows = np.delete(np.arange(len(lines)), others)
            texts = (lines.gather(rows) if others else lines).str.strip_chars_end("\r\n")
            if '"' in text:
                texts = _masked(texts, layout.separator, number + rows, path)
            if layout.separator == SPACES:
                texts = texts.str.strip_chars(BLANK).str.replace_all(r"[ \t]{2,}|\t", " ")
            yield Batch(layout, number, lines, rows, texts.str.splitn(layout.separator, width + 1).struct.unnest())
            number += len(lines)


def _lines(text: str) -> pl.Series:
    """With their endings."""
    whole = pl.Series([text])
    if "\r" in text and whole.str.contains(r"\r[^\n]").item():
        return pl.Series(io.StringIO(text, newline="").readlines())
    return pl.Series(whole.str.split("\n", inclusive=True).item())


def _masked(texts: pl.Series, separator: str, numbers: npt.NDArray[np.intp], path: Path) -> pl.Series:
    """The rows, with `MASK` for each separator that lies between quotes. `numbers` are their lines'."""
    plain = rf'^(?:[^"]*"[^"\x{ord(separator):02x}]*")*[^"]*$'
    if not len(quoted := texts.str.contains(plain).not_().arg_true()):
        return texts
    some = texts.gather(quoted)
    for row in quoted.filter(some.str.count_matches('"', literal=True) % 2 == 1)[:1]:
        raise AdaptiveError(f"Line {numbers[row]} of {path} has a stray quote or a cell of several lines: remove it.")
    return texts.scatter(quoted, masked(some.str.join("\n").item(), separator).split("\n"))
