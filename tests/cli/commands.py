"""Running the command: in this process for speed, or in its own where signals, pipes and limits matter."""

import contextlib
import io
import json
import sys

from adaptive.apps.cli.main import main

COMMAND = [sys.executable, "-m", "adaptive"]


def run(*words):
    """The exit status, standard output and standard error."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return status, out.buffer.getvalue().decode(), without_notices(err.buffer.getvalue().decode())


def figures(*words):
    """The JSON summary of a command that must succeed."""
    status, out, err = run(*words, "--json")
    assert status == 0, err
    return json.loads(out)


def refusal(*words):
    """The one sentence of a command that must fail."""
    status, _, err = run(*words)
    assert status == 1
    assert err.count("\n") == 1
    return err


def without_notices(text):
    return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("Compiling"))
