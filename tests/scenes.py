"""What nearly every test needs. The signals are made in the package `scenes`."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "samples"


def in_calls(adaptive_filter, x, d, cuts):
    """The error of a stream that is cut into calls at the given samples."""
    pieces = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    return np.concatenate([adaptive_filter.process(*piece).error for piece in pieces])


def in_steps(adaptive_filter, x, d):
    """The error of a stream that goes in sample by sample, with the desired value and the error given in turn."""
    errors = []
    for n, (x_n, d_n) in enumerate(zip(x, d, strict=True)):
        y = adaptive_filter.predict(x_n)
        errors.append(d_n - y)
        returned = adaptive_filter.adapt(d_n) if n % 2 else adaptive_filter.adapt(error=d_n - y)
        assert np.abs(returned - errors[-1]).max() <= 1e-5 * (1 + np.abs(y).max())
    return np.array(errors)
