"""Active noise control with several loudspeakers and error microphones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..compiler.jit import bind
from ..errors import AdaptiveError, DivergenceError, require_count, require_number
from ..kernels import step_size
from ..kernels.delay_line import CHUNK, new_lines, new_weights
from ..kernels.multichannel_filtered_x import ADAPT, FREEZE, LOOK, Parameters, State, control
from ..kernels.signals import Signals
from ..kernels.step_size import Step
from ..kernels.transversal import Core, Shape
from ..samples import MAX_MAGNITUDE, as_columns, as_samples, require_equal_lengths, require_real, require_usable
from .algorithm import MAX_TAPS, Ranges
from .base import Result
from .filtered_x import ADVICE, default_step
from .layout import Layout, time_last
from .standalone import Standalone
from .stream import MAX_WEIGHTS
from .transversal import RANGES

_WORK_PER_TURN = 2**30  # multiply-adds between two returns to Python, so that Ctrl-C is heard


@dataclass(eq=False, repr=False, kw_only=True)
class MultichannelFilteredXLMS(Standalone[tuple[State, Signals, Array]]):
    """Filtered-x LMS that minimises the sum of the powers at the microphones. Signals are real.

    `process` simulates the room. `predict` and `adapt` control a real one, for which `model` is enough.

    Args:
        taps: The length of the filter from each reference to each loudspeaker.
        secondary_path: The impulse responses from the loudspeakers: [samples, microphones, loudspeakers].
        model: What the filter believes them to be. Either stands in for the other.
        mu: The step. By default it is as large as the paths' delay allows.
        eps: Gives the textbook recursion, whose step is mu / (|v|^2 + eps).
    """

    secondary_path: ArrayLike | None = None
    model: ArrayLike | None = None
    mu: float | None = None
    eps: float | None = None

    name = "multichannel-filtered-x"
    latency = 0
    _SIZES = ("taps", "secondary_path", "model")

    def process(self, x: ArrayLike, d: ArrayLike, *, adapt: bool = True) -> Result:
        """Simulate the next samples. `estimate` is the sound that cancels d, and `error` what is left.

        Args:
            x: The references: x[n] or x[n, references].
            d: The noise at the microphones: d[n, microphones].
            adapt: False freezes the weights for this call.

        Raises:
            AdaptiveError: The signals cannot be used, or the filter diverged. It is as it was.
        """
        references, primary = _real("x", x), _real("d", d)
        require_equal_lengths(x=references, d=primary)
        self._require_microphones("d", as_columns(primary).shape[1])
        with self._whole_or_nothing():
            dtype = self._ready(references.shape[1:], np.result_type(references, primary)).dtype
            noise = time_last(primary, dtype)
            signals = Signals(time_last(references, dtype)[None], noise, *np.empty((2, *noise.shape), dtype))
            levels = self._state[0].core.levels
            earlier = np.sqrt(max(levels["lasting"]["primary"][0], levels["sums"]["primary"][0]))
            turn = max(1, _WORK_PER_TURN // (self._state[0].filtered[..., 0].size * (self.taps + len(self._paths[0]))))
            for start in range(0, len(primary), turn):
                self._run(signals, start, min(start + turn, len(primary)), ADAPT if adapt else FREEZE)
            self._require_below(signals.e, self._RUNAWAY * max(earlier, abs(noise).max(initial=0)) if adapt else np.inf)
        return Result(signals.y.T.reshape(primary.shape), signals.e.T.reshape(primary.shape))

    def predict(self, x: ArrayLike) -> Array:
        """Take in one sample of each reference, and return one for each loudspeaker, which must play minus it."""
        references = _real("x", x)
        with self._lock:
            self._ready(np.shape(x), references.dtype)
            state, sample, waiting = self._state
            sample.x[0, :, 0] = references
            self._run(sample, 0, 1, LOOK)
            drives: Array = state.drives[0, :, self._parameters.path_taps - 1].copy()
            self._require_below(drives, MAX_MAGNITUDE)
            waiting[0] = 1
        return drives

    def adapt(self, *, error: ArrayLike) -> None:
        """Learn from what each microphone heard at the sample last given to `predict`."""
        heard = _real("error", error)
        self._require_microphones("error", heard.size)
        with self._lock:
            if self._layout is None or not self._state[2][0]:
                raise AdaptiveError("There is no estimate to learn from: call predict before each adapt.")
            _, sample, waiting = self._state
            sample.d[:, 0], waiting[0] = sample.y[:, 0] + heard.ravel(), 0
            self._run(sample, 0, 1, ADAPT)

    @property
    def weights(self) -> Array:
        """[taps, loudspeakers], or [taps, loudspeakers, references]. weights[k] multiplies x[n - k]."""
        with self._lock:
            shape = (self.taps, self._paths[0].shape[2])
            if self._layout is None:
                return np.zeros(shape)
            weights: Array = self._memory(self._state)["weights"].T.reshape(shape + self._layout.reference_axis)
            return weights.copy()

    def _ready(self, reference_axis: tuple[int, ...], dtype: np.dtype[Any]) -> Layout:
        """Begin the stream, or let a sample that was predicted and not adapted to go through."""
        layout = Layout((), reference_axis, dtype)
        if self._layout is None:
            self._begin(layout)
            return layout
        if layout.references != self._layout.references:
            raise AdaptiveError(
                f"This filter runs {self._layout.references} reference(s), not {layout.references}: reset it."
            )
        _, sample, waiting = self._state
        if waiting[0]:
            waiting[0] = 0
            self._run(sample, 0, 1, FREEZE)
        return self._layout

    def _run(self, signals: Signals, start: int, stop: int, verb: int) -> None:
        self._control(signals, start, stop, self._state[0], self._parameters, verb)

    def _begin(self, layout: Layout, memory: dict[str, Array] | None = None) -> None:
        super()._begin(layout, memory)
        self._control = bind(control, self._state[1], 0, 0, self._state[0], self._parameters, ADAPT)

    def _require_microphones(self, name: str, count: int) -> None:
        if count != (microphones := self._paths[0].shape[1]):
            raise AdaptiveError(f"{name} has {count} channel(s), but the paths lead to {microphones} microphone(s).")

    def _require_below(self, values: Array, limit: float) -> None:
        if not abs(values).max(initial=0) <= limit:
            raise DivergenceError(f"{self!r} diverged: {ADVICE}.")

    def _configure(self) -> Parameters:
        given = {name: getattr(self, name) for name in ("secondary_path", "model") if getattr(self, name) is not None}
        paths = [_responses(name, values) for name, values in given.items()]
        if not paths or paths[0].shape[1:] != paths[-1].shape[1:]:
            raise AdaptiveError("Give secondary_path or model, or both with as many microphones and loudspeakers.")
        length = max(map(len, paths))
        self._paths = [np.pad(path, ((0, length - len(path)), (0, 0), (0, 0))) for path in (paths[0], paths[-1])]
        mu = require_number("mu", default_step(paths[-1]) if self.mu is None else self.mu, below=2)
        step = Step(step_size.LEVELLED, mu)
        if self.eps is not None:
            step = Step(step_size.NORMALISED, mu, require_number("eps", self.eps))
        return Parameters(Shape(self.taps, max(self.taps, length) - 1), step, length)

    def _allocate(self, layout: Layout) -> tuple[State, Signals, Array]:
        """The kernel's state, the sample between `predict` and `adapt`, and whether one waits there."""
        (length, microphones, loudspeakers), references, dtype = self._paths[0].shape, layout.references, layout.dtype
        rows = loudspeakers * references
        require_count("microphones x loudspeakers x references", microphones * rows, MAX_WEIGHTS // (self.taps + CHUNK))
        if dtype.kind == "c":
            raise AdaptiveError("The signals must be real.")
        weights, lines = (
            new_weights(1, rows, self.taps, dtype),
            new_lines(1, references, self._parameters.shape.reach, dtype),
        )
        core = Core(weights, lines, np.zeros(1, step_size.LEVELS), np.zeros((1, 2, *weights.shape[1:]), dtype))
        paths = [new_weights(microphones, loudspeakers, length, dtype) for _ in self._paths]
        for padded, path in zip(paths, self._paths, strict=True):
            padded[..., :length] = np.moveaxis(path[::-1], 0, -1)
        filtered, drives = (
            new_lines(microphones, rows, self.taps - 1, dtype),
            new_lines(1, loudspeakers, length - 1, dtype),
        )
        sample = Signals(np.zeros((1, references, 1), dtype), *np.zeros((3, microphones, 1), dtype))
        return State(core, filtered, drives, *paths), sample, np.zeros(1, np.int64)

    def _memory(self, state: tuple[State, Signals, Array]) -> dict[str, Array]:
        (core, filtered, drives, _, _), sample, waiting = state
        return {
            "weights": core.weights[0, :, self.taps - 1 :: -1],
            "delay_line": core.lines[0, :, : self._parameters.shape.reach],
            "levels": core.levels,
            "trail": core.trail[..., : self.taps],
            "filtered": filtered[..., : self.taps - 1],
            "drives": drives[0, :, : self._parameters.path_taps - 1],
            "waiting": waiting,
            "waiting_x": sample.x,
            "waiting_y": sample.y,
        }

    def _ranges(self) -> Ranges:
        return RANGES


def _real(name: str, values: ArrayLike) -> Array:
    signal = as_samples(name, values)
    require_real(name, signal)
    require_usable(name, signal)
    return signal


def _responses(name: str, values: ArrayLike) -> Array:
    responses = as_samples(name, values)
    require_usable(name, responses)
    if responses.ndim != 3 or responses.dtype.kind == "c" or not responses.any() or len(responses) > MAX_TAPS:
        raise AdaptiveError(f"{name} must be real, not all zero, and shaped [samples, microphones, loudspeakers].")
    return responses
