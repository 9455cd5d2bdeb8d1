"""`cancel` beside single filters, on real interference added to real EEG and speech: `python -m benchmarks.cancel`."""

import edfio
import numpy as np
from scipy.signal import butter, resample_poly, sosfiltfilt

from adaptive import NLMS, RLS, KalmanFilter
from adaptive.apps import cancel
from benchmarks.common import print_table, read
from benchmarks.recordings import DATA
from scenes.levels import at_level
from scenes.rooms import filtered

RATE, EEG_RATE = 16_000, 128
TALKERS = ("librispeech_198-209-0000", "librispeech_3436-172162-0000", "librispeech_5703-47212-0000")
ROOMS = ("h110_Office_MeetingRoom", "h001_Bedroom", "h027_Classroom")
METHODS = {
    "Input": lambda d, x, taps: d,
    "cancel": lambda d, x, taps: cancel(d, x),
    "NLMS": lambda d, x, taps: NLMS(taps).process(x, d).error,
    "KalmanFilter": lambda d, x, taps: KalmanFilter(taps).process(x, d).error,
    "RLS, 1 tap": lambda d, x, taps: RLS(1, forgetting=1).process(x, d).error,
}


def column(name, index):
    return np.loadtxt(DATA / "biosignals" / name, delimiter=",", skiprows=1, usecols=index)


def scenes(number):
    """Each has a name, the wanted signal, the interference, the reference, a single filter's taps, and a warm-up."""
    signals = edfio.read_edf(DATA / "biosignals/eegmmidb_S001R03.edf").signals[60 - number :][:3]
    brain = sosfiltfilt(butter(2, 0.5, "high", fs=160, output="sos"), [signal.data for signal in signals]).T
    brain = resample_poly(brain, 4, 5)[: 120 * EEG_RATE] * 20 / brain.std()
    eye, heart = column("eeglab_blinks.csv", 5)[: len(brain)], column("mitdb_100_ecg_60hz.csv", 1)
    heart = resample_poly(heart - heart.mean(), 16, 45)
    yield "EEG and eye blinks", brain, np.outer(eye, [0.8, 0.3, 0.05]), eye, 32, 10 * EEG_RATE
    yield "EEG and a heartbeat", brain, np.outer(heart, [0.15, 0.05, 0.01]), heart, 32, 10 * EEG_RATE
    yield "EEG and an unrelated reference", brain, 0, eye[::-1], 32, 10 * EEG_RATE
    voice = at_level(np.resize(read(f"speech/{TALKERS[number]}.flac"), 20 * RATE), -26)
    phase = 2 * np.pi * np.cumsum(50 + 0.02 * np.sin(np.arange(len(voice)) / RATE / 4 + number)) / RATE
    yield "Speech and the mains", voice, 0.1 * np.sin(phase + 1), 0.5 * np.sin(phase), 32, 2 * RATE
    street = np.resize(read("noise/street.flac"), len(voice))
    heard = at_level(filtered(street, read(f"rooms/mit_{ROOMS[number]}.wav"), 48), -26)
    yield "Speech and a street, through a room", voice, heard, street, 4096, 4 * RATE


def main():
    worst = {}
    for number in range(3):
        for name, wanted, interference, reference, taps, start in scenes(number):
            damage = (method(wanted + interference, reference, taps) - wanted for method in METHODS.values())
            snrs = [np.min(wanted[start:].var(axis=0) / (each[start:].var(axis=0) + 1e-30)) for each in damage]
            worst[name] = np.minimum(worst.get(name, np.inf), 10 * np.log10(snrs))
    rows = [[name, *("untouched" if snr > 99 else round(snr) for snr in snrs)] for name, snrs in worst.items()]
    print_table(["Worst SNR, dB", *METHODS], rows)


if __name__ == "__main__":
    main()
