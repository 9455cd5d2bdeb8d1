"""Finds how far apart two recordings of one call were started, which a causal canceller cannot."""

import numpy as np
from numpy.typing import ArrayLike

from adaptive.dsp.alignment import find_delay
from adaptive.errors import require_number
from adaptive.samples import real_columns

_SEARCH_RATE = 4000  # Hz: enough for speech, and low enough that drift within seconds does not smear the peak
_FOLLOWED = (
    -1 / _SEARCH_RATE,
    0.4,
)  # seconds of delay left to the canceller: zero, as finely as it is measured, and up
_MARGIN = 0.1  # seconds of delay that are left after a shift, as room for drift


def find_offset(mic: ArrayLike, far: ArrayLike, rate: float) -> int:
    """The samples by which to delay the far end (or, if negative, advance it) before cancelling.

    It is zero if the canceller can follow the delay itself, or if no echo is found. The two may differ in length,
    and the first minute of each is plenty.
    """
    import soxr  # only files need it

    rate = require_number("rate", rate, least=_SEARCH_RATE)
    played, heard = (
        soxr.resample(real_columns(name, values).astype(np.float64), rate, _SEARCH_RATE)
        for name, values in (("far", far), ("mic", mic))
    )
    lag = find_delay(played, heard)
    if lag is None or _FOLLOWED[0] <= lag / _SEARCH_RATE <= _FOLLOWED[1]:
        return 0
    return round((lag / _SEARCH_RATE - _MARGIN) * rate)
