import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive import AdaptiveError
from adaptive.apps import Predictor, predict
from tests.recordings import recording
from tests.scenes import db, noise

PROCESSES = {
    "first order": [1, -0.9],
    "resonant": [1, -1.8, 0.95],
    "fourth order": [1, -2.7607, 3.8106, -2.6535, 0.9238],
    "seasonal": np.r_[1, np.zeros(51), -0.8],
}


@pytest.mark.parametrize("name", PROCESSES)
@pytest.mark.parametrize(("level", "mean"), [(1, 0), (1e-6, 1e-3), (1e4, -1e6)])
def test_reaches_the_innovation_variance(name, level, mean):
    innovations = level * noise(np.random.default_rng(0), 6000)
    result = predict(lfilter([1], PROCESSES[name], innovations) + mean)
    assert 0 < db(result.residual[1000:], innovations[1000:]) < 0.3
    assert 0 <= result.scores.orders[0] - (len(PROCESSES[name]) - 1) <= 4


@pytest.mark.parametrize("horizon", [3, 20])
def test_several_steps_ahead_it_reaches_the_theory(horizon):
    innovations, poles = noise(np.random.default_rng(1), 20000), PROCESSES["resonant"]
    unforeseeable = lfilter(lfilter([1], poles, np.eye(1, horizon)[0]), 1, innovations)
    residual = predict(lfilter([1], poles, innovations), horizon=horizon).residual
    assert 0 < db(residual[2000:], unforeseeable[2000:]) < 0.3


@pytest.mark.parametrize("horizon", [1, 7])
def test_a_prediction_owes_nothing_to_the_last_horizon(horizon):
    series = lfilter([1], PROCESSES["resonant"], noise(np.random.default_rng(2), 600))
    altered = np.r_[series[:400], 100 - series[400:]]
    same = predict(series, horizon=horizon).predicted == predict(altered, horizon=horizon).predicted
    assert same[: 400 + horizon].all()
    assert not same[400 + horizon]


@pytest.mark.parametrize("seed", range(3))
def test_white_noise_gives_no_gain(seed):
    scores = predict(noise(np.random.default_rng(seed), 5000) + 10).scores
    assert -0.1 < scores.gain_db < 0.02
    assert scores.repeat_gain_db == pytest.approx(-3, abs=0.2)


def test_a_random_walk_is_predicted_as_well_as_by_its_last_value():
    scores = predict(np.cumsum(noise(np.random.default_rng(3), 3000))).scores
    assert scores.gain_db == pytest.approx(scores.repeat_gain_db, abs=0.1)


def test_the_forecast_continues_tones_about_their_mean():
    n = np.arange(2050)
    series = 5 + np.sin(0.21 * n) + 0.5 * np.sin(0.83 * n)
    noisy = series[:2000] + 0.01 * noise(np.random.default_rng(4), 2000)
    assert db(predict(noisy, forecast=50).forecast - series[2000:], series[2000:] - 5) < -30


def test_the_line_enhancer_parts_a_tone_from_coloured_noise():
    tone = np.sin(0.5 * np.arange(40000))
    rest = lfilter([0.5, 0.5, 0.5], 1, noise(np.random.default_rng(5), 40000))
    assert db((predict(tone + rest, horizon=10).predicted - tone)[5000:], tone[5000:]) < -7


def test_calls_and_channels_do_not_matter():
    series = lfilter([1], [1, -0.8], noise(np.random.default_rng(6), (900, 2)), axis=0).astype("f4")
    whole, stream = predict(series, horizon=2), Predictor(horizon=2)
    pieces = []
    for piece in np.split(series[:, 1], [0, 1, 30, 500]):
        pieces.append(stream.process(piece))
    np.testing.assert_array_equal(np.concatenate(pieces), whole.predicted[:, 1])
    np.testing.assert_array_equal(stream.forecast(2).astype("f4"), whole.forecast[:, 1])


def test_a_constant_is_its_own_forecast_and_one_sample_is_too_few():
    np.testing.assert_allclose(predict(np.full(100, 3.0), forecast=4).forecast, 3)
    with pytest.raises(AdaptiveError, match="too few"):
        predict([1.0])


def test_sunspots():
    series = np.loadtxt(recording("systems/sunspots.csv"), delimiter=",", skiprows=1)[:, 1]
    half = len(series) // 2
    residual = predict(series).residual[half:]
    assert 100 * (1 - np.linalg.norm(residual) / np.linalg.norm(series[half:] - series[half:].mean())) >= 57


@pytest.mark.parametrize(("length", "noise_level"), [(5000, 0), (120, 0.01), (500, 0.3)])
def test_a_long_forecast_stays_within_the_series(length, noise_level):
    tone = np.sin(2 * np.pi * np.arange(length + 1000) / 78.5)
    forecast = predict(tone[:length] + noise_level * noise(np.random.default_rng(7), length), forecast=1000).forecast
    assert abs(forecast).max() < 1.5
    assert db(forecast[:20] - tone[length:][:20], np.full(20, tone.std())) < -10


def test_a_ramp_is_carried_on():
    np.testing.assert_allclose(predict(np.arange(100.0), forecast=10).forecast, np.arange(100, 110), atol=1)


@pytest.mark.parametrize(("length", "noise_level"), [(10, 0), (12, 1), (20, 4), (60, 10)])
def test_a_short_series_keeps_its_trend(length, noise_level):
    times = np.arange(length + 6)
    series = 100 + 5.0 * times[:length] + noise_level * noise(np.random.default_rng(8), length)
    line = np.polyval(np.polyfit(times[:length], series, 1), times)
    np.testing.assert_allclose(predict(series, forecast=6).forecast, line[length:], atol=1e-6 + noise_level)


def test_a_series_that_only_wanders_is_given_no_trend():
    for seed in range(20):
        series = lfilter([1], [1, -0.9], noise(np.random.default_rng(seed), 200))
        assert abs(predict(series, forecast=2000).forecast[-1]) < abs(series).max()


@pytest.mark.parametrize("months", [24, 36, 60])
def test_a_few_years_are_enough_to_carry_on_a_season(months):
    k = np.arange(months + 12)
    truth = 100 + 2 * k + 30 * np.sin(np.pi * k / 6) + 40 * (k % 12 == 11)
    forecast = predict(truth[:months] + 2 * noise(np.random.default_rng(9), months), forecast=12).forecast
    assert np.std(forecast - truth[months:]) < 3
