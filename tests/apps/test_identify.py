from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from scipy.interpolate import CubicSpline
from scipy.signal import chirp, fftconvolve, firwin, lfilter, max_len_seq, resample

from adaptive import ALGORITHMS, NLMS, AdaptiveError, CustomLMS
from adaptive.apps import Identifier, identify
from adaptive.apps.identification import identifier
from adaptive.apps.identification.clock import interpolated
from adaptive.apps.identification.least_squares import Regression, Response, correlation
from scenes.levels import db
from scenes.sources import SAMPLES, noise
from scenes.systems import system
from tests.recordings import recording

ROOMS = [
    "h001_Bedroom",
    "h025_Diningroom",
    "h027_Classroom",
    "h042_Hallway_ElementarySchool",
    "h110_Office_MeetingRoom",
    "h163_Bathroom",
    "h229_Office_Lobby",
]


def misalignment(found, true):
    length = max(len(found), len(true))
    return db(np.pad(found, (0, length - len(found))) - np.pad(true, (0, length - len(true))), true)


def heard(x, path, snr_db, seed=0):
    d = fftconvolve(x, path)[: len(x)]
    return d + noise(np.random.default_rng(seed), len(d)) * np.std(d) * 10 ** (-snr_db / 20)


@pytest.mark.parametrize("first", [-3, 0, 5])
def test_the_regression_is_least_squares_on_the_rows_given(first):
    rng = np.random.default_rng(0)
    x, d, rows = noise(rng, (300, 2)) + 1, noise(rng, 300) + 5, [range(10, 120), range(150, 290)]
    wanted, padded = np.r_[10:120, 150:290], np.pad(x, ((20, 20), (0, 0)))
    matrix = np.column_stack([*(padded[20 + wanted - first - k] for k in range(6)), np.ones(len(wanted))])
    d[wanted] = matrix @ noise(rng, 13) + 1e-4 * noise(rng, len(wanted))
    expected = np.linalg.lstsq(matrix, d[wanted])[0]
    regression = Regression(x, d, rows, range(-5, 15), correlation(x, x, range(20)))
    response = regression.solve(Response(first, np.zeros((6, 2))), 0.0).response
    np.testing.assert_allclose([*response.weights.ravel(), response.offset], expected, atol=2e-6)


@pytest.mark.parametrize("delay", [0, 1, 700])
@pytest.mark.parametrize("level", [1e-6, 1e4])
def test_finds_delay_length_offsets_and_scale(delay, level):
    x = noise(np.random.default_rng(1), 8000) + 3
    path = np.r_[np.zeros(delay), 1, 0.5, -0.25]
    found = identify(x[2000:], level * (heard(x, path, 50)[2000:] + 7))
    assert (found.delay, found.warnings) == (delay, ())
    assert len(path) <= len(found.response) <= len(path) + 4
    assert misalignment(found.response / level, path) < -50
    assert found.offset / level == pytest.approx(7, abs=0.05)
    assert found.fit > 98


def test_several_correlated_inputs_in_different_units():
    rng = np.random.default_rng(2)
    x = noise(rng, (6000, 2)) @ [[1, 800], [0, 500]]
    d = lfilter([1, -0.5], 1, x[:, 0]) + lfilter([0, 0, 0, 2e-3], 1, x[:, 1]) + 0.01 * noise(rng, 6000)
    found = identify(x, d)
    assert misalignment(found.response[:, 0], np.array([1, -0.5])) < -50
    assert misalignment(found.response[:, 1], np.array([0, 0, 0, 2e-3])) < -50
    assert db(found.simulate(x) - d, d) < -40


def test_a_sweep_and_an_impulse_serve_as_inputs():
    path = np.r_[np.zeros(40), system(3, 200, 1)[2]]
    sweep = np.pad(chirp(np.arange(20000), 0, 20000, 0.5), (0, 1000))
    for x in sweep, np.eye(1, 4000, 10)[0]:
        assert misalignment(identify(x, heard(x, path, 60)).response, path) < -40


def test_says_what_is_wrong_with_the_experiment():
    x, d, _ = system(4, 12, 8000, pole=0.5)
    late, other = np.roll(d, 30), lfilter([1], [1, -0.9], noise(np.random.default_rng(5), 8000))
    assert "swapped" in identify(late, x).warnings[0]
    assert "swapped" in identify(d, x).warnings[0]
    for unrelated in identify(x, other), identify(x, np.zeros(8000)), identify(np.ones(8000), d):
        assert "does not depend" in unrelated.warnings[0]
        assert not unrelated.response.any()
    tone = np.sin(0.3 * np.arange(8000))
    assert "excites only" in identify(tone, heard(tone, [0.5, 0.2], 40)).warnings[-1]


def test_the_fit_is_not_flattered_by_overfitting():
    x, d, _ = system(6, 4, 1000, noise_level=1.0)
    assert identify(x, d, taps=300).fit < identify(x, d).fit < 100 * (1 - np.sqrt(0.5)) + 8


def test_a_long_stream_keeps_improving_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(identifier, "_RECORD_SAMPLES", 4096)
    x, d, path = system(7, 30, 200000, noise_level=0.3, pole=0.8)
    stream = Identifier()
    stream.process(x[:5000] + 2, d[:5000])
    early = misalignment(stream.result().response, path)
    for start in range(5000, len(x), 3000):
        stream.process(x[start : start + 3000] + 2, d[start : start + 3000])
    found = stream.result()
    assert misalignment(found.response, path) < early - 12
    assert found.offset == pytest.approx(-2 * path.sum(), abs=0.02)
    samples, errors = stream.learning_curve()
    assert samples[-1] == len(x)
    assert np.median(errors[-100:]) == pytest.approx(0.09 / d.var(), rel=0.3)


@pytest.mark.parametrize("taps", [6, 300])
def test_tracks_a_system_that_changes(taps):
    x, d, before = system(8, taps, 60000, noise_level=0.01)
    after = -before
    d[30000:] *= -1
    found = identify(x, d, track=True)
    assert misalignment(found.response, after) < -30
    assert misalignment(found.history[len(found.history) * 2 // 5], before) < -30


def test_bad_input_is_named():
    with pytest.raises(AdaptiveError, match="too few"):
        identify([1.0], [1.0])
    with pytest.raises(AdaptiveError, match=r"d\[2\] is NaN"):
        identify(np.ones(3), [0, 0, np.nan])
    with pytest.raises(AdaptiveError, match="taps must be"):
        Identifier(taps=10**9)


@pytest.mark.parametrize("model", range(2, 10))
def test_g168_paths(model):
    rows = np.genfromtxt(recording("systems/g168_echo_paths.csv"), delimiter=",", names=True, dtype=None)
    rows = rows[rows["model"] == f"D.{model}"]
    path, x = rows["coefficient"] * rows["gain"], noise(np.random.default_rng(model), 8000)
    assert misalignment(identify(x, heard(x, path, 40)).response, path) < -40
    assert misalignment(identify(x, heard(x, path, 40), filter=NLMS(len(path))).response, path) < -40


@pytest.mark.parametrize("room", ROOMS)
def test_rooms_from_speech_predict_another_talker(room):
    path = soundfile.read(recording(f"rooms/mit_{room}.wav"))[0]
    first, second, other = (soundfile.read(file)[0] for file in sorted(recording("speech").glob("librispeech*")))
    x = np.concatenate([first, second])[:320000]
    truth = fftconvolve(other, path)[: len(other)]
    assert db(identify(x, heard(x, path, 40)).simulate(other) - truth, truth) < -30


def test_buck_converter():
    known, unseen = (
        np.loadtxt(recording(f"systems/buck_{part}.csv"), delimiter=",", skiprows=1) for part in ("id", "valid")
    )
    response = identify(known[:, 1], known[:, 2]).response
    error = (unseen[:, 2] - lfilter(response, 1, unseen[:, 1] - known[:, 1].mean()) - known[:, 2].mean())[64:]
    # Scored once the delay line is full, as the 52.8% of a 64-tap least-squares fit is.
    assert 100 * (1 - np.linalg.norm(error) / np.linalg.norm(unseen[64:, 2] - unseen[64:, 2].mean())) > 50.8


@pytest.mark.parametrize("offset", [150, 2048, 1e6])
def test_an_input_far_from_zero(offset):
    x, d, path = system(9, 5, 5000)
    found = identify(x + offset, d)
    assert misalignment(found.response, path) < -60
    assert db((found.simulate(x + offset) - d)[20:], d) < -50


def test_a_delay_out_of_reach_is_named():
    x, d, _ = system(10, 1, 20000)
    found = identify(x, np.roll(d, 3020), taps=100)
    assert (len(found.response), "lags the input by 3020" in found.warnings[0]) == (100, True)


def test_a_faint_echo_long_after_the_rest_is_found():
    x, path = noise(np.random.default_rng(11), 200000), np.bincount([0, 30000], [1, 0.03])
    assert misalignment(identify(x, heard(x, path, 40)).response, path) < -40


@pytest.mark.parametrize("start", [10, 200, 400, 1500])
@pytest.mark.parametrize("seed", [0, 3])
def test_a_step_from_a_working_point(start, seed):
    step, response = 5.0 * (np.arange(2000) >= start), np.r_[np.zeros(5), 0.1 * 0.9 ** np.arange(100)]
    found = identify(20 + step, 20 + lfilter(response, 1, step) + 0.03 * noise(np.random.default_rng(seed), 2000))
    assert (found.delay, found.response.sum()) == pytest.approx((5, 1), abs=0.01)


@pytest.mark.parametrize("start", [0, 4000])
def test_a_click(start):
    rng, click = np.random.default_rng(0), np.eye(1, 8000, start)[0]
    response = np.r_[np.zeros(40), noise(rng, 300) * 0.98 ** np.arange(300)]
    found = identify(click, lfilter(response, 1, click) + 1e-4 * noise(rng, 8000))
    assert db(found.response[:300] - response[:300], response) < -50
    assert "one short event" in found.warnings[0]
    assert "does not depend" in identify(click, noise(rng, 8000)).warnings[0]


def room(taps, delay):
    """Decaying noise, with nothing at the top of the band, as behind a converter's filter."""
    decay = noise(np.random.default_rng(taps), taps) * np.exp(-7 * np.arange(taps) / taps)
    return np.pad(np.convolve(decay, firwin(41, 0.6, window=("kaiser", 9))), (delay, 0))


def drifted(d, ppm):
    return soxr.resample(np.pad(d, (0, 500)), 1e4, 1e4 * (1 + ppm * 1e-6), "VHQ")[: len(d)]


def speech():
    return soundfile.read(SAMPLES / "echo_far.flac")[0][:80_000]


@pytest.mark.parametrize("method", ["linear", "logarithmic"])
@pytest.mark.parametrize("silence", [0, 5000, 100_000])
def test_sweeps_with_and_without_silence(method, silence):
    x, path = np.pad(chirp(np.arange(30000), 1e-4, 30000, 0.5, method, -90), (0, silence)), room(1000, 100)
    found = identify(x, heard(x, path, 60))
    assert misalignment(found.response, path) < -30
    assert (found.fit > 99, found.drift_ppm) == (True, 0)


def test_a_sweep_behind_a_long_delay():
    x, path = np.pad(chirp(np.arange(60000), 2e-4, 60000, 0.5, "logarithmic", -90), 20000), room(3000, 9000)
    assert misalignment(identify(x, heard(x, path, 50)).response, path) < -40


def test_a_sweep_that_outlasts_a_record(monkeypatch):
    monkeypatch.setattr(identifier, "_RECORD_SAMPLES", 2**15)
    x, path = np.pad(chirp(np.arange(100_000), 0, 100_000, 0.5), (0, 2000)), room(1000, 100)
    found = identify(x, heard(x, path, 60))
    assert misalignment(found.response, path) < -40
    assert found.fit > 99


@pytest.mark.parametrize("pole", [0, 0.99])
def test_a_sweep_explains_no_unrelated_output(pole):
    x = chirp(np.arange(30000), 1e-3, 30000, 0.5, "logarithmic")
    assert not identify(x, lfilter([1], [1, -pole], noise(np.random.default_rng(1), 30000))).response.any()


@pytest.mark.parametrize(("taps", "delay", "skipped"), [(200, 20, 0), (200, 20, 5000), (200, 1300, 0), (900, 0, 0)])
def test_a_looped_sequence(taps, delay, skipped):
    """Also if the loop was already running, and if the delay or the response is longer than it."""
    x, path = np.tile(2.0 * max_len_seq(9)[0] - 1, 60), room(taps, delay)
    found = identify(x[skipped:], heard(x, path, 60)[skipped:])
    assert misalignment(found.response, path) < -40
    assert found.warnings == ()


def test_a_loop_that_was_already_running_does_not_hide_a_long_tail():
    x, path = np.tile(2.0 * max_len_seq(13)[0] - 1, 20), room(6000, 0)
    assert misalignment(identify(x[40000:], heard(x, path, 40)[40000:]).response, path) < -50


def test_noise_that_repeats_with_the_input_is_not_taken_for_a_long_response():
    x, d = (np.tile(soundfile.read(SAMPLES / f"{name}.flac")[0], 5) for name in ("echo_far", "room"))
    found = identify(x, d + 0.01 * np.sin(2 * np.pi * 50 / 16000 * np.arange(len(d))))
    assert len(found.response) < 16000
    assert found.warnings == ()


def test_a_response_that_outlasts_the_experiment_is_named():
    x, path = np.tile(noise(np.random.default_rng(0), 256), 40), room(3000, 0)
    assert "wrap around" in identify(x[4000:], heard(x, path, 40)[4000:]).warnings[0]
    x = noise(np.random.default_rng(0), 4000)
    assert "not died away" in identify(x, heard(x, path, 40)).warnings[0]


def test_interpolation_keeps_the_whole_band():
    n, positions = np.arange(8000), 1000.5 + 1.0003 * np.arange(5000)
    for turn in 0.01, 1, 3:
        assert db(interpolated(np.sin(turn * n), positions) - np.sin(turn * positions), np.ones(5000)) < -85


@pytest.mark.parametrize("ppm", [0, 2, -80, 1000])
@pytest.mark.parametrize("kind", ["noise", "speech", "loop"])
def test_drift_is_measured_and_undone(kind, ppm):
    hiss, path = noise(np.random.default_rng(2), 80_000), room(500, 100)
    x = {"noise": hiss, "speech": speech(), "loop": np.tile(hiss[:2000], 40)}[kind]
    clean = fftconvolve(x, path)[: len(x)]
    found = identify(x, heard(drifted(clean, ppm), [1], 50))
    assert found.drift_ppm == pytest.approx(ppm, abs=0.05 if ppm else 0)
    assert db(found.simulate(x) - clean, clean) < -50


@pytest.mark.parametrize("seed", range(4))
def test_distortion_rumble_and_a_changing_gain_are_no_drift(seed):
    rng, x = np.random.default_rng(seed), speech()
    d = fftconvolve(np.tanh(x / x.std()), room(100 + seed, 5))[: len(x)] * np.linspace(1, 1.5, len(x))
    found = identify(x, d + 0.05 * d.std() * lfilter([1], [1, -0.99], noise(rng, len(x))))
    assert (found.drift_ppm, found.fit > 20) == (0, True)


@pytest.mark.parametrize("record", [2**16, 2**22])
def test_a_drift_that_wanders_is_followed_through_a_long_stream(monkeypatch, record):
    monkeypatch.setattr(identifier, "_RECORD_SAMPLES", record)
    x, path, n = noise(np.random.default_rng(3), 400_000), room(100, 50), np.arange(400_000)
    times = n * (1 + 50e-6) + 0.5 * (n / len(n)) ** 2  # the drift changes by 2.5 ppm
    dense = resample(np.pad(fftconvolve(x, path), (0, 9411)), 4 * 409_600)
    d = heard(CubicSpline(np.arange(len(dense)) / 4, dense)(times), [1], 50)
    stream = Identifier()
    for start in range(0, len(x), 30_000):
        stream.process(x[start : start + 30_000], d[start : start + 30_000])
    found = stream.result()
    assert found.drift_ppm == pytest.approx(-51.25, abs=0.3)
    assert found.fit > 99


@pytest.mark.parametrize("settings", [{}, {"filter": NLMS(12)}])
def test_complex_signals(settings):
    x, d, path = system(12, 12, 6000, np.complex64, pole=0.5)
    found = identify(x + 5j, d + 2, **settings)
    assert misalignment(found.response, path) < -40
    assert found.offset == pytest.approx(2 - 5j * path.sum(), abs=0.05)
    assert db((found.simulate(x + 5j) - d - 2)[20:], d) < -35


def test_complex_signals_that_drift():
    x, path = noise(np.random.default_rng(13), 40000, np.complex128), room(50, 10) * 1j ** (np.arange(100) / 5)
    clean = fftconvolve(x, path)[: len(x)]
    found = identify(x, drifted(clean.real, 300) + 1j * drifted(clean.imag, 300))
    assert found.drift_ppm == pytest.approx(300, abs=0.05)
    assert misalignment(found.response, path) < -40


@pytest.mark.parametrize("name", ["nlms", "lms", "rls", "kalman"])
def test_the_filter_given_learns_the_response(name):
    x, d, path = system(14, 48, 8000, noise_level=0.01)
    whole, pieces = ALGORITHMS[name](48), ALGORITHMS[name](48)
    found, stream = identify(x + 100, d - 3, filter=whole), Identifier(filter=pieces, track=True)
    for piece in zip(np.split(x + 100, [0, 1, 700]), np.split(d - 3, [0, 1, 700]), strict=True):
        stream.process(*piece)
    np.testing.assert_array_equal(found.response, whole.weights)
    np.testing.assert_allclose(pieces.weights, whole.weights, atol=1e-9)
    np.testing.assert_array_equal(stream.result().history[-1], pieces.weights)
    assert misalignment(found.response, path) < -40
    assert (found.algorithm, found.warnings, round(found.fit)) == (name, (), 99)
    curve = stream.learning_curve()[1]
    assert curve[-20:].mean() < 1e-3 * curve[0]


def test_a_rule_of_your_own_learns_the_response():
    x, d, path = system(14, 8, 4000)
    found = identify(x, d, filter=CustomLMS(8, rule=lambda error, power: error))
    assert found.algorithm == "custom"
    assert misalignment(found.response, path) < -30


def test_a_named_filter_says_what_it_cannot_do():
    x, d, _ = system(15, 4, 40000, pole=0.5)
    assert "out of reach" in identify(x, np.roll(d, 500), filter=NLMS(8)).warnings[0]
    assert "drift by +200" in identify(x, drifted(d, 200), filter=NLMS(32)).warnings[0]
    with pytest.raises(AdaptiveError, match="leave out taps"):
        Identifier(taps=4, filter=NLMS(8))
    with pytest.raises(AdaptiveError, match="must be a filter"):
        Identifier(filter="nlms")


def test_threads_take_turns():
    x, d, path = system(16, 1, 64000)
    stream = Identifier(filter=NLMS(1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.process, np.split(x, 64), np.split(d, 64)))
    assert stream.learning_curve()[0][-1] == len(x)
    assert misalignment(stream.result().response, path) < -40
