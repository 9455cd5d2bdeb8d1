"""Measure the hum before and after: the power within about half a hertz of each harmonic."""

from ...compiler.fields import get, put
from ...compiler.jit import inline
from ...compiler.simd import Vector, above, inner, maximum, total
from .records import PHASOR, Record, record

_RATE = 0.1  # per block: a noise bandwidth of 1 Hz

METER = record(before=PHASOR, after=PHASOR)


@inline
def read(meter: Record, channel: Record, harmonics: Record, measurement: Record, weights: Vector) -> None:
    """Add a block to the channel's sums, for the fundamental and the harmonics that are being subtracted."""
    counted = maximum(above(inner(weights, weights), 0.0), get(harmonics.fundamental)) * get(harmonics.allowed)
    amplitude = get(measurement.amplitude)
    rate = _RATE * get(measurement.usual) / get(measurement.noise)
    before = get(meter.before) + rate * (amplitude - get(meter.before))
    after = get(meter.after) + rate * (amplitude - weights - get(meter.after))
    put(before, meter.before)
    put(after, meter.after)
    channel.before += total(counted * inner(before, before))
    channel.after += total(counted * inner(after, after))
    channel.metered += harmonics.fundamental[0]
