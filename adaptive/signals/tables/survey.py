"""The part that each column of a table plays, judged from its first batch of rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError
from .cells import Kind
from .columns import signals_among, times_among
from .header import Header
from .notes import Notes
from .rows import Batch
from .times import TimeColumn, time_columns


class Survey(NamedTuple):
    signals: Sequence[int]
    fractional: Sequence[int]  # those of them that hold more than whole numbers
    times: Sequence[TimeColumn]  # the likeliest first
    notes: Notes


def survey_of(batch: Batch, header: Header, time: Sequence[int] | None, unit: str, label: str) -> Survey:
    """`time` and `unit` are the user's choice, if any."""
    names, shape = header.names, batch.layout.shape
    typical = [column for column, kind in enumerate(shape) if kind is Kind.NUMBER]
    notes = Notes(batch.layout, header.rows, typical[1:] or typical)  # until the signals are known
    rows = batch.without(notes.among(batch))
    values = {c: rows.numbers(c).to_numpy() for c in range(len(names)) if c in typical or rows.has_numbers(c)}
    clocks = times_among(values, names, header.units) if time is None else time
    index = [0] if any(names) and not names[0] and len(values) > 1 else []  # a data frame's
    others = {column: samples for column, samples in values.items() if column not in (*clocks, *index)}
    # Whatever it is called, the last column of numbers is all there is; but not the time of cells like "3 V".
    signals = signals_among(others, names) or [column for column in typical if column in others][-1:]
    if not signals and (time or len(shape) > typical[-1] + 1):
        raise AdaptiveError(f"{label} has no column of plain numbers but its time, so it holds no signal.")
    signals = signals or typical[-1:]
    if time is None:
        time = sorted(clocks, key=index.__contains__) + [c for c in range(len(names)) if c not in values]
    labels = [unit or f"{name} {own}" for name, own in zip(names, header.units, strict=True)]
    times = list(time_columns(rows, [column for column in time if column not in signals], labels, values))
    notes = dataclasses.replace(notes, signals=signals)
    if times and notes.fill_gaps(batch, times[0].seconds(batch)):
        notes = dataclasses.replace(notes, has_events=False)
    return Survey(signals, _fractional(values, signals), times, notes)


def _fractional(values: Mapping[int, Array], columns: Sequence[int]) -> list[int]:
    return [c for c in columns if 2 * np.sum(np.abs(np.modf(values[c])[0]) > 0) > len(values[c])]
