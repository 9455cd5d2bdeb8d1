"""What the hum canceller removes and keeps, measured against signals whose truth is known."""

import numpy as np
import pytest

from adaptive.apps import HumCanceller, remove_hum
from benchmarks.hum_signals import CASE_RATE, case, output_snr
from scenes.mains import eeg_like, grid_frequency, hum, hum_at, with_artefacts

RATE = 500
both_modes = pytest.mark.parametrize("causal", [True, False], ids=["causal", "offline"])


def humming(seconds=40, channels=4, rate=RATE, hertz=60, seed=0, wander=0.02, **options):
    rng = np.random.default_rng(seed)
    clean = eeg_like(rng, round(seconds * rate), channels, rate)
    return clean, clean + hum(rng, clean.shape, rate, hertz, wander, **options)


def reduction(clean, noisy, out):
    """dB by which the hum fell."""
    return 10 * np.log10(np.nanmean((noisy - clean) ** 2) / np.nanmean((out - clean) ** 2))


@pytest.mark.parametrize(
    ("name", "least_causal", "least_offline"),
    [
        ("steady", 35, 42),
        ("grid wander", 28, 35),
        ("harsh wander", 25.5, 32.5),
        ("59.7 Hz", 28, 34),
        ("amplitude drift", 21, 26),
        ("amplitude steps", 23, 29),
        ("strong", 19, 26),
        ("offsets and pops", 29, 36),
        ("one channel", 23, 30),
    ],
)
def test_output_snr(name, least_causal, least_offline):
    pairs = [case(name, seed) for seed in range(3)]
    for causal, least in (True, least_causal), (False, least_offline):
        assert np.mean([output_snr(c, remove_hum(x, CASE_RATE, causal=causal), CASE_RATE) for c, x in pairs]) > least


@both_modes
@pytest.mark.parametrize(("rate", "channels"), [(128, 32), (250, 8), (1000, 1)])
def test_data_without_hum_comes_back_bit_for_bit(causal, rate, channels):
    rng = np.random.default_rng(rate)
    clean = with_artefacts(rng, eeg_like(rng, 60 * rate, channels, rate), rate)
    canceller = HumCanceller(rate, causal=causal)
    assert canceller.whole(clean).tobytes() == clean.tobytes()
    found = canceller.findings()
    assert (found.mains, found.frequency_range, len(found.track_hertz)) == (None, None, 0)
    assert not found.cleaned.any()


@both_modes
def test_a_channel_without_hum_is_untouched_among_humming_ones(causal):
    clean, noisy = humming()
    noisy[:, 2] = clean[:, 2]
    canceller = HumCanceller(RATE, causal=causal)
    np.testing.assert_array_equal(canceller.whole(noisy)[:, 2], clean[:, 2])
    assert canceller.findings().cleaned.tolist() == [True, True, False, True]


@both_modes
@pytest.mark.parametrize(("hertz", "levels"), [(40, (1,)), (55, (1, 0.2, 0.1)), (62.5, (1, 2, 0.5))])
def test_a_line_that_is_not_the_mains_is_kept(causal, hertz, levels):
    _, signal = humming(hertz=hertz, wander=0, levels=levels)
    np.testing.assert_array_equal(remove_hum(signal, RATE, causal=causal), signal)


@both_modes
@pytest.mark.parametrize("rate", [125, 128, 160, 200, 256, 512.5, 2048])
@pytest.mark.parametrize("mains", [50, 60])
def test_finds_the_mains_at_any_rate(causal, rate, mains):
    clean, noisy = humming(rate=rate, hertz=mains + 0.05, levels=(1,))
    canceller = HumCanceller(rate, causal=causal)
    out = canceller.whole(noisy)
    assert canceller.findings().mains == mains
    assert output_snr(clean, out, rate) > (24 if causal else 29)


@both_modes
@pytest.mark.parametrize(("rate", "mains", "levels"), [(100, 60, (1,)), (250, 60, (1, 0, 0.5)), (160, 60, (1, 0.5))])
def test_aliases_are_cancelled(causal, rate, mains, levels):
    clean, noisy = humming(rate=rate, hertz=mains, levels=levels)
    assert output_snr(clean, remove_hum(noisy, rate, causal=causal), rate) > (21 if causal else 28)  # else 7 at best


@both_modes
def test_alpha_waves_are_not_taken_for_an_alias(causal):
    rate = 250  # where the fourth harmonic of 60 Hz would appear at 10 Hz
    _, noisy = humming(rate=rate, seconds=60)
    alpha = hum(np.random.default_rng(1), noisy.shape, rate, 10, wander=0.7, rms=40, levels=(1,), drift=0.4)
    kept = remove_hum(noisy + alpha, rate, causal=causal) - remove_hum(noisy, rate, causal=causal)
    assert output_snr(alpha, kept, rate) > 25


@both_modes
def test_a_generator_far_off_frequency(causal):
    clean, noisy = humming(hertz=49.1, wander=0.2)
    assert output_snr(clean[RATE:], remove_hum(noisy, RATE, causal=causal)[RATE:], RATE) > (22 if causal else 29)


@both_modes
def test_buzz_in_audio(causal):
    rate, rng = 48_000, np.random.default_rng(0)
    clean = rng.standard_normal((6 * rate, 2))
    noisy = clean + hum(rng, clean.shape, rate, 50, 0.02, rms=3, levels=1 / np.sqrt(np.arange(1, 25)))
    assert output_snr(clean, remove_hum(noisy, rate, causal=causal), rate) > 20


@both_modes
def test_a_given_mains_is_the_only_one_looked_for(causal):
    clean, noisy = humming(hertz=50, levels=(1,))
    np.testing.assert_array_equal(remove_hum(noisy, RATE, causal=causal, mains=60), noisy)
    assert output_snr(clean, remove_hum(noisy, RATE, causal=causal, mains=50), RATE) > 25


@both_modes
def test_hum_that_begins_late_is_found(causal):
    clean, noisy = humming(seconds=60)
    noisy[: 31 * RATE] = clean[: 31 * RATE]
    out = remove_hum(noisy, RATE, causal=causal)
    assert output_snr(clean[32 * RATE :], out[32 * RATE :], RATE) > 23
    assert output_snr(clean[: 31 * RATE], out[: 31 * RATE], RATE) > 30


def test_a_stream_moves_to_the_other_mains():
    clean, first = humming(seconds=60, hertz=50)
    noisy = np.concatenate([first[: 15 * RATE], humming(seconds=60, hertz=60)[1][15 * RATE :]])
    canceller = HumCanceller(RATE)
    assert output_snr(clean[25 * RATE :], canceller.whole(noisy)[25 * RATE :], RATE) > 25
    assert canceller.findings().mains == 60


@both_modes
def test_weak_hum_beside_a_strong_carrier(causal):
    clean, noisy = humming(rms=5, levels=(1,))
    carrier = 1000 * np.sin(2 * np.pi * 93 * np.arange(len(clean)) / RATE)[:, None]
    out = remove_hum(noisy + carrier, RATE, causal=causal) - carrier
    assert output_snr(clean[4 * RATE :], out[4 * RATE :], RATE) > 25


@both_modes
def test_qrs_complexes_keep_their_shape(causal):
    rng, t = np.random.default_rng(0), np.arange(40 * RATE) / RATE
    beats = np.cumsum(rng.uniform(0.7, 0.9, 50))
    ecg = 1000 * np.exp(-0.5 * ((t[:, None] - beats) / 0.006) ** 2).sum(axis=1, keepdims=True)
    ecg += 3 * rng.standard_normal(ecg.shape)
    out = remove_hum(ecg + hum(rng, ecg.shape, RATE, 50, 0.02, rms=100), RATE, causal=causal)
    assert np.abs(out - ecg)[3 * RATE :].max() < 10  # a notch rings at a tenth of the complex


@both_modes
@pytest.mark.parametrize("channels", [1, 8])
@pytest.mark.parametrize("rms", [0, 20, 600])
def test_a_burst_of_real_activity_at_the_mains_frequency_survives(causal, channels, rms):
    _, noisy = humming(channels=channels, rms=rms)
    burst, n = np.zeros_like(noisy), np.arange(RATE // 2)
    burst[20 * RATE + n, 0] = 30 * np.hanning(len(n)) * np.sin(2 * np.pi * 60 * n / RATE)
    kept = remove_hum(noisy + burst, RATE, causal=causal) - remove_hum(noisy, RATE, causal=causal)
    assert np.vdot(kept, burst) / np.vdot(burst, burst) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("lost", [1, 3, 4])
def test_lost_samples(lost):
    at = 20 * RATE + 7
    clean, noisy = (np.delete(x, np.s_[at : at + lost], axis=0) for x in humming(rms=200))
    soon, around = slice(at + RATE // 5, at + RATE), slice(at - RATE // 2, at + RATE // 2)
    assert reduction(clean[soon], noisy[soon], remove_hum(noisy, RATE, causal=True)[soon]) > 30
    assert reduction(clean[around], noisy[around], remove_hum(noisy, RATE)[around]) > 30


@both_modes
def test_gaps_stay_and_do_not_spread(causal):
    clean, noisy = humming(seconds=60)
    noisy[20 * RATE : 30 * RATE] = noisy[: 5 * RATE, 0] = np.nan
    noisy[np.random.default_rng(0).integers(len(noisy), size=300), 1] = np.nan
    noisy[40 * RATE, 2] = np.inf
    out = remove_hum(noisy, RATE, causal=causal)
    gaps = ~np.isfinite(noisy)
    np.testing.assert_array_equal(out[gaps], noisy[gaps])
    assert np.isfinite(out[~gaps]).all()
    noisy[gaps] = out[gaps] = np.nan
    for after in slice(6 * RATE, 20 * RATE), slice(31 * RATE, None):
        assert reduction(clean[after], noisy[after], out[after]) > 22


@both_modes
def test_no_hum_is_added_to_flat_or_railed_channels(causal):
    clean, noisy = humming()
    railed = slice(10 * RATE + 3, 20 * RATE)
    noisy[:, 0], noisy[railed, 1] = 0, 187_500
    out = remove_hum(noisy, RATE, causal=causal)
    assert not out[:, 0].any()
    assert (out[railed, 1][RATE // 50 if causal else 0 :] == 187_500).all()  # with no latency it takes 20 ms to tell
    assert output_snr(clean[railed.stop :, 1:], out[railed.stop :, 1:], RATE) > 25


@both_modes
def test_units_make_no_difference(causal):
    _, noisy = humming()
    units = np.array([1e-15, 1e-6, 1, 1e9])
    out = remove_hum(noisy * units, RATE, causal=causal) / units
    np.testing.assert_allclose(out, remove_hum(noisy, RATE, causal=causal), atol=0.01)


def test_one_second_is_enough_offline():
    clean, noisy = humming(seconds=1, rms=50, wander=0)
    assert reduction(clean, noisy, remove_hum(noisy, RATE)) > 20


@both_modes
@pytest.mark.parametrize(("hertz", "wander", "swell"), [(60, 0.5, 0), (50, 0.02, 0.3), (16.7, 0.05, 0)])
def test_a_reference_gives_the_phase_the_swell_and_any_frequency(causal, hertz, wander, swell):
    rng, t = np.random.default_rng(0), np.arange(40 * RATE)[:, None] / RATE
    clean = eeg_like(rng, len(t), 2, RATE)
    hums = hum(rng, (len(t), 3), RATE, hertz, wander, rms=200, levels=(1,)) * (1 + swell * np.sin(t / 2))
    noisy, reference = clean + hums[:, :2], hums[:, 2] / 200 + 1e-3 * rng.standard_normal(len(t))
    alone, helped = (remove_hum(noisy, RATE, causal=causal, reference=given) for given in (None, reference))
    assert output_snr(clean, helped, RATE) > max(20, output_snr(clean, alone, RATE) + 3)


@both_modes
def test_a_reference_cancels_nothing_that_is_not_there(causal):
    clean, noisy = humming(rms=1000)
    np.testing.assert_array_equal(remove_hum(clean, RATE, causal=causal, reference=(noisy - clean)[:, 0]), clean)


@both_modes
def test_findings_match_the_truth(causal):
    rng = np.random.default_rng(0)
    frequency = grid_frequency(rng, 60 * RATE, RATE, 49.9, 0.1)
    added = hum_at(rng, frequency, 4, RATE, rms=100)
    canceller = HumCanceller(RATE, causal=causal)
    canceller.whole(eeg_like(rng, len(added), 4, RATE) + added)
    found = canceller.findings()
    assert found.mains == 50
    assert found.frequency == pytest.approx(frequency.mean(), abs=0.005)
    assert found.frequency_range == pytest.approx((frequency.min(), frequency.max()), abs=0.02)
    assert np.std(found.track_hertz - frequency[(found.track_seconds * RATE).astype(int), 0]) < 0.01
    np.testing.assert_allclose(found.before, added.std(axis=0), rtol=0.05)
    assert (found.after < found.before / 20).all()
