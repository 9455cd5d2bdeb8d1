"""MNE's objects and arrays of many axes, through the one-call functions."""

import subprocess
import sys

import numpy as np
import pytest

from adaptive import AdaptiveError
from adaptive.apps import cancel, remove_hum
from scenes.levels import db

mne = pytest.importorskip("mne")

RATE = 250
TIMES = np.arange(40 * RATE) / RATE
SCALES = np.array([1e-5, 1e-5, 1e-13, 1e-6, 1, 1])[:, None]
BRAIN = np.random.default_rng(0).standard_normal((6, len(TIMES)))
HUM = np.outer([8, 5, 6, 4, 7, 0], np.sin(2 * np.pi * 50.03 * TIMES))
BLINKS = np.outer([20, 8, 10, 300, 9, 0], np.exp(-(((TIMES % 1.3 - 0.3) / 0.08) ** 2)))


def raw_of(samples):
    info = mne.create_info(
        ["Fz", "Cz", "MEG", "VEOG", "Temp", "STI"], RATE, ["eeg", "eeg", "mag", "eog", "misc", "stim"]
    )
    return mne.io.RawArray(samples * SCALES, info, first_samp=77).set_annotations(mne.Annotations(1, 0, "go"))


def epochs_of(samples, step=1.0, length=0.8, **settings):
    onsets = np.arange(1, 37, step) * RATE
    events = (onsets + np.random.default_rng(1).integers(0, 20, len(onsets))).astype(int)[:, None] * [1, 0, 0] + [
        77,
        0,
        1,
    ]
    return mne.Epochs(raw_of(samples), events, tmin=-0.1, tmax=length - 0.1, **settings)


def snr(cleaned, truth):
    """Of the worst of the first three channels."""
    return min(db(truth[..., n, :], (cleaned - truth)[..., n, :]) for n in range(3))


def test_raw_gives_a_copy_with_only_its_signals_cleaned():
    raw = raw_of(BRAIN + HUM)
    cleaned = remove_hum(raw)
    assert type(cleaned) is type(raw)
    assert (cleaned.first_samp, list(cleaned.annotations)) == (77, list(raw.annotations))
    np.testing.assert_array_equal(raw.get_data(), (BRAIN + HUM) * SCALES)
    np.testing.assert_array_equal(cleaned.get_data()[4:], raw.get_data()[4:])
    assert snr(cleaned.get_data() / SCALES, BRAIN) > 20
    changed = (remove_hum(raw, picks=["Temp", "mag", 0]).get_data() != raw.get_data()).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [0, 2, 4]


@pytest.mark.parametrize(("step", "length"), [(1.0, 0.8), (0.7, 0.3), (0.5, 2.0), (12.0, 2.0)])
def test_epochs_are_cleaned_where_they_were_recorded(step, length):
    epochs = epochs_of(BRAIN + HUM + 50 * np.sin(TIMES / 3), step, length)
    cleaned = remove_hum(epochs)
    assert type(cleaned) is type(epochs)
    np.testing.assert_array_equal(cleaned.events, epochs.events)
    error = (cleaned.get_data() - epochs_of(BRAIN + 50 * np.sin(TIMES / 3), step, length).get_data()) / SCALES
    assert error[:, :3].var(axis=-1).mean() < 0.01  # the baselines were measured with the hum in


@pytest.mark.parametrize("kind", ["no events", "end to end", "decimated", "array"])
def test_epochs_whose_events_do_not_give_the_time(kind):
    noisy, truth = (epochs_of(x, 2.0, 1.5, baseline=None, preload=True) for x in (BRAIN + HUM, BRAIN))
    if kind == "decimated":
        cleaned, truth = remove_hum(noisy.decimate(2, verbose="error")).get_data(), truth.decimate(2, verbose="error")
    elif kind == "array":
        cleaned = remove_hum(noisy.get_data(), RATE, axis=-1)
    else:
        events = np.arange(len(noisy))[:, None] * [len(noisy.times), 0, 0] + [0, 0, 1] if kind == "end to end" else None
        cleaned = remove_hum(mne.EpochsArray(noisy.get_data(), noisy.info, events)).get_data()
    assert snr(cleaned / SCALES, truth.get_data() / SCALES) > 14  # -15 dB went in


def test_epochs_that_are_rejected_as_they_load():
    spoilt = BRAIN + HUM + 1000 * (abs(TIMES - 5.3) < 0.1)
    assert len(remove_hum(epochs_of(spoilt, reject={"eeg": 1e-3}))) == 35


@pytest.mark.parametrize("reference", ["VEOG", ["eog"], "array", "raw"])
def test_a_reference_by_name_or_type_or_samples(reference):
    raw = raw_of(BRAIN + BLINKS)
    given = {"array": raw.get_data("VEOG"), "raw": raw.copy().pick("VEOG")}.get(str(reference))
    cleaned = (cancel(raw, reference) if given is None else cancel(raw, given, picks=["eeg", "mag"])).get_data()
    np.testing.assert_array_equal(cleaned[3:], raw.get_data()[3:])
    np.testing.assert_array_equal(cleaned[:3].T, cancel(raw.get_data()[:3].T, raw.get_data()[3]))


def test_what_one_epoch_teaches_serves_the_next():
    noisy, truth = (epochs_of(x, baseline=None) for x in (BRAIN + BLINKS, BRAIN))
    cleaned, samples = cancel(noisy, "VEOG").get_data(), noisy.get_data()
    assert snr(cleaned[3:] / SCALES, truth.get_data()[3:] / SCALES) > 15
    for reference in samples[:, 3], samples[:, 3:4]:
        np.testing.assert_array_equal(cancel(samples[:, :3], reference, axis=-1), cleaned[:, :3])


def test_an_evoked_response():
    evoked = epochs_of(BRAIN + HUM, 12.0, 2.0).average()
    np.testing.assert_array_equal(remove_hum(evoked).data, remove_hum(evoked.data, RATE, axis=1))


def test_arrays_of_four_axes():
    grid = (BRAIN + HUM + BLINKS)[[0, 1, 2, 4], :2000].T.reshape(-1, 2, 1, 2).astype(np.float32)
    cleaned = remove_hum(np.moveaxis(grid, 0, 1), RATE, axis=1)
    assert cleaned.dtype == np.float32
    np.testing.assert_array_equal(cleaned[1, :, 0], remove_hum(grid[:, 1, 0], RATE))
    eye = BLINKS[3, :2000]
    np.testing.assert_array_equal(cancel(grid, eye), cancel(grid.reshape(-1, 4), eye).reshape(grid.shape))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: cancel(raw_of(BRAIN), "HEOG"), "no channel 'HEOG'.*VEOG"),
        (lambda: cancel(raw_of(BRAIN), "Fz", picks="Fz"), "No channel is left"),
        (lambda: remove_hum(raw_of(BRAIN), 500), "rate is 250 Hz"),
        (lambda: remove_hum(BRAIN[0]), "rate must be given"),
        (lambda: remove_hum(BRAIN[0], RATE, picks=0), "picks is for MNE"),
        (lambda: cancel(np.zeros((4, 2, 99)), np.zeros((4, 1, 99))), "pass axis=2"),
        (lambda: cancel(np.zeros((99, 4, 2)), np.zeros((99, 3, 1))), "shaped"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(AdaptiveError, match=message):
        action()


def test_arrays_do_not_import_mne():
    code = "import sys; from adaptive.apps import remove_hum; remove_hum([0.0], 250); assert 'mne' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
