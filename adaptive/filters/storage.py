"""Saved filters: a NumPy .npz archive of plain arrays and one JSON header, read without pickle.

    header           format, version, algorithm, settings, and the stream's shapes and progress
    start            the starting weights, if any were given
    memory.NAME      the state, as each filter's `_memory` names it

A release that changes any of these raises VERSION and migrates older files in `load`.
"""

import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AdaptiveError
from ..signals.atomic import replacing
from .base import Filter
from .catalogue import ALGORITHMS

FORMAT = "adaptive-dsp filter"
VERSION = 1


def save(adaptive_filter: Filter[Any], path: str | PathLike[str]) -> None:
    """Write a filter's settings and state. An existing file is replaced whole or not at all."""
    saved = adaptive_filter.__getstate__()
    header = {"format": FORMAT, "version": VERSION, "algorithm": adaptive_filter.name}
    header |= {"settings": saved["settings"], "stream": saved["stream"]}
    arrays: dict[str, Any] = {f"memory.{name}": array for name, array in saved["memory"].items()}
    if saved["start"] is not None:
        arrays["start"] = saved["start"]
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, header=json.dumps(header, default=lambda value: np.asarray(value).tolist()), **arrays)


def load(path: str | PathLike[str]) -> Filter[Any]:
    """The filter that `save` wrote, ready to continue its stream."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise KeyError("format")
            if header["version"] > VERSION:
                raise AdaptiveError(
                    f"{path} was saved by a newer release (format {header['version']}): upgrade adaptive-dsp."
                )
            memory = {name.removeprefix("memory."): archive[name] for name in archive if name.startswith("memory.")}
            kind = ALGORITHMS[header["algorithm"]]
            restored = kind.__new__(kind)
            restored.__setstate__(header | {"start": archive.get("start"), "memory": memory})
    except AdaptiveError:
        raise
    except OSError as error:
        raise AdaptiveError(f"Cannot read {path}: {error.strerror}.") from error
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise AdaptiveError(f"{path} is not a saved filter, or is damaged.") from error
    return restored
