"""Hum removal by a filter of the user's choice."""

import numpy as np
import pytest

from adaptive import LMS, NLMS, AdaptiveError, LatticeRLS
from adaptive.apps import HumCanceller, remove_hum
from benchmarks.hum_signals import CASE_RATE, case, output_snr
from scenes.mains import eeg_like, hum

RATE = 250
both_modes = pytest.mark.parametrize("causal", [True, False], ids=["causal", "offline"])


def humming(seconds=30, channels=3, **options):
    rng = np.random.default_rng(0)
    clean = eeg_like(rng, seconds * RATE, channels, RATE)
    return clean, clean + hum(rng, clean.shape, RATE, 60, 0.02, levels=(1, 0.3), **options)


@both_modes
def test_nlms_at_its_default_step_on_a_wandering_grid(causal):
    clean, noisy = case("grid wander", 0)
    assert output_snr(clean, remove_hum(noisy, CASE_RATE, causal=causal, filter=NLMS(2)), CASE_RATE) > 25


@both_modes
def test_the_filter_itself_adapts_on_sines_and_cosines_and_keeps_the_weights(causal):
    calls = []

    class Watched(LMS):
        def process(self, x, d, **options):
            calls.append((x.copy(), d.copy()))
            return super().process(x, d, **options)

    lms = Watched(1, mu=0.01)
    remove_hum(humming(channels=1)[1], RATE, causal=causal, filter=lms)
    x, d = (np.concatenate(arrays)[:, 0] for arrays in zip(*calls, strict=True))
    fundamental, second = x[-RATE:].view(complex).T[:2]
    np.testing.assert_allclose(np.angle(fundamental[1:] / fundamental[:-1]), 2 * np.pi * 60 / RATE, atol=0.05)
    np.testing.assert_allclose(second, fundamental**2, atol=1e-9)
    assert not x[-RATE:, 4:].any()
    weights = np.zeros(x.shape[1])
    for u, wanted in zip(x, d, strict=True):
        weights += 0.01 * (wanted - weights @ u) * u
    np.testing.assert_allclose(lms.weights[0, 0], weights, atol=1e-9)
    assert np.hypot(*weights[2:4]) / np.hypot(*weights[:2]) == pytest.approx(0.3, abs=0.06)


@both_modes
def test_a_filter_that_does_not_learn_removes_nothing(causal):
    _, noisy = humming()
    canceller = HumCanceller(RATE, causal=causal, filter=LMS(2, mu=1e-15))
    np.testing.assert_allclose(canceller.whole(noisy), noisy, atol=1e-6)
    found = canceller.findings()
    np.testing.assert_allclose(found.after, found.before, rtol=0.1)


@both_modes
def test_offsets_units_gaps_and_clean_channels(causal):
    clean, noisy = humming(seconds=40)
    noisy[:, 2], noisy[20 * RATE : 21 * RATE, 0] = clean[:, 2], np.nan
    signal = (noisy + 5e4) * [1e-12, 1e6, 1]
    out = remove_hum(signal, RATE, causal=causal, filter=NLMS(2))
    np.testing.assert_array_equal(np.isnan(out), np.isnan(signal))
    np.testing.assert_array_equal(out[:, 2], signal[:, 2])
    assert output_snr(clean[22 * RATE :, :2], (out / [1e-12, 1e6, 1])[22 * RATE :, :2], RATE) > 23


def test_a_stream_does_not_depend_on_its_calls():
    _, noisy = humming()
    canceller = HumCanceller(RATE, filter=NLMS(2))
    pieces = [canceller.process(piece) for piece in np.array_split(noisy, 211)]
    np.testing.assert_allclose(np.concatenate(pieces), canceller.whole(noisy), atol=1e-6)


def test_the_weights_carry_over_from_stretch_to_stretch():
    clean, noisy = humming(seconds=400, channels=1)
    errors = (remove_hum(noisy, RATE, filter=NLMS(2)) - clean).reshape(200, -1).std(axis=1)
    assert errors[2:].max() < 0.15 * (noisy - clean).std()


def test_a_mains_channel_gives_the_reference():
    rng = np.random.default_rng(0)
    clean, hums = eeg_like(rng, 40 * RATE, 2, RATE), hum(rng, (40 * RATE, 3), RATE, 16.7, 0.05, rms=50, levels=(1,))
    out = remove_hum(clean + hums[:, :2], RATE, causal=True, reference=hums[:, 2], filter=NLMS(2))
    assert output_snr(clean, out, RATE) > 17


def test_a_filter_of_one_reference_is_refused_at_once():
    with pytest.raises(AdaptiveError, match="one reference"):
        remove_hum(np.zeros(9), RATE, filter=LatticeRLS(2))
