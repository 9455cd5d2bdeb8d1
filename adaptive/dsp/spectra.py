"""Welch spectra, for reports and plots."""

import numpy as np

from ..compiler.arrays import Array

_FEWEST_SEGMENTS = 8
_MOST_SAMPLES = 2**21  # in all the segments of a channel; a longer signal is sampled evenly


def short_time_spectra(signal: Array, size: int, count: int) -> Array:
    """[count, bins, channels]: the spectra of evenly spaced segments, each less its mean, in a Blackman window.

    Their power is a density per cycle per sample: one-sided, or from -1/2 to 1/2 for a complex signal.
    """
    starts = np.linspace(0, len(signal) - size, count).astype(int)
    segments, window = signal[starts[:, None] + np.arange(size)], np.blackman(size + 2)[1:-1]
    segments = segments.astype(np.result_type(signal, float))
    segments -= segments.mean(axis=1, keepdims=True)
    segments *= (window / np.linalg.norm(window))[:, None]
    if np.iscomplexobj(signal):
        return np.fft.fftshift(np.fft.fft(segments, axis=1), axes=1)
    return np.fft.rfft(np.sqrt(2) * segments, axis=1)


def _welch(signal: Array, size: int) -> tuple[Array, Array]:
    size = max(1, min(size, 2 * len(signal) // _FEWEST_SEGMENTS))
    count = max(_FEWEST_SEGMENTS, min(3 * len(signal), _MOST_SAMPLES) // size)
    frequencies = np.fft.fftshift(np.fft.fftfreq(size)) if np.iscomplexobj(signal) else np.fft.rfftfreq(size)
    return frequencies, short_time_spectra(signal, size, count)


def power_spectra(signal: Array, size: int) -> tuple[Array, Array]:
    """Frequencies in cycles per sample and densities [bins, channels], from segments of at most `size`."""
    frequencies, spectra = _welch(signal, size)
    return frequencies, np.mean(np.abs(spectra) ** 2, axis=0)


def cross_spectra(signal: Array, size: int) -> tuple[Array, Array]:
    """As `power_spectra`, for every pair: [bins, i, j] is the mean of conj(X_i) * X_j."""
    frequencies, spectra = _welch(signal, size)
    return frequencies, spectra.conj().transpose(1, 2, 0) @ spectra.transpose(1, 0, 2) / len(spectra)


def octave_means(frequencies: Array, power: Array, centres: Array, octaves: float) -> Array:
    """The mean of power[bins, channels] over so many octaves about each centre. The bins are evenly spaced."""
    edges = (
        np.rint((centres * 2 ** (side * octaves / 2) - frequencies[0]) / np.diff(frequencies[:2])) for side in (-1, 1)
    )
    low, high = (np.clip(edge, 0, len(power) - 1).astype(int) for edge in edges)
    return np.array([power[start : stop + 1].mean(axis=0) for start, stop in zip(low, high, strict=True)])
