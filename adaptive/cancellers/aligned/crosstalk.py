"""Tells when the far end holds only the near talker, as the other microphone of a podcast does in the host's turn.

An echo cannot come before its cause. So a sound that reaches the microphone first is the near talker's, and the
generalised cross-correlation with the phase transform (GCC-PHAT; Knapp and Carter, 1976) shows it at a negative lag:

    r = ifft(sum over recent frames of D * conj(X) / |D * conj(X)|)

That takes a tenth of a second, and turns change faster. So those frames only measure how loudly the talker leaks
into the far end, and each block is then judged by its level, as in Geigel's detector with the roles exchanged.
Once both talkers have been heard, level alone tells them apart, so it does no harm if drift takes a lag past zero.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.arrays import Array, aligned_zeros
from ...compiler.elementary import FAINTEST
from ...compiler.jit import inline, subroutine
from ...compiler.runs import row_of
from ...compiler.simd import Pointer, move, pointer
from ...dsp import fft
from ...dsp.correlate import energy

_HOP = 4  # blocks between frames, which are twice as long: lags to about 16 ms, or 5 m, show well
_BAND = (4, 256)  # bins: about 60 Hz to 4 kHz
_KEPT = np.float32(0.7)  # of the cross-spectrum, each frame
_CLEAR = 9.0  # standard deviations. Two frames in a row must pass it at one lag
_LEAST_LEAD = 0.00025  # seconds: an echo without delay may ring this early
_LEAK_WEIGHT = 0.1  # of one frame in the logarithm of the leak
_MARGIN = 6.0  # times the leak's usual power that it may reach in one block
_DECAY = 0.8  # of the microphone's held power each block, as a room rings on
_MOST_COUNT = 60  # frames, about 2 s

DECISION = np.dtype(
    [
        ("blocks", "i8"),
        ("least_lead", "i8"),  # samples
        ("lag", "i8"),  # of the last frame's peak
        ("was_clear", "?"),
        ("far_leads", "?"),
        ("has_two_talkers", "?"),  # each signal has led, while it was the louder
        ("count", "i8"),  # frames in which the microphone led, less those as quiet in which it did not
        ("leak", "f8"),  # the far end's power over the microphone's, when the microphone leads
        ("held", "f8"),  # the microphone's energy in a block, falling slowly
    ]
)


class CrosstalkDetector(NamedTuple):
    histories: Array  # [microphone and far end, frame]
    window: Array
    spectra: Array  # [microphone, far end and their cross-spectrum, 2 * bins]
    frame: Array  # scratch
    plan: Array
    decision: Array


def new_crosstalk_detector(rate: float, block: int) -> CrosstalkDetector:
    """A detector that has found none."""
    size = 2 * _HOP * block
    decision = np.zeros(1, DECISION)
    decision["least_lead"] = round(_LEAST_LEAD * rate)
    shapes = ((2, size), (3, 2 * fft.padded_bins(size, np.float32)), size)
    histories, spectra, frame = (aligned_zeros(shape, np.float32) for shape in shapes)
    window, plan = np.hanning(size).astype(np.float32), fft.new_plans(1, size, np.float32)
    return CrosstalkDetector(histories, window, spectra, frame, plan, decision)


@inline
def is_crosstalk(detector: CrosstalkDetector, mic: Pointer, far: Pointer, block: int) -> bool:
    """Take in a block of each signal, and say whether the far end is no more than the microphone's leak."""
    decision = detector.decision[0]
    place = (_HOP + decision.blocks % _HOP) * block
    move(pointer(row_of(detector.histories, 0), place), mic, block)
    move(pointer(row_of(detector.histories, 1), place), far, block)
    decision.blocks += 1
    if decision.blocks % _HOP == 0:
        _look(detector, decision)
    decision.held = max(energy(mic, block), _DECAY * decision.held)
    is_leak: bool = energy(far, block) < _MARGIN * decision.leak * decision.held
    return is_leak and decision.count > 0 and not decision.far_leads


@subroutine
def _look(detector: CrosstalkDetector, decision: Any) -> None:
    """Find which signal leads in the newest frame."""
    ratio = _analyse(detector, 1) / (_analyse(detector, 0) + FAINTEST)
    lag, is_clear = _peak(detector)
    is_steady = is_clear and decision.was_clear and abs(lag - decision.lag) <= decision.least_lead
    decision.lag, decision.was_clear = lag, is_clear
    mic_leads, is_quiet = is_steady and lag < -decision.least_lead, ratio < _MARGIN * decision.leak
    decision.far_leads = is_steady and not mic_leads and not (decision.has_two_talkers and is_quiet)
    decision.has_two_talkers |= decision.far_leads and decision.count > 0 and ratio > 2 * _MARGIN * decision.leak
    if mic_leads and ratio > 0:
        if decision.count == 0:
            decision.leak = ratio
        elif is_quiet:  # a louder frame holds the far talker too
            decision.leak *= (ratio / decision.leak) ** _LEAK_WEIGHT
    if is_steady and not decision.far_leads:
        decision.count = min(decision.count + 1, _MOST_COUNT)
    elif is_quiet and decision.count > 0:
        decision.count -= 1


@subroutine
def _analyse(detector: CrosstalkDetector, which: int) -> float:
    """Transform a signal's frame, and make room for the next hop. Returns the frame's energy."""
    history, frame, size = row_of(detector.histories, which), pointer(detector.frame, 0), len(detector.frame)
    window, out = pointer(detector.window, 0), row_of(detector.spectra, which)
    for i in range(size):
        frame[i] = window[i] * history[i]
    move(history, pointer(history, size // 2), size // 2)
    fft.forward(pointer(detector.plan, 0), frame, out, pointer(out, detector.spectra.shape[1] // 2))
    return float(energy(frame, size))


@inline
def _peak(detector: CrosstalkDetector) -> tuple[int, bool]:
    """The samples by which the microphone lags, and whether that is clear."""
    d, x, cross = row_of(detector.spectra, 0), row_of(detector.spectra, 1), row_of(detector.spectra, 2)
    frame, size, bins = pointer(detector.frame, 0), len(detector.frame), detector.spectra.shape[1] // 2
    for k in range(_BAND[0], _BAND[1]):
        scale = np.float32(1) / (_magnitude(d, bins, k) * _magnitude(x, bins, k) + FAINTEST)
        cross[k] = _KEPT * cross[k] + scale * (d[k] * x[k] + d[bins + k] * x[bins + k])
        cross[bins + k] = _KEPT * cross[bins + k] + scale * (d[bins + k] * x[k] - d[k] * x[bins + k])
    fft.inverse(pointer(detector.plan, 0), cross, pointer(cross, bins), frame)
    threshold = np.float32(_CLEAR * np.sqrt(energy(frame, size) / size))
    lag, height = 0, threshold
    for i in range(size):
        if abs(frame[i]) > height:
            lag, height = i if i < size // 2 else i - size, abs(frame[i])
    return lag, bool(height > threshold)


@inline
def _magnitude(values: Pointer, bins: int, k: int) -> float:
    magnitude: float = np.sqrt(values[k] * values[k] + values[bins + k] * values[bins + k])
    return magnitude
