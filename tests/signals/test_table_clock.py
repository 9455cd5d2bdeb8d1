"""The rate of a time column, however it was stamped, and steps that are truly uneven."""

import json

import numpy as np
import pytest
from scipy import signal as systems

from adaptive.apps.cli.main import main
from adaptive.signals import open_signal
from adaptive.signals.tables import clock
from adaptive.signals.tables.uneven import at_even_steps


def in_packets(t, size, rng, late=0.004):
    """Each packet is stamped as it arrives, and its samples as they are unpacked."""
    arrival = t[np.minimum(np.arange(len(t)) // size * size + size - 1, len(t) - 1)]
    return arrival + rng.exponential(late, len(t))[np.arange(len(t)) // size] + np.arange(len(t)) % size * 2e-5


def stalled(t):
    return np.maximum(t, np.where(t % 7 < 0.6, t // 7 * 7 + 0.6, 0))


def paused(t):
    return t + 40.3 * (t > 0.3 * t[-1]) + 1.2 * (t > 0.7 * t[-1])


STAMPS = {
    "whole seconds": lambda t, rng: np.floor(t + 0.37),
    "whole seconds, paused": lambda t, rng: np.floor(paused(t)),
    "milliseconds": lambda t, rng: np.floor(1000 * t) / 1000,
    "milliseconds, paused": lambda t, rng: np.round(paused(t), 3),
    "a timer of 64 Hz": lambda t, rng: np.round(np.floor(64 * t) / 64, 3),
    "jitter": lambda t, rng: t + rng.normal(0, 0.3 * t[1], len(t)),
    "packets": lambda t, rng: np.round(in_packets(t, 12, rng), 3),
    "large packets": lambda t, rng: in_packets(t, round(1 / t[1]), rng),
    "packets, paused": lambda t, rng: paused(in_packets(t, 12, rng)),
    "packets dated back": lambda t, rng: t + (rng.random(len(t)) * 0.015)[np.arange(len(t)) // 12],
    "stalls": lambda t, rng: stalled(t),
    "lost samples": lambda t, rng: t[rng.random(len(t)) > 0.03],
    "lost packets": lambda t, rng: t[(rng.random(len(t)) > 0.05)[np.arange(len(t)) // 12]],
    "trials": lambda t, rng: t + 5 * (t // 2),
    "restarts": lambda t, rng: t % 8,
}


def table(folder, t, *signals):
    header = ",".join(["time", *"xd"[: len(signals)]])
    np.savetxt(folder / "t.csv", np.column_stack([t, *signals]), "%.12g", ",", header=header, comments="")
    return folder / "t.csv"


@pytest.mark.parametrize("rate", [250, 333.3, 1024])
@pytest.mark.parametrize("stamps", STAMPS)
def test_the_rate_is_fitted_over_the_whole_column(stamps, rate):
    rng = np.random.default_rng(1)
    seconds = STAMPS[stamps](np.arange(round(30 * rate)) / rate, rng)
    found = clock.fit_clock([seconds])
    assert (found.rate, found.is_even) == (pytest.approx(rate, rel=1e-3), True)
    assert not clock.samples_follow(seconds, np.cumsum(rng.normal(size=(len(seconds), 2)), axis=0))


def test_a_long_column_is_fitted_in_pieces(monkeypatch):
    monkeypatch.setattr(clock, "_CHUNK", 2000)
    t = np.arange(10000) / 250
    assert clock.fit_clock(np.array_split(np.floor(t), 23)).rate == 250
    assert not clock.fit_clock(np.array_split(np.where(t < 16, t, 2 * t - 16), 20)).is_even


def test_times_of_day_pass_midnight(tmp_path):
    moments = np.datetime64("2024-03-01T23:59:55") + np.arange(2500) // 250
    (tmp_path / "t.csv").write_text("clock,v\n" + "".join(f"{str(m)[11:]},{n % 7}\n" for n, m in enumerate(moments)))
    assert open_signal(tmp_path / "t.csv").rate == 250


STEPS = {
    "two lengths": lambda n, rng: np.where(n // 150 % 2, 5e-6, 40e-6),
    "random": lambda n, rng: rng.uniform(4e-6, 40e-6, len(n)),
    "smooth": lambda n, rng: 20e-6 * (1 + 0.7 * np.sin(n / 90)),
    "breakpoints": lambda n, rng: np.where(n % 50 < 4, 20e-6 / 2.0 ** (4 - n % 50), 20e-6),
}


def simulated(folder, steps):
    """An RC low-pass of unit gain."""
    rng, fine = np.random.default_rng(2), np.arange(70000) * 1e-6
    x = np.interp(fine, fine[::100], rng.normal(size=700))
    d = systems.lfilter([0.005], [1, -0.995], x)
    t = np.cumsum(STEPS[steps](np.arange(2000), rng))
    return table(folder, t, np.interp(t, fine, x), np.interp(t, fine, d))


@pytest.mark.parametrize("steps", STEPS)
def test_identify_resamples_uneven_steps(tmp_path, capsys, steps):
    path, output = simulated(tmp_path, steps), tmp_path / "h.npy"
    assert open_signal(path).rate is None
    assert main(["identify", f"{path}:x", f"{path}:d", "-o", str(output), "--json"]) == 0
    rate, response = json.loads(capsys.readouterr().out)["rate"], np.load(output)
    for hertz in 0, 800, 2000:
        found = response @ np.exp(-2j * np.pi * hertz / rate * np.arange(len(response)))
        assert found == pytest.approx(1 / (1 + 2j * np.pi * hertz * 200e-6), abs=0.03)


@pytest.mark.parametrize("command", ["hum", "filter -r x"])
def test_cleaners_name_uneven_steps(tmp_path, capsys, command):
    assert main([*command.split(), str(simulated(tmp_path, "random")), "-o", str(tmp_path / "out.csv")]) == 1
    assert "uneven time steps" in capsys.readouterr().err


def test_uneven_time_needs_no_name(tmp_path):
    t = np.r_[0, np.cumsum(STEPS["two lengths"](np.arange(400), None))]
    np.savetxt(tmp_path / "t.txt", np.column_stack([t, np.sin(3e3 * t), t, np.cos(3e3 * t)]))
    signal = open_signal(tmp_path / "t.txt")
    assert (signal.names, signal.rate) == (["column 2", "column 4"], None)
    assert signal.at_even_steps().rate == pytest.approx(400 / t[-1])


def test_resampling_is_exact_for_a_ramp_in_blocks_of_any_length():
    t = 3 + np.cumsum(np.random.default_rng(0).choice([0, 0.1, 2.5], 200))
    blocks = [(piece, 2 * piece[:, None]) for piece in np.split(t, [1, 2, 3, 50, 51])]
    even = np.concatenate(list(at_even_steps(blocks, 0.71)))[:, 0]
    np.testing.assert_allclose(even, 2 * (t[0] + 0.71 * (0.5 + np.arange(int(np.ptp(t) / 0.71)))))
