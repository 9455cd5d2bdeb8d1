"""Fourier transforms inside kernels, for sizes that are powers of two.

Spectra are split into real and imaginary rows, the form in which loops over bins vectorise. Scaling is NumPy's.
A real signal has size / 2 + 1 bins and a complex one `size`. This is Stockham's radix-4 algorithm; it is here
because the libraries that numba can call do not vectorise a single transform (benchmarks/family.py).
"""

import functools

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import WIDEST_REGISTER, Array, aligned_zeros, round_up
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.simd import (
    Pointer,
    Vector,
    every_other,
    floats,
    interleave,
    lanes,
    like,
    load,
    parts,
    pointer,
    reverse,
    store,
    zeros,
)

MIN_SIZE = 128  # a quarter of the half-size transform must fill the widest register


def padded_bins(size: int, dtype: DTypeLike) -> int:
    """The length to give each row of a spectrum: its bins, and zeros to the end of a register."""
    return size if np.dtype(dtype).kind == "c" else round_up(size // 2 + 1, WIDEST_REGISTER)


def new_plans(count: int, size: int, dtype: DTypeLike) -> Array:
    """[count, ...]: plans for signals of this size and type. A plan holds scratch, so each thread needs its own.

    Its layout is: the number of complex points, four rows of scratch, the turns that separate a real signal's
    even and odd samples, and the twiddles of each stage.
    """
    points = size if np.dtype(dtype).kind == "c" else size // 2
    separating = np.exp(-1j * np.pi * np.arange(points) / points)
    rows = [
        np.full(WIDEST_REGISTER, points),
        np.zeros(4 * (points + WIDEST_REGISTER)),
        separating.real,
        separating.imag,
    ]
    for stride in 4 ** np.arange((points.bit_length() - 1) // 2):
        turn = np.exp(-2j * np.pi * (np.arange(points // 4) // stride * stride) / points)
        rows += [part for power in (turn, turn**2, turn**3) for part in (power.real, power.imag)]
    plan = np.concatenate(rows)
    plans = aligned_zeros((count, len(plan)), np.empty(0, dtype).real.dtype)
    plans[:] = plan
    return plans


def periodograms(rows: Array, window: Array, size: int) -> Array:
    """[rows, size / 2 + 1] in float32: |FFT|^2 of each real row, windowed and padded with zeros."""
    powers, plan = np.empty((len(rows), size // 2 + 1), np.float32), _plan_of(max(size, MIN_SIZE)).copy()
    scratch = np.zeros(3 * max(size, MIN_SIZE), np.float32)
    _periodograms(plan, np.array(rows, np.float32, order="C"), window.astype(np.float32, copy=False), scratch, powers)
    return powers


@functools.lru_cache(maxsize=16)
def _plan_of(size: int) -> Array:
    return new_plans(1, size, np.float32)


@kernel
def _periodograms(plan: Array, rows: Array, window: Array, scratch: Array, powers: Array) -> None:
    size = len(scratch) // 3
    frame, real, imaginary = pointer(scratch, 0), pointer(scratch, size), pointer(scratch, 2 * size)
    step = size // (2 * (powers.shape[1] - 1))  # a size below the least is every so many bins of that one
    for row in range(len(rows)):
        for i in range(len(window)):
            frame[i] = rows[row, i] * window[i]
        forward(pointer(plan, 0), frame, real, imaginary)
        for k in range(powers.shape[1]):
            powers[row, k] = real[k * step] ** 2 + imaginary[k * step] ** 2


@subroutine
def forward(plan: Pointer, signal: Pointer, real: Pointer, imaginary: Pointer) -> None:
    """The spectrum of a signal, which is left as it was."""
    points, v, samples = int(plan[0]), zeros(plan, 1), floats(signal)
    z_real, z_imaginary = _scratch(plan, 0), _scratch(plan, 1)
    for k in range(0, points, lanes(v)):
        low, high = load(samples, 2 * k, v), load(samples, 2 * k + lanes(v), v)
        store(z_real, k, every_other(low, high, 0))
        store(z_imaginary, k, every_other(low, high, 1))
    z_real, z_imaginary = _transform(plan)
    if parts(signal) == 2:
        for k in range(0, points, lanes(v)):
            store(real, k, load(z_real, k, v))
            store(imaginary, k, load(z_imaginary, k, v))
        return
    z_real[points], z_imaginary[points] = z_real[0], z_imaginary[0]
    for k in range(0, points, lanes(v)):
        x_real, x_imaginary = _separate(plan, z_real, z_imaginary, k, 1.0)
        store(real, k, x_real)
        store(imaginary, k, x_imaginary)
    real[points], imaginary[points] = z_real[0] - z_imaginary[0], 0


@subroutine
def inverse(plan: Pointer, real: Pointer, imaginary: Pointer, signal: Pointer) -> None:
    """The signal of a spectrum, which is left as it was."""
    points, v, samples = int(plan[0]), zeros(plan, 1), floats(signal)
    # Exchanging real and imaginary parts, before and after, turns a forward transform into an inverse one.
    z_imaginary, z_real = _scratch(plan, 0), _scratch(plan, 1)
    for k in range(0, points, lanes(v)):
        if parts(signal) == 2:
            x_real, x_imaginary = load(real, k, v), load(imaginary, k, v)
        else:
            x_real, x_imaginary = _separate(plan, real, imaginary, k, -1.0)
        store(z_real, k, x_real)
        store(z_imaginary, k, x_imaginary)
    if parts(signal) == 1:  # the first and last bins of a real signal have no imaginary part
        z_real[0], z_imaginary[0] = (real[0] + real[points]) / 2, (real[0] - real[points]) / 2
    z_imaginary, z_real = _transform(plan)
    scale = like(plan[0], 1 / points)
    for k in range(0, points, lanes(v)):
        store(samples, 2 * k, scale * interleave(load(z_real, k, v), load(z_imaginary, k, v), 1))


@inline
def _scratch(plan: Pointer, row: int) -> Pointer:
    return pointer(plan, WIDEST_REGISTER + row * (int(plan[0]) + WIDEST_REGISTER))


@inline
def _separate(plan: Pointer, real: Pointer, imaginary: Pointer, k: int, direction: float) -> tuple[Vector, Vector]:
    """Between the spectrum X of a real signal and the spectrum Z of its even + i * odd samples:

    X[k] = (Z[k] + conj(Z[-k])) / 2 - i * turn[k] * (Z[k] - conj(Z[-k])) / 2, and back with i and turn conjugated.
    """
    points, v, turns = int(plan[0]), zeros(plan, 1), _scratch(plan, 4)
    mirror = points - k - lanes(v) + 1
    a_real, a_imaginary = load(real, k, v), load(imaginary, k, v)
    b_real, b_imaginary = reverse(load(real, mirror, v)), reverse(load(imaginary, mirror, v))
    cosine, sine = direction * load(turns, k, v), load(turns, points + k, v)
    odd_real, odd_imaginary = a_real - b_real, a_imaginary + b_imaginary
    return (
        0.5 * (a_real + b_real + sine * odd_real + cosine * odd_imaginary),
        0.5 * (a_imaginary - b_imaginary + sine * odd_imaginary - cosine * odd_real),
    )


@subroutine
def _transform(plan: Pointer) -> tuple[Pointer, Pointer]:
    """The complex transform of scratch rows 0 and 1. Returns the rows that hold the result."""
    points, v = int(plan[0]), zeros(plan, 1)
    source, target = (_scratch(plan, 0), _scratch(plan, 1)), (_scratch(plan, 2), _scratch(plan, 3))
    twiddles, quarter, stride = pointer(_scratch(plan, 4), 2 * points), points // 4, 1
    while stride <= quarter:
        for i in range(0, quarter, lanes(v)):
            reals, imaginaries = _butterfly(pointer(source[0], i), pointer(source[1], i), pointer(twiddles, i), quarter)
            _scatter(target[0], i, stride, reals)
            _scatter(target[1], i, stride, imaginaries)
        source, target, twiddles, stride = target, source, pointer(twiddles, 6 * quarter), 4 * stride
    if stride < points:  # an odd power of two ends on a radix-2 stage
        for row in source:
            for i in range(0, stride, lanes(v)):
                a, b = load(row, i, v), load(row, i + stride, v)
                store(row, i, a + b)
                store(row, i + stride, a - b)
    return source


@inline
def _butterfly(real: Pointer, imaginary: Pointer, twiddles: Pointer, quarter: int) -> tuple[Vector, Vector]:
    """Four-point transforms of samples a quarter apart, turned by their twiddles."""
    sum_r, difference_r, outer_sum_r, outer_difference_r = _pairs(real, quarter)
    sum_i, difference_i, outer_sum_i, outer_difference_i = _pairs(imaginary, quarter)
    r1, i1 = _turn(difference_r + outer_difference_i, difference_i - outer_difference_r, twiddles, 0, quarter)
    r2, i2 = _turn(sum_r - outer_sum_r, sum_i - outer_sum_i, twiddles, 2 * quarter, quarter)
    r3, i3 = _turn(difference_r - outer_difference_i, difference_i + outer_difference_r, twiddles, 4 * quarter, quarter)
    return (sum_r + outer_sum_r, r1, r2, r3), (sum_i + outer_sum_i, i1, i2, i3)


@inline
def _pairs(row: Pointer, quarter: int) -> tuple[Vector, Vector, Vector, Vector]:
    v = zeros(row, 1)
    a, b, c, d = load(row, 0, v), load(row, quarter, v), load(row, 2 * quarter, v), load(row, 3 * quarter, v)
    return a + c, a - c, b + d, b - d


@inline
def _turn(real: Vector, imaginary: Vector, twiddles: Pointer, offset: int, quarter: int) -> tuple[Vector, Vector]:
    cosine, sine = load(twiddles, offset, real), load(twiddles, offset + quarter, real)
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@inline
def _scatter(row: Pointer, i: int, stride: int, outputs: Vector) -> None:
    """Write a butterfly's outputs in runs of `stride`, which is what leaves the result in order."""
    a, b, c, d = outputs
    if stride >= lanes(a):
        start = 4 * i - 3 * (i & (stride - 1))
        store(row, start, a)
        store(row, start + stride, b)
        store(row, start + 2 * stride, c)
        store(row, start + 3 * stride, d)
    elif stride == 1:
        store(row, 4 * i, interleave(interleave(a, c, 1), interleave(b, d, 1), 1))
    else:
        store(row, 4 * i, interleave(interleave(a, c, 4), interleave(b, d, 4), 4))
