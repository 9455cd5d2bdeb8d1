"""NLMS made faster for sparse paths, and for coloured input."""

from dataclasses import dataclass

import numpy as np

from ..compiler.arrays import Array
from ..errors import require_count, require_number
from ..kernels import affine_projection, proportionate
from ..kernels.transversal import Shape
from .layout import Layout
from .transversal import Normalised

MAX_ORDER = 64
_ROUNDING_MARGIN = 100  # times the precision's epsilon: what a long dot product can be trusted to


@dataclass(eq=False, repr=False, kw_only=True)
class ProportionateNLMS(Normalised):
    """NLMS that gives large taps a large share of the step, for sparse paths such as line echo.

    Args:
        proportion: The share of the step that goes by the size of each tap. 0 is NLMS.
    """

    proportion: float = 0.5

    name = "proportionate"
    _kernel = staticmethod(proportionate.proportionate_nlms)
    _one_sample = staticmethod(proportionate.one_sample)

    def _configure(self) -> proportionate.Parameters:
        return proportionate.Parameters(self._shape, self._step, require_number("proportion", self.proportion, below=1))

    def _allocate(self, layout: Layout) -> proportionate.State:
        return proportionate.State(self._core(layout))


@dataclass(eq=False, repr=False, kw_only=True)
class AffineProjection(Normalised):
    """NLMS on the last `order` samples at once, which converges far sooner on coloured input such as speech."""

    order: int = 4

    name = "affine"
    _kernel = staticmethod(affine_projection.affine_projection)
    _one_sample = staticmethod(affine_projection.one_sample)
    _SIZES = ("taps", "order")

    @property
    def _shape(self) -> Shape:
        return Shape(self.taps, self.taps + self.order - 2)

    def _configure(self) -> affine_projection.Parameters:
        require_count("order", self.order, MAX_ORDER)
        return affine_projection.Parameters(self._shape, self._step, self.order)

    def _allocate(self, layout: Layout) -> affine_projection.State:
        vector, matrix = (layout.channels, self.order), (layout.channels, self.order, self.order)
        return affine_projection.State(
            core=self._core(layout),
            primaries=np.zeros(vector, layout.dtype),
            gram=np.zeros(matrix, layout.double),
            factor=np.zeros(matrix, layout.double),
            gains=np.zeros(vector, layout.double),
            rounding=np.full(layout.channels, _ROUNDING_MARGIN * np.finfo(layout.dtype).eps, np.float64),
        )

    def _memory(self, state: affine_projection.State) -> dict[str, Array]:
        return super()._memory(state) | {"primaries": state.primaries, "gram": state.gram}

    def _work(self, layout: Layout) -> int:
        return 8 * self.order * (self.taps * layout.references + self.order**2)
