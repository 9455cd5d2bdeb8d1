"""Subtract a harmonic only while doing so lowers the power, which is what leaves clean data untouched."""

from ...compiler.fields import get, put
from ...compiler.jit import inline
from ...compiler.simd import Vector, above, inner, maximum, minimum
from .records import PHASOR, REAL, Record, record

# The payoff is a log-likelihood ratio of "hum, as predicted" to "no hum".
_PROOF = 11.0  # noise alone gets there about once in exp(11) tries
_LEAST, _MOST = -12.0, 300.0  # so that hum which comes or goes is soon believed
_WORST_LOSS = -30.0  # in one block, so that a jump of the phase does not close the gate
_MEMORY = 0.999  # per block

_STEADY_RATE = 0.005  # per block: ten seconds
_RECENT_RATE = 0.1  # half a second
_YOUTH_MARGIN = 8.0  # added to the next at the end of probation, and less as the averages grow
_LOCKED = 1.0  # the power of a locked line over its unrest, once that is well measured

GATE = record(
    payoff=REAL,
    open=REAL,  # 1 or 0
    steady=PHASOR,  # the long-run mean amplitude
    steady_weight=REAL,
    recent=PHASOR,
    unrest=REAL,  # the mean power of recent - steady
)


@inline
def judge(gate: Record, harmonics: Record, measurement: Record, predicted: Vector, noise: Vector, age: int) -> None:
    """Credit the prediction with the power that it removed, or would have, and open or close the gate."""
    amplitude = get(measurement.amplitude)
    won = maximum(inner(predicted, 2.0 * amplitude - predicted) / noise, _WORST_LOSS)
    payoff = minimum(maximum(_MEMORY * get(gate.payoff) + won, _LEAST), _MOST)
    put(payoff, gate.payoff)
    probation = get(harmonics.probation)
    _average(gate, amplitude, get(measurement.usual) / noise)
    cleared = maximum(_locked(gate, probation, age), 1.0 - above(probation, 0.0))
    put(above(payoff, _PROOF * (1.0 - get(gate.open))) * get(harmonics.allowed) * cleared, gate.open)


@inline
def _average(gate: Record, amplitude: Vector, trust: Vector) -> None:
    weight = (1 - _STEADY_RATE) * get(gate.steady_weight) + trust
    rate = trust / (weight + 1e-30)
    steady = get(gate.steady) + rate * (amplitude - get(gate.steady))
    recent = get(gate.recent) + maximum(rate, _RECENT_RATE * trust) * (amplitude - get(gate.recent))
    unrest = get(gate.unrest) + rate * (inner(recent - steady, recent - steady) - get(gate.unrest))
    put(weight, gate.steady_weight)
    put(steady, gate.steady)
    put(recent, gate.recent)
    put(unrest, gate.unrest)


@inline
def _locked(gate: Record, probation: Vector, age: int) -> Vector:
    """One where a line keeps step with the fundamental. Alpha waves are predictable too, but do not."""
    steady, youth = get(gate.steady), probation * (1 / (age + 1))
    needed = get(gate.unrest) * (_LOCKED + _YOUTH_MARGIN * youth) * (1.0 - 0.5 * get(gate.open))
    return above(inner(steady, steady), needed) * (1.0 - above(youth, 1.0))
