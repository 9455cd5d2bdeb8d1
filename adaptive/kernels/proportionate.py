"""Improved proportionate NLMS (Benesty and Gay), which gives large taps a large share of the step:

k = (1 - proportion) + proportion * |w| / mean|w|,     w += mu * e * k * conj(u) / (sum of k * |u|^2 + eps)
"""

from typing import NamedTuple

from ..compiler.jit import inline, kernel
from ..compiler.simd import Pointer, conj, fma, head, inner, lanes, like, load, magnitudes, store, tiny, total, zeros
from . import step_size
from .delay_line import row
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    span,
    step_of,
    walk,
)


class State(NamedTuple):
    core: Core


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    proportion: float


@kernel
def proportionate_nlms(
    signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool
) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, weighted_sum, value, verb, table)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    for n in range(chunk.frames):
        y, line_power, size, weighted_power = _sums(channel, n)
        d, chunk.y[n] = chunk.d[n], y
        if adapt:
            sized = size > tiny(size) * span(channel)
            even = 1 - parameters.proportion if sized else 1.0
            slope = parameters.proportion * span(channel) / size if sized else 0.0
            gain = step_of(channel, parameters.step, even * line_power + slope * weighted_power, d) * (d - y)
            _update(channel, n, like(d, gain), even, slope)
            account(channel, line_power, d, y, step_size.is_levelled(parameters.step))


@inline
def _sums(channel: Channel, n: int) -> tuple[complex, float, float, float]:
    """The sums of w * u, |u|^2, |w| and |w| * |u|^2, in one pass."""
    y = zeros(channel.lines.first, 2)
    powers = sizes = weighted = inner(y, y)
    for r in range(channel.lines.references):
        for k in range(0, channel.taps, lanes(y)):
            w, u = load(row(channel.weights, r, k), 0, y), head(load(row(channel.lines, r, n), k, y), channel.taps - k)
            y, powers, sizes = fma(w, u, y), powers + inner(u, u), sizes + magnitudes(w)
            weighted = fma(magnitudes(w), inner(u, u), weighted)
    return total(y), total(powers), total(sizes), total(weighted)


@inline
def _update(channel: Channel, n: int, gain: complex, even: float, slope: float) -> None:
    v = zeros(channel.lines.first, 2)
    for r in range(channel.lines.references):
        for k in range(0, channel.taps, lanes(v)):
            w, u = load(row(channel.weights, r, k), 0, v), head(load(row(channel.lines, r, n), k, v), channel.taps - k)
            store(row(channel.weights, r, k), 0, fma(gain, (magnitudes(w) * slope + even) * conj(u), w))
