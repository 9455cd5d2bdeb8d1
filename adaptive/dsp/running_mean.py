"""The mean of a stream so far."""

import numpy as np

from ..compiler.arrays import Array


class RunningMean:
    """The mean of each channel up to each sample, however the stream is cut into calls. NaN is not counted."""

    def __init__(self) -> None:
        self._count: Array = np.zeros((), int)
        self._total: Array = np.zeros(())

    @property
    def value(self) -> Array:
        return np.asarray(self._total / np.maximum(1, self._count))

    def process(self, signal: Array) -> Array:
        """The mean once each of the next samples is counted, in double precision."""
        totals, counts = (
            np.nancumsum(np.concatenate([np.broadcast_to(start, (1, *signal.shape[1:])), terms]), axis=0)
            for start, terms in ((self._total, signal), (self._count, ~np.isnan(signal)))
        )
        self._total, self._count = totals[-1].copy(), counts[-1].copy()
        means: Array = totals[1:] / np.maximum(1, counts[1:])
        return means

    def removed(self, signal: Array) -> Array:
        """The next samples, each less the mean so far."""
        return np.asarray(signal - self.process(signal), signal.dtype)
