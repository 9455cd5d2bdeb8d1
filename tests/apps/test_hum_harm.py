"""The hum canceller subtracts only what behaves as the mains does: not notes, and not tones on its harmonics."""

import functools

import numpy as np
import pytest

from adaptive.apps import HumCanceller, remove_hum
from scenes.levels import db
from scenes.mains import MUSIC, buzz_under, chords, eeg_like, hum, hum_at
from scenes.sources import talker

RATE = 8000
both_modes = pytest.mark.parametrize("causal", [True, False], ids=["causal", "offline"])


@functools.cache
def music(name):
    return chords(np.random.default_rng(0), 16, RATE, **MUSIC[name])


def on_a_grid(rate, mains, levels, seconds=90):
    """EEG with hum whose frequency swings by 0.03 Hz, and the time of each sample."""
    rng, t = np.random.default_rng(0), np.arange(seconds * rate)[:, None] / rate
    clean = eeg_like(rng, len(t), 6, rate)
    return clean, clean + hum_at(rng, mains + 0.03 * np.sin(2 * np.pi * t / 31), 6, rate, levels=levels), t


@both_modes
@pytest.mark.parametrize("name", MUSIC)
def test_music_comes_back_bit_for_bit(causal, name):
    np.testing.assert_array_equal(remove_hum(music(name), RATE, causal=causal), music(name))


@pytest.mark.parametrize(("causal", "least"), [(True, 3), (False, 12)])
@pytest.mark.parametrize("name", MUSIC)
@pytest.mark.parametrize("mains", [50, 60])
def test_hum_under_music_is_removed(causal, least, name, mains):
    added = buzz_under(np.random.default_rng(1), music(name), RATE, mains, -16)
    if causal and (name, mains) == ("bass in G", 50):  # which never stops, and is 1 Hz from the fundamental
        least = 0
    assert db(added, remove_hum(music(name) + added, RATE, causal=causal) - music(name)) > least


def test_faint_hum_is_removed_from_under_the_very_notes_that_cover_it():
    guitar = music("guitar in G")
    added = buzz_under(np.random.default_rng(1), guitar, RATE, 50, -28)
    assert db(added, remove_hum(guitar + added, RATE) - guitar) > 10


@pytest.mark.parametrize(("causal", "least"), [(True, 15), (False, 30)])
def test_hum_under_speech_is_removed(causal, least):
    speech = talker(0, 12, RATE)
    added = buzz_under(np.random.default_rng(1), speech, RATE, 50, -6)
    left = remove_hum(speech + added, RATE, causal=causal) - speech
    assert db(added[3 * RATE :], left[3 * RATE :]) > least


@both_modes
@pytest.mark.parametrize("silence", [0.2, 0.9])
def test_silence_before_the_hum_does_not_hide_it(causal, silence):
    speech = talker(0, 3, RATE)
    added = buzz_under(np.random.default_rng(1), speech, RATE, 50, 6)
    left = remove_hum(np.pad(speech + added, (round(silence * RATE), 0)), RATE, causal=causal)[-RATE:] - speech[-RATE:]
    assert db(added[-RATE:], left) > 10


@both_modes
def test_hum_that_is_turned_up_under_speech_is_followed(causal):
    speech = talker(0, 16, RATE)
    added = buzz_under(np.random.default_rng(1), speech, RATE, 50, -12)
    added[6 * RATE :] *= 4
    left = remove_hum(speech + added, RATE, causal=causal) - speech
    assert db(added[10 * RATE :], left[10 * RATE :]) > 10


@both_modes
@pytest.mark.parametrize(
    ("rate", "mains", "levels", "hertz", "size"),
    [(160, 60, (1,), 40, 4), (160, 60, (1, 0.2), 40, 4), (500, 50, (1, 0.2, 0.1), 100, 50), (500, 60, (1,), 180.3, 9)],
    ids=["on an alias", "on an alias that hums", "stronger than the hum", "beside a harmonic"],
)
def test_a_steady_tone_on_a_harmonic_survives(causal, rate, mains, levels, hertz, size):
    clean, noisy, t = on_a_grid(rate, mains, levels)
    tone = size * np.sin(2 * np.pi * hertz * t) * [0, 0, 0, 1, 1, 1]
    late = slice(30 * rate if causal else 0, None)  # only the mains' wander can tell them apart, and that takes time
    left = (remove_hum(noisy + tone, rate, causal=causal) - clean)[late]
    assert np.vdot(left, tone[late]) / np.vdot(tone[late], tone[late]) == pytest.approx(1, abs=0.1)
    assert db((noisy - clean)[late], left - tone[late]) > 17


@both_modes
def test_a_test_tone_in_humming_audio_survives(causal):
    rng = np.random.default_rng(0)
    clean = np.sin(2 * np.pi * 1000 * np.arange(20 * RATE) / RATE) + 0.003 * rng.standard_normal(20 * RATE)
    added = buzz_under(rng, clean, RATE, 50, -20)
    assert db(added[10 * RATE :], (remove_hum(clean + added, RATE, causal=causal) - clean)[10 * RATE :]) > 15


@both_modes
def test_the_harmonics_of_a_perfectly_steady_mains_are_hum(causal):
    rng = np.random.default_rng(0)
    clean = eeg_like(rng, 60 * 500, 4, 500)
    added = hum(rng, clean.shape, 500, 50, 0, rms=50, levels=(1, 1, 2, 0.5))
    assert db(added[1000:], (remove_hum(clean + added, 500, causal=causal) - clean)[1000:]) > 35


@both_modes
def test_where_harmonics_fold_onto_each_other_a_tone_is_still_told_from_them(causal):
    clean, noisy, t = on_a_grid(250, 50, (1, 0.2))
    tone = 8 * np.sin(2 * np.pi * 100 * t) * [0, 0, 0, 1, 1, 1]
    left = (remove_hum(noisy + tone, 250, causal=causal) - clean)[30 * 250 :]
    assert np.vdot(left, tone[30 * 250 :]) / np.vdot(tone[30 * 250 :], tone[30 * 250 :]) > 0.9
    clean, noisy, _ = on_a_grid(250, 50, (1, 0.2, 0.3))
    assert db(noisy - clean, remove_hum(noisy, 250, causal=causal) - clean) > 16


@both_modes
@pytest.mark.parametrize(("keep", "removed"), [(None, [40, 60]), (40, [60]), ([120.2], [60]), ([60, 7], [40])])
def test_the_lines_removed_are_listed_and_any_can_be_kept(causal, keep, removed):
    clean, noisy, _ = on_a_grid(160, 60, (1, 0.5), seconds=31)
    canceller = HumCanceller(160, causal=causal, keep=keep)
    change = np.abs(np.fft.rfft((canceller.whole(noisy) - noisy) * np.hanning(len(noisy))[:, None], axis=0)) ** 2
    added = np.abs(np.fft.rfft((noisy - clean) * np.hanning(len(noisy))[:, None], axis=0)) ** 2
    assert canceller.findings().removed == pytest.approx(removed, abs=0.02)
    for hertz in 40, 60:
        band = slice(31 * hertz - 15, 31 * hertz + 15)
        assert change[band].sum() / added[band].sum() == pytest.approx(float(hertz in removed), abs=0.1)


@both_modes
@pytest.mark.parametrize("seed", range(12))
def test_output_is_finite_and_never_far_louder(causal, seed):
    rng = np.random.default_rng(seed)
    rate = int(rng.choice([100, 120, 250, 1000, 8000]))
    x = eeg_like(rng, 15 * rate, 2, rate) + hum(
        rng, (15 * rate, 2), rate, rng.choice([50, 60]), rms=10 ** rng.uniform(1, 5)
    )
    for start in rng.integers(len(x), size=5):
        x[start : start + rng.integers(3 * rate), rng.integers(2)] *= rng.choice([0, -1, 1e-4, 1e4, np.nan])
    x = (x * 10 ** rng.uniform(-15, 3)).astype(rng.choice(["float32", "float64"]))
    out = remove_hum(x, rate, causal=causal)
    np.testing.assert_array_equal(np.isfinite(out), np.isfinite(x))
    assert (np.nanmax(np.abs(out), axis=0) < 3 * np.nanmax(np.abs(x), axis=0)).all()
