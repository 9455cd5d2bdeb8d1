import numpy as np
import pytest

from adaptive.apps.live.buffers import Elastic, Ring

RATE = 48000


def test_a_ring_keeps_order_around_its_end_and_refuses_what_does_not_fit():
    ring, counts = Ring(10, 1), np.arange(70.0)[:, None]
    for block in np.split(counts, 10):
        assert ring.write(block)
        assert not ring.write(block)
        np.testing.assert_array_equal(np.concatenate([ring.read(3), ring.read(99)]), block)


def between_clocks(ppm, seconds, stall=0.0):
    """Plays a count of frames from a microphone whose clock is off. Returns each block's age, and the buffer."""
    elastic, ages, written = Elastic(RATE, 1), [], 0
    for tick in range(seconds * RATE // 256):
        now = tick * 256
        while written + 240 <= now * (1 + ppm * 1e-6):
            elastic.write(np.arange(written, written + 240)[:, None] % 2**20 + 1)
            written += 240
        if not RATE < now < RATE * (1 + stall):
            elastic.fill(out := np.zeros((256, 1), "f4"))
            ages.append((written - out[-1, 0]) % 2**20 / RATE if out.any() else np.nan)
    return np.array(ages), elastic


@pytest.mark.parametrize("ppm", [-500, 0, 500])
def test_latency_stays_bounded_across_two_clocks(ppm):
    ages, elastic = between_clocks(ppm, 120)
    assert np.nanquantile(ages[1000:], 0.999) < 0.02
    assert not np.isnan(ages[1000:]).any()
    assert elastic.dropouts <= 2


@pytest.mark.parametrize("stall", [0.1, 0.4, 3.0])
def test_latency_returns_after_a_stall(stall):
    ages, _ = between_clocks(0, 8, stall)
    assert ages[-500:].max() < 0.02
