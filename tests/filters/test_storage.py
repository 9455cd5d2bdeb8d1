import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from adaptive import ALGORITHMS, NLMS, AdaptiveError, FilteredXLMS, load
from scenes.levels import db
from scenes.systems import system

VERSION_1 = Path(__file__).with_name("version_1.zip")  # every filter after 300 samples, and its errors on 300 more
TEXTBOOK = VERSION_1.with_name("version_1_textbook.zip")  # the same with a step that was given, as eps or mu


def resumed(archive, name, folder):
    """A saved filter's errors on the rest of its stream, those that it gave when it was saved, and the primary."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    stream, loaded = np.load(folder / "stream.npz"), load(folder / f"{name}.filter")
    saved = np.load(folder / f"{name}.filter")
    for part, held in loaded.__getstate__()["memory"].items():
        assert held.tobytes() == saved[f"memory.{part}"].tobytes()
    return loaded.process(stream["x"], stream["d"]).error, stream[name], stream["d"]


def saved_in(archive):
    return [name.removesuffix(".filter") for name in zipfile.ZipFile(archive).namelist() if name.endswith(".filter")]


@pytest.mark.parametrize("name", saved_in(TEXTBOOK))
def test_a_version_1_file_continues_its_recursion_exactly(name, tmp_path):
    error, expected, d = resumed(TEXTBOOK, name, tmp_path)
    assert db(error - expected, d) < -150


@pytest.mark.parametrize("name", saved_in(VERSION_1))
def test_a_version_1_file_with_a_default_step_opens_whole_and_learns_by_todays(name, tmp_path):
    error, expected, d = resumed(VERSION_1, name, tmp_path)
    assert error[0] == pytest.approx(expected[0], abs=1e-12)
    assert db(error - expected, d) < -25
    assert db(error, expected) < 0.5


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


def fields(array):
    return [part for name in array.dtype.names for part in fields(array[name])] if array.dtype.names else [array]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_field_out_of_range_is_refused_or_does_no_harm(name, tmp_path):
    x, d, _ = system(2, 4, 600)
    ours, path = ALGORITHMS[name](4), tmp_path / "filter.npz"
    ours.process(x[:300], d[:300])
    ours.save(path)
    arrays = dict(np.load(path))
    for field in (field for key in arrays.keys() - {"header"} for field in fields(arrays[key]) if field.size):
        kept = field.copy()
        for value in (-1, 2**40) if field.dtype.kind == "i" else (np.nan, -1):
            field[...] = value
            np.savez(path, **arrays)
            try:
                error = load(path).process(x[300:], d[300:]).error
            except AdaptiveError:
                continue
            assert np.isfinite([value, *error]).all()
        field[...] = kept


@pytest.mark.parametrize(
    "change",
    [
        {"progress": {"position": -5}},
        {"progress": {"loudest": np.nan}},
        {"channel_axis": [0]},
        {"channel_axis": [2]},
        {"reference_axis": [1, 1]},
        {"dtype": "int16"},
    ],
    ids=str,
)
def test_a_header_out_of_range_is_refused(change, tmp_path):
    nlms, path = NLMS(8), tmp_path / "filter.npz"
    nlms.process(*system(1, 8, 100)[:2])
    nlms.save(path)
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].item())
    header["stream"] |= change
    np.savez(path, **arrays | {"header": json.dumps(header)})
    with pytest.raises(AdaptiveError, match=r"filter\.npz"):
        load(path)


def test_a_subclass_comes_back_as_itself_or_is_not_saved(tmp_path):
    @dataclass(eq=False, repr=False, kw_only=True)
    class Labelled(NLMS):
        label: object = "left"
        name = "labelled"

    class Nameless(NLMS):
        pass

    path, counting = tmp_path / "filter", Labelled(4)
    counting._calls = 3
    for unfit, cause in (Nameless(4), "`name`"), (Labelled(4, label=print), "label"), (counting, "_calls"):
        with pytest.raises(AdaptiveError, match=cause):
            unfit.save(path)
    assert not path.exists()
    Labelled(4, label="right").save(path)
    assert (type(load(path)), load(path).label) == (Labelled, "right")
    with pytest.raises(AdaptiveError, match="belongs to NLMS"):
        type("Impostor", (NLMS,), {"name": "nlms"})
