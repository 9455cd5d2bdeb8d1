"""The rule that every canceller follows."""

import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive.cancellers.guard import LOUDEST, new_guard, subtract_all
from scenes.levels import db
from scenes.sources import noise

FRAMES = 20_000


def guarded(primary, estimate, cuts=()):
    guard, out = new_guard(), np.empty(len(primary), np.float32)
    for start, stop in itertools.pairwise([0, *cuts, len(out)]):
        subtract_all(guard, np.float32(primary[start:stop]), np.float32(estimate[start:stop]), out[start:stop])
    return out


@pytest.fixture(params=range(3))
def signals(request):
    """A wanted signal and an interference, as loud as each other."""
    return np.float32(lfilter([0.6], [1, -0.8], noise(np.random.default_rng(request.param), (2, FRAMES))))


@pytest.mark.parametrize("level", [1e-12, 1, 1e12])
def test_a_true_estimate_is_soon_subtracted_whole(signals, level):
    wanted, interference = level * signals
    assert db((guarded(wanted + interference, interference) - wanted)[2000:], wanted[2000:]) < -100


def test_an_unrelated_estimate_is_not(signals):
    wanted, unrelated = signals
    np.testing.assert_array_equal(guarded(wanted, unrelated)[1000:], wanted[1000:])


def test_an_estimate_that_stops_helping_leaves_no_ghost(signals):
    wanted, tone = signals[0], 30 * np.sin(0.2 * np.arange(FRAMES))
    out = guarded(wanted + tone * (np.arange(FRAMES) < 10_000), tone)
    assert db((out - wanted)[5000:10_000], wanted[5000:10_000]) < -60
    np.testing.assert_array_equal(out[10_128:], wanted[10_128:])


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e30, 1e4])
def test_a_runaway_estimate_is_never_heard_and_may_recover(signals, fault):
    wanted, interference = signals
    primary, estimate = wanted + interference, interference.copy()
    estimate[3000:3100] = fault
    out = guarded(primary, estimate)
    assert abs(out).max() <= LOUDEST * abs(primary).max()
    assert db((out - wanted)[-4000:], wanted[-4000:]) < -60


def test_proof_outlasts_a_long_silence_of_the_reference(signals):
    wanted, interference = np.tile(signals, 10)
    interference[5000:-100] = 0
    assert db((guarded(wanted + interference, interference) - wanted)[-100:], wanted[-100:]) < -60


def test_calls_may_be_cut_anywhere(signals):
    wanted, interference = signals
    primary = wanted + 0.3 * interference
    np.testing.assert_array_equal(guarded(primary, interference, [1, 31, 777]), guarded(primary, interference))
