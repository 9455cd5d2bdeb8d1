"""Poles and zeros, confidence bounds, and rooms."""

import pickle

import numpy as np
import pytest
import soundfile
from scipy import signal
from scipy.signal import butter, fftconvolve, freqz, lfilter, sosfilt

from adaptive import NLMS, AdaptiveError
from adaptive.apps import Identifier, identify
from adaptive.apps.live import sweep
from scenes.levels import db
from scenes.sources import noise
from tests.recordings import recording

RESONANT = [0, 0.1, 0.05], [1, -1.5, 0.7]


def in_motion(plant, frames, noise_level, seed=0, noise_pole=0):
    rng = np.random.default_rng(seed)
    x = noise(rng, frames + 2000)
    d, hiss = lfilter(*plant, x)[2000:], lfilter([1], [1, -noise_pole], noise(rng, frames))
    return x[2000:], d + noise_level * d.std() / hiss.std() * hiss


@pytest.mark.parametrize(
    "plant", [RESONANT, ([0, 0.002], [1, -0.998]), ([0] * 20 + [1, 0.5], [1, -1.9, 0.99])], ids=["fast", "slow", "late"]
)
def test_finds_the_poles_and_the_gain_of_a_plant_in_motion(plant):
    x, d = in_motion(plant, 1500, 0.02)
    found = identify(100 * x, d + 5)
    np.testing.assert_allclose(np.sort_complex(found.poles), np.sort_complex(np.roots(plant[1])), atol=2e-3)
    assert 100 * found.dc_gain == pytest.approx(np.sum(plant[0]) / np.sum(plant[1]), rel=0.05)
    assert (found.delay, found.warnings) == (np.flatnonzero(plant[0])[0], ())
    simulated = found.simulate(100 * x) - found.offset
    assert db(simulated - lfilter(*plant, x), simulated) < -35
    np.testing.assert_allclose(lfilter(found.response, 1, 100 * x), simulated, atol=1e-4 * simulated.std())


@pytest.mark.filterwarnings("ignore::scipy.signal.BadCoefficients")  # which is what it calls a delay
@pytest.mark.parametrize("plant", [([0, 0, 0, 1], [1, -0.9]), ([1], [1, -1.5, 0.7]), ([0, 1, 0.5, -0.2], [1])])
def test_the_coefficients_read_the_same_in_either_convention(plant):
    x, d = in_motion(plant, 1000, 0.01)
    found = pickle.loads(pickle.dumps(identify(x, d)))
    assert len(found.poles) == len(plant[1]) - 1
    expected, bode = found.simulate(x) - found.offset, found.frequency_response(rate=50)
    np.testing.assert_allclose(lfilter(found.numerator, found.denominator, x), expected, atol=1e-9)
    np.testing.assert_allclose(signal.dlsim((found.numerator, found.denominator, 1), x)[1][:, 0], expected, atol=1e-9)
    np.testing.assert_allclose(bode.values, freqz(*plant, bode.frequencies, fs=50)[1], rtol=0.05)


def test_two_inputs_share_the_poles_and_a_complex_pole_needs_no_twin():
    rng = np.random.default_rng(1)
    x = noise(rng, (1000, 2)) * [1, 1000]
    found = identify(x, lfilter([1], [1, -0.97], x @ [0.03, -6e-5]) + 0.01 * noise(rng, 1000))
    np.testing.assert_allclose([*found.poles, *found.dc_gain], [0.97, 1, -2e-3], rtol=0.02)
    bode = found.frequency_response([0])
    assert (abs(bode.values - [1, -2e-3]) < 2 * bode.radius).all()
    assert (bode.radius < [0.05, 1e-4]).all()
    x = noise(rng, 1000, np.complex128)
    found = identify(x, lfilter([1, 0.5], [1, -0.95j], x) + 0.03 * noise(rng, 1000, np.complex128))
    np.testing.assert_allclose([*found.poles, *found.zeros], [0.95j, -0.5], atol=0.005)


@pytest.mark.parametrize("kind", ["square", "sines"])
def test_a_slow_plant_is_not_called_swapped(kind):
    n = np.arange(3000)
    x = np.sign(np.sin(np.pi * n / 100 + 0.1)) if kind == "square" else np.sin(np.outer(n, [0.02, 0.071, 0.13])).sum(1)
    found = identify(x[2000:], lfilter([0, 1e-5], np.poly([0.9967, 0.9934]), x)[2000:])
    assert not any("swapped" in warning for warning in found.warnings)
    assert found.fit > 99


def test_a_drifting_output_is_given_no_slow_pole():
    x, d = in_motion(RESONANT, 1000, 0.05)
    found = identify(x + 20, d + 0.2 * d.std() * np.exp(-np.arange(1000) / 600))
    assert db((found.simulate(x + 20) - d)[200:], d) < -15


@pytest.mark.parametrize(("name", "least"), [("robot_arm", 90), ("exchanger", 56.5), ("dryer", 86)])
def test_daisy(name, least):
    x, d = np.loadtxt(recording(f"systems/daisy_{name}.csv"), delimiter=",", skiprows=1).T
    known = int(0.7 * len(x))
    error = (d - identify(x[:known], d[:known]).simulate(x))[known:]
    assert 100 * (1 - np.linalg.norm(error) / np.linalg.norm(d[known:] - d[known:].mean())) > least


@pytest.mark.parametrize(
    ("plant", "noise_pole"), [(RESONANT, 0), (([0, 0.05], [1, -0.95]), 0.8), ((np.cos(np.arange(30) ** 2), [1]), 0.8)]
)
def test_the_bounds_hold_the_truth_and_are_not_idle(plant, noise_pole):
    frequencies = np.linspace(0, 0.5, 21)
    truth, held, widths = freqz(*plant, frequencies, fs=1)[1], [], []
    for seed in range(6):
        bode = identify(*in_motion(plant, 1000, 0.2, seed, noise_pole)).frequency_response(frequencies)
        held.append(abs(bode.values - truth) <= bode.radius)
        widths.append((bode.radius / abs(bode.values - truth))[:3])
        low, high = bode.gain_bounds
        assert ((low <= abs(truth)) & (abs(truth) <= high))[held[-1]].all()
    assert np.mean(held) > 0.9
    assert np.median(widths) < 6


def test_a_filter_gives_no_bounds_and_bad_requests_are_named():
    found = identify(*in_motion(RESONANT, 1000, 0.1), filter=NLMS(30))
    assert np.isnan(found.frequency_response().radius).all()
    with pytest.raises(AdaptiveError, match="between 0 and 1"):
        found.frequency_response(confidence=95)
    with pytest.raises(AdaptiveError, match="source from 0 to 0"):
        found.room(8000, source=1)


def test_a_rational_model_has_its_own_learning_curve():
    stream = Identifier()
    stream.process(*in_motion(([0, 0.002], [1, -0.998]), 1000, 0.01))
    assert stream.learning_curve()[1][-1] < 1e-3


def iso_3382(response, rate, centre):
    """Straight from the definitions, on a response without noise."""
    response = np.pad(response[np.argmax(abs(response) >= 0.1 * abs(response).max()) :], (0, rate // 4))
    exact = 10 ** (round(10 * np.log10(centre)) / 10)
    band = butter(3, (exact / 10**0.15, exact * 10**0.15), "bandpass", fs=rate, output="sos")
    times, power = np.arange(len(response)) / rate, sosfilt(band, response) ** 2
    curve = 10 * np.log10(np.cumsum(power[::-1])[::-1] / power.sum() + 1e-30)
    spans = ((curve <= top) & (curve > bottom) for top, bottom in ((-5, -35), (-0.1, -10)))
    early, late = (sosfilt(band, response * part) for part in (times < 0.05, times >= 0.05))
    return *(-60 / np.polyfit(times[span], curve[span], 1)[0] for span in spans), db(early, late)


def measured_room(response, rate, x, snr_db):
    d = fftconvolve(x, response)[: len(x)]
    return identify(x, d + d.std() * 10 ** (-snr_db / 20) * noise(np.random.default_rng(3), len(x))).room(rate)


def assert_true_to(bands, response, rate):
    for band in bands:
        t30, edt, c50 = iso_3382(response, rate, band.centre)
        assert (band.t30, band.edt) == pytest.approx((t30, edt), rel=0.05)
        assert band.c50 == pytest.approx(c50, abs=0.5)


def hall(rate):
    """The bass dies by 60 dB in 0.8 s, and the treble in 0.5 s."""
    times, hiss = np.arange(rate) / rate, noise(np.random.default_rng(2), rate)
    bass, treble = (sosfilt(butter(4, 400, side, fs=rate, output="sos"), hiss) for side in ("low", "high"))
    return np.r_[np.zeros(300), 10, bass * 1e-3 ** (times / 0.8) + treble * 1e-3 ** (times / 0.5)]


@pytest.mark.parametrize(("kind", "snr_db"), [("noise", 60), ("noise", 30), ("sweep", 40)])
def test_a_rooms_figures_by_octave(kind, snr_db):
    x = sweep(8000, 6)[:, 0] if kind == "sweep" else noise(np.random.default_rng(4), 64000)
    bands = measured_room(hall(8000), 8000, np.pad(x, (0, 8000)), snr_db)
    assert [band.centre for band in bands] == [63, 125, 250, 500, 1000, 2000]
    assert_true_to(bands, hall(8000), 8000)
    assert (bands[1].t30, bands[-1].t30) == pytest.approx((0.8, 0.5), rel=0.15)


def test_a_decay_that_drowns_in_noise_has_no_reverberation_time():
    bands = measured_room(hall(8000), 8000, noise(np.random.default_rng(4), 40000), 5)
    assert np.isnan([band.t30 for band in bands]).tolist() == [True] * 6


@pytest.mark.parametrize("name", ["h027_Classroom", "h042_Hallway_ElementarySchool", "h163_Bathroom"])
def test_real_rooms(name):
    response, rate = soundfile.read(recording(f"rooms/mit_{name}.wav"))
    assert_true_to(measured_room(response, rate, noise(np.random.default_rng(5), 10 * rate), 40)[1:], response, rate)
