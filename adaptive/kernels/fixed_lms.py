"""LMS in Q15, with the roundings and overflows of CMSIS-DSP's arm_lms_q15 and arm_lms_norm_q15:

    y = saturate(w . u >> (15 - post_shift))        the sum has 64 bits, and is cut to 32 after the shift
    e = wrap(d - y)
    g = e * mu >> 15                                if normalised, g = saturate(g / (energy + 5))
    w = saturate(w + (g * u >> 15))

Every shift rounds down. The energy is a running sum of x^2 >> 15 over the delay line, which saturates.
Samples and weights are whole numbers held as float32, so that this filter has the same state as the others.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.simd import Pointer, pointer
from ..compiler.simd_q15 import update_and_weigh
from .delay_line import row
from .one_sample import take_sample
from .signals import Signals, Span
from .transversal import Channel, Core, Shape, walk

ONE = 2**15
_LEAST_ENERGY = 5

TALLY = np.dtype([("energy", "i8"), ("overflows", "i8")])


class State(NamedTuple):
    core: Core
    tallies: Array


class Parameters(NamedTuple):
    shape: Shape  # reaches one sample past the taps: the one that leaves the energy
    mu: int
    post_shift: int
    normalised: int
    reciprocals: Array


def reciprocals() -> Array:
    """[65536, 2]: for the bits of each int16 v, the r and s with which g / v is taken as g * r >> s.

    v is scaled into [1/2, 1). Its reciprocal is first guessed as the mean of those at the ends of its 64th of that
    range, and then refined by two steps of Newton's method. A v that overflowed to below zero takes the same way.
    """
    v = np.arange(2 * ONE).astype(np.int16).astype(np.int64)
    doublings = 15 - np.frexp(abs(v))[1]
    scaled = (v << np.maximum(doublings, 0) + (doublings < 0)).astype(np.int16).astype(np.int64)
    ends = 64 * ONE / np.arange(64, 129)
    r = ((ends[:-1] + ends[1:]) / 2).astype(np.int64)[scaled >> 8 & 63]
    for _ in range(2):
        r = (r * (ONE - 1 - (scaled * r >> 15)) >> 14).astype(np.int16).astype(np.int64)
    return np.column_stack([r, (14 - doublings) % 32]).astype(np.int16)


@kernel
def fixed_lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, _look, value, verb, table)


@inline
def _saturate(value: int) -> int:
    return min(max(value, -ONE), ONE - 1)


@inline
def _output(channel: Channel, gain: int, n: int, parameters: Parameters) -> int:
    """Make the update of sample n - 1, and return the estimate of sample n before it saturates."""
    total = update_and_weigh(channel.weights.first, gain, row(channel.lines, 0, n - 1), channel.taps)
    return int(np.int32(total >> (15 - parameters.post_shift)))


@inline
def _look(channel: Channel, state: State, parameters: Parameters) -> complex:
    return _saturate(_output(channel, 0, 0, parameters))


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    tally, mu, gain = state.tallies[channel.number], parameters.mu * adapt, 0
    energy, overflows = tally.energy, tally.overflows
    for n in range(chunk.frames):
        y, d = _output(channel, gain, n, parameters), int(chunk.d[n])
        e = d - y
        if not (-ONE <= y < ONE and -ONE <= e < ONE):
            y, overflows = _saturate(y), overflows + 1
            e = int(np.int16(d - y))
        chunk.y[n], gain = y, e * mu >> 15
        if parameters.normalised:
            oldest, newest = int(row(channel.lines, 0, n)[-1]), int(chunk.x[n])
            energy = _saturate(energy - (oldest * oldest >> 15) + (newest * newest >> 15))
            overflows += energy + _LEAST_ENERGY >= ONE
            reciprocal = pointer(parameters.reciprocals, 2 * ((energy + _LEAST_ENERGY) & 0xFFFF))
            gain = _saturate(gain * reciprocal[0] >> reciprocal[1])
    _output(channel, gain, chunk.frames, parameters)
    tally.energy, tally.overflows = energy, overflows
