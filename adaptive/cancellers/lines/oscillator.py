"""The harmonics of one fundamental over one block: synthesis from their amplitudes, and correlation with them.

A table holds only SPAN samples of each harmonic, so it stays in the cache at any rate. Longer blocks reuse it,
turned by the phase at which each span starts.
"""

import math

import numpy as np

from ...compiler.arrays import Array
from ...compiler.fields import LANES, get, put
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Pointer, Vector, conj, fma, greatest, inner, load, store, zeros_like
from .records import PHASOR, Record, record

SPAN = 32
PARTS = 3  # of a block. Each is a period of the mains, over which its harmonics are orthogonal.

OSCILLATOR = record(
    waves=(np.complex64, (SPAN, LANES)),  # exp(j h omega n)
    cosines=(np.float32, (LANES, SPAN)),  # the same, along time
    sines=(np.float32, (LANES, SPAN)),
    start=PHASOR,  # at the block's first sample
    per_sample=PHASOR,
    per_span=PHASOR,
    per_part=PHASOR,
    correction=PHASOR,  # from the phase that was used to the one that is now believed
    scratch=PHASOR,
)


@inline
def _phasor(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@subroutine
def tune(oscillators: Array, centre: float, omega: float, part: int) -> None:
    """Set the fundamental's phase at the middle of the block, and its radians per sample."""
    first = _phasor(centre - omega * (PARTS * part - 1) / 2)
    sample, span, period = _phasor(omega), _phasor(omega * SPAN), _phasor(omega * part)
    start = per_sample = per_span = per_part = 1 + 0j
    for index in range(len(oscillators)):
        oscillator = oscillators[index]
        for h in range(LANES):
            start, per_sample = start * first, per_sample * sample
            per_span, per_part = per_span * span, per_part * period
            oscillator.start[h], oscillator.per_sample[h] = start, per_sample
            oscillator.per_span[h], oscillator.per_part[h] = per_span, per_part
        _tabulate(oscillator, min(SPAN, PARTS * part))


@inline
def _tabulate(oscillator: Record, count: int) -> None:
    turn = get(oscillator.per_sample)
    wave = zeros_like(turn) + 1.0
    for n in range(count):
        put(wave, oscillator.waves, n)
        wave = wave * turn
    for h in range(LANES):
        for n in range(count):
            oscillator.cosines[h, n], oscillator.sines[h, n] = oscillator.waves[n, h].real, oscillator.waves[n, h].imag


@subroutine
def set_correction(oscillators: Array, angle: float) -> None:
    """Prepare to restate amplitudes against a fundamental that is `angle` further on."""
    turn, correction = _phasor(-angle), 1 + 0j
    for index in range(len(oscillators)):
        for h in range(LANES):
            correction *= turn
            oscillators[index].correction[h] = correction


@subroutine
def synthesise(oscillator: Record, amplitudes: Vector, unit: float, hum: Pointer, block: int) -> None:
    """hum[n] += unit * sum over h of Re(amplitudes[h] * exp(j h phase(n))). `hum` has room for whole spans."""
    if greatest(inner(amplitudes, amplitudes)) == 0:
        return
    amplitudes = amplitudes * get(oscillator.start) * unit
    for n in range(0, block, SPAN):
        put(conj(amplitudes), oscillator.scratch)
        in_phase = load(hum, n, get(oscillator.cosines, 0))
        quadrature = zeros_like(in_phase)
        for h in range(LANES):
            in_phase = fma(oscillator.scratch[h].real, get(oscillator.cosines, h), in_phase)
            quadrature = fma(oscillator.scratch[h].imag, get(oscillator.sines, h), quadrature)
        store(hum, n, in_phase + quadrature)
        amplitudes = amplitudes * get(oscillator.per_span)


@inline
def correlate(oscillator: Record, signal: Pointer, part: int) -> tuple[Vector, Vector, Vector]:
    """The sum of signal[n] * exp(-j h phase(n)) over each of the block's three parts."""
    turn, per_part = get(oscillator.start), get(oscillator.per_part)
    early = middle = late = zeros_like(turn)
    for first in range(0, part, SPAN):
        a = b = c = zeros_like(turn)
        for n in range(min(SPAN, part - first)):
            wave = get(oscillator.waves, n)
            a = fma(signal[first + n], wave, a)
            b = fma(signal[first + n + part], wave, b)
            c = fma(signal[first + n + 2 * part], wave, c)
        early, middle, late = fma(turn, a, early), fma(turn, b, middle), fma(turn, c, late)
        turn = turn * get(oscillator.per_span)
    return conj(early), conj(middle * per_part), conj(late * per_part * per_part)
