"""Errors whose message is one sentence for the user: what is wrong, where, and what to do."""

import itertools
import math
import numbers
from collections.abc import Iterable


class AdaptiveError(ValueError):
    """A signal, a setting or a file cannot be used."""


class DivergenceError(AdaptiveError, ArithmeticError):
    """A filter's step is too large for its input."""


def first_few(words: Iterable[str], most: int) -> str:
    """A list for a message, cut short with "..." if it has more than `most` entries."""
    shown = list(itertools.islice(words, most + 1))
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def require_count(name: str, value: object, most: int, least: int = 1) -> None:
    """Raise unless the value is a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise AdaptiveError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def require_number(
    name: str, value: object, least: float = 0.0, below: float = math.inf, most: float = math.inf
) -> float:
    """The value as a float. Raises unless it is finite and within the bounds."""
    if not isinstance(value, numbers.Real) or not least <= float(value) < below or float(value) > most:
        upper = f"below {below:,.10g}" if below < math.inf else f"at most {most:,.10g}" if most < math.inf else "finite"
        raise AdaptiveError(f"{name} must be at least {least:,.10g} and {upper}, not {value!r}.")
    return float(value)
