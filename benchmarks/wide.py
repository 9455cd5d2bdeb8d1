"""Every filter and application through Python and the command line, short and long, cold and warm."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve, resample_poly

from adaptive import ALGORITHMS, apps
from benchmarks.common import ROOT, fastest, peak_megabytes, print_table

RATE = 16000
SIZES = {"1 s": (1, 1), "6 min": (360, 1), "1 h": (3600, 1), "64 x 1 s": (1, 64), "64 x 10 s": (10, 64)}
FLOOR = "import numba\n@numba.njit(cache=True)\ndef one():\n    return 1\none()\n"


def filter_job(name):
    taps = 32 if name in ("rls", "lattice", "iir") else 512
    words = ["filter", "d.wav", "-r", "x.wav", "--algorithm", name, "--taps", str(taps)]
    return lambda x, d: ALGORITHMS[name](taps).process(x, d), words


JOBS = {
    "filter": (lambda x, d: apps.cancel(d, x), ["filter", "d.wav", "-r", "x.wav"]),
    "denoise": (lambda x, d: apps.denoise(d, RATE), ["denoise", "d.wav"]),
    "denoise -r": (lambda x, d: apps.denoise(d, RATE, x), ["denoise", "d.wav", "-r", "x.wav"]),
    "echo": (lambda x, d: apps.cancel_echo(d, x, RATE), ["echo", "d.wav", "-r", "x.wav"]),
    "hum": (lambda x, d: apps.remove_hum(d, RATE), ["hum", "d.wav"]),
    "identify": (lambda x, d: apps.identify(x, d), ["identify", "x.wav", "d.wav"]),
    "predict": (lambda x, d: apps.predict(d), ["predict", "d.wav"]),
    **{name: filter_job(name) for name in ALGORITHMS},
}


def signals(seconds, channels):
    """Speech, and its echo with some hum."""
    x, d = (
        np.resize(soundfile.read(ROOT / f"samples/{name}.flac", dtype="float32")[0], seconds * RATE)
        for name in ("echo_far", "room")
    )
    d += np.resize(0.01 * np.sin(2 * np.pi * 50 * np.arange(RATE) / RATE), len(d))
    return x, d if channels == 1 else np.outer(d, np.linspace(0.5, 1, channels, dtype="f4"))


def seconds_of(command, rounds=1, **options):
    return fastest(
        lambda: subprocess.run(command, check=True, capture_output=True, **options),
        rounds=rounds,
        clock=time.perf_counter,
    )[0]


def command_of(name):
    return [sys.executable, "-m", "adaptive", *JOBS[name][1], "-o", "out.wav", "--force"]


def across_sizes(names):
    cells = {name: [] for name in names}
    for name in names:  # loads the kernels
        JOBS[name][0](*signals(3, 1))
    for seconds, channels in SIZES.values():
        x, d = signals(seconds, channels)
        soundfile.write("x.wav", x, RATE), soundfile.write("d.wav", d, RATE)
        for name in names:
            if name == "identify" and channels > 1:  # it takes one output at a time
                cells[name].append("")
                continue
            own = fastest(
                lambda name=name, x=x, d=d: JOBS[name][0](x, d),
                rounds=3 if seconds == 1 else 2,  # the first pays for memory that the machine has never touched
                clock=time.perf_counter,
            )[0]
            start = time.perf_counter()
            memory = peak_megabytes(command_of(name))
            cells[name].append(f"{own:.2g} / {time.perf_counter() - start:.2g} / {memory:.0f}")
    print("Seconds through Python / seconds through the command / its megabytes, at 16 kHz.")
    print_table(["", *SIZES], [[name, *row] for name, row in cells.items()])


def start_up(names):
    for name, signal in zip("xd", signals(1, 1), strict=True):
        soundfile.write(f"{name}.wav", signal, RATE)
    Path("floor.py").write_text(FLOOR)
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            cold = seconds_of(command_of(name), env=os.environ | {"ADAPTIVE_CACHE_DIR": cache})
        floor, warm = seconds_of([sys.executable, "floor.py"], 3), seconds_of(command_of(name), 3)
        rows.append([name, f"{cold:.1f}", warm, warm / floor])
    print_table(["", "First run, s", "Warm, s", "Over numba's own start-up"], rows)


def long_room():
    rng, taps = np.random.default_rng(0), 24000
    x = np.resize(resample_poly(soundfile.read(ROOT / "samples/echo_far.flac")[0], 3, 1), 60 * 48000)
    x += 1e-3 * rng.standard_normal(len(x))
    d = fftconvolve(x, rng.standard_normal(taps) * np.logspace(0, -2, taps))[: len(x)]
    d += 0.01 * d.std() * rng.standard_normal(len(d))
    start, found = time.perf_counter(), apps.identify(x, d)
    print(
        f"identify, a minute at 48 kHz with a 0.5 s response: {time.perf_counter() - start:.1f} s, "
        f"fit {found.fit:.1f}%."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(JOBS))
    chosen = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start_up(chosen)
        across_sizes(chosen)
    long_room()
