import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from adaptive import ALGORITHMS, NLMS, AdaptiveError, FilteredXLMS, load
from tests.scenes import db, system

VERSION_1 = Path(__file__).with_name("version_1.zip")  # every filter after 300 samples, and its errors on 300 more
MENDED = {"kalman"}  # since then: from their next block on, these learn by today's recursion
UNTIL_NEXT_BLOCK = 384 - 300


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_version_1_file_continues_its_stream(name, tmp_path):
    with zipfile.ZipFile(VERSION_1) as archive:
        archive.extractall(tmp_path)
    stream, loaded = np.load(tmp_path / "stream.npz"), load(tmp_path / f"{name}.filter")
    saved = np.load(tmp_path / f"{name}.filter")
    for part, held in loaded.__getstate__()["memory"].items():
        assert held.tobytes() == saved[f"memory.{part}"].tobytes()
    error, same = loaded.process(stream["x"], stream["d"]).error, slice(UNTIL_NEXT_BLOCK if name in MENDED else None)
    assert db((error - stream[name])[same], stream["d"]) < -150
    assert db(error, stream[name]) < 1


def test_settings_with_arrays_and_starting_weights_are_kept(tmp_path):
    x, d, _ = system(0, 4, 300)
    original = FilteredXLMS(4, secondary_path=np.array([0, 1, 0.3]), weights=[1, 2, 3, 4], mu=np.float32(0.125))
    original.save(tmp_path / "unused")
    np.testing.assert_array_equal(load(tmp_path / "unused").process(x, d).error, original.process(x, d).error)


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    nlms, path = NLMS(8), tmp_path / "filter"
    nlms.process(*system(1, 8, 100)[:2])
    nlms.save(path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=200):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 : rng.choice([place + 1, len(whole)])]
        )
        try:
            np.testing.assert_array_equal(load(path).weights, nlms.weights)
        except AdaptiveError as error:
            assert str(path) in str(error)  # noqa: PT017
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    with pytest.raises(AdaptiveError, match="not a saved filter"):
        load(tmp_path / "pickled.npz")
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format": "adaptive-dsp filter", "version": 2}))
    with pytest.raises(AdaptiveError, match="newer release"):
        load(tmp_path / "newer.npz")
