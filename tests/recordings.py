"""Real recordings that are kept beside the project. Tests that need them skip where they are absent."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def recording(name):
    """The path of a file or folder among the recordings."""
    if not (DATA / name).exists():
        pytest.skip(f"the recording {name} is not here")
    return DATA / name
