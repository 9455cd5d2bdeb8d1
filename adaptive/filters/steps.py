"""From the `mu` and `eps` that users give to a kernel's step law."""

import numpy as np

from ..errors import require_number
from ..kernels import step_size
from ..kernels.arrays import Array
from ..kernels.step_size import Step

_SHARE_OF_PEAK = 0.5  # the step that LMS picks, times the loudest power in its delay line


def normalised_step(mu: float, eps: float | None) -> Step:
    """A step divided by the power in the delay line, plus `eps` or a regulariser that follows the levels."""
    mu = require_number("mu", mu, below=2)
    if eps is None:
        return Step(step_size.LEVELLED, mu)
    return Step(step_size.NORMALISED, mu, require_number("eps", eps))


def constant_step(mu: float | None) -> Step:
    """The step given, or one picked from the loudest input so far."""
    if mu is None:
        return Step(step_size.STEADY, _SHARE_OF_PEAK)
    return Step(step_size.CONSTANT, require_number("mu", mu))


def trace_advice(x: Array, taps: int) -> str:
    """The bound mu < 2 / trace(R) for x[channels, references, frames], overall and where it is loudest."""
    power = (np.abs(x).astype(np.float64) ** 2).sum(axis=1)
    window = min(taps, power.shape[1])
    energy = np.pad(power, ((0, 0), (1, 0))).cumsum(axis=1)
    loudest = (energy[:, window:] - energy[:, :-window]).max() * taps / window
    if loudest == 0:
        return "lower mu"
    return (
        f"the stable bound for this input is mu < 2 / (taps * power) = {2 / (taps * power.mean(axis=1).max()):.3g}, "
        f"and {2 / loudest:.3g} in its loudest passage; lower mu or leave it out"
    )
