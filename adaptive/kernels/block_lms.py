"""Block LMS: the weights stand still for a block, then w += sum over the block of step * e * conj(u).

Blocks are counted from the start of the stream. An automatic step is cut back where the update would overshoot
the block's own errors, which is what makes a long block unstable on coloured input.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, move, pointer
from ..dsp.correlate import add_correlation, scale
from . import step_size
from .delay_line import Rows, row, rows_of
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    move_along,
    power,
    step_of,
    walk,
)


class State(NamedTuple):
    core: Core
    gains: Array  # conj(step * e) of the block so far
    progress: Array
    gradient: Array  # scratch like the weights
    estimates: Array  # scratch


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    block: int


PROGRESS = np.dtype([("filled", "i8"), ("descent", "f8")])  # samples of the block so far; their sum of step * |e|^2


@kernel
def block_lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, weighted_sum, value, verb, table)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    progress, gains = state.progress[channel.number], pointer(state.gains[channel.number], 0)
    estimates = pointer(state.estimates[channel.number], 0)
    first = 0
    while first < chunk.frames:
        count = min(parameters.block - progress.filled, chunk.frames - first)
        scale(estimates, count, 0.0)
        for r in range(chunk.references):
            add_correlation(estimates, count, row(channel.weights, r, 0), channel.taps, row(channel.lines, r, first))
        move(pointer(chunk.y, first), estimates, count)
        held = power(channel.lines, first, channel.taps - 1)
        for n in range(first, first + count):
            line_power = max(0.0, held + _power_at(channel.lines, n + channel.taps - 1))
            held = line_power - _power_at(channel.lines, n)
            step = _step(channel, parameters.step, line_power, chunk.d[n], chunk.y[n]) if adapt else 0.0
            error = chunk.d[n] - chunk.y[n]
            gains[progress.filled] = step * error.conjugate()
            progress.filled += 1
            progress.descent += step * power_of(error)
        first += count
        if progress.filled == parameters.block:
            if adapt:
                _update(channel, state, parameters, first - parameters.block)
            progress.filled, progress.descent = 0, 0.0


@inline
def _power_at(lines: Rows, offset: int) -> float:
    total = 0.0
    for r in range(lines.references):
        total += power_of(row(lines, r, offset)[0])
    return total


@inline
def _step(channel: Channel, step: Step, line_power: float, d: complex, y: complex) -> float:
    if step.law == step_size.CONSTANT:
        return step.mu
    size = step_of(channel, step, line_power, d)
    account(channel, line_power, d, y, step_size.is_levelled(step))
    return size


@inline
def _update(channel: Channel, state: State, parameters: Parameters, first: int) -> None:
    gradient, gains = rows_of(state.gradient, channel.number), pointer(state.gains[channel.number], 0)
    for r in range(gradient.references):
        scale(row(gradient, r, 0), channel.taps, 0.0)
        add_correlation(row(gradient, r, 0), channel.taps, gains, parameters.block, row(channel.lines, r, first))
    share = 1.0
    if parameters.step.law != step_size.CONSTANT:
        length, descent = power(gradient, 0, channel.taps), state.progress[channel.number].descent
        share = descent / length if length > descent else 1.0
    move_along(channel.weights, share, gradient, 0, channel.taps)
