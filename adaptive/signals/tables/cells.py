"""Lines and cells: how they are parted, and what kinds there are."""

import enum
import functools
import re


def _in_utf8(text: str) -> str:
    return text.encode().decode("latin-1")


SPACES = " "  # the separator that stands for any run of spaces and tabs
BLANK = " \t\r\n"
MASK = "\u0100"  # stands in for a separator between quotes; no Latin-1 text holds it
BYTE_ORDER_MARK = _in_utf8("\ufeff")
MINUS_SIGN = _in_utf8("\N{MINUS SIGN}")
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "?"})

# Python and polars both read these patterns.
_GAP = "|".join([" ", "'", "\xa0", *map(_in_utf8, "\xa0\u202f\u2019")])
GROUPING = {".": f"(?:,|{_GAP})", ",": rf"(?:\.|{_GAP})"}  # by decimal mark
NUMBER = {
    mark: rf"(?:[-+]|{MINUS_SIGN})?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)(?:[{mark}][0-9]+)?"
    rf"|[0-9]+\.|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, grouping in GROUPING.items()
}
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

_NUMBER = re.compile("|".join([*NUMBER.values(), "[-+]?(?i:inf|infinity)"]))
_CALENDAR_NAME = "|".join(name for full in (*MONTHS, *WEEKDAYS) for name in (full, full[:3]))
_STAMP = re.compile(rf"[-+.'\[]?\d|(?:{_CALENDAR_NAME}|Sept|Q[1-4])\W+(?:\w+\W+)?\d|#[A-Z/0]+[!?]", re.IGNORECASE)
_QUANTITY = re.compile(r"[\d.,]+ (?![AaPp][Mm]\b)[^\d]+")  # such as "250 Hz" or "2 channels"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?A](?:\W|$))|%|//|```|; (?:Sample Rate|Channels)")  # not #N/A; the last is sox's
_RULE = re.compile(r"(?=.*(?:[-=_*]{5}|\|:?--))[-=_*\s,;:|+]+")  # but three dashes may be a missing value


class Kind(enum.Enum):
    MISSING = enum.auto()
    NUMBER = enum.auto()
    STAMP = enum.auto()  # starts like a number or a date but is no number: a date, a time, or a damaged number
    WORD = enum.auto()


@functools.lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if cell.casefold() in MISSING:
        return Kind.MISSING
    return Kind.STAMP if _STAMP.match(cell) and not _QUANTITY.fullmatch(cell) else Kind.WORD


def is_empty(line: str) -> bool:
    """Whether a line has nothing but separators, or is ruled. A pair of quotes is how one column misses a value."""
    text = line.strip(BLANK + "\0\f\x1a")
    return bool(_RULE.fullmatch(text)) or not (text == '""' or text.strip(BLANK + ',;|"'))


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line.lstrip(BLANK + '"')))


def is_filled(line: str) -> bool:
    return not (is_empty(line) or is_comment(line))


def masked(text: str, separator: str) -> str:
    """The text with `MASK` for each separator that lies between quotes."""
    parts = text.split('"')
    if len(parts) < 3:
        return text
    parts[1:-1:2] = '"'.join(parts[1:-1:2]).replace(separator, MASK).split('"')
    return '"'.join(parts)


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells, without their quotes and padding, up to the last that is filled."""
    text = masked(line, separator)
    parts = re.split(r"[ \t]+", text.strip(BLANK)) if separator == SPACES else text.split(separator)
    cells = [unquoted(part.replace(MASK, separator)) for part in parts]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def unquoted(cell: str) -> str:
    cell = cell.strip(BLANK)
    return cell[1:-1].replace('""', '"').strip(BLANK) if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def value_of(cell: str, decimal: str) -> float:
    """NaN unless the cell is a number with this decimal mark."""
    if not re.fullmatch(NUMBER[decimal], cell):
        return float("nan")
    return float(re.sub(GROUPING[decimal], "", cell.replace(MINUS_SIGN, "-")).replace(",", "."))


def readable(text: str) -> str:
    """A file's text for a name or a message."""
    return text.encode("latin-1").decode("utf-8", errors="replace")
