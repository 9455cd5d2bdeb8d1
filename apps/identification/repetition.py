"""Test signals that are played in a loop: maximum-length sequences, multisines, repeated sweeps."""

import numpy as np

from adaptive.compiler.arrays import Array

from .least_squares import energy

_PIECES = 32
_EXACT = 1e-4  # of a piece's energy: the most by which it may differ from the next period
_ABOVE_NOISE = 3.0  # times the power by which settled periods differ
_HIDDEN_TAIL = 1.5  # averaging the periods shows this many times the response that one of them shows


def period_of(x: Array, autocorrelation: Array) -> int | None:
    """The lag at which most of x[frames, inputs] repeats exactly, if there is one among those given."""
    likeness = np.trace(autocorrelation, axis1=1, axis2=2).real
    if not len(rises := np.flatnonzero(np.diff(likeness) > 0)):
        return None
    period = int(rises[0] + likeness[rises[0] :].argmax())
    pairs = zip(np.array_split(x[period:], _PIECES), np.array_split(x[:-period], _PIECES), strict=True)
    repeated = sum(energy(later) for later, earlier in pairs if energy(later - earlier) < _EXACT * energy(later))
    return period if repeated > energy(x) / 2 else None


def settling_time(x: Array, d: Array, period: int) -> int:
    """A bound on the response's length, from how long the output took to repeat once the input had begun to."""
    played = np.flatnonzero(x.any(axis=1))
    steady = d[played[0] : played[-1] + 1]
    changes = abs(steady[period:] - steady[:-period]) ** 2
    early, late = np.array_split(changes, 2)
    if not len(late):
        return 0
    surplus = np.cumsum(early - _ABOVE_NOISE * late.mean() - np.finfo(float).eps * d.var())
    return int(_HIDDEN_TAIL * surplus.argmax()) if surplus.max() > 0 else 0
