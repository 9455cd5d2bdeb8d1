"""Finds how far apart two recordings of one call were started, which a causal canceller cannot."""

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.dsp.alignment import find_delay
from adaptive.errors import require_number
from adaptive.samples import real_columns

_SEARCH_RATE = 4000  # Hz: enough for speech, and low enough that drift within seconds does not smear the peak
# The rest is in samples at that rate.
_FOLLOWED = range(-1, 1601)  # delays left to the canceller: zero, as finely as it is measured, to 0.4 s
_MARGIN = 400  # of delay are left after a shift
_ROOM = 100  # sound crosses 8 m in this time
_PIECE = 2000  # short enough to lie within one person's turn
_NEARBY = 8  # pieces, over which drift moves the delay by less than two microphones' delays differ:
_LEAST_GAP = 4
_TURN_DB = 12.0  # the least change in the far end's level against the microphone's when the turn passes


def find_offset(mic: ArrayLike, far: ArrayLike, rate: float) -> int:
    """The samples by which to delay the far end (or, if negative, advance it) before cancelling.

    It is zero if the canceller can follow the delay itself, or if no echo is found. Two microphones in one room are
    lined up so that each hears its own talker first. The signals may differ in length, and a minute of each is plenty.
    """
    import soxr  # only files need it

    rate = require_number("rate", rate, least=_SEARCH_RATE)
    played, heard = (
        soxr.resample(real_columns(name, values).astype(np.float64), rate, _SEARCH_RATE)
        for name, values in (("far", far), ("mic", mic))
    )
    lag = find_delay(played, heard)
    return 0 if lag is None else round(_shift(lag, *_pieces(played, heard, lag)) * rate / _SEARCH_RATE)


def _shift(lag: int, places: Array, lags: Array, levels: Array) -> float:
    if turn := _first_turn(places, lags, levels):
        near_lag, far_lag = turn
        return 0 if near_lag < _FOLLOWED.start and far_lag >= 0 else (near_lag + far_lag) / 2
    is_leak = -_ROOM < lag < 0 and len(lags) and lags[0] < _FOLLOWED.start and np.median(levels) < 0
    return 0 if lag in _FOLLOWED or is_leak else lag - _MARGIN


def _pieces(played: Array, heard: Array, lag: int) -> Array:
    """Of the pieces that have a clear delay near `lag`: their numbers, delays, and the far end's relative levels."""
    played, heard, found = played[max(-lag, 0) :], heard[max(lag, 0) :], []
    for place in range(min(len(played), len(heard)) // _PIECE):
        x, d = (signal[place * _PIECE :][:_PIECE] for signal in (played, heard))
        own = find_delay(x, d)
        if own is not None and abs(own) < 2 * _ROOM:
            found.append((place, lag + own, 10 * np.log10(x.var(axis=0).max() / d.var(axis=0).max())))
    return np.reshape(found, (-1, 3)).T


def _first_turn(places: Array, lags: Array, levels: Array) -> tuple[float, float] | None:
    """The delays of the near talker and the far one, if the far end is a second microphone in the room.

    Then the delay grows whenever the far end gets louder than the microphone. An echo's delay takes no notice.
    """
    near, far = np.nonzero((levels - levels[:, None] > _TURN_DB) & (abs(places - places[:, None]) <= _NEARBY))
    grows = lags[far] - lags[near] >= _LEAST_GAP
    if 2 * grows.sum() <= max(len(grows), _NEARBY):
        return None
    return np.median(lags[near[grows]][:_NEARBY]), np.median(lags[far[grows]][:_NEARBY])
