"""Widrow's four applications of LMS on the samples, each with NLMS at its default step, and their learning curves."""

from typing import NamedTuple

import numpy as np

from adaptive import NLMS
from adaptive.compiler.arrays import Array
from adaptive.signals import open_signal

from ..echo import cancel_echo
from ..hum import remove_hum
from ..identification import Identifier
from ..prediction import predict

_POINTS = 20
_SINGLE_TALK_SECONDS = 8  # of the echo sample


class Classic(NamedTuple):
    title: str
    reference: str
    call: str
    samples: Array
    error_db: Array  # there, the error's power over the primary's


def classics() -> list[Classic]:
    """Run in the folder of the samples."""
    return [_identification(), _prediction(), _hum(), _echo()]


def _identification() -> Classic:
    identifier = Identifier(filter=NLMS(24))
    identifier.process(_read("plant.csv:drive"), _read("plant.csv:voltage"))
    samples, ratios = identifier.learning_curve()
    call = "identify(drive, voltage, filter=NLMS(24))"
    return Classic("Identification", "the system's input", call, samples, 10 * np.log10(ratios))


def _prediction() -> Classic:
    series = _read("series.csv")
    curve = _curve(series, predict(series, filter=NLMS(13)).residual)
    return Classic("Prediction", "the signal's own past", "predict(series, filter=NLMS(13))", *curve)


def _hum() -> Classic:
    recording = open_signal("eeg.csv")
    eeg = recording.read()
    curve = _curve(eeg, remove_hum(eeg, recording.known_rate(), causal=True, filter=NLMS(2)))
    call = "remove_hum(eeg, rate, causal=True, filter=NLMS(2))"
    return Classic("Mains hum", "a sine and a cosine for each harmonic", call, *curve)


def _echo() -> Classic:
    rate = open_signal("echo_mic.flac").known_rate()
    mic, far = (_read(f"echo_{name}.flac")[: round(_SINGLE_TALK_SECONDS * rate)] for name in ("mic", "far"))
    curve = _curve(mic, cancel_echo(mic, far, rate, linear=True, filter=NLMS(2048)))
    return Classic(
        "Echo", "the far end, aligned", "cancel_echo(mic, far, rate, linear=True, filter=NLMS(2048))", *curve
    )


def _read(name: str) -> Array:
    return open_signal(name).read()[:, 0]


def _curve(primary: Array, error: Array) -> tuple[Array, Array]:
    before, after = (np.array([part.var() for part in np.array_split(signal, _POINTS)]) for signal in (primary, error))
    return np.linspace(0, len(primary), _POINTS + 1)[1:], 10 * np.log10(after / before)
