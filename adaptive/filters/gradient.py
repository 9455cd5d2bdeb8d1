"""LMS with the gradient averaged over time: by momentum, or over a block."""

from dataclasses import dataclass

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..dsp.correlate import PADDING
from ..errors import require_count, require_number
from ..kernels import block_lms, momentum_lms
from ..kernels.transversal import Shape
from .algorithm import MAX_TAPS, Ranges
from .layout import Layout
from .transversal import Unnormalised


@dataclass(eq=False, repr=False, kw_only=True)
class MomentumLMS(Unnormalised):
    """v = momentum * v + mu * e * conj(u), then w += v. The effective step is mu / (1 - momentum)."""

    momentum: float = 0.5

    name = "momentum"
    _kernel = staticmethod(momentum_lms.momentum_lms)
    _one_sample = staticmethod(momentum_lms.one_sample)

    def _configure(self) -> momentum_lms.Parameters:
        inertia, step = require_number("momentum", self.momentum, below=1), self._step
        if self.mu is None:
            step = step._replace(mu=step.mu * (1 - inertia) ** 2)  # a late update overshoots, as well as a large one
        return momentum_lms.Parameters(self._shape, step, inertia)

    def _allocate(self, layout: Layout) -> momentum_lms.State:
        return momentum_lms.State(self._core(layout), self._like_weights(layout, self.taps))

    def _memory(self, state: momentum_lms.State) -> dict[str, Array]:
        return super()._memory(state) | {"velocity": state.velocity[..., : self.taps]}

    def _ranges(self) -> Ranges:
        ranges = super()._ranges()
        return ranges | {"velocity": ranges["weights"]}


@dataclass(eq=False, repr=False, kw_only=True)
class BlockLMS(Unnormalised):
    """The weights stand still for `block` samples, then w += mu * the block's sum of e * conj(u)."""

    block: int = 32

    name = "block"
    _kernel = staticmethod(block_lms.block_lms)
    _one_sample = staticmethod(block_lms.one_sample)
    _SIZES = ("taps", "block")

    @property
    def _shape(self) -> Shape:
        return Shape(self.taps, self.taps - 1 + self.block)

    def _configure(self) -> block_lms.Parameters:
        require_count("block", self.block, MAX_TAPS)
        return block_lms.Parameters(self._shape, self._step, self.block)

    def _allocate(self, layout: Layout) -> block_lms.State:
        gains, estimates = (
            aligned_zeros((layout.channels, round_up(self.block, PADDING)), layout.dtype) for _ in range(2)
        )
        progress = np.zeros(layout.channels, block_lms.PROGRESS)
        return block_lms.State(self._core(layout), gains, progress, self._like_weights(layout, self.taps), estimates)

    def _memory(self, state: block_lms.State) -> dict[str, Array]:
        return super()._memory(state) | {"gains": state.gains[:, : self.block], "progress": state.progress}

    def _ranges(self) -> Ranges:
        return super()._ranges() | {"progress.filled": (0, self.block - 1)}
