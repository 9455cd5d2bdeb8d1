"""Tell a note from the hum that it covers.

A partial within a few hertz of a harmonic looks like hum that swells and turns, and a quick filter would cancel it.
But hum keeps its phase, so its mean m over several seconds is as large as it is, and a note's is not. Whatever power a
measurement z has beyond that of the mean therefore counts as noise:

    variance += CORRELATION * max(|z|^2 - HEADROOM * |m|^2 - knob(2) * scatter, 0)

The mean takes in z clipped to little more than its own size. So the louder a new line is, the longer it must keep
step before it counts as hum: some 30 s for each 20 dB, unless it has the very phase of the old one.
"""

from ...compiler.fields import get, put
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Vector, above, inner, maximum, minimum, square_root
from .amplitude import direction
from .records import PHASOR, REAL, Record, record

HEADROOM = 2.0  # times the power of the mean, that hum may reach
CHANCE = 3.0  # and times the variance of the noise
MOST_CHANGE = 1e-4  # of the power of the mean: the unit in which the amplitude may be taken to change in a block
_CORRELATION = 50.0  # blocks over which a note does not average out
_RELEASE = 0.7  # per block, so that a note stays masked through the dips of its beats,
_PAUSE = 0.15  # unless the line falls to this share of it: pauses are where hum is best measured
_FALL_RATE = 0.02  # per block, of `size`
_MEMORY = 0.99  # per block: five seconds
_CLIP = 2.5  # times the power of the mean
_UNCLIPPED_BLOCKS = 5  # at the start, which give the mean its first size
_ACROSS = 0.1  # the most power across the mean, over that along it, of a line that is in phase
_GROWTH_BLOCKS = 8
_PLAINLY = 10.0  # times the scatter: an excess that noise does not reach

MASKING = record(
    mean=PHASOR,
    size=REAL,  # |m|^2, held while the line is as loud: a slip of the phase must not make a note of the hum
    weight=REAL,  # of the mean
    blocks=REAL,  # that it has taken in
    excess=REAL,  # the power that the mean does not account for
    in_phase=REAL,  # clear blocks running in which the excess has had the phase of the mean
    masked=REAL,  # blocks in which the excess was plain
)


@subroutine
def discount(masking: Record, measurement: Record, scatter: Vector) -> None:
    """Add the variance of any note to the measurement's, and take the measurement into the mean."""
    amplitude, mean = get(measurement.amplitude), get(masking.mean)
    noise, usual = get(measurement.noise), get(measurement.usual)
    power, size = inner(amplitude, amplitude), maximum(inner(mean, mean), get(masking.size))

    lingering = _RELEASE * get(masking.excess)
    is_sounding = above(inner(amplitude - mean, amplitude - mean) + scatter, _PAUSE * lingering)
    excess = maximum(power - HEADROOM * size - CHANCE * scatter, is_sounding * lingering)
    put(excess, masking.excess)
    put(get(masking.masked) + above(excess, _PLAINLY * scatter), masking.masked)
    put(noise + _CORRELATION * excess, measurement.noise)
    put(minimum(usual, MOST_CHANGE * size), measurement.change)
    _learn(masking, amplitude, size, scatter)
    _accept_growth(masking, amplitude, scatter, above(excess, 0.0))


@inline
def _accept_growth(masking: Record, amplitude: Vector, scatter: Vector, masked: Vector) -> None:
    """Hum that has been turned up has kept its phase. A note only passes through that phase."""
    mean = get(masking.mean)
    along = inner(amplitude, direction(mean))
    across, allowed = inner(amplitude, amplitude) - along * along, _ACROSS * along * along
    is_clear = above(allowed, CHANCE * scatter)
    in_phase = above(along, 0.0) * above(allowed, across)
    run = masked * (get(masking.in_phase) + is_clear) * maximum(in_phase, 1.0 - is_clear)
    accepted = above(run, _GROWTH_BLOCKS)
    put(run * (1.0 - accepted), masking.in_phase)
    put(mean + accepted * (amplitude - mean), masking.mean)


@inline
def _learn(masking: Record, amplitude: Vector, size: Vector, scatter: Vector) -> None:
    """Quiet blocks count most, so one pause in the sound is enough to learn the hum."""
    power, mean = inner(amplitude, amplitude), get(masking.mean)
    weight, blocks = _MEMORY * get(masking.weight) + 1.0 / scatter, get(masking.blocks) + 1.0
    limit = _CLIP * (size + 2.0 * scatter) + power * (1.0 - above(blocks, _UNCLIPPED_BLOCKS))
    clipped = amplitude * square_root(minimum(limit / (power + 1e-30), 1.0))
    put(weight, masking.weight)
    put(blocks, masking.blocks)
    put(mean + (clipped - mean) * (1.0 / (weight * scatter)), masking.mean)
    put(size + _FALL_RATE * minimum(power - size, 0.0), masking.size)
