"""The work done at every sample: subtract the predicted hum, and keep what is left for the next measurement."""

import numpy as np

from ...compiler.arrays import Array
from ...compiler.jit import subroutine
from ...compiler.simd import Pointer
from ...samples import MAX_MAGNITUDE
from .records import Record, record

CHANNEL = record(
    sample=np.float64,  # the last one in
    error=np.float64,  # and out
    filtered=np.float64,  # and through the high-pass
    notch=(np.float64, 2),  # the state of the notch against an interferer
    repeats=np.int64,  # how long the input has stood still
    missing=np.int64,  # samples of this block that were NaN or flat
    age=np.int64,  # blocks measured
    unit=np.float64,  # amplitudes are kept in this unit, so that their powers fit in float32
    before=np.float64,  # sums for the level meter
    after=np.float64,
    metered=np.float64,
)


@subroutine
def subtract(channel: Record, x: Array, out: Array, hum: Pointer, residual: Pointer, pole: float, flat: int) -> None:
    """out = x - hum, and `residual` is that without the offsets, drift and blinks that would swamp a correlation.

    A channel that has repeated itself `flat` times is railed or dead, and holds no hum to subtract.
    """
    last_sample, last_error, filtered, repeats = channel.sample, channel.error, channel.filtered, channel.repeats
    missing = 0
    for n in range(len(x)):
        sample = x[n]
        repeats = (repeats + 1) * (sample == last_sample)
        error = sample - hum[n] if repeats < flat else sample
        step = error - last_error
        if repeats >= flat or not abs(step) < MAX_MAGNITUDE:
            step = 0.0
            missing += 1
        filtered = step + pole * filtered
        out[n], residual[n] = error, filtered
        last_sample, last_error = sample, error
    channel.sample, channel.error, channel.filtered, channel.repeats = last_sample, last_error, filtered, repeats
    channel.missing += missing
