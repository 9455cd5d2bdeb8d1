"""Every filter beside the fastest library that has it, then how each converges; and ADALINE and the FFT."""

import functools

import numba
import numpy as np
import rocket_fft
import soundfile
from scipy.signal import lfilter
from sklearn.linear_model import SGDRegressor

from adaptive import ALGORITHMS
from adaptive.compiler.arrays import aligned_zeros
from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp import fft
from adaptive.learning import AdalineRegressor
from benchmarks.common import ROOT, fastest, print_table, ratio_db
from benchmarks.peers import (
    MU,
    SMALL_STEP,
    in_adafilt,
    in_adaptfilt,
    in_c,
    in_cmsis,
    in_padasip,
    in_pyroomacoustics,
    nanoseconds,
)

PATH = np.r_[np.zeros(8), 0.8 ** np.arange(24)]
RLS_PEERS = {  # adaptfilt 0.3 has one too, which fails on NumPy 2.4
    "liquid-dsp": in_c("liquid_rls", 0.999),
    "padasip": in_padasip("RLS", mu=0.999),
    "pyroomacoustics": in_pyroomacoustics("RLS"),
    "adafilt": in_adafilt("RLSFilter"),
}
# The settings that match the peers', the sizes, and the peers. NLMS is in benchmarks/kernel.py.
CONTESTS = {
    "lms": (
        {"mu": SMALL_STEP},
        (32, 1024),
        {
            "CMSIS-DSP": in_cmsis("lms", SMALL_STEP),
            "padasip": in_padasip("LMS", mu=SMALL_STEP),
            "adaptfilt": in_adaptfilt("lms", SMALL_STEP),
        },
    ),
    "sign-sign": ({}, (32, 1024), {"padasip": in_padasip("SSLMS", mu=SMALL_STEP)}),
    "lmf": ({}, (32, 1024), {"padasip": in_padasip("LMF", mu=SMALL_STEP)}),
    "robust": ({}, (32, 1024), {"padasip": in_padasip("Llncosh", mu=SMALL_STEP)}),
    "variable-step": ({}, (32, 1024), {"padasip": in_padasip("VSLMS_Mathews", mu=SMALL_STEP, ro=1e-9)}),
    "block": ({}, (32, 1024), {"pyroomacoustics": in_pyroomacoustics("BlockLMS", mu=SMALL_STEP, L=32)}),
    "affine": ({}, (32, 1024), {"padasip": in_padasip("AP", order=4, mu=MU), "adaptfilt": in_adaptfilt("ap", MU, 4)}),
    "rls": ({}, (16, 128), RLS_PEERS),
    "lattice": ({}, (16, 128), RLS_PEERS),
    "partitioned": (
        {"block": 256},
        (256, 8192),
        {"adafilt": in_adafilt("FastBlockLMSFilter", blocklength=256), "C NLMS": in_c("nlms")},
    ),
    "filtered-x": ({"secondary_path": PATH}, (32, 1024), {"adafilt": in_adafilt("LMSFilter", PATH, stepsize=0.01)}),
}


def ours(name, **settings):
    return lambda x, d, taps: ALGORITHMS[name](taps, **settings).process(x, d).error


def against_the_peers():
    rows = []
    for name, (settings, sizes, rivals) in CONTESTS.items():
        for taps in sizes:
            own, *others = nanoseconds(taps, ours(name, **settings), *rivals.values(), rounds=3)
            ranking = sorted(zip(others, rivals, strict=True))
            rows.append(
                [name, taps, f"{own:,.0f}", ", ".join(f"{time / own:,.1f}x {rival}" for time, rival in ranking[:2])]
            )
    print_table(["Filter", "Taps", "ns a sample", "Speed over the fastest peers"], rows)


def side_by_side(taps=128, frames=200000):
    """Defaults only. Convergence is the samples until what is left of the path's output stays 30 dB down."""
    rng = np.random.default_rng(0)
    white, hiss = rng.standard_normal((2, frames))
    dense, sparse = rng.standard_normal(taps) / taps**0.5, np.bincount([20, 21, 90], [0.8, -0.5, 0.3], taps)
    coloured = lfilter([0.31], [1, -0.95], white)
    speech = np.resize(soundfile.read(ROOT / "samples/speech.flac")[0], frames)
    clicks = 30 * rng.standard_normal(frames) * (rng.random(frames) < 0.005)

    def left(name, x, path, other):
        echo = lfilter(path, 1, x)
        return ours(name)(x, echo + other, taps) - other, echo

    def convergence(name, x, path):
        residue, echo = left(name, x, path, 1e-3 * hiss)
        loud = np.flatnonzero(np.mean(residue.reshape(-1, 100) ** 2, axis=1) > 1e-3 * np.mean(echo**2))
        return "never" if loud[-1] > 0.009 * frames else f"{100 * (loud[-1] + 1):,}"

    def depth(name, other):
        residue, echo = left(name, coloured, dense, other)
        return f"{ratio_db(echo[frames // 2 :], residue[frames // 2 :]):.0f}"

    rows = [
        [
            name,
            *(convergence(name, *case) for case in ((white, dense), (coloured, dense), (white, sparse))),
            depth(name, speech / speech.std()),
            depth(name, clicks + 0.01 * hiss),
            *(
                f"{nanoseconds(size, ours(name), rounds=3)[0]:,.0f}" if (name, size) != ("rls", 4096) else ""
                for size in (taps, 4096)
            ),
        ]
        for name in ALGORITHMS
    ]
    print_table(
        [
            "Filter",
            "White",
            "Coloured",
            "Sparse path",
            "Under speech, dB",
            "Under clicks, dB",
            "ns, 128 taps",
            "ns, 4096 taps",
        ],
        rows,
    )


def adaline(epochs=20):
    rows = []
    for count, features in (2000, 10), (200000, 20), (20000, 500):
        X = np.random.default_rng(0).standard_normal((count, features))
        models = (
            AdalineRegressor(epochs=epochs, tolerance=None),
            SGDRegressor(max_iter=epochs, tol=None, penalty=None, learning_rate="constant", eta0=1e-4),
        )
        own, peer = fastest(*(functools.partial(model.fit, X, X.sum(axis=1)) for model in models), rounds=3)
        rows.append([f"{count:,} x {features}", 1e3 * own / epochs, f"{peer / own:.1f}x"])
    print_table(["ADALINE on", "ms an epoch", "Speed over SGDRegressor"], rows)


@kernel
def own_transforms(plan, signal, real, imaginary):
    for _ in range(1000):
        fft.forward(pointer(plan, 0), pointer(signal, 0), pointer(real, 0), pointer(imaginary, 0))


@numba.njit
def pocket_transforms(signal, spectrum, axes):
    for _ in range(1000):
        rocket_fft.r2c(signal, spectrum, axes, True, np.float32(1), 1)


def transforms():
    rows = []
    for size in 256, 1024, 4096:
        signal, plan = np.ones(size, "f4"), fft.new_plans(1, size, "f4")
        own, peer = fastest(
            functools.partial(own_transforms, plan, signal, *aligned_zeros((2, size), "f4")),
            functools.partial(pocket_transforms, signal, np.empty(size // 2 + 1, "c8"), np.array([0])),
        )
        rows.append([size, f"{1e6 * own:,.0f}", f"{peer / own:.1f}x"])
    print_table(["Real FFT of", "ns", "Speed over rocket-fft"], rows)


if __name__ == "__main__":
    for table in against_the_peers, side_by_side, adaline, transforms:
        table()
        print()
