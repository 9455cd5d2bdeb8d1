"""How the hum canceller takes its input: calls, layouts, types, long streams and mistakes."""

import tracemalloc

import numpy as np
import pytest

from adaptive.apps import HumCanceller, remove_hum
from adaptive.cancellers.lines.findings import TRACK_POINTS
from adaptive.errors import AdaptiveError
from benchmarks.hum_signals import output_snr
from scenes.mains import eeg_like, hum

RATE = 200
both_modes = pytest.mark.parametrize("causal", [True, False], ids=["causal", "offline"])


def humming(seconds=30, channels=3, seed=0):
    rng = np.random.default_rng(seed)
    clean = eeg_like(rng, seconds * RATE, channels, RATE)
    return clean, clean + hum(rng, clean.shape, RATE, 60, 0.02, levels=(1,))


def cut(signal, count):
    return np.split(signal, np.sort(np.random.default_rng(1).integers(len(signal), size=count)))


@pytest.mark.parametrize("with_reference", [False, True])
def test_causal_output_does_not_depend_on_the_calls(with_reference):
    clean, noisy = humming()
    reference = (noisy - clean)[:, 0] if with_reference else None
    canceller, pieces = HumCanceller(RATE), []
    for frames in cut(np.arange(len(noisy)), 1500):
        pieces.append(canceller.process(noisy[frames], reference[frames] if with_reference else None))
        if len(pieces) % 100 == 0:
            canceller.findings()
    np.testing.assert_array_equal(np.concatenate(pieces), remove_hum(noisy, RATE, causal=True, reference=reference))


def test_causal_output_owes_nothing_to_later_samples():
    _, noisy = humming()
    whole = remove_hum(noisy, RATE, causal=True)
    assert HumCanceller(RATE).latency == 0
    for end in 99, 101, 1234, 4001:
        np.testing.assert_array_equal(remove_hum(noisy[:end], RATE, causal=True), whole[:end])


def test_offline_stretches_join_unseen_however_they_are_fed():
    clean, noisy = humming(seconds=500)
    whole = remove_hum(noisy, RATE)
    errors = (whole - clean).reshape(100, -1).std(axis=1)
    assert errors.max() < 3 * np.median(errors) < 1.5
    canceller = HumCanceller(RATE, causal=False)
    np.testing.assert_array_equal(np.concatenate(list(canceller.aligned((x, None) for x in cut(noisy, 50)))), whole)
    late = np.concatenate([*map(canceller.process, cut(noisy, 50)), canceller.flush()])
    np.testing.assert_array_equal(late[canceller.latency :], whole)


@both_modes
def test_memory_and_the_track_do_not_grow_with_the_stream(causal):
    minute = humming(seconds=60, channels=1)[0] + 30 * np.sin(2 * np.pi * 60 * np.arange(60 * RATE) / RATE)[:, None]
    canceller, peaks = HumCanceller(RATE, causal=causal), []
    canceller.whole(minute)  # so that the kernels are loaded
    for minutes in 8, 40:
        tracemalloc.start()
        assert sum(map(len, canceller.aligned([(minute, None)] * minutes))) == minutes * len(minute)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    found = canceller.findings()
    assert len(found.track_seconds) <= TRACK_POINTS
    assert found.track_seconds[-1] == pytest.approx(40 * 60, abs=3)


@both_modes
def test_many_channels_are_shared_among_threads_with_the_same_result(causal, monkeypatch):
    clean, noisy = humming(channels=200)
    monkeypatch.setattr("adaptive.parallel.cores", lambda: 3)
    threaded = remove_hum(noisy, RATE, causal=causal)
    monkeypatch.setattr("adaptive.parallel.cores", lambda: 1)
    np.testing.assert_array_equal(remove_hum(noisy, RATE, causal=causal), threaded)
    assert output_snr(clean, threaded, RATE) > 27


@both_modes
def test_any_layout_gives_the_same_samples_and_the_input_is_kept(causal):
    _, noisy = humming()
    expected, original = remove_hum(noisy, RATE, causal=causal), noisy.copy()
    np.testing.assert_array_equal(noisy, original)
    noisy.flags.writeable = False
    for layout in noisy, np.asfortranarray(noisy), np.repeat(noisy, 2, axis=0)[::2], noisy[::-1].copy()[::-1]:
        np.testing.assert_allclose(remove_hum(layout, RATE, causal=causal), expected, atol=1e-3)
    np.testing.assert_allclose(remove_hum(noisy.T.copy(), RATE, causal=causal, axis=1), expected.T, atol=1e-3)


@both_modes
@pytest.mark.parametrize(("given", "returned"), [("float32", "float32"), ("int16", "float64"), (">f8", "float64")])
def test_precision_is_kept(causal, given, returned):
    clean, noisy = (100 * x[:, 0] for x in humming())
    out = remove_hum(noisy.astype(given), RATE, causal=causal)
    assert (out.dtype, out.shape) == (returned, noisy.shape)
    assert output_snr(clean, out, RATE) > 22


@both_modes
@pytest.mark.parametrize("shape", [(0,), (0, 3), (1,), (50, 2), (1000, 2)])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_empty_short_and_constant_signals_come_back(causal, shape, value):
    signal = np.full(shape, value, float)
    np.testing.assert_array_equal(remove_hum(signal, RATE, causal=causal), signal, strict=True)


def test_reset_forgets_everything():
    _, noisy = humming()
    canceller = HumCanceller(RATE)
    assert canceller.findings().mains is None
    first = canceller.process(noisy)
    canceller.reset()
    np.testing.assert_array_equal(canceller.process(noisy), first)


@pytest.mark.parametrize(
    ("signal", "options", "complaint"),
    [
        (np.zeros(9), {"rate": 50}, "rate must be at least 80"),
        (np.zeros(9), {"rate": np.nan}, "rate must be"),
        (np.zeros(9), {"mains": 55}, "mains must be 50 or 60"),
        (np.zeros(9), {"axis": 1}, "axis must be"),
        (np.zeros(9), {"reference": np.zeros(8)}, "equal lengths"),
        (np.zeros(9, complex), {}, "real"),
        (np.zeros((2, 3, 4)), {}, "pass axis=2"),
        (np.zeros((3, 5000)), {}, "5,?000 channels"),
        (np.zeros((3, 1000)), {"rate": 48_000, "axis": 0}, "fewer channels"),
        (np.zeros((8, 2000)), {}, "pass axis=1"),
        (np.zeros(9), {"keep": [40, -1]}, "keep must be"),
        (np.zeros(9), {"keep": "40"}, "keep must be"),
        (np.zeros(9), {"filter": "nlms"}, "filter must be"),
    ],
)
def test_mistakes_are_named(signal, options, complaint):
    with pytest.raises(AdaptiveError, match=complaint):
        remove_hum(signal, **{"rate": RATE} | options)


def test_an_mne_raw_is_cleaned_in_one_line():
    mne = pytest.importorskip("mne")
    clean, noisy = humming()
    raw = mne.io.RawArray(noisy.T * 1e-6, mne.create_info(3, RATE, "eeg"), verbose="error")
    raw.apply_function(remove_hum, channel_wise=False, rate=raw.info["sfreq"], axis=-1)
    assert output_snr(clean, raw.get_data().T * 1e6, RATE) > 30
