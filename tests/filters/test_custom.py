"""CustomLMS."""

import math

import numpy as np
import pytest

from adaptive import AdaptiveError, CustomLMS, DivergenceError
from scenes.levels import db
from scenes.systems import system
from tests.filters import recursions
from tests.scenes import in_calls, in_steps


def softened(error, power):
    return error / (1 + abs(error)) / (power + 0.1)


@pytest.mark.parametrize(
    ("taps", "dtype", "agreement"), [(5, "f4", -85), (70, "f8", -220), (70, "c16", -220), (1100, "f8", -220)]
)
def test_it_follows_the_recursion_with_the_users_rule(taps, dtype, agreement):
    x, d, _ = system(0, taps, 2000, dtype, noise_level=0.05, pole=0.5)
    lines = recursions.delay_lines(x, taps)
    errors, weights = recursions.recurse(lines, d, lambda n, e, u, w: 0.3 * softened(e, np.vdot(u, u).real) * u.conj())
    ours = CustomLMS(taps, rule=softened, mu=0.3)
    found = [in_calls(ours, x[:1800], d[:1800], [1, 70]), in_steps(ours := ours.copy(), x[1800:], d[1800:])]
    assert db(np.concatenate(found) - errors, d) < agreement
    assert db(ours.weights - weights, weights) < agreement


def test_a_rule_may_divide_by_the_power_and_sees_the_values_around_it():
    x = np.array([0, 0, 2.0])
    for gain in 1.0, 3.0:
        ours = CustomLMS(1, rule=lambda error, power: gain * error / power, mu=1)  # noqa: B023
        ours.process(x, np.ones(3))
        assert ours.weights == pytest.approx([gain / 2])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda error: error, "cannot be compiled for real"),
        (lambda error, power: db(error, power), "cannot be compiled for real.*'db'"),
        (lambda error, power: "sign", "cannot be compiled for real"),
        (np.tanh, "must be a function of"),
    ],
)
def test_a_rule_that_cannot_be_compiled_is_refused_in_one_line(rule, message):
    with pytest.raises(AdaptiveError, match=message) as refusal:
        CustomLMS(4, rule=rule)
    assert "\n" not in str(refusal.value)


def test_a_rule_that_fails_changes_nothing_and_none_is_saved(tmp_path):
    def cautious(error, power):
        if error > 100:
            raise ValueError
        return math.tanh(error)

    x, d, _ = system(1, 4, 300)
    ours = CustomLMS(4, rule=cautious)
    ours.process(x, d)
    weights = ours.weights
    with pytest.raises(DivergenceError, match="neither raises"):
        ours.process(x, 1e3 * d)
    with pytest.raises(AdaptiveError, match="for complex samples"):
        ours.process(x * 1j, d)
    np.testing.assert_array_equal(ours.weights, weights)
    with pytest.raises(AdaptiveError, match="cannot hold its rule"):
        ours.save(tmp_path / "filter")
