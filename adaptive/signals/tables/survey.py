"""The part that each column of a table plays, judged from its first batch of rows."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from .cells import NUMBER, Kind, cells_of, kind_of
from .columns import signals_among, times_among
from .header import Header
from .notes import Notes
from .rows import Batch
from .times import TimeColumn, time_columns


class Survey(NamedTuple):
    signals: Sequence[int]
    times: Sequence[TimeColumn]  # the likeliest first
    notes: Notes
    width: int  # cells beyond these are extra
    marks: Mapping[int, str]  # for each signal, the decimal marks with which a comma could be part of its numbers

    def parted_rows(self, batch: Batch) -> Iterator[int]:
        """Those that have extra cells only because a number had a comma in it."""
        if batch.layout.separator != ",":
            return
        counts = pl.all().str.count_matches("[^, ][^,]*")
        extra = batch.cells[:, self.width :].select(pl.sum_horizontal(counts)).to_series().to_numpy()
        if not len(long := np.flatnonzero(extra)):
            return
        cells, parted = batch.cells[long], np.zeros(len(long))
        for column, marks in self.marks.items():
            joined = cells.to_series(column).str.strip_chars() + "," + cells.to_series(column + 1)
            number = "|".join(NUMBER[mark] for mark in marks)
            parted += joined.str.contains(f"^(?:{number})$").fill_null(False).to_numpy()
        for row in long[parted >= extra[long]]:
            if kind_of(cells_of(batch.line(row), ",")[-1]) in (Kind.NUMBER, batch.layout.shape[-1]):  # not a remark
                yield int(row)


def survey_of(batch: Batch, header: Header, time: Sequence[int] | None, unit: str, label: str) -> Survey:
    """`time` and `unit` are the user's choice, if any."""
    names, shape = header.names, batch.layout.shape
    typical = [column for column, kind in enumerate(shape) if kind is Kind.NUMBER]
    notes = Notes(batch.layout, header.rows, typical[1:] or typical)  # until the signals are known
    rows = batch.without(notes.among(batch))
    if not len(rows):
        raise AdaptiveError(f"{label} holds no rows of numbers.")
    values = {c: rows.numbers(c).to_numpy() for c in range(len(names)) if c in typical or rows.has_numbers(c)}
    labels = [unit or f"{name} {own}" for name, own in zip(names, header.units, strict=True)]
    dated = list(time_columns(rows, [c for c in range(len(names)) if c not in values], labels, values))
    dates = next((seconds for seconds in (column.seconds(rows) for column in dated) if seconds[-1] > seconds[0]), None)
    clocks = times_among(values, names, header.units, dates) if time is None else time
    index = [0] if any(names) and not names[0] and len(values) > 1 else []  # a data frame's
    others = {column: samples for column, samples in values.items() if column not in (*clocks, *index)}
    # Whatever it is called, the last column of numbers is all there is; but not the time of cells like "3 V".
    signals = signals_among(others, names) or [column for column in typical if column in others][-1:]
    if not signals and (time or len(shape) > typical[-1] + 1):
        raise AdaptiveError(f"{label} has no column of plain numbers but its time, so it holds no signal.")
    signals = signals or typical[-1:]
    candidates = [column for column in sorted(clocks, key=index.__contains__) if column not in signals]
    times = [*time_columns(rows, candidates, labels, values), *(dated if time is None else [])]
    notes = dataclasses.replace(notes, signals=signals)
    if times and notes.fill_gaps(batch, times[0].seconds(batch)):
        notes = dataclasses.replace(notes, has_events=False)
    marks = {c: ".," if _is_fractional(values[c]) else "." if names[c] else "" for c in signals}
    return Survey(signals, times, notes, max(len(shape), sum(map(bool, names))), marks)


def _is_fractional(values: Array) -> bool:
    return bool(np.mean(values % 1 > 0) > 0.5)
