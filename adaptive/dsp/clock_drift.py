"""Follows the slip between the loudspeaker's clock and the microphone's.

An echo that comes t samples later than its estimate y leaves the error -t * dy/dn. That measures t, bin by bin:

    t = sum of w * Im(conj(E) * Y) / N, over the sum of w^2 * |Y|^2 / N,      at frequency w, with N the error's power

A Kalman filter on the timing and its rate of change turns the measurements into corrections of the far end's delay.
"""

from typing import Any

import numpy as np

from ..compiler.arrays import Array
from ..compiler.elementary import FAINTEST
from ..compiler.jit import inline
from ..compiler.simd import Pointer

_LIKELY_DRIFT = 100e-6  # standard deviation before anything is known
_MAX_DRIFT = 1000e-6
_JITTER = 1.5e-4  # variance that the timing gains each block, in samples squared
_WANDER = 1e-7  # standard deviation of the drift's change each block
DEPENDENCE = 10.0  # bins and blocks overlap, so they hold this many times less information than they seem to

CLOCK = np.dtype([(name, "f8") for name in ("slip", "timing_variance", "covariance", "slip_variance")])


def new_clock(block: int) -> Array:
    """Clocks presumed to agree. `slip` is the samples by which the echo falls behind in each block."""
    clock = np.zeros(1, CLOCK)
    clock["slip_variance"] = (_LIKELY_DRIFT * block) ** 2
    return clock


@inline
def restart(clock: Any, block: int) -> None:
    """Forget all that was measured."""
    clock.slip = clock.timing_variance = clock.covariance = 0.0
    clock.slip_variance = (_LIKELY_DRIFT * block) ** 2


@inline
def track_drift(clock: Any, block: int, bins: int, mic: Pointer, error: Pointer, noise: Pointer) -> float:
    """The samples to add to the delay, from a block's spectra and the recent power of its error."""
    lateness = information = np.float32(0)
    for k in range(block - block // 8):  # the fractional delay's band
        y_real, y_imaginary = mic[k] - error[k], mic[bins + k] - error[bins + k]
        power = error[k] * error[k] + error[bins + k] * error[bins + k]
        weight = np.float32(k) / (noise[k] + power + FAINTEST)
        lateness += weight * (error[k] * y_imaginary - error[bins + k] * y_real)
        information += weight * np.float32(k) * (y_real * y_real + y_imaginary * y_imaginary)
    radians = np.pi / block  # for each sample, in the first bin
    scale = radians / DEPENDENCE
    return _correct(clock, block, float(lateness) * scale, float(information) * radians * scale)


@inline
def _correct(clock: Any, block: int, lateness: float, information: float) -> float:
    """One Kalman step. `lateness` is the measurement times its `information`, the inverse of its variance."""
    kept = 1 / (1 + clock.timing_variance * information)
    correction: float = min(max(kept * clock.timing_variance * lateness, -0.5), 0.5)
    limit = _MAX_DRIFT * block
    clock.slip = min(max(clock.slip + kept * clock.covariance * lateness, -limit), limit)
    clock.slip_variance -= kept * clock.covariance**2 * information
    clock.timing_variance *= kept
    clock.covariance *= kept
    if clock.timing_variance < 1:  # beyond a sample, the measurement is no longer linear
        clock.timing_variance += 2 * clock.covariance + clock.slip_variance + _JITTER
        clock.covariance += clock.slip_variance
        clock.slip_variance += (_WANDER * block) ** 2
    step: float = correction + clock.slip
    return step
