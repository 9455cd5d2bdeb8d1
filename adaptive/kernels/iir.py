"""Poles and zeros, by the recursive prediction error method (Ljung and Soderstrom, 1983), on the output error:

    v = x / A(z),      y = B(z) v,      g = [-y / A(z), v] over the delays of A and of B,      w = [a, b]

g is the gradient of y, and takes the place of the delay line in recursive least squares. Only the filter's own
output is fed back, so noise in the primary does not bias the poles. Each reference has its own B and A.

A step is halved until the Schur-Cohn test finds every pole inside the circle. Without eps there are two more cares.
A weak prior draws a towards zero, or else a spare pole and zero would wander together up to the circle. And since
stable poles that move fast can still build up an output, one that is far louder than the primary restarts the filter.
"""

from typing import Any, NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, like, pointer
from ..dsp.correlate import dot, energy
from .delay_line import let_go, row, rows_of
from .inverse import confine, downdate, project
from .one_sample import take_sample
from .rls import trust
from .signals import Signals, Span
from .step_size import TICK, fit_weight
from .transversal import Channel, Core, Shape, account, power, span, walk

RADIUS = 0.9999  # of the circle that holds the poles
_HALVINGS = 10  # of a step, before it is dropped
_PRIOR = 0.3  # the inverse of each a's presumed variance about zero
_CAUTION = 3.0  # and of the most that it may be uncertain by, which limits its steps
_LOUD, _BURST = 3.0, 25.0  # times the primary's power: over the last ticks, and in one sample
_LEAST_ENERGY = 1e-10  # of a gradient's: P spans no more than double precision can hold


class State(NamedTuple):
    core: Core  # the weights are a, then b, each with its newest tap last
    filtered_inputs: Array  # of x / A
    filtered_outputs: Array  # of y / A
    inverse: Array
    vectors: Array  # scratch [channels, 2, weights padded]


class Parameters(NamedTuple):
    shape: Shape
    forgetting: float
    eps: float  # 0 to follow the levels
    poles: int


@kernel
def iir(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, _output, value, verb, table)


@inline
def _output(channel: Channel, state: State, parameters: Parameters, n: int = 0) -> complex:
    """The estimate of sample n. Each reference's x / A and y / A enter their lines."""
    poles, taps = parameters.poles, channel.taps
    inputs, outputs = rows_of(state.filtered_inputs, channel.number), rows_of(state.filtered_outputs, channel.number)
    total = 0 * inputs.first[0]
    for r in range(inputs.references):
        a = row(channel.weights, r, 0)
        _recur(a, row(inputs, r, n + taps), poles, row(channel.lines, r, n)[taps - 1])
        y = dot(pointer(a, poles), row(inputs, r, n + poles + 1), taps)
        _recur(a, row(outputs, r, n), poles, y)
        total += y
    result: complex = total
    return result


@inline
def _recur(a: Pointer, line: Pointer, poles: int, sample: complex) -> None:
    """Pass a sample through 1 / A(z), whose last outputs are in the line."""
    for k in range(poles):
        sample -= a[k] * line[k]
    line[poles] = sample


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    poles, taps = parameters.poles, channel.taps
    for n in range(chunk.frames):
        d, y = chunk.d[n], _output(channel, state, parameters, n)
        chunk.y[n] = y
        if adapt:
            line_power = power(channel.lines, n, taps)
            if parameters.eps == 0 and _is_too_loud(channel.levels[0], d, y):
                _restart(channel, state, poles, n)
            elif line_power > 0:
                _update(channel, state, parameters, n, line_power, d, y)
            if parameters.eps == 0:
                _lean_on_primary(channel, state, poles, n, d - y)
            account(channel, line_power, d, y, False)
    let_go(rows_of(state.filtered_inputs, channel.number), taps + poles, chunk)
    let_go(rows_of(state.filtered_outputs, channel.number), poles, chunk)


@inline
def _primary_power(levels: Any, d: complex) -> float:
    result: float = max(levels.lasting.primary, levels.recent.primary, levels.sums.primary / TICK, power_of(d))
    return result


@inline
def _is_too_loud(levels: Any, d: complex, y: complex) -> bool:
    return bool(max(levels.recent.estimate / _LOUD, power_of(y) / _BURST) > _primary_power(levels, d))


@inline
def _lean_on_primary(channel: Channel, state: State, poles: int, n: int, error: complex) -> None:
    """While y explains little it cannot show where the poles are, so the gradient takes d in its place, as in the
    method of Steiglitz and McBride. That would let noise bias the poles, so it fades quickly as the fit improves."""
    lasting, outputs = channel.levels[0].lasting, rows_of(state.filtered_outputs, channel.number)
    unexplained = lasting.error / lasting.primary if lasting.error < lasting.primary else 1.0
    for r in range(outputs.references):
        row(outputs, r, n)[poles] += unexplained**4 * error


@inline
def _restart(channel: Channel, state: State, poles: int, n: int) -> None:
    inputs, outputs = rows_of(state.filtered_inputs, channel.number), rows_of(state.filtered_outputs, channel.number)
    for r in range(inputs.references):
        for k in range(poles + channel.taps):
            row(channel.weights, r, 0)[k] = row(inputs, r, n + 1)[k] = 0
        for k in range(poles):
            row(outputs, r, n + 1)[k] = 0
    for i in range(state.inverse.shape[1]):
        state.inverse[channel.number, i, i] = 0  # which `confine` takes as unknown
    channel.levels[0].recent.estimate = 0.0


@inline
def _update(
    channel: Channel, state: State, parameters: Parameters, n: int, line_power: float, d: complex, y: complex
) -> None:
    poles, taps, inverse, levels = parameters.poles, channel.taps, state.inverse[channel.number], channel.levels[0]
    inputs, outputs = rows_of(state.filtered_inputs, channel.number), rows_of(state.filtered_outputs, channel.number)
    g, z = pointer(state.vectors[channel.number, 0], 0), pointer(state.vectors[channel.number, 1], 0)
    weight, presumed_b = trust(channel, parameters.eps, line_power, d)  # an energy, in every direction
    noise = levels.recent.error + power_of(d - y)
    # In the units of a sample at the reference's usual level, so that the poles hold while it fades.
    usual_weight = fit_weight(
        levels, span(channel), max(line_power, span(channel) * levels.peak_reference), power_of(d)
    )
    presumed_a = _CAUTION * usual_weight * noise if parameters.eps == 0 else presumed_b
    for r in range(inputs.references):
        first, past_y, past_v = r * (poles + taps), row(outputs, r, n), row(inputs, r, n + poles + 1)
        least_a = max(presumed_a, _LEAST_ENERGY * energy(past_y, poles)) or presumed_b
        least_b = max(presumed_b, _LEAST_ENERGY * energy(past_v, taps) / taps)
        for k in range(poles + taps):
            g[first + k] = -past_y[k] if k < poles else past_v[k - poles]
            confine(inverse, first + k, 1 / (least_a if k < poles else least_b), z)
    project(inverse, g, z)
    scaling = weight / (parameters.forgetting + weight * max(0.0, dot(g, z, len(inverse)).real))
    step = g
    for i in range(len(inverse)):
        step[i] = z[i] * (scaling * (d - y))
    downdate(inverse, z, scaling, 1 / parameters.forgetting)
    if parameters.eps == 0:
        _add_prior(channel, inverse, poles, _PRIOR * (1 - parameters.forgetting) * weight * noise, step)
    _move_within_circle(channel, poles, step, z)


@inline
def _add_prior(channel: Channel, inverse: Array, poles: int, weight: float, step: Pointer) -> None:
    """Add the step that imagined samples of this weight would cause, which say that each a is zero."""
    for r in range(channel.lines.references):
        for k in range(poles):
            j = r * (poles + channel.taps) + k
            pull = row(channel.weights, r, 0)[k] * (weight / (1 + weight * poles * inverse[j, j].real))
            for i in range(len(inverse)):
                step[i] -= pull * inverse[j, i].conjugate()


@inline
def _move_within_circle(channel: Channel, poles: int, step: Pointer, scratch: Pointer) -> None:
    size, share = poles + channel.taps, 1.0
    for r in range(channel.lines.references):
        while share > 0 and not _is_stable(row(channel.weights, r, 0), share, pointer(step, r * size), poles, scratch):
            share = share / 2 if share > 0.5**_HALVINGS else 0.0
    for r in range(channel.lines.references if share > 0 else 0):
        for k in range(size):
            row(channel.weights, r, 0)[k] += share * step[r * size + k]


@inline
def _is_stable(a: Pointer, share: float, step: Pointer, poles: int, c: Pointer) -> bool:
    """Whether a + share * step, rounded as it would be stored, has its poles within RADIUS.

    The polynomial is stepped down, order by order, and every reflection coefficient must be smaller than one.
    """
    gain = 1.0
    for k in range(poles - 1, -1, -1):
        gain /= RADIUS
        c[k] = like(a[k], a[k] + share * step[k]) * gain
    for highest in range(poles):
        reflection = c[highest]
        left = 1 - power_of(reflection)
        if not left > 0:
            return False
        for i in range(highest + 1, (highest + poles) // 2 + 1):
            j = highest + poles - i
            first, second = c[i], c[j]
            c[i] = (first - reflection * second.conjugate()) * (1 / left)
            c[j] = (second - reflection * first.conjugate()) * (1 / left)
    return True
