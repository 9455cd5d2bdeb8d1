"""Chooses between a microphone cleaned with the help of a reference and the same microphone cleaned alone.

A canceller removes whatever the reference predicts, and that includes the voice if the reference hears it too.
So the network listens to both. A frame of voice that cancelling takes away speaks against the reference. A frame
whose voice comes through a working canceller speaks for it, since any voice that it removes is then someone else's.
"""

from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import DB_PER_OCTAVE, ONE, TINY, ZERO, log2
from adaptive.compiler.jit import inline, kernel
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS
from .features import LOWEST_VOICE_BAND
from .suppressor import GAIN, POWER

# Suspicion is counted in frames that were all voice, and lost all of it.
_GUILTY = 3.0  # from here on the reference is not used, until no suspicion is left
_CERTAIN = 5.0  # so much is remembered through any pause. Less than that fades by
_PARDON = 0.04  # each frame, so that noise which now and then passes for a voice does not add up to a verdict
_MOST_SUSPICION, _MOST_TRUST = 16.0, 20.0  # a second or so of speech overturns either
_WITNESS = 2.5  # a frame whose voice came through outweighs so many that lost it
_BENEFIT_WEIGHT = 0.02  # of each frame: about a second
_HELPS_DB, _USELESS_DB = 0.5, 0.2
_FADE = 0.25  # each hop, from one output to the other

VERDICT = np.dtype(
    [
        ("suspicion", "f8"),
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
        _weigh_harm(verdict, gains, before, pointer(cancelled_report[index, GAIN], 0), after)
        _decide(verdict)
        share = min(max(verdict.share + (_FADE if verdict.helps and not verdict.holds_voice else -_FADE), 0.0), 1.0)
        _fade(pointer(out, index * hop), pointer(cancelled, index * hop), hop, verdict.share, share)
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
def _weigh_harm(verdict: Any, gains: Pointer, before: Pointer, gains_after: Pointer, after: Pointer) -> None:
    everything, voice, voice_left = TINY, TINY, ZERO
    for band in range(LOWEST_VOICE_BAND, BANDS):
        everything += before[band]
        voice += gains[band] * gains[band] * before[band]
        voice_left += gains_after[band] * gains_after[band] * after[band]
    # High powers of the voice's share, so that only frames of which the network is sure count.
    against = float(voice / everything) ** 3 * max(1 - float(voice_left / voice), 0.0)
    in_favour = _WITNESS * min(float(voice_left / everything), 1.0) ** 4 if verdict.helps else 0.0
    verdict.suspicion = min(max(verdict.suspicion + against - in_favour, -_MOST_TRUST), _MOST_SUSPICION)


@inline
def _decide(verdict: Any) -> None:
    if 0 < verdict.suspicion < _CERTAIN:
        verdict.suspicion = max(verdict.suspicion - _PARDON, 0.0)
    verdict.holds_voice = verdict.suspicion > (0.0 if verdict.holds_voice else _GUILTY)
    verdict.helps = verdict.benefit_db > (_USELESS_DB if verdict.helps else _HELPS_DB)


@inline
def _fade(out: Pointer, other: Pointer, count: int, start: float, end: float) -> None:
    """Move float32 samples towards `other`, by a share that goes evenly from `start` to `end`."""
    first, slope = np.float32(start), np.float32((end - start) / count)
    for i in range(count):
        out[i] += (first + slope * np.float32(i)) * (other[i] - out[i])
