"""Covers the first syllables of a far end that starts again after digital silence.

A player that has run dry resumes with a new delay. An echo that then comes earlier than the last looks just like a near
talker, until the delay is found again. So for that long the echo is bounded without regard to its timing, as in
Geigel's detector:

    gain <= 1 - margin * coupling * (the far end's peak power) / (the error's power)

That is not done to a talker who was already speaking, and it ends once the filter works or the new delay is known.
"""

_SEARCH = 0.45  # seconds from the echo's arrival in which its delay is found
_USUAL_DELAY = 0.2  # seconds, until one has been
_SETTLING = 0.1  # seconds that the suppressor takes to catch up with a new delay
_FADE, _FADE_DB = 0.4, 40.0  # the seconds in which the bound is then let go, and by how much
_JUMP = 0.001  # seconds: more than drift moves a delay
_LOUDER = 10.0  # a far end that grows by this much starts anew: what came before may have been lost in the noise
_MARGIN = 10.0  # a room returns some vowels this much more strongly than the mean
_WORKS = 8.0  # the subtracted echo's energy over the error's
_PRESUMED = 3.0  # seconds of far end before the coupling is known
_DUCKED = 0.4  # the gain meanwhile: it may be a talker, who must still be understood
_MEMORY = 10.0  # seconds of far end over which the coupling is taken


class OnsetGuard:
    """Takes each hop's powers. The far end's may be in other units than the rest."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds  # of a hop
        self._heard = self._far = self._echo = 0.0  # seconds of far end, its recent energy, and that of its echo
        self._coupling = 0.0  # the one over the other, at the last silence
        self._start = self._peak = 0.0  # the far end's power at the last onset, and its most since the silence
        self._error = self._estimate = 0.0  # energies since the onset
        self._old_delay, self._is_known = _USUAL_DELAY, False  # before the silence, and whether the new one is
        self._left = -_FADE  # seconds until the fade

    @property
    def is_blind(self) -> bool:
        """Whether an echo of unknown strength may be arriving, as at the start of a call."""
        return self._left > 0 and self._heard < _PRESUMED

    def limit(self, far: float, error: float, estimate: float, delay: float | None, in_speech: bool) -> float:
        """The most gain that this hop may have."""
        delay = _USUAL_DELAY if delay is None else delay
        self._follow_far(far, estimate, delay)
        if far > _LOUDER * self._start and not self._is_known:
            self._start, self._error, self._estimate = far, 0.0, 0.0
            self._left = -_FADE if in_speech else _SEARCH + delay
        self._count_down(error, estimate, delay)
        if self._left <= -_FADE or error == 0:
            return 1.0
        fade: float = 10 ** (_FADE_DB / 10 * min(0.0, self._left / _FADE))
        bound = max(0.0, 1 - fade * _MARGIN * self._coupling * self._peak / error)
        return min(bound, _DUCKED) if self.is_blind else bound

    def _follow_far(self, far: float, estimate: float, delay: float) -> None:
        self._peak = max(far, self._peak if self._start or self._left > -_FADE else 0.0)
        if far == 0:
            self._start, self._coupling = 0.0, self._echo / self._far if self._far else 0.0
            self._old_delay, self._is_known = delay, False
            return
        kept = 1 - self._seconds / _MEMORY
        self._heard += self._seconds
        self._far, self._echo = kept * self._far + far, kept * self._echo + estimate

    def _count_down(self, error: float, estimate: float, delay: float) -> None:
        self._error, self._estimate = self._error + error, self._estimate + estimate
        self._left -= self._seconds
        if not self._start:
            return
        if self._estimate > _WORKS * self._error:
            self._left, self._is_known = -_FADE, True
        elif abs(delay - self._old_delay) > _JUMP:
            self._left, self._is_known = min(self._left, _SETTLING), True
