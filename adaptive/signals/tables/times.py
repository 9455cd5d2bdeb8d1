"""A table's time column: which it is, and its cells in seconds."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...compiler.arrays import Array
from . import dates
from .clock import UNIX_TIME
from .columns import seconds_per
from .rows import Batch

JOINT = "|"  # between a date and a time from two columns


class TimeColumn(NamedTuple):
    columns: tuple[int, ...]  # two for a date and a time
    spelling: dates.Spelling | None = None  # None for numbers
    unit: float = 1.0  # of the numbers, in seconds
    is_elapsed: bool = False  # whether they are known to be the instrument's own time, in that unit

    def seconds(self, batch: Batch) -> Array:
        if self.spelling:
            return self.spelling.seconds(_joined(batch, self.columns))
        return (batch.numbers(self.columns[0]) * self.unit).to_numpy()


def time_columns(
    batch: Batch, candidates: Sequence[int], labels: Sequence[str], values: Mapping[int, Array]
) -> Iterator[TimeColumn]:
    """The ways to read time from these columns, with a date and a time together first.

    `labels` are all the columns' names with their units, and `values` those of the columns of numbers.
    """
    texts = sorted(column for column in candidates if column not in values)
    for columns in [*itertools.pairwise(texts), *((column,) for column in candidates)]:
        if columns[0] in values and not dates.is_packed(batch.texts(columns[0])[:100].to_list()):
            yield _numeric(columns[0], labels[columns[0]], values[columns[0]])
        elif (spelling := dates.spelling_of(_joined(batch, columns))) and (
            len(columns) == 1 or _parts_date_from_time(spelling)
        ):
            yield TimeColumn(columns, spelling)


def _parts_date_from_time(spelling: dates.Spelling) -> bool:
    sides = "".join(field or JOINT * (JOINT in text) for text, field in spelling.pieces).split(JOINT)
    return spelling.has_date and len(sides) == 2 and all(sides) and "M" in spelling.fields


def _numeric(column: int, label: str, values: Array) -> TimeColumn:
    """In the unit that is named, or else: a Unix time by its size, a spreadsheet's date in days, or in seconds."""
    largest = np.max(values[np.isfinite(values)], initial=0)
    if unit := seconds_per(label):
        return TimeColumn((column,), None, unit, largest * unit < UNIX_TIME)
    if largest >= UNIX_TIME:
        return TimeColumn((column,), None, 1000.0 ** -np.floor(np.log10(largest / UNIX_TIME) / 3))
    return TimeColumn((column,), None, 86400.0 if label.lower().startswith("date") else 1.0)


def _joined(batch: Batch, columns: Sequence[int]) -> pl.Series:
    first, *others = map(batch.texts, columns)
    return first + JOINT + others[0] if others else first
