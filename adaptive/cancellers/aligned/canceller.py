"""Subtracts from a microphone whatever a reference predicts of it.

far end -> alignment -> loudspeaker model -> two Kalman filters -> subtracted from the microphone
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.denormals import flush_denormals, restore_denormals
from ...compiler.jit import bind, inline, kernel, subroutine
from ...compiler.runs import clear
from ...compiler.simd import Pointer, move, pointer
from ...dsp.fractional_delay import recall
from ...dsp.partitioned import Spectra, Transform, spectrum, to_spectrum
from ..guard import Guard, new_guard, subtract
from . import alignment, filter_pair
from .alignment import Alignment, PathModel
from .filter_pair import STEADY, FilterPair, dot, error_of, new_filter_pair, posterior_of
from .loudspeaker import Loudspeaker, bend, follow_level, learn_distortion, new_loudspeaker
from .report import Report


class State(NamedTuple):
    speaker: Loudspeaker
    pair: FilterPair
    guard: Guard
    inputs: Array  # [references, partitions, 2, bins]: a ring
    distorts: bool
    may_be_short: bool
    samples: Array  # [2 * block]: scratch
    scratch: Array  # [2, 2, bins]


class AlignedCanceller:
    """Cancels references from one microphone, in whole blocks of float32 and without delay."""

    def __init__(self, rate: float, block: int, references: int, path: PathModel) -> None:
        partitions = max(1, round(path.seconds * rate / block))
        self.aligner = alignment.Aligner(rate, block, references, path)
        bins, changes = self.aligner.bins, np.array([path.steady_change, path.quick_change]) * block / rate
        self._state = State(
            new_loudspeaker(references, partitions, bins),
            new_filter_pair(references, partitions, block, bins, changes),
            new_guard(round(path.guard_memory * rate)),
            aligned_zeros((references, partitions, 2, bins), np.float32),
            path.distorts,
            path.may_be_short,
            aligned_zeros(2 * block, np.float32),
            aligned_zeros((2, 2, bins), np.float32),
        )
        row = np.empty(0, np.float32)
        self._cancel = bind(_cancel, self._state, self.aligner.state, row, row[None], row, self.aligner.begin(0))

    def process(self, mic: Array, far: Array, out: Array) -> Report:
        """Fill out[frames] from contiguous mic[frames] and far[references, frames]."""
        report = self.aligner.begin(len(mic))
        self._cancel(self._state, self.aligner.state, mic, far, out, report)
        return report


@kernel
def _cancel(state: State, aligner: Alignment, mics: Array, far: Array, out: Array, report: Report) -> None:
    mode = flush_denormals()
    control, pair, transform = aligner.control[0], state.pair, alignment.transform_of(aligner)
    references, partitions, _, bins = state.inputs.shape
    steady, error, centred = posterior_of(pair, STEADY), error_of(pair, STEADY), pointer(aligner.mic, 0)
    estimate = pointer(state.samples, 0)
    for index in range(len(report.status)):
        start, status, blocks = index * transform.block, report.status[index], control.blocks
        mic, searched = pointer(mics, start), pointer(report.far, start)
        inputs = Spectra(pointer(state.inputs, 0), references, partitions, partitions, -blocks % partitions, bins)
        step = alignment.take_block(aligner, mic, pointer(far, start), searched, far.shape[1])
        if step:
            _realign(state, aligner, transform, inputs, step)
        heard = _play(state, aligner, inputs, blocks, pointer(report.aligned, start), far.shape[1])

        filter_pair.measure(pair, transform, inputs, centred, heard)
        alignment.detect_echo(aligner, pair.score[0].block_mic, pair.score[0].block_error, status)
        filter_pair.blend(pair, centred, estimate)
        subtract_echo(state.guard, centred, mic, estimate, pointer(out, start), transform.block, status)

        if control.has_echo and state.distorts and blocks % 2:
            learn_distortion(state.speaker, transform, steady.weights, blocks, error, steady.rows)
        alignment.follow_drift(aligner, error, steady.rows)
        filter_pair.adapt(pair, transform, inputs, blocks, state.may_be_short, pointer(state.scratch, 0))
        filter_pair.describe(pair, pointer(report.residual, index * 2 * bins), status)
    restore_denormals(mode)


@subroutine
def subtract_echo(
    guard: Guard, centred: Pointer, mic: Pointer, estimate: Pointer, out: Pointer, block: int, status: Any
) -> None:
    """Subtract as much of an estimate as the guard allows. It judges the microphone without its offset, which stays.

    `estimate` is left holding what was subtracted.
    """
    if not status.has_echo:
        clear(estimate, block)
    status.gain = subtract(guard, centred, estimate, out, block) * status.has_echo
    for i in range(block):
        estimate[i] = centred[i] - out[i]
    for i in range(block):
        out[i] = mic[i] - estimate[i]


@inline
def _play(state: State, aligner: Alignment, inputs: Spectra, blocks: int, aligned: Pointer, stride: int) -> float:
    """Put into the ring the newest X of each reference, as the loudspeaker plays it. Returns the block's energy."""
    transform = alignment.transform_of(aligner)
    block, samples, heard = transform.block, pointer(state.samples, 0), 0.0
    for reference in range(inputs.references):
        newest = spectrum(inputs, reference, 0)
        recall(aligner.history, reference, aligner.control[0].delay, block, samples)
        move(pointer(aligned, reference * stride), pointer(samples, block), block)
        to_spectrum(transform, samples, newest)
        heard += dot(pointer(samples, block), pointer(samples, block), block)
        if state.distorts:
            bend(state.speaker, transform, reference, blocks, samples, newest)
    follow_level(state.speaker, heard / (block * inputs.references))
    return heard


@inline
def _realign(state: State, aligner: Alignment, transform: Transform, inputs: Spectra, step: int) -> None:
    """Delay the far end by `step` samples more, and move the filters and their past input to match."""
    control, block, samples = aligner.control[0], transform.block, pointer(state.samples, 0)
    is_first = not control.is_aligned
    surviving = filter_pair.share_within(state.pair, step // block, step // block + inputs.partitions)
    if not alignment.realign(aligner, step, surviving):
        return
    filter_pair.shift(state.pair, transform, step, is_first)
    for reference in range(inputs.references):
        for age in range(1, inputs.partitions):
            recall(aligner.history, reference, control.delay + age * block, block, samples)
            to_spectrum(transform, samples, spectrum(inputs, reference, age))
