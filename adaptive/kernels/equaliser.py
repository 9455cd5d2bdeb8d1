"""The equaliser's recursion, once a symbol. u holds the received samples, s the last symbols, and c the carrier:

    y = conj(c) * (w . u) + b . s,      e = target - y

The target is the training symbol while there is one, and then the nearest point of the constellation, as long as the
eye is open. While it is closed a trained equaliser holds its weights, and an untrained one aims for a constant
modulus: target = R * y / |y| (Godard, 1980, with p = 1).

Until the eye has been open for a while the update is recursive least squares, which a spectral null does not slow.
After that it is normalised LMS. A second-order loop turns c along the gradient of |e|^2 or, where
decisions mean nothing, by the phase of the power of y which strips the modulation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.scalars import power_of, sign
from ..compiler.simd import Pointer, pointer
from ..dsp.correlate import add_conjugate, dot
from .inverse import confine, downdate, project

UNKNOWN = 1e300  # in the place of a training symbol
CELLS = 64  # along each axis of the slicer's table
OPEN, _CLOSED = 0.4, 0.55  # mean squared errors, over margin^2. Points scattered evenly would show 2/3
_AVERAGED = 256  # symbols over which the error is judged
_BURST = 8  # and those over which a run of wrong decisions shows, from which nothing should be learned
MEMORY = 20  # of least squares, in symbols for each weight: it leaves 2.5% of excess error
_MEMORIES = 6  # that it takes to forget a closed eye
_BLIND_MEMORY = 1.5  # symbols for each weight, times margin^2: a dense constellation is far from any one modulus
_TAUGHT = 2  # training symbols for each weight, that make an equaliser trained
_CAUTION = 0.01  # of a tap's power: the energy presumed in every direction
_SILENCE = 1e-200
_LEAK = 1e-5  # of the carrier's frequency at each symbol while it is blind, so that noise cannot walk it away

PROGRESS = np.dtype(
    [
        ("carrier", "c16"),
        ("frequency", "f8"),  # radians a symbol
        ("grip", "f8"),  # the share of its bandwidth that the carrier loop has while the eye is closed
        ("power", "f8"),  # of the received samples
        ("error", "f8"),  # its mean square
        ("burst", "f8"),  # the same, over the last few symbols
        ("fitted", "i8"),  # symbols to come that the weights were fitted to already
        ("locked", "i8"),  # whether the eye is open
        ("unsettled", "i8"),  # symbols of least squares to come
        ("taught", "i8"),  # training symbols so far
        ("delay", "i8"),
    ]
)


class Slicer(NamedTuple):
    """A constellation of unit power."""

    points: Array
    table: Array  # [CELLS, CELLS]: the point nearest to the middle of each cell
    cells_per_unit: float
    margin: float  # half the least distance between two points
    modulus: float  # R
    order: int  # a power of two, at which the points' mean is not zero
    moment: complex  # the inverse of that mean, over the order


class State(NamedTuple):
    forward: Array  # w, with the newest sample's last
    feedback: Array  # b, with the newest symbol's first
    symbols: Array  # s
    inverse: Array
    vectors: Array  # scratch [2, weights padded]
    progress: Array


class Parameters(NamedTuple):
    slicer: Slicer
    taps: int
    samples_per_symbol: int
    mu: float
    bandwidth: float  # the carrier loop's gain


@kernel
def equalise(line: Array, known: Array, y: Array, chosen: Array, state: State, parameters: Parameters) -> None:
    """Fill y, and `chosen` with the indices of the decisions. Symbol n's taps start at line[n * samples_per_symbol].

    `known` holds the first symbols, of which any may be UNKNOWN.
    """
    mode = flush_denormals()
    slicer, taps, spacing, progress = (
        parameters.slicer,
        parameters.taps,
        parameters.samples_per_symbol,
        state.progress[0],
    )
    w, b, s, fed_back = (
        pointer(state.forward, 0),
        pointer(state.feedback, 0),
        pointer(state.symbols, 0),
        len(state.symbols),
    )
    size = taps + fed_back
    for n in range(len(y)):
        u, carrier = pointer(line, n * spacing), progress.carrier
        for k in range(taps - spacing, taps):
            progress.power += (power_of(u[k]) - progress.power) * (1 / (taps + 4 * spacing))
        output = forward = dot(w, u, taps) * carrier.conjugate()
        forward_power = 1.0  # it holds the symbol, and all that the feedback removes
        for k in range(fed_back):
            output, forward_power = output + b[k] * s[k], forward_power + power_of(b[k])
        index = _nearest(slicer, output)
        y[n], chosen[n] = output, index
        is_known = n < len(known) and known[n].real != UNKNOWN
        symbol = known[n] if is_known else slicer.points[index]
        _judge(progress, power_of(symbol - output), slicer.margin, size)
        is_sure = is_known or (progress.locked != 0 and progress.burst < _CLOSED * slicer.margin**2)
        progress.taught += is_known
        if progress.fitted > 0:
            progress.fitted -= 1
        elif is_sure and progress.unsettled == 0:
            gain = (symbol - output) * (parameters.mu / size)
            add_conjugate(w, gain * (carrier * (1 / (progress.power + _SILENCE))), u, taps)
            for k in range(fed_back):
                b[k] += gain * s[k].conjugate()
        elif is_sure:
            _least_squares(state, u, taps, symbol - output, MEMORY, True)
        elif not progress.locked and progress.taught < _TAUGHT * size:
            _blind_step(state, u, parameters, output)
        lead = ((output - symbol) * forward.conjugate()).imag / forward_power
        if not is_sure:
            lead = 0.0 if progress.locked else _blind_lead(slicer, output)
        _turn(progress, lead, parameters.bandwidth * (1.0 if progress.locked else progress.grip))
        for k in range(fed_back - 1, -1, -1):
            s[k] = s[k - 1] if k else symbol
    restore_denormals(mode)


@inline
def _nearest(slicer: Slicer, y: complex) -> int:
    """The table's answer is certain within the margin. Beyond it every point is tried."""
    across = int(min(CELLS - 1.0, max(0.0, y.real * slicer.cells_per_unit + CELLS / 2))) & (CELLS - 1)
    up = int(min(CELLS - 1.0, max(0.0, y.imag * slicer.cells_per_unit + CELLS / 2))) & (CELLS - 1)
    points, best = pointer(slicer.points, 0), int(pointer(slicer.table, 0)[across * CELLS + up])
    least = power_of(y - points[best])
    if least > slicer.margin**2:
        for index in range(len(slicer.points)):
            if power_of(y - points[index]) < least:
                best, least = index, power_of(y - points[index])
    return best


@inline
def _blind_step(state: State, u: Pointer, parameters: Parameters, y: complex) -> None:
    """With no output yet, the middle tap is set to pass the signal, once that has filled the line."""
    slicer, taps, progress = parameters.slicer, parameters.taps, state.progress[0]
    if y != 0:
        memory = _BLIND_MEMORY / min(slicer.margin**2, 0.25)
        _least_squares(state, u, taps, slicer.modulus * sign(y) - y, memory, False)
    elif u[0] != 0 and progress.power > _SILENCE:
        state.forward[max(0, taps - 1 - progress.delay * parameters.samples_per_symbol)] = 1 / math.sqrt(progress.power)
        for k in range(taps):
            state.inverse[k, :] = state.inverse[:, k] = 0
            state.inverse[k, k] = 1 / (taps * progress.power)


@subroutine
def _least_squares(state: State, u: Pointer, taps: int, error: complex, memory: float, feeds_back: bool) -> None:
    """One step, with a memory of so many symbols for each weight. Wrong decisions are not worth feeding back."""
    inverse, progress, g, z = (
        state.inverse,
        state.progress[0],
        pointer(state.vectors[0], 0),
        pointer(state.vectors[1], 0),
    )
    size = len(inverse)
    if progress.power < _SILENCE:
        return
    for k in range(size):
        g[k] = u[k] * progress.carrier.conjugate() if k < taps else state.symbols[k - taps] * feeds_back
        confine(inverse, k, 1 / (_CAUTION * (progress.power if k < taps else 1.0)), z)
    project(inverse, g, z)
    forgetting = 1 - 1 / (memory * max(size, 16))
    scaling = 1 / (forgetting + max(0.0, dot(g, z, size).real))
    for k in range(taps):
        state.forward[k] += z[k] * (scaling * error)
    for k in range(size - taps):
        state.feedback[k] = (state.feedback[k] + z[taps + k] * (scaling * error)) * feeds_back
    downdate(inverse, z, scaling, 1 / forgetting)


@inline
def _judge(progress: Any, squared_error: float, margin: float, size: int) -> None:
    """Whether the eye is open. One wild sample cannot close it."""
    squared_error = min(squared_error, 4 * margin**2)
    progress.error += (squared_error - progress.error) * (1 / _AVERAGED)
    progress.burst += (squared_error - progress.burst) * (1 / _BURST)
    progress.locked = progress.error < (_CLOSED if progress.locked else OPEN) * margin**2
    progress.unsettled = max(0, progress.unsettled - 1) if progress.locked else _MEMORIES * MEMORY * size


@inline
def _blind_lead(slicer: Slicer, y: complex) -> float:
    """The phase by which y leads, on average, as its `order`-th power shows it."""
    order = 1
    while order < slicer.order:
        y, order = y * y, 2 * order
    return (y * slicer.moment).imag


@inline
def _turn(progress: Any, lead: float, gain: float) -> None:
    """A critically damped loop."""
    if gain > 0:
        lead = min(2.0, max(-2.0, lead))
        progress.frequency = (
            progress.frequency * (1 if progress.locked or progress.taught else 1 - _LEAK) + gain * gain / 4 * lead
        )
        angle = progress.frequency + gain * lead
        square = angle * angle
        turned = progress.carrier * complex(1 - square * (1 / 2 - square / 24), angle * (1 - square * (1 / 6)))
        progress.carrier = turned * (1.5 - 0.5 * power_of(turned))  # Newton's step back to the unit circle
