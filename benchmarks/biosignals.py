"""Reference cancelling on real biosignals: eye blinks beside MNE's regression, and the foetal ECG."""

import mne
import numpy as np
from scipy.signal import find_peaks, resample_poly

from adaptive.apps import cancel
from benchmarks.common import print_table
from benchmarks.recordings import DATA
from scenes.levels import db

EEG_RATE, ECG_RATE = 128, 250
SETTLED = 10 * EEG_RATE
SHARES = np.array([0.8, 0.3, 0.05])  # of the eye channel in a frontal, a central and a posterior one


def as_raw(eeg, eye):
    info = mne.create_info([*map(str, range(eeg.shape[1])), "VEOG"], EEG_RATE, ["eeg"] * eeg.shape[1] + ["eog"])
    return mne.io.RawArray(1e-6 * np.column_stack([eeg, eye]).T, info).set_eeg_reference([])


BLINK_METHODS = {
    "Nothing": lambda raw: raw,
    "MNE's `EOGRegression`": lambda raw: mne.preprocessing.EOGRegression().fit(raw).apply(raw),
    "`cancel`": lambda raw: cancel(raw, "VEOG"),
}


def blinks():
    """Real blinks are added to another person's EEG, so that the truth is known; and left in their own."""
    table = np.loadtxt(DATA / "biosignals/eeglab_blinks.csv", delimiter=",", skiprows=1)
    other = mne.io.read_raw(DATA / "biosignals/eegmmidb_S001R03.edf", preload=True).pick(range(60, 63))
    brain = resample_poly(other.filter(0.5, None).get_data().T, 4, 5)[: len(table)]
    brain, eye = 20 * brain / brain.std(), table[: len(brain), 5]
    paths = {
        "Fixed shares": eye,
        "Shares halve over the 2 minutes": eye * np.linspace(1, 0.5, len(eye)),
        "Blinks come 16 ms later": np.roll(eye, 2),
    }

    def cleaned(method, eeg):
        return 1e6 * method(as_raw(eeg, eye)).get_data("eeg").T

    def snr(method, artefact):
        error = cleaned(method, brain + np.outer(artefact, SHARES)) - brain
        return min(db(*pair) for pair in zip(brain[SETTLED:].T, error[SETTLED:].T, strict=True))

    rows = [[f"{name}: SNR, dB", *(snr(each, path) for each in BLINK_METHODS.values())] for name, path in paths.items()]
    peaks = find_peaks(eye, height=200, distance=EEG_RATE // 2)[0]
    around = peaks[(peaks > EEG_RATE) & (peaks < len(eye) - EEG_RATE), None] + np.arange(-32, 33)
    left = (np.ptp(cleaned(method, table[:, 1:5])[around, 1].mean(axis=0)) for method in BLINK_METHODS.values())
    print_table(
        ["", *BLINK_METHODS], [*rows, [f"As recorded: mean of {len(around)} blinks at Fz, µV peak to peak", *left]]
    )


def foetal():
    """The mother's beats are found in a chest lead, and the foetus's by ICA of all eight leads."""
    from sklearn.decomposition import FastICA

    table = np.loadtxt(DATA / "biosignals/daisy_foetal_ecg.txt")
    abdomen, chest = table[:, 1:6], table[:, 6:]
    sources = FastICA(random_state=0).fit_transform(table[:, 1:]).T
    mother = beats(chest[:, 0], 0.5)
    lags = slice(round(0.4 * ECG_RATE), round(0.5 * ECG_RATE))  # 120 to 150 beats a minute
    foetus = beats(max(sources, key=lambda s: np.correlate(s**2 - 1, s**2 - 1, "full")[len(s) - 1 :][lags].max()), 0.33)
    clear = foetus[abs(foetus[:, None] - mother).min(axis=1) > 0.08 * ECG_RATE]  # of the mother's QRS
    fitted = np.column_stack([chest, np.ones(len(chest))])
    methods = {
        "Nothing": abdomen,
        "Regression on the whole record": abdomen - fitted @ np.linalg.lstsq(fitted, abdomen)[0],
        "`cancel`": cancel(abdomen, chest),
    }
    rows = []
    for name, leads in methods.items():
        found = beats(leads[ECG_RATE:, 0], 0.33) + ECG_RATE
        hits = (abs(foetus[:, None] - found).min(axis=1) <= 0.02 * ECG_RATE)[foetus > ECG_RATE]
        sizes = (db(mean_beat(leads, at), mean_beat(abdomen, at)) for at in (mother, clear))
        rows.append([name, *sizes, f"{hits.sum()} of {len(hits)}"])
    print_table(["", "Mother's QRS, dB", "Foetal QRS, dB", "Foetal beats found in lead 1"], rows)


def beats(lead, least_seconds):
    size = abs(lead - np.median(lead))
    return find_peaks(size, height=0.4 * np.quantile(size, 0.998), distance=least_seconds * ECG_RATE)[0]


def mean_beat(leads, at):
    """Over 80 ms, after the first second."""
    mean = leads[at[(at > ECG_RATE) & (at < len(leads) - 10), None] + np.arange(-10, 11)].mean(axis=0)
    return mean - mean.mean(axis=0)


if __name__ == "__main__":
    mne.set_log_level("error")
    blinks()
    print()
    foetal()
