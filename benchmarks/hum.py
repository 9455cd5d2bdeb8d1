"""Mains-hum removal beside SciPy's notch and MNE's FIR notch and spectrum_fit.

The peers are told the mains frequency; `remove_hum` is not. Real recordings are used if ADAPTIVE_DATA has them.
"""

import argparse
import time
from functools import partial

import mne
import numpy as np
from scipy import signal

from adaptive import NLMS
from adaptive.apps import remove_hum
from benchmarks.recordings import DATA
from scenes.levels import db
from scenes.mains import MUSIC, buzz_under, chords, eeg_like, hum

from .common import fastest, print_table
from .hum_signals import CASE_RATE, CASES, RECORDINGS, case, line_scores, load, output_snr

FOLDER = DATA / "biosignals"


def harmonics(rate, mains):
    return [mains * h for h in (1, 2, 3) if mains * h < rate / 2 - 2]


def scipy_notch(x, rate, mains):
    """Causal, 2 Hz wide at each harmonic: Q = 30 at the fundamental."""
    sections = [np.concatenate(signal.iirnotch(f, 30 * f / mains, rate)) for f in harmonics(rate, mains)]
    return signal.sosfilt(sections, x - x[0], axis=0) + x[0]


def mne_notch(x, rate, mains, **options):
    return mne.filter.notch_filter(x.T.copy(), rate, harmonics(rate, mains), verbose="error", **options).T


METHODS = {
    "adaptive, causal": lambda x, rate, mains: remove_hum(x, rate, causal=True),
    "NLMS(2), causal": lambda x, rate, mains: remove_hum(x, rate, causal=True, filter=NLMS(2)),
    "SciPy notch, causal": scipy_notch,
    "adaptive, offline": lambda x, rate, mains: remove_hum(x, rate),
    "MNE FIR": mne_notch,
    "MNE spectrum_fit": partial(mne_notch, method="spectrum_fit", filter_length="10s"),
}


def known_hum(seeds):
    """(name, [(clean, humming) for each seed], rate, mains)"""
    for name in CASES:
        yield name, [case(name, seed) for seed in seeds], CASE_RATE, 60
    if not FOLDER.exists():
        return
    # Recorded on a 60 Hz grid, so 50 Hz is free for known hum. Their own hum is notched out first.
    for name, file, rms in ("real EEG", "eegmmidb_S001R03.edf", 20), ("real ECG", "mitdb_100_ecg_60hz.csv", 100):
        recorded, rate = load(FOLDER / file)
        clean, levels = mne_notch(recorded, rate, 60), (1, 0.2, 0.1)[: len(harmonics(rate, 50))]
        hums = [hum(np.random.default_rng(seed), clean.shape, rate, 50, rms=rms, levels=levels) for seed in seeds]
        yield name, [(clean, clean + added) for added in hums], rate, 50


def quality(seeds):
    rows = []
    for name, pairs, rate, mains in known_hum(seeds):
        means = [
            np.mean([output_snr(clean, run(x, rate, mains), rate) for clean, x in pairs]) for run in METHODS.values()
        ]
        rows.append([name, *("untouched" if np.isinf(snr) else f"{snr:.1f}" for snr in means)])
    print_table(["Output SNR, dB", *METHODS], rows)


def music(seeds, rate=16_000):
    """The worst over the seeds: the SNR of music without hum, and how far hum under it falls."""
    rows = []
    for name, options in MUSIC.items():
        figures = []
        for rng in map(np.random.default_rng, seeds):
            clean = chords(rng, 20, rate, **options)
            hums = [buzz_under(rng, clean, rate, hertz, level) for hertz, level in ((50, -28), (60, -16))]
            cases = [(clean, 0), *((added, added) for added in hums)]
            with np.errstate(divide="ignore"):
                figures.append(
                    [
                        db(against, remove_hum(clean + added, rate, causal=causal) - clean)
                        for against, added in cases
                        for causal in (True, False)
                    ]
                )
        worst = ["untouched" if figure > 200 else f"{figure:.1f}" for figure in np.min(figures, axis=0)]
        rows.append([name, *(" / ".join(worst[pair : pair + 2]) for pair in (0, 2, 4))])
    print_table(["Causal / offline, dB", "alone: SNR", "50 Hz, 28 dB under: fall", "60 Hz, 16 dB under: fall"], rows)


def recordings():
    rows = []
    for file, mains in RECORDINGS.items():
        x, rate = load(FOLDER / file)
        scores = [line_scores(x, out, rate, mains) for out in (x, *(run(x, rate, mains) for run in METHODS.values()))]
        rows.append([file, *(f"{peak:.1f} / {hole:.1f}" for peak, hole, _ in scores)])
    print_table(["Peak / hole, dB", "recorded", *METHODS], rows)


def speed():
    rng = np.random.default_rng(0)
    x = eeg_like(rng, 120_000, 64, 1000) + hum(rng, (120_000, 64), 1000, 60)
    jobs = [partial(run, x, 1000, 60) for run in METHODS.values()]
    clocks = {"CPU": time.process_time, "elapsed": time.perf_counter}
    rows = [[name, *(1000 * fastest(*jobs, rounds=3, clock=clock))] for name, clock in clocks.items()]
    print_table(["64 channels, 120 s, 1 kHz: ms", *METHODS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()
    if arguments.only != "speed":
        quality(arguments.seeds)
        print()
        music(arguments.seeds)
        if FOLDER.exists():
            print()
            recordings()
    if arguments.only != "quality":
        print()
        speed()
