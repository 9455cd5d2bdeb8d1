"""One sample in two halves: its estimate, and the update once the desired value is known.

The first half only looks: the sample waits. The second runs it through the filter's usual recursion, so the two
equal a call of one frame. A sample that still waits when the next one comes goes through with the weights frozen.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..compiler.addresses import as_pointer, call, unpack, widen
from ..compiler.arrays import Array
from ..compiler.jit import brief_kernel, inline
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, like, move, pointer
from .delay_line import rows_of, take_in
from .signals import Signals, span_of
from .transversal import Channel, channel_of, estimate, walk

PREDICT, ADAPT, ADAPT_TO_ERROR = range(3)  # verbs
BAD_SAMPLE, NO_ESTIMATE, DIVERGED = range(3)  # why a call returned NaN


class Table(NamedTuple):
    state: Any
    parameters: Any
    sample: Signals  # of one frame. While it waits, d is its estimate
    given: Array  # a call's values, of which the first is its argument
    progress: Array  # the stream's record
    most_power: float  # of any sample


@brief_kernel
def enter(gate: int, verb: int, value: complex) -> complex:
    """The way from Python to any filter. At `gate` are the addresses of its `one_sample`, or zero, and of its table."""
    function, table = as_pointer(gate)[0], as_pointer(gate)[1]
    result: complex = call(function, value, verb, as_pointer(table)) if function else like(value, math.nan)
    return result


@inline
def weighted_sum(channel: Channel, state: Any, parameters: Any) -> complex:
    """The estimate of most filters."""
    return estimate(channel, 0)


@inline
def take_sample(
    filter_chunk: Callable[..., None], look: Callable[..., complex], value: complex, verb: int, address: Pointer
) -> complex:
    """The first channel's estimate or error. `look(channel, state, parameters)` must change nothing that lasts."""
    table = unpack(address)
    sample, given, progress = table.sample, pointer(table.given, 0), table.progress[0]
    given[0] = value
    peak = 0.0
    for i in range(sample.x.size if verb == PREDICT else sample.d.size):
        if not power_of(given[i]) < table.most_power:
            return _fail(progress, BAD_SAMPLE, value)
        peak = max(peak, power_of(given[i]))
    if verb != PREDICT:
        if not progress.waiting:
            return _fail(progress, NO_ESTIMATE, value)
        for i in range(sample.d.size):
            sample.d[i, 0] = given[i] if verb == ADAPT else sample.d[i, 0] + given[i]
    progress.loudest = max(progress.loudest, math.sqrt(peak) * (progress.given if verb == PREDICT else 1.0))
    if progress.waiting:
        walk(filter_chunk, sample, (0, 1), table.state, table.parameters, verb != PREDICT)
        progress.position, progress.waiting = progress.position + 1, 0
    if verb == PREDICT:
        move(pointer(sample.x, 0), given, sample.x.size)
        if not _predict(look, table):
            return _fail(progress, DIVERGED, value)
        progress.waiting = 1
    result: complex = widen(sample.d[0, 0] if verb == PREDICT else sample.e[0, 0])
    return result


@inline
def _predict(look: Callable[..., complex], table: Table) -> bool:
    """Leave each channel's estimate in d. Returns whether all are in range."""
    core, shape, sound = table.state.core, table.parameters.shape, True
    for index in range(len(table.sample.d)):
        chunk = span_of(table.sample, index, 0, 1)
        take_in(rows_of(core.lines, index), shape.reach, chunk)
        chunk.d[0] = look(channel_of(core, shape, index), table.state, table.parameters)
        sound &= power_of(chunk.d[0]) < table.most_power
    return sound


@inline
def _fail(progress: Any, fault: int, value: complex) -> complex:
    progress.fault = fault
    nan: complex = like(value, math.nan)
    return nan
