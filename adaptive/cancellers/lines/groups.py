"""Share the channels among combs, so that wide recordings stay in the cache and use every core."""

import itertools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ...compiler.arrays import Array
from ...parallel import even_slices, in_parallel

Outcome = TypeVar("Outcome")

# This many channels already measure the shared phase far better than any one of them needs it.
_LEAST_CHANNELS = 32
_WORK_PER_SAMPLE = 200  # as multiply-adds


def split(channels: int) -> list[slice]:
    """The columns of each group. They depend only on the number of channels, so results do not vary by machine."""
    return even_slices(channels, max(1, channels // _LEAST_CHANNELS))


def for_each(job: Callable[[int], Outcome], groups: int, samples: int) -> list[Outcome]:
    """job(group) for every group, on as many threads as that many samples deserve."""
    shares = in_parallel(lambda share: [job(i) for i in range(groups)[share]], groups, samples * _WORK_PER_SAMPLE)
    return list(itertools.chain.from_iterable(shares))


def with_reference(signal: Array, reference: Array | None, frames: slice = slice(None)) -> Array:
    """A reference is tracked as further channels. Its clean hum outvotes the others on the phase."""
    return signal[frames] if reference is None else np.concatenate([signal[frames], reference[frames]], axis=1)
