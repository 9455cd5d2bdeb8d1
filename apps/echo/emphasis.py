"""Pre-emphasis, as in SpeexDSP: gradient filters converge slowly on speech, whose spectrum falls steeply.

    x'[n] = x[n] - a * x[n - 1],      d'[n] = d[n] - a * d[n - 1],      y[n] = y'[n] + a * y[n - 1]

Both signals pass through the same filter, so the path between them, and the weights that learn it, are unchanged.
A far end that is already flat is left as it is.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer
from adaptive.dsp.correlate import energy

SPEECH = 0.85  # a


class Emphasis(NamedTuple):
    coefficient: float  # a, for a far end that needs it
    last: Array  # the latest sample of each reference, of the primary and of the estimate
    energies: Array  # of the far end so far: as it is, and emphasised


def new_emphasis(references: int, coefficient: float) -> Emphasis:
    """At the start of a stream."""
    return Emphasis(coefficient, np.zeros(references + 2, np.float32), np.zeros(2))


@inline
def observe(emphasis: Emphasis, far: Pointer, block: int) -> float:
    """Take in a block of a reference. Returns a: zero, unless emphasis takes power out of the far end."""
    a, emphasised = np.float32(emphasis.coefficient), np.float32(0)
    for i in range(1, block):
        emphasised += (far[i] - a * far[i - 1]) * (far[i] - a * far[i - 1])
    emphasis.energies[0] += energy(far, block)
    emphasis.energies[1] += emphasised
    return emphasis.coefficient if emphasis.energies[1] < emphasis.energies[0] else 0.0


@inline
def emphasise(emphasis: Emphasis, signal: int, a: float, samples: Pointer, block: int, out: Pointer) -> None:
    """A block of a reference or, after the last of those, of the primary."""
    out[0] = samples[0] - np.float32(a) * emphasis.last[signal]
    for i in range(1, block):
        out[i] = samples[i] - np.float32(a) * samples[i - 1]
    emphasis.last[signal] = samples[block - 1]


@inline
def restore(emphasis: Emphasis, a: float, estimate: Pointer, block: int) -> None:
    """Undo the emphasis of a block of the estimate, in place."""
    y = emphasis.last[len(emphasis.last) - 1]
    for i in range(block):
        y = estimate[i] = estimate[i] + np.float32(a) * y
    emphasis.last[len(emphasis.last) - 1] = y
