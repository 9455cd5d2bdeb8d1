"""Which columns of a table keep time or count, and the sample rate that they or a comment give."""

import re
from collections.abc import Sequence

import numpy as np

from ...compiler.arrays import Array
from ...errors import AdaptiveError

_TIME_NAME = re.compile(
    r"^(?:t|ms|secs?|seconds|date|day|week|month|year)(?:$|[\s_\[(/])|(?<![a-z])(?:date)?time(?:stamps?)?(?![a-z])",
    re.IGNORECASE,
)
_COUNTER_NAME = re.compile(r"^(?:n|#|id|no\.?|row|samples?|counter|package)\b|index$", re.IGNORECASE)
_STATUS_NAME = re.compile(
    r"^(?:marker|status|trigger|event|stim|label|not used|other)s?(?![a-z])|(?:accel|analog|digital) channel",
    re.IGNORECASE,
)
_RATE_COMMENT = re.compile(
    r"(?:sampl\w*[\s_-]*(?:rate|freq\w*)|^\W*rate\b|\b(?:srate|fs|sfreq)\b)"
    r"[\s\"]*(?:[(\[]?(k?)Hz[)\]]?)?[\s:=,;\"]*(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)\s*(k?)",
    re.IGNORECASE,
)
_SECONDS_PER_UNIT = {
    r"ns(?:ec)?s?|nano\w*": 1e-9,
    r"[uµμ]s(?:ec)?s?|micro\w*": 1e-6,
    r"ms(?:ec)?s?|milli\w*": 1e-3,
    r"min(?:ute)?s?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"days?": 86400.0,
    r"weeks?": 604800.0,
    r"months?": 2629800.0,
    r"years?": 31557600.0,
}
_UNIX_TIME = 1e9  # seconds, in 2001; a count of ms, us or ns is a thousand times the one before
_SNAP = 2e-3  # a jittery clock this close to a whole rate is taken to mean it
_HELD = 0.7  # share of the rows that repeat the last, as an accelerometer's do beside an EEG
_FEWEST_ROWS = 8  # to judge a column by its values


def is_time(name: str, values: Array | None) -> bool:
    """Whether a column is the time axis: a Unix time, named so and running one way, or unnamed and even."""
    if values is None:
        return bool(_TIME_NAME.search(name))
    steps = np.diff(values)
    is_long = len(values) >= _FEWEST_ROWS
    if is_long and values[0] >= _UNIX_TIME and 0 <= steps.min() <= steps.max() < 1e-6 * values[0] and steps.any():
        return True
    if name:
        return bool(_TIME_NAME.search(name)) and _runs_one_way(values)
    return bool(is_long and not _counts(values) and steps.min() > 0 and steps.max() < 1.5 * steps.min())


def is_bookkeeping(name: str, values: Array) -> bool:
    """Whether a column holds a counter, a marker, a status or, if it has no name, a sensor that is seldom read."""
    if name:
        is_running_number = _runs_one_way(values) and not np.any(values % 1)  # a price index is not
        return bool(
            _STATUS_NAME.search(name) or (_COUNTER_NAME.search(name) and (_counts(values) or is_running_number))
        )
    return len(values) >= _FEWEST_ROWS and (_counts(values) or bool(np.mean(np.diff(values) == 0) > _HELD))


def _counts(values: Array) -> bool:
    return bool(np.sum(np.diff(values) == 1) > 0.9 * (len(values) - 1))  # a packet counter wraps


def _runs_one_way(values: Array) -> bool:
    steps = np.diff(values)
    return bool(min(np.sum(steps < 0), np.sum(steps > 0)) <= 0.1 * len(steps))  # a clock may stumble


def rate_from_comments(lines: Sequence[str]) -> float | None:
    """The rate that a line like `# Sample Rate = 250 Hz` states."""
    for line in lines:
        if found := _RATE_COMMENT.search(line):
            digits = found[2].replace(",", "" if re.fullmatch(r"\d+,\d{3}", found[2]) and not found[3] else ".")
            return float(digits) * (1000 if found[1] or found[3] else 1) or None
    return None


def seconds_from_numbers(name: str, values: Array) -> Array:
    """A time column in seconds, by the unit in its name or the size of a Unix time."""
    values = values[np.isfinite(values)]
    # A number under "date" is a spreadsheet's count of days.
    words = (
        ["days"]
        if name.lower() == "date" and values.max(initial=0) < _UNIX_TIME
        else re.findall(r"[^\W_]+", name.lower())
    )
    for unit, length in _SECONDS_PER_UNIT.items():
        if any(re.fullmatch(unit, word) for word in words):
            return values * length
    seconds: Array = values / 1000.0 ** np.floor(np.log10(max(values.max(initial=0) / _UNIX_TIME, 1)) / 3)
    return seconds


def rate_from_times(seconds: Array, label: str) -> float | None:
    """The rate of a clock that may jitter, or skip where samples were dropped."""
    span = max(1, len(seconds) // 8)
    period = float(np.median(seconds[span:] - seconds[:-span])) / span if len(seconds) > 1 else 0.0
    if period < 0:
        raise AdaptiveError(f"{label} runs backwards in time: sort it with the oldest row first.")
    if period == 0:
        return None
    rate = 1 / period
    steps = np.diff(seconds)
    tolerance = _SNAP if np.ptp(steps) > 0.01 * period else 1e-5
    return float(round(rate)) if abs(rate - round(rate)) < tolerance * rate else rate
