"""Mains-hum removal beside SciPy's notch, MNE's FIR notch and spectrum_fit, ZapLine and spectrum interpolation.

The peers are told the mains frequency; `remove_hum` is not. Real recordings are used if ADAPTIVE_DATA has them.
"""

import argparse
import contextlib
import io
import time
from functools import partial

import mne
import numpy as np
from meegkit.dss import dss_line_iter
from scipy import signal

from adaptive import NLMS
from adaptive.apps import remove_hum
from benchmarks.recordings import DATA
from scenes.levels import db
from scenes.mains import MUSIC, buzz_under, chords, eeg_like, flickering_hum, hum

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


def zapline(x, rate, mains):
    """meegkit's iterative ZapLine, with spectra of 0.5 Hz. It prints each round."""
    with contextlib.redirect_stdout(io.StringIO()):
        return dss_line_iter(x - x.mean(axis=0), mains, rate, nfft=round(2 * rate))[0] + x.mean(axis=0)


def spectrum_interpolation(x, rate, mains):
    """After Leske and Dalal (2019): within 1 Hz of a line, keep each phase and take the mean size of the next 2 Hz."""
    spectrum, hertz = np.fft.rfft(x, axis=0), np.fft.rfftfreq(len(x), 1 / rate)
    for line in harmonics(rate, mains):
        near, beside = abs(hertz - line) <= 1, abs(abs(hertz - line) - 2) < 1
        spectrum[near] = abs(spectrum[beside]).mean(axis=0) * np.exp(1j * np.angle(spectrum[near]))
    return np.fft.irfft(spectrum, len(x), axis=0)


METHODS = {
    "adaptive, causal": lambda x, rate, mains: remove_hum(x, rate, causal=True),
    "NLMS(2), causal": lambda x, rate, mains: remove_hum(x, rate, causal=True, filter=NLMS(2)),
    "SciPy notch, causal": scipy_notch,
    "adaptive, offline": lambda x, rate, mains: remove_hum(x, rate),
    "MNE FIR": mne_notch,
    "MNE spectrum_fit": partial(mne_notch, method="spectrum_fit", filter_length="10s"),
    "spectrum interpolation": spectrum_interpolation,
}
ARRAY_METHODS = METHODS | {"ZapLine": zapline}  # which needs several channels

# Sources, microvolts, the depth of the flicker and its corner in Hz.
FLICKERS = [(1, 20, 0, 0.1), (1, 20, 0.2, 1), (1, 200, 0.2, 0.1), (3, 200, 0.2, 1)]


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


def flicker(seeds, rate=200):
    """Hum from a few sources on 64 channels of real EEG, whose own is notched out."""
    recorded, recorded_rate = load(FOLDER / "eegmmidb_S001R03.edf")
    clean, rows = signal.resample_poly(mne_notch(recorded, recorded_rate, 60), rate, round(recorded_rate)), []
    names = ["adaptive, causal", "adaptive, offline", "MNE FIR", "spectrum interpolation", "ZapLine"]
    for sources, rms, depth, corner in FLICKERS:
        rngs = map(np.random.default_rng, seeds)
        hums = [flickering_hum(rng, clean.shape, rate, 50, rms, sources, depth, corner) for rng in rngs]
        snrs = [[output_snr(clean, ARRAY_METHODS[name](clean + h, rate, 50), rate) for h in hums] for name in names]
        case = f"{sources} x {rms} uV, " + (f"{depth:.0%} up to {corner} Hz" if depth else "steady")
        rows.append([case, *(f"{snr:.1f}" for snr in np.mean(snrs, axis=1))])
    print_table(["Output SNR, dB", *names], rows)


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
    for file, mains in (RECORDINGS | {"eeglab_blinks.csv": 60}).items():
        x, rate = load(FOLDER / file)
        outs = x, *(run(x, rate, mains) for run in ARRAY_METHODS.values())
        scores = [line_scores(x, out, rate, mains) for out in outs]
        rows.append([file, *(f"{peak:.1f} / {hole:.1f}" for peak, hole, _ in scores)])
    print_table(["Peak / hole, dB", "recorded", *ARRAY_METHODS], rows)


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
            flicker(arguments.seeds)
            print()
            recordings()
    if arguments.only != "quality":
        print()
        speed()
