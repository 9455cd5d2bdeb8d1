"""The gains that are applied, from the network's: loud noise is worth some harm to the voice, and masked noise is not.

    applied = (floor + (1 - floor) * gain^exponent)^strength

The floor and the exponent follow how far the noise lies below the voice of the moment. In a pause nothing masks it, so
it is turned down however faint it is.
"""

from typing import Any

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import DB_PER_OCTAVE, ONE, TINY, ZERO, Single, exp2, log2
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer

from .bands import BANDS
from .features import LOWEST_VOICE_BAND

_LOUD_EXPONENT, _FAINT_EXPONENT = 1.25, 0.6
_LOUD_TO_FAINT_DB = 7.0
_MASKED_DB = 44  # noise this far below the voice is left, since removing it would only wear the voice down
_PAUSE_DB = 24  # by which the floor falls in a pause
_FAINTEST_VOICE = 1e4  # a frame is part of speech down to 1 / this of the voice's mean power
_RELEASE = 0.7  # per frame, of the masking that it leaves: 100 dB a second
_VOICE_FRAMES = 300  # 5 s, over which the voice's level is taken
_NOISE_FRAMES = 60  # 1 s

_RULE = np.dtype([("frames", "i8"), *((name, "f4") for name in ("voice", "masker", "noise", "strength", "faint_db"))])


def new_gain_rule(strength: float, faint_db: float) -> Array:
    """Noise that lies `faint_db` below the voice is suppressed gently."""
    rule = np.zeros(1, _RULE)
    rule["strength"], rule["faint_db"] = strength, faint_db
    return rule


@inline
def apply_rule(rule: Any, power: Pointer, gains: Pointer) -> None:
    """Change the bands' gains in place."""
    _follow_levels(rule, power, gains)
    snr_db, lasting_db = _ratio_db(rule.masker, rule.noise), _ratio_db(rule.voice, rule.noise)
    faintness = min(max(1 + (snr_db - rule.faint_db) / _LOUD_TO_FAINT_DB, 0.0), 1.0)
    exponent = np.float32(_LOUD_EXPONENT + faintness * (_FAINT_EXPONENT - _LOUD_EXPONENT))
    floor_db = max(min(snr_db - _MASKED_DB, 0.0), min(lasting_db - _MASKED_DB, 0.0) - _PAUSE_DB)
    floor = exp2(np.float32(floor_db / (2 * DB_PER_OCTAVE)))
    for band in range(BANDS):
        gains[band] = floor + (ONE - floor) * exp2(exponent * log2(gains[band] + TINY))
    strength = rule.strength
    if strength != 1:
        for band in range(BANDS):
            gains[band] = exp2(strength * log2(gains[band] + TINY))


@inline
def _follow_levels(rule: Any, power: Pointer, gains: Pointer) -> None:
    voice = noise = ZERO
    for band in range(BANDS):  # whole registers
        here = power[band] if band >= LOWEST_VOICE_BAND else ZERO
        voice += gains[band] * gains[band] * here
        noise += (ONE - gains[band]) * (ONE - gains[band]) * here
    rule.frames += 1
    rule.voice += (voice - rule.voice) / min(rule.frames, _VOICE_FRAMES)
    rule.noise += (noise - rule.noise) / min(rule.frames, _NOISE_FRAMES)
    rule.masker = min(max(_FAINTEST_VOICE * voice, _RELEASE * rule.masker), rule.voice)


@inline
def _ratio_db(above: Single, below: Single) -> float:
    return float(DB_PER_OCTAVE * (log2(above + TINY) - log2(below + TINY)))
