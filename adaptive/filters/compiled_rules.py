"""The address by which the LMS kernel calls a rule: one of `kernels.rules`, or the user's own."""

import functools
import inspect
import math
import pickle
import re
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba.extending import is_jitted

from ..compiler.addresses import wide_type
from ..compiler.jit import callback, require_jit
from ..errors import AdaptiveError
from ..kernels.rules import SCALES, Rule

_compiled: dict[object, Any] = {}  # users' rules, which must outlive every filter that holds an address


@functools.cache
def built_in(rule: Rule | None, is_complex: bool) -> int:
    """Zero for no rule, which is LMS."""
    return 0 if rule is None else int(callback(rule, _signature(is_complex)).address)


def custom(rule: Callable[[Any, float], Any], is_complex: bool) -> int:
    """A function of (error, power). It is not cached on disk: nothing tells when what it calls has changed."""
    require_jit()
    if not (isinstance(rule, FunctionType) or is_jitted(rule)):
        raise AdaptiveError(f"rule must be a function of (error, power), made by def or lambda, not {rule!r}.")
    key = _identity(rule), is_complex
    if key not in _compiled:
        try:
            _compiled[key] = numba.cfunc(_signature(is_complex))(_as_rule(rule))
        except Exception as error:  # numba lets through whatever its passes raise
            raise AdaptiveError(
                f"The rule {rule.__name__} cannot be compiled for {'complex' if is_complex else 'real'} samples "
                f"({_cause(error)}): it must take (error, power), return a number like the error, and use only "
                "arithmetic, math, NumPy and @njit functions."
            ) from error
    return int(_compiled[key].address)


def _signature(is_complex: bool) -> Any:
    sample = wide_type(is_complex)
    return sample(sample, numba.float64, sample, numba.from_dtype(SCALES))


def _as_rule(function: Any) -> Rule:
    compiled = function if is_jitted(function) else numba.njit(function, error_model="numpy", boundscheck=True)

    def rule(e: Any, power: float, d: Any, scales: Any) -> Any:
        if power <= 0:  # an empty delay line moves no weight, and the rule may divide by its power
            return 0.0
        try:
            return compiled(e, power)
        except Exception:  # it cannot pass through the kernel, but a NaN is reported
            return math.nan

    return rule


def _identity(function: Any) -> object:
    """Its code and the outside values that compiling would freeze, so that a changed value compiles anew."""
    if is_jitted(function):
        return function
    outside = inspect.getclosurevars(function)
    values = (*outside.nonlocals.values(), *outside.globals.values(), function.__defaults__)
    return function.__code__, *map(_frozen, values)


def _frozen(value: object) -> object:
    if callable(value) or inspect.ismodule(value):
        return value
    try:
        return pickle.dumps(value)
    except (pickle.PickleError, TypeError, AttributeError):
        return object()  # equal to nothing


def _cause(error: Exception) -> str:
    """The first line of numba's long message that says what is wrong."""
    lines = (line.strip(" :") for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines())
    return next((line for line in lines if line and not line.startswith("Failed in")), type(error).__name__)
