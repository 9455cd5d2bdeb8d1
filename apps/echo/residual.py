"""How much echo a filter leaves, for filters that keep no account of their own uncertainty.

The residual echo is taken to be a leak of the estimate (Valin, 2007). In each bin, with S the recent power of the
estimate and N that of the error, the leak is the weighted least-squares fit of

    N = leak * S,       with weights 1 / (N + leak * S)^2

so a block that a near talker fills counts for little. The network was trained behind a steady and a quick Kalman
filter. It is told of this one as of a quick filter that has the lead, so that it stays wary of what is left.
"""

from typing import Any, NamedTuple

import numpy as np

from adaptive.cancellers.aligned.report import correlation, note_energies
from adaptive.compiler.arrays import Array, aligned_zeros
from adaptive.compiler.elementary import FAINTEST, ONE
from adaptive.compiler.jit import inline
from adaptive.compiler.runs import row_of
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp import fft
from adaptive.dsp.correlate import energy
from adaptive.dsp.partitioned import Transform, error_spectrum

_ERROR_WEIGHT = np.float32(0.2)  # of a block in N
_ESTIMATE_WEIGHT = np.float32(0.04)  # in S: it must last as a room rings beyond the filter's end
_LEAK_WEIGHT = np.float32(0.02)  # in the fit
_LEAST_LEAK, _MOST_LEAK = np.float32(1e-6), np.float32(10)
_ENERGY_KEPT = 0.95  # each block
# What the default stage reports while its quick filter has the lead:
_STEADY_SHARE, _QUICK_ERROR = 0.0, -0.1
_OVERESTIMATE, _QUICK_LEAK = np.float32(4), np.float32(2)
_NOISE, _TAIL, _LEAK, _CROSS, _SQUARE = range(5)


class ResidualEstimator(NamedTuple):
    rows: Array  # [N, S, the leak, and the two sums of its fit, bins]
    sums: Array  # recent: of error * estimate, estimate^2 and error^2
    plan: Array
    error: Array  # [block]: scratch, as are
    frame: Array
    spectra: Array  # [error and estimate, 2 * bins]


def new_residual_estimator(block: int) -> ResidualEstimator:
    """An estimator that has seen nothing."""
    bins = fft.padded_bins(2 * block, np.float32)
    rows, error, frame, spectra = (
        aligned_zeros(shape, np.float32) for shape in ((5, bins), block, 2 * block, (2, 2 * bins))
    )
    return ResidualEstimator(rows, np.zeros(3), fft.new_plans(1, 2 * block, np.float32), error, frame, spectra)


@inline
def estimate_residual(estimator: ResidualEstimator, mic: Pointer, estimate: Pointer, out: Pointer, status: Any) -> None:
    """Take in a block, and fill in its two rows of residual power and its statistics."""
    block, error, sums = len(estimator.error), pointer(estimator.error, 0), estimator.sums
    for i in range(block):
        error[i] = mic[i] - estimate[i]
    d, y, e = energy(mic, block), energy(estimate, block), energy(error, block)
    for index, added in enumerate(((d - y - e) / np.float32(2), y, e)):
        sums[index] = _ENERGY_KEPT * sums[index] + added
    note_energies(status, d, y, e)
    status.recent_correlation = correlation(sums[0], sums[1], sums[2])
    status.steady_share, status.quick_error = _STEADY_SHARE, _QUICK_ERROR

    transform = Transform(pointer(estimator.plan, 0), pointer(estimator.frame, 0), block, estimator.rows.shape[1])
    error_spectrum(transform, error, row_of(estimator.spectra, 0))
    error_spectrum(transform, estimate, row_of(estimator.spectra, 1))
    _fit_leak(estimator, out)


@inline
def _fit_leak(estimator: ResidualEstimator, out: Pointer) -> None:
    rows, bins = estimator.rows, estimator.rows.shape[1]
    e, y = row_of(estimator.spectra, 0), row_of(estimator.spectra, 1)
    noise, tail, leak = row_of(rows, _NOISE), row_of(rows, _TAIL), row_of(rows, _LEAK)
    cross, square = row_of(rows, _CROSS), row_of(rows, _SQUARE)
    for k in range(bins):
        noise[k] += _ERROR_WEIGHT * (e[k] * e[k] + e[bins + k] * e[bins + k] - noise[k])
        tail[k] += _ESTIMATE_WEIGHT * (y[k] * y[k] + y[bins + k] * y[bins + k] - tail[k])
        weight = ONE / (noise[k] + max(leak[k], _LEAST_LEAK) * tail[k] + FAINTEST)
        s, n = weight * tail[k], weight * noise[k]
        kept = ONE - _LEAK_WEIGHT * s * leak[k]  # the past is forgotten only as fast as evidence replaces it
        cross[k], square[k] = kept * cross[k] + s * n, kept * square[k] + s * s
        leak[k] = min(cross[k] / (square[k] + FAINTEST), _MOST_LEAK)
        out[k] = _OVERESTIMATE * leak[k] * tail[k]
        out[bins + k] = out[k] + _QUICK_LEAK * tail[k]
