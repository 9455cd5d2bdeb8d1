"""What the lines above the data say: the columns' names and units, and the sample rate."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .cells import BLANK, SPACES, Kind, cells_of, is_comment, is_empty, kind_of, readable, value_of
from .clock import UNIX_TIME, rounded
from .columns import names_an_axis, seconds_per

_UNIT = re.compile(
    r"[\[(].*[\])]|(?:[mucnkMµμ\ufffd]|milli|micro)?(?:V|A|s|S|N|Pa|Hz|Wh?|g|m|[Vv]olts?|VOLT|Amp(?:ere)?s?|[Ss]ec(?:ond)?s?)"
    r"|(?:deg ?|[°\ufffd])[CF]?|[-%*]|dB\w?|mmHg|bpm|m/s\S*|Sequence|"
)
_SOURCE = re.compile(r"source|channels?|label|name", re.IGNORECASE)
_KEY = re.compile(r"=|:(?:$|[-+\s\d])")  # with its value, perhaps
_TITLES = re.compile(r"(?:channel[ _]?(?:title|name|label)s?|labels)\s*[:=]+", re.IGNORECASE)
_CHANNEL_COUNT = re.compile(r"(\d{1,4}) channels?\W*", re.IGNORECASE)

_VALUE = r"(?P<value>\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)"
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
    rf"{_VALUE} ?(?P<late>\w+)(?:/| per )sample",
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.Z]*")
_ROWS_COMPARED = 50  # with the first
_FEWEST_COUNTED = 8  # rows, for a first value that equals their number to be no coincidence
_LONGEST_STATEMENT = 2000  # characters of a line that are searched


class Header(NamedTuple):
    """The lists of names, titles and units have an entry for each column, which is empty where none is given."""

    names: list[str]
    titles: list[str]  # where a list of channels gives better ones than the names
    units: list[str]
    rate: float | None
    rows: list[list[str]]  # the cells of its lines


def header_of(lines: Sequence[str], separator: str, decimal: str, shape: Sequence[Kind], width: int) -> Header:
    """`shape` is that of a typical row below, and `width` that of the widest."""
    bare = [line.lstrip(BLANK + "#%/") if is_comment(line) else line for line in lines if "```" not in line]
    texts = [readable(line).strip(BLANK) for line in bare]
    rows = [list(map(readable, _cells(line, separator))) for line in bare if not is_empty(line)]
    headings = _headings(rows, shape, separator)
    units = next((row for row in reversed(headings) if _is_units(row)), [])
    names = _names(headings, shape) or next(filter(_is_units, headings), [])
    names = [name.strip("'") if name != f"column {n + 1}" else "" for n, name in enumerate(names)]  # as we write none
    titles = _listed_titles(texts, len(shape))
    titles = [""] * (len(shape) - len(titles)) + titles
    width = max(width, len(names))
    names, titles, units = ([*cells, *[""] * width][:width] for cells in (names, titles, units))
    has_start = len(rows) > 1 and _is_start_time(rows[-2], decimal)
    rate = _stated_rate(texts, rows, decimal) or (_rate_in(rows[-1], decimal) if has_start else None)
    return Header(names, titles, units, rate, [cells_of(line, separator) for line in lines])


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
    numbers_columns = len(given) > (1 if fractional else 2) and given == list(range(len(given)))
    lacks_time = not rows[first][0] and bool(np.all(np.diff([row[0] if row else np.nan for row in rest]) > 0))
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


def _cells(line: str, separator: str) -> list[str]:
    """A heading may be aligned with spaces above rows that have tabs."""
    cells = cells_of(line, separator)
    return re.split(" {2,}", cells[0]) if separator == "\t" and len(cells) == 1 else cells


def _headings(rows: Sequence[list[str]], shape: Sequence[Kind], separator: str) -> list[list[str]]:
    """The last lines in succession that have a cell above each column of numbers, but perhaps the first."""
    needed = [column for column, kind in enumerate(shape) if kind is Kind.NUMBER and (column or len(shape) == 1)]

    def spans(row: list[str]) -> bool:
        is_prose = (separator == SPACES or len(shape) == 1) and len(row) > len(shape)
        is_heading = len(row) > 1 and names_an_axis(row[0]) and set(map(kind_of, row)) <= {Kind.WORD, Kind.MISSING}
        return not is_prose and (is_heading or all(column < len(row) and row[column] for column in needed))

    upwards = itertools.dropwhile(lambda row: not spans(row), reversed(rows))
    return list(itertools.takewhile(lambda row: spans(row) or _is_units(row), upwards))[::-1]


def _is_units(row: Sequence[str]) -> bool:
    words = [cell for cell in row if kind_of(cell) is not Kind.NUMBER]
    return any(words) and all(map(_UNIT.fullmatch, words))


def _names(headings: Sequence[list[str]], shape: Sequence[Kind]) -> list[str]:
    """The heading that begins with the time axis or with a key such as "Source", or else has the most names."""

    def merit(row: list[str]) -> tuple[bool, int]:
        cells, kinds = row[: len(shape)], set(map(kind_of, row[: len(shape)]))
        if _is_units(row) or Kind.WORD not in kinds or _KEY.search(row[0]) or all(map(_KEY.search, cells[1:] or [""])):
            return False, 0
        names = {cell for cell in cells if kind_of(cell) is Kind.WORD and not _UNIT.fullmatch(cell)}
        is_keyed = len(shape) > 1 and (names_an_axis(row[0]) or bool(_SOURCE.fullmatch(row[0])))
        is_setting = len(names) < 2 and bool(kinds & {Kind.NUMBER, Kind.STAMP})
        return is_keyed and not is_setting, len(names) * (is_keyed or not is_setting)

    # Units lie below the names. A title lies above them, and is as wide as a narrow table.
    if len(shape) <= 2:
        last = [row for row in headings if not _is_units(row)][-1:]
        headings = [row for row in reversed(headings) if row in last or merit(row)[0]]
    names = max((row for row in headings if any(merit(row))), key=merit, default=[])
    has_key = len(names) > 1 and _SOURCE.fullmatch(names[0]) and shape[0] is Kind.NUMBER
    return ["", *names[1:]] if has_key else names


def _listed_titles(lines: Sequence[str], width: int) -> list[str]:
    """Those of the last columns: after a key such as "Labels:", or each above its unit after "2 channels"."""
    for number, line in enumerate(lines):
        if key := _TITLES.match(line):
            titles = [title for title in re.split(r"[\t,;]", line[key.end() :]) if title.strip()]
            if width - 2 <= len(titles) <= width:
                return [title.strip(BLANK + '"') for title in titles]
        if (count := _CHANNEL_COUNT.fullmatch(line)) and int(count[1]) <= width:
            listed = lines[number + 1 :][: 2 * int(count[1])]
            if len(listed) == 2 * int(count[1]) and not any(re.search("[:=\t]", line) for line in listed):
                return [title.strip(BLANK + ",;") for title in listed[::2]]
    return []


def _stated_rate(lines: Sequence[str], rows: Sequence[list[str]], decimal: str) -> float | None:
    """With the value beside its key or below it. An interval comes first: a scope's rate may precede decimation."""
    stacked = [" ".join(pair) for upper, lower in itertools.pairwise(rows) for pair in zip(upper, lower, strict=False)]
    for pattern, text in itertools.product((*_INTERVALS, *_RATES), (*lines, *stacked)):
        if found := re.search(pattern, text[:_LONGEST_STATEMENT], re.IGNORECASE):
            parts = found.groupdict("")
            unit = parts.get("early") or parts.get("suffix") or parts["late"]
            if pattern in _RATES:
                rate = _number(parts["value"], decimal, not unit.startswith(("k", "M", "G"))) * _multiple(unit)
            else:
                whole = 3600 * float(parts.get("hours") or 0) + 60 * float(parts.get("minutes") or 0)
                interval = whole + _number(parts["value"], decimal, False) * (seconds_per(unit) or 1.0)
                rate = rounded(1 / interval, 1e-4) if 1e-30 < interval < 1e30 else 0.0
            if 0 < rate < 1e30:
                return rate
    return None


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
