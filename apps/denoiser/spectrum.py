"""Cut a stream into overlapping frames, and find each frame's spectrum and band powers."""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import WIDEST_REGISTER, Array, aligned_zeros
from adaptive.compiler.elementary import ZERO
from adaptive.compiler.jit import subroutine
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp import fft, stft
from adaptive.dsp.filterbank import Filterbank, pool

from .bands import BANDS, filterbank
from .framing import frame_length


class Spectrum(NamedTuple):
    """The last frame of a stream."""

    history: Array  # its samples
    window: Array  # zeros, where the transform is longer than a frame, and then the analysis window
    frame: Array  # scratch
    real: Array
    imaginary: Array
    power: Array  # by bin
    band_power: Array
    plan: Array
    bands: Filterbank


def frame_windows(rate: float, hop: int, overlap: int) -> tuple[Array, Array]:
    """Analysis and synthesis windows as long as the transform. The first is scaled so that no power overflows."""
    length = frame_length(rate)
    size = 1 << (length - 1).bit_length()
    analysis, synthesis = (np.pad(window, (size - length, 0)) for window in stft.windows(length, hop, overlap))
    return analysis / length, synthesis * length


def new_spectrum(rate: float, window: Array) -> Spectrum:
    """The state of a stream that has been silent."""
    size = len(window)
    history, own_window, frame = aligned_zeros((3, size), np.float32)
    own_window[:] = window
    bins = fft.padded_bins(size, np.float32) + WIDEST_REGISTER  # pooling reads past the last
    real, imaginary, power = aligned_zeros((3, bins), np.float32)
    band_power, plan = aligned_zeros(BANDS, np.float32), fft.new_plans(1, size, np.float32)[0]
    return Spectrum(history, own_window, frame, real, imaginary, power, band_power, plan, filterbank(rate, size))


@subroutine
def advance(state: Spectrum, block: Pointer, hop: int) -> None:
    """Take in `hop` samples. The frame's mean is taken out, as an offset would leak into every low band."""
    history, window, frame = pointer(state.history, 0), pointer(state.window, 0), pointer(state.frame, 0)
    real, imaginary, power = pointer(state.real, 0), pointer(state.imaginary, 0), pointer(state.power, 0)
    size = len(state.history)
    stft.push(history, size, block, hop)
    newest, weighted, weight = history[size - 1], ZERO, ZERO  # measuring from a sample makes a constant exactly zero
    for i in range(size):
        weighted += window[i] * window[i] * (history[i] - newest)
        weight += window[i] * window[i]
    mean = newest + weighted / weight
    for i in range(size):
        frame[i] = window[i] * (history[i] - mean)
    fft.forward(pointer(state.plan, 0), frame, real, imaginary)
    for k in range(len(state.power)):
        power[k] = real[k] * real[k] + imaginary[k] * imaginary[k]
    pool(state.bands, power, pointer(state.band_power, 0))
