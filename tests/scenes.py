"""Seeded signals and measures that the tests share."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "samples"


def noise(rng, shape, dtype=np.float64):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = (values + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return values.astype(dtype)


def system(seed, taps, frames, dtype=np.float64, noise_level=1e-3, pole=0.0):
    """An input, a noisy output, and the path of unit gain between them."""
    rng = np.random.default_rng(seed)
    x = lfilter([np.sqrt(1 - pole**2)], [1, -pole], noise(rng, frames, dtype))
    path = noise(rng, taps, dtype)
    path /= np.linalg.norm(path)
    d = lfilter(path, 1, x) + noise_level * noise(rng, frames, dtype)
    return x.astype(dtype), d.astype(dtype), path


def db(numerator, denominator):
    powers = [np.sum(np.abs(np.asarray(value, np.complex128)) ** 2) for value in (numerator, denominator)]
    return 10 * np.log10(powers[0] / powers[1] + 1e-300)


def in_calls(adaptive_filter, x, d, cuts):
    """The error of a stream that is cut into calls at the given samples."""
    pieces = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    return np.concatenate([adaptive_filter.process(*piece).error for piece in pieces])
