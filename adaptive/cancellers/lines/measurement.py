"""What one block says about the amplitude of each harmonic, and how far to trust it.

The three parts of a block agree about a steady tone, whatever its amplitude. Their scatter therefore measures
everything else near that frequency, at that moment: a QRS complex, a pop, a syllable.
"""

from ...compiler.fields import LANES, get, put
from ...compiler.jit import inline
from ...compiler.simd import Vector, inner, maximum, minimum, total
from .oscillator import PARTS
from .records import PHASOR, REAL, Record, record

UNHEARD = 1e24  # the variance of a measurement that was not made
_LOUDEST = 1e16  # powers, in the channel's unit, that leave room for sums and ratios in float32
_FAINTEST = 1e-14

PRIMING_BLOCKS = 3  # until then the residual holds the hum itself, which is no guide to the noise
_BURST = 2.0  # scatter beyond this many times its floor is a burst, not chance
_LULL = 6.0  # scatter this many times below its floor shows that the floor is too high
_FLOOR_RATE = 0.02  # per block
_COLOUR_RATE = 0.005
_CLIP = 4.0  # no block counts for more than this many times a running mean

MEASUREMENT = record(
    amplitude=PHASOR,
    noise=REAL,  # the variance of `amplitude`
    usual=REAL,  # and what that is between bursts
    change=REAL,  # the unit of variance in which the hum may be taken to change in a block
)

BACKGROUND = record(
    last_amplitude=PHASOR,
    floor=REAL,  # the scatter between bursts
    colour=REAL,  # noise at the line, over the scatter, which covers a wider band
    last_noise=REAL,
)


@inline
def was_heard(measurement: Record) -> bool:
    return bool(measurement.noise[0] < 0.5 * UNHEARD)


@inline
def mean_and_scatter(early: Vector, middle: Vector, late: Vector) -> tuple[Vector, Vector]:
    """The mean of the parts, and its variance if their differences are white noise."""
    mean = (early + middle + late) * (1 / PARTS)
    a, b, c = early - mean, middle - mean, late - mean
    return mean, (inner(a, a) + inner(b, b) + inner(c, c)) * (1 / (PARTS * (PARTS - 1))) + _FAINTEST


@inline
def is_usable(mean: Vector, scatter: Vector) -> bool:
    """False where samples were missing, or absurdly large."""
    return bool(total(scatter + inner(mean, mean)) < _LOUDEST)


@inline
def skip(measurement: Record, background: Record, estimate: Vector) -> None:
    """Make a measurement that teaches nothing."""
    put(estimate, measurement.amplitude)
    put(UNHEARD, measurement.noise)
    put(get(background.floor), measurement.usual)
    put(get(background.floor), measurement.change)


@inline
def weigh(measurement: Record, background: Record, scatter: Vector, most_burst: Vector, age: int) -> Vector:
    """Set the measurement's variance from this block's scatter. Returns what it would be, were the noise white."""
    floor = scatter if age <= PRIMING_BLOCKS else get(background.floor)
    own = scatter / floor
    excess = 0.5 * (own + total(minimum(own, most_burst)) / LANES)  # a burst is wide, so the neighbours hear it too
    rate = max(_FLOOR_RATE, 1 / (max(age - PRIMING_BLOCKS, 0) + 1))
    put(floor * minimum(1.0 + rate * (minimum(own, _CLIP) - 1.0), _LULL * excess), background.floor)
    usual, burst = floor * get(background.colour), maximum(excess * (1 / _BURST), 1.0)
    put(usual, measurement.usual)
    put(usual, measurement.change)
    put(usual * burst, measurement.noise)
    return floor * burst


@inline
def learn_colour(measurement: Record, background: Record, age: int) -> None:
    """Calibrate the variances against how much successive measurements really differ."""
    amplitude, noise = get(measurement.amplitude), get(measurement.noise)
    if age > PRIMING_BLOCKS:
        change = amplitude - get(background.last_amplitude)
        ratio = minimum(inner(change, change) / (noise + get(background.last_noise)), _CLIP)
        rate = max(_COLOUR_RATE, 1 / (age + 4)) * get(measurement.usual) / noise
        colour = get(background.colour) * (1.0 + rate * (ratio - 1.0))
        put(minimum(maximum(colour, 1e-2), 1e3), background.colour)
    put(amplitude, background.last_amplitude)
    put(noise, background.last_noise)
