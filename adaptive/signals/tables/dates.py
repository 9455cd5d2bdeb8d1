"""Columns of dates and times as people write them, and how such a column would go on."""

import contextlib
import datetime
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from ...compiler.arrays import Array

Moments = list[datetime.datetime]

DATES_READ = 200
_UNDATED = datetime.datetime(1904, 1, 1)  # fills in what a cell leaves out
_MONTH_AND_YEAR = re.compile(r"([a-z]{3,9})[-' ]+(\d\d)", re.IGNORECASE)  # a spreadsheet's Jan-23
_PACKED_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?")  # 202301 or 20230131
_MINUTES_AND_SECONDS = re.compile(r"'?(\d+):(\d\d\.\d+)'?")  # PhysioNet's '0:00.004'
_JITTER = 0.6  # of a step: times are rounded, but a whole step is a missing row


def seconds_from_dates(cells: Sequence[str]) -> Array | None:
    """Dates or times of day in seconds, or None if the cells are neither. Of several readings, the evenest."""
    elapsed = [found for cell in cells if (found := _MINUTES_AND_SECONDS.fullmatch(cell))]
    if len(elapsed) == len(cells):
        return np.array([60 * int(found[1]) + float(found[2]) for found in elapsed])
    readings = [_seconds(moments) for moments in _readings(cells)]
    return min(readings, key=lambda seconds: np.ptp(np.diff(seconds)), default=None)


def continued(cells: Sequence[str]) -> Iterator[str]:
    """The entries that follow these, with dates in ISO 8601. There are none unless it is clear what they would be."""
    packed = [found for cell in cells if (found := _PACKED_DATE.fullmatch(cell))]
    if len(packed) == len(cells):
        return _later_dates([f"{found[1]}-{found[2]}-{found[3] or '01'}" for found in packed])
    with contextlib.suppress(ValueError):
        return _later_numbers(np.array(cells, float))
    return iter(()) if _MINUTES_AND_SECONDS.fullmatch(cells[0]) else _later_dates(cells)


def _later_numbers(values: Array) -> Iterator[str]:
    if len(values) > 1 and np.ptp(np.diff(values)) < _JITTER * (step := (values[-1] - values[0]) / (len(values) - 1)):
        yield from (f"{values[-1] + count * step:.15g}" for count in itertools.count(1))


def _later_dates(cells: Sequence[str]) -> Iterator[str]:
    courses = {
        (moments[-1], step): moments
        for moments in _readings(cells)
        if (step := _step(moments)) and (moments[0].year != _UNDATED.year or _is_time_of_day(moments))
    }
    if len(courses) != 1:
        return
    (((last, step), moments),) = courses.items()
    has_time = last.tzinfo is not None or any(moment.time() != _UNDATED.time() for moment in moments)
    with contextlib.suppress(ValueError, OverflowError):  # past the year 9999
        for moment in (last + count * step for count in itertools.count(1)):
            yield str(moment.time() if _is_time_of_day(moments) else moment if has_time else moment.date())


def _is_time_of_day(moments: Moments) -> bool:
    return moments[-1].date() == _UNDATED.date()


def _step(moments: Moments) -> relativedelta | None:
    """Whole months or a fixed time, if the moments are evenly spaced by either."""
    first, second, *_ = moments
    day = 31 if all((moment + datetime.timedelta(days=1)).day == 1 for moment in moments) else None
    months = relativedelta(months=12 * (second.year - first.year) + second.month - first.month, day=day)
    for step in months, relativedelta() + (second - first):
        if second > first and all(early + step == late for early, late in itertools.pairwise(moments)):
            return step
    return None


def _readings(cells: Sequence[str]) -> Iterator[Moments]:
    """Each way in which all the cells are moments: month first, day first, or a month and a year."""
    cells = [cell.strip() for cell in cells]
    spellings = [(cells, False)]
    if not all(cell[:4].isdecimal() for cell in cells):
        spellings.append((cells, True))
    if all(map(_MONTH_AND_YEAR.fullmatch, cells)):
        spellings.append(([_MONTH_AND_YEAR.sub(r"1 \1 \2", cell) for cell in cells], True))
    for texts, day_first in spellings if len(cells) > 1 else []:
        try:
            with warnings.catch_warnings(action="ignore"):
                moments = [parser.parse(text, dayfirst=day_first, default=_UNDATED) for text in texts]
        except (ValueError, OverflowError):
            continue
        if len({moment.tzinfo is None for moment in moments}) == 1:
            yield moments


def _seconds(moments: Moments) -> Array:
    epoch = _UNDATED.replace(tzinfo=datetime.UTC if moments[0].tzinfo else None)
    return np.array([(moment - epoch).total_seconds() for moment in moments])
