"""Whether a filter can be restored. Kernels check nothing, so a count out of range would corrupt memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from .algorithm import Ranges
from .stateful import Stateful

_COUNT = 0, 2**62  # the range of a whole number for which none is stated
_ANY = -np.inf, np.inf


def require_restorable(adaptive_filter: Stateful[Any], settings: dict[str, Any]) -> None:
    """Raise unless `load` would make this very filter again from its name and these settings."""
    kind, own = type(adaptive_filter), vars(adaptive_filter)
    if "name" not in vars(kind):
        raise AdaptiveError("Its class needs a `name` of its own, by which `load` can find it.")
    try:
        twin = vars(kind(**settings))
    except TypeError as error:
        raise AdaptiveError("Its constructor must take its `settings`.") from error
    for name in own.keys() - {"_start", "_stream", "_steps", "_lock", "_parameters"}:
        if name not in twin or not np.array_equal(np.array(own[name], object), twin[name]):
            raise AdaptiveError(f"Its {name} would be lost: a file holds only the settings and the filter's state.")


def require_sound(adaptive_filter: Stateful[Any], memory: dict[str, Array]) -> None:
    """Raise unless the filter's stream, which was restored from this memory or saved to it, can be run."""
    if (stream := adaptive_filter._stream) is not None:
        require_fit(memory, stream.snapshot(), adaptive_filter._ranges())
        _require_in_range(stream.progress.as_dict(), dict.fromkeys(("loudest", "given"), (0, np.inf)))


def require_fit(memory: dict[str, Array], expected: dict[str, Array], ranges: Ranges) -> None:
    """Raise unless the memory is laid out like the one expected, and is within the ranges."""
    _require_alike(memory, expected)
    _require_in_range(memory, ranges)


def _require_alike(saved: dict[str, Array], expected: dict[str, Array]) -> None:
    """Raise unless the arrays have these names, shapes and types of number."""
    found, wanted = (
        {name: (values.shape, values.dtype.name) for name, values in _fields(memory)} for memory in (saved, expected)
    )
    if unlike := found.items() ^ wanted.items():
        raise AdaptiveError(f"The state's {min(unlike)[0]} does not fit the settings.")


def _require_in_range(memory: dict[str, Any], ranges: Ranges) -> None:
    """Raise unless every number is finite, and within the range of its field or else of the record that holds it."""
    for name, values in _fields(memory):
        stated = max((key for key in ranges if f"{name}.".startswith(f"{key}.")), key=len, default="")
        least, most = ranges.get(stated, _COUNT if values.dtype.kind == "i" else _ANY)
        sizes = np.abs(values) if values.dtype.kind == "c" else values
        sound = np.isfinite(sizes) & (least <= sizes) & (sizes <= most)
        if not sound.all():
            raise AdaptiveError(f"The state's {name} holds {values[~sound][0]}, which is out of range.")


def _fields(memory: dict[str, Any]) -> Iterator[tuple[str, Array]]:
    """Every array of plain numbers, by a name such as "levels.recent.error"."""
    for name, values in memory.items():
        array = np.asarray(values)
        if array.dtype.names:
            yield from _fields({f"{name}.{field}": array[field] for field in array.dtype.names})
        else:
            yield name, array
