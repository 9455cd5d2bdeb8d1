"""What the suppressor's network is told of each band: ratios of powers, and how they move together.

Nothing here depends on the level of either signal, and little on what a voice sounds like. That is why a small
network, trained on made-up calls, carries over to real ones.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import HALF, ONE, TINY, ZERO, Single, log2
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, move, pointer
from adaptive.dsp.delay_estimator import CLEAR_PEAK

from .bands import BANDS
from .envelope import Envelopes, likeliest_lag, new_envelopes

# Rows of band powers. ERROR is the linear stage's output, and the last two are what its filters expect to leave.
MIC, ERROR, ESTIMATE, FAR, ALIGNED, STEADY_RESIDUAL, QUICK_RESIDUAL = range(7)
POWERS = 7
FEATURES = 16  # rows: the first holds numbers about the whole block, and each of the others has one for each band

# Rows of memory.
_SMOOTH_ERROR, _SMOOTH_ESTIMATE, _CROSS, _FLOOR, _FAR_TAIL, _ESTIMATE_TAIL, _FAR_HOLD = range(7)
_FAR_LEAK, _ESTIMATE_LEAK, _LASTING_MIC, _LASTING_ERROR = range(7, 11)
_MIC_MEAN, _FAR_MEAN, _MIC_SPREAD, _FAR_SPREAD, _TOGETHER = range(11, 16)
_MIC_LEAK = 16
_MEMORIES = 17

# Each constant is for one block, of about 8 ms.
_SMOOTH, _LASTING, _MEAN = map(np.float32, (0.2, 0.008, 0.05))  # weights of the new value
_TAIL_KEPT, _HOLD_KEPT, _LEVEL_KEPT = map(np.float32, (0.8, 0.93, 0.999))
_FLOOR_RISE = np.float32(1.01)
_LEAK_RISE, _LEAK_FALL = map(np.float32, (0.03, 0.07))  # octaves: settles on the 30th percentile, below any near talker
_LEAK_LIMIT = np.float32(20)  # octaves
_FIRST_LEAK = np.float32(0.1)  # of the estimate, until more is known
_TALL_PEAK = np.float32(200)  # of the envelopes' correlation
_ACTIVE = np.float32(0.03)  # of a band's recent peak: a weaker echo says nothing of the leak
_BIAS = np.float32(0.35)  # speech spends most of its time below its mean power: this centres its swings
_RANGE = np.float32(1e-8)  # of a signal's level: powers below are all alike
_SCALE, _LIMIT = map(np.float32, (0.125, 3))  # bring octaves of power to about one


class FeatureState(NamedTuple):
    powers: Array  # [POWERS, BANDS]: of the block in hand
    memory: Array  # [_MEMORIES, BANDS]
    levels: Array  # the recent peaks of the microphone's and the far end's whole power
    far_history: Array  # [lags, BANDS]: a ring of powers
    envelopes: Envelopes


def new_feature_state(lags: int) -> FeatureState:
    """With nothing heard yet, for delays of fewer than `lags` blocks."""
    envelopes = new_envelopes(lags)
    shapes = ((POWERS, BANDS), (_MEMORIES, BANDS), 2, (len(envelopes.correlation), BANDS))
    powers, memory, levels, far_history = (aligned_zeros(shape, np.float32) for shape in shapes)
    return FeatureState(powers, memory, levels, far_history, envelopes)


@inline
def whole_power(analysis: FeatureState, row: int) -> Single:
    """The sum of a row of powers over the bands."""
    powers, whole = pointer(analysis.powers, row * BANDS), ZERO
    for band in range(BANDS):
        whole += powers[band]
    return whole


@inline
def describe(analysis: FeatureState, status: Any, block: int, blocks: int, out: Pointer) -> None:
    """Write [FEATURES, BANDS] from the linear stage's status and the block's powers. Fills in ALIGNED."""
    levels, powers, memory = pointer(analysis.levels, 0), pointer(analysis.powers, 0), pointer(analysis.memory, 0)
    levels[0] = max(whole_power(analysis, MIC), _LEVEL_KEPT * levels[0], TINY / _RANGE)
    levels[1] = max(whole_power(analysis, FAR), _LEVEL_KEPT * levels[1], TINY / _RANGE)
    guess, height = likeliest_lag(analysis.envelopes, _row(powers, MIC), _row(powers, FAR), levels, blocks)
    lag = int(status.delay) // block if status.delay >= 0 else guess
    history, lags = pointer(analysis.far_history, 0), len(analysis.far_history)
    move(_row(history, blocks % lags), _row(powers, FAR), BANDS)
    move(_row(powers, ALIGNED), _row(history, (blocks - lag) % lags), BANDS)

    out[0] = log2(min(max(status.clarity / np.float32(CLEAR_PEAK), np.float32(0.25)), np.float32(6)))
    out[1] = min(height / _TALL_PEAK, _LIMIT)
    out[2], out[3], out[4] = status.delay >= 0, status.has_echo, abs(guess - lag) <= 2
    out[5], out[6], out[7] = _LIMIT * status.steady_share, _LIMIT * status.gain, _LIMIT * status.quick_error
    out[8], out[9] = _LIMIT * status.error_level, _LIMIT * status.estimate_level
    out[10], out[11] = _LIMIT * status.recent_correlation, _LIMIT * status.correlation
    _describe_bands(powers, memory, levels[0], levels[1], _row(out, 1))


@subroutine
def _describe_bands(powers: Pointer, memory: Pointer, mic_level: Single, far_level: Single, out: Pointer) -> None:
    for row in range(POWERS):
        least = _RANGE * (far_level if row in (FAR, ALIGNED) else mic_level)
        for band in range(BANDS):
            powers[row * BANDS + band] += least
    _remember(powers, memory, mic_level)
    _follow_swings(powers, memory)
    mic, error, lasting_mic = _row(powers, MIC), _row(powers, ERROR), _row(memory, _LASTING_MIC)
    far_tail, far_hold, tail = _row(memory, _FAR_TAIL), _row(memory, _FAR_HOLD), _row(memory, _ESTIMATE_TAIL)
    _against_level(error, mic_level, _row(out, 0))
    _against_level(_row(powers, ALIGNED), far_level, _row(out, 1))
    _against_level(far_hold, far_level, _row(out, 2))
    _ratio(mic, error, _row(out, 3))
    _ratio(_row(powers, ESTIMATE), error, _row(out, 4))
    _ratio(_row(powers, STEADY_RESIDUAL), error, _row(out, 5))
    _ratio(_row(powers, QUICK_RESIDUAL), error, _row(out, 6))
    _ratio(_row(memory, _FLOOR), error, _row(out, 7))
    _ratio(tail, error, _row(out, 8))
    _ratio(lasting_mic, _row(memory, _LASTING_ERROR), _row(out, 9))
    _leak(far_tail, far_hold, mic_level / far_level, error, _row(memory, _FAR_LEAK), _row(out, 10))
    _leak(far_tail, far_hold, mic_level / far_level, mic, _row(memory, _MIC_LEAK), _row(out, 11))
    _leak(tail, lasting_mic, _FIRST_LEAK, error, _row(memory, _ESTIMATE_LEAK), _row(out, 12))
    _correlation(_row(memory, _CROSS), _row(memory, _SMOOTH_ERROR), _row(memory, _SMOOTH_ESTIMATE), _row(out, 13))
    _correlation(_row(memory, _TOGETHER), _row(memory, _MIC_SPREAD), _row(memory, _FAR_SPREAD), _row(out, 14))


@inline
def _row(rows: Pointer, index: int) -> Pointer:
    return pointer(rows, index * BANDS)


@subroutine
def _follow(mean: Pointer, values: Pointer, weight: Single) -> None:
    for band in range(BANDS):
        mean[band] += weight * (values[band] - mean[band])


@subroutine
def _hold(peak: Pointer, values: Pointer, kept: Single) -> None:
    for band in range(BANDS):
        peak[band] = max(values[band], kept * peak[band])


@inline
def _remember(powers: Pointer, memory: Pointer, mic_level: Single) -> None:
    mic, error, estimate = _row(powers, MIC), _row(powers, ERROR), _row(powers, ESTIMATE)
    smooth, cross, floor = _row(memory, _SMOOTH_ERROR), _row(memory, _CROSS), _row(memory, _FLOOR)
    _follow(smooth, error, _SMOOTH)
    _follow(_row(memory, _SMOOTH_ESTIMATE), estimate, _SMOOTH)
    _follow(_row(memory, _LASTING_MIC), mic, _LASTING)
    _follow(_row(memory, _LASTING_ERROR), error, _LASTING)
    _hold(_row(memory, _FAR_TAIL), _row(powers, ALIGNED), _TAIL_KEPT)
    _hold(_row(memory, _ESTIMATE_TAIL), estimate, _TAIL_KEPT)
    _hold(_row(memory, _FAR_HOLD), _row(powers, FAR), _HOLD_KEPT)
    for band in range(BANDS):  # |mic|^2 = |error|^2 + |estimate|^2 + 2 * their cross power
        cross[band] += _SMOOTH * (HALF * (mic[band] - error[band] - estimate[band]) - cross[band])
    for band in range(BANDS):  # a floor that digital silence left far below the range starts again
        is_known = floor[band] > _RANGE * _ACTIVE * mic_level
        floor[band] = min(_FLOOR_RISE * floor[band], smooth[band]) if is_known else error[band]


@inline
def _feature(octaves: Single) -> Single:
    return min(max(_SCALE * octaves, -_LIMIT), _LIMIT)


@subroutine
def _ratio(above: Pointer, below: Pointer, out: Pointer) -> None:
    for band in range(BANDS):
        out[band] = _feature(log2(above[band] / below[band] + TINY))


@subroutine
def _against_level(powers: Pointer, level: Single, out: Pointer) -> None:
    for band in range(BANDS):
        out[band] = _feature(log2(powers[band] / level)) + np.float32(1.5)


@subroutine
def _leak(source: Pointer, peak: Pointer, gain: Single, error: Pointer, leak: Pointer, out: Pointer) -> None:
    """How much of the error a source accounts for, if as much of it leaks through as usual."""
    for band in range(BANDS):
        octaves = log2(gain * source[band] / error[band] + TINY) + leak[band]
        step = _LEAK_RISE if octaves < ZERO else -_LEAK_FALL
        step = step if source[band] > _ACTIVE * peak[band] else ZERO
        leak[band], out[band] = min(max(leak[band] + step, -_LEAK_LIMIT), _LEAK_LIMIT), _feature(octaves)


@subroutine
def _correlation(cross: Pointer, first: Pointer, second: Pointer, out: Pointer) -> None:
    for band in range(BANDS):
        size = np.sqrt(first[band] + TINY) * np.sqrt(second[band] + TINY)
        out[band] = np.float32(2) * min(max(cross[band] / size, -ONE), ONE)


@inline
def _follow_swings(powers: Pointer, memory: Pointer) -> None:
    """The covariance of the two signals' loudness, which survives distortion that defeats the filters."""
    mic, far = _row(powers, MIC), _row(powers, ALIGNED)
    mic_mean, far_mean, together = _row(memory, _MIC_MEAN), _row(memory, _FAR_MEAN), _row(memory, _TOGETHER)
    mic_spread, far_spread = _row(memory, _MIC_SPREAD), _row(memory, _FAR_SPREAD)
    _follow(mic_mean, mic, _MEAN)
    _follow(far_mean, far, _MEAN)
    for band in range(BANDS):
        a = (mic[band] - mic_mean[band]) / (mic[band] + mic_mean[band]) + _BIAS
        b = (far[band] - far_mean[band]) / (far[band] + far_mean[band]) + _BIAS
        together[band] += _LASTING * (a * b - together[band])
        mic_spread[band] += _LASTING * (a * a - mic_spread[band])
        far_spread[band] += _LASTING * (b * b - far_spread[band])
