"""The learning curve of a stream of any length."""

import numpy as np

from ..compiler.arrays import Array

_MOST_POINTS = 512
_SHORTEST_STEP = 8  # samples


class LearningCurve:
    """Sums the energy of a signal and of its error over equal steps, which double as the stream grows."""

    def __init__(self) -> None:
        self.frames, self._step = 0, _SHORTEST_STEP
        self._energies = np.zeros((2, _MOST_POINTS))

    def add(self, signal_power: Array, error_power: Array) -> None:
        """Take the squared magnitudes of the next samples."""
        if not (count := len(signal_power)):
            return
        while self.frames + count > _MOST_POINTS * self._step:
            halved = self._energies[:, ::2] + self._energies[:, 1::2]
            self._energies, self._step = np.hstack([halved, np.zeros_like(halved)]), 2 * self._step
        first, used = divmod(self.frames, self._step)
        starts = np.maximum(np.arange(-used, count, self._step), 0)
        for energies, power in zip(self._energies, (signal_power, error_power), strict=True):
            energies[first : first + len(starts)] += np.add.reduceat(power, starts)
        self.frames += count

    def points(self) -> tuple[Array, Array]:
        """The sample at which each step ends, and the error's energy over the signal's in that step."""
        ends = np.minimum(np.arange(self._step, self.frames + self._step, self._step), self.frames)
        signal, error = self._energies[:, : len(ends)]
        return ends, np.divide(error, signal, out=np.ones(len(ends)), where=signal > 0)

    def latest(self, share: float) -> float:
        """The error's energy over the signal's, in the last share of the stream."""
        signal, error = self._energies[:, int((1 - share) * self.frames) // self._step :].sum(axis=1)
        return float(error / signal) if signal > 0 else 1.0
