import numpy as np
import pytest

from adaptive import AdaptiveError, Equaliser
from adaptive.theory import plot_constellation
from scenes.links import PROAKIS, link, mmse, qam

PULSE = np.convolve(np.sinc(np.arange(-6, 7) / 2 + 0.2) * np.hanning(13), [1, 0, 0.3j, 0.4])  # at two samples a symbol


def excess_db(result, sent, least, last=5000):
    errors = result.estimate[-last:] - sent[: len(sent) - result.delay][-last:]
    return 10 * np.log10(np.mean(abs(errors) ** 2) / least)


@pytest.mark.parametrize("points", [4, 16])
@pytest.mark.parametrize("channel", PROAKIS)
@pytest.mark.parametrize(("taps", "feedback", "snr"), [(11, 0, 10), (31, 0, 20), (31, 0, 30), (15, 6, 35)])
def test_defaults_come_within_1_db_of_the_mmse_equaliser(points, channel, taps, feedback, snr):
    sent, received = link(0, qam(points), PROAKIS[channel], snr, 12000)
    result = Equaliser(taps, constellation=qam(points), feedback=feedback).process(received, sent[:500])
    assert excess_db(result, sent, mmse(PROAKIS[channel], snr, taps, feedback)[0]) < 1


@pytest.mark.parametrize(("level", "offset", "lateness"), [(1e-6, 0.01, 0), (1e4, -0.03, 100), (1, 0, 40)])
def test_finds_the_level_the_carrier_and_the_delay_of_a_fractionally_spaced_link(level, offset, lateness):
    sent, received = link(1, qam(16), np.r_[np.zeros(2 * lateness), PULSE], 25, 8000, spacing=2)
    received *= level * np.exp(1j * (1 + np.pi * offset * np.arange(16000)))
    equaliser = Equaliser(22, constellation=10 * qam(16), samples_per_symbol=2)
    result = equaliser.process(received.astype("c8"), 10 * sent[:400])
    assert excess_db(result, 10 * sent, 100 * mmse(PULSE, 25, 22, spacing=2)[0]) < 1
    np.testing.assert_array_equal(result.decisions[result.delay :], 10 * sent[: -result.delay])
    assert equaliser.carrier_offset == pytest.approx(offset, abs=1e-4)
    assert equaliser.locked
    assert result.estimate.dtype == "c8"


def test_follows_phase_noise_and_a_channel_that_moves():
    sent, received = link(2, qam(16), [1.0], 30, 30000)
    received += np.linspace(-0.5, 0.5, 30000) * np.r_[0, received[:-1]]
    received *= np.exp(0.005j * np.random.default_rng(0).standard_normal(30000).cumsum())
    result = Equaliser(15, constellation=qam(16)).process(received, sent[:300])
    np.testing.assert_array_equal(result.decisions[result.delay :], sent[: 30000 - result.delay])


@pytest.mark.parametrize("points", [qam(4), qam(16), np.exp(0.25j * np.pi * np.arange(8))], ids=len)
@pytest.mark.parametrize("feedback", [0, 3])
def test_opens_the_eye_blind_but_for_a_turn_and_a_delay(points, feedback):
    sent, received = link(3, points, PROAKIS["A"], 30, 15000)
    equaliser = Equaliser(21, constellation=points, feedback=feedback)
    decisions = equaliser.process(np.r_[np.zeros(500), 50 * received * np.exp(0.003j * np.arange(15000))]).decisions
    assert equaliser.locked
    assert min(np.std(decisions[-5000:] / sent[-5000 - delay : -delay]) for delay in range(1, 30)) < 1e-9


def test_real_symbols_stay_real_and_the_weights_are_in_the_order_of_lfilter():
    sent, received = link(4, [-3, -1, 1, 3], [0.2, 1, 0.4], 30, 2000)
    equaliser = Equaliser(9, constellation=[-3, -1, 1, 3], feedback=1, delay=4)
    result = equaliser.process(received.real, sent[:200])
    assert result.estimate.dtype == result.decisions.dtype == float
    np.testing.assert_array_equal(result.decisions[4:], sent[:-4])
    again = (
        np.convolve(received.real, equaliser.weights)[1900:2000]
        + equaliser.feedback_weights * result.decisions[1899:-1]
    )
    np.testing.assert_allclose(again, result.estimate[1900:], atol=0.05)


@pytest.mark.parametrize("is_trained", [True, False])
def test_calls_may_be_cut_inside_a_symbol(is_trained):
    sent, received = link(5, qam(4), PULSE, 20, 6000, spacing=2)
    training = sent[: 200 * is_trained]
    whole, cut = (Equaliser(15, constellation=qam(4), samples_per_symbol=2) for _ in range(2))
    first, *rest = np.split(received, [1, 1, 4, 77, 300, 1001, 1002, 1004, 9999])
    pieces = [cut.process(first, training).estimate, *(cut.process(piece).estimate for piece in rest)]
    np.testing.assert_allclose(
        np.concatenate(pieces)[400:], whole.process(received, training).estimate[400:], atol=1e-9
    )


def test_holds_through_a_dropout_and_decides_the_nearest_point():
    sent, received = link(6, qam(16), PROAKIS["A"], 30, 9000)
    received[3000:6000] = np.r_[np.zeros(1500), link(7, [0], [1], 0, 1500)[1]]
    result = Equaliser(21, constellation=qam(16)).process(received, sent[:300])
    np.testing.assert_array_equal(result.decisions[-2000:], sent[: -result.delay][-2000:])
    nearest = abs(result.estimate[:, None] - qam(16)).min(axis=1)
    np.testing.assert_allclose(abs(result.estimate - result.decisions), nearest)


def test_bad_settings_and_signals_are_named():
    for settings in {"constellation": [1, 1]}, {"samples_per_symbol": 9}, {"feedback": -1}, {"mu": 2}, {"delay": 0.5}:
        with pytest.raises(AdaptiveError, match=next(iter(settings))):
            Equaliser(8, **{"constellation": qam(4)} | settings)
    with pytest.raises(AdaptiveError, match="one axis"):
        Equaliser(8, constellation=qam(4)).process(np.ones((100, 2)))
    with pytest.raises(AdaptiveError, match=r"training\[0\] is no point"):
        Equaliser(8, constellation=qam(4)).process(np.ones(100), [0, 3, 1, 2])


def test_the_plot_shows_both_clouds_at_one_power():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    before, after, _ = plot_constellation(1e3j * qam(16), qam(4), qam(4), axes=figure.subplots()).lines
    assert np.sum(before.get_xydata() ** 2) / 16 == pytest.approx(np.sum(after.get_xydata() ** 2) / 4)
