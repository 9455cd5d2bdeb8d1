"""Digital links: constellations, the standard channels, and the best that an equaliser can do on them."""

import numpy as np
from scipy.linalg import convolution_matrix
from scipy.signal import lfilter

from adaptive.compiler.arrays import Array

PROAKIS = {  # from Digital Communications: mild, with a spectral null, and with a deep one
    "A": np.array([0.04, -0.05, 0.07, -0.21, -0.5, 0.72, 0.36, 0, 0.21, 0.03, 0.07]),
    "B": np.array([0.407, 0.815, 0.407]),
    "C": np.array([0.227, 0.460, 0.688, 0.460, 0.227]),
}


def qam(count: int) -> Array:
    """A square constellation of unit power."""
    levels = np.arange(1 - count**0.5, count**0.5, 2)
    points: Array = (levels[:, None] + 1j * levels).ravel() / np.sqrt(2 * np.mean(levels**2))
    return points


def link(seed: int, points: Array, channel: Array, snr_db: float, count: int, spacing: int = 1) -> tuple[Array, Array]:
    """The symbols sent, and the samples received, at `spacing` for each symbol."""
    rng = np.random.default_rng(seed)
    sent = rng.choice(points, count)
    noise = rng.standard_normal(2 * count * spacing).view(complex) * 10 ** (-snr_db / 20) / np.sqrt(2)
    return sent, lfilter(channel, 1, np.kron(sent, np.eye(spacing)[0])) + noise


def mmse(
    channel: Array, snr_db: float, taps: int, feedback: int = 0, spacing: int = 1
) -> tuple[float, int, Array, Array]:
    """The MMSE equaliser at its best delay, if correct symbols are fed back: its error, delay and weights."""
    mixing = convolution_matrix(channel, taps).T[:, spacing - 1 :: spacing]

    def at(delay: int) -> tuple[float, int, Array, Array]:
        fed_back = np.s_[delay + 1 : delay + 1 + feedback]
        others = np.delete(mixing, fed_back, axis=1)
        forward = np.linalg.solve(
            others @ others.conj().T + 10 ** (-snr_db / 10) * np.eye(taps), mixing[:, delay]
        ).conj()
        return 1 - (forward @ mixing[:, delay]).real, delay, forward, -(forward @ mixing)[fed_back]

    return min(map(at, range(mixing.shape[1])))
