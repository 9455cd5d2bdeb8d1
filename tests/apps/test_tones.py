"""Hum and whines are taken out of speech, and nothing else is."""

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from adaptive.apps.denoiser.tones import MOST_TONES, ToneCanceller
from scenes.levels import at_level, db
from scenes.mains import coloured, hum
from tests.recordings import recording

RATE = 16_000
SECONDS = 8


def voice(rate=RATE):
    """Syllables with a gliding pitch, over a faint hiss."""
    rng, length = np.random.default_rng(0), SECONDS * rate
    pitch, loudness = coloured(rng, length, 2, rate, lambda f: (f > 0.3) * (f < 4)).T
    pulses = np.diff(np.floor(np.cumsum(140 + 20 * pitch) / rate), prepend=0) * np.maximum(loudness + 0.3, 0)
    speech = lfilter([1, -1], np.poly([np.exp(-600 / rate)] * 2), pulses)
    return np.float32(at_level(speech, -28) + at_level(rng.standard_normal(length), -75))


def tone(hertz, wander, levels, rate=RATE):
    lines = hum(np.random.default_rng(1), (SECONDS * rate, 1), rate, hertz, wander, levels=levels)
    return np.float32(at_level(lines[:, 0], -33))


def snr(clean, out, rate=RATE):
    return db(clean[2 * rate :], (out - clean)[2 * rate :])


@pytest.mark.parametrize(
    ("rate", "mains", "levels"),
    [
        (8000, 50, 1 / np.arange(1, 31)),
        (16_000, 60, np.arange(1, 41) % 2 / np.sqrt(np.arange(1, 41))),
        (16_000, 50, [0, *np.ones(40)]),
        (48_000, 60, [0, 1, 0, 0.5, 0, 0.3]),
    ],
    ids=["hum", "odd harmonics", "buzz without a fundamental", "rectifier"],
)
def test_mains_hum(rate, mains, levels):
    speech, canceller = voice(rate), ToneCanceller(rate)
    assert snr(speech, canceller.process(speech + tone(mains + 0.03, 0.03, levels, rate)), rate) > 20
    assert canceller.mains == mains


@pytest.mark.parametrize(("rate", "hertz", "wander"), [(8000, 777, 0.5), (16_000, 3150, 3), (44_100, 15_625, 1)])
def test_a_whine(rate, hertz, wander):
    speech, canceller = voice(rate), ToneCanceller(rate)
    assert snr(speech, canceller.process(speech + tone(hertz, wander, [1], rate)), rate) > 20
    assert canceller.tones == pytest.approx([hertz], abs=wander + 1)


def test_hum_a_fan_and_a_whine_together():
    speech, canceller = voice(), ToneCanceller(RATE)
    noise = tone(50, 0.02, [1, 0.3, 0.5]) + tone(437, 0.3, [1, 0.7, 0.5]) + tone(5120, 2, [1])
    assert snr(speech, canceller.process(speech + noise)) > 18
    assert sorted(canceller.tones) == pytest.approx([437, 5120], abs=3)


def test_a_tone_that_stops_is_let_go():
    speech, canceller = voice(), ToneCanceller(RATE)
    out = canceller.process(speech + tone(1234, 0, [1]) * (np.arange(len(speech)) < 4 * RATE))
    assert snr(speech[: 4 * RATE], out[: 4 * RATE]) > 20
    assert snr(speech[4 * RATE :], out[4 * RATE :]) > 35


def test_the_number_of_trackers_is_bounded():
    canceller = ToneCanceller(RATE)
    canceller.process(voice() + sum(tone(hertz, 0, [1]) for hertz in range(4111, 7900, 411)))
    assert len(canceller.tones) == MOST_TONES


def test_audio_without_tones_comes_back_bit_for_bit():
    for audio in voice(), np.random.default_rng(0).standard_normal(SECONDS * RATE), np.zeros(SECONDS * RATE):
        audio = audio.astype(np.float32)
        assert ToneCanceller(RATE).process(audio).tobytes() == audio.tobytes()


def test_output_is_causal_and_does_not_depend_on_the_calls():
    noisy = voice() + tone(60, 0.02, [1, 0.5]) + tone(2222, 1, [1])
    whole, canceller = ToneCanceller(RATE).process(noisy), ToneCanceller(RATE)
    pieces = [canceller.process(noisy[start : start + 256]) for start in range(0, len(noisy), 256)]
    np.testing.assert_array_equal(np.concatenate(pieces), whole)


def test_a_stronger_hum_at_the_other_mains_is_never_subtracted_twice():
    speech, canceller = np.tile(voice(), 2), ToneCanceller(RATE)
    seconds = np.arange(len(speech)) / RATE
    strong = sum(0.04 / h * np.sin(2 * np.pi * 50 * h * seconds) for h in (1, 2, 3, 5)) * (seconds > 4)
    out = canceller.process(np.float32(speech + strong + 0.003 * np.sin(2 * np.pi * 60 * seconds)))
    assert canceller.mains == 50
    assert db(strong[9 * RATE :], (out - speech)[9 * RATE :]) > 17


def test_hum_that_begins_late_is_soon_found():
    speech, canceller = voice(), ToneCanceller(RATE)
    canceller.process(np.tile(speech, 2))
    out = canceller.process(speech + tone(50, 0.03, 1 / np.arange(1, 31)))
    assert (canceller.mains, canceller.tones) == (50, [])
    assert snr(speech[3 * RATE :], out[3 * RATE :]) > 20


@pytest.mark.parametrize("talker", ["arctic_aew", "arctic_axb", "librispeech_3436-172162-0000"])
def test_real_talkers(talker):
    speech = np.float32(at_level(np.resize(soundfile.read(recording(f"speech/{talker}.flac"))[0], SECONDS * RATE), -28))
    assert snr(speech, ToneCanceller(RATE).process(speech)) > 35
    assert snr(speech, ToneCanceller(RATE).process(speech + tone(50, 0.03, 1 / np.arange(1, 31)))) > 20
