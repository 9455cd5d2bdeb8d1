"""Learning rules that differ from LMS only in what they make of the error before it drives the update.

    w += step * rule(e, |u|^2, d, scales) * conj(u)

Each is compiled alone, in double precision, and the kernel calls it by its address. So a rule costs a moment to
compile where a kernel costs seconds. `scales` is the channel's record, for a rule that remembers.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..compiler.jit import inline, inline_as_written
from ..compiler.scalars import magnitude, power_of

Rule = Callable[[complex, float, complex, Any], complex]

SCALES = np.dtype([("error", "f8"), ("primary", "f8")])  # running means of |e| and |d|
_AVERAGING = 1 / 64  # weight of one sample in the scales
_OUTLIER = 3.0  # an error counts for at most this many scales: 2.4 standard deviations of Gaussian noise
_LEAST_STEP = 0.05  # of mu, for the variable step: enough to keep tracking
_FULL_STEP_ERROR = 0.25  # the variable step is whole while the error is this share of the primary or more


def sign_error(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The gradient of |e|."""
    return _resized(e, 1.0)


def fourth(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The gradient of |e|^4 / 4."""
    return e * power_of(e)


def scaled_sign_error(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The sign, at the error's running size."""
    return _resized(e, _track(scales, e)[1] / _OUTLIER)


def scaled_fourth(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The cube, in units of the limit, and linear beyond it."""
    limit = _OUTLIER * scales.error  # as it was, so that `_share` need not wait for it
    size = _track(scales, e)[0]
    share = _share(size, limit) if limit > 0 else 1 / _OUTLIER
    return e * share * share


def huber(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The error, cut to the limit."""
    size, limit = _track(scales, e)
    return _resized(e, min(size, limit))


def variable_step(e: complex, power: float, d: complex, scales: Any) -> complex:
    """The error, times a step that falls with its running share of the primary."""
    if _track(scales, e)[0] == 0:
        return e
    scales.primary += _AVERAGING * (magnitude(d) - scales.primary)
    return e * max(_LEAST_STEP, _share(scales.error, _FULL_STEP_ERROR * scales.primary))


@inline
def _resized(e: complex, size: float) -> complex:
    """sign(e) * size. The next sample waits for the rule, so a real error is spared the division."""
    return e if e == 0 else math.copysign(size, e.real) if e.imag == 0 else e * (size / magnitude(e))


@inline_as_written
def _share(part: float, whole: float) -> float:
    """part / whole, up to 1. The whole is known early, so its inverse is ready when the part comes."""
    return min(1.0, part * (1 / whole))


@inline
def _track(scales: Any, e: complex) -> tuple[float, float]:
    """Count an error into its running size. Returns |e|, and the limit beyond which it is an outlier."""
    size = magnitude(e)
    scales.error = scales.error or size
    limit = _OUTLIER * scales.error
    scales.error += _AVERAGING * (min(size, limit) - scales.error)
    return size, limit
