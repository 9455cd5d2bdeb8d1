"""Files that appear whole or not at all, and have one writer at a time."""

import contextlib
import glob
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import AdaptiveError

_NAME_KEPT = 100  # bytes, so that a companion's name fits wherever its file's does


class BusyError(AdaptiveError):
    """Another command is writing the file."""


def companion(path: Path, ending: str) -> Path:
    """A hidden file that belongs to this one, beside it."""
    target = path.resolve()  # so that a link stays a link
    name = os.fsencode(target.name)
    if len(name) <= _NAME_KEPT:
        return target.with_name(f".{target.name}.{ending}")
    return target.with_name(f".{hashlib.sha256(name).hexdigest()[:32]}.{ending}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place if the block ends well and is removed if not."""
    target, draft = path.resolve(), companion(path, f"{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
            if target.exists():
                _make_safe(draft, target)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.filename is not None and str(draft) not in map(str, (error.filename, error.filename2)):
            raise  # it is about some other file
        raise AdaptiveError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def replacing_all(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file with others beside it. The draft has its final name, in a hidden folder.

    All that the folder then holds take their places, or none does. The file itself, which names the others, is the
    first to go and the last to come, so that not even a power cut leaves it among the wrong ones.
    """
    folder = companion(path, f"{secrets.token_hex(4)}.part")
    moves: list[tuple[Path, Path]] = []
    try:
        (folder / "new").mkdir(parents=True)
        (folder / "old").mkdir()
        yield folder / "new" / path.name
        drafts = sorted((folder / "new").iterdir(), key=lambda draft: draft.name == path.name)
        places = [(draft, path.with_name(draft.name).resolve()) for draft in drafts]
        for draft, target in reversed(places):
            if target.is_file():
                _make_safe(draft, target)
                moves.append((target, folder / "old" / draft.name))
        moves += places
        try:
            for source, target in moves:
                source.replace(target)
        except BaseException:
            for source, target in reversed(moves):
                if target.exists() and not source.exists():
                    target.replace(source)
            raise
    except OSError as error:
        raise AdaptiveError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _make_safe(draft: Path, target: Path) -> None:
    """The old file must not go before the new one is on the disk."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    shutil.copymode(target, draft)


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold the right to write a file, from before the look at whether it exists until it is there.

    The system releases the lock of a process that dies. What such a writer left behind is removed.
    """
    lock, descriptor = companion(path, "lock"), None
    was_left = os.path.lexists(lock)
    try:
        descriptor = _locked(lock)
    except (BlockingIOError, FileExistsError):
        raise BusyError(f"Another command is writing {path}: wait for it, or choose another name.") from None
    except OSError:  # the writer will name what is wrong with the folder, unless it only has no locks
        was_left = False
    try:
        if was_left:
            for draft in lock.parent.glob(f"{glob.escape(lock.stem)}.{'[0-9a-f]' * 8}.part"):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
        yield
    finally:
        with contextlib.suppress(OSError):
            lock.unlink()
        if descriptor is not None:
            os.close(descriptor)


def _locked(lock: Path) -> int:
    if sys.platform == "win32":
        return os.open(lock, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
    import fcntl

    while True:
        with contextlib.ExitStack() as closing:
            closing.callback(os.close, descriptor := os.open(lock, os.O_RDWR | os.O_CREAT, 0o666))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), lock.stat()):  # or its last holder has just removed it
                    closing.pop_all()
                    return descriptor
