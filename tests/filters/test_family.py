"""One table for every filter: its recursion, its verbs, and the inputs on which adaptive filters often fail."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import lfilter

import adaptive
from adaptive import ALGORITHMS, AdaptiveError, parallel
from adaptive.filters import stream
from scenes import links
from scenes.levels import db
from scenes.sources import noise
from scenes.systems import system
from tests.filters import recursions
from tests.scenes import in_calls, in_steps

NORMALISED = {"mu": 0.4, "eps": 0.1}
TEXTBOOK = {
    "lms": (recursions.lms, {"mu": 0.004, "leakage": 1e-3}),
    "nlms": (recursions.nlms, NORMALISED),
    "sign-error": (recursions.sign_error, {"mu": 2e-4}),
    "sign-data": (recursions.sign_data, {"mu": 0.004}),
    "sign-sign": (recursions.sign_sign, {"mu": 2e-4}),
    "lmf": (recursions.lmf, {"mu": 2e-4}),
    "robust": (recursions.robust, NORMALISED),
    "variable-step": (recursions.variable_step, NORMALISED),
    "momentum": (recursions.momentum, {"mu": 0.002, "momentum": 0.6}),
    "block": (recursions.block, {"mu": 0.002, "block": 7}),
    "proportionate": (recursions.proportionate, NORMALISED | {"proportion": 0.6}),
    "affine": (recursions.affine, NORMALISED | {"order": 3}),
    "rls": (recursions.rls, {"forgetting": 0.995, "eps": 0.1}),
    "lattice": (recursions.rls, {"forgetting": 1.0, "eps": 0.1}),
    "filtered-x": (recursions.filtered_x, {"mu": 0.05, "eps": 0.1, "secondary_path": [0, 1, 0.3], "model": [0.1, 0.9]}),
    "volterra": (recursions.volterra, NORMALISED | {"quadratic_taps": 3}),
    "iir": (recursions.iir, {"forgetting": 0.995, "eps": 30.0, "poles": 3}),
}

every_filter = pytest.mark.parametrize("kind", ALGORITHMS.values(), ids=ALGORITHMS)


def test_only_the_frequency_domain_recursions_are_checked_elsewhere():
    assert set(ALGORITHMS) - set(TEXTBOOK) == {"partitioned", "kalman"}


@pytest.mark.parametrize("name", TEXTBOOK)
@pytest.mark.parametrize(("dtype", "agreement"), [("f4", -85), ("f8", -220), ("c16", -220)])
@pytest.mark.parametrize("taps", [1, 5, 37])
def test_follows_its_recursion(name, dtype, agreement, taps):
    recursion, settings = TEXTBOOK[name]
    x, d, _ = system(taps, taps, 700, dtype, noise_level=0.05, pole=0.5)
    errors, weights = recursion(x, d, taps, **settings)
    ours = ALGORITHMS[name](taps, **settings)
    found = in_calls(ours, x, d, [1, 2, 70, 71, 400])
    assert found.dtype == ours.weights.dtype == dtype
    assert db(found - errors, d) < agreement
    assert db(ours.weights - weights, weights) < agreement


@pytest.mark.parametrize("name", TEXTBOOK)
@pytest.mark.parametrize("taps", [1, 5, 37])
def test_predict_and_adapt_follow_the_recursion(name, taps):
    recursion, settings = TEXTBOOK[name]
    x, d, _ = system(taps, taps, 400, noise_level=0.05, pole=0.5)
    errors, weights = recursion(x, d, taps, **settings)
    ours = ALGORITHMS[name](taps, **settings)
    assert db(in_steps(ours, x, d) - errors, d) < -220
    assert db(ours.weights - weights, weights) < -220


@pytest.mark.parametrize("name", TEXTBOOK)
def test_steps_mix_with_process_and_a_sample_without_adapt_is_frozen(name):
    x, d, _ = system(11, 9, 1500, noise_level=0.05, pole=0.5)
    ours, twin = ALGORITHMS[name](9), ALGORITHMS[name](9)
    for index, part in enumerate(np.split(np.arange(1500), [150, 420, 423, 700, 705, 1000, 1300])):
        if index % 4 == 2:
            estimates = [ours.predict(x_n) for x_n in x[part]]
            frozen = twin.process(x[part], estimates, adapt=False)  # a lattice turns into its taps as it freezes
            assert db(frozen.error, d) < (-140 if name == "lattice" else -180)
            continue
        found = in_steps(ours, x[part], d[part]) if index in (0, 3, 5) else ours.process(x[part], d[part]).error
        assert db(found - twin.process(x[part], d[part]).error, d) < -180


@pytest.mark.parametrize("name", sorted(set(TEXTBOOK) - {"lattice"}))
def test_several_references_follow_the_recursion(name):
    recursion, settings = TEXTBOOK[name]
    x = noise(np.random.default_rng(0), (500, 3))
    d = lfilter([1, 0.5], 1, x[:, 0]) - 0.3 * x[:, 2] + 0.01 * noise(np.random.default_rng(1), 500)
    errors, weights = recursion(x, d, 6, **settings)
    ours = ALGORITHMS[name](6, **settings)
    assert db(np.r_[ours.process(x[:400], d[:400]).error, in_steps(ours, x[400:], d[400:])] - errors, d) < -220
    assert db(ours.weights.T.ravel() - weights, weights) < -220


@every_filter
def test_weights_are_in_the_order_of_lfilter(kind):
    x = noise(np.random.default_rng(0), 30000)
    ours = kind(3)
    result = ours.process(x, d := lfilter([1, 0.5, 0.25], 1, x))
    np.testing.assert_allclose(ours.weights[:3], [1, 0.5, 0.25], atol=0.01)
    np.testing.assert_allclose(result.estimate + result.error, d, atol=1e-12)


@every_filter
def test_a_complex_path_keeps_its_phase(kind):
    x = noise(np.random.default_rng(0), 30000, complex)
    ours = kind(2)
    ours.process(x, lfilter([1, 0.5j], 1, x))
    np.testing.assert_allclose(ours.weights[:2], [1, 0.5j], atol=0.01)


@every_filter
@pytest.mark.parametrize(("x_level", "d_level"), [(1, 1), (1e-6, 1e-6), (1e7, 1e7), (1e3, 1e-3), (1e-2, 1e2)])
def test_defaults_converge_at_any_level(kind, x_level, d_level):
    x, d, path = system(1, 32, 60000, "f4")
    ours = kind(32)
    error = ours.process(x * x_level, d * d_level).error
    assert db(error[-5000:], d[-5000:] * d_level) < -50
    assert db(ours.weights[:32] * x_level / d_level - path, path) < -50


@every_filter
def test_an_int16_sine_does_not_overflow(kind):
    x = (8000 * np.sin(0.3 * np.arange(20000))).astype(np.int16)
    error = kind(8).process(x, np.roll(x, 2) // 2).error
    assert error.dtype == np.float64
    assert db(error[-2000:], x[-2000:]) < -40


@every_filter
def test_silence_and_a_tone_leave_it_able_to_learn(kind):
    x, d, _ = system(2, 8, 30000)
    tone, ours = np.sin(0.2 * np.arange(10000)), kind(8)
    assert not ours.process(np.zeros(10000), np.zeros(10000)).error.any()
    assert abs(ours.process(tone, 0.5 * tone).error).max() < 2
    assert db(ours.process(x, d).error[-2000:], d[-2000:]) < -40


@pytest.mark.parametrize("kind", [adaptive.RLS, adaptive.LatticeRLS])
@pytest.mark.parametrize("eps", [None, 0.01])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_least_squares_with_a_short_memory_survives_silence_and_a_tone(kind, eps, dtype):
    x, d, _ = system(2, 8, 3000, dtype)
    tone, ours = np.sin(0.2 * np.arange(50000)).astype(dtype), kind(8, forgetting=0.9, eps=eps)
    ours.process(x, d)
    ours.process(np.zeros(10000, dtype), np.zeros(10000, dtype))
    assert db(ours.process(tone, np.roll(tone, 1)).error[1000:], tone[1000:]) < -60
    assert db(ours.process(x, d).error[-1000:], d[-1000:]) < -50


@every_filter
@pytest.mark.parametrize("loud_first", [True, False])
def test_a_faded_reference_does_not_make_it_worse_than_nothing(kind, loud_first):
    x, _, path = system(3, 32, 122000)
    x[20000 * loud_first : 120000] *= 1e-3
    d = lfilter(path, 1, x) + 0.1 * noise(np.random.default_rng(4), len(x))
    error = kind(32).process(x, d).error
    assert db(error[30000:120000], d[30000:120000]) < 0.5
    assert db(error[120000:120500], d[120000:120500]) < (-10 if loud_first else 0.5)


@every_filter
def test_calls_may_be_cut_anywhere(kind):
    x, d, _ = system(4, 70, 9000, noise_level=0.03, pole=0.5)
    whole = kind(70).process(x, d).error
    assert db(in_calls(kind(70), x, d, np.arange(100, 9000, 100)) - whole, d) < -180
    assert db(in_calls(kind(70), x, d, [0, 1, 2, 3, 130, 130, 4999]) - whole, d) < -180


@every_filter
def test_channels_are_independent(kind):
    x = noise(np.random.default_rng(5), (1500, 3))
    d = lfilter([0.5, -1], 1, x[:, :1] + x, axis=0)
    for reference in x, x[:, 0]:
        ours = kind(4)
        together = ours.process(reference, d).error
        for channel in range(3):
            alone = kind(4)
            error = alone.process(reference[:, channel] if reference.ndim > 1 else reference, d[:, channel]).error
            np.testing.assert_allclose(together[:, channel], error, atol=1e-12)
            np.testing.assert_allclose(ours.weights[:, channel], alone.weights, atol=1e-12)


@every_filter
def test_frozen_it_is_a_fixed_filter(kind):
    x, d, path = system(6, 20, 3000)
    ours = kind(20)
    ours.process(x[:1000], d[:1000])
    weights = ours.weights
    estimate = ours.process(x[1000:], -d[1000:], adapt=False).estimate
    np.testing.assert_allclose(ours.weights, weights, atol=1e-12)
    if kind not in (adaptive.Volterra, adaptive.IIRFilter):
        np.testing.assert_allclose(estimate, lfilter(weights, 1, x)[1000:], atol=1e-9)
    given = kind(20, weights=np.pad(path, (0, len(weights) - 20)))
    np.testing.assert_allclose(given.process(x, d, adapt=False).estimate, lfilter(path, 1, x), atol=1e-9)


@every_filter
def test_copies_continue_exactly_and_reset_starts_over(kind, tmp_path):
    x, d, _ = system(7, 12, 2000, "f4", noise_level=0.1)
    ours = kind(12)
    first = ours.process(x[:777], d[:777]).error
    ours.save(tmp_path / "filter")
    twins = [ours.copy(), pickle.loads(pickle.dumps(ours)), adaptive.load(tmp_path / "filter")]
    expected = ours.process(x[777:], d[777:]).error
    for twin in twins:
        np.testing.assert_array_equal(twin.process(x[777:], d[777:]).error, expected)
    ours.reset()
    np.testing.assert_array_equal(ours.process(x[:777], d[:777]).error, first)


@every_filter
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e30, "beyond")])
def test_bad_samples_are_named_and_change_nothing(kind, value, word):
    x, d, _ = system(8, 4, 600)
    ours = kind(4)
    ours.process(x[:300], d[:300])
    twin, spoiled = ours.copy(), d[300:].copy()
    spoiled[123] = value
    with pytest.raises(AdaptiveError, match=rf"d\[123\] is .*{word}"):
        ours.process(x[300:], spoiled)
    with pytest.raises(AdaptiveError, match="x has 300 and d has 299"):
        ours.process(x[300:], d[301:])
    np.testing.assert_array_equal(ours.process(x[300:], d[300:]).error, twin.process(x[300:], d[300:]).error)


@every_filter
def test_calls_from_two_threads_take_turns(kind):
    x, d, _ = system(9, 16, 5001, noise_level=0.1)
    shared, alone = kind(16), kind(16)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda _: shared.process(x, d).error.tobytes(), range(8))
    assert sorted(found) == sorted(alone.process(x, d).error.tobytes() for _ in range(8))


@every_filter
def test_a_long_call_runs_in_turns_and_ctrl_c_undoes_it(kind, monkeypatch):
    def interrupted_at_the_third_turn(job, count, _):
        turns.append(job(slice(0, count)))
        if len(turns) == 3:
            raise KeyboardInterrupt

    x, d, _ = system(10, 8, 4000, noise_level=0.1)
    expected, turns = in_calls(kind(8), x, d, [300])[300:], []
    monkeypatch.setattr(stream, "_WORK_PER_TURN", 2**18)
    monkeypatch.setattr(parallel, "WORTH_A_THREAD", 1)
    ours = kind(8)
    ours.process(x[:300], d[:300])
    monkeypatch.setattr(parallel, "in_parallel", interrupted_at_the_third_turn)
    with pytest.raises(KeyboardInterrupt):
        ours.process(x[300:], -d[300:])
    assert db(ours.process(x[300:], d[300:]).error - expected, d) < -180


def _link():
    sent, received = links.link(0, links.qam(16), links.PROAKIS["A"], 25, 3000)
    return received, np.r_[sent[:900], np.full(2100, np.nan)]


def _equalise(equaliser, received, sent):
    return equaliser.process(received, sent[np.isfinite(sent)]).estimate


def _cancel(adaptive_filter, x, d):
    return adaptive_filter.process(x, d).error


def _in_q15():
    return tuple((2000 * signal).astype(np.int16) for signal in system(0, 8, 3000, noise_level=0.1)[:2])


def _in_a_room():
    x = noise(np.random.default_rng(0), (3000, 2))
    return x, lfilter([0, 0, 0, 1, 0.5], 1, x @ [[1, 0.3], [-0.5, 1]], axis=0)


# Those that are not in ALGORITHMS, since their signals are of other kinds: a new filter, its signals, and a call.
SPECIALISTS = {
    "fixed": (lambda: adaptive.FixedLMS(8, normalised=True), _in_q15, _cancel),
    "equaliser": (lambda: adaptive.Equaliser(11, constellation=links.qam(16), feedback=2), _link, _equalise),
    "multichannel-filtered-x": (
        lambda: adaptive.MultichannelFilteredXLMS(8, secondary_path=np.multiply.outer([0, 1, 0.3], [[1, 0.4], [0, 1]])),
        _in_a_room,
        _cancel,
    ),
}


@pytest.mark.parametrize("name", SPECIALISTS)
@pytest.mark.parametrize("cut", [0, 100, 777, 1500])
def test_a_specialist_continues_exactly_after_a_cut_a_copy_or_a_bad_sample(name, cut, tmp_path):
    new, signals, run = SPECIALISTS[name]
    (x, d), ours = signals(), new()
    whole = run(ours, x, d)
    ours.reset()
    run(ours, x[:cut], d[:cut])
    with pytest.raises(AdaptiveError):
        run(ours, x[cut:] * np.nan, d[cut:])
    ours.save(tmp_path / "filter")
    for twin in ours.copy(), pickle.loads(pickle.dumps(ours)), adaptive.load(tmp_path / "filter"), ours:
        np.testing.assert_allclose(run(twin, x[cut:], d[cut:]), whole[cut:], atol=1e-9)


@pytest.mark.parametrize("name", SPECIALISTS)
def test_a_specialist_refuses_a_damaged_state(name, tmp_path):
    new, signals, run = SPECIALISTS[name]
    ours, path = new(), tmp_path / "filter.npz"
    run(ours, *signals())
    ours.save(path)
    arrays = dict(np.load(path))
    for weights in arrays["memory.weights"] * np.nan, arrays["memory.weights"][..., 1:]:
        np.savez(path, **arrays | {"memory.weights": weights})
        with pytest.raises(AdaptiveError, match=r"filter\.npz"):
            adaptive.load(path)
