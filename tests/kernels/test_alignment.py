import numpy as np
import pytest
import soundfile
import soxr

from adaptive import find_delay
from adaptive.apps.echo import find_offset
from scenes.sources import SAMPLES, noise

SPEECH, RATE = soundfile.read(SAMPLES / "echo_far.flac")


@pytest.mark.parametrize("delay", [-700, 0, 3])
def test_complex_signals_at_any_phase(delay):
    x, other = noise(np.random.default_rng(0), (2, 5000), np.complex64)
    assert find_delay(x, 1j * np.roll(x, delay) + other) == delay
    assert find_delay(x, other) is None


def test_drift_does_not_hide_the_delay():
    x, other = noise(np.random.default_rng(1), (2, 200_000))
    d = soxr.resample(np.pad(x, (5000, 0)), 1, 1.0003)[: len(x)] + 8 * other
    assert 5000 <= find_delay(x, d) <= 5065


def test_unrelated_speech_has_no_delay():
    assert find_delay(SPEECH, SPEECH[::-1]) is None


@pytest.mark.parametrize("delay", [0, 1, 100])
def test_an_echo_with_no_delay_needs_no_offset(delay):
    assert find_offset(0.3 * np.roll(SPEECH, delay), SPEECH, RATE) == 0
