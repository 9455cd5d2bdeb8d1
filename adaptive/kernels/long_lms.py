"""The same recursion as `lms`, for long real filters: look-ahead over segments of hundreds of samples, by FFT.

The line is cut into pieces of one segment. H(q) is the spectrum of piece q, padded to twice its length, and Z(q)
that of pieces q and q + 1. For the segment that starts at piece s, with W(p) the spectrum of the weights' piece p:

    estimates = IFFT(sum of conj(W(p)) * Z(s + p)),   overlaps = IFFT(sum of conj(H(s + p)) * Z(s + p))
    piece p of w += IFFT(conj(FFT(gains)) * Z(s + p))

Within the segment, blocks are solved as in `lms`, and each passes its gains on to the later estimates.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..compiler.arrays import Array, aligned_zeros
from ..compiler.jit import inline, kernel, subroutine
from ..compiler.simd import REGISTER_BYTES, Pointer, advance, fma, lane, lanes, load, move, pointer, store, zeros
from ..dsp import fft
from ..dsp.correlate import energy, scale
from . import step_size
from .delay_line import CHUNK
from .lms import (
    BLOCK_REGISTERS,
    TURNOVER,
    Parameters,
    State,
    Work,
    filter_directly,
    learn_block,
    prepare_block,
    work_of,
)
from .signals import Signals, Span
from .transversal import Channel, renew, span, walk

LEAST_TAPS = 1024  # below this the time domain is quicker
_BALANCE = 2 * REGISTER_BYTES  # a segment of sqrt(this * taps) spends as long on FFTs as on passing gains on
_LONGEST_SEGMENT = 2048
_MARGIN = 16  # floats after a spectrum's bins
_SCRATCH_ROWS = 6


class _Segments(NamedTuple):
    """Each pointer is a row of 2 * (size + _MARGIN) floats: a frame, or a spectrum's real and imaginary parts."""

    plan: Pointer
    size: int
    frame: Pointer
    spectrum: Pointer
    total: Pointer
    estimates: Pointer
    overlaps: Pointer
    gains: Pointer
    pieces: Pointer  # H(0), Z(0), H(1), Z(1), ...


def new_scratch(channels: int, taps: int, dtype: DTypeLike) -> tuple[Array, Array]:
    """The `plans` and `spectra` of a state; empty for no taps."""
    if not taps:
        return np.zeros((channels, 0), dtype), np.zeros((channels, 0), dtype)
    size = min(_LONGEST_SEGMENT, 2 ** round(math.log2(_BALANCE * taps) / 2 - 0.25))
    rows = _SCRATCH_ROWS + 2 * ((taps + CHUNK) // size + 3)
    return fft.new_plans(channels, 2 * size, dtype), aligned_zeros((channels, rows * 2 * (size + _MARGIN)), dtype)


@kernel
def long_lms(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    work, segments = (
        work_of(state, channel.number, zeros(chunk.y, BLOCK_REGISTERS)),
        _segments_of(state, channel.number),
    )
    move(work.d, chunk.d, chunk.frames)
    start = 0
    while start < chunk.frames:
        stop = chunk.frames
        if adapt and step_size.is_levelled(parameters.step):  # a review needs the weights up to date
            stop = min(stop, start + step_size.until_review(channel.levels[0], span(channel)))
        if stop - start >= segments.size and parameters.keep == 1 and _is_even(channel, start, stop):
            _by_segments(channel, work, parameters, segments, start, stop, adapt)
        else:
            filter_directly(channel, work, parameters, start, stop, adapt)
        start = stop
    move(chunk.y, work.y, chunk.frames)


@inline
def _segments_of(state: State, index: int) -> _Segments:
    plan, first = pointer(state.plans[index], 0), pointer(state.spectra[index], 0)
    row = 2 * (int(plan[0]) + _MARGIN)
    return _Segments(
        plan,
        int(plan[0]),
        first,
        pointer(first, row),
        pointer(first, 2 * row),
        pointer(first, 3 * row),
        pointer(first, 4 * row),
        pointer(first, 5 * row),
        pointer(first, _SCRATCH_ROWS * row),
    )


@inline
def _is_even(channel: Channel, start: int, stop: int) -> bool:
    """Whether every delay line holds a fair share of all the power. An FFT spreads the rounding of the loudest."""
    line, taps = channel.lines.first, channel.taps
    least, step = math.inf, taps // 2
    for n in range(start, stop, step):
        least = min(least, energy(pointer(line, n + step), taps - step))  # what the next `step` lines have in common
    return least > energy(pointer(line, start), stop - start + taps - 1) / (TURNOVER / 2)


@inline
def _by_segments(
    channel: Channel, work: Work, parameters: Parameters, segments: _Segments, start: int, stop: int, adapt: bool
) -> None:
    size, taps, line = segments.size, channel.taps, pointer(channel.lines.first, start)
    _transform_pieces(segments, line, stop - start + taps - 1, (stop - start - 1) // size + (taps - 1) // size + 1)
    for first in range(start, stop, size):
        piece, last = (first - start) // size, min(first + size, stop)
        _correlate(segments, channel.weights.first, taps, piece, segments.estimates, False)
        if not adapt:
            move(pointer(work.y, first), segments.estimates, last - first)
            continue
        _correlate(segments, pointer(channel.lines.first, first), taps - 1, piece, segments.overlaps, True)
        _learn(channel, work, parameters, segments, first, last)
        _update(segments, channel.weights.first, taps, piece, last - first)
        renew(channel, step_size.is_levelled(parameters.step))


@inline
def _learn(channel: Channel, work: Work, parameters: Parameters, segments: _Segments, first: int, last: int) -> None:
    block, overlaps = work.block, pointer(segments.overlaps, 1)
    held = energy(pointer(channel.lines.first, first), channel.taps - 1)
    n, sums = first, (held, held)
    while n < last:
        count, _, sums = prepare_block(channel, work, parameters, n, last, sums)
        estimates = pointer(segments.estimates, n - first)
        learn_block(channel, work, parameters, n, count, load(estimates, 0, block), load(overlaps, 0, block))
        move(pointer(segments.gains, n - first), work.gains, count)
        if n + count < last:
            _pass_on(pointer(channel.lines.first, n), channel.taps, work.gains, count, overlaps, estimates, last - n)
            renew(channel, step_size.is_levelled(parameters.step))
        n += count


@inline
def _pass_on(
    line: Pointer, taps: int, gains: Pointer, count: int, overlaps: Pointer, estimates: Pointer, remaining: int
) -> None:
    """Slide the overlaps at every lag that the segment still needs, and add each gain's effect to the estimates."""
    block = zeros(line, BLOCK_REGISTERS)
    for lag in range(0, remaining - 1, lanes(block)):
        slid, effects, later = load(overlaps, lag, block), block, pointer(estimates, lag + 1)
        for j in range(count):
            oldest, newest = pointer(line, j), pointer(line, j + taps - 1)
            slid = fma(newest[0], load(newest, lag + 1, block), slid)
            effects = fma(gains[j], slid, effects)
            later[j] += lane(effects, 0)
            effects, slid = advance(effects), fma(-oldest[0], load(oldest, lag + 1, block), slid)
        store(overlaps, lag, slid)
        store(later, count, load(later, count, block) + effects)


@inline
def _piece(segments: _Segments, index: int, paired: bool) -> Pointer:
    """H(index), or Z(index) if `paired`."""
    return pointer(segments.pieces, (2 * index + paired) * 2 * (segments.size + _MARGIN))


@subroutine
def _transform(segments: _Segments, values: Pointer, count: int, spectrum: Pointer) -> None:
    """The spectrum of up to a segment of values, padded with zeros."""
    count = max(0, min(count, segments.size))
    scale(segments.frame, 2 * segments.size, 0.0)
    move(segments.frame, values, count)
    fft.forward(segments.plan, segments.frame, spectrum, pointer(spectrum, segments.size + _MARGIN))


@inline
def _transform_pieces(segments: _Segments, line: Pointer, length: int, count: int) -> None:
    for index in range(count + 1):
        _transform(
            segments,
            pointer(line, index * segments.size),
            length - index * segments.size,
            _piece(segments, index, False),
        )
    for index in range(count):  # a delay of half the frame flips the odd bins
        own, following, paired = (
            _piece(segments, index, False),
            _piece(segments, index + 1, False),
            _piece(segments, index, True),
        )
        for k in range(2 * (segments.size + _MARGIN)):
            paired[k] = own[k] + (-following[k] if k & 1 else following[k])


@inline
def _multiply(segments: _Segments, conjugated: Pointer, other: Pointer, accumulate: bool) -> None:
    """total = conj(conjugated) * other, plus what it held if `accumulate`."""
    half, total, v = segments.size + _MARGIN, segments.total, zeros(other, 1)
    for k in range(0, half, lanes(v)):
        a, b, c, d = load(conjugated, k, v), load(conjugated, half + k, v), load(other, k, v), load(other, half + k, v)
        real, imaginary = (load(total, k, v), load(total, half + k, v)) if accumulate else (v, v)
        store(total, k, real + a * c + b * d)
        store(total, half + k, imaginary + a * d - b * c)


@subroutine
def _correlate(segments: _Segments, values: Pointer, count: int, piece: int, out: Pointer, is_line: bool) -> None:
    """out[i] = the sum over k < count of values[k] * line[piece * size + k + i], for i up to a segment."""
    for index, first in enumerate(range(0, count, segments.size)):
        spectrum = _piece(segments, piece + index, False)
        if not is_line or count - first < segments.size:
            spectrum = segments.spectrum
            _transform(segments, pointer(values, first), count - first, spectrum)
        _multiply(segments, spectrum, _piece(segments, piece + index, True), index > 0)
    fft.inverse(segments.plan, segments.total, pointer(segments.total, segments.size + _MARGIN), out)


@inline
def _update(segments: _Segments, weights: Pointer, taps: int, piece: int, count: int) -> None:
    _transform(segments, segments.gains, count, segments.spectrum)
    for index, first in enumerate(range(0, taps, segments.size)):
        _multiply(segments, segments.spectrum, _piece(segments, piece + index, True), False)
        fft.inverse(segments.plan, segments.total, pointer(segments.total, segments.size + _MARGIN), segments.frame)
        own, change = pointer(weights, first), segments.frame
        for k in range(min(segments.size, taps - first)):
            own[k] += change[k]
