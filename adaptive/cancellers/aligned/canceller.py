"""The linear stage: subtracts from a microphone whatever a reference predicts of it.

far end -> aligner -> loudspeaker model -> two Kalman filters -> subtracted from the microphone
              ^-- delay estimator, drift tracker
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.jit import bind, inline, kernel
from ...compiler.runs import clear
from ...compiler.simd import Pointer, move, pointer
from ...dsp import fft
from ...dsp.clock_drift import new_clock, track_drift
from ...dsp.delay_estimator import DelayEstimator, new_delay_estimator, track_delay
from ...dsp.fractional_delay import REACH, FractionalDelay, new_fractional_delay, recall, remember
from ...dsp.partitioned import Spectra, Transform, error_spectrum, spectrum, to_spectrum
from ...kernels import kalman
from . import filter_pair
from .filter_pair import QUICK, STEADY, FilterPair, belief_of, dot, error_of, new_filter_pair
from .loudspeaker import Loudspeaker, bend, follow_level, learn_distortion, new_loudspeaker

_LEAD = 0.75  # blocks of the filter that are kept ahead of the strongest arrival
_SLACK = 2.0  # blocks by which that arrival may move later before the far end is aligned anew
_MOST = 0.8  # of a working filter's energy must survive that
_PROOF = 0.4  # the steady filter shows that there is an echo by leaving this share of the microphone's energy
_CONFIRMATIONS = 16  # searches that find the same delay: about half a second
_LAPSE = 375  # blocks, about 3 s, after which fewer than that are forgotten
_PROOF_KEPT = 0.99  # each block, of the energies that show it

# What the stage tells of each block, for a suppressor: rows of bins, and then a row that starts with numbers.
STEADY_DOUBT, QUICK_DOUBT, NUMBERS = range(3)  # the error power that each filter expects of its own uncertainty
# The delay is -1 until found, and `filter_pair.tell_health` fills the rest.
DELAY, CLARITY, HAS_ECHO, IS_PROVEN, HEALTH = range(5)

PROGRESS = np.dtype(
    [
        ("blocks", "i8"),
        ("delay", "f8"),  # samples by which the aligner holds the far end back
        ("longest", "i8"),  # that it can
        ("has_echo", "?"),
        ("is_proven", "?"),  # beyond what chance could do for a moment
        ("confirmations", "i8"),  # of the delay
        ("confirmed", "i8"),  # the block of the last
        ("distorts", "?"),
        ("may_be_short", "?"),
        ("mic", "f8"),  # lasting energies
        ("error", "f8"),
    ]
)


class PathModel(NamedTuple):
    """How to model the way from the reference to the microphone."""

    seconds: float = 0.256  # of response after the delay
    longest_delay: float = 0.55  # seconds
    steady_change: float = 0.001  # share of the path that the steady filter expects to change in a second
    quick_change: float = 0.5  # and the quick one
    distorts: bool = True  # whether there is a loudspeaker in it
    may_be_short: bool = True  # as a telephone line's is. Looking out for that costs a room's faint end some depth


class State(NamedTuple):
    estimator: DelayEstimator
    aligner: FractionalDelay
    clock: Array
    speaker: Loudspeaker
    pair: FilterPair
    inputs: Array  # [references, partitions, 2, bins]: a ring
    progress: Array
    plan: Array
    frames: Array  # [2, 2 * block]: scratch
    scratch: Array  # [2, 2, bins]


class AlignedCanceller:
    """Cancels references from one microphone, in whole blocks of float32 and without delay."""

    def __init__(self, rate: float, block: int, references: int, path: PathModel) -> None:
        self.rate, self.block, self.bins = rate, block, fft.padded_bins(2 * block, np.float32)
        partitions, longest = max(1, round(path.seconds * rate / block)), int(path.longest_delay * rate)
        progress = np.zeros(1, PROGRESS)
        progress["longest"], progress["distorts"] = longest, path.distorts
        progress["may_be_short"] = path.may_be_short
        changes = np.array([path.steady_change, path.quick_change]) * block / rate
        self._state = State(
            new_delay_estimator(rate, block, longest),
            new_fractional_delay(references, block, longest + partitions * block),
            new_clock(block),
            new_loudspeaker(references, partitions, self.bins),
            new_filter_pair(references, partitions, block, self.bins, changes),
            aligned_zeros((references, partitions, 2, self.bins), np.float32),
            progress,
            fft.new_plans(1, 2 * block, np.float32),
            aligned_zeros((2, 2 * block), np.float32),
            aligned_zeros((2, 2, self.bins), np.float32),
        )
        row = np.empty(0, np.float32)
        self._cancel = bind(_cancel, self._state, row, row[None], row, row[None, None])

    def process(self, mic: Array, far: Array, out: Array) -> Array:
        """Fill out[frames] from contiguous mic[frames] and far[references, frames]. Returns [blocks, 3, bins]."""
        report = np.empty((len(mic) // self.block, NUMBERS + 1, self.bins), np.float32)
        self._cancel(self._state, mic, far, out, report)
        return report

    @property
    def delay(self) -> float | None:
        """Seconds from the reference to its strongest arrival, once that is clear."""
        samples = int(self._state.estimator.finding["delay"][0])
        return None if samples < 0 else samples / self.rate

    @property
    def drift(self) -> float:
        """Seconds by which the delay grows in a second."""
        return float(self._state.clock["slip"][0]) / self.block


@kernel
def _cancel(state: State, mics: Array, far: Array, out: Array, report: Array) -> None:
    mode = flush_denormals()
    progress, pair, block = state.progress[0], state.pair, state.frames.shape[1] // 2
    references, partitions, _, bins = state.inputs.shape
    transform = Transform(pointer(state.plan, 0), pointer(state.frames, 0), block, bins)
    samples, scratch = pointer(state.frames, 2 * block), pointer(state.scratch, 0)
    steady, error = belief_of(pair, STEADY), error_of(pair, STEADY)
    for index in range(len(report)):
        mic, blocks = pointer(mics, index * block), progress.blocks
        inputs = Spectra(pointer(state.inputs, 0), references, partitions, partitions, -blocks % partitions, bins)
        remember(state.aligner, pointer(far, index * block), far.shape[1], block)
        _mix(state.aligner, transform, samples, scratch)
        if track_delay(state.estimator, transform, scratch, mic, pointer(scratch, 2 * bins)):
            progress.confirmations, progress.confirmed = progress.confirmations + 1, blocks
            _realign(state, transform, inputs, samples)
        heard = _play(state.aligner, state.speaker, progress, transform, inputs, samples)

        filter_pair.measure(pair, transform, inputs, mic, heard)
        _seek_proof(progress, pair.score[0], state.estimator.finding[0])
        filter_pair.subtract(pair, mic, progress.has_echo, pointer(out, index * block))

        if progress.has_echo and progress.distorts:
            learn_distortion(state.speaker, transform, steady.weights, blocks, error, steady.rows)
        if progress.delay >= REACH:
            error_spectrum(transform, mic, scratch)
            delay = progress.delay + track_drift(state.clock[0], block, bins, scratch, error, steady.rows)
            progress.delay = delay if REACH <= delay <= progress.longest else progress.delay
        filter_pair.adapt(pair, transform, inputs, blocks, progress.may_be_short, scratch)
        _report(pair, progress, state.estimator.finding[0], pointer(report, index * (NUMBERS + 1) * bins), bins)
        progress.blocks += 1
    restore_denormals(mode)


@inline
def _play(
    aligner: FractionalDelay,
    speaker: Loudspeaker,
    progress: Any,
    transform: Transform,
    inputs: Spectra,
    samples: Pointer,
) -> float:
    """Put into the ring the newest X of each reference, as the loudspeaker plays it. Returns the block's energy."""
    block, heard = transform.block, 0.0
    for reference in range(inputs.references):
        newest = spectrum(inputs, reference, 0)
        recall(aligner, reference, progress.delay, block, samples)
        to_spectrum(transform, samples, newest)
        heard += dot(pointer(samples, block), pointer(samples, block), block)
        if progress.distorts:
            bend(speaker, transform, reference, progress.blocks, samples, newest)
    follow_level(speaker, heard / (block * inputs.references))
    return heard


@inline
def _mix(aligner: FractionalDelay, transform: Transform, samples: Pointer, out: Pointer) -> None:
    """X of the sum of the references, undelayed. Their weights differ, so that a pair in antiphase is still heard."""
    clear(transform.frame, 2 * transform.block)
    for reference in range(len(aligner.history)):
        recall(aligner, reference, 0.0, transform.block, samples)
        weight = np.float32(0.75 if reference % 2 else 1)
        for i in range(2 * transform.block):
            transform.frame[i] += weight * samples[i]
    to_spectrum(transform, transform.frame, out)


@inline
def _realign(state: State, transform: Transform, inputs: Spectra, samples: Pointer) -> None:
    """Bring the strongest arrival to the front of the filters, unless it is near there."""
    progress, block, arrival = state.progress[0], transform.block, state.estimator.finding[0].delay
    if progress.delay > 0 and _LEAD * block / 2 <= arrival - progress.delay <= (_LEAD + _SLACK) * block:
        return
    wanted = min(arrival - int(_LEAD * block), progress.longest)
    wanted = wanted if wanted >= REACH else 0
    step = wanted - int(progress.delay)
    kept = filter_pair.share_within(state.pair, step // block, step // block + inputs.partitions)
    # A filter that works is not cut short for a loud reflection, or for music that repeats itself.
    if abs(step) < REACH or (progress.error < _PROOF * progress.mic and kept < _MOST):
        return
    filter_pair.shift(state.pair, transform, step, progress.delay == 0)
    progress.delay = progress.delay + step if wanted else 0.0
    for reference in range(inputs.references):
        for age in range(1, inputs.partitions):
            recall(state.aligner, reference, progress.delay + age * block, block, samples)
            to_spectrum(transform, samples, spectrum(inputs, reference, age))


@inline
def _seek_proof(progress: Any, score: Any, finding: Any) -> None:
    """Nothing is subtracted until a clear delay, or a filter that works, shows that there is an echo."""
    progress.mic = _PROOF_KEPT * progress.mic + score.block_mic
    progress.error = _PROOF_KEPT * progress.error + score.block_error
    works = progress.error < _PROOF * progress.mic
    progress.is_proven |= works or progress.confirmations >= _CONFIRMATIONS
    if not progress.is_proven and progress.blocks > progress.confirmed + _LAPSE:
        finding.delay, progress.confirmations = -1, 0  # it was chance
    progress.has_echo = progress.is_proven or finding.delay >= 0


@inline
def _report(pair: FilterPair, progress: Any, finding: Any, report: Pointer, bins: int) -> None:
    move(pointer(report, STEADY_DOUBT * bins), kalman.expected_error(belief_of(pair, STEADY)), bins)
    move(pointer(report, QUICK_DOUBT * bins), kalman.expected_error(belief_of(pair, QUICK)), bins)
    numbers = pointer(report, NUMBERS * bins)
    numbers[DELAY], numbers[CLARITY] = finding.delay, finding.clarity
    numbers[HAS_ECHO], numbers[IS_PROVEN] = progress.has_echo, progress.is_proven
    filter_pair.tell_health(pair, pointer(numbers, HEALTH))
