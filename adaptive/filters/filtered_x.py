"""Filtered-x LMS, for simulating active noise control."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..kernels import filtered_x
from ..kernels.delay_line import new_lines, new_weights
from ..kernels.transversal import Shape
from ..samples import as_samples, require_usable
from .algorithm import MAX_TAPS
from .layout import Layout
from .transversal import Normalised

ADVICE = "lower mu, or give a model whose phase is within 90 degrees of the secondary path's"
_STEP_TIMES_DELAY = 0.5  # a tone, the worst case, is stable up to about 1


@dataclass(eq=False, repr=False, kw_only=True)
class FilteredXLMS(Normalised):
    """Normalised LMS whose output reaches the error through a secondary path, from loudspeaker to microphone.

    `d` is the noise at the microphone, `estimate` the sound that cancels it there, and `error` what is left.
    The loudspeaker plays minus the input filtered by `weights`.

    Args:
        secondary_path: The impulse response of that path.
        model: What the filter believes it to be, within 90 degrees of phase. By default, the truth.
        mu: The step. By default it is as large as the path's delay allows.
    """

    secondary_path: ArrayLike = (1.0,)
    model: ArrayLike | None = None
    mu: float | None = None  # type: ignore[assignment]

    name = "filtered-x"
    _kernel = staticmethod(filtered_x.filtered_x)
    _one_sample = staticmethod(filtered_x.one_sample)
    _SIZES = ("taps", "secondary_path", "model")
    _RUNAWAY: ClassVar[float] = 100.0

    @property
    def _shape(self) -> Shape:
        return Shape(self.taps, max(self.taps, self._paths.shape[1]) - 1)

    def _configure(self) -> filtered_x.Parameters:
        true = _response("secondary_path", self.secondary_path)
        model = true if self.model is None else _response("model", self.model)
        length = max(len(true), len(model))
        self._paths = np.array([np.pad(path, (0, length - len(path))) for path in (true, model)])
        mu = default_step(model) if self.mu is None else self.mu
        return filtered_x.Parameters(self._shape, self._normalised(mu), length)

    def _allocate(self, layout: Layout) -> filtered_x.State:
        channels, length = layout.channels, self._paths.shape[1]
        paths = new_weights(channels, 2, length, layout.dtype)
        paths[..., :length] = self._paths[:, ::-1]
        filtered = new_lines(channels, layout.references, self.taps - 1, layout.dtype)
        return filtered_x.State(self._core(layout), filtered, new_lines(channels, 1, length - 1, layout.dtype), paths)

    def _memory(self, state: filtered_x.State) -> dict[str, Array]:
        drives = state.drives[..., : self._paths.shape[1] - 1]
        return super()._memory(state) | {"filtered": state.filtered[..., : self.taps - 1], "drives": drives}

    def _work(self, layout: Layout) -> int:
        length: int = self._paths.shape[1]
        return 2 * (self.taps + length) * layout.references

    @property
    def _can_diverge(self) -> bool:
        return True

    def _advice(self, x: Array) -> str:
        return ADVICE


def default_step(model: Array) -> float:
    """What the mean delay of the responses, along axis 0, allows."""
    energies = (model**2).reshape(len(model), -1).sum(axis=1)
    return float(_STEP_TIMES_DELAY / (1 + np.average(np.arange(len(model)), weights=energies)))


def _response(name: str, values: ArrayLike) -> Array:
    response = as_samples(name, values)
    require_usable(name, response)
    if response.ndim == 3:
        raise AdaptiveError(f"{name} holds several paths: use MultichannelFilteredXLMS.")
    if response.ndim != 1 or response.dtype.kind == "c" or not response.any() or len(response) > MAX_TAPS:
        raise AdaptiveError(f"{name} must be one real impulse response of up to {MAX_TAPS:,} taps, not all zero.")
    return response
