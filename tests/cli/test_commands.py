import subprocess
import sys
import wave
from pathlib import Path

import mne
import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import freqz, lfilter

from adaptive import ALGORITHMS, LMS, NLMS
from adaptive.apps import cancel, cancel_echo, denoise, remove_hum
from adaptive.signals import open_signal
from scenes.levels import db
from scenes.systems import system
from tests.cli.commands import COMMAND, figures, refusal, run
from tests.recordings import recording

BIOSIGNALS = {
    "bdf_status_dc_50hz.bdf": 50,
    "biosemi_status_2048hz.bdf": ...,
    "biosppy_ecg_50hz.txt": 50,
    "brainflow_cyton_3s.csv": 60,
    "edfplus_139ch_50hz.edf": 50,
    "eegmmidb_S001R03.edf": 60,
    "eegmmidb_gap_edfplusd.edf": 60,
    "mitdb_100_ecg_60hz.csv": 60,
    "mixed_rates_generator.bdf": ...,
    "mixed_rates_uneven.edf": None,
    "muse_50hz.csv": 50,
    "muse_60hz_strong.csv": 60,
    "muse_60hz_weak.csv": 60,
    "openbci_legacy_3s.txt": 60,
    "openbci_v6_60hz.txt": 60,
    "ptb_s0010_ecg_50hz.csv": 50,
}


def read(name):
    return soundfile.read(name, dtype="float32")[0]


def test_help_imports_neither_numba_nor_scipy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert "denoise" in done.stdout
    assert "adaptive.apps.cli" in done.stderr
    assert not any(name in done.stderr for name in ("numba", "scipy", "numpy"))


def test_wrong_usage_exits_with_2():
    with pytest.raises(SystemExit, match="2"):
        run("filter", "noisy.flac")


@pytest.mark.parametrize("named", [(), ("--algorithm", "nlms"), ("--mu", 0.5), ("--save", "saved.filter")])
def test_filter_writes_what_the_library_computes(named):
    summary = figures("filter", "noisy.flac", "-r", "reference.flac", "-o", "clean.wav", "--plot", "plot.png", *named)
    x, d = read("reference.flac"), read("noisy.flac")
    expected = NLMS(512).process(x, d).error if named else cancel(d, x)
    assert (summary["algorithm"], summary["taps"]) == ("nlms" if named else "kalman", 512)
    np.testing.assert_allclose(read("clean.wav"), expected, atol=0.51 / 32768)
    assert summary["reduction_db"] == pytest.approx(10 * np.log10(d.var() / expected.var()), abs=0.01)
    assert soundfile.info("clean.wav").subtype == "PCM_16"
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_runs_with_its_defaults(algorithm):
    x, d, _ = system(0, 8, 48000)
    soundfile.write("both.wav", 0.1 * np.column_stack([d, x]), 16000, "FLOAT")
    figures("filter", "both.wav", "-r", "right", "-o", "clean.wav", "--algorithm", algorithm, "--taps", 16)
    assert db(read("clean.wav")[-8000:], 0.1 * d[-8000:]) < -40


@pytest.mark.parametrize("delay", [-1, -4000, 9000])
@pytest.mark.parametrize(("named", "lead"), [((), 24), (("--algorithm", "nlms"), 8)])
def test_a_reference_out_of_reach_is_moved(delay, named, lead):
    x, _, _ = system(1, 1, 64000, pole=0.8)
    d = np.roll(lfilter([1, 0.4], 1, x), delay)
    np.save("x.npy", x), np.save("d.npy", d)
    summary = figures("filter", "d.npy", "-r", "x.npy", "-o", "e.npy", *named)
    assert delay - lead <= summary["reference_shift"] < delay
    assert db(np.load("e.npy")[30000:55000], d[30000:55000]) < -40
    astray = figures("filter", "d.npy", "-r", "x.npy", "-o", "f.npy", "--delay", 20000, *named)
    assert "barely fell" in astray["warnings"][0] if named else astray["algorithm"] is None


def test_a_saved_filter_continues_in_the_next_file():
    x, d, _ = system(2, 8, 2000)
    for name, part in ("a", slice(1000)), ("b", slice(1000, None)):
        np.save(f"{name}.npy", np.column_stack([d, x])[part])
    figures("filter", "a.npy", "-r", 2, "-o", "1.npy", "--taps", 8, "--set", "leakage=.001", "--save", "state")
    figures("filter", "b.npy", "-r", 2, "-o", "2.npy", "--load", "state")
    np.testing.assert_allclose(np.load("2.npy")[:, 0], NLMS(8, leakage=0.001).process(x, d).error[1000:], atol=1e-12)
    assert "rls has no setting 'mu'" in refusal(
        "filter", "a.npy", "-r", 2, "-o", "3.npy", "--algorithm", "rls", "--mu", 1
    )


def test_it_sits_in_a_pipe():
    soundfile.write("both.wav", np.column_stack([read("noisy.flac"), read("reference.flac")]), 16000, "PCM_24")
    figures("filter", "both.wav", "-r", 2, "-o", "file.wav")
    piped = subprocess.run(
        [*COMMAND, "filter", "-", "-r", "2", "-o", "-"], input=Path("both.wav").read_bytes(), capture_output=True
    )
    Path("piped.wav").write_bytes(piped.stdout)
    np.testing.assert_array_equal(read("piped.wav"), read("file.wav"))
    assert b"Chose kalman" in piped.stderr
    with Path("redirected.wav").open("wb") as file:
        subprocess.run([*COMMAND, "filter", "both.wav", "-r", "2", "-o", "-"], stdout=file, check=True)
    with wave.open("redirected.wav") as file:
        assert (file.getnframes(), file.readframes(10**6)) == (len(read("file.wav")), piped.stdout[44:])


def test_denoise_and_echo_write_what_the_library_computes():
    figures("denoise", "noisy.flac", "-r", "reference.flac", "-o", "clean.flac")
    np.testing.assert_allclose(
        read("clean.flac"), denoise(read("noisy.flac"), 16000, read("reference.flac")), atol=0.51 / 32768
    )
    assert figures("echo", "echo_mic.flac", "-r", "echo_far.flac", "-o", "near.flac")["delay_ms"] == pytest.approx(
        80, abs=2
    )
    np.testing.assert_allclose(
        read("near.flac"), cancel_echo(read("echo_mic.flac"), read("echo_far.flac"), 16000), atol=0.51 / 32768
    )


@pytest.mark.parametrize("seconds", [-2, 3])
def test_echo_aligns_a_far_end_that_starts_late_or_early(seconds):
    far = read("echo_far.flac")
    soundfile.write("far.wav", far[-16000 * seconds :] if seconds < 0 else np.pad(far, (16000 * seconds, 0)), 16000)
    summary = figures("echo", "room.flac", "-r", "far.wav", "-o", "near.wav")
    assert summary["delay_ms"] == pytest.approx(80 - 1000 * seconds, abs=2)
    assert db(read("near.wav")[96000:], read("room.flac")[96000:]) < -25


def test_echo_takes_a_filter_by_name():
    figures("echo", "room.flac", "-r", "echo_far.flac", "-o", "near.wav", "--linear", "--taps", 1024, "--mu", 0.3)
    expected = cancel_echo(read("room.flac"), read("echo_far.flac"), 16000, linear=True, filter=NLMS(1024, mu=0.3))
    assert db(read("near.wav") - expected, expected) < -30


def test_echo_gives_rls_a_length_that_it_takes():
    for name in "room", "echo_far":
        soundfile.write(f"{name}.wav", read(f"{name}.flac")[:8000], 16000)
    assert figures("echo", "room.wav", "-r", "echo_far.wav", "-o", "near.wav", "--algorithm", "rls")["frames"] == 8000


def test_echo_follows_drift_until_the_far_end_comes_after_its_echo():
    far = np.tile(read("echo_far.flac")[::2], 12)
    soundfile.write("far.wav", far, 8000)
    soundfile.write("mic.wav", soxr.resample(np.pad(far, (160, 0)) / 2, 1e6, 1e6 - 300), 8000)
    summary = figures("echo", "mic.wav", "-r", "far.wav", "-o", "near.wav", "--linear")
    assert (summary["delay_ms"] < -15, summary["reference_shift"], summary["warnings"]) == (True, 0, [])
    assert db(read("near.wav")[-80000:], read("mic.wav")[-80000:]) < -15


def test_hum_in_a_table_changes_only_the_channels_asked_for():
    summary = figures("hum", "eeg.csv", "-o", "clean.csv", "--channels", "fp1,O2", "--causal")
    before, after = (np.loadtxt(name, delimiter=",", skiprows=1) for name in ("eeg.csv", "clean.csv"))
    np.testing.assert_array_equal(after[:, [0, 2, 3]], before[:, [0, 2, 3]])
    np.testing.assert_allclose(after[:, [1, 4]], remove_hum(before[:, [1, 4]], 250, causal=True), atol=1e-6)
    assert (summary["mains"], [row["name"] for row in summary["hum"]]) == (50, ["Fp1", "O2"])


def test_hum_lists_its_lines_and_takes_keep_and_a_filter():
    removed = figures("hum", "eeg.csv", "-o", "all.csv")["removed"]
    assert removed == pytest.approx([50, 100], abs=0.2)
    assert "Removed 1 line, at 50.0 Hz" in run("hum", "eeg.csv", "-o", "some.csv", "--keep", "100")[1]
    figures("hum", "eeg.csv", "-o", "lms.csv", "--algorithm", "lms", "--taps", 1, "--mu", 0.01)
    before, after = (np.loadtxt(name, delimiter=",", skiprows=1)[:, 1:] for name in ("eeg.csv", "lms.csv"))
    np.testing.assert_allclose(after, remove_hum(before, 250, filter=LMS(1, mu=0.01)), atol=1e-5)


def test_hum_in_edf_is_read_back_by_mne_and_clean_data_is_untouched():
    figures("hum", "eeg.edf", "-o", "clean.edf")
    before, after = (mne.io.read_raw(name, verbose="error") for name in ("eeg.edf", "clean.edf"))
    assert after.annotations == before.annotations
    np.testing.assert_allclose(after.get_data(), remove_hum(before.get_data(), 250, axis=1), atol=2e-8)
    assert "unchanged" in run("hum", "plant.csv", "-o", "same.csv")[1]
    assert Path("same.csv").read_bytes() == Path("plant.csv").read_bytes()


@pytest.mark.parametrize("name", BIOSIGNALS)
def test_every_real_recording_needs_no_option(name):
    path = recording(f"biosignals/{name}")
    summary = figures("hum", path, "-o", name)
    assert BIOSIGNALS[name] in (summary["mains"], ...)
    assert summary["channels"] == 8 or not name.startswith(("openbci", "brainflow"))
    before, after = open_signal(path), open_signal(name)
    for column, channel in enumerate(before.recording.channels):
        cleaned = any(row["cleaned"] for row in summary["hum"] if row["name"] == channel.name)
        if "Formatted" not in channel.name and (name, column) != ("openbci_legacy_3s.txt", 12):  # times of day
            old, new = (signal.pick(str(column + 1)).recording.read([column]) for signal in (before, after))
            assert np.array_equal(np.concatenate(list(old)), np.concatenate(list(new))) != cleaned
        if column > 24:
            break


def test_identify_writes_the_response_at_its_true_scale():
    summary = figures("identify", "plant.csv:drive", "plant.csv:voltage", "-o", "response.wav", "--plot", "plot.svg")
    truth = lfilter([0, 0, 0, 0.5, 0.4], [1, -1.2, 0.6], np.eye(1, summary["taps"])[0])
    assert db(read("response.wav") - truth, truth) < -35
    assert (summary["delay"], soundfile.info("response.wav").samplerate) == (3, 1000)
    assert "swapped" in figures("identify", "plant.csv:voltage", "plant.csv:drive", "-o", "back.csv")["warnings"][0]


def test_identify_gives_poles_and_a_table_of_the_frequency_response():
    summary = figures(
        "identify", "plant.csv:drive", "plant.csv:voltage", "-o", "h.csv", "--frequency-response", "f.csv"
    )
    np.testing.assert_allclose(np.trim_zeros(summary["denominator"]), [1, -1.2, 0.6], atol=0.01)
    assert (summary["dc_gain"], summary["room"]) == (pytest.approx(2.25, rel=0.01), [])
    table = np.genfromtxt("f.csv", delimiter=",", names=True)
    truth = freqz([0, 0, 0, 0.5, 0.4], [1, -1.2, 0.6], table["frequency_hz"], fs=1000)[1]
    values = 10 ** (table["gain_db"] / 20) * np.exp(1j * np.radians(table["phase_degrees"]))
    assert db(values - truth, truth) < -40
    assert ((table["lower_db"] < table["gain_db"]) & (table["gain_db"] < table["upper_db"])).all()
    assert "table" in refusal("identify", "plant.csv:1", "plant.csv:2", "-o", "g.csv", "--frequency-response", "f.wav")


def test_identify_reports_a_room_by_octave():
    room = figures("identify", "echo_far.flac", "room.flac", "-o", "room.wav", "--plot", "room.png")["room"]
    assert [band["centre"] for band in room] == [63, 125, 250, 500, 1000, 2000, 4000]
    assert [band["t30"] for band in room[2:]] == pytest.approx([0.2] * 5, rel=0.1)


def test_predict_writes_the_interval_beside_the_forecast():
    summary = figures("predict", "series.csv", "-o", "band.csv", "--forecast", 3, "--interval", 80)
    table = np.genfromtxt("band.csv", delimiter=",", names=True)
    np.testing.assert_allclose([table["lower"][-3:], table["upper"][-3:]], [summary["lower"], summary["upper"]])
    assert (table["lower"] < table["prediction"]).sum() == (table["prediction"] < table["upper"]).sum() == 3
    assert "lower" not in figures("predict", "series.csv", "-o", "bare.csv", "--interval", 0)
    assert "percentage" in refusal("predict", "series.csv", "-o", "bad.csv", "--interval", 0.9)


def test_identify_with_a_named_filter():
    summary = figures("identify", "plant.csv:drive", "plant.csv:voltage", "--mu", 0.5, "--taps", 24, "-o", "lms.csv")
    assert (summary["algorithm"], summary["taps"], summary["delay"]) == ("nlms", 24, 3)
    assert figures("identify", "plant.csv:drive", "plant.csv:voltage", "--algorithm", "rls", "-o", "r.csv")["fit"] > 95


def test_identify_hears_the_decay_after_a_shorter_input_and_reports_drift():
    x = np.random.default_rng(0).standard_normal(8000)
    np.save("x.npy", x)
    np.save("d.npy", np.pad(x, (9000, 20000)))
    assert figures("identify", "x.npy", "d.npy", "-o", "h.npy")["delay"] == 9000
    np.save("late.npy", soxr.resample(np.pad(x, (9, 0)), 1, 1.0005))
    assert figures("identify", "x.npy", "late.npy", "-o", "h2.npy")["drift_ppm"] == pytest.approx(500, abs=5)


def test_predict_bridges_empty_cells_and_takes_a_named_filter():
    cells = ["" if n in (20, 150, 151) else f"{np.sin(n / 2):.4f}" for n in range(200)]
    Path("gaps.csv").write_text("n,level\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    for name, options in ("lattices", []), ("rls", ["--algorithm", "rls", "--taps", 4, "--plot", "curve.png"]):
        summary = figures("predict", "gaps.csv", "-o", f"{name}.csv", *options)
        table = np.genfromtxt(f"{name}.csv", delimiter=",", names=True)
        assert (summary["missing"], summary["algorithm"]) == (3, name)
        assert np.flatnonzero(np.isnan(table["prediction"])).tolist() == [0]
        np.testing.assert_allclose(table["prediction"][148:], np.sin(np.arange(148, 201) / 2), atol=0.05)


def test_predict_keeps_the_dates_and_adds_the_forecast():
    summary = figures("predict", "series.csv", "-o", "out.csv", "--forecast", 12, "--plot", "plot.pdf")
    lines = Path("out.csv").read_text().splitlines()
    assert (lines[0], lines[2][:11], len(lines)) == ("date,demand,residual,prediction,lower,upper", "2000-02-01,", 253)
    months = np.arange(12)
    np.testing.assert_allclose(
        summary["forecast"], 100 + 18 * np.cos(np.pi * months / 6) + 6 * np.sin(np.pi * months / 3), atol=5
    )
    assert summary["gain_db"] > summary["repeat_gain_db"] + 6


def test_bench_reports_each_case():
    results = figures("bench", "--algorithm", "nlms", "rls", "--taps", 8, "--block", 64, "--precision", "float32")[
        "results"
    ]
    assert [(row["algorithm"], row["share_of_peak"] is None) for row in results] == [("nlms", False), ("rls", True)]
    assert results[0]["times_real_time"] == pytest.approx(results[0]["samples_per_second"] / 48000)


def test_the_demo_page_holds_everything():
    figures("demo")
    page = Path("adaptive-demo.html").read_text()
    assert (page.count('src="data:image/png'), page.count('src="data:audio/wav'), page.count("src=")) == (7, 6, 13)


def test_filter_works_under_an_offset():
    x, rest = np.random.default_rng(0).standard_normal((2, 8000))
    np.save("x.npy", x), np.save("d.npy", 5000 + np.convolve(x, [1, 0.5])[:8000] + 0.01 * rest)
    figures("filter", "d.npy", "-r", "x.npy", "-o", "e.npy")
    np.testing.assert_allclose(np.load("e.npy")[4000:], 5000, atol=0.2)


def test_an_offset_does_not_hide_how_far_the_level_fell():
    wanted, x = np.random.default_rng(0).standard_normal((2, 20000), np.float32)
    np.save("lead.npy", np.c_[30000 + wanted + 3 * x, x])
    assert figures("filter", "lead.npy", "-r", 2, "-o", "clean.npy")["reduction_db"] == pytest.approx(10, abs=0.5)


def test_a_file_of_settings_or_a_loaded_filter_is_never_replaced():
    np.save("path.npy", [0.0, 1.0])
    figures("filter", "noisy.flac", "-r", "reference.flac", "-o", "first.wav", "--save", "state.npy")
    for name, words in {
        "path.npy": ("--algorithm", "filtered-x", "--set", "secondary_path=path.npy"),
        "state.npy": ("--load", "state.npy"),
    }.items():
        before = Path(name).read_bytes()
        status, _, said = run("filter", "noisy.flac", "-r", "reference.flac", "-o", name, "--force", *words)
        assert (status, Path(name).read_bytes()) == (1, before)
        assert "choose another name" in said
