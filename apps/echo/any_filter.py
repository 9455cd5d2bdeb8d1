"""The linear stage around any filter of the library, as Widrow drew the echo canceller:

    far end -> alignment -> adaptive filter -> guard -> subtracted from the microphone -> suppressor

Drift shows only against a model of the path that holds still, and a filter that adapts at every sample does not.
So the alignment keeps a model of the first arrivals for its timing. That model's estimate is never subtracted.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive import Filter
from adaptive.cancellers.aligned.alignment import PathModel
from adaptive.cancellers.aligned.canceller import AlignedCanceller, subtract_echo
from adaptive.cancellers.aligned.report import Report
from adaptive.cancellers.guard import Guard, new_guard
from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.runs import clear
from adaptive.compiler.simd import Pointer, pointer
from adaptive.errors import AdaptiveError

from .emphasis import SPEECH, Emphasis, emphasise, new_emphasis, observe, restore
from .residual import ResidualEstimator, estimate_residual, new_residual_estimator

_TIMING_SECONDS = 0.064  # of the path
_REVIEW = 64  # blocks, about half a second
_WORSE = 1.25  # times the microphone's energy: an error that no near talker gives by chance


class FilterCanceller:
    """Cancels references from all the microphones with one filter, in whole blocks of float32 and without delay."""

    def __init__(
        self, filter: Filter[Any], rate: float, block: int, channels: int, references: int, path: PathModel
    ) -> None:
        timing = path._replace(seconds=min(_TIMING_SECONDS, filter.taps / rate), distorts=False, may_be_short=False)
        emphasis = SPEECH if len(filter.weights) == filter.taps else 0.0  # a nonlinear path does not commute with it
        self.filter, self.adapts = filter, True
        self._period, self._elapsed, self._excess = _REVIEW * block, 0, 0.0
        self.channels = [_Channel(rate, block, references, timing, emphasis) for _ in range(channels)]

    def process(self, mics: Array, far: Array, out: Array) -> list[Report]:
        """Fill out[channels, frames] from contiguous mics[channels, frames] and far[references, frames]."""
        x, d = np.empty((len(mics), *far.shape), np.float32), np.empty_like(mics)
        reports = [channel.align(mics[n], far, x[n], d[n]) for n, channel in enumerate(self.channels)]
        y = self._estimate(x, d)
        for n, channel in enumerate(self.channels):
            channel.subtract(mics[n], y[n], out[n], reports[n])
        return reports

    def _estimate(self, x: Array, d: Array) -> Array:
        """Run the filter. As in SpeexDSP, one that does worse than none starts afresh: its path has moved."""
        y, start = np.empty_like(d), 0
        while start < d.shape[1]:
            part = slice(start, min(start + self._period - self._elapsed, d.shape[1]))
            # The filter sees no axis of length one, so that its weights have the shape that a user expects.
            reference, primary = x[..., part].transpose(2, 0, 1).squeeze(), d[:, part].T.squeeze()
            result = self.filter.process(reference, primary, adapt=self.adapts)
            if np.iscomplexobj(result.estimate):
                raise AdaptiveError(
                    f"{self.filter!r} has complex weights, but an echo path is real: use a fresh filter."
                )
            y[:, part], start = result.estimate.T, part.stop
            self._excess += np.vdot(result.error, result.error) - _WORSE * np.vdot(primary, primary)
            self._elapsed += len(primary)
            if self._elapsed == self._period:
                if self.adapts and self._excess > 0:
                    self.filter.reset()
                self._elapsed, self._excess = 0, 0.0
        return y


class _State(NamedTuple):
    emphasis: Emphasis
    guard: Guard
    residual: ResidualEstimator
    centred: Array  # [block]: scratch


class _Channel:
    def __init__(self, rate: float, block: int, references: int, timing: PathModel, emphasis: float) -> None:
        self._timing = AlignedCanceller(rate, block, references, timing)
        self.aligner = self._timing.aligner
        self._state = _State(
            new_emphasis(references, emphasis),
            new_guard(round(timing.guard_memory * rate)),
            new_residual_estimator(block),
            aligned_zeros(block, np.float32),
        )
        self._coefficients = row = np.empty(0, np.float32)
        self._prepare = bind(_prepare, self._state, row, self.aligner.begin(0), row, row[None], row)
        self._subtract = bind(_subtract, self._state, row, self.aligner.begin(0), row, row, row)

    def align(self, mic: Array, far: Array, x: Array, d: Array) -> Report:
        """Fill in the filter's reference and primary."""
        report = self._timing.process(mic, far, d)
        self._coefficients = np.empty(len(report.status), np.float32)
        self._prepare(self._state, mic, report, self._coefficients, x, d)
        return report

    def subtract(self, mic: Array, y: Array, out: Array, report: Report) -> None:
        """Subtract the filter's estimate through the guard, and make the report tell of that filter."""
        self._subtract(self._state, mic, report, self._coefficients, y, out)


@kernel
def _prepare(state: _State, mic: Array, report: Report, coefficients: Array, x: Array, d: Array) -> None:
    mode, block, references = flush_denormals(), len(state.centred), len(x)
    for index in range(len(report.status)):
        start, status, a = index * block, report.status[index], 0.0
        for reference in range(references):
            aligned = pointer(report.aligned, reference * len(d) + start)
            if not status.has_echo:  # the far end is not yet in place, and the filter would learn what it must unlearn
                clear(aligned, block)
            a = observe(state.emphasis, aligned, block)
            emphasise(state.emphasis, reference, a, aligned, block, pointer(x, reference * len(d) + start))
        emphasise(state.emphasis, references, a, _centred(state, pointer(mic, start), status), block, pointer(d, start))
        coefficients[index] = a
    restore_denormals(mode)


@kernel
def _subtract(state: _State, mics: Array, report: Report, coefficients: Array, y: Array, out: Array) -> None:
    mode, block = flush_denormals(), len(state.centred)
    for index in range(len(report.status)):
        mic, estimate, status = pointer(mics, index * block), pointer(y, index * block), report.status[index]
        centred, residual = _centred(state, mic, status), pointer(report.residual, index * 2 * report.residual.shape[2])
        restore(state.emphasis, coefficients[index], estimate, block)
        subtract_echo(state.guard, centred, mic, estimate, pointer(out, index * block), block, status)
        estimate_residual(state.residual, centred, estimate, residual, status)
    restore_denormals(mode)


@inline
def _centred(state: _State, mic: Pointer, status: Any) -> Pointer:
    for i in range(len(state.centred)):
        state.centred[i] = mic[i] - status.offset
    return pointer(state.centred, 0)
