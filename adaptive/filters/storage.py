"""Saved filters: a NumPy .npz archive of plain arrays and one JSON header, read without pickle.

    header           format, version, algorithm, settings, and the stream's shapes and progress
    start            the starting weights, if any were given
    memory.NAME      the state, as each filter's `_memory` names it

A release that changes any of these raises VERSION and migrates older files in `opened`.
"""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AdaptiveError

FORMAT = "adaptive-dsp filter"
VERSION = 1


def as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as a file gives them back. Raises for one that a file cannot hold."""
    stored = {}
    for name, value in settings.items():
        try:
            stored[name] = json.loads(json.dumps(value, default=lambda array: np.asarray(array).tolist()))
        except (TypeError, ValueError, RecursionError) as error:
            raise AdaptiveError(f"A file cannot hold its {name}, a {type(value).__name__}: use pickle.") from error
    return stored


def write(path: str | PathLike[str], algorithm: str, saved: dict[str, Any]) -> None:
    """Write what `Filter.__getstate__` gave. An existing file is replaced whole or not at all."""
    from ..signals.atomic import replacing  # its package takes longer to import than a filter does

    header = {"format": FORMAT, "version": VERSION, "algorithm": algorithm}
    header |= {"settings": as_stored(saved["settings"]), "stream": saved["stream"]}
    arrays: dict[str, Any] = {f"memory.{name}": array for name, array in saved["memory"].items()}
    if saved["start"] is not None:
        arrays["start"] = saved["start"]
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


@contextlib.contextmanager
def opened(path: str | PathLike[str]) -> Iterator[dict[str, Any]]:
    """What `write` was given, in today's format. Whatever then fails in restoring it is blamed on the file."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise KeyError("format")
            if header["version"] > VERSION:
                raise AdaptiveError(f"It is from a newer release (format {header['version']}): upgrade adaptive-dsp.")
            memory = {name.removeprefix("memory."): archive[name] for name in archive if name.startswith("memory.")}
            yield header | {"start": archive.get("start"), "memory": memory}
    except AdaptiveError as error:
        raise AdaptiveError(f"Cannot load {path}. {error}") from error
    except OSError as error:
        raise AdaptiveError(f"Cannot read {path}: {error.strerror}.") from error
    except (LookupError, TypeError, ValueError, OverflowError, EOFError, zipfile.BadZipFile) as error:
        raise AdaptiveError(f"{path} is not a saved filter, or is damaged.") from error
