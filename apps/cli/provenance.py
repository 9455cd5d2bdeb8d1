"""What each output of a batch was made from, in a hidden file beside it, so that a rerun knows finished work."""

import argparse
import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from adaptive.errors import AdaptiveError
from adaptive.signals.atomic import companion, replacing
from adaptive.signals.inputs import parts_of, split_name

from .report import plain

# Arguments that do not change a result, or that are compared by the content of their files.
_NO_SETTINGS = {"inputs", "reference", "output", "to_folder", "force", "jobs", "scheduler", "json", "plot", "run"}
_DIFFERENCES = {
    "output": "was changed or replaced after this batch wrote it",
    "input": "was made from another input",
    "reference": "was made with another reference",
    "options": "was made by another command or with other options",
}


class Provenance:
    """Of one job. Files are known by their content, so a folder may be moved or copied between two runs."""

    def __init__(self, command: str, arguments: argparse.Namespace, name: str) -> None:
        self._output, self._path = arguments.output, companion(arguments.output, "done")
        self._stored: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._stored = dict(json.loads(self._path.read_bytes()))
        self._digests: dict[str, str] = {}  # by a file's place, size and time, which spares a rerun from reading it
        settings = {
            option: plain(value)
            for option, value in vars(arguments).items()
            if option not in _NO_SETTINGS and value is not None and value is not False
        }
        self._recipe = {
            "input": self._identity(name),
            "reference": arguments.reference and self._identity(arguments.reference),
            "options": [command, settings],
        }

    def require_finished(self) -> None:
        """Raise unless the output that exists is the one that this job would write."""
        now = self._now()
        faults = [words for part, words in _DIFFERENCES.items() if self._stored.get(part) != now[part]]
        if faults:
            fault = faults[0] if self._stored else "exists, and no batch is known to have written it"
            raise AdaptiveError(f"{self._output} {fault}: choose another folder, or replace it with --force.")

    def record(self) -> None:
        with replacing(self._path) as draft:
            draft.write_text(json.dumps(self._now() | {"digests": self._digests}))

    def _now(self) -> dict[str, Any]:
        return self._recipe | {"output": self._identity(str(self._output))}

    def _identity(self, name: str) -> list[str | None]:
        path, channels = split_name(name)
        if not path.is_file():  # a reference may be just a channel
            return [None, name]
        return [*map(self._digest_of, [path, *parts_of(path)]), channels]

    def _digest_of(self, path: Path) -> str:
        status = path.stat()
        stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        self._digests[stamp] = self._stored.get("digests", {}).get(stamp) or _digest(path, stamp)
        return self._digests[stamp]


@functools.lru_cache(64)  # one reference may serve every job
def _digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
