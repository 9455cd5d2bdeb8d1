"""The files that a batch finds in a folder."""

import re
from collections.abc import Iterator
from pathlib import Path

_TEXT_SUFFIXES = (".txt", ".asc")
_TEXT_READ = 2**16  # bytes


def contents(folder: Path, output: Path) -> Iterator[Path]:
    """The files at every depth and behind every link, but for hidden ones and earlier results.

    A link to a folder that it lies in is given as it is, like one that leads nowhere.
    """
    output = output.resolve()
    holds_output = not folder.resolve().is_relative_to(output)

    def walk(parent: Path, above: list[Path]) -> Iterator[Path]:
        for path in sorted(parent.iterdir()):
            real = path.resolve() if path.exists() else path
            if path.name.startswith(".") or (holds_output and real.is_relative_to(output)):
                continue
            if path.is_dir() and not any(place.is_relative_to(real) for place in above):
                try:
                    yield from walk(path, [*above, real])
                except PermissionError:
                    yield path
            else:
                yield path

    return walk(folder, [folder.resolve()])


def is_prose(path: Path) -> bool:
    """Whether a text file is notes, and not a table: a table has many numbers to each word."""
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        return False
    with path.open("rb") as file:
        text = file.read(_TEXT_READ).replace(b"\0", b"")
    words = re.findall(rb"[A-Za-z\x80-\xff]{2,}", text)
    return len(re.findall(rb"\d[\d.:/-]*", text)) <= 2 * len(words)
