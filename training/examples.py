"""Mix talkers with noises, and reduce each mixture to the network's features and what the loss needs."""

import numpy as np
import torch

from adaptive.apps.denoiser.bands import BANDS, CENTRES_HZ, TOP_HZ
from adaptive.apps.denoiser.features import FEATURES, describe, new_features
from adaptive.apps.denoiser.spectrum import advance, frame_windows, new_spectrum
from adaptive.compiler.arrays import WIDEST_REGISTER
from adaptive.compiler.denormals import flush_denormals, restore_denormals
from adaptive.compiler.elementary import ONE, TINY, ZERO, exp2, log2
from adaptive.compiler.jit import kernel
from adaptive.compiler.simd import move, pointer
from adaptive.dsp.filterbank import pool
from scenes.mixtures import LENGTH
from scenes.sources import RATE

HOP = 256
FRAMES = LENGTH // HOP
COMPRESSION = np.float32(0.3)  # of magnitudes, which makes them about as loud as they sound
PHASE_SHARE = np.float32(0.3)  # how far a bin whose phase the noise has spoilt should be turned down
# Band means, with X the mixture and S the speech: |X|^2, Re(X S*) and |S|^2, then the same three compressed.
MOMENTS = 6
_BINS = 272  # of a frame, padded


class Streams:
    """Endless mixtures, a clip at a time. Some carry on into a new scene, as a microphone's signal does."""

    def __init__(self, rng, talkers, noises, count):
        self.rng, self.talkers, self.noises = rng, talkers, noises
        self.states = [None] * count
        self.features = np.zeros((count, FRAMES, FEATURES), np.float32)
        self.moments = np.zeros((count, FRAMES, MOMENTS, BANDS), np.float32)

    def next_clips(self):
        """Features and moments by [stream, frame], and whether each stream carries on."""
        rng, scratch = self.rng, np.zeros((MOMENTS, _BINS + WIDEST_REGISTER), np.float32)
        carried = [state is not None and rng.random() < 0.35 for state in self.states]
        for row, carries_on in enumerate(carried):
            if not carries_on:
                self.states[row] = new_features(), self._bands_heard()
            state, heard = self.states[row]
            window, _ = frame_windows(RATE, HOP, HOP if rng.random() < 0.8 else rng.integers(32, HOP))
            spectra = new_spectrum(RATE, window), new_spectrum(RATE, window)
            level = np.float32(10 ** rng.normal(0, 0.5))
            _reduce(*self._mixture(), *spectra, state, level, heard, scratch, self.features[row], self.moments[row])
        return torch.from_numpy(self.features), torch.from_numpy(self.moments), torch.tensor(carried)

    def _bands_heard(self):
        """Fewer than all at the low sample rates."""
        top_hz = self.rng.choice([TOP_HZ, 4000, self.rng.uniform(3400, TOP_HZ)], p=[0.86, 0.07, 0.07])
        return np.count_nonzero(top_hz >= CENTRES_HZ)

    def _mixture(self):
        rng = self.rng
        speech, noise = self._any(self.talkers), np.roll(self._any(self.noises), rng.integers(LENGTH))
        if rng.random() < 0.55:
            noise += self._any(self.noises) * 10 ** rng.uniform(-1, 0)
        snr_db = rng.uniform(-5, 15) if rng.random() < 0.75 else rng.uniform(15, 55)
        if rng.random() < 0.02:
            speech = np.zeros_like(speech)
        return speech + noise * float(10 ** (-snr_db / 20) / (noise.std() + 1e-9)), speech

    def _any(self, clips):
        return np.array(clips[self.rng.integers(len(clips))])


@kernel
def _reduce(mixture, speech, x, s, state, level, heard, scratch, features, moments):
    mode = flush_denormals()
    for frame in range(FRAMES):
        advance(x, pointer(mixture, frame * HOP), HOP)
        advance(s, pointer(speech, frame * HOP), HOP)
        for k in range(_BINS):
            scratch[0, k], scratch[2, k] = x.power[k], s.power[k]
        for k in range(_BINS):
            scratch[1, k] = x.real[k] * s.real[k] + x.imaginary[k] * s.imaginary[k]
        for row in (0, 2):
            for k in range(_BINS):
                scratch[row + 3, k] = exp2(COMPRESSION * log2(scratch[row, k] + TINY))
        for k in range(_BINS):
            cosine = scratch[1, k] / np.sqrt(scratch[0, k] * scratch[2, k] + TINY)
            scratch[4, k] = np.sqrt(scratch[3, k] * scratch[5, k]) * (ONE - PHASE_SHARE + PHASE_SHARE * cosine)
        for row in range(MOMENTS):
            pool(x.bands, pointer(scratch[row], 0), pointer(moments[frame, row], 0))
            for band in range(heard, BANDS):
                moments[frame, row, band] = ZERO
        for band in range(BANDS):
            x.band_power[band] = level * moments[frame, 0, band]
        describe(state, pointer(x.band_power, 0), False)
        move(pointer(features[frame], 0), pointer(state.values, 0), FEATURES)
    restore_denormals(mode)
