"""How a text table is laid out, judged from its first lines: separator, number style, header and first row."""

import csv
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import AdaptiveError

SPACES = " "  # the separator that stands for any run of spaces and tabs
BLANK = " \t\r\n"
COMMENT_MARKS = ("#", "%", "//", "```", "; Sample Rate", "; Channels")  # the last two are sox's
MINUS_SIGN = "\N{MINUS SIGN}".encode().decode("latin-1")
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "?"})

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # those less likely to be part of a cell come first
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_POINT_NUMBER = re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}", re.ASCII)
_COMMA_NUMBER = re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}", re.ASCII)
_SUMMARY = re.compile(r"\W*(?:grand )?(?:totals?|sum|mean|average)\W+\d[^a-df-z]*", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"[-+]?\d+", re.ASCII)
_SPLIT_DECIMAL = re.compile(r"[-+]?\d+(?:,\d+)?", re.ASCII)
_NO_PAIR_OF_INTEGERS = re.compile(r"-0,\d+|[-+]?\d+,0\d+", re.ASCII)


class TableLayout(NamedTuple):
    separator: str
    decimal_comma: bool
    first_row: int  # lines before the first row of data
    names: list[str]  # empty where the header gives none
    numeric: list[bool]


def is_row(line: str) -> bool:
    """Whether a line is neither a comment, nor a row of totals, nor empty, as a row of bare separators is."""
    is_comment = line.lstrip(BLANK).startswith(COMMENT_MARKS) and not re.match(r"#[A-Z/0]+[!?A]\W", line)  # not #N/A
    is_missing = line.strip(BLANK) == '""'  # how one column says so
    return (is_missing or bool(line.strip(BLANK + ',;|"'))) and not is_comment and not _SUMMARY.fullmatch(line)


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells, without their quotes and padding."""
    text = line.replace("\t", " ").strip(BLANK) if separator == SPACES else line.rstrip("\r\n")
    return [cell.strip(BLANK) for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]


def layout_of(lines: Sequence[str], label: str) -> TableLayout:
    """The layout that the first lines of a table show."""
    rows = [line for line in lines if is_row(line)]
    body = [line for line in rows[len(rows) // 2 :] if re.search(r"\d", line)] or rows[-1:]  # past any title
    separator = _separator(rows, body)
    table = [cells_of(line, separator) for line in body]
    width = max(statistics.multimode(map(len, table)), default=0)
    columns = [[row[column] for row in table if column < len(row)] for column in range(width)]
    numeric = [_is_numeric(column) for column in columns]
    if not any(numeric):
        raise AdaptiveError(f"{label} has no column of numbers, so it holds no signal.")
    first_row = _first_row(lines, separator, numeric, table)
    cells = [
        cell
        for line in lines[first_row:]
        if is_row(line)
        for cell, wanted in zip(cells_of(line, separator), numeric, strict=False)
        if wanted
    ]
    names = _header(lines[:first_row], separator, [any(column) for column in columns])
    return TableLayout(separator, _has_decimal_comma(cells, separator, label), first_row, names, numeric)


def _is_number(cell: str) -> bool:
    cell = cell.replace(MINUS_SIGN, "-")
    return bool(_POINT_NUMBER.fullmatch(cell) or _COMMA_NUMBER.fullmatch(cell))


def _is_numeric(column: Sequence[str]) -> bool:
    present = [cell for cell in column if cell.casefold() not in MISSING]
    return 2 * sum(map(_is_number, present)) > len(present)


def _separator(rows: Sequence[str], body: Sequence[str]) -> str:
    # One column with decimal commas, unless it could as well be two of whole numbers.
    if all(_SPLIT_DECIMAL.fullmatch(line.strip(BLANK)) for line in body):
        heading = next((line for line in reversed(rows) if not _SPLIT_DECIMAL.fullmatch(line.strip(BLANK))), ",")
        if "," not in heading or any(_NO_PAIR_OF_INTEGERS.fullmatch(line.strip(BLANK)) for line in body):
            return ";"
    for separator in _SEPARATORS:
        split = (cells_of(line, separator) for line in body)
        if 2 * sum(len(cells) > 1 and any(map(_is_number, cells)) for cells in split) > len(body):
            return separator
    return "\t"


def _first_row(lines: Sequence[str], separator: str, numeric: Sequence[bool], table: Sequence[Sequence[str]]) -> int:
    wanted = [column for column, is_numeric in enumerate(numeric) if is_numeric]
    fractional = not all(_WHOLE_NUMBER.fullmatch(row[c]) for row in table for c in wanted if c < len(row) and row[c])
    after_header = False
    for number, line in enumerate(lines):
        cells = cells_of(line, separator) if is_row(line) else []
        values, filled = [cells[column] for column in wanted if column < len(cells)], [cell for cell in cells if cell]
        if 2 * len(values) <= len(wanted):
            continue
        if (
            after_header
            and len(numeric) > 1
            and 2 * sum(bool(re.match(r"[-+.]?\d", cell)) for cell in filled) >= len(numeric)
        ):
            return number  # even with a bad cell, which is then reported
        counts_columns = len(values) > (1 if fractional else 2) and filled == [str(n) for n in range(len(filled))]
        beside_a_word = not numeric[0] and not re.search(r"\d", cells[0]) and re.search(r"\d", table[0][0])
        readable = any(_is_number(value) or value.casefold() == "nan" for value in values) and all(
            _is_number(value) or value.casefold() in MISSING for value in values
        )
        if readable and not (counts_columns or beside_a_word):
            return number
        after_header |= len(filled) == len(numeric) and not any(
            cell.endswith((":", "=")) or _is_number(cell) for cell in filled
        )
    return len(lines)


def _header(preamble: Sequence[str], separator: str, used: Sequence[bool]) -> list[str]:
    """The first of the last full-width lines before the data: a row of units may follow the names."""
    names: list[str] = []
    for line in reversed([line for line in preamble if line.strip(BLANK + ',;|"')]):
        commented = not is_row(line)
        cells = cells_of(line.lstrip(BLANK + "#%/") if commented else line, separator)
        cells += [""] * (len(used) - len(cells))
        named = sum(bool(cell) or not is_used for cell, is_used in zip(cells[1:], used[1:], strict=False))
        if named < len(used) - 1 or any(cells[len(used) :]) or (commented and re.search("[:=]|^;", line)):
            if names or commented:
                break
            continue
        names = cells[: len(used)]
        if len(used) <= 2 and not all(map(_is_unit, names)):  # so narrow that a title is as wide
            break
    return names


def _is_unit(cell: str) -> bool:
    prefixed = r"(?:[mucnkM]|\xb5|\xc2\xb5)?(?:V|A|s|Pa|Hz|Wh?|g|m)"
    return bool(re.fullmatch(rf"[\[(].*[\])]|{prefixed}|(?:deg ?|\xc2?\xb0)[CF]?|[%-]|dB|", cell))


def _has_decimal_comma(cells: Sequence[str], separator: str, label: str) -> bool:
    marked = [cell for cell in cells if "," in cell or "." in cell]
    point = next((cell for cell in marked if _POINT_NUMBER.fullmatch(cell) and not _COMMA_NUMBER.fullmatch(cell)), None)
    comma = next((cell for cell in marked if _COMMA_NUMBER.fullmatch(cell) and not _POINT_NUMBER.fullmatch(cell)), None)
    if point and comma:
        raise AdaptiveError(f"{label} mixes decimal points ({point}) and commas ({comma}): save it with one of them.")
    either = next((cell for cell in marked if "," in cell and _is_number(cell)), None)
    if point or comma or not either:
        return bool(comma)
    if separator != ";":
        raise AdaptiveError(
            f"In {label}, the comma in {either} could mark decimals or thousands: "
            "save it with decimal points and no grouping."
        )
    return True
