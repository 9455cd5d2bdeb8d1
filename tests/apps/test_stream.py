"""What all the cleaners do alike."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from adaptive import AdaptiveError
from adaptive.apps import Denoiser, EchoCanceller, HumCanceller
from tests.scenes import ROOT

RATE = 16000
CLEANERS = {
    "denoise": (Denoiser, False),
    "denoise -r": (Denoiser, True),
    "echo": (EchoCanceller, True),
    "hum": (HumCanceller, False),
}


@pytest.fixture(params=CLEANERS)
def case(request):
    """A cleaner, and a function that gives it some frames of four seconds of stereo with hum."""
    kind, has_reference = CLEANERS[request.param]
    mic, far = (soundfile.read(ROOT / f"samples/echo_{end}.flac", 4 * RATE)[0] for end in ("mic", "far"))
    signal = np.column_stack([mic, -mic / 2]) + 0.02 * np.sin(2 * np.pi * 50 * np.arange(len(mic)) / RATE)[:, None]
    return kind(RATE), lambda start, stop: (signal[start:stop], far[start:stop] if has_reference else None)


def test_a_deep_copy_carries_on_exactly(case):
    cleaner, frames = case
    cleaner.process(*frames(0, 40_001))
    first, second = (
        np.concatenate([each.process(*frames(start, start + 160)) for start in range(40_001, 60_000, 160)])
        for each in (copy.deepcopy(cleaner), cleaner)
    )
    np.testing.assert_array_equal(first, second)


def test_a_whole_signal_owes_nothing_to_a_stream_that_was_left(case):
    cleaner, frames = case
    fresh = cleaner.whole(*frames(0, 20_000))
    cleaner.process(*frames(30_000, 40_000))
    np.testing.assert_array_equal(cleaner.whole(*frames(0, 20_000)), fresh)
    cleaner.process(*frames(30_000, 40_000))
    np.testing.assert_array_equal(np.concatenate(list(cleaner.aligned([frames(0, 20_000)]))), fresh)
    assert cleaner.flush().size == 0


def test_calls_from_two_threads_take_turns(case):
    cleaner, frames = case
    twin, block = copy.deepcopy(cleaner), frames(20_000, 24_001)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda _: cleaner.process(*block).tobytes(), range(12))
    assert sorted(found) == sorted(twin.process(*block).tobytes() for _ in range(12))


def test_masked_samples_and_raw_bytes_are_refused(case):
    cleaner, frames = case
    signal, reference = frames(0, 2000)
    masked = np.ma.array(signal, mask=False)
    np.testing.assert_array_equal(cleaner.whole(masked, reference), cleaner.whole(signal, reference))
    masked[7, 1] = np.ma.masked
    with pytest.raises(AdaptiveError, match=r"\[7, 1\] is masked"):
        cleaner.process(masked, reference)
    with pytest.raises(AdaptiveError, match="frombuffer"):
        cleaner.process(bytearray(2000), reference)
