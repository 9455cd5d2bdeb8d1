"""A running guess at the power gain from a reference to a primary, for rules that must work at any level.

It is the regression of the primary's power on the reference's, so loud passages of the reference decide it,
and it holds while the reference is silent or faint. Whatever else is in the primary makes it an overestimate.
"""

from typing import Any

import numpy as np

from ..compiler.jit import inline

_MEMORY = 256  # blocks of a reference at its usual loudness
LASTING = 1 / 32  # weight of one block in the lasting powers
_EXPLAINED = 0.5  # an error below this share of the primary shows that the weights are real
_RANGE = 1e30  # gains beyond this, or its inverse, would overflow float32

GAUGE = np.dtype([(name, "f8") for name in ("reference", "cross", "square", "primary", "error")])


@inline
def observe(gauge: Any, partitions: int, reference: float, primary: float, error: float) -> None:
    """Take in the energies of one block."""
    gauge.reference += (reference - gauge.reference) / (1 + partitions / 4)  # the path spreads it about so far
    gauge.primary += LASTING * (primary - gauge.primary)
    gauge.error += LASTING * (error - gauge.error)
    weight = gauge.reference**2
    if weight > 0:  # the past is forgotten only as fast as evidence comes to replace it
        kept = 1 - min(1 / _MEMORY, 2 * weight / (gauge.square + weight))
        gauge.cross, gauge.square = kept * gauge.cross + gauge.reference * primary, kept * gauge.square + weight


@inline
def gain(gauge: Any) -> float:
    """The guess, or zero until both signals have been heard."""
    return min(max(gauge.cross / gauge.square, 1 / _RANGE), _RANGE) if gauge.cross > 0 else 0.0


@inline
def is_explained(gauge: Any) -> bool:
    """Whether the filter has lately removed most of the primary."""
    explained: bool = gauge.error < _EXPLAINED * gauge.primary
    return explained
