"""Files that appear whole or not at all."""

import contextlib
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..errors import AdaptiveError

_NAME_KEPT = 200  # characters, so that a draft's name fits wherever its file's does


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place if the block ends well and is removed if not."""
    target = path.resolve()  # so that a link stays a link
    draft = target.with_name(f".{target.name[:_NAME_KEPT]}.{secrets.token_hex(4)}.part")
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
        if error.filename is not None and str(draft) not in map(str, (error.filename, error.filename2)):
            raise  # it is about some other file
        raise AdaptiveError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove_drafts(path: Path) -> None:
    """Remove what killed writers of this file left behind."""
    target = path.resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name[:_NAME_KEPT])}.{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)
