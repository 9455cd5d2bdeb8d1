"""Worked problems after Hagan et al., Neural Network Design, chapter 10. Its 2 * alpha is our mu."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaptive import LMS, DivergenceError
from adaptive.learning import AdalineClassifier, AdalineRegressor, Perceptron
from adaptive.theory import ErrorSurface

BY_HAND = {"scale": False, "shuffle": False}


def test_orange_and_apple():
    fruit, targets = np.array([[1, -1, -1], [1, 1, -1]]), np.array([-1, 1])
    adaline = AdalineRegressor(mu=0.4, bias=False, **BY_HAND)
    for row, weights in zip([0, 1, 0], [(-0.4, 0.4, 0.4), (0.16, 0.96, -0.16), (0.016, 1.104, -0.016)], strict=True):
        assert_allclose(adaline.partial_fit(fruit[[row]], targets[[row]]).coef_, weights)
    assert_allclose(adaline.fit(fruit, targets).coef_, [0, 1, 0], atol=1e-9)
    surface = ErrorSurface.from_patterns(fruit, targets)
    assert_allclose(surface.eigenvalues, [0, 1, 2])
    assert_allclose(surface.optimum, [0, 1, 0], atol=1e-12)
    assert surface.mean_step_bound / 2 == pytest.approx(0.5)


def test_tapped_delay_line():
    output = LMS(3, weights=[2, -1, 3]).process([5, -4, 0, 0], np.zeros(4), adapt=False).estimate
    assert output.tolist() == [10, -13, 19, -12]


def test_separability():
    separable, labels = [[1, 1], [-1, -1], [2, 2]], [1, 1, -1]
    assert Perceptron(**BY_HAND).fit(separable, labels).score(separable, labels) == 1
    assert Perceptron(coef=[-1, -1], intercept=3, **BY_HAND).fit(separable, labels).loss_curve_ == [0]
    collinear = [[1, 1], [1, -1], [1, 0]]
    assert min(Perceptron(**BY_HAND).fit(collinear, labels).loss_curve_) > 0
    assert_allclose(AdalineClassifier().fit(collinear, labels).decision_function(collinear), 1 / 3, atol=0.02)


def test_circular_surface():
    inputs, targets = np.array([[1, 1], [1, -1]]), np.array([1, -1])
    surface = ErrorSurface.from_patterns(inputs, targets)
    assert (surface.R.tolist(), surface.h.tolist(), surface.c) == ([[1, 0], [0, 1]], [0, 1], 1)
    adaline = AdalineRegressor(mu=0.5, bias=False, **BY_HAND)
    assert adaline.partial_fit(inputs[:1], targets[:1]).coef_.tolist() == [0.5, 0.5]
    assert adaline.partial_fit(inputs[1:], targets[1:]).coef_.tolist() == [0, 1]


def test_two_tap_predictor():
    surface = ErrorSurface.for_prediction([3, -1, -1], taps=2)
    assert_allclose([*surface.optimum, surface.least_mse], [-0.5, -0.5, 2])
    assert_allclose([*2 * surface.eigenvalues, surface.mean_step_bound / 2], [4, 8, 0.25])


def test_60_hz_in_eeg():
    phase = 2 * np.pi * np.arange(300001) / 3
    reference, hum = 1.2 * np.sin(phase), 0.12 * np.sin(phase + np.pi / 2)
    recorded = hum + np.random.default_rng(0).uniform(-0.2, 0.2, len(phase))
    surface = ErrorSurface.from_signals(reference, hum, taps=2)
    assert_allclose(surface.R, [[0.72, -0.36], [-0.36, 0.72]])
    assert_allclose([*surface.h, *surface.optimum], [0, -0.062354, -0.057735, -0.115470], atol=1e-6)
    assert ErrorSurface.from_signals(reference, recorded, 2).least_mse == pytest.approx(0.013333, rel=0.01)
    for alpha, mse in (0.1, 0.0156), (0.01, 0.0135):
        assert np.mean(LMS(2, mu=2 * alpha).process(reference, recorded).error ** 2) == pytest.approx(mse, rel=0.01)
    assert_allclose([surface.mean_step_bound / 2, surface.trace_step_bound / 2], [0.926, 0.694], atol=1e-3)
    with pytest.raises(DivergenceError, match=r"1\.39"):
        LMS(2, mu=2 * 0.70).process(reference, recorded)


def test_four_classes_with_two_outputs():
    inputs = np.array([[1, 1], [1, 2], [2, -1], [2, 0], [-1, 2], [-2, 1], [-1, -1], [-2, -2]])
    targets = np.repeat([[-1, -1], [-1, 1], [1, -1], [1, 1]], 2, axis=0)
    adaline = AdalineRegressor(mu=0.08, coef=np.eye(2), intercept=[1, 1], **BY_HAND).partial_fit(
        inputs[:1], targets[:1]
    )
    assert_allclose([*adaline.coef_, adaline.intercept_], [[0.76, -0.24], [-0.24, 0.76], [0.76, 0.76]])
    best = AdalineRegressor(solver="newton").fit(inputs, targets)
    assert_allclose(
        [*best.coef_, best.intercept_], [[-0.5948, -0.0523], [0.1667, -0.6667], [0.0131, 0.1667]], atol=1e-4
    )


def test_trace_bound():
    surface = ErrorSurface.from_patterns([[1, 2, 3], [4, 7, 8], [2, 3, 4]], np.zeros(3))
    assert surface.trace_step_bound == pytest.approx(2 / 57.33, rel=1e-4)
