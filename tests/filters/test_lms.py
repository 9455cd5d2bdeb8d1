"""What LMS and NLMS promise beyond the family's table."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from adaptive import LMS, NLMS, AdaptiveError, DivergenceError, find_delay, parallel
from scenes import harm
from scenes.levels import db
from scenes.sources import SAMPLES, noise
from scenes.systems import system
from tests.filters import recursions
from tests.scenes import in_calls


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    taps=st.integers(1, 1300),
    cuts=st.lists(st.integers(0, 900), max_size=6).map(sorted),
    dtype=st.sampled_from(["f4", "f8", "c8", "c16"]),
    leakage=st.sampled_from([0, 0.002]),
)
def test_any_length_precision_and_cut_gives_the_recursion(taps, cuts, dtype, leakage):
    x, d, _ = system(taps, taps, 900, dtype, pole=0.7)
    errors, weights = recursions.nlms(x, d, taps, mu=0.7, eps=1e-3, leakage=leakage)
    nlms = NLMS(taps, mu=0.7, eps=1e-3, leakage=leakage)
    agreement = -95 if dtype in ("f4", "c8") else -250
    assert db(in_calls(nlms, x, d, cuts) - errors, d) < agreement
    assert db(nlms.weights - weights, weights) < agreement


@pytest.mark.parametrize("taps", [3, 64, 300])
@pytest.mark.parametrize(("dtype", "agreement"), [("f4", -90), ("f8", -250)])
def test_accuracy_holds_through_level_steps_of_100_db(taps, dtype, agreement):
    rng = np.random.default_rng(taps)
    levels = np.repeat(np.tile([1, 1e-5], 8), rng.integers(900, 1500, 16))
    x = (levels * noise(rng, len(levels))).astype(dtype)
    d = (lfilter(noise(rng, taps) / taps**0.5, 1, x) + 0.03 * levels * noise(rng, len(levels))).astype(dtype)
    errors, _ = recursions.nlms(x, d, taps, mu=0.5, eps=1e-14)
    scale = np.sqrt(lfilter(np.ones(taps) / taps, 1, levels**2))  # so that the quiet passages count as much
    assert db((NLMS(taps, eps=1e-14).process(x, d).error - errors) / scale, d / scale) < agreement


def test_the_default_step_keeps_tracking_100_db_down():
    x, d, path = system(0, 64, 60000, "f4")
    x[20000:] *= 1e-5
    d[20000:] *= np.where(np.arange(40000) < 20000, 1e-5, -1e-5).astype("f4")
    nlms = NLMS(64)
    nlms.process(x, d)
    assert db(nlms.weights + path, path) < -55


def test_a_signal_that_fades_to_nothing_is_flushed_and_the_mode_restored():
    x, d, _ = system(1, 16, 40000, "f4")
    fade = np.logspace(0, -45, 40000).astype("f4")
    error = NLMS(16).process(x * fade, d * fade).error
    assert np.isfinite(error).all()
    assert not ((error != 0) & (abs(error) < np.finfo("f4").tiny)).any()
    assert np.float32(1e-38) / np.float32(100) > 0


def test_by_default_it_cancels_noise_under_speech_which_the_textbook_form_cannot():
    speech, noisy, reference = (
        soundfile.read(SAMPLES / f"{name}.flac")[0] for name in ("speech", "noisy", "reference")
    )
    default, textbook = (
        db(NLMS(512, eps=eps).process(reference, noisy).error - speech, speech) for eps in (None, 1e-6)
    )
    assert default < -13
    assert textbook > -6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0, 0.5, 2])
def test_the_default_step_does_not_follow_a_slow_wanted_signal(seed, share):
    rng = np.random.default_rng(seed)
    brain, eye = harm.eeg(rng, 16_000, 128), harm.blinks(rng, 16_000, 128)
    errors = (NLMS(32, eps=eps).process(eye, brain + share * eye).error for eps in (None, 1e-6))
    default, textbook = (db(brain[2000:], (error - brain)[2000:]) for error in errors)
    assert default > 8 > 0 > textbook


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_too_large_a_step_gives_the_bound_and_changes_nothing(dtype):
    x, d, _ = system(2, 50, 5000, dtype)
    lms = LMS(50, mu=0.01)
    lms.process(x, d)
    twin = lms.copy()
    with pytest.raises(DivergenceError, match=r"2 / \(taps \* power\) = 0\.000(39|40)"):
        lms.process(10 * x, 10 * d)
    np.testing.assert_array_equal(lms.process(x, d).error, twin.process(x, d).error)


def test_the_history_counts_samples_of_the_stream():
    x, d, _ = system(3, 4, 100)
    lms = LMS(4, mu=0.05)
    history = np.concatenate(
        [lms.process(x[part], d[part], history=30).history for part in np.split(np.arange(100), [45])]
    )
    np.testing.assert_allclose(history, [recursions.lms(x[:n], d[:n], 4, mu=0.05)[1] for n in (30, 60, 90)])


def test_threads_give_the_same_as_one(monkeypatch):
    x = noise(np.random.default_rng(4), (3000, 7, 2), "f4")
    d = lfilter([1, 0.5], 1, x.sum(axis=2), axis=0).astype("f4")
    alone = NLMS(20).process(x, d).error
    monkeypatch.setattr(parallel, "WORTH_A_THREAD", 1)
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    np.testing.assert_array_equal(NLMS(20).process(x, d).error, alone)
    assert db(alone[-500:], d[-500:]) < -60


def test_any_memory_layout_and_a_change_of_precision():
    x, d, _ = system(5, 8, 2000)
    expected, nlms = NLMS(8).process(x, d).error, NLMS(8)
    x.flags.writeable = False
    pieces = [(x[:500], np.repeat(d, 2)[:1000:2]), (x[500:900].astype(">f8"), list(d[500:900])), (x[900], d[900])]
    pieces.append((x[901:].astype("f4"), d[901:].astype("f4")))
    errors = [nlms.process(*piece).error for piece in pieces]
    assert errors[-1].dtype == "f4"
    np.testing.assert_allclose(np.concatenate(errors), expected, atol=1e-5)


def test_settings_and_weights_may_change_between_calls():
    x, d, path = system(6, 8, 200, noise_level=0)
    nlms = NLMS(8)
    nlms.process(x[:100], d[:100])
    nlms.weights, nlms.mu = path, 0
    np.testing.assert_allclose(nlms.process(x[100:], -d[100:]).estimate, d[100:], atol=1e-12)
    with pytest.raises(AdaptiveError, match="mu must be at least 0 and below 2"):
        nlms.mu = 2
    with pytest.raises(AttributeError):
        nlms.taps = 9
    assert nlms.mu == 0


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: NLMS(0), "taps must be a whole number"),
        (lambda: NLMS(2**30), "taps must be a whole number from 1 to 1,048,576"),
        (lambda: NLMS(3, weights=[1, 2]), "weights must have 3 rows"),
        (lambda: NLMS(3).process(np.ones(2), np.ma.array([1, 2], mask=[0, 1])), r"d\[1\] is masked"),
        (lambda: NLMS(3).process(bytearray(4), bytearray(4)), "x is raw bytes"),
        (lambda: NLMS(3).process(["a"], [1]), "must hold numbers"),
        (lambda: NLMS(3).process(np.ones((5, 2)), np.ones((5, 3))), "does not fit"),
        (lambda: NLMS(3).process(np.ones((2, 9000)), np.ones((2, 9000))), "time goes along axis 0"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(AdaptiveError, match=message):
        action()


@pytest.mark.parametrize("delay", [-3000, -1, 0, 5000])
def test_find_delay_says_why_nothing_cancels(delay):
    x = lfilter([1], [1, -0.9], noise(np.random.default_rng(7), 40000))
    d = np.roll(x, delay) + noise(np.random.default_rng(8), 40000)
    assert find_delay(x, d) == delay
    assert find_delay(x, d, reach=range(64)) == (delay or None)


def test_find_delay_finds_none_in_tones_or_unrelated_noise():
    tone, hiss = np.sin(0.1 * np.arange(30000)), noise(np.random.default_rng(9), (2, 30000))
    assert find_delay(*hiss) is None
    assert find_delay(tone, np.roll(tone, 9) + 0.01 * hiss[0], reach=range(32)) is None


@pytest.mark.parametrize(("taps", "dtype"), [(1536, "f4"), (2049, "f8"), (5000, "f4")])
def test_long_filters_are_as_exact_by_fft_as_in_calls_too_short_for_it(taps, dtype):
    x, d, _ = system(taps, taps, 30000, dtype, pole=0.7)
    x[17000:] *= 1e-5
    d[17000 + taps :] *= 1e-5
    errors, _ = recursions.nlms(x, d, taps, mu=0.7, eps=1e-12)
    by_fft, direct = (
        in_calls(NLMS(taps, mu=0.7, eps=1e-12), x, d, cuts) for cuts in ([100, 9777], range(100, 30000, 100))
    )
    # While the loud samples leave the delay line, an FFT may span 24 dB more than the line holds.
    for part, margin in (slice(17000), 10), (slice(17000, 17000 + taps), 24), (slice(17000 + taps, None), 10):
        assert db((by_fft - errors)[part], (direct - errors)[part]) < margin
        assert db((by_fft - errors)[part], errors[part]) < 20 * np.log10(np.finfo(dtype).eps) + 60


def test_a_long_default_filter_does_not_depend_on_the_cut_and_freezes():
    x, d, _ = system(10, 2000, 30000, noise_level=0.3)
    nlms = NLMS(2000)
    assert db(nlms.process(x, d).error - in_calls(NLMS(2000), x, d, np.arange(99, 30000, 99)), d) < -220
    estimate = nlms.process(x, d, adapt=False).estimate
    assert db((estimate - lfilter(nlms.weights, 1, x))[2000:], d) < -250


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_sample_is_found_at_every_place_in_either_signal(dtype, value):
    nlms, clean = NLMS(4), np.ones(150, dtype)
    for place in range(len(clean)):
        spoiled = np.where(np.arange(len(clean)) == place, value, clean).astype(dtype)
        for name, signals in ("x", (spoiled, clean)), ("d", (clean, spoiled)):
            with pytest.raises(AdaptiveError, match=rf"{name}\[{place}\]"):
                nlms.process(*signals)


def test_minutes_of_a_silent_primary_leave_the_default_step_finite_and_able_to_learn():
    x, d, _ = system(12, 4, 20_000, "f4")
    nlms, loud = NLMS(4), np.tile(x, 160)
    nlms.process(x, d)
    assert np.isfinite(nlms.process(loud, 0 * loud).error).all()
    assert db(nlms.process(x, d).error[-2000:], d[-2000:]) < -50
