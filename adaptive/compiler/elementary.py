"""Logarithms and exponentials in float32 as plain arithmetic, so that the loops that use them vectorise."""

from typing import Any

import numpy as np

from .jit import inline

Single = Any  # a float32 inside compiled code
ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
TINY = np.float32(1e-36)  # keeps a power normal, and its logarithm finite
FAINTEST = np.float32(1e-30)  # a power whose inverse still leaves room for a factor
DB_PER_OCTAVE = 10 * np.log10(2)  # from log2 of a power to decibels

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF_BITS = int(np.float32(np.sqrt(0.5)).view(np.int32))
_LOG2_E = np.float32(np.log2(np.e))
_LOG_SERIES = tuple(np.float32(2 * _LOG2_E / power) for power in (1, 3, 5))
_EXP_SERIES = tuple(np.float32(np.log(2) ** power / factorial) for power, factorial in enumerate((1, 1, 2, 6, 24, 120)))
_EXPONENT_LIMIT = np.float32(126)


@inline
def log2(value: Single) -> Single:
    """For a positive normal number, within 1e-5. With m near 1: ln(m) = 2 atanh((m - 1) / (m + 1))."""
    bits: Any = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    z = (mantissa - ONE) / (mantissa + ONE)
    return np.float32(np.int32(exponent)) + z * (_LOG_SERIES[0] + z * z * (_LOG_SERIES[1] + z * z * _LOG_SERIES[2]))


@inline
def exp2(value: Single) -> Single:
    """Within 1e-5 of itself. It saturates instead of overflowing."""
    value = min(max(value, -_EXPONENT_LIMIT), _EXPONENT_LIMIT)
    whole = np.floor(value + HALF)
    x, c = value - whole, _EXP_SERIES
    scale = np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
    return scale * (c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * c[5])))))


@inline
def sigmoid(value: Single) -> Single:
    """1 / (1 + exp(-value))"""
    return ONE / (ONE + exp2(-_LOG2_E * value))


@inline
def tanh(value: Single) -> Single:
    """The hyperbolic tangent."""
    return TWO * sigmoid(TWO * value) - ONE
