"""What the benchmarks share. Run each from the project's root, as `python -m benchmarks.NAME`."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.recordings import DATA

ROOT = Path(__file__).resolve().parents[1]


def read(name):
    return soundfile.read(DATA / name)[0]


def pcm_frames(signal, size):
    """16-bit frames, as the peers written in C take them."""
    pcm = np.clip(np.round(signal * 32768), -32768, 32767).astype(np.int16)
    return np.pad(pcm, (0, -len(pcm) % size)).reshape(-1, size)


def advance(signal, samples):
    """Undo a peer's fixed delay."""
    return np.pad(signal[samples:], (0, samples))


def fastest(*jobs, rounds=5, clock=time.process_time):
    """Each job's best time over interleaved rounds, so that their ratios hold on a noisy machine."""
    times = np.empty((rounds, len(jobs)))
    for row in times:
        for column, job in enumerate(jobs):
            start = clock()
            job()
            row[column] = clock() - start
    return times.min(axis=0)


def print_table(header, rows):
    """A Markdown table, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")


def peak_megabytes(command):
    """The most memory that a command holds. A small process starts it, since a child begins at its parent's size."""
    starter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    report = "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", starter + report, *map(str, command)])) / 1024
