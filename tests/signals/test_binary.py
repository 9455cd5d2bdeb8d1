"""EDF, BDF and .npy."""

import contextlib

import edfio
import mne
import numpy as np
import pytest

from adaptive import AdaptiveError
from adaptive.signals import edf, npy, open_signal, write_copy
from tests.recordings import recording
from tests.scenes import SAMPLES, noise


@pytest.mark.parametrize(
    ("suffix", "file", "channel"), [(".edf", edfio.Edf, edfio.EdfSignal), (".bdf", edfio.Bdf, edfio.BdfSignal)]
)
def test_only_the_replaced_samples_differ(tmp_path, monkeypatch, suffix, file, channel):
    monkeypatch.setattr(edf, "BLOCK_SAMPLES", 300)
    rng, source, target = np.random.default_rng(0), tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    rates = {"Cz": 200, "Resp": 50, "Pz": 200, "Status": 200}
    channels = [
        channel(noise(rng, 10 * rate), rate, label=name, physical_range=(-9, 7)) for name, rate in rates.items()
    ]
    file(channels, annotations=[edfio.EdfAnnotation(2.5, 1, "eyes shut")]).write(source)
    groups = open_signal(source).by_rate()
    assert [(group.names, group.rate) for group in groups] == [(["Cz", "Pz"], 200), (["Resp"], 50)]
    assert write_copy(target, [(group, (-block for block in group.blocks())) for group in groups]) == 0
    before, after = ((edfio.read_edf if suffix == ".edf" else edfio.read_bdf)(path) for path in (source, target))
    assert after.annotations == before.annotations
    assert target.read_bytes()[:1536] == source.read_bytes()[:1536]
    for old, new, sign in zip(before.signals, after.signals, [-1, -1, -1, 1], strict=True):
        np.testing.assert_allclose(new.data, sign * old.data, atol=2e-4)


@pytest.mark.parametrize("name", ["eegmmidb_S001R03.edf", "edfplus_139ch_50hz.edf", "biosemi_status_2048hz.bdf"])
def test_real_files_read_as_in_mne(name):
    signal = open_signal(path := recording(f"biosignals/{name}"))
    expected = mne.io.read_raw(path, verbose="error").get_data(picks=signal.names[:60]).T * 1e6
    np.testing.assert_allclose(signal.read()[:, :60], expected, atol=1e-6)


def test_a_damaged_edf_gives_a_clear_error(tmp_path):
    whole, rng = (SAMPLES / "eeg.edf").read_bytes(), np.random.default_rng(1)
    (path := tmp_path / "a.edf").write_bytes(whole[:-1000])
    with pytest.raises(AdaptiveError, match="truncated: it holds 29 of 30 records"):
        open_signal(path)
    for place in rng.integers(1536, size=500):
        path.write_bytes(whole[:place] + bytes([rng.choice(list(b"09-. ex\xff"))]) + whole[place + 1 :])
        with contextlib.suppress(AdaptiveError):
            assert open_signal(path).by_rate()[0].read().size


@pytest.mark.parametrize(
    ("shape", "dtype", "order"), [((500,), "f4", "C"), ((500, 3), "i2", "F"), ((3, 500), ">f8", "C")]
)
def test_npy_keeps_its_shape(tmp_path, monkeypatch, shape, dtype, order):
    monkeypatch.setattr(npy, "BLOCK_SAMPLES", 100)
    np.save(tmp_path / "in.npy", array := np.asarray(100 * noise(np.random.default_rng(2), shape), dtype, order))
    signal = open_signal(tmp_path / "in.npy")
    assert (signal.frames, signal.rate) == (500, None)
    write_copy(tmp_path / "out.npy", [(signal, (block / 2 for block in signal.blocks()))])
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), array / 2)
