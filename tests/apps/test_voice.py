"""`VoiceProcessor` on simulated calls, driven as a voice agent drives it."""

import copy
import functools
import threading

import numpy as np
import pytest
import soxr

from adaptive import AdaptiveError
from adaptive.apps import VoiceProcessor
from adaptive.apps.voice import VoiceCleaner
from adaptive.dsp.resampler import Resampler
from benchmarks.voice import agent_call, converse, flagged_shares, pcm
from scenes.levels import at_level, db, gain
from scenes.rooms import through_room
from scenes.sources import RATE, buzz, fan, talker


def level(signal):
    return 10 * np.log10(np.mean(signal**2))


def seconds(start, stop, rate=RATE):
    return slice(round(start * rate), round(stop * rate))


def aligned(call, mic):
    return call.process(np.pad(mic, (0, call.latency)))[call.latency :]


@functools.cache
def conversation(seed):
    scene = agent_call(seed)
    return scene, *converse(scene)


@pytest.mark.parametrize("seed", range(3))
def test_an_agent_hears_the_user_and_not_itself(seed):
    scene, out, _ = conversation(seed)
    assert db(scene.mic[scene.alone], out[scene.alone]) > 36
    assert db(scene.user[scene.talk], (out - scene.user)[scene.talk]) > 6


def test_speech_is_flagged_and_echo_is_not():
    speech, echo = np.transpose([flagged_shares(scene, flagged) for scene, _, flagged in map(conversation, range(3))])
    assert speech.mean() > 0.9
    assert echo.max() < 0.005


@pytest.mark.parametrize("seed", range(3))
def test_the_background_is_the_same_with_and_without_the_far_end(seed):
    scene, out, _ = conversation(seed)
    levels = [level(out[seconds(start, start + 1)]) for start in range(2, 21)]
    assert np.ptp(levels) < 5
    assert max(levels) < level(scene.mic[seconds(6, 7)]) - 18


@pytest.mark.parametrize(("rate", "far_rate"), [(8000, 24000), (16000, 8000), (44100, 16000), (48000, 22050)])
def test_a_far_end_at_its_own_rate_may_come_frame_by_frame(rate, far_rate):
    far = talker(0, 5, far_rate)
    echo = through_room(soxr.resample(far, far_rate, rate), delay=0.03, rate=rate)
    call = VoiceProcessor(rate, far_rate=far_rate)
    out = []
    for played, heard in zip(np.split(far, 250), np.split(echo, 250), strict=True):
        call.play(played)
        out.append(call.process(heard))
    assert db(echo[2 * rate :], np.concatenate(out)[2 * rate :]) > 35
    assert call.findings().delay_ms == pytest.approx(30, abs=0.5)
    assert call.queued == 0


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 24000, 44100, 48000])
def test_a_clean_voice_comes_back_exactly_latency_late(rate):
    voice, call = talker(1, 2, rate), VoiceProcessor(rate, far_rate=16000)
    assert call.latency <= 0.032 * rate
    out = aligned(call, voice)
    early, exact, late = (db(voice, np.roll(out, shift) - voice) for shift in (-1, 0, 1))
    assert exact > max(early, late, 15)


def test_an_echo_with_no_delay_goes_although_the_far_end_is_resampled():
    far, call = talker(0, 4, 24000), VoiceProcessor(RATE, far_rate=24000)
    echo = through_room(soxr.resample(far, 24000, RATE))
    call.play(far)
    assert db(echo[2 * RATE :], call.process(echo)[2 * RATE :]) > 35


def test_hum_and_noise_go_with_no_far_end():
    voice = talker(1, 6)
    mic = voice + gain(-30) * buzz(50, len(voice), 8) + gain(-45) * fan(0, len(voice))
    call, late = VoiceProcessor(RATE), seconds(3, 6)
    assert db((mic - voice)[late], (aligned(call, mic) - voice)[late]) > 12
    assert call.findings().mains == 50


def test_a_headset_leaves_the_user_alone_at_the_start_of_an_answer():
    call, voice = VoiceProcessor(RATE), talker(1, 1)
    call.play(talker(0, 4))
    call.process(gain(-70) * fan(0, 5 * RATE))
    call.play(talker(2, 4))
    assert db(voice, aligned(call, voice) - voice) > 10


def test_an_interrupted_answer_does_not_spoil_the_next():
    first, second = talker(0, 8), talker(2, 3)
    played = np.concatenate([first[: 3 * RATE], np.zeros(RATE), second])
    mic, call = through_room(played, delay=0.06) + gain(-70) * fan(0, len(played)), VoiceProcessor(RATE)
    call.play(first)
    call.process(mic[: 3 * RATE])
    assert call.queued == 5
    call.interrupt()
    assert call.queued == 0
    pause = call.process(mic[3 * RATE : 4 * RATE])
    call.play(second)
    assert db(mic[3 * RATE :], np.append(pause, call.process(mic[4 * RATE :]))) > 40


def test_neither_frame_size_nor_kind_nor_a_copy_changes_the_result():
    far, mic = talker(0, 2, 24000), np.frombuffer(pcm(through_room(talker(0, 2), delay=0.02) + talker(1, 2)), "<i2")
    call = VoiceProcessor(RATE, far_rate=24000)
    call.play(far)
    whole = copy.deepcopy(call).process(mic)
    assert whole.dtype == np.int16
    frames = np.split(mic, np.sort(np.append(np.random.default_rng(0).integers(len(mic), size=90), [0, 1, 1])))
    for kind in bytes, bytearray, lambda frame: memoryview(frame.tobytes()):
        fresh = copy.deepcopy(call)
        assert b"".join(fresh.process(kind(frame)) for frame in frames) == whole.tobytes()
    for dtype in np.float32, np.float64:
        out = copy.deepcopy(call).process((mic[:, None] / 32768).astype(dtype))
        assert (out.dtype, out.shape) == (dtype, (len(mic), 1))
        assert np.array_equal(np.rint(out[:, 0] * 32768), whole)


def test_a_clipped_microphone_saturates_and_does_not_wrap():
    mic = np.frombuffer(pcm(40 * talker(1, 2)), "<i2")
    floats, integers = VoiceProcessor(RATE).process(mic / 32768), VoiceProcessor(RATE).process(mic)
    assert floats.max() == -floats.min() == 1
    assert abs(integers / 32768 - floats).max() <= 1 / 32768


def test_floats_on_another_scale_are_not_clipped():
    voice = 32768 * talker(1, 2)
    assert db(voice, aligned(VoiceProcessor(RATE), voice) - voice) > 20


def test_play_keeps_a_copy():
    far, outs = talker(0, 1).astype(np.float32), []
    for afterwards in 1, 0:
        call, buffer = VoiceProcessor(RATE), far.copy()
        call.play(buffer)
        buffer *= afterwards
        outs.append(call.process(through_room(far, delay=0.02)))
    assert np.array_equal(*outs)


def test_one_thread_plays_while_another_processes():
    far = talker(0, 4)
    mic, alone, call = through_room(far, delay=0.02), VoiceProcessor(RATE), VoiceProcessor(RATE)
    alone.play(far)
    ahead = threading.Semaphore(0)

    def play():
        for frame in np.split(far, 200):
            for piece in np.split(frame, 32):
                call.play(piece)
            ahead.release()

    player = threading.Thread(target=play)
    player.start()
    out = [call.process(frame) for frame in np.split(mic, 200) if ahead.acquire(timeout=60)]
    player.join()
    assert np.array_equal(np.concatenate(out), alone.process(mic))


@pytest.mark.parametrize("dbfs", [-48, -14])
def test_gain_control_levels_the_voice(dbfs):
    mic = talker(1, 6, dbfs=dbfs)
    out, plain = (VoiceProcessor(RATE, gain_control=on).process(mic) for on in (True, False))
    assert level(plain) == pytest.approx(dbfs, abs=1)
    assert level(out[3 * RATE :]) == pytest.approx(-24, abs=3)
    assert abs(out).max() < 1


def test_gain_control_ignores_echo_and_noise():
    far, call = talker(0, 6), VoiceProcessor(RATE, gain_control=True)
    call.play(far)
    call.process(at_level(through_room(far, delay=0.05), -40) + gain(-55) * fan(0, len(far)))
    assert call.findings().gain_db == 0


def test_the_chain_takes_a_stereo_far_end_in_step():
    far = np.stack([talker(0, 4), talker(1, 4)], axis=1)
    mic = through_room(far[:, 0], 0, 0.03) + through_room(far[:, 1], 1, 0.03)
    assert db(mic[2 * RATE :], VoiceCleaner(RATE).whole(mic, far)[2 * RATE :]) > 30


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"abc", "whole samples"),
        (np.zeros(4, np.int32), "full scale"),
        (np.zeros((4, 2)), "2 channels"),
        (np.array([0, np.nan]), "NaN"),
        (np.zeros(4, complex), "real"),
        ("speech", "numbers"),
    ],
)
def test_a_bad_frame_is_refused_and_costs_nothing(frame, cause):
    call = VoiceProcessor(RATE)
    call.play(np.zeros(RATE))
    for verb in call.play, call.process:
        with pytest.raises(AdaptiveError, match=cause):
            verb(frame)
    assert call.queued == 1


@pytest.mark.parametrize(("rate", "far_rate"), [(96000, None), (16000.5, None), (16000, 0), ("16000", None)])
def test_bad_rates_are_refused(rate, far_rate):
    with pytest.raises(AdaptiveError, match="rate must be"):
        VoiceProcessor(rate, far_rate=far_rate)


@pytest.mark.parametrize(("rate", "new_rate", "delay"), [(24000, 16000, 37), (8000, 44100, 25), (48000, 8000, 145)])
def test_the_resampler_keeps_a_tone_and_stops_an_alias(rate, new_rate, delay):
    times = np.arange(rate) / rate
    alias = np.sin(2 * np.pi * 0.6 * new_rate * times) * (rate > new_rate)
    samples = iter(np.sin(2 * np.pi * 3000 * times) + alias)
    resampler = Resampler(lambda count: np.fromiter(samples, np.float32, count), rate, new_rate)
    out = np.concatenate([resampler.read(count) for count in (1, 0, 333, 2666)])
    tone = np.sin(2 * np.pi * 3000 * (np.arange(3000) / new_rate - delay / rate))
    assert db(tone[500:], (out - tone)[500:]) > 55
