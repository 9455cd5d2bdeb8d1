import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import distributed
import numpy as np
import soundfile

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
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        words = [*COMMAND, "denoise", "in", "-o", "out", "--scheduler", cluster.scheduler_address, "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            while len(list(Path().glob("out/.*.part"))) < 2:  # both workers are writing
                assert process.poll() is None
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            summary = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, summary["done"]) == (0, 6)
    assert [path.read_bytes() for path in Path("out").iterdir()] == [Path("alone.flac").read_bytes()] * 6
