"""The denoiser with one microphone, measured against the clean speech."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, istft, lfilter, sosfilt, stft

from adaptive import AdaptiveError
from adaptive.apps import Denoiser, denoise
from tests.recordings import recording
from tests.scenes import SAMPLES, db

RATE = 16000
RUMBLE = butter(4, 50, "high", fs=RATE, output="sos")  # the recording's own, which is not speech
SPEECH = sosfilt(RUMBLE, soundfile.read(SAMPLES / "speech.flac")[0])
SETTLED = slice(2 * RATE, None)


def fan(frames, seed=0, level=1.0):
    """Steady noise, as loud as the speech at level 1."""
    noise = lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal(frames))
    return noise * level * SPEECH.std() / noise.std()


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


def test_noise_alone_is_removed():
    noise = fan(5 * RATE)
    assert db(noise[SETTLED], denoise(noise, RATE)[SETTLED]) > 25


def test_hiss_above_the_bands_is_removed():
    hiss = np.random.default_rng(0).standard_normal(4 * 48000)
    treble = butter(8, 10000, "high", fs=48000, output="sos")
    assert db(sosfilt(treble, hiss)[96000:], sosfilt(treble, denoise(hiss, 48000))[96000:]) > 20


def test_hum_is_cancelled_and_named():
    time = np.arange(len(SPEECH)) / RATE
    hum = SPEECH.std() * sum(np.sin(2 * np.pi * 60 * order * time + order**2) / order for order in range(1, 20))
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
