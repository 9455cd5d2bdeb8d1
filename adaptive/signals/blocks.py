"""Streams of [frames, channels] blocks: cutting them anew, looking ahead, shifting and resampling."""

import collections
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..compiler.arrays import Array
from ..samples import large_offsets
from .recording import Gap

_PIECE = 2**16  # frames


class Queue:
    """Hands out a stream in pieces of any length."""

    def __init__(self, blocks: Iterable[Array]) -> None:
        self._blocks = iter(blocks)
        self._held = collections.deque([next(self._blocks)])
        self._nothing = self._held[0][:0].copy()
        self.taken = self.padded = 0  # frames that `take` handed out, and those of them that were silence

    def up_to(self, frames: int) -> Array:
        """The next frames; fewer at the end of the stream."""
        pieces = []
        while frames > 0 and (block := self._held.popleft() if self._held else next(self._blocks, None)) is not None:
            pieces.append(block[:frames])
            if len(block) > frames:
                self._held.appendleft(block[frames:])
            frames -= len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate([self._nothing, *pieces])

    def take(self, frames: int) -> Array:
        """The next frames, with silence after the end of the stream."""
        piece = self.up_to(frames)
        self.taken, self.padded = self.taken + frames, self.padded + frames - len(piece)
        return piece if len(piece) == frames else np.pad(piece, ((0, frames - len(piece)), (0, 0)))

    def peek(self, frames: int) -> Array:
        """As `up_to`, but the frames stay in the stream."""
        self._held.appendleft(self.up_to(frames))
        return self._held[0]

    def delay(self, frames: int) -> None:
        """Put silence before the stream, at its offset if it has one; or, if `frames` is negative, drop its start."""
        if frames > 0:
            start = self.peek(_PIECE)
            self._held.appendleft(np.tile(large_offsets(start), (frames, 1)))
        self.up_to(-frames)

    def __iter__(self) -> Iterator[Array]:
        while self._held:
            yield self._held.popleft()
        yield from self._blocks


def read_ahead(blocks: Iterator[Array]) -> Iterator[Array]:
    """Fetches each block on another thread while the last is in use. Ctrl-C is then heard even on a stalled pipe."""
    fetched: list[Array | Exception | None] = []

    def fetch() -> None:
        try:
            fetched.append(next(blocks, None))
        except Exception as error:
            fetched.append(error)

    def started() -> threading.Thread:
        thread = threading.Thread(target=fetch, daemon=True)
        thread.start()
        return thread

    thread = started()
    while True:
        thread.join()
        if (block := fetched.pop()) is None:
            return
        if isinstance(block, Exception):
            raise block
        thread = started()
        yield block


def fork(blocks: Iterable[Array]) -> tuple[Iterator[Array], Iterator[Array]]:
    """Two readers of one stream. Unlike `itertools.tee`, it lets each block go as soon as both have had it."""
    source = iter(blocks)
    backlogs: list[collections.deque[Array]] = [collections.deque(), collections.deque()]

    def read(own: collections.deque[Array]) -> Iterator[Array]:
        while True:
            if not own:
                if (block := next(source, None)) is None:
                    return
                for backlog in backlogs:
                    backlog.append(block)
            yield own.popleft()

    return read(backlogs[0]), read(backlogs[1])


def merged(originals: Iterable[Array], columns: Sequence[int], blocks: Iterable[Array]) -> Iterator[Array]:
    """The original stream with `blocks` in place of some columns."""
    queue = Queue(originals)
    for block in blocks:
        whole = queue.take(len(block))
        whole = whole.astype(np.result_type(whole, 1j) if np.iscomplexobj(block) else whole.dtype)
        whole[:, columns] = block
        yield whole


def reopened(blocks: Iterable[Array], gaps: Iterable[Gap], filler: float) -> Iterator[Array]:
    """The stream with its gaps put back."""
    queue, position = Queue(blocks), 0
    for frame, length in gaps:
        for start in range(position, frame, _PIECE):
            yield queue.up_to(min(_PIECE, frame - start))
        position, nothing = frame, queue.up_to(0)
        for start in range(0, length, _PIECE):
            yield np.full((min(_PIECE, length - start), nothing.shape[1]), filler, nothing.dtype)
    yield from queue


def resampled(blocks: Iterable[Array], rate: float, new_rate: float) -> Iterator[Array]:
    """The stream at another rate, with no delay."""
    if new_rate == rate:
        yield from blocks
        return
    import soxr

    blocks = iter(blocks)
    first = next(blocks)
    real = first.real.dtype  # a complex channel goes as two
    width = first.shape[1] * first.itemsize // real.itemsize
    stream = soxr.ResampleStream(rate, new_rate, width, real.name)
    step = max(1, int(_PIECE * rate / new_rate))  # so that a much higher rate does not swell the blocks
    for block in itertools.chain([first], blocks):
        for start in range(0, len(block), step):
            yield stream.resample_chunk(np.ascontiguousarray(block[start : start + step]).view(real)).view(first.dtype)
    yield stream.resample_chunk(np.zeros((0, width), real), last=True).view(first.dtype)
