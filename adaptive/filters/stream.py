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
from ..errors import AdaptiveError, DivergenceError, require_count
from ..kernels.signals import Signals, peak_powers
from ..samples import MAX_POWER
from .algorithm import Algorithm, Kernel, State
from .layout import Layout
from .stepping import Steps

MAX_WEIGHTS = 2**26  # over all channels and references
_WORK_PER_TURN = 2**31  # multiply-adds between two returns to Python, so that Ctrl-C is heard
_SERIAL_WORK = 512  # what a sample costs at any length, in multiply-adds
_WORTH_A_COPY = 4096  # frames, beside which a copy of the state costs little


class Progress(ctypes.Structure):
    """What a stream counts, beside the algorithm's state."""

    _fields_ = (
        ("position", ctypes.c_int64),  # frames so far
        ("loudest", ctypes.c_double),  # the largest error that the inputs so far can account for
        ("given", ctypes.c_double),  # the sum of the magnitudes of weights that the user set
        ("waiting", ctypes.c_int64),  # whether a sample has been predicted, and has yet to go through
        ("fault", ctypes.c_int64),  # why the last step failed
    )

    def as_dict(self) -> dict[str, Any]:
        """What is saved of it."""
        return {"position": self.position, "loudest": self.loudest, "given": self.given}


class Stream(Generic[State]):
    """It does not hold its filter: the cycle would keep a large state alive until the next garbage collection."""

    def __init__(self, algorithm: Algorithm[State], layout: Layout) -> None:
        size = algorithm.taps * layout.channels * layout.references
        require_count("taps x channels x references", size, MAX_WEIGHTS)
        self.layout, self.state, self.progress = layout, algorithm._allocate(layout), Progress()
        self.memory = algorithm._memory(self.state)
        self.form: object = None  # the types and shapes of the last call, which need no second look
        self._entry_point = algorithm._kernel_for(layout)
        self._work = layout.channels * (algorithm._work(layout) + _SERIAL_WORK)  # for one frame
        self._turn = max(algorithm._least_turn(layout), 1 << (_WORK_PER_TURN // self._work).bit_length() >> 1)
        self._brief = 2 * parallel.WORTH_A_THREAD // self._work  # frames that need neither threads nor turns
        self.steps: Steps | None = None
        self.configure(algorithm)

    def configure(self, algorithm: Algorithm[State]) -> None:
        """Take up the algorithm's settings."""
        self.parameters, self._can_diverge = algorithm._parameters_for(self.layout), algorithm._can_diverge
        if self.steps is not None:
            self.steps.configure(self.parameters)

    def stepwise(self, algorithm: Algorithm[State]) -> Steps:
        """`steps`, which are made when first wanted."""
        if algorithm._one_sample is None:
            raise AdaptiveError(f"{type(algorithm).__name__} works in blocks, not sample by sample: use process.")
        self.steps = self.steps or Steps(algorithm._one_sample, self.layout, self.state, self.parameters, self.progress)
        return self.steps

    def resume(self, algorithm: Algorithm[State], progress: dict[str, Any], memory: dict[str, Array]) -> None:
        """Carry on from where a stream was, perhaps one of another precision."""
        self.progress = Progress(progress["position"], progress["loudest"], progress["given"], "waiting_x" in memory)
        algorithm._recall(self.state, memory)
        if self.progress.waiting:
            sample = self.stepwise(algorithm).sample
            sample.x[...], sample.d[...] = memory["waiting_x"], memory["waiting_y"]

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
        if frames <= self._brief and history is None and not (self._can_diverge or progress.waiting):
            self._kernel(signals, 0, frames, self.state, self.parameters, adapt)
            progress.position += frames
            return None
        is_long = frames > min(self._turn, max(self._brief, _WORTH_A_COPY))
        before = self.snapshot() if is_long or self._can_diverge or progress.waiting else {}
        counts = progress.position, progress.waiting
        try:
            if progress.waiting:
                self._kernel(self.stepwise(algorithm).sample, 0, 1, self.state, self.parameters, False)
                progress.position, progress.waiting = progress.position + 1, False
            snapshots = self._run(algorithm, signals, adapt, history)
            if self._can_diverge:
                self._require_stable(algorithm, signals, adapt, peaks)
        except BaseException:  # Ctrl-C too
            progress.position, progress.waiting = counts
            for name in before.keys() & self.memory.keys():
                self.memory[name][...] = before[name]
            raise
        progress.position += frames
        return snapshots

    def snapshot(self) -> dict[str, Array]:
        """A copy of the memory, and of the sample that waits, if one does."""
        views = self.memory
        if self.steps is not None and self.progress.waiting:
            views = views | {"waiting_x": self.steps.sample.x, "waiting_y": self.steps.sample.d}
        return {name: view.copy() for name, view in views.items()}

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
