"""Find the hum under notes, with hindsight. Arrays are [lines, blocks].

A line's measurements are z[b] = w[b] + u[b]: the hum, which barely changes, and the partials around it, each of which
turns at its own speed. Between onsets these are predictable, so an autoregressive filter A cancels them:

    A(z)[b] / A(1) = w[b] + innovation[b] / A(1)

This is the regression of Cochrane and Orcutt (1949). It is iteratively reweighted, so that onsets count for little.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...compiler.arrays import Array
from .masking import CHANCE, HEADROOM

LEAST_BLOCKS = 30  # to fit a filter to
_ORDER = 4  # partials that it can cancel
_ROUNDS = 3  # of reweighting
_FIT_BLOCKS = 25  # A is fitted to what turns within this time, or it would cancel the hum as well
_SHAPE_BLOCKS = 250  # the hum's shape is a mean over about this many on either side,
_GAIN_BLOCKS = 21  # and its gain over this many in all
_GAIN_PRIOR = 30.0  # the information that the gain is one
_LEAST_GAIN = 0.01
_NEAR_BLOCKS = 5  # over which a variance is taken
_LEAST_VARIANCE = 0.02  # of a line's mean: no few blocks may decide alone
_CORRELATION = 10.0  # blocks over which a note that A has missed does not average out
_PROOF = 12.0  # the power of a line over the variance of its estimate. Noise reaches it once in exp(12) tries.
_NOTHING = 1e-20


class Estimate(NamedTuple):
    hum: Array  # w, but for its quick changes
    noise: Array  # the variance of each whitened measurement
    proven: Array  # [lines]: whether there is hum at any time


def whiten(z: Array, heard: Array) -> tuple[Array, Array]:
    """A(z) / A(1), and its variance."""
    usable = _windows(heard, _ORDER, 0).all(axis=2)
    white, weights = z, heard.astype(z.real.dtype)
    for turn in range(_ROUNDS):
        partials = z - _mean(white, weights, _FIT_BLOCKS)[0]
        if turn == 0:
            weights = usable / (_envelope(partials) + _NOTHING)
        past = np.ascontiguousarray(_windows(partials, _ORDER, 0)[..., :_ORDER])
        weighted = past.conj().mT * weights[:, None]
        covariance = (weighted @ past) * (1 + 1e-5 * np.eye(_ORDER)) + _NOTHING * np.eye(_ORDER)
        predictor = np.linalg.solve(covariance, weighted @ partials[..., None]).astype(z.dtype)
        gain = 1 - predictor.sum(axis=1)
        white = (z - (_windows(z, _ORDER, 0)[..., :_ORDER] @ predictor)[..., 0]) / gain
        variance = _envelope(usable * (partials - (past @ predictor)[..., 0]) / gain)
        variance += _LEAST_VARIANCE * np.median(variance, axis=1, keepdims=True) + 1e-14
        weights = usable / variance
    return white, 1 / (weights + _NOTHING)


def estimate(white: Array, variance: Array, channels: Array) -> Estimate:
    """The hum, as w[line, b] = gain[channel, b] * shape[line, b]. It may come and go, but its shape changes slowly.

    A partial that turns too slowly for A is told by its size, as in `masking`.
    """
    power, noise, gain = np.abs(white) ** 2, variance, np.ones_like(variance)
    same_channel = (np.unique(channels)[:, None] == channels).astype(variance.dtype)
    for _ in range(_ROUNDS):
        shape, information = _mean(white / gain, gain**2 / noise, _SHAPE_BLOCKS)
        size = np.abs(shape) ** 2 + _NOTHING
        ratio = white * shape.conj() / size
        weights = size / np.maximum(variance, 2 * size * _envelope(ratio.imag))  # a note turns, and a gain does not
        weights *= size * information > _PROOF
        sums, total = (_moving_sum(same_channel @ values, _GAIN_BLOCKS) for values in (weights * ratio.real, weights))
        gain = same_channel.T @ np.maximum((sums + _GAIN_PRIOR) / (np.maximum(total, 0) + _GAIN_PRIOR), _LEAST_GAIN)
        excess = np.maximum(power - HEADROOM * gain**2 * size - CHANCE * variance, 0)
        noise = variance + _CORRELATION * _moving_sum(excess, _NEAR_BLOCKS) / _NEAR_BLOCKS
    shape, information = _mean(white / gain, gain**2 / noise, _SHAPE_BLOCKS)
    return Estimate(gain * shape, noise, (np.abs(shape) ** 2 * information).max(axis=1) > _PROOF)


def phase_error(white: Array, variance: Array, channels: Array, numbers: Array) -> tuple[Array, Array]:
    """The least-squares error of the fundamental's phase in each block, and its variance."""
    found = estimate(white, variance, channels)
    numbers = (numbers * found.proven).astype(np.float32)
    information = numbers**2 @ (2 * np.abs(found.hum) ** 2 / found.noise) + 1e-6
    return numbers @ (2 * (white * found.hum.conj()).imag / found.noise) / information, 1 / information


def _windows(x: Array, before: int, after: int) -> Array:
    """[lines, blocks, before + 1 + after], with zeros beyond the ends."""
    return sliding_window_view(np.pad(x, ((0, 0), (before, after))), before + 1 + after, axis=1)


def _moving_sum(x: Array, count: int) -> Array:
    sums = np.pad(x, ((0, 0), (count // 2 + 1, (count - 1) // 2))).cumsum(axis=1, dtype=np.result_type(x, float))
    return np.asarray(sums[:, count:] - sums[:, :-count], x.dtype)


def _envelope(x: Array) -> Array:
    """The power around each block, and no less than its own."""
    power = np.abs(x) ** 2
    return np.asarray(np.maximum(power, _moving_sum(power, _NEAR_BLOCKS) / _NEAR_BLOCKS))


def _mean(x: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The weighted mean under a triangular window, and the sum of its weights."""
    sums, total = (_moving_sum(_moving_sum(values, count), count) / count for values in (weights * x, weights))
    total = np.maximum(total, 1e-9 * total.max(axis=1, keepdims=True) + _NOTHING)  # above the sums' rounding
    return sums / total, total
