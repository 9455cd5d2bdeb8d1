import numpy as np
import pytest
from scipy.signal import butter, lfilter

from adaptive import AdaptiveError, IIRFilter
from adaptive.apps import identify
from scenes.levels import db
from scenes.sources import noise

PLANTS = {"resonance": ([0, 1, 0.5], [1, -1.9, 0.98]), "low-pass": butter(4, 0.2), "lag": ([0, 0.01], [1, -0.99])}


@pytest.mark.parametrize("plant", PLANTS)
@pytest.mark.parametrize("level", [1e-4, 1e3])
def test_finds_the_poles_in_spite_of_coloured_noise(plant, level):
    (b, a), (x, other) = PLANTS[plant], noise(np.random.default_rng(0), (2, 40000))
    y, other = level * lfilter(b, a, x), lfilter([1], [1, 0.8], other)
    ours = IIRFilter(len(b), poles=len(a) - 1)
    ours.process(x, y + 0.05 * other * y.std() / other.std())
    assert db(lfilter(ours.numerator, ours.denominator, x) - y, y) < -35
    np.testing.assert_allclose(ours.denominator, a, atol=0.05)


@pytest.mark.parametrize("plant", [[1, -1], [1, -2 * np.cos(0.3), 1], [1, -1.001]], ids=str)
def test_stays_stable_on_a_plant_that_is_not(plant):
    x = noise(np.random.default_rng(1), 6000)
    d = lfilter([1], plant, x)
    result = IIRFilter(2, poles=4).process(x, d, history=5)
    assert max(abs(np.roots([1, *weights[2:]])).max() for weights in result.history) < 1
    assert abs(result.estimate).max() < 4 * abs(d).max()


def test_unstable_weights_and_jobs_for_an_impulse_response_are_refused():
    x = noise(np.random.default_rng(2), 1000)
    with pytest.raises(AdaptiveError, match="pole"):
        IIRFilter(1, weights=[1, 0, 1.5]).process(x, x)
    with pytest.raises(AdaptiveError, match="poles"):
        identify(x, x, filter=IIRFilter(4))
