"""Multiple-error LMS (Elliott, Stothers and Nelson, 1987). Loudspeaker k reaches microphone m through a path s[m, k]:

    drive[k] = sum over r of w[k, r] . u[r],      y[m] = sum over k of s[m, k] * drive[k],      e = d - y

    w[k, r] += mu * sum over m of e[m] * v[m, k, r] / |v|^2

where v[m, k, r] is the delay line of reference r passed through a model of s[m, k], and |v|^2 is over all of them.
"""

from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.jit import inline, kernel
from ..compiler.simd import fma, head, lanes, like, load, pointer, store, zeros
from ..dsp.correlate import add_correlation
from . import step_size
from .delay_line import CHUNK, Rows, let_go, row, rows_of, take_in
from .signals import Signals, Span, span_of
from .step_size import Step
from .transversal import Channel, Core, Shape, output_of, power, renew, span

FREEZE, ADAPT, LOOK = range(3)  # LOOK takes one frame and changes nothing that lasts


class State(NamedTuple):
    core: Core  # of one channel, with a row of weights for each loudspeaker and reference
    filtered: Array  # v: [microphones, loudspeakers x references, line]
    drives: Array  # [1, loudspeakers, line]
    paths: Array  # s: [microphones, loudspeakers, padded], reversed like weights
    models: Array


class Parameters(NamedTuple):
    shape: Shape
    step: Step
    path_taps: int


@kernel
def control(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, verb: int) -> None:
    """Filter frames `start` to `stop`. The rows of d, y and e are the microphones."""
    mode = flush_denormals()
    (taps, reach), lines, drives = parameters.shape, rows_of(state.core.lines, 0), rows_of(state.drives, 0)
    for first in range(start, stop, CHUNK):
        chunk = span_of(signals, 0, first, min(first + CHUNK, stop))
        take_in(lines, reach, chunk)
        if verb != LOOK:
            _filter_references(chunk, state, parameters)
        _filter(chunk, state, parameters, verb == ADAPT)
        if verb != LOOK:
            let_go(lines, reach, chunk)
            let_go(drives, parameters.path_taps - 1, chunk)
            for m in range(len(state.filtered)):
                let_go(rows_of(state.filtered, m), taps - 1, chunk)
    restore_denormals(mode)


@inline
def _filter_references(chunk: Span, state: State, parameters: Parameters) -> None:
    (taps, reach), length, lines = parameters.shape, parameters.path_taps, rows_of(state.core.lines, 0)
    for m in range(len(state.filtered)):
        filtered, models = rows_of(state.filtered, m), rows_of(state.models, m)
        for j in range(filtered.references):
            k, r = divmod(j, lines.references)
            newest = row(filtered, j, taps - 1)
            for n in range(chunk.frames):
                newest[n] = 0
            add_correlation(newest, chunk.frames, row(models, k, 0), length, row(lines, r, reach + 1 - length))


@inline
def _filter(chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    (taps, reach), length, core, microphones = parameters.shape, parameters.path_taps, state.core, len(state.filtered)
    weights, lines, drives = rows_of(core.weights, 0), rows_of(core.lines, 0), rows_of(state.drives, 0)
    channel, levels = (
        Channel(weights, rows_of(state.filtered, 0), core.levels, pointer(core.trail, 0), taps, 0),
        core.levels[0],
    )
    line_power = 0.0
    for m in range(microphones * adapt):
        line_power += power(rows_of(state.filtered, m), 0, taps - 1)
    for n in range(chunk.frames):
        for k in range(drives.references):
            own = Rows(row(weights, k * lines.references, 0), lines.references, weights.stride)
            row(drives, k, n)[length - 1] = output_of(own, lines, n + reach + 1 - taps, taps)
        primary = estimate = error = 0.0
        for m in range(microphones):
            i = m * chunk.stride + n
            d, y = chunk.d[i], output_of(rows_of(state.paths, m), drives, n, length).real
            chunk.y[i], chunk.e[i] = y, d - y
            primary, estimate, error = primary + d * d, estimate + y * y, error + (d - y) ** 2
        if adapt:
            line_power += _power_at(state.filtered, n + taps - 1)
            step = step_size.steps(parameters.step, levels, span(channel), line_power, primary)
            _update(weights, like(chunk.e[0], step), chunk, state.filtered, n, taps)
            step_size.observe_powers(levels, line_power / span(channel), primary, estimate, error)
            renew(channel, step_size.is_levelled(parameters.step))
            line_power = max(0.0, line_power - _power_at(state.filtered, n))


@inline
def _update(weights: Rows, step: float, chunk: Span, filtered: Array, n: int, taps: int) -> None:
    """The microphones are summed in registers, so that each weight is stored once."""
    block = zeros(weights.first, 4)
    for j in range(weights.references):
        w = row(weights, j, 0)
        for k in range(0, taps, lanes(block)):
            gradient = zeros(w, 4)
            for m in range(len(filtered)):
                gradient = fma(chunk.e[m * chunk.stride + n], load(row(rows_of(filtered, m), j, n), k, block), gradient)
            store(w, k, fma(step, head(gradient, taps - k), load(w, k, block)))


@inline
def _power_at(filtered: Array, n: int) -> float:
    """Of one sample of every line."""
    microphones, rows, stride = filtered.shape
    samples, total = pointer(filtered, n), 0.0
    for j in range(microphones * rows):
        total += samples[j * stride] ** 2
    return total
