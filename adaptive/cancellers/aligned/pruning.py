"""Empties the partitions in which a path has nothing, so that a short one converges as a short filter would.

A telephone line's echo fills 16 ms of a filter that is sized for a room. A partition is empty if its
weights W lie within their own uncertainty P of zero: the mean of |W|^2 / P over the bins is below a half.
"""

import numpy as np

from ...compiler.elementary import TINY
from ...compiler.jit import inline, subroutine
from ...compiler.simd import Pointer
from ...dsp.partitioned import spectrum
from ...kernels import kalman

_TURNS = 5  # partitions looked at in a block
_SPARED = 3  # partitions at the front: the faint end of even a short path lies there
_SIGNIFICANT = 0.5  # the mean of |W|^2 / P below which a partition counts as empty
_BROAD = 0.62  # share of the bins that must be about equally well known: a voice leaves too many unheard
_KEPT = np.float32(0.5)  # of an empty partition's weights and uncertainty, at each turn


@subroutine
def prune(posterior: kalman.Posterior, block: int, blocks: int) -> None:
    """Shrink those empty partitions whose turn it is."""
    weights, bins = posterior.weights, posterior.weights.bins
    for turn in range(_TURNS):
        partition = (blocks * _TURNS + turn) % weights.partitions
        for reference in range(weights.references):
            w, p = spectrum(weights, reference, partition), kalman.uncertainty_of(posterior, reference, partition)
            if partition >= _SPARED and _is_empty(w, p, block, bins):
                for k in range(bins):
                    w[k], w[bins + k], p[k] = _KEPT * w[k], _KEPT * w[bins + k], _KEPT * p[k]


@inline
def _is_empty(w: Pointer, p: Pointer, block: int, bins: int) -> bool:
    """Whether the weights are within their own uncertainty of zero. The bins that are best known count most."""
    least = p[1]
    for k in range(1, block):
        least = min(least, p[k])
    significance = whole = np.float32(0)
    for k in range(1, block):
        inverse = np.float32(1) / (p[k] + TINY)
        significance += least * inverse * ((w[k] * w[k] + w[bins + k] * w[bins + k]) * inverse)
        whole += least * inverse
    return bool(significance < _SIGNIFICANT * whole and whole > _BROAD * block)
