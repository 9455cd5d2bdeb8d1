"""The verbs that every filter has."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..kernels.one_sample import ADAPT, ADAPT_TO_ERROR, PREDICT
from ..kernels.signals import Signals, peak_powers
from ..samples import MAX_POWER, as_samples, require_equal_lengths, require_usable
from . import soundness, storage
from .algorithm import State
from .layout import Layout, time_last
from .stateful import Stateful
from .stepper import ONE_OF_TWO, Stepper
from .stream import Stream

_as_signals = functools.partial(tuple.__new__, Signals)  # its own constructor would slow a short call


@dataclass(slots=True)
class Result:
    """What a call to `process` gives. estimate + error == d."""

    estimate: Array
    error: Array  # in a canceller, the cleaned signal
    history: Array | None = None  # [snapshots, *weights.shape], if asked for


@dataclass(eq=False, repr=False)
class Filter(Stateful[State]):
    """A streaming adaptive filter.

    The first call fixes the number of channels and references, until `reset`. Settings that do not size the
    filter, such as `mu`, may be assigned between calls. Calls from several threads take turns.

    Args:
        taps: The length of the delay line.
        weights: The weights to start from. Zeros by default.
    """

    latency: ClassVar[int] = 0  # samples: every output belongs to the input at its index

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
            snapshots = stream.process(self, _as_signals((references, primary, y, e)), bool(adapt), history, peaks)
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
        if steps is not None and type(x) in steps.plain_inputs and (y := steps.take(PREDICT, x)) == y:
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
        if steps is not None and type(value) in steps.plain_outputs and (e := steps.take(verb, value)) == e:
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
                soundness.require_restorable(self, storage.as_stored(saved["settings"]))
                soundness.require_sound(self, saved["memory"])
            except AdaptiveError as error:
                raise AdaptiveError(f"Cannot save this {type(self).__name__} to {path}. {error}") from error
        storage.write(path, self.name, saved)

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
        with self._lock:
            if self._steps is not None and self._steps.fits(verb, value):
                return self._steps.take_any(verb, np.asarray(value))
            self._shut_steps()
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
