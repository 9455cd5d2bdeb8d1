"""The library's filters by name, and `load`, which needs them all to have registered."""

from os import PathLike
from typing import Any

from ..errors import AdaptiveError
from . import (
    equaliser,  # noqa: F401
    filtered_x,
    fixed_point,  # noqa: F401
    frequency_domain,
    gradient,
    iir,
    least_squares,
    lms,
    multichannel_filtered_x,  # noqa: F401
    projection,
    soundness,
    storage,
    volterra,
)
from .base import Filter
from .registry import CLASSES

ALGORITHMS: dict[str, type[Filter[Any]]] = {
    name: kind
    for module in (lms, gradient, projection, least_squares, frequency_domain, filtered_x, volterra, iir)
    for name, kind in CLASSES.items()
    if kind.__module__ == module.__name__
}


def load(path: str | PathLike[str]) -> Any:
    """The filter that `save` wrote, ready to continue its stream."""
    with storage.opened(path) as saved:
        if (kind := CLASSES.get(saved["algorithm"])) is None:
            raise AdaptiveError(f"No filter is named {saved['algorithm']!r}: first import the class that saved it.")
        restored = kind.__new__(kind)
        restored.__setstate__(saved)
        if isinstance(restored, Filter):
            soundness.require_sound(restored, saved["memory"])
    return restored
