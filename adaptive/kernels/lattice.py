"""Recursive least squares in O(taps): the a priori lattice with error feedback, in double precision.

The lattice turns the input into uncorrelated backward prediction errors b, and a ladder of one weight for each
fits what the transversal weights leave. Now and then the ladder is folded into those weights, so that they hold
the path even when the input, and with it the lattice, changes.
"""

from typing import NamedTuple

from . import step_size
from .arrays import Array
from .jit import inline, kernel, subroutine
from .rls import Parameters, trust
from .scalars import power_of
from .signals import Signals, Span
from .simd import (
    Pointer,
    like,
    pointer,
)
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


class State(NamedTuple):
    core: Core
    stages: Array
    energies: Array
    predictors: Array  # scratch [channels, 4, 2 * taps]


@kernel
def lattice(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


@kernel
def add_ladders(weights: Array, stages: Array, predictors: Array) -> None:
    """Add to weights[channels, 1, padded taps] what each channel's ladder stands for."""
    for index in range(len(weights)):
        add_ladder(pointer(weights[index], 0), stages[index], predictors[index])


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
            renew(channel)


@inline
def climb(stages: Array, energies: Array, x: complex, forgetting: float, least_energy: float) -> complex:
    """Pass a sample up the lattice. Returns the ladder's output."""
    forward, backward, errors, gains = (
        table_row(stages, FORWARD),
        table_row(stages, BACKWARD),
        table_row(stages, ERROR),
        table_row(stages, GAIN),
    )
    forward_energy, backward_energy = table_row(energies, FORWARD_ENERGY), table_row(energies, BACKWARD_ENERGY)
    conversions, ladder = table_row(energies, CONVERSION), table_row(stages, LADDER)
    f = b = like(errors[0], x)
    output: complex = f * 0
    inverse_conversion = 1.0
    for m in range(stages.shape[1]):
        next_f, next_b = f - forward[m] * errors[m], errors[m] - backward[m] * f
        forward_energy[m] = max(forgetting * forward_energy[m], least_energy) + conversions[m] * power_of(f)
        forward[m] += gains[m] * next_f
        backward[m] += f.conjugate() * next_b * (conversions[m] / forward_energy[m])

        remembered = max(forgetting * backward_energy[m], least_energy)
        conversions[m] = 1 / inverse_conversion
        backward_energy[m] = remembered + conversions[m] * power_of(b)
        errors[m], gains[m] = b, b.conjugate() * (conversions[m] / backward_energy[m])
        inverse_conversion += power_of(b) / remembered
        output += ladder[m] * b
        f, b = next_f, next_b
    return output


@inline
def fit_ladder(stages: Array, target: complex) -> None:
    ladder, errors, gains = table_row(stages, LADDER), table_row(stages, ERROR), table_row(stages, GAIN)
    for m in range(stages.shape[1]):
        target -= ladder[m] * errors[m]
        ladder[m] += gains[m] * target


@inline
def table_row(table: Array, index: int) -> Pointer:
    return pointer(table, index * table.shape[1])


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
    a, k, w = table_row(scratch, 0), table_row(scratch, 1), table_row(scratch, 2)
    c = pointer(table_row(scratch, 3), taps)  # stepping this pointer back delays c by a tap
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
