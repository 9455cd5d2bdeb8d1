"""Makes of a far end the reference that a filter needs: without offset or crosstalk, and just ahead of its echo.

Delays count back from the newest sample of the far end:

    0 ...... origin ............ delay .. strongest arrival ............ origin + window
             the search starts   the filter starts                       the search ends

When the two clocks differ, the drift tracker slides the delay, and the delay pushes the window along. The origin
is above zero only after that, or when a recording is read ahead so that the delay can shrink without end.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.jit import inline, kernel, subroutine
from ...compiler.runs import clear, row_of
from ...compiler.simd import Pointer, move, pointer
from ...dsp import fft
from ...dsp.clock_drift import new_clock, restart, track_drift
from ...dsp.delay_estimator import DelayEstimator, new_delay_estimator, track_delay
from ...dsp.fractional_delay import REACH, FractionalDelay, advance, lengthened, new_fractional_delay, recall, write
from ...dsp.offset import new_offsets, remove_offset
from ...dsp.partitioned import Transform, error_spectrum, to_spectrum
from .crosstalk import CrosstalkDetector, is_crosstalk, new_crosstalk_detector
from .report import Report, new_report

MAX_SLIP = 30.0  # seconds by which the window can move: days of ordinary drift
_SPARE = 4096  # samples by which the history outgrows its need, so that this is seldom checked
_LEAD = 0.75  # blocks of the filter that are kept ahead of the strongest arrival
_SLACK = 2.0  # blocks by which that arrival may move later before the far end is aligned anew
_EDGE = 4  # blocks that are kept between the delay and the end of the window
_ROOM = 3  # blocks: an echo that comes later is not from a second microphone in the room
_MOST = 0.8  # of a working filter's energy must survive a new alignment
_WORKS = 0.4  # a filter shows that there is an echo by leaving this share of the microphone's energy
_ENERGY_KEPT = 0.99  # each block, of the energies that show it
_CONFIRMATIONS = 16  # searches that find the same delay: about half a second
_LAPSE = 375  # blocks, about 3 s, after which fewer than that are forgotten

CONTROL = np.dtype(
    [
        ("blocks", "i8"),
        ("origin", "i8"),  # samples
        ("delay", "f8"),
        ("window", "i8"),
        ("lead", "i8"),
        ("slack", "i8"),
        ("last_origin", "i8"),  # that the history may grow to allow
        ("is_aligned", "?"),
        ("has_echo", "?"),
        ("is_confirmed", "?"),
        ("confirmations", "i8"),  # of the delay
        ("confirmed_at", "i8"),  # the block of the last
        ("minds_crosstalk", "?"),
        ("is_crosstalk", "?"),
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
    guard_memory: float = 1.0  # seconds over which the guard weighs whether subtracting helps
    minds_crosstalk: bool = False  # whether to ignore the reference while it holds only the near talker


class Alignment(NamedTuple):
    history: FractionalDelay
    estimator: DelayEstimator
    clock: Array
    crosstalk: CrosstalkDetector
    offsets: Array  # of each reference, and last of the microphone
    control: Array
    mic: Array  # [block]: without its offset
    plan: Array
    frames: Array  # [2, 2 * block]: scratch, as are
    spectra: Array  # [2, 2, bins]


class Aligner:
    """Holds the alignment between calls of the kernels, and lets its history grow."""

    def __init__(self, rate: float, block: int, references: int, path: PathModel) -> None:
        self.rate, self.block, self.bins = rate, block, fft.padded_bins(2 * block, np.float32)
        control, window, taps = np.zeros(1, CONTROL), int(path.longest_delay * rate), round(path.seconds * rate)
        control["window"], control["last_origin"] = window, MAX_SLIP * rate
        control["lead"], control["slack"] = min(_LEAD * block, taps / 4), min(_SLACK * block, taps / 4)
        control["minds_crosstalk"] = path.minds_crosstalk
        self._references, self._span, self._ahead = references, window + taps + block, 0
        self._spare, self._single = _SPARE, new_report(references, 1, block, self.bins)
        self.state = Alignment(
            new_fractional_delay(references, block, self._span + _SPARE),
            new_delay_estimator(rate, block, window),
            new_clock(block),
            new_crosstalk_detector(rate, block),
            new_offsets(references + 1, rate / block),
            control,
            aligned_zeros(block, np.float32),
            fft.new_plans(1, 2 * block, np.float32),
            aligned_zeros((2, 2 * block), np.float32),
            aligned_zeros((2, 2, self.bins), np.float32),
        )

    def begin(self, frames: int) -> Report:
        """Make ready for a run of whole blocks. Returns its report, to be filled in and used before the next run."""
        blocks = frames // self.block
        self._make_room(blocks)  # the window moves by a sample a block at most
        return self._single if blocks == 1 else new_report(self._references, blocks, self.block, self.bins)

    def read_ahead(self, far: Array) -> None:
        """Take in far[references, frames] with no microphone beside it. What follows is then that much early."""
        frames = far.shape[1]
        blocks = np.ascontiguousarray(np.pad(far, ((0, 0), (-frames % self.block, 0))), np.float32)
        self._make_room(blocks.shape[1])
        _take_all(self.state, blocks)
        for name in "origin", "delay", "last_origin":
            self.state.control[name] += frames
        self._ahead += frames

    @property
    def delay(self) -> float | None:
        """Seconds from the far end to its strongest arrival, once that is clear."""
        lag = int(self.state.estimator.finding["delay"][0])
        return None if lag < 0 else (self._origin - self._ahead + lag) / self.rate

    @property
    def drift(self) -> float:
        """Seconds by which the delay grows in a second."""
        return float(self.state.clock["slip"][0]) / self.block

    @property
    def _origin(self) -> int:
        return int(self.state.control["origin"][0])

    def _make_room(self, slip: int) -> None:
        self._spare -= slip
        if self._spare < 0:
            longest, self._spare = self._origin + slip + self._span + _SPARE, _SPARE
            self.state = self.state._replace(history=lengthened(self.state.history, self.block, longest))


@inline
def transform_of(alignment: Alignment) -> Transform:
    """The transform of two blocks."""
    block, bins = len(alignment.mic), alignment.spectra.shape[2]
    return Transform(pointer(alignment.plan, 0), pointer(alignment.frames, 0), block, bins)


@kernel
def _take_all(alignment: Alignment, far: Array) -> None:
    for start in range(0, far.shape[1], len(alignment.mic)):
        _take_far(alignment, pointer(far, start), far.shape[1])


@subroutine
def _take_far(alignment: Alignment, far: Pointer, stride: int) -> None:
    block, samples = len(alignment.mic), row_of(alignment.frames, 1)
    for reference in range(len(alignment.offsets) - 1):
        remove_offset(alignment.offsets[reference], pointer(far, reference * stride), block, samples)
        write(alignment.history, reference, -block, samples, block)
    advance(alignment.history, block)


@subroutine
def take_block(alignment: Alignment, mic: Pointer, far: Pointer, searched: Pointer, stride: int) -> int:
    """Take in a block of each signal. The references lie `stride` apart, and so do their copies from the origin on.

    Returns the samples by which the delay should change to bring the strongest arrival to the filter's front.
    """
    control, transform, centred = alignment.control[0], transform_of(alignment), pointer(alignment.mic, 0)
    block, references, samples = transform.block, len(alignment.offsets) - 1, row_of(alignment.frames, 1)
    control.blocks += 1
    _take_far(alignment, far, stride)
    remove_offset(alignment.offsets[references], mic, block, centred)

    clear(transform.frame, 2 * block)
    for reference in range(references):
        recall(alignment.history, reference, float(control.origin), block, samples)
        move(pointer(searched, reference * stride), pointer(samples, block), block)
        weight = np.float32(0.75 if reference % 2 else 1)  # so that a pair in antiphase is still heard
        for i in range(2 * block):
            transform.frame[i] += weight * samples[i]
    is_call = control.is_confirmed and alignment.estimator.finding[0].delay > _ROOM * block
    control.is_crosstalk = (
        control.minds_crosstalk
        and not is_call
        and is_crosstalk(alignment.crosstalk, centred, pointer(transform.frame, block), block)
    )
    if control.is_crosstalk:
        clear(transform.frame, 2 * block)
        for reference in range(references):
            write(alignment.history, reference, control.origin, transform.frame, block)
            clear(pointer(searched, reference * stride), block)

    mixed, scratch = pointer(alignment.spectra, 0), pointer(alignment.spectra, 2 * transform.bins)
    to_spectrum(transform, transform.frame, mixed)
    if not track_delay(alignment.estimator, transform, mixed, centred, scratch):
        return 0
    control.confirmations, control.confirmed_at = control.confirmations + 1, control.blocks
    return _wanted_step(control, control.origin + alignment.estimator.finding[0].delay)


@inline
def _wanted_step(control: Any, strongest: int) -> int:
    if control.is_aligned and control.lead / 2 <= strongest - control.delay <= control.lead + control.slack:
        return 0
    wanted = min(strongest - control.lead, control.origin + control.window)
    step: int = (wanted if wanted >= control.origin + REACH else control.origin) - int(control.delay)
    return step if abs(step) >= min(REACH, control.slack) else 0


@inline
def realign(alignment: Alignment, step: int, surviving: float) -> bool:
    """Change the delay by `step`, which leaves the filter a `surviving` share of its energy. Says whether it did.

    A filter that works is not cut short for a loud reflection, or for music that repeats itself.
    """
    control = alignment.control[0]
    if control.error < _WORKS * control.mic and surviving < _MOST:
        return False
    control.delay = control.delay + step if control.delay + step >= REACH else 0.0
    control.is_aligned = int(control.delay) > control.origin
    return True


@inline
def detect_echo(alignment: Alignment, mic: float, error: float, status: Any) -> None:
    """Take in a block's energies. There is an echo only if a clear delay, or a filter that works, has shown one."""
    control, finding = alignment.control[0], alignment.estimator.finding[0]
    control.mic, control.error = _ENERGY_KEPT * control.mic + mic, _ENERGY_KEPT * control.error + error
    control.is_confirmed |= control.error < _WORKS * control.mic or control.confirmations >= _CONFIRMATIONS
    if not control.is_confirmed and control.blocks > control.confirmed_at + _LAPSE:
        finding.delay, control.confirmations = -1, 0  # it was chance
    control.has_echo = control.is_confirmed or finding.delay >= 0
    status.offset = alignment.offsets[len(alignment.offsets) - 1].removed
    status.delay, status.clarity = finding.delay, finding.clarity
    status.has_echo, status.is_confirmed = control.has_echo, control.is_confirmed
    status.is_crosstalk = control.is_crosstalk


@subroutine
def follow_drift(alignment: Alignment, error: Pointer, noise: Pointer) -> None:
    """Slide the delay, given a block's E and its recent power."""
    control, transform, mic = alignment.control[0], transform_of(alignment), pointer(alignment.spectra, 0)
    has_two_talkers = alignment.crosstalk.decision[0].has_two_talkers
    if control.is_crosstalk and not has_two_talkers:  # what was measured so far was not an echo's timing
        restart(alignment.clock[0], transform.block)
    if control.delay < REACH or not (control.is_aligned or control.has_echo):
        return
    error_spectrum(transform, pointer(alignment.mic, 0), mic)
    delay = control.delay + track_drift(alignment.clock[0], transform.block, transform.bins, mic, error, noise)
    if not REACH <= delay <= control.origin + control.window:
        return
    # The window moves by one sample at a time, which the delay estimator takes in its stride.
    if delay < control.origin:
        control.origin -= 1
    elif delay > control.origin + control.window - _EDGE * transform.block:
        control.origin = min(control.origin + 1, control.last_origin)
    elif has_two_talkers:  # the origin stays between their lags
        control.origin = min(max(control.origin + int(delay) - int(control.delay), 0), control.last_origin)
    control.delay = delay
