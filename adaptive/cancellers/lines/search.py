"""Search a few seconds of signal for the mains: a comb of lines near the multiples of 50 or 60 Hz.

Each line is tested against the spectrum around it, as in a detector with a constant false-alarm rate, and the evidence
is summed over the harmonics of each possible fundamental.

Audio holds combs of its own: G, B and D all lie on harmonics of 49 Hz. There a line counts only if it keeps its size
and phase, and the further a comb is from the nominal frequency, the longer it must have lasted.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array
from ...compiler.jit import kernel
from ...dsp.fft import periodograms
from . import groups
from .harmonics import APART_HZ, Source, distinct, folded
from .interferer import find_interferer

MAINS = (50, 60)
SHORTEST_SECONDS = 0.45  # of signal in which a line can be told from its neighbourhood
AUDIO_RATE = 4000.0  # Hz. From here up, a signal may hold notes,
_AUDIO_CHANNELS = 128  # unless it is wider than this: that is an array of electrodes
_OFFSETS = np.linspace(-1.5, 1.5, 121)  # Hz from its nominal frequency at which a grid or a generator may run
_GRID_REACH_HZ = 0.5  # a grid stays within this; only a generator strays further
_LEAST_RATE = 2000.0  # faster signals are averaged down to between this and twice it
_HARMONICS = 12  # looked at, where the rate allows
MOST_HARMONICS = 80  # that are cancelled. 4 kHz and more: the buzz of a dimmer or a rectifier
_LOW_HARMONICS = 3  # one of these alone can prove the mains
_NEIGHBOURHOOD_HZ = 10.0  # either side of a line: the spectrum that it must stand above
_OUTER_SHARE = 0.6  # of the neighbourhood, which the line itself does not reach
_FLANK_SHARE = 0.3  # the greatest bin of noise there is about 1 / this times its mean
_ENVELOPE_SECONDS = 0.1  # whole periods of both mains
_ENTRY = 3.0  # the evidence that a line must have to count at all
_PROOF = 15.0  # evidence is the negative logarithm of the chance that noise alone does as much
_AUDIO_PROOF = 20.0  # music is peakier than noise
_PLATEAU = 0.97  # of the best support: offsets that share bins tie, and the middle one is taken
_CHANNELS_AT_ONCE = 32  # bounds the memory of the spectra
_LEVEL_DRIFT = 0.01  # per second: the most variance of a line's size over its mean squared. Plucked notes have more.
_MOST_DRIFT = 0.03  # and over any time
_COHERENCE = 0.7  # the least power of a line over all parts, against its power in each. Repeated notes have less.
_LEAST_PARTS, _PART_SECONDS = 3, 1.0  # in which a line must be the same
_SECONDS_PER_SQUARE_HZ = 60.0  # of offset, that hum in audio must last: 2.4 s at 0.2 Hz, and a minute for the note G
_SAME_HZ = 0.2  # between successive detections of one comb
_GRID_WANDER = 0.05  # in audio, where a quicker tracker would be drawn to the notes


class Detection(NamedTuple):
    mains: int
    hertz: float
    evidence: float
    interferer: float | None
    seconds: float  # for which it has been seen
    needed: float = 0.0  # seconds before it may be taken for hum


class _Bins(NamedTuple):
    lines: Array  # [harmonics, offsets]
    around: Array  # [harmonics, neighbours]
    low: int  # how many of the harmonics are low


class MainsSearch:
    """Searches successive parts of one signal, whose last columns are its references."""

    def __init__(
        self, rate: float, mains: int | None, channels: int, references: int, keep: Sequence[float] = ()
    ) -> None:
        self._rate, self._given, self._references, self._keep = rate, mains, references, np.array(keep)
        self.audio = rate >= AUDIO_RATE and channels <= _AUDIO_CHANNELS
        self._last: Detection | None = None

    def detect(self, x: Array, new_seconds: float) -> Detection | None:
        """The mains in [frames, channels], of which `new_seconds` come after the last part."""
        if self.audio and not x[0].any():  # the silence with which a sound card starts says nothing against hum
            x = x[min(int(x.any(axis=1).argmax()), max(0, len(x) - round(SHORTEST_SECONDS * self._rate))) :]
        last, candidates = self._last, MAINS if self._given is None else [self._given]
        found = self._in_references(x[:, -self._references :], candidates) if self._references else None
        if found is None and (found := find_mains(x, self._rate, candidates, notes=self.audio)):
            if last and abs(found.hertz - last.hertz) < _SAME_HZ:
                found = found._replace(seconds=max(found.seconds, last.seconds + min(new_seconds, found.seconds)))
            found = found._replace(needed=self.audio * _SECONDS_PER_SQUARE_HZ * (found.hertz - found.mains) ** 2)
        self._last = found
        return found

    def source(self, found: Detection) -> Source:
        """What to cancel: all the harmonics but those that are to be kept."""
        numbers = np.arange(1, MOST_HARMONICS + 1)
        lines = folded(np.outer([found.hertz, found.mains], numbers), self._rate)
        kept = numbers[(np.abs(lines[..., None] - folded(self._keep, self._rate)) < APART_HZ).any(axis=(0, 2))]
        is_grid = not self._references and abs(found.hertz - found.mains) < _GRID_REACH_HZ
        return Source(
            found.hertz,
            MOST_HARMONICS,
            wander=_GRID_WANDER if self.audio and is_grid else 1.0,
            interferer=found.interferer,
            audio=self.audio,
            kept=tuple(kept.tolist()),
        )

    def _in_references(self, x: Array, candidates: Sequence[int]) -> Detection | None:
        """Or else their own strongest line, so that a reference serves for a railway's 16.7 Hz too."""
        found = find_mains(x, self._rate, candidates, notes=False)
        if found or self._given:
            return found
        power = _Spectra(x, self._rate).power.sum(axis=0)
        hertz = round(power.argmax() * self._rate / _decimation(self._rate) / (2 * (len(power) - 1)))
        return find_mains(x, self._rate, [hertz], notes=False) if hertz > _NEIGHBOURHOOD_HZ else None


def find_mains(x: Array, rate: float, candidates: Sequence[int], *, notes: bool) -> Detection | None:
    """The best supported of the candidates in [frames, channels], if any channel proves it."""
    seconds, low_rate, needed = len(x) / rate, rate / _decimation(rate), _AUDIO_PROOF if notes else _PROOF

    def weigh(group: int) -> tuple[Array, Array]:
        """evidence[candidates, channels, offsets], and the sum of the spectra with every channel alike in power."""
        spectra = _Spectra(x[:, group * _CHANNELS_AT_ONCE : (group + 1) * _CHANNELS_AT_ONCE], rate)
        power, evidence = spectra.power, []
        for mains in candidates:
            bins = _bins(mains, low_rate, seconds, power.shape[1])
            lines, around = power.take(bins.lines, axis=1), power.take(bins.around, axis=1)
            evidence.append(_evidence(lines, around, bins.low))
            if notes and evidence[-1].max() > needed:
                evidence[-1] = _evidence(lines * spectra.are_steady(bins, seconds), around, bins.low)
        return np.array(evidence), (power / (power.sum(axis=1, keepdims=True) + 1e-30)).sum(axis=0)

    parts = groups.for_each(weigh, -(-x.shape[1] // _CHANNELS_AT_ONCE), x.size)
    evidence, shares = np.concatenate([part[0] for part in parts], axis=1), np.sum([part[1] for part in parts], axis=0)
    support, proof = evidence.sum(axis=1), evidence.max(axis=1)
    # A stronger line just out of reach peaks at the edge, or within a side lobe of it.
    reach = max(_GRID_REACH_HZ, _OFFSETS[-1] - 1 / seconds)
    detections = []
    for mains, total, best in zip(candidates, support, proof, strict=True):
        if best[total.argmax()] <= needed:
            continue
        offset = float(np.median(_OFFSETS[total >= _PLATEAU * total.max()]))
        if abs(offset) <= reach:
            interferer = find_interferer(shares, low_rate, mains + offset)
            detections.append(Detection(mains, mains + offset, float(total.max()), interferer, seconds))
    return max(detections, key=lambda found: found.evidence, default=None)


class _Spectra:
    """Power spectra of the differences, with loud moments turned down: steady lines are best heard in the lulls."""

    def __init__(self, x: Array, rate: float) -> None:
        factor = _decimation(rate)
        rows, span = x.T[:, : len(x) // factor * factor], round(_ENVELOPE_SECONDS * rate / factor)
        with np.errstate(invalid="ignore", over="ignore"):
            rows = rows if factor == 1 else rows.reshape(len(rows), -1, factor) @ np.ones(factor)
            steps = np.diff(rows[:, (rows.shape[1] - 1) % span :]).reshape(len(rows), -1, span)
            steps[~np.isfinite(steps)] = 0
            envelope = np.einsum("cbn,cbn->cb", steps, steps)
        ranked = np.sort(envelope, axis=1)
        silent = np.count_nonzero(envelope == 0, axis=1, keepdims=True)
        lull = np.take_along_axis(ranked, np.minimum((3 * silent + ranked.shape[1]) // 4, ranked.shape[1] - 1), axis=1)
        self._weights = np.sqrt(lull) / np.maximum(np.maximum(envelope, 2 * lull), np.finfo(float).tiny)
        self._rows = (steps * self._weights[..., None]).reshape(len(rows), -1)
        self._span, self._size = span, 1 << math.ceil(math.log2(1.5 * self._rows.shape[1]))
        self.power = periodograms(self._rows, _taper(self._rows.shape[1]), self._size)

    def are_steady(self, bins: _Bins, seconds: float) -> Array:
        """[channels, harmonics, offsets]: whether a line keeps its size, but for noise, and its phase throughout."""
        (channels, length), parts = self._rows.shape, max(_LEAST_PARTS, round(seconds / _PART_SECONDS))
        weights = np.repeat(self._weights / (self._weights.max(axis=1, keepdims=True) + 1e-300), self._span, axis=1)
        window, used = _taper(length // parts) ** 2, length // parts * parts
        gains = (weights[:, :used].reshape(channels, parts, -1) @ window)[..., None, None] + 1e-9
        power = periodograms(self._rows[:, :used].reshape(channels * parts, -1), window, self._size)
        power = power.reshape(channels, parts, -1)
        sizes = np.sqrt(power[..., bins.lines]) / gains
        noise = (np.median(power[..., bins.around], axis=-1, keepdims=True) / gains**2).mean(axis=1)
        coherent = self.power[:, bins.lines] / ((weights @ _taper(length))[:, None, None] + 1e-9) ** 2
        level = sizes.mean(axis=1) ** 2
        is_level = sizes.var(axis=1) < min(_LEVEL_DRIFT * seconds, _MOST_DRIFT) * level + noise
        return np.asarray(is_level & (coherent > _COHERENCE * (level - noise)))


def _decimation(rate: float) -> int:
    return max(1, int(rate // _LEAST_RATE))


@functools.lru_cache(maxsize=32)
def _taper(length: int) -> Array:
    return np.sin(np.pi * (np.arange(length, dtype=np.float32) + 0.5) / length)


def _evidence(lines: Array, around: Array, low: int) -> Array:
    """[channels, offsets]: for a fundamental at each offset from the mains, summed over its harmonics."""
    evidence, medians = np.empty((len(lines), len(_OFFSETS))), np.sort(around)[..., around.shape[2] // 2].copy()
    _weigh_lines(np.ascontiguousarray(lines), low, around, medians, evidence)
    return evidence


@kernel
def _weigh_lines(lines: Array, low: int, around: Array, medians: Array, evidence: Array) -> None:
    count = around.shape[2] // 2
    outer = math.ceil(_OUTER_SHARE * count)
    for channel in range(len(lines)):
        evidence[channel] = 0
        for harmonic in range(lines.shape[1] - 1, -1, -1):  # the fundamental comes last, to have the last word
            below = above = 0.0
            for k in range(outer):
                below, above = max(below, around[channel, harmonic, k]), max(above, around[channel, harmonic, -1 - k])
            # Lines on both sides are the harmonics of something else, such as a test signal or a paced heart.
            floor = max(medians[channel, harmonic] / math.log(2), _FLANK_SHARE * min(below, above)) + 1e-30
            for offset in range(len(_OFFSETS)):
                # The floor is itself an estimate, worth about `count` bins, so the ratio has an F distribution's tail.
                ratio = lines[channel, harmonic, offset] / floor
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
