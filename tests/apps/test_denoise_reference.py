"""The denoiser with a reference, measured against the clean speech."""

import numpy as np
import pytest
import soundfile
import soxr

from adaptive.apps import Denoiser, denoise
from scenes import rooms
from scenes.levels import at_level, db, gain
from scenes.sources import RATE, SAMPLES, fan, reading, talker
from tests.recordings import recording

SPEECH = reading()


def source(seed, frames=SPEECH.size):
    return fan(seed, frames) * SPEECH.std()


def through_room(noise, seed=0):
    """A direct arrival at once, and 40 ms of reflections."""
    response = rooms.diffuse_room(np.random.default_rng(seed), 0.04, -5)
    return rooms.filtered(noise, response / np.linalg.norm(response))


def crowd(frames):
    return at_level(sum(np.roll(talker(number, frames / RATE), 7919 * number) for number in range(2, 12)), -26)


NOISE = source(1)
NOISY = SPEECH + through_room(NOISE)


def snr(out, clean=SPEECH):
    settled = slice(len(clean) // 3, None)
    return db(clean[settled], (out - clean)[settled])


def run(noisy, reference):
    denoiser = Denoiser(RATE)
    return denoiser.whole(noisy, reference), denoiser.findings()


@pytest.mark.parametrize("lead_ms", [-10, -3, -1 / 16, 0, 5, 300])
def test_it_converges_under_speech_and_finds_the_delay_either_way(lead_ms):
    out, findings = run(NOISY, np.roll(NOISE, -round(lead_ms * RATE / 1000)))
    assert snr(out) > 16
    assert findings.reference_use == "cancelling"
    assert findings.reference_lead_ms == pytest.approx(lead_ms, abs=0.2)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates(rate):
    speech, noisy, noise = (soxr.resample(signal, RATE, rate) for signal in (SPEECH, NOISY, NOISE))
    assert snr(denoise(noisy, rate, noise), speech) > 16


@pytest.mark.parametrize(
    ("reference", "use"),
    [(source(2), "unrelated"), (0 * NOISE, "unrelated"), (np.roll(NOISE, RATE // 10), "too late")],
    ids=["unrelated", "silent", "late"],
)
def test_a_useless_reference_changes_nothing(reference, use):
    out, findings = run(NOISY, reference)
    assert np.array_equal(out, denoise(NOISY, RATE))
    assert findings.reference_use == use


@pytest.mark.parametrize(
    "reference",
    [SPEECH + 0.3 * source(2), SPEECH + 0.3 * NOISE, 0.1 * through_room(SPEECH, 5)],
    ids=["side by side", "a copy", "across the room"],
)
def test_a_voice_in_the_reference_is_kept(reference):
    noisy = SPEECH + 0.3 * NOISE
    out, findings = run(noisy, reference)
    assert snr(out) > snr(denoise(noisy, RATE)) - 0.1
    assert findings.reference_use == "holds the voice"


@pytest.mark.parametrize("noise_level", [0.3, 1])
def test_a_copy_of_the_microphone_does_not_erase_it(noise_level):
    noisy = SPEECH + noise_level * NOISE
    out, findings = run(noisy, noisy / 2)
    assert snr(out) > snr(denoise(noisy, RATE)) - 0.1
    assert findings.reference_use == "holds the voice"


@pytest.mark.parametrize("snr_db", [0, 10, 25])
@pytest.mark.parametrize(("leak_db", "start"), [(-30, 0), (-14, 0), (-6, 0), (0, 0), (-14, 6), (0, 6)])
def test_a_leak_of_the_voice_never_makes_things_worse(snr_db, leak_db, start):
    noise = gain(-snr_db) * (crowd(SPEECH.size) if leak_db in (-6, 0) else NOISE)
    leak = gain(leak_db) * through_room(np.roll(SPEECH, 5), 3) * (np.arange(SPEECH.size) >= start * RATE)
    noisy = SPEECH + rooms.through_room(noise, snr_db)
    assert db(denoise(noisy, RATE) - SPEECH, denoise(noisy, RATE, noise + leak) - SPEECH) > -0.5


@pytest.mark.parametrize("snr_db", [0, 10])
def test_the_reported_reduction_is_the_gain_in_snr(snr_db):
    noisy = SPEECH + gain(-snr_db) * through_room(NOISE)
    (alone, told_alone), (helped, told_helped) = run(noisy, None), run(noisy, NOISE)
    assert told_helped.noise_reduction_db > told_alone.noise_reduction_db + 4
    assert told_alone.noise_reduction_db == pytest.approx(db(noisy - SPEECH, alone - SPEECH), abs=2)
    assert told_helped.noise_reduction_db == pytest.approx(db(noisy - SPEECH, helped - SPEECH), abs=5)


def test_a_radio_is_cancelled_once_the_talker_is_heard_through_it():
    radio = np.resize(soundfile.read(SAMPLES / "echo_far.flac")[0], SPEECH.size)
    noisy = SPEECH + through_room(radio) * 0.7 * SPEECH.std() / radio.std()
    out, findings = run(noisy, radio)
    assert snr(out) > snr(denoise(noisy, RATE)) + 6
    assert findings.reference_use == "cancelling"


def test_a_faint_leak_of_the_voice_does_not_stop_cancelling():
    out, findings = run(NOISY, NOISE + 0.03 * np.roll(SPEECH, 20))
    assert snr(out) > 15
    assert findings.reference_use == "cancelling"


def test_two_sources_with_a_reference_each():
    other = source(2)
    assert snr(denoise(NOISY + through_room(other, 1), RATE, np.stack([NOISE, other], axis=1))) > 14


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e4, 2e4)])
def test_levels_and_offsets_do_not_matter(scale, offset):
    out = denoise(NOISY + 0.5, RATE, scale * NOISE + offset)
    assert snr(out) == pytest.approx(snr(denoise(NOISY, RATE, NOISE)), abs=1)


def test_calls_may_be_cut_anywhere_even_while_the_delay_is_found():
    late, cuts = np.roll(NOISE, 100), np.sort(np.random.default_rng(0).integers(len(NOISY), size=300))
    cut, whole = Denoiser(RATE), Denoiser(RATE)
    pieces = [cut.process(*piece) for piece in zip(np.split(NOISY, cuts), np.split(late, cuts), strict=True)]
    assert np.array_equal(np.concatenate(pieces), whole.process(NOISY, late))
    assert cut.findings() == whole.findings()


def test_a_crowd_is_not_taken_for_the_voice():
    babble = soundfile.read(recording("noise/babble.flac"))[0][: len(SPEECH)]
    heard = through_room(babble)
    out, findings = run(heard, babble)
    assert db(heard[2 * RATE : -RATE], out[2 * RATE : -RATE]) > 30
    assert findings.reference_use == "cancelling"
