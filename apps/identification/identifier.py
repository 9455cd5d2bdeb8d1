"""The streaming identifier: it cuts a stream into records of bounded size."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.samples import real_columns, require_equal_lengths

from .analysis import MIN_FRAMES, Analysis, Identification
from .structure import MAX_SPAN

MAX_INPUTS = 16
_RECORD_SAMPLES = 2**22  # over all inputs: what is kept to find the window, 87 s of one at 48 kHz


class Identifier:
    """Finds the impulse response from inputs x to an output d, given in calls of any length.

    Args:
        taps: The response's length, delay included. By default both are found.
        track: Follow a system that changes, and report its latest response.
    """

    def __init__(self, *, taps: int | None = None, track: bool = False) -> None:
        if taps is not None:
            require_count("taps", taps, MAX_SPAN)
        self.taps, self.track = taps, track
        self.reset()

    def reset(self) -> None:
        """Forget the stream."""
        self._form: tuple[int, ...] | None = None
        self._waiting: list[Array] = []  # blocks of the inputs with the output as a last column
        self._frames = 0
        self._analysis: Analysis | None = None  # of the whole records
        self._latest: Analysis | None = None  # with the waiting samples too, until more come

    def process(self, x: ArrayLike, d: ArrayLike) -> None:
        """Take the next samples: x[n] or x[n, inputs], and d[n]."""
        inputs, output = real_columns("x", x), real_columns("d", d)
        require_equal_lengths(x=inputs, d=output)
        require_count("The number of inputs", inputs.shape[1], MAX_INPUTS)
        if output.shape[1] > 1:
            raise AdaptiveError(f"d must be one output, not {output.shape[1]}: identify each in turn.")
        if self._form not in (None, np.shape(x)[1:]):
            raise AdaptiveError("x must keep its columns from call to call: reset the identifier or make another.")
        self._form, room = np.shape(x)[1:], _RECORD_SAMPLES // inputs.shape[1]
        self._latest = None
        cuts = range(room - self._frames, len(inputs) + 1, room)
        for piece in zip(np.split(inputs, cuts), np.split(output, cuts), strict=True):
            self._waiting.append(np.concatenate(piece, axis=1, dtype=float))
            self._frames += len(piece[0])
            if self._frames == room:
                self._analysis, self._waiting, self._frames = self._analysed(self._analysis), [], 0

    def result(self) -> Identification:
        """What all the samples so far show. More may follow."""
        return self._so_far().report(self._form or ())

    def learning_curve(self) -> tuple[Array, Array]:
        """Sample numbers, and there the power of the error over the output's, before learning from them."""
        return self._so_far().learning_curve()

    def _so_far(self) -> Analysis:
        least = max(MIN_FRAMES, 2 * (self.taps or 0) * math.prod(self._form or ()))
        if self._analysis is None and self._frames < least:
            wanted = f"twice the {self.taps} taps of each input" if self.taps else str(MIN_FRAMES)
            raise AdaptiveError(f"{self._frames} samples are too few to identify a system: it takes at least {wanted}.")
        self._latest = self._latest or self._analysed(copy.deepcopy(self._analysis))
        return self._latest

    def _analysed(self, analysis: Analysis | None) -> Analysis:
        if analysis is not None and self._frames < (1 if analysis.dependent else _RECORD_SAMPLES // MAX_INPUTS):
            return analysis
        self._waiting = [record := np.concatenate(self._waiting)]  # and not both
        if analysis is None or not analysis.dependent:  # a record with nothing in it is dropped for the next
            return Analysis(record[:, :-1], record[:, -1], self.taps, self.track)
        analysis.follow(record[:, :-1], record[:, -1])
        return analysis


def identify(x: ArrayLike, d: ArrayLike, *, taps: int | None = None, track: bool = False) -> Identification:
    """The impulse response from x[n] or x[n, inputs] to d[n]. See `Identifier`."""
    identifier = Identifier(taps=taps, track=track)
    identifier.process(x, d)
    return identifier.result()
