"""Convolution with a long filter, cut into partitions of one block each (overlap-save; Soo and Pang's MDF).

With X[k] the spectrum of the two blocks of input that ended k blocks ago, and W[k] that of partition k's taps:

    y = last half of ifft(sum over k of W[k] * X[k]),        E = fft(a block of zeros, then d - y)

A spectrum is a row of real parts followed by a row of imaginary parts. The rules that adapt W are elsewhere.
"""

from typing import NamedTuple

from ..compiler.jit import inline, subroutine
from ..compiler.runs import clear
from ..compiler.simd import Pointer, Vector, fma, lanes, like, load, pointer, store, zeros
from . import fft

MIN_BLOCK = fft.MIN_SIZE // 2
_NOISE_WEIGHT = 0.2  # of one block in the recent error power: quick enough to follow a syllable


class Transform(NamedTuple):
    """What it takes to go between two blocks of samples and their spectrum."""

    plan: Pointer
    frame: Pointer  # two blocks of scratch
    block: int
    bins: int  # padded: the length of a row


class Spectra(NamedTuple):
    """For each reference, a ring of spectra of which `partitions` are in use, from slot `start` on."""

    first: Pointer
    references: int
    partitions: int
    slots: int
    start: int
    bins: int


@inline
def spectrum(spectra: Spectra, reference: int, partition: int) -> Pointer:
    """The address of one spectrum."""
    slot = spectra.start + partition
    slot -= spectra.slots if slot >= spectra.slots else 0
    return pointer(spectra.first, (reference * spectra.slots + slot) * 2 * spectra.bins)


@inline
def load_bins(values: Pointer, bins: int, k: int) -> tuple[Vector, Vector]:
    """A register of a spectrum's real parts from bin k on, and one of its imaginary parts."""
    return load(values, k, zeros(values, 1)), load(values, bins + k, zeros(values, 1))


@inline
def store_bins(values: Pointer, bins: int, k: int, real: Vector, imaginary: Vector) -> None:
    """The inverse of `load_bins`."""
    store(values, k, real)
    store(values, bins + k, imaginary)


@inline
def power_at(values: Pointer, bins: int, k: int) -> Vector:
    """A register of a spectrum's powers from bin k on."""
    real, imaginary = load_bins(values, bins, k)
    return fma(real, real, imaginary * imaginary)


@inline
def to_spectrum(transform: Transform, samples: Pointer, out: Pointer) -> None:
    """The spectrum of two blocks of samples."""
    fft.forward(transform.plan, samples, out, pointer(out, transform.bins))


@inline
def to_frame(transform: Transform, values: Pointer) -> None:
    """Leave the two blocks of samples of a spectrum in the transform's frame."""
    fft.inverse(transform.plan, values, pointer(values, transform.bins), transform.frame)


@subroutine
def convolve(transform: Transform, weights: Spectra, inputs: Spectra, scratch: Pointer) -> Pointer:
    """The filter's output for the newest block, valid until the next transform. `scratch` holds a spectrum."""
    bins = transform.bins
    clear(scratch, 2 * bins)
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            w, x = spectrum(weights, reference, partition), spectrum(inputs, reference, partition)
            for k in range(0, bins, lanes(zeros(w, 1))):
                w_real, w_imaginary = load_bins(w, bins, k)
                x_real, x_imaginary = load_bins(x, bins, k)
                real, imaginary = load_bins(scratch, bins, k)
                real = fma(w_real, x_real, real) - w_imaginary * x_imaginary
                imaginary = fma(w_real, x_imaginary, fma(w_imaginary, x_real, imaginary))
                store_bins(scratch, bins, k, real, imaginary)
    to_frame(transform, scratch)
    return pointer(transform.frame, transform.block)


@subroutine
def error_spectrum(transform: Transform, error: Pointer, out: Pointer) -> None:
    """E, from one block of errors."""
    for i in range(transform.block):
        transform.frame[i], transform.frame[transform.block + i] = 0, error[i]
    to_spectrum(transform, transform.frame, out)


@subroutine
def spread_leakage(transform: Transform, powers: Pointer, windows: int) -> None:
    """Spread a row of powers over the bins as cutting a frame to one block does, so many times over.

    Each cut convolves them with Fejér's kernel: half stays, and 2 / (pi j)^2 goes j bins away, for odd j.
    The row after `powers` is scratch.
    """
    block, frame = transform.block, transform.frame
    clear(pointer(powers, transform.bins), transform.bins)
    to_frame(transform, powers)
    slope = like(powers[0], 1 / block)
    for _ in range(windows):
        for lag in range(2 * block):
            frame[lag] *= slope * like(slope, abs(lag - block))
    to_spectrum(transform, frame, powers)


@inline
def renew_noise(noise: Pointer, error: Pointer, bins: int, k: int) -> Vector:
    """Take E into a register of its recent power, and return that."""
    old = load(noise, k, zeros(noise, 1))
    power = old + _NOISE_WEIGHT * (power_at(error, bins, k) - old)
    store(noise, k, power)
    return power


@inline
def correlation_at(x: Pointer, error: Pointer, bins: int, k: int) -> tuple[Vector, Vector]:
    """A register of conj(X) * E: the direction in which a partition's weights lower the error."""
    x_real, x_imaginary = load_bins(x, bins, k)
    e_real, e_imaginary = load_bins(error, bins, k)
    return fma(x_real, e_real, x_imaginary * e_imaginary), x_real * e_imaginary - x_imaginary * e_real


@subroutine
def constrain(transform: Transform, weights: Spectra, taps: int, partition: int) -> None:
    """Zero what updates have left beyond a partition's own taps, where it would wrap around the block."""
    kept = min(transform.block, taps - partition * transform.block)
    for reference in range(weights.references):
        w = spectrum(weights, reference, partition)
        to_frame(transform, w)
        clear(pointer(transform.frame, kept), 2 * transform.block - kept)
        to_spectrum(transform, transform.frame, w)


@inline
def constrain_in_turn(transform: Transform, weights: Spectra, taps: int, blocks: int, count: int) -> None:
    """Constrain the first partition and `count` of the others, which take turns as the `blocks` go by.

    Only the first sees the newest samples, so only it could wrap the future into the present. What the others
    gather between their turns slows convergence a little, and waiting saves most of the transforms.
    """
    constrain(transform, weights, taps, 0)
    others = weights.partitions - 1
    for turn in range(min(count, others)):
        constrain(transform, weights, taps, 1 + (blocks * count + turn) % others)
