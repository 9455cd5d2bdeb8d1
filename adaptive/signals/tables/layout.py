"""How a table is laid out, judged from its first lines.

The shape of a line is the kind of each of its cells. The data are the long run of lines of one shape, and all that
lies above them is the header. Separator, shape, first row and decimal mark are found in that order, each by one rule.
"""

import collections
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...errors import AdaptiveError
from .cells import BLANK, NUMBER, SPACES, Kind, cells_of, is_filled, kind_of, readable
from .dialect import Dialect
from .stated import rows_about_samples

Row = list[str]
Shape = tuple[Kind, ...]

HEAD_LINES = 1000  # that show the shape

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # those less likely to be part of a cell come first
_UNPARTED = re.compile(r"[-+\d.eE]*(?:[,;|\t ][-+\d.eE]*)+")  # numbers with a separator still between them
_NO_PAIR_OF_INTEGERS = re.compile(r"-0,\d+|[-+]?\d+,0\d+")
_LINES_PARTED = 100  # to try each separator
_SHORTEST_RUN = 3  # fewer like rows above a heading are settings, and not data


class Layout(NamedTuple):
    separator: str
    decimal: str | None  # None if the numbers show no mark
    first_row: int  # lines above the data
    shape: Shape  # of a typical row
    width: int  # of the widest


def layout_of(lines: Sequence[str], dialect: Dialect, label: str, count_rows: Callable[[], int]) -> Layout:
    """The layout that `lines` show. `count_rows` counts the filled lines from their first to the end of the file."""
    filled = _filled(lines[:HEAD_LINES])
    separator = dialect.separator or _separator(list(filled.values()), dialect.decimal)
    rows = [cells_of(line, separator) for line in filled.values()]
    shapes = [tuple(map(kind_of, row)) for row in rows]
    shape = _typical(shapes)
    if Kind.NUMBER not in shape:
        raise AdaptiveError(f"{label} has no column of numbers: if it should, give its --separator or --skip.")
    first = _start_of_run(shapes, shape)
    later = [cells_of(line, separator) for line in lines[HEAD_LINES :: 1 + len(lines) // 200] if is_filled(line)]
    decimal = dialect.decimal or _decimal_mark(rows[first:] + later, shape, separator, label)
    if separator == "," and decimal is None and first:
        _require_a_name_for_each(shapes[first - 1], shape, label)
    if first or dialect.skip is None:
        first += rows_about_samples(rows, first, decimal or ".", count_rows)
    return Layout(separator, decimal, list(filled)[first], shape, max(map(len, rows[first:])))


def _filled(lines: Sequence[str]) -> dict[int, str]:
    """By their numbers, the lines that are not empty, comments, or the end of a cell of two lines."""
    is_open = [line.count('"') % 2 for line in lines]
    return {n: line for n, line in enumerate(lines) if is_filled(line) and not (n and is_open[n - 1] and is_open[n])}


def _separator(lines: Sequence[str], decimal: str | None) -> str:
    """Of those that part a number from most of the later lines, the one that leaves the fewest numbers joined."""
    body = [line.strip(BLANK) for line in lines[len(lines) // 2 :] if re.search(r"\d", line)][-_LINES_PARTED:]
    if decimal != "." and _is_one_column_of_commas(lines, body, decimal):
        return ";"
    joined = {}
    for separator in _SEPARATORS:
        rows = [cells_of(line, separator) for line in body if separator in line]
        if 2 * sum(Kind.NUMBER in map(kind_of, row) for row in rows) > len(body):
            cells = (cell for row in rows for cell in row if kind_of(cell) is not Kind.NUMBER)
            joined[separator] = sum(bool(_UNPARTED.fullmatch(cell)) for cell in cells)
    return min(joined, key=joined.__getitem__, default="\t")


def _is_one_column_of_commas(lines: Sequence[str], body: Sequence[str], decimal: str | None) -> bool:
    """Lines like 3,25 are two whole numbers, unless they have one heading, or one of them could not be."""
    if not all(re.fullmatch(NUMBER[","], line) for line in body) or not any("," in line for line in body):
        return False
    heading = next((line for line in reversed(lines) if kind_of(line.strip()) is Kind.WORD), ",")
    return decimal == "," or len(cells_of(heading, ",")) == 1 or any(map(_NO_PAIR_OF_INTEGERS.fullmatch, body))


def _typical(shapes: Sequence[Shape]) -> Shape:
    """The shape that holds the most numbers. Later lines count for more, since a header may be long."""
    votes: collections.Counter[Shape] = collections.Counter()
    for place, shape in enumerate(shapes, 1):
        votes[shape] += place * shape.count(Kind.NUMBER)
    return max(votes, key=votes.__getitem__, default=())


def _start_of_run(shapes: Sequence[Shape], typical: Shape) -> int:
    """The first typical row that no heading follows, or the first of the flawed rows just above it."""
    columns = [column for column, kind in enumerate(typical) if kind in (Kind.NUMBER, Kind.STAMP)]
    wanted = [typical[column] for column in columns]
    kinds = [[shape[column] if column < len(shape) else Kind.MISSING for column in columns] for shape in shapes]
    heading = [Kind.WORD] * max(2, len(columns))

    def is_flawed_row(row: int) -> bool:
        """A missing or bad cell must be reported, and not taken for part of the header."""
        if len(shapes[row]) == 1 < len(typical) and heading not in kinds[:row]:  # a date or a number as a title
            return False
        if Kind.WORD not in kinds[row]:
            return row > 0 or Kind.NUMBER in kinds[row]
        return kinds[row][0] is wanted[0]

    alike = [row for row, found in enumerate(kinds) if found == wanted and shapes[row][0] is typical[0]]
    start = next((row for row in alike if heading not in kinds[row : row + _SHORTEST_RUN]), alike[0])
    while start and is_flawed_row(start - 1):
        start -= 1
    return start


def _decimal_mark(rows: Sequence[Row], shape: Shape, separator: str, label: str) -> str | None:
    """The mark that some number must have. 1.234 is taken as written, and so is 1,234 between semicolons."""
    cells = [cell for row in rows for cell, kind in zip(row, shape, strict=False) if kind is Kind.NUMBER]
    marked = [cell for cell in cells if ("," in cell or "." in cell) and kind_of(cell) is Kind.NUMBER]
    point, comma = (next((c for c in marked if not re.fullmatch(NUMBER[other], c)), None) for other in ",.")
    if point and comma:
        raise AdaptiveError(
            f"{label} mixes decimal points ({readable(point)}) and commas ({readable(comma)}): "
            "save it with one of them."
        )
    if point or comma or not marked:
        return "." if point else "," if comma else None
    either = next((cell for cell in marked if "," in cell), None)
    if either and separator != ";":
        raise AdaptiveError(
            f"In {label}, the comma in {readable(either)} could mark decimals or thousands: "
            "say which with --decimal comma or --decimal point."
        )
    return "," if either else "."


def _require_a_name_for_each(heading: Shape, typical: Shape, label: str) -> None:
    """Whole numbers between commas that outnumber their names may be halves of numbers."""
    if set(heading) == {Kind.WORD} and 1 < len(heading) < len(typical):
        raise AdaptiveError(
            f"The rows of {label} have more cells than their heading, as if commas had parted numbers: "
            "save it with semicolons, or give --decimal point if the numbers are whole."
        )
