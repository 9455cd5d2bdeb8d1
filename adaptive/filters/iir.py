"""A filter with poles, for paths that ring for longer than a delay line could hold."""

from dataclasses import dataclass

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count
from ..kernels import iir
from ..kernels.delay_line import new_lines
from .layout import Layout
from .least_squares import LeastSquares

MAX_POLES = 32


@dataclass(eq=False, repr=False, kw_only=True)
class IIRFilter(LeastSquares):
    """y = B(z) / A(z) x, adapted by Gauss-Newton steps on the output error. Its poles stay inside the unit circle.

    `weights` holds the `numerator`, and then the `denominator` without its leading 1.

    Args:
        taps: The length of the numerator. It must span the path's delay.
        poles: The order of the denominator: two for each resonance.
        forgetting, eps: As for `RLS`.
    """

    poles: int = 2

    name = "iir"
    _kernel = staticmethod(iir.iir)
    _one_sample = staticmethod(iir.one_sample)
    _SIZES = ("taps", "poles")

    @property
    def numerator(self) -> Array:
        """b, as `scipy.signal.lfilter` takes it."""
        return self.weights[: self.taps]

    @property
    def denominator(self) -> Array:
        """a, as `scipy.signal.lfilter` takes it."""
        return np.insert(self.weights[self.taps :], 0, 1, axis=0)

    @property
    def _weight_count(self) -> int:
        return self.taps + self.poles

    def _configure(self) -> iir.Parameters:  # type: ignore[override]
        require_count("poles", self.poles, MAX_POLES)
        return iir.Parameters(*super()._configure(), int(self.poles))

    def _allocate(self, layout: Layout) -> iir.State:
        matrices = self._matrices(layout)
        inputs, outputs = (
            new_lines(layout.channels, layout.references, reach, layout.dtype) for reach in self._reaches.values()
        )
        return iir.State(self._core(layout), inputs, outputs, *matrices)

    @property
    def _reaches(self) -> dict[str, int]:
        return {"filtered_inputs": self._weight_count, "filtered_outputs": self.poles}

    def _memory(self, state: iir.State) -> dict[str, Array]:
        lines = {name: getattr(state, name)[..., :reach] for name, reach in self._reaches.items()}
        return super()._memory(state) | lines | {"inverse": state.inverse[..., : state.inverse.shape[1]]}

    def _write_weights(self, state: iir.State, weights: Array) -> None:
        if any(abs(np.roots([1, *a])).max() > iir.RADIUS for a in weights[..., self.taps :].reshape(-1, self.poles)):
            raise AdaptiveError(f"These weights have a pole beyond a radius of {iir.RADIUS}: draw it in.")
        super()._write_weights(state, weights)

    def _work(self, layout: Layout) -> int:
        return 8 * (self._weight_count * layout.references) ** 2
