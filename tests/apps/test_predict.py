from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive import NLMS, RLS, AdaptiveError
from adaptive.apps import Predictor, predict
from scenes.levels import db
from scenes.sources import noise
from tests.recordings import recording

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


@pytest.mark.parametrize(("before", "after"), [(24, 24), (100, 3), (10, 200), (3000, 40)])
@pytest.mark.parametrize("size", [-100, 10])
def test_a_step_is_a_new_level_and_no_trend(before, after, size):
    series = np.repeat([300.0, 300 + size], [before, after]) + noise(np.random.default_rng(before), before + after)
    assert abs(predict(series, forecast=50).forecast - 300 - size).max() < 2


def test_a_trend_and_a_season_go_on_after_a_shift():
    k = np.arange(132)
    truth = 0.5 * k + 10 * np.sin(np.pi * k / 6) + 80 * (k >= 100)
    forecast = predict(truth[:108] + noise(np.random.default_rng(10), 108), forecast=24).forecast
    assert abs(forecast - truth[108:]).max() < 2.5


def test_an_outlier_is_no_shift():
    for place in 40, 97:
        series = 50 + noise(np.random.default_rng(place), 100) + 40 * (np.arange(100) == place)
        assert abs(predict(series, forecast=10).forecast - 50).max() < 2.5


def load(hours):
    """Office hours on five days of seven, over a daily swell."""
    k = np.arange(hours)
    return 100 + 10 * np.sin(np.pi * k / 12) + 40 * ((k % 168 < 120) & (abs(k % 24 - 13) < 5))


@pytest.mark.parametrize("weeks", [3, 30])
def test_finds_the_week_in_hourly_load(weeks):
    truth = load(168 * weeks + 50 + 168)
    series = truth[:-168] + lfilter([1], [1, -0.7], noise(np.random.default_rng(weeks), len(truth) - 168))
    forecast = predict(series, forecast=168).forecast
    assert db(forecast - truth[-168:], series[-168:] - truth[-168:]) < -2


def test_finds_the_week_and_the_year_in_daily_values():
    k = np.arange(5 * 365)
    truth = 20 * np.cos(2 * np.pi * k / 365.25) + 8 * (k % 7 > 4)
    forecast = predict(truth[:-365] + 3 * noise(np.random.default_rng(11), 4 * 365), forecast=365).forecast
    assert np.std(forecast - truth[-365:]) < 1.5


def test_a_hospitals_week():
    series = np.loadtxt(recording("systems/hospital_load.csv"), skiprows=1)
    ends = len(series) - 168 * np.arange(1, 25, 4)
    ours = sum(abs(predict(series[:end], forecast=168).forecast - series[end:][:168]).sum() for end in ends)
    assert ours < 0.9 * sum(abs(series[end - 168 : end] - series[end:][:168]).sum() for end in ends)


def test_a_day_ahead_is_predicted_better_than_by_last_week():
    series = load(168 * 20) + 2 * noise(np.random.default_rng(12), 168 * 20)
    residual = predict(series, horizon=24).residual
    assert db(residual[-1000:], (series[168:] - series[:-168])[-1000:]) < 0


@pytest.mark.parametrize("named", [False, True])
def test_missing_samples_are_bridged(named):
    rng = np.random.default_rng(13)
    innovations = noise(rng, 8000)
    series = 1000 + lfilter([1], [1, -1.2, 0.6], innovations)
    missing = rng.random(8000) < 0.03
    missing[:50] = missing[3000:3400] = missing[-2:] = True
    settings = [{"filter": NLMS(4)} if named else {} for _ in range(2)]
    result = predict(np.where(missing, np.nan, series), forecast=5, **settings[0])
    assert (np.isnan(result.residual) == missing).all()
    assert abs(np.r_[result.predicted[51:], result.forecast] - 1000).max() < 12
    assert db((result.predicted - series)[4000:], innovations[4000:]) < 0.9
    assert result.scores.gain_db == pytest.approx(db(series - 1000, innovations), abs=1)
    assert result.scores.repeat_gain_db == pytest.approx(3, abs=0.5)
    np.testing.assert_array_equal(predict(np.ma.array(series, mask=missing), **settings[1]).predicted, result.predicted)


def test_the_forecast_keeps_time_across_gaps():
    truth = load(168 * 7)
    series = truth[:-168] + noise(np.random.default_rng(14), 168 * 6)
    series[100:160] = series[700:760] = series[-30:] = np.nan
    assert np.std(predict(series, forecast=168).forecast - truth[-168:]) < 1.5
    assert np.isnan(predict(np.column_stack([series, series * np.nan])).forecast).tolist() == [[False, True]]
    with pytest.raises(AdaptiveError, match="too few"):
        predict(np.full(50, np.nan))
    with pytest.raises(AdaptiveError, match="infinite"):
        predict([1, np.nan, np.inf])


@pytest.mark.parametrize("settings", [{}, {"filter": NLMS(2)}])
def test_a_complex_series(settings):
    innovations = noise(np.random.default_rng(15), 6000, np.complex64)
    series = lfilter([1], [1, -0.9j], innovations).astype(np.complex64) + 3j
    result = predict(series, forecast=2, **settings)
    assert (result.predicted.dtype, result.forecast.dtype) == (np.complex64, np.complex64)
    assert 0 < db(result.residual[1000:], innovations[1000:]) < 0.5
    np.testing.assert_allclose(result.forecast - 3j, (series[-1] - 3j) * 0.9j ** np.array([1, 2]), atol=0.6)


@pytest.mark.parametrize("name", ["first order", "resonant", "seasonal"])  # the fourth order is too coloured for it
def test_nlms_comes_near_the_innovation(name):
    innovations, nlms = noise(np.random.default_rng(16), 60000), NLMS(len(PROCESSES[name]) - 1)
    result = predict(lfilter([1], PROCESSES[name], innovations) + 50, filter=nlms)
    assert 0 < db(result.residual[30000:], innovations[30000:]) < 0.5
    np.testing.assert_allclose(nlms.weights, -np.array(PROCESSES[name][1:]), atol=0.3)
    assert result.scores.orders == (nlms.taps,)


@pytest.mark.parametrize("horizon", [1, 7, 40])
def test_a_named_filter_is_causal_however_the_stream_is_cut(horizon):
    series = lfilter([1], PROCESSES["resonant"], noise(np.random.default_rng(2), (600, 2)), axis=0)
    series[[100, 300], [0, 1]] = np.nan
    whole = predict(series, horizon=horizon, filter=RLS(4), forecast=90)
    altered = predict(np.r_[series[:400], 100 - series[400:]], horizon=horizon, filter=RLS(4))
    same = (abs(whole.predicted - altered.predicted) < 1e-9).all(axis=1)
    assert same[: 400 + horizon].all()
    assert not same[400 + horizon]
    stream = Predictor(horizon=horizon, filter=RLS(4))
    pieces = [stream.process(piece) for piece in np.split(series, [0, 1, 30, 100, 500])]
    np.testing.assert_allclose(np.concatenate(pieces), whole.predicted, atol=1e-6)
    np.testing.assert_allclose(stream.forecast(90), whole.forecast, atol=1e-6)


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_named_filter_forecasts_a_tone(horizon):
    tone, stream = np.sin(0.5 * np.arange(5030)), Predictor(horizon=horizon, filter=NLMS(8))
    stream.process(tone[:5000])
    assert abs(stream.forecast(30) - tone[5000:]).max() < 0.05
    curve = stream.learning_curve()[1]
    assert curve[-1] < 1e-3 * curve[0]


def test_the_onset_of_a_smooth_sound_is_not_amplified():
    n, rng = np.arange(6000), np.random.default_rng(18)
    notes = [np.sin(np.outer(n, rng.uniform(0.02, 0.3, 6)) + rng.uniform(0, 6, 6)).sum(axis=1) for _ in range(6)]
    series = np.concatenate(notes)
    assert abs(predict(series).residual).max() < 1.5 * abs(series).max()


@pytest.mark.parametrize("poles", [[1], [1, -1], PROCESSES["resonant"]], ids=["white", "walk", "resonant"])
def test_intervals_cover_their_share(poles):
    series = lfilter([1], poles, noise(np.random.default_rng(19), (310, 100)), axis=0)
    result = predict(series[:300], forecast=10, max_order=8)
    for level, least, most in (0.9, 0.85, 0.95), (0.5, 0.43, 0.6):
        lower, upper = result.interval(level)
        assert least < np.mean((lower < series[300:]) & (series[300:] < upper)) < most


def test_a_poor_filter_has_a_wider_interval():
    series = load(168 * 4) + noise(np.random.default_rng(20), 168 * 4)
    stream = Predictor(filter=NLMS(2))
    stream.process(series)
    (lower, upper), truth = stream.interval(48), load(168 * 4 + 48)[-48:]
    np.testing.assert_allclose((lower + upper) / 2, stream.forecast(48))
    assert np.mean((lower < truth) & (truth < upper)) > 0.9
    assert np.mean(upper - lower) > 3 * np.mean(np.diff(predict(series, forecast=48).interval(), axis=0))
    with pytest.raises(AdaptiveError, match="between 0 and 1"):
        stream.interval(1, 90)
    with pytest.raises(AdaptiveError, match="complex"):
        predict(series * 1j).interval()


def test_intervals_on_a_hospitals_load():
    series = np.loadtxt(recording("systems/hospital_load.csv"), skiprows=1)
    held = []
    for end in np.linspace(1000, len(series) - 24, 16).astype(int):
        lower, upper = predict(series[:end], forecast=24).interval()
        held.append((lower < series[end:][:24]) & (series[end:][:24] < upper))
    assert 0.85 < np.mean(held) < 0.95


def test_threads_take_turns():
    stream, block = Predictor(), noise(np.random.default_rng(17), 500)
    with ThreadPoolExecutor(4) as pool:
        together = sorted(piece.sum() for piece in pool.map(stream.process, [block] * 16))
    stream.reset()
    assert together == sorted(stream.process(block).sum() for _ in range(16))
