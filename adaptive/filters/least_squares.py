"""Recursive least squares: converges within a few lengths of the filter, whatever the colour of the input."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..dsp.correlate import PADDING
from ..errors import AdaptiveError, require_count, require_number
from ..kernels import lattice, rls
from .layout import Layout
from .transversal import Transversal

MAX_RLS_WEIGHTS = 2048  # the matrix then takes 32 MB, and each sample milliseconds
MAX_LATTICE_TAPS = 2**14
_MEMORY_TAPS = 20  # the default memory, in lengths of the filter: it leaves an excess error of 2.5%
_LEAST_MEMORY = 1000  # samples


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(Transversal):
    """The settings of the filters that minimise a fading sum of squared errors."""

    forgetting: float | None = None
    eps: float | None = None

    _RUNAWAY: ClassVar[float] = 1e12

    def _configure(self) -> rls.Parameters:
        forgetting = 1 - 1 / max(_LEAST_MEMORY, _MEMORY_TAPS * self._weight_count)
        if self.forgetting is not None:
            forgetting = require_number("forgetting", self.forgetting, 0.1, most=1)
        eps = 0.0 if self.eps is None else require_number("eps", self.eps, 1e-100)
        return rls.Parameters(self._shape, forgetting, eps)

    def _matrices(self, layout: Layout) -> tuple[Array, Array]:
        """The inverse of the correlation matrix, and two vectors of scratch."""
        size = self._weight_count * layout.references
        require_count("taps x references", size, MAX_RLS_WEIGHTS)
        require_count("channels x (taps x references)^2", layout.channels * size**2, 2**28)
        inverse = aligned_zeros((layout.channels, size, round_up(size, PADDING)), layout.double)
        if self.eps is not None:
            inverse[..., :size] = np.eye(size) / self.eps
        return inverse, aligned_zeros((layout.channels, 2, inverse.shape[2]), layout.double)

    @property
    def _can_diverge(self) -> bool:
        return True

    def _advice(self, x: Array) -> str:
        return "bring forgetting nearer to 1, or use fewer taps"


@dataclass(eq=False, repr=False, kw_only=True)
class RLS(LeastSquares):
    """Recursive least squares, in O(taps^2) a sample. It stays finite through silence and single tones.

    Args:
        forgetting: The weight of a sample relative to the next, up to 1. By default the memory is 20 times the
            taps, and at least 1000 samples.
        eps: Gives the textbook recursion, which starts from P = I / eps. Without it the start follows the signals'
            levels, and samples count for less while the reference fades or the primary is full of something else.
    """

    name = "rls"
    _kernel = staticmethod(rls.rls)
    _one_sample = staticmethod(rls.one_sample)

    def _configure(self) -> rls.Parameters:
        require_count("The taps of RLS (LatticeRLS takes more)", self.taps, MAX_RLS_WEIGHTS)
        return super()._configure()

    def _allocate(self, layout: Layout) -> rls.State:
        return rls.State(self._core(layout), *self._matrices(layout))

    def _memory(self, state: rls.State) -> dict[str, Array]:
        return super()._memory(state) | {"inverse": state.inverse[..., : state.inverse.shape[1]]}

    def _work(self, layout: Layout) -> int:
        return 8 * (self.taps * layout.references) ** 2


@dataclass(eq=False, repr=False, kw_only=True)
class LatticeRLS(LeastSquares):
    """Recursive least squares in O(taps) a sample, for one reference. Its settings are those of `RLS`.

    Reading `weights` takes O(taps^2).
    """

    name = "lattice"
    _kernel = staticmethod(lattice.lattice)
    _one_sample = staticmethod(lattice.one_sample)

    def _configure(self) -> rls.Parameters:
        require_count("The taps of LatticeRLS", self.taps, MAX_LATTICE_TAPS)
        return super()._configure()

    def _allocate(self, layout: Layout) -> lattice.State:
        if layout.references > 1:
            raise AdaptiveError(f"LatticeRLS takes one reference, not {layout.references}: use RLS.")
        stages, energies = lattice.new_tables(layout.channels, self.taps, layout.double)
        if self.eps is not None:  # as if the input had begun with one sample of that energy, long enough ago
            energies[:, lattice.FORWARD_ENERGY] = energies[:, lattice.BACKWARD_ENERGY] = self.eps
        return lattice.State(
            self._core(layout), stages, energies, np.zeros((layout.channels, 4, 2 * self.taps + 2), layout.double)
        )

    def _memory(self, state: lattice.State) -> dict[str, Array]:
        return super()._memory(state) | {"stages": state.stages, "energies": state.energies}

    def _read_weights(self, state: lattice.State) -> Array:
        weights = state.core.weights.copy()
        lattice.add_ladders(weights, state.stages, state.predictors)
        return weights[..., self.taps - 1 :: -1]

    def _write_weights(self, state: lattice.State, weights: Array) -> None:
        super()._write_weights(state, weights)
        state.stages[:, lattice.LADDER] = 0

    def _work(self, layout: Layout) -> int:
        return 256 * self.taps
