"""Every filter beside the fastest library that has it, then how each converges; and ADALINE and the FFT."""

import functools
import itertools

import numba
import numpy as np
import rocket_fft
import soundfile
from scipy.signal import lfilter
from sklearn.linear_model import SGDRegressor

from adaptive import ALGORITHMS, Equaliser, FixedLMS, MultichannelFilteredXLMS
from adaptive.compiler.arrays import aligned_zeros
from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import pointer
from adaptive.dsp import fft
from adaptive.learning import AdalineRegressor
from benchmarks.common import ROOT, fastest, print_table
from benchmarks.peers import (
    MU,
    SMALL_STEP,
    adafilt_noise_control,
    in_adafilt,
    in_adaptfilt,
    in_c,
    in_cmsis,
    in_cmsis_q15,
    in_padasip,
    in_pydaptivefiltering,
    in_pyroomacoustics,
    liquid_equaliser,
    nanoseconds,
    problem,
)
from scenes.levels import db
from scenes.links import PROAKIS, link, mmse, qam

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
    "iir": (
        {"poles": 4},
        (5, 32),
        {f"pydaptivefiltering {name}": in_pydaptivefiltering(name, 4) for name in ("RLSIIR", "GaussNewtonGradient")},
    ),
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


def specialists():
    """The filters whose signals are of other kinds. The equaliser's times include its training."""
    rows = []

    def race(name, taps, count, own, peer_name, peer):
        times = fastest(own, peer, rounds=5)
        rows.append([name, taps, f"{1e9 * times[0] / count:,.0f}", f"{times[1] / times[0]:.1f}x {peer_name}"])

    for taps, kind in itertools.product((32, 128, 1024), ("lms", "lms_norm")):
        x, d = ((4000 * signal).astype(np.int16) for signal in problem(taps, 2**17))
        own = functools.partial(FixedLMS(taps, normalised=kind == "lms_norm").process, x, d)
        race(f"fixed, {kind}", taps, len(x), own, "CMSIS-DSP", functools.partial(in_cmsis_q15(kind, 0.25), x, d, taps))
    for taps, count in itertools.product((11, 31), (10**4, 10**6)):
        sent, received = (signal.astype("c8") for signal in link(0, qam(16), PROAKIS["A"], 30, count))
        own = functools.partial(_equalised, received, sent[:1000], taps, 16)
        peer = functools.partial(liquid_equaliser, "lms", received, sent[:1000], taps, own().delay, 16, 0.3)
        race(f"equaliser, {count:,} symbols", taps, count, own, "liquid-dsp", peer)
    for taps, size in itertools.product((32, 256, 1024), (2, 4)):
        paths, (x, d) = np.multiply.outer(PATH, np.eye(size) + 0.2), problem(taps, 2**14)
        x, d = x[:, None], np.tile(d[:, None], size)
        own = functools.partial(MultichannelFilteredXLMS(taps, secondary_path=paths).process, x, d)
        peer = functools.partial(adafilt_noise_control, x, d, taps, paths, block=taps)
        race(f"multichannel-filtered-x, {size} x {size}", taps, len(x), own, "adafilt", peer)
    print_table(["Filter", "Taps", "ns a sample", "Speed over the fastest peer"], rows)


def _equalised(received, training, taps, points, feedback=0):
    return Equaliser(taps, constellation=qam(points), feedback=feedback).process(received, training)


def equalisers(taps=21, snr=30, count=12000, trained=500):
    """The error in the second half, in dB over the MMSE equaliser's. liquid-dsp gets the best delay and rate."""
    rows = []
    for points, (name, channel) in itertools.product((4, 16), PROAKIS.items()):
        sent, received = (signal.astype("c8") for signal in link(0, qam(points), channel, snr, count))

        def excess(output, delay, feedback=0, sent=sent, channel=channel):
            error = np.mean(abs(output[count // 2 :] - sent[count // 2 - delay : count - delay]) ** 2)
            return float(10 * np.log10(np.nan_to_num(error, nan=np.inf) / mmse(channel, snr, taps, feedback)[0]))

        linear, fed_back = (_equalised(received, sent[:trained], taps, points, feedback) for feedback in (0, 6))
        delay = mmse(channel, snr, taps)[1]
        peers = [
            min(excess(liquid_equaliser(kind, received, sent[:trained], taps, delay, points, r), delay) for r in rates)
            for kind, rates in (("lms", (0.03, 0.1, 0.3, 0.5)), ("rls", (0.99, 0.999, 1.0)))
        ]
        own = excess(linear.estimate, linear.delay), excess(fed_back.estimate, fed_back.delay, 6)
        rows.append([f"{points}-QAM, {name}", *(f"{figure:.1f}" for figure in (*own, *peers))])
    print_table(["Link", "Linear", "With feedback", "liquid-dsp LMS", "liquid-dsp RLS"], rows)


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
        return f"{db(echo[frames // 2 :], residue[frames // 2 :]):.0f}"

    rows = [
        [
            name,
            *(convergence(name, *case) for case in ((white, dense), (coloured, dense), (white, sparse))),
            depth(name, speech / speech.std()),
            depth(name, clicks + 0.01 * hiss),
            *(
                f"{nanoseconds(size, ours(name), rounds=3)[0]:,.0f}"
                if name not in ("rls", "iir") or size == taps
                else ""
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
    for table in against_the_peers, specialists, equalisers, side_by_side, adaline, transforms:
        table()
        print()
