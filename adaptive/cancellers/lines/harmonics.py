"""Which harmonics of a fundamental are cancelled at a sample rate, and how warily."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros, round_up
from ...compiler.fields import LANES
from .oscillator import PARTS
from .records import PHASOR, REAL, record

MOST_ALIASED = 7  # the highest harmonic that is looked for when it lies above half the rate
APART_HZ = 1.5  # an alias nearer than this to a lower harmonic, or to zero, cannot be told from it
_RHYTHMS_HZ = 30.0  # below this, the brain and the heart make narrow lines of their own
_RHYTHM_LOCK_BLOCKS = 60  # three seconds, longer than such a rhythm keeps its phase
_ALIAS_LOCK_BLOCKS = 20  # any alias lies among stronger signal than the harmonic would have
_ALIAS_MOST_BURST = 6.0  # times its usual scatter. More may be a neighbouring harmonic, overheard.
_MOST_CROWDING = 1.1  # for a harmonic to have a say in the phase
_MOST_CROWDING_FUNDAMENTAL = 1.9  # at 2 it lies on its own image, and its phase cannot be told from its size

HARMONICS = record(
    fundamental=REAL,  # 1 or 0
    gain=PHASOR,  # from a part's correlation with the high-passed residual to an amplitude
    allowed=REAL,  # 1 or 0
    most_burst=REAL,  # the most scatter, over the usual, that it may tell its neighbours of
    votes=REAL,  # 1 if it has a say in the phase
    lock_blocks=REAL,  # blocks for which it must first keep step with the fundamental, or 0
)


class Source(NamedTuple):
    """What to cancel."""

    hertz: float
    harmonics: int  # at most
    aliases: bool = True  # whether harmonics above half the rate may have folded down
    wander: float = 1.0  # how many times further than the mains it wanders
    interferer: float | None = None  # the frequency of a strong line that is not to be cancelled
    audio: bool = False  # whether notes may cover the lines
    kept: tuple[int, ...] = ()  # the harmonics to leave alone


def folded(hertz: Array, rate: float) -> Array:
    """Where frequencies appear after sampling."""
    return np.asarray(np.abs((hertz + rate / 2) % rate - rate / 2))


def distinct(fundamental: float, rate: float, numbers: Array) -> Array:
    """Which of the harmonics 1, 2, ... can be cancelled on their own."""
    seen = folded(numbers * fundamental, rate)
    hidden = np.tril(np.abs(seen[:, None] - seen) < APART_HZ, -1).any(axis=1) | (seen < 2 * APART_HZ)
    return np.asarray(~hidden & ((numbers * fundamental < rate / 2) | (numbers <= MOST_ALIASED)))


def folded_onto(fundamental: float, rate: float, numbers: Array) -> Array:
    """The lowest higher harmonic that appears on each of these, negative if it is mirrored, or else zero."""
    others = np.outer(np.arange(1, MOST_ALIASED + 1), [1, -1]).ravel()
    hits = (folded((numbers[:, None] - others) * fundamental, rate) < APART_HZ) & (np.abs(others) > numbers[:, None])
    return np.asarray(others[hits.argmax(axis=1)] * hits.any(axis=1))


def plan(source: Source, rate: float, part: int, path: Callable[[Array], Array]) -> Array:
    """A record for each octet. `path` is the response, at values of 1/z, of the filters before the measurement."""
    fundamental = source.hertz
    numbers = np.arange(1, 1 + round_up(int(np.clip(rate / 2 // fundamental, 1, source.harmonics)), LANES))
    hertz = numbers * fundamental
    allowed = (
        distinct(fundamental, rate, numbers) & (numbers <= source.harmonics) & (source.aliases | (hertz < rate / 2))
    )
    allowed &= ~np.isin(numbers, source.kept)
    alias = (hertz > rate / 2) & (numbers > 1)
    among_rhythms = alias & (folded(hertz, rate) < _RHYTHMS_HZ)
    response = np.where(allowed, path(np.exp(-2j * np.pi * hertz / rate)), 1)
    crowding = _crowding(hertz / rate, allowed, PARTS * part)

    harmonics = aligned_zeros(len(numbers) // LANES, HARMONICS)
    for name, values in {
        "fundamental": numbers == 1,
        "gain": 2 / (part * response * crowding),
        "allowed": allowed,
        "most_burst": np.where(alias, _ALIAS_MOST_BURST, np.inf),
        "votes": ~alias & (crowding < np.where(numbers == 1, _MOST_CROWDING_FUNDAMENTAL, _MOST_CROWDING)),
        "lock_blocks": np.select([among_rhythms, alias], [_RHYTHM_LOCK_BLOCKS, _ALIAS_LOCK_BLOCKS], 0),
    }.items():
        harmonics[name] = values.reshape(-1, LANES)
    return harmonics


def _crowding(cycles: Array, allowed: Array, block: int) -> Array:
    """How many times over a block's correlations count an error: aliases and images are not orthogonal.

    Each harmonic yields to the lower ones, which are usually stronger, and to its own image.
    """
    gaps = folded(np.stack([cycles[:, None] - cycles, cycles[:, None] + cycles]), 1.0)
    overlap = (np.sinc(block * gaps) / np.sinc(gaps)) ** 2
    return np.asarray(np.maximum(1, np.tril(overlap.sum(axis=0) * allowed).sum(axis=1)))
