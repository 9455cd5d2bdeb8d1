"""LMS, NLMS and the rules that share their kernel.

In every equation u is the delay line and e the error. Without `mu`, an unnormalised filter picks a stable step
from the loudest input so far, and scales its rule to the signals' levels.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..compiler.arrays import Array, aligned_zeros
from ..dsp.correlate import OVERREAD
from ..errors import AdaptiveError, require_number
from ..kernels import lms, long_lms, rules
from ..kernels.delay_line import CHUNK, new_lines
from ..kernels.step_size import CONSTANT, Step
from ..samples import MAX_POWER
from . import compiled_rules
from .algorithm import Kernel, Ranges
from .layout import Layout
from .transversal import Normalised, Transversal, Unnormalised


@dataclass(eq=False, repr=False, kw_only=True)
class _ScalarGain(Transversal):
    leakage: float = 0.0

    _kernel = staticmethod(lms.lms)
    _one_sample = staticmethod(lms.one_sample)
    _RULES: ClassVar[tuple[rules.Rule | None, ...]] = (None, None)  # with a constant step, and with any other
    _SIGN_DATA: ClassVar[bool] = False

    @property
    @abstractmethod
    def _step(self) -> Step: ...

    def _configure(self) -> lms.Parameters:
        step, keep = self._step, 1 - require_number("leakage", self.leakage, below=1)
        return lms.Parameters(self._shape, step, 0, self._SIGN_DATA, keep)

    def _parameters_for(self, layout: Layout) -> lms.Parameters:
        parameters: lms.Parameters = self._parameters
        return parameters._replace(rule=self._rule_for(layout.dtype.kind == "c"))

    def _rule_for(self, is_complex: bool) -> int:
        return compiled_rules.built_in(self._RULES[self._step.law != CONSTANT], is_complex)

    def _is_long(self, layout: Layout) -> bool:
        plain = layout.references == 1 and layout.dtype.kind == "f" and not self._SIGN_DATA
        return plain and self.taps >= long_lms.LEAST_TAPS

    def _kernel_for(self, layout: Layout) -> Kernel:
        if self.taps <= lms.SHORT_TAPS and layout.dtype == np.float32:  # a wider sample already halves the block
            return lms.short_lms
        return long_lms.long_lms if self._is_long(layout) else lms.lms

    def _least_turn(self, layout: Layout) -> int:
        return CHUNK if self._is_long(layout) else 1

    def _allocate(self, layout: Layout) -> lms.State:
        core, channels, dtype = self._core(layout), layout.channels, layout.dtype
        own_directions = self._SIGN_DATA or dtype.kind == "c"
        plans, spectra = long_lms.new_scratch(channels, self.taps if self._is_long(layout) else 0, layout.real)
        return lms.State(
            core=core,
            directions=new_lines(channels, layout.references, self.taps - 1, dtype) if own_directions else core.lines,
            scales=np.zeros(channels, rules.SCALES),
            scratch=aligned_zeros((channels, lms.SCRATCH), dtype),
            steps=aligned_zeros((channels, OVERREAD), layout.real),
            plans=plans,
            spectra=spectra,
        )

    def _memory(self, state: lms.State) -> dict[str, Array]:
        return super()._memory(state) | {"directions": state.directions[..., : self.taps - 1], "scales": state.scales}

    def _ranges(self) -> Ranges:
        ranges = super()._ranges()
        return ranges | {"directions": ranges["delay_line"], "scales": (0, MAX_POWER)}


@dataclass(eq=False, repr=False, kw_only=True)
class NLMS(Normalised, _ScalarGain):
    """Normalised least mean squares: w += mu * e * conj(u) / (|u|^2 + eps).

    Args:
        mu: The step, below 2. 1 converges fastest; a smaller one leaves less error in noise.
        eps: Gives the textbook recursion. Without it the regulariser follows the signals' levels, and holds the
            weights while the reference fades or the primary is full of something else.
        leakage: The share of the weights that is lost at each sample.
    """

    name = "nlms"


@dataclass(eq=False, repr=False, kw_only=True)
class RobustNLMS(Normalised, _ScalarGain):
    """NLMS with Huber's rule, for impulsive noise: an error counts for at most three times its running size."""

    name = "robust"
    _RULES = (rules.huber, rules.huber)


@dataclass(eq=False, repr=False, kw_only=True)
class VariableStepNLMS(Normalised, _ScalarGain):
    """NLMS whose step falls from mu to mu / 20 as the error falls below a quarter of the primary."""

    mu: float = 1.0

    name = "variable-step"
    _RULES = (rules.variable_step, rules.variable_step)


@dataclass(eq=False, repr=False, kw_only=True)
class LMS(Unnormalised, _ScalarGain):
    """Least mean squares, the Widrow-Hoff rule: w += mu * e * conj(u).

    Args:
        mu: The step, stable below 2 / (taps * input power). Without it, the filter picks a stable one.
        leakage: The share of the weights that is lost at each sample.
    """

    name = "lms"

    def _advice(self, x: Array) -> str:
        power = (np.abs(x).astype(np.float64) ** 2).sum(axis=1)
        window = min(self.taps, power.shape[1])
        energy = np.pad(power, ((0, 0), (1, 0))).cumsum(axis=1)
        loudest = (energy[:, window:] - energy[:, :-window]).max() * self.taps / window
        if loudest == 0:
            return super()._advice(x)
        overall = self.taps * power.mean(axis=1).max()
        return (
            f"the stable bound for this input is mu < 2 / (taps * power) = {2 / overall:.3g}, "
            f"and {2 / loudest:.3g} in its loudest passage; {super()._advice(x)}"
        )


@dataclass(eq=False, repr=False, kw_only=True)
class SignErrorLMS(Unnormalised, _ScalarGain):
    """w += mu * sign(e) * conj(u), which minimises the mean absolute error."""

    name = "sign-error"
    _RULES = (rules.sign_error, rules.scaled_sign_error)


@dataclass(eq=False, repr=False, kw_only=True)
class SignDataLMS(Unnormalised, _ScalarGain):
    """w += mu * e * conj(sign(u)). Some inputs make it diverge at any step."""

    name = "sign-data"
    _SIGN_DATA = True

    @property
    def _can_diverge(self) -> bool:
        return True

    def _advice(self, x: Array) -> str:
        return "lower mu, or use NLMS, since the signs of some inputs point uphill"


@dataclass(eq=False, repr=False, kw_only=True)
class SignSignLMS(SignDataLMS):
    """w += mu * sign(e) * conj(sign(u))."""

    name = "sign-sign"
    _RULES = (rules.sign_error, rules.scaled_sign_error)


@dataclass(eq=False, repr=False, kw_only=True)
class LMF(Unnormalised, _ScalarGain):
    """Least mean fourth: w += mu * |e|^2 * e * conj(u). It beats LMS in bounded noise, such as uniform."""

    name = "lmf"
    _RULES = (rules.fourth, rules.scaled_fourth)


@dataclass(eq=False, repr=False, kw_only=True)
class CustomLMS(_ScalarGain):
    """LMS with your own rule, at the speed of the built-in ones: w += mu * rule(e, |u|^2) * conj(u).

    Args:
        rule: A function of the error and the power in the delay line, which numba can compile. It is not asked
            while that power is zero. Values from outside it are taken as they are when the stream begins.
        mu: The step.
        leakage: The share of the weights that is lost at each sample.
    """

    rule: Callable[[Any, float], Any]
    mu: float = 0.01

    @property
    def _step(self) -> Step:
        return Step(CONSTANT, require_number("mu", self.mu))

    def _configure(self) -> lms.Parameters:
        try:  # now, so that a faulty rule is refused where it is given
            self._rule_for(False)
        except AdaptiveError as error:
            try:
                self._rule_for(True)
            except AdaptiveError:
                raise error from error.__cause__
        return super()._configure()

    def _rule_for(self, is_complex: bool) -> int:
        return compiled_rules.custom(self.rule, is_complex)

    @property
    def _can_diverge(self) -> bool:
        return True

    def _advice(self, x: Array) -> str:
        return "lower mu, and see that the rule neither raises nor gives NaN"
