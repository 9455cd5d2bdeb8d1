"""Formats beyond audio and tables, from end to end of a command."""

import numpy as np

from scenes.sources import noise
from tests.cli.commands import figures


def test_raw_iq_goes_through_the_filter():
    rng = np.random.default_rng(0)
    x, wanted = (noise(rng, 20000) + 1j * noise(rng, 20000) for _ in range(2))
    np.save("x.npy", x.astype(np.complex64))
    (np.convolve(x, [0.6j, 0.8])[:-1] + 0.01 * wanted).astype(np.complex64).tofile("d.cf32")
    summary = figures("filter", "d.cf32", "-r", "x.npy", "-o", "e.cf32", "--algorithm", "nlms", "--taps", 4)
    error, heard = np.fromfile("e.cf32", np.complex64), np.fromfile("d.cf32", np.complex64)
    assert np.std((error - 0.01 * wanted)[10000:]) < 0.01
    assert abs(summary["reduction_db"] - 20 * np.log10(np.linalg.norm(heard) / np.linalg.norm(error))) < 0.01
