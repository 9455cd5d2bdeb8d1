"""LMS, NLMS and the rules that share their kernel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..errors import require_number
from ..kernels import lms, rules, step_size
from ..kernels.arrays import Array, aligned_zeros
from ..kernels.correlate import OVERREAD
from ..kernels.delay_line import new_lines, new_weights
from ..kernels.step_size import Step
from .base import Filter
from .layout import Layout
from .steps import constant_step, normalised_step, trace_advice


@dataclass(eq=False, repr=False, kw_only=True)
class _ScalarGain(Filter[lms.State]):
    leakage: float = 0.0

    _kernel = staticmethod(lms.lms)
    _SIGN_DATA: ClassVar[bool] = False

    def _with(self, step: Step, rule: int) -> lms.Parameters:
        return lms.Parameters(
            self.taps, step, rule, self._SIGN_DATA, 1 - require_number("leakage", self.leakage, below=1)
        )

    def _allocate(self, layout: Layout) -> lms.State:
        channels, references, dtype = layout.channels, layout.references, layout.dtype
        lines = new_lines(channels, references, self.taps - 1, dtype)
        own_directions = self._SIGN_DATA or dtype.kind == "c"
        return lms.State(
            weights=new_weights(channels, references, self.taps, dtype),
            lines=lines,
            directions=new_lines(channels, references, self.taps - 1, dtype) if own_directions else lines,
            levels=np.zeros(channels, step_size.LEVELS),
            scales=np.zeros(channels, rules.SCALES),
            scratch=aligned_zeros((channels, lms.SCRATCH), dtype),
            steps=aligned_zeros((channels, OVERREAD), layout.real),
        )

    def _read_weights(self, state: lms.State) -> Array:
        return state.weights[..., self.taps - 1 :: -1]

    def _memory(self, state: lms.State) -> dict[str, Array]:
        return {
            "weights": self._read_weights(state),
            "delay_line": state.lines[..., : self.taps - 1],
            "directions": state.directions[..., : self.taps - 1],
            "levels": state.levels,
            "scales": state.scales,
        }


@dataclass(eq=False, repr=False, kw_only=True)
class NLMS(_ScalarGain):
    """Normalised least mean squares: w += mu * e * conj(u) / (|u|^2 + eps).

    Args:
        mu: The step, below 2. 1 converges fastest; smaller leaves less error in noise.
        eps: Gives the textbook recursion. Without it the regulariser follows the signals' levels, and holds the
            weights while the reference fades or the primary is full of something else.
        leakage: The share of the weights that is lost at each sample.
    """

    mu: float = 0.5
    eps: float | None = None

    name = "nlms"
    _RULE: ClassVar[int] = rules.LINEAR

    def _configure(self) -> lms.Parameters:
        return self._with(normalised_step(self.mu, self.eps), self._RULE)


@dataclass(eq=False, repr=False, kw_only=True)
class LMS(_ScalarGain):
    """Least mean squares, the Widrow-Hoff rule: w += mu * e * conj(u).

    Args:
        mu: The step, stable below 2 / (taps * input power). Without it, the filter picks a stable one from the
            loudest input so far.
        leakage: The share of the weights that is lost at each sample.
    """

    mu: float | None = None

    name = "lms"
    _RULES: ClassVar[tuple[int, int]] = (rules.LINEAR, rules.LINEAR)  # with mu, and without

    def _configure(self) -> lms.Parameters:
        return self._with(constant_step(self.mu), self._RULES[self.mu is None])

    @property
    def _can_diverge(self) -> bool:
        return self.mu is not None

    def _advice(self, x: Array) -> str:
        return trace_advice(x, self.taps)
