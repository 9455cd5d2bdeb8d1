"""Arithmetic on one sample, real or complex alike."""

import math

from .jit import inline


@inline
def power_of(sample: complex) -> float:
    """|sample|^2."""
    return (sample * sample.conjugate()).real


@inline
def magnitude(sample: complex) -> float:
    """|sample|, without the cost of `hypot`."""
    return abs(sample.real) if sample.imag == 0 else math.sqrt(power_of(sample))


@inline
def sign(sample: complex) -> complex:
    """sample / |sample|, and zero for zero."""
    size = magnitude(sample)
    return sample / size if size > 0 else sample
