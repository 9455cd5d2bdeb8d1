"""The linear stage: subtracts from a microphone whatever a reference predicts of it.

far end -> aligner -> loudspeaker model -> two Kalman filters -> subtracted from the microphone
              ^-- delay estimator, drift tracker
"""

from typing import NamedTuple

import numpy as np

from adaptive.kernels import fft, kalman
from adaptive.kernels.arrays import Array, aligned_zeros
from adaptive.kernels.denormals import flush_denormals, restore_denormals
from adaptive.kernels.jit import bind, inline, kernel, subroutine
from adaptive.kernels.partitioned import Spectra, Transform, clear, error_spectrum, spectrum, to_spectrum
from adaptive.kernels.simd import Pointer, move, pointer

from . import filter_pair
from .aligner import REACH, Aligner, new_aligner, recall, remember
from .delay import DelayEstimator, new_delay_estimator, track_delay
from .drift import new_clock, track_drift
from .filter_pair import QUICK, STEADY, FilterPair, belief_of, dot, error_of, new_filter_pair
from .loudspeaker import Loudspeaker, bend, follow_level, learn_distortion, new_loudspeaker

_LEAD = 0.75  # blocks of the filter that are kept ahead of the strongest arrival
_SLACK = 2.0  # blocks by which that arrival may move later before the far end is aligned anew
_PROOF = 0.4  # the steady filter shows that there is an echo by leaving this share of the microphone's energy
_PROOF_KEPT = 0.99  # each block, of the energies that show it

# What the stage tells of each block, for a suppressor: rows of bins, and then a row that starts with numbers.
STEADY_DOUBT, QUICK_DOUBT, NUMBERS = range(3)  # the error power that each filter expects of its own uncertainty
DELAY, CLARITY, HAS_ECHO, BLEND = range(4)

PROGRESS = np.dtype(
    [
        ("blocks", "i8"),
        ("delay", "f8"),  # samples by which the aligner holds the far end back
        ("longest", "i8"),  # that it can
        ("has_echo", "?"),
        ("distorts", "?"),
        ("mic", "f8"),  # lasting energies
        ("error", "f8"),
    ]
)


class Path(NamedTuple):
    """How to model the way from the reference to the microphone."""

    seconds: float = 0.256  # of response after the delay
    longest_delay: float = 0.55  # seconds
    steady_change: float = 0.0125  # share of the path that the steady filter expects to change in a second
    quick_change: float = 3.75  # and the quick one
    distorts: bool = True  # whether there is a loudspeaker in it


class State(NamedTuple):
    estimator: DelayEstimator
    aligner: Aligner
    clock: Array
    speaker: Loudspeaker
    pair: FilterPair
    inputs: Array  # [references, partitions, 2, bins]: a ring
    progress: Array
    plan: Array
    frames: Array  # [2, 2 * block]: scratch
    scratch: Array  # [3, 2, bins]


class LinearStage:
    """Cancels references from one microphone, in whole blocks of float32 and without delay."""

    def __init__(self, rate: float, block: int, references: int, path: Path) -> None:
        self.rate, self.block, self.bins = rate, block, fft.padded_bins(2 * block, np.float32)
        partitions, longest = max(1, round(path.seconds * rate / block)), int(path.longest_delay * rate)
        progress = np.zeros(1, PROGRESS)
        progress["longest"], progress["distorts"] = longest, path.distorts
        changes = np.array([path.steady_change, path.quick_change]) * block / rate
        self._state = State(
            new_delay_estimator(rate, block, longest),
            new_aligner(references, block, longest + partitions * block),
            new_clock(block),
            new_loudspeaker(references, partitions, self.bins),
            new_filter_pair(references, partitions, block, self.bins, changes),
            aligned_zeros((references, partitions, 2, self.bins), np.float32),
            progress,
            fft.new_plans(1, 2 * block, np.float32),
            aligned_zeros((2, 2 * block), np.float32),
            aligned_zeros((3, 2, self.bins), np.float32),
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
def _cancel(state: State, mic: Array, far: Array, out: Array, report: Array) -> None:
    mode = flush_denormals()
    block, bins = state.frames.shape[1] // 2, state.scratch.shape[2]
    transform = Transform(pointer(state.plan, 0), pointer(state.frames, 0), block, bins)
    for index in range(len(report)):
        start = index * block
        remember(state.aligner, pointer(far, start), far.shape[1], block)
        _cancel_block(state, transform, pointer(mic, start), pointer(out, start))
        _report(state, pointer(report, index * (NUMBERS + 1) * bins), bins)
        state.progress[0].blocks += 1
    restore_denormals(mode)


@inline
def _cancel_block(state: State, transform: Transform, mic: Pointer, out: Pointer) -> None:
    progress, pair, block, bins = state.progress[0], state.pair, transform.block, transform.bins
    mic_spectrum, scratch = pointer(state.scratch, 0), pointer(state.scratch, 2 * bins)
    references, partitions, _, _ = state.inputs.shape
    inputs = Spectra(pointer(state.inputs, 0), references, partitions, partitions, -progress.blocks % partitions, bins)
    samples = pointer(state.frames, 2 * block)

    error_spectrum(transform, mic, mic_spectrum)
    _mix(state.aligner, transform, samples, scratch)
    if track_delay(state.estimator, transform, scratch, mic_spectrum, pointer(scratch, 2 * bins)):
        _realign(state, transform, inputs, samples)
    heard = 0.0
    for reference in range(references):
        _load(state.aligner, transform, inputs, reference, 0, progress.delay, samples)
        heard += dot(pointer(samples, block), pointer(samples, block), block)
        if progress.distorts:
            bend(state.speaker, transform, reference, progress.blocks, samples, spectrum(inputs, reference, 0))
    follow_level(state.speaker, heard / (block * references))

    filter_pair.measure(pair, transform, inputs, mic, heard)
    _seek_proof(state, mic, block)
    filter_pair.subtract(pair, mic, progress.has_echo, out)
    steady, error = belief_of(pair, STEADY), error_of(pair, STEADY)
    if progress.has_echo and progress.distorts:
        learn_distortion(state.speaker, transform, steady.weights, progress.blocks, error, steady.rows)
    if progress.delay >= REACH:
        step = track_drift(state.clock[0], block, bins, mic_spectrum, error, steady.rows)
        progress.delay = min(max(progress.delay + step, REACH), progress.longest)
    filter_pair.adapt(pair, transform, inputs, progress.blocks, scratch)


@inline
def _mix(aligner: Aligner, transform: Transform, samples: Pointer, out: Pointer) -> None:
    """X of the sum of the references, undelayed."""
    clear(transform.frame, 2 * transform.block)
    for reference in range(len(aligner.history)):
        recall(aligner, reference, 0.0, transform.block, samples)
        for i in range(2 * transform.block):
            transform.frame[i] += samples[i]
    to_spectrum(transform, transform.frame, out)


@subroutine
def _load(
    aligner: Aligner, transform: Transform, inputs: Spectra, reference: int, age: int, delay: float, samples: Pointer
) -> None:
    """Put into the ring the X of `age` blocks ago, and leave its samples in `samples`."""
    recall(aligner, reference, delay + age * transform.block, transform.block, samples)
    to_spectrum(transform, samples, spectrum(inputs, reference, age))


@inline
def _realign(state: State, transform: Transform, inputs: Spectra, samples: Pointer) -> None:
    """Bring a newly found arrival to the front of the filters, unless it is near there."""
    progress, block, arrival = state.progress[0], transform.block, state.estimator.finding[0].delay
    place = arrival - progress.delay
    is_outside = not 0 <= place < inputs.partitions * block
    if is_outside and progress.error < _PROOF * progress.mic:  # the filter works: music that repeats misleads
        return
    wanted = max(arrival - int(_LEAD * block), REACH if arrival >= 2 * REACH else 0)
    if progress.delay > 0 and _LEAD * block / 2 <= place <= (_LEAD + _SLACK) * block:
        return
    step = min(wanted, progress.longest - 1) - int(progress.delay)
    if step:
        progress.delay = progress.delay + step if wanted else 0.0
        filter_pair.shift(state.pair, transform, step)
        for reference in range(inputs.references):
            for age in range(1, inputs.partitions):
                _load(state.aligner, transform, inputs, reference, age, progress.delay, samples)


@inline
def _seek_proof(state: State, mic: Pointer, block: int) -> None:
    """Nothing is subtracted until a clear delay, or a filter that works, shows that there is an echo."""
    progress, error = state.progress[0], pointer(state.pair.errors, STEADY * block)
    progress.mic = _PROOF_KEPT * progress.mic + dot(mic, mic, block)
    progress.error = _PROOF_KEPT * progress.error + dot(error, error, block)
    if state.estimator.finding[0].delay >= 0 or progress.error < _PROOF * progress.mic:
        progress.has_echo = True


@inline
def _report(state: State, report: Pointer, bins: int) -> None:
    move(pointer(report, STEADY_DOUBT * bins), kalman.expected_error(belief_of(state.pair, STEADY)), bins)
    move(pointer(report, QUICK_DOUBT * bins), kalman.expected_error(belief_of(state.pair, QUICK)), bins)
    numbers, finding = pointer(report, NUMBERS * bins), state.estimator.finding[0]
    numbers[DELAY], numbers[CLARITY] = max(finding.delay, 0), finding.clarity
    numbers[HAS_ECHO], numbers[BLEND] = state.progress[0].has_echo, state.pair.score[0].blend
