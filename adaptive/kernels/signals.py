"""The signals that every filter kernel takes, and the loops that prepare them."""

import math
from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, inline_as_written, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, greatest, inner, lanes, load, maximum, pointer, total, zeros

_TILE = 64  # frames transposed together, so that each cache line is fetched once


class Signals(NamedTuple):
    """Contiguous, with time last."""

    x: Array  # [channels or 1, references, frames]
    d: Array  # [channels, frames]
    y: Array  # like d, written
    e: Array  # like d, written


class Span(NamedTuple):
    """A stretch of one channel."""

    x: Pointer
    d: Pointer
    y: Pointer
    e: Pointer
    frames: int
    references: int
    stride: int  # from one reference to the next in x


@inline
def span_of(signals: Signals, channel: int, start: int, stop: int) -> Span:
    """Frames `start` to `stop` of a channel."""
    x, d, y, e = signals
    sources, references, stride = x.shape
    offset = channel * stride + start
    source = pointer(x, min(channel, sources - 1) * references * stride + start)
    return Span(source, pointer(d, offset), pointer(y, offset), pointer(e, offset), stop - start, references, stride)


@inline_as_written
def _peak_power(signal: Array) -> float:
    """The greatest |sample|^2 of a contiguous array, or infinity if one is not finite."""
    samples, block = pointer(signal, 0), zeros(signal, 4)
    peaks = poison = inner(block, block)
    whole = signal.size - signal.size % lanes(block)
    for i in range(0, whole, lanes(block)):
        powers = inner(load(samples, i, block), load(samples, i, block))
        peaks, poison = maximum(powers, peaks), poison + powers * 0
    peak: float = greatest(peaks) if math.isfinite(total(poison)) else math.inf
    for i in range(whole, signal.size):
        power = power_of(samples[i])
        peak = max(peak, power) if math.isfinite(power) else math.inf
    return peak


@kernel
def peak_powers(first: Array, second: Array) -> tuple[float, float]:
    """The greatest |sample|^2 of each of two contiguous arrays; infinity for one that is not finite."""
    return _peak_power(first), _peak_power(second)


@kernel
def transpose(source: Array, target: Array, start: int, stop: int) -> None:
    """target[:, start:stop] = source[start:stop].T"""
    frames, channels = source.shape
    for first in range(start, stop, _TILE):
        for channel in range(channels):
            column, row = pointer(source, first * channels + channel), pointer(target, channel * frames + first)
            for i in range(min(_TILE, stop - first)):
                row[i] = column[i * channels]
