"""What an aligned canceller tells of its work, so that a suppressor can deal with the echo that is left."""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.jit import inline

STATUS = np.dtype(
    [
        ("offset", "f4"),  # of the microphone
        ("delay", "f4"),  # samples from the report's far end to the strongest arrival; -1 until found
        ("clarity", "f4"),  # of the delay estimator's peak
        ("has_echo", "?"),
        ("is_confirmed", "?"),  # beyond what chance could do for a moment
        ("is_crosstalk", "?"),  # the far end holds only the near talker
        # The rest lie between -1 and 1, and together tell a path that has moved from a near talker.
        ("steady_share", "f4"),  # of the blend of two filters
        ("gain", "f4"),  # with which the estimate is subtracted
        ("quick_error", "f4"),  # against the steady filter's
        ("recent_correlation", "f4"),  # of error and estimate
        ("error_level", "f4"),  # against the microphone's
        ("estimate_level", "f4"),
        ("correlation", "f4"),  # in this block alone
    ],
    align=True,
)


class Report(NamedTuple):
    far: Array  # [references, frames]: as the delay estimator saw it, without offset, crosstalk or bulk delay
    aligned: Array  # likewise: as the filters saw it
    residual: Array  # [blocks, 2, bins]: the echo power that the steady and the quick filter expect to leave
    status: Array  # [blocks]


def new_report(references: int, blocks: int, block: int, bins: int) -> Report:
    """To be filled in."""
    far, aligned = np.empty((2, references, blocks * block), np.float32)
    return Report(far, aligned, np.empty((blocks, 2, bins), np.float32), np.empty(blocks, STATUS))


@inline
def note_energies(status: Any, mic: float, estimate: float, error: float) -> None:
    """Fill in what follows from a block's energies."""
    status.error_level, status.estimate_level = contrast(error, mic), contrast(estimate, mic)
    status.correlation = correlation((mic - estimate - error) / 2, estimate, error)


@inline
def contrast(first: float, second: float) -> float:
    """Of two energies, from -1 to 1."""
    return (first - second) / (first + second) if first + second > 0 else -1.0


@inline
def correlation(cross: float, first: float, second: float) -> float:
    """Of two signals, from their inner product and their energies."""
    return min(max(cross / np.sqrt(first * second), -1.0), 1.0) if first * second > 0 else 0.0
