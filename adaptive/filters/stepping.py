"""A stream, one sample at a time.

Taking the filter's lock would be a quarter of a step's cost. A step keeps the GIL instead, so no other can overlap
it, and does nothing unless a gate is open, which whoever takes the lock shuts.
"""

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any

import numba
import numpy as np

from ..compiler.addresses import pack, table_type, wide_type
from ..compiler.arrays import Array
from ..compiler.jit import bind, callback
from ..kernels.one_sample import PREDICT, Table, enter
from ..kernels.signals import Signals
from ..samples import MAX_POWER
from .layout import Layout
from .stepper import Stepper, raise_for

_REAL = frozenset({float, int, np.float32, np.float64, np.int16, np.int32, np.int64})
_COMPLEX = _REAL | {complex, np.complex64, np.complex128}


class Steps:
    """A stream's sample that waits between `predict` and `adapt`, and the compiled way to both."""

    take: Callable[[int, Any], Any]  # (verb, value), once `take_any` has run. NaN if it did not succeed

    def __init__(self, function: Callable[..., Any], layout: Layout, state: Any, parameters: Any, progress: Any):
        self._function, self._layout, self._is_complex = function, layout, layout.dtype.kind == "c"
        x = np.zeros((layout.channels, layout.references, 1), layout.dtype)
        self.sample = Signals(x, *np.zeros((3, layout.channels, 1), layout.dtype))
        record = np.frombuffer(progress, np.dtype(type(progress)))
        self._contents = Table(state, parameters, self.sample, np.zeros(x.size, layout.dtype), record, MAX_POWER)
        self._table = pack(self._contents)
        self._gate = np.array([0, self._table.ctypes.data], np.int64)  # as `enter` reads it
        self.plain_inputs: frozenset[type] = frozenset()  # the types of x that may go straight to `take`
        self.plain_outputs: frozenset[type] = frozenset()  # and of d or the error

    def configure(self, parameters: Any) -> None:
        self._table[:] = pack(self._contents._replace(parameters=parameters))

    def shut(self) -> None:
        """Make `take` do nothing, until the next `take_any`."""
        self._gate[0] = 0

    def fits(self, verb: int, value: object) -> bool:
        """Whether the value is an array that `take_any` can have as it is."""
        channel_axis, reference_axis, dtype = self._layout
        shape = channel_axis + reference_axis if verb == PREDICT else channel_axis
        return type(value) is np.ndarray and value.shape == shape and value.dtype == dtype

    def take_any(self, verb: int, values: Array) -> Any:
        """One step, under the filter's lock. Returns a number, or one for each channel."""
        if not hasattr(self, "take"):
            self._compile()
        given, self._gate[0] = self._contents.given, self._address
        given[: values.size] = values.ravel()
        first = self.take(verb, given[0])
        if first != first:
            self.shut()
            raise_for(self._contents.progress["fault"][0])
        results = self.sample.d if verb == PREDICT else self.sample.e
        return results[:, 0].copy() if self._layout.channel_axis else first

    def stepper(self) -> Stepper:
        """The stream as compiled code takes it."""
        given, inputs = self._contents.given, self._layout.references
        return Stepper(self._address, self._table.ctypes.data, given, inputs, self._contents.progress, np.ones(1, bool))

    @functools.cached_property
    def _address(self) -> int:
        sample = wide_type(self._is_complex)
        return int(callback(self._function, sample(sample, numba.intp, table_type(self._contents))).address)

    def _compile(self) -> None:
        entry = bind(enter, 0, PREDICT, 0j if self._is_complex else 0.0)
        take = MethodType(entry, self._gate.ctypes.data)  # quicker than a partial
        self.take = (lambda verb, value: take(verb, complex(value))) if self._is_complex else take
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        if has_gil and not self._layout.channel_axis:
            self.plain_outputs = _COMPLEX if self._is_complex else _REAL
            self.plain_inputs = self.plain_outputs if self._layout.references == 1 else frozenset()
