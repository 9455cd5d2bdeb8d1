"""Hum removal at the size of a Neuropixels probe: 384 channels at 30 kHz, in Python blocks and by the command.

Each job runs in a process of its own. The command's figures include its start, and reading and writing 16-bit files.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from .common import peak_megabytes, print_table

RATE, CHANNELS, BLOCK = 30_000, 384, 3000  # a block holds whole periods of the mains


def blocks(seconds):
    """Noise of 10 counts, and 20 odd harmonics of 60 Hz."""
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * 60 * np.arange(BLOCK)[:, None] / RATE + rng.normal(0, 0.4, CHANNELS)
    hum = sum(20 / h * rng.lognormal(0, 0.3, CHANNELS) * np.cos(h * phase) for h in range(1, 40, 2)).astype(np.float32)
    noise = 10 * rng.standard_normal((4 * BLOCK, CHANNELS), np.float32)
    return (noise[start : start + BLOCK] + hum for start in rng.integers(3 * BLOCK, size=seconds * RATE // BLOCK))


def stream(mode, seconds):
    from adaptive.apps import HumCanceller

    canceller = HumCanceller(RATE, causal=mode == "causal")
    for block in blocks(seconds):
        canceller.process(block)
    canceller.flush()
    assert canceller.findings().cleaned.all()


def measure(command, seconds):
    """Times real time, CPU seconds for each second of signal, and the peak of memory."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    used, start = cpu(), time.perf_counter()
    megabytes = peak_megabytes(command)
    return seconds / (time.perf_counter() - start), (cpu() - used) / seconds, round(megabytes)


def scale(seconds=30):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        recording, cleaned = Path(folder, "probe.bin"), Path(folder, "clean.bin")
        with recording.open("wb") as file:
            for block in blocks(seconds):
                np.rint(block).astype(np.int16).tofile(file)
        python = [sys.executable, "-m", __spec__.name, "--seconds"]
        command = [Path(sys.executable).with_name("adaptive"), "hum", recording, "-o", cleaned]
        command += ["--channel-count", CHANNELS, "--dtype", "int16", "--rate", RATE]
        for mode, flags in ("causal", ["--causal"]), ("offline", []):
            subprocess.run([*python, "3", "--stream", mode], check=True)  # compiles the kernels
            rows.append([f"`process`, {mode}", *measure([*python, seconds, "--stream", mode], seconds)])
            rows.append([f"`adaptive hum`, {mode}", *measure(command + flags, seconds)])
            cleaned.unlink()
    print_table([f"{CHANNELS} channels, {seconds} s, 30 kHz", "times real time", "CPU s per s", "peak MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--stream", choices=["causal", "offline"], help="run only this job, and print nothing")
    arguments = parser.parse_args()
    if arguments.stream:
        stream(arguments.stream, arguments.seconds)
    else:
        scale(arguments.seconds)
