"""The echo canceller, on calls whose echo and near talker are known."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import lfilter

from adaptive import ALGORITHMS, LMS, NLMS, AdaptiveError, DivergenceError
from adaptive.apps.echo import EchoCanceller, cancel_echo, find_offset
from scenes.levels import db
from scenes.rooms import through_room
from scenes.sources import talker, voice
from tests.recordings import recording

RATE = 16000


def echo_of(far, seed=0, delay=0.03, rate=RATE):
    return 0.7 * through_room(far, seed, delay, rate=rate)


def drifting(signal, ppm):
    """As a clock that is fast by so much records it."""
    return np.pad(soxr.resample(signal, 1e6, 1e6 + ppm, "VHQ"), (0, len(signal)))[: len(signal)]


def hiss(signal):
    return 1e-4 * np.random.default_rng(99).standard_normal(signal.shape)


def reduction(mic, out, seconds=2, rate=RATE):
    """Over the last seconds."""
    return db(mic[-seconds * rate :], out[-seconds * rate :])


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 32000, 44100, 48000])
def test_it_removes_the_echo_and_keeps_the_near_talker_at_any_rate(rate):
    far, near = talker(1, 9, rate), np.pad(talker(2, 3, rate), (6 * rate, 0))
    mic = echo_of(far, rate=rate) + near + hiss(far)
    canceller = EchoCanceller(rate)
    out = canceller.whole(mic, far)
    assert reduction(mic[: 6 * rate - 1000], out[: 6 * rate - 1000], rate=rate) > 40
    assert reduction(near, out - near, 3, rate) > 18
    assert canceller.latency <= 0.016 * rate
    assert canceller.findings().delay_ms == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(("mic_level", "far_level"), [(1e-5, 3e4), (3e4, 1e-5), (1e12, 1e12)])
def test_levels_do_not_matter(mic_level, far_level):
    far, near = voice(0, 6), np.pad(voice(1, 2), (4 * RATE, 0))
    mic = echo_of(far) + near + hiss(far)
    usual = cancel_echo(mic, far, RATE)
    assert db(mic, cancel_echo(mic * mic_level, far * far_level, RATE) / mic_level - usual) > 30


@pytest.mark.parametrize("delay", [0, 0.2, 0.5])
def test_it_finds_the_delay(delay):
    far = voice(2, 8)
    mic, canceller = echo_of(far, delay=delay) + hiss(far), EchoCanceller(RATE, linear=True)
    assert reduction(mic, canceller.whole(mic, far)) > 25
    assert canceller.findings().delay_ms == pytest.approx(1000 * delay, abs=0.5)


@pytest.mark.parametrize(("before", "after"), [(0.05, 0.4), (0.4, 0.05), (0.05, 0.12), (0.1, 0.09)])
def test_it_follows_a_jump_of_the_delay(before, after):
    far = voice(3, 13)
    mic = np.concatenate([echo_of(far, delay=before)[: 5 * RATE], echo_of(far, delay=after)[5 * RATE :]]) + hiss(far)
    canceller = EchoCanceller(RATE, linear=True)
    assert reduction(mic, canceller.whole(mic, far)) > 20
    assert canceller.findings().delay_ms == pytest.approx(1000 * after, abs=0.5)


@pytest.mark.parametrize("ppm", [-300, 40, 300])
def test_it_tracks_clock_drift(ppm):
    far = voice(4, 15)
    mic, canceller = drifting(echo_of(far), ppm) + hiss(far), EchoCanceller(RATE, linear=True)
    assert reduction(mic[:-200], canceller.whole(mic, far)[:-200]) > 25
    assert canceller.findings().drift_ppm == pytest.approx(ppm, abs=10)


@pytest.mark.parametrize(("delay", "ppm", "ahead"), [(0.5, 300, 0), (0.02, -300, 1001)])
def test_drift_may_take_the_delay_out_of_range(delay, ppm, ahead):
    far = np.tile(voice(4, 30, 8000), 10)
    mic = (drifting(echo_of(far, delay=delay, rate=8000), ppm) + hiss(far))[:-2000]
    canceller = EchoCanceller(8000, linear=True)
    canceller.read_ahead(far[:ahead])
    assert reduction(mic, canceller.whole(mic, far[ahead:][: len(mic)]), 20, 8000) > 25
    assert canceller.findings().delay_ms == pytest.approx(1000 * delay + 0.3 * ppm, abs=1.5)


@pytest.mark.parametrize(("in_mic", "in_far"), [(0.3, 0), (0, -0.3)])
def test_an_offset_costs_nothing(in_mic, in_far):
    far = talker(1, 6)
    mic = echo_of(far) + hiss(far)
    usual = cancel_echo(mic, far, RATE, linear=True)
    assert db(mic, cancel_echo(mic + in_mic, far + in_far, RATE, linear=True) - in_mic - usual) > 50
    assert reduction(mic, cancel_echo(mic + in_mic, far + in_far, RATE)) > 40
    assert db(mic, cancel_echo(mic + in_mic, 0 * far, RATE) - in_mic - mic) > 100


@pytest.mark.parametrize("chosen", [False, True])
@pytest.mark.parametrize("fault", ["click", "turned up", "tone"])
def test_the_output_is_never_far_louder_than_the_microphone(fault, chosen):
    far, times = talker(1, 10), np.arange(10 * RATE) / RATE
    mic = echo_of(far) + hiss(far)
    if fault == "tone":
        far, mic = 0.5 * np.sin(100 * np.pi * times) + 3 * hiss(far), far + 0.03 * np.cos(100 * np.pi * times)
    else:
        far = far * np.where(times < 5, 0.01, 1) if fault == "turned up" else 0.01 * far + (times == 5)
    out = cancel_echo(mic, far, RATE, linear=True, filter=NLMS(1024) if chosen else None)
    assert abs(out).max() < 1.6 * abs(mic).max()
    assert reduction(mic, out, 5) > -0.5


@pytest.mark.parametrize(("host_starts", "preamp", "late"), [(True, 1, 0), (False, 0.2, 0), (True, 5, -7000)])
def test_of_two_microphones_in_a_room_each_keeps_its_own_talker(host_starts, preamp, late):
    turn = np.arange(16 * RATE) // (4 * RATE)
    is_hosts = (turn % 2 == 0) == host_starts
    host, guest = talker(1, 16) * is_hosts, talker(2, 16) * ~is_hosts
    own = host + 0.2 * echo_of(guest, 0, 0.004) + hiss(host)
    other = np.roll(preamp * (guest + 0.2 * echo_of(host, 1, 0.004) + hiss(host)[::-1]), late)
    offset = find_offset(own, other, RATE)
    assert abs(offset + late) <= (16 if late else 0)
    out = cancel_echo(own, np.roll(other, offset), RATE)
    for number in range(4):
        part = slice(4 * RATE * number + 400, 4 * RATE * (number + 1) - 400)
        if is_hosts[part].all():
            assert abs(db(own[part], out[part])) < 0.5
        else:
            assert db(own[part], out[part]) > 20


def test_a_host_who_talks_alone_is_not_taken_for_an_echo():
    host = talker(0, 6)
    other = 0.2 * echo_of(host, 1, 0.004) + hiss(host)
    assert find_offset(host, other, RATE) == 0
    assert db(host, cancel_echo(host, other, RATE) - host) > 15


def test_nlms_reaches_43_db_and_stays_converged_through_double_talk():
    far, near = talker(1, 14), np.pad(talker(2, 4, dbfs=-29), (7 * RATE, 3 * RATE))
    echo = drifting(echo_of(far, delay=0.2), 50)
    mic = echo + near + hiss(far)
    assert reduction(mic[: 6 * RATE], cancel_echo(mic, far, RATE, filter=NLMS(2048))[: 6 * RATE], 4) > 43
    left = cancel_echo(mic, far, RATE, linear=True, filter=NLMS(2048)) - near
    assert min(db(echo[n * RATE :][:RATE], left[n * RATE :][:RATE]) for n in range(6, 13)) > 12


def test_nlms_recovers_from_a_path_change():
    far = talker(1, 12)
    mic = np.concatenate([echo_of(far)[: 5 * RATE], echo_of(far, 1, 0.032)[5 * RATE :]]) + hiss(far)
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True, filter=NLMS(2048)), 4) > 12


def test_the_given_filter_does_the_adapting_and_holds_the_path():
    rng = np.random.default_rng(0)
    far, path = 0.1 * rng.standard_normal(2 * RATE), np.r_[1, rng.uniform(-0.2, 0.2, 40)]
    mic, chosen = lfilter(np.pad(path, (3000, 0)), 1, far) + hiss(far), NLMS(128)
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True, filter=chosen), 1) > 35
    first = chosen.weights.argmax()
    assert db(path, chosen.weights - np.pad(path, (first, 128 - first - len(path)))) > 15
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True, filter=NLMS(128, mu=0))) == pytest.approx(
        0, abs=0.01
    )
    with pytest.raises(DivergenceError):
        cancel_echo(mic, far, RATE, filter=LMS(128, mu=50))
    with pytest.raises(AdaptiveError, match="such as NLMS"):
        EchoCanceller(RATE, filter="nlms")


@pytest.mark.parametrize("name", ["nlms", "kalman"])
def test_one_filter_serves_several_microphones_and_a_stereo_far_end(name):
    far = np.column_stack([voice(7, 6), voice(8, 6)])
    mics = np.column_stack([echo_of(far[:, 0], n, 0.1 * n) + echo_of(far[:, 1], n + 5, 0.1 * n) for n in range(3)])
    chosen = ALGORITHMS[name](2048)
    out = cancel_echo(mics + hiss(mics), far, RATE, linear=True, filter=chosen)
    assert min(reduction(mics[:, n], out[:, n]) for n in range(3)) > 8
    assert chosen.weights.shape == (2048, 3, 2)


def test_it_recovers_from_a_path_change():
    far = voice(5, 10)
    mic = np.concatenate([echo_of(far)[: 5 * RATE], echo_of(far, 1, 0.032)[5 * RATE :]]) + hiss(far)
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True)) > 20
    assert reduction(mic, cancel_echo(mic, far, RATE), 5) > 20


def test_it_learns_a_clipping_loudspeaker():
    far = voice(6, 12)
    played = np.clip(far, -0.06, 0.06)
    mic, best_linear = echo_of(played) + hiss(far), echo_of(far * (played @ far) / (far @ far))
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True)) > reduction(mic, mic - best_linear) + 6


def test_a_stereo_far_end_and_several_microphones():
    far = np.column_stack([voice(7, 10), voice(8, 10)])
    mics = np.column_stack([echo_of(far[:, 0], seed) + echo_of(far[:, 1], seed + 5, 0.033) for seed in range(3)])
    mics = (mics + hiss(mics)).astype(np.float32)
    out = cancel_echo(mics, far, RATE)
    assert out.dtype == np.float32
    assert reduction(mics, out) > 40
    assert reduction(mics, cancel_echo(mics, far, RATE, linear=True)) > 20
    np.testing.assert_array_equal(out[:, 1], cancel_echo(mics[:, 1], far, RATE))


def test_a_far_end_in_antiphase_is_found():
    left = voice(7, 10)
    mic = echo_of(left, 0, 0.3) - echo_of(left, 5, 0.31)
    mic += hiss(mic)
    canceller = EchoCanceller(RATE, linear=True)
    assert reduction(mic, canceller.whole(mic, np.column_stack([left, -left]))) > 20
    assert 295 < canceller.findings().delay_ms < 320


@pytest.mark.parametrize("model", [f"D.{number}" for number in range(2, 10)])
@pytest.mark.parametrize("delay", [0, 40, 400])
def test_telephone_line_echo(model, delay):
    table = np.genfromtxt(recording("systems/g168_echo_paths.csv"), delimiter=",", names=True, dtype=None)
    path = (table["coefficient"] * table["gain"])[table["model"] == model]
    far = 0.1 * np.random.default_rng(0).standard_normal(7 * 8000)
    echo = lfilter(np.pad(0.5 * path, (delay, 0)), 1, far)
    near = np.pad(voice(9, 4, 8000), (2 * 8000, 8000)) + hiss(far)
    left = cancel_echo(echo + near, far, 8000, linear=True) - near
    for start in range(7200, len(far) - 800, 800):
        assert db(echo[start : start + 800], left[start : start + 800]) > 30


@pytest.mark.parametrize("delay", [0, 400])
def test_a_made_up_line_echo_is_cancelled_within_a_second(delay):
    rng = np.random.default_rng(delay)
    far, path = 0.1 * rng.standard_normal(2 * 8000), rng.standard_normal(64) * 0.85 ** abs(np.arange(64) - 8)
    mic = lfilter(np.pad(0.2 * path, (delay, 0)), 1, far) + hiss(far)
    assert reduction(mic, cancel_echo(mic, far, 8000, linear=True), 1, 8000) > 30


def test_with_a_silent_far_end_the_microphone_passes():
    mic = voice(10, 4)
    assert db(mic, cancel_echo(mic, np.zeros(len(mic)), RATE) - mic) > 120


@pytest.mark.parametrize("far_talker", [None, 1, 5])
def test_with_an_unrelated_far_end_the_microphone_passes(far_talker):
    mic, canceller = talker(0, 14), EchoCanceller(RATE)
    far = np.pad(talker(far_talker, 13), (RATE, 0)) if far_talker else hiss(mic)
    out = canceller.whole(mic, far)
    assert db(mic, out - mic) > 20
    assert reduction(mic, out - mic, 8) > 60
    assert canceller.findings().delay_ms is None
    np.testing.assert_array_equal(cancel_echo(mic, far, RATE, linear=True), mic.astype(np.float32))


@pytest.mark.parametrize("far_start", [0, 1])
def test_any_sound_passes_once_the_far_end_has_shown_no_echo(far_start):
    mic, far = 0.05 * np.random.default_rng(0).standard_normal((2, 8 * RATE)).astype(np.float32)
    far[: far_start * RATE] = 0
    assert reduction(mic, cancel_echo(mic, far, RATE) - mic, 4 - far_start) > 100


def test_the_microphone_passes_once_the_far_end_has_stopped():
    far = np.pad(voice(12, 4), (0, 5 * RATE))
    mic = echo_of(far) + np.pad(voice(13, 4), (5 * RATE, 0)) + hiss(far)
    assert reduction(mic, cancel_echo(mic, far, RATE) - mic) > 100


def test_a_headset_that_is_plugged_in_does_not_silence_the_talker():
    far, near = voice(14, 12), np.pad(voice(15, 7), (5 * RATE, 0))
    mic = np.pad(echo_of(far)[: 5 * RATE], (0, 7 * RATE)) + near + hiss(far)
    assert reduction(near, cancel_echo(mic, far, RATE) - near) > 15


def test_echo_that_starts_after_a_muted_microphone_is_cancelled():
    far = voice(16, 16)
    mic = np.pad((echo_of(far) + hiss(far))[10 * RATE :], (10 * RATE, 0))
    assert reduction(mic, cancel_echo(mic, far, RATE, linear=True)) > 20


@pytest.mark.parametrize(("linear", "taps"), [(False, None), (True, None), (False, 256)])
def test_blocks_of_any_size_give_the_same_output_and_it_is_causal(linear, taps):
    def fresh():
        return EchoCanceller(RATE, linear=linear, filter=taps and NLMS(taps))

    far = voice(17, 3)
    mic, canceller = echo_of(far) + voice(18, 3), fresh()
    cuts = np.cumsum(np.random.default_rng(0).integers(0, 500, 150))
    pieces = [canceller.process(*pair) for pair in zip(np.split(mic, cuts), np.split(far, cuts), strict=True)]
    whole, settled = fresh().whole(mic, far), 30_000 - canceller.latency
    rounding = 0.01 * abs(mic).max() if taps else 0  # the filter's rounding depends on the cuts
    streamed = np.concatenate([*pieces, canceller.flush()])[canceller.latency :]
    np.testing.assert_allclose(streamed, whole, 0, rounding)
    np.testing.assert_allclose(fresh().whole(mic[:30_000], far[:30_000])[:settled], whole[:settled], 0, rounding)


def test_findings_measure_the_reduction():
    far = voice(19, 4)
    mic, canceller = echo_of(far) + hiss(far), EchoCanceller(RATE, linear=True)
    assert canceller.findings().reduction_db == 0
    out = canceller.whole(mic, far)
    assert canceller.findings().reduction_db == pytest.approx(db(mic, out), abs=0.1)
    assert canceller.findings().recent_reduction_db > canceller.findings().reduction_db + 3


def test_an_hour_neither_diverges_nor_grows():
    far, near = voice(20, 60, 8000), np.pad(voice(21, 20, 8000), (20 * 8000, 20 * 8000))
    far[: 5 * 8000] = far[-8000:] = 0
    mic, canceller = echo_of(far, rate=8000) + near + hiss(far), EchoCanceller(8000)
    canceller.process(mic, far)
    tracemalloc.start()
    for _ in range(59):
        out = canceller.process(mic, far)[canceller.latency :]
    held = tracemalloc.get_traced_memory()[0] - out.nbytes
    tracemalloc.stop()
    talking = slice(20 * 8000, 40 * 8000)
    assert held < 100_000
    assert reduction(mic, out, 15, 8000) > 40
    assert db(near[talking], out[talking] - near[talking]) > 20


@pytest.mark.parametrize("far", [np.zeros(RATE), np.ones(RATE), np.sin(np.arange(RATE)), np.eye(1, RATE, 5000)[0]])
@pytest.mark.parametrize("gain", [0, 1])
def test_odd_signals_never_get_louder(far, gain):
    far = np.tile(far, 4)
    mic = gain * np.roll(far, 100)
    assert np.sum(cancel_echo(mic, far, RATE) ** 2) <= 1.001 * np.sum(mic**2)


def test_real_calls():
    """The far end talks alone in these, so all that is left is echo or noise."""
    reductions = []
    for path in sorted(recording("calls").glob("*farend_singletalk_mic.flac")):
        mic, far = (soundfile.read(str(path).replace("_mic", end), frames=10 * RATE)[0] for end in ("_mic", "_lpb"))
        reductions.append(reduction(mic, cancel_echo(mic, far, RATE), 8))
    assert min(reductions) > 14
    assert np.mean(reductions) > 24


@pytest.mark.parametrize("delay", [-7.3, -0.05, 0.7, 12.0])
def test_files_that_start_apart_are_aligned(delay):
    far = voice(22, 45)
    mic = echo_of(far, delay=0) + voice(23, 45)
    start = round((15 - delay) * RATE)
    offset = find_offset(mic[start : start + 20 * RATE], far[15 * RATE :], RATE)
    assert 0.05 < delay - offset / RATE < 0.15


def test_files_that_need_no_shift_or_hold_no_echo_are_left():
    far = voice(24, 30)
    assert find_offset(echo_of(far), far, RATE) == 0
    assert find_offset(voice(25, 30), far, RATE) == 0
    assert find_offset(far, np.zeros(100_000), RATE) == find_offset(far[:0], far, RATE) == 0


@pytest.mark.parametrize(
    ("mic", "far", "rate", "message"),
    [
        (np.zeros(9), np.zeros(9), 96000, "at least 8,000 and at most 48,000"),
        (np.zeros(9), None, RATE, "needs the far end"),
        (np.zeros(9), np.zeros(8), RATE, "equal lengths"),
        (np.zeros(9), np.zeros((9, 3)), RATE, "far has 3 channels"),
        (np.zeros((9, 65)), np.zeros(9), RATE, "mic has 65 channels"),
        (np.full(9, np.nan), np.zeros(9), RATE, r"mic\[0\] is NaN"),
    ],
)
def test_bad_input_is_refused(mic, far, rate, message):
    with pytest.raises(AdaptiveError, match=message):
        cancel_echo(mic, far, rate)
