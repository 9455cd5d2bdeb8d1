"""What the time-domain kernels share: weights over tapped delay lines, and the walk through a call."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.jit import inline
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, floats, like, parts, pointer
from ..dsp.correlate import add_conjugate, dot, energy
from . import step_size
from .delay_line import CHUNK, Rows, let_go, row, rows_of, take_in
from .signals import Signals, span_of


class Core(NamedTuple):
    """The `core` of every time-domain state."""

    weights: Array
    lines: Array
    levels: Array
    trail: Array  # [channels, 2, ...]: the weights at the last review of the step, and their change before it


class Shape(NamedTuple):
    """The `shape` among every time-domain kernel's parameters."""

    taps: int
    reach: int  # samples that the delay lines remember: taps - 1 or more


class Channel(NamedTuple):
    weights: Rows
    lines: Rows  # sample n's taps start at n
    levels: Array  # this channel's record comes first
    trail: Pointer
    taps: int
    number: int


@inline
def walk(
    filter_chunk: Callable[..., None],
    signals: Signals,
    frames: tuple[int, int],
    state: Any,
    parameters: Any,
    adapt: bool,
) -> None:
    """Call `filter_chunk(channel, chunk, state, parameters, adapt)`, which writes chunk.y, over every channel."""
    mode = flush_denormals()
    core, reach, (start, stop) = state.core, parameters.shape.reach, frames
    for index in range(len(signals.d)):
        channel, lines = channel_of(core, parameters.shape, index), rows_of(core.lines, index)
        for first in range(start, stop, CHUNK):
            chunk = span_of(signals, index, first, min(first + CHUNK, stop))
            take_in(lines, reach, chunk)
            filter_chunk(channel, chunk, state, parameters, adapt)
            let_go(lines, reach, chunk)
            for n in range(chunk.frames):
                chunk.e[n] = chunk.d[n] - chunk.y[n]
    restore_denormals(mode)


@inline
def channel_of(core: Core, shape: Shape, index: int) -> Channel:
    """One channel's share of the state."""
    weights, lines = rows_of(core.weights, index), rows_of(core.lines, index)
    window = Rows(row(lines, 0, shape.reach - (shape.taps - 1)), lines.references, lines.stride)
    return Channel(weights, window, core.levels[index:], pointer(core.trail[index], 0), shape.taps, index)


@inline
def span(channel: Channel) -> int:
    """Taps over all references."""
    return channel.taps * channel.lines.references


@inline
def estimate(channel: Channel, n: int) -> complex:
    """w . u(n)"""
    return output_of(channel.weights, channel.lines, n, channel.taps)


@inline
def output_of(weights: Rows, lines: Rows, n: int, taps: int) -> complex:
    """w . u(n), for any weights and lines."""
    result = dot(weights.first, row(lines, 0, n), taps)
    for r in range(1, lines.references):
        result += dot(row(weights, r, 0), row(lines, r, n), taps)
    return result


@inline
def power(lines: Rows, n: int, taps: int) -> float:
    """|u(n)|^2"""
    result = 0.0
    for r in range(lines.references):
        result += energy(row(lines, r, n), taps)
    return result


@inline
def move_along(weights: Rows, gain: complex, lines: Rows, n: int, taps: int) -> None:
    """w += gain * conj(u(n))"""
    for r in range(lines.references):
        add_conjugate(row(weights, r, 0), like(lines.first[0], gain), row(lines, r, n), taps)


@inline
def step_of(channel: Channel, step: step_size.Step, line_power: float, d: complex) -> float:
    """The step of one sample."""
    result: float = step_size.steps(step, channel.levels[0], span(channel), line_power, power_of(d))
    return result


@inline
def account(channel: Channel, line_power: float, d: complex, y: complex, is_levelled: bool) -> None:
    """Count one sample into the levels, after its update."""
    step_size.observe(channel.levels[0], line_power / span(channel), d, y)
    renew(channel, is_levelled)


@inline
def renew(channel: Channel, is_levelled: bool) -> None:
    """Renew the levels if a tick has ended. Only a levelled step may also scale the weights back."""
    weights = channel.weights
    size = weights.references * weights.stride * parts(weights.first)
    if is_levelled:
        step_size.scale_back(channel.levels[0], span(channel), floats(weights.first), size)
    step_size.renew(channel.levels[0], span(channel), floats(weights.first), floats(channel.trail), size)
