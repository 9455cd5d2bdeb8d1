"""Makes the samples, from a fixed seed: python samples/make.py. It needs Debian's pocketsphinx-testdata."""

from pathlib import Path

import edfio
import numpy as np
import soundfile
from scipy import signal

RATE, EEG_RATE = 16000, 250
SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")
FOLDER = Path(__file__).parent
random = np.random.default_rng(0)


def at_level(sound, dbfs):
    return sound * 10 ** (dbfs / 20) / sound.std()


def hiss(frames, dbfs):
    return at_level(random.standard_normal(frames), dbfs)


def room(delay, reverberation):
    """A direct sound, a few reflections, and a tail that falls by 60 dB in `reverberation` seconds."""
    frames = round(reverberation * RATE)
    response = 0.04 * random.standard_normal(frames) * 10 ** (-3 * np.arange(frames) / frames)
    response[[0, 57, 131, 190]] += [1, -0.5, 0.35, -0.25]
    return np.pad(signal.lfilter([0.6, 0.4], 1, response), (round(delay * RATE), 0))


def heard(sound, response, dbfs):
    return at_level(signal.fftconvolve(sound, response)[: len(sound)], dbfs)


def write(name, sound):
    soundfile.write(FOLDER / f"{name}.flac", sound, RATE, "PCM_16")


def make_audio():
    clips = [soundfile.read(path)[0] for path in sorted(SPEECH.glob("*.wav"))]
    speech = at_level(np.concatenate([np.zeros(RATE), clips[0], clips[1]]), -26)
    throb = 1 + 0.3 * np.sin(2 * np.pi * 11 * np.arange(len(speech)) / RATE)
    engine = at_level(throb * signal.lfilter([1], [1, -0.85], random.standard_normal(len(speech))), -24)
    write("speech", speech)
    write("noisy", speech + heard(engine, room(0.003, 0.03), -29))
    write("reference", engine + hiss(len(engine), -75))

    far = at_level(np.concatenate([clips[2], clips[3], clips[1]]), -24)
    echo = heard(far, room(0.08, 0.2), -28) + hiss(len(far), -72)
    other_voice = at_level(signal.resample_poly(np.concatenate([clips[4], clips[0]]), 5, 6), -28)
    write("echo_far", far)
    write("echo_mic", echo + np.pad(other_voice, (8 * RATE, 0))[: len(far)])
    write("room", echo)


def make_eeg():
    frames, names = 30 * EEG_RATE, ["Fp1", "Fp2", "O1", "O2"]
    times, hertz = np.arange(frames) / EEG_RATE, np.fft.rfftfreq(frames, 1 / EEG_RATE)
    shape = (hertz > 0.5) / np.sqrt(hertz + 0.1) * (1 + 3 * np.exp(-((hertz - 10) ** 2)))
    brain = np.fft.irfft(np.fft.rfft(random.standard_normal((4, frames))) * shape)
    blinks = np.outer([120, 110, 10, 10], sum(np.exp(-(((times - at) / 0.1) ** 2)) for at in (4, 14.6, 23)))
    phase = 2 * np.pi * np.cumsum(49.97 + 0.03 * np.sin(times / 4)) / EEG_RATE + random.uniform(0, 1, (4, 1))
    hum = np.array([[60], [35], [20], [45]]) * (np.sin(phase) + 0.15 * np.sin(2 * phase))
    eeg = 20 * brain / brain.std() + blinks + hum
    np.savetxt(
        FOLDER / "eeg.csv",
        np.column_stack([times, eeg.T]),
        ["%.3f", *["%.2f"] * 4],
        ",",
        header=",".join(["time", *names]),
        comments="",
    )
    channels = [
        edfio.EdfSignal(row, EEG_RATE, label=name, physical_dimension="uV", physical_range=(-500, 500))
        for name, row in zip(names, eeg, strict=True)
    ]
    edfio.Edf(channels, annotations=[edfio.EdfAnnotation(14.6, None, "blink")]).write(FOLDER / "eeg.edf")


def make_tables():
    months = np.arange(240)
    weather = signal.lfilter([1], [1, -0.6], random.standard_normal(len(months)))
    demand = 100 + 18 * np.cos(2 * np.pi * months / 12) + 6 * np.sin(2 * np.pi * months / 6) + 2 * weather
    rows = (
        f"{2000 + month // 12}-{month % 12 + 1:02}-01,{value:.1f}\n"
        for month, value in zip(months, demand, strict=True)
    )
    (FOLDER / "series.csv").write_text("".join(["date,demand\n", *rows]), encoding="utf-8")

    drive = np.repeat(random.choice([2.0, 3.0], 300), 2)
    voltage = 12 + signal.lfilter([0, 0, 0, 0.5, 0.4], [1, -1.2, 0.6], drive - 2.5) + 0.02 * random.standard_normal(600)
    np.savetxt(
        FOLDER / "plant.csv",
        np.column_stack([np.arange(600) / 1000, drive, voltage]),
        "%.4f",
        ",",
        header="time,drive,voltage",
        comments="",
    )


if __name__ == "__main__":
    make_audio()
    make_eeg()
    make_tables()
