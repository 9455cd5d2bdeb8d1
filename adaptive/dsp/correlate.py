"""Sliding dot products held in registers: the arithmetic that dominates a time-domain filter."""

from ..compiler.jit import inline
from ..compiler.simd import (
    REGISTER_BYTES,
    Pointer,
    Vector,
    conj,
    fma,
    head,
    inner,
    lanes,
    load,
    pointer,
    slide,
    store,
    total,
    zeros,
    zeros_like,
)

PADDING = 32  # coefficients are padded with zeros to a multiple of this: two of the widest registers
OVERREAD = 256  # samples past a signal's end that these loops may read; they must exist and be finite
_SWEEP = 1024  # coefficients swept together, few enough to stay in the L1 cache
_WIDE = 8 if REGISTER_BYTES == 64 else 4  # registers of output at once: a quarter of those the core has


@inline
def correlate(coefficients: Pointer, count: int, signal: Pointer, sums: Vector) -> Vector:
    """sums[i] + sum over k < count of coefficients[k] * signal[k + i].

    The coefficients must be zero from `count` to the next multiple of PADDING. Those a register apart
    are taken in turn, so that each loaded register of signal serves every register of the sums.
    """
    register = zeros(signal, 1)
    width, ahead = lanes(register), lanes(sums)
    other = zeros_like(sums)  # a second set hides the latency of the first
    for start in range(0, count, _SWEEP):
        pairs = (min(count - start, _SWEEP) + 2 * width - 1) // (2 * width)
        for phase in range(width):
            factors, samples = pointer(coefficients, start + phase), pointer(signal, start + phase)
            window = load(samples, 0, sums)
            for pair in range(pairs):
                k = 2 * width * pair
                sums = fma(factors[k], window, sums)
                window = slide(window, load(samples, k + ahead, register))
                other = fma(factors[k + width], window, other)
                window = slide(window, load(samples, k + width + ahead, register))
    return sums + other


@inline
def add_correlation(out: Pointer, size: int, coefficients: Pointer, count: int, signal: Pointer) -> None:
    """out[i] += sum over k < count of coefficients[k] * signal[k + i], for i < size. `out` is padded too."""
    wide, narrow = zeros(out, _WIDE), zeros(out, 2)
    done = size - size % lanes(wide)
    for i in range(0, done, lanes(wide)):
        store(out, i, correlate(coefficients, count, pointer(signal, i), load(out, i, wide)))
    for i in range(done, size, lanes(narrow)):
        added = correlate(coefficients, count, pointer(signal, i), narrow)
        store(out, i, load(out, i, narrow) + head(added, size - i))


@inline
def scale(values: Pointer, size: int, factor: float) -> None:
    """values *= factor, through their padding."""
    register = zeros(values, 1)
    for i in range(0, size, lanes(register)):
        store(values, i, factor * load(values, i, register))


@inline
def dot(first: Pointer, second: Pointer, size: int, conjugate: bool = False) -> complex:
    """The sum over k < size of first[k] * second[k], or of first[k] * conj(second[k])."""
    wide, narrow = zeros(first, 4), zeros(first, 1)
    done = size - size % lanes(wide)
    for k in range(0, done, lanes(wide)):
        many = load(second, k, wide)
        wide = fma(load(first, k, wide), conj(many) if conjugate else many, wide)
    for k in range(done, size, lanes(narrow)):
        few = load(second, k, narrow)
        narrow = fma(head(load(first, k, narrow), size - k), conj(few) if conjugate else few, narrow)
    result: complex = total(wide) + total(narrow)
    return result


@inline
def energy(values: Pointer, size: int) -> float:
    """The sum over k < size of |values[k]|^2."""
    wide = zeros(values, 4)
    powers = inner(wide, wide)
    for k in range(0, size, lanes(wide)):
        part = head(load(values, k, wide), size - k)
        powers = powers + inner(part, part)
    result: float = total(powers)
    return result


@inline
def add_conjugate(out: Pointer, gain: complex, values: Pointer, size: int) -> None:
    """out[k] += gain * conj(values[k]), for k < size. `out` is padded."""
    register = zeros(out, 1)
    done = size - size % lanes(register)
    for k in range(0, done, lanes(register)):
        store(out, k, fma(gain, conj(load(values, k, register)), load(out, k, register)))
    if done < size:
        store(out, done, fma(gain, conj(head(load(values, done, register), size - done)), load(out, done, register)))


@inline
def add_scaled(out: Pointer, gain: complex, values: Pointer, size: int) -> None:
    """out += gain * values, through their padding."""
    register = zeros(out, 1)
    for k in range(0, size, lanes(register)):
        store(out, k, fma(gain, load(values, k, register), load(out, k, register)))
