import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from adaptive import AdaptiveError, DivergenceError
from adaptive.learning import AdalineClassifier, AdalineRegressor, BackpropClassifier, BackpropRegressor, Perceptron

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array(["even", "odd", "odd", "even"])


def regression(rows=400):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 4)) @ (np.eye(4) + 0.3) * [1e-3, 1, 50, 1e4] + [0, 5, 1000, 0]
    return X, X @ [[300, 0], [-1, 2], [0.02, 0], [0, 1e-4]] + 7 + 0.3 * rng.standard_normal((rows, 2))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch": 16},
        {"batch": None},
        {"momentum": 0.9},
        {"mu": 0.02, "annealing": 1},
        {"solver": "newton"},
        {"solver": "conjugate"},
    ],
    ids=str,
)
def test_every_descent_finds_the_least_squares_fit(settings):
    X, y = regression()
    design = np.column_stack([X, np.ones(len(X))])
    best = design @ np.linalg.lstsq(design, y)[0]
    model = AdalineRegressor(**settings).fit(X, y)
    assert np.mean((model.predict(X) - best) ** 2) < 0.01 * np.mean((y - best) ** 2)
    assert_allclose(X @ model.coef_.T + model.intercept_, model.predict(X))
    assert model.n_iter_ < 1000


@pytest.mark.parametrize("weights_per_turn", [2**27, 1], ids=["whole epochs", "cut within batches"])
def test_mini_batches_with_momentum_and_annealing_follow_the_recursion(weights_per_turn, monkeypatch):
    monkeypatch.setattr("adaptive.learning.trainer._WEIGHTS_PER_TURN", weights_per_turn)
    rng = np.random.default_rng(1)
    X, y, w, velocity = rng.standard_normal((23, 3)), rng.standard_normal(23), np.zeros(4), 0
    design = np.column_stack([X, np.ones(23)])
    for epoch in range(3):
        for rows in np.split(np.arange(23), range(5, 23, 5)):
            velocity = 0.7 * velocity + 0.1 / (1 + 0.5 * epoch) * (y[rows] - design[rows] @ w) @ design[rows] / len(
                rows
            )
            w += velocity
    model = AdalineRegressor(mu=0.1, batch=5, momentum=0.7, annealing=0.5, epochs=3, shuffle=False, scale=False).fit(
        X, y
    )
    assert_allclose([*model.coef_, *model.intercept_], w)


def test_conjugate_gradients_need_a_step_for_each_weight():
    X, y = regression()
    losses = AdalineRegressor(solver="conjugate", epochs=4).fit(X, y).loss_curve_
    assert losses[-1] == pytest.approx(AdalineRegressor(solver="newton").fit(X, y).loss_curve_[0])
    assert losses == sorted(losses, reverse=True)


def test_backpropagation_matches_finite_differences():
    rng = np.random.default_rng(2)
    X, y = rng.standard_normal((6, 3)), rng.standard_normal((6, 2))
    model = BackpropRegressor(hidden=(9, 4), mu=0, momentum=0, batch=None, scale=False).partial_fit(X, y)
    slopes = [np.zeros_like(layer) for layer in model.layers_]
    for layer, slope in zip(model.layers_, slopes, strict=True):
        for index in np.ndindex(layer.shape):
            for nudge in 1e-6, -1e-6:
                layer[index] += nudge
                slope[index] += np.sum((model.predict(X) - y) ** 2) / 2 / len(X) / (2 * nudge)
                layer[index] -= nudge
    before = [layer.copy() for layer in model.layers_]
    model.set_params(mu=0.1).partial_fit(X, y)
    for old, new, slope in zip(before, model.layers_, slopes, strict=True):
        assert_allclose(new - old, -0.1 * slope, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_xor_needs_a_hidden_layer(seed):
    assert BackpropClassifier(seed=seed).fit(*XOR).score(*XOR) == 1
    assert Perceptron(seed=seed).fit(*XOR).score(*XOR) < 1


def test_a_network_fits_a_curve_in_any_unit():
    x = np.linspace(-3000, 3000, 200)[:, None]
    y = 1e-4 * np.sin(x[:, 0] / 1000)
    assert BackpropRegressor().fit(x, y).score(x, y) > 0.99


@pytest.mark.parametrize("model", [AdalineClassifier(), Perceptron(epochs=30), BackpropClassifier(epochs=60)], ids=type)
def test_classifies_digits_inside_scikit_learn(model):
    assert cross_val_score(model, *load_digits(return_X_y=True), cv=3).mean() > 0.85


def test_partial_fit_streams_and_survives_pickling():
    X, y = regression(20000)
    labels, model = (y[:, 0] > np.median(y[:, 0])).astype(int), AdalineClassifier()
    for rows in np.split(np.arange(20000), 100):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], labels[rows], classes=[0, 1])))
    assert model.score(X, labels) > 0.9


def test_errors_name_the_cause():
    X, y = regression()
    with pytest.raises(DivergenceError, match=r"2 / trace R = 0\.4"):
        AdalineRegressor(mu=5).fit(X, y)
    with pytest.raises(AdaptiveError, match="call fit first"):
        Perceptron().predict(X)
    with pytest.raises(AdaptiveError, match="3 features"):
        AdalineRegressor().fit(X, y).predict(X[:, :3])
    X[7, 2] = np.nan
    with pytest.raises(AdaptiveError, match=r"X\[7, 2\] is NaN"):
        AdalineRegressor().fit(X, y)


def test_one_row_at_a_time_learns_as_well_as_many():
    X = np.random.default_rng(3).standard_normal((2000, 3)) + np.array([0, 10, 1000])
    y, model = X @ [1, 2, 3], AdalineRegressor()
    for row in range(len(X)):
        model.partial_fit(X[[row]], y[[row]])
    assert_allclose(model.coef_, [1, 2, 3], atol=0.01)
    with pytest.raises(AdaptiveError, match="equal lengths"):
        model.score(X, y[:1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [AdalineRegressor, AdalineClassifier, Perceptron, BackpropRegressor, BackpropClassifier]
)
def test_passes_the_checks_of_scikit_learn(kind):
    results = check_estimator(kind(epochs=30), on_fail=None)
    assert len(results) > 40
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_predicts_from_several_threads_and_from_a_read_only_map(tmp_path):
    X, y = regression(20000)
    model = BackpropRegressor(epochs=1).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    expected, mapped = model.predict(X), joblib.load(tmp_path / "model", mmap_mode="r")
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(mapped.predict, [X] * 8):
            np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(mapped.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X))
