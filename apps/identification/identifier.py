"""The streaming identifier: it cuts a stream into records of bounded size."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive import Filter, IIRFilter
from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, require_count
from adaptive.parallel import one_at_a_time
from adaptive.samples import require_equal_lengths, signal_columns

from .adaptation import Adaptation
from .analysis import MIN_FRAMES, Analysis
from .result import Identification
from .structure import MAX_SPAN

MAX_INPUTS = 16
_RECORD_SAMPLES = 2**22  # over all inputs: what is kept to find the window, 87 s of one at 48 kHz


class Identifier:
    """Finds the impulse response from inputs x to an output d, real or complex, given in calls of any length.

    Args:
        taps: The response's length, delay included. By default both are found.
        track: Follow a system that changes, and report its latest response.
        filter: Any filter of the library, to adapt in place of the default. Its weights become the response.
    """

    def __init__(self, *, taps: int | None = None, track: bool = False, filter: Filter[Any] | None = None) -> None:
        if taps is not None:
            require_count("taps", taps, MAX_SPAN)
        if filter is not None and not isinstance(filter, Filter):
            raise AdaptiveError(f"filter must be a filter of the library, as in NLMS(64), not {filter!r}.")
        if isinstance(filter, IIRFilter):
            raise AdaptiveError("The weights of a filter with poles are no impulse response: name another, or none.")
        if filter is not None and taps not in (None, filter.taps):
            raise AdaptiveError(f"The filter has {filter.taps} taps, not {taps}: leave out taps.")
        self.taps, self.track, self.filter = taps, track, filter
        self._start()

    @one_at_a_time
    def reset(self) -> None:
        """Forget the stream, and reset the filter if one was given."""
        if self.filter is not None:
            self.filter.reset()
        self._start()

    def _start(self) -> None:
        self._adaptation = None if self.filter is None else Adaptation(self.filter, self.track)
        self._form: tuple[int, ...] | None = None
        self._waiting: list[Array] = []  # blocks of the inputs with the output as a last column
        self._frames = 0
        self._analysis: Analysis | None = None  # of the whole records
        self._latest: Analysis | None = None  # with the waiting samples too, until more come

    @one_at_a_time
    def process(self, x: ArrayLike, d: ArrayLike) -> None:
        """Take the next samples: x[n] or x[n, inputs], and d[n]."""
        inputs, output = signal_columns("x", x), signal_columns("d", d)
        require_equal_lengths(x=inputs, d=output)
        require_count("The number of inputs", inputs.shape[1], MAX_INPUTS)
        if output.shape[1] > 1:
            raise AdaptiveError(f"d must be one output, not {output.shape[1]}: identify each in turn.")
        if self._form not in (None, np.shape(x)[1:]):
            raise AdaptiveError("x must keep its columns from call to call: reset the identifier or make another.")
        self._form = np.shape(x)[1:]
        if self._adaptation:
            self._adaptation.process(inputs.reshape(len(inputs), *self._form), output[:, 0])
            self._frames += len(inputs)
        else:
            self._gather(inputs, output)

    def _gather(self, inputs: Array, output: Array) -> None:
        self._latest, room = None, _RECORD_SAMPLES // inputs.shape[1]
        cuts = range(room - self._frames, len(inputs) + 1, room)
        for piece in zip(np.split(inputs, cuts), np.split(output, cuts), strict=True):
            self._waiting.append(np.concatenate(piece, axis=1, dtype=np.result_type(*piece, float)))
            self._frames += len(piece[0])
            if self._frames == room:
                self._analysis, self._waiting, self._frames = self._analysed(self._analysis), [], 0

    @one_at_a_time
    def result(self) -> Identification:
        """What all the samples so far show. More may follow."""
        return self._so_far().report(self._form or ())

    @one_at_a_time
    def learning_curve(self) -> tuple[Array, Array]:
        """Sample numbers, and there the power of the error over the output's, before learning from them."""
        return self._so_far().learning_curve()

    def _so_far(self) -> Analysis | Adaptation:
        least = max(MIN_FRAMES, 2 * (self.taps or 0) * math.prod(self._form or ()))
        if self._analysis is None and self._frames < least:
            wanted = f"twice the {self.taps} taps of each input" if self.taps else str(MIN_FRAMES)
            raise AdaptiveError(f"{self._frames} samples are too few to identify a system: it takes at least {wanted}.")
        if self._adaptation:
            return self._adaptation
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


def identify(
    x: ArrayLike, d: ArrayLike, *, taps: int | None = None, track: bool = False, filter: Filter[Any] | None = None
) -> Identification:
    """The impulse response from x[n] or x[n, inputs] to d[n]. See `Identifier`."""
    identifier = Identifier(taps=taps, track=track, filter=filter)
    identifier.process(x, d)
    return identifier.result()
