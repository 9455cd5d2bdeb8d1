"""Long filters that adapt in the frequency domain, a block at a time."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..compiler.arrays import Array, aligned_zeros
from ..dsp import fft
from ..dsp.partitioned import MIN_BLOCK
from ..errors import AdaptiveError, require_count, require_number
from ..kernels import frequency_domain, kalman
from ..kernels.frequency_domain import Parameters, State
from ..samples import MAX_MAGNITUDE, MAX_POWER
from .algorithm import Ranges
from .base import Filter
from .layout import Layout

MAX_BLOCK = 2**16
_WORK_PER_PARTITION = 64  # a sample takes as long as this many multiply-adds


@dataclass(eq=False, repr=False, kw_only=True)
class _FrequencyDomain(Filter[State]):
    block: int = 128

    _kernel = staticmethod(frequency_domain.partitioned)
    _SIZES: ClassVar[tuple[str, ...]] = ("taps", "block")

    def _with(self, is_kalman: bool, rate: float) -> Parameters:
        require_count("block", self.block, MAX_BLOCK, least=MIN_BLOCK)
        if self.block & (self.block - 1):
            raise AdaptiveError(f"block must be a power of two, such as 128 or 256, not {self.block}.")
        return Parameters(self.taps, is_kalman, rate)

    def _allocate(self, layout: Layout) -> State:
        channels, references, block = layout.channels, layout.references, int(self.block)
        partitions, bins = -(-self.taps // block), fft.padded_bins(2 * block, layout.dtype)
        uncertain = partitions if isinstance(self, KalmanFilter) else 0
        return State(
            weights=aligned_zeros((channels, references, partitions, 2, bins), layout.real),
            inputs=aligned_zeros((channels, references, partitions, 2, bins), layout.real),
            uncertainty=aligned_zeros((channels, references, uncertain, bins), layout.real),
            rows=aligned_zeros((channels, kalman.ROWS, bins), layout.real),
            lines=aligned_zeros((channels, references, 2 * block), layout.dtype),
            errors=aligned_zeros((channels, block), layout.dtype),
            progress=np.zeros(channels, frequency_domain.PROGRESS),
            plans=fft.new_plans(channels, 2 * block, layout.dtype),
            frames=aligned_zeros((channels, 2 * block), layout.dtype),
            scratch=aligned_zeros((channels, frequency_domain.SCRATCH_ROWS, bins), layout.real),
        )

    def _work(self, layout: Layout) -> int:
        return _WORK_PER_PARTITION * -(-self.taps // self.block) * layout.references

    def _least_turn(self, layout: Layout) -> int:
        return self.block

    def _bins(self, state: State) -> int:
        return 2 * self.block if np.iscomplexobj(state.lines) else self.block + 1

    def _read_weights(self, state: State) -> Array:
        spectra = (state.weights[..., 0, :] + 1j * state.weights[..., 1, :])[..., : self._bins(state)]
        partitions = np.fft.ifft(spectra) if np.iscomplexobj(state.lines) else np.fft.irfft(spectra)
        return partitions[..., : self.block].reshape(*spectra.shape[:2], -1)[..., : self.taps]

    def _write_weights(self, state: State, weights: Array) -> None:
        padded = np.pad(weights.astype(state.lines.dtype), ((0, 0), (0, 0), (0, -self.taps % self.block)))
        transform = np.fft.fft if np.iscomplexobj(state.lines) else np.fft.rfft
        spectra = transform(padded.reshape(*weights.shape[:2], -1, self.block), 2 * self.block)
        state.weights[..., : self._bins(state)] = np.stack([spectra.real, spectra.imag], axis=-2)

    def _memory(self, state: State) -> dict[str, Array]:
        bins = self._bins(state)
        return {
            "weight_spectra": state.weights[..., :bins],
            "input_spectra": state.inputs[..., :bins],
            "uncertainty": state.uncertainty[..., :bins],
            "powers": state.rows[..., :bins],
            "delay_line": state.lines,
            "errors": state.errors,
            "progress": state.progress,
        }

    def _ranges(self) -> Ranges:
        return {
            "delay_line": (-MAX_MAGNITUDE, MAX_MAGNITUDE),
            "weight_spectra": (-MAX_POWER, MAX_POWER),
            "errors": (-MAX_POWER, MAX_POWER),
            "uncertainty": (0, math.inf),
            "powers": (0, math.inf),
            "progress.filled": (0, self.block - 1),
            "progress.gain": (0, math.inf),
            "progress.gauge": (0, math.inf),
        }

    def _recall(self, state: State, memory: dict[str, Array]) -> None:
        if np.iscomplexobj(state.lines) and not np.iscomplexobj(memory["delay_line"]):
            memory = memory | {name: _two_sided(memory[name], False) for name in ("uncertainty", "powers")}
            memory |= {name: _two_sided(memory[name], True) for name in ("weight_spectra", "input_spectra")}
        super()._recall(state, memory)


def _two_sided(rows: Array, has_parts: bool) -> Array:
    """A real stream's bins, and their mirror images, for when it turns complex."""
    mirrored = rows[..., -2:0:-1]
    return np.concatenate([rows, mirrored * [[1], [-1]] if has_parts else mirrored], axis=-1)


@dataclass(eq=False, repr=False, kw_only=True)
class PartitionedFilter(_FrequencyDomain):
    """NLMS in each frequency bin: for long paths, far cheaper than NLMS, and quicker on coloured input.

    Args:
        block: Samples between updates, a power of two from 64. It adds no delay. Longer blocks cost less, and
            calls shorter than a block each cost about a third of a whole one.
        mu: The step, below 2. 1 converges fastest; smaller leaves less error in noise.
    """

    mu: float = 1.0

    name = "partitioned"

    def _configure(self) -> Parameters:
        return self._with(False, require_number("mu", self.mu, below=2))


@dataclass(eq=False, repr=False, kw_only=True)
class KalmanFilter(_FrequencyDomain):
    """A partitioned filter that sets its own step in each bin, and keeps converging while d holds other sound.

    Args:
        block: Samples between updates, a power of two from 64. It adds no delay.
        change: The share of the path's power that is expected to change with each sample, below 1 / (2 * block).
            Larger follows a drifting path better, and smaller cancels a steady one more deeply. An abrupt change is
            noticed at any setting.
    """

    change: float = 1e-7

    name = "kalman"

    def _configure(self) -> Parameters:
        parameters = self._with(True, 0.0)
        return parameters._replace(rate=self.block * require_number("change", self.change, below=0.5 / self.block))
