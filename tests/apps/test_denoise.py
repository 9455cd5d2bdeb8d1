"""The denoiser with one microphone, measured against the clean speech."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, istft, sosfilt, stft

from adaptive import AdaptiveError
from adaptive.apps import Denoiser, denoise
from scenes import mixtures, sources
from scenes.levels import at_level, db
from scenes.sources import RATE, buzz, held_vowel, reading, talker
from tests.recordings import recording

SPEECH = reading()
SETTLED = slice(2 * RATE, None)


def fan(frames, seed=0, level=1.0):
    """Steady noise, as loud as the speech at level 1."""
    return sources.fan(seed, frames) * level * SPEECH.std()


def with_hiss(signal, dbfs=-60):
    return signal + at_level(np.random.default_rng(0).standard_normal(len(signal)), dbfs)


NOISY = SPEECH + fan(len(SPEECH))


def snr(out, clean=SPEECH, part=SETTLED):
    return db(clean[part], (out - clean)[part])


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 32000, 44100, 48000, 96000])
def test_noise_falls_at_every_rate_within_the_latency_allowed(rate):
    """No set of gains can do much better than the Wiener filter that knows the speech."""
    speech, noisy = (soxr.resample(signal, RATE, rate) for signal in (SPEECH, NOISY))
    wanted, heard = (stft(signal, nperseg=rate // 32)[2] for signal in (speech, noisy))
    noise_power = np.mean(abs(heard - wanted) ** 2, axis=1, keepdims=True)
    ideal = istft(heard * abs(wanted) ** 2 / (abs(wanted) ** 2 + noise_power), nperseg=rate // 32)[1][: len(speech)]
    before, after, best = (snr(out, speech, slice(2 * rate, None)) for out in (noisy, denoise(noisy, rate), ideal))
    assert after - before > 0.5 * (best - before)
    assert Denoiser(rate).latency <= 0.032 * rate


def test_clean_speech_passes():
    assert snr(denoise(SPEECH, RATE)) > 20


def test_random_noises_fall():
    """Of the synthetic kinds, and crowds, at 0 dB."""
    rng, voices = np.random.default_rng(1), [talker(n, 15, mixtures.RECORDED_RATE) for n in range(6)]
    crowd, gains = mixtures.talkers(rng, voices, 6), []
    for number in range(10):
        speech = talker(number, mixtures.LENGTH / RATE)
        noisy = speech + at_level(mixtures.noise(rng, [sources.fan(number, 3 * RATE)], crowd), -26)
        gains.append(snr(denoise(noisy, RATE), speech) - snr(noisy, speech))
    assert np.mean(gains) > 6
    assert min(gains) > 1


@pytest.mark.parametrize("below_db", [20, 35, 50])
def test_hiss_is_removed_in_pauses_however_faint_and_as_far_as_strength_says(below_db):
    talk = with_hiss(np.pad(talker(0, 4), RATE), -26 - below_db)
    pause = slice(-RATE // 2, None)
    half, usual, more = (db(talk[pause], denoise(talk, RATE, strength=each)[pause]) for each in (0.5, 1, 1.5))
    assert usual > 20
    assert (half, more) == pytest.approx((0.5 * usual, 1.5 * usual), rel=0.2)


@pytest.mark.parametrize(
    ("hertz", "vibrato", "lead", "rate"),
    [(85, 0.003, 2, RATE), (140, 0.003, 2, RATE), (212, 0, 2, 8000), (440, 0.03, 2, 44100), (700, 0.02, 0, 48000)],
)
def test_a_held_note_does_not_fade_and_leaves_no_ghost(hertz, vibrato, lead, rate):
    sung = np.concatenate([talker(0, 2)[: lead * RATE], at_level(held_vowel(hertz, 6, vibrato), -26), np.zeros(RATE)])
    sung = soxr.resample(with_hiss(sung), RATE, rate)
    before, after = (
        signal[lead * rate + rate // 2 :].reshape(-1, rate // 20) for signal in (sung, denoise(sung, rate))
    )
    levels = 20 * np.log10(after.std(axis=1) / before.std(axis=1))
    assert levels[:110].min() > -2
    assert levels[111:].max() < 1


@pytest.mark.parametrize("hertz", [120, 150])
def test_a_long_note_on_a_multiple_of_the_mains_is_not_hum(hertz):
    sung, denoiser = with_hiss(np.r_[talker(1, 1), at_level(held_vowel(hertz, 13), -26)]), Denoiser(RATE)
    assert snr(denoiser.whole(sung), sung) > 20
    assert denoiser.findings().mains is None


@pytest.mark.parametrize(("start", "dbfs", "settled"), [(0, -26, 5), (1, -26, 5), (1, -10, 6)])
def test_a_machine_in_the_range_of_a_voice_is_not_kept_as_a_note(start, dbfs, settled):
    speech = with_hiss(np.pad(talker(0, 7), (2 * RATE, 0)))
    machine = at_level(buzz(233, len(speech), 5), dbfs) * (np.arange(len(speech)) >= start * RATE)
    assert snr(denoise(speech + machine, RATE), speech, slice(settled * RATE, None)) > 15


@pytest.mark.parametrize(("hertz", "harmonics"), [(50, 20), (1234, 1)])
def test_a_tone_that_stops_leaves_no_ghost(hertz, harmonics):
    noisy = with_hiss(np.pad(at_level(buzz(hertz, 4 * RATE, harmonics), -20), (0, RATE)))
    out = denoise(noisy, RATE, strength=0)
    assert db(noisy[3 * RATE : 4 * RATE], out[3 * RATE : 4 * RATE]) > 25
    assert abs(out[4 * RATE + RATE // 20 :]).max() < 1.5 * abs(noisy[4 * RATE :]).max()


def test_noise_alone_is_removed():
    noise = fan(5 * RATE)
    assert db(noise[SETTLED], denoise(noise, RATE)[SETTLED]) > 25


def test_hiss_above_the_bands_is_removed():
    hiss = np.random.default_rng(0).standard_normal(4 * 48000)
    treble = butter(8, 10000, "high", fs=48000, output="sos")
    assert db(sosfilt(treble, hiss)[96000:], sosfilt(treble, denoise(hiss, 48000))[96000:]) > 20


def test_the_top_of_sibilants_is_kept_where_the_noise_does_not_reach():
    speech, noise = (soxr.resample(signal, RATE, 48000) for signal in (SPEECH, fan(len(SPEECH), level=0.5)))
    sibilance = sosfilt(butter(8, 4000, "high", fs=48000, output="sos"), speech)
    top = sibilance * np.cos(2 * np.pi * 18000 * np.arange(len(speech)) / 48000)  # moved to 10 kHz and above
    error = denoise(speech + top + noise, 48000) - top
    assert db(top, sosfilt(butter(12, 9500, "high", fs=48000, output="sos"), error)) > 25


def test_hum_is_cancelled_and_named():
    hum = 0.9 * SPEECH.std() * buzz(60, len(SPEECH), 19)
    denoiser = Denoiser(RATE)
    assert snr(denoiser.whole(SPEECH + hum)) > 17
    assert denoiser.findings().mains == 60


def test_a_whine_is_named():
    whine = SPEECH.std() * np.sin(2 * np.pi * 1234 * np.arange(len(SPEECH)) / RATE)
    denoiser = Denoiser(RATE)
    denoiser.process(SPEECH + whine)
    assert pytest.approx(1234, abs=1) in denoiser.findings().tones


@pytest.mark.parametrize("scale", [1e-9, 32768, 1e12])
def test_the_level_does_not_matter(scale):
    assert snr(denoise(scale * NOISY, RATE) / scale, denoise(NOISY, RATE), slice(None)) > 50


def test_adc_counts_with_an_offset_do_not_click_at_either_end():
    counts = np.round(NOISY * 100 / NOISY.std())
    assert abs(denoise((counts + 2048).astype(np.uint16), RATE) - denoise(counts, RATE)).max() < 5


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_a_constant_gives_silence(value):
    denoiser = Denoiser(RATE)
    assert not denoiser.whole(np.full(RATE, value)).any()
    assert denoiser.findings().noise_reduction_db == 0


def test_the_noise_is_still_known_after_a_mute():
    noise = fan(3 * RATE)
    out = denoise(np.concatenate([noise, np.zeros(5 * RATE), noise]), RATE)
    assert db(noise[: RATE // 2], out[8 * RATE :][: RATE // 2]) > 20


@pytest.mark.parametrize("before", [1e-2, 1e2])
def test_it_recovers_from_a_jump_in_level(before):
    out = denoise(np.concatenate([before * NOISY, NOISY]), RATE)[len(NOISY) :]
    late = slice(5 * RATE, None)
    assert snr(out, part=late) > snr(denoise(NOISY, RATE), part=late) - 1.5


def test_it_is_as_good_after_ten_minutes():
    denoiser = Denoiser(RATE)
    for _ in range(54):
        out = denoiser.process(NOISY)[denoiser.latency :]
    assert snr(out, SPEECH[: len(out)]) > snr(denoise(NOISY, RATE)) - 0.5


def test_strength_orders_the_reduction():
    noise = fan(4 * RATE)
    none, half, usual, double = (db(noise, denoise(noise, RATE, strength=value)) for value in (0, 0.5, 1, 2))
    assert abs(none) < 0.2
    assert none + 5 < half < usual - 5 < double - 8


@pytest.mark.parametrize("rate", [8000, 44100])
def test_the_latency_is_as_stated(rate):
    signal = sosfilt(butter(4, 500, "high", fs=rate, output="sos"), np.random.default_rng(0).standard_normal(rate))
    denoiser = Denoiser(rate, strength=0)
    assert snr(denoiser.process(signal)[denoiser.latency :], signal[: -denoiser.latency], slice(None)) > 40


def test_calls_may_be_cut_anywhere():
    cuts = np.sort([0, 1, 1, 2, *np.random.default_rng(0).integers(len(NOISY), size=300)])
    cut, whole = Denoiser(RATE), Denoiser(RATE)
    assert np.array_equal(np.concatenate([cut.process(piece) for piece in np.split(NOISY, cuts)]), whole.process(NOISY))
    assert cut.findings() == whole.findings()


def test_channels_are_cleaned_apart():
    stereo = np.stack([NOISY, SPEECH], axis=1).astype(np.float32)
    out = denoise(stereo, RATE)
    assert out.dtype == np.float32
    assert np.array_equal(out.T, [denoise(channel, RATE) for channel in stereo.T])


def test_reset_starts_afresh():
    denoiser = Denoiser(RATE)
    first = denoiser.process(NOISY[:RATE])
    denoiser.reset()
    assert np.array_equal(denoiser.process(NOISY[:RATE]), first)


@pytest.mark.parametrize("frames", [0, 1, 300])
def test_short_signals_keep_their_length(frames):
    assert denoise(NOISY[:frames], RATE).shape == (frames,)


def test_the_reported_reduction_is_that_of_the_noise():
    noise, denoiser = fan(8 * RATE), Denoiser(RATE, strength=0.4)
    assert denoiser.findings().noise_reduction_db == 0
    measured = db(noise, denoiser.whole(noise))
    assert denoiser.findings().noise_reduction_db == pytest.approx(measured, abs=3)
    assert denoiser.findings().reference_use is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Denoiser(4000), "rate must be at least 8,000"),
        (lambda: Denoiser(1e9), "at most 96,000"),
        (lambda: Denoiser(RATE, strength=-1), "strength"),
        (lambda: Denoiser(RATE, strength=np.nan), "strength"),
        (lambda: denoise([0, np.nan], RATE), r"noisy\[1\] is NaN"),
        (lambda: denoise(np.zeros((2, 1000)), RATE), "time goes along axis 0"),
        (lambda: denoise(np.zeros(9), RATE, np.zeros((9, 9))), "reference has 9 channels"),
        (lambda: denoise(np.zeros(9), RATE, np.zeros(8)), "equal lengths"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(AdaptiveError, match=message):
        call()


def test_one_microphone_loads_neither_the_canceller_nor_scipy_signal():
    code = "import sys; from adaptive.apps import denoise; denoise([0.0] * 999, 8000); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "adaptive.apps.denoiser.suppressor" in modules
    assert not {"adaptive.cancellers.aligned.canceller", "scipy.signal", "torch"} & set(modules)


@pytest.mark.parametrize("name", ["engine", "street", "babble", "dishes"])
def test_real_noise_falls(name):
    speech = soundfile.read(recording("speech/arctic_aew.flac"))[0]
    noise = soundfile.read(recording(f"noise/{name}.flac"))[0][: len(speech)]
    noisy = speech + noise * speech.std() / noise.std()
    assert snr(denoise(noisy, RATE), speech) > snr(noisy, speech) + 4


def test_a_nearly_silent_channel_does_not_flatter_the_figure():
    voice, hiss = talker(0, 3), np.random.default_rng(0).standard_normal((2, 3 * RATE))
    noisy, one, two = voice + voice.std() / 3 * hiss[0], Denoiser(RATE), Denoiser(RATE)
    one.whole(noisy)
    two.whole(np.c_[noisy, 1e-3 * voice.std() * hiss[1]])
    assert two.findings().noise_reduction_db == pytest.approx(one.findings().noise_reduction_db, abs=0.1)
