"""What the lines above the data say: the columns' names and units, and the sample rate."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from .cells import BLANK, SPACES, Kind, cells_of, is_comment, is_empty, kind_of, readable, value_of
from .clock import UNIX_TIME, rounded
from .columns import names_an_axis, seconds_per

_UNIT = re.compile(
    r"[\[(].*[\])]|(?:[mucnkMµμ\ufffd]|milli|micro)?(?:V|A|s|S|N|Pa|Hz|Wh?|g|m|[Vv]olts?|VOLT|Amp(?:ere)?s?|[Ss]ec(?:ond)?s?)"
    r"|(?:deg ?|[°\ufffd])[CF]?|[-%*]|dB\w?|mmHg|bpm|m/s\S*|Sequence|"
)
_SOURCE = re.compile(r"source|channels?|label|name", re.IGNORECASE)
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
    bare = [line.lstrip(BLANK + "#%/") if is_comment(line) else line for line in lines]
    texts = [readable(line).strip(BLANK) for line in bare]
    rows = [list(map(readable, _cells(line, separator))) for line in bare if not is_empty(line)]
    headings = _headings(rows, shape, separator)
    units = next((row for row in reversed(headings) if _is_units(row)), [])
    names = _names(headings, shape) or units
    names = [name.strip("'") if name != f"column {n + 1}" else "" for n, name in enumerate(names)]  # as we write none
    titles = _listed_titles(texts, len(shape))
    titles = [""] * (len(shape) - len(titles)) + titles
    width = max(width, len(names))
    names, titles, units = ([*cells, *[""] * width][:width] for cells in (names, titles, units))
    rate = _stated_rate(texts, rows, decimal) or _rate_below_start_time(rows, decimal)
    return Header(names, titles, units, rate, [cells_of(line, separator) for line in lines])


def is_start_time(values: Sequence[float]) -> bool:
    """Whether these are one Unix time, from 2001 to 2096."""
    return len(set(values)) == 1 and UNIX_TIME <= values[0] < 4 * UNIX_TIME


def _cells(line: str, separator: str) -> list[str]:
    """A heading may be aligned with spaces above rows that have tabs."""
    cells = cells_of(line, separator)
    return re.split(" {2,}", cells[0]) if separator == "\t" and len(cells) == 1 else cells


def _headings(rows: Sequence[list[str]], shape: Sequence[Kind], separator: str) -> list[list[str]]:
    """The last lines in succession that have a cell above each column of numbers, but perhaps the first."""
    needed = [column for column, kind in enumerate(shape) if kind is Kind.NUMBER and (column or len(shape) == 1)]

    def spans(row: list[str]) -> bool:
        is_prose = (separator == SPACES or len(shape) == 1) and len(row) > len(shape)
        return not is_prose and all(column < len(row) and row[column] for column in needed)

    upwards = itertools.dropwhile(lambda row: not spans(row), reversed(rows))
    return list(itertools.takewhile(lambda row: spans(row) or _is_units(row), upwards))[::-1]


def _is_units(row: Sequence[str]) -> bool:
    words = [cell for cell in row if kind_of(cell) is not Kind.NUMBER]
    return any(words) and all(map(_UNIT.fullmatch, words))


def _names(headings: Sequence[list[str]], shape: Sequence[Kind]) -> list[str]:
    """The heading that begins with the time axis or with a key such as "Source", or else has the most names."""

    def merit(row: list[str]) -> tuple[bool, int]:
        cells, kinds = row[: len(shape)], set(map(kind_of, row[: len(shape)]))
        if _is_units(row) or any(re.search(r"=|:$|: ", cell) for cell in cells[:1]) or Kind.WORD not in kinds:
            return False, 0
        names = {cell for cell in cells if kind_of(cell) is Kind.WORD and not _UNIT.fullmatch(cell)}
        is_keyed = len(shape) > 1 and (names_an_axis(row[0]) or bool(_SOURCE.fullmatch(row[0])))
        is_setting = len(names) < 2 and bool(kinds & {Kind.NUMBER, Kind.STAMP})
        return is_keyed and not is_setting, len(names) * (is_keyed or not is_setting)

    # A title is as wide as a narrow table, and lies above the names. Units lie below them.
    candidates = [row for row in headings if any(merit(row))]
    names = max(candidates if len(shape) > 2 else reversed(candidates), key=merit, default=[])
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


def _rate_below_start_time(rows: Sequence[list[str]], decimal: str) -> float | None:
    for upper, lower in itertools.pairwise([value_of(cell, decimal) for cell in row] for row in rows[-2:]):
        if is_start_time(upper) and len(set(lower)) == 1 and 0 < lower[0] < UNIX_TIME:
            return lower[0]
    return None
