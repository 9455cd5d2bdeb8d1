"""An unknown filter between an input and a noisy output."""

import numpy as np
from scipy.signal import lfilter

from .sources import noise


def system(seed, taps, frames, dtype=np.float64, noise_level=1e-3, pole=0.0):
    """An input, a noisy output, and the path of unit gain between them."""
    rng = np.random.default_rng(seed)
    x = lfilter([np.sqrt(1 - pole**2)], [1, -pole], noise(rng, frames, dtype))
    path = noise(rng, taps, dtype)
    path /= np.linalg.norm(path)
    d = lfilter(path, 1, x) + noise_level * noise(rng, frames, dtype)
    return x.astype(dtype), d.astype(dtype), path
