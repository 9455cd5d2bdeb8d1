"""Every filter and application, with its defaults, on scenes that were made to mislead it.

    python -m benchmarks.harm [--scenes 10000] [--first SEED] [--only NAME ...]

It lists each breach of the rule for cancellers, and exits with 1 if there is one.
"""

import argparse
import collections
import functools
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from adaptive import ALGORITHMS, AdaptiveError, DivergenceError, parallel
from adaptive.apps import cancel, cancel_echo, denoise, identify, predict, remove_hum
from adaptive.apps.voice import VoiceCleaner
from benchmarks.common import print_table
from scenes.harm import scene
from scenes.levels import db

LOUDEST_PEAK = 2.0  # times the primary's
LOUDEST_DB = 3.0  # over the primary's level
UNGUARDED_DB = 6.0
HARMLESS_DB = 20.0  # damage this far below the wanted signal is none
TOLERANCE_DB = 1.0
_TAPS = 32
_AUDIO_RATE = 8000


def _filter(kind, s):
    return kind(_TAPS).process(s.reference, s.primary).error


def _identify(s):
    return s.primary - identify(s.reference, s.primary).simulate(s.reference)


FILTERS = {name: functools.partial(_filter, kind) for name, kind in ALGORITHMS.items()}
APPLICATIONS = {
    "cancel": lambda s: cancel(s.primary, s.reference),
    "hum": lambda s: remove_hum(s.primary, s.rate),
    "hum, causal": lambda s: remove_hum(s.primary, s.rate, causal=True),
    "hum -r": lambda s: remove_hum(s.primary, s.rate, reference=s.reference),
    "echo": lambda s: cancel_echo(s.primary, s.reference, s.rate),
    "echo, linear": lambda s: cancel_echo(s.primary, s.reference, s.rate, linear=True),
    "denoise": lambda s: denoise(s.primary, s.rate),
    "denoise -r": lambda s: denoise(s.primary, s.rate, s.reference),
    "voice": lambda s: VoiceCleaner(s.rate).whole(s.primary, s.reference),
    "identify": _identify,
    "predict": lambda s: predict(s.primary).residual,
}
METHODS = FILTERS | APPLICATIONS
# A bare filter's error is d - w . u by definition, so a click in the reference must pass. But it must recover.
_UNGUARDED = (*FILTERS, "identify")
_FOR_SOUND = ("echo", "denoise", "voice")
_ONLY_SUBTRACT = ("cancel", "hum", "hum, causal", "hum -r", "echo, linear")


def breach(name, s):
    """How a method breaks the rule on a scene, or None."""
    if name.startswith(_FOR_SOUND) and s.rate < _AUDIO_RATE:
        return None
    try:
        out = METHODS[name](s)
    except DivergenceError:
        return None if name.startswith("sign-") else "diverged"  # the signs of some inputs point uphill at any step
    except AdaptiveError as error:
        return f"refused: {error}"
    if not np.isfinite(out).all():
        return "not finite"
    if name in _UNGUARDED:
        end = slice(-len(out) // 4, None)
        rise = min(_rise(out[end], s.primary), _rise(out[end], s.primary[end]))
        return f"still louder by {rise:.1f} dB at the end" if rise > UNGUARDED_DB else None
    if (peak := abs(out).max()) > LOUDEST_PEAK * abs(s.primary).max():
        return f"peak {peak / abs(s.primary).max():.3g} times the primary's"
    if (rise := _rise(out, s.primary)) > LOUDEST_DB:
        return f"louder by {rise:.1f} dB"
    if name in _ONLY_SUBTRACT and s.reference_kind != "leaking" and s.wanted.any():
        return _damage(s, out)
    return None


def _rise(out, primary):
    return db(out, primary) + 10 * np.log10(len(primary) / len(out)) if out.any() else -np.inf


def _damage(s, out):
    """What a reference holds of the wanted signal is cancelled by right. Nothing else of it may be."""
    before, after = (np.float64(signal - s.wanted).var() / s.wanted.var() for signal in (s.primary, out))
    if after > max(before * 10 ** (TOLERANCE_DB / 10), 10 ** (-HARMLESS_DB / 10)):
        return f"SNR {-10 * np.log10(after):.1f} dB, from {-10 * np.log10(before + 1e-10):.1f}"
    return None


def breaches(names, seed):
    s = scene(seed)
    return [(name, f"{name}, seed {seed} ({s}): {found}") for name in names if (found := breach(name, s))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS), metavar="NAME")
    parser.add_argument("--jobs", type=int, default=parallel.cores())
    arguments = parser.parse_args()
    seeds, counts = range(arguments.first, arguments.first + arguments.scenes), collections.Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for found in pool.map(functools.partial(breaches, arguments.only), seeds, chunksize=8):
            for name, line in found:
                counts[name] += 1
                print(line, flush=True)
    print_table(["Method", f"Breaches in {len(seeds):,} scenes"], [[name, counts[name]] for name in arguments.only])
    return int(bool(counts))


if __name__ == "__main__":
    sys.exit(main())
