"""LMS with momentum: v <- momentum * v + step * e * conj(u), then w += v."""

from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.simd import Pointer, like
from ..dsp.correlate import add_conjugate, add_scaled, scale
from . import step_size
from .delay_line import row, rows_of
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    estimate,
    power,
    step_of,
    walk,
)


class State(NamedTuple):
    core: Core
    velocity: Array


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    momentum: float


@kernel
def momentum_lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, weighted_sum, value, verb, table)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    velocity, size = rows_of(state.velocity, channel.number), channel.taps
    for n in range(chunk.frames):
        d, y = chunk.d[n], estimate(channel, n)
        chunk.y[n] = y
        if adapt:
            line_power = power(channel.lines, n, size)
            gain = like(d, step_of(channel, parameters.step, line_power, d) * (d - y))
            for r in range(velocity.references):
                scale(row(velocity, r, 0), size, parameters.momentum)
                add_conjugate(row(velocity, r, 0), gain, row(channel.lines, r, n), size)
                add_scaled(row(channel.weights, r, 0), 1.0, row(velocity, r, 0), size)
            account(channel, line_power, d, y, step_size.is_levelled(parameters.step))
