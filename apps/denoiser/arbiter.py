"""Chooses between a microphone cleaned with the help of a reference and the same microphone cleaned alone.

A canceller removes whatever the reference predicts, and that includes the voice if the reference hears it too.
So the bands that the network is sure are voice in the microphone are looked for again after cancelling.
"""

from typing import Any

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.jit import inline, kernel
from adaptive.kernels.simd import Pointer, pointer

from .bands import BANDS
from .elementary import TINY, ZERO, log2
from .features import LOWEST_VOICE_BAND
from .suppressor import GAIN, POWER

_VOTE_WEIGHT = 0.02  # of a frame that is all voice; a frame without voice has no vote
_VOICE_LOST, _VOICE_BACK = 0.4, 0.55  # shares of the voice's power that survive cancelling
_BENEFIT_WEIGHT = 0.02  # of each frame: about a second
_HELPS_DB, _USELESS_DB = 0.5, 0.2  # by which cancelling lowers the average band
_FADE = 0.25  # each hop, from one output to the other
_DB_PER_OCTAVE = 10 * np.log10(2)

VERDICT = np.dtype(
    [
        ("voice_loss", "f8"),  # share of the voice's power that cancelling removes
        ("benefit_db", "f8"),
        ("holds_voice", "?"),
        ("helps", "?"),
        ("share", "f8"),  # of the output that is the cancelled one
    ]
)


@kernel
def arbitrate(verdicts: Array, alone_report: Array, cancelled_report: Array, cancelled: Array, out: Array) -> None:
    """Fade `out`, which was cleaned alone, to `cancelled` wherever the suppressors' reports favour that."""
    verdict, hop = verdicts[0], len(out) // len(alone_report)
    for index in range(len(alone_report)):
        before, after = pointer(alone_report[index, POWER], 0), pointer(cancelled_report[index, POWER], 0)
        _weigh_voice(verdict, pointer(alone_report[index, GAIN], 0), before, after)
        _weigh_benefit(verdict, before, after)
        change = _FADE if verdict.helps and not verdict.holds_voice else -_FADE
        share = min(max(verdict.share + change, 0.0), 1.0)
        start, slope = np.float32(verdict.share), np.float32((share - verdict.share) / hop)
        target, other = pointer(out, index * hop), pointer(cancelled, index * hop)
        for i in range(hop):
            target[i] += (start + slope * np.float32(i)) * (other[i] - target[i])
        verdict.share = share


@inline
def _weigh_voice(verdict: Any, gains: Pointer, before: Pointer, after: Pointer) -> None:
    everything, voice, survivor = TINY, TINY, ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        sureness = gains[band] * gains[band] * gains[band] * gains[band]
        everything += before[band]
        voice += sureness * before[band]
        survivor += sureness * min(after[band], before[band])
    if voice > TINY:
        verdict.voice_loss += _VOTE_WEIGHT * (voice / everything) ** 2 * (1 - survivor / voice - verdict.voice_loss)
    verdict.holds_voice = 1 - verdict.voice_loss < (_VOICE_BACK if verdict.holds_voice else _VOICE_LOST)


@inline
def _weigh_benefit(verdict: Any, before: Pointer, after: Pointer) -> None:
    octaves = ZERO
    for band in range(BANDS):
        octaves += log2(before[band] + TINY) - log2(after[band] + TINY)
    verdict.benefit_db += _BENEFIT_WEIGHT * (_DB_PER_OCTAVE * octaves / BANDS - verdict.benefit_db)
    verdict.helps = verdict.benefit_db > (_USELESS_DB if verdict.helps else _HELPS_DB)
