"""The inverse P of a correlation matrix, as recursive least squares keeps it: [size, size padded], in doubles."""

import math

from ..compiler.arrays import Array
from ..compiler.jit import inline
from ..compiler.simd import Pointer, conj, fma, lanes, load, parts, pointer, store, zeros
from ..dsp.correlate import scale

_HEADROOM = 4.0  # times its ceiling that an entry may reach, so that it is not brought back at every sample
_BEYOND_REPAIR = 1e12  # times its ceiling, where subtraction would leave only rounding


@inline
def project(inverse: Array, u: Pointer, z: Pointer) -> None:
    """z = P conj(u)"""
    size, stride = inverse.shape
    for k in range(0, size, lanes(zeros(z, 4))):
        column = zeros(z, 4)
        for i in range(size):
            column = fma(u[i], load(inverse, i * stride + k, column), column)
        store(z, k, conj(column))


@inline
def downdate(inverse: Array, z: Pointer, scaling: float, growth: float) -> None:
    """P <- growth * (P - scaling * z z^H), exactly Hermitian: any other part would grow unchecked."""
    (size, stride), v, entries = inverse.shape, zeros(z, 2), pointer(inverse, 0)
    scale(z, size, math.sqrt(scaling))
    for i in range(size):
        entry = -z[i]
        for k in range(0, size, lanes(v)):
            store(entries, i * stride + k, growth * fma(entry, conj(load(z, k, v)), load(entries, i * stride + k, v)))
    if parts(z) == 2:
        for i in range(size):
            entries[i * stride + i] = entries[i * stride + i].real
            for k in range(i):
                entries[k * stride + i] = entries[i * stride + k].conjugate()


@inline
def confine(inverse: Array, i: int, ceiling: float, z: Pointer) -> None:
    """Bring a diagonal entry that has grown back to its ceiling, by an imagined sample that confirms its weight."""
    entry = inverse[i, i].real
    if not 0 < entry < _BEYOND_REPAIR * ceiling:
        for k in range(len(inverse)):
            inverse[i, k] = inverse[k, i] = 0
        inverse[i, i] = ceiling
    elif entry > _HEADROOM * ceiling:
        for k in range(len(inverse)):
            z[k] = inverse[k, i]
        downdate(inverse, z, (1 - ceiling / entry) / entry, 1.0)
