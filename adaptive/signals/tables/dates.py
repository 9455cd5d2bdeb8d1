"""Columns of dates and times as people spell them, and how such a column would go on in the same spelling."""

import calendar
import contextlib
import datetime
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...compiler.arrays import Array
from .cells import MONTHS, WEEKDAYS

_CELLS_READ = 2000  # to tell the day from the month
_JITTER = 0.6  # of a step: times are rounded, but a whole step is a missing row
_TIME = re.compile(
    r"(?P<H>\d+):(?P<M>\d\d)(?::(?P<S>\d\d))?(?P<f>(?:[.,]|(?<=:\d\d:\d\d):)\d+)?"
    r"(?: ?(?P<p>[AP]M))?(?P<z>Z| ?[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
_PACKED = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?")  # 202301 or 20230131
_ORDERS = {0: [""], 1: ["m"], 2: ["ym", "my", "md", "dm"], 3: ["mdy", "dmy", "ymd"]}  # by the number of fields
_UNSTATED = {"Y": "1904", "m": "01", "d": "01"}  # a leap year
_DIRECTIVES = {"f": "%.f", "z": "%#z", "b": "%B", "a": "%A"}


class Spelling(NamedTuple):
    """The pieces of a model cell, each with its letter in `strftime`, or with none if it is the same in all cells."""

    pieces: tuple[tuple[str, str], ...]

    @property
    def fields(self) -> str:
        return "".join(field for _, field in self.pieces)

    @property
    def has_date(self) -> bool:
        return bool(set(self.fields) & set("mb"))

    def seconds(self, cells: pl.Series) -> Array:
        """Since 1970, or since midnight if there is no date. NaN where a cell is spelt otherwise."""
        mark = next((text[0] for text, field in self.pieces if field == "f"), ".")
        cells = cells if mark == "." else cells.str.replace(rf"(:\d\d:\d\d){mark}", "${1}.")
        if not self.has_date and not set(self.fields) & set("pz"):
            return self._elapsed(cells)
        given = self.fields.replace("y", "Y").replace("b", "m")
        unstated = {field: text for field, text in _UNSTATED.items() if field not in given}
        pattern = "".join(f"%{field} " for field in unstated)
        for text, field in self.pieces:
            pattern += _DIRECTIVES.get(field, f"%{field}") if field else text.replace("%", "%%")
            pattern += "%.f" if field == "S" and "f" not in given else ""  # a whole second may be written bare
        cells = "".join(f"{text} " for text in unstated.values()) + cells if unstated else cells
        moments = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        return (moments.dt.epoch("us") / 1e6).to_numpy()

    def _elapsed(self, cells: pl.Series) -> Array:
        """Hours may pass 24. Two numbers are hours and minutes, unless the second has a fraction."""
        scales = (60, 1) if self.fields == "HMf" else (3600, 60, 1)[: len(self.fields)]
        parts = cells.str.strip_chars("'[]").str.splitn(":", len(scales)).struct.unnest().cast(pl.Float64, strict=False)
        seconds: Array = parts.to_numpy() @ np.array(scales, float)
        return seconds

    def spell(self, moment: datetime.datetime, bare: str, whole_names: bool) -> str:
        """`bare` holds the fields that have no leading zero."""
        spelt = []
        for text, field in self.pieces:
            if field in ("a", "b"):
                name = (MONTHS[moment.month - 1] if field == "b" else WEEKDAYS[moment.weekday()])[
                    : None if whole_names else 3
                ]
                spelt.append(name.upper() if text.isupper() else name.lower() if text.islower() else name)
            elif field == "p":
                half = "AM" if moment.hour < 12 else "PM"
                spelt.append(half if text.isupper() else half.lower())
            elif field == "f":
                spelt.append(f"{text[0]}{moment.microsecond:06}".ljust(len(text), "0")[: len(text)])
            elif field in ("", "z"):
                spelt.append(text)
            else:
                number = int(moment.strftime(f"%{field}"))
                spelt.append(str(number) if field in bare else f"{number:02}")
        return "".join(spelt)


def spelling_of(cells: pl.Series) -> Spelling | None:
    """How the cells are dates or times, if they are. Of several readings, that with the evenest steps."""
    sample = cells.filter(cells != "")
    sample = sample.gather_every(1 + len(sample) // _CELLS_READ)
    readings = _readings(sample)
    return min(readings, key=lambda spelling: np.nansum(np.abs(np.diff(readings[spelling], 2))), default=None)


def is_packed(cells: Sequence[str]) -> bool:
    """Whether numbers are dates like 20230131."""
    return all(map(_PACKED.fullmatch, cells))


def continued(cells: Sequence[str]) -> Iterator[str]:
    """The entries that follow these, for as long as it is clear what they would be."""
    if not is_packed(cells):
        with contextlib.suppress(ValueError):
            values = np.array(cells, float)
            return _later_numbers(values if np.abs(values).max() < 1e30 else values[:0])
    # The zone is left as it is written, so the clock on the wall is what goes on.
    local = pl.Series([_TIME.sub(lambda time: time[0].removesuffix(time["z"] or ""), cell) for cell in cells])
    courses = []
    for spelling, seconds in _readings(local).items():
        if np.isfinite(seconds).all() and (moments := _later_moments(spelling, seconds)):
            written = next(s for s in _spellings(cells[-1]) if s.fields.replace("z", "") == spelling.fields)
            courses.append(_spelt(written, cells, seconds, moments))
    agreed = itertools.takewhile(lambda entries: len(set(entries)) == 1, zip(*courses, strict=False))
    return (entries[0] for entries in agreed)


def _readings(cells: pl.Series) -> dict[Spelling, Array]:
    """The seconds by each spelling of the last cell that fits the most cells, and at least half."""
    readings = {}
    for spelling in _spellings(cells[-1]) if len(cells) > 1 else ():
        with contextlib.suppress(pl.exceptions.PolarsError):
            readings[spelling] = spelling.seconds(cells)
    read = {spelling: np.sum(np.isfinite(seconds)) for spelling, seconds in readings.items()}
    return {s: seconds for s, seconds in readings.items() if read[s] == max(read.values()) > len(cells) / 2}


def _spellings(cell: str) -> Iterator[Spelling]:
    """Each way in which a cell could be a date, a time of day, or both."""
    spans: dict[tuple[int, int], str] = {}
    date = cell
    if time := _TIME.search(cell):
        spans = {time.span(field): field for field in "HMSfpz" if time[field]}
        spans[time.span("H")] = "I" if time["p"] else "H"
        date = cell[: time.start()] + " " * len(time[0]) + cell[time.end() :]
    if packed := _PACKED.fullmatch(date.rstrip("T| ")):
        tokens = {packed.span(group): packed[group] for group in (1, 2, 3) if packed[group]}
    else:
        words = {found.span(): found[0] for found in re.finditer(r"[0-9]+|[A-Za-z]+", date)}
        spans |= {span: "a" for span, word in words.items() if _is_among(word, WEEKDAYS)}
        tokens = {span: word for span, word in words.items() if word.isdecimal() or _is_among(word, MONTHS)}
    for order in _ORDERS.get(len(tokens), []):
        fields = [_field(token, letter) for token, letter in zip(tokens.values(), order, strict=True)]
        if all(fields) and (time or len(fields) > 1) and not re.search(r"\b[QW]\d|\d[QW]\d", date):
            marked = spans | dict(zip(tokens, fields, strict=True))
            cuts = sorted({0, len(cell), *itertools.chain(*marked)})
            yield Spelling(tuple((cell[slice(*span)], marked.get(span, "")) for span in itertools.pairwise(cuts)))


def _is_among(word: str, names: Sequence[str]) -> bool:
    return any(word.title() in (name, name[:3]) for name in names)


def _field(token: str, letter: str) -> str:
    """The field that a token is if it stands for the year, month or day, or "" if it cannot."""
    if token.isalpha():
        return "b" if letter == "m" else ""
    if letter == "y":
        return {2: "y", 4: "Y"}.get(len(token), "")
    return letter if len(token) <= 2 else ""


def _later_numbers(values: Array) -> Iterator[str]:
    if len(values) > 1 and np.ptp(np.diff(values)) < _JITTER * (step := (values[-1] - values[0]) / (len(values) - 1)):
        yield from (f"{values[-1] + count * step:.15g}" for count in itertools.count(1))


def _moment(seconds: float) -> datetime.datetime:
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)


def _later_moments(spelling: Spelling, seconds: Array) -> Iterator[datetime.datetime] | None:
    """If the moments are evenly spaced, by whole months or a fixed time."""
    is_time_of_day = not spelling.has_date and spelling.fields != "HMf" and seconds.max() < 86400
    if not (is_time_of_day or set(spelling.fields) & set("yY")) or np.abs(seconds).max() > 2e11:
        return None
    moments = [_moment(second) for second in seconds]
    last, months = moments[-1], np.array([12 * moment.year + moment.month - 1 for moment in moments])
    ends_month = all((moment + datetime.timedelta(days=1)).day == 1 for moment in moments)
    same_day = ends_month or len({moment.day for moment in moments}) == 1
    if same_day and months[1] > months[0] and len(set(np.diff(months))) == 1:
        stride = int(months[1] - months[0])
        dates = (divmod(month, 12) for month in itertools.count(int(months[-1]) + stride, stride))
        return (
            last.replace(y, m + 1, min(31 if ends_month else last.day, calendar.monthrange(y, m + 1)[1]))
            for y, m in dates
        )
    steps = np.diff(seconds) % 86400 if is_time_of_day else np.diff(seconds)
    step = round(float(steps.mean()), 6)
    if step > 0 and np.ptp(steps) < (_JITTER * step if "f" in spelling.fields else 1e-3):
        return (last + datetime.timedelta(seconds=count * step) for count in itertools.count(1))
    return None


def _spelt(
    spelling: Spelling, cells: Sequence[str], seconds: Array, later: Iterator[datetime.datetime]
) -> Iterator[str]:
    """The later moments, with leading zeros and names as most of the cells have them."""
    known = list(zip(map(_moment, seconds), cells, strict=True))
    styles = itertools.product(("", "mdHI", "md", "HI", "d", "dHI", "m"), (False, True))
    style = max(styles, key=lambda style: sum(spelling.spell(moment, *style) == cell for moment, cell in known))
    with contextlib.suppress(ValueError, OverflowError):  # past the year 9999
        yield from (spelling.spell(moment, *style) for moment in later)
