"""`adaptive bench`: the filters' speed on one core of this machine, through the public API."""

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adaptive import ALGORITHMS, Equaliser, FixedLMS, MultichannelFilteredXLMS
from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.peak import multiply_adds
from adaptive.errors import require_count

from .progress import progress_bar
from .report import Report

_TAPS = (32, 128, 512, 2048, 8192)
_BLOCKS = (128, 65536)
_FAMILY_TAPS = 128
_AUDIO_RATE = 48000
_ROUNDS = 5
_ROUND_SECONDS = 0.02
_SPECIALISTS = {FixedLMS.name: "int16", Equaliser.name: "complex128", MultichannelFilteredXLMS.name: None}  # precisions
_NAMES = (*ALGORITHMS, *_SPECIALISTS)
_SHORT = ("rls", "iir", Equaliser.name)  # whose cost or start grows with the square of the taps
_LMS_KERNEL = (
    "nlms",
    "lms",
    "robust",
    "variable-step",
    "sign-error",
    "sign-data",
    "sign-sign",
    "lmf",
    "block",
)  # two multiply-adds a tap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--algorithm",
        nargs="+",
        choices=_NAMES,
        metavar="NAME",
        help=f"default: nlms in full, then every other at {_FAMILY_TAPS} taps",
    )
    parser.add_argument("--taps", type=int, nargs="+", metavar="N", help=f"default: {' '.join(map(str, _TAPS))}")
    parser.add_argument(
        "--block", type=int, nargs="+", default=_BLOCKS, metavar="N", help="frames in a call (default: 128 65536)"
    )
    parser.add_argument(
        "--precision",
        nargs="+",
        choices=("float32", "float64", "complex64", "complex128"),
        default=("float32", "float64"),
    )


def run(arguments: argparse.Namespace) -> Report:
    for block in arguments.block:
        require_count("--block", block, 2**24)
    cases = [
        (name, taps, precision, block)
        for name in arguments.algorithm or ["nlms"]
        for precision in _precisions(name, arguments.precision)
        for taps in arguments.taps or (_TAPS[:3] if name in _SHORT else _TAPS)
        for block in arguments.block
    ]
    if not (arguments.algorithm or arguments.taps):
        cases += [
            (name, _FAMILY_TAPS, _precisions(name, arguments.precision)[0], 4096) for name in _NAMES if name != "nlms"
        ]
    peaks = {precision: peak(precision) for precision in arguments.precision}
    rows = []
    with progress_bar("Measuring", len(cases)) as advance:
        for name, taps, precision, block in cases:
            speed = samples_per_second(name, taps, precision, block)
            share = 2 * taps * speed / peaks[precision] if name in _LMS_KERNEL else None
            rows.append(
                {
                    "algorithm": name,
                    "taps": taps,
                    "precision": precision,
                    "block": block,
                    "samples_per_second": speed,
                    "times_real_time": speed / _AUDIO_RATE,
                    "share_of_peak": share,
                }
            )
            advance(1)
    lines = [
        "Peak of one core, in G multiply-adds a second: "
        f"{', '.join(f'{name} {value / 1e9:.0f}' for name, value in peaks.items())}."
    ]
    lines.append(
        f"{'algorithm':24}{'taps':>6}  {'precision':11}{'block':>6}{'M samples/s':>13}{'x 48 kHz':>10}{'of peak':>9}"
    )
    lines += [_line(**row) for row in rows]
    return Report(lines, {"peak_multiply_adds": peaks, "results": rows})


def peak(precision: str) -> float:
    """Multiply-adds a second, from registers. A complex one is four real ones."""
    sink = aligned_zeros(256, np.finfo(precision).dtype)
    return _best_rate(functools.partial(multiply_adds, sink, 100_000)) / (4 if precision.startswith("complex") else 1)


def samples_per_second(name: str, taps: int, precision: str, block: int) -> float:
    process, x, d = _job(name, taps, precision, max(block, 2**16))
    calls = itertools.cycle([(x[n : n + block], d[n : n + block]) for n in range(0, len(x) - block + 1, block)])
    return _best_rate(lambda: len(process(*next(calls)).estimate))


def _precisions(name: str, asked: Sequence[str]) -> Sequence[str]:
    own = _SPECIALISTS.get(name)
    return [own] if own else [each for each in asked if name in ALGORITHMS or each.startswith("float")] or ["float32"]


def _job(name: str, taps: int, precision: str, frames: int) -> tuple[Callable[[Array, Array], Any], Array, Array]:
    """A filter's `process`, and signals for it. Noise is controlled with two loudspeakers and two microphones."""
    x, hiss = np.random.default_rng(0).standard_normal((2, frames))
    d = 0.5 * x + 0.01 * hiss
    if name == Equaliser.name:
        sent, equaliser = (
            np.sign(x) + 1j * np.sign(hiss),
            Equaliser(taps, constellation=[1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]),
        )
        received = sent + 0.3 * np.roll(sent, 1) + 0.01 * x[::-1]
        equaliser.process(received, sent)
        return lambda samples, _: equaliser.process(samples), received, sent
    process: Callable[[Array, Array], Any]
    if name == FixedLMS.name:
        process, x, d = FixedLMS(taps).process, 500 * x, 500 * d
    elif name == MultichannelFilteredXLMS.name:
        paths = np.multiply.outer(0.5 ** np.arange(32), np.eye(2) + 0.2)
        process, d = MultichannelFilteredXLMS(taps, secondary_path=paths).process, np.column_stack([d, -d])
    else:
        process = ALGORITHMS[name](taps).process
    return process, x.astype(precision), d.astype(precision)


def _best_rate(job: Callable[[], int]) -> float:
    """The most that a job, which returns how much it did, does in a second."""
    job()  # compiles it
    rates = []
    for _ in range(_ROUNDS):
        start, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < _ROUND_SECONDS:
            done += job()
        rates.append(done / elapsed)
    return max(rates)


def _line(
    algorithm: Any,
    taps: Any,
    precision: Any,
    block: Any,
    samples_per_second: Any,
    times_real_time: Any,
    share_of_peak: Any,
) -> str:
    share = "" if share_of_peak is None else f"{share_of_peak:.0%}"
    return (
        f"{algorithm:24}{taps:6}  "
        f"{precision:11}{block:6}{samples_per_second / 1e6:13.2f}{times_real_time:10,.0f}{share:>9}"
    )
