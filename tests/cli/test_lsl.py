"""LSL listens on every interface and sends multicast, so real streams run only where there is nothing but loopback."""

import subprocess
import sys

import pytest

from tests.cli.commands import refusal
from tests.scenes import ROOT

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"',
    "sh",
]


@pytest.fixture(scope="module")
def isolated():
    pytest.importorskip("pylsl")
    try:
        names = "import socket; print(*(name for _, name in socket.if_nameindex()))"
        probe = subprocess.run([*ISOLATED, sys.executable, "-c", names], capture_output=True, text=True)
    except FileNotFoundError:
        pytest.skip("a network namespace needs Linux's unshare")
    if probe.stdout.split() != ["lo"]:
        pytest.skip(f"no network namespace with only loopback can be made: {(probe.stderr or probe.stdout).strip()}")
    return ISOLATED


@pytest.mark.parametrize("scene", ["hum", "blinks"])
def test_real_streams(isolated, scene, tmp_path):
    command = [*isolated, sys.executable, "-m", "tests.cli.lsl_scenes", scene, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylsl", None)
    monkeypatch.delitem(sys.modules, "adaptive.signals.lsl", raising=False)
    assert '".[lsl]"' in refusal("live", "hum", "--lsl", "EEG")
