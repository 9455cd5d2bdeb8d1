"""Second-order Volterra NLMS: the delay line u, and the products q of pairs among its newest samples.

    y = w . u + v . q,     w += g * conj(u),     v += g * conj(q) / c,     g = mu * e / (|u|^2 + |q|^2 / c + eps)

c is 1 in the textbook form. Otherwise it follows the input's power, which gives q the units of u.
A row of weights holds v and then w, both reversed.
"""

import math
from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, head, lanes, load, store, zeros
from ..dsp.correlate import scale
from . import step_size
from .delay_line import Rows, row, rows_of
from .one_sample import take_sample
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    move_along,
    output_of,
    power,
    span,
    step_of,
    walk,
)

_NEW_LEVEL = 16.0  # times the loudest power so far: more than a single Gaussian sample reaches
_KURTOSIS = 3.0  # the power of a Gaussian's square over the square of its power


class State(NamedTuple):
    core: Core
    products: Array  # scratch [channels, references, padded]


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    quadratic_taps: int


@kernel
def volterra(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, _estimate, value, verb, table)


@inline
def _estimate(channel: Channel, state: State, parameters: Parameters, n: int = 0) -> complex:
    """The output at sample n. It leaves the products in the state."""
    products, taps, lines = rows_of(state.products, channel.number), channel.taps, channel.lines
    paired, (pairs, linear) = parameters.quadratic_taps, _linear_part(channel, parameters)
    for r in range(lines.references):
        _multiply_pairs(row(lines, r, n + taps - paired), paired, row(products, r, 0))
    return output_of(linear, lines, n, taps) + output_of(channel.weights, products, 0, pairs)


@inline
def _linear_part(channel: Channel, parameters: Parameters) -> tuple[int, Rows]:
    """How many weights v has, and w, which follows them."""
    pairs, weights = parameters.quadratic_taps * (parameters.quadratic_taps + 1) // 2, channel.weights
    return pairs, Rows(row(weights, 0, pairs), weights.references, weights.stride)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    products, taps, lines = rows_of(state.products, channel.number), channel.taps, channel.lines
    pairs, linear = _linear_part(channel, parameters)
    for n in range(chunk.frames):
        d, y = chunk.d[n], _estimate(channel, state, parameters, n)
        chunk.y[n] = y
        if not adapt:
            continue
        line_power, balance = power(lines, n, taps), 1.0
        if parameters.step.law == step_size.LEVELLED:
            _follow_level(channel, pairs, line_power / span(channel))
            balance = _balance(channel, line_power, d)
        scale(products.first, products.references * products.stride, balance)
        gain = step_of(channel, parameters.step, line_power + power(products, 0, pairs), d) * (d - y)
        move_along(channel.weights, gain * balance, products, 0, pairs)
        move_along(linear, gain, lines, n, taps)
        account(channel, line_power, d, y, step_size.is_levelled(parameters.step))


@inline
def _follow_level(channel: Channel, pairs: int, level: float) -> None:
    """What v learned from a far fainter input says little of this one, and its errors would grow with the square."""
    levels = channel.levels[0]
    if level > _NEW_LEVEL * levels.peak_reference > 0:
        for r in range(channel.weights.references):
            for k in range(pairs):
                row(channel.weights, r, 0)[k] *= math.sqrt(levels.peak_reference / level)
        levels.peak_reference = level


@inline
def _balance(channel: Channel, line_power: float, d: complex) -> float:
    """1 / sqrt(c). It is 0 while noise hides the input: an error in v learned then grows with the level."""
    levels = channel.levels[0]
    if levels.certainty == 0 or line_power == 0:
        return 0.0
    level = max(levels.peak_reference, line_power / span(channel))
    return step_size.fit_weight(levels, span(channel), line_power, power_of(d)) / math.sqrt(_KURTOSIS * level)


@inline
def _multiply_pairs(u: Pointer, count: int, products: Pointer) -> None:
    """u[i] * u[j] for j <= i, row after row."""
    v = zeros(u, 1)
    for i in range(count):
        for j in range(0, i + 1, lanes(v)):
            store(products, i * (i + 1) // 2 + j, head(u[i] * load(u, j, v), i + 1 - j))
