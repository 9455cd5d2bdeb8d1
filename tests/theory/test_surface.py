import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from adaptive import LMS, AdaptiveError
from adaptive.theory import ErrorSurface, plot_error_surface, plot_learning_curve, plot_weight_tracks
from scenes.sources import noise
from scenes.systems import system
from tests.filters.recursions import delay_lines


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_the_moments_of_signals_are_those_of_their_delay_lines(dtype):
    x, d, _ = system(0, 5, 300, dtype, noise_level=0.3, pole=0.7)
    lines, surface = delay_lines(x, 5)[4:], ErrorSurface.from_signals(x, d, 5)
    assert_allclose(surface.R, lines.conj().T @ lines / 296)
    weights, (residual,), *_ = np.linalg.lstsq(lines, d[4:])
    assert_allclose([*surface.optimum, surface.least_mse], [*weights, residual / 296])
    assert surface.mse(np.ones(5)) == pytest.approx(np.mean(abs(d[4:] - lines.sum(axis=1)) ** 2))


@pytest.mark.parametrize("pole", [0.8, 0.8j])
def test_a_first_order_process(pole):
    surface = ErrorSurface.for_prediction(pole ** np.arange(5), taps=2, horizon=2)
    assert_allclose([*surface.optimum, surface.least_mse], [pole**2, 0, 1 - 0.8**4], atol=1e-12)
    assert surface.eigenvalue_spread == pytest.approx(1.8 / 0.2)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_the_theory_matches_an_ensemble(dtype):
    rng, mixing, truth, mu = (
        np.random.default_rng(1),
        np.array([[1, 0.6, 0], [0, 0.8, 0.3], [0, 0, 0.5]]),
        np.array([1, -2, 0.5]),
        0.08,
    )
    x = noise(rng, (600, 4000, 3), dtype) @ mixing
    R = (mixing.T @ mixing).astype(dtype)
    surface = ErrorSurface(R, R @ truth, (truth @ R @ truth).real + 0.01)
    result = LMS(1, mu=mu).process(x, x @ truth + 0.1 * noise(rng, (600, 4000), dtype), history=1)
    curve = np.mean(abs(result.error) ** 2, axis=1)
    assert_allclose(curve, surface.learning_curve(mu, 600), rtol=0.15)
    assert curve[400:].mean() / 0.01 - 1 == pytest.approx(surface.misadjustment(mu), rel=0.05)
    assert_allclose(result.history[:, 0].mean(axis=1), surface.mean_weights(mu, 600)[1:], atol=0.02)


def test_time_constants_and_the_edge_of_stability():
    surface = ErrorSurface(np.diag([0.0, 1, 4]), [0, 1, 4], 6)
    assert_allclose(surface.time_constants(0.001), [np.inf, 1000, 250], rtol=0.01)
    assert surface.misadjustment(0.001) == pytest.approx(0.0025, rel=0.01)
    assert surface.eigenvalue_spread == surface.misadjustment(surface.trace_step_bound) == np.inf
    assert surface.misadjustment(surface.trace_step_bound / 3) < np.inf
    with pytest.raises(AdaptiveError, match="no correlation matrix"):
        ErrorSurface([[1, 2], [2, 1]], [0, 0], 1)


def test_the_plots_show_the_data_given():
    x, d, _ = system(2, 2, 200, noise_level=0.1, pole=0.5)
    surface, result = ErrorSurface.from_signals(x, d, 2), LMS(2, mu=0.05).process(x, d, history=1)
    curve, tracks, contours = Figure().subplots(3)
    assert_allclose(plot_learning_curve(result.error, surface, 0.05, axes=curve).lines[0].get_ydata(), result.error**2)
    assert_allclose(
        plot_weight_tracks(result.history, surface.optimum, axes=tracks).lines[1].get_ydata(), result.history[:, 1]
    )
    assert_allclose(plot_error_surface(surface, result.history, axes=contours).lines[0].get_xydata(), result.history)
