"""What the lines above the data say: the columns' names and units, and the sample rate."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from .cells import BLANK, SPACES, Kind, cells_of, is_comment, is_empty, kind_of, readable
from .columns import names_an_axis
from .stated import Stated, stated_rate

_UNIT = re.compile(
    r"[\[(].*[\])]|(?:[mucnkMµμ\ufffd]|milli|micro)?"
    r"(?:V|A|s|S|N|Pa|Hz|Wh?|g|m|[Vv]olts?|VOLT|Amp(?:ere)?s?|[Ss]ec(?:ond)?s?)"
    r"|(?:deg ?|[°\ufffd])[CF]?|[-%*]|dB\w?|mmHg|bpm|m/s\S*|Sequence|"
)
_SOURCE = re.compile(r"source|channels?|label|name", re.IGNORECASE)
_KEY = re.compile(r"=|:(?:$|[-+\s\d])")  # with its value, perhaps
_COMMENT_MARK = re.compile(r'^\s*("?)[#%/]+\s*')
_VALUES = re.compile(r"(?:\w+:\s*[-+\d.eE]+\s*)+")  # such as "CH1:0.5"
_TITLES = re.compile(r"(?:channel[ _]?(?:title|name|label)s?|labels)\s*[:=]+", re.IGNORECASE)
_CHANNEL_COUNT = re.compile(r"(\d{1,4}) channels?\W*", re.IGNORECASE)


class Header(NamedTuple):
    """The lists of names, titles and units have an entry for each column, which is empty where none is given."""

    names: list[str]
    titles: list[str]  # where a list of channels gives better ones than the names
    units: list[str]
    stated: Stated
    rows: list[list[str]]  # the cells of its lines


def header_of(lines: Sequence[str], separator: str, decimal: str, shape: Sequence[Kind], width: int) -> Header:
    """`shape` is that of a typical row below, and `width` that of the widest."""
    bare = [_COMMENT_MARK.sub(r"\1", line) if is_comment(line) else line for line in lines if "```" not in line]
    texts = [readable(line).strip(BLANK) for line in bare]
    rows = [list(map(readable, _cells(line, separator))) for line in bare if not is_empty(line)]
    names, units = _names_and_units(rows, shape, separator)
    names = [name.strip("'") if name != f"column {n + 1}" else "" for n, name in enumerate(names)]  # as we write none
    titles = _listed_titles(texts, len(shape))
    titles = [""] * (len(shape) - len(titles)) + titles
    width = max(width, len(names))
    names, titles, units = ([*cells, *[""] * width][:width] for cells in (names, titles, units))
    return Header(
        names, titles, units, stated_rate(texts, rows, decimal), [cells_of(line, separator) for line in lines]
    )


def _cells(line: str, separator: str) -> list[str]:
    """A heading may be aligned with spaces above rows that have tabs."""
    cells = cells_of(line, separator)
    return re.split(" {2,}", cells[0]) if separator == "\t" and len(cells) == 1 else cells


def _names_and_units(rows: Sequence[list[str]], shape: Sequence[Kind], separator: str) -> tuple[list[str], list[str]]:
    margin = next(column for column, kind in enumerate(shape) if kind is not Kind.MISSING)
    margin = margin if margin > 1 else 0  # two columns or more that the data leave empty hold settings
    headings = _headings([row[margin:] for row in rows if row[margin:]], shape[margin:], separator)
    units = [row for row in headings if _is_units(row)] or [[]]
    names = _names(headings, shape[margin:]) or units[0]
    return [""] * margin + names, [""] * margin + units[-1]


def _headings(rows: Sequence[list[str]], shape: Sequence[Kind], separator: str) -> list[list[str]]:
    """The last lines in succession that have a cell above each column of numbers, but perhaps the first."""
    needed = [column for column, kind in enumerate(shape) if kind is Kind.NUMBER and (column or len(shape) == 1)]

    def spans(row: list[str]) -> bool:
        is_prose = (separator == SPACES or len(shape) == 1) and len(row) > len(shape)
        if not row or is_prose or (_KEY.search(row[0]) and not names_an_axis(row[0])):
            return False
        is_heading = len(row) > 1 and names_an_axis(row[0]) and set(map(kind_of, row)) <= {Kind.WORD, Kind.MISSING}
        return is_heading or all(column < len(row) and row[column] for column in needed)

    upwards = itertools.dropwhile(lambda row: not spans(row), reversed(rows))
    return list(itertools.takewhile(lambda row: spans(row) or _is_units(row), upwards))[::-1]


def _is_units(row: Sequence[str]) -> bool:
    words = [cell for cell in row if kind_of(cell) is not Kind.NUMBER]
    return any(words) and all(map(_UNIT.fullmatch, words))


def _names(headings: Sequence[list[str]], shape: Sequence[Kind]) -> list[str]:
    """The heading that begins with the time axis or with a key such as "Source", or else has the most names."""

    def merit(row: list[str]) -> tuple[bool, int]:
        cells, kinds = row[: len(shape)], set(map(kind_of, row[: len(shape)]))
        if _is_units(row) or Kind.WORD not in kinds or all(map(_VALUES.fullmatch, cells[1:] or [""])):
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
