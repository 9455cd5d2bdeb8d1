"""`cancel` and `Canceller`, on scenes whose wanted signal is known."""

import copy
import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive import AdaptiveError
from adaptive.apps import Canceller, cancel
from scenes import harm
from scenes.levels import db, unit
from scenes.rooms import through_room
from scenes.sources import RATE, fan, noise, talker
from tests.recordings import recording

EEG_RATE, EEG_FRAMES = 128, 16_000


def snr(wanted, out, start):
    return 10 * np.log10(np.min(wanted[start:].var(axis=0) / ((out - wanted)[start:].var(axis=0) + 1e-30)))


def brain_and_eye(seed, channels=3):
    rng = np.random.default_rng(seed)
    brain = np.column_stack([harm.eeg(rng, EEG_FRAMES, EEG_RATE) for _ in range(channels)])
    return brain, harm.blinks(rng, EEG_FRAMES, EEG_RATE)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("level", "offset"), [(1e-13, 0), (20, 0), (20, 3000)])
def test_blinks_take_a_short_filter_at_any_level_and_offset(seed, level, offset):
    brain, eye = brain_and_eye(seed)
    wanted, canceller = level * (brain - offset), Canceller()
    out = canceller.whole(wanted + level * np.outer(eye, [2, 0.7, 0.2]), level * (eye + offset))
    assert snr(wanted, out, 2000) > 19
    assert abs((out - wanted).mean()) < 2 * level
    choice = canceller.findings().choices[0]
    assert choice.algorithm == "least squares"
    assert choice.taps <= 3
    assert choice.response.sum() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_an_unrelated_reference_does_no_harm(seed):
    brain, eye = brain_and_eye(seed)
    assert snr(brain, cancel(brain, eye), 0) > 20


@pytest.mark.parametrize("own", [0, 20])
def test_an_electrode_that_drifts_still_serves_as_a_reference(own):
    (brain, eye), ramp = brain_and_eye(0), np.linspace(0, 1, EEG_FRAMES)
    wanted = brain + own * ramp[:, None]
    primary, reference, canceller = wanted + np.outer(eye, [2, 0.7, 0.2]), eye - 30 * ramp, Canceller()
    out = canceller.whole(primary, reference)
    assert snr(brain, brain + out - wanted, 6000) > 15
    canceller.reset()
    pieces = zip(np.array_split(primary, 37), np.array_split(reference, 37), strict=True)
    np.testing.assert_allclose(np.concatenate([canceller.process(*piece) for piece in pieces]), out, atol=1e-2)


def test_a_gaze_that_is_held_is_no_drift():
    brain, eye = brain_and_eye(1)
    eye = eye + np.repeat(np.random.default_rng(1).normal(0, 5, 16), EEG_FRAMES // 16)
    assert snr(brain, cancel(brain + np.outer(eye, [2, 0.7, 0.2]), eye), 4000) > 15


def test_a_silent_reference_changes_no_sample():
    brain, eye = brain_and_eye(0)
    np.testing.assert_array_equal(cancel(brain, 0 * eye), brain)


def test_speech_beside_the_mains():
    voice = talker(0, 6)
    phase = 2 * np.pi * 50.02 / RATE * np.arange(len(voice))
    out = cancel(voice + 0.1 * np.sin(phase + 1), 0.5 * np.cos(phase))
    assert db(voice[2 * RATE :], (out - voice)[2 * RATE :]) > 35


def test_speech_beside_a_room():
    voice, canceller = talker(1, 12), Canceller()
    source = fan(0, len(voice))
    out = canceller.whole(voice + voice.std() * through_room(source, delay=0.003), source)
    assert snr(voice, out, 5 * RATE) > 20
    assert canceller.findings().choices[0].algorithm == "kalman"


def test_a_microphones_small_offset_costs_nothing():
    voice = talker(1, 6)
    source = fan(0, len(voice))
    primary = voice + voice.std() * through_room(source, delay=0.003)
    assert snr(voice, cancel(primary + 0.05, source), 3 * RATE) > snr(voice, cancel(primary, source), 3 * RATE) - 1


@pytest.mark.parametrize("seed", range(4))
def test_electrodes_that_drift_apart_are_not_mistaken_for_a_long_path(seed):
    brain, eye = brain_and_eye(seed, 1)
    own, other = np.cumsum(noise(np.random.default_rng(seed + 9), (2, EEG_FRAMES)), axis=1)
    wanted = brain[:, 0] + 400 + 0.15 * own
    out = cancel(wanted + eye, eye - 200 + 0.02 * other)
    assert snr(np.diff(brain[:, 0]), np.diff(out - wanted + brain[:, 0]), 2000) > 15


@pytest.mark.parametrize("after", [-1, 0, 0.3])
def test_a_path_that_changes_is_followed(after):
    brain, eye = brain_and_eye(4, 1)
    gain = np.where(np.arange(EEG_FRAMES) < 6000, 2, after)
    assert snr(brain[:, 0], cancel(brain[:, 0] + gain * eye, eye), 10_000) > 13


@pytest.mark.parametrize(("channels", "references"), [(1, 3), (3, 3), (2, 5), (12, 12)])
def test_every_reference_feeds_every_channel(channels, references):
    rng = np.random.default_rng(channels)
    wanted, x = noise(rng, (8000, channels)), noise(rng, (8000, references))
    assert snr(wanted, cancel(wanted + x @ noise(rng, (references, channels)), x), 4000) > 15


def test_very_many_references_pair_off():
    wanted, x = noise(np.random.default_rng(0), (2, 2000, 70))
    canceller = Canceller(taps=3)
    assert snr(wanted, canceller.whole(wanted + lfilter([1, 2], 1, x, axis=0), x), 1000) > 15
    assert canceller.findings().paired


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_the_short_filters_are_least_squares(dtype):
    rng = np.random.default_rng(5)
    x, path = lfilter([1], [1, -0.7], noise(rng, (6000, 2), dtype), axis=0), noise(rng, (8, 2), dtype)
    d = sum(lfilter(path[:, r], 1, x[:, r]) for r in range(2)) + 1e-3 * noise(rng, 6000, dtype)
    canceller = Canceller(taps=8)
    out = canceller.whole(d, x)
    assert out.dtype == dtype
    assert db(path, canceller.findings().choices[0].response - path) > 80
    assert out[3000:].std() < 1.05e-3


@pytest.mark.parametrize("delay", [-40, 5000])
def test_a_reference_out_of_reach_is_moved(delay):
    wanted, x = noise(np.random.default_rng(6), (2, 60_000))
    heard = np.pad(x, 5000)[5000 - delay :][: len(x)]
    assert snr(wanted[:-100], cancel(wanted + 3 * heard, x)[:-100], 30_000) > 12


def test_calls_may_be_cut_anywhere_and_a_copy_continues():
    brain, eye = brain_and_eye(7)
    primary, canceller, pieces = 50 + brain + eye[:, None], Canceller(), []
    for start, stop in itertools.pairwise([0, 0, 1, 2, 33, 1025, 7000, EEG_FRAMES]):
        pieces.append(canceller.process(primary[start:stop], eye[start:stop]))
        canceller = copy.deepcopy(canceller)
    np.testing.assert_allclose(np.concatenate(pieces), Canceller().whole(primary, eye), atol=1e-3)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Canceller().process(np.ones(9)), "needs a reference"),
        (lambda: Canceller(taps=0), "taps must be"),
        (lambda: cancel(np.ones(9), np.ones(8)), "equal lengths"),
        (lambda: cancel(np.ones(9), np.ones(9) * 1j), "complex primary"),
        (lambda: cancel(np.ones(99), np.ones((99, 70))), "number of references"),
        (lambda: cancel([1, np.nan], [1, 2]), r"primary\[1\] is NaN"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(AdaptiveError, match=message):
        action()


def test_real_blinks_shrink_and_none_grows():
    table = np.loadtxt(recording("biosignals/eeglab_blinks.csv"), delimiter=",", skiprows=1)
    frontal, eye = table[:, 1:4], table[:, 5]
    blinking, out = eye > 200, cancel(frontal, eye)
    assert db(frontal[blinking], out[blinking]) > 6
    assert abs(out).max() <= abs(frontal).max()


def test_the_mothers_heartbeat_goes_from_real_abdominal_leads():
    table = np.loadtxt(recording("biosignals/daisy_foetal_ecg.txt"))
    abdomen, chest = table[:, 1:4], table[:, 6:]
    beating = (abs(unit(chest[:, 0])) > 2) & (np.arange(len(table)) > 250)
    assert db(abdomen[beating], cancel(abdomen, chest)[beating]) > 18


def test_a_real_lead_that_is_the_difference_of_two_others_vanishes_though_they_drift():
    leads = np.loadtxt(recording("biosignals/ptb_s0010_ecg_50hz.csv"), delimiter=",", skiprows=1)
    assert db(leads[3000:, 3], cancel(leads[:, 3], leads[:, 1:3])[3000:]) > 45


def test_a_second_core_changes_nothing():
    voice = talker(0, 6)
    source = fan(1, len(voice))
    primary = voice + voice.std() * through_room(source, delay=0.003)
    np.testing.assert_allclose(cancel(primary, source), cancel(np.column_stack([primary] * 2), source)[:, 0], atol=1e-4)
