"""Finds the delay of an echo's strongest arrival, by a running cross-correlation of whitened signals.

    r[lag] = ifft(sum over recent blocks of conj(X[lag]) * D / sqrt(Sxx * Sdd))

With Sxx and Sdd the recent powers, this is the smoothed coherence transform (Knapp and Carter, 1976).
The correlation is kept as one cross-spectrum for each block of lag, so it costs no long transform. Only the
lowest bins take part: they hold the speech, and drift smears them least.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array, aligned_zeros
from ..compiler.elementary import FAINTEST
from ..compiler.jit import inline, subroutine
from ..compiler.runs import clear
from ..compiler.simd import Pointer, fma, lanes, like, pointer, total, zeros
from .partitioned import Transform, correlation_at, load_bins, store_bins, to_frame, to_spectrum

_BINS = 64  # about 4 kHz
_MEMORY = 2.0  # seconds of correlation
_LEVEL_WEIGHT = 0.8  # of one block in the powers that whiten
_FAINT = 1e-4  # of a signal's loudest power: whitening does not raise what is below
_PEAK_DECAY = 0.999  # of that loudest power, each block
_TAPER = 0.125  # of a block, at each end
_INTERVAL = 4  # blocks between searches
CLEAR_PEAK = 5.5  # standard deviations: chance reaches about 5 between two voices
_OWN_SHARE = 0.01  # of the energy around a peak counts against it: voiced sounds raise whole blocks of lags
_AGREEING = 3  # searches in a row that must give the same delay
_WARM_UP = 0.05  # of the memory must be filled: the first few blocks correlate with anything

FINDING = np.dtype(
    [
        ("delay", "i8"),  # samples; -1 until one is found
        ("candidate", "i8"),
        ("agreeing", "i8"),
        ("clarity", "f8"),  # of the latest peak, in standard deviations
        ("blocks", "i8"),
        ("heard", "i8"),  # blocks since both signals ended any digital silence
        ("kept", "f8"),  # of the correlation, each block
        ("filled", "f8"),  # share of the memory
    ]
)


class DelayEstimator(NamedTuple):
    far: Array  # [lags, 2, _BINS]: a ring of whitened spectra
    cross: Array  # likewise, by lag
    mic: Array  # [2, _BINS]
    levels: Array  # [far and mic, _BINS + 1]: recent powers, and the loudest
    finding: Array


def new_delay_estimator(rate: float, block: int, longest: int) -> DelayEstimator:
    """An estimator of delays up to `longest` samples."""
    shape = (longest // block + 1, 2, _BINS)
    finding = np.zeros(1, FINDING)
    finding["delay"], finding["kept"] = -1, 1 - block / rate / _MEMORY
    far, cross, mic, levels = (aligned_zeros(size, np.float32) for size in (shape, shape, shape[1:], (2, _BINS + 1)))
    return DelayEstimator(far, cross, mic, levels, finding)


@subroutine
def track_delay(estimator: DelayEstimator, transform: Transform, far: Pointer, mic: Pointer, scratch: Pointer) -> bool:
    """Take in the far end's X and a block of the microphone. Says whether the delay is freshly confirmed."""
    finding, lags = estimator.finding[0], len(estimator.far)
    newest, whitened = -finding.blocks % lags, pointer(estimator.mic, 0)
    _whiten(far, transform.bins, pointer(estimator.levels, 0), pointer(estimator.far, newest * 2 * _BINS))
    _tapered_spectrum(transform, mic, scratch)
    _whiten(scratch, transform.bins, pointer(estimator.levels, _BINS + 1), whitened)
    kept = like(whitened[0], finding.kept)
    for lag in range(lags):
        slot = newest + lag - (lags if newest + lag >= lags else 0)
        x, cross = pointer(estimator.far, slot * 2 * _BINS), pointer(estimator.cross, lag * 2 * _BINS)
        for k in range(0, _BINS, lanes(zeros(x, 1))):
            real, imaginary = correlation_at(x, whitened, _BINS, k)
            old_real, old_imaginary = load_bins(cross, _BINS, k)
            store_bins(cross, _BINS, k, fma(kept, old_real, real), fma(kept, old_imaginary, imaginary))
    finding.blocks += 1
    if estimator.levels[0, _BINS] > 0 and estimator.levels[1, _BINS] > 0:
        finding.heard += 1
        finding.filled += (1 - finding.kept) * (1 - finding.filled)
    if finding.blocks % _INTERVAL or finding.filled < _WARM_UP:
        return False
    delay, finding.clarity = _peak(estimator, transform, scratch)
    tolerance = transform.block // 8
    agrees = finding.clarity > CLEAR_PEAK and abs(delay - finding.candidate) <= tolerance
    finding.candidate, finding.agreeing = delay, finding.agreeing + 1 if agrees else 0
    if finding.agreeing < _AGREEING - 1:
        return False
    finding.delay = delay
    return True


@inline
def _tapered_spectrum(transform: Transform, samples: Pointer, out: Pointer) -> None:
    """As E is made, but faded in and out: whitening would make the edges of any two signals' blocks correlate."""
    block, slope = transform.block, np.float32(1 / (_TAPER * transform.block))
    for i in range(block):
        taper = min(np.float32(min(i + 1, block - i)) * slope, np.float32(1))
        transform.frame[i], transform.frame[block + i] = 0, taper * samples[i]
    to_spectrum(transform, transform.frame, out)


@subroutine
def _whiten(values: Pointer, bins: int, levels: Pointer, out: Pointer) -> None:
    mean = np.float32(0)
    for k in range(_BINS):
        levels[k] += np.float32(_LEVEL_WEIGHT) * (
            values[k] * values[k] + values[bins + k] * values[bins + k] - levels[k]
        )
        mean += levels[k] / np.float32(_BINS)
    levels[_BINS] = max(mean, _PEAK_DECAY * levels[_BINS])
    floor = np.float32(_FAINT) * levels[_BINS] + FAINTEST
    for k in range(_BINS):
        scale = np.float32(1) / np.sqrt(levels[k] + floor)
        out[k], out[_BINS + k] = scale * values[k], scale * values[bins + k]
    out[0] = 0  # an offset correlates at every lag


@inline
def _peak(estimator: DelayEstimator, transform: Transform, scratch: Pointer) -> tuple[int, float]:
    """The lag of the highest peak near the lags that have most energy, and how far it stands out."""
    best, most, overall = 0, 0.0, 0.0
    for lag in range(len(estimator.cross)):
        cross, sums = pointer(estimator.cross, lag * 2 * _BINS), zeros(scratch, 1)
        for k in range(0, _BINS, lanes(sums)):
            real, imaginary = load_bins(cross, _BINS, k)
            sums = fma(real, real, fma(imaginary, imaginary, sums))
        energy = total(sums)
        overall += energy
        if energy > most:
            best, most = lag, energy
    if most == 0:
        return 0, 0.0
    place, height = 0, 0.0
    for lag in range(max(best - 1, 0), best + 1):  # reverberation may outweigh the block that holds the arrival
        clear(scratch, 2 * transform.bins)
        cross = pointer(estimator.cross, lag * 2 * _BINS)
        for k in range(_BINS):
            scratch[k], scratch[transform.bins + k] = cross[k], cross[_BINS + k]
        to_frame(transform, scratch)
        for i in range(transform.block):
            if abs(transform.frame[i]) > height:
                place, height = lag * transform.block + i, abs(transform.frame[i])
    # Early on, the long lags have seen nothing yet.
    typical = overall / min(len(estimator.cross), estimator.finding[0].heard / 2) + _OWN_SHARE * most
    return place, height * transform.block * np.sqrt(2 / typical)
