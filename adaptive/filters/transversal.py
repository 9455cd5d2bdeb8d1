"""The base of the time-domain filters, and the two ways in which they take a step size."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..compiler.arrays import Array
from ..errors import require_number
from ..kernels import step_size
from ..kernels.delay_line import new_lines, new_weights
from ..kernels.step_size import Step
from ..kernels.transversal import Core, Shape
from ..samples import MAX_MAGNITUDE, MAX_POWER
from .algorithm import Ranges
from .base import Filter
from .layout import Layout
from .stream import MAX_WEIGHTS

_SHARE_OF_PEAK = 0.5  # the step that LMS picks, times the loudest power in its delay line
_POWERS = [f"levels.{span}.{part}" for span in ("sums", "recent", "lasting") for part in ("primary", "error")]
RANGES: Ranges = {
    "weights": (-MAX_POWER, MAX_POWER),
    **dict.fromkeys(("delay_line", "waiting_x", "waiting_y"), (-MAX_MAGNITUDE, MAX_MAGNITUDE)),
    "levels.elapsed": (0, step_size.TICK - 1),
    "levels.ticks": (0, MAX_WEIGHTS),
    **dict.fromkeys((*_POWERS, "levels.peak_reference", "levels.certainty"), (0, math.inf)),
}


@dataclass(eq=False, repr=False, kw_only=True)
class Transversal(Filter[Any]):
    """Weights over tapped delay lines."""

    @property
    def _shape(self) -> Shape:
        return Shape(self.taps, self.taps - 1)

    @staticmethod
    def _like_weights(layout: Layout, count: int) -> Array:
        return new_weights(layout.channels, layout.references, count, layout.dtype)

    def _core(self, layout: Layout) -> Core:
        channels, references, dtype = layout.channels, layout.references, layout.dtype
        weights = self._like_weights(layout, self._weight_count)
        lines = new_lines(channels, references, self._shape.reach, dtype)
        return Core(
            weights, lines, np.zeros(channels, step_size.LEVELS), np.zeros((channels, 2, *weights.shape[1:]), dtype)
        )

    def _read_weights(self, state: Any) -> Array:
        weights: Array = state.core.weights[..., self._weight_count - 1 :: -1]
        return weights

    def _memory(self, state: Any) -> dict[str, Array]:
        core = state.core
        return {
            "weights": core.weights[..., self._weight_count - 1 :: -1],
            "delay_line": core.lines[..., : self._shape.reach],
            "levels": core.levels,
            "trail": core.trail[..., : self._weight_count],
        }

    def _ranges(self) -> Ranges:
        return RANGES


@dataclass(eq=False, repr=False, kw_only=True)
class Normalised(Transversal):
    """A step that is divided by the power in the delay line."""

    mu: float = 0.5
    eps: float | None = None

    _RUNAWAY: ClassVar[float] = 1e12  # the textbook recursion may burst and recover, but must not overflow

    @property
    def _step(self) -> Step:
        return self._normalised(self.mu)

    def _normalised(self, mu: float) -> Step:
        mu = require_number("mu", mu, below=2)
        if self.eps is None:
            return Step(step_size.LEVELLED, mu)
        return Step(step_size.NORMALISED, mu, require_number("eps", self.eps))

    @property
    def _can_diverge(self) -> bool:
        return self.eps is not None

    def _advice(self, x: Array) -> str:
        return "raise eps or leave it out"


@dataclass(eq=False, repr=False, kw_only=True)
class Unnormalised(Transversal):
    """A constant step, or one picked from the loudest input so far."""

    mu: float | None = None

    @property
    def _step(self) -> Step:
        if self.mu is None:
            return Step(step_size.STEADY, _SHARE_OF_PEAK)
        return Step(step_size.CONSTANT, require_number("mu", self.mu))

    @property
    def _can_diverge(self) -> bool:
        return self.mu is not None

    def _advice(self, x: Array) -> str:
        return "lower mu or leave it out"
