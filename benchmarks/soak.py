"""10^9 float32 samples whose level steps by 100 dB, with the end of each stretch checked in plain float64."""

import numpy as np
from scipy.signal import oaconvolve

from adaptive import NLMS
from benchmarks.common import print_table
from scenes.levels import db

STRETCH, STRETCHES, CHECKED = 10**7, 100, 12000
MU, EPS = 0.5, 1e-14


def recursion(x, d, w):
    """x starts with the delay line's past."""
    errors = np.empty(len(d))
    for n, u in enumerate(np.lib.stride_tricks.sliding_window_view(x.astype(float), len(w))[:, ::-1]):
        errors[n] = d[n] - w @ u
        w = w + MU * errors[n] * u / (u @ u + EPS)
    return errors


def soak(taps):
    rng = np.random.default_rng(taps)
    path, textbook, default = rng.standard_normal(taps) / taps**0.5, NLMS(taps, mu=MU, eps=EPS), NLMS(taps)
    levels = np.repeat(np.resize([1, 1e-5], 1000), rng.integers(10**4, 10**5, 1000))[:STRETCH]
    levels[-CHECKED:] = np.repeat([1, 1e-5], [2000, CHECKED - 2000])
    x = levels * rng.standard_normal(STRETCH)
    d = oaconvolve(np.r_[x[1 - taps :], x], path, "valid") + 1e-3 * levels * rng.standard_normal(STRETCH)
    x, d, quiet = x.astype("f4"), d.astype("f4"), slice(2000 + taps, None)
    agreements, misalignments = [], []
    for _ in range(STRETCHES):
        textbook.process(x[:-CHECKED], d[:-CHECKED])
        expected = recursion(x[1 - taps - CHECKED :], d[-CHECKED:], textbook.weights.astype(float))
        found = textbook.process(x[-CHECKED:], d[-CHECKED:]).error
        agreements.append(db(1e5 * d[-CHECKED:][quiet], 1e5 * (found - expected)[quiet]))
        default.process(x, d)
        misalignments.append(db(default.weights - path, path))
    return [taps, agreements[0], min(agreements), agreements[-1], max(misalignments)]


if __name__ == "__main__":
    header = ["Taps", "Agreement when quiet, dB: first", "worst", "last", "Default NLMS: worst misalignment, dB"]
    print_table(header, [soak(taps) for taps in (32, 512, 4096)])
