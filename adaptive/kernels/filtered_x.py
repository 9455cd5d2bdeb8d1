"""Filtered-x LMS. The filter drives a loudspeaker, whose sound reaches the error microphone through a path s:

    y = s * (w . u),     e = d - y,     w += mu * e * conj(v) / (|v|^2 + eps)

where v is the delay line of the input passed through a model of s.
"""

from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.simd import Pointer
from ..dsp.correlate import add_correlation, dot
from . import step_size
from .delay_line import let_go, row, rows_of
from .one_sample import take_sample
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    estimate,
    move_along,
    power,
    step_of,
    walk,
)


class State(NamedTuple):
    core: Core
    filtered: Array  # lines of the input through the model
    drives: Array  # a line of the loudspeaker's signal
    paths: Array  # [channels, 2, padded]: s and its model, reversed like weights


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    path_taps: int


@kernel
def filtered_x(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, _heard, value, verb, table)


@inline
def _heard(channel: Channel, state: State, parameters: Parameters, n: int = 0) -> complex:
    """Drive the loudspeaker for sample n, and return what the microphone then hears of it."""
    drives, length = rows_of(state.drives, channel.number), parameters.path_taps
    drives.first[n + length - 1] = estimate(channel, n)
    return dot(rows_of(state.paths, channel.number).first, row(drives, 0, n), length)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    filtered, drives = rows_of(state.filtered, channel.number), rows_of(state.drives, channel.number)
    paths, taps, length = rows_of(state.paths, channel.number), channel.taps, parameters.path_taps
    for r in range(chunk.references):
        newest = row(filtered, r, taps - 1)
        for n in range(chunk.frames):
            newest[n] = 0
        add_correlation(newest, chunk.frames, row(paths, 1, 0), length, row(channel.lines, r, taps - length))
    for n in range(chunk.frames):
        d, y = chunk.d[n], _heard(channel, state, parameters, n)
        chunk.y[n] = y
        if adapt:
            line_power = power(filtered, n, taps)
            move_along(channel.weights, step_of(channel, parameters.step, line_power, d) * (d - y), filtered, n, taps)
            account(channel, line_power, d, y, step_size.is_levelled(parameters.step))
    let_go(filtered, taps - 1, chunk)
    let_go(drives, length - 1, chunk)
