"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..errors import AdaptiveError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place if the block ends well and is removed if not."""
    target = path.resolve()  # so that a link stays a link
    draft = target.with_name(f".{target.stem[:64]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
            if target.exists():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())  # the old file must not go before the new one is safe
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AdaptiveError(f"Cannot write {path}: {error.strerror or error}.") from error
