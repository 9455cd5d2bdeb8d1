"""Subtract a line only while doing so lowers the power, which is what leaves clean data untouched.

This is Wald's sequential test of "hum, as predicted" against "no hum". With z a measurement and p its prediction,

    evidence += (|z|^2 - |z - p|^2) / variance

An alias must also have kept its phase against the fundamental for a while, since it lies among the body's own rhythms.
"""

from ...compiler.fields import get, put
from ...compiler.jit import inline
from ...compiler.simd import Vector, above, inner, maximum, minimum
from .records import PHASOR, REAL, Record, record

_PROOF = 11.0  # noise alone gets there about once in exp(11) tries
_LEAST, _MOST = -12.0, 300.0  # so that hum which comes or goes is soon believed
_WORST_LOSS = -30.0  # in one block, so that a jump of the phase does not close the gate
_MEMORY = 0.999  # per block

_STEADY_RATE = 0.005  # per block: ten seconds
_RECENT_RATE = 0.1  # half a second
_LOCKED = 1.0  # the power of a locked line over its variance, once that is well measured
_EARLY_MARGIN = 8.0  # added to that at the earliest lock, and less as the averages grow

GATE = record(
    steady=PHASOR,  # the long-run mean amplitude
    recent=PHASOR,
    variance=REAL,  # the mean power of recent - steady
    weight=REAL,  # of the long-run means, in blocks
    evidence=REAL,
    open=REAL,  # 1 or 0
)


@inline
def judge(gate: Record, harmonics: Record, measurement: Record, predicted: Vector, noise: Vector, age: int) -> None:
    """Credit the prediction with the power that it removed, or would have, and open or close the gate."""
    amplitude = get(measurement.amplitude)
    won = maximum(inner(predicted, 2.0 * amplitude - predicted) / noise, _WORST_LOSS)
    evidence = minimum(maximum(_MEMORY * get(gate.evidence) + won, _LEAST), _MOST)
    put(evidence, gate.evidence)
    _average(gate, amplitude, get(measurement.usual) / noise)
    lock_blocks = get(harmonics.lock_blocks)
    proven = above(evidence, _PROOF * (1.0 - get(gate.open)))
    locked = maximum(_locked(gate, lock_blocks, age), 1.0 - above(lock_blocks, 0.0))
    put(proven * locked * get(harmonics.allowed), gate.open)


@inline
def _average(gate: Record, amplitude: Vector, trust: Vector) -> None:
    weight = (1 - _STEADY_RATE) * get(gate.weight) + trust
    rate = trust / (weight + 1e-30)
    steady = get(gate.steady) + rate * (amplitude - get(gate.steady))
    recent = get(gate.recent) + maximum(rate, _RECENT_RATE * trust) * (amplitude - get(gate.recent))
    variance = get(gate.variance) + rate * (inner(recent - steady, recent - steady) - get(gate.variance))
    put(weight, gate.weight)
    put(steady, gate.steady)
    put(recent, gate.recent)
    put(variance, gate.variance)


@inline
def _locked(gate: Record, lock_blocks: Vector, age: int) -> Vector:
    """One where a line keeps its phase. Alpha waves are predictable too, but do not."""
    steady, earliness = get(gate.steady), lock_blocks * (1 / (age + 1))
    needed = get(gate.variance) * (_LOCKED + _EARLY_MARGIN * earliness) * (1.0 - 0.5 * get(gate.open))
    return above(inner(steady, steady), needed) * (1.0 - above(earliness, 1.0))
