"""Whether the near talker speaks, by the forward recursion of a two-state Markov model (as in Sohn et al., 1999).

    prior = p * (1 - stop) + (1 - p) * start,       odds(p) = odds(prior) * likelihood ratio

The ratio rises with the power that both networks keep over the power that they remove. It takes a clear voice to
start, and much less to go on, so a knock is not speech and a faint syllable within a sentence is.
"""

import math

_HOP = 0.016  # seconds, for which the next four are given
_START, _STOP = 0.01, 0.03
_NATS_PER_DB = 0.4
_MOST_FOR, _MOST_AGAINST = 2.0, 0.7  # nats: it takes three hops to start, and about six to stop
_START_DB, _GO_ON_DB = 6.0, -14.0  # kept over removed, at which a hop says nothing either way
_SENTENCE = 0.8  # seconds in which the first threshold comes back


class SpeechDetector:
    """Takes a hop of `seconds` at a time."""

    def __init__(self, seconds: float) -> None:
        self.probability = self._recent = 0.0
        self._hops, self._kept = seconds / _HOP, math.exp(-seconds / _SENTENCE)

    def update(self, kept: float, removed: float) -> None:
        """Take in a hop's powers."""
        p, hops = self.probability, self._hops
        self._recent = max(p, self._kept * self._recent)
        neutral_db = _START_DB + (_GO_ON_DB - _START_DB) * self._recent
        ratio_db = 10 * math.log10(kept / max(removed, 1e-6 * kept)) if kept > 0 else -math.inf
        likelihood = math.exp(hops * min(max(_NATS_PER_DB * (ratio_db - neutral_db), -_MOST_AGAINST), _MOST_FOR))
        prior = p * (1 - hops * _STOP) + (1 - p) * hops * _START
        self.probability = prior * likelihood / (prior * likelihood + 1 - prior)
