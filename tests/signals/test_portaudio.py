"""What is assumed of sounddevice. Neither test starts a sound system."""

import importlib.util
import os
import subprocess
from pathlib import Path

from tests.cli.commands import COMMAND

HANGS = """
import os, time
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # as sounddevice does while PortAudio starts
time.sleep(60)
"""


def test_a_sound_system_that_hangs_at_start_gets_its_sentence(tmp_path):
    (tmp_path / "sounddevice.py").write_text(HANGS)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([*COMMAND, "devices"], capture_output=True, text=True, env=environment, timeout=50)
    assert done.returncode == 1
    assert "The sound system does not answer" in done.stderr


def test_sounddevice_still_has_the_exit_handler_that_is_taken_over():
    assert "_atexit.register(_exit_handler)" in Path(importlib.util.find_spec("sounddevice").origin).read_text()
