"""The hum canceller on real EEG and ECG."""

import numpy as np
import pytest
from scipy import signal

from adaptive.apps import HumCanceller, remove_hum
from benchmarks.hum_signals import RECORDINGS, line_scores, load
from tests.recordings import recording

mne = pytest.importorskip("mne")


@pytest.mark.parametrize(("file", "mains"), RECORDINGS.items())
def test_neither_a_peak_nor_a_hole_is_left(file, mains):
    x, rate = load(recording(f"biosignals/{file}"))
    for causal in True, False:
        canceller = HumCanceller(rate, causal=causal)
        peak, hole, _ = line_scores(x, canceller.whole(x), rate, mains)
        assert canceller.findings().mains == mains
        assert peak < 4
        assert hole < 5


@pytest.mark.parametrize("file", ["bdf_status_dc_50hz.bdf", "edfplus_139ch_50hz.edf"])
def test_a_few_seconds_are_enough(file):
    raw = mne.io.read_raw(recording(f"biosignals/{file}"), verbose="error")
    x, rate = raw.get_data("eeg").T[:, :128], raw.info["sfreq"]
    (f, before), (_, after) = (signal.welch(v, rate, nperseg=int(2 * rate), axis=0) for v in (x, remove_hum(x, rate)))
    assert np.median(after[f == 50] / before[f == 50]) < 0.25
    elsewhere = (f > 1) & (abs(f - 50 * np.round(f / 50)) > 2)
    assert np.median(abs(after[elsewhere] / before[elsewhere] - 1)) < 0.01
