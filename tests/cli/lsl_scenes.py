"""The commands between real LSL streams. `test_lsl.py` runs each scene in a network namespace of its own."""

import concurrent.futures
import os
import socket
import sys
import time

import numpy as np
import pylsl

from adaptive.apps import Canceller, HumCanceller
from scenes.levels import db
from tests.cli.commands import figures, refusal

RATE, CHUNK, PATIENCE = 250, 10, 120
NAMES, TYPES = ["Fz", "Cz", "VEOG", "TRG"], ["EEG", "EEG", "EOG", "Trigger"]


def source(kind="float32", names=NAMES, source_id="amplifier"):
    info = pylsl.StreamInfo("Bob's EEG", "EEG", len(names), RATE, kind, source_id)
    info.set_channel_labels(names)
    info.set_channel_types(TYPES[: len(names)])
    info.set_channel_units("microvolts")
    info.desc().append_child("acquisition").append_child_value("model", "A & B")
    return pylsl.StreamOutlet(info)


def reader(name):
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=PATIENCE)[0], as_numpy=True)
    inlet.open_stream(PATIENCE)
    return inlet


def exchange(outlet, inlet, samples, stamps):
    """Each chunk must come back before the next is sent, so nothing can be held for later."""
    assert outlet.wait_for_consumers(PATIENCE)
    chunks = []
    for start in range(0, len(samples), CHUNK):
        sent = stamps[start : start + CHUNK]
        outlet.push_chunk(samples[start : start + CHUNK], sent.tolist())
        chunk, heard = inlet.pull_chunk(PATIENCE, len(sent))
        np.testing.assert_array_equal(heard, sent)
        chunks.append(chunk)
    return np.concatenate(chunks)


def description(info):
    return info.type(), info.nominal_srate(), info.channel_format(), info.as_xml().partition("<desc")[2]


def recording(seconds):
    times = np.arange(seconds * RATE) / RATE
    brain = np.random.default_rng(0).normal(0, 10, (len(times), 4))
    brain[:, 3] = times % 1 < 0.1
    return times, brain


def hum(pool):
    times, brain = recording(20)
    heard = (brain + np.outer(np.sin(2 * np.pi * 50.02 * times), [100, 60, 80, 0])).astype(np.float32)
    arrives = np.ones(len(times), bool)
    arrives[2001:2004] = arrives[2500:2537] = arrives[3500:3752] = False  # two losses, and a restart
    before, after = (np.flatnonzero(arrives & half) for half in (times < 14, times >= 14))

    def lab():
        outlet = source()
        inlet = reader("clean")
        assert description(inlet.info(PATIENCE)) == description(outlet.get_info())
        first = exchange(outlet, inlet, heard[before], 1000 + times[before])
        del outlet
        time.sleep(0.2)
        return np.concatenate([first, exchange(source(source_id=""), inlet, heard[after], 1000 + times[after])])

    work = pool.submit(lab)
    said = figures("live", "hum", "--lsl", "Bob's EEG", "--publish", "clean", "--seconds", arrives.sum() / RATE)
    cleaned = work.result()
    assert (said["dropouts"], said["restarts"], said["mains"]) == (3, 1, 50), said
    np.testing.assert_array_equal(cleaned[:, 3], heard[arrives, 3])
    offline = HumCanceller(RATE).process(heard[:2000, :3].astype(float))
    np.testing.assert_allclose(cleaned[:2000, :3], offline, atol=1e-3)
    for resumed in 2004, 2537, 3752:
        start, truth = arrives[:resumed].sum(), brain[resumed : resumed + 100, :3]
        assert db(truth, cleaned[start : start + 100, :3] - truth) > 6, resumed  # -15 dB went in


def blinks(pool):
    times, brain = recording(16)
    eye = 300 * np.exp(-(((times % 2 - 1) / 0.08) ** 2))
    brain[:, 2] /= 10
    heard = np.rint(brain + np.outer(eye, [0.8, 0.3, 1, 0])).astype(np.int16)

    def lab():
        outlet = source("int16")
        cleaned = exchange(outlet, inlet := reader("Bob's EEG-clean"), heard, 1000 + times)
        del outlet
        changed = source("int16", NAMES[:3])
        assert changed.wait_for_consumers(PATIENCE)
        time.sleep(2)
        return cleaned, inlet

    work = pool.submit(lab)
    assert "came back with other channels" in refusal(
        "live", "filter", "--lsl", "amplifier", "-r", "veog", "-o", "a.npy"
    )
    cleaned, _ = work.result()
    np.testing.assert_array_equal(cleaned[:, 2:], heard[:, 2:])
    np.testing.assert_array_equal(cleaned, np.rint(np.load("a.npy")))
    np.testing.assert_allclose(cleaned[:, :2], Canceller().process(heard[:, :2], heard[:, 2]), atol=0.51)
    assert db(brain[2000:, :2], (cleaned - brain)[2000:, :2]) > 15


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_lsl.py"
    os.chdir(sys.argv[2])
    {"hum": hum, "blinks": blinks}[sys.argv[1]](concurrent.futures.ThreadPoolExecutor(1))
