"""Selects, hop by hop, between a microphone cleaned with the help of a reference and the same microphone cleaned alone.

The first is taken while cancelling lowers the noise and spares the voice. The evidence that it does not spare it is
summed in a CUSUM test (Page, 1954): the signs of crosstalk in the voice that is left, and any voice that is erased.
"""

from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import DB_PER_OCTAVE, ONE, TINY, ZERO, log2
from adaptive.compiler.jit import bind, inline, kernel
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.correlate import energy

from .bands import BANDS
from .crosstalk import Crosstalk, measure, new_crosstalk, subtracted_share
from .features import LOWEST_VOICE_BAND
from .framing import Framing
from .meter import REPORT

_ERASED = 0.12  # the evidence in a frame that was all voice, and lost all of it
_ALARM = 0.3  # from here on the reference is not used, until no evidence is left
_CERTAIN, _FADING = 0.6, 0.005  # less evidence fades each frame, so that babble does not add up to an alarm
_MOST_AGAINST = 14.0  # a second or so of speech overturns it
# The fainter the noise, the less there is to gain and the more to lose. So these go from faint noise to loud:
_MOST_IN_FAVOUR = (8.0, 22.0)
_SUDDEN = (0.75, 6.0)  # a frame with more evidence is not used, whatever came before
_LOUD_SHARE = 0.5  # of the microphone's power, that is being subtracted
_MOST_DROPPED = 0.1  # of the voice, by the second suppressor, in a frame that is used
_BENEFIT_STEP = 0.02  # per frame: about a second
_HELPS_DB, _USELESS_DB = 0.5, 0.2
_FADE_IN = 0.5  # per hop

_STATUS = np.dtype(
    [
        ("evidence", "f8"),  # of crosstalk
        ("benefit_db", "f8"),  # by which cancelling lowers the average band of noise
        ("has_crosstalk", "?"),
        ("helps", "?"),
        ("share", "f8"),  # of the output that is the cancelled one
    ]
)
SUBTRACTED, RESIDUE, CLEANED = range(3)  # the rows of signals from the branch that cancels


class Selector:
    """Works in whole hops of float32."""

    def __init__(self, rate: float, framing: Framing) -> None:
        self._status, self._crosstalk = np.zeros(1, _STATUS), new_crosstalk(rate, framing)
        row, report = np.empty(0, np.float32), np.empty(0, REPORT)
        self._select = bind(_select, self._status, self._crosstalk, row[None], report, row, report)

    def process(self, branch: Array, branch_report: Array, out: Array, report: Array) -> None:
        """Fade `out`, which was cleaned alone, and the totals in its `report`, to the branch's where that is better."""
        self._select(self._status, self._crosstalk, branch, branch_report, out, report)

    @property
    def has_crosstalk(self) -> bool:
        """Whether the voice leaks into the reference, enough to undo what it gains."""
        return bool(self._status["has_crosstalk"][0])

    @property
    def helps(self) -> bool:
        """Whether cancelling lowers the noise."""
        return bool(self._status["helps"][0])


@kernel
def _select(
    statuses: Array, crosstalk: Crosstalk, branch: Array, branch_report: Array, out: Array, report: Array
) -> None:
    mode, status, hop = flush_denormals(), statuses[0], len(out) // len(report)
    for index in range(len(report)):
        before, after, start = report[index], branch_report[index], index * hop
        subtracted, residue = pointer(branch[SUBTRACTED], start), pointer(branch[RESIDUE], start)
        erased, dropped = _losses(before, after)
        _follow_benefit(status, before, after)
        evidence = measure(crosstalk, residue, subtracted, hop, before, after)
        loudness = min(subtracted_share(crosstalk) / _LOUD_SHARE, 1.0)
        _accumulate(status, evidence, erased, _between(_MOST_IN_FAVOUR, loudness))
        is_sudden = evidence > _between(_SUDDEN, loudness)
        is_better = status.helps and not status.has_crosstalk and not is_sudden and dropped < _MOST_DROPPED
        share = min(status.share + _FADE_IN, 1.0) if is_better else 0.0
        _fade(pointer(out, start), pointer(branch[CLEANED], start), hop, status.share, share)
        status.share = share
        before.noise += share * (after.noise + energy(subtracted, hop) / hop - before.noise)
        before.error += share * (after.error - before.error)
    restore_denormals(mode)


@inline
def _between(ends: tuple[float, float], place: float) -> float:
    return ends[0] + place * (ends[1] - ends[0])


@inline
def _follow_benefit(status: Any, before: Any, after: Any) -> None:
    octaves, noise_bands = ZERO, ZERO
    for band in range(BANDS):
        absence = (ONE - before.gain[band]) ** 2 if before.power[band] > TINY else ZERO
        octaves += absence * (log2(before.power[band] + TINY) - log2(after.power[band] + TINY))
        noise_bands += absence
    status.benefit_db += _BENEFIT_STEP * (DB_PER_OCTAVE * octaves - noise_bands * status.benefit_db) / BANDS
    status.helps = status.benefit_db > (_USELESS_DB if status.helps else _HELPS_DB)


@inline
def _losses(before: Any, after: Any) -> tuple[float, float]:
    """The share of a sure voice that is gone, and the share of any voice that only the second suppressor took."""
    heard, voice, uncancelled, left = TINY, TINY, ZERO, ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        heard += before.power[band]
        voice += before.gain[band] ** 2 * before.power[band]
        uncancelled += before.gain[band] ** 2 * after.power[band]
        left += after.gain[band] ** 2 * after.power[band]
    return float(voice / heard) ** 3 * max(1 - float(left / voice), 0.0), float((uncancelled - left) / voice)


@inline
def _accumulate(status: Any, crosstalk: float, erased: float, most_in_favour: float) -> None:
    """A filter that does not work yet proves nothing by sparing the voice."""
    evidence = status.evidence + (crosstalk if status.helps else max(crosstalk, 0.0)) + _ERASED * erased
    if 0 < evidence < _CERTAIN:
        evidence = max(evidence - _FADING, 0.0)
    status.evidence = min(max(evidence, -most_in_favour), _MOST_AGAINST)
    status.has_crosstalk = evidence > (0.0 if status.has_crosstalk else _ALARM)


@inline
def _fade(out: Pointer, other: Pointer, count: int, start: float, end: float) -> None:
    """Move float32 samples towards `other`, by a share that goes evenly from `start` to `end`."""
    first, slope = np.float32(start), np.float32((end - start) / count)
    for i in range(count):
        out[i] += (first + slope * np.float32(i)) * (other[i] - out[i])
