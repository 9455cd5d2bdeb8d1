"""Hum on many channels: the flicker that they share, and probes."""

import numpy as np
import pytest

from adaptive import AdaptiveError
from adaptive.apps import HumCanceller, remove_hum
from scenes.levels import db
from scenes.mains import coloured, eeg_like, flickering_hum, hum

RATE, CHANNELS = 250, 24
SECONDS = np.arange(40 * RATE)[:, None] / RATE
PATCH = np.linspace(1, 0, CHANNELS) ** 2  # where on the head a response shows


def scene(rms=100, seconds=40, rate=RATE, **options):
    rng = np.random.default_rng(0)
    clean = eeg_like(rng, seconds * rate, CHANNELS, rate)
    return clean, flickering_hum(rng, clean.shape, rate, 50, rms, **options)


def snr(clean, out):
    return db(np.nan_to_num(clean[RATE:-RATE]), np.nan_to_num(out - clean)[RATE:-RATE])


def share_kept(response, rms, **options):
    x = sum(scene(rms))
    change = remove_hum(x + response, RATE, **options) - remove_hum(x, RATE, **options)
    return np.sum(change * response) / np.sum(response**2)


@pytest.mark.parametrize("sources", [1, 3])
def test_shared_flicker_is_removed_better_than_channels_alone_allow(sources):
    clean, added = scene(sources=sources)
    alone = np.hstack([remove_hum(pair, RATE) for pair in np.hsplit(clean + added, CHANNELS // 2)])
    assert snr(clean, remove_hum(clean + added, RATE)) > snr(clean, alone) + 8


def test_the_rank_is_kept_and_the_units_do_not_matter():
    clean, added = scene()
    out, units = remove_hum(clean + added, RATE), np.logspace(-13, 6, CHANNELS)
    assert np.linalg.svdvals(out) == pytest.approx(np.linalg.svdvals(clean), rel=0.05)
    assert snr(out, remove_hum((clean + added) * units, RATE) / units) > 50


def test_an_average_reference_is_no_obstacle():
    clean, added = (part - part.mean(axis=1, keepdims=True) for part in scene())
    assert snr(clean, remove_hum(clean + added, RATE)) > 24


def test_gaps_flat_stretches_and_channels_without_hum_come_back_as_they_are():
    clean, added = scene()
    added[:, 5] = 0
    x = clean + added
    x[1000:1100, 1], x[3000:3005], x[:, 2], x[5000:5200, 3] = np.nan, np.nan, 7.0, 500.0
    out, passed = remove_hum(x, RATE), np.isnan(x) | (x == 7) | (x == 500) | (added == 0)
    np.testing.assert_array_equal(out[passed], x[passed])
    assert np.isfinite(out[~passed]).all()
    assert snr(np.where(passed, np.nan, clean), out) > 18


@pytest.mark.parametrize("hertz", [40, 48, 100])
def test_a_steady_response_is_kept(hertz):
    assert share_kept(5 * PATCH * np.sin(2 * np.pi * hertz * SECONDS), 30) == pytest.approx(1, abs=0.1)


def test_a_burst_on_the_line_is_kept():
    assert share_kept(40 * PATCH * np.sin(2 * np.pi * 50 * SECONDS) * (abs(SECONDS - 5) < 0.25), 30) > 0.85


def test_a_broad_rhythm_around_the_line_is_not_taken_for_flicker():
    rhythm = coloured(np.random.default_rng(1), len(SECONDS), 1, RATE, lambda f: np.exp(-(((f - 50) / 6) ** 2)))
    assert share_kept(10 * PATCH * rhythm, 10) > 0.55


def test_a_kept_line_keeps_its_flicker():
    clean, added = scene()
    second = flickering_hum(np.random.default_rng(1), clean.shape, RATE, 100, 20)
    assert snr(clean + second, remove_hum(clean + added + second, RATE, keep=100)) > 22


def test_an_alias_beside_the_line_stays_removed():
    rate, rng = 160, np.random.default_rng(0)
    clean = eeg_like(rng, 60 * rate, CHANNELS, rate)
    added = hum(np.random.default_rng(1), clean.shape, rate, 60, 0.02, rms=100, levels=(1, 0.5))
    flicker = 1 + 0.1 * coloured(rng, len(clean), 1, rate, lambda f: (f > 0) / (1 + f**2))
    assert snr(clean, remove_hum(clean + added * flicker, rate)) > 15


def test_stretches_join_without_a_seam():
    clean, added = scene(seconds=190, rate=125)
    error = remove_hum(clean + added, 125) - clean
    by_second = np.square(error).reshape(190, -1).mean(axis=1)[1:-1]
    assert by_second.max() < 4 * np.median(by_second) < 0.04 * clean.var()


@pytest.mark.parametrize("causal", [True, False])
def test_a_probe_of_384_channels_at_30_khz(causal):
    rate, rng = 30_000, np.random.default_rng(0)
    angles = 2 * np.pi * 60 * np.arange(3000)[:, None] / rate + rng.normal(0, 0.4, 384)
    clean, added = rng.standard_normal((3000, 384)), 5 * np.cos(angles)
    blocks = [np.roll(clean, shift, axis=1) for shift in range(2)]
    *_, last = filter(len, HumCanceller(rate, causal=causal).aligned((blocks[n % 2] + added, None) for n in range(12)))
    assert db(added[-len(last) :], last - blocks[1][-len(last) :]) > 20


def test_more_samples_a_second_than_the_limit_are_refused():
    with pytest.raises(AdaptiveError, match="16,777,216 samples"):
        HumCanceller(30_000).process(np.zeros((10, 600)))
