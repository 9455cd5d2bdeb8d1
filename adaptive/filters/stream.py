"""A filter's state once it has begun, and how a call runs through it: in turns, on threads, whole or not at all."""

import ctypes
import functools
import itertools
import math
from typing import Any, Generic

import numpy as np

from .. import parallel
from ..compiler.arrays import Array
from ..compiler.jit import bind
from ..errors import DivergenceError, require_count
from ..kernels.signals import Signals, peak_powers
from ..samples import MAX_MAGNITUDE
from .algorithm import Algorithm, Kernel, State
from .layout import Layout

MAX_WEIGHTS = 2**26  # over all channels and references
MAX_POWER = MAX_MAGNITUDE**2
_WORK_PER_TURN = 2**31  # multiply-adds between two returns to Python, so that Ctrl-C is heard
_SERIAL_WORK = 512  # what a sample costs at any length, in multiply-adds
_WORTH_A_COPY = 4096  # frames, beside which a copy of the state costs little


class Progress(ctypes.Structure):
    """What a stream counts, beside the algorithm's state."""

    _fields_ = (
        ("position", ctypes.c_int64),  # frames so far
        ("loudest", ctypes.c_double),  # the largest error that the inputs so far can account for
        ("given", ctypes.c_double),  # the sum of the magnitudes of weights that the user set
    )

    def as_dict(self) -> dict[str, Any]:
        return {field[0]: getattr(self, field[0]) for field in self._fields_}


class Stream(Generic[State]):
    """It does not hold its filter: the cycle would keep a large state alive until the next garbage collection."""

    def __init__(self, algorithm: Algorithm[State], parameters: object, layout: Layout) -> None:
        size = algorithm.taps * layout.channels * layout.references
        require_count("taps x channels x references", size, MAX_WEIGHTS)
        self.layout, self.state, self.progress = layout, algorithm._allocate(layout), Progress()
        self.memory = algorithm._memory(self.state)
        self.form: object = None  # the types and shapes of the last call, which need no second look
        self._entry_point = algorithm._kernel_for(layout)
        self._work = layout.channels * (algorithm._work(layout) + _SERIAL_WORK)  # for one frame
        self._turn = max(algorithm._least_turn(layout), 1 << (_WORK_PER_TURN // self._work).bit_length() >> 1)
        self._brief = 2 * parallel.WORTH_A_THREAD // self._work  # frames that need neither threads nor turns
        self.configure(algorithm, parameters)

    def configure(self, algorithm: Algorithm[State], parameters: object) -> None:
        """Take up the algorithm's settings, as they now are."""
        self.parameters, self._can_diverge = parameters, algorithm._can_diverge

    def process(
        self,
        algorithm: Algorithm[State],
        signals: Signals,
        adapt: bool,
        history: int | None,
        peaks: tuple[float, float],
    ) -> Array | None:
        """Filter the signals, whose greatest powers are `peaks`. Returns the weights' history, if asked for."""
        frames, progress = signals.d.shape[1], self.progress
        if frames <= self._brief and history is None and not self._can_diverge:
            self._kernel(signals, 0, frames, self.state, self.parameters, adapt)
            progress.position += frames
            return None
        undoable = self._can_diverge or frames > min(self._turn, max(self._brief, _WORTH_A_COPY))
        before = self.snapshot() if undoable else {}
        try:
            snapshots = self._run(algorithm, signals, adapt, history)
            if self._can_diverge:
                self._require_stable(algorithm, signals, adapt, peaks)
        except BaseException:  # Ctrl-C too
            for name, values in before.items():
                self.memory[name][...] = values
            raise
        progress.position += frames
        return snapshots

    def snapshot(self) -> dict[str, Array]:
        """A copy of the memory."""
        return {name: view.copy() for name, view in self.memory.items()}

    @functools.cached_property
    def _kernel(self) -> Kernel:
        x, d = np.empty((1, 1, 1), self.layout.dtype), np.empty((1, 1), self.layout.dtype)
        return bind(self._entry_point, Signals(x, d, d, d), 0, 0, self.state, self.parameters, True)

    def _run(self, algorithm: Algorithm[State], signals: Signals, adapt: bool, history: int | None) -> Array | None:
        channels, frames = signals.d.shape
        if history is None:
            self._advance(signals, 0, frames, adapt)
            return None
        require_count("history", history, 2**62)
        marks = range(history - self.progress.position % history, frames + 1, history)
        require_count("The size of the weight history", len(marks) * channels * algorithm.taps, 2**31, least=0)
        snapshots = np.empty((len(marks), *algorithm._read_weights(self.state).shape), self.layout.dtype)
        for index, (start, stop) in enumerate(itertools.pairwise([0, *marks, frames])):
            self._advance(signals, start, stop, adapt)
            if index < len(marks):
                snapshots[index] = algorithm._read_weights(self.state)
        return self.layout.show(snapshots)

    def _advance(self, signals: Signals, start: int, stop: int, adapt: bool) -> None:
        kernel = self._kernel
        if stop - start <= self._brief:
            kernel(signals, start, stop, self.state, self.parameters, adapt)
            return

        def run(first: int, last: int, part: slice) -> None:
            x = signals.x if len(signals.x) == 1 else signals.x[part]
            share = Signals(x, signals.d[part], signals.y[part], signals.e[part])
            kernel(share, first, last, _channels_of(self.state, part), self.parameters, adapt)

        for first, last in itertools.pairwise([*range(start, stop, self._turn), stop]):
            parallel.in_parallel(functools.partial(run, first, last), len(signals.d), self._work * (last - first))

    def _require_stable(
        self, algorithm: Algorithm[State], signals: Signals, adapt: bool, peaks: tuple[float, float]
    ) -> None:
        x_peak, d_peak = map(math.sqrt, peaks)
        # No output of given weights exceeds their sum times the loudest input.
        loudest = max(self.progress.loudest, d_peak + self.progress.given * x_peak)
        error_peak, weight_peak = peak_powers(signals.e, self.memory["weights"].copy())
        if adapt and not (math.sqrt(error_peak) <= algorithm._RUNAWAY * loudest and weight_peak < MAX_POWER):
            raise DivergenceError(f"{algorithm!r} diverged: {algorithm._advice(signals.x)}.")
        self.progress.loudest = loudest


def _channels_of(state: Any, part: slice) -> Any:
    return type(state)(*(_channels_of(item, part) for item in state)) if isinstance(state, tuple) else state[part]
