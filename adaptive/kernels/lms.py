"""The Widrow-Hoff recursion over a tapped delay line, sample for sample, by look-ahead.

With u(n) the delay line and v(n) the direction of the update, conj(u(n)) or its sign:

    y(n) = w . u(n),     g(n) = step(n) * rule(d(n) - y(n)),     w <- keep * w + g(n) * v(n)

Unrolled over a block that starts with weights w (shown for keep = 1):

    y(n) = w . u(n) + sum over earlier j in the block of g(j) * (v(j) . u(n))
    w   += sum over the block of g(j) * v(j)

The first term and the update are correlations, which run from registers near the core's multiply-add peak.
The overlaps v(j) . u(j + lag) are one sliding sum per lag, so the serial part costs nothing per tap.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..compiler.addresses import call, widen
from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import sign
from ..compiler.simd import (
    REGISTER_BYTES,
    Pointer,
    Vector,
    advance,
    fma,
    head,
    inner,
    lane,
    lanes,
    leading,
    like,
    load,
    move,
    one_lane,
    parts,
    pointer,
    running_total,
    square_root,
    store,
    total,
    zeros,
    zeros_like,
)
from ..dsp.correlate import OVERREAD, PADDING, add_correlation, correlate, energy, scale
from . import step_size
from .delay_line import CHUNK, Rows, let_go, row, rows_of
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .transversal import Channel, Core, Shape, estimate, move_along, power, renew, span, walk

BLOCK_REGISTERS = 4  # fewer leave the correlations waiting for loads; more slow the serial part
_SHORT_REGISTERS = 2
SHORT_TAPS = 64 if REGISTER_BYTES == 64 else 0  # up to here the serial part is most of the work
_STAGE = CHUNK + OVERREAD
SCRATCH = 2 * _STAGE + 2 * OVERREAD  # samples of scratch for each channel
# A sliding sum carries the rounding of all that passed through it. Once that is this many times what the sum
# now holds, through age or because a loud passage left, the block ends there and the sums start afresh.
TURNOVER = 256.0


Sums = tuple[float, float]  # the power that a delay line holds without its newest sample; all that has passed through


class State(NamedTuple):
    core: Core
    directions: Array  # the lines as the update uses them; for real LMS, the lines themselves
    scales: Array
    scratch: Array
    steps: Array  # real scratch
    plans: Array  # these two are empty unless the filter is long
    spectra: Array


class Parameters(NamedTuple):
    shape: Shape
    step: step_size.Step
    rule: int  # the address of one of `rules`, or zero for none
    sign_data: bool
    keep: float


class Work(NamedTuple):
    block: Vector  # of zeros
    directions: Rows
    scales: Array  # this channel's record comes first
    d: Pointer  # the chunk's, with room for whole vectors
    y: Pointer
    drives: Pointer  # the block's
    gains: Pointer
    steps: Pointer
    powers: Pointer  # of a tap


@kernel
def lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


@kernel
def short_lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """`lms` in blocks of half the length."""
    walk(_filter_short, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter_singly, weighted_sum, value, verb, table)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    work = work_of(state, channel.number, zeros(chunk.y, BLOCK_REGISTERS))
    _filter_with(filter_directly, channel, chunk, work, parameters, adapt)


@inline
def _filter_short(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    work = work_of(state, channel.number, zeros(chunk.y, _SHORT_REGISTERS))
    _filter_with(filter_directly, channel, chunk, work, parameters, adapt)


@inline
def _filter_singly(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    _filter_with(
        _sample_by_sample, channel, chunk, work_of(state, channel.number, one_lane(chunk.y)), parameters, adapt
    )


@inline
def _filter_with(
    recursion: Callable[..., None], channel: Channel, chunk: Span, work: Work, parameters: Parameters, adapt: bool
) -> None:
    has_directions = parameters.sign_data or parts(chunk.x) == 2
    if has_directions:
        _take_in_directions(work.directions, parameters, chunk)
    move(work.d, chunk.d, chunk.frames)
    recursion(channel, work, parameters, 0, chunk.frames, adapt)
    move(chunk.y, work.y, chunk.frames)
    if has_directions:
        let_go(work.directions, parameters.shape.reach, chunk)


@inline
def work_of(state: State, index: int, block: Vector) -> Work:
    d = pointer(state.scratch, index * SCRATCH)
    y, drives, gains = pointer(d, _STAGE), pointer(d, 2 * _STAGE), pointer(d, 2 * _STAGE + OVERREAD)
    steps = pointer(state.steps, index * OVERREAD)
    return Work(
        block,
        rows_of(state.directions, index),
        state.scales[index:],
        d,
        y,
        drives,
        gains,
        steps,
        pointer(steps, OVERREAD // 2),
    )


@inline
def _take_in_directions(directions: Rows, parameters: Parameters, chunk: Span) -> None:
    for r in range(chunk.references):
        x, v = pointer(chunk.x, r * chunk.stride), row(directions, r, parameters.shape.reach)
        for n in range(chunk.frames):
            v[n] = (sign(x[n]) if parameters.sign_data else x[n]).conjugate()


@inline
def filter_directly(channel: Channel, work: Work, parameters: Parameters, start: int, stop: int, adapt: bool) -> None:
    """Samples `start` to `stop` of the chunk, with both correlations in the time domain."""
    n, size = start, lanes(work.block)
    while n < stop and not adapt:
        store(work.y, n, _estimates(channel, n, work.block))
        n += size
    while n < stop:
        overlaps, held = _fresh_sums(channel, work, n)
        sums, fresh = (held, held), True
        while n < stop and fresh:
            count, fresh, sums = prepare_block(channel, work, parameters, n, stop, sums)
            overlaps = learn_block(channel, work, parameters, n, count, _estimates(channel, n, work.block), overlaps)
            _update(channel, work, parameters, n, count)
            renew(channel, step_size.is_levelled(parameters.step))
            n += count


@inline
def _sample_by_sample(channel: Channel, work: Work, parameters: Parameters, start: int, stop: int, adapt: bool) -> None:
    """Blocks of one sample, for when the next is not known: there is nothing to look ahead to."""
    weights, taps = channel.weights, channel.taps
    for n in range(start, stop):
        work.y[n] = estimate(channel, n)
        if not adapt:
            continue
        held = like(work.steps[0], power(channel.lines, n, taps - 1))
        prepare_block(channel, work, parameters, n, stop, (held, held))
        learn_block(channel, work, parameters, n, 1, load(work.y, n, work.block), work.block)
        if parameters.keep != 1:
            scale(weights.first, weights.references * weights.stride, parameters.keep)
        gain = work.gains[0]
        if parameters.sign_data:
            for r in range(weights.references):
                w, v = row(weights, r, 0), row(work.directions, r, n)
                for k in range(taps):
                    w[k] += gain * v[k]
        else:
            move_along(weights, gain, channel.lines, n, taps)
        renew(channel, step_size.is_levelled(parameters.step))


@inline
def prepare_block(
    channel: Channel, work: Work, parameters: Parameters, n: int, stop: int, sums: Sums
) -> tuple[int, bool, Sums]:
    """Set the powers and steps of the block at n. Returns its length, whether the sums can go on, and the sums."""
    held, passed = sums
    entering, leaving = (
        _powers_at(channel.lines, n + channel.taps - 1, work.block),
        _powers_at(channel.lines, n, work.block),
    )
    powers = running_total(entering - leaving) + leaving + held
    sound = max(1, leading(powers, (running_total(entering) + passed) * (1 / TURNOVER)))
    count = min(sound, stop - n, step_size.TICK - channel.levels[0].elapsed)

    d, mean_powers = load(work.d, n, powers), powers * (1 / span(channel))
    steps = step_size.steps(parameters.step, channel.levels[0], span(channel), powers, inner(d, d))
    if parameters.sign_data and parameters.step.law == step_size.STEADY:
        steps = steps * square_root(mean_powers)  # the size that the signs lack
    store(work.steps, 0, steps)
    store(work.powers, 0, mean_powers)
    sums = held + total(head(entering - leaving, count)), passed + total(head(entering, count))
    return count, sound == lanes(powers), sums


@inline
def learn_block(
    channel: Channel, work: Work, parameters: Parameters, n: int, count: int, estimates: Vector, overlaps: Vector
) -> Vector:
    """From the block's estimates by the old weights, its true ones and its gains. Returns the overlaps, slid on."""
    if parameters.rule != 0:  # each case is compiled apart: the mere chance of a call keeps vectors out of registers
        overlaps = _solve(channel, work, parameters, n, count, estimates, overlaps, False, True)
    elif channel.lines.references == 1 and parameters.keep == 1:
        overlaps = _solve(channel, work, parameters, n, count, estimates, overlaps, True, False)
    else:
        overlaps = _solve(channel, work, parameters, n, count, estimates, overlaps, False, False)
    if step_size.is_levelled(parameters.step):
        d, y, drives = load(work.d, n, estimates), load(work.y, n, estimates), load(work.drives, 0, estimates)
        step_size.observe_block(channel.levels[0], count, load(work.powers, 0, estimates), d, y, drives)
    return overlaps


@inline
def _fresh_sums(channel: Channel, work: Work, n: int) -> tuple[Vector, float]:
    """The overlaps at lags 1, 2, ... and the power of sample n's delay line, less its newest sample."""
    overlaps, held = work.block, energy(work.y, 0)
    taps = channel.taps
    whole = (taps - 1) // PADDING * PADDING
    for r in range(channel.lines.references):
        u, v = row(channel.lines, r, n), row(work.directions, r, n)
        overlaps = correlate(v, whole, pointer(u, 1), overlaps)
        for k in range(whole, taps - 1):
            overlaps = fma(v[k], load(u, k + 1, overlaps), overlaps)
        held += energy(u, taps - 1)
    return overlaps, held


@inline
def _powers_at(lines: Rows, offset: int, block: Vector) -> Vector:
    """|sample|^2 over a block, summed over the references."""
    powers = inner(block, block)
    for r in range(lines.references):
        samples = load(row(lines, r, offset), 0, block)
        powers = powers + inner(samples, samples)
    return powers


@inline
def _estimates(channel: Channel, n: int, block: Vector) -> Vector:
    """w . u for the block that starts at n, with the weights as they stand."""
    estimates = block
    for r in range(channel.lines.references):
        estimates = correlate(row(channel.weights, r, 0), channel.taps, row(channel.lines, r, n), estimates)
    return estimates


@inline
def _solve(
    channel: Channel,
    work: Work,
    parameters: Parameters,
    n: int,
    count: int,
    estimates: Vector,
    overlaps: Vector,
    plain: bool,
    has_rule: bool,
) -> Vector:
    """The serial part: each sample's gain corrects the estimates after it. Returns the overlaps, slid on."""
    lines, directions = channel.lines, work.directions
    references = 1 if plain else lines.references
    store(work.gains, 0, zeros_like(estimates))
    for j in range(count):
        oldest, newest = n + j, n + j + channel.taps - 1
        for r in range(references):
            overlaps = fma(row(directions, r, newest)[0], load(row(lines, r, newest), 1, overlaps), overlaps)
        d, y = work.d[n + j], lane(estimates, 0)
        drive, step = d - y, work.steps[j]
        if has_rule:
            line_power = widen(work.powers[j]) * span(channel)
            drive = like(drive, call(parameters.rule, widen(drive), line_power, widen(d), work.scales[0]))
        estimates = advance(estimates) if plain or parameters.keep == 1 else parameters.keep * advance(estimates)
        # Scaling the overlaps, not the drive, keeps the step out of the chain from one sample to the next.
        estimates = fma(drive, step * overlaps, estimates)
        work.y[n + j], work.drives[j], work.gains[j] = y, drive, step * drive
        for r in range(references):
            overlaps = fma(-row(directions, r, oldest)[0], load(row(lines, r, oldest), 1, overlaps), overlaps)
    return overlaps


@inline
def _update(channel: Channel, work: Work, parameters: Parameters, n: int, count: int) -> None:
    """w <- keep^count * w + sum over j < count of keep^(count - 1 - j) * g(j) * v(n + j)"""
    if parameters.keep != 1:
        kept = 1.0
        for j in range(count - 1, -1, -1):
            work.gains[j] *= kept
            kept *= parameters.keep
        scale(channel.weights.first, channel.weights.references * channel.weights.stride, kept)
    size = lanes(work.block)
    for r in range(channel.lines.references):
        add_correlation(row(channel.weights, r, 0), channel.taps, work.gains, size, row(work.directions, r, n))
