"""Burg's autoregressive model, which is always stable as least squares is not."""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import kernel
from adaptive.compiler.scalars import power_of

_SAMPLES_PER_ORDER = 3
_EXHAUSTED = 1e-13  # of the series' power: what is left then is rounding


class Autoregression(NamedTuple):
    reflections: Array
    cost: float  # the corrected Akaike criterion (Hurvich and Tsai, 1989)

    @classmethod
    def of(cls, series: Array, max_order: int, fitted: float, scale: float) -> "Autoregression":
        """At the order that costs least, if so many numbers were fitted already to a series of variance `scale`."""
        count, floor = len(series), max(_EXHAUSTED * scale, 1e-300)
        reflections = np.zeros(min(max_order, count // _SAMPLES_PER_ORDER), series.dtype)
        forward, energies = series.copy(), np.zeros(len(reflections) + 1)
        _burg(forward, series.copy(), reflections, energies, floor * count)
        # The exact likelihood: the first samples are predicted by the lower orders, and count for less.
        orders, kept = np.arange(len(energies)), np.append(1, np.maximum(1 - abs(reflections) ** 2, _EXHAUSTED))
        left = np.cumprod(kept) + 1e-300
        energies[1:] += left[1:] * np.cumsum(abs(forward[: len(reflections)]) ** 2 / left[:-1])
        costs = count * np.log(np.maximum(energies / count, floor)) - np.cumsum(orders * np.log(kept))
        numbers = fitted + orders
        costs += 2 * numbers * count / np.maximum(count - numbers - 1, 1e-9)
        return cls(reflections[: costs.argmin()], float(costs.min()))

    def continued(self, series: Array, steps: int) -> Array:
        """The samples after the series, if nothing new happens."""
        weights = self._weights()
        values = np.concatenate([series[len(series) - len(weights) :], np.zeros(steps)])
        _recur(weights[::-1].copy(), values)
        return values[len(weights) :]

    def innovations(self, series: Array) -> Array:
        """What it does not foresee of the series, once it has enough samples to go on."""
        return np.convolve(series, np.append(1, -self._weights()), "valid")

    def impulse_response(self, steps: int) -> Array:
        """What one innovation adds to its own sample and the later ones."""
        impulse = np.append(np.zeros_like(self.reflections), 1)
        return np.append(1, self.continued(impulse, steps - 1))

    def _weights(self) -> Array:
        weights = self.reflections[:0]
        for reflection in self.reflections:  # Levinson's recursion
            weights = np.append(weights - reflection * weights[::-1].conj(), reflection)
        return weights


@kernel
def _burg(forward: Array, backward: Array, reflections: Array, energies: Array, least_energy: float) -> None:
    """Each order's reflection, and the energy of its errors. A parabolic taper removes the bias on tones."""
    for order in range(len(energies)):
        later, count = forward[order + 1 :], len(forward) - order - 1
        cross, tapered, energy = 0 * forward[0], 0.0, power_of(forward[order])
        for n in range(count):
            taper = (n + 1.0) * (count - n)
            cross += taper * later[n] * backward[n].conjugate()
            tapered += taper * (power_of(later[n]) + power_of(backward[n]))
            energy += power_of(later[n])
        energies[order] = energy
        if order < len(reflections) and energy > least_energy and tapered > 0:
            reflections[order] = reflection = 2 * cross / tapered
            for n in range(count):
                ahead, behind = later[n], backward[n]
                later[n], backward[n] = ahead - reflection * behind, behind - reflection.conjugate() * ahead


@kernel
def _recur(weights: Array, values: Array) -> None:
    for n in range(len(weights), len(values)):
        for k in range(len(weights)):
            values[n] += weights[k] * values[n - len(weights) + k]
