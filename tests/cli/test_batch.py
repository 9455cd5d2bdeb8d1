import concurrent.futures
import importlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import distributed
import numpy as np
import pytest
import soundfile

from adaptive.apps.cli import cluster, denoise
from adaptive.apps.cli.main import parse
from adaptive.signals.atomic import claim
from tests.cli.commands import COMMAND, figures, refusal, run


def archive(names, source="noisy.flac"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)


def test_one_bad_file_does_not_stop_the_rest_and_a_rerun_skips_them():
    archive(["in/a.flac", "in/deep/a.flac", "in/.hidden.flac", "in/notes.pdf"])
    Path("in/bad.wav").write_text("not audio")
    status, out, err = run("denoise", "in", "-o", "in/out", "--jobs", 2, "--json")
    assert (status, json.loads(out)["done"]) == (1, 2)
    assert "in/bad.wav" in err
    figures("denoise", "noisy.flac", "-o", "alone.flac")
    np.testing.assert_array_equal(soundfile.read("in/out/deep/a.flac")[0], soundfile.read("alone.flac")[0])
    soundfile.write("in/bad.wav", np.zeros(100), 8000)
    summary = figures("denoise", "in", "-o", "in/out")
    assert (summary["done"], summary["skipped"], summary["failed"]) == (1, 2, 0)
    assert summary["passed_over"] == ["in/notes.pdf"]


def test_each_file_may_have_its_own_reference():
    archive(["mic/a.flac", "mic/b.flac"], "room.flac")
    archive(["far/a.flac"], "echo_far.flac")
    archive(["far/b.flac"], "reference.flac")
    first, second = figures("echo", "mic", "-r", "far", "-o", "out")["files"]
    assert first["reduction_db"] > 10 > 1 > second["reduction_db"]
    assert "is an input" in refusal("echo", "mic", "-r", "far", "-o", "far", "--force")


def test_clashing_names_are_refused_before_any_work():
    archive(["a/x.flac", "b/x.flac"])
    assert "would both be written" in refusal("hum", "a/x.flac", "b/x.flac", "-o", "out")
    assert "is an input" in refusal("hum", "a", "-o", "a", "--force")
    assert "need a folder" in refusal("hum", "a", "-o", "out.wav")
    assert not Path("out").exists()


def test_a_cluster_finishes_when_a_worker_is_killed_midway():
    soundfile.write("long.flac", np.tile(soundfile.read("noisy.flac")[0], 12), 16000)
    figures("denoise", "long.flac", "-o", "alone.flac")
    archive([f"in/{number}.flac" for number in range(6)], "long.flac")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        distributed.Client(local) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        words = [*COMMAND, "denoise", "in", "-o", "out", "--scheduler", local.scheduler_address, "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            while len(list(Path().glob("out/.*.part"))) < 2:  # both workers are writing
                assert process.poll() is None
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            summary = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, summary["done"]) == (0, 6)
    assert [path.read_bytes() for path in Path("out").glob("*.flac")] == [Path("alone.flac").read_bytes()] * 6
    assert {path.suffix for path in Path("out").iterdir()} == {".flac", ".done"}


def test_a_cluster_says_what_it_lacks(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.05)
    private = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=0, processes=False, **private) as local:
        (later := threading.Timer(0.5, local.scale, [1])).start()
        ((_, outcome),) = cluster.on_cluster(importlib.import_module, ["absent"], local.scheduler_address)
        later.join()
        assert "No worker has come" in caplog.text
        assert "ModuleNotFoundError: No module named 'absent'" in outcome["error"]


def short_archive(*names):
    soundfile.write("short.wav", soundfile.read("noisy.flac")[0][:4000], 16000)
    archive(names, "short.wav")


def test_a_rerun_skips_only_what_it_would_itself_have_written():
    short_archive("monday/a.wav", "same/a.wav", "tuesday/a.wav")
    soundfile.write("tuesday/a.wav", np.zeros(4000), 16000)
    shutil.copystat("monday/a.wav", "tuesday/a.wav")  # the same size and time
    figures("denoise", "monday", "-o", "first")
    shutil.move("first", "out")
    finished = Path("out/a.wav").read_bytes()
    assert figures("denoise", "same", "-o", "out", "--jobs", 1)["skipped"] == 1
    for words, fault in [
        (["denoise", "tuesday"], "another input"),
        (["denoise", "monday", "--strength", 0], "other options"),
        (["denoise", "monday", "-r", "reference.flac"], "another reference"),
        (["hum", "monday"], "another command"),
    ]:
        status, out, _ = run(*words, "-o", "out")
        assert (status, fault in out, Path("out/a.wav").read_bytes()) == (1, True, finished)
    figures("denoise", "tuesday", "-o", "out", "--force")
    assert figures("denoise", "tuesday", "-o", "out")["skipped"] == 1
    Path("out/a.wav").write_bytes(b"")
    assert "was changed" in run("denoise", "tuesday", "-o", "out")[1]
    Path("out/.a.wav.done").unlink()
    assert "no batch is known" in run("denoise", "tuesday", "-o", "out")[1]


def test_two_batches_at_once_do_each_file_once():
    short_archive(*(f"in/{number}.wav" for number in range(8)))
    figures("denoise", "short.wav", "-o", "alone.wav")
    words = ["denoise", "in", "-o", "out", "--jobs", "2"]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        reports = [report.figures for report in pool.map(denoise.run, [parse(words), parse(words)])]
    assert [sum(report[status] for report in reports) for status in ("done", "skipped", "failed")] == [8, 8, 0]
    assert {path.read_bytes() for path in Path("out").glob("*.wav")} == {Path("alone.wav").read_bytes()}


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_an_output_has_one_writer_at_a_time(force):
    short_archive()
    with claim(Path("out.wav")):
        assert "Another command is writing out.wav" in refusal("denoise", "short.wav", "-o", "out.wav", *force)
        assert "Another command" in refusal("denoise", "short.wav", "-o", "out.wav", *force)
    figures("denoise", "short.wav", "-o", "out.wav", *force)
    assert not list(Path().glob(".*"))


def test_links_are_followed_and_notes_are_no_failures():
    short_archive("in/a.wav", "elsewhere/b.wav")
    Path("in/linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../in")
    Path("in/notes.txt").write_text("Recorded 2024-03-01, room 12\nTake 1\nTake 2\nTake 3\n")
    Path("in/empty.txt").touch()
    summary = figures("denoise", "in", "-o", "out")
    assert [file["input"] for file in summary["files"]] == ["in/a.wav", "in/linked/b.wav"]
    assert summary["passed_over"] == ["in/empty.txt", "in/linked/back", "in/notes.txt"]
    Path("in/table.txt").write_text("volts\n" + "0.5\n0.25\n" * 50)  # a recording, with no rate
    Path("in/gone.wav").symlink_to("nowhere")
    assert "2 files failed" in refusal("denoise", "in", "-o", "out")
