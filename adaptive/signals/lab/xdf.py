"""XDF, in which LabRecorder stores the streams of Lab Streaming Layer. One stream is the recording.

No library writes XDF, so a copy is FIF, BrainVision or EEGLAB, with the markers of all streams as annotations.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pyxdf

from ...compiler.arrays import Array
from ...errors import AdaptiveError, first_few
from ..recording import NoSignalError
from .kinds import VOLTAGES, stream_kind
from .raw import RawFile

Stream = dict[str, Any]

_VOLTS = {"v": 1.0, "volts": 1.0, "mv": 1e-3, "millivolts": 1e-3, "nv": 1e-9, "nanovolts": 1e-9}
_USUAL_VOLTS = 1e-6  # XDF's conventions prefer microvolts
_STREAMS_SHOWN = 8

_log = logging.getLogger(__name__)
logging.getLogger("pyxdf").addHandler(logging.NullHandler())  # or its tracebacks would reach the terminal


class XdfFile(RawFile):
    def __init__(self, path: Path, name: str | None) -> None:
        streams = [stream for stream in pyxdf.load_xdf(path)[0] if len(stream["time_stamps"])]
        sampled = [stream for stream in streams if _rate(stream) and isinstance(stream["time_series"], np.ndarray)]
        stream = _chosen(path, sampled, name)
        if others := [other for other in sampled if other is not stream]:
            _log.warning(f"Warning: Of {path}, only {_listing([stream])} is read: --stream picks {_listing(others)}.")
        if "footer" not in stream:
            _log.warning(f"Warning: {path} was not closed by its recorder, and may be cut short.")
        samples = stream["time_series"]
        described = _child(_child(stream["info"], "desc"), "channels").get("channel", [])
        channels = [channel or {} for channel in described + [{}] * samples.shape[1]][: samples.shape[1]]
        names = [_text(channel, "label") or f"channel {n + 1}" for n, channel in enumerate(channels)]
        kinds = [stream_kind(_text(channel, "type"), _text(stream["info"], "type")) for channel in channels]
        units = np.array([_VOLTS.get(_text(channel, "unit").lower(), _USUAL_VOLTS) for channel in channels])
        units[~np.isin(kinds, VOLTAGES)] = 1
        with mne.use_log_level("error"):
            info = mne.create_info(names, _rate(stream), kinds)
            raw = mne.io.RawArray(np.multiply(samples.T, units[:, None], order="C"), info)
            markers = [other for other in streams if not any(other is each for each in sampled)]
            raw.set_annotations(_annotations(path, stream, markers))
        super().__init__(path, raw, units, "single" if np.can_cast(samples.dtype, np.float32) else "double")

    @property
    def own_suffix(self) -> str:
        return ".fif"


def _chosen(path: Path, streams: list[Stream], name: str | None) -> Stream:
    """The stream of this name or number; by default the only one, or the only one of electrodes."""
    if not streams:
        raise NoSignalError(f"{path} holds no stream of samples at a regular rate.")
    if name is not None:
        fitting = [each for each in streams if name in (_text(each["info"], "name"), str(each["info"]["stream_id"]))]
    else:
        fitting = [each for each in streams if stream_kind(None, _text(each["info"], "type")) in VOLTAGES] or streams
    if len(fitting) != 1:
        raise AdaptiveError(f"Pick one stream of {path} with --stream, by name or number: {_listing(streams)}.")
    return fitting[0]


def _annotations(path: Path, stream: Stream, markers: list[Stream]) -> Any:
    """Each marker at the sample of its time, since the stream's clock drifts and its pauses are closed up."""
    stamps, rate = stream["time_stamps"], _rate(stream)
    events = [(stamps[first], "BAD boundary") for first, _ in stream["info"]["segments"][1:]]
    events += [event for other in markers for event in _events(other)]
    within = [(time, text) for time, text in events if stamps[0] - 1 / rate <= time <= stamps[-1] + 1 / rate]
    if outside := len(events) - len(within):
        _log.warning(f"Warning: Markers of {path} that lie before or after the samples are left out: {outside}.")
    frames: Array = np.interp([time for time, _ in within], np.maximum.accumulate(stamps), np.arange(len(stamps)))
    return mne.Annotations(frames / rate, 0, [text for _, text in within])


def _events(stream: Stream) -> Iterator[tuple[float, str]]:
    for time, values in zip(stream["time_stamps"], stream["time_series"], strict=True):
        yield time, "/".join(value if isinstance(value, str) else f"{value:.15g}" for value in values)


def _child(element: dict[str, Any], name: str) -> Any:
    return (element.get(name) or [None])[0] or {}


def _text(element: dict[str, Any], name: str) -> str:
    return str(_child(element, name) or "").strip()


def _rate(stream: Stream) -> float:
    return float(_text(stream["info"], "nominal_srate"))


def _listing(streams: list[Stream]) -> str:
    return first_few((f"{_text(s['info'], 'name')!r} ({s['info']['stream_id']})" for s in streams), _STREAMS_SHOWN)
