"""The cases on which hum removal is measured, and the scores."""

import numpy as np
from scipy import signal

from scenes.mains import eeg_like, hum, with_artefacts

SETTLING_SECONDS = 2  # left out at either end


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
