"""Lost samples make the phase jump. With hindsight, find the very sample at which it does."""

import numpy as np

from ...compiler.arrays import Array
from .smoothing import Track

_LEAST_JUMP = 0.08  # radians: one lost sample of 50 Hz at 4 kHz
_BLUR_BLOCKS = 3  # how far the smoother may spread one jump


def bracket(track: Track) -> list[tuple[int, int]]:
    """For each jump, the last block that is surely before it and the first that is surely after it."""
    steps = np.flatnonzero(np.abs(np.diff(track.phases) - track.speeds[:-1]) > _LEAST_JUMP)
    runs = np.split(steps, 1 + np.flatnonzero(np.diff(steps) > _BLUR_BLOCKS))
    brackets = [(int(run[0]) - 1, int(run[-1]) + 2) for run in runs if len(run)]
    return [(before, after) for before, after in brackets if before >= track.first and after <= track.last]


def splice(early: Array, late: Array) -> Array:
    """The start of one cleaned version and the end of the other, joined where that leaves the least hum."""
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.diff([early, late], axis=1) ** 2  # differences, because offsets and slow waves are not hum
        gain = (powers[1] - powers[0]) / np.nansum(powers, axis=(0, 1))  # every channel has the same say
    if not len(gain):
        return early
    joint = 2 + int(np.nansum(gain, axis=1).cumsum().argmax())  # difference n ends at frame n + 1
    return np.concatenate([early[:joint], late[joint:]])
