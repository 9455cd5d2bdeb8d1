"""Real PortAudio streams, on the virtual sound cards in tests/rig."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from adaptive import KalmanFilter
from adaptive.apps import Canceller, cancel_echo, denoise, remove_hum
from scenes.levels import db
from tests.cli.commands import COMMAND, without_notices
from tests.scenes import ROOT

JACK = [sys.executable, ROOT / "tests/rig/virtual-audio"]
PULSE = [ROOT / "tests/rig/virtual-audio-pulse"]

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("portaudio"), reason="PortAudio is not installed")
needs_jack = pytest.mark.skipif(
    not shutil.which("jackd")
    or subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode != 0,
    reason="the JACK rig needs jackd2, and root",
)
needs_pulse = pytest.mark.skipif(not shutil.which("pactl"), reason="the PulseAudio rig needs pulseaudio")

# Runs a command, and once its recording has begun, signals it or the sound server. Prints how long the end took.
INTERFERE = """
import os, pathlib, signal, subprocess, sys, time
target, name, *command = sys.argv[1:]
signal.signal(signal.SIGINT, lambda *_: None)
process = subprocess.Popen(command)
while process.poll() is None and not any(path.stat().st_size > 100000 for path in pathlib.Path().glob(".*.part")):
    time.sleep(0.01)
os.kill(int(os.environ["VA_PID"]) if target == "server" else process.pid, signal.Signals[name])
start, status = time.monotonic(), process.wait(30)
pathlib.Path("seconds").write_text(str(time.monotonic() - start))
sys.exit(status)
"""


def on_card(rig, *words, **options):
    return subprocess.run([*map(str, [*rig, *words])], capture_output=True, text=True, timeout=200, **options)


def live(rig, *words):
    done = on_card(rig, *COMMAND, "live", *words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def microphone(*names, seconds=2.5):
    """The rig plays from when a stream connects, which is a little before it starts."""
    channels = [
        np.pad(soundfile.read(name, dtype="float32")[0][16000 : int(16000 * (1 + seconds))], (8000, 16000))
        for name in names
    ]
    soundfile.write("mic.wav", np.column_stack(channels), 16000, "FLOAT")
    return channels


def explained(recorded, clean, *signals):
    """Whether a recording is what `clean` makes of the signals, from some period of their leading silence on."""
    outputs = (clean(*(signal[skipped:][: len(recorded)] for signal in signals)) for skipped in range(0, 8000, 256))
    return any(np.array_equal(recorded[:-1000], output[:-1000]) for output in outputs)


@needs_jack
@pytest.mark.parametrize(
    ("words", "names", "clean"),
    [
        (["denoise"], ["noisy.flac"], lambda x: denoise(x, 16000)),
        (["denoise", "-r", 2], ["noisy.flac", "reference.flac"], lambda x, reference: denoise(x, 16000, reference)),
        (["echo", "-r", 2], ["room.flac", "echo_far.flac"], lambda mic, far: cancel_echo(mic, far, 16000)),
        (
            ["echo", "-r", 2, "--linear", "--algorithm", "kalman", "--taps", 2048],
            ["room.flac", "echo_far.flac"],
            lambda mic, far: cancel_echo(mic, far, 16000, linear=True, filter=KalmanFilter(2048)),
        ),
        (["hum"], ["hum.wav"], lambda x: remove_hum(x, 16000, causal=True)),
        (["filter", "-r", 2], ["noisy.flac", "reference.flac"], lambda x, reference: Canceller().process(x, reference)),
    ],
    ids=["denoise", "denoise with a reference", "echo", "echo with a filter", "hum", "filter"],
)
def test_live_output_equals_file_output_and_nothing_is_played_unasked(words, names, clean):
    speech = soundfile.read("speech.flac")[0]
    soundfile.write("hum.wav", speech + 0.1 * np.sin(2 * np.pi * 50 * np.arange(len(speech)) / 16000), 16000)
    signals = microphone(*names)
    summary = live([*JACK, "--mic", "mic.wav", "--speaker", "speaker.wav"], *words, "-o", "out.wav", "--seconds", 3)
    recorded = soundfile.read("out.wav", dtype="float32")[0]
    assert len(recorded) == summary["frames"] == 48000
    assert db(recorded, signals[0]) < -0.5
    assert explained(recorded, clean, *signals)
    assert not soundfile.read("speaker.wav")[0].any()


@needs_jack
def test_what_is_played_is_the_result_and_is_limited():
    loud = np.pad(np.random.default_rng(0).uniform(-1, 1, 32000) * np.repeat([0.1, 5], 16000), (8000, 8000))
    loud[30000] = np.nan
    soundfile.write("mic.wav", loud, 16000, "FLOAT")
    live([*JACK, "--mic", "mic.wav", "--speaker", "speaker.wav"], "hum", "--play", "--seconds", 3)
    played = soundfile.read("speaker.wav")[0]
    assert 0.85 < abs(played).max() <= 0.9001
    start = correlate(played[:, 0], loud[8000:12000], "valid").argmax()
    np.testing.assert_allclose(played[start : start + 4000], np.column_stack([loud[8000:12000]] * 2), atol=1e-7)


# The speaker's monitor becomes the microphone: an echo path with the server's own delay.
LOOPED = [*PULSE, "env", "PULSE_SOURCE=speaker.monitor"]


def disturbed(how, after, times):
    return [*LOOPED, sys.executable, ROOT / "tests/rig/disturb", how, after, times]


def ended_every(seconds):
    if not shutil.which("gcc"):
        pytest.skip("the fault is injected from C, which needs gcc")
    subprocess.run(["gcc", "-shared", "-fPIC", ROOT / "tests/rig/late_timing.c", "-o", "fault.so", "-ldl"], check=True)
    return [*LOOPED, f"FAIL_EVERY={seconds}", f"LD_PRELOAD={Path('fault.so').resolve()}"]


@needs_pulse
@pytest.mark.parametrize("is_ended", [False, True], ids=["calm", "ended by PortAudio"])
def test_echo_of_a_far_end_that_it_plays(is_ended):
    soundfile.write("far.wav", soundfile.read("echo_far.flac")[0][:96000], 16000)
    summary = live(ended_every(2) if is_ended else LOOPED, "echo", "-r", "far.wav", "-o", "out.wav")
    assert summary["delay_ms"] is not None
    assert summary["reduction_db"] > 6
    assert summary["frames"] == 7 * summary["rate"]
    assert summary["dropouts"] >= is_ended


@needs_pulse
def test_a_stream_that_falls_silent_is_opened_again():
    summary = live(disturbed("starve", 1, 1), "hum", "-o", "out.wav", "--seconds", 3)
    assert summary["frames"] == 3 * summary["rate"]
    assert summary["dropouts"] >= 1


@needs_pulse
def test_a_stream_that_keeps_ending_is_given_up():
    done = on_card(ended_every(0.05), *COMMAND, "live", "echo", "-r", "echo_far.flac")
    assert done.returncode == 1
    assert "adaptive: default stopped" in done.stderr


@needs_pulse
def test_a_closed_stream_is_not_opened_again():
    program = """
from adaptive.apps.live import Live, Recorder

with Live(Recorder(48000)) as live:
    pass
list(live.blocks())
"""
    assert "AdaptiveError: The stream on default is closed." in on_card(PULSE, sys.executable, "-c", program).stderr


@needs_pulse
def test_stalls_do_not_add_to_the_round_trip():
    program = """
import numpy as np
from adaptive.apps.live import Live, Recorder, probe

noise = probe(48000, 5)
with Live(Recorder(48000), far=[noise]) as live:
    np.savez("take", played=noise, heard=np.concatenate(list(live.blocks())), dropouts=live.status().dropouts)
"""
    done = on_card(disturbed("stall", 1, 2), sys.executable, "-c", program)
    assert done.returncode == 0, done.stderr
    take, late = np.load("take.npz"), 4 * 48000
    assert take["dropouts"] >= 2
    assert correlate(take["heard"][late:, 0], take["played"][late:, 0], "valid").argmax() < 0.1 * 48000


@needs_pulse
@pytest.mark.parametrize(
    ("rig", "probe"), [(LOOPED, "sweep"), (disturbed("stall", 1.5, 1), "noise")], ids=["calm", "stalled"]
)
def test_identify_finds_the_loop(rig, probe):
    summary = live(rig, "identify", "-o", "response.wav", "--seconds", 2, "--rate", 48000, "--probe", probe)
    response = soundfile.read("response.wav")[0]
    assert (response[summary["delay"]], summary["fit"]) == pytest.approx((1, 100), rel=0.02)


@needs_pulse
def test_identify_writes_no_response_if_every_take_drops_out():
    done = on_card(disturbed("stall", 0.7, 1000), *COMMAND, "live", "identify", "-o", "response.wav", "--seconds", 1)
    assert done.returncode == 1
    assert "The sound dropped out" in done.stderr
    assert not Path("response.wav").exists()


@pytest.mark.parametrize(
    "rig", [pytest.param(JACK, marks=needs_jack, id="jack"), pytest.param(PULSE, marks=needs_pulse, id="pulse")]
)
@pytest.mark.parametrize(("target", "how"), [("server", "SIGKILL"), ("server", "SIGSTOP"), ("command", "SIGINT")])
def test_a_dead_server_or_ctrl_c_leaves_a_valid_recording(rig, target, how):
    done = on_card(
        rig, sys.executable, "-c", INTERFERE, target, how, *COMMAND, "live", "hum", "-o", "out.wav", "--play"
    )
    assert soundfile.info("out.wav").frames >= 24000
    assert float(Path("seconds").read_text()) < 3
    assert done.returncode == (target == "server")
    assert ("adaptive: " in done.stderr) == (target == "server")
    assert "Traceback" not in done.stderr


@needs_jack
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rate", 22050], "cannot run at 22050 Hz"),
        (["--device", "tuba"], "No sound input matches 'tuba'"),
        (["--channels", 3], "has 2 input channel(s)"),
    ],
)
def test_what_the_card_cannot_do_is_named(words, message):
    done = on_card(JACK, *COMMAND, "live", "hum", "-o", "out.wav", *words)
    assert (done.returncode, without_notices(done.stderr).count("\n")) == (1, 1)
    assert message in done.stderr
    assert not list(Path().glob("*out.wav*"))


@needs_jack
def test_an_error_in_the_callback_is_raised_and_no_kernel_is_loaded_in_it():
    program = """
import threading
import numba.core.event
from adaptive import AdaptiveError
from adaptive import KalmanFilter
from adaptive.apps import Denoiser, Live

class Watcher(numba.core.event.Listener):
    def on_start(self, event):
        if threading.current_thread() is not threading.main_thread():
            print("compiled in the callback")
    def on_end(self, event):
        pass

numba.core.event.register("numba:compiler_lock", Watcher())
try:
    with Live(Denoiser(16000), device="card", reference_channels=[2]) as live:
        for block in live.blocks():
            if live.status().seconds > 3:
                live.cleaner.process = lambda *_: 1 / 0
except AdaptiveError as error:
    print(error)
"""
    microphone("noisy.flac", "reference.flac")
    done = on_card([*JACK, "--mic", "mic.wav"], sys.executable, "-c", program)
    assert done.stdout == "Processing failed: ZeroDivisionError('division by zero').\n"


@needs_jack
def test_devices_lists_the_card():
    (card,) = json.loads(on_card(JACK, *COMMAND, "devices", "--json").stdout)["devices"]
    assert (card["name"], card["inputs"], card["outputs"], card["rate"]) == ("card", 2, 2, 48000)


def test_without_portaudio_only_live_audio_fails():
    Path("sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    done = on_card([], *COMMAND, "live", "denoise", env=environment)
    assert (done.returncode, done.stderr) == (
        1,
        "adaptive: Live audio needs PortAudio: install it, on Debian or Ubuntu as libportaudio2.\n",
    )
    assert on_card([], *COMMAND, "hum", "eeg.csv", "-o", "out.csv", env=environment).returncode == 0


@pytest.mark.skipif(sys.platform != "linux" or Path("/dev/snd").exists(), reason="this machine has real devices")
def test_without_a_device_it_says_so():
    Path("asound.conf").write_text("pcm.none { type absent }\n")
    done = on_card(
        [],
        *COMMAND,
        "live",
        "denoise",
        env=os.environ | {"ALSA_CONFIG_PATH": str(Path("asound.conf").resolve()), "JACK_NO_START_SERVER": "1"},
    )
    assert done.returncode == 1
    assert "There is no sound input" in done.stderr
