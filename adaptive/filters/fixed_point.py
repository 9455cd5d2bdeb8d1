"""LMS as a microcontroller computes it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count, require_number
from ..kernels import fixed_lms
from ..kernels.fixed_lms import ONE
from ..kernels.transversal import Shape
from ..samples import as_samples
from .algorithm import Ranges
from .base import Result
from .layout import Layout
from .transversal import Transversal

MAX_FIXED_TAPS = 2**16 - 1  # as CMSIS-DSP counts them
_reciprocals = functools.cache(fixed_lms.reciprocals)


@dataclass(eq=False, repr=False, kw_only=True)
class FixedLMS(Transversal):
    """LMS in Q15, bit for bit equal to CMSIS-DSP's `arm_lms_q15`, or to `arm_lms_norm_q15`.

    Signals and weights are int16, where 32768 stands for one. It takes one reference for each channel.

    Args:
        mu: The step, below 1. It is rounded to Q15.
        normalised: Divide the step by the energy in the delay line, which must stay below one.
        post_shift: The output is multiplied by 2 to this power, so that the path's taps may exceed one.
    """

    mu: float = 0.25
    normalised: bool = False
    post_shift: int = 0

    name = "fixed"
    _kernel = staticmethod(fixed_lms.fixed_lms)
    _one_sample = staticmethod(fixed_lms.one_sample)
    _SIZES = ("taps", "normalised")

    @property
    def overflows(self) -> int:
        """How often the estimate, the error or the energy has not fitted in 16 bits, over all channels."""
        with self._alone():
            return 0 if self._stream is None else int(self._stream.state.tallies["overflows"].sum())

    def process(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True, history: int | None = None) -> Result:
        """As for any filter, in int16. The error wraps round, as it does on the device."""
        result = super().process(_as_q15("x", x), _as_q15("d", d), adapt=adapt, history=history)
        estimate = result.estimate.astype(np.int16)
        snapshots = None if result.history is None else self._shown(result.history)
        return Result(estimate, np.asarray(d, np.int16) - estimate, snapshots)

    def predict(self, x: Any) -> Any:
        """As for any filter, in int16."""
        return np.int16(super().predict(_as_q15("x", x).reshape(np.shape(x))))

    def adapt(self, d: Any = None, error: Any = None) -> Any:
        """As for any filter, in int16."""
        given = {name: value for name, value in (("d", d), ("error", error)) if value is not None}
        checked = {name: _as_q15(name, value).reshape(np.shape(value)) for name, value in given.items()}
        return np.int32(super().adapt(**checked)).astype(np.int16)

    @property
    def _shape(self) -> Shape:
        return Shape(self.taps, self.taps)

    def _configure(self) -> fixed_lms.Parameters:
        require_count("The taps of FixedLMS", self.taps, MAX_FIXED_TAPS)
        require_count("post_shift", self.post_shift, 14, least=0)
        mu = min(round(require_number("mu", self.mu, below=1) * ONE), ONE - 1)
        if self.mu and not mu:
            raise AdaptiveError(f"mu={self.mu:g} is zero in Q15: the least step is 2**-15.")
        return fixed_lms.Parameters(self._shape, mu, int(self.post_shift), int(bool(self.normalised)), _reciprocals())

    def _allocate(self, layout: Layout) -> fixed_lms.State:
        if layout.references > 1 or layout.dtype != np.float32:
            raise AdaptiveError("FixedLMS takes one reference of int16 for each channel.")
        return fixed_lms.State(self._core(layout), np.zeros(layout.channels, fixed_lms.TALLY))

    def _precision_for(self, *signals: Array) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def _set_weights(self, values: ArrayLike | None) -> None:
        super()._set_weights(None if values is None else _as_q15("weights", values))

    def _shown(self, weights: Array) -> Array:
        return weights.astype(np.int16)

    def _memory(self, state: fixed_lms.State) -> dict[str, Array]:
        memory = super()._memory(state)
        return {"weights": memory["weights"], "delay_line": memory["delay_line"], "tallies": state.tallies}

    def _ranges(self) -> Ranges:
        return dict.fromkeys(("weights", "delay_line", "waiting_x", "waiting_y", "tallies.energy"), (-ONE, ONE - 1))


def _as_q15(name: str, values: ArrayLike) -> Array:
    """Whole numbers in the range of int16, as the kernel holds them."""
    if type(values) is np.ndarray and values.dtype == np.int16:
        return values.astype(np.float32)
    samples = as_samples(name, values)
    if samples.dtype.kind == "c" or not np.array_equal(samples, np.clip(np.round(samples), -ONE, ONE - 1)):
        raise AdaptiveError(f"{name} must hold whole numbers from -32768 to 32767: multiply by 32768, and round.")
    return samples.astype(np.float32)
