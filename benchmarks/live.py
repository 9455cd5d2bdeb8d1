"""Live audio at 48 kHz in real time: latency, load, dropouts and memory.

tests/rig/virtual-audio-pulse python -m benchmarks.live [--minutes 10]
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from adaptive.apps import Denoiser, EchoCanceller, HumCanceller, Live
from adaptive.apps.stream import warm_up
from benchmarks.common import ROOT, print_table

RATE, PERIOD = 48000, 256
APPLICATIONS = {
    "denoise": (Denoiser, "noisy", None),
    "denoise -r": (Denoiser, "noisy", "reference"),
    "echo": (EchoCanceller, "echo_mic", "echo_far"),
    "hum": (HumCanceller, "speech", None),
}


def microphone(name, seconds):
    """The signal, with hum, and the reference, as two channels."""
    _, own, other = APPLICATIONS[name]
    pair = [
        np.resize(resample_poly(soundfile.read(ROOT / f"samples/{part or own}.flac")[0], 3, 1), round(seconds * RATE))
        for part in (own, other)
    ]
    pair[0] += sum(0.01 / h * np.sin(2 * np.pi * 50.02 * h * np.arange(len(pair[0])) / RATE) for h in (1, 2, 3, 5))
    return np.column_stack(pair).astype("f4")


def callback_share(name):
    """The 99.9th percentile of the real callback's time on blocks of one period, whatever sizes the server gives."""
    kind, _, reference = APPLICATIONS[name]
    live, times = Live(kind(RATE), reference_channels=[2] if reference else [], play=True), []
    warm_up(live.cleaner, 1, int(reference), np.float32)
    for block in microphone(name, 64).reshape(-1, PERIOD, 2):
        start = time.perf_counter()
        live._hear(block, None)
        times.append(time.perf_counter() - start)
        live._results.discard(PERIOD), live._jitter_buffer.discard(PERIOD)
    return np.quantile(times, 0.999) * RATE / PERIOD


def in_real_time(name, minutes):
    kind, _, reference = APPLICATIONS[name]
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(path := Path(folder, "mic.wav"), microphone(name, 60 * minutes + 10), RATE)
        with (
            Live(kind(RATE), reference_channels=[2] if reference else [], play=True) as live,
            subprocess.Popen(["paplay", "-d", "mic", path]) as player,
        ):
            sizes, latencies = [], []
            for _ in live.blocks(60 * minutes):
                if (status := live.status()).seconds > 5 * (1 + len(sizes)):
                    sizes.append(resident_megabytes())
                    latencies.append(status.latency_ms)
            player.terminate()
    return f"{max(latencies):.0f}", f"{live.status().load:.0%}", live.status().dropouts, sizes[-1] - sizes[0]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(APPLICATIONS))
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    header = ["", "Callback, 256 frames", "Added latency, ms", "Load on the server", "Dropouts", "Growth, MB"]
    print_table(
        header,
        [[name, f"{callback_share(name):.0%}", *in_real_time(name, arguments.minutes)] for name in arguments.names],
    )
