"""A filter for mildly nonlinear paths."""

from dataclasses import dataclass

from ..errors import require_count
from ..kernels import volterra
from .layout import Layout
from .transversal import Normalised

MAX_QUADRATIC_TAPS = 512


@dataclass(eq=False, repr=False, kw_only=True)
class Volterra(Normalised):
    """Second-order Volterra NLMS: y[n] = sum of w[k] x[n - k] + sum over i <= j of v[i, j] x[n - i] x[n - j].

    `weights` holds w, and then v in the order of `np.triu_indices`.

    Args:
        quadratic_taps: How many of the newest samples are multiplied in pairs; at most `taps`.
    """

    quadratic_taps: int = 4

    name = "volterra"
    _kernel = staticmethod(volterra.volterra)
    _one_sample = staticmethod(volterra.one_sample)
    _SIZES = ("taps", "quadratic_taps")

    @property
    def _weight_count(self) -> int:
        paired = min(self.taps, self.quadratic_taps)
        return self.taps + paired * (paired + 1) // 2

    def _configure(self) -> volterra.Parameters:
        require_count("quadratic_taps", self.quadratic_taps, MAX_QUADRATIC_TAPS)
        return volterra.Parameters(self._shape, self._step, min(self.taps, self.quadratic_taps))

    def _allocate(self, layout: Layout) -> volterra.State:
        return volterra.State(self._core(layout), self._like_weights(layout, self._weight_count - self.taps))
