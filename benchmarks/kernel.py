"""NLMS through the public API, beside C and the other libraries. Draws docs/images/speed.png."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import soundfile
from matplotlib.figure import Figure

from adaptive import NLMS
from adaptive.apps.cli.bench import peak
from benchmarks import peers
from benchmarks.common import ROOT, fastest, peak_megabytes, print_table
from scenes.levels import db

TAPS = (8, 32, 33, 77, 128, 300, 512, 1000, 2048, 3001, 8192, 16384)
PEERS = {
    "C": peers.in_c("nlms"),
    "CMSIS-DSP": peers.in_cmsis(),
    "liquid-dsp": peers.in_c("liquid_nlms"),
    "pyroomacoustics": peers.in_pyroomacoustics("NLMS"),
    "padasip": peers.in_padasip("NLMS", mu=peers.MU),
}


def ours(x, d, taps, block=None, **settings):
    nlms, block = NLMS(taps, **settings), block or len(x)
    return [nlms.process(x[n : n + block], d[n : n + block]).error for n in range(0, len(x), block)]


def by_taps():
    times = np.array([peers.nanoseconds(taps, ours, *PEERS.values()) for taps in TAPS])
    rows, machine = [], peak("float32")
    for taps, row in zip(TAPS, times, strict=True):
        x, d = peers.problem(taps, 2**17)
        single, *others = fastest(*(partial(ours, x.astype(t), d.astype(t), taps) for t in ("f4", "f8", "c8")))
        agreement = db(d, ours(x, d, taps, eps=1e-6)[0] - PEERS["C"](x, d, taps))
        shares = [f"{share:.0%}" for share in (2e9 * taps / row[0] / machine, *(single / np.array(others)))]
        rows.append(
            [
                taps,
                f"{row[0]:.1f}",
                *(f"{value:,.0f}" for value in row[1:]),
                f"{row[1:].min() / row[0]:.1f}x",
                *shares,
                f"{agreement:.0f}",
            ]
        )
    print(f"Nanoseconds a sample. The core peaks at {machine / 1e9:.0f} G multiply-adds a second.")
    print_table(["Taps", "adaptive", *PEERS, "Lead", "Of peak", "float64", "complex64", "Agrees with C, dB"], rows)
    draw(times)


def draw(times):
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes, ticks = figure.subplots(), (8, 32, 128, 512, 2048, 8192)
    for name, column in zip(["adaptive", *PEERS], times.T, strict=True):
        own = name == "adaptive"
        (line,) = axes.loglog(TAPS, 1e3 / column, "o-", linewidth=3 if own else 1.2, markersize=5 if own else 3)
        line.set_label("C, -O3 -march=native" if name == "C" else name)
    for taps, row in zip(TAPS, times, strict=True):
        if taps in ticks:
            axes.annotate(
                f"{row[1:].min() / row[0]:.1f}x",
                (taps, 1e3 / row[0]),
                (0, 8),
                textcoords="offset points",
                ha="center",
                weight="bold",
                color="C0",
            )
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(
        xlabel="taps",
        ylabel="million samples a second",
        title="Sample-exact float32 NLMS on one core",
        ylim=(None, 2.5e3 / times.min()),
    )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(ROOT / "docs/images/speed.png", dpi=100)


def on_cores(cores, x, d):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    ours(x, d, 512)
    os.sched_setaffinity(0, allowed)


def in_other_settings():
    small, cmsis = peers.nanoseconds(512, lambda *given: ours(*given, block=128), peers.in_cmsis(block=128))
    x, d = (np.tile(signal[:, None], 64) for signal in peers.problem(512, 2**17))
    one, two = fastest(lambda: on_cores(1, x, d), lambda: on_cores(2, x, d), clock=time.perf_counter)
    x, d = peers.problem(512, 2**20)
    fade = np.logspace(-15, -45, len(x)).astype("f4")
    loud, faint = fastest(lambda: ours(x, d, 512), partial(ours, x * fade, d * fade, 512))
    print(f"512 taps in calls of 128 frames: {small:.0f} ns a sample, {cmsis / small:.1f}x CMSIS-DSP.")
    print(f"64 channels on two cores: {one / two:.2f}x one core.")
    print(f"A signal fading through the denormals: {faint / loud:.2f}x the time of a loud one.")


def on_files():
    with tempfile.TemporaryDirectory() as folder:
        for name, signal in zip("xd", peers.problem(512, 48000 * 600), strict=True):
            soundfile.write(f"{folder}/{name}.wav", signal, 48000)
        files = [f"{folder}/{name}.wav" for name in "xde"]
        default = [sys.executable, "-m", "adaptive", "filter", files[1], "-r", files[0], "-o", files[2], "--force"]
        commands = {"the default": default, "nlms, 512 taps": [*default, "--algorithm", "nlms"]}
        ffmpeg = ["ffmpeg", "-v", "error", "-y", "-i", files[0], "-i", files[1], "-filter_complex"]
        jobs = (
            partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)
            for words in (*commands.values(), [*ffmpeg, "anlms=order=512:mu=0.5", files[2]])
        )
        *times, peer = fastest(*jobs, rounds=3, clock=time.perf_counter)
        for (name, command), own in zip(commands.items(), times, strict=True):
            print(
                f"Ten minutes at 48 kHz with {name}, whole process: {own:.2f} s in "
                f"{peak_megabytes(command):.0f} MB, {peer / own:.1f}x ffmpeg's anlms at 512 taps."
            )


if __name__ == "__main__":
    by_taps()
    in_other_settings()
    on_files()
