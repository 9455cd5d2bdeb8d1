"""Sudden changes of the hum, seen with hindsight: which of them last, and at which sample its phase jumps."""

import numpy as np

from ...compiler.arrays import Array
from .smoothing import Course

_LEAST_JUMP = 0.08  # radians: one lost sample of 50 Hz at 4 kHz
_BLUR_BLOCKS = 3  # how far the smoother may spread one jump
_NEAR_BLOCKS = 6  # averaged on either side of a step
_LASTING_SHARE = 0.6  # of a step, that must remain after
_LASTING_BLOCKS = 24  # which is over a second: a burst has ended by then


def lasting_steps(steps: Array, fundamentals: Array) -> Array:
    """Where the causal canceller saw a step, and the new sizes were still there later. Any other was a burst."""
    lasting: Array = steps["stepped"].copy()

    def sizes(start: int) -> Array:
        start = int(np.clip(start, 0, len(steps) - _NEAR_BLOCKS))
        return np.asarray(np.abs(fundamentals["amplitude"][:, start : start + _NEAR_BLOCKS, 0]).mean(axis=1))

    for block in np.flatnonzero(lasting).tolist():
        before, after = sizes(block - _LASTING_BLOCKS), sizes(block + _LASTING_BLOCKS)
        change = np.linalg.norm(sizes(block) - sizes(block - _NEAR_BLOCKS - _BLUR_BLOCKS))
        lasting[block] = np.linalg.norm(after - before) > _LASTING_SHARE * change
    return lasting


def bracket(course: Course) -> list[tuple[int, int]]:
    """For each jump, the last block that is surely before it and the first that is surely after it."""
    steps = np.flatnonzero(np.abs(np.diff(course.phases) - course.speeds[:-1]) > _LEAST_JUMP)
    runs = np.split(steps, 1 + np.flatnonzero(np.diff(steps) > _BLUR_BLOCKS))
    brackets = [(int(run[0]) - 1, int(run[-1]) + 2) for run in runs if len(run)]
    return [(before, after) for before, after in brackets if before >= course.first and after <= course.last]


def splice(early: Array, late: Array) -> Array:
    """The start of one cleaned version and the end of the other, joined where that leaves the least hum."""
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.diff([early, late], axis=1) ** 2  # differences, because offsets and slow waves are not hum
        gain = (powers[1] - powers[0]) / np.nansum(powers, axis=(0, 1))  # every channel has the same say
    if not len(gain):
        return early
    joint = 2 + int(np.nansum(gain, axis=1).cumsum().argmax())  # difference n ends at frame n + 1
    return np.concatenate([early[:joint], late[joint:]])
