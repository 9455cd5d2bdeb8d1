"""Partitioned filters on a stream: NLMS in each bin, or the Kalman update.

A block's outputs need none of its later samples, so a partly filled block is convolved as if zeros followed,
and there is no delay. The weights move when the block is full.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.jit import inline, kernel
from ..compiler.runs import clear
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, lanes, load, maximum, move, pointer, store, tiny, zeros
from ..dsp.correlate import scale
from ..dsp.partitioned import (
    Spectra,
    Transform,
    constrain,
    constrain_in_turn,
    convolve,
    correlation_at,
    error_spectrum,
    load_bins,
    power_at,
    renew_noise,
    spectrum,
    store_bins,
    to_spectrum,
)
from . import kalman, path_gain
from .signals import Signals, Span, span_of

SCRATCH_ROWS = 5
TURNS = 3  # partitions constrained at each block, beside the first
_SURGE = 2.0  # a sample with this many times the energy of any whole block before it
_TOO_LOUD = 4.0  # times the primary's energy: an estimate this loud, as after a change of gain, is scaled back
_SMOOTHING = 0.125  # a bin that dips by chance must not get a huge step, which the constraint would spread
_CHANCE = 0.05  # coherence of error and estimate that two voices seldom exceed
_TAIL = 0.1  # of the Kalman filter's prior: most responses decay, but one that comes late must be learned too

PROGRESS = np.dtype(
    [
        ("filled", "i8"),  # samples of the block in hand
        ("blocks", "i8"),
        ("unconstrained", "i8"),  # whether the weights have moved since all partitions were constrained
        ("primary", "f8"),  # energy of the block in hand
        ("estimate", "f8"),  # likewise
        ("lasting_estimate", "f8"),
        ("gain", "f8"),  # of the path, as presumed
        ("loudest", "f8"),  # energy of any block of the references
        ("surge", "f8"),  # the power of a sample that discards the weights; zero while none does
        ("gauge", path_gain.GAUGE),
    ]
)


class State(NamedTuple):
    weights: Array  # [channels, references, partitions, 2, bins]
    inputs: Array  # likewise: a ring
    uncertainty: Array  # [channels, references, partitions, bins]; empty for NLMS
    rows: Array  # [channels, kalman.ROWS, bins]; NLMS uses two, for the recent powers of error and input
    lines: Array  # [channels, references, 2 * block]: the last block, and the one in hand
    errors: Array  # [channels, block]
    progress: Array
    plans: Array
    frames: Array
    scratch: Array


class Parameters(NamedTuple):
    taps: int
    is_kalman: bool
    rate: float  # NLMS's step, or the share of the path that the Kalman filter expects to change in a block


class _Channel(NamedTuple):
    transform: Transform
    posterior: kalman.Posterior
    inputs: Pointer
    lines: Pointer
    errors: Pointer
    scratch: Pointer


@kernel
def partitioned(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    mode = flush_denormals()
    for index in range(len(signals.d)):
        channel, progress = _channel(state, index), state.progress[index]
        block, weights = channel.transform.block, channel.posterior.weights
        if progress.unconstrained and not adapt and start < stop:  # frozen, it is exactly the taps that it shows
            for partition in range(weights.partitions):
                constrain(channel.transform, weights, parameters.taps, partition)
            progress.unconstrained = 0
        n = start
        while n < stop:
            span = span_of(signals, index, n, min(stop, n + block - progress.filled))
            if adapt and progress.surge > 0:
                span = span_of(signals, index, n, n + _frames_before_surge(weights, progress, span))
            _filter(channel, progress, span)
            if progress.filled == block:
                if adapt:
                    _adapt(channel, progress, parameters)
                _next_block(channel, progress)
            n += span.frames
    restore_denormals(mode)


@inline
def _own(array: Array, index: int) -> Pointer:
    return pointer(array, index * (array.size // len(array)))


@inline
def _channel(state: State, index: int) -> _Channel:
    _, references, partitions, _, bins = state.weights.shape
    weights = Spectra(_own(state.weights, index), references, partitions, partitions, 0, bins)
    return _Channel(
        Transform(_own(state.plans, index), _own(state.frames, index), state.errors.shape[1], bins),
        kalman.Posterior(weights, _own(state.uncertainty, index), _own(state.rows, index), _TAIL),
        _own(state.inputs, index),
        _own(state.lines, index),
        _own(state.errors, index),
        _own(state.scratch, index),
    )


@inline
def _inputs(channel: _Channel, progress: Any) -> Spectra:
    _, references, partitions, _, _, bins = channel.posterior.weights
    return Spectra(channel.inputs, references, partitions, partitions, -progress.blocks % partitions, bins)


@inline
def _line(channel: _Channel, reference: int, offset: int) -> Pointer:
    return pointer(channel.lines, reference * 2 * channel.transform.block + offset)


@inline
def _frames_before_surge(weights: Spectra, progress: Any, span: Span) -> int:
    """Weights that explain nothing were fitted to noise, perhaps at a huge gain. At the sample where a faint
    reference turns loud they are discarded, or they would make a burst."""
    calm = span.frames
    for r in range(span.references):
        for i in range(calm):
            if power_of(span.x[r * span.stride + i]) > progress.surge:
                calm = i
                break
    if calm > 0:
        return calm
    clear(weights.first, weights.references * weights.partitions * 2 * weights.bins)
    progress.gain = progress.surge = 0.0
    return span.frames


@inline
def _filter(channel: _Channel, progress: Any, span: Span) -> None:
    """Add a span to the block in hand, and give its outputs."""
    transform, inputs, filled = channel.transform, _inputs(channel, progress), progress.filled
    for r in range(span.references):
        move(_line(channel, r, transform.block + filled), pointer(span.x, r * span.stride), span.frames)
        to_spectrum(transform, _line(channel, r, 0), spectrum(inputs, r, 0))
    estimates = pointer(convolve(transform, channel.posterior.weights, inputs, channel.scratch), filled)
    for i in range(span.frames):
        span.y[i], span.e[i] = estimates[i], span.d[i] - estimates[i]
    move(pointer(channel.errors, filled), span.e, span.frames)
    progress.primary += _energy(span.d, span.frames)
    progress.estimate += _energy(span.y, span.frames)
    progress.filled += span.frames


@inline
def _energy(samples: Pointer, count: int) -> float:
    energy = 0.0
    for i in range(count):
        energy += power_of(samples[i])
    return energy


@inline
def _adapt(channel: _Channel, progress: Any, parameters: Parameters) -> None:
    transform, posterior, inputs = channel.transform, channel.posterior, _inputs(channel, progress)
    error, scratch = channel.scratch, pointer(channel.scratch, 2 * transform.bins)
    heard = 0.0
    for r in range(inputs.references):
        heard += _energy(_line(channel, r, transform.block), transform.block)
    left = _energy(channel.errors, transform.block)
    path_gain.observe(progress.gauge, inputs.partitions, heard, progress.primary, left)
    progress.loudest = max(progress.loudest, heard)
    progress.surge = 0.0 if path_gain.is_explained(progress.gauge) else _SURGE * progress.loudest
    error_spectrum(transform, channel.errors, error)
    if progress.estimate > _TOO_LOUD * progress.primary and progress.gauge.error > _TOO_LOUD * progress.gauge.primary:
        size = inputs.references * inputs.partitions * 2 * inputs.bins
        scale(posterior.weights.first, size, math.sqrt(progress.primary / progress.estimate))
        progress.gauge.error = progress.gauge.primary
    elif parameters.is_kalman:
        gain = kalman.revised_gain(progress.gauge, progress.gain)
        if gain != progress.gain:
            kalman.replace_prior(posterior, progress.gain, gain)
        progress.gain = gain
        kalman.find_floor(transform, inputs, scratch)
        kalman.update(
            posterior, transform, inputs, error, parameters.rate + _added_process_noise(progress), gain, scratch
        )
    elif path_gain.gain(progress.gauge) > 0:
        _normalise(inputs, error, posterior.rows, parameters.rate, path_gain.gain(progress.gauge), scratch)
        _descend(posterior.weights, inputs, error)
    constrain_in_turn(transform, posterior.weights, parameters.taps, progress.blocks, TURNS)
    progress.unconstrained = 1


@inline
def _added_process_noise(progress: Any) -> float:
    gauge = progress.gauge
    progress.lasting_estimate += path_gain.LASTING * (progress.estimate - progress.lasting_estimate)
    cross = (gauge.primary - progress.lasting_estimate - gauge.error) / 2
    return kalman.added_process_noise(cross, progress.lasting_estimate, gauge.error, _CHANCE)


@inline
def _normalise(inputs: Spectra, error: Pointer, noise: Pointer, mu: float, gain: float, powers: Pointer) -> None:
    """Scale E by mu / (S * (1 + r) * (1 + r / 16)), where S is the power of a bin over all partitions,
    or its recent mean if that is more.

    r is the ratio of the error to what the reference can put into the primary: it holds the weights while the
    reference fades or the primary is full of something else.
    """
    bins, v = inputs.bins, zeros(error, 1)
    clear(powers, bins)
    for reference in range(inputs.references):
        for partition in range(inputs.partitions):
            x = spectrum(inputs, reference, partition)
            for k in range(0, bins, lanes(v)):
                store(powers, k, load(powers, k, v) + power_at(x, bins, k))
    for k in range(0, bins, lanes(v)):
        lasting = load(noise, bins + k, v)
        lasting = lasting + _SMOOTHING * (load(powers, k, v) - lasting)
        store(noise, bins + k, lasting)
        power = maximum(load(powers, k, v), lasting)
        floor = renew_noise(noise, error, bins, k) * (2 * inputs.partitions / gain) + tiny(v)
        step = power / (power + floor * (1 / 16) + tiny(v)) * (mu / (power + floor))
        real, imaginary = load_bins(error, bins, k)
        store_bins(error, bins, k, step * real, step * imaginary)


@inline
def _descend(weights: Spectra, inputs: Spectra, error: Pointer) -> None:
    """W += conj(X) * E"""
    bins = weights.bins
    for reference in range(weights.references):
        for partition in range(weights.partitions):
            w, x = spectrum(weights, reference, partition), spectrum(inputs, reference, partition)
            for k in range(0, bins, lanes(zeros(w, 1))):
                real, imaginary = load_bins(w, bins, k)
                step_real, step_imaginary = correlation_at(x, error, bins, k)
                store_bins(w, bins, k, real + step_real, imaginary + step_imaginary)


@inline
def _next_block(channel: _Channel, progress: Any) -> None:
    block = channel.transform.block
    for r in range(channel.posterior.weights.references):
        move(_line(channel, r, 0), _line(channel, r, block), block)
        clear(_line(channel, r, block), block)
    progress.filled, progress.primary, progress.estimate = 0, 0.0, 0.0
    progress.blocks += 1
