"""Where compiled code is kept, and under what name.

numba's own cache watches only the file that defines a function, so it would run stale code after an upgrade changed
a helper. Here an entry is named after the text of every module that went into it.
"""

import functools
import hashlib
import importlib.util
import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

_OWN_IMPORT = re.compile(r"^from (\.[\w.]*|adaptive[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    """Outside the installation, which may be read-only."""
    return Path(os.environ.get("ADAPTIVE_CACHE_DIR") or platformdirs.user_cache_dir("adaptive-dsp"))


def announce_miss() -> None:
    """Say why the program is about to pause."""
    logging.getLogger(__name__).info("Compiling for this machine. This takes a few seconds, once.")


def entry_for(function: Callable[..., Any], *recipe: object) -> Path:
    """The place for what is compiled of a function from this recipe, by this numba and this Python."""
    digest = hashlib.sha256(repr((recipe, numba.__version__, sys.version)).encode()).hexdigest()[:32]
    return cache_folder() / f"{function.__module__}.{function.__name__}-{digest}"


def sources_of(function: Callable[..., Any]) -> list[str] | None:
    """The text of its module and of every module of ours that that imports from, at any depth.

    None if one has no file, as under `python -c` or in a notebook: such a function cannot be cached.
    """
    names = [function.__module__]
    try:
        for name in names:
            names += [imported for imported in _read(name)[1] if imported not in names]
    except OSError:
        return None
    return sorted(_read(name)[0] for name in names)


@functools.cache  # so that an upgrade while we run does not give our old code the new name
def _read(module_name: str) -> tuple[str, set[str]]:
    """A module's text, and the modules of ours that it has imported from."""
    module, imports = sys.modules.get(module_name), set()
    text = Path(getattr(module, "__file__", None) or "").read_text(encoding="utf-8")
    for origin, names in _OWN_IMPORT.findall(text):
        parent = importlib.util.resolve_name(origin, getattr(module, "__package__", None))
        imports |= {f"{parent}.{name}" for name in re.findall(r"\w+", names)} & sys.modules.keys() or {parent}
    return text, {name for name in imports if name in sys.modules}
