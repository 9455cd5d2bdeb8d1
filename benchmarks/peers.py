"""Other libraries' adaptive filters, each as run(x, d, taps), called in the quickest way that it offers."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import adafilt
import adaptfilt
import cmsisdsp
import numpy as np
import padasip
import pydaptivefiltering
from pyroomacoustics import adaptive as pyroomacoustics
from scipy.signal import fftconvolve, lfilter

from benchmarks.common import fastest

MU = 0.5
SMALL_STEP = 1e-4  # stable for the unnormalised rules at every size here


def problem(taps, frames, seed=0):
    """Coloured noise through a random path, with noise 40 dB down, in float32."""
    rng = np.random.default_rng(seed)
    x = lfilter([0.1], [1, -0.7], rng.standard_normal(frames))
    d = fftconvolve(x, rng.standard_normal(taps) / taps**0.5)[:frames] + 1e-3 * rng.standard_normal(frames)
    return x.astype("f4"), d.astype("f4")


def nanoseconds(taps, *runs, rounds=7, seconds=0.03):
    """Each run's time for a sample, in interleaved rounds. A slow one gets a shorter signal."""
    x, d = problem(taps, 2**17)
    counts = []
    for run in runs:
        frames = 256
        run(x[:frames], d[:frames], taps)
        while frames < len(x) and fastest(functools.partial(run, x[:frames], d[:frames], taps), rounds=1)[0] < seconds:
            frames *= 2
        counts.append(frames)
    jobs = (functools.partial(run, x[:frames], d[:frames], taps) for run, frames in zip(runs, counts, strict=True))
    return 1e9 * fastest(*jobs, rounds=rounds) / counts


@functools.cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-ffast-math", "-funroll-loops", "-fPIC", "-Wno-deprecated-declarations"]
        subprocess.run(
            ["cc", *flags, "-c", Path(__file__).with_name("peers.c"), "-o", "peers.o"], cwd=folder, check=True
        )
        # Linked without -ffast-math, which would change the whole process's handling of denormals.
        subprocess.run(["cc", "-shared", "peers.o", "-lliquid", "-o", "peers.so"], cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/peers.so")


def in_c(name, rate=MU):
    def run(x, d, taps):
        spare = np.zeros(taps + 16, np.float32)
        arrays = np.pad(x, (taps - 1, 0)), d, spare[-spare.ctypes.data % 64 // 4 :], np.empty_like(d)
        addresses = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
        getattr(_library(), name)(*addresses, ctypes.c_long(len(d)), ctypes.c_long(taps), ctypes.c_float(rate))
        return arrays[-1]

    return run


def in_cmsis(name="lms_norm", mu=MU, block=4096):
    instance, initialise, process = (getattr(cmsisdsp, f"arm_{name}{part}_f32") for part in ("_instance", "_init", ""))

    def run(x, d, taps):
        state, size = instance(), min(block, len(x))
        initialise(state, taps, np.zeros(taps, "f4"), np.zeros(taps + size - 1, "f4"), mu)
        scratch = np.zeros(size, "f4")
        for n in range(0, len(x), size):
            process(state, x[n : n + size], d[n : n + size], scratch)

    return run


def in_padasip(name, **settings):
    def run(x, d, taps):
        lines = np.lib.stride_tricks.sliding_window_view(np.pad(x, (taps - 1, 0)), taps)
        return getattr(padasip.filters, f"Filter{name}")(taps, w="zeros", **settings).run(d, lines)

    return run


def in_adaptfilt(name, *settings):
    return lambda x, d, taps: getattr(adaptfilt, name)(*np.pad([x, d], ((0, 0), (taps + 8, 0))), taps, *settings)


def in_pyroomacoustics(name, **settings):
    def run(x, d, taps):
        peer = getattr(pyroomacoustics, name)(taps, **settings)
        for pair in zip(x, d, strict=True):
            peer.update(*pair)

    return run


def in_adafilt(name, path=None, **settings):
    def run(x, d, taps):
        peer = getattr(adafilt, name)(taps, **settings)
        return peer(x, d) if path is None else peer(x, d, sec_path_coeff=path, sec_path_est=path)

    return run


def in_cmsis_q15(name, mu):
    instance, initialise, process = (getattr(cmsisdsp, f"arm_{name}{part}_q15") for part in ("_instance", "_init", ""))

    def run(x, d, taps):
        state = instance()
        initialise(state, taps, np.zeros(taps, "i2"), np.zeros(taps + len(x) - 1, "i2"), round(32768 * mu), 0)
        return process(state, x, d, d)

    return run


def in_pydaptivefiltering(name, poles):
    return lambda x, d, taps: getattr(pydaptivefiltering, name)(taps - 1, poles).optimize(x, d)


def liquid_equaliser(kind, received, training, taps, delay, points, rate):
    """Its output, from complex64. It must be told the decision delay."""
    arrays = received, training, np.empty_like(received)
    sizes = map(ctypes.c_long, (len(received), len(training), taps, delay, points))
    run = getattr(_library(), f"liquid_{kind}_equaliser")
    run(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), *sizes, ctypes.c_float(rate))
    return arrays[-1]


def adafilt_noise_control(x, d, taps, paths, block):
    """Its multichannel filter in the frequency domain, which adapts and plays a block at a time."""
    _, microphones, loudspeakers = paths.shape
    peer = adafilt.MultiChannelBlockLMS(loudspeakers, 1, microphones, taps, block, stepsize=0.01)
    room, model = adafilt.FIRFilter(paths, "nlm,nm->nl"), adafilt.FIRFilter(paths, "nlm,nk->nlmk")
    for n in range(0, len(x) - block + 1, block):
        peer.adapt(model(x[n : n + block]), d[n : n + block] - room(peer.filt(x[n : n + block])))
