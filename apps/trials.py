"""Signals of more axes than time and channels, and MNE's objects, for the one-call functions.

Here a signal is [frames, trials, channels]. MNE is never imported: whoever passes one of its objects has done so.
"""

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, first_few, require_count
from adaptive.samples import as_samples, require_equal_lengths
from adaptive.signals.lab.kinds import signal_channels

Clean = Callable[[Array, Any], Array]  # of a signal and its reference or None, with time along axis 0

_LONGEST_GAP = 10.0  # seconds, after which the phase of one epoch says little about the next
_OVERFIT = 4  # bins of an epoch's own spectrum that a fit to it alone may take: one for each of a few lines
_BACKGROUND_BINS = 9
_SAME_SAMPLES = 0.01  # the share of their power by which two copies of a stretch may differ
_NAMES_SHOWN = 12


def is_mne(signal: object) -> bool:
    """Whether this is a `Raw`, `Epochs` or `Evoked`."""
    mne = sys.modules.get("mne")
    return (
        mne is not None and hasattr(signal, "info") and isinstance(signal, (mne.io.BaseRaw, mne.BaseEpochs, mne.Evoked))
    )


def rate_of(signal: Any, rate: float | None) -> float:
    """An MNE object's own, or the one given for an array."""
    if not is_mne(signal):
        if rate is None:
            raise AdaptiveError("An array's rate must be given, in samples a second.")
        return rate
    if rate not in (None, own := float(signal.info["sfreq"])):
        raise AdaptiveError(f"The recording's rate is {own:g} Hz, not {rate!r}: leave out the rate.")
    return own


def cleaned_copy(recording: Any, reference: Any, picks: Any, clean: Clean, *, in_time: bool = False) -> Any:
    """A copy of an MNE object, with `clean` applied to the picks: by default, all signals but the reference.

    Epochs go to `clean` end to end or, if `in_time`, as they were recorded.
    """
    copy = recording.copy()
    if hasattr(copy, "load_data"):
        with sys.modules["mne"].use_log_level("warning"):
            copy.load_data()
    own = signal_channels(copy.ch_names, copy.get_channel_types()) if picks is None else _columns(copy, picks)
    if is_mne(reference):
        if reference.info["sfreq"] != copy.info["sfreq"]:
            raise AdaptiveError("The reference has another sample rate: resample it.")
        reference = reference.get_data(picks="all")
    elif reference is not None and np.asarray(reference).dtype.kind == "U":
        named = _columns(copy, reference)
        own, reference = [column for column in own if column not in named], copy.get_data(picks=named)
    if not own:
        raise AdaptiveError("No channel is left to clean: pick some that are not the reference.")
    heard = None if reference is None else np.moveaxis(as_samples("reference", reference), -1, 0)

    arrange = functools.partial(_as_recorded, copy) if in_time else end_to_end

    def apply(samples: Array) -> Array:
        return np.moveaxis(arrange(clean, np.moveaxis(samples, -1, 0), heard), 0, -1)

    return copy.apply_function(apply, picks=own, channel_wise=False, verbose="warning")


def _columns(recording: Any, picks: Any) -> list[int]:
    """The channels of these names or, failing that, types or indices."""
    names, kinds, columns = recording.ch_names, recording.get_channel_types(), []
    for pick in np.ravel(np.array(picks, object)):
        found = [names.index(pick)] if pick in names else [n for n, kind in enumerate(kinds) if pick in (kind, n)]
        if not found:
            raise AdaptiveError(
                f"There is no channel {pick!r}: name a type, or some of {first_few(names, _NAMES_SHOWN)}."
            )
        columns += found
    return list(dict.fromkeys(columns))


def unpicked(name: str, signal: ArrayLike, picks: Any) -> Array:
    """An array's samples."""
    if picks is not None:
        raise AdaptiveError(f"picks is for MNE's objects: index the array {name} instead.")
    return as_samples(name, signal)


def along(axis: int | None, clean: Clean, signal: Array, reference: ArrayLike | None) -> Array:
    """`clean` with time along `axis` of the signal, and of a reference that has as many axes."""
    if axis is None and 0 < len(signal) < max(signal.shape):
        longest = int(np.argmax(signal.shape))
        raise AdaptiveError(
            f"A signal of shape {signal.shape} would be {signal.shape[longest]:,} channels along axis {longest}: "
            f"pass axis={longest} if time goes along that axis, or else axis=0."
        )
    axis = 0 if axis is None else axis
    require_count("axis", axis, signal.ndim - 1, -signal.ndim)
    heard = None if reference is None else as_samples("reference", reference)
    if heard is not None and heard.ndim > 1:  # one of fewer axes has time at the same end
        is_last = axis % signal.ndim == signal.ndim - 1 > 0
        heard = np.moveaxis(heard, axis if heard.ndim == signal.ndim else -1 if is_last else 0, 0)
    return np.moveaxis(clean(np.moveaxis(signal, axis, 0), heard), 0, axis)


def each_trial(clean: Clean, signal: Array, reference: Array | None) -> Array:
    """Clean each trial alone."""
    if signal.ndim <= 2:
        return clean(signal, reference)
    trials, heard = _as_trials(signal, reference)
    cleaned = [clean(trials[:, n], None if heard is None else heard[:, n]) for n in range(trials.shape[1])]
    return np.stack(cleaned, axis=1).reshape(signal.shape)


def end_to_end(clean: Clean, signal: Array, reference: Array | None) -> Array:
    """Clean the trials as one signal, so that what is learned in one serves the next.

    A reference that is not one for each trial was recorded at the same time as all of them, so they are channels.
    """
    if signal.ndim <= 2 or reference is None:
        return clean(signal, reference)
    if not _has_trials(signal, reference):
        return clean(signal.reshape(len(signal), math.prod(signal.shape[1:])), reference).reshape(signal.shape)
    trials, heard = _as_trials(signal, reference)
    assert heard is not None
    cleaned = clean(np.concatenate(trials.swapaxes(0, 1)), np.concatenate(heard.swapaxes(0, 1)))
    return cleaned.reshape(trials.swapaxes(0, 1).shape).swapaxes(0, 1).reshape(signal.shape)


def _as_recorded(recording: Any, clean: Clean, signal: Array, reference: Array | None) -> Array:
    """Clean MNE's epochs where their events put them, with NaN between, so that a line is followed through them all.

    Events may be made up, or no longer exact after resampling. If they leave clearly more in the epochs
    than cleaning each alone does, that is the result.
    """
    if signal.ndim <= 2:
        return clean(signal, reference)
    trials, heard = _as_trials(signal, reference)
    both, width, rate = (
        trials if heard is None else np.dstack([trials, heard]),
        trials.shape[2],
        recording.info["sfreq"],
    )
    starts = np.rint(recording.events[:, 0] * rate / getattr(recording, "_raw_sfreq", rate)).astype(int)

    together = trials.copy()
    for run in _runs(starts, len(both) + _LONGEST_GAP * rate):
        places = starts[run] - starts[run[0]] + np.arange(len(both))[:, None]
        if (joined := _joined(both[:, run], places)) is not None:
            own = joined[:, :width]
            together[:, run] -= (own - clean(own, None if heard is None else joined[:, width:]))[places]
    alone = each_trial(clean, trials, heard)
    return alone if _excess(together, alone) > _OVERFIT else together


def _excess(epochs: Array, others: Array) -> float:
    """How much more some epochs hold than others, in bins of the others' background spectrum."""
    from scipy.ndimage import median_filter

    power, least = (
        (abs(np.fft.rfft(np.nan_to_num(np.diff(each, axis=0, prepend=each[:1])), axis=0)) ** 2).sum(axis=1)
        for each in (epochs, others)
    )
    background = median_filter(least, (_BACKGROUND_BINS, 1))
    return float(
        np.divide(power - least, background, out=np.zeros_like(least), where=background > 0).sum(axis=0).mean()
    )


def _runs(starts: Array, reach: float) -> Iterator[Array]:
    """The epochs in order of time, parted at long gaps."""
    order = np.argsort(starts, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(starts[order]) > reach) + 1)


def _joined(epochs: Array, places: Array) -> Array | None:
    """The recording that the epochs were cut from, but for their baselines. None if their overlaps disagree."""
    joined, end = np.full((places.max() + 1, epochs.shape[2]), np.nan), 0
    for epoch, place in zip(epochs.swapaxes(0, 1), places.T, strict=True):
        shared = max(0, end - place[0])
        offset = joined[place[:shared]] - epoch[:shared]
        if (np.diff(offset, axis=0) ** 2).sum() > _SAME_SAMPLES * (np.diff(epoch[:shared], axis=0) ** 2).sum():
            return None
        joined[place[shared:]], end = epoch[shared:] + (offset[-1] if shared else 0), place[-1] + 1
    return joined


def _has_trials(signal: Array, reference: Array) -> bool:
    return signal.shape[1:-1] in (reference.shape[1:], reference.shape[1:-1])


def _as_trials(signal: Array, reference: Array | None) -> tuple[Array, Array | None]:
    if not (count := math.prod(signal.shape[1:-1])):
        raise AdaptiveError(f"A signal of shape {signal.shape} holds no trials.")
    trials = signal.reshape(len(signal), count, signal.shape[-1])
    if reference is None:
        return trials, None
    require_equal_lengths(signal=signal, reference=reference)
    width = math.prod(reference.shape[1:])
    if _has_trials(signal, reference):
        return trials, reference.reshape(len(signal), count, width // count)
    if reference.ndim > 2:
        raise AdaptiveError(f"The reference has trials of shape {reference.shape[1:-1]}, not {signal.shape[1:-1]}.")
    return trials, np.broadcast_to(reference.reshape(len(signal), 1, width), (len(signal), count, width))
