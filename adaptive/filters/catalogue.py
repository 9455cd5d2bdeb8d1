"""The library's filters by name, and `load`, which needs them all to have registered."""

from os import PathLike
from typing import Any

from ..errors import AdaptiveError
from . import filtered_x, frequency_domain, gradient, least_squares, lms, projection, soundness, storage, volterra
from .base import Filter
from .registry import CLASSES

ALGORITHMS: dict[str, type[Filter[Any]]] = {
    name: kind
    for module in (lms, gradient, projection, least_squares, frequency_domain, filtered_x, volterra)
    for name, kind in CLASSES.items()
    if kind.__module__ == module.__name__
}


def load(path: str | PathLike[str]) -> Filter[Any]:
    """The filter that `save` wrote, ready to continue its stream."""
    with storage.opened(path) as saved:
        if (kind := CLASSES.get(saved["algorithm"])) is None:
            raise AdaptiveError(f"No filter is named {saved['algorithm']!r}: first import the class that saved it.")
        restored: Filter[Any] = kind.__new__(kind)
        restored.__setstate__(saved)
        soundness.require_sound(restored, saved["memory"])
    return restored
