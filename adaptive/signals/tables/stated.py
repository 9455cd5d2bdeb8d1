"""Numbers that a table states about its samples: their rate or interval, their start time, and their count."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .cells import value_of
from .clock import UNIX_TIME, rounded
from .columns import seconds_per

_VALUE = r"(?P<value>\d{1,30}(?:[.,]\d{1,30}){0,4}(?:e[-+]?\d{1,3})?)"
_THEN = r"[\s\"]*(?:[(\[](?P<early>[^)\]]*)[)\]]|[_ ](?:in )?(?P<suffix>k?Hz|[mun]?s))?[\s:=,;\"+]*(?:CH\d:)?"
_SAMPLING = r"(?:sampl\w*?|scan|acquisition|logging|epoch)[\s_-]*"
_RATES = (
    rf"(?:{_SAMPLING}(?:rate|freq\w*)|sampled at|^\W*rate|\b(?:srate|fs|sfreq)){_THEN}{_VALUE} ?(?P<late>\w*)",
    rf"{_VALUE} ?(?P<late>[kMG]?)(?:Sa|samples)(?:/| per )s",
    rf"^\W*{_VALUE} ?(?P<late>k?Hz)\W*$",
)
_INTERVALS = (
    rf"(?:(?:{_SAMPLING}|\btime[\s_]*|\bx[\s_]*)(?:interval|period|increment|step)|^\W*(?:interval|increment)"
    rf"|\b(?:delta[\s_]*[xt]|dt|[tx]incr?)){_THEN}"
    rf"(?:(?P<hours>\d+):(?P<minutes>\d\d):)?{_VALUE}(?![-/:\d]) ?(?P<late>\w*)",
    rf"{_VALUE} ?(?P<late>[^\W\d]{{1,12}})(?:/| per )sample",
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.Z]*")
_ROWS_COMPARED = 50  # with the first
_FEWEST_COUNTED = 8  # rows, for a first value that equals their number to be no coincidence
_LONGEST_STATEMENT = 2000  # characters of a line that are searched


class Stated(NamedTuple):
    rate: float | None
    is_sure: bool = True  # an interval with no unit is only taken to be in seconds


def stated_rate(lines: Sequence[str], rows: Sequence[list[str]], decimal: str) -> Stated:
    """With the value beside its key or below it. An interval comes first: a scope's rate may precede decimation."""
    stacked = [" ".join(pair) for upper, lower in itertools.pairwise(rows) for pair in zip(upper, lower, strict=False)]
    texts = [text[:_LONGEST_STATEMENT] for text in (*lines, *stacked) if re.search("[a-df-zA-DF-Z]", text)]
    for pattern, text in itertools.product((*_INTERVALS, *_RATES), texts):
        if found := re.search(pattern, text, re.IGNORECASE):
            parts = found.groupdict("")
            unit = parts.get("early") or parts.get("suffix") or parts["late"]
            if pattern in _RATES:
                rate = _number(parts["value"], decimal, not unit.startswith(("k", "M", "G"))) * _multiple(unit)
            else:
                whole = 3600 * float(parts.get("hours") or 0) + 60 * float(parts.get("minutes") or 0)
                interval = whole + _number(parts["value"], decimal, False) * (seconds_per(unit) or 1.0)
                rate = rounded(1 / interval, 1e-4) if 1e-30 < interval < 1e30 else 0.0
            if 0 < rate < 1e30:
                return Stated(rate, pattern in _RATES or bool(seconds_per(unit)))
    return Stated(_rate_in(rows[-1], decimal) if len(rows) > 1 and _is_start_time(rows[-2], decimal) else None)


def _number(text: str, decimal: str, may_be_grouped: bool) -> float:
    """The first number of a text that may run on over separating commas."""
    if (
        may_be_grouped
        and re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text)
        and not re.fullmatch(r"(\d+),\1.*", text)
    ):
        return value_of(text, ".")
    first, _, second = text.partition(",")
    is_fraction = "." not in first and (decimal == "," or first == "0") and second
    return value_of(text, ",") if is_fraction else value_of(first, ".")


def _multiple(unit: str) -> float:
    found = re.fullmatch(r"([kKMG])(?:Hz|HZ|hz|Sa?(?:/s)?|[sS][pP][sS])?", unit)
    return {"K": 1e3, "M": 1e6, "G": 1e9}[found[1].upper()] if found else 1.0


def rows_about_samples(rows: Sequence[list[str]], first: int, decimal: str, count_rows: Callable[[], int]) -> int:
    """How many rows from the `first` on look like samples, but belong to the header.

    Such are a start time and a rate, dashes for units, the columns' numbers, and the counts of their samples.
    """
    top, *rest = ([value_of(cell, decimal) for cell in row] for row in rows[first : first + _ROWS_COMPARED])
    below = np.abs([value for row in rest[1:] for value in row if abs(value) < np.inf])
    if not len(below):
        return 0
    if _is_start_time(rows[first], decimal) and below.max() < UNIX_TIME / 100:
        return 1 + bool(_rate_in(rows[first + 1], decimal))
    fractional = bool(np.any(below % 1))
    if first == 1 and _is_start_time(rows[0], decimal) and (fractional or len(top) > 1):
        return bool(_rate_in(rows[1], decimal))
    if not all(cell.isdecimal() or cell in ("", "-") for cell in rows[first]):
        return 0
    if not (given := [value for value in top if not np.isnan(value)]):
        return int("-" in rows[first])
    axis = [row[0] if row else np.nan for row in rest]
    rises = bool(np.all(np.diff(axis) > 0))
    numbers_columns = len(given) > (1 if fractional else 2) and given == list(range(len(given)))
    numbers_columns &= not (rises and axis[0] > 0)  # but it may be the row at time zero
    lacks_time = rises and not rows[first][0]
    stands_out = max(given) >= _FEWEST_COUNTED and (fractional or max(given) > 2 * below.max())
    is_repeated = first > 0 and len(given) > 1 == len(set(given)) and fractional and given[0] > 10 * below.max()
    return numbers_columns or lacks_time or (stands_out and (is_repeated or max(given) == count_rows() - first - 1))


def _is_start_time(row: Sequence[str], decimal: str) -> bool:
    """Whether each cell is the same date and time, or the same Unix time from 2001 to 2096."""
    return len(set(row)) == 1 and (bool(_MOMENT.fullmatch(row[0])) or 1 <= value_of(row[0], decimal) / UNIX_TIME < 4)


def _rate_in(row: Sequence[str], decimal: str) -> float | None:
    """Below a start time, a whole rate in each cell."""
    rate = value_of(row[0], decimal) if len(set(row)) == 1 else 0.0
    return rate if 0 < rate < UNIX_TIME and rate.is_integer() else None
