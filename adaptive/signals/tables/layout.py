"""How a table is laid out, judged from its first lines.

The shape of a line is the kind of each of its cells. The data are the long run of lines of one shape, and all that
lies above them is the header. Separator, shape, first row and decimal mark are found in that order, each by one rule.
"""

import collections
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import AdaptiveError
from .cells import NUMBER, SPACES, Kind, cells_of, is_filled, kind_of, readable, value_of
from .dialect import Dialect
from .header import is_start_time

Row = list[str]
Shape = tuple[Kind, ...]

HEAD_LINES = 1000  # that show the shape

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # those less likely to be part of a cell come first
_UNPARTED = re.compile(r"[-+\d.eE]*(?:[,;|\t ][-+\d.eE]*)+")  # numbers with a separator still between them
_NO_PAIR_OF_INTEGERS = re.compile(r"-0,\d+|[-+]?\d+,0\d+")
_SHORTEST_RUN = 3  # fewer like rows above a heading are settings, and not data
_FEWEST_COUNTED = 8  # rows, for a first value that equals their number to be no coincidence


class Layout(NamedTuple):
    separator: str
    decimal: str | None  # None if the numbers show no mark
    first_row: int  # lines above the data
    shape: Shape  # of a typical row
    width: int  # of the widest


def layout_of(lines: Sequence[str], dialect: Dialect, label: str, count_rows: Callable[[], int]) -> Layout:
    """The layout that `lines` show. `count_rows` counts the filled lines from their first to the end of the file."""
    filled = {number: line for number, line in enumerate(lines[:HEAD_LINES]) if is_filled(line)}
    separator = dialect.separator or _separator(list(filled.values()), dialect.decimal)
    rows = [cells_of(line, separator) for line in filled.values()]
    shapes = [tuple(map(kind_of, row)) for row in rows]
    shape = _typical(shapes)
    if Kind.NUMBER not in shape:
        raise AdaptiveError(f"{label} has no column of numbers: if it should, give its --separator or --skip.")
    first = _start_of_run(shapes, shape)
    later = [cells_of(line, separator) for line in lines[HEAD_LINES :: 1 + len(lines) // 200] if is_filled(line)]
    decimal = dialect.decimal or _decimal_mark(rows[first:] + later, shape, separator, label)
    if first or dialect.skip is None:
        first += _numeric_headings(rows[first:], decimal or ".", lambda: count_rows() - first - 1)
    return Layout(separator, decimal, list(filled)[first], shape, max(map(len, rows[first:])))


def _separator(lines: Sequence[str], decimal: str | None) -> str:
    """Of those that part most of the later lines, the one that leaves the fewest numbers joined."""
    body = [line.strip() for line in lines[len(lines) // 2 :] if re.search(r"\d", line)][-100:]
    if decimal != "." and _is_one_column_of_commas(lines, body, decimal):
        return ";"
    joined = {}
    for separator in _SEPARATORS:
        rows = [cells_of(line, separator) for line in body]
        if 2 * sum(
            separator in line and Kind.NUMBER in map(kind_of, row) for line, row in zip(body, rows, strict=True)
        ) > len(body):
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
        is_title = len(shapes[row]) == 1 < len(typical)
        has_value = any(found is kind for found, kind in zip(kinds[row], wanted, strict=True))
        is_unlabelled = kinds[row][0] is wanted[0] or Kind.WORD not in kinds[row]
        return not is_title and is_unlabelled and (has_value or row > 0)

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


def _numeric_headings(rows: Sequence[Row], decimal: str, rows_below: Callable[[], int]) -> int:
    """How many of the first rows are numbers about the samples: a start time and a rate, column numbers, or counts."""
    first, *rest = ([value_of(cell, decimal) for cell in row] for row in rows[:50])
    given = [value for value in first if not np.isnan(value)]
    below = np.array([value for row in rest[1:] for value in row if not np.isnan(value)])
    if not given or not len(below):
        return 0
    if is_start_time(given) and not is_start_time([np.abs(below).max()]):
        return 2 if len(set(rest[0])) == 1 and rest[0][0] > 0 and len(rest) > 1 else 1
    if not all(cell.isdecimal() for cell in rows[0] if cell):
        return 0
    fractional = bool(np.any(below % 1))
    numbers_columns = len(given) > (1 if fractional else 2) and given == list(range(len(given)))
    lacks_time = not rows[0][0] and bool(np.all(np.diff([row[0] if row else np.nan for row in rest]) > 0))
    stands_out = max(given) >= _FEWEST_COUNTED and (fractional or max(given) > 2 * below.max())
    return int(numbers_columns or lacks_time or (stands_out and max(given) == rows_below()))
