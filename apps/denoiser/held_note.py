"""Keeps a held vowel or a sung note, which the noise floor, the network and the tone canceller all take for a machine.

A note is a periodic sound that rose out of the background, and whose pitch wavers or whose onset the network took for a
voice. A stream's first sound has no background to rise from, so it must waver. A note ends when it stops being
periodic, as a machine does when someone talks over it, or when no breath could last so long.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.elementary import ONE, TINY, ZERO, Single
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, pointer

from .bands import BANDS, NARROW_BANDS, NARROW_HZ
from .noise_floor import NoiseFloor, scale_floor
from .pitch import Pitch, find_period, new_pitch

_LOWEST_BAND, _PITCH_BANDS = 2, round(1150 / NARROW_HZ)  # where a fundamental can lie, up to a soprano's
_RISE, _FUNDAMENTAL_RISE = 2.5, 1.5  # times the noise floor
_FUNDAMENTAL_SHARE = 0.01  # of the power: a first sound with less is a whine
_APERIODIC = 0.08  # the most of a note's own power that does not repeat
_STEADY_RISE = 10.0  # times its least: more in a steady note is a talker, under a machine that is far louder
_BACKGROUND_SHARE = 0.7  # of the noise floor is sure to be there, and does not count against the note
_FIRST_FRAMES = 40  # a sound that is periodic by then may have set the noise floor
_ONSET_FRAMES = 12  # 0.2 s of a pure note are evidence enough: the network keeps any voice so long
_MOST_AGAINST = 2.0  # of that evidence is lost in a frame
_KEPT_FRAMES = 6  # in which the network must have taken a steady note for a voice
_STEADY_FRAMES, _BREATH_FRAMES = 500, 2000  # 8 s for a steady pitch, and 32 s for one that wavers
_QUICK, _SLOW = 0.64, 0.15  # per search: the two means of the period differ by vibrato and jitter
_WAVERS = 3e-4  # the share by which they do on average, beyond
_SCATTER = 0.01  # what noise does to the estimate: this times the root of the aperiodicity
_FORGETTING = 0.02  # per search, of that: a singer can keep still for a second or two
_SAME_PERIOD = 0.05  # a larger step is to another multiple of the period
_USUAL_LOSS, _SUPPORT_STEP = 0.1, 2.0  # the network is overruled only as far as it takes more of the note than this
_OVERSUBTRACTION = np.float32(2)  # of the noise floor
_PUREST = 1e-3  # the least aperiodicity that is believed
_APERIODIC_BANDS = 16  # the power that does not repeat is taken to lie in so few

NOTE = np.dtype(
    [
        ("is_held", "?"),
        ("is_first", "?"),  # of the stream's sounds
        ("frames", "i8"),  # for which the sound has been periodic
        ("kept", "i8"),  # of those, by the network
        *((name, "f8") for name in ("evidence", "aperiodicity", "purest", "support")),
        *((name, "f8") for name in ("period", "quick", "slow", "wavering")),
    ]
)


class HeldNote(NamedTuple):
    note: Array  # [1]
    pitch: Pitch


def new_held_note(rate: float) -> HeldNote:
    """A state that has heard nothing."""
    return HeldNote(np.zeros(1, NOTE), new_pitch(rate))


@subroutine
def hold_note(state: HeldNote, history: Array, power: Pointer, floor: NoiseFloor, frame: int, gains: Pointer) -> None:
    """Follow the note through one frame, and raise the network's gains on its harmonics."""
    note, noise = state.note[0], pointer(floor.power, 0)
    heard, background, kept, low, low_background = _sums(power, noise, gains)
    note.is_first = frame < _FIRST_FRAMES or (note.is_first and note.frames > 0 and not note.is_held)
    has_risen = heard > _RISE * background and (note.is_held or low > _FUNDAMENTAL_RISE * low_background)
    if not (has_risen or (note.is_first and low > _FUNDAMENTAL_SHARE * heard)):
        note.aperiodicity = 1.0
    elif frame % (2 if note.frames else 4) == 1:  # a note changes slowly, and the search is costly
        period, note.aperiodicity = find_period(state.pitch, history, note.period)
        _follow_period(note, period)
    own = note.aperiodicity - (_BACKGROUND_SHARE * background / heard if has_risen else 0.0)
    _decide(note, own, has_risen and kept > heard / 2)
    if not note.is_held:
        note.support = 0.0
        return
    aperiodic = max(note.aperiodicity, _PUREST) * heard
    if note.is_first and aperiodic < background:  # the noise is no more than what does not repeat
        scale_floor(floor, np.float32(aperiodic / background))
    lost = 1 - kept / max(heard - aperiodic, float(TINY))
    note.support = min(max(note.support + _SUPPORT_STEP * (lost - _USUAL_LOSS), 0.0), 1.0)
    _raise_gains(power, noise, np.float32(aperiodic / _APERIODIC_BANDS), np.float32(note.support), gains)


@inline
def _raise_gains(power: Pointer, noise: Pointer, aperiodic: Single, share: Single, gains: Pointer) -> None:
    """Towards those of power subtraction."""
    for band in range(BANDS):
        plain = ONE - (_OVERSUBTRACTION * noise[band] + aperiodic) / (power[band] + TINY)
        gains[band] += share * max(plain - gains[band], ZERO)


@inline
def _sums(power: Pointer, noise: Pointer, gains: Pointer) -> tuple[float, float, float, float, float]:
    """The power, the noise floor and what the network keeps; then the first two where a fundamental can lie."""
    heard, background, kept, low, low_background = TINY, ZERO, ZERO, ZERO, ZERO
    for band in range(NARROW_BANDS):  # whole registers
        here, floor = (power[band], noise[band]) if band >= _LOWEST_BAND else (ZERO, ZERO)
        heard, background, kept = heard + here, background + floor, kept + gains[band] * gains[band] * here
        low += here if band < _PITCH_BANDS else ZERO
        low_background += floor if band < _PITCH_BANDS else ZERO
    return float(heard), float(background), float(kept), float(low), float(low_background)


@inline
def _follow_period(note: Any, period: float) -> None:
    if note.frames == 0 or abs(period - note.period) > _SAME_PERIOD * period:
        note.quick = note.slow = period
    note.period = period
    note.quick += _QUICK * (period - note.quick)
    note.slow += _SLOW * (period - note.slow)
    swing = abs(note.quick / note.slow - 1) - _SCATTER * np.sqrt(note.aperiodicity)
    step = _FORGETTING if note.is_held and swing < note.wavering else max(_SLOW, 2 / (note.frames + 2))
    note.wavering += step * (swing - note.wavering)


@inline
def _decide(note: Any, aperiodicity: float, is_kept: bool) -> None:
    """A CUSUM test (Page, 1954): a pure note is held soonest, and a slide to the next pitch does not end it."""
    wavers = note.wavering > _WAVERS
    note.purest = min(note.purest, note.aperiodicity) if note.frames else note.aperiodicity
    most = _APERIODIC if wavers else min(_APERIODIC, _STEADY_RISE * max(note.purest, _PUREST))
    note.evidence = min(note.evidence + min(max(1 - aperiodicity / most, -_MOST_AGAINST), 1.0), _ONSET_FRAMES)
    note.frames += 1
    note.kept += is_kept
    if note.evidence <= 0:
        note.evidence, note.frames, note.kept = 0.0, 0, 0
    has_begun = note.evidence >= _ONSET_FRAMES and (wavers or note.kept >= _KEPT_FRAMES)
    note.is_held = (note.is_held or has_begun) and 0 < note.frames < (_BREATH_FRAMES if wavers else _STEADY_FRAMES)
