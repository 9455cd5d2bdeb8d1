"""EDF, BDF, .npy and raw IQ."""

import contextlib

import edfio
import mne
import numpy as np
import pytest
import soundfile

from adaptive import AdaptiveError
from adaptive.signals import edf, npy, open_signal, side_by_side, write_copy, write_signal
from scenes.sources import SAMPLES, noise
from tests.recordings import recording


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


@pytest.mark.parametrize("count", [b"-1", b"0", b"12"])
def test_an_edf_with_a_stale_count_of_records_is_read_whole(tmp_path, count):
    whole = (SAMPLES / "eeg.edf").read_bytes()
    (path := tmp_path / "a.edf").write_bytes(whole[:236] + count.ljust(8) + whole[244:])
    np.testing.assert_array_equal(open_signal(path).read(), open_signal(SAMPLES / "eeg.edf").read())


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


def edf_of(path, rate=100, annotations=None, **channels):
    signals = [edfio.EdfSignal(x, rate, label=name, physical_range=(-200.5, 200.5)) for name, x in channels.items()]
    edfio.Edf(signals, annotations=annotations).write(path)
    return path.read_bytes()


def test_markers_are_told_by_their_values_and_poor_signals_are_not_taken_for_them(tmp_path, monkeypatch):
    monkeypatch.setattr(edf, "BLOCK_SAMPLES", 5000)
    rng, n = np.random.default_rng(3), np.arange(3000)
    markers = {"sync": n // 40 % 2, "clock": n % 2, "codes": rng.integers(1, 200, 3000) * (n % 30 == 0)}
    signals = {
        "railed": np.where(n < 2800, 200, noise(rng, 3000)),
        "held": np.repeat(noise(rng, 750), 4),
        "tone": np.sin(2 * np.pi * n / 5),
        "flat": 0 * n,
    }
    edf_of(tmp_path / "a.edf", **{name: 1.0 * x for name, x in (markers | signals).items()})
    assert open_signal(tmp_path / "a.edf").names == list(signals)


def test_an_edf_header_may_have_decimal_commas_and_no_duration(tmp_path):
    whole = edf_of(path := tmp_path / "a.edf", Cz=noise(np.random.default_rng(4), 300))
    expected = open_signal(path).read()
    for duration, rate in (b"0,5     ", 200), (b"0       ", None):
        path.write_bytes(whole[:244] + duration + whole[252:].replace(b"200.5", b"200,5"))
        assert open_signal(path).rate == rate
        np.testing.assert_array_equal(open_signal(path).read(), expected)
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "Sleep stage W")]).write(path)
    with pytest.raises(AdaptiveError, match="annotations and no samples"):
        open_signal(path)


def test_the_gaps_of_an_edf_stay_gaps_in_every_output(tmp_path):
    x = 0.1 * noise(np.random.default_rng(5), 400)
    whole = edf_of(path := tmp_path / "a.edf", annotations=[edfio.EdfAnnotation(0, None, "go")], Cz=x)
    path.write_bytes(
        whole.replace(b"EDF+C", b"EDF+D").replace(b"+2\x14\x14", b"+5\x14\x14").replace(b"+3\x14", b"+8\x14")
    )
    signal, places = open_signal(path), np.r_[0:200, 500:600, 800:900]
    for suffix in "edf", "csv", "npy", "wav":
        write_copy(tmp_path / f"b.{suffix}", [(signal, signal.blocks())])
    assert (tmp_path / "b.edf").read_bytes() == path.read_bytes()
    np.testing.assert_allclose(np.loadtxt(tmp_path / "b.csv", delimiter=",", skiprows=1)[:, 0], places / 100)
    (expected := np.full(900, np.nan))[places] = signal.read()[:, 0]
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), expected)
    np.testing.assert_allclose(soundfile.read(tmp_path / "b.wav")[0], np.nan_to_num(expected), atol=1e-7)


def test_complex_samples_go_between_npy_and_raw_iq(tmp_path):
    tone = np.exp(2j * np.pi * 0.01 * np.arange(4000)).astype(np.complex64)
    np.save(tmp_path / "a.npy", tone)
    for source, target in ("a.npy", "b.cf32"), ("b.cf32", "c.cf32"), ("c.cf32", "d.npy"):
        signal = open_signal(tmp_path / source, 1000)
        write_copy(tmp_path / target, [(signal, signal.blocks())])
    assert (tmp_path / "c.cf32").read_bytes() == tone.tobytes() == np.load(tmp_path / "d.npy").tobytes()
    _, halved = side_by_side(open_signal(tmp_path / "a.npy", 500), signal)
    np.testing.assert_allclose(halved.take(2000)[200:-200, 0], tone[::2][200:-200], atol=1e-4)
    for name in "e.wav", "e.csv":
        with pytest.raises(AdaptiveError, match="cannot hold complex"):
            write_signal(tmp_path / name, ["x"], signal.blocks(), 1000)
    (tmp_path / "b.cf32").write_bytes(tone.tobytes()[:-4])
    with pytest.raises(AdaptiveError, match="truncated"):
        open_signal(tmp_path / "b.cf32")
    tone[7] = complex(0, np.nan)
    tone.tofile(tmp_path / "b.cf32")
    with pytest.raises(AdaptiveError, match=r"missing sample .* sample 8"):
        open_signal(tmp_path / "b.cf32").read()
