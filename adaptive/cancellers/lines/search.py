"""Look for the mains in a few seconds of signal: a comb of lines near the multiples of 50 or 60 Hz."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.jit import kernel
from ...dsp.fft import periodograms
from .harmonics import Source, distinct, folded
from .rival import find_rival

MAINS = (50, 60)
_OFFSETS = np.linspace(-1.5, 1.5, 121)  # Hz from its nominal frequency at which a grid or a generator may run
_GRID_REACH_HZ = 0.5  # a grid stays within this; only a generator strays further
_LEAST_RATE = 2000.0  # faster signals are averaged down to between this and twice it
_HARMONICS = 12  # looked at, where the rate allows
_CANCELLED_HARMONICS = 80  # 4 kHz and more: the buzz of a dimmer or a rectifier
_LOW_HARMONICS = 3  # one of these alone can prove the mains
_NEIGHBOURHOOD_HZ = 10.0  # either side of a line: the spectrum that it must stand above
_OUTER_SHARE = 0.6  # of the neighbourhood, which the line itself does not reach
_FLANK_SHARE = 0.3  # the greatest bin of noise there is about 1 / this times its mean
_ENVELOPE_SECONDS = 0.1  # whole periods of both mains
_ENTRY = 3.0  # the evidence that a line must have to count at all
_PROOF = 15.0  # evidence is the negative logarithm of the chance that noise alone does as much
_PLATEAU = 0.97  # of the best support: offsets that share bins tie, and the middle one is taken
_CHANNELS_AT_ONCE = 32  # bounds the memory of the spectra


class Sighting(NamedTuple):
    mains: int
    hertz: float
    evidence: float
    rival: float | None

    @property
    def source(self) -> Source:
        return Source(self.hertz, _CANCELLED_HARMONICS, rival=self.rival)


class _Bins(NamedTuple):
    lines: Array  # [harmonics, offsets]
    around: Array  # [harmonics, neighbours]
    low: int  # how many of the harmonics are low


def find_hum(x: Array, rate: float, mains: int | None, references: int) -> Sighting | None:
    """The mains, if it is given, or else 50 or 60 Hz, or else the line in the references, which are the last columns.

    So a reference serves for a railway's 16.7 Hz or an aircraft's 400 Hz too.
    """
    sighting = find_mains(x, rate, MAINS if mains is None else [mains])
    if sighting is not None or mains is not None or not references:
        return sighting
    factor = _decimation(rate)
    power = _spectra(_averaged(x[:, -references:], factor), rate / factor).sum(axis=0)
    hertz = round(power.argmax() * rate / factor / (2 * (len(power) - 1)))
    return find_mains(x[:, -references:], rate, [hertz]) if hertz > _NEIGHBOURHOOD_HZ else None


def find_mains(x: Array, rate: float, candidates: Sequence[int]) -> Sighting | None:
    """The best supported of the candidates in [frames, channels], if any channel proves it."""
    factor = _decimation(rate)
    support, proof = np.zeros((2, len(candidates), len(_OFFSETS)))
    shares = np.zeros(1)  # the mean spectrum, with every channel alike in power
    for first in range(0, x.shape[1], _CHANNELS_AT_ONCE):
        power = _spectra(_averaged(x[:, first : first + _CHANNELS_AT_ONCE], factor), rate / factor)
        shares = shares + (power / (power.sum(axis=1, keepdims=True) + 1e-30)).sum(axis=0)
        for row, mains in enumerate(candidates):
            evidence = _evidence(power, _bins(mains, rate / factor, len(x) / rate, power.shape[1]))
            support[row] += evidence.sum(axis=0)
            proof[row] = np.maximum(proof[row], evidence.max(axis=0))
    # A stronger line just out of reach peaks at the edge, or within a side lobe of it.
    reach = max(_GRID_REACH_HZ, _OFFSETS[-1] - rate / len(x))
    sightings = []
    for mains, total, best in zip(candidates, support, proof, strict=True):
        if best[total.argmax()] <= _PROOF:
            continue
        offset = float(np.median(_OFFSETS[total >= _PLATEAU * total.max()]))
        if abs(offset) <= reach:
            rival = find_rival(shares, rate / factor, mains + offset)
            sightings.append(Sighting(mains, mains + offset, float(total.max()), rival))
    return max(sightings, key=lambda sighting: sighting.evidence, default=None)


def _decimation(rate: float) -> int:
    return max(1, int(rate // _LEAST_RATE))


def _averaged(x: Array, factor: int) -> Array:
    """[channels, frames / factor]."""
    rows = x.T[:, : len(x) // factor * factor]
    return rows if factor == 1 else rows.reshape(len(rows), -1, factor) @ np.ones(factor)


def _spectra(rows: Array, rate: float) -> Array:
    """Power spectra of the differences, with loud moments turned down: steady lines are best heard in the lulls."""
    span = round(_ENVELOPE_SECONDS * rate)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(rows[:, (rows.shape[1] - 1) % span :]).reshape(len(rows), -1, span)
        steps[~np.isfinite(steps)] = 0
        envelope = np.einsum("cbn,cbn->cb", steps, steps)
    ranked = np.sort(envelope, axis=1)
    silent = np.count_nonzero(envelope == 0, axis=1, keepdims=True)
    lull = np.take_along_axis(ranked, np.minimum((3 * silent + ranked.shape[1]) // 4, ranked.shape[1] - 1), axis=1)
    weights = np.sqrt(lull) / np.maximum(np.maximum(envelope, 2 * lull), np.finfo(float).tiny)
    weighted = (steps * weights[..., None]).reshape(len(rows), -1)
    return periodograms(weighted, _taper(weighted.shape[1]), 1 << math.ceil(math.log2(1.5 * weighted.shape[1])))


@functools.lru_cache(maxsize=32)
def _taper(length: int) -> Array:
    return np.sin(np.pi * (np.arange(length, dtype=np.float32) + 0.5) / length)


def _evidence(power: Array, bins: _Bins) -> Array:
    """[channels, offsets]: for a fundamental at each offset from the mains, summed over its harmonics."""
    count = bins.around.shape[1] // 2
    around = power.take(bins.around, axis=1)
    evidence = np.empty((len(power), len(_OFFSETS)))
    _weigh_lines(power, bins.lines, bins.low, around, np.sort(around)[..., count].copy(), evidence)
    return evidence


@kernel
def _weigh_lines(power: Array, lines: Array, low: int, around: Array, medians: Array, evidence: Array) -> None:
    count = around.shape[2] // 2
    outer = math.ceil(_OUTER_SHARE * count)
    for channel in range(len(power)):
        evidence[channel] = 0
        for harmonic in range(len(lines) - 1, -1, -1):  # the fundamental comes last, to have the last word
            below = above = 0.0
            for k in range(outer):
                below, above = max(below, around[channel, harmonic, k]), max(above, around[channel, harmonic, -1 - k])
            # Lines on both sides are the harmonics of something else, such as a test signal or a paced heart.
            floor = max(medians[channel, harmonic] / math.log(2), _FLANK_SHARE * min(below, above)) + 1e-30
            for offset in range(len(_OFFSETS)):
                # The floor is itself an estimate, worth about `count` bins, so the ratio has an F distribution's tail.
                ratio = power[channel, lines[harmonic, offset]] / floor
                own = max(count * math.log1p(ratio / count) - _ENTRY, 0.0) if ratio > _ENTRY else 0.0
                # Any foreign line lies near some high harmonic, so it takes several of those to prove the mains.
                evidence[channel, offset] += own if harmonic < low else min(own, _PROOF / 3)
                # Among many foreign lines, some far-off fundamental always fits a few. So there it must show itself.
                if harmonic == 0 and abs(_OFFSETS[offset]) > _GRID_REACH_HZ:
                    evidence[channel, offset] = min(evidence[channel, offset], _HARMONICS * own)


@functools.lru_cache(maxsize=32)
def _bins(mains: int, rate: float, seconds: float, length: int) -> _Bins:
    """For spectra of this `length`, made from so many seconds."""

    def at(hertz: Array) -> Array:
        return np.asarray(np.rint(folded(hertz, rate) * (2 * (length - 1) / rate)), int)

    numbers = np.arange(1, _HARMONICS + 1)
    numbers = numbers[distinct(mains, rate, numbers) & ((numbers * mains < rate / 2) | (numbers == 1))]
    count = math.ceil(_NEIGHBOURHOOD_HZ * seconds)
    around = numbers[:, None] * mains + np.linspace(-_NEIGHBOURHOOD_HZ, _NEIGHBOURHOOD_HZ, 2 * count + 1)
    lines = numbers[:, None] * (mains + _OFFSETS)
    return _Bins(at(lines), at(around), int(np.count_nonzero(numbers <= _LOW_HARMONICS)))
