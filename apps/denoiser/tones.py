"""Cancel hum, buzz and whines in speech from one microphone, with no latency.

The mains goes first, by the canceller that cleans EEG. Any tone that is left for two seconds gets a tracker
of the same kind, for itself and its harmonics. Without tones the audio comes back unchanged.
"""

from dataclasses import dataclass

from adaptive.errors import require_number
from adaptive.kernels.arrays import Array

from ..hum.causal import CausalCanceller
from ..hum.comb import Comb, as_columns
from ..hum.harmonics import Source
from ..hum.history import History
from ..stream import Cleaner
from .tone_search import ToneSearch

MIN_RATE, MAX_RATE = 4000, 384_000  # Hz
MOST_TONES = 6
_HARMONICS = 8  # of each tone
_LOOK_SECONDS = 0.9  # a tone must be seen in two looks running, which no vowel lasts
_STEADY = 0.007  # the share by which its frequency may change between them: less than any voice does
_ASTRAY = 0.05  # a tracker that has moved by this share is following something else
_APART_BINS = 2.0  # of the search. Nearer sightings are one tone.
_LEAST_RESTLESSNESS = 10.0  # motors hold their speed less well than a grid
_GRID_HZ = 50.0


@dataclass(frozen=True)
class ToneFindings:
    mains: int | None  # 50 or 60, if hum was found
    tones: tuple[float, ...]  # the other fundamentals that are being cancelled now, in Hz


class ToneCanceller(Cleaner):
    """Subtracts steady tones and leaves speech as it is. A reference, if one is given, is not used."""

    def __init__(self, rate: float) -> None:
        self.rate = require_number("rate", rate, MIN_RATE, MAX_RATE + 1)
        self.latency = 0
        self._search = ToneSearch(self.rate, _LOOK_SECONDS)
        self._start(1, 0)  # so that there are findings before the first call

    def findings(self) -> ToneFindings:
        """The mains, and the other tones."""
        return ToneFindings(self._mains.mains, tuple(comb.hertz for comb in self._combs if comb.cancelling.any()))

    def _start(self, channels: int, references: int) -> None:
        self._mains = CausalCanceller(self.rate, None, channels, 0)
        self._left = History(self._search.frames, channels)  # what the cancellers have left
        self._combs: list[Comb] = []
        self._seen: list[float] = []  # at the last look

    def _clean(self, signal: Array, reference: Array | None) -> Array:
        out = self._mains.clean(as_columns(signal), None)
        start, period = 0, self._search.frames
        while start < len(out):
            piece = out[start : start + period - self._left.position % period]
            for comb in self._combs:
                comb.cancel(piece, piece)
            self._left.append(piece)
            if self._left.position % period == 0:
                self._look()
            start += len(piece)
        return out

    def _look(self) -> None:
        """Drop the trackers that have lost their tone, and start one for each tone that was also there last time."""
        self._combs = [c for c in self._combs if c.cancelling.any() and _near(c.hertz, c.source.hertz, _ASTRAY)]
        past = self._left.last(self._search.frames)
        earlier, self._seen = self._seen, self._search.find(past)
        lasting = [hertz for hertz in self._seen if any(_near(hertz, other, _STEADY) for other in earlier)]
        for hertz in self._fundamentals(lasting)[: MOST_TONES - len(self._combs)]:
            restlessness = max(_LEAST_RESTLESSNESS, hertz / _GRID_HZ)
            comb = Comb(Source(hertz, _HARMONICS, aliases=False, restlessness=restlessness), self.rate, past.shape[1])
            comb.cancel(past, past)  # the next one rehearses on what this one leaves
            self._combs.append(comb)

    def _fundamentals(self, tones: list[float]) -> list[float]:
        """Those that are not a harmonic of another, or of one that is being tracked."""
        tracked = [comb.hertz for comb in self._combs]
        multiples = [h * hertz for hertz in tones + tracked for h in range(2, _HARMONICS + 1)]
        apart = _APART_BINS * self._search.resolution
        return [hertz for hertz in tones if all(abs(hertz - other) > apart for other in multiples + tracked)]


def _near(hertz: float, other: float, share: float) -> bool:
    return abs(hertz - other) < share * other
