"""Which columns keep time, which count or mark, and which are signals, by their names and values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ...compiler.arrays import Array
from .clock import UNIX_TIME, runs_one_way

_TIME_NAME = re.compile(
    r"^(?:t|ts|ms|min|hrs|(?:milli|micro)?sec(?:ond)?s?|millis|micros|date|day|week|month|year|elapsed|x_value"
    r"|zeit|datum|temps|tiempo|tempo|tijd|tid|czas|fecha)(?:$|[\s_\[(/])|(?<![a-z])(?:date)?time(?:stamps?)?(?![a-z])",
    re.IGNORECASE,
)
_SURE_TIME_NAME = re.compile(r"time|date|day|week|month|year|milli|micro|sec", re.IGNORECASE)
_AXIS_NAME = re.compile(r"x(?:$|[-\s(\[])", re.IGNORECASE)  # a scope's time, but an accelerometer's signal
_COUNTER_NAME = re.compile(r"^(?:n|nr|#|id|no\.?|row|line|record|samples?|counter|package)\b|index$", re.IGNORECASE)
_MARKER_NAME = re.compile(
    r"^(?:marker|status|trigger|event|stim|label|comment|not used|other)s?(?![a-z])|(?:accel|analog|digital) channel",
    re.IGNORECASE,
)
_STATUS_NAME = re.compile(r"batt|headband|^hsi|quality|rssi|flag|contact", re.IGNORECASE)  # if it is also held
_SECONDS_PER_UNIT = {
    r"ns(?:ec)?s?|nano\w*": 1e-9,
    r"[uµμ]s(?:ec)?s?|micro\w*": 1e-6,
    r"ms(?:ec)?s?|milli\w*": 1e-3,
    r"s|sec(?:ond)?s?": 1.0,
    r"min(?:ute)?s?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"days?": 86400.0,
    r"weeks?": 604800.0,
    r"months?": 2629800.0,
    r"years?": 31557600.0,
}
_HELD = 0.7  # share of the rows that repeat the last, in a column that is read more slowly than the rest
_SPARSE = 0.05  # a signal fills at least this share of the pairs of rows that the fullest column does
_AXES = 3  # of an accelerometer
_FEWEST_ROWS = 8  # to judge a column by its values


def names_an_axis(name: str) -> bool:
    return bool(_TIME_NAME.search(name) or _AXIS_NAME.match(name) or _COUNTER_NAME.search(name))


def seconds_per(label: str) -> float | None:
    """The unit of time that a name or a unit holds, if any."""
    words = re.findall(r"[^\W_]+", label.lower().replace("\ufffd", "µ").replace("x_value", "s"))
    return next((length for unit, length in _SECONDS_PER_UNIT.items() for w in words if re.fullmatch(unit, w)), None)


def times_among(
    values: Mapping[int, Array], names: Sequence[str], units: Sequence[str], dates: Array | None
) -> list[int]:
    """The columns of numbers that keep time. `dates` are the seconds of a column of text, if there is one.

    Beside a clock, a column like "T" is one only if it runs in step, and an unnamed ramp only if it repeats it.
    """
    first = min(values) if len(values) > 2 else None
    found = [c for c in values if _is_time(names[c], units[c], values[c], leads=c == first)]
    sure = [c for c in found if _SURE_TIME_NAME.search(names[c]) or values[c][0] >= UNIX_TIME]
    if not found:
        return []
    clock = values[(sure or found)[0]] if sure or dates is None else dates

    def in_step(column: int) -> bool:
        if not names[column]:
            return np.array_equal(values[column], clock, equal_nan=True)
        return values[column] is clock or bool(np.corrcoef(np.nan_to_num([values[column], clock]))[0, 1] > 0.9999)

    return [c for c in values if c in sure or ((c in found or not names[c]) and in_step(c))]


def _is_time(name: str, unit: str, values: Array, leads: bool) -> bool:
    """Whether a column of numbers is a Unix time, is named as time and runs one way, or is an even axis.

    One that `leads` an input and an output may be uneven, if it rises from zero.
    """
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    is_long = len(values) >= _FEWEST_ROWS
    if is_long and values[0] >= UNIX_TIME and np.abs(steps).max() < 1e-4 * values[0] and steps.any():
        return runs_one_way(values)
    if _TIME_NAME.search(name) or seconds_per(unit) or re.search(r"[(\[][mµu]?s[)\]]$", name):
        return runs_one_way(values)
    if not is_long or (name and not _AXIS_NAME.match(name)) or _counts(values):
        return False
    if steps.min() < 0 or not steps.any():
        return False
    is_straight = np.ptp(values - np.linspace(values[0], values[-1], len(values))) < 0.02 * np.ptp(values)
    is_even = np.mean(np.abs(steps - np.median(steps)) < 0.25 * np.median(steps)) > 0.95  # but for gaps
    return bool(is_straight or is_even or (leads and values[0] == 0 and steps.min() > 0))


def signals_among(values: Mapping[int, Array], names: Sequence[str]) -> list[int]:
    """Those of the columns that are no counters, markers or status, nor filled in only now and then."""
    filled = {column: np.sum(~np.isnan(np.diff(samples))) for column, samples in values.items()}
    dense = [column for column in values if filled[column] >= _SPARSE * max(filled.values())]
    signals = [column for column in dense if not _is_bookkeeping(names[column], values[column])]
    # Behind its packet counter and its channels, an amplifier logs slow sensors, which nothing but their values shows.
    if signals and any(_counts(values[column]) for column in dense):
        peak = max(np.nanmax(np.abs(values[column]), initial=0) for column in signals)
        live = [column for column in signals if names[column] or _is_live(values[column], peak)]
        if live and len(signals) - signals.index(live[-1]) > _AXES:
            return signals[: signals.index(live[-1]) + 1]
    return signals


def _is_bookkeeping(name: str, values: Array) -> bool:
    if not name or _AXIS_NAME.match(name):
        return len(values) >= _FEWEST_ROWS and _counts(values)
    if _COUNTER_NAME.search(name):
        return _counts(values) or (runs_one_way(values) and not np.any(values % 1))  # a price index is not
    return bool(_MARKER_NAME.search(name) or (_STATUS_NAME.search(name) and _is_held(values)))


def _is_live(values: Array, peak: float) -> bool:
    """Whether a channel moves for some stretch, or lies at the rail, which no other value passes."""
    stretches = np.array_split(values, max(1, len(values) // 100))
    return not all(map(_is_held, stretches)) or bool(np.nanmax(np.abs(values), initial=0) > 0.99 * peak)


def _is_held(values: Array) -> bool:
    return bool(np.sum(np.diff(values) == 0) >= _HELD * (len(values) - 1))


def _counts(values: Array) -> bool:
    return bool(np.sum(np.diff(values) == 1) > 0.9 * (len(values) - 1))  # a packet counter wraps
