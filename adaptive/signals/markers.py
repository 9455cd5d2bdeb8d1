"""Telling markers, counters and status from signals, which alone are cleaned."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from ..compiler.arrays import Array

_STRETCH, _BUSY = 64, 0.2  # samples, and the share of them at which a signal changes, somewhere, and a marker does not
_BOOKKEEPING = re.compile(r"status|trigger|trig\b|marker|event|stim|sti\b|counter", re.IGNORECASE)


def is_bookkeeping(name: str) -> bool:
    """Whether a channel's name says that it holds no signal."""
    return bool(_BOOKKEEPING.match(name))


def stepping(columns: Iterable[int], batches: Iterable[Callable[[int], Array]]) -> set[int]:
    """The columns that only ever step between levels. Each batch gives the next samples of a column."""
    extremes = {column: set[float]() for column in columns}
    for samples_of in batches:
        for column in list(extremes):
            samples = samples_of(column)
            extremes[column] |= {samples.min(), samples.max()}
            if _varies(samples):
                del extremes[column]
        if not extremes:
            break
    return {column for column, levels in extremes.items() if len(levels) > 1}  # one level is a loose lead


def _varies(samples: Array) -> bool:
    """Whether some short stretch keeps changing, among more than two levels."""
    width = min(_STRETCH, len(samples))
    stretches = samples[: len(samples) // width * width].reshape(-1, width)
    busy = stretches[np.count_nonzero(np.diff(stretches), axis=1) >= _BUSY * (width - 1)]
    is_between = (busy > busy.min(axis=1, keepdims=True)) & (busy < busy.max(axis=1, keepdims=True))
    return bool(is_between.any())
