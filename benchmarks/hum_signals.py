"""Signals for measuring hum removal: EEG-like noise, hum whose truth is known, and the scores."""

import numpy as np
from scipy import signal

SETTLING_SECONDS = 2  # left out at either end


def coloured(rng, length, channels, rate, gain):
    """Unit-variance Gaussian noise with the amplitude spectrum gain(hertz)."""
    spectrum = np.fft.rfft(rng.standard_normal((channels, length))) * gain(np.fft.rfftfreq(length, 1 / rate))
    noise = np.fft.irfft(spectrum, length).T
    return noise / noise.std(axis=0)


def eeg_like(rng, length, channels, rate):
    """20 uV rms of 1/f power with an alpha bump, correlated between neighbouring channels."""
    index = np.arange(channels)
    mixing = np.linalg.cholesky(0.8 ** abs(index[:, None] - index))

    def gain(f):
        return (f > 0.5) / np.sqrt(f + 1e-9) * (1 + 2 * np.exp(-0.5 * (f - 10) ** 2))

    return 20 * coloured(rng, length, channels, rate, gain) @ mixing.T


def grid_frequency(rng, length, rate, hertz, wander):
    """[length, 1]: a slow random walk that strays `wander` Hz at most."""
    walk = coloured(rng, length, 1, rate, lambda f: (f > 0) / np.hypot(1, f / 0.016) / (1 + (f / 0.3) ** 2))
    return hertz + wander * walk / abs(walk).max()


def hum_at(rng, frequency, channels, rate, rms=20, levels=(1, 0.2, 0.1), drift=0, steps=0):
    """Harmonics of these relative levels. Each channel's size drifts by the share `drift`, and has `steps` steps."""
    length = len(frequency)
    phase = 2 * np.pi * np.cumsum(frequency, axis=0) / rate
    size = rms * np.sqrt(2) * rng.lognormal(-0.25, 0.5, channels)
    size = size * (1 + drift * coloured(rng, length, channels, rate, lambda f: (f > 0) / (1 + (f / 0.1) ** 2)))
    for start in rng.integers(length // 10, length, steps):
        size[start:] *= rng.lognormal(0, 0.5, channels)
    return sum(level * size * np.cos(h * (phase + rng.normal(0, 0.4, channels))) for h, level in enumerate(levels, 1))


def hum(rng, shape, rate, hertz, wander=0.1, **options):
    return hum_at(rng, grid_frequency(rng, shape[0], rate, hertz, wander), shape[1], rate, **options)


def with_artefacts(rng, x, rate):
    """Offsets of tens of mV, 150 uV blinks and 500 uV electrode pops: all must be kept."""
    t, channels = np.arange(len(x)) / rate, x.shape[1]
    x = x + rng.uniform(-5e4, 5e4, channels)
    for at in rng.uniform(0, t[-1], 20):
        x += np.outer(np.exp(-0.5 * ((t - at) / 0.08) ** 2), np.linspace(150, 15, channels))
    for at in rng.uniform(0, t[-1], channels):
        x[:, rng.integers(channels)] += 500 * (t > at) * np.exp(-abs(t - at) / 0.3)
    return x


# name: the hum's options, in two minutes of eight channels at 500 Hz
CASES = {
    "no hum": {"rms": 0},
    "steady": {"wander": 0, "levels": (1,)},
    "grid wander": {"wander": 0.02},
    "harsh wander": {},
    "59.7 Hz": {"hertz": 59.7, "wander": 0.02},
    "amplitude drift": {"drift": 0.2},
    "amplitude steps": {"steps": 4},
    "strong": {"rms": 600},
    "offsets and pops": {},
    "one channel": {},
}
CASE_RATE = 500


def case(name, seed):
    """The clean and the humming signal."""
    rng = np.random.default_rng(seed)
    clean = eeg_like(rng, 120 * CASE_RATE, 1 if name == "one channel" else 8, CASE_RATE)
    if name == "offsets and pops":
        clean = with_artefacts(rng, clean, CASE_RATE)
    return clean, clean + hum(rng, clean.shape, CASE_RATE, **{"hertz": 60} | CASES[name])


def settled(x, rate):
    return x[int(SETTLING_SECONDS * rate) : -int(SETTLING_SECONDS * rate)]


def output_snr(clean, out, rate):
    """dB, over all channels. Infinite if nothing was changed."""
    with np.errstate(divide="ignore"):
        return float(
            10 * np.log10(settled(clean, rate).var(axis=0).sum() / settled(out - clean, rate).var(axis=0).sum())
        )


def line_scores(x, out, rate, mains):
    """dB, in the median channel: the highest peak and the deepest hole at the line, and the change elsewhere."""
    (f, before), (_, after), (_, change) = (
        signal.welch(settled(v, rate), rate, nperseg=int(4 * rate), axis=0) for v in (x, out, out - x)
    )
    below, above = (np.median(before[abs(f - mains - side) < 1.5], axis=0) for side in (-4, 4))
    level = 10 * np.log10(after[abs(f - mains) <= 1] / np.sqrt(below * above))
    away = (f > 1) & (abs(f - mains * np.maximum(1, np.round(f / mains))) > 2)
    moved = 10 * np.log10(change[away].sum(axis=0) / before[away].sum(axis=0) + 1e-10)
    return float(np.median(level.max(axis=0))), -float(np.median(level.min(axis=0))), float(np.median(moved))


# Real recordings and their mains.
RECORDINGS = {
    "openbci_v6_60hz.txt": 60,
    "muse_60hz_strong.csv": 60,
    "muse_60hz_weak.csv": 60,
    "muse_50hz.csv": 50,
    "eegmmidb_S001R03.edf": 60,
    "ptb_s0010_ecg_50hz.csv": 50,
    "mitdb_100_ecg_60hz.csv": 60,
}


def load(path):
    """The electrodes of one of RECORDINGS in uV, and the rate."""
    if path.suffix == ".edf":
        import mne

        raw = mne.io.read_raw(path, verbose="error")
        return raw.get_data().T * 1e6, raw.info["sfreq"]
    if path.name.startswith("openbci"):
        return np.loadtxt(path, delimiter=",", skiprows=5, usecols=range(1, 9)), 250
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    if path.name.startswith("muse"):
        return table[:, 1:5], 256
    return table[:, 1:], round((len(table) - 1) / table[-1, 0])
