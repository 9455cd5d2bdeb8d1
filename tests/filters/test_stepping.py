"""`predict` and `adapt` beyond the family's table, and the same inside a compiled loop."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from adaptive import LMS, NLMS, RLS, AdaptiveError, DivergenceError, FilteredXLMS, KalmanFilter, load
from scenes.levels import db
from scenes.sources import noise
from scenes.systems import system
from tests.filters import recursions
from tests.scenes import in_steps


@numba.njit
def compiled_steps(stepper, x, d):
    errors = np.empty_like(d)
    for n in range(len(x)):
        y = stepper.predict(x[n])
        errors[n] = stepper.adapt(d[n]) if n % 2 else stepper.adapt(error=d[n] - y)
    return errors


@pytest.mark.parametrize(("dtype", "agreement"), [("f4", -85), ("c16", -220)])
def test_the_first_sample_sets_the_precision(dtype, agreement):
    x, d, _ = system(0, 37, 500, dtype)
    nlms = NLMS(37, eps=0.1)
    assert db(in_steps(nlms, x, d) - recursions.nlms(x, d, 37, 0.5, 0.1)[0], d) < agreement
    assert nlms.weights.dtype == dtype


def test_a_real_stream_turns_complex_between_predict_and_adapt():
    lms = LMS(1, mu=0.5)
    assert (lms.predict(2), lms.adapt(1j), lms.predict(1.0), lms.adapt(np.float32(0))) == (0, 1j, 1j, -1j)


@pytest.mark.parametrize(
    ("x_shape", "d_shape"), [((3,), ()), ((), (2,)), ((2,), (2,)), ((2, 3), (2,)), ((1, 3), (2,)), ((), (1,))]
)
def test_a_sample_is_a_row_of_what_process_takes(x_shape, d_shape):
    x, d = (noise(np.random.default_rng(seed), (300, *shape)) for seed, shape in enumerate((x_shape, d_shape)))
    nlms, begun = NLMS(5), 0 if x_shape in ((3,), (2, 3)) else 10
    if begun:
        nlms.process(x[:begun], d[:begun])
    assert_allclose(in_steps(nlms, x[begun:], d[begun:]), NLMS(5).process(x, d).error[begun:], atol=1e-12)


def test_a_waiting_sample_is_copied_and_saved_and_outlasts_an_error(tmp_path):
    x, d, _ = system(1, 4, 200)
    lms = LMS(4, mu=0.05)
    in_steps(lms, x[:99], d[:99])
    y = lms.predict(x[99])
    lms.save(tmp_path / "filter")
    twins = [lms, lms.copy(), pickle.loads(pickle.dumps(lms)), load(tmp_path / "filter")]
    with pytest.raises(DivergenceError):
        lms.process(1e3 * x, d)
    for bad in lambda: lms.predict(np.inf), lambda: lms.adapt(np.nan), lambda: lms.adapt(error=1e20):
        with pytest.raises(AdaptiveError, match="remove or replace"):
            bad()
    for twin in twins:
        twin.adapt(error=d[99] - y)
        history = twin.process(x[100:], d[100:], history=150).history
        assert_allclose(history, [recursions.lms(x[:150], d[:150], 4, 0.05)[1]])


def test_settings_and_weights_may_change_between_steps():
    lms = LMS(1, mu=0.5)
    lms.predict(1.0)
    lms.mu = 0.25
    lms.adapt(1.0)
    assert lms.predict(1.0) == 0.25
    lms.weights = [3]
    assert lms.predict(1.0) == 3
    lms.reset()
    assert lms.predict(1.0) == 0


def test_filtered_x_quietens_a_plant_that_it_only_has_a_model_of():
    x, path = noise(np.random.default_rng(2), 8000), np.array([0, 0, 0, 1, 0.4])
    d, drives, errors = lfilter([0, 0, 0, 0, 0, 0.8, 0.3], 1, x), np.zeros(5), []
    control = FilteredXLMS(16, model=[0, 0, 0, 0.8, 0.5])
    for x_n, d_n in zip(x, d, strict=True):
        drives = np.r_[control.predict(x_n), drives[:-1]]
        errors.append(d_n - drives @ path)
        control.adapt(error=errors[-1])
    assert db(errors[-1000:], d[-1000:]) < -40


def test_steps_wait_for_a_call_in_another_thread():
    x, d, _ = system(3, 64, 50_000, noise_level=0.1)
    nlms, steps = NLMS(64), 0
    nlms.predict(0.0)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: [nlms.process(x, d).error for _ in range(10)])
        while not running.done():
            nlms.predict(1e3)  # were it to get in, the call's delay line would hold it
            steps += 1
    assert max(abs(error[30_000:]).max() for error in running.result()) < 10
    nlms.process(x[:1], d[:1])
    assert nlms.__getstate__()["stream"]["progress"]["position"] == 10 * len(x) + steps + 2


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: NLMS(3).adapt(1.0), "call predict before"),
        (lambda: NLMS(3).adapt(), "one of the two"),
        (lambda: NLMS(3).adapt(1.0, error=1.0), "one of the two"),
        (lambda: NLMS(3).predict("1"), "must hold numbers"),
        (lambda: NLMS(3).predict(np.ma.masked), "masked"),
        (lambda: in_steps(NLMS(3), [1.0, [1.0, 2.0]], [1.0, 1.0]), "not one sample of 1 channel"),
        (lambda: in_steps(LMS(3, mu=5), np.ones(99), np.ones(99)), "diverged"),
        (lambda: KalmanFilter(64).predict(1.0), "use process"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(AdaptiveError, match=message):
        action()


def test_one_compiled_loop_steps_any_filter_and_leaves_it_to_carry_on():
    x, d, _ = system(4, 6, 600, noise_level=0.1)
    for kind in NLMS, RLS:
        ours = kind(6)
        with ours.stepper() as stepper:
            first = compiled_steps(stepper, x[:300], d[:300])
        assert db(np.r_[first, ours.process(x[300:], d[300:]).error] - kind(6).process(x, d).error, d) < -200
    assert len(compiled_steps.signatures) == 1
    weights = ours.weights
    with pytest.raises(AdaptiveError, match="only inside"):
        compiled_steps(stepper, x, d)
    with ours.stepper() as stepper:
        with pytest.raises(AdaptiveError, match="NaN"):
            compiled_steps(stepper, x, d * np.nan)
        with pytest.raises(AdaptiveError, match=r"stepper\(0j\)"):
            compiled_steps(stepper, x + 0j, d + 0j)
    assert_array_equal(ours.weights, weights)


def test_a_compiled_loop_takes_complex_samples_of_several_references():
    x = noise(np.random.default_rng(5), (300, 2), complex)
    d = x @ [1, 0.5j]
    with NLMS(3, eps=0.1).stepper(x[0]) as stepper:
        assert db(compiled_steps(stepper, x, d) - recursions.nlms(x, d, 3, 0.5, 0.1)[0], d) < -220
