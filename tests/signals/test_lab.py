"""Labs' formats through the commands, written and read back by their own libraries."""

import struct
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from adaptive.signals import open_signal, write_copy
from scenes.levels import db
from tests.cli.commands import figures, refusal, run

h5py, mne, pybv, wfdb = map(pytest.importorskip, ["h5py", "mne", "pybv", "wfdb"])
pytestmark = pytest.mark.filterwarnings("ignore:Encountered unsupported")

RATE, NAMES, TYPES = 250, ["Fz", "Cz", "VEOG", "Temp", "STI"], ["eeg", "eeg", "eog", "misc", "stim"]
TIMES = np.arange(12 * RATE) / RATE
BRAIN = np.random.default_rng(0).normal(0, 10, (len(TIMES), 5))
BRAIN[:, 4] = 5 * (TIMES % 1 < 0.1)
HEARD = BRAIN + np.outer(np.sin(2 * np.pi * 50 * TIMES), [80, 50, 60, 40, 0])  # microvolts
SI = np.array([1e-6, 1e-6, 1e-6, 1, 1])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


def fif(name="a_raw.fif", fmt="single", **settings):
    info = mne.create_info(NAMES, RATE, TYPES)
    for channel, unit in zip(info["chs"][:4], SI, strict=False):
        channel["range"] = 0.1 * unit
    raw = mne.io.RawArray((HEARD * SI).T, info, first_samp=500)
    raw.info["bads"] = ["Cz"]
    raw.set_annotations(mne.Annotations([1, 3.5], [0, 0.5], ["go", "stop"])).save(name, fmt=fmt, **settings)
    return name


def brainvision(fmt="binary_int16"):
    events = [{"onset": 250, "description": 7}, {"onset": 900, "description": "é", "type": "Comment"}]
    units = ["µV", "µV", "µV", "°C", "n/a"]
    pybv.write_brainvision(
        data=(HEARD * SI).T,
        sfreq=RATE,
        ch_names=NAMES,
        fname_base="a",
        folder_out=".",
        events=events,
        unit=units,
        fmt=fmt,
    )
    return "a.vhdr"


def eeglab(*, apart=False):
    dataset = {
        "nbchan": 5.0, "pnts": float(len(TIMES)), "trials": 1.0, "srate": float(RATE), "xmin": 0.0,
        "data": "a.fdt" if apart else HEARD.T,
        "chanlocs": np.rec.fromarrays([NAMES, TYPES], names="labels,type"),
        "event": np.rec.fromarrays([[7, 9], [251.0, 900.0], [0.4, 0.6]], names="type,latency,reaction"),
        "icaweights": np.eye(5), "icaact": HEARD.T, "etc": {},
    }  # fmt: skip
    if apart:
        HEARD.astype("<f4").tofile("a.fdt")
    scipy.io.savemat("a.set", {"EEG": dataset} if apart else dataset, appendmat=False)
    return "a.set"


def physionet():
    wfdb.wrsamp(
        "a", RATE, ["uV"] * 3, ["I", "slow", "II"], e_p_signal=[HEARD[:, 0], HEARD[::5, 3] * 0 + 1, HEARD[:, 1]],
        samps_per_frame=[5, 1, 5], fmt=["212"] * 3, adc_gain=[10.0] * 3, baseline=[3] * 3, comments=["age 69"],
    )  # fmt: skip
    Path("a.hea").write_text(Path("a.hea").read_text().replace(f" {RATE} ", f" {RATE // 5} ", 1))
    wfdb.wrann("a", "atr", np.array([10, 300]), ["N", "V"])
    return "a.hea"


def xdf(second="Gaze"):
    def chunk(tag, stream, content):
        return struct.pack("<BIHI", 4, len(content) + 6, tag, stream) + content

    def stream(number, name, kind, rate, channels, stamps, rows):
        described = "".join(f"<channel><label>{label}</label><type>{own}</type></channel>" for label, own in channels)
        header = (
            f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(channels)}</channel_count>"
            f"<nominal_srate>{rate}</nominal_srate><channel_format>{'float32' if rate else 'string'}</channel_format>"
            f"<desc><channels>{described}</channels></desc></info>"
        )
        samples = b"".join(struct.pack("<Bd", 8, stamp) + row for stamp, row in zip(stamps, rows, strict=True))
        footer = f"<info><sample_count>{len(rows)}</sample_count></info>".encode()
        body = struct.pack("<BI", 4, len(rows)) + samples
        return chunk(2, number, header.encode()) + chunk(3, number, body) + chunk(6, number, footer)

    stamps, rows = 100 + TIMES + 60 * (TIMES >= 6), [row.tobytes() for row in HEARD.astype("<f4")]
    Path("a.xdf").write_bytes(
        b"XDF:"
        + stream(1, "cues", "Markers", 0, [("cue", "")], [101, 168], [b"\1\2go", b"\1\4stop"])
        + stream(2, "amp", "EEG", RATE, list(zip(NAMES, TYPES, strict=True)), stamps, rows)
        + stream(3, "other", second, RATE, [("x", "")], stamps, [row[:4] for row in rows])
    )
    return "a.xdf"


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def is_clean(microvolts):
    truth = BRAIN[:, : microvolts.shape[1]]
    return db(truth, microvolts - truth) > 18


MADE = {
    "fif": fif,
    "fif of integers": lambda: fif(fmt="short"),
    "fif.gz": lambda: fif("a_raw.fif.gz"),
    "vhdr": brainvision,
    "vhdr of floats": lambda: brainvision("binary_float32"),
    "set": eeglab,
    "set and fdt": lambda: eeglab(apart=True),
}


@pytest.mark.parametrize("make", MADE.values(), ids=MADE)
def test_only_the_signals_change(make):
    name = make()
    old = mne.io.read_raw(name, preload=True)
    figures("hum", name, "-o", f"b{name}")
    for path in Path().glob("a*"):
        path.unlink()  # the copy must not lean on them
    new = mne.io.read_raw(f"b{name}", preload=True)
    assert (new.ch_names, new.get_channel_types(), new.info["bads"]) == (
        NAMES,
        old.get_channel_types(),
        old.info["bads"],
    )
    assert (new.first_samp, new.orig_format, new._orig_units) == (old.first_samp, old.orig_format, old._orig_units)
    assert len(old.annotations) == 2
    assert list(new.annotations) == list(old.annotations)
    np.testing.assert_array_equal(new.get_data([3, 4]), old.get_data([3, 4]))
    assert is_clean(1e6 * new.get_data([0, 1, 2]).T)


def test_filter_keeps_its_reference_in_the_copy():
    figures("filter", brainvision(), "-r", "VEOG", "-o", "b.vhdr")
    old, new = (mne.io.read_raw(name).get_data() for name in ("a.vhdr", "b.vhdr"))
    np.testing.assert_array_equal(new[2:], old[2:])
    assert db(old[:2], new[:2]) > 8
    assert Path("b.vmrk").read_bytes() == Path("a.vmrk").read_bytes().replace(b"a.eeg", b"b.eeg")


@pytest.mark.parametrize("layout", ["VECTORIZED", "ASCII"])
def test_brainvision_of_other_layouts(layout):
    header = Path(brainvision("binary_float32")).read_text("utf-8")
    stored = np.fromfile("a.eeg", "<f4").reshape(-1, 5)
    if layout == "ASCII":
        np.savetxt("a.eeg", stored)
        header = header.replace("=BINARY", "=ASCII").replace("[Binary Infos]", "[ASCII Infos]\nSkipLines=0")
    else:
        stored.T.tofile("a.eeg")
        header = header.replace("=MULTIPLEXED\n", f"=VECTORIZED\nDataPoints={len(stored)}\n")
    Path("a.vhdr").write_text(header, "utf-8")
    figures("hum", "a.vhdr", "-o", "b.vhdr")
    assert is_clean(1e6 * mne.io.read_raw("b.vhdr").get_data([0, 1, 2]).T)


def test_eeglab_keeps_the_fields_that_mne_does_not_know():
    figures("hum", eeglab(apart=True), "-o", "b.set")
    dataset = scipy.io.loadmat("b.set", simplify_cells=True, appendmat=False)["EEG"]
    assert [event["reaction"] for event in dataset["event"]] == [0.4, 0.6]
    assert (dataset["icaweights"].trace(), dataset["icaact"].size, dataset["data"]) == (5, 0, "b.fdt")


@pytest.mark.parametrize("apart", [False, True])
def test_eeglab_in_hdf5(apart):
    with h5py.File("a.set", "w", userblock_size=512) as file:
        for name, value in {"nbchan": 3, "pnts": len(TIMES), "trials": 1, "srate": RATE}.items():
            file.create_dataset(name, data=[[float(value)]]).attrs["MATLAB_class"] = np.bytes_("double")
        for name in "chanlocs", "event", "icaact":
            file.create_dataset(name, data=np.zeros(2, "u8")).attrs.update(
                MATLAB_class=np.bytes_("double"), MATLAB_empty=1
            )
        file["data"] = np.array([[*b"a.fdt"]], "u2").T if apart else HEARD[:, :3].astype("f4")
        file["data"].attrs["MATLAB_class"] = np.bytes_("char" if apart else "single")
    with Path("a.set").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    HEARD[:, :3].astype("<f4").tofile("a.fdt")
    figures("hum", "a.set", "-o", "b.set")
    assert is_clean(1e6 * mne.io.read_raw("b.set").get_data().T)


@pytest.mark.parametrize(
    ("name", "second"), [("b_raw.fif", "b_raw-1.fif"), ("b_split-01_eeg.fif", "b_split-02_eeg.fif")]
)
def test_fif_in_several_files(name, second, monkeypatch):
    size = 2**20 + 40_000  # MNE keeps 1 MB spare
    monkeypatch.setattr("adaptive.signals.lab.raw._SPLIT_BYTES", size)
    figures("hum", fif(split_size=size), "-o", name)
    assert Path(second).exists()
    assert is_clean(1e6 * mne.io.read_raw(name).get_data([0, 1, 2]).T)
    assert "is an input" in refusal("hum", "a_raw.fif", "-o", "a_raw-1.fif", "--force")


def test_wfdb_of_two_rates_in_many_pieces(monkeypatch):
    monkeypatch.setattr("adaptive.signals.lab.physionet.BLOCK_SAMPLES", 500)
    figures("hum", physionet(), "-o", "b.hea")
    old, new = (wfdb.read_record(name, layout="expanded") for name in "ab")
    assert (new.metadata.signals, new.metadata.comments) == (old.metadata.signals, old.metadata.comments)
    np.testing.assert_array_equal(new.signals.values[1], old.signals.values[1])
    assert is_clean(np.column_stack(new.signals.values[::2]))
    assert not wfdb.check_record("b")
    assert Path("b.atr").read_bytes() == Path("a.atr").read_bytes()


@pytest.mark.parametrize("name", ["b.fif", "b.set", "b.vhdr"])
def test_xdf_keeps_its_markers_across_a_pause(name):
    status, _, said = run("hum", xdf(), "-o", name)
    new = mne.io.read_raw(name)
    assert (status, new.ch_names) == (0, NAMES)
    assert "--stream picks 'other'" in said
    assert (new.get_channel_types() == TYPES) if name == "b.fif" else ("types" in said)
    assert [text.split("/")[-1] for text in new.annotations.description] == ["go", "BAD boundary", "stop"]
    np.testing.assert_allclose(new.annotations.onset, [1, 6, 8], atol=1.01 / RATE)
    assert is_clean(1e6 * new.get_data([0, 1, 2]).T)


def test_xdf_names_the_choices():
    assert "'amp' (2), 'other' (3)" in refusal("hum", xdf(second="EMG"), "-o", "b.fif")
    assert ".fif, .vhdr or .set" in run("hum", "a.xdf", "--stream", "amp", "-o", "b.xdf")[2]
    assert figures("hum", "a.xdf", "--stream", 3, "-o", "b.fif")["channels"] == 1


@pytest.mark.parametrize("dtype", ["int16", ">i4", "float32"])
def test_binary_with_no_header(dtype):
    (stored := np.rint(10 * HEARD[:, [0, 1, 4]]).astype(dtype)).tofile("a.bin")
    assert (
        figures("hum", "a.bin", "--channel-count", 3, "--dtype", dtype, "--rate", RATE, "-o", "b.bin")["channels"] == 2
    )
    new = np.fromfile("b.bin", dtype).reshape(-1, 3)
    np.testing.assert_array_equal(new[:, 2], stored[:, 2])
    assert is_clean(new[:, :2] / 10)


def test_a_wide_probe_is_streamed():
    np.tile(np.random.default_rng(0).integers(-99, 99, (1000, 385), np.int16), (40, 1)).tofile("a.bin")
    tracemalloc.start()
    probe = open_signal("a.bin", 30000, channel_count=385, dtype="int16")
    write_copy(Path("b.bin"), [(probe, probe.blocks())])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("a.bin").stat().st_size
    assert Path("b.bin").read_bytes() == Path("a.bin").read_bytes()


def test_mistakes_are_named():
    HEARD.astype("i2").tofile("b.dat")
    assert "--channel-count" in refusal("hum", "b.dat", "-o", "c.dat")
    assert "middle of a frame" in refusal("hum", "b.dat", "--channel-count", 7, "--dtype", "int16", "-o", "c.dat")
    assert "--dtype is" in refusal("hum", "b.dat", "--channel-count", 5, "--dtype", "text", "-o", "c.dat")
    assert "letters, digits" in refusal("hum", physionet(), "-o", "a.clean.hea")
    assert "name its header, a.hea" in refusal("hum", "a.dat", "-o", "c.dat")
    for suffix in ".vhdr", ".set", ".fif", ".hea", ".xdf":
        Path(f"junk{suffix}").write_text("Not what it seems.\n" * 20)
        assert f"junk{suffix}" in refusal("hum", f"junk{suffix}", "-o", "c.fif")
    brainvision()
    Path("a.eeg").write_bytes(Path("a.eeg").read_bytes()[:-1])
    assert "truncated" in refusal("hum", "a.vhdr", "-o", "c.vhdr")
    assert not list(Path().glob("c.*")) + list(Path().glob(".*"))


def test_no_part_of_an_input_or_of_another_recording_is_replaced():
    Path(brainvision()).rename("renamed.vhdr")
    Path("b.vmrk").write_text("mine")
    before = contents()
    assert "a.eeg is an input" in refusal("hum", "renamed.vhdr", "-o", "a.vhdr", "--force")
    assert "b.vmrk exists" in refusal("hum", "renamed.vhdr", "-o", "b.vhdr")
    assert contents() == before


@pytest.mark.parametrize("failing", range(6))
def test_several_files_are_replaced_together_or_not_at_all(failing, monkeypatch):
    figures("filter", brainvision(), "-r", "VEOG", "-o", "b.vhdr")
    before, moves, move = contents(), iter(range(99)), Path.replace

    def replace(source, target):
        if next(moves) == failing:
            raise OSError(5, "Input/output error")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert "Cannot write b.vhdr" in refusal("hum", "a.vhdr", "-o", "b.vhdr", "--force")
    assert contents() == before


def test_a_batch_takes_each_recording_once_and_notices_new_samples(monkeypatch):
    Path("in").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("in")
        brainvision(), physionet(), eeglab(apart=True), xdf()
    said = figures("hum", "in", "-o", "out")
    assert (said["done"], said["warnings"]) == (4, [])
    Path("in/a.fdt").write_bytes(BRAIN.astype("<f4").tobytes())
    status, out, _ = run("hum", "in", "-o", "out")
    assert status == 1
    assert "3 already there" in out
    assert "another input" in out


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    name = physionet()
    monkeypatch.setitem(sys.modules, "wfdb", None)
    monkeypatch.delitem(sys.modules, "adaptive.signals.lab.physionet", raising=False)
    assert '".[eeg]"' in refusal("hum", name, "-o", "b.hea")
