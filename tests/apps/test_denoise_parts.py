"""The suppressor's kernels, each against NumPy or against a signal whose truth is known."""

import numba
import numpy as np
import pytest
from scipy.special import expit

from adaptive.apps.denoiser import network
from adaptive.apps.denoiser.bands import BANDS, CENTRES_HZ, NARROW_BANDS, NARROW_HZ
from adaptive.apps.denoiser.features import COMB, FEATURES, INPUTS, describe, new_features
from adaptive.apps.denoiser.framing import framing_for
from adaptive.apps.denoiser.spectrum import advance, frame_windows, new_spectrum
from adaptive.compiler import elementary
from adaptive.compiler.simd import pointer
from adaptive.dsp.layers import trained_weights
from tests.scenes import ROOT


@numba.njit
def apply(function, values):
    return np.array([function(value) for value in values])


@numba.njit
def listen(spectrum, features, signal, hop):
    for start in range(0, len(signal) - hop + 1, hop):
        advance(spectrum, pointer(signal, start), hop)
        describe(features, pointer(spectrum.band_power, 0), False)


@numba.njit
def run_network(state, features, gains):
    for frame in range(len(features)):
        network.estimate_gains(state, pointer(features[frame], 0), pointer(gains[frame], 0))


def after_hearing(signal, rate=16000):
    _, hop, overlap = framing_for(rate)
    spectrum, features = new_spectrum(rate, frame_windows(rate, hop, overlap)[0]), new_features()
    listen(spectrum, features, signal.astype(np.float32), hop)
    return spectrum, features


def test_elementary_functions():
    wide, near = np.geomspace(1e-37, 1e38, 9999, dtype=np.float32), np.linspace(-120, 120, 9999, dtype=np.float32)
    np.testing.assert_allclose(apply(elementary.log2, wide), np.log2(wide.astype(float)), atol=1e-5)
    np.testing.assert_allclose(apply(elementary.exp2, near), np.exp2(near.astype(float)), rtol=1e-5)
    np.testing.assert_allclose(apply(elementary.tanh, near), np.tanh(near), atol=1e-5)


def test_every_rate_has_a_framing_within_32_ms():
    for rate in range(8000, 96001, 25):
        framing = framing_for(rate)
        assert framing.hop % framing.block == 0
        spare = 0.004 if rate > 16000 else 0
        assert framing.latency <= (0.032 - spare) * rate
        assert (0.012 - spare) * rate < framing.overlap <= framing.hop


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("band", [10, 50, 75])
def test_a_tone_falls_in_its_band(rate, band):
    spectrum, _ = after_hearing(np.sin(2 * np.pi * CENTRES_HZ[band] * np.arange(rate) / rate), rate)
    assert spectrum.band_power.argmax() == band


def test_the_noise_floor_follows_a_rise_of_40_db_within_two_seconds():
    noise = np.random.default_rng(0).standard_normal(5 * 16000)
    noise[: 3 * 16000] *= 0.01
    spectrum, features = after_hearing(noise)
    assert abs(10 * np.log10(np.median(features.noise.power) / np.sum(spectrum.window**2))) < 2


@pytest.mark.parametrize("pitch", [125, 250])
def test_the_comb_marks_a_harmonic_that_is_missing(pitch):
    time, missing = np.arange(3 * 16000) / 16000, 1000
    voice = sum(np.sin(2 * np.pi * hertz * time + hertz) for hertz in range(pitch, 2000, pitch) if hertz != missing)
    _, features = after_hearing(voice * (time > 2.8) + 0.3 * np.random.default_rng(0).standard_normal(len(time)))
    comb = features.values[COMB:][:NARROW_BANDS]
    assert comb[round(missing / NARROW_HZ)] > 0.5
    assert comb[round((missing + pitch / 2) / NARROW_HZ)] < 0


def gains_by_numpy(weights, frames):
    def dense(name, values):
        matrix, biases = weights[name][:-1], weights[name][-1]
        step = np.float32(abs(matrix).max(axis=0)) / 127
        return values @ (np.rint(matrix / step) * step) + biases

    recalled = cell = np.zeros(network.UNITS)
    *detectors, biases, shares = weights["correction"].T.astype(float)
    for features in frames:
        entered = np.maximum(dense("entry", features[:INPUTS]), 0)
        admit, keep, new, show = dense("memory", np.r_[entered, recalled]).reshape(4, -1)
        cell = expit(keep) * cell + expit(admit) * np.tanh(new)
        recalled = expit(show) * np.tanh(cell)
        rule = dense("rule", np.maximum(dense("middle", entered + recalled), 0)).reshape(-1, BANDS)
        logits = rule[0] + np.sum(rule[1:] * features.reshape(-1, BANDS)[1:], axis=0)
        rows = [network.LOGIT_SCALE * logits, *(features[start:][:BANDS] for start in network.CONTEXT)]
        around = np.hstack([np.lib.stride_tricks.sliding_window_view(np.pad(row, 2), 5) for row in rows])
        yield expit(logits + np.maximum(around @ detectors + biases, 0) @ shares)


def test_the_network_computes_its_equations():
    features = np.random.default_rng(0).standard_normal((30, FEATURES), np.float32)
    gains = np.empty((len(features), BANDS), np.float32)
    run_network(network.new_network(trained_weights(network.Weights)), features, gains)
    assert gains.std() > 0.1
    stored = dict(np.load(ROOT / "apps/denoiser/weights.npz"))
    np.testing.assert_allclose(gains, list(gains_by_numpy(stored, features)), atol=1e-3)
