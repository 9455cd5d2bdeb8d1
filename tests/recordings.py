"""Real recordings, in the folder `ADAPTIVE_DATA`. Tests that need them skip where they are absent."""

import pytest

from benchmarks.recordings import DATA, manifest


def recording(name):
    """The path of a file or folder among the recordings."""
    assert any(f"{file}/".startswith(f"{name}/") for file in manifest()), f"list {name} in benchmarks/recordings.csv"
    if not (DATA / name).exists():
        pytest.skip(f"the recording {name} is not in ADAPTIVE_DATA")
    return DATA / name
