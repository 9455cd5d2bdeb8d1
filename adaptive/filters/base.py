"""What every filter shares: its verbs, its checks, and the way to its kernel."""

import copy
import dataclasses
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..compiler.jit import bind
from ..errors import AdaptiveError, DivergenceError, require_count
from ..kernels.signals import Signals, peak_powers
from ..parallel import in_parallel
from ..samples import MAX_MAGNITUDE, as_samples, require_equal_lengths, require_usable
from .layout import Layout, time_last

MAX_TAPS = 2**20
MAX_WEIGHTS = 2**26  # over all channels and references
_MAX_POWER = MAX_MAGNITUDE**2
_WORK_PER_TURN = 2**35  # multiply-adds between two returns to Python, so that Ctrl-C is heard
_SERIAL_WORK = 512  # what a sample costs at any length, in multiply-adds

Kernel = Callable[[Signals, int, int, Any, Any, bool], None]  # signals, start, stop, state, parameters, adapt

State = TypeVar("State", bound=tuple[Any, ...])


@dataclass(slots=True)
class Result:
    """What a call to `process` gives. estimate + error == d."""

    estimate: Array
    error: Array  # in a canceller, the cleaned signal
    history: Array | None = None  # [snapshots, *weights.shape], if asked for


@dataclass(slots=True)
class _Stream(Generic[State]):
    layout: Layout
    state: State
    run: Kernel
    position: int = 0
    loudest: float = 0.0  # the largest error that the inputs so far can account for
    given: float = 0.0  # the sum of the magnitudes of weights that the user set
    form: object = None  # the types and shapes of the last call, which need no second look

    @property
    def progress(self) -> dict[str, Any]:
        return {"position": self.position, "loudest": self.loudest, "given": self.given}


class _Weights:
    """weights[k] multiplies x[n - k]. Channels and references, if any, are the further axes."""

    def __get__(self, owner: "Filter[Any] | None", _: object = None) -> Array:
        if owner is None:
            return None  # type: ignore[return-value]  # the default, as dataclasses ask for it
        if owner._stream is None:
            return np.zeros(owner._weight_count) if owner._start is None else owner._start.copy()
        return owner._stream.layout.show(owner._read_weights(owner._stream.state)).copy()

    def __set__(self, owner: "Filter[Any]", weights: ArrayLike | None) -> None:
        if hasattr(owner, "_parameters"):
            owner._set_weights(weights)
        else:
            owner._start = weights  # type: ignore[assignment]  # checked once every setting is there


@dataclass(eq=False, repr=False)
class Filter(ABC, Generic[State]):
    """A streaming adaptive filter.

    The first call fixes the number of channels and references, until `reset`. Settings that do not size the
    filter, such as `mu`, may be assigned between calls.

    Args:
        taps: The length of the delay line.
        weights: The weights to start from. Zeros by default.
    """

    taps: int
    _: KW_ONLY
    weights: _Weights = _Weights()

    name: ClassVar[str]  # on the command line and in saved files
    latency: ClassVar[int] = 0  # samples: every output belongs to the input at its index
    _kernel: ClassVar[Any]  # a Kernel, as a static method
    _SIZES: ClassVar[tuple[str, ...]] = ("taps",)  # settings that shape the state
    _RUNAWAY: ClassVar[float] = 100.0  # an error this many times what the inputs account for is divergence

    def __post_init__(self) -> None:
        require_count("taps", self.taps, MAX_TAPS)
        self.taps = int(self.taps)
        self._start: Array | None
        self._stream: _Stream[State] | None = None
        self._parameters = self._configure()
        self._set_weights(self._start)

    @abstractmethod
    def _configure(self) -> object:
        """Check the settings, and return them as the kernel takes them."""

    @abstractmethod
    def _allocate(self, layout: Layout) -> State:
        """A fresh state: named tuples, which may nest, of arrays whose first axis is the channel."""

    @abstractmethod
    def _memory(self, state: State) -> dict[str, Array]:
        """Views of all in the state that outlasts a call. Their names and shapes are the saved format."""

    def _kernel_for(self, layout: Layout) -> Kernel:
        kernel: Kernel = type(self)._kernel
        return kernel

    def _read_weights(self, state: State) -> Array:
        """[channels, references, taps]"""
        return self._memory(state)["weights"]

    def _write_weights(self, state: State, weights: Array) -> None:
        self._memory(state)["weights"][...] = weights

    @property
    def _weight_count(self) -> int:
        return self.taps

    @property
    def _work(self) -> int:
        """Roughly what a sample costs, in multiply-adds."""
        return 2 * self.taps

    @property
    def _can_diverge(self) -> bool:
        """Whether stability depends on the input's level."""
        return False

    def _advice(self, x: Array) -> str:
        """How to avoid the divergence that x, [channels, references, frames], just caused."""
        return "lower mu"

    def process(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True, history: int | None = None) -> Result:
        """Filter the next samples of the stream. The result does not depend on how the stream is cut into calls.

        Args:
            x: The input, or reference: x[n], x[n, channels] or x[n, channels or 1, references].
                Beside a d[n], the columns of x are several references into that one output.
            d: The desired signal, or primary: d[n] or d[n, channels]. Channels are independent.
            adapt: False freezes the weights for this call.
            history: Record the weights after every so many samples of the stream.

        Raises:
            AdaptiveError: The signals cannot be used. The filter is as it was.
            DivergenceError: The step is too large. The filter is as it was.
        """
        x, d, stream = np.asarray(x), np.asarray(d), self._stream
        form = (x.dtype, d.dtype, x.shape, d.shape, x.flags.carray, d.flags.carray)
        if stream is not None and stream.form == form:
            references, primary = x[None, None], d[None]
        else:
            stream, references, primary = self._prepare(x, d, form)
        x_peak, d_peak = peak_powers(references, primary)
        if not (x_peak < _MAX_POWER and d_peak < _MAX_POWER):
            require_usable("x", as_samples("x", x))
            require_usable("d", as_samples("d", d))

        outputs = np.empty((2, *primary.shape), primary.dtype)
        signals = Signals(references, primary, outputs[0], outputs[1])
        if self._can_diverge:
            snapshots = self._run_guarded(stream, signals, bool(adapt), history, (x_peak, d_peak))
        else:
            snapshots = self._run(stream, signals, bool(adapt), history)
        stream.position += primary.shape[1]
        if stream is not self._stream:
            self._stream = stream
        if d.ndim > 1:
            return Result(signals.y.T, signals.e.T, snapshots)
        return Result(outputs[0, 0], outputs[1, 0], snapshots)

    def reset(self) -> None:
        """Forget the stream, and go back to the starting weights."""
        self._stream = None

    def copy(self) -> Self:
        """An independent filter that continues as this one would."""
        return copy.copy(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the state to a file, from which `adaptive.load` continues exactly."""
        from .storage import save  # it imports every filter

        save(self, path)

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, without the weights."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "weights"}

    def _prepare(self, x: Array, d: Array, form: object) -> tuple[_Stream[State], Array, Array]:
        """The stream that these signals continue, and the signals as the kernel takes them."""
        reference, primary = as_samples("x", x), as_samples("d", d)
        require_equal_lengths(x=reference, d=primary)
        held = self._start if self._stream is None else np.empty(0, self._stream.layout.dtype)
        dtype = np.result_type(
            reference, primary, np.complex64 if held is not None and np.iscomplexobj(held) else np.float32
        )
        stream = self._stream_for(Layout.of(reference, primary, dtype))
        if x.ndim == d.ndim == 1 and x.dtype == d.dtype == dtype and x.flags.carray and d.flags.carray:
            stream.form = form
            return stream, x[None, None], d[None]
        rows, references = time_last(reference, dtype), stream.layout.references
        return stream, rows.reshape(len(rows) // references, references, len(reference)), time_last(primary, dtype)

    def _stream_for(self, layout: Layout) -> _Stream[State]:
        old = self._stream
        if old is None:
            stream = self._open(layout)
            if self._start is not None:
                self._give(stream, self._start)
            return stream
        if (layout.channels, layout.references) != (old.layout.channels, old.layout.references):
            raise AdaptiveError(
                f"This filter runs {old.layout.channels} channel(s) with {old.layout.references} reference(s) each, "
                f"not {layout.channels} with {layout.references}: reset it or make another."
            )
        if layout.dtype == old.layout.dtype:
            return old
        return self._resume(layout, old.progress, self._memory(old.state))

    def _resume(self, layout: Layout, progress: dict[str, Any], memory: dict[str, Array]) -> _Stream[State]:
        stream = dataclasses.replace(self._open(layout), **progress)
        self._recall(stream.state, memory)
        return stream

    def _open(self, layout: Layout) -> _Stream[State]:
        require_count("taps x channels x references", self.taps * layout.channels * layout.references, MAX_WEIGHTS)
        state, x, d = self._allocate(layout), np.empty((1, 1, 1), layout.dtype), np.empty((1, 1), layout.dtype)
        return _Stream(
            layout, state, bind(self._kernel_for(layout), Signals(x, d, d, d), 0, 0, state, self._parameters, True)
        )

    def _give(self, stream: _Stream[State], weights: Array) -> None:
        self._write_weights(stream.state, stream.layout.take(weights))
        stream.given = float(np.abs(weights).sum())

    def _recall(self, state: State, memory: dict[str, Array]) -> None:
        for name, view in self._memory(state).items():
            view[...] = memory[name]

    def _set_weights(self, values: ArrayLike | None) -> None:
        if values is None:
            self._start = None
            return
        weights = as_samples("weights", values)
        require_usable("weights", weights)
        if len(weights) != self._weight_count:
            raise AdaptiveError(f"weights must have {self._weight_count} rows, one for each tap, not {len(weights)}.")
        if self._stream is None:
            self._start = weights.copy()
            return
        layout = self._stream.layout
        if np.iscomplexobj(weights):
            layout = layout._replace(dtype=np.result_type(layout.dtype, np.complex64))
        stream = self._stream_for(layout)
        self._give(stream, weights)
        self._stream = stream

    def _run(self, stream: _Stream[State], signals: Signals, adapt: bool, history: int | None) -> Array | None:
        channels, frames = signals.d.shape
        work = channels * (self._work * signals.x.shape[1] + _SERIAL_WORK)  # for one frame
        if history is None:
            if channels == 1 and frames * work <= _WORK_PER_TURN:
                stream.run(signals, 0, frames, stream.state, self._parameters, adapt)
                return None
            turn = max(1, _WORK_PER_TURN // work)
            for start in range(0, frames, turn):
                self._advance(stream, signals, range(start, min(start + turn, frames)), adapt, work)
            return None
        require_count("history", history, 2**62)
        marks = range(history - stream.position % history, frames + 1, history)
        require_count("The size of the weight history", len(marks) * channels * self.taps, 2**31, least=0)
        snapshots = np.empty((len(marks), *self._read_weights(stream.state).shape), stream.layout.dtype)
        for index, (start, stop) in enumerate(itertools.pairwise([0, *marks, frames])):
            self._advance(stream, signals, range(start, stop), adapt, work)
            if index < len(marks):
                snapshots[index] = self._read_weights(stream.state)
        return stream.layout.show(snapshots)

    def _advance(self, stream: _Stream[State], signals: Signals, frames: range, adapt: bool, work: int) -> None:
        def run(part: slice) -> None:
            x = signals.x if len(signals.x) == 1 else signals.x[part]
            share = Signals(x, signals.d[part], signals.y[part], signals.e[part])
            stream.run(share, frames.start, frames.stop, _channels_of(stream.state, part), self._parameters, adapt)

        if len(signals.d) == 1:
            stream.run(signals, frames.start, frames.stop, stream.state, self._parameters, adapt)
        else:
            in_parallel(run, len(signals.d), work * len(frames))

    def _run_guarded(
        self, stream: _Stream[State], signals: Signals, adapt: bool, history: int | None, peaks: tuple[float, float]
    ) -> Array | None:
        """Run, and undo the call if the filter diverged."""
        before = {name: view.copy() for name, view in self._memory(stream.state).items()}
        x_peak, d_peak = map(math.sqrt, peaks)
        # No output of given weights exceeds their sum times the loudest input.
        loudest = max(stream.loudest, d_peak + stream.given * x_peak)
        snapshots = self._run(stream, signals, adapt, history)
        error_peak, weight_peak = peak_powers(signals.e, self._memory(stream.state)["weights"].copy())
        if adapt and not (math.sqrt(error_peak) <= self._RUNAWAY * loudest and weight_peak < _MAX_POWER):
            self._recall(stream.state, before)
            raise DivergenceError(f"{self!r} diverged: {self._advice(signals.x)}.")
        stream.loudest = loudest
        return snapshots

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_") or name == "weights" or not hasattr(self, "_parameters"):
            super().__setattr__(name, value)
        elif name in self._SIZES or name not in self.settings:
            raise AttributeError(f"{name} cannot be assigned: make a new {type(self).__name__}.")
        else:
            self._parameters = type(self)(**{**self.settings, name: value})._parameters
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        saved: dict[str, Any] = {"settings": self.settings, "start": self._start, "stream": None, "memory": {}}
        if (stream := self._stream) is not None:
            axes = {"channel_axis": stream.layout.channel_axis, "reference_axis": stream.layout.reference_axis}
            saved["stream"] = {**axes, "dtype": stream.layout.dtype.name, "progress": stream.progress}
            saved["memory"] = self._memory(stream.state)
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, **saved["settings"], weights=saved["start"])
        if (stream := saved["stream"]) is not None:
            layout = Layout(tuple(stream["channel_axis"]), tuple(stream["reference_axis"]), np.dtype(stream["dtype"]))
            self._stream = self._resume(layout, stream["progress"], saved["memory"])

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.settings.items() if np.ndim(value) == 0 and name != "taps")
        return f"{type(self).__name__}({', '.join([str(self.taps), *shown])})"


def _channels_of(state: Any, part: slice) -> Any:
    return type(state)(*(_channels_of(item, part) for item in state)) if isinstance(state, tuple) else state[part]
