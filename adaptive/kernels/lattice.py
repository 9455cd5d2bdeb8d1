"""Recursive least squares in O(taps): the a priori lattice with error feedback, in double precision.

The lattice turns the input into uncorrelated backward prediction errors b, and a ladder of one weight for each
fits what the transversal weights leave. Now and then the ladder is folded into those weights, so that they hold
the path even when the input, and with it the lattice, changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.runs import row_of
from ..compiler.simd import (
    Pointer,
    Vector,
    conj,
    fma,
    inner,
    lane,
    lanes,
    like,
    load,
    maximum,
    one_lane,
    pointer,
    preceded,
    running_total,
    store,
    total,
    zeros,
)
from . import step_size
from .one_sample import take_sample
from .rls import Parameters, trust
from .signals import Signals, Span
from .transversal import (
    Channel,
    Core,
    estimate,
    power,
    renew,
    walk,
)

# Rows of a channel's `stages` and `energies`, which have a column for each stage.
FORWARD, BACKWARD, LADDER, ERROR, GAIN = range(5)  # two reflection coefficients; the ladder; b; conj(b) * gamma / B
FORWARD_ENERGY, BACKWARD_ENERGY, CONVERSION = range(3)  # F, B and gamma

Rising = tuple[complex, complex, float, complex]  # from stage to stage: f, b, 1 / gamma and the ladder's output


class State(NamedTuple):
    core: Core
    stages: Array
    energies: Array
    predictors: Array  # scratch [channels, 4, 2 * taps + 2]


def new_tables(channels: int, order: int, dtype: DTypeLike) -> tuple[Array, Array]:
    """The stages and energies of lattices that have seen nothing, by [channel, row, stage]."""
    energies = aligned_zeros((channels, CONVERSION + 1, order), np.float64)
    energies[:, CONVERSION] = 1
    return aligned_zeros((channels, GAIN + 1, order), dtype), energies


@kernel
def lattice(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


@kernel
def add_ladders(weights: Array, stages: Array, predictors: Array) -> None:
    """Add to weights[channels, 1, padded taps] what each channel's ladder stands for."""
    for index in range(len(weights)):
        add_ladder(pointer(weights[index], 0), stages[index], predictors[index])


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, _look, value, verb, table)


@inline
def _look(channel: Channel, state: State, parameters: Parameters) -> complex:
    """What `_filter` will give for the sample in hand: the a priori errors need only the lattice as it stands."""
    stages, single = state.stages[channel.number], one_lane(state.stages)
    y, f = like(stages[0, 0], estimate(channel, 0)), like(stages[0, 0], channel.lines.first[channel.taps - 1])
    if power(channel.lines, 0, channel.taps) > 0:
        b = f
        for m in range(channel.taps):
            y += stages[LADDER, m] * b
            _, _, next_f, next_b = errors_through(stages, m, load(row_of(stages, ERROR), m, single), f, b)
            f, b = lane(next_f, 0), lane(next_b, 0)
    result: complex = y
    return result


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    stages, energies = state.stages[channel.number], state.energies[channel.number]
    if not adapt:
        _fold(channel, state)
    for n in range(chunk.frames):
        d, line_power = chunk.d[n], power(channel.lines, n, channel.taps)
        fixed = estimate(channel, n)
        y, weight = like(stages[0, 0], fixed), 0.0
        if line_power > 0:
            weight, least_energy = trust(channel, parameters.eps, line_power, d)
            y += climb(stages, energies, chunk.x[n], parameters.forgetting, least_energy)
        chunk.y[n] = y
        if adapt:
            if weight > 0:  # a sample of little weight is fitted as if it had agreed that much better
                fit_ladder(stages, y - fixed + weight * (d - y))
            step_size.observe(channel.levels[0], line_power / channel.taps, d, y)
            if step_size.review_is_due(channel.levels[0], channel.taps):
                _fold(channel, state)
            renew(channel, parameters.eps == 0)


@inline
def climb(stages: Array, energies: Array, x: complex, forgetting: float, least_energy: float) -> complex:
    """Pass a sample up the lattice. Returns the ladder's output.

    A stage hands on only sums of what it knew a sample ago, so a register of stages is done at once by running totals.
    """
    register, single = zeros(stages, 1), one_lane(stages)
    whole, first = stages.shape[1] - stages.shape[1] % lanes(register), like(stages[0, 0], x)
    rising = first, first, 1.0, first * 0
    for m in range(0, whole, lanes(register)):
        rising = _climb(stages, energies, m, register, rising, forgetting, least_energy)
    for m in range(whole, stages.shape[1]):
        rising = _climb(stages, energies, m, single, rising, forgetting, least_energy)
    output: complex = rising[3]
    return output


@inline
def _climb(
    stages: Array, energies: Array, m: int, shape: Vector, rising: Rising, forgetting: float, least_energy: float
) -> Rising:
    """The stages from m on, as many as `shape` has lanes."""
    first_f, first_b, first_inverse, output = rising
    width, table, powers = stages.shape[1], pointer(stages, m), pointer(energies, m)
    f, b, next_f, next_b = errors_through(stages, m, load(table, ERROR * width, shape), first_f, first_b)

    conversion = load(powers, CONVERSION * width, shape)
    forward_energy = maximum(forgetting * load(powers, FORWARD_ENERGY * width, shape), least_energy)
    forward_energy = forward_energy + conversion * inner(f, f)
    store(powers, FORWARD_ENERGY * width, forward_energy)
    _adapt(pointer(table, FORWARD * width), load(table, GAIN * width, shape), next_f)
    _adapt(pointer(table, BACKWARD * width), conj(f) * (conversion / forward_energy), next_b)

    remembered = maximum(forgetting * load(powers, BACKWARD_ENERGY * width, shape), least_energy)
    next_inverse = first_inverse + running_total(inner(b, b) / remembered)
    conversion = 1.0 / preceded(next_inverse, first_inverse)
    backward_energy = remembered + conversion * inner(b, b)
    store(powers, CONVERSION * width, conversion)
    store(powers, BACKWARD_ENERGY * width, backward_energy)
    store(table, ERROR * width, b)
    store(table, GAIN * width, conj(b) * (conversion / backward_energy))
    output += total(load(table, LADDER * width, shape) * b)
    return lane(next_f, -1), lane(next_b, -1), lane(next_inverse, -1), output


@inline
def errors_through(
    stages: Array, m: int, old_b: Vector, first_f: complex, first_b: complex
) -> tuple[Vector, Vector, Vector, Vector]:
    """The forward and backward errors that enter the stages from m on, and those that leave them."""
    next_f = first_f - running_total(load(row_of(stages, FORWARD), m, old_b) * old_b)
    f = preceded(next_f, first_f)
    next_b = old_b - load(row_of(stages, BACKWARD), m, old_b) * f
    return f, preceded(next_b, first_b), next_f, next_b


@inline
def _adapt(coefficients: Pointer, gains: Vector, errors: Vector) -> None:
    store(coefficients, 0, fma(gains, errors, load(coefficients, 0, errors)))


@inline
def fit_ladder(stages: Array, target: complex) -> None:
    """Move each of the ladder's weights towards what the stages up to it leave of the target."""
    register, single = zeros(stages, 1), one_lane(stages)
    whole, left = stages.shape[1] - stages.shape[1] % lanes(register), like(stages[0, 0], target)
    for m in range(0, whole, lanes(register)):
        left = _fit(stages, m, register, left)
    for m in range(whole, stages.shape[1]):
        left = _fit(stages, m, single, left)


@inline
def _fit(stages: Array, m: int, shape: Vector, target: complex) -> complex:
    ladder = pointer(row_of(stages, LADDER), m)
    left = target - running_total(load(ladder, 0, shape) * load(row_of(stages, ERROR), m, shape))
    _adapt(ladder, load(row_of(stages, GAIN), m, shape), left)
    last: complex = lane(left, -1)
    return last


@inline
def _fold(channel: Channel, state: State) -> None:
    stages = state.stages[channel.number]
    if stages[LADDER].any():
        add_ladder(channel.weights.first, stages, state.predictors[channel.number])
        stages[LADDER] = 0


@subroutine
def add_ladder(weights: Pointer, stages: Array, scratch: Array) -> None:
    """Levinson's recursion for least squares: each stage's backward predictor c, times its ladder weight.

    The next stage needs c as it was a sample ago, which is c + k * b with k the gain vector of that order.
    """
    taps = stages.shape[1]
    scratch[:] = 0
    a, k, w = row_of(scratch, 0), row_of(scratch, 1), row_of(scratch, 2)
    c = pointer(row_of(scratch, 3), taps)  # stepping this pointer back delays c by a tap
    a[0] = c[0] = 1
    for m in range(taps):
        forward, backward, ladder = stages[FORWARD, m], stages[BACKWARD, m], stages[LADDER, m]
        error, gain = stages[ERROR, m], stages[GAIN, m]
        for i in range(m + 1):
            now = c[i]
            w[i], c[i], k[i] = w[i] + ladder * now, now + k[i] * error, k[i] + gain * now
        c = pointer(c, -1)
        for i in range(m + 2):
            a[i], c[i] = a[i] - forward * c[i], c[i] - backward * a[i]
    for i in range(taps):
        weights[taps - 1 - i] += w[i]
