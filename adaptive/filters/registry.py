"""The filter classes, by the names under which they are saved. A class that sets `name` enters itself."""

from typing import Any

from ..errors import AdaptiveError

CLASSES: dict[str, Any] = {}


def register(kind: Any) -> None:
    """Enter a class. It may replace an earlier definition of itself, as in a notebook, but no other."""
    known = CLASSES.get(kind.name, kind)
    if (known.__module__, known.__qualname__) != (kind.__module__, kind.__qualname__):
        raise AdaptiveError(f"The name {kind.name!r} belongs to {known.__name__}: give {kind.__name__} another.")
    CLASSES[kind.name] = kind
