"""Look for the mains in a few seconds of signal: a comb of lines near the multiples of 50 or 60 Hz."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptive.kernels.arrays import Array

from .harmonics import distinct, folded

MAINS = (50, 60)
REACH_HZ = 1.5  # how far from its nominal frequency a grid or a generator may run
_LEAST_RATE = 2000.0  # faster signals are averaged down to between this and twice it
_HARMONICS = 12  # looked at, where the rate allows
_LOW_HARMONICS = 3  # one of these alone can prove the mains
_NEIGHBOURHOOD_HZ = 10.0  # either side of a line: the spectrum that it must stand above
_ENVELOPE_SECONDS = 0.1  # whole periods of both mains
_ENTRY = 3.0  # the evidence that a line must have to count at all
_PROOF = 15.0  # evidence is the negative logarithm of the chance that noise alone does as much
_CHANNELS_AT_ONCE = 32  # bounds the memory of the spectra


class Sighting(NamedTuple):
    mains: int
    hertz: float
    evidence: float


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
    seconds = len(x) / rate
    offsets = np.linspace(-REACH_HZ, REACH_HZ, 2 * math.ceil(REACH_HZ * 8 * max(seconds, 3)) + 1)
    support, proof = np.zeros((2, len(candidates), len(offsets)))
    for first in range(0, x.shape[1], _CHANNELS_AT_ONCE):
        power = _spectra(_averaged(x[:, first : first + _CHANNELS_AT_ONCE], factor), rate / factor)
        for row, mains in enumerate(candidates):
            evidence = _evidence(power, rate / factor, seconds, mains, offsets)
            support[row] += evidence.sum(axis=0)
            proof[row] = np.maximum(proof[row], evidence.max(axis=0))
    support *= proof > _PROOF
    row = support.max(axis=1).argmax()
    best = support[row].max()
    if not best > 0:
        return None
    return Sighting(
        candidates[row], candidates[row] + float(np.median(offsets[support[row] > 0.97 * best])), float(best)
    )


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
    weighted = (steps * weights[..., None]).reshape(len(rows), -1).astype(np.float32)
    taper = np.sin(np.pi * (np.arange(weighted.shape[1], dtype=np.float32) + 0.5) / weighted.shape[1])
    spectra = np.fft.rfft(weighted * taper, 1 << math.ceil(math.log2(1.5 * weighted.shape[1])))
    return np.asarray(spectra.real**2 + spectra.imag**2)


def _evidence(power: Array, rate: float, seconds: float, mains: int, offsets: Array) -> Array:
    """[channels, offsets]: for a fundamental at each offset from the mains, summed over its harmonics."""

    def at(hertz: Array) -> Array:
        return power[:, np.rint(folded(hertz, rate) * (2 * (power.shape[1] - 1) / rate)).astype(int)]

    numbers = np.arange(1, _HARMONICS + 1)
    numbers = numbers[distinct(mains, rate, numbers) & ((numbers * mains < rate / 2) | (numbers == 1))]
    count = min(math.ceil(_NEIGHBOURHOOD_HZ * seconds), 24)
    around = at(numbers[:, None] * mains + np.linspace(-_NEIGHBOURHOOD_HZ, _NEIGHBOURHOOD_HZ, 2 * count + 1))
    floor = np.sort(around)[..., count : count + 1] / math.log(2) + 1e-30
    # The floor is itself an estimate, worth about `count` bins, so the ratio has the tail of an F distribution.
    evidence = count * np.log1p(at(numbers[:, None] * (mains + offsets)) / (count * floor))
    evidence = np.maximum(evidence - _ENTRY, 0)
    high = evidence[:, numbers > _LOW_HARMONICS]
    lone = np.maximum(high.max(axis=1, initial=0) - _PROOF / 2, 0)  # any whine lies near some high harmonic
    return np.asarray(evidence.sum(axis=1) - lone)
