import numpy as np
import pytest

from adaptive.apps.live import jitter_buffer
from adaptive.apps.live.jitter_buffer import JitterBuffer
from adaptive.dsp.ring_buffer import RingBuffer

RATE = 48000


def test_a_ring_keeps_order_around_its_end_and_refuses_what_does_not_fit():
    ring, counts = RingBuffer(10, 1), np.arange(70.0)[:, None]
    for block in np.split(counts, 10):
        assert ring.write(block)
        assert not ring.write(block)
        np.testing.assert_array_equal(np.concatenate([ring.read(3), ring.read(99)]), block)


def test_a_ring_that_is_appended_to_holds_the_recent_past():
    ring, counts, stop = RingBuffer(10, 1), np.arange(99.0)[:, None], 0
    for length in 3, 0, 9, 25, 10, 1:
        ring.append(counts[stop : (stop := stop + length)])
        np.testing.assert_array_equal(ring.last(99), counts[:stop][-10:])
    ring.skip(5)
    ring.append(counts[:2])
    assert (ring.position, ring.last(4).tolist()) == (stop + 7, [[0], [1]])


def between_clocks(ppm, seconds, stall=0.0):
    """Plays a count of frames from a microphone whose clock is off. Returns each block's age, and the buffer."""
    buffer, ages, written = JitterBuffer(RATE, 1), [], 0
    for tick in range(seconds * RATE // 256):
        now = tick * 256
        while written + 240 <= now * (1 + ppm * 1e-6):
            buffer.write(np.arange(written, written + 240)[:, None] % 2**20 + 1)
            written += 240
        if not RATE < now < RATE * (1 + stall):
            buffer.fill(out := np.zeros((256, 1), "f4"))
            ages.append((written - out[-1, 0]) % 2**20 / RATE if out.any() else np.nan)
    return np.array(ages), buffer


@pytest.mark.parametrize("ppm", [-500, 0, 500])
def test_latency_stays_bounded_across_two_clocks(ppm):
    ages, buffer = between_clocks(ppm, 120)
    assert np.nanquantile(ages[1000:], 0.999) < 0.02
    assert not np.isnan(ages[1000:]).any()
    assert buffer.dropouts <= 2


@pytest.mark.parametrize("stall", [0.1, 0.4, 3.0])
def test_latency_returns_after_a_stall(stall):
    ages, _ = between_clocks(0, 8, stall)
    assert ages[-500:].max() < 0.02


class Microphone:
    """Stands in for the time of day, and writes a block every 5 ms of its own clock, give or take some jitter."""

    def __init__(self, buffer, ppm, jitter):
        self.buffer, self.period, self.jitter = buffer, 0.005 / (1 + ppm * 1e-6), jitter
        self.rng, self.now, self.due, self.blocks = np.random.default_rng(0), 0.0, 0.0, 0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 0)
        while self.due <= self.now:
            self.buffer.write(np.ones((240, 1)))
            self.blocks += 1
            self.due = self.blocks * self.period + self.rng.exponential(self.jitter)


def in_step(monkeypatch, ppm, seconds, disturb=lambda microphone: None):
    """A speaker with blocks of the same size. Returns the frames held, in each half second, and the buffer."""
    buffer, held = JitterBuffer(RATE, 1), []
    buffer.timeout, microphone = 0.01, Microphone(buffer, ppm, jitter=2e-4)
    monkeypatch.setattr(jitter_buffer, "time", microphone)
    for tick in range(200 * seconds):
        disturb(microphone)
        microphone.sleep(0.005 * tick + 3e-4 - microphone.now)
        buffer.fill(np.zeros((240, 1), "f4"))
        held.append(buffer.held)
    return np.array(held[::100]), buffer


@pytest.mark.parametrize("ppm", [-300, -20, 0, 20])
def test_callbacks_that_change_places_cost_no_sound(monkeypatch, ppm):
    held, buffer = in_step(monkeypatch, ppm, 90)
    assert buffer.dropouts == 0
    assert np.median(held) <= 0.002 * RATE
    assert held.max() <= 0.007 * RATE


def test_the_margin_is_given_up_when_the_trouble_ends(monkeypatch):
    def disturb(microphone):
        microphone.jitter = 0.008 if 2 < microphone.now < 10 else 2e-4

    held, buffer = in_step(monkeypatch, 0, 120, disturb)
    assert buffer.dropouts > 0
    assert held[20:40].max() > 0.008 * RATE
    assert held[-20:].max() <= 0.003 * RATE
