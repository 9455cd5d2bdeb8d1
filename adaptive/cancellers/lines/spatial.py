"""Use what the channels share: a multichannel Wiener filter around each line, after the tracker.

Hum reaches many channels from a few sources, so its flicker has a few spatial patterns. Followed in each channel
alone, a quick flicker is half missed, and takes the signal of every channel with it. Around a line, with x the input
and h the tracker's hum, both whitened by the background beside the line:

    out = x - h  -  G(f) U U^H (x - h)  +  (1 - a(f)) (I - U U^H) h

U holds the eigenvectors of x that stand above the background. Along them, the Wiener gain G takes what the tracker
missed. Across them, all is given back that hum cannot account for. As in ZapLine (de Cheveigne, 2020) only the band
around the line is touched, so the data keep their rank. Arrays are [channels, bins or time].
"""

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ...compiler.arrays import Array
from ...parallel import even_slices
from ...samples import MAX_MAGNITUDE
from . import groups
from .harmonics import APART_HZ

_LEAST_CHANNELS = 4
_LEAST_SECONDS = 8.0  # from which patterns can be learned
_MOST_CHANNELS = 128  # filtered together: the cost grows with their square
_REACH = 0.4  # of the fundamental: the band on either side of a line. Its outer half shows the background.
_CORE_HZ = 1.0  # either side of a line, where the patterns are learned
_BINS_PER_CHANNEL = 4  # of background, for a covariance
_LOADING = 1e-4  # of its diagonal, since an average reference or a bridge makes it singular
_MARGIN = 1.5  # over the greatest eigenvalue that chance gives
_WORTHWHILE = 0.05  # of the background at the line: less hum than this is not worth tripling the time
_PATTERN_MARGIN = 2.0  # and over that again, since the signal's own patterns change with frequency
_PEAK = 4.0  # the least power of hum in the core, over that 2 to 4 Hz away
_ASYMMETRY = 4.0  # the most power of a sideband over its mirror
_SMOOTHING_HZ = 0.5  # of the spectra behind G, and
_FINE_HZ = 0.1  # behind a, which has all the channels to average over
_FLOOR_HZ = 3.0  # either side of a line: hum that is too weak to show its pattern fills less than half of this
_DEVIATIONS = 2.0  # by which a spectrum must exceed the background
_BURST_SECONDS = 0.25
_BURST = 2.0  # times the usual power
_ROWS = 8  # transformed at once: a cache line of each frame
_TINY = 1e-20


def flickering(residuals: Array, followed: Array, block_rate: float) -> list[int]:
    """A quick test, to spare steady hum the filter: the harmonics where the tracker has left a pattern standing.

    `residuals` are its measurements less its hum, [harmonics, channels, blocks]. `followed` is [channels, harmonics].
    """
    seconds, found = residuals.shape[2] / block_rate, []
    if seconds < _LEAST_SECONDS:
        return []
    hertz = _offsets(residuals.shape[2], seconds)
    beside = hertz > block_rate / 4
    for index in np.flatnonzero(followed.sum(axis=0) >= _LEAST_CHANNELS).tolist():
        rows = np.flatnonzero(followed[:, index])[: beside.sum() // _BINS_PER_CHANNEL]
        spectra = scipy.fft.fft(residuals[index, rows])
        whiten = _whitening(spectra[:, beside])[0]
        for near in hertz < _CORE_HZ / 2, hertz < 2 * _CORE_HZ:
            strongest = np.linalg.eigvalsh(_covariance(whiten @ spectra[:, near]))[-1]
            if strongest > _chance(len(rows), near.sum(), beside.sum()) + _WORTHWHILE * len(rows):
                found.append(index + 1)
                break
    return found


def refine(x: Array, out: Array, rate: float, fundamental: float, lines: dict[int, Array], spared: Array) -> None:
    """Improve `out`, the tracker's result for x[frames, channels], but not around the `spared` frequencies.

    `lines` has the numbers of the harmonics, and for each a mask of its channels.
    """
    size = scipy.fft.next_fast_len(len(x), real=True)
    seconds = size / rate
    reach = int(_REACH * fundamental * seconds)
    numbers = [number for number in lines if number * fundamental < rate / 2 - _CORE_HZ]
    centres = np.rint(np.multiply(numbers, fundamental * seconds)).astype(int)
    bins = centres[:, None] + scipy.fft.ifftshift(np.arange(-reach, reach + 1))  # [lines, bins]
    inside = bins < size / 2
    free = inside & (np.abs(bins[..., None] / seconds - spared) > APART_HZ).all(axis=2)
    integrator = 1 / (1 - np.exp(-2j * np.pi * bins[free] / size))  # undoes the differences of `_bands`

    def refine_together(columns: slice) -> None:
        given, cleaned = x.T[columns], out.T[columns]
        batches = even_slices(len(given), -(-len(given) // _ROWS))
        bands = groups.for_each(
            lambda i: _bands(given[batches[i]], cleaned[batches[i]], size, bins), len(batches), given.size
        )
        left, hum, missing = map(np.concatenate, zip(*bands, strict=True))
        del bands
        change, usable = np.zeros_like(left), missing.mean(axis=1) < 0.5
        for line, number in enumerate(numbers):
            if len(rows := np.flatnonzero(lines[number][columns] & usable)) >= _LEAST_CHANNELS:
                gaps = np.asarray(missing[rows].any(axis=0))
                change[rows, line] = _correction(left[rows, line], hum[rows, line], inside[line], gaps, seconds)

        def add(batch: int) -> None:
            rows = batches[batch]
            spectra = np.zeros((rows.stop - rows.start, size // 2 + 1), complex)
            spectra[:, bins[free]] = change[rows][:, free] * integrator
            cleaned[rows] += scipy.fft.irfft(spectra, size)[:, : len(x)] * (given[rows] != cleaned[rows])

        if change.any():
            groups.for_each(add, len(batches), given.size)

    if numbers:
        for columns in even_slices(x.shape[1], -(-x.shape[1] // min(_MOST_CHANNELS, reach // _BINS_PER_CHANNEL))):
            refine_together(columns)


def _bands(given: Array, cleaned: Array, size: int, bins: Array) -> tuple[Array, Array, Array]:
    """[channels, lines, bins] of what was left and of the hum, and which of a band's moments have no signal.

    The spectra are those of the differences, which have no offset or drift to leak.
    """
    given, cleaned = np.ascontiguousarray(given), np.ascontiguousarray(cleaned)
    with np.errstate(invalid="ignore", over="ignore"):
        left, hum = (np.diff(part, prepend=part[:, :1]) for part in (cleaned, given - cleaned))
    missing = ~(np.abs(left) < MAX_MAGNITUDE) | (given == cleaned)  # the tracker passes flat stretches as they are
    left[missing] = hum[missing] = 0
    left, hum = (scipy.fft.rfft(part, size).take(bins, axis=1, mode="clip") * (bins < size / 2) for part in (left, hum))
    moments, (rows, frames) = np.zeros((len(given), bins.shape[1]), bool), np.nonzero(missing)
    moments[rows, frames * bins.shape[1] // size] = True
    return left, hum, moments


def _correction(left: Array, hum: Array, inside: Array, missing: Array, seconds: float) -> Array:
    """What to add to one line's band, whose bins are in the FFT's order, as are its moments in `missing`."""
    count = left.shape[1]
    hertz = _offsets(count, seconds)
    core, beside = inside & (hertz < _CORE_HZ), inside & (hertz > hertz.max() / 2)
    present = np.ones(count)
    if missing.any():  # a pattern cannot be seen with a channel missing, so there the tracker's result stands
        span = max(1, round(_BURST_SECONDS * count / seconds))
        present = uniform_filter1d(1.0 - maximum_filter1d(missing, 2 * span + 1), span)
        if present.sum() < 2 * _BINS_PER_CHANNEL * len(left):
            return np.zeros_like(left)
        left, hum = _weighted(left, present), _weighted(hum, present)
    whiten, colour = _whitening((left + hum)[:, beside])
    left, hum = whiten @ left, whiten @ hum
    given = left + hum

    powers, patterns = np.linalg.eigh(_covariance(given[:, core]))
    chance = _chance(len(left), present.mean() * core.sum(), present.mean() * beside.sum())
    powers, patterns = (part[..., powers > _PATTERN_MARGIN * chance] for part in (powers, patterns))
    if not 0 < len(powers) <= len(left) / 2:
        return np.zeros_like(left)

    sources, missed = patterns.conj().T @ given, patterns.conj().T @ left
    # A source is hum if the tracker took most of it, and if it is a peak: a rhythm of the brain is broad.
    shoulders = inside & (hertz > 2 * _CORE_HZ) & (hertz < 4 * _CORE_HZ)
    is_hum = _inner(missed, sources)[:, core].mean(axis=1) < powers / 2
    is_hum &= _inner(sources, sources)[:, shoulders].mean(axis=1) < powers / _PEAK
    given, hum = (part - patterns @ (patterns.conj().T @ part) for part in (given, hum))
    dimensions = len(left) - len(missed)
    returned = hum * (1 - _share_of_hum(given, hum, dimensions, inside, seconds))
    missed = is_hum[:, None] * _flicker(missed, sources, _burst(given, dimensions, seconds), seconds)
    taper = np.clip(4 * (1 - hertz / hertz.max()), 0, 1)
    return np.asarray(colour @ (returned - patterns @ missed) * taper)


def _flicker(missed: Array, sources: Array, burst: Array, seconds: float) -> Array:
    """The Wiener estimate of each source. Where a burst raises the background, less is believed."""
    width = _odd(_SMOOTHING_HZ * seconds)
    power, whole = (uniform_filter1d(_inner(part, part), width, mode="wrap") for part in (missed, sources))
    gain = _wiener_gain(power, np.maximum(power, whole), width)
    level = (gain * power).sum(axis=1, keepdims=True) / (gain.sum(axis=1, keepdims=True) + _TINY)
    return _weighted(gain * missed, level / (level + burst + _TINY))


def _share_of_hum(given: Array, hum: Array, dimensions: int, inside: Array, seconds: float) -> Array:
    """a(f): the factor that brings the tracker's hum nearest to a Wiener estimate."""
    power, common, own = (
        uniform_filter1d(_inner(*pair).sum(axis=0) / dimensions, _odd(_FINE_HZ * seconds), mode="wrap")
        for pair in ((given, given), (given, hum), (hum, hum))
    )
    floor = np.median(power[inside & (_offsets(len(inside), seconds) < _FLOOR_HZ)])
    power /= floor + _TINY
    gain = _wiener_gain(power, power, dimensions * _odd(_FINE_HZ * seconds))
    return np.asarray(np.clip(gain * common / (own + _TINY), 0, 1))


def _burst(background: Array, dimensions: int, seconds: float) -> Array:
    """Over time, the power beyond the usual, as if it all lay in the core."""
    moments = scipy.fft.ifft(background, norm="ortho")
    count = moments.shape[1]
    power = uniform_filter1d(_inner(moments, moments).sum(axis=0) / dimensions, _odd(_BURST_SECONDS * count / seconds))
    return np.asarray(np.maximum(power - _BURST * np.median(power), 0) * count / (2 * _CORE_HZ * seconds))


def _wiener_gain(power: Array, sidebands: Array, averaged: int) -> Array:
    """Over a background of one. Flicker has equal sidebands and a response has not, so the mirror must confirm it."""
    own, mirror = power - 1, sidebands[..., -np.arange(power.shape[-1])] - 1
    significant = np.minimum(own, mirror) > _DEVIATIONS * averaged**-0.5
    return np.asarray(significant * np.minimum(own, _ASYMMETRY * mirror) / (power + _TINY))


def _offsets(count: int, seconds: float) -> Array:
    """Of each bin from the line, in Hz."""
    return np.asarray(np.abs(scipy.fft.fftfreq(count, seconds / count)))


def _whitening(background: Array) -> tuple[Array, Array]:
    """W, that gives other samples of this background a variance of one in every direction, and its inverse."""
    channels, count = background.shape
    covariance = _covariance(background.astype(complex)) * count / (count - channels)
    scale = np.sqrt(covariance.diagonal().real) + np.finfo(float).tiny ** 0.25
    colour = np.linalg.cholesky(covariance / np.outer(scale, scale) + _LOADING * np.eye(channels))
    return np.linalg.inv(colour) / scale, colour * scale[:, None]


def _chance(channels: int, count: float, background_count: float) -> float:
    """Beyond the greatest eigenvalue of whitened noise: the edge of the law of Wachter (1980)."""
    own, other = channels / count, min(channels / background_count, 0.5)
    return float(_MARGIN * (1 + np.sqrt(own + other - own * other)) ** 2 / (1 - other))


def _weighted(spectra: Array, over_time: Array) -> Array:
    return np.asarray(scipy.fft.fft(scipy.fft.ifft(spectra) * over_time))


def _covariance(x: Array) -> Array:
    return np.asarray(x @ x.conj().T / x.shape[1])


def _inner(first: Array, second: Array) -> Array:
    return np.asarray(first.real * second.real + first.imag * second.imag)


def _odd(width: float) -> int:
    return int(width) // 2 * 2 + 1
