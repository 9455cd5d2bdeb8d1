"""Writing signals: in the kind of file that the name asks for, whole or not at all."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from .atomic import replacing, replacing_all
from .audio import Sound, format_of, write_audio
from .blocks import reopened
from .inputs import TABLE_SUFFIXES, Signal, same_file
from .iq import IQ_SUFFIXES, write_iq
from .npy import write_npy
from .recording import PIPE, Gap, Recording, Replacement

_MOST_FILLED = 2**30  # samples in gaps, over all channels


def require_writable(path: Path, inputs: Iterable[Signal], *, force: bool) -> None:
    """Raise if writing here would replace an input or, unless forced, anything."""
    if path == PIPE:
        if os.isatty(1):
            raise AdaptiveError("Standard output is a terminal: pipe the audio into a program, or name a file.")
        return
    inputs = list(inputs)
    copied = [signal.recording for signal in inputs[:1] if signal.recording.can_rewrite(path)]
    for file in path, *(part for recording in copied for part in recording.parts_of_copy(path)):
        _require_free(file, inputs, force=force)


def _require_free(path: Path, inputs: Iterable[Signal], *, force: bool) -> None:
    for signal in inputs:
        from_pipe = signal.recording.path == PIPE and path.exists() and os.path.samestat(os.fstat(0), path.stat())
        if from_pipe or any(same_file(path, file) for file in (signal.recording.path, *signal.recording.parts)):
            raise AdaptiveError(f"{path} is an input, and is never replaced: choose another name.")
    if path.exists() and not path.is_file():
        raise AdaptiveError(f"{path} is a folder or a device: name a file.")
    if path.exists() and not force:
        raise AdaptiveError(f"{path} exists: choose another name, or replace it with --force.")
    if not path.resolve().parent.is_dir():
        raise AdaptiveError(f"Cannot write {path}: the folder {path.parent} does not exist.")


def write_signal(
    path: Path,
    names: Sequence[str],
    blocks: Iterable[Array],
    rate: float | None,
    frames: int | None = None,
    like: Recording | None = None,
) -> int:
    """Write a new file of the kind that `path` names. Returns the samples clipped.

    Audio takes its format and tags from `like`, and is otherwise float. A table takes its columns of time,
    markers and text from `like`, or else its time from the rate. A gap in `like` is a jump in that time, silence in
    audio, and NaN in an array.
    """
    suffix, source = path.suffix.lower(), like if isinstance(like, Sound) else None
    is_audio = source.can_rewrite(path) if source else format_of(path) is not None
    if not is_audio and suffix not in (".npy", *IQ_SUFFIXES, *TABLE_SUFFIXES):
        own = ""
        if like and like.path.suffix and not source and not like.can_rewrite(path):  # or a copy was not what is wanted
            is_lab = like.can_rewrite(Path("copy.fif"))
            own = ".fif, .vhdr or .set to keep its events, or in " if is_lab else f"{like.path.suffix} like its input, "
        raise AdaptiveError(f"Cannot tell how to write {path}: end its name in {own}.wav, .flac, .csv or .npy.")
    gaps = like.gaps(rate) if like else []
    if gaps and suffix not in TABLE_SUFFIXES:
        if (missing := sum(gap.length for gap in gaps)) * len(names) > _MOST_FILLED:
            raise AdaptiveError(f"The input's gaps are too long to fill in {path}: name it like the input, or .csv.")
        blocks, frames = reopened(blocks, gaps, 0 if is_audio else np.nan), frames and frames + missing
    if is_audio or suffix in TABLE_SUFFIXES:
        blocks = _real(blocks, path)
    with _draft(path) as draft:
        if is_audio:
            if rate is None:
                raise AdaptiveError(f"{path} needs a sample rate, and the input has none: give it with --rate.")
            return write_audio(draft, path, blocks, rate, len(names), frames, source)
        if suffix == ".npy":
            write_npy(draft, blocks, len(names), flat=len(names) == 1)
        elif suffix in IQ_SUFFIXES:
            write_iq(draft, path, blocks, len(names))
        else:
            from .tables.writer import write_table

            if rate is not None and not (like and like.clock):
                names, blocks = ["time", *names], _timed(blocks, rate, gaps)
            write_table(draft, path, names, blocks, like)
    return 0


def write_copy(path: Path, parts: Sequence[tuple[Signal, Iterable[Array]]], *, whole: bool = False) -> int:
    """Write cleaned channels of one recording. Returns the samples clipped.

    A file of the input's kind keeps all else that it held. Audio holds the cleaned channels
    alone, unless it is to be `whole`.
    """
    (signal, blocks), recording = parts[0], parts[0][0].recording
    if recording.can_rewrite(path) and (whole or not isinstance(recording, Sound)):
        holds_complex = path.suffix.lower() in (".npy", *IQ_SUFFIXES)
        new = [Replacement(part.columns, samples if holds_complex else _real(samples, path)) for part, samples in parts]
        with (replacing_all if recording.has_parts else _draft)(path) as draft:
            return recording.rewrite(draft, path, new)
    if len(parts) > 1:
        raise AdaptiveError(
            f"The channels of {signal.label} differ in rate: end {path} in {recording.path.suffix}, or pick some."
        )
    return write_signal(path, signal.names, blocks, signal.rate, signal.frames, recording)


def _draft(path: Path) -> contextlib.AbstractContextManager[Path]:
    return contextlib.nullcontext(PIPE) if path == PIPE else replacing(path)


def _real(blocks: Iterable[Array], path: Path) -> Iterator[Array]:
    for block in blocks:
        if np.iscomplexobj(block):
            raise AdaptiveError(f"{path} cannot hold complex samples: name it .npy or .cf32.")
        yield block


def _timed(blocks: Iterable[Array], rate: float, gaps: Sequence[Gap]) -> Iterator[Array]:
    start, ends, missed = 0, np.array([gap.frame for gap in gaps]), np.cumsum([0, *(gap.length for gap in gaps)])
    for block in blocks:
        frames = np.arange(start, start + len(block))
        yield np.column_stack([(frames + missed[np.searchsorted(ends, frames, "right")]) / rate, block])
        start += len(block)
