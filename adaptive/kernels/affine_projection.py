"""Affine projection: NLMS on the last `order` samples at once, which undoes the colour of the input.

With U the last delay lines as rows and e their errors:     w += mu * U^H (U U^H + eps * I)^-1 e
"""

from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, move, pointer, tiny
from ..dsp.correlate import dot
from . import step_size
from .delay_line import Rows, row
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .step_size import Step
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    estimate,
    move_along,
    step_of,
    walk,
)


class State(NamedTuple):
    core: Core
    primaries: Array  # [channels, order], newest first
    gram: Array  # [channels, order, order]: the lower triangle of U U^H, in double precision
    factor: Array  # scratch like gram
    gains: Array  # scratch [channels, order]
    rounding: Array  # [channels]: the least loading, as a share of the power, since a tone makes U U^H singular


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    order: int


@kernel
def affine_projection(
    signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool
) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, weighted_sum, value, verb, table)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    index, order, lines, taps = channel.number, parameters.order, channel.lines, channel.taps
    primaries, gram, gains = pointer(state.primaries[index], 0), state.gram[index], state.gains[index]
    for n in range(chunk.frames):
        move(pointer(primaries, 1), primaries, order - 1)
        primaries[0], chunk.y[n] = chunk.d[n], estimate(channel, n)
        _slide(gram, lines, n, taps)
        if not adapt:
            continue
        line_power = gram[0, 0].real
        if line_power > 0:
            gains[0] = chunk.d[n] - chunk.y[n]
            for i in range(1, order):
                gains[i] = primaries[i] - estimate(channel, n - i)
            loading = _loading(channel, parameters.step, gram, primaries, state.rounding[index])
            _solve(gram, loading, state.factor[index], gains)
            for i in range(order):
                move_along(channel.weights, parameters.step.mu * gains[i], lines, n - i, taps)
        account(channel, line_power, chunk.d[n], chunk.y[n], step_size.is_levelled(parameters.step))


@inline
def _slide(gram: Array, lines: Rows, n: int, taps: int) -> None:
    """gram[i, j] = u(n - i) . conj(u(n - j)); only the first column is new."""
    for i in range(len(gram) - 1, -1, -1):
        for j in range(i, 0, -1):
            gram[i, j] = gram[i - 1, j - 1]
    for i in range(len(gram)):
        gram[i, 0] = 0
        for r in range(lines.references):
            gram[i, 0] += dot(row(lines, r, n - i), row(lines, r, n), taps, True)


@inline
def _loading(channel: Channel, step: Step, gram: Array, primaries: Pointer, rounding: float) -> float:
    """What goes on the diagonal: eps, or what the levelled step would add to the power."""
    line_power, added, loudest = gram[0, 0].real, step.eps, primaries[0]
    for i in range(len(gram)):
        added = max(added, rounding * gram[i, i].real)
        loudest = primaries[i] if power_of(primaries[i]) > power_of(loudest) else loudest
    if step.law == step_size.LEVELLED:
        unit_step = step_of(channel, Step(step.law, 1.0, 0.0), line_power, loudest)
        added = max(added, 1 / max(unit_step, tiny(added)) - line_power)
    return added


@inline
def _solve(gram: Array, loading: float, factor: Array, values: Array) -> None:
    """values <- (gram + loading * I)^-1 values, by L D L^H. The factor's diagonal holds D."""
    for i in range(len(gram)):
        for j in range(i + 1):
            entry = gram[i, j] + (loading if i == j else 0.0)
            for k in range(j):
                entry -= factor[i, k] * factor[k, k] * factor[j, k].conjugate()
            factor[i, j] = max(entry.real, loading) if i == j else entry / factor[j, j].real
        for k in range(i):
            values[i] -= factor[i, k] * values[k]
    for i in range(len(gram) - 1, -1, -1):
        values[i] /= factor[i, i].real
        for k in range(i + 1, len(gram)):
            values[i] -= factor[k, i].conjugate() * values[k]
