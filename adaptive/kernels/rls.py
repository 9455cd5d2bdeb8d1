"""Recursive least squares. With P the inverse of the input's weighted correlation matrix, in double precision:

    z = P conj(u),     w += z * e / (forgetting + u . z),     P <- (P - z z^H / (forgetting + u . z)) / forgetting

The textbook P grows without bound in every direction that the input leaves unexcited. Here silence is skipped,
and a diagonal entry that passes a ceiling is brought back by an imagined sample that confirms that one weight.
Without eps, each reference's ceiling follows its own power and the noise, so it never binds on well-excited data.
"""

from typing import NamedTuple

from ..compiler.arrays import Array
from ..compiler.jit import inline, kernel
from ..compiler.scalars import power_of
from ..compiler.simd import Pointer, pointer
from ..dsp.correlate import dot, energy
from . import step_size
from .delay_line import row
from .inverse import confine, downdate, project
from .one_sample import take_sample, weighted_sum
from .signals import Signals, Span
from .transversal import (
    Channel,
    Core,
    Shape,
    account,
    estimate,
    power,
    span,
    walk,
)

_LEAST_ENERGY = 1e-10  # of one sample's power: P spans no more than double precision can hold
_LEAST_SHARE = 1e-3  # of that, for a reference that is far fainter than the others
_CAUTION = 0.01  # of the noise floor or the delay line's power: the energy presumed in every direction


class State(NamedTuple):
    core: Core
    inverse: Array  # P: [channels, weights, weights padded]
    vectors: Array  # scratch [channels, 2, weights padded]


class Parameters(NamedTuple):
    shape: Shape
    forgetting: float
    eps: float  # 0 to follow the levels


@kernel
def rls(signals: Signals, start: int, stop: int, state: State, parameters: Parameters, adapt: bool) -> None:
    """Filter frames `start` to `stop` of every channel."""
    walk(_filter, signals, (start, stop), state, parameters, adapt)


def one_sample(value: complex, verb: int, table: Pointer) -> complex:
    """`predict` and `adapt`."""
    return take_sample(_filter, weighted_sum, value, verb, table)


@inline
def trust(channel: Channel, eps: float, line_power: float, d: complex) -> tuple[float, float]:
    """The weight of this sample, and the least energy to presume in any direction."""
    least = _LEAST_ENERGY * line_power / span(channel)
    if eps > 0:
        return 1.0, min(eps, least)
    noise = step_size.noise_floor(channel.levels[0], span(channel), line_power, power_of(d))
    weight = step_size.fit_weight(channel.levels[0], span(channel), line_power, power_of(d))
    return weight, max(least, _CAUTION * min(noise, line_power))


@inline
def _filter(channel: Channel, chunk: Span, state: State, parameters: Parameters, adapt: bool) -> None:
    inverse, size = state.inverse[channel.number], span(channel)
    u, z = pointer(state.vectors[channel.number, 0], 0), pointer(state.vectors[channel.number, 1], 0)
    for n in range(chunk.frames):
        d, y = chunk.d[n], estimate(channel, n)
        chunk.y[n] = y
        if not adapt:
            continue
        line_power = power(channel.lines, n, channel.taps)
        if line_power > 0:
            weight, least_energy = trust(channel, parameters.eps, line_power, d)
            if parameters.eps == 0:
                least_energy = _least_for_noise(inverse, least_energy, line_power, d, y)
            _confine(inverse, channel, n, least_energy, line_power * (parameters.eps == 0), z)
            _project(inverse, channel, n, u, z)
            scaling = weight / (parameters.forgetting + weight * max(0.0, dot(u, z, size).real))
            for r in range(chunk.references):
                w, share = row(channel.weights, r, 0), pointer(z, r * channel.taps)
                for k in range(channel.taps):
                    w[k] += share[k] * (scaling * (d - y))
            downdate(inverse, z, scaling, 1 / parameters.forgetting)
        account(channel, line_power, d, y, parameters.eps == 0)


@inline
def _project(inverse: Array, channel: Channel, n: int, u: Pointer, z: Pointer) -> None:
    """Gather the delay lines into u, and set z = P conj(u)."""
    for r in range(channel.lines.references):
        for k in range(channel.taps):
            u[r * channel.taps + k] = row(channel.lines, r, n)[k]
    project(inverse, u, z)


@inline
def _least_for_noise(inverse: Array, least_energy: float, line_power: float, d: complex, y: complex) -> float:
    """A prior is worth no more than the share of the primary that is noise. The first sample cannot show that."""
    error, primary = power_of(d - y) * (inverse[0, 0].real > 0), power_of(d)
    least = min(least_energy, _CAUTION * line_power * error / primary) if error < primary else least_energy
    return max(least, _LEAST_ENERGY * line_power / len(inverse))


@inline
def _confine(inverse: Array, channel: Channel, n: int, least_energy: float, line_power: float, z: Pointer) -> None:
    """Given a `line_power`, each reference takes its own share of the least energy, since their units may differ."""
    taps, references = channel.taps, channel.lines.references
    for r in range(references):
        ceiling = 1 / least_energy
        if references > 1 and line_power > 0:
            ceiling /= max(references * energy(row(channel.lines, r, n), taps) / line_power, _LEAST_SHARE)
        for i in range(r * taps, (r + 1) * taps):
            confine(inverse, i, ceiling, z)
