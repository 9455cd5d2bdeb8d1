"""The mean of a stream so far."""

import numpy as np

from ..compiler.arrays import Array


class RunningMean:
    """The mean of each channel up to each sample, however the stream is cut into calls."""

    def __init__(self) -> None:
        self._count = 0
        self._total: Array = np.zeros(())

    @property
    def value(self) -> Array:
        return self._total / max(1, self._count)

    def process(self, signal: Array) -> Array:
        """The mean once each of the next samples is counted, in double precision."""
        totals = np.cumsum(np.concatenate([np.broadcast_to(self._total, (1, *signal.shape[1:])), signal]), axis=0)
        means: Array = (totals[1:].T / (self._count + 1 + np.arange(len(signal)))).T
        self._count, self._total = self._count + len(signal), totals[-1].copy()
        return means

    def removed(self, signal: Array) -> Array:
        """The next samples, each less the mean so far."""
        return np.asarray(signal - self.process(signal), signal.dtype)
