"""A filter inside the user's own `@njit` function.

The loop calls the filter by its address, so it compiles in a moment, and once for every algorithm.
"""

from typing import Any, NamedTuple

import numba
from numba import types
from numba.extending import models, overload_method, register_model, typeof_impl

from ..compiler.addresses import as_pointer, call, widen
from ..compiler.arrays import Array
from ..compiler.jit import inline
from ..compiler.simd import like
from ..errors import AdaptiveError, DivergenceError
from ..kernels.one_sample import ADAPT, ADAPT_TO_ERROR, BAD_SAMPLE, NO_ESTIMATE, PREDICT

ONE_OF_TWO = "adapt takes either the desired value or error=, one of the two."


class Stepper(NamedTuple):
    """A filter of one channel for the user's `@njit` function, in which it has `predict` and `adapt`."""

    function: int
    table: int
    given: Array
    references: int
    progress: Array
    is_open: Array  # its addresses are good only while the filter is held


class _StepperType(types.NamedTuple):  # type: ignore[misc]
    """So that no other named tuple gets the methods."""


register_model(_StepperType)(models.TupleModel)
typeof_impl.register(Stepper)(lambda stepper, _: _StepperType(tuple(map(numba.typeof, stepper)), Stepper))


def raise_for(fault: int) -> None:
    """Say why a step returned NaN."""
    if fault == BAD_SAMPLE:
        raise AdaptiveError("A sample is NaN, infinite or beyond 1e+15: remove or replace it.")
    if fault == NO_ESTIMATE:
        raise AdaptiveError("There is no estimate to learn from: call predict before each adapt.")
    raise DivergenceError("The filter diverged: reset it, and lower mu.")


_raise_compiled = inline(raise_for)


@inline
def _take(stepper: Stepper, verb: int, value: complex) -> Any:
    if not stepper.is_open[0]:
        raise AdaptiveError("A stepper works only inside the `with` block that made it.")
    result = call(stepper.function, like(widen(stepper.given[0]), value), verb, as_pointer(stepper.table))
    if result != result:
        _raise_compiled(stepper.progress[0].fault)
    return result


def _require_fit(stepper: Any, *values: Any) -> None:
    wanted, *found = (
        isinstance(getattr(kind, "dtype", kind), types.Complex)
        for kind in (stepper[Stepper._fields.index("given")], *values)
    )
    if any(found) and not wanted:
        raise AdaptiveError("This stepper is real: for complex samples, make it with stepper(0j).")


@overload_method(_StepperType, "predict", strict=False)  # type: ignore[untyped-decorator]
def _predict(stepper: Any, x: Any) -> Any:
    def from_number(stepper: Stepper, x: Any) -> Any:
        if stepper.references > 1:
            raise AdaptiveError("x must hold one sample for each reference.")
        return _take(stepper, PREDICT, x)

    def from_array(stepper: Stepper, x: Any) -> Any:
        if len(x) != stepper.references:
            raise AdaptiveError("x must hold one sample for each reference.")
        for r in range(len(x)):
            stepper.given[r] = x[r]
        return _take(stepper, PREDICT, x[0])

    _require_fit(stepper, x)
    return from_number if isinstance(x, types.Number) else from_array


@overload_method(_StepperType, "adapt", strict=False)  # type: ignore[untyped-decorator]
def _adapt(stepper: Any, d: Any = None, error: Any = None) -> Any:
    _require_fit(stepper, d, error)
    if isinstance(d, types.Number) == isinstance(error, types.Number):
        raise AdaptiveError(ONE_OF_TWO)
    if isinstance(d, types.Number):
        return lambda stepper, d=None, error=None: _take(stepper, ADAPT, d)
    return lambda stepper, d=None, error=None: _take(stepper, ADAPT_TO_ERROR, error)
