"""Chooses between a microphone cleaned with the help of a reference and the same microphone cleaned alone.

A canceller removes whatever the reference predicts, and that includes the voice if the reference hears it too.
So the network's judgement of the microphone splits its bands into voice and noise, and what cancelling does
to the one is weighed against what it does to the other.
"""

from typing import Any

import numpy as np

from adaptive.kernels.arrays import Array
from adaptive.kernels.elementary import DB_PER_OCTAVE, ONE, TINY, ZERO, log2
from adaptive.kernels.jit import inline, kernel
from adaptive.kernels.runs import fade
from adaptive.kernels.simd import Pointer, pointer

from .bands import BANDS
from .features import LOWEST_VOICE_BAND
from .suppressor import GAIN, POWER

_FIRST_VOTES, _MOST_VOTES = 6.0, 60.0  # remembered. A frame that is all voice has one, and a frame without has none
_UNTOUCHED = 0.03  # a change so small says only that the filter has not begun
# Voice that comes whole through a working canceller shows that any voice it removes is someone else's.
_WHOLE, _WORKING_DB, _WHOLE_VOTES = 0.15, 3.0, 4.0
_CERTAIN = 0.75  # a harm that is remembered through any pause. A lesser one fades by a share
_PARDON = 0.002  # each frame, so that noise which now and then passes for a voice does not add up to a verdict
# The harm to the voice that is borne for no benefit, and for a great one.
_LEAST_BORNE, _MOST_BORNE, _GREAT_DB = 0.2, 0.7, 12.0
_RELENTING = 0.8  # of that, to which the harm must fall before the reference is used again
_BENEFIT_WEIGHT = 0.02  # of each frame: about a second
_HELPS_DB, _USELESS_DB = 0.5, 0.2
_FADE = 0.25  # each hop, from one output to the other

VERDICT = np.dtype(
    [
        ("votes", "f8"),
        ("harm", "f8"),  # share of the voice's power that cancelling changes
        ("benefit_db", "f8"),  # by which it lowers the average band of noise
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
        gains = pointer(alone_report[index, GAIN], 0)
        _weigh_benefit(verdict, gains, before, after)
        _weigh_harm(verdict, gains, before, after)
        _decide(verdict)
        share = min(max(verdict.share + (_FADE if verdict.helps and not verdict.holds_voice else -_FADE), 0.0), 1.0)
        fade(pointer(out, index * hop), pointer(cancelled, index * hop), hop, verdict.share, share)
        verdict.share = share


@inline
def _weigh_benefit(verdict: Any, gains: Pointer, before: Pointer, after: Pointer) -> None:
    octaves, noise_bands = ZERO, ZERO
    for band in range(BANDS):
        sureness = (ONE - gains[band]) * (ONE - gains[band]) if before[band] > TINY else ZERO
        octaves += sureness * (log2(before[band] + TINY) - log2(after[band] + TINY))
        noise_bands += sureness
    verdict.benefit_db += _BENEFIT_WEIGHT * (DB_PER_OCTAVE * octaves - noise_bands * verdict.benefit_db) / BANDS


@inline
def _weigh_harm(verdict: Any, gains: Pointer, before: Pointer, after: Pointer) -> None:
    everything, voice, changed = TINY, TINY, ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        sureness = gains[band] * gains[band] * gains[band] * gains[band]
        everything += before[band]
        voice += sureness * before[band]
        changed += sureness * min(abs(after[band] - before[band]), before[band])
    votes, harm = (voice / everything) ** 4, changed / voice
    if harm < _WHOLE and verdict.benefit_db > _WORKING_DB:
        votes *= _WHOLE_VOTES
    elif harm < _UNTOUCHED:
        return
    verdict.votes = min(verdict.votes + votes, _MOST_VOTES)
    verdict.harm += votes / (_FIRST_VOTES + verdict.votes) * (harm - verdict.harm)


@inline
def _decide(verdict: Any) -> None:
    borne = _LEAST_BORNE + (_MOST_BORNE - _LEAST_BORNE) * min(max(verdict.benefit_db / _GREAT_DB, 0.0), 1.0)
    verdict.holds_voice = verdict.harm > (_RELENTING * borne if verdict.holds_voice else borne)
    verdict.helps = verdict.benefit_db > (_USELESS_DB if verdict.helps else _HELPS_DB)
    if verdict.harm < _CERTAIN:
        verdict.harm *= 1 - _PARDON
