"""The verbs that every filter has."""

import contextlib
import copy
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count
from ..kernels.one_sample import ADAPT, ADAPT_TO_ERROR, PREDICT
from ..kernels.signals import Signals, peak_powers
from ..parallel import Lock
from ..samples import MAX_POWER, as_samples, require_equal_lengths, require_usable
from . import registry, soundness, storage
from .algorithm import Algorithm, State
from .layout import Layout, time_last
from .stepper import ONE_OF_TWO, Stepper
from .stepping import Steps
from .stream import Stream

MAX_TAPS = 2**20


@dataclass(slots=True)
class Result:
    """What a call to `process` gives. estimate + error == d."""

    estimate: Array
    error: Array  # in a canceller, the cleaned signal
    history: Array | None = None  # [snapshots, *weights.shape], if asked for


class _Weights:
    """weights[k] multiplies x[n - k]. Channels and references, if any, are the further axes."""

    def __get__(self, owner: "Filter[Any] | None", _: object = None) -> Array:
        if owner is None:
            return None  # type: ignore[return-value]  # the default, as dataclasses ask for it
        with owner._alone():
            if owner._stream is None:
                return np.zeros(owner._weight_count) if owner._start is None else owner._start.copy()
            return owner._stream.layout.show(owner._read_weights(owner._stream.state)).copy()

    def __set__(self, owner: "Filter[Any]", weights: ArrayLike | None) -> None:
        if hasattr(owner, "_parameters"):
            with owner._alone():
                owner._set_weights(weights)
        else:
            owner._start = weights  # type: ignore[assignment]  # checked once every setting is there


@dataclass(eq=False, repr=False)
class Filter(Algorithm[State]):
    """A streaming adaptive filter.

    The first call fixes the number of channels and references, until `reset`. Settings that do not size the
    filter, such as `mu`, may be assigned between calls. Calls from several threads take turns.

    Args:
        taps: The length of the delay line.
        weights: The weights to start from. Zeros by default.
    """

    _: KW_ONLY
    weights: _Weights = _Weights()

    latency: ClassVar[int] = 0  # samples: every output belongs to the input at its index

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            registry.register(cls)

    def __post_init__(self) -> None:
        require_count("taps", self.taps, MAX_TAPS)
        self.taps = int(self.taps)
        self._start: Array | None
        self._stream: Stream[State] | None = None
        self._steps: Steps | None = None  # the stream's, while their gate is open
        self._lock = Lock()
        super().__post_init__()
        self._set_weights(self._start)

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
        x = x if type(x) is np.ndarray else as_samples("x", x)
        d = d if type(d) is np.ndarray else as_samples("d", d)
        form = (x.dtype, d.dtype, x.shape, d.shape, x.flags.carray, d.flags.carray)
        with self._lock:  # `_alone`, but quicker
            if self._steps is not None:
                self._shut_steps()
            stream = self._stream
            if stream is not None and stream.form == form:
                references, primary = x[None, None], d[None]
            else:
                stream, references, primary = self._prepare(x, d, form)
            peaks = peak_powers(references, primary)
            if not (peaks[0] < MAX_POWER and peaks[1] < MAX_POWER):
                require_usable("x", as_samples("x", x))
                require_usable("d", as_samples("d", d))
            outputs = np.empty((2, *primary.shape), primary.dtype)
            y, e = outputs[0], outputs[1]
            snapshots = stream.process(self, Signals(references, primary, y, e), bool(adapt), history, peaks)
            if stream is not self._stream:
                self._stream = stream
        return Result(y.T, e.T, snapshots) if d.ndim > 1 else Result(y[0], e[0], snapshots)

    def predict(self, x: Any) -> Any:
        """Take in one sample and return its estimate, before the desired value is known. Time-domain filters only.

        With `adapt` it equals `process`, and may be mixed with it. Without, the weights stay frozen for the sample.

        Args:
            x: A number, or what one row of `process`'s x would be.
        """
        steps = self._steps
        if steps is not None and type(x) in steps.scalars and (y := steps.take(PREDICT, x)) == y:
            return y
        return self._step_slowly(PREDICT, "x", x)

    def adapt(self, d: Any = None, error: Any = None) -> Any:
        """Learn from the sample last given to `predict`, and return its error.

        Args:
            d: The desired value, or one for each channel.
            error: In its place, d minus the estimate, as a real plant gives it.
        """
        if error is None:
            verb, value = ADAPT, d
        else:
            verb, value = ADAPT_TO_ERROR, error if d is None else None
        steps = self._steps
        if steps is not None and type(value) in steps.scalars and (e := steps.take(verb, value)) == e:
            return e
        if value is None:
            raise AdaptiveError(ONE_OF_TWO)
        return self._step_slowly(verb, "d" if error is None else "error", value)

    @contextlib.contextmanager
    def stepper(self, x: ArrayLike = 0.0) -> Iterator[Stepper]:
        """Lend a filter of one channel to your own `@njit` function, in which it has `predict` and `adapt`.

        Args:
            x: A sample like those to come: `0j` if they are complex, an array for several references.
        """
        with self._alone():
            stream, _ = self._stream_for_sample(PREDICT, "x", x)
            if stream.layout.channels > 1:
                raise AdaptiveError("A stepper runs one channel: make a filter for each.")
            stepper, self._stream = stream.stepwise(self).stepper(), stream
            try:
                yield stepper
            finally:
                stepper.is_open[0] = False

    def reset(self) -> None:
        """Forget the stream, and go back to the starting weights."""
        with self._alone():
            self._stream = None

    def copy(self) -> Self:
        """An independent filter that continues as this one would."""
        return copy.copy(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the state to a file, from which `adaptive.load` continues exactly.

        Raises:
            AdaptiveError: `load` could not restore this filter. Nothing is written.
        """
        with self._alone():
            saved = self.__getstate__()
            try:
                self._require_restorable(storage.as_stored(saved["settings"]))
                self._require_sound(saved["memory"])
            except AdaptiveError as error:
                raise AdaptiveError(f"Cannot save this {type(self).__name__} to {path}. {error}") from error
        storage.write(path, self.name, saved)

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, without the weights."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "weights"}

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other threads out, even from `predict` and `adapt`, which take no lock."""
        with self._lock:
            self._shut_steps()
            yield

    def _shut_steps(self) -> None:
        if self._steps is not None:
            self._steps.shut()
            self._steps = None

    def _prepare(self, x: Array, d: Array, form: object) -> tuple[Stream[State], Array, Array]:
        """The stream that these signals continue, and the signals as the kernel takes them."""
        reference, primary = as_samples("x", x), as_samples("d", d)
        require_equal_lengths(x=reference, d=primary)
        dtype = self._precision_for(reference, primary)
        stream = self._stream_for(Layout.of(reference, primary, dtype))
        if x.ndim == d.ndim == 1 and x.dtype == d.dtype == dtype and x.flags.carray and d.flags.carray:
            stream.form = form
            return stream, x[None, None], d[None]
        rows, references = time_last(reference, dtype), stream.layout.references
        return stream, rows.reshape(len(rows) // references, references, len(reference)), time_last(primary, dtype)

    def _step_slowly(self, verb: int, name: str, value: ArrayLike) -> Any:
        """A step that follows another verb, or whose value is an array, or the first complex one, or at fault."""
        with self._alone():
            stream, values = self._stream_for_sample(verb, name, value)
            steps = stream.stepwise(self)
            result = steps.take_any(verb, values)
            self._stream, self._steps = stream, steps
        return result

    def _stream_for_sample(self, verb: int, name: str, value: ArrayLike) -> tuple[Stream[State], Array]:
        """The stream that this sample continues, in the precision that it has, and the sample for each channel."""
        sample = as_samples(name, value)
        require_usable(name, sample)
        if self._stream is None:
            layout = Layout.of_sample(np.shape(value), self._precision_for(sample))
        else:
            layout = self._stream.layout.admitting(sample)
        return self._stream_for(layout), layout.spread(name, sample, verb == PREDICT)

    def _precision_for(self, *signals: Array) -> np.dtype[Any]:
        """That of the signals, and complex if the weights are."""
        held = self._start if self._stream is None else np.empty(0, self._stream.layout.dtype)
        return np.result_type(*signals, np.complex64 if held is not None and np.iscomplexobj(held) else np.float32)

    def _stream_for(self, layout: Layout) -> Stream[State]:
        """The running stream, or else a new one that continues it, which the caller installs once all is well."""
        old = self._stream
        if old is None:
            stream = Stream(self, layout)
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
        stream = Stream(self, layout)
        stream.resume(self, old.progress.as_dict(), old.snapshot())
        return stream

    def _give(self, stream: Stream[State], weights: Array) -> None:
        self._write_weights(stream.state, stream.layout.take(weights))
        stream.progress.given = float(np.abs(weights).sum())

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
        stream = self._stream_for(self._stream.layout.admitting(weights))
        self._give(stream, weights)
        self._stream = stream

    def _require_restorable(self, settings: dict[str, Any]) -> None:
        """Raise unless `load` would make this very filter again from its name and these settings."""
        if "name" not in vars(type(self)):
            raise AdaptiveError("Its class needs a `name` of its own, by which `load` can find it.")
        try:
            twin = vars(type(self)(**settings))
        except TypeError as error:
            raise AdaptiveError("Its constructor must take its `settings`.") from error
        for name in vars(self).keys() - {"_start", "_stream", "_steps", "_lock", "_parameters"}:
            if name not in twin or not np.array_equal(np.array(vars(self)[name], object), twin[name]):
                raise AdaptiveError(f"Its {name} would be lost: a file holds only the settings and the filter's state.")

    def _require_sound(self, memory: dict[str, Array]) -> None:
        """Raise unless the stream, which was restored from this memory or saved to it, can be run."""
        if (stream := self._stream) is not None:
            soundness.require_alike(memory, stream.snapshot())
            soundness.require_in_range(memory, self._ranges())
            counts = stream.progress.as_dict()
            soundness.require_in_range(counts, dict.fromkeys(("loudest", "given"), (0, math.inf)))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_") or name == "weights" or not hasattr(self, "_parameters"):
            super().__setattr__(name, value)
        elif name in self._SIZES or name not in self.settings:
            raise AttributeError(f"{name} cannot be assigned: make a new {type(self).__name__}.")
        else:
            with self._alone():
                changed = type(self)(**{**self.settings, name: value})
                if self._stream is not None:
                    self._stream.configure(changed)
                self._parameters = changed._parameters
                super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        with self._alone():
            saved: dict[str, Any] = {"settings": self.settings, "start": self._start, "stream": None, "memory": {}}
            if (stream := self._stream) is not None:
                saved["stream"] = {**stream.layout.as_dict(), "progress": stream.progress.as_dict()}
                saved["memory"] = stream.snapshot()
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, **saved["settings"], weights=saved["start"])
        if (stream := saved["stream"]) is not None:
            self._stream = Stream(self, Layout.from_dict(stream))
            self._stream.resume(self, stream["progress"], saved["memory"])

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.settings.items() if np.ndim(value) == 0 and name != "taps")
        return f"{type(self).__name__}({', '.join([str(self.taps), *shown])})"
