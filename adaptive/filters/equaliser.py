"""A receiver's equaliser: from distorted samples to decisions."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.jit import bind
from ..dsp.correlate import OVERREAD, PADDING
from ..dsp.preamble import MAX_LATENESS, fit_preamble
from ..errors import AdaptiveError, require_count, require_number
from ..kernels import equaliser
from ..kernels.equaliser import CELLS, MEMORY, OPEN, UNKNOWN, Slicer
from ..samples import MAX_POWER, as_samples, require_usable
from .algorithm import Ranges
from .layout import Layout
from .standalone import Standalone

MAX_WEIGHTS = 512
MAX_POINTS = 4096
MAX_DELAY = 2**16
_PREAMBLE = 512, 12  # the symbols from which the delay is found: at least so many, and so many for each weight
_CHECKED = 64  # training symbols: enough to show bits, indices or another scale
_TURN = 4096  # symbols between two returns to Python, so that Ctrl-C is heard
_LAYOUT = Layout((), (), np.dtype(complex))
_NOTHING = np.empty(0, complex)


@dataclass(slots=True)
class Equalised:
    """What a call to `Equaliser.process` gives: one entry for each symbol, `delay` symbols late."""

    estimate: Array  # the equaliser's output, with the carrier taken out
    decisions: Array  # the nearest points of the constellation
    indices: Array  # their places in it
    delay: int


class _State(NamedTuple):
    kernel: equaliser.State
    queues: dict[str, Array]  # whose lengths vary. They are replaced, never changed


@dataclass(eq=False, repr=False, kw_only=True)
class Equaliser(Standalone[_State]):
    """Undoes a channel's intersymbol interference, gain and carrier offset, and decides the symbols.

    It learns from training symbols and then from its own decisions. Without training it starts blind.

    Args:
        taps: The received samples that it weighs.
        constellation: The points that may be sent, real or complex.
        samples_per_symbol: More than 1 makes it fractionally spaced.
        feedback: The past decisions that it weighs.
        delay: The symbols by which decisions lag. By default it finds the best from the training.
        mu: The normalised step with which it follows the channel, once it has settled.
        carrier_bandwidth: The gain of the loop that follows the carrier's phase, in each symbol. 0 turns it off.
    """

    constellation: ArrayLike
    samples_per_symbol: int = 1
    feedback: int = 0
    delay: int | None = None
    mu: float = 0.05
    carrier_bandwidth: float = 0.02

    name = "equaliser"
    _SIZES = ("taps", "constellation", "samples_per_symbol", "feedback", "delay")

    def process(self, received: ArrayLike, training: ArrayLike | None = None) -> Equalised:
        """Equalise the next samples of the stream.

        Args:
            received: The samples, at any level.
            training: The symbols that were sent from the start of this call on. They may outlast it.

        Raises:
            AdaptiveError: The signals cannot be used. The equaliser is as it was.
        """
        samples, symbols = _row("received", received), _row("training", () if training is None else training)
        known, slicer = symbols.astype(complex) / self._scale, self._parameters.slicer
        if (strays := abs(known[:_CHECKED, None] - slicer.points).min(axis=1) > slicer.margin / 2).any():
            raise AdaptiveError(
                f"training[{strays.argmax()}] is no point of the constellation: give the symbols as sent."
            )
        with self._whole_or_nothing():
            y, indices = self._process(samples, known)
            y *= self._scale
            dtype = np.result_type(samples, np.complex64 if self._points.dtype.kind == "c" else np.float32)
            estimate = (y if dtype.kind == "c" else y.real).astype(dtype, copy=False)
            return Equalised(estimate, self._points.take(indices), indices, self.latency)

    @property
    def latency(self) -> int:
        """The decision delay, in symbols. Without training it is only that of the equaliser's own middle tap."""
        return int(self._reading("delay"))

    @property
    def locked(self) -> bool:
        """Whether the eye is open: the errors are small enough for the decisions to be trusted."""
        return bool(self._reading("locked"))

    @property
    def carrier_offset(self) -> float:
        """In cycles a symbol."""
        return float(self._reading("frequency") / (2 * np.pi))

    @property
    def weights(self) -> Array:
        """weights[k] multiplies the received sample k before the newest, once the carrier is taken out."""
        with self._lock:
            forward: Array = self._current().forward[self.taps - 1 :: -1] * self._scale
            return forward

    @property
    def feedback_weights(self) -> Array:
        """feedback_weights[k] multiplies the decision k + 1 symbols back, and is added."""
        with self._lock:
            return self._current().feedback.copy()

    def _current(self) -> equaliser.State:
        return (self._allocate(_LAYOUT) if self._layout is None else self._state).kernel

    def _reading(self, field: str) -> Any:
        with self._lock:
            return self._current().progress[field][0]

    def _process(self, samples: Array, symbols: Array) -> tuple[Array, Array]:
        """Until the preamble is whole, each call runs all of it anew. So what follows does not depend on the cuts."""
        if self._layout is None:
            self._begin(_LAYOUT)
        queues, spacing = self._state.queues, self.samples_per_symbol
        if not len(queues["preamble"]):
            if not len(symbols) or self._state.kernel.progress["taught"][0]:
                queues["known"] = _placed(queues["known"], symbols, self.latency)
                return self._run(samples)
            queues["held"] = queues["line"]
        done = self._symbols_in(len(queues["held"]))
        line, known = np.r_[queues["held"], samples], _placed(queues["preamble"], symbols, done)
        length = max(_PREAMBLE[0], _PREAMBLE[1] * (self.taps + self.feedback))
        preamble = known[: (np.r_[known[:length], UNKNOWN] == UNKNOWN).argmax()]
        needed = len(preamble) + max(MAX_LATENESS + self.taps, self.delay or 0)
        self._train(line[: needed * spacing + self.taps - spacing], preamble)
        queues = self._state.queues
        queues["known"], queues["line"] = _placed(_NOTHING, known, self.latency), _NOTHING
        y, indices = self._run(line)
        if len(y) < needed:
            queues["held"], queues["preamble"] = line, known
        return y[done:], indices[done:]

    def _train(self, line: Array, symbols: Array) -> None:
        """Start afresh, from the least-squares fit to these symbols."""
        self._begin(_LAYOUT)
        if not line[self.taps - 1 :].any() or len(line) < self.taps:
            return
        state, taps, spacing = self._state.kernel, self.taps, self.samples_per_symbol
        turns = self.carrier_bandwidth > 0 and bool(line.imag.any())
        fit = fit_preamble(
            sliding_window_view(line, taps)[::spacing], symbols, spacing, self.feedback, self.delay, turns
        )
        state.forward[:taps], state.feedback[:] = np.split(fit.weights, [taps])
        state.inverse[:, : len(fit.inverse)] = (fit.inverse + fit.inverse.conj().T) / 2
        progress, limit = state.progress[0], OPEN * self._parameters.slicer.margin**2
        progress["delay"], progress["frequency"], progress["power"] = fit.delay, fit.frequency, np.mean(abs(line) ** 2)
        progress["error"], progress["locked"] = min(fit.error, 2 * limit), fit.error < limit
        progress["fitted"], progress["unsettled"] = fit.delay + len(symbols), MEMORY * len(fit.weights)
        progress["grip"] = 0.25 if fit.frequency else 0.0  # a loop that has nothing to follow could only slip

    def _run(self, samples: Array) -> tuple[Array, Array]:
        (state, queues), spacing = self._state, self.samples_per_symbol
        count = self._symbols_in(len(queues["line"]) + len(samples))
        y, indices = np.empty(count, complex), np.empty(count, np.intp)
        run = bind(equaliser.equalise, _NOTHING, _NOTHING, y, indices, state, self._parameters)
        for start in range(0, max(count, 1), _TURN):
            kept, stop = queues["line"], min(start + _TURN, count)
            taken = len(samples) if stop == count else (stop - start - 1) * spacing + self.taps - len(kept)
            line = np.concatenate([kept, samples[:taken], np.zeros(OVERREAD, complex)])
            run(line, queues["known"], y[start:stop], indices[start:stop], state, self._parameters)
            queues["line"], queues["known"] = (
                line[(stop - start) * spacing : -OVERREAD],
                queues["known"][stop - start :],
            )
            samples = samples[taken:]
        return y, indices

    def _symbols_in(self, samples: int) -> int:
        return max(0, (samples - self.taps) // self.samples_per_symbol + 1)

    def _configure(self) -> equaliser.Parameters:
        require_count("samples_per_symbol", self.samples_per_symbol, self.taps)
        require_count("feedback", self.feedback, MAX_WEIGHTS, least=0)
        require_count("taps + feedback", self.taps + self.feedback, MAX_WEIGHTS)
        if self.delay is not None:
            require_count("delay", self.delay, MAX_DELAY, least=0)
        self.constellation = self._points = _row("constellation", self.constellation).copy()
        if not 2 <= len(self._points) <= MAX_POINTS or len(set(self._points)) < len(self._points):
            raise AdaptiveError(f"constellation must list 2 to {MAX_POINTS:,} different points, each once.")
        self._scale = float(np.sqrt(np.mean(abs(self._points) ** 2)))
        mu, bandwidth = require_number("mu", self.mu, most=1), self.carrier_bandwidth
        slicer = _slicer((self._points.astype(complex) / self._scale).tobytes())
        spacing = int(self.samples_per_symbol)
        return equaliser.Parameters(
            slicer, self.taps, spacing, mu, require_number("carrier_bandwidth", bandwidth, most=0.5)
        )

    def _allocate(self, layout: Layout) -> _State:
        size, progress = self.taps + self.feedback, np.zeros(1, equaliser.PROGRESS)
        middle = self.taps // 2 // self.samples_per_symbol if self.delay is None else self.delay
        progress["carrier"], progress["grip"], progress["delay"] = 1, 1, middle
        progress["error"] = self._parameters.slicer.margin**2
        forward = aligned_zeros(round_up(self.taps, PADDING), complex)
        inverse, vectors = (aligned_zeros((rows, round_up(size, PADDING)), complex) for rows in (size, 2))
        feedback, symbols = np.zeros((2, self.feedback), complex)
        state = equaliser.State(forward, feedback, symbols, inverse, vectors, progress)
        line = np.zeros(self.taps - self.samples_per_symbol, complex)
        return _State(state, {"line": line} | dict.fromkeys(("known", "held", "preamble"), _NOTHING))

    def _memory(self, state: _State) -> dict[str, Array]:
        forward, feedback, symbols, inverse, _, progress = state.kernel
        weights = {"weights": forward[: self.taps], "feedback": feedback, "inverse": inverse[:, : len(inverse)]}
        return weights | {"symbols": symbols, "progress": progress} | state.queues

    def _recall(self, state: _State, memory: dict[str, Array]) -> None:
        state.queues.update({name: np.empty(len(memory[name]), complex) for name in state.queues})
        super()._recall(state, memory)
        if not self.taps - self.samples_per_symbol <= len(state.queues["line"]) < self.taps:
            raise AdaptiveError("The state's line does not fit the settings.")

    def _ranges(self) -> Ranges:
        return {"progress.delay": (0, MAX_DELAY), "progress.grip": (0, 1), "progress.power": (0, np.inf)}


def _row(name: str, values: ArrayLike) -> Array:
    row = as_samples(name, values)
    if row.ndim != 1:
        raise AdaptiveError(f"{name} must have one axis, not the shape {row.shape}: give I and Q as I + 1j * Q.")
    if not np.vdot(row, row).real < MAX_POWER:
        require_usable(name, row)
    return row


def _placed(known: Array, symbols: Array, start: int) -> Array:
    """`known`, with these symbols from `start` on, and UNKNOWN in any gap."""
    if not len(symbols):
        return known
    result: Array = np.r_[known, np.full(max(0, start + len(symbols) - len(known)), UNKNOWN, complex)]
    result[start : start + len(symbols)] = symbols
    return result


@functools.lru_cache(maxsize=16)
def _slicer(constellation: bytes) -> Slicer:
    points = np.frombuffer(constellation, complex).copy()
    margin = min(abs(points[:i] - points[i]).min() for i in range(1, len(points))) / 2
    cells_per_unit = CELLS / 2 / (abs(points.view(float)).max() + margin)
    middles = (np.arange(CELLS) + (1 - CELLS) / 2) / cells_per_unit
    table = np.array([abs(across + 1j * middles[:, None] - points).argmin(axis=1) for across in middles], np.int16)
    order = next((order for order in (1, 2, 4, 8, 16) if abs(np.mean(points**order)) > 0.1), 0)
    moment = 1 / (order * np.mean(points**order)) if order else 0
    return Slicer(
        points, table, float(cells_per_unit), float(margin), 1 / float(abs(points).mean()), order, complex(moment)
    )
