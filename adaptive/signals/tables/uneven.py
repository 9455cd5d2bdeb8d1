"""Samples at uneven times, as a circuit simulator writes them, brought to even steps."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...compiler.arrays import Array

_PIECE = 2**16  # frames


def at_even_steps(blocks: Iterable[tuple[Array, Array]], step: float) -> Iterator[Array]:
    """From blocks of rising times and their [frames, channels], the mean over each step from the first time on.

    The mean is that of the straight lines between the samples. Unlike their value at one instant, it keeps the area
    of a pulse that is shorter than a step, and it is the same linear filter for a system's input and its output.
    """
    held, start, done = None, 0.0, 0
    for times, samples in blocks:
        if held is None:
            start = times[0]
            times = times - start
        else:
            times, samples = np.r_[held[0], times - start], np.vstack([held[1], samples])
        widths = np.diff(times)[:, None]
        areas = np.cumsum(np.vstack([0 * samples[:1], widths * (samples[:-1] + samples[1:]) / 2]), axis=0)
        slopes = np.divide(np.diff(samples, axis=0), widths, out=np.zeros_like(samples[1:]), where=widths > 0)
        whole = int(times[-1] / step + 1e-9)
        for first in range(done, whole, _PIECE):
            edges = step * np.arange(first, min(first + _PIECE, whole) + 1)
            row = np.clip(np.searchsorted(times, edges, side="right") - 1, 0, len(slopes) - 1)
            beyond = (edges - times[row])[:, None]
            yield np.diff(areas[row] + beyond * (samples[row] + slopes[row] * beyond / 2), axis=0) / step
        done = whole
        needed = max(0, int(np.searchsorted(times, step * done, side="right")) - 1)
        held = times[needed:], samples[needed:]
