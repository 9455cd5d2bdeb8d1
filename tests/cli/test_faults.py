"""Nothing is lost, nothing hangs, and there is no traceback."""

import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.cli.commands import COMMAND, figures, refusal, run, without_notices

COMMANDS = {
    "filter": ["filter", "in.wav", "-r", "reference.flac"],
    "denoise": ["denoise", "in.wav"],
    "denoise with a reference": ["denoise", "in.wav", "-r", "reference.flac"],
    "echo": ["echo", "in.wav", "-r", "echo_far.flac"],
    "hum": ["hum", "in.wav"],
    "identify": ["identify", "reference.flac", "in.wav"],
    "predict": ["predict", "in.wav"],
}
ODD_SIGNALS = {
    "silence": np.zeros(16000),
    "DC": np.full(16000, 0.5),
    "squares": np.tile(np.repeat([1.0, -1.0], 40), 200),
    "one sample": np.array([0.5]),
}
every_command = pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@every_command
@pytest.mark.parametrize("name", ODD_SIGNALS)
def test_odd_signals_give_a_finite_result_or_a_reason(words, name):
    soundfile.write("in.wav", ODD_SIGNALS[name], 16000, "FLOAT")
    if name == "one sample" and words[0] in ("identify", "predict"):
        assert "too few" in refusal(*words, "-o", "out.wav")
        return
    figures(*words, "-o", "out.wav", "--plot", "plot.png")
    out = soundfile.read("out.wav")[0]
    assert abs(out).max() < 4
    assert words[0] == "identify" or len(out) == len(ODD_SIGNALS[name])


@every_command
def test_bad_files_get_one_sentence_and_leave_nothing(words):
    assert "in.wav: No such file" in refusal(*words, "-o", "out.wav")
    soundfile.write("in.wav", np.zeros(0), 16000)
    header_only = Path("in.wav").read_bytes()
    soundfile.write("in.wav", np.r_[np.zeros(8000), np.inf], 16000, "FLOAT")
    infinite = Path("in.wav").read_bytes()
    cases = {
        b"": "is empty",
        b"hello" * 99: "not audio",
        header_only: "no samples",
        infinite[:9000]: "truncated",
        infinite: "inf in channel 1 at 0.500 s",
    }
    for content, message in cases.items():
        Path("in.wav").write_bytes(content)
        before = files()
        assert message in refusal(*words, "-o", "out.wav")
        assert files() == before


@every_command
def test_inputs_are_never_replaced_and_others_only_by_force(words):
    soundfile.write("in.wav", soundfile.read("noisy.flac")[0][:8000], 16000)
    Path("link.wav").symlink_to("in.wav")
    Path("old.wav").write_text("precious")
    before = files()
    assert "is an input" in refusal(*words, "-o", "link.wav", "--force")
    assert "--force" in refusal(*words, "-o", "old.wav")
    assert "does not exist" in refusal(*words, "-o", "nowhere/out.wav")
    assert "Cannot tell how" in refusal(*words, "-o", "out.xyz")
    assert files() == before
    assert run(*words, "-o", "old.wav", "--force")[0] == 0
    assert soundfile.info("old.wav").samplerate == 16000


@pytest.mark.parametrize(
    "words",
    [
        *(
            ["filter", "noisy.flac", "-r", "reference.flac", "-o", f"old.{suffix}"]
            for suffix in ("wav", "flac", "ogg", "npy", "csv")
        ),
        ["hum", "eeg.edf", "-o", "old.edf"],
    ],
    ids=lambda words: words[-1],
)
def test_running_out_of_room_keeps_the_old_output(words):
    Path(words[-1]).write_text("precious")
    before = files()
    done = subprocess.run(
        [*COMMAND, *words, "--force"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)),
    )
    assert (done.returncode, without_notices(done.stderr)) == (
        1,
        f"adaptive: Cannot write {words[-1]}: File too large.\n",
    )
    assert files() == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
@pytest.mark.parametrize("command", ["denoise", "predict"])
def test_an_interrupted_write_keeps_the_old_output(command, how):
    soundfile.write("in.wav", np.tile(soundfile.read("noisy.flac")[0], 8), 16000)
    Path("old.wav").write_text("precious")
    before, words = files(), [*COMMAND, command, "-", "-o", "old.wav", "--force"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731, since a background shell ignores it
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore) as process:
        process.stdin.write(before["in.wav"][:-1000])  # and the rest never comes
        process.stdin.flush()
        while not any(path.stat().st_size > 1000 for path in Path().glob(".*.part")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(how)
        process.wait(10)
        said = without_notices(process.stderr.read().decode())
    if how == signal.SIGKILL:
        assert Path("old.wav").read_text() == "precious"
    else:
        assert (process.returncode, said, files()) == (
            1,
            "adaptive: Interrupted; nothing was left half-written.\n",
            before,
        )
