"""Learning rules that differ from LMS only in what they make of the error before it drives the update."""

from typing import Any

import numpy as np

from ..compiler.jit import inline
from ..compiler.scalars import magnitude, power_of, sign

LINEAR, SIGN, FOURTH, SCALED_SIGN, SCALED_FOURTH, HUBER, VARIABLE = range(7)

SCALES = np.dtype([("error", "f8"), ("primary", "f8")])  # running means of |e| and |d|
_AVERAGING = 1 / 64  # weight of one sample in the scales
_OUTLIER = 3.0  # an error counts for at most this many scales: 2.4 standard deviations of Gaussian noise
_LEAST_STEP = 0.05  # of mu, for the variable step: enough to keep tracking
_FULL_STEP_ERROR = 0.25  # the variable step is whole while the error is this share of the primary or more


@inline
def drive(rule: int, scales: Any, e: complex, d: complex) -> complex:
    """What stands for the error in the update."""
    if rule == SIGN:
        return sign(e)
    if rule == FOURTH:
        return e * power_of(e)
    size = magnitude(e)
    scales.error = scales.error or size
    limit: float = _OUTLIER * scales.error
    scales.error += _AVERAGING * (min(size, limit) - scales.error)
    if size == 0:
        return e
    if rule == SCALED_SIGN:
        return e * (limit / _OUTLIER / size)
    if rule == SCALED_FOURTH:
        return e * min(1.0, (size / limit) ** 2)
    if rule == HUBER:
        return e * min(1.0, limit / size)
    scales.primary += _AVERAGING * (magnitude(d) - scales.primary)
    return e * max(_LEAST_STEP, scales.error / max(scales.error, _FULL_STEP_ERROR * scales.primary))
