"""Find the lines that lie on a harmonic but do not keep step with the mains: a stimulus, its response, a test tone.

The mains wanders, and such a tone does not. So against the sample clock, the line at harmonic h is fitted by

    y[k] = w * exp(j h phase[k]) + a * exp(j omega k)

in weighted least squares, with omega at the peak of a periodogram. Where the tone is real, the tracker must not follow
the line, and subtracts only the constant w. Arrays are [lines, segments]. A segment is the weighted mean of a few
blocks, and its weight is one over its variance.
"""

import numpy as np

from ...compiler.arrays import Array
from ...compiler.fields import get, put
from ...compiler.jit import inline
from .records import PHASOR, REAL, Record, record

SEGMENT_BLOCKS = 8
LEAST_SEGMENTS = 4
_PROOF = 12.0  # the power of a fitted line over its variance. Noise reaches it once in exp(12) tries.
_BETTER = 0.1  # the share by which a tone must fit better than the mains: more than the tracker's error explains
_OVER_SIDEBANDS = 3.0  # for a tone beside hum. Hum that swells has sidebands too, but in equal pairs.
_OVER_STEP = 1.15  # and over the best single step of w. A step fits even a ramp only 1 / 1.33 as well.
_MOST_WEIGHT = 2.0  # times the median: a tone fits any line in the few pauses that would otherwise decide
_LEAST_DISTINCT = 0.02  # 1 - coherence of the two terms. Below this the fit cannot part them.
_DISTINCT_FUNDAMENTAL = 0.99  # the fundamental of a channel may turn of itself, when an electrode moves
_LEAST_PILOT_SEGMENTS = 10
_PILOT_TURNS = 6.0  # the variance of its angle over that of its log size, which noise makes equal
_PILOT_CLEAR = 0.05  # the most variance of its log size

SEGMENT = record(sum=PHASOR, weight=REAL)


@inline
def accumulate(segment: Record, block: int, measurement: Record, heard: bool) -> None:
    """Add a block to its segment, which the first of them starts afresh."""
    carried, weight = 1.0 * (block % SEGMENT_BLOCKS > 0), heard / get(measurement.noise)
    put(carried * get(segment.sum) + weight * get(measurement.amplitude), segment.sum)
    put(carried * get(segment.weight) + weight, segment.weight)


def suspects(z: Array, weights: Array) -> Array:
    """Which lines, measured against the tracker's phase, hold more than a constant and noise. Most do not."""
    total = weights.sum(axis=1) + 1e-30
    rest = weights * (z - ((weights * z).sum(axis=1) / total)[:, None])
    return np.asarray(_peak_power(rest * total[:, None] ** -0.5, 1) > _PROOF)


def tracking_error(z: Array, weights: Array) -> Array:
    """How far the mains is from the tracker's phase, by the fundamental of every channel.

    This is zero unless a strong tone has pulled the tracker along. The fundamental then turns, and keeps its size.
    """
    strongest = z[(weights * np.abs(z) ** 2).sum(axis=1).argmax()]
    pattern = (weights * z * strongest.conj()).sum(axis=1) / (weights.sum(axis=1) + 1e-30)
    pattern /= np.abs(pattern).max() + 1e-30
    weight = np.abs(pattern) ** 2 @ weights
    heard = np.flatnonzero(weight > 0.1 * weight.mean())
    if len(heard) >= _LEAST_PILOT_SEGMENTS:
        pilot = (pattern.conj() @ (weights * z))[heard] / weight[heard]
        angle, unrest = np.unwrap(np.angle(pilot)), np.log(np.abs(pilot) + 1e-30).var()
        if unrest < min(_PILOT_CLEAR, angle.var() / _PILOT_TURNS):
            return np.asarray(np.interp(np.arange(len(weight)), heard, angle))
    return np.zeros(len(weight))


def fit(z: Array, weights: Array, numbers: Array, phase: Array, error: Array, aliases: Array) -> tuple[Array, Array]:
    """Which lines hold a tone, and the w of each: zero unless it is proven.

    `phase` is the tracker's. `aliases` are the higher harmonics that fold onto the lines, which are hum and no tones.
    """
    weights = np.minimum(weights, _MOST_WEIGHT * np.median(weights, axis=1, keepdims=True))
    total, h = weights.sum(axis=1, keepdims=True) + 1e-30, numbers[:, None]
    shares = weights / total

    def dot(first: Array, second: Array) -> Array:
        return np.asarray((shares * first * second.conj()).sum(axis=1, keepdims=True))

    y, mains = z * np.exp(1j * h * phase), np.exp(1j * h * (phase + error * (h > 1)))
    alone = dot(y, mains)  # w, were there no tone
    rest = y - alone * mains
    tone = _best_tone(shares * rest, shares * mains)
    likeness = dot(tone, mains)
    distinct = np.maximum(1 - np.abs(likeness) ** 2, _LEAST_DISTINCT)
    a = dot(rest, tone) / distinct
    w = alone - a * likeness

    explained, proof = np.abs(a) ** 2 * distinct, _PROOF / total
    sidebands = _peak_power(shares * (y - w * mains - a * tone), 2)[:, None]
    floor = np.maximum(_OVER_SIDEBANDS * sidebands, proof)
    instead = np.abs(dot(y, tone)) ** 2 > (1 + _BETTER) * np.abs(alone) ** 2 + proof
    beside = (explained * distinct > floor) & (explained > _OVER_STEP * _best_step(rest * mains.conj(), shares))
    as_alias = np.abs(dot(rest, aliases)) ** 2 / np.maximum(1 - np.abs(dot(aliases, mains)) ** 2, _LEAST_DISTINCT)
    is_tone = (instead | beside) & (explained > (1 + _BETTER) * as_alias)
    is_tone &= (h > 1) | (distinct > _DISTINCT_FUNDAMENTAL)
    return is_tone[:, 0], (w * (np.abs(w) ** 2 * distinct > floor))[:, 0]


def _powers(x: Array, padding: int) -> Array:
    return np.asarray(np.abs(np.fft.fft(x, padding << x.shape[1].bit_length())) ** 2)


def _peak_power(x: Array, padding: int) -> Array:
    return np.asarray(_powers(x, padding).max(axis=1))


def _best_tone(rest: Array, mains: Array) -> Array:
    """exp(j omega k) that explains most of what the mains leaves. Both arguments come weighted."""
    explained = _powers(rest, 4) / np.maximum(1 - _powers(mains, 4), _LEAST_DISTINCT)
    size, peak = explained.shape[1], explained.argmax(axis=1)[:, None]
    below, top, above = (np.take_along_axis(explained, (peak + side) % size, axis=1) for side in (-1, 0, 1))
    vertex = peak + 0.5 * (below - above) / np.minimum(below - 2 * top + above, -1e-30)
    return np.asarray(np.exp(2j * np.pi * vertex / size * np.arange(rest.shape[1])))


def _best_step(rest: Array, shares: Array) -> Array:
    """The power that one step explains of a series whose mean is zero."""
    before = shares.cumsum(axis=1)
    explained = np.abs((shares * rest).cumsum(axis=1)) ** 2 / (before * (1 - before) + 1e-4)
    return np.asarray(explained.max(axis=1, keepdims=True))
